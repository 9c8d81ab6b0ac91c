//! Takes the matches in one start through the three steps.

use super::{Engine, Read, Scope, Surroundings};
use crate::{
    CallId, Fit, Judgement, Occurrence, Span, Start, Value,
    breach::{Breach, Places},
    intent::{self, Intent},
    occurrence::CallerBytes,
    origin::{
        self, TooRepetitive,
        own::{Author, Evidence, History, Outer, Server, ServerText},
        stretches,
    },
    reading::Meaning,
    verdict::{self, Outcome},
};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// The server, as origin asks about it.
struct Known<'a> {
    engine: &'a Engine,
    surroundings: &'a dyn Surroundings,
    scope: Scope,
}

impl Server for Known<'_> {
    fn history(&self) -> &History {
        &self.engine.history
    }

    fn text(&self) -> Option<&ServerText> {
        self.surroundings.server_text()
    }

    fn is_in_flight(&self, call: CallId) -> bool {
        self.engine.is_in_flight(call)
    }

    fn calls(&self) -> Vec<(CallId, Arc<str>)> {
        self.engine.calls.iter().map(|(id, call)| (*id, call.tool.clone())).collect()
    }

    fn has_vetted(&self, value: &Arc<Value>) -> bool {
        self.scope.has_vetted(value)
    }
}

/// A slot that a command by design fills, and where that command stands.
struct Opened {
    slot: usize,
    span: Span,
    by: Arc<Value>,
}

/// One start while it is being judged.
struct Trial<'a> {
    places: &'a Places<'a>,
    evidence: Evidence<'a>,
    /// For each call, the slots that its commands fill.
    opened: FxHashMap<CallId, Vec<Opened>>,
}

impl Engine {
    pub(super) fn judge_found(
        &self,
        start: &Start,
        mut found: Vec<Occurrence>,
        surroundings: &dyn Surroundings,
        read: Read,
    ) -> Result<Judgement, TooRepetitive> {
        let mut unseen = self.may_be_cut(start, &found);
        if found.is_empty() && unseen.is_empty() {
            return Ok(Judgement::default());
        }
        let known = Known { engine: self, surroundings, scope: surroundings.scope() };
        let mut sent = CallerBytes::of(start.bytes().len(), &found);
        let variables = start.variable_spans().iter();
        let inherited: Vec<_> =
            variables.filter(|span| surroundings.is_inherited(start.slice((*span).clone()))).collect();
        let is_in_scope = |value: &Arc<Value>| known.scope.has(value, |call| self.is_in_flight(call));
        let is_new = |occurrence: &Occurrence| !inherited.iter().any(|span| span.contains(&occurrence.span().start));
        unseen.retain(is_in_scope);
        found.retain(|occurrence| is_new(occurrence) && is_in_scope(&occurrence.value));
        if found.is_empty() && unseen.is_empty() {
            return Ok(Judgement { sent, ..Judgement::default() });
        }

        let reading = read(&self.grammars);
        origin::realign(start, &reading, &mut found);
        found.extend(stretches::find(start, &reading, &found, &unseen, surroundings)?.into_iter().filter(is_new));
        let found = origin::in_order(start, found);
        let places = Places::new(start, &reading, &found, &self.grammars, surroundings);
        let breaches: Vec<_> = found.iter().map(|occurrence| places.breaches(occurrence)).collect();
        let trial = Trial::new(&places, Evidence::new(&places, &known, &found, &breaches), &found);
        let mut occurrences = Vec::with_capacity(found.len());
        for (occurrence, breaches) in found.into_iter().zip(breaches) {
            let outcome = trial.outcome(&occurrence, &breaches, &occurrences, &mut sent);
            occurrences.push((occurrence, outcome));
        }

        for (occurrence, outcome) in &occurrences {
            let is_argument = occurrence.fit == Fit::Exact && occurrence.span().start < start.words_end();
            if is_argument && matches!(outcome, Outcome::Data { .. }) {
                occurrence.value.set_seen_as_data(true);
            }
        }
        let refusals = verdict::refusals(&occurrences, &places, |call| self.is_in_flight(call));
        Ok(Judgement { refusals, reading: Some(reading), occurrences, scripts: Vec::new(), sent })
    }
}

fn meant_slots(places: &Places, occurrence: &Occurrence) -> Vec<usize> {
    intent::meant_slots(&occurrence.value, places.filled_slots(occurrence), places.reading)
}

impl<'a> Trial<'a> {
    fn new(places: &'a Places<'a>, evidence: Evidence<'a>, occurrences: &[Occurrence]) -> Self {
        let mut opened: FxHashMap<CallId, Vec<Opened>> = FxHashMap::default();
        for occurrence in occurrences {
            let (value, slots) = (&occurrence.value, meant_slots(places, occurrence));
            // A command that only repeats the server's own program opens nothing to the values after it.
            if !slots.is_empty() && evidence.is_surely_callers(occurrence) {
                let open = |slot| Opened { slot, span: occurrence.span(), by: value.clone() };
                opened.entry(value.call).or_default().extend(slots.into_iter().map(open));
            }
        }
        Self { places, evidence, opened }
    }

    /// `earlier` are all the occurrences before this one. What proves the server's own leaves `sent`.
    fn outcome(
        &self,
        occurrence: &Occurrence,
        breaches: &[Breach],
        earlier: &[(Occurrence, Outcome)],
        sent: &mut CallerBytes,
    ) -> Outcome {
        let outer = match self.evidence.outer(earlier.len()).and_then(|index| earlier.get(index)) {
            None | Some((_, Outcome::Coincidence)) => None,
            Some((occurrence, Outcome::Open | Outcome::Meant)) => Some(Outer { occurrence, is_meant: true }),
            Some((occurrence, _)) => Some(Outer { occurrence, is_meant: false }),
        };
        if self.evidence.is_part_of_another(occurrence, outer) {
            return Outcome::Coincidence;
        }

        let intent = self.intent(occurrence);
        let unmeant: Vec<Breach> = breaches.iter().filter(|breach| !intent.permits(breach)).cloned().collect();
        if !unmeant.is_empty() {
            return match self.evidence.author(occurrence, outer, unmeant) {
                Author::Caller(mut breaches) => {
                    // It cannot be told which of the two the server used.
                    if self.equals_a_command(occurrence) {
                        breaches.iter_mut().for_each(|breach| breach.confirmed = false);
                    }
                    Outcome::Refused(breaches)
                }
                Author::Unlikely => Outcome::Coincidence,
                Author::Server => {
                    sent.remove(occurrence);
                    Outcome::Coincidence
                }
            };
        }
        if intent.is_open(breaches) {
            return Outcome::Open;
        }
        if !breaches.is_empty() {
            return Outcome::Meant;
        }
        Outcome::Data { passed: self.may_be_passed_on(occurrence) }
    }

    /// Whether another value of the same call is a command by design, at the very same place.
    fn equals_a_command(&self, occurrence: &Occurrence) -> bool {
        let mut opened = self.opened.get(&occurrence.value.call).into_iter().flatten();
        opened.any(|opened| opened.span == occurrence.span() && !Arc::ptr_eq(&opened.by, &occurrence.value))
    }

    fn intent<'v>(&'v self, occurrence: &'v Occurrence) -> Intent<'v> {
        let (value, span) = (&occurrence.value, occurrence.span());
        let is_subcommand = |meaning: &Meaning| matches!(meaning, Meaning::Subcommand(_));
        let opened = self.opened.get(&value.call).into_iter().flatten();
        let accompanies_command = opened.clone().any(|opened| self.places.is_whole_start(opened.slot));
        let is_before = |opened: &&Opened| opened.span.end <= span.start && !Arc::ptr_eq(&opened.by, value);
        let mut marks = self.places.marks_in(&span);
        Intent {
            value,
            reading: self.places.reading,
            slots: meant_slots(self.places, occurrence),
            accompanies_command,
            continued: opened.filter(is_before).map(|opened| opened.slot).collect(),
            fills_subcommand: marks.any(|mark| is_subcommand(&mark.meaning) && occurrence.covers(&mark.span)),
        }
    }

    /// Whether whatever reads this data may hand it to another program unread.
    fn may_be_passed_on(&self, occurrence: &Occurrence) -> bool {
        let (span, value) = (occurrence.span(), &occurrence.value);
        let is_kept = self.places.marks_in(&span).any(|mark| matches!(mark.meaning, Meaning::Passed));
        if value.is_plain() || value.is_phrase() {
            return is_kept && self.places.command(0).is_some_and(|command| command.runs_inline_script());
        }
        is_kept || self.places.reader_of(&span).is_some_and(|command| command.grammar.is_none())
    }
}
