//! What the other matches in a start say of each one.

use super::{fragment::Whereabouts, idiom::leads_to_nothing};
use crate::{
    CallId, Fit, Occurrence, Span, Value,
    breach::{Breach, Places},
    reading::{Mark, Meaning},
    shell::Syntax,
    value::Listing,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

#[derive(Default)]
pub(super) struct Neighbours {
    /// For each match, an earlier one that holds all its bytes.
    outer: Vec<Option<usize>>,
    /// Values that stand as data at a place that no other parameter can account for, each with whether it ends with a
    /// line break at such a place.
    accounted_for: FxHashMap<*const Value, bool>,
    /// Those, and the ones that share such a place only with a value of an earlier call.
    used_as_data: FxHashSet<*const Value>,
    times_as_syntax: FxHashMap<*const Value, usize>,
    calls_with_data: FxHashSet<CallId>,
    /// Where a value in flight that its tool's schema lists stands word for word, in its own case.
    unchanged: FxHashSet<Span>,
    /// Where values in flight stand as data, with the quotes around them, in order.
    quoted_data: Vec<Span>,
}

impl Neighbours {
    /// `occurrences` are by place and then longest first, and each has its list of `breaches`.
    pub fn of(
        places: &Places,
        occurrences: &[Occurrence],
        breaches: &[Vec<Breach>],
        is_in_flight: impl Fn(CallId) -> bool,
    ) -> Self {
        let mut neighbours = Self::default();
        let mut widest: Option<(usize, &Occurrence)> = None;
        for (index, (occurrence, breaches)) in occurrences.iter().zip(breaches).enumerate() {
            let (span, value) = (occurrence.span(), &occurrence.value);
            let outer = widest.filter(|(_, outer)| outer.covers(&span));
            if widest.is_none_or(|(_, widest)| span.end > widest.span().end) {
                widest = Some((index, occurrence));
            }
            neighbours.outer.push(outer.map(|(index, _)| index));

            if breaches.is_empty() && occurrence.fit == Fit::Exact && is_in_flight(value.call) {
                neighbours.quoted_data.push(places.with_quotes_around(&span));
            }
            if value.listing == Listing::Listed && is_in_flight(value.call) && is_unchanged(places, occurrence) {
                neighbours.unchanged.insert(span.clone());
            }
            let has_rival = has_rival(occurrence, &span, occurrences.iter().skip(index + 1), &is_in_flight);
            // A value with its percent signs decoded is the same value, wherever that went.
            let is_in_another = outer.is_some_and(|(_, outer)| !outer.value.has_place_of(value));
            let is_shared = is_in_another || has_rival;
            let is_contested = has_rival || outer.is_some_and(|(_, outer)| is_in_flight(outer.value.call));
            if breaches.is_empty() && occurrence.fit == Fit::Exact && !is_contested {
                neighbours.used_as_data.insert(Arc::as_ptr(value));
            }
            if !breaches.is_empty() {
                *neighbours.times_as_syntax.entry(Arc::as_ptr(value)).or_default() += usize::from(outer.is_none());
            } else if occurrence.fit == Fit::Exact && !is_shared && !holds_an_operator(places, occurrence) {
                *neighbours.accounted_for.entry(Arc::as_ptr(value)).or_default() |= ends_a_line(places, occurrence);
                neighbours.calls_with_data.insert(value.call);
            }
        }
        neighbours.quoted_data.sort_by_key(|span| span.start);
        neighbours.quoted_data.dedup_by(|later, earlier| later.end <= earlier.end);
        neighbours
    }

    /// Whether a span holds only the data of a value in flight, and the quotes that the server put around that.
    pub fn is_within_data(&self, span: &Span) -> bool {
        let before = self.quoted_data.partition_point(|data| data.start <= span.start);
        before.checked_sub(1).and_then(|index| self.quoted_data.get(index)).is_some_and(|data| span.end <= data.end)
    }

    /// What is left of a span without the data of values in flight.
    pub fn around_data(&self, span: &Span) -> Vec<Span> {
        let (mut pieces, mut from) = (Vec::new(), span.start);
        for data in self.quoted_data.iter().filter(|data| span.start <= data.start && data.end <= span.end) {
            pieces.push(from..data.start.max(from));
            from = data.end;
        }
        pieces.push(from..span.end);
        pieces
    }

    pub fn outer(&self, index: usize) -> Option<usize> {
        self.outer.get(index).copied().flatten()
    }

    pub fn times_as_syntax(&self, value: &Arc<Value>) -> usize {
        self.times_as_syntax.get(&Arc::as_ptr(value)).copied().unwrap_or_default().max(1)
    }

    pub fn is_used_as_data(&self, value: &Arc<Value>) -> bool {
        self.used_as_data.contains(&Arc::as_ptr(value))
    }

    pub fn has_data_of(&self, call: CallId) -> bool {
        self.calls_with_data.contains(&call)
    }

    /// `outer` is a match that holds this one and counts. A value `is_vetted` if the start above had it as data.
    pub fn whereabouts(
        &self,
        places: &Places,
        occurrence: &Occurrence,
        outer: Option<&Occurrence>,
        is_stored: bool,
        is_vetted: bool,
    ) -> Whereabouts {
        let value = &occurrence.value;
        let is_word_of =
            |outer: &Occurrence| outer.span() != occurrence.span() && outer.value.listing == Listing::Listed;
        let is_part = matches!(occurrence.fit, Fit::Partial | Fit::Stretch) || outer.is_some_and(is_word_of);
        // Such as the label `Cargo check`, beside the command `cargo check`.
        let is_paraphrase = value.is_phrase()
            && !value.is_plain()
            && !is_unchanged(places, occurrence)
            && self.unchanged.contains(&occurrence.span());
        // A line break at the end makes the next word a command. A place that lacks it does not account for that.
        let starts_a_command = ends_a_line(places, occurrence) && !leads_to_nothing(places, &occurrence.span());
        let accounted_for = self.accounted_for.get(&Arc::as_ptr(value));
        let is_data_elsewhere = is_vetted || accounted_for.is_some_and(|&has_break| has_break || !starts_a_command);
        if is_part || is_paraphrase || is_data_elsewhere || (is_stored && value.seen_as_data()) {
            return Whereabouts::Elsewhere;
        }
        if is_stored { Whereabouts::Stored } else { Whereabouts::Unknown }
    }
}

fn is_unchanged(places: &Places, occurrence: &Occurrence) -> bool {
    let is_in_word = |byte: &&u8| **byte != 0 && !byte.is_ascii_whitespace();
    let found = places.start.slice(occurrence.span()).iter().filter(is_in_word);
    found.eq(occurrence.value.text.as_bytes().iter().filter(is_in_word))
}

fn ends_a_line(places: &Places, occurrence: &Occurrence) -> bool {
    places.start.slice(occurrence.span()).ends_with(b"\n")
}

/// The line break that ends a script is no breach, but neither is it data.
fn holds_an_operator(places: &Places, occurrence: &Occurrence) -> bool {
    let is_operator = |mark: &&Mark| matches!(mark.meaning, Meaning::Shell(Syntax::Operator));
    places.touched(occurrence).iter().any(is_operator)
}

/// Whether another parameter in flight matches at the very same place.
fn has_rival<'a>(
    occurrence: &Occurrence,
    span: &Span,
    later: impl Iterator<Item = &'a Occurrence>,
    is_in_flight: impl Fn(CallId) -> bool,
) -> bool {
    let mut alike = later.take_while(|other| other.span() == *span);
    alike.any(|other| is_in_flight(other.value.call) && !other.value.has_sender_of(&occurrence.value))
}
