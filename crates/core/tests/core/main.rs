//! The engine, tested through its public interface.

#![cfg(test)]

mod grammars;
mod origin;
mod properties;
mod quoting;
mod real_programs;
mod robustness;
mod server;
mod shell;
mod templates;
mod verdicts;

use argwall_core::{Engine, Grammars, Judgement, Rule, Start, value::Values};
use std::sync::{Arc, LazyLock};

static GRAMMARS: LazyLock<Arc<Grammars>> = LazyLock::new(Arc::default);

fn values(call: u64, tool: &str, arguments: &serde_json::Value) -> Vec<argwall_core::Value> {
    let mut values = Values::new(call, tool.into());
    values.add_arguments(arguments, None);
    values.finish()
}

/// Judges `words` as a server's first start, during one call with these arguments.
fn judge<S: AsRef<[u8]>>(arguments: serde_json::Value, words: &[S]) -> Judgement {
    Engine::judge_once(&GRAMMARS, &Start::of_words(words), values(1, "tool", &arguments))
}

fn rule(judgement: &Judgement) -> Option<Rule> {
    judgement.refusals.first().map(|refusal| refusal.rule)
}

/// Splits a command whose caller's bytes stand between `«` and `»`, into its words and those values.
fn marked(command: &str) -> (Vec<String>, Vec<String>) {
    let words = argwall_core::shell::split(command).unwrap_or_else(|| panic!("not one simple command: {command}"));
    let joined = words.join(" ");
    let values = joined.split('«').skip(1).map(|rest| rest.split('»').next().unwrap().to_owned()).collect();
    (words.iter().map(|word| word.replace(['«', '»'], "")).collect(), values)
}
