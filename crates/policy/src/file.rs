//! The policy file. These types are the format: the JSON Schema, with its descriptions, is made from them.

use crate::{
    Error,
    rules::Condition,
    units::{Bytes, Host, Parsed, Resources, Whole},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

pub const VERSION: u32 = 1;
const LARGEST: u64 = 8 << 20;

/// An argwall policy. Under `servers`, the same keys hold for one server.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(title = "argwall policy")]
pub struct Section {
    /// The format's version, 1.
    pub version: Option<u32>,
    /// Rules on calls. DENY beats APPROVE beats ALLOW.
    pub policy: Vec<Rule>,
    /// What happens to a call that no rule matches. ALLOW if not given.
    pub default: Option<Effect>,
    /// The permissions that each role grants.
    pub roles: BTreeMap<String, Vec<String>>,
    /// Rate limits, counted for each caller and tool.
    pub limits: Vec<Limit>,
    /// What suspicious text in arguments leads to. `alert` if not given.
    pub patterns: Option<PatternMode>,
    /// Further suspicious text: a name, and a regular expression.
    pub extra_patterns: BTreeMap<String, Parsed<regex::Regex>>,
    pub quarantine: Option<Quarantine>,
    /// Settings for tools, by name. `*` stands for any text.
    pub tools: BTreeMap<String, Tool>,
    /// Check every tool's arguments against its own schema.
    pub validate: Option<bool>,
    /// The only programs that may start, by name.
    pub programs: Option<BTreeMap<String, Option<Program>>>,
    /// What callers may do although the guard would refuse it. `argwall allow` adds these.
    pub exceptions: Vec<Exception>,
    /// What a changed tool definition leads to. `report` if not given.
    pub definitions: Option<DefinitionMode>,
    pub approval: Option<Approval>,
    pub alerts: Option<Alerts>,
    pub log: Option<Log>,
    pub sandbox: Option<Sandbox>,
    /// Sections for single servers, by name.
    pub servers: BTreeMap<String, Section>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Effect {
    #[serde(alias = "allow")]
    Allow,
    #[serde(alias = "approve")]
    Approve,
    #[serde(alias = "deny")]
    Deny,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Risk {
    Low,
    Medium,
    High,
    Critical,
}

/// A rule matches a call if all that it states is true.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub id: String,
    pub effect: Effect,
    /// `mcp:tool:NAME`, `mcp:prompt:NAME` or `mcp:resource:URI`, with `*` for any text. Everything, if not given.
    pub resources: Option<Vec<Parsed<Resources>>>,
    /// Values that the caller's context must have: one, or a list to choose from.
    #[serde(default)]
    pub conditions: BTreeMap<String, serde_json::Value>,
    /// A CEL expression over `args`, `caller`, `context`, `time`, `server`, `tool` and `risk`.
    pub when: Option<Parsed<Arc<Condition>>>,
    /// The caller has one of these roles.
    pub roles: Option<Vec<String>>,
    /// The tool's risk is this or higher.
    pub risk: Option<Risk>,
    /// The time is inside this window.
    pub during: Option<Window>,
    /// The time is outside this window.
    pub outside: Option<Window>,
    /// What to tell the caller.
    pub reason: Option<String>,
}

/// From one time of day up to another, which may be on the next day.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Window {
    pub from: Parsed<jiff::civil::Time>,
    pub to: Parsed<jiff::civil::Time>,
    /// Such as Europe/Berlin.
    pub zone: Parsed<jiff::tz::TimeZone>,
    /// The days on which the window opens. Every day, if not given.
    pub days: Option<Vec<Parsed<jiff::civil::Weekday>>>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Limit {
    pub resources: Option<Vec<Parsed<Resources>>>,
    pub calls: u32,
    pub per: Parsed<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PatternMode {
    Off,
    Alert,
    Block,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DefinitionMode {
    Off,
    Report,
    Hold,
}

/// After so many confirmed injections within a time, the tool is revoked for that caller.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Quarantine {
    /// 3 if not given. 0 turns quarantine off.
    pub after: Option<u32>,
    /// 10m if not given.
    pub within: Option<Parsed<Duration>>,
    /// 1h if not given.
    pub duration: Option<Parsed<Duration>>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Tool {
    pub risk: Option<Risk>,
    /// Permissions that the caller's roles must grant.
    pub requires: Vec<String>,
    /// Check its arguments against its own schema.
    pub validate: bool,
    /// Types for its parameters. `a.b` is the key `b` inside `a`, and a list's type holds for each item.
    pub parameters: BTreeMap<String, Parameter>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Type {
    GitRef,
    Uuid,
    Path,
    Url,
    Enum,
    Pattern,
    Command,
    Options,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Parameter {
    #[serde(rename = "as")]
    pub kind: Option<Type>,
    /// For a path: the folders that it must lie in, after symlinks. The working folder, if not given.
    pub within: Option<Vec<PathBuf>>,
    /// For a URL. http and https, if not given.
    pub schemes: Option<Vec<String>>,
    /// For a URL. `*` stands for any text.
    pub hosts: Option<Vec<String>>,
    /// The only values that it may have.
    #[serde(rename = "enum", alias = "values")]
    pub choices: Option<Vec<serde_json::Value>>,
    /// A regular expression that the whole value must match.
    pub pattern: Option<Parsed<Whole>>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Program {
    /// The only options that it may get from a caller. Those that its grammar calls harmless, if not given.
    pub options: Option<Vec<String>>,
    /// Its file. Found in PATH when the policy is read, if not given.
    pub path: Option<PathBuf>,
    /// The SHA-256 of that file.
    pub sha256: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Exception {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    pub tool: String,
    pub parameter: String,
    pub program: String,
    /// The option, subcommand, variable or piece of syntax that may come from the caller.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub option: Option<String>,
    /// The rule to lift. With no `option`, it is lifted for this parameter and program altogether.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Approval {
    /// How long a call waits. 5m if not given.
    pub timeout: Option<Parsed<Duration>>,
    /// Also ask in the client, where it supports input requests. True if not given.
    pub client: Option<bool>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Alerts {
    /// Each alert is posted here as JSON.
    pub webhook: Option<Parsed<url::Url>>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Log {
    /// False keeps arguments, and the command lines that hold them, out of the log.
    pub arguments: Option<bool>,
    /// The size at which a new file begins. 64MiB if not given.
    pub rotate: Option<Parsed<Bytes>>,
    /// How long full files are kept. 90d if not given.
    pub retain: Option<Parsed<Duration>>,
}

/// Confines the server's whole process tree.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Sandbox {
    /// Files and folders that it may read.
    pub read: Vec<PathBuf>,
    /// Files and folders that it may read and write.
    pub write: Vec<PathBuf>,
    /// Hosts that it may reach, as `host:port`.
    pub network: Vec<Parsed<Host>>,
    /// The variables that it gets: `NAME`, `PREFIX_*`, or `NAME=value`.
    pub env: Vec<String>,
    /// When started as root: the user to become, by name or as `uid:gid`.
    pub user: Option<String>,
    pub memory: Option<Parsed<Bytes>>,
    pub processes: Option<u64>,
    /// Parts that may go unenforced where the kernel lacks them.
    pub accept: Vec<Part>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    Truncate,
    Signals,
    Limits,
}

/// Reads a YAML file of at most 8 MiB, in any encoding that editors save.
pub fn read_yaml<T: DeserializeOwned + Default>(path: &Path) -> Result<T, Error> {
    parse_yaml(path, &read_text(path)?.0)
}

pub(crate) fn read_text(path: &Path) -> Result<(String, argwall_core::encoding::Saved), Error> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path)
        .and_then(|file| std::io::Read::read_to_end(&mut std::io::Read::take(file, LARGEST + 1), &mut bytes));
    if read.map_err(|cause| Error::new(path, cause))? as u64 > LARGEST {
        return Err(Error::new(path, "it is larger than the limit of 8 MiB"));
    }
    argwall_core::encoding::decode(&bytes).map_err(|cause| Error { line: Some(cause.line), ..Error::new(path, cause) })
}

pub(crate) fn parse_yaml<T: DeserializeOwned + Default>(path: &Path, text: &str) -> Result<T, Error> {
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    let parsed = serde_saphyr::from_str_with_options::<Option<T>>(text, options);
    parsed.map(Option::unwrap_or_default).map_err(|error| {
        let full = error.to_string();
        let message = full.rsplit_once(" at line ").map_or(full.as_str(), |(message, _)| message).to_owned();
        let line = error.location().map(|at| at.line() as usize);
        Error {
            path: path.to_owned(),
            line,
            suggestion: suggest(&message).or_else(|| argwall_core::encoding::unseen_cause(text)),
            message,
        }
    })
}

/// For "unknown field `x`, expected one of a, b": the nearest of those.
fn suggest(message: &str) -> Option<String> {
    let (unknown, expected) = message.strip_prefix("unknown ")?.split_once("expected")?;
    let unknown = unknown.split('`').nth(1)?.to_lowercase();
    let known = expected
        .split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-')
        .filter(|word| !matches!(*word, "" | "one" | "of" | "or"));
    let (nearest, likeness) = known
        .map(|word| (word, strsim::jaro_winkler(&word.to_lowercase(), &unknown)))
        .min_by(|a, b| b.1.total_cmp(&a.1))?;
    (likeness > 0.7).then(|| format!("Did you mean `{nearest}`?"))
}

impl Section {
    pub(crate) fn parse(path: &Path, text: &str) -> Result<Self, Error> {
        // One large stack for all the conditions, in place of one for each.
        stacker::grow(2 * crate::rules::PARSING_STACK, || Self::parse_here(path, text))
    }

    fn parse_here(path: &Path, text: &str) -> Result<Self, Error> {
        #[derive(Default, Deserialize)]
        struct Versioned {
            version: Option<u32>,
        }
        let newer = |version: Option<u32>| {
            let message =
                |version| format!("it has format version {version}, and this argwall reads version {VERSION}");
            version.filter(|&version| version != VERSION).map(|version| Error::new(path, message(version)))
        };
        let section: Section = parse_yaml(path, text).map_err(|error| {
            parse_yaml::<Versioned>(path, text).ok().and_then(|file| newer(file.version)).unwrap_or(error)
        })?;
        let fault = |(near, message): (String, String)| {
            let line =
                text.lines().enumerate().filter(|(_, line)| line.contains(&near)).last().map(|(index, _)| index + 1);
            Error { line, ..Error::new(path, message) }
        };
        newer(section.version).or(section.fault(true).map(fault)).map_or(Ok(section), Err)
    }

    /// What the types alone do not rule out: some text near the fault, and the message.
    fn fault(&self, top: bool) -> Option<(String, String)> {
        let mut ids = std::collections::BTreeSet::new();
        let repeated = self
            .policy
            .iter()
            .find(|rule| !ids.insert(&rule.id))
            .map(|rule| (rule.id.clone(), format!("the id `{}` is used twice", rule.id)));
        let nested = self
            .servers
            .keys()
            .next()
            .filter(|_| !top)
            .map(|name| (name.clone(), "`servers` cannot stand inside a server".to_owned()));
        let vague = self.exceptions.iter().find(|exception| exception.option.is_none() && exception.rule.is_none());
        let vague = vague
            .map(|exception| (exception.parameter.clone(), "an exception needs an `option` or a `rule`".to_owned()));
        let parameters = self.tools.values().flat_map(|tool| &tool.parameters);
        let incomplete = parameters
            .filter_map(|(name, parameter)| Some((format!("{name}:"), format!("`{name}` {}", parameter.fault()?))))
            .next();
        repeated
            .or(nested)
            .or(vague)
            .or(incomplete)
            .or_else(|| self.servers.values().find_map(|section| section.fault(false)))
    }

    pub fn schema() -> serde_json::Value {
        schemars::schema_for!(Section).to_value()
    }
}

impl Parameter {
    fn fault(&self) -> Option<&'static str> {
        match self.kind {
            Some(Type::Enum) if self.choices.is_none() => Some("needs `enum`, the list of its values"),
            Some(Type::Pattern) if self.pattern.is_none() => Some("needs a `pattern`"),
            kind if self.within.is_some() && kind != Some(Type::Path) => Some("has `within`, which needs `as: path`"),
            kind if (self.hosts.is_some() || self.schemes.is_some()) && kind != Some(Type::Url) => {
                Some("has `hosts` or `schemes`, which need `as: url`")
            }
            _ => None,
        }
    }
}
