//! Kinds: what a program does with an operand or an option's value.

use crate::Rule;
use regex_lite::Regex;
use serde::Deserialize;
use std::{
    collections::BTreeMap,
    ops::Range,
    sync::{Arc, OnceLock},
};

/// After this many matches in one word, all the rest of it counts as one more.
const MOST_MATCHES: usize = 256;
/// How many kinds may build on each other.
const DEEPEST_KIND: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Python,
    JavaScript,
    Perl,
    Ruby,
    Php,
    Awk,
    Sed,
    Sql,
    Filter,
    Cmd,
    PowerShell,
    AppleScript,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Data,
    /// Data that names no file, such as a pattern or a message.
    Text,
    Output,
    Program,
    Shell,
    Code(Language),
    Variable,
    Variables,
    Parameter,
    Command,
    Exec,
    Script,
    Arguments,
    ShellWords,
    Custom(Arc<Custom>),
}

#[derive(Debug)]
pub struct Custom {
    pub base: Kind,
    pub active: Vec<Active>,
    /// The word is read after the operand before it, with this byte between them.
    pub(crate) joins: Option<u8>,
    /// What an option does if its value, of this kind, is empty or only white space.
    pub(crate) blank: Option<String>,
    /// With the words after it, it may be a whole command line.
    pub(crate) may_be_command: bool,
}

/// Syntax with no dash.
#[derive(Debug)]
pub struct Active {
    pattern: Pattern,
    unless: Option<Pattern>,
    pub rule: Rule,
    pub does: String,
    pub unconfirmed: bool,
    pub then: Option<Kind>,
    pub(crate) only: Option<Condition>,
}

/// What a command's options must be for a syntax to be active. Each names an option, as `-f` or `-f=value`.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Condition {
    With(String),
    Without(String),
    /// It stands before the word, and no earlier word of the same option has used it up.
    After(String),
}

#[derive(Debug)]
struct Pattern {
    text: String,
    compiled: OnceLock<Result<Regex, regex_lite::Error>>,
}

#[derive(Clone, Debug)]
pub struct Operand {
    pub kind: Kind,
    pub repeats: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct KindFile {
    base: Option<String>,
    joins: Option<char>,
    blank: Option<String>,
    #[serde(default)]
    may_be_command: bool,
    #[serde(default)]
    active: Vec<ActiveFile>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ActiveFile {
    pattern: String,
    unless: Option<String>,
    rule: Option<Rule>,
    does: Option<String>,
    #[serde(default)]
    unconfirmed: bool,
    then: Option<String>,
    only: Option<Condition>,
}

impl Operand {
    pub(crate) const DATA: Operand = Operand { kind: Kind::Data, repeats: false };
    pub(crate) const ANY_DATA: Operand = Operand { kind: Kind::Data, repeats: true };
}

impl Pattern {
    fn new(text: &str) -> Self {
        Self { text: text.to_owned(), compiled: OnceLock::new() }
    }

    fn regex(&self) -> Result<&Regex, String> {
        let compiled = self.compiled.get_or_init(|| Regex::new(&self.text));
        compiled.as_ref().map_err(|error| format!("pattern `{}`: {error}", self.text))
    }

    fn matches(&self, word: &str) -> bool {
        self.regex().is_ok_and(|regex| regex.is_match(word))
    }
}

impl Active {
    /// The parts of `word` that are this syntax.
    pub fn find(&self, word: &str) -> Vec<Range<usize>> {
        let Ok(regex) = self.pattern.regex() else {
            let whole = 0..word.len();
            return vec![whole];
        };
        let mut found: Vec<Range<usize>> = Vec::new();
        for groups in regex.captures_iter(word) {
            let Some(part) = groups.get(1).or(groups.get(0)) else { continue };
            if found.len() == MOST_MATCHES {
                found.push(part.start()..word.len());
                break;
            }
            found.push(part.range());
        }
        let is_excepted = !found.is_empty() && self.unless.as_ref().is_some_and(|unless| unless.matches(word));
        if is_excepted { Vec::new() } else { found }
    }

    pub(super) fn check(&self) -> Result<(), String> {
        self.pattern.regex()?;
        if let Some(unless) = &self.unless {
            unless.regex()?;
        }
        Ok(())
    }
}

impl Kind {
    /// The built-in kind beneath a grammar's own.
    pub fn base(&self) -> &Kind {
        match self {
            Kind::Custom(custom) => custom.base.base(),
            other => other,
        }
    }

    /// What an option does if its value, of this kind, is blank.
    pub(crate) fn blank(&self) -> Option<&str> {
        let Kind::Custom(custom) = self else { return None };
        custom.blank.as_deref().or_else(|| custom.base.blank())
    }

    /// Whether a word of this kind names a program, or is one.
    pub fn runs(&self) -> bool {
        use Kind::{Code, Command, Exec, Program, Script, Shell, ShellWords};
        matches!(self.base(), Program | Shell | Code(_) | Command | Exec | Script | ShellWords)
    }

    /// Whether a word of this kind takes the words after it too.
    pub fn takes_rest(&self) -> bool {
        matches!(
            self.base(),
            Kind::Command
                | Kind::Exec
                | Kind::Script
                | Kind::Arguments
                | Kind::ShellWords
                | Kind::Code(Language::Cmd | Language::PowerShell)
        )
    }
}

/// Resolves the names of kinds within one grammar.
pub(super) struct Kinds<'a> {
    files: &'a BTreeMap<String, KindFile>,
    resolved: BTreeMap<String, Arc<Custom>>,
}

impl<'a> Kinds<'a> {
    pub fn new(files: &'a BTreeMap<String, KindFile>) -> Self {
        Self { files, resolved: BTreeMap::new() }
    }

    /// The grammar's own kinds that were asked for.
    pub fn into_resolved(self) -> Vec<Arc<Custom>> {
        self.resolved.into_values().collect()
    }

    fn get_within(&mut self, name: &str, depth: usize) -> Result<Kind, String> {
        Ok(match name {
            "" | "data" => Kind::Data,
            "text" if !self.files.contains_key(name) => Kind::Text,
            "output" => Kind::Output,
            "program" => Kind::Program,
            "shell" => Kind::Shell,
            "python" => Kind::Code(Language::Python),
            "javascript" => Kind::Code(Language::JavaScript),
            "perl" => Kind::Code(Language::Perl),
            "ruby" => Kind::Code(Language::Ruby),
            "php" => Kind::Code(Language::Php),
            "awk" => Kind::Code(Language::Awk),
            "sed" => Kind::Code(Language::Sed),
            "sql" => Kind::Code(Language::Sql),
            "filter" => Kind::Code(Language::Filter),
            "cmd" => Kind::Code(Language::Cmd),
            "powershell" => Kind::Code(Language::PowerShell),
            "applescript" if !self.files.contains_key(name) => Kind::Code(Language::AppleScript),
            "variable" => Kind::Variable,
            "variables" => Kind::Variables,
            "parameter" => Kind::Parameter,
            "command" => Kind::Command,
            "exec" => Kind::Exec,
            "script" => Kind::Script,
            "arguments" => Kind::Arguments,
            "shell-words" => Kind::ShellWords,
            _ => Kind::Custom(self.custom(name, depth)?),
        })
    }

    fn custom(&mut self, name: &str, depth: usize) -> Result<Arc<Custom>, String> {
        if let Some(custom) = self.resolved.get(name) {
            return Ok(custom.clone());
        }
        let file = self.files.get(name).ok_or_else(|| format!("there is no kind `{name}`"))?;
        let depth = depth.checked_sub(1).ok_or_else(|| format!("the kind `{name}` refers to itself"))?;
        let mut active = Vec::new();
        for entry in &file.active {
            active.push(self.active(entry, depth)?);
        }
        let joins = match file.joins {
            Some(joint) if !joint.is_ascii() => return Err(format!("the kind `{name}` must join with ASCII")),
            joint => joint.map(|joint| joint as u8),
        };
        let base = self.get_within(file.base.as_deref().unwrap_or("data"), depth)?;
        let custom =
            Arc::new(Custom { base, active, joins, blank: file.blank.clone(), may_be_command: file.may_be_command });
        self.resolved.insert(name.to_owned(), custom.clone());
        Ok(custom)
    }

    fn active(&mut self, entry: &ActiveFile, depth: usize) -> Result<Active, String> {
        let then = match &entry.then {
            Some(name) => Some(self.get_within(name, depth)?),
            None => None,
        };
        Ok(Active {
            pattern: Pattern::new(&entry.pattern),
            unless: entry.unless.as_deref().map(Pattern::new),
            rule: entry.rule.unwrap_or(Rule::Operand),
            does: entry.does.clone().unwrap_or_else(|| "has a meaning of its own".to_owned()),
            unconfirmed: entry.unconfirmed,
            then,
            only: entry.only.clone(),
        })
    }

    /// Each name may end in `...`, to repeat.
    pub fn operands<S: AsRef<str>>(&mut self, names: &[S]) -> Result<Vec<Operand>, String> {
        let mut operands = Vec::new();
        for name in names.iter().map(S::as_ref) {
            let repeated = name.strip_suffix("...");
            let kind = self.get_within(repeated.unwrap_or(name), DEEPEST_KIND)?;
            operands.push(Operand { kind, repeats: repeated.is_some() });
        }
        Ok(operands)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(entry: &str, word: &str) -> Vec<Range<usize>> {
        let files = BTreeMap::new();
        Kinds::new(&files).active(&toml::from_str(entry).unwrap(), 1).unwrap().find(word)
    }

    #[test]
    fn the_first_group_is_the_syntax_unless_the_word_is_excepted() {
        let entry = "pattern = '=(@)'\nunless = '^mail'";
        assert_eq!(find(entry, "a=@b=@c"), [2..3, 5..6]);
        assert!(find(entry, "mail=@b").is_empty());
    }

    #[test]
    fn many_matches_do_not_hide_the_last() {
        let word = "@".repeat(1000);
        assert_eq!(find("pattern = '@'", &word).last().unwrap().end, word.len());
    }
}
