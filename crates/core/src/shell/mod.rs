//! Reads a POSIX or bash script far enough to say, for each byte, whether it is syntax or part of a word.
//!
//! A general parser gives a tree. A verdict needs every byte's position carried through quote removal, backticks and
//! here-documents, so the reading is done here, and the tests compare it with dash and bash.

mod commands;
mod words;

use crate::{Span, Text};

/// How deeply substitutions, wrappers and scripts may nest.
pub const DEEPEST: usize = 32;
/// The fault of a script that goes past that.
pub const TOO_DEEP: &str = "it nests too deeply";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// `;`, `|`, `&&`, a line break, a parenthesis.
    Operator,
    /// `quiet` if it leads only to `/dev/null` or another descriptor.
    Redirection {
        quiet: bool,
    },
    Substitution,
    Expansion,
    /// The inside of `$((…))` and its kin, where a name can run a command.
    Arithmetic,
    /// A wildcard, a brace list or a tilde.
    Pattern,
    Comment,
    Assignment,
    DocumentEnd,
}

impl Syntax {
    pub fn name(self) -> &'static str {
        match self {
            Syntax::Operator => "operator",
            Syntax::Redirection { .. } => "redirection",
            Syntax::Substitution => "command substitution",
            Syntax::Expansion => "expansion",
            Syntax::Arithmetic => "arithmetic",
            Syntax::Pattern => "file name expansion",
            Syntax::Comment => "comment",
            Syntax::Assignment => "assignment",
            Syntax::DocumentEnd => "here-document terminator",
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Script {
    /// Each simple command's words, after quote removal.
    pub commands: Vec<Vec<Text>>,
    /// Here-documents and here-strings.
    pub inputs: Vec<Input>,
    pub pipes: Vec<Pipe>,
    pub assignments: Vec<Text>,
    /// Words that the script keeps for later use: a loop's list, an array.
    pub kept: Vec<Text>,
    /// The files that redirections name.
    pub targets: Vec<Target>,
    pub syntax: Vec<(Syntax, Span)>,
    /// Each command substitution, from its opening to its end.
    pub substitutions: Vec<Span>,
    /// The positions where a whole command may begin.
    pub beginnings: Vec<usize>,
    /// The positions of each opening quote and its closing one.
    pub quotes: Vec<(usize, usize)>,
    /// The position of each backslash that is removed.
    pub escapes: Vec<usize>,
    /// Why the shell would not accept the script, or might read it otherwise.
    pub fault: Option<&'static str>,
}

#[derive(Clone, Debug)]
pub struct Target {
    pub path: Text,
    pub is_written: bool,
}

/// Text that the script itself gives to a command on its standard input.
#[derive(Clone, Debug, Default)]
pub struct Input {
    pub text: Text,
    /// Its index among the commands. A loop or a group has none.
    pub command: Option<usize>,
}

/// The indexes of two commands, of which the first writes to the second.
#[derive(Clone, Copy, Debug)]
pub struct Pipe {
    pub from: usize,
    pub to: usize,
}

struct Reader<'a> {
    text: &'a Text,
    at: usize,
    depth: usize,
    /// The shell is known to read `$'…'` as bash does.
    bash: bool,
    documents: Vec<commands::Document>,
    script: &'a mut Script,
}

pub fn read(text: &Text, bash: bool) -> Script {
    let mut script = Script::default();
    Reader { text, at: 0, depth: 0, bash, documents: Vec::new(), script: &mut script }.list(false);
    script
}

/// Splits a command line into words, if it is one simple command with no syntax but quotes.
pub fn split(line: &str) -> Option<Vec<String>> {
    let script = read(&Text::new(line.as_bytes(), 0), true);
    let simple = script.fault.is_none() && script.syntax.iter().all(|(syntax, _)| *syntax == Syntax::Pattern);
    match script.commands.as_slice() {
        [words] if simple => Some(words.iter().map(|word| word.lossy().into_owned()).collect()),
        _ => None,
    }
}

impl Reader<'_> {
    fn peek(&self) -> Option<u8> {
        self.text.get(self.at)
    }

    fn ahead(&self, prefix: &str) -> bool {
        self.text.tail(self.at).starts_with(prefix.as_bytes())
    }

    fn mark(&mut self, syntax: Syntax, from: usize) {
        self.script.syntax.push((syntax, self.text.span_of(from..self.at.min(self.text.len()))));
    }

    /// Consumes `length` bytes as syntax.
    fn take(&mut self, syntax: Syntax, length: usize) {
        self.at += length;
        self.mark(syntax, self.at - length);
    }

    fn fail(&mut self, fault: &'static str) {
        self.script.fault.get_or_insert(fault);
        self.at = self.text.len();
    }

    fn nested(&mut self, read: impl FnOnce(&mut Self)) {
        if self.depth >= DEEPEST {
            return self.fail(TOO_DEEP);
        }
        self.depth += 1;
        read(self);
        self.depth -= 1;
    }

    /// Reads other text, such as the inside of backticks, into the same script.
    fn within(&mut self, text: &Text, read: impl FnOnce(&mut Reader)) {
        let (depth, bash) = (self.depth, self.bash);
        Reader { text, at: 0, depth, bash, documents: Vec::new(), script: self.script }.nested(read);
    }
}
