//! The folders that a server is there to work in, and the places that no caller's value may lead to.

use rustc_hash::{FxHashMap, FxHashSet};
use std::{
    cell::RefCell,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    /// It may be neither read nor written, unless it is read as the key to sign in with.
    Credentials,
    Closed,
    ReadOnly,
}

#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub access: Access,
    /// The rest of a sentence that starts "which".
    pub does: &'static str,
}

const CREDENTIALS: Place = Place { access: Access::Credentials, does: "holds credentials" };
const RUNS_LATER: Place = Place { access: Access::ReadOnly, does: "runs later" };

/// Each in the home folder, unless it is absolute.
const CREDENTIAL_PATHS: &str = ".ssh .gnupg .aws .azure .kube/config .docker/config.json .netrc _netrc .git-credentials .npmrc \
    .pypirc .pgpass .my.cnf .cargo/credentials.toml .config/gh/hosts.yml .config/gcloud .password-store .local/share/keyrings \
    .claude/.credentials.json .codex/auth.json .gemini/oauth_creds.json Library/Keychains /etc/shadow /etc/gshadow \
    /var/run/secrets /run/secrets";
const PATHS_THAT_RUN: &str = ".bashrc .bash_profile .bash_login .bash_logout .bash_aliases .profile .zshrc .zshenv .zprofile \
    .zlogin .config/fish .config/autostart .config/systemd .config/environment.d .gitconfig .config/git/config \
    Library/LaunchAgents Documents/PowerShell Documents/WindowsPowerShell /etc/profile /etc/profile.d /etc/bash.bashrc \
    /etc/crontab /etc/cron.d /var/spool/cron /etc/systemd /etc/sudoers /etc/sudoers.d /etc/ld.so.preload /etc/gitconfig";
/// The names in a repository's `.git` that say what git runs, also in a submodule's or a worktree's part of it.
const IN_GIT_FOLDER: [&str; 4] = ["config", "config.worktree", "hooks", "commondir"];

pub struct Ground {
    working: PathBuf,
    home: Option<PathBuf>,
    /// The files and folders that the operator named.
    pub named: Vec<PathBuf>,
    /// Those of them that are folders, each once.
    pub named_folders: Vec<PathBuf>,
    pub roots: Vec<PathBuf>,
    /// What is to be protected, until [`Self::follow_links`] has filed it.
    given: Vec<(PathBuf, Place)>,
    /// By path, in lower case.
    places: FxHashMap<PathBuf, Vec<Place>>,
    /// The ends of the paths at which any project keeps a client's config, by their last name.
    project_configs: FxHashMap<OsString, Vec<PathBuf>>,
    /// The last name of each protected place. Most paths have none of these in them, and need no closer look.
    last_names: FxHashSet<OsString>,
}

/// Windows and macOS take a name in any case, so the names here are compared so everywhere.
fn lowered(path: &Path) -> PathBuf {
    path.as_os_str().to_ascii_lowercase().into()
}

fn is_of_a_script(ending: &OsStr) -> bool {
    ["py", "js", "mjs", "cjs", "ts"].iter().any(|known| ending == *known)
}

fn is_gits_own(path: &Path) -> bool {
    let mut inside = path.iter().skip_while(|name| *name != ".git").map(|name| name.to_str().unwrap_or_default());
    match (inside.next(), inside.next()) {
        (None, _) => false,
        // A file of that name can point at any folder.
        (Some(_), None) => true,
        (Some(_), Some("modules" | "worktrees")) => inside.any(|name| IN_GIT_FOLDER.contains(&name)),
        (Some(_), Some(name)) => IN_GIT_FOLDER.contains(&name),
    }
}

impl Ground {
    /// Both paths are absolute, and have no symlinks.
    pub fn new(working: PathBuf, home: Option<PathBuf>) -> Self {
        let mut ground = Self {
            working,
            home,
            named: Vec::new(),
            named_folders: Vec::new(),
            roots: Vec::new(),
            given: Vec::new(),
            places: FxHashMap::default(),
            project_configs: FxHashMap::default(),
            last_names: [".git", "environ"].into_iter().map(OsString::from).collect(),
        };
        for (paths, place) in [(CREDENTIAL_PATHS, CREDENTIALS), (PATHS_THAT_RUN, RUNS_LATER)] {
            for path in paths.split_whitespace() {
                let base = ground.home.as_deref().or(path.starts_with('/').then_some(Path::new("/")));
                base.map(|base| base.join(path)).into_iter().for_each(|path| ground.protect(&path, place));
            }
        }
        ground
    }

    pub fn protect(&mut self, path: &Path, place: Place) {
        self.given.push((path.to_owned(), place));
    }

    /// `ending` is where any project keeps a client's config, such as `.cursor/mcp.json`.
    pub fn protect_in_projects(&mut self, ending: &Path) {
        let ending = lowered(ending);
        let name = ending.file_name().unwrap_or_default().to_owned();
        self.last_names.insert(name.clone());
        self.project_configs.entry(name).or_default().push(ending);
    }

    /// Puts the places in force, with what each is a symlink to. It comes after the last [`Self::protect`].
    pub fn follow_links(&mut self, disk: &dyn super::Disk) {
        let known = RefCell::new(FxHashMap::default());
        let read_link =
            |path: &Path| known.borrow_mut().entry(path.to_owned()).or_insert_with(|| disk.read_link(path)).clone();
        for (path, place) in std::mem::take(&mut self.given) {
            let real = argwall_core::typed::resolve(&path, &read_link).filter(|real| *real != path);
            for path in [path].into_iter().chain(real) {
                let path = lowered(&path);
                self.last_names.extend(path.iter().next_back().map(OsStr::to_owned));
                self.places.entry(path).or_default().push(place);
            }
        }
    }

    pub fn home(&self) -> Option<&Path> {
        self.home.as_deref()
    }

    pub(super) fn expanded(&self, path: &str) -> PathBuf {
        let below = Path::new(path).strip_prefix("~").ok();
        self.home.as_ref().zip(below).map_or_else(|| path.into(), |(home, below)| home.join(below))
    }

    /// The folders that a relative path may start at.
    pub(super) fn bases(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.working].into_iter().chain(&self.roots).chain(&self.named_folders)
    }

    /// Whether a path lies where the server is there to work. A client may start it in `/` or the home folder by chance.
    pub(super) fn is_open(&self, path: &Path) -> bool {
        let is_by_chance =
            self.working.parent().is_none() || self.home.as_ref().is_some_and(|home| home.starts_with(&self.working));
        let mut open = self.bases().skip(usize::from(is_by_chance)).chain(&self.named);
        open.any(|folder| path.starts_with(folder))
    }

    /// Whether a folder holds a script that the launch entry names.
    pub(super) fn holds_code(&self, folder: &Path) -> bool {
        let mut files = self.named.iter().filter(|path| !self.named_folders.contains(path));
        files.any(|file| file.parent() == Some(folder) && file.extension().is_some_and(is_of_a_script))
    }

    /// Why a path may not be used in this way, if it may not.
    pub(super) fn protection(&self, path: &Path, writes: bool) -> Option<&Place> {
        let place = self.place_of(&lowered(path), writes)?;
        let is_named = |named: &PathBuf| path.starts_with(named) && self.place_of(&lowered(named), true).is_some();
        (!self.named.iter().any(is_named)).then_some(place)
    }

    /// `path` is in lower case.
    fn place_of(&self, path: &Path, writes: bool) -> Option<&Place> {
        if !path.iter().any(|name| self.last_names.contains(name)) {
            return None;
        }
        let name = path.file_name().unwrap_or_default();
        let is_public = name.as_encoded_bytes().ends_with(b".pub") || name == "known_hosts";
        let applies = |place: &&Place| writes || (place.access != Access::ReadOnly && !is_public);
        let around = path.ancestors().filter_map(|above| self.places.get(above));
        if let Some(place) = around.flatten().find(applies) {
            return Some(place);
        }
        if name == "environ" && path.starts_with("/proc") {
            return Some(&CREDENTIALS);
        }
        let mut configs = self.project_configs.get(name).into_iter().flatten();
        let runs_later = writes && (is_gits_own(path) || configs.any(|config| path.ends_with(config)));
        runs_later.then_some(&RUNS_LATER)
    }
}
