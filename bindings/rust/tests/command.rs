//! The builder, against real programs.

#![cfg(test)]

use argwall_command::{Command, Error, Settings, Value};
use argwall_core::builder::check_batch;
use proptest::{prelude::*, test_runner::RngSeed};
use std::{fs, path::Path};

fn words(template: &str, value: impl Into<Value>) -> Result<String, Error> {
    Command::new(template).value("v", value).argv().map(|words| words[1..].join(" "))
}

fn run(folder: &Path, template: &str, value: &str) -> Result<argwall_command::Output, Error> {
    let settings = Settings { cwd: Some(folder.to_owned()), timeout: Some(20.0), ..Settings::default() };
    Command::new(template).value("v", value).settings(settings).run()
}

#[test]
fn each_value_is_placed_as_data_or_refused() {
    for (template, value, expected) in [
        ("git diff {v} -- a", "--output=x", Some("diff --end-of-options --output=x -- a")),
        ("git diff {v}", "main", Some("diff main")),
        ("/opt/claude --resume {v}", "--mcp-config=x", Some("--resume=--mcp-config=x")),
        ("/opt/claude --resume {v}", "abc", Some("--resume=abc")),
        ("grep -e {v} a", "-v", Some("-e -v a")),
        ("grep {v} a", "--", Some("-- -- a")),
        ("/opt/ffmpeg -i a {v}", "-y", Some("-i a ./-y")),
        ("grep {v} a -n", "-v", None),
        ("find {v} -name a", "-delete", None),
        ("git clone {v}", "ext::true", None),
        ("/opt/unknown {v}", "-1", None),
        ("env {v}", "true", None),
        ("sh -c 'echo {v}'", "a", None),
        ("cat {v} | wc", "a", None),
    ] {
        assert_eq!(words(template, value).ok().as_deref(), expected, "{template} with {value}");
    }
}

#[test]
fn typed_values_and_allow_lists() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    assert_eq!(words("cat {v}", Value::path("-a", &root)).unwrap(), root.join("-a").to_str().unwrap());
    assert_eq!(words("ls {v}", Value::options(["-l", "-a"], &["-l", "--all"])).unwrap(), "-l -a");
    let url = Value::url("https://example.com@other.test/", &["https"], &["example.com"]);
    for bad in
        [Value::path("../a", &root), Value::git_ref("a b"), Value::uuid("1"), Value::options("-lR", &["-l"]), url]
    {
        assert!(matches!(words("ls {v}", bad), Err(Error::Refused(_))));
    }
    let only_git = Settings { programs: Some(vec!["git".to_owned()]), ..Settings::default() };
    assert!(matches!(Command::new("ls").settings(only_git).argv(), Err(Error::Refused(_))));
}

#[test]
fn batch_files() {
    assert!(check_batch("a.CMD. ", &[], false).is_err() && check_batch("a.exe", &["&".to_owned()], false).is_ok());
    assert!(check_batch("a.bat", &["plain words".to_owned()], true).is_ok());
    assert!("&|<>^%!\"\r\n".chars().all(|character| check_batch("a.bat", &[character.to_string()], true).is_err()));
}

#[test]
fn the_environment_is_clean_the_output_capped_and_a_timeout_ends_the_tree() {
    assert!(!Command::new("env").run().unwrap().stdout.contains("CARGO"));
    let output =
        Command::new("seq 100000").settings(Settings { max_output: Some(4), ..Settings::default() }).run().unwrap();
    assert_eq!((output.stdout.as_str(), output.truncated, output.status), ("1\n2\n", true, 0));
    let folder = tempfile::tempdir().unwrap();
    let settings = Settings { cwd: Some(folder.path().to_owned()), timeout: Some(2.0), ..Settings::default() };
    let result = Command::new("sh -c 'setsid sleep 99 & echo $! > pid; wait'").settings(settings).run();
    assert!(matches!(result, Err(Error::Timeout(_))));
    assert!(!Path::new("/proc").join(fs::read_to_string(folder.path().join("pid")).unwrap().trim()).exists());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_program_gets_any_value_as_data(value in r#"(-|--|--output=|--help|-v|-C|-f|@|\+)?[a-zA-Z0-9 ;$'"`&|<>=:,-]{0,8}"#) {
        prop_assume!(!matches!(value.as_str(), "" | "-"));
        let folder = tempfile::tempdir().unwrap();
        let (folder, file) = (folder.path(), folder.path().join(&value));
        fs::write(&file, "content\n").unwrap();
        fs::write(folder.join("lines.txt"), format!("{value}\n")).unwrap();
        Command::new("git init -q {v}").value("v", folder.to_str().unwrap()).run().unwrap();
        let line = format!("{value}\n");
        for (template, expected) in [
            ("grep -F {v} lines.txt", line.as_str()),
            ("cat {v}", "content\n"),
            ("sort {v}", "content\n"),
            ("head -n 1 {v}", "content\n"),
            ("tar -cvf out.tar {v}", &line),
            ("git hash-object {v}", "d95f3ad14dee633a758d2e331151e950dd13e4ed\n"),
            ("printf '%s\\n' {v}", &line),
            ("git log {v} --", ""),
        ] {
            match run(folder, template, &value) {
                Ok(output) => prop_assert_eq!(output.stdout, expected, "{}: {}", template, output.stderr),
                Err(error) => prop_assert!(matches!(error, Error::Refused(_)) && !value.starts_with(char::is_alphanumeric) || value.contains(':'), "{template}: {error}"),
            }
        }
        prop_assert!(fs::read_dir(folder).unwrap().count() <= 4);
    }
}
