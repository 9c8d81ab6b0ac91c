//! The folder that holds one user's state.

use crate::{Error, Result};
use argwall_core::Grammars;
use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

#[derive(Clone, Debug)]
pub struct Home(PathBuf);

pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Error + '_ {
    |cause| Error::File { path: path.to_owned(), cause }
}

/// Options for a file that only its owner may read.
pub fn private_file() -> fs::OpenOptions {
    #[cfg_attr(not(unix), expect(unused_mut))]
    let mut options = fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

pub fn private_folder(path: &Path) -> Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path).map_err(at(path))
}

impl Home {
    /// `given`, or `ARGWALL_HOME`, or the platform's state folder.
    pub fn locate(given: Option<PathBuf>) -> Result<Self> {
        let variable = |name| env::var_os(name).map(PathBuf::from).filter(|path| !path.as_os_str().is_empty());
        let state = || match env::consts::OS {
            "windows" => variable("LOCALAPPDATA"),
            "macos" => Some(env::home_dir()?.join("Library/Application Support")),
            _ => variable("XDG_STATE_HOME").or_else(|| Some(env::home_dir()?.join(".local/state"))),
        };
        let path = given.or_else(|| variable("ARGWALL_HOME")).or_else(|| Some(state()?.join("argwall")));
        let path =
            path.ok_or_else(|| Error::Damaged("there is no home folder; set ARGWALL_HOME or pass --home".into()))?;
        Ok(Self(std::path::absolute(&path).map_err(at(&path))?))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Makes a folder inside the home, and the home itself if need be.
    pub fn folder(&self, name: &str) -> Result<PathBuf> {
        let path = self.0.join(name);
        private_folder(&path).map(|()| path)
    }

    pub fn policy(&self) -> PathBuf {
        self.0.join("policy.yaml")
    }

    /// The built-in grammars and the user's own.
    pub fn grammars(&self) -> Result<Grammars> {
        let mut grammars = Grammars::default();
        let entries = fs::read_dir(self.0.join("grammars")).into_iter().flatten().flatten();
        let mut paths: Vec<_> =
            entries.map(|entry| entry.path()).filter(|p| p.extension().is_some_and(|e| e == "toml")).collect();
        paths.sort();
        for path in paths {
            let decoded = argwall_core::encoding::decode(&fs::read(&path).map_err(at(&path))?);
            let (text, _) = decoded.map_err(|cause| at(&path)(io::Error::other(cause)))?;
            grammars.add(&path.display().to_string(), &text).map_err(|error| Error::Damaged(error.to_string()))?;
        }
        Ok(grammars)
    }
}

/// Replaces a file's content so that a kill at any moment leaves the old or the new. A symlink is followed, and the
/// mode and owner are kept.
pub fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let temporary = target.with_file_name(format!(".argwall-{}.tmp", crate::random(6)));
    let write = || {
        let mut file = private_file().write(true).create_new(true).open(&temporary)?;
        io::Write::write_all(&mut file, bytes)?;
        if let Ok(old) = target.metadata() {
            #[cfg(unix)]
            {
                use std::os::unix::fs::{MetadataExt, fchown};
                fchown(&file, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(&file, Some(old.uid()), None))?;
            }
            file.set_permissions(old.permissions())?;
        }
        file.sync_all()?;
        fs::rename(&temporary, &target)
    };
    write().inspect_err(|_| drop(fs::remove_file(&temporary)))
}
