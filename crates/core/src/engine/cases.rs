//! Decides what each occurrence in a start is: data, a coincidence, a command by design, or a breach.

use super::Engine;
use crate::{
    CallId, Rule, Span, Value,
    grammar::Language,
    origin::Occurrence,
    reading::{Mark, Meaning},
    value::{Kind, names_arguments},
    verdict::{Breach, Marks, Outcome, coincidence},
};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// An occurrence while it is being judged.
struct Case<'a> {
    occurrence: Occurrence,
    touched: Vec<&'a Mark>,
    breaches: Vec<Breach>,
    /// It lies inside a longer occurrence of another value: the index of that one.
    inside: Option<usize>,
    open: bool,
}

/// How a text's occurrences in this start compare with the number of parameters that sent it.
#[derive(Default)]
struct Tally {
    sent: FxHashMap<*const Value, usize>,
    as_data: Vec<usize>,
    as_syntax: Vec<usize>,
}

fn contains(outer: &Span, inner: &Span) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

/// Whether a value whose parameter says `command` stands where a whole command or script starts.
fn is_whole_command(marks: &Marks, case: &Case) -> bool {
    let occurrence = &case.occurrence;
    let first = occurrence.span().start;
    let in_code = marks.reading.marks.iter().any(|mark| matches!(mark.meaning, Meaning::Code(_)))
        && !case.touched.iter().any(|mark| matches!(mark.meaning, Meaning::Program));
    let begins = |mark: &&Mark| match &mark.meaning {
        Meaning::Script => {
            let before = marks.start.slice(mark.span.start..first.max(mark.span.start));
            let last = before.iter().rfind(|byte| !b" \t".contains(byte));
            let ends_statement = last.is_some_and(|byte| b";&|\n".contains(byte) || (b"({".contains(byte) && !in_code));
            let quoted = marks
                .reading
                .quotes
                .iter()
                .any(|&(open, close, shell)| shell == mark.command && open < first && first <= close);
            let in_literal =
                in_code && !case.touched.iter().any(|m| matches!(m.meaning, Meaning::Code(_)) && m.span.start <= first);
            let in_document = before.windows(2).any(|pair| pair == b"<<");
            last.is_none() || (ends_statement && !quoted && !in_literal && !in_document)
        }
        Meaning::Program | Meaning::NamedProgram => {
            marks
                .command(mark.command)
                .is_some_and(|command| command.span().start <= first + 1 && first < mark.span.end)
                && occurrence.covers(&mark.span)
        }
        _ => false,
    };
    occurrence.value.is_command() && case.touched.iter().any(begins)
}

/// Values that differ only in case or inner punctuation can take each other's places, so they are tallied together.
fn tally_key(value: &Value) -> (&[u8], &str) {
    let text = value.text.trim();
    let lead = text.get(..1).filter(|first| !first.starts_with(char::is_alphanumeric)).unwrap_or("");
    (value.skeleton(), if value.skeleton().is_empty() { text } else { lead })
}

fn tallies<'a>(cases: &'a [Case]) -> FxHashMap<(&'a [u8], &'a str), Tally> {
    let mut tallies: FxHashMap<_, Tally> = FxHashMap::default();
    for Case { occurrence, breaches, .. } in cases.iter().filter(|case| case.inside.is_none()) {
        let tally = tallies.entry(tally_key(&occurrence.value)).or_default();
        tally.sent.insert(Arc::as_ptr(&occurrence.value), occurrence.value.copies);
        let places = if breaches.is_empty() { &mut tally.as_data } else { &mut tally.as_syntax };
        if (occurrence.exact || !breaches.is_empty()) && places.last() != Some(&occurrence.span().start) {
            places.push(occurrence.span().start);
        }
    }
    tallies
}

impl Engine {
    fn cases<'a>(&self, marks: &Marks<'a>, found: Vec<Occurrence>) -> Vec<Case<'a>> {
        let mut cases: Vec<Case> = Vec::with_capacity(found.len());
        let mut widest: Option<(usize, Span)> = None;
        for occurrence in found {
            let span = occurrence.span();
            let outer = widest.as_ref().filter(|(index, outer)| {
                let equal_and_live = *outer == span && !self.is_stored(&occurrence.value);
                contains(outer, &span)
                    && !equal_and_live
                    && cases.get(*index).is_some_and(|outer| outer.occurrence.covers(&span))
            });
            let inside = outer.map(|(index, _)| *index);
            if widest.as_ref().is_none_or(|(_, outer)| span.end > outer.end) {
                widest = Some((cases.len(), span));
            }
            let touched = marks.touched(&occurrence);
            let breaches = marks.breaches(&occurrence, &touched);
            let mut case = Case { occurrence, touched, breaches, inside, open: false };
            case.open = is_whole_command(marks, &case);
            cases.push(case);
        }
        // The arguments of a command by design are part of that command.
        let commands: Vec<(CallId, usize)> = cases
            .iter()
            .filter(|case| case.open)
            .map(|c| (c.occurrence.value.call, c.occurrence.span().start))
            .collect();
        for case in &mut cases {
            let (value, at) = (&case.occurrence.value, case.occurrence.span().start);
            let follows = || commands.iter().any(|&(call, from)| call == value.call && from <= at);
            case.open |= (value.is_command() || names_arguments(value.argument())) && follows();
        }
        cases
    }

    /// Whether something is known of where the value went instead, so that only a potent breach counts against it.
    /// `with_data` are the calls that have a value in this start as data.
    fn went_elsewhere(&self, case: &Case, breaches: &[Breach], tally: Option<&Tally>, with_data: &[CallId]) -> bool {
        let value = &case.occurrence.value;
        let is_accounted_for = tally.is_some_and(|tally| tally.as_data.len() >= tally.sent.values().sum());
        let is_bystander = value.is_plain() && !with_data.is_empty() && !with_data.contains(&value.call);
        // A stored value that was never seen again is too specific to be chance if it is a long option, or much code.
        let is_specific = |breach: &Breach| match breach.meaning {
            Some(Meaning::Option(_)) => value.text.trim().len() > 2,
            Some(Meaning::Code(_)) => value.skeleton().len() >= 16,
            _ => false,
        };
        let stands_out = !value.seen_as_data() && case.occurrence.exact && breaches.iter().any(is_specific);
        is_accounted_for || is_bystander || (self.is_stored(value) && !stands_out)
    }

    fn is_servers_own(&self, marks: &Marks, case: &Case, tally: Option<&Tally>, with_data: &[CallId]) -> bool {
        let (value, count) = (&case.occurrence.value, tally.map_or(1, |tally| tally.as_syntax.len().max(1)));
        let suspects =
            self.calls.iter().filter(|(id, _)| self.is_stored(value) || **id == value.call || with_data.contains(id));
        let mut tools = suspects.map(|(_, call)| call.tool.clone()).take(16).chain(["".into()]);
        tools.any(|tool| self.history.is_own(&tool, marks.start, &case.occurrence, count))
    }

    pub(super) fn decide(
        &self,
        marks: &Marks,
        found: Vec<Occurrence>,
        vetted: &FxHashMap<*const Value, bool>,
    ) -> Vec<(Occurrence, Outcome)> {
        let cases = self.cases(marks, found);
        let tallies = tallies(&cases);
        let live = || cases.iter().filter(|case| case.inside.is_none() && !self.is_stored(&case.occurrence.value));
        let with_data: Vec<CallId> =
            live().filter(|case| case.breaches.is_empty()).map(|case| case.occurrence.value.call).collect();
        let mut outcomes: Vec<Outcome> = Vec::with_capacity(cases.len());
        for case in &cases {
            let (occurrence, value) = (&case.occurrence, &case.occurrence.value);
            let outer = case.inside.and_then(|index| Some((&cases.get(index)?.occurrence.value, outcomes.get(index)?)));
            // A parameter named `command` that the tool ignores must not excuse another parameter's bytes.
            let is_listed = |command: &Value| command.kind != Kind::Command { listed: false };
            let inside_command = outer.filter(|(command, outcome)| {
                let is_suspect = !self.is_stored(value) && !case.open && value.could_be_syntax();
                matches!(outcome, Outcome::Open) && is_suspect && (value.call == command.call || !is_listed(command))
            });
            let mut breaches = case.breaches.clone();
            let is_other = |other: &Case| !other.breaches.is_empty() && !Arc::ptr_eq(&other.occurrence.value, value);
            coincidence::drop_innocent(
                marks,
                occurrence,
                &|at| live().any(|other| is_other(other) && other.occurrence.owns(at)),
                &mut breaches,
            );
            if self.is_stored(value) {
                breaches.retain(|breach| !live().any(|other| closes_live_value(occurrence, breach, other)));
            }
            if vetted.get(&Arc::as_ptr(value)) == Some(&true) {
                breaches.retain(|breach| breach.confirmed && breach.rule != Rule::Environment);
            }
            let by_design = excuse_declared(case, &mut breaches) | excuse_statement(marks, case, &mut breaches);
            let tally = tallies.get(&tally_key(value));
            let is_coincidence = || {
                let explained = self.went_elsewhere(case, &breaches, tally, &with_data)
                    || inside_command.is_some_and(|(command, _)| is_listed(command));
                (explained && !coincidence::is_potent(marks, occurrence, &case.touched, &breaches))
                    || self.is_servers_own(marks, case, tally, &with_data)
            };
            outcomes.push(match () {
                () if outer.is_some() && inside_command.is_none() => Outcome::Coincidence,
                () if case.open || (by_design && breaches.is_empty()) => Outcome::Open,
                () if case.breaches.is_empty() => Outcome::Data { passed: is_passed(marks, case) },
                () if breaches.is_empty() || is_coincidence() => Outcome::Coincidence,
                () => Outcome::Refused(breaches),
            });
        }
        cases.into_iter().map(|case| case.occurrence).zip(outcomes).collect()
    }
}

/// A loose match of a stored value can begin in a live value's text, and run on into the server's own. The quote that
/// it then seems to end is the one that closes the live value.
fn closes_live_value(stored: &Occurrence, breach: &Breach, live: &Case) -> bool {
    let (span, ends_quote) = (live.occurrence.span(), breach.meaning.is_none());
    let is_data = live.breaches.is_empty() && live.occurrence.exact;
    ends_quote && is_data && !stored.exact && span.contains(&stored.span().start) && span.end == breach.span.start
}

/// Drops the SQL of a parameter that is named for it and stands where a statement starts. The client's own commands,
/// such as `.shell`, and any shell around it still count. Gives whether it is such a parameter.
fn excuse_statement(marks: &Marks, case: &Case, breaches: &mut Vec<Breach>) -> bool {
    let first = case.occurrence.span().start;
    let Some(code) = case.touched.iter().find(|mark| matches!(mark.meaning, Meaning::Code(Language::Sql))) else {
        return false;
    };
    let script =
        case.touched.iter().find(|mark| matches!(mark.meaning, Meaning::Script) && mark.command == code.command);
    let before = script.map(|script| marks.start.slice(script.span.start..first.max(script.span.start)));
    let begins = before.is_some_and(|before| before.trim_ascii_end().last().is_none_or(|byte| *byte == b';'));
    let is_statement = begins && code.span.start <= first && case.occurrence.value.names_a_statement();
    breaches.retain(|breach| !is_statement || !matches!(breach.meaning, Some(Meaning::Code(Language::Sql))));
    is_statement
}

/// Drops what a parameter is for: the options of one declared to hold options, and the subcommand and unmarked
/// options of a `command` that follows the server's own program. Gives whether it is such a parameter.
fn excuse_declared(case: &Case, breaches: &mut Vec<Breach>) -> bool {
    let value = &case.occurrence.value;
    let is_subcommand =
        |mark: &&Mark| matches!(mark.meaning, Meaning::Subcommand { .. }) && case.occurrence.covers(&mark.span);
    let tail_of_command = value.is_command() && case.touched.iter().any(is_subcommand);
    let declared = matches!(value.kind, Kind::DeclaredOptions | Kind::DeclaredCommand);
    breaches.retain(|breach| match breach.meaning {
        Some(Meaning::Option(_)) => !(declared || (tail_of_command && !breach.confirmed)),
        Some(Meaning::Subcommand { .. }) => !(declared || tail_of_command),
        _ => true,
    });
    declared || tail_of_command
}

/// Whether whatever reads this data may hand it to another program unread.
fn is_passed(marks: &Marks, case: &Case) -> bool {
    let (span, value) = (case.occurrence.span(), &case.occurrence.value);
    let reader = marks.reading.commands.iter().rev().find(|command| contains(&command.span(), &span));
    let by_shell = marks.command(0).is_some_and(|command| command.runs_inline_script());
    let named = value.is_plain() || value.is_phrase();
    let kept = case.touched.iter().any(|mark| matches!(mark.meaning, Meaning::Passed));
    (kept && (by_shell || !named)) || (!named && reader.is_some_and(|command| command.grammar.is_none()))
}
