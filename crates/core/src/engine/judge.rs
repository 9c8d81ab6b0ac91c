//! Judges one start: finds the values in it that are in play, and gives the reasons against it.

use super::{Engine, Judgement, Lineage, Scope};
use crate::{
    CallId, Span, Start, Value,
    origin::{self, Haystack, Occurrence},
    reading::Reading,
    verdict::{Marks, Outcome, Refusal},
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
}
