//! How to start a server.

use crate::{Result, watch::Observer};
use argwall_core::Grammars;
use argwall_gate::Gate;
use argwall_store::Home;
use std::{collections::BTreeMap, ffi::OsString, path::PathBuf, sync::Arc};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Watch {
    #[default]
    Auto,
    Kernel,
    Hooks,
    Off,
}

/// How to start a server.
#[derive(Clone)]
pub struct Plan {
    pub command: Vec<OsString>,
    /// All of its variables.
    pub environment: BTreeMap<OsString, OsString>,
    pub folder: PathBuf,
    pub watch: Watch,
    pub gate: Arc<Gate>,
    pub grammars: Arc<Grammars>,
    pub home: Home,
    /// Report the files and addresses that it uses to the observer.
    pub learn: bool,
    pub observer: Option<Arc<dyn Observer>>,
    /// A sandbox in addition to the policy's: a preset, or else one that is spelled out.
    pub preset: Option<String>,
    pub sandbox: Option<argwall_policy::file::Sandbox>,
    /// Files that no sandbox may let it read, and one that it must not change: a gateway's keys and configuration.
    pub secrets: Vec<PathBuf>,
    pub config: Option<PathBuf>,
    /// Where its caches go, in place of the user's cache folder.
    pub caches: Option<PathBuf>,
    /// Neither watched nor confined, whatever the policy says.
    pub bare: bool,
    /// Keep its stderr from this process's own.
    pub quiet: bool,
}

impl Plan {
    /// With this process's variables and working folder.
    pub fn new(command: Vec<OsString>, gate: Arc<Gate>, grammars: Arc<Grammars>, home: Home) -> Result<Self> {
        let folder = std::env::current_dir().map_err(crate::failed("find the working folder"))?;
        // The shared store's address holds its password.
        let environment = std::env::vars_os().filter(|(name, _)| name != "ARGWALL_STORE").collect();
        Ok(Self {
            command,
            environment,
            folder,
            watch: Watch::Auto,
            gate,
            grammars,
            home,
            learn: false,
            observer: None,
            preset: None,
            sandbox: None,
            secrets: Vec::new(),
            config: None,
            caches: None,
            bare: false,
            quiet: false,
        })
    }

    /// For a command that is itself `argwall run`: a tree can have only one watcher.
    pub fn unguarded(self) -> Self {
        Self { watch: Watch::Off, bare: true, ..self }
    }

    /// A preset's name, or `policy`. `None` if the server will not be confined.
    pub(crate) fn sandbox_name(&self) -> Option<String> {
        let is_spelled_out = self.sandbox.is_some() || self.gate.rules().has_sandbox();
        let name = self.preset.clone().or(is_spelled_out.then(|| "policy".to_owned()));
        name.filter(|_| !self.learn && !self.bare)
    }

    /// The name under which the server has a variable. Windows takes a name in any case.
    pub(crate) fn variable_name(&self, name: &str) -> OsString {
        let known = self.environment.keys().find(|known| cfg!(windows) && known.eq_ignore_ascii_case(name));
        known.cloned().unwrap_or_else(|| name.into())
    }

    pub(crate) fn node_options(&self) -> String {
        let options = self.environment.get(&self.variable_name("NODE_OPTIONS"));
        options.map(|options| options.to_string_lossy().into_owned()).unwrap_or_default()
    }

    /// Each as `NAME=value`.
    pub(crate) fn variables(&self) -> Vec<Vec<u8>> {
        let spell = |(name, value): (&OsString, &OsString)| {
            let name = if cfg!(windows) { name.to_ascii_uppercase() } else { name.clone() };
            [name.as_encoded_bytes(), b"=", value.as_encoded_bytes()].concat()
        };
        self.environment.iter().map(spell).collect()
    }

    pub fn words(&self) -> Vec<String> {
        self.command.iter().map(|word| word.to_string_lossy().into_owned()).collect()
    }
}

/// The part of a launch entry's word that may be a path: all of `~/notes`, or the value of `--root=/data`.
pub(crate) fn value_in(word: &str) -> &str {
    word.split_once('=').filter(|_| word.starts_with('-')).map_or(word, |(_, value)| value)
}
