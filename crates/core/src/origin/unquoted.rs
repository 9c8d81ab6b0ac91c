//! Puts knowledge in place of a guess, for a value that comes through the shells' quote removal unchanged.
//!
//! Where a server escapes a quote it adds others around it, and a second shell multiplies them. An alignment can only
//! guess which are the caller's. With the removed ones taken out, the value simply stands there.

use crate::{Fit, Occurrence, Span, Start, Text, Value, reading::Reading};
use rustc_hash::{FxHashMap, FxHashSet};
use std::{cell::LazyCell, sync::Arc};

/// Each search passes over the whole start. Any further values keep their alignment.
const MOST_VALUES: usize = 256;

/// A start without the quotes and backslashes that its shells remove.
struct Unquoted<'a> {
    start: &'a Start,
    text: Text,
}

impl<'a> Unquoted<'a> {
    fn new(start: &'a Start, reading: &Reading) -> Self {
        let quotes = reading.quotes.iter().flat_map(|pair| [pair.open, pair.close]);
        let removed: FxHashSet<usize> = quotes.chain(reading.escapes.iter().copied()).collect();
        let mut text = Text::default();
        for (at, &byte) in start.bytes().iter().enumerate().filter(|(at, _)| !removed.contains(at)) {
            text.push(byte, at);
        }
        Self { start, text }
    }

    /// Each place where the value stands with something removed from inside it.
    fn occurrences(&self, value: &Arc<Value>) -> Vec<Occurrence> {
        let core = value.text.trim();
        let mut found = Vec::new();
        for at in memchr::memmem::find_iter(self.text.bytes(), core) {
            let range = self.with_line_breaks(at..at + core.len(), &value.text);
            let owned: Vec<Span> = self.text.runs_in(range).collect();
            if owned.len() > 1 {
                found.push(Occurrence { value: value.clone(), owned, fit: Fit::Exact });
            }
        }
        found
    }

    /// Adds the line breaks at the ends of `text`, unless the server has trimmed them.
    fn with_line_breaks(&self, mut core: Span, text: &str) -> Span {
        let (leading, trailing) = super::search::line_breaks_at_ends(text);
        let from = core.start.saturating_sub(leading.len());
        if self.text.bytes().get(from..core.start) == Some(leading.as_bytes()) && !self.lost_a_quote(from, core.start) {
            core.start = from;
        }
        let end = core.end + trailing.len();
        if self.text.bytes().get(core.end..end) == Some(trailing.as_bytes())
            && !self.lost_a_quote(core.end - 1, end - 1)
        {
            core.end = end;
        }
        core
    }

    /// Whether a quote stood between two bytes. A line break outside the server's quotes is the server's.
    fn lost_a_quote(&self, first: usize, last: usize) -> bool {
        let (from, to) = (self.text.position(first), self.text.position(last));
        self.start.slice(from + 1..to).iter().any(|byte| b"'\"".contains(byte))
    }
}

/// Whether any of some matches, which are in order, shares a byte with `span`.
fn overlaps(known: &[Occurrence], span: &Span) -> bool {
    let next = known.partition_point(|occurrence| occurrence.span().end <= span.start);
    known.get(next).is_some_and(|occurrence| occurrence.span().start < span.end)
}

/// Adds the matches that quote removal proves, and drops the guesses at the same places.
pub(crate) fn realign(start: &Start, reading: &Reading, found: &mut Vec<Occurrence>) {
    if reading.quotes.is_empty() && reading.escapes.is_empty() {
        return;
    }
    let unquoted = LazyCell::new(|| Unquoted::new(start, reading));
    let mut known: FxHashMap<*const Value, Vec<Occurrence>> = FxHashMap::default();
    for Occurrence { value, .. } in found.iter() {
        let needs_quoting = !value.is_plain() && !value.text.trim().is_empty();
        if needs_quoting && known.len() < MOST_VALUES {
            known.entry(Arc::as_ptr(value)).or_insert_with(|| unquoted.occurrences(value));
        }
    }
    found.retain(|guess| {
        let is_verbatim = start.slice(guess.span()).trim_ascii() == guess.value.text.trim().as_bytes();
        let is_replaced = known.get(&Arc::as_ptr(&guess.value)).is_some_and(|known| overlaps(known, &guess.span()));
        is_verbatim || guess.fit == Fit::Run || !is_replaced
    });
    found.extend(known.into_values().flatten());
}
