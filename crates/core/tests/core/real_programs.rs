//! The real program is the oracle for its grammar.

use crate::GRAMMARS;
use argwall_core::grammar::Takes;
use std::process::Command;

#[test]
fn sort_requires_a_value_where_its_grammar_says_so() {
    let options = &GRAMMARS.find("sort").unwrap().command.options;
    for (name, spec) in options.iter().flat_map(|table| table.iter()).filter(|(_, spec)| spec.takes == Takes::Required) {
        let output = Command::new("sort").arg(name).env("LC_ALL", "C").output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains("requires an argument"), "{:?}", spec.names);
    }
}
