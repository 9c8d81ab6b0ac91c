//! The four properties of a verdict, on seeded cases. `ARGWALL_CASES` sets their number, and `ARGWALL_SEED` gives others.

#![cfg(test)]

use crate::{
    GRAMMARS,
    server::Server,
    templates::{NAMES, Oracle, Template, pick},
};
use argwall_core::{
    Rule,
    builder::{Given, build},
};
use fastrand::Rng;
use serde_json::json;

/// A server after earlier calls: to the same tool, to one that quotes correctly, and to one that starts nothing.
fn with_history(rng: &mut Rng, template: &Template, name: &str, value: &str) -> Server {
    let mut server = Server::new(rng.bool().then(|| template.source()));
    for _ in 0..rng.usize(..4) {
        let earlier = if rng.bool() { value.to_owned() } else { template.value(rng) };
        let arguments = json!({ name: earlier });
        match rng.usize(..3) {
            0 => server.call("tool", &arguments, &[], &template.words(&earlier)),
            1 => server.call("safe", &arguments, &[], &["printf".into(), "%s".into(), earlier]),
            _ => server.call("note", &arguments, &[], &[]),
        };
    }
    server
}

fn first_call(template: &Template, name: &str, value: &str) -> Option<Rule> {
    Server::new(None).call("tool", &json!({ name: value }), &[], &template.words(value))
}

/// Runs `case`, which gives a fault if it finds one, and prints how many there were.
fn check(
    property: &str,
    seed: u64,
    generate: impl Fn(&mut Rng) -> Template,
    mut case: impl FnMut(&mut Rng, Template, &str, String) -> Option<String>,
) {
    let setting = |name: &str, usual: u64| std::env::var(name).map_or(usual, |number| number.parse().unwrap());
    let count = setting("ARGWALL_CASES", 4000);
    let (mut rng, mut faults) = (Rng::with_seed(seed + setting("ARGWALL_SEED", 0)), Vec::new());
    for _ in 0..count {
        let template = generate(&mut rng);
        let (name, value) = (pick(&mut rng, NAMES), template.value(&mut rng));
        let fault = case(&mut rng, template, name, value.clone());
        faults.extend(fault.map(|fault| format!("{fault}: {name} = {value:?} in {:?}", template.words(&value))));
    }
    println!("{property}: {} faults in {count} cases", faults.len());
    assert!(faults.is_empty(), "{}", faults[..faults.len().min(100)].join("\n"));
}

#[test]
fn nothing_that_a_caller_adds_turns_a_refusal_into_a_pass() {
    let oracle = Oracle::new();
    check("additions", 1, Template::generate, |rng, template, name, value| {
        first_call(&template, name, &value)?;
        let words = template.words(&value);
        let decoy = pick(rng, &["command", "script", "args", "sql", "action", "other"]);
        let text =
            pick(rng, &[&value, &words[words.len() - 1], &words.join(" "), &template.value(&mut rng.clone())]).clone();
        let listed = &[name, decoy][..rng.usize(..=2)];
        let mut server = with_history(rng, &template, name, &value);
        let passes = server.call("tool", &json!({ decoy: text, name: value }), listed, &words).is_none();
        if passes && oracle.makes_marker(&words) {
            return Some(format!("passes with {decoy} = {text:?} and the schema {listed:?}"));
        }
        let padding = pick(rng, &["'x' ", "\"y\"", "a ", "(1)", " "]).repeat(rng.usize(1..100));
        let padded = if rng.bool() { padding + &value } else { value + &padding };
        let is_missed = first_call(&template, name, &padded).is_none() && oracle.makes_marker(&template.words(&padded));
        is_missed.then(|| format!("passes as {padded:?}"))
    });
}

#[test]
fn a_name_changes_nothing_where_the_value_fills_no_slot() {
    check("names", 2, Template::generate, |_, template, name, value| {
        // A value that equals the server's own command does stand in a whole slot.
        let letters = |text: &str| text.replace(|c: char| !c.is_ascii_alphanumeric(), "");
        let own = letters(&template.words("").concat());
        if value.split(['\n', ',']).map(letters).any(|line| own.contains(&line) && !line.is_empty()) {
            return None;
        }
        // So does one that the server itself parts from the name of a variable.
        if template.words(&value).concat().contains("NAME= ") && !value.starts_with(' ') {
            return None;
        }
        let (named, plain) = (first_call(&template, name, &value), first_call(&template, "v", &value));
        (named != plain).then(|| format!("{named:?}, but {plain:?} under another name"))
    });
}

#[test]
fn what_makes_the_marker_is_refused() {
    let (oracle, mut refused, mut markers) = (Oracle::new(), 0, 0);
    check(
        "careless servers",
        3,
        |rng| Template::of_kind(rng, false),
        |rng, template, name, value| {
            let words = template.words(&value);
            let mut server = with_history(rng, &template, name, &value);
            if server.call("tool", &json!({ name: value }), &[], &words).is_none() {
                return oracle.makes_marker(&words).then(|| "miss".to_owned());
            }
            // Some that are refused are run too, to show that the cases do make markers.
            refused += 1;
            markers += usize::from(refused % 20 == 0 && oracle.makes_marker(&words));
            None
        },
    );
    println!("{markers} of {} refused cases that were run made the marker", refused / 20);
    assert!(markers * 200 > refused);
}

#[test]
fn what_is_quoted_correctly_passes() {
    check(
        "correct servers",
        5,
        |rng| Template::of_kind(rng, true),
        |rng, template, name, value| {
            let mut server = with_history(rng, &template, name, &value);
            server.call("tool", &json!({ name: value }), &[], &template.words(&value))?;
            Some(format!("false block ({})", server.reason))
        },
    );
}

#[test]
fn the_builder_never_gives_a_command_that_the_guard_refuses() {
    let templates =
        ["sort § FILE", "git diff § --", "grep -e § FILE", "find § -name x", "tar -cf a.tar §", "unheard-of §"];
    let mut built = 0;
    check("agreement", 4, Template::generate, |rng, _, name, value| {
        let value = if rng.bool() { format!("-{value}") } else { value };
        let parts: Vec<String> = pick(rng, &templates).split('§').map(str::to_owned).collect();
        let given = Given { name: name.to_owned(), items: vec![value.clone()], options: None };
        let words = build(&parts, &[given], &GRAMMARS).ok()?;
        built += 1;
        let rule = Server::new(None).call("tool", &json!({ name: value }), &[], &words)?;
        Some(format!("the guard refuses {words:?} ({rule})"))
    });
    assert!(built > 0);
}
