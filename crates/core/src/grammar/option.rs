//! Option specifications, such as `-o|--output=output`.

use super::kind::{Kinds, Operand};
use rustc_hash::FxHashMap;
use serde::Deserialize;
use std::{collections::BTreeMap, sync::Arc};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    Harmless,
    Other,
    Reads,
    Configures,
    Redirects,
    Writes,
    Runs,
}

impl Effect {
    /// What is known to be dangerous about the option, as the end of a sentence.
    pub fn danger(self) -> Option<&'static str> {
        match self {
            Effect::Harmless | Effect::Other => None,
            Effect::Reads => Some("reads another file"),
            Effect::Configures => Some("changes the program's configuration"),
            Effect::Redirects => Some("redirects traffic"),
            Effect::Writes => Some("writes a file"),
            Effect::Runs => Some("runs a program or code"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    Nothing,
    Required,
    /// An optional value that must be attached.
    Attached,
    /// An optional value, attached or in the next word unless that starts with a dash.
    Optional,
}

#[derive(Debug)]
pub struct OptionSpec {
    pub names: Vec<String>,
    pub effect: Effect,
    pub takes: Takes,
    pub values: Vec<Operand>,
}

pub(super) type OptionsFile = BTreeMap<Effect, String>;

#[derive(Debug, Default)]
pub struct Options {
    exact: FxHashMap<String, Arc<OptionSpec>>,
    prefixed: Vec<(String, Arc<OptionSpec>)>,
}

impl OptionSpec {
    fn parse(text: &str, effect: Effect, kinds: &mut Kinds) -> Result<Self, String> {
        let (names, takes, values) = if let Some((names, kind)) = text.split_once("[=") {
            (names, Takes::Attached, kind.strip_suffix(']').ok_or_else(|| format!("`{text}` lacks its `]`"))?)
        } else if let Some((names, kind)) = text.split_once("=?") {
            (names, Takes::Optional, kind)
        } else {
            text.split_once('=').map_or((text, Takes::Nothing, ""), |(names, kind)| (names, Takes::Required, kind))
        };
        let names: Vec<String> = names.split('|').map(str::to_owned).collect();
        if let Some(name) = names.iter().find(|name| name.len() < 2 || !name.starts_with(['-', '+', '/'])) {
            return Err(format!("`{name}` in `{text}` is not an option's name"));
        }
        Ok(Self { names, effect, takes, values: kinds.operands(&values.split(',').collect::<Vec<_>>())? })
    }
}

impl Options {
    pub(super) fn parse(file: &OptionsFile, kinds: &mut Kinds) -> Result<Self, String> {
        let mut options = Self::default();
        for (effect, texts) in file {
            for text in texts.split_whitespace() {
                let spec = Arc::new(OptionSpec::parse(text, *effect, kinds)?);
                for name in &spec.names {
                    if let Some(prefix) = name.strip_suffix('*') {
                        options.prefixed.push((prefix.to_owned(), spec.clone()));
                    } else if options.exact.insert(name.clone(), spec.clone()).is_some() {
                        return Err(format!("the option `{name}` is listed twice"));
                    }
                }
            }
        }
        options.prefixed.sort_by_key(|(prefix, _)| std::cmp::Reverse(prefix.len()));
        Ok(options)
    }

    pub fn exact(&self, name: &str) -> Option<&OptionSpec> {
        self.exact.get(name).map(AsRef::as_ref)
    }

    pub fn by_prefix(&self, name: &str) -> Option<&OptionSpec> {
        self.prefixed.iter().find(|(prefix, _)| name.starts_with(prefix)).map(|(_, spec)| spec.as_ref())
    }

    /// Each spelling with its option, in no order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &OptionSpec)> {
        self.exact.iter().map(|(name, spec)| (name.as_str(), spec.as_ref()))
    }
}
