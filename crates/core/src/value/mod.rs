//! A caller's value: one string of a request.

mod gather;
mod offered;

pub use gather::{Values, percent_decoded};

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

pub type CallId = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Data,
    /// A key of a free-form object.
    Key,
}

/// What the policy says that a parameter is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Declared {
    Command,
    Options,
}

/// Whether the tool's schema has a place for a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    Listed,
    /// The schema lists other parameters, or other choices for this one.
    Unlisted,
    /// There is no schema, or it leaves this part free.
    Unknown,
}

#[derive(Debug)]
pub struct Value {
    pub text: String,
    /// Its place in the arguments, such as `files[2].name`.
    pub parameter: String,
    pub kind: Kind,
    pub declared: Option<Declared>,
    pub listing: Listing,
    pub call: CallId,
    pub tool: Arc<str>,
    seen_as_data: AtomicBool,
}

impl Value {
    pub fn text(text: &str, parameter: &str, call: CallId, tool: &Arc<str>) -> Self {
        Self {
            text: text.to_owned(),
            parameter: parameter.to_owned(),
            kind: Kind::Data,
            declared: None,
            listing: Listing::Unknown,
            call,
            tool: tool.clone(),
            seen_as_data: AtomicBool::new(false),
        }
    }

    /// The name of the top-level argument that holds it.
    pub fn argument(&self) -> &str {
        self.parameter.split(['.', '[']).next().unwrap_or_default()
    }

    /// Whether both came through the same argument of the same tool.
    pub(crate) fn has_sender_of(&self, other: &Value) -> bool {
        self.tool == other.tool && self.argument() == other.argument()
    }

    /// Whether both stand for the same string of the same call.
    pub(crate) fn has_place_of(&self, other: &Value) -> bool {
        self.call == other.call && self.parameter == other.parameter && self.kind == Kind::Data
    }

    /// Whether an earlier start showed where this value goes: to a place where it is data.
    pub(crate) fn seen_as_data(&self) -> bool {
        self.seen_as_data.load(Ordering::Relaxed)
    }

    pub(crate) fn set_seen_as_data(&self, seen: bool) {
        self.seen_as_data.store(seen, Ordering::Relaxed);
    }

    /// A name, number or path: one word with no syntax of its own.
    pub fn is_plain(&self) -> bool {
        !self.text.contains('\n') && is_plain(self.text.trim())
    }

    /// Words on one line with no dash in front, no path and no punctuation, such as `npm install`.
    pub(crate) fn is_phrase(&self) -> bool {
        let is_word = |word: &str| !word.starts_with('-') && word.chars().all(is_word_character);
        !self.text.contains('\n') && self.text.split_whitespace().all(is_word)
    }

    /// An option's name and nothing else.
    pub(crate) fn is_bare_option(&self) -> bool {
        let text = self.text.trim();
        text.starts_with('-') && text.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
    }

    /// Whether it is worth keeping in play after its call.
    pub fn could_be_syntax(&self) -> bool {
        !self.is_plain() && !self.is_phrase() && self.text.contains(char::is_alphanumeric)
    }
}

fn is_word_character(c: char) -> bool {
    c.is_alphanumeric() || "-_.".contains(c)
}

pub(crate) fn is_plain(text: &str) -> bool {
    !text.starts_with(['-', '+']) && text.chars().all(|c| is_word_character(c) || "/+".contains(c))
}

/// A parameter's path with no list indexes: `files.name` for `files[2].name`.
pub fn without_indexes(parameter: &str) -> String {
    let after_index = |part| str::split_once(part, ']').map_or(part, |(_, rest)| rest);
    parameter.split('[').map(after_index).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn could_be_syntax(text: &str) -> bool {
        Value::text(text, "v", 0, &"tool".into()).could_be_syntax()
    }

    #[test]
    fn names_and_phrases_cannot_be_syntax() {
        assert!(!could_be_syntax("src/main.rs"));
        assert!(!could_be_syntax("fix the build"));
    }

    #[test]
    fn a_dash_or_a_line_break_can() {
        assert!(could_be_syntax("-v"));
        assert!(could_be_syntax("one\ntwo"));
    }
}
