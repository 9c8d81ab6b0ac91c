//! What the breach step hands on: one place where a caller's bytes are syntax, and what they do there.

use crate::{
    Rule, Span, environment,
    grammar::{Choice, Effect, Language},
    reading::{Mark, TOO_DEEP},
    shell::Syntax,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Act {
    /// They choose the program that starts.
    Program,
    /// They choose a program, package or module that the command will run.
    NamedProgram,
    Subcommand(Choice),
    /// They make the command's option at this index. It is `grave` if even a list of arguments may not hold it.
    Option {
        index: usize,
        grave: bool,
        effect: Option<Effect>,
    },
    Shell(Syntax),
    /// They are a wildcard that may expand to more than data.
    Wildcard,
    EndsQuote,
    Code(Language),
    /// They are syntax with no dash, which the grammar describes.
    Active,
    /// They are split, and so add an operand that is written to.
    Output,
    VariableName(environment::Effect),
    VariableValue {
        name: String,
        entry: bool,
    },
    Unreadable {
        why: &'static str,
    },
}

#[derive(Clone, Debug)]
pub struct Breach {
    pub act: Act,
    pub rule: Rule,
    /// It is known to do harm, and not only unknown to be harmless.
    pub confirmed: bool,
    pub span: Span,
    /// The command that would misread the bytes.
    pub command: usize,
    /// The innermost slot in whose language they are syntax.
    pub slot: Option<usize>,
}

impl Act {
    pub(crate) fn is_grave_option(&self) -> bool {
        matches!(self, Act::Option { grave: true, .. })
    }

    /// Whether the reading stopped at a limit, so that nothing is known of what the bytes do.
    pub fn is_undecided(&self) -> bool {
        *self == Act::Unreadable { why: TOO_DEEP }
    }
}

impl Breach {
    pub(super) fn at(mark: &Mark, act: Act, rule: Rule, confirmed: bool) -> Self {
        let rule = if mark.variable.is_some() { Rule::Environment } else { rule };
        Self { act, rule, confirmed, span: mark.span.clone(), command: mark.command, slot: mark.slot }
    }
}

/// Gravest first. An option that opens the way to a script is named before what the script holds.
pub(crate) fn by_gravity(breaches: &[Breach]) -> Vec<&Breach> {
    let leading_option = breaches.first().filter(|first| first.rule == Rule::Option).map(|first| &first.span);
    let mut sorted: Vec<&Breach> = breaches.iter().collect();
    sorted.sort_by_key(|breach| (!breach.confirmed, Some(&breach.span) != leading_option, breach.rule));
    sorted
}
