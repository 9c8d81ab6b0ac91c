//! What is wrong with a policy although its types allow it.

use crate::{
    Error,
    file::{Parameter, Section, Type, VERSION},
    yaml,
};
use std::path::Path;

impl yaml::Format for Section {
    const VERSION: u32 = VERSION;

    fn version(&self) -> Option<u32> {
        self.version
    }
}

impl Section {
    pub fn parse(path: &Path, text: &str) -> Result<Self, Error> {
        // One large stack for all the conditions, in place of one for each.
        stacker::grow(2 * crate::rules::PARSING_STACK, || Self::parse_here(path, text))
    }

    fn parse_here(path: &Path, text: &str) -> Result<Self, Error> {
        let section: Section = yaml::parse(path, text)?;
        let fault = |(near, message): (String, String)| {
            let line =
                text.lines().enumerate().filter(|(_, line)| line.contains(&near)).last().map(|(index, _)| index + 1);
            Error { line, ..Error::new(path, message) }
        };
        section.fault(true).map(fault).map_or(Ok(section), Err)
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
