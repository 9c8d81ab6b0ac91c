//! Single verdicts that the manual promises.

#![cfg(test)]

use crate::{GRAMMARS, judge, rule, values};
use argwall_core::{Engine, Rule, Start, engine::Nowhere};
use serde_json::json;

/// The verdict on `template` with the value in place of each `§`.
fn verdict(name: &str, value: &str, template: &[&str]) -> Option<Rule> {
    let words: Vec<String> = template.iter().map(|word| word.replace('§', value)).collect();
    rule(&judge(json!({ name: value }), &words))
}

#[test]
fn a_command_is_meant_only_inside_its_own_slot() {
    let remote = ["sh", "-c", "ssh host \"§\""];
    assert_eq!(verdict("command", "ls | wc -l; pwd", &remote), None);
    assert_eq!(verdict("command", "echo $(touch marker)", &remote), Some(Rule::Shell));
    assert_eq!(verdict("command", "ls; touch marker", &["sh", "-c", "docker exec box §"]), Some(Rule::Shell));
    assert_eq!(verdict("command", "make; touch marker", &["sh", "-c", "cd src && § 2>&1"]), None);
    assert_eq!(verdict("zip_code", "touch marker", &["sh", "-c", "§"]), Some(Rule::Program));
    assert_eq!(verdict("script", "x\nEND\ntouch marker", &["sh", "-c", "cat <<END\n§\nEND"]), Some(Rule::Shell));
}

#[test]
fn a_command_may_follow_a_runner_that_also_takes_scripts() {
    assert_eq!(verdict("command", "pytest", &["uv", "run", "§"]), None);
    assert_eq!(verdict("script", "https://example.test/a.ts", &["deno", "run", "§"]), Some(Rule::Program));
    assert_eq!(verdict("file", "pytest", &["uv", "run", "§"]), Some(Rule::Program));
    assert_eq!(verdict("command", "--index=http://127.0.0.1:9", &["uv", "run", "§", "a.py"]), Some(Rule::Option));
}

#[test]
fn variables_add_nothing_to_a_command_that_runs_here() {
    let arguments = json!({ "command": "make check", "env": { "PYTHONPATH": "src" } });
    let verdict = |words: &[&str]| {
        let start = Start::new(words.iter().map(|word| word.as_bytes()), &[b"PYTHONPATH=src".to_vec()]);
        rule(&Engine::judge_once(&GRAMMARS, &start, values(1, "tool", &arguments)))
    };
    assert_eq!(verdict(&["sh", "-c", "make check"]), None);
    assert_eq!(verdict(&["ssh", "host", "make check"]), Some(Rule::Environment));
    assert_eq!(verdict(&["sh", "-c", "make all"]), Some(Rule::Environment));
}

#[test]
fn a_breach_after_many_that_are_meant_is_found() {
    let query = format!("select {}'$(touch marker)'", "'a', ".repeat(700));
    assert_eq!(verdict("query", &query, &["sh", "-c", "sqlite3 :memory: \"§\""]), Some(Rule::Shell));
}

#[test]
fn a_list_of_arguments_may_hold_options_that_are_not_grave() {
    assert_eq!(verdict("extra_args", "--unheard-of", &["sort", "§", "a"]), None);
    assert_eq!(verdict("args", "--port=80", &["cargo", "run", "--", "§"]), None);
    assert_eq!(verdict("file", "--unheard-of", &["sort", "§", "a"]), Some(Rule::Option));
    assert_eq!(verdict("extra_args", "--output=marker", &["sort", "§", "a"]), Some(Rule::Option));
}

#[test]
fn a_list_of_arguments_may_name_a_file_of_the_project_to_read() {
    let verdict = |name: &str, file: &str, program: &[&str]| {
        let arguments = [program.last().unwrap(), file];
        rule(&judge(json!({ name: arguments }), &[program, &[file]].concat()))
    };
    for program in [&["kubectl", "apply", "-f"][..], &["pip", "install", "-r"], &["git", "commit", "-F"]] {
        for file in ["notes.txt", "./deploy/web.yaml"] {
            assert_eq!(verdict("args", file, program), None, "{program:?} {file}");
            assert_eq!(verdict("names", file, program), Some(Rule::Option), "{program:?} {file}");
        }
        for file in ["/srv/notes.txt", "../notes.txt", "a/../../b", ".env", "~/a", "http://127.0.0.1:9/a", "C:/a"] {
            assert_eq!(verdict("args", file, program), Some(Rule::Option), "{program:?} {file}");
        }
    }
    assert_eq!(verdict("args", "notes.txt", &["curl", "-T"]), Some(Rule::Option));
    for (file, wanted) in [("notes.txt", None), ("/srv/notes.txt", Some(Rule::Option))] {
        let arguments = json!({ "args": ["--rawfile", "name", file] });
        assert_eq!(rule(&judge(arguments, &["jq", "--rawfile", "name", file, "."])), wanted, "{file}");
    }
}

#[test]
fn a_command_may_begin_with_options_only_for_a_wrapper_that_changes_no_rights() {
    let verdict = |name: &str, wrapper: &str, value: &str| {
        let words: Vec<&str> = wrapper.split(' ').chain(value.split(' ')).collect();
        rule(&judge(json!({ name: value }), &words))
    };
    assert_eq!(verdict("command", "uv run", "--with dates python a.py"), None);
    assert_eq!(verdict("command", "env", "-C src make"), None);
    assert!(verdict("file", "uv run", "--with dates a.py").is_some());
    assert!(verdict("command", "uv run", "--with dates").is_some());
    assert!(verdict("command", "docker exec", "--privileged box ls").is_some());
    assert!(verdict("command", "sudo", "-u root ls").is_some());
}

#[test]
fn a_command_may_follow_an_image() {
    let words = ["docker", "run", "--rm", "python", "python", "-c", "1"];
    assert_eq!(rule(&judge(json!({ "command": "python -c 1" }), &words)), None);
    assert!(rule(&judge(json!({ "file": "python -c 1" }), &words)).is_some());
    assert_eq!(verdict("command", "ls; touch marker", &["sh", "-c", "docker run --rm alpine §"]), Some(Rule::Shell));
    assert_eq!(verdict("command", "--privileged", &["docker", "run", "§", "alpine"]), Some(Rule::Option));
}

#[test]
fn a_list_of_arguments_may_change_only_the_git_settings_that_run_nothing() {
    let verdict = |line: &str| {
        let arguments: Vec<&str> = line.split(' ').collect();
        rule(&judge(json!({ "args": arguments }), &[&["git"], &arguments[..]].concat()))
    };
    for line in ["config --list", "config --get core.pager", "config user.name Ann", "config set fetch.prune true"] {
        assert_eq!(verdict(line), None, "{line}");
    }
    for line in ["config core.pager marker", "config set alias.a !marker", "config -e", "config rename-section a core"]
    {
        assert!(verdict(line).is_some(), "{line}");
    }
}

#[test]
fn an_action_may_choose_an_ordinary_subcommand() {
    assert_eq!(verdict("action", "install", &["npm", "§"]), None);
    assert_eq!(verdict("subCommand", "install", &["npm", "§"]), None);
    assert_eq!(verdict("action", "exec", &["npm", "§", "x"]), Some(Rule::Program));
    assert_eq!(verdict("name", "install", &["npm", "§"]), Some(Rule::Program));
}

#[test]
fn a_whole_script_is_judged_by_its_effect() {
    let cases = [
        (&["sed", "§", "a"][..], "s/[^/]*$//; 3,5d", "s/a/b/w marker"),
        (&["awk", "§", "a"], "$2 > 1 { print $1 }", "{ print > \"marker\" }"),
        (&["ffmpeg", "-i", "a.mp4", "-vf", "§", "b.mp4"], "scale=640:-2,hflip", "scale=1:1,metadata=print:file=marker"),
    ];
    for (template, harmless, acting) in cases {
        for name in ["expression", "script"] {
            assert_eq!(verdict(name, harmless, template), None, "{harmless}");
            assert_eq!(verdict(name, acting, template), Some(Rule::Code), "{acting}");
        }
    }
    assert_eq!(verdict("lines", "10,$", &["sed", "-n", "§p", "a"]), None);
    assert_eq!(verdict("line", "1wmarker", &["sed", "-n", "§p", "a"]), Some(Rule::Code));
}

#[test]
fn a_list_of_arguments_may_bring_a_script_that_is_judged_by_its_effect() {
    let verdict = |arguments: serde_json::Value, words: &[&str]| {
        rule(&Engine::judge_once(&GRAMMARS, &Start::of_words(words.iter().copied()), values(1, "tool", &arguments)))
    };
    for (filter, wanted) in [("scale=640:-1,fps=10", None), ("metadata=print:file=marker", Some(Rule::Code))] {
        let words = ["ffmpeg", "-i", "a.mp4", "-vf", filter, "b.gif"];
        assert_eq!(verdict(json!({ "extra_args": ["-vf", filter] }), &words), wanted);
        assert_eq!(verdict(json!({ "options": format!("-vf {filter}") }), &words), wanted);
    }
    let words = ["ffmpeg", "-i", "a.mp4", "-vf", "hflip", "b.gif"];
    assert_eq!(verdict(json!({ "file": "-vf hflip" }), &words), Some(Rule::Option));
    assert_eq!(verdict(json!({ "args": ["-e", "w marker"] }), &["sed", "-e", "w marker", "a"]), Some(Rule::Code));
}

#[test]
fn a_wildcard_passes_where_it_expands_to_data() {
    for pattern in ["*.py", "src/**/*.{js,ts}", "~/notes/?.md"] {
        assert_eq!(verdict("files", pattern, &["sh", "-c", "wc -l §"]), None, "{pattern}");
    }
    assert_eq!(verdict("files", "*.txt", &["sh", "-c", "uniq §"]), Some(Rule::Shell));
    assert_eq!(verdict("files", "{-omarker,a}", &["bash", "-c", "sort §"]), Some(Rule::Shell));
}

#[test]
fn two_values_cannot_make_between_them_what_neither_may() {
    let arguments = json!({ "a": "--output", "b": "=marker" });
    assert_eq!(rule(&judge(arguments, &["sort", "--output=marker"])), Some(Rule::Option));
    let arguments = json!({ "a": ";", "command": "touch marker" });
    assert_eq!(rule(&judge(arguments, &["sh", "-c", "ls ; touch marker"])), Some(Rule::Shell));
}

#[test]
fn a_piece_or_a_beginning_of_a_value_is_followed() {
    let arguments = json!({ "files": "first.txt,x;touch marker,last.txt" });
    assert_eq!(rule(&judge(arguments, &["sh", "-c", "ls x;touch marker"])), Some(Rule::Shell));
    let arguments = json!({ "name": "notes; touch marker # and much more" });
    assert_eq!(rule(&judge(arguments, &["sh", "-c", "ls notes; touch marker # an"])), Some(Rule::Shell));
}

#[test]
fn a_stored_value_outlasts_a_flood_of_short_ones() {
    let mut engine = Engine::new(GRAMMARS.clone());
    let flood: Vec<String> = (0..100_000).map(|number| format!("-flood{number}")).collect();
    for (call, arguments) in [(1, json!({ "kept": "--output=marker" })), (2, json!({ "kept": flood }))] {
        engine.begin(call, "remember".into(), values(call, "remember", &arguments));
        assert_eq!(engine.end(call), 0);
    }
    assert_eq!(rule(&engine.judge(&Start::of_words(["sort", "--output=marker"]), &Nowhere)), Some(Rule::Option));
}

#[test]
fn repetitive_text_is_followed_to_its_end() {
    let mut engine = Engine::new(GRAMMARS.clone());
    for (call, (count, tail, expected)) in
        (1..).zip([(20_000, "", None), (40_000, "", None), (30_000, "; touch marker", Some(Rule::Shell))])
    {
        let text = format!("./{}{tail}", "a ".repeat(count));
        engine.begin(
            call,
            "echo".into(),
            values(call, "echo", &json!({ "text": text, "again": "a ".repeat(count / 2) })),
        );
        assert_eq!(
            rule(&engine.judge(&Start::of_words(["sh", "-c", &format!("echo a a {text}")]), &Nowhere)),
            expected
        );
        engine.end(call);
    }
}

#[test]
fn a_trimmed_copy_in_the_servers_text_does_not_account_for_a_line_break() {
    let script = ["sh", "-c", "echo log§ ./file"];
    assert_eq!(verdict("path", "./\n", &script), Some(Rule::Shell));
    assert_eq!(verdict("path", "élog \n", &script), Some(Rule::Shell));
    assert_eq!(verdict("path", "./", &script), None);
}

#[test]
fn a_short_value_is_found_once_the_server_has_removed_its_operators() {
    let judged =
        |value: &str, script: &str| rule(&judge(json!({ "code": value }), &["sh", "-c", script].map(String::from)));
    assert!(judged("; ||touch marker", "NAME= touch marker; true").is_some());
    assert_eq!(judged("touch marker", "NAME= touch marker; true"), None);
}

#[test]
fn every_subscript_in_a_perl_string_is_code() {
    let script = ["perl", "-e", "print \"§\""];
    for value in ["$\\@{[`touch marker`]}", "@a[`touch marker`]", "$-[`touch marker`]", "$::a{`touch marker`}"] {
        assert_eq!(verdict("text", value, &script), Some(Rule::Code), "{value}");
    }
    for value in ["ann@example.test [work]", "costs $5 [sale]", "\\@a[1]"] {
        assert_eq!(verdict("text", value, &script), None, "{value}");
    }
}

#[test]
fn a_name_with_signs_in_it_is_code_to_perl() {
    for value in ["qx.marker.", "qx-marker-"] {
        assert_eq!(verdict("text", value, &["perl", "-e", "print §"]), Some(Rule::Code), "{value}");
    }
    for value in ["-1.5", "STDOUT"] {
        assert_eq!(verdict("text", value, &["perl", "-e", "print §"]), None, "{value}");
    }
}

#[test]
fn punctuation_that_the_server_escaped_is_data() {
    for value in ["\"\"", "|\";", ",\",", " ;\""] {
        let script = format!("BEGIN {{ print \"{}\" }}", value.replace('"', "\\\""));
        assert_eq!(rule(&judge(json!({ "text": value }), &["awk".to_owned(), script])), None, "{value}");
        assert!(verdict("text", value, &["awk", "BEGIN { print \"§\" }"]).is_some(), "{value}");
    }
}

#[test]
fn many_words_of_another_script_pass_beside_a_backslash() {
    let word = |number: u32| char::from_u32(0x4e00 + number).unwrap().to_string().repeat(4);
    let names: Vec<String> = (0..4000).map(|number| format!("{0} ({0})", word(number))).collect();
    let words = [vec!["printf".to_owned(), "%s\\n".to_owned()], names.clone()].concat();
    assert_eq!(rule(&judge(json!({ "names": names }), &words)), None);
    let escaped = names.join("\n").replace(' ', "\\ ").replace('(', "\\(").replace(')', "\\)").replace('\n', " ");
    assert_eq!(rule(&judge(json!({ "names": names }), &["sh", "-c", &format!("ls {escaped}")])), None);
}

#[test]
fn a_command_keeps_its_own_quotes_inside_the_servers() {
    for command in ["grep -n 'one' a.txt", "awk '{print $1}' a.txt", "echo 'a b'", "'ls'", "echo \"it's\""] {
        for escaped in [r"'\''", r#"'"'"'"#] {
            for shell in ["bash -c", "ssh host", "docker exec box sh -c", "eval"] {
                let script = format!("{shell} '{}'", command.replace('\'', escaped));
                assert_eq!(rule(&judge(json!({ "command": command }), &["sh", "-c", &script])), None, "{script}");
            }
        }
    }
    assert_eq!(verdict("command", "ls' 'a", &["sh", "-c", "ssh host '§'"]), Some(Rule::Shell));
}

#[test]
fn a_command_may_hold_a_pipe_after_a_wrapper_that_changes_no_rights() {
    for script in ["timeout 10 §", "nohup § > log 2>&1 &", "env A=1 nice -n 5 §", "cd src && time §"] {
        assert_eq!(verdict("command", "ls | wc -l", &["sh", "-c", script]), None, "{script}");
        assert!(verdict("folder", "ls | wc -l", &["sh", "-c", script]).is_some(), "{script}");
    }
    for script in ["sudo -u guest §", "timeout 10 ssh host §", "sudo -u guest timeout 10 §", "timeout 10 ls §"] {
        assert_eq!(verdict("command", "ls; touch marker", &["sh", "-c", script]), Some(Rule::Shell), "{script}");
    }
}

#[test]
fn what_is_left_once_the_server_takes_a_part_is_followed() {
    let used = |value: &str, words: &[&str]| rule(&judge(json!({ "v": value }), words));
    for value in ["origin/", "main..", "refs/tags/", "ann:", "ref="].map(|head| format!("{head}--output=../marker")) {
        assert_eq!(used(&value, &["git", "diff", "--output=../marker"]), Some(Rule::Option), "{value}");
    }
    assert_eq!(used("--output=marker..main", &["git", "diff", "--output=marker"]), Some(Rule::Option));
    for value in ["https://a.test/watch?v=a;touch m", "https://a.test/?v=a;touch m&t=1", "page#a;touch m"] {
        assert_eq!(used(value, &["sh", "-c", "echo a;touch m"]), Some(Rule::Shell), "{value}");
        assert_eq!(used(value, &["sh", "-c", "echo 'a;touch m'"]), None, "{value}");
    }
}

#[test]
fn a_script_that_a_script_gives_on_standard_input_is_read() {
    let scripts = [
        "python3 <<'END'\nprint('§')\nEND",
        "cd src && env A=1 python3 - <<END\nprint('§')\nEND\necho done",
        "cat <<'END' | python3\nprint('§')\nEND",
        "python3 <<< \"print('§')\"",
        "echo \"print('§')\" | python3",
        "printf '%s\\n' \"print('§')\" |\n  tee log | python3",
    ];
    for script in scripts {
        assert_eq!(
            verdict("v", "' + open('marker', 'w').name + '", &["bash", "-c", script]),
            Some(Rule::Code),
            "{script}"
        );
        assert_eq!(verdict("v", "a; b | (c)", &["bash", "-c", script]), None, "{script}");
    }
    let whole = "import os\nprint(os.name)";
    assert_eq!(verdict("code", whole, &["sh", "-c", "python3 <<'END'\n§\nEND"]), None);
    assert_eq!(verdict("note", whole, &["sh", "-c", "python3 <<'END'\n§\nEND"]), Some(Rule::Code));
    for data in ["python3 tool.py <<'END'\n§\nEND", "cat <<'END' > a.py\n§\nEND\npython3", "echo '§' | wc -l; sh"] {
        assert_eq!(verdict("note", whole, &["sh", "-c", data]), None, "{data}");
    }
}

#[test]
fn an_operator_is_the_callers_after_a_quote_that_the_server_escaped() {
    for value in [r"\';", ",\\';\n", "';a;echo '\n"] {
        let quoted = value.replace('\'', r"'\''");
        let careless = format!("env bash -c 'echo log{quoted} ./FILE'");
        let correct = format!("echo '{quoted}' ./FILE");
        for (script, wanted) in [(careless, Some(Rule::Shell)), (correct, None)] {
            let (start, arguments) = (Start::of_words(["sh", "-c", &script]), json!({ "text": value }));
            assert_eq!(rule(&Engine::judge_once(&GRAMMARS, &start, values(1, "tool", &arguments))), wanted, "{script}");
        }
    }
}

#[test]
fn a_value_does_not_fill_a_slot_by_beginning_as_the_servers_command_does() {
    let start = Start::of_words(["bash", "-c", r"echo echo \'${x:-$(touch marker)}loglog ./FILE"]);
    let arguments = json!({ "command": r"echo \';${x:-$(touch marker)}log" });
    assert_eq!(rule(&Engine::judge_once(&GRAMMARS, &start, values(1, "tool", &arguments))), Some(Rule::Shell));
}

#[test]
fn copies_in_another_parameter_do_not_hide_an_escaped_value() {
    for (text, quote, escaped) in [(r"\';", '\'', r"'\''"), (";\"\"", '"', "\\\"")] {
        let padding = format!("x {}y", format!("{text} ").repeat(20));
        let [own, other] = [text, &padding].map(|value| value.replace(quote, escaped));
        let script = format!("echo {quote}{other}{quote}; env bash -c {quote}echo log{own}./FILE{quote}");
        let (start, arguments) = (Start::of_words(["sh", "-c", &script]), json!({ "text": text, "note": padding }));
        let judgement = Engine::judge_once(&GRAMMARS, &start, values(1, "tool", &arguments));
        assert_eq!(rule(&judgement), Some(Rule::Shell), "{script}");
    }
}
