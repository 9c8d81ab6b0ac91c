//! Words that the rest of a command was written for. A server that goes on with `log` has written the `git` too.

use crate::{
    Span,
    breach::{Act, Breach, Places},
    environment,
    grammar::Choice,
    occurrence::Occurrence,
    reading::{Command, Meaning, OptionUse, Role},
    shell::Syntax,
    value::Kind,
};

pub(super) fn is_idiom(places: &Places, occurrence: &Occurrence, breach: &Breach) -> bool {
    let Some(command) = places.command(breach.command) else { return false };
    let value = &occurrence.value;
    let is_symbols = !value.text.contains(char::is_alphanumeric);
    match &breach.act {
        Act::Program => is_written_for(places, occurrence, command),
        Act::Option { index, .. } => {
            command.options.get(*index).is_some_and(|option| is_own_option(places, occurrence, command, option, breach))
        }
        // Half of the server's `&&`, or the `$` of its `$1`.
        Act::Shell(_) | Act::Active if is_symbols && !places.callers.cover(&breach.span) => true,
        Act::Shell(Syntax::Operator) => is_symbols && leads_to_nothing(places, &breach.span),
        Act::Shell(Syntax::Redirection { quiet }) => *quiet && value.text.trim().len() <= "2> /dev/null".len(),
        Act::Shell(Syntax::Assignment) => is_symbols,
        // The word `path` is not the variable `PATH`.
        Act::VariableName(environment::Effect::Unknown | environment::Effect::Searches) => {
            let is_respelled = !value.text.contains(&*String::from_utf8_lossy(places.start.slice(breach.span.clone())));
            is_respelled && value.kind == Kind::Data && !occurrence.owns(breach.span.end)
        }
        _ => false,
    }
}

/// Whether the server wrote the rest of the command for this program.
fn is_written_for(places: &Places, occurrence: &Occurrence, command: &Command) -> bool {
    let has_callers_operand = command.operands().any(|(text, _)| places.callers.touch(&text.span()));
    if command.is_inert() && !has_callers_operand {
        return true;
    }
    if command.runs_inline_script() {
        return !owns_script(occurrence, command);
    }
    let subcommand = command.words.iter().find(|word| matches!(word.role, Role::Subcommand));
    let Some(span) = subcommand.map(|word| word.text.span()).filter(|_| occurrence.value.is_plain()) else {
        return false;
    };
    let choice = places.marks_in(&span).find_map(|mark| match mark.meaning {
        Meaning::Subcommand(choice) => Some(choice),
        _ => None,
    });
    match choice {
        Some(Choice::Unlisted) | None => false,
        Some(Choice::Harmless) => true,
        Some(Choice::Ordinary | Choice::Runs) => !places.callers.touch(&span),
    }
}

fn owns_script(occurrence: &Occurrence, command: &Command) -> bool {
    let values = command.options.iter().filter(|option| option.introduces_script).filter_map(|o| o.value.as_ref());
    let mut words = values.map(|(text, _)| text).chain(command.operands().map(|(text, _)| text).take(1));
    words.any(|text| occurrence.owns(text.span().start) || occurrence.span().contains(&text.span().start))
}

fn is_own_option(
    places: &Places,
    occurrence: &Occurrence,
    command: &Command,
    option: &OptionUse,
    breach: &Breach,
) -> bool {
    // The `-c` before a script that is not this value's.
    if option.introduces_script && !owns_script(occurrence, command) {
        return true;
    }
    // The word `force`, for which the server writes `--force`.
    let value = &occurrence.value;
    let is_word = value.kind == Kind::Data && (value.is_plain() || value.is_phrase());
    is_word && !places.callers.has(option.dash) && !breach.act.is_grave_option()
}

/// Whether what follows an operator is nothing, or a command of the server's that changes nothing.
pub(super) fn leads_to_nothing(places: &Places, operator: &Span) -> bool {
    match places.next_program(operator.end) {
        Some((span, command)) => command.is_inert() && !places.callers.touch(span),
        None => true,
    }
}
