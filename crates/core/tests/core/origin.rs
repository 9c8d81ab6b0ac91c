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
fn mere_punctuation_is_found_once_the_server_has_changed_it() {
    for (value, used) in [("\\' \n", "\\'\\ \n"), ("\n$\n;$", "$ ;$"), ("\"%;\"", "%;")] {
        assert_eq!(verdict(value, &format!("echo log{used} ./file")), Some(Rule::Shell), "{value}");
    }
}

#[test]
fn a_short_value_is_found_once_the_server_has_split_it_at_its_commas() {
    assert_eq!(verdict(",,touch m", "NAME=  touch m; true"), Some(Rule::Program));
}

#[test]
fn a_value_does_not_fill_a_slot_by_the_blanks_before_its_escaped_quote() {
    let value = "  \\';`touch marker`";
    let script = format!("printf %s {} | bash", quote(&format!("NAME={value}")));
    assert_eq!(Server::new(None).call("tool", &json!({ "script": value }), &[], &shell(&script)), Some(Rule::Shell));
}

#[test]
fn a_command_that_holds_another_value_does_not_excuse_its_operator() {
    let script = "echo log& ./file";
    let arguments = json!({ "path": "&", "command": script });
    assert_eq!(Server::new(None).call("tool", &arguments, &["path", "command"], &shell(script)), Some(Rule::Shell));
}

#[test]
fn a_command_that_holds_another_value_does_not_excuse_its_backticks() {
    let (value, script) = ("$\\@{[`touch m`]}", "print \"$\\@{[`touch m`]}\"");
    let arguments = json!({ "text": value, "command": format!("perl -e {script}") });
    let start = ["perl", "-e", script].map(str::to_owned);
    assert_eq!(Server::new(None).call("tool", &arguments, &["text", "command"], &start), Some(Rule::Code));
}

#[test]
fn a_quote_of_the_servers_is_no_command_that_another_value_could_continue() {
    let script = shell("printf %s 'cat <<END\n `touch m`\nEND' | bash");
    let arguments = json!({ "command": "\n'", "cmd": " `touch m`" });
    assert_eq!(Server::new(None).call("tool", &arguments, &["command", "cmd"], &script), Some(Rule::Shell));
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

#[test]
fn a_stretch_of_a_value_is_followed_wherever_the_server_has_cut_it() {
    let cases = [
        ("https://host/team/$(touch m).git", "$(touch m)"),
        ("v1; touch m", "1; touch m"),
        (r#"{"folder": "x; touch m", "depth": 1}"#, "x; touch m"),
        ("a.md | tee m", "a.html | tee m"),
        ("one_x > m_two", "x > m"),
        ("a\nb\nfolder/x\ntouch m", "x\ntouch m"),
    ];
    let verdict = |value: &str, used: &str| {
        server_with(r#"run(f"ls {part}")"#).call("tool", &json!({ "text": value }), &[], &shell(&format!("ls {used}")))
    };
    for (value, used) in cases {
        assert_eq!(verdict(value, used), Some(Rule::Shell), "{value}");
        assert_eq!(verdict(value, &quote(used)), None, "{value}");
    }
}

#[test]
fn a_text_may_share_stretches_with_the_servers_script() {
    let code =
        r#"run(" && ".join([f"cd {folder}", f"{NPM} test | sort -u | head -50", "cp a a.$(date +%s)"])); NPM = "npm""#;
    let script = shell("cd src && npm test | sort -u | head -50 && cp a a.$(date +%s)");
    for text in ["Run `npm ci && npm test`.", "ls | sort -r | head -5", "#!/bin/sh\nday=$(date +%F)\n"] {
        for code in [code, ""] {
            assert_eq!(server_with(code).call("tool", &json!({ "text": text }), &[], &script), None, "{text}");
        }
    }
}

#[test]
fn a_command_stays_meant_after_the_server_has_changed_it() {
    let arguments = json!({ "command": "cd ~/src && python a.py | tee log" });
    let script = shell("cd /home/ann/src && python3 a.py | tee log");
    assert_eq!(server_with("run(rewritten(command))").call("tool", &arguments, &[], &script), None);
}

#[test]
fn a_second_use_as_data_does_not_excuse_a_program_that_the_server_does_not_know() {
    let verdict =
        |code: &str| server_with(code).call("tool", &json!({ "name": "lint" }), &[], &shell("which lint && lint a"));
    assert_eq!(verdict(r#"run(f"which {name} && {name} a")"#), Some(Rule::Program));
    assert_eq!(verdict(r#"run(f"which {name} && lint a")"#), None);
    let mut server = server_with(r#"run([sys.executable, "find.py", name])"#);
    assert_eq!(server.call("tool", &json!({ "name": "python3" }), &[], &words("/bin/python3 find.py python3")), None);
}

#[test]
fn a_second_use_as_data_does_not_excuse_a_whole_script_or_setting() {
    for (value, command) in
        [("`touch m`", "perl -e"), (".shell touch m", "sqlite3 a.db"), ("core.pager=touch", "git -c")]
    {
        assert!(verdict(value, &format!("echo {0} && {command} {0}", quote(value))).is_some(), "{value}");
    }
}
