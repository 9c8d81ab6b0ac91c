//! Judges one start: finds the values in it, reads it, and decides what each occurrence is.

use super::{Engine, Judgement, Lineage, Scope};
use crate::{
    CallId, Span, Start, Value,
    origin::{self, Haystack, Occurrence},
    reading::{Mark, Meaning, Reading},
    value::{Kind, names_arguments},
    verdict::{Breach, Marks, Outcome, Refusal, coincidence},
};
use rustc_hash::FxHashMap;
use std::sync::Arc;

const MOST_REFUSALS: usize = 256;

/// The values in a narrowed scope, each with whether a grammar has seen it arrive as data.
pub(super) fn vetted(scope: &Scope) -> FxHashMap<*const Value, bool> {
    match scope {
        Scope::Everything => FxHashMap::default(),
        Scope::Only(below) => below.values.iter().map(|(value, vetted)| (Arc::as_ptr(value), *vetted)).collect(),
    }
}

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

impl Engine {
    /// `lineage` is asked only if a value is in the start.
    pub fn judge(&mut self, start: &Start, lineage: impl FnOnce() -> Lineage) -> Judgement {
        let mut found = match self.search(start) {
            Ok(found) if found.is_empty() => return Judgement::default(),
            Ok(found) => found,
            Err(value) => {
                let stored = self.is_stored(&value);
                return Judgement { refusals: vec![Refusal::undecided(value, start, stored)], ..Judgement::default() };
            }
        };
        let Lineage { scope, inherited } = lineage();
        let vetted = vetted(&scope);
        let inherited: Vec<&Span> =
            start.variable_spans().iter().zip(inherited).filter(|(_, is)| *is).map(|(span, _)| span).collect();
        found.retain(|occurrence| {
            let value = &occurrence.value;
            let in_scope = match &scope {
                Scope::Everything => true,
                Scope::Only(below) => {
                    let outlived = |during: &Vec<CallId>| {
                        during.iter().all(|call| *call < value.call && !self.calls.contains_key(call))
                    };
                    vetted.contains_key(&Arc::as_ptr(value))
                        || (below.during.as_ref().is_some_and(outlived) && value.could_be_syntax())
                }
            };
            in_scope && !inherited.iter().any(|span| span.contains(&occurrence.span().start))
        });
        if found.is_empty() {
            return Judgement::default();
        }
        let reading = Reading::of(start, &self.grammars);
        let occurrences = self.decide(&Marks::new(start, &reading), found, &vetted);
        let mut refusals = Vec::new();
        for (occurrence, outcome) in &occurrences {
            let stored = self.is_stored(&occurrence.value);
            match outcome {
                Outcome::Refused(breaches) if refusals.len() < MOST_REFUSALS => {
                    refusals.extend(breaches.iter().map(|breach| Refusal::of(occurrence, breach, &reading, stored)));
                }
                Outcome::Data { .. } if occurrence.exact && occurrence.span().start < start.words_end() => {
                    occurrence.value.note_data()
                }
                Outcome::Open => occurrence.value.note_open(),
                _ => {}
            }
        }
        if refusals.len() >= MOST_REFUSALS {
            // Not all were kept, so no list of exceptions may excuse this start.
            refusals.extend(refusals.last().map(|last| Refusal::undecided(last.value.clone(), start, last.stored)));
        }
        refusals.sort_by_key(|refusal| (refusal.stored, !refusal.confirmed, refusal.rule != crate::Rule::Shell));
        Judgement { refusals, reading: Some(reading), occurrences }
    }

    fn search(&mut self, start: &Start) -> Result<Vec<Occurrence>, Arc<Value>> {
        for call in self.calls.values_mut().filter(|call| !call.indexed) {
            call.values.iter().for_each(|value| self.index.insert(value, true));
            call.indexed = true;
        }
        let (stored, mut found) = (self.stored.index(), Vec::new());
        if self.index.is_empty() && stored.is_empty() {
            return Ok(found);
        }
        let haystack = Haystack::new(start);
        haystack.search(&self.index, &mut found)?;
        found.retain(|occurrence| self.calls.contains_key(&occurrence.value.call));
        haystack.search(stored, &mut found)?;
        origin::dedupe(&mut found);
        // Of equal occurrences the one in flight comes first, so that the stored one lies inside it.
        found.sort_by_key(|o| (o.span().start, std::cmp::Reverse(o.span().end), self.is_stored(&o.value), !o.exact));
        Ok(found)
    }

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

    fn decide(
        &self,
        marks: &Marks,
        found: Vec<Occurrence>,
        vetted: &FxHashMap<*const Value, bool>,
    ) -> Vec<(Occurrence, Outcome)> {
        let cases = self.cases(marks, found);
        let mut tallies: FxHashMap<(&[u8], &str), Tally> = FxHashMap::default();
        fn key(value: &Value) -> (&[u8], &str) {
            (
                value.skeleton(),
                if value.skeleton().is_empty() {
                    value.text.trim()
                } else {
                    value.text.trim().get(..1).filter(|c| !c.starts_with(char::is_alphanumeric)).unwrap_or("")
                },
            )
        }
        for case in cases.iter().filter(|case| case.inside.is_none()) {
            let (occurrence, value) = (&case.occurrence, &case.occurrence.value);
            let tally = tallies.entry(key(value)).or_default();
            tally.sent.insert(Arc::as_ptr(value), value.copies);
            let places = if case.breaches.is_empty() { &mut tally.as_data } else { &mut tally.as_syntax };
            if (occurrence.exact || !case.breaches.is_empty()) && places.last() != Some(&occurrence.span().start) {
                places.push(occurrence.span().start);
            }
        }
        let live = || cases.iter().filter(|case| case.inside.is_none() && !self.is_stored(&case.occurrence.value));
        let with_data: Vec<CallId> =
            live().filter(|case| case.breaches.is_empty()).map(|case| case.occurrence.value.call).collect();

        let mut outcomes: Vec<Outcome> = Vec::with_capacity(cases.len());
        for case in &cases {
            let (occurrence, value) = (&case.occurrence, &case.occurrence.value);
            let stored = self.is_stored(value);
            let outer = case.inside.and_then(|index| Some((cases.get(index)?, outcomes.get(index)?)));
            // A parameter named `command` that the tool ignores must not excuse another parameter's bytes.
            let decoy = outer.is_some_and(|(outer, outcome)| {
                let same_call = value.call == outer.occurrence.value.call;
                matches!(outcome, Outcome::Open)
                    && (same_call || outer.occurrence.value.kind == Kind::Command { listed: false })
                    && !stored
                    && !case.open
                    && value.could_be_syntax()
            });
            let mut breaches = case.breaches.clone();
            let others = |at: usize| {
                live().any(|other| {
                    other.occurrence.owns(at)
                        && !other.breaches.is_empty()
                        && !Arc::ptr_eq(&other.occurrence.value, value)
                })
            };
            coincidence::drop_innocent(marks, occurrence, &others, &mut breaches);
            if vetted.get(&Arc::as_ptr(value)) == Some(&true) {
                breaches.retain(|breach| breach.confirmed && breach.rule != crate::Rule::Environment);
            }
            let by_design = excuse_declared(case, &mut breaches);

            let tally = tallies.get(&key(value));
            let is_coincidence = || {
                let went_elsewhere = tally.is_some_and(|tally| tally.as_data.len() >= tally.sent.values().sum());
                let bystander = value.is_plain() && !with_data.is_empty() && !with_data.contains(&value.call);
                let long_option = occurrence.exact
                    && value.text.trim().len() > 2
                    && breaches.iter().any(|b| matches!(b.meaning, Some(Meaning::Option(_))));
                let weak = went_elsewhere
                    || bystander
                    || (stored && (value.seen_as_data() || !long_option))
                    || (decoy
                        && outer.is_some_and(|(o, _)| o.occurrence.value.kind != Kind::Command { listed: false }));
                let count = tally.map_or(1, |tally| tally.as_syntax.len().max(1));
                let tools = self
                    .calls
                    .iter()
                    .filter(|(id, _)| stored || **id == value.call || with_data.contains(id))
                    .map(|(_, call)| call.tool.clone());
                (weak && !coincidence::is_potent(marks, occurrence, &case.touched, &breaches))
                    || tools
                        .take(16)
                        .chain(["".into()])
                        .any(|tool| self.history.is_own(&tool, marks.start, occurrence, count))
            };
            outcomes.push(match () {
                () if outer.is_some() && !decoy => Outcome::Coincidence,
                () if case.open || (by_design && breaches.is_empty()) => Outcome::Open,
                () if case.breaches.is_empty() => Outcome::Data { passed: is_passed(marks, case) },
                () if breaches.is_empty() || is_coincidence() => Outcome::Coincidence,
                () => Outcome::Refused(breaches),
            });
        }
        cases.into_iter().map(|case| case.occurrence).zip(outcomes).collect()
    }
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
