//! Whose bytes a match is, where the server's text and a caller's look alike.

#![cfg(test)]

use crate::server::Server;
use argwall_core::{Rule, origin::ServerText};
use argwall_text::display::quote;
use serde_json::json;

fn words(line: &str) -> Vec<String> {
    line.split(' ').map(str::to_owned).collect()
}

fn shell(script: &str) -> Vec<String> {
    ["sh", "-c", script].map(str::to_owned).to_vec()
}

fn server_with(code: &str) -> Server {
    let mut text = ServerText::default();
    text.add(code.as_bytes());
    Server::new(Some(text))
}

fn verdict(value: &str, script: &str) -> Option<Rule> {
    Server::new(None).call("tool", &json!({ "text": value }), &[], &shell(script))
}

#[test]
fn a_value_that_comes_through_two_shells_unchanged_is_data() {
    for value in ["\\';')", "\n\\';;echo '", "cat'\ncat", "#\\é; true,", "$\";t''ouch marker\n"] {
        let inner = format!("echo $(echo {}) | cat; true", quote(value));
        assert_eq!(verdict(value, &format!("printf %s {} | bash", quote(&inner))), None, "{value}");
    }
}

#[test]
fn the_line_break_that_ends_a_script_does_not_account_for_another() {
    let script = "bash <<'END'\necho log\n ./file\nEND";
    assert_eq!(verdict("\n", script), Some(Rule::Shell));
    let mut owner = server_with(r#"run("bash <<'END'\necho log\n ./file\nEND")"#);
    assert_eq!(owner.call("tool", &json!({ "separator": "\n" }), &[], &shell(script)), None);
}

#[test]
fn a_short_value_is_found_once_the_server_has_split_it_at_its_commas() {
    assert_eq!(verdict(",,touch m", "NAME=  touch m; true"), Some(Rule::Program));
}

#[test]
fn a_command_that_holds_another_value_does_not_excuse_its_operator() {
    let script = "echo log& ./file";
    let arguments = json!({ "path": "&", "command": script });
    assert_eq!(Server::new(None).call("tool", &arguments, &["path", "command"], &shell(script)), Some(Rule::Shell));
}

#[test]
fn a_label_may_repeat_its_command_in_another_case() {
    let verdict = |label: &str| {
        let arguments = json!({ "command": "cargo check", "label": label });
        Server::new(None).call("tool", &arguments, &["command", "label"], &shell("cargo check"))
    };
    assert_eq!(verdict("Cargo check"), None);
    assert_eq!(verdict("cargo check"), Some(Rule::Program));
}

#[test]
fn an_earlier_value_may_spell_out_a_command_that_the_server_builds_word_by_word() {
    let code = r#"run(["git", "push"] + (["--force"] if force else []) + [remote]); run(["git", "diff", "--output-indicator-new=+"])"#;
    let verdict = |code: &str, command: &str| {
        let mut server = server_with(code);
        server.call("edit", &json!({ "text": command }), &[], &[]);
        server.call("run", &json!({}), &[], &words(command))
    };
    assert_eq!(verdict(code, "git push --force origin"), None);
    assert_eq!(verdict("", "git push --force origin"), Some(Rule::Option));
    assert_eq!(verdict(code, "git diff --output=marker"), Some(Rule::Option));
}
