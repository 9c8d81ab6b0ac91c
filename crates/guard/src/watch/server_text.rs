//! Finds and reads a server's own code, which is evidence of what the server writes into its commands itself.
//!
//! No caller may be able to forge it. So a file counts only if it has not changed since the server started, and a
//! file of settings only if it has never been seen to change while the server ran.

use argwall_confine::Exec;
use argwall_core::origin::ServerText;
use argwall_store::Home;
use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    sync::OnceLock,
    time::SystemTime,
};

const CODE: [&str; 8] = ["py", "js", "mjs", "cjs", "ts", "mts", "sh", "rb"];
const SETTINGS: [&str; 4] = ["json", "yaml", "yml", "toml"];
const MOST_FILES: usize = 2000;
const MOST_BYTES: u64 = 32 << 20;
/// How many words of the launch chain are kept.
const MOST_WORDS: usize = 256;

#[derive(Default)]
pub(super) struct ServerFiles {
    /// Holds an empty file for each file of settings that has been seen to change.
    marks: PathBuf,
    started: Option<SystemTime>,
    /// The programs and arguments of the launch chain.
    launched: Vec<Launched>,
    /// Those files of settings among them that have not changed so far.
    settings: Vec<PathBuf>,
    text: OnceLock<ServerText>,
}

enum Launched {
    /// A program, or a word that may be a file.
    Path(PathBuf),
    /// The module after `-m`, and the interpreter that runs it.
    Module { name: String, interpreter: PathBuf },
}

fn has_ending(path: &Path, endings: &[&str]) -> bool {
    endings.iter().any(|ending| argwall_files::has_ending(path, ending))
}

impl ServerFiles {
    pub fn new(home: &Home) -> Self {
        Self { marks: home.path().join("written"), started: Some(SystemTime::now()), ..Self::default() }
    }

    /// Notes a start of the launch chain.
    pub fn note(&mut self, exec: &Exec) {
        if self.launched.len() >= MOST_WORDS {
            return;
        }
        let folder = exec.folder.canonicalize().unwrap_or_default();
        self.launched.push(Launched::Path(exec.path.clone()));
        let words: Vec<_> = exec.argv.iter().take(MOST_WORDS).map(|word| String::from_utf8_lossy(word)).collect();
        for (before, word) in words.iter().zip(words.iter().skip(1)) {
            let path = folder.join(word.as_ref());
            if before == "-m" {
                self.launched.push(Launched::Module { name: word.to_string(), interpreter: exec.path.clone() });
            } else if has_ending(&path, &SETTINGS) {
                self.settings.push(path);
            } else {
                self.launched.push(Launched::Path(path));
            }
        }
    }

    /// Remembers for good each file of settings that has changed: the server may store callers' values in it.
    pub fn distrust_changed(&mut self) {
        let changed: Vec<PathBuf> = self.settings.iter().filter(|path| !self.is_unchanged(path)).cloned().collect();
        for path in &changed {
            if path.exists() && argwall_files::private_folder(&self.marks).is_ok() {
                let _ = fs::write(self.mark_of(path), "");
            }
        }
        self.settings.retain(|path| !changed.contains(path) || !path.exists());
    }

    fn mark_of(&self, path: &Path) -> PathBuf {
        let name = argwall_store::digest(&[path.as_os_str().as_encoded_bytes()]);
        self.marks.join(name)
    }

    fn is_unchanged(&self, path: &Path) -> bool {
        let modified = path.metadata().and_then(|meta| meta.modified());
        modified.is_ok_and(|modified| Some(modified) <= self.started)
    }

    /// Read at the first use, which only a start whose verdict depends on it makes.
    pub fn text(&self) -> &ServerText {
        self.text.get_or_init(|| {
            let (mut text, mut room) = (ServerText::default(), MOST_BYTES);
            for path in self.files().iter().filter(|path| self.is_unchanged(path)) {
                let length = path.metadata().ok().filter(fs::Metadata::is_file).map(|meta| meta.len());
                let Some(left) = length.and_then(|length| room.checked_sub(length)) else { continue };
                room = left;
                text.add(&fs::read(path).unwrap_or_default());
            }
            text
        })
    }

    fn files(&self) -> BTreeSet<PathBuf> {
        let mut files: BTreeSet<PathBuf> =
            self.settings.iter().filter(|path| !self.mark_of(path).exists()).cloned().collect();
        // The last script of the chain is the server. Those before it are its launchers.
        match self.launched.iter().rev().find_map(entry_point) {
            Some(script) if has_ending(&script, &["js", "mjs", "cjs", "ts", "mts"]) => {
                add_node_package(&script, &mut files)
            }
            Some(script) => add_python_modules(&script, &mut files),
            None => {}
        }
        files
    }
}

/// The script that a word of the launch chain runs, if it is one.
fn entry_point(launched: &Launched) -> Option<PathBuf> {
    match launched {
        Launched::Module { name, interpreter } => {
            let found = python_module(name.split('.').next()?, &site_packages(interpreter))?;
            Some(if found.is_dir() { found.join("__init__.py") } else { found })
        }
        Launched::Path(path) => {
            let real = path.canonicalize().ok().filter(|real| real.is_file())?;
            let mut head = [0; 2];
            std::io::Read::read_exact(&mut fs::File::open(&real).ok()?, &mut head).ok()?;
            (has_ending(&real, &CODE) || head == *b"#!").then_some(real)
        }
    }
}

/// Where the environment that has this program in its `bin` keeps its packages.
fn site_packages(program: &Path) -> Vec<PathBuf> {
    let Some(prefix) = program.ancestors().nth(2) else { return Vec::new() };
    let versions = fs::read_dir(prefix.join("lib")).into_iter().flatten().flatten().map(|entry| entry.path());
    versions
        .chain([prefix.join("Lib")])
        .map(|library| library.join("site-packages"))
        .filter(|path| path.is_dir())
        .collect()
}

fn python_module(name: &str, folders: &[PathBuf]) -> Option<PathBuf> {
    let candidates = folders.iter().flat_map(|folder| [folder.join(name), folder.join(format!("{name}.py"))]);
    candidates.into_iter().find(|path| path.exists())
}

/// The script, and the packages that it imports from beside it or, for an installed command, from its environment.
fn add_python_modules(script: &Path, files: &mut BTreeSet<PathBuf>) {
    files.insert(script.to_owned());
    let Some(folder) = script.parent() else { return };
    if script.ends_with("__init__.py") {
        return add_folder(folder, files);
    }
    let is_command = !has_ending(script, &CODE);
    let folders = if is_command { site_packages(script) } else { vec![folder.to_owned()] };
    for line in fs::read_to_string(script).unwrap_or_default().lines() {
        let imported = line.trim().strip_prefix("from ").or(line.trim().strip_prefix("import "));
        let name = imported.and_then(|rest| rest.split(['.', ' ', ',']).next()).filter(|name| !name.is_empty());
        match name.and_then(|name| python_module(name, &folders)) {
            Some(package) if package.is_dir() => add_folder(&package, files),
            module => files.extend(module),
        }
    }
}

/// The script, and the rest of its package if that is an installed one.
fn add_node_package(script: &Path, files: &mut BTreeSet<PathBuf>) {
    files.insert(script.to_owned());
    let package = script.ancestors().find(|folder| folder.join("package.json").is_file());
    let is_installed = script.ancestors().any(|folder| folder.ends_with("node_modules"));
    // Of a checkout, only the script's own folder counts: the rest may be the workspace that callers write to.
    let own_folder = script.parent().filter(|folder| package.is_some_and(|package| package != *folder));
    if let Some(folder) = if is_installed { package } else { own_folder } {
        add_folder(folder, files);
    }
}

fn add_folder(folder: &Path, files: &mut BTreeSet<PathBuf>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        let is_foreign = name == "node_modules" || name.starts_with('.') || name.contains("test");
        if files.len() >= MOST_FILES || is_foreign {
            continue;
        }
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            add_folder(&path, files);
        } else if has_ending(&path, &CODE) {
            files.insert(path);
        }
    }
}
