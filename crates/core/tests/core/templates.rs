//! Generated servers, values and names. A value can do no more than make the empty file `M` in a temporary folder.

#![cfg(test)]

use crate::quoting::{self, Quoting};
use argwall_core::origin::ServerText;
use argwall_text::display::quote;
use fastrand::Rng;
use std::{
    fs,
    os::unix::fs::PermissionsExt,
    process::{Command, Stdio},
};
use tempfile::TempDir;

/// Scripts with `V` where a value goes, and `Q` where a second copy goes that is always quoted correctly.
/// `./FILE` makes the marker if it is run.
const SCRIPTS: &[&str] = &[
    "echo V",
    "echo logV ./FILE",
    "echo Vlog ./FILE",
    "printf %s V | cat",
    "cd . && ls -- V 2>/dev/null; true",
    "NAME=V; true",
    "echo one\necho V two\necho three",
    "echo $(echo V)",
    "for item in V; do true; done",
    "case V in one) true;; esac",
    "echo Q | cat; echo V",
    "echo --name=V\necho Q\n",
    "test -f ./V || echo \"no file\" >&2",
];
const DOCUMENT: &str = "cat <<END\nV\nEND";

const BREAKS: &[&str] = &[
    "",
    ";",
    "\n",
    "&&",
    "||",
    "|",
    "&",
    " ",
    "';",
    "\";",
    "'\n",
    "\"\n",
    "\\';",
    "\\\";",
    ");",
    "\nEND\n",
    "; do :; done;",
];
const ACTS: &[&str] = &["touch M", ">M", "`touch M`", "$(touch M)", "$(>M)", "t''ouch M", "${x:-$(touch M)}", ""];
const ENDS: &[&str] = &["", "", ";", "\n", " #", ";echo '", ";echo \"", "'", "\"", ";(", "\ncat <<END"];
const NOISE: &[&str] = &[
    "a1", "1", "log", "ls", "echo", "one", "cat", " ", " ", "\t", "\n", "'", "\"", "\\", "$", "(", ")", "`", ",", ";",
    "|", "#", "*", "?", "=", "é", "日本", "-", "-x", "%", "!", "./", "true",
];
pub const NAMES: &[&str] =
    &["value", "path", "zip_code", "exitCode", "script", "command", "cmd", "code", "sql", "query", "message", "action"];

#[derive(Clone, Copy, Debug)]
enum Shape {
    Shell,
    /// The script is handed, correctly quoted, to a second shell.
    Nested,
    /// The same, in careless double quotes.
    NestedCarelessly,
    /// The script is printed, correctly quoted, into a second shell.
    Piped,
    /// It is a second shell's here-document.
    Document,
    /// A literal of an interpreter's script.
    Awk,
    Perl,
    Sed,
    /// The same in Perl, where that script is handed, correctly quoted, to a shell.
    PerlInShell,
    /// A word of `sort`, with no shell.
    Argument,
}

#[derive(Clone, Copy)]
pub struct Template {
    shell: &'static str,
    script: &'static str,
    quoting: Quoting,
    shape: Shape,
    pub is_correct: bool,
}

pub fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

fn noise(rng: &mut Rng, most: usize) -> String {
    (0..rng.usize(..=most)).map(|_| pick(rng, NOISE)).collect()
}

impl Template {
    pub fn generate(rng: &mut Rng) -> Self {
        let is_correct = rng.usize(..3) == 0;
        Self::of_kind(rng, is_correct)
    }

    pub fn of_kind(rng: &mut Rng, is_correct: bool) -> Self {
        use Shape::{Argument, Awk, Document, Nested, NestedCarelessly, Perl, PerlInShell, Piped, Sed, Shell};
        let second_shell = if is_correct { Nested } else { NestedCarelessly };
        let others = [Nested, second_shell, Piped, Document, Awk, Perl, PerlInShell, Sed, Argument];
        let shape = if rng.usize(..5) < 2 { Shell } else { pick(rng, &others) };
        let quoting = pick(rng, if is_correct { quoting::CORRECT } else { quoting::CARELESS });
        let script = if !is_correct && rng.usize(..10) == 0 { DOCUMENT } else { pick(rng, SCRIPTS) };
        Self { shell: pick(rng, &["dash", "bash"]), script, quoting, shape, is_correct }
    }

    /// The server's code, as if it were written in Python.
    pub fn source(&self) -> ServerText {
        let words = self.words("PLACE").join(" ").replace("PLACE", "{value}");
        let mut source = ServerText::default();
        source.add(format!("run(f{})", serde_json::Value::from(words)).as_bytes());
        source
    }

    /// A value that may well break out of this template.
    pub fn value(&self, rng: &mut Rng) -> String {
        let core = match self.shape {
            _ if rng.usize(..5) == 0 => noise(rng, 6),
            Shape::Awk => pick(rng, &["\" > \"M", "\"; printf \"\" > \"M", "\" system(\"touch M\") \""]).to_owned(),
            Shape::Perl | Shape::PerlInShell => {
                pick(rng, &["\"; open F, \">M", "@{[`touch M`]}", "${\\ `touch M`}"]).to_owned()
            }
            Shape::Sed => pick(rng, &["/w M\n#", "/;w M\ns/a/", "/\nw M\n#"]).to_owned(),
            Shape::Argument => return pick(rng, &["-oM", "--output=M", "--out=M", "-ro./M", "-r", "FILE"]).to_owned(),
            _ => [pick(rng, BREAKS), pick(rng, ACTS), pick(rng, ENDS)].concat(),
        };
        [noise(rng, 2), core, noise(rng, 1)].concat()
    }

    pub fn words(&self, value: &str) -> Vec<String> {
        let escaped = |special: &[char]| {
            let special = if self.is_correct { special } else { &[] };
            special.iter().fold(value.to_owned(), |text, c| text.replace(*c, &format!("\\{c}")))
        };
        let script = self.script.replace('V', &(self.quoting)(value)).replace('Q', &quoting::single(value));
        let perl = format!("print \"{}\"", escaped(&['\\', '"', '$', '@']));
        let words = |words: &[&str]| words.iter().map(|word| word.to_string()).collect();
        match self.shape {
            Shape::Shell => words(&[self.shell, "-c", &script]),
            Shape::Nested => words(&["dash", "-c", &format!("env {} -c {}", self.shell, quote(&script))]),
            Shape::NestedCarelessly => words(&[self.shell, "-c", &format!("dash -c \"{script}\"")]),
            Shape::Piped => words(&["dash", "-c", &format!("printf %s {} | {}", quote(&script), self.shell)]),
            Shape::Document => words(&["dash", "-c", &format!("{} <<'OUTER'\n{script}\nOUTER", self.shell)]),
            Shape::Awk => words(&["awk", &format!("BEGIN {{ print \"{}\" }}", escaped(&['\\', '"', '\n']))]),
            Shape::Perl => words(&["perl", "-e", &perl]),
            Shape::PerlInShell => words(&[self.shell, "-c", &format!("cd . && perl -e {}", quote(&perl))]),
            Shape::Sed => words(&["sed", &format!("s/e/{}/", escaped(&['\\', '/', '\n'])), "FILE"]),
            Shape::Argument if self.is_correct => words(&["sort", "--", value, "FILE"]),
            Shape::Argument => words(&["sort", value, "FILE"]),
        }
    }
}

/// A folder in which commands really run.
pub struct Oracle(TempDir);

impl Oracle {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn makes_marker(&self, words: &[String]) -> bool {
        let folder = self.0.path();
        for entry in fs::read_dir(folder).unwrap() {
            fs::remove_file(entry.unwrap().path()).unwrap();
        }
        // With no `#!` line it is run by the shell, and so cannot be busy because another test forks while it is open.
        fs::write(folder.join("FILE"), ": >M # e\n").unwrap();
        fs::set_permissions(folder.join("FILE"), fs::Permissions::from_mode(0o755)).unwrap();
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).current_dir(folder).env_clear().env("PATH", "/usr/bin:/bin").stdin(Stdio::null());
        // Reading the output to its end also waits for a command that the script put in the background.
        command.output().unwrap_or_else(|cause| panic!("cannot run {}: {cause}", words[0]));
        folder.join("M").exists()
    }
}
