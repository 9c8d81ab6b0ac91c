//! Finds the source files in folders, wheels and tarballs.

use crate::{
    Error,
    ir::Module,
    languages::{self, Language},
    unreadable,
};
use argwall_core::Finding;
use std::{
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

const LARGEST_FILE: u64 = 32 << 20;
const LARGEST_ARCHIVE: usize = 1 << 30;
/// Other people's code, and what tools make. `dist` and `build` are read: they are what ships.
const SKIPPED: [&str; 9] =
    ["node_modules", ".git", ".venv", "venv", "site-packages", "__pycache__", "target", ".tox", "vendor"];
const TESTS: [&str; 6] = ["test", "tests", "__tests__", "spec", "testdata", "e2e"];

pub(crate) struct File {
    path: String,
    language: &'static dyn Language,
    content: Content,
}

enum Content {
    OnDisk(PathBuf),
    Unpacked(Vec<u8>),
}

fn is_test_file(name: &str) -> bool {
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    stem.starts_with("test_") || stem == "conftest" || ["_test", ".test", ".spec"].iter().any(|end| stem.ends_with(end))
}

fn is_skipped(name: &str, include_tests: bool) -> bool {
    SKIPPED.contains(&name) || (!include_tests && (TESTS.contains(&name) || is_test_file(name)))
}

fn read_limited(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(LARGEST_FILE + 1).read_to_end(&mut bytes).map(|_| bytes)
}

/// Calls `each` with every file in the archive. Nothing is written to disk. `false` if `path` is no archive.
fn unpack(path: &Path, each: &mut dyn FnMut(String, &mut dyn Read) -> io::Result<()>) -> io::Result<bool> {
    let name = path.to_string_lossy();
    if name.ends_with(".whl") || name.ends_with(".zip") {
        let mut archive = zip::ZipArchive::new(io::BufReader::new(fs::File::open(path)?))?;
        for index in 0..archive.len() {
            let name = archive.name_for_index(index).transpose()?.unwrap_or_default().into_owned();
            each(name, &mut archive.by_index(index)?)?;
        }
    } else if name.ends_with(".tgz") || name.ends_with(".tar.gz") || name.ends_with(".crate") {
        let unzipped = flate2::read::GzDecoder::new(fs::File::open(path)?).take(4 * LARGEST_ARCHIVE as u64);
        for entry in tar::Archive::new(unzipped).entries()? {
            let mut entry = entry?;
            each(entry.path()?.to_string_lossy().into_owned(), &mut entry)?;
        }
    } else {
        return Ok(false);
    }
    Ok(true)
}

pub(crate) fn collect(
    root: &Path,
    include_tests: bool,
    files: &mut Vec<File>,
    problems: &mut Vec<Finding>,
) -> Result<(), Error> {
    let failed = |cause| Error::Read { path: root.to_owned(), cause };
    let mut unpacked = 0;
    let mut add = |name: String, reader: &mut dyn Read| {
        let wanted =
            languages::for_file(&name).filter(|_| !name.split('/').any(|part| is_skipped(part, include_tests)));
        let Some(language) = wanted else { return Ok(()) };
        let bytes = read_limited(reader)?;
        unpacked += bytes.len();
        files.push(File { path: format!("{}/{name}", root.display()), language, content: Content::Unpacked(bytes) });
        if unpacked > LARGEST_ARCHIVE {
            Err(io::Error::other("its source files pass the limit of 1 GiB"))
        } else {
            Ok(())
        }
    };
    if root.metadata().map_err(failed)?.is_file() && unpack(root, &mut add).map_err(failed)? {
        return Ok(());
    }
    let wanted = move |entry: &ignore::DirEntry| {
        entry.depth() == 0
            || !(is_skipped(&entry.file_name().to_string_lossy(), include_tests)
                || entry.path().join("pyvenv.cfg").exists())
    };
    for entry in
        ignore::WalkBuilder::new(root).standard_filters(false).sort_by_file_path(Path::cmp).filter_entry(wanted).build()
    {
        match entry {
            Ok(entry) => {
                let path = entry
                    .path()
                    .strip_prefix(".")
                    .unwrap_or(entry.path())
                    .to_string_lossy()
                    .replace(std::path::MAIN_SEPARATOR, "/");
                let language = languages::for_file(&path).filter(|_| entry.path().is_file());
                files.extend(language.map(|language| File {
                    path,
                    language,
                    content: Content::OnDisk(entry.into_path()),
                }));
            }
            Err(cause) => problems.push(unreadable(&root.to_string_lossy(), None, cause)),
        }
    }
    Ok(())
}

impl File {
    pub fn lower(self) -> Result<Module, Box<Finding>> {
        let Self { path, language, content } = self;
        let bytes = match content {
            Content::OnDisk(file) => {
                fs::File::open(file).and_then(read_limited).map_err(|cause| unreadable(&path, None, cause))?
            }
            Content::Unpacked(bytes) => bytes,
        };
        if bytes.len() as u64 > LARGEST_FILE {
            return Err(unreadable(&path, None, "it is larger than the limit of 32 MiB").into());
        }
        // Old code has Latin-1 in its comments, and bundles have NULs in their strings. Neither changes the flow.
        let text = argwall_core::encoding::decode(&bytes)
            .map_or_else(|_| String::from_utf8_lossy(&bytes).into_owned(), |(text, _)| text);
        match language.lower(&path, &text) {
            Ok(body) => Ok(Module::new(path, language, text.into(), body)),
            Err(fault) => Err(unreadable(
                &path,
                Some(argwall_core::encoding::position(&text, fault.at as usize).0),
                fault.message,
            )
            .into()),
        }
    }
}
