//! A guarded server, as the engine sees it over several calls.

#![cfg(test)]

use crate::GRAMMARS;
use argwall_core::{Engine, Rule, Start, Surroundings, breach::Folders, origin::ServerText, value::Values};
use serde_json::{Value as Json, json};
use std::path::Path;

/// A server's code, if argwall can read it, and folders with nothing in them.
struct Code(Option<ServerText>);

impl Folders for Code {
    fn names_in(&self, _: &Path) -> Option<Vec<String>> {
        Some(Vec::new())
    }
}

impl Surroundings for Code {
    fn server_text(&self) -> Option<&ServerText> {
        self.0.as_ref()
    }
}

/// One guarded server.
pub struct Server {
    engine: Engine,
    code: Code,
    calls: u64,
    /// For the last refusal.
    pub reason: String,
}

impl Server {
    pub fn new(code: Option<ServerText>) -> Self {
        Self { engine: Engine::new(GRAMMARS.clone()), code: Code(code), calls: 0, reason: String::new() }
    }

    /// Makes a call whose schema lists `listed`, and which starts `words`, if any. Gives the rule that refuses it.
    pub fn call(&mut self, tool: &str, arguments: &Json, listed: &[&str], words: &[String]) -> Option<Rule> {
        self.calls += 1;
        let properties: Json = listed.iter().map(|name| (*name, json!({}))).collect();
        let definition = json!({ "inputSchema": { "properties": properties } });
        let mut values = Values::new(self.calls, tool.into());
        values.add_arguments(arguments, Some(&definition).filter(|_| !listed.is_empty()));
        self.engine.begin(self.calls, tool.into(), values.finish());
        let start = Start::of_words(words);
        let judgement = self.engine.judge(&start, &self.code);
        if judgement.refusals.is_empty() {
            self.engine.started(&start, &judgement, &[self.calls], &Default::default());
        }
        self.engine.end(self.calls);
        let refusal = judgement.refusals.first()?;
        self.reason = format!("{:?} would {}", refusal.value.text, refusal.effect);
        Some(refusal.rule)
    }
}
