//! The real program is the oracle for its grammar: does each listed option consume the next word?
//!
//! Each option is followed by options that no program has. If the program rejects the first of them, the option left
//! it alone. Another always remains to be rejected, so the program stops before it does its work. Where that leaves
//! doubt about an option that requires a value, the program is given it with none.

#![cfg(test)]

use crate::GRAMMARS;
use argwall_core::grammar::{OptionSpec, Takes};
use std::{
    collections::BTreeMap,
    process::{Command, Stdio},
};
use tempfile::TempDir;

const STRANGERS: [&str; 3] = ["--zz-first", "--zz-second", "--zz-third"];

/// How programs say that they have no such option.
const UNKNOWN: [&str; 5] = ["unrecognized", "unknown", "invalid option", "not supported", "ambiguous"];

/// How they say that a value is missing.
const MISSING: [&str; 4] = ["requires a", "requires parameter", "missing argument", "missing value"];

/// An empty folder that is also the home, so that no configuration is read.
struct Folder(TempDir);

struct Answer {
    success: bool,
    text: String,
}

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn repository() -> Self {
        let folder = Self::new();
        let commit = "git -c user.name=Ann -c user.email=ann@example.com commit --allow-empty -m first";
        for command in ["git init", commit] {
            let answer = folder.run(command, &[]);
            assert!(answer.success, "{command}: {}", answer.text);
        }
        folder
    }

    fn run(&self, command: &str, more: &[&str]) -> Answer {
        let mut words = command.split(' ');
        let program = words.next().unwrap();
        let output = Command::new(program)
            .args(words)
            .args(more)
            .current_dir(self.0.path())
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap_or_default())
            .env("HOME", self.0.path())
            .envs([("LC_ALL", "C"), ("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_ALLOW_PROTOCOL", "none")])
            .stdin(Stdio::null())
            .output()
            .unwrap_or_else(|error| panic!("cannot start `{program}`, which this test asks; install it: {error}"));
        let text = String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).to_lowercase();
        Answer { success: output.status.success(), text }
    }
}

/// Each spelling that the grammar of `command`, such as `git stash push`, lists.
fn options(command: &str) -> BTreeMap<&'static str, &'static OptionSpec> {
    let mut words = command.split(' ').take_while(|word| !word.starts_with('-'));
    let program = &GRAMMARS.find(words.next().unwrap()).unwrap().command;
    let grammar = words.fold(program, |outer, word| outer.subcommand(word).unwrap());
    // An earlier table wins, so it is collected last.
    grammar.options.iter().rev().flat_map(|table| table.iter()).collect()
}

/// Whether `option` consumes the next word. `None` if this version lacks it, or it ends the program as `--help` does.
fn consumes(folder: &Folder, command: &str, option: &str, rejection: &str) -> Option<bool> {
    let answer = folder.run(command, &[&[option], &STRANGERS[..]].concat());
    // `git diff --no-index` has a parser of its own, with other wording.
    if answer.text.contains(rejection) || answer.text.contains("unknown option `zz-first'") {
        let name = option.trim_start_matches('-').to_lowercase();
        let lacks = |line: &str| {
            !line.contains("zz-") && line.contains(&name) && UNKNOWN.iter().any(|phrase| line.contains(phrase))
        };
        return (!answer.text.lines().any(lacks)).then_some(false);
    }
    (!answer.success && answer.text.contains("zz-")).then_some(true)
}

/// Whether the program complains of a missing value when `option` is its last word.
fn misses_value(folder: &Folder, command: &str, option: &str) -> bool {
    let text = folder.run(command, &[option]).text;
    MISSING.iter().any(|phrase| text.contains(phrase))
}

fn disagreements(folder: &Folder, command: &str) -> Vec<String> {
    let baseline = folder.run(command, &STRANGERS).text;
    let rejection = baseline.lines().find(|line| line.contains("zz-first"));
    let Some(rejection) = rejection else { return vec![format!("`{command}` does not name an unknown option")] };
    let (mut faults, mut answered) = (Vec::new(), 0);
    let options = options(command);
    for (option, spec) in &options {
        let required = spec.takes == Takes::Required;
        let mut real = consumes(folder, command, option, rejection);
        // Some refuse a value that starts with a dash, and `env -S` reads its value as options.
        if required && real != Some(true) && misses_value(folder, command, option) {
            real = Some(true);
        }
        let Some(real) = real else { continue };
        answered += 1;
        // Grammars also give the optional form to an option whose versions differ.
        if real != required && spec.takes != Takes::Optional {
            faults.push(format!("`{command} {option}` consumes the next word: {real}, but is {:?}", spec.takes));
        }
    }
    if answered * 3 < options.len() {
        faults.push(format!("`{command}` answered for only {answered} of {} options", options.len()));
    }
    faults
}

fn assert_agree(folder: &Folder, prefix: &str, commands: &str) {
    let commands = commands.split(',').map(|command| format!("{prefix}{}", command.trim()));
    let faults: Vec<_> = commands.flat_map(|command| disagreements(folder, &command)).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn git_history_commands_agree() {
    assert_agree(&Folder::repository(), "git ", "log, diff, shortlog, blame, format-patch");
}

#[test]
fn other_git_commands_agree() {
    let commands = "status, grep, branch, tag, checkout, switch, restore, add, rm, mv, commit, reset, merge, rebase,
        stash push, clone, fetch, pull, push, ls-remote, remote add, config, ls-files, ls-tree, cat-file, show-ref,
        for-each-ref, describe, merge-base, name-rev, symbolic-ref, update-ref, archive, apply, am, worktree add,
        worktree list, init, clean, notes add, gc";
    assert_agree(&Folder::repository(), "git ", commands);
}

#[test]
fn coreutils_agree() {
    let programs = "cat, ls, head, tail, wc, sort, uniq, cut, tee, cp, mv, rm, mkdir, touch, ln, chmod, chown, stat,
        du, df, date, realpath, readlink, base64, cksum, env, timeout, nice, stdbuf";
    assert_agree(&Folder::new(), "", programs);
}

#[test]
fn text_and_search_tools_agree() {
    assert_agree(&Folder::new(), "", "grep, sed, find, xargs, rg --regexp=needle, jq, make");
}

#[test]
fn archivers_agree() {
    assert_agree(&Folder::new(), "", "tar, gzip, zip");
}

#[test]
fn transfer_tools_agree() {
    assert_agree(&Folder::new(), "", "curl, wget, rsync");
}

#[test]
fn ffmpeg_agrees() {
    assert_agree(&Folder::new(), "", "ffmpeg");
}

/// gawk passes over unknown options, but with no script it has nothing to run.
#[test]
fn gawk_agrees() {
    let folder = Folder::new();
    for (option, spec) in options("gawk") {
        assert_eq!(misses_value(&folder, "gawk", option), spec.takes == Takes::Required, "gawk {option}");
    }
}
