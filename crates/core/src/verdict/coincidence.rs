//! Coincidence is not injection: a value can equal text that the server writes itself.

use super::{Breach, Marks};
use crate::{
    origin::Occurrence,
    reading::{Command, Mark, Meaning, Role},
    shell::Syntax,
};

/// Drops the breaches that are never findings, whatever else is known.
pub(crate) fn drop_innocent(
    marks: &Marks,
    occurrence: &Occurrence,
    others: &dyn Fn(usize) -> bool,
    breaches: &mut Vec<Breach>,
) {
    let value = &occurrence.value;
    let word = value.is_plain();
    breaches.retain(|breach| {
        let Some(command) = marks.command(breach.command) else { return true };
        let stays_in_head = !owns_operand(occurrence, command) && !owns_script(occurrence, command);
        let innocent = match &breach.meaning {
            Some(Meaning::Program) => {
                let followed = command.words.iter().skip(1).any(|next| !occurrence.touches(&next.text.span()));
                (stays_in_head && (command.is_inert() || command.runs_inline_script()))
                    || (word
                        && followed
                        && (command.known_subcommand || value.names_prose())
                        && !chosen_next(command, others))
            }
            Some(Meaning::NamedProgram) => word && value.names_prose(),
            Some(Meaning::Subcommand { .. }) => word && (value.names_prose() || value.names_a_place()),
            Some(Meaning::Option(index)) => {
                stays_in_head && command.options.get(*index).is_some_and(|o| o.introduces_script)
            }
            Some(Meaning::Shell(Syntax::Operator)) => {
                let rest = marks.start.slice(breach.span.end..marks.start.bytes().len());
                let next = breach.span.end + rest.iter().take_while(|byte| b" \t\n'\"".contains(byte)).count();
                matches!(value.text.trim(), "|" | ";" | "&&" | "||" | "(" | ")") && !others(next)
            }
            Some(Meaning::Shell(Syntax::Redirection { quiet })) => {
                *quiet && value.text.trim().len() <= "2> /dev/null".len()
            }
            Some(Meaning::Shell(Syntax::Assignment)) => value.skeleton().is_empty(),
            _ => false,
        };
        !innocent
    });
}

/// Whether another value supplies the word after the program.
fn chosen_next(command: &Command, others: &dyn Fn(usize) -> bool) -> bool {
    command.words.get(1).is_some_and(|next| matches!(next.role, Role::Subcommand) && others(next.text.span().start))
}

fn owns_operand(occurrence: &Occurrence, command: &Command) -> bool {
    command.operands().any(|(text, _)| occurrence.touches(&text.span()))
}

fn owns_script(occurrence: &Occurrence, command: &Command) -> bool {
    let scripts = command.options.iter().filter(|option| option.introduces_script);
    scripts.filter_map(|option| option.value.as_ref()).any(|(text, _)| occurrence.touches(&text.span()))
}

fn begins_in_literal(marks: &Marks, touched: &[&Mark], start: usize) -> bool {
    let before = start.saturating_sub(1);
    let in_script = touched.iter().any(|mark| matches!(mark.meaning, Meaning::Script) && mark.span.start < start);
    let follows_code =
        marks.reading.marks.iter().any(|mark| matches!(mark.meaning, Meaning::Code(_)) && mark.span.contains(&before));
    in_script && (!follows_code || marks.start.slice(before..start).iter().any(|byte| b"'\"`/".contains(byte)))
}

/// Whether the occurrence carries a whole act of its own: a command after an operator, a dangerous option with its
/// value, code after the end of a literal. Anything less is small enough to be the server's idiom, and is set aside
/// where the value is known to have gone elsewhere.
pub(crate) fn is_potent(marks: &Marks, occurrence: &Occurrence, touched: &[&Mark], breaches: &[Breach]) -> bool {
    let (value, span) = (&occurrence.value, occurrence.span());
    let letters = |from: usize, to: usize| {
        occurrence
            .within(&(from..to.max(from)))
            .any(|part| marks.start.slice(part).iter().any(u8::is_ascii_alphanumeric))
    };
    let acting_program_after = |at: usize| {
        let programs = touched.iter().filter(|mark| matches!(mark.meaning, Meaning::Program) && mark.span.start >= at);
        programs.filter_map(|mark| marks.command(mark.command)).any(|command| {
            !command.is_inert() || (owns_operand(occurrence, command) && !command.is("echo") && !command.is("printf"))
        })
    };
    breaches.iter().any(|breach| match &breach.meaning {
        None => letters(breach.span.end, span.end),
        Some(Meaning::Shell(Syntax::Operator | Syntax::Substitution)) => acting_program_after(breach.span.end),
        Some(Meaning::Shell(Syntax::Redirection { quiet })) => !quiet && letters(breach.span.end, span.end),
        Some(Meaning::Shell(Syntax::DocumentEnd)) => letters(breach.span.end, span.end),
        Some(Meaning::Shell(_) | Meaning::Subcommand { .. }) => false,
        Some(Meaning::Option(_)) => breach.confirmed && !value.is_bare_option() && letters(breach.span.end, span.end),
        Some(Meaning::Program) => letters(breach.span.end, span.end) && !value.is_phrase() && value.text.contains('/'),
        // The server's own code can hold whole literals. It does not begin inside one and go on as code.
        Some(Meaning::Code(_)) => letters(breach.span.start, span.end) && begins_in_literal(marks, touched, span.start),
        Some(Meaning::Unreadable(..)) => !value.is_plain() && !value.is_phrase() && value.skeleton().len() > 4,
        Some(Meaning::VariableName(_)) => breach.confirmed && occurrence.owns(breach.span.end),
        Some(_) => breach.confirmed && !value.is_plain() && !value.is_phrase(),
    })
}
