//! Tells a fragment of a command, such as `| head` or `--force`, from a whole act.
//!
//! A value that is known to have gone elsewhere will often match a fragment of the server's own text. It does not
//! match a whole act by chance: a command after an operator, a dangerous option with its value, code after a literal.

use crate::{
    Rule, Span,
    breach::{Act, Breach, Places},
    grammar::Language,
    occurrence::{Fit, Occurrence},
    reading::{Command, Meaning},
    shell::Syntax,
};

/// A stored value with so many letters of code does not match by chance.
const MUCH_CODE: usize = 16;

/// What is known of where a value went, apart from the match that is being judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Whereabouts {
    /// Its call is in flight, and nothing else accounts for it.
    Unknown,
    /// Its call has ended, and it has not been seen since.
    Stored,
    /// It was seen as data, or this match is only a part of it.
    Elsewhere,
}

pub(super) fn is_fragment(places: &Places, occurrence: &Occurrence, known: Whereabouts, breaches: &[Breach]) -> bool {
    let is_act = |breach| is_whole_act(places, occurrence, breach);
    match known {
        Whereabouts::Unknown if !may_be_chance(places, occurrence) => false,
        Whereabouts::Unknown | Whereabouts::Stored => {
            !breaches.iter().any(|breach| is_act(breach) || stands_out(occurrence, breach))
        }
        Whereabouts::Elsewhere => !breaches.iter().any(is_act),
    }
}

/// Whether a match is so small a part of generated text that it needs as much evidence as a stored value's.
fn may_be_chance(places: &Places, occurrence: &Occurrence) -> bool {
    let text = places.start.slice(occurrence.span());
    let letters = text.iter().filter(|byte| byte.is_ascii_alphanumeric()).count();
    letters < places.reading.letters_by_chance && text.len() * 4 < places.start.bytes().len()
}

/// Whether a match is too specific to be chance, although it is no whole act.
fn stands_out(occurrence: &Occurrence, breach: &Breach) -> bool {
    let text = occurrence.value.text.trim();
    let is_specific = match breach.act {
        Act::Option { .. } => text.len() > 2,
        Act::Code(_) => text.bytes().filter(u8::is_ascii_alphanumeric).count() >= MUCH_CODE,
        _ => false,
    };
    is_specific && occurrence.fit == Fit::Exact
}

fn is_whole_act(places: &Places, occurrence: &Occurrence, breach: &Breach) -> bool {
    let (value, span) = (&occurrence.value, occurrence.span());
    let is_words = value.is_plain() || value.is_phrase();
    let goes_on = || places.owns_any(occurrence, &(breach.span.end..span.end), |byte| !byte.is_ascii_punctuation());
    match &breach.act {
        Act::EndsQuote => occurrence.fit == Fit::Exact && adds_a_word(places, occurrence, breach),
        Act::Shell(Syntax::Operator | Syntax::Substitution) => starts_a_command(places, occurrence, &breach.span),
        Act::Shell(Syntax::Redirection { quiet }) => !quiet && goes_on(),
        Act::Shell(Syntax::DocumentEnd) => goes_on(),
        Act::Shell(_) | Act::Wildcard | Act::Subcommand(_) => false,
        // The letters after the first of `-rf` are options too. Those after the `o` of `-oFILE` are its value.
        Act::Option { grave, .. } => (*grave || (breach.confirmed && !value.is_bare_option())) && goes_on(),
        Act::Program => {
            let does_nothing = places.command(breach.command).is_some_and(only_prints);
            let has_path = goes_on() && !is_words && value.text.contains('/');
            let has_setting = places.owns_any(occurrence, &(span.start..breach.span.start), |byte| byte == b'=');
            occurrence.fit == Fit::Exact && (has_path || has_setting) && !does_nothing
        }
        Act::Code(language) => {
            let runs_backticks = matches!(language, Language::Perl | Language::Ruby | Language::Php);
            let acts = places.slot(breach.slot).map_or(&[][..], |script| &script.acts);
            acts.iter().any(|act| occurrence.covers(act) && act.end < span.end)
                || leaves_a_literal(places, occurrence, breach)
                || is_a_whole_program(places, occurrence, breach)
                || (runs_backticks && places.owns_any(occurrence, &breach.span, |byte| byte == b'`'))
                || calls_with_text(places.start.slice(span))
        }
        Act::VariableName(_) => breach.confirmed && occurrence.owns(breach.span.end),
        Act::VariableValue { entry, .. } => !entry && !is_words && occurrence.owns(breach.span.start),
        Act::Unreadable { .. } => !is_words && span.len() > 4,
        Act::Output => occurrence.fit == Fit::Exact,
        // A substitution may print these into a script.
        Act::Active if breach.rule == Rule::Shell && !breach.confirmed => {
            places.owns_any(occurrence, &span, |byte| b"\n;&|<>`$".contains(&byte)) && value.could_be_syntax()
        }
        Act::Active if breach.rule == Rule::Code && is_words => occurrence.fit == Fit::Exact && goes_on(),
        Act::NamedProgram | Act::Active => breach.confirmed && !is_words,
    }
}

fn only_prints(command: &Command) -> bool {
    command.is_inert() && command.is("echo")
}

/// Whether a value that ends a quote goes on to a further word. Letters that stay in the same word change nothing.
fn adds_a_word(places: &Places, occurrence: &Occurrence, breach: &Breach) -> bool {
    let rest = places.start.slice(breach.span.end..occurrence.span().end);
    let mut from_break = rest.iter().skip_while(|byte| !byte.is_ascii_whitespace());
    from_break.any(u8::is_ascii_alphanumeric)
}

/// Whether a caller also supplies the program after an operator, and that program does something.
fn starts_a_command(places: &Places, occurrence: &Occurrence, operator: &Span) -> bool {
    let Some((program, command)) = places.next_program(operator.end) else { return false };
    let is_callers = occurrence.touches(program) || places.callers.has(program.start);
    let owns_operand = command.operands().any(|(text, _)| occurrence.touches(&text.span()));
    is_callers && (!command.is_inert() || (owns_operand && !only_prints(command)))
}

/// The server's own code can hold whole literals. It does not begin inside one and go on as code.
fn leaves_a_literal(places: &Places, occurrence: &Occurrence, breach: &Breach) -> bool {
    let start = occurrence.span().start;
    let in_script = places.slot(breach.slot).is_some_and(|slot| slot.span.start < start);
    let before = start.saturating_sub(1)..start;
    let follows_code = places.marks_in(&before).any(|mark| matches!(mark.meaning, Meaning::Code(_)));
    let follows_delimiter = places.start.slice(before.clone()).iter().any(|byte| b"'\"`/".contains(byte));
    let goes_on = places.owns_any(occurrence, &breach.span, |byte| byte.is_ascii_alphanumeric());
    in_script && (!follows_code || follows_delimiter) && goes_on
}

/// A query may well equal an earlier one, but no other inline script equals a value by chance.
fn is_a_whole_program(places: &Places, occurrence: &Occurrence, breach: &Breach) -> bool {
    let is_query = breach.act == Act::Code(Language::Sql);
    let is_whole = places.slot(breach.slot).is_some_and(|script| occurrence.covers(&script.span));
    let is_generated = places.reading.letters_by_chance > 0;
    is_whole && occurrence.fit == Fit::Exact && !is_query && !is_generated
}

/// Whether some code calls a function with a string, as `open("name")` does.
fn calls_with_text(code: &[u8]) -> bool {
    let from_call = code.iter().skip_while(|&&byte| byte != b'(');
    let mut from_text = from_call.skip_while(|byte| !b"'\"".contains(byte));
    from_text.any(|&byte| byte == b')')
}
