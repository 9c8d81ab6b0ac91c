//! Every built-in grammar loads, and its examples hold.

use crate::{GRAMMARS, judge, marked, rule};
use argwall_core::Grammars;
use serde_json::json;

#[test]
fn all_load_and_their_examples_hold() {
    let (mut faults, mut names) = (Vec::new(), std::collections::BTreeMap::new());
    for grammar in GRAMMARS.all() {
        let Ok(grammar) = grammar.map_err(|error| faults.push(error.to_string())) else { continue };
        faults.extend(grammar.check_patterns().err());
        for name in &grammar.names {
            faults.extend(
                names.insert(name, &grammar.file).map(|other| format!("{name} is in {other} and {}", grammar.file)),
            );
        }
        for example in &grammar.examples {
            let (words, values) = marked(&example.command);
            let judgement = judge(json!({ "value": values }), &words);
            if rule(&judgement) != example.rule {
                let why = judgement.refusals.first().map(|refusal| refusal.finding().refusal());
                faults.push(format!("{}: `{}` expects {:?}, got {why:?}", grammar.file, example.command, example.rule));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(GRAMMARS.all().count() >= 50);
}

#[test]
fn a_users_grammar_wins_and_a_faulty_one_names_its_fault() {
    let mut grammars = Grammars::default();
    grammars.add("mine.toml", "names = ['git']\nread_only = true").unwrap();
    assert_eq!(grammars.find("/usr/bin/git").unwrap().file, "mine.toml");
    for (text, cause) in [
        ("names = ['x']\nstyl = 'go'", "styl"),
        ("names = ['x']\noperands = ['nothing']", "no kind `nothing`"),
        ("names = ['x']\n[options]\nharmless = 'quiet'", "not an option's name"),
        ("names = ['x']\noperands = ['k']\n[kinds.k]\nactive = [{ pattern = '(' }]", "pattern `(`"),
        ("names = ['x']\noperands = ['k']\n[kinds.k]\njoins = 'é'", "must join with ASCII"),
        ("names = ['x']\n[kinds.k]\nactive = [{ pattern = 'a', only.near = '-f' }]", "near"),
    ] {
        let error = grammars.add("bad.toml", text).unwrap_err().to_string();
        assert!(error.contains("bad.toml") && error.contains(cause), "{error}");
    }
}
