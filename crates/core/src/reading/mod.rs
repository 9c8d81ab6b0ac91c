//! How a start will be read: each word's role, and every place where a byte would be syntax.
//!
//! A reading does not depend on who supplied which bytes.

mod input;
mod kinds;
mod options;
mod parameters;
mod words;

use crate::{
    Grammars, Rule, Span, Start, Text,
    grammar::{self, Choice, Effect, Kind, Language, Takes},
    shell::{Syntax, Target},
};
use std::fmt;

pub use crate::shell::TOO_DEEP;

#[derive(Clone, Debug)]
pub enum Role {
    Program,
    Subcommand,
    /// For a cluster, the gravest effect in it. `None` if the grammar does not list it.
    Option(Option<Effect>),
    /// The value of the option with this name, in a word of its own.
    Value(String, Kind),
    EndOfOptions,
    Operand(Kind),
}

#[derive(Clone, Debug)]
pub struct Word {
    pub text: Text,
    pub role: Role,
}

/// An option as the program will take it.
#[derive(Clone, Debug)]
pub struct OptionUse {
    /// As it was written, with its dash even in a cluster.
    pub name: String,
    /// The grammar's spellings of it.
    pub names: Vec<String>,
    pub effect: Option<Effect>,
    pub takes: Takes,
    pub value: Option<(Text, Kind)>,
    /// The letters of its name.
    pub span: Span,
    /// Its last dash, or where a cluster's is.
    pub dash: usize,
    /// It only says that an inline script follows, like the `-c` of `sh`.
    pub introduces_script: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Command {
    /// The program's file name.
    pub program: String,
    /// The first of its grammar's names.
    pub grammar: Option<String>,
    /// The program and its subcommands: `git diff`.
    pub label: String,
    /// How many wrappers and scripts enclose it.
    pub depth: usize,
    pub words: Vec<Word>,
    pub options: Vec<OptionUse>,
    pub read_only: bool,
    /// The grammar lists the subcommand that follows the program.
    pub known_subcommand: bool,
    /// It hands a command or a script to another reader.
    pub wraps: bool,
    pub hint: Option<String>,
    /// The words that end its options.
    pub end: Vec<String>,
    pub end_changes_operands: bool,
    pub has_options: bool,
}

/// What the bytes of a [`Mark`] are to whoever reads them.
#[derive(Clone, Debug)]
pub enum Meaning {
    /// The file name of the command's program.
    Program,
    /// A program, package or module that the command will run.
    NamedProgram,
    Subcommand(Choice),
    /// An index into the command's options.
    Option(usize),
    Shell(Syntax),
    Code(Language),
    /// A whole inline script.
    Script,
    Active {
        rule: Rule,
        does: String,
        unconfirmed: bool,
    },
    Output,
    /// Text that a script may hand to another program.
    Passed,
    VariableName(crate::environment::Effect),
    /// The value of a variable that loads code, or one entry of a search path.
    VariableValue {
        name: String,
        entry: bool,
    },
    Unreadable(Rule, &'static str),
}

#[derive(Clone, Debug)]
pub struct Mark {
    pub span: Span,
    pub meaning: Meaning,
    /// The command that reads it.
    pub command: usize,
    /// The variable whose value holds it, if any.
    pub variable: Option<String>,
    /// The innermost slot that it lies in.
    pub slot: Option<usize>,
}

/// A place that holds a whole thing in a language of its own.
#[derive(Clone, Debug)]
pub struct Slot {
    pub kind: SlotKind,
    pub span: Span,
    /// The positions where a whole command or statement may begin.
    pub beginnings: Vec<usize>,
    /// In a script that is judged by its effect: what runs, writes or loads something, or cannot be told not to.
    pub acts: Vec<Span>,
    /// The command that reads it.
    pub command: usize,
    /// The slot around it.
    pub outer: Option<usize>,
    /// A script gives it to its reader on standard input.
    pub is_input: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlotKind {
    /// A program and its arguments.
    CommandLine,
    ShellScript,
    Code(Language),
}

/// A pair of quotes that a shell removes.
#[derive(Clone, Debug)]
pub struct Quotes {
    pub open: usize,
    pub close: usize,
    /// The shell.
    pub command: usize,
    pub slot: Option<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Reading {
    pub commands: Vec<Command>,
    pub marks: Vec<Mark>,
    pub slots: Vec<Slot>,
    pub quotes: Vec<Quotes>,
    /// The position of each backslash that a shell removes.
    pub escapes: Vec<usize>,
    /// The files that its scripts' redirections name.
    pub targets: Vec<Target>,
    /// It is of a script that comes from a file or from standard input.
    pub is_document: bool,
    /// Libraries generate much SQL and code. In such a text, a small match with fewer letters than this may be chance.
    pub letters_by_chance: usize,
}

struct Reader<'a> {
    grammars: &'a Grammars,
    batch_files: &'a [String],
    reading: Reading,
    depth: usize,
    variable: Option<String>,
    slot: Option<usize>,
    /// The command substitutions of the scripts that have been read.
    substitutions: Vec<Span>,
}

impl Reading {
    pub fn of(start: &Start, grammars: &Grammars) -> Self {
        let mut reader = Reader::new(start, grammars);
        reader.command_line(&start.texts(start.word_spans()), &start.aliases);
        for variable in start.texts(start.variable_spans()) {
            reader.variable(&variable, 0);
        }
        reader.finish()
    }

    /// For a script that is not among its reader's arguments. The words of `start` are that reader, and the script.
    pub fn of_script(start: &Start, kind: &Kind, grammars: &Grammars) -> Self {
        let (mut reader, texts, program) =
            (Reader::new(start, grammars), start.texts(start.word_spans()), start.program());
        let roles = [Role::Program, Role::Operand(kind.clone())];
        reader.reading.commands.push(Command {
            grammar: grammars.find(&program).and_then(|grammar| grammar.names.first().cloned()),
            words: texts.iter().cloned().zip(roles).map(|(text, role)| Word { text, role }).collect(),
            label: program.clone(),
            program,
            wraps: true,
            ..Command::default()
        });
        reader.depth = 1;
        reader.by_kind(kind, texts.get(1..2).unwrap_or_default(), 0);
        reader.finish()
    }

    /// A slot, and each one around it.
    pub fn enclosing(&self, slot: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(slot, |&inner| self.slots.get(inner)?.outer)
    }
}

impl Slot {
    fn new(kind: SlotKind, span: Span, beginnings: Vec<usize>, command: usize) -> Self {
        Self { kind, span, beginnings, acts: Vec::new(), command, outer: None, is_input: false }
    }
}

impl Command {
    /// Whether, with the options that it has, it changes nothing and runs nothing.
    pub fn is_inert(&self) -> bool {
        // `./ls` is some other program.
        let path = self.words.first().map(|word| word.text.lossy()).unwrap_or_default();
        let folder = path.strip_suffix(grammar::file_name(&path)).unwrap_or_default();
        let is_systems = ["", "/bin/", "/usr/bin/", "/usr/local/bin/"].contains(&folder);
        let is_harmless = |option: &OptionUse| option.effect == Some(Effect::Harmless);
        self.read_only && is_systems && !self.wraps && self.options.iter().all(is_harmless)
    }

    pub fn runs_inline_script(&self) -> bool {
        self.options.iter().any(|option| option.introduces_script)
    }

    pub fn operands(&self) -> impl Iterator<Item = (&Text, &Kind)> {
        self.words
            .iter()
            .filter_map(|word| if let Role::Operand(kind) = &word.role { Some((&word.text, kind)) } else { None })
    }

    pub fn span(&self) -> Span {
        let spans = || self.words.iter().map(|word| word.text.span()).filter(|span| !span.is_empty());
        spans().next().map_or(0, |span| span.start)..spans().next_back().map_or(0, |span| span.end)
    }

    /// The grammars that it went through: its program's, then each subcommand's.
    pub fn grammars<'g>(&self, all: &'g Grammars) -> Vec<&'g grammar::Command> {
        let of_program = self.grammar.as_ref().and_then(|name| all.find(name));
        let mut chain = Vec::from_iter(of_program.map(|grammar| &grammar.command));
        for word in self.words.iter().filter(|word| matches!(word.role, Role::Subcommand)) {
            chain.extend(chain.last().and_then(|last| last.subcommand(&word.text.lossy())));
        }
        chain
    }

    /// `grep` for a program with that grammar, else its file name.
    pub fn is(&self, name: &str) -> bool {
        self.program == name || self.grammar.as_deref() == Some(name)
    }
}

impl<'a> Reader<'a> {
    fn new(start: &'a Start, grammars: &'a Grammars) -> Self {
        let (reading, batch_files) = (Reading::default(), &start.batch_files);
        Self { grammars, batch_files, reading, depth: 0, variable: None, slot: None, substitutions: Vec::new() }
    }

    fn finish(mut self) -> Reading {
        self.reading.marks.sort_by_key(|mark| mark.span.start);
        self.reading
    }

    fn mark(&mut self, span: Span, meaning: Meaning, command: usize) {
        if !span.is_empty() {
            self.reading.marks.push(Mark { span, meaning, command, variable: self.variable.clone(), slot: self.slot });
        }
    }

    /// Has `read` read what lies in a new slot.
    fn in_slot(&mut self, slot: Slot, read: impl FnOnce(&mut Self)) {
        let outer = self.slot.replace(self.reading.slots.len());
        self.reading.slots.push(Slot { outer, ..slot });
        read(self);
        self.slot = outer;
    }
}

fn kind_name(kind: &Kind) -> &'static str {
    match kind.base() {
        Kind::Output => "output file",
        Kind::Program | Kind::Command | Kind::Exec => "program to run",
        Kind::Shell | Kind::ShellWords => "shell script",
        Kind::Code(_) => "inline script",
        Kind::Variable | Kind::Variables => "environment variable",
        Kind::Parameter => "script parameter",
        Kind::Script => "script file",
        Kind::Arguments => "another program's argument",
        Kind::Data | Kind::Text | Kind::Custom(_) => "data",
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Role::Program => write!(f, "program"),
            Role::Subcommand => write!(f, "subcommand"),
            Role::Option(Some(Effect::Harmless)) => write!(f, "option (harmless)"),
            Role::Option(Some(Effect::Writes)) => write!(f, "option (writes, changes or deletes data)"),
            Role::Option(effect) => write!(f, "option ({})", effect.and_then(Effect::danger).unwrap_or("unconfirmed")),
            Role::Value(option, kind) => write!(f, "value of {option} ({})", kind_name(kind)),
            Role::EndOfOptions => write!(f, "end of options"),
            Role::Operand(kind) => write!(f, "operand ({})", kind_name(kind)),
        }
    }
}
