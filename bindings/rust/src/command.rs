//! The builder: a template, its values, and how the program is found and run.

use crate::{Error, GRAMMARS, Output, Value, process};
use argwall_core::{builder, grammar::file_name};
use serde::Deserialize;
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub cwd: Option<PathBuf>,
    /// Variables in addition to `PATH`, `HOME`, the locale and a few like them. Nothing else is inherited.
    pub env: BTreeMap<String, String>,
    /// Seconds until the whole process tree is ended.
    pub timeout: Option<f64>,
    /// The most bytes of each output stream that are kept. 16 MiB if not given.
    pub max_output: Option<usize>,
    pub input: Option<String>,
    /// The only programs that a template may name.
    pub programs: Option<Vec<String>>,
    /// Allow a `.cmd` or `.bat` file, with only the characters that are safe for it.
    pub allow_batch: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Command {
    /// The template's text around its places, and their names.
    parts: Vec<String>,
    names: Vec<String>,
    values: BTreeMap<String, Value>,
    #[serde(default)]
    settings: Settings,
}

/// Each program is looked up once, and never in the working folder or where others can write.
fn resolve(program: &str, cwd: Option<&Path>) -> Result<String, Error> {
    static FOUND: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());
    if Path::new(program).is_absolute() {
        return Ok(program.to_owned());
    }
    let mut found = FOUND.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(path) = found.get(program) {
        return Ok(path.clone());
    }
    let (path, here) = (std::env::var_os("PATH").unwrap_or_default(), std::env::current_dir().unwrap_or_default());
    let is_safe = |folder: &Path| {
        folder.is_absolute() && folder != here && Some(folder) != cwd && !argwall_confine::others_can_write(folder)
    };
    let mut files = argwall_confine::search_path(program, &path)
        .filter(|file| file_name(program) == program && file.parent().is_some_and(is_safe));
    let file = files.find_map(|file| file.into_os_string().into_string().ok());
    let file = file.ok_or_else(|| {
        Error::Failed(format!(
            "`{program}` is in no folder of PATH that is safe to start programs from; give its absolute path"
        ))
    })?;
    Ok(found.entry(program.to_owned()).or_insert(file).clone())
}

impl Command {
    /// `{name}` marks a value's place. Words are split as a shell would, with quotes and nothing more.
    pub fn new(template: &str) -> Self {
        let (parts, names) = builder::parse_template(template);
        Self { parts, names, values: BTreeMap::new(), settings: Settings::default() }
    }

    /// A list becomes one word for each item.
    pub fn value(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.values.insert(name.to_owned(), value.into());
        self
    }

    pub fn settings(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    /// The program's absolute path, and its arguments.
    pub fn argv(&self) -> Result<Vec<String>, Error> {
        if let Some(unused) = self.values.keys().find(|name| !self.names.contains(name)) {
            return Err(Error::Usage(format!("the template has no place `{{{unused}}}`")));
        }
        let given = |name: &String| {
            self.values
                .get(name)
                .ok_or_else(|| Error::Usage(format!("there is no value for `{{{name}}}`")))?
                .given(name)
        };
        let mut words =
            builder::build(&self.parts, &self.names.iter().map(given).collect::<Result<Vec<_>, _>>()?, &GRAMMARS)?;
        if self.settings.programs.as_ref().is_some_and(|allowed| !allowed.contains(&words[0])) {
            return Err(Error::refused(
                "program-not-allowed",
                format!("`{}` is not among the allowed programs", words[0]),
            ));
        }
        words[0] = resolve(&words[0], self.settings.cwd.as_deref())?;
        builder::check_batch(&words[0], &words[1..], self.settings.allow_batch)?;
        Ok(words)
    }

    pub fn run(&self) -> Result<Output, Error> {
        process::run(&self.argv()?, &self.settings)
    }

    /// Works under any executor.
    pub async fn run_async(self) -> Result<Output, Error> {
        blocking::unblock(move || self.run()).await
    }
}
