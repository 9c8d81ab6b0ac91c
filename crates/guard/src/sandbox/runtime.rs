//! What a server needs just to run: the system's libraries, its interpreter, and its own code.

use crate::plan::{Plan, value_in};
use argwall_core::{Start, reading::Reading};
use argwall_launch::{config::clients::expand, packages::launched};
use std::{
    io::Read,
    path::{Path, PathBuf},
};

/// Not all of `/etc`: a server that runs as root could read its keys and password hashes.
const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /nix/store /proc /sys/devices/system/cpu /sys/fs/cgroup /sys/kernel/mm \
    /etc/ld.so.cache /etc/ld.so.conf /etc/ld.so.conf.d /etc/alternatives /etc/localtime /etc/timezone /etc/passwd /etc/group \
    /etc/nsswitch.conf /etc/hosts /etc/host.conf /etc/resolv.conf /etc/gai.conf /etc/services /etc/protocols /etc/mime.types \
    /etc/os-release /etc/debian_version /etc/locale.alias /etc/gitconfig /etc/gitattributes /etc/fonts /etc/terminfo /etc/magic \
    /etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/pki/tls/certs /etc/pki/tls/openssl.cnf /etc/pki/ca-trust \
    /etc/ca-certificates /etc/profile /etc/profile.d /etc/bash.bashrc /etc/bashrc /etc/inputrc /etc/shells \
    /etc/java-*  /etc/crypto-policies /etc/python3 /etc/python3.* /etc/perl /dev/random /dev/urandom";
const LOADERS: [&str; 3] = ["lib64/ld-*", "lib/ld-*", "usr/lib/ld-*"];
const STANDARD_PATH: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];
const CODE_FILES: [&str; 9] =
    ["*.py", "*.js", "*.mjs", "*.cjs", "*.ts", "*.node", "*.so", "package.json", "pyproject.toml"];
const CODE_FOLDERS: [&str; 7] = ["node_modules", "dist", "build", "lib", "src", "__pycache__", ".venv"];

#[derive(Clone, Default)]
pub struct Runtime {
    pub read: Vec<PathBuf>,
    pub list: Vec<PathBuf>,
    /// The launch chain's programs.
    pub execute: Vec<PathBuf>,
    pub path: Vec<PathBuf>,
    /// It is started by a package runner.
    pub fetches: bool,
    pub search: std::ffi::OsString,
}

pub fn devices(makes_terminals: bool) -> Vec<PathBuf> {
    let terminals = makes_terminals.then_some("/dev/ptmx");
    ["/dev/null", "/dev/zero", "/dev/full"].into_iter().chain(terminals).map(PathBuf::from).collect()
}

/// Whether a folder is too wide to be any one program's: the home or temporary folder, or one above them.
pub fn is_too_wide(folder: &Path) -> bool {
    let wide = [
        std::env::home_dir(),
        Some(std::env::temp_dir()),
        Some("/tmp".into()),
        Some("/var/tmp".into()),
        Some("/etc".into()),
    ];
    wide.into_iter()
        .flatten()
        .any(|wide| wide.starts_with(folder) || wide.canonicalize().is_ok_and(|wide| wide.starts_with(folder)))
}

/// What a word of the launch entry names, if it is taken for a path.
pub(super) fn path_in(word: &str, working_folder: &Path) -> Option<PathBuf> {
    let path = Path::new(value_in(word));
    match path.strip_prefix("~") {
        Ok(below) => Some(std::env::home_dir()?.join(below)),
        Err(_) => Some(working_folder.join(path)),
    }
}

impl Runtime {
    pub fn of(plan: &Plan) -> Self {
        let (words, root) = (plan.words(), Path::new("/"));
        let variable = |name: &str| plan.environment.get(std::ffi::OsStr::new(name));
        let mut runtime = Self {
            read: SYSTEM.split_whitespace().flat_map(|pattern| expand(root, pattern)).collect(),
            fetches: !launched::packages(&words, &plan.grammars).is_empty(),
            search: variable("PATH").cloned().unwrap_or_default(),
            ..Self::default()
        };
        if plan.gate.rules().program_files().is_some() || plan.learn {
            runtime
                .execute
                .extend(LOADERS.iter().flat_map(|pattern| expand(root, pattern)).flat_map(|file| file.canonicalize()));
        }
        runtime.read.extend(
            ["SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"]
                .into_iter()
                .filter_map(variable)
                .map(PathBuf::from),
        );
        let reading = Reading::of(&Start::of_words(&words), &plan.grammars);
        for (index, word) in reading
            .commands
            .iter()
            .filter_map(|command| command.words.first())
            .map(|word| word.text.lossy())
            .enumerate()
        {
            let beside = [
                plan.folder.join(&*word),
                plan.folder.join(word.split('.').next().unwrap_or_default()),
                plan.folder.join(format!("{word}.py")),
            ];
            match beside.into_iter().find(|path| path.exists()).filter(|_| index > 0 || word.contains('/')) {
                Some(file) if argwall_confine::is_executable(&file) => runtime.add_program(&file),
                Some(code) => runtime.add_code(&code),
                None => runtime.add_named(&word),
            }
        }
        if runtime.fetches {
            ["sh", "node", "uv", "python3", "python", "realpath", "dirname"]
                .iter()
                .for_each(|name| runtime.add_named(name));
            let managed = std::env::home_dir().map(|home| home.join(".local/share/uv/python"));
            runtime.read.extend(managed.clone());
            runtime.execute.extend(managed);
        }
        // A file that the operator names on the command line is meant to be read.
        runtime
            .read
            .extend(words.iter().skip(1).filter_map(|word| path_in(word, &plan.folder)).filter(|path| path.is_file()));
        runtime.path.extend(STANDARD_PATH.map(PathBuf::from));
        runtime
    }

    /// A path in a folder that the server can write needs no grant, and may be a symlink of the server's own making.
    pub(super) fn drop_inside(&mut self, writable: &[PathBuf]) {
        let is_inside = |path: &Path| writable.iter().any(|folder| path.starts_with(folder));
        let climbs = |path: &Path| path.iter().any(|name| name == "..");
        self.read.retain(|path| climbs(path) || !is_inside(path));
    }

    /// Leaves each readable path that exists, once.
    pub fn drop_missing(&mut self) {
        self.read.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        self.read.dedup();
        self.read.retain(|path| path.exists());
    }

    /// The minimal PATH, in the order of the operator's own, so that a name means the same file inside as outside.
    pub fn ordered_path(&self) -> Vec<PathBuf> {
        let mut path = self.path.clone();
        path.sort_by_cached_key(|folder| {
            std::env::split_paths(&self.search).position(|known| known == *folder).unwrap_or(usize::MAX)
        });
        path
    }

    pub fn add_named(&mut self, name: &str) {
        let found = argwall_confine::search_path(name, &self.search).next();
        found.into_iter().for_each(|file| self.add_program(&file));
    }

    /// A program, the installation that it belongs to, and the interpreter that its first line names.
    pub fn add_program(&mut self, file: &Path) {
        let Ok(real) = file.canonicalize() else { return };
        for folder in [file, &real].into_iter().filter_map(Path::parent) {
            self.add_installation(folder);
        }
        if let Some(folder) = file.parent().filter(|folder| {
            !STANDARD_PATH
                .iter()
                .map(Path::new)
                .chain(self.path.iter().map(AsRef::as_ref))
                .any(|known| known == *folder)
        }) {
            self.path.push(folder.to_owned());
        }
        if self.execute.contains(&real) {
            return;
        }
        self.execute.push(real.clone());
        self.read.extend([real.clone(), file.to_owned()]);
        let mut head = [0; 512];
        let length = std::fs::File::open(&real).and_then(|mut file| file.read(&mut head)).unwrap_or(0);
        let head = String::from_utf8_lossy(&head[..length]);
        let mut words =
            head.strip_prefix("#!").and_then(|rest| rest.lines().next()).unwrap_or_default().split_whitespace();
        if let Some(interpreter) = words.next() {
            self.add_program(Path::new(interpreter));
            words
                .find(|word| !word.starts_with('-'))
                .filter(|_| interpreter.ends_with("/env"))
                .into_iter()
                .for_each(|name| self.add_named(name));
            self.add_code(&real);
            // pip writes this form where the interpreter's path is too long for the first line.
            real.with_file_name("python").exists().then(|| self.add_program(&real.with_file_name("python")));
        }
    }

    pub fn add_installation(&mut self, folder: &Path) {
        let Some(prefix) = folder.parent().filter(|_| !folder.starts_with("/usr") && !folder.starts_with("/bin"))
        else {
            return;
        };
        if folder.ends_with("shims") && !is_too_wide(prefix) {
            // A version manager, whose shims run its own scripts and then the real program.
            self.read.push(prefix.to_owned());
        } else if folder.ends_with("bin") {
            self.read.extend(
                ["bin", "lib", "lib64", "libexec", "pyvenv.cfg", "ssl/cacert.pem", "ssl/openssl.cnf"]
                    .map(|name| prefix.join(name)),
            );
        }
    }

    /// The code beside a script, and nothing else that happens to lie there.
    fn add_code(&mut self, script: &Path) {
        let Ok(script) = script.canonicalize() else { return };
        self.read.push(script.clone());
        if let Some(modules) = script.ancestors().filter(|folder| folder.ends_with("node_modules")).last() {
            self.read.extend([modules.to_owned(), modules.with_file_name("package.json")]);
            return;
        }
        let own = script.parent().filter(|folder| !folder.ends_with("bin") && !folder.starts_with("/usr"));
        let project = script.ancestors().skip(2).take(2).find(|folder| folder.join("package.json").exists());
        for folder in own.into_iter().chain(project).filter(|folder| !is_too_wide(folder)) {
            let packages = expand(folder, "*/__init__.py")
                .into_iter()
                .filter(|file| file.exists())
                .map(|file| file.with_file_name(""));
            let code: Vec<PathBuf> = CODE_FILES
                .iter()
                .chain(&CODE_FOLDERS)
                .flat_map(|pattern| expand(folder, pattern))
                .chain(packages)
                .collect();
            let imports_beside = script.is_dir()
                || code.iter().any(|path| {
                    *path != script
                        && (path.extension().is_some_and(|end| end == "py") || path.join("__init__.py").exists())
                });
            self.list.extend(imports_beside.then(|| folder.to_owned()));
            self.read.extend(code.into_iter().filter(|path| !path.is_symlink() || path.ends_with("node_modules")));
        }
    }
}
