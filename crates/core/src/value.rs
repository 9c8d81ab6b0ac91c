//! A caller's values: which strings of a request they are, and what their parameters' names say of them.

use rustc_hash::FxHashMap;
use serde_json::Value as Json;
use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicBool, Ordering},
};

pub type CallId = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Data,
    /// A key of a free-form object.
    Key,
    /// Its parameter's name says that it is a command. `listed` if the tool's schema has that parameter.
    Command {
        listed: bool,
    },
    /// The policy says that it is a command.
    DeclaredCommand,
    /// The policy says that it holds options.
    DeclaredOptions,
}

#[derive(Debug)]
pub struct Value {
    pub text: String,
    /// Its place in the arguments, such as `files[2].name`.
    pub parameter: String,
    pub kind: Kind,
    pub call: CallId,
    pub tool: Arc<str>,
    /// How many parameters of its call hold this text.
    pub(crate) copies: usize,
    skeleton: OnceLock<Vec<u8>>,
    seen_as_data: AtomicBool,
    open: AtomicBool,
}

/// The words of `camelCase`, `snake_case` and `dotted.path[0]` names, in lower case.
pub fn name_words(name: &str) -> Vec<String> {
    let mut words = Vec::new();
    for part in name.split(|c: char| !c.is_ascii_alphabetic()).filter(|part| !part.is_empty()) {
        let mut from = 0;
        for (index, pair) in part.as_bytes().windows(2).enumerate() {
            if matches!(pair, [a, b] if a.is_ascii_lowercase() && b.is_ascii_uppercase()) {
                words.push(part[from..=index].to_ascii_lowercase());
                from = index + 1;
            }
        }
        words.push(part[from..].to_ascii_lowercase());
    }
    words
}

fn last_word_among(parameter: &str, names: &[&str]) -> bool {
    let among = |word: &str| names.contains(&word) || word.strip_suffix('s').is_some_and(|one| names.contains(&one));
    name_words(parameter).last().is_some_and(|word| among(word))
}

/// Whether a parameter's name says that it is a command, script or code by design.
pub fn names_a_command(parameter: &str) -> bool {
    const NAMES: &[&str] = &["command", "cmd", "script", "code", "cmdline", "commandline"];
    const FORMS: &[&str] =
        &["line", "string", "str", "text", "body", "content", "source", "snippet", "to", "run", "execute"];
    let field = parameter.rsplit('.').next().unwrap_or(parameter);
    let mut words = name_words(field);
    while words.pop_if(|word| FORMS.contains(&word.as_str())).is_some() {}
    words.last().is_some_and(|word| last_word_among(word, NAMES))
}

/// Whether a parameter's name says that it holds the arguments of a command that another parameter gives.
pub fn names_arguments(parameter: &str) -> bool {
    last_word_among(parameter, &["arg", "argv", "argument", "option", "flag", "param", "parameter"])
}

impl Value {
    pub fn text(text: &str, parameter: &str, call: CallId, tool: &Arc<str>) -> Self {
        Self {
            text: text.to_owned(),
            parameter: parameter.to_owned(),
            kind: if names_a_command(parameter) { Kind::Command { listed: false } } else { Kind::Data },
            call,
            tool: tool.clone(),
            copies: 1,
            skeleton: OnceLock::new(),
            seen_as_data: AtomicBool::new(false),
            open: AtomicBool::new(false),
        }
    }

    /// The name of the top-level argument that holds it.
    pub fn argument(&self) -> &str {
        self.parameter.split(['.', '[']).next().unwrap_or_default()
    }

    pub(crate) fn skeleton(&self) -> &[u8] {
        self.skeleton.get_or_init(|| crate::origin::skeleton_of(&self.text))
    }

    /// Whether an earlier start showed where this value goes: to a place where it is data.
    pub(crate) fn seen_as_data(&self) -> bool {
        self.seen_as_data.load(Ordering::Relaxed)
    }

    pub(crate) fn note_data(&self) {
        self.seen_as_data.store(true, Ordering::Relaxed);
    }

    /// Whether it ran as a command by design.
    pub(crate) fn was_open(&self) -> bool {
        self.open.load(Ordering::Relaxed)
    }

    pub(crate) fn note_open(&self) {
        self.open.store(true, Ordering::Relaxed);
    }

    pub fn is_command(&self) -> bool {
        matches!(self.kind, Kind::Command { .. } | Kind::DeclaredCommand)
    }

    /// A name, number or path: one word with no syntax of its own.
    pub fn is_plain(&self) -> bool {
        let text = self.text.trim();
        !text.starts_with(['-', '+']) && text.chars().all(|c| c.is_alphanumeric() || "-_./+".contains(c))
    }

    /// Words with no dash in front, no path and no punctuation, such as `npm install`.
    pub(crate) fn is_phrase(&self) -> bool {
        let word =
            |word: &str| !word.starts_with('-') && word.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
        self.text.split_whitespace().all(word)
    }

    /// An option's name and nothing else.
    pub(crate) fn is_bare_option(&self) -> bool {
        let text = self.text.trim();
        text.starts_with('-') && text.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
    }

    /// Whether it is worth keeping in play after its call.
    pub(crate) fn could_be_syntax(&self) -> bool {
        !self.is_plain() && !self.is_phrase() && self.text.bytes().any(|b| b.is_ascii_alphanumeric())
    }

    pub(crate) fn names_an_option(&self) -> bool {
        const NAMES: &[&str] = &["flag", "option", "opt", "switch", "arg", "argument", "key", "param", "setting"];
        self.kind == Kind::Key || name_words(&self.parameter).iter().any(|word| last_word_among(word, NAMES))
    }

    /// Whether its parameter holds something that people write, which no server uses as a program's name.
    pub(crate) fn names_prose(&self) -> bool {
        const NAMES: &[&str] = &[
            "message",
            "msg",
            "text",
            "content",
            "body",
            "title",
            "query",
            "pattern",
            "description",
            "comment",
            "note",
            "prompt",
            "summary",
            "label",
            "language",
            "term",
            "keyword",
            "line",
            "reason",
        ];
        last_word_among(&self.parameter, NAMES)
    }

    /// Whether its parameter says where to work, which no server uses as a subcommand.
    pub(crate) fn names_a_place(&self) -> bool {
        const NAMES: &[&str] = &[
            "path",
            "file",
            "filename",
            "dir",
            "directory",
            "folder",
            "cwd",
            "branch",
            "tag",
            "project",
            "repo",
            "namespace",
            "package",
            "workspace",
        ];
        last_word_among(&self.parameter, NAMES) || last_word_among(self.parameter.trim_end_matches("name"), NAMES)
    }
}

/// Gathers one request's values.
pub struct Values<'a> {
    call: CallId,
    tool: Arc<str>,
    root: Option<&'a Json>,
    seen: FxHashMap<&'a str, usize>,
    values: Vec<Value>,
}

impl<'a> Values<'a> {
    pub fn new(call: CallId, tool: Arc<str>) -> Self {
        Self { call, tool, root: None, seen: FxHashMap::default(), values: Vec::new() }
    }

    /// Adds the string leaves and free-form keys of `arguments`. What `schema` spells out, its property names and
    /// enums, are the server's own words.
    pub fn add_arguments(&mut self, arguments: &'a Json, schema: Option<&'a Json>) {
        self.root = schema;
        let schemas = self.resolve(schema);
        self.walk(arguments, &mut String::new(), &schemas, true);
    }

    /// Adds a URI, and the parts that a resource template could take from it.
    pub fn add_uri(&mut self, uri: &'a str) {
        self.add(uri, "uri", Kind::Data);
        let rest = uri.split_once("://").or(uri.split_once(':')).map_or(uri, |(_, rest)| rest);
        let tails = rest.match_indices(['/', '=']).take(32).map(|(at, _)| &rest[at + 1..]);
        let parts = rest.split(['/', '?', '&']).take(64).flat_map(|p| [p, p.split_once('=').map_or(p, |(_, v)| v)]);
        for part in [rest].into_iter().chain(tails).chain(parts).chain(rest.split('/').take(64)) {
            if !self.seen.contains_key(part.trim()) {
                self.add(part, "uri", Kind::Data);
            }
        }
    }

    pub fn finish(self) -> Vec<Value> {
        self.values
    }

    /// A schema with everything that it refers to or combines.
    fn resolve(&self, schemas: impl IntoIterator<Item = &'a Json>) -> Vec<&'a Json> {
        let mut all: Vec<&Json> = schemas.into_iter().collect();
        let mut next = 0;
        while let Some(schema) = all.get(next).copied().filter(|_| next < 64) {
            let pointer = schema.get("$ref").and_then(Json::as_str).and_then(|name| name.strip_prefix('#'));
            all.extend(pointer.and_then(|pointer| self.root?.pointer(pointer)));
            all.extend(["anyOf", "oneOf", "allOf"].iter().filter_map(|key| schema.get(key)?.as_array()).flatten());
            next += 1;
        }
        all
    }

    fn walk(&mut self, json: &'a Json, path: &mut String, schemas: &[&'a Json], listed: bool) {
        let length = path.len();
        match json {
            Json::String(text) => {
                let spelled = |schema: &&Json| {
                    schema.get("const") == Some(json)
                        || schema.get("enum").and_then(Json::as_array).is_some_and(|all| all.contains(json))
                };
                if !schemas.iter().any(spelled) {
                    // A parameter that the tool does not have says nothing about the tool, whatever its name.
                    let command = (listed || self.root.is_none()) && names_a_command(path);
                    self.add(
                        text,
                        path,
                        if command { Kind::Command { listed: self.root.is_some() } } else { Kind::Data },
                    );
                }
            }
            Json::Array(items) => {
                let inner = self.resolve(schemas.iter().filter_map(|schema| schema.get("items")));
                for (index, item) in items.iter().enumerate() {
                    path.push_str(&format!("[{index}]"));
                    self.walk(item, path, &inner, listed);
                    path.truncate(length);
                }
            }
            Json::Object(map) => {
                for (key, item) in map {
                    let inner = self.resolve(schemas.iter().filter_map(|schema| schema.get("properties")?.get(key)));
                    if inner.is_empty() && (length > 0 || self.root.is_some() || key.starts_with('-')) {
                        self.add(key, if length == 0 { key } else { path }, Kind::Key);
                    }
                    path.extend([if length == 0 { "" } else { "." }, &crate::display::clip(key, 64)]);
                    self.walk(item, path, &inner, !inner.is_empty());
                    path.truncate(length);
                }
            }
            _ => {}
        }
    }

    fn add(&mut self, text: &'a str, parameter: &str, kind: Kind) {
        if text.trim().is_empty() {
            return;
        }
        if let Some(first) = self.seen.get(text.trim()).and_then(|&index| self.values.get_mut(index)) {
            first.copies += 1;
            if matches!(kind, Kind::Command { .. }) {
                (first.kind, first.parameter) = (kind, parameter.to_owned());
            }
            return;
        }
        self.seen.insert(text.trim(), self.values.len());
        for text in [Some(text), percent_decoded(text).as_deref()].into_iter().flatten() {
            let value = Value::text(text, "", self.call, &self.tool);
            self.values.push(Value { kind, parameter: parameter.to_owned(), ..value });
        }
    }
}

/// The text as a server that undoes percent-encoding would see it, if that differs.
pub fn percent_decoded(text: &str) -> Option<String> {
    let mut parts = text.split('%');
    let mut bytes = parts.next().filter(|first| first.len() < text.len())?.as_bytes().to_vec();
    for part in parts {
        match part.get(..2).and_then(|hex| u8::from_str_radix(hex, 16).ok()) {
            Some(byte) => bytes.extend([byte].iter().chain(part.as_bytes().iter().skip(2))),
            None => bytes.extend(b"%".iter().chain(part.as_bytes())),
        }
    }
    (bytes.len() < text.len()).then(|| String::from_utf8_lossy(&bytes).into_owned())
}
