//! Searches one start for the values in play.

mod changed;

pub(crate) use changed::Clues;

use super::{
    align::{self, ByteSet, Owned},
    index::{Entry, Index, Match, letterless_key},
};
use crate::{
    Span, Start, Value,
    occurrence::{Fit, Occurrence},
};
use std::{cmp::Reverse, sync::Arc};

/// The steps of matching that one start may take. A byte that is compared is one step.
const BUDGET: usize = 256 << 20;
/// What one match costs, before any byte of it is compared.
const STEPS_A_MATCH: usize = 64;
/// Where a value fits at more shifts than this that overlap, the whole stretch is taken for the caller's.
const MOST_SHIFTS: usize = 16;

/// This value matches in so many places that the search was given up.
pub(crate) struct TooRepetitive(pub Arc<Value>);

/// The skeleton of a start, with each letter's position.
struct View {
    letters: Vec<u8>,
    at: Vec<u32>,
}

impl View {
    /// With `unescaped`, the letters of `\n` and `\u00e9` are not part of the skeleton.
    fn new(bytes: &[u8], unescaped: bool) -> Self {
        let mut view = Self { letters: Vec::with_capacity(bytes.len()), at: Vec::with_capacity(bytes.len()) };
        let mut at = 0;
        while let Some(rest @ [byte, ..]) = bytes.get(at..) {
            if byte.is_ascii_alphanumeric() {
                view.letters.push(byte.to_ascii_lowercase());
                view.at.push(at as u32);
            }
            at += if unescaped && *byte == b'\\' { align::escape_length(rest) } else { 1 };
        }
        view
    }

    /// Where some letters stand in the start.
    fn span_of(&self, letters: Span) -> Span {
        let position = |index: usize| self.at.get(index).map_or(0, |&at| at as usize);
        position(letters.start)..position(letters.end - 1) + 1
    }
}

/// A start, prepared for searching, and what has been found in it.
pub(crate) struct Haystack<'a> {
    start: &'a Start,
    views: Vec<View>,
    budget: usize,
    /// Stretches that a value in flight explains, in order. Nothing else is searched for deep inside them.
    explained: Vec<Span>,
    found: Vec<Occurrence>,
}

fn spend(budget: &mut usize, steps: usize, value: &Arc<Value>) -> Result<(), TooRepetitive> {
    *budget = budget.checked_sub(steps).ok_or_else(|| TooRepetitive(value.clone()))?;
    Ok(())
}

fn is_deep_inside(stretches: &[Span], span: &Span) -> bool {
    let before = stretches.partition_point(|stretch| stretch.start < span.start);
    let nearest = before.checked_sub(1).and_then(|index| stretches.get(index));
    nearest.is_some_and(|stretch| span.end < stretch.end)
}

impl<'a> Haystack<'a> {
    pub fn new(start: &'a Start) -> Self {
        let mut views = vec![View::new(start.bytes(), false)];
        if start.bytes().contains(&b'\\') {
            let unescaped = View::new(start.bytes(), true);
            if views.iter().all(|plain| plain.letters.len() > unescaped.letters.len()) {
                views.insert(0, unescaped);
            }
        }
        Self { start, views, budget: BUDGET, explained: Vec::new(), found: Vec::new() }
    }

    /// Finds every occurrence of those values in `index` that are `in_play`.
    pub fn search(&mut self, index: &Index, in_play: impl Fn(&Value) -> bool) -> Result<(), TooRepetitive> {
        let Self { start, views, budget, explained, found } = self;
        for view in views.iter() {
            let wanted = |letters| !is_deep_inside(explained, &view.span_of(letters));
            let matches = index.lettered.scan(&view.letters, wanted, |e| spend(budget, STEPS_A_MATCH, &e.value))?;
            let length = |found: &Match| index.lettered.entry(found.entry).map_or(0, |entry| entry.length as u32);
            for run in matches.chunk_by(|a, b| a.entry == b.entry && b.at < a.at + length(a)) {
                let entry = run.first().and_then(|first| index.lettered.entry(first.entry));
                let Some(entry) = entry.filter(|entry| in_play(&entry.value)) else { continue };
                spend(budget, entry.text().len() * run.len().min(MOST_SHIFTS), &entry.value)?;
                add_run(start, view, entry, run, found);
            }
        }
        let wanted = |span| !is_deep_inside(explained, &span);
        for found_at in index.letterless.scan(start.bytes(), wanted, |e| spend(budget, STEPS_A_MATCH, &e.value))? {
            let entry = index.letterless.entry(found_at.entry).filter(|entry| in_play(&entry.value));
            let Some(entry) = entry else { continue };
            let span = found_at.at as usize..found_at.at as usize + entry.length;
            spend(budget, entry.length, &entry.value)?;
            if start.slice(span.clone()) == letterless_key(entry.text()).as_bytes() {
                found.push(Occurrence::verbatim(entry.value.clone(), with_line_breaks(start, span, entry.text())));
            }
        }
        Ok(())
    }

    /// Takes what has been found so far to explain the text that it covers.
    pub fn settle(&mut self) {
        let exact = self.found.iter().filter(|occurrence| occurrence.fit == Fit::Exact);
        let letters_of = |occurrence: &Occurrence| {
            let span = occurrence.span();
            let bytes = self.start.slice(span.clone());
            let first = bytes.iter().position(u8::is_ascii_alphanumeric)?;
            let last = bytes.iter().rposition(u8::is_ascii_alphanumeric)?;
            Some(span.start + first..span.start + last + 1)
        };
        self.explained = exact.filter_map(letters_of).collect();
        self.explained.sort_by_key(|span| (span.start, Reverse(span.end)));
        self.explained.dedup_by(|later, earlier| later.end <= earlier.end);
    }

    pub fn finish(self) -> Vec<Occurrence> {
        in_order(self.start, self.found)
    }
}

/// The matches by place and then longest first, without what two searches both found.
pub(crate) fn in_order(start: &Start, mut found: Vec<Occurrence>) -> Vec<Occurrence> {
    let words_end = start.words_end();
    found.retain(|occurrence| occurrence.span().end <= words_end || occurrence.span().start >= words_end);
    found.sort_by_key(|o| (Arc::as_ptr(&o.value), o.span().start, Reverse(o.span().end), o.fit));
    found.dedup_by(|later, earlier| repeats(start, later, earlier));
    found.sort_by_key(|o| (o.span().start, Reverse(o.span().end), Reverse(o.value.call)));
    found
}

/// Whether a match adds nothing to an earlier one. A value that was found in parts may hold a closer match between them.
fn repeats(start: &Start, later: &Occurrence, earlier: &Occurrence) -> bool {
    let span = later.span();
    if !Arc::ptr_eq(&later.value, &earlier.value) || span.end > earlier.span().end {
        return false;
    }
    let first_letter = start.slice(span.clone()).iter().position(u8::is_ascii_alphanumeric);
    first_letter.is_none_or(|letter| earlier.owns(span.start + letter))
}

/// The white space at each end of a text, as far out as its outermost line break.
pub(super) fn line_breaks_at_ends(text: &str) -> (&str, &str) {
    let leading = text.find('\n').and_then(|at| text.get(at..text.len() - text.trim_start().len()));
    let trailing = text.rfind('\n').and_then(|at| text.get(text.trim_end().len()..=at));
    (leading.unwrap_or_default(), trailing.unwrap_or_default())
}

/// The place of a trimmed text, with the line breaks at its ends where the start has them too.
fn with_line_breaks(start: &Start, span: Span, text: &str) -> Span {
    let (leading, trailing) = line_breaks_at_ends(text);
    let before = length_of(leading.bytes().rev(), start.slice(0..span.start).iter().rev());
    let after = length_of(trailing.bytes(), start.bytes().iter().skip(span.end));
    span.start - before.unwrap_or(0)..span.end + after.unwrap_or(0)
}

/// How many bytes of `found` spell some white space, if they do. A server may have escaped its blanks.
fn length_of<'a>(white_space: impl Iterator<Item = u8>, found: impl Iterator<Item = &'a u8>) -> Option<usize> {
    let mut unescaped = found.enumerate().filter(|(_, byte)| **byte != b'\\');
    let mut length = 0;
    for expected in white_space {
        length = unescaped.next().filter(|(_, byte)| **byte == expected)?.0 + 1;
    }
    Some(length)
}

/// Adds the occurrences for matches of one entry that overlap each other.
fn add_run(start: &Start, view: &View, entry: &Entry, run: &[Match], found: &mut Vec<Occurrence>) {
    let aligned = |found_at: &Match| {
        let (owned, fit) = align::align(entry.text(), start.bytes(), view.at.get(found_at.at as usize..)?)?;
        Some(Occurrence { value: entry.value.clone(), owned, fit: if entry.is_whole() { fit } else { Fit::Partial } })
    };
    let (Some(first), Some(last)) = (run.first(), run.last()) else { return };
    if run.len() <= MOST_SHIFTS {
        return found.extend(run.iter().filter_map(aligned));
    }
    found.extend([first, last].into_iter().filter_map(aligned));
    let present = ByteSet::of(entry.text().bytes().chain([0]));
    let stretch = view.span_of(first.at as usize..last.at as usize + entry.length);
    let mut owned = Owned::default();
    for (at, &byte) in stretch.clone().zip(start.slice(stretch)) {
        if byte.is_ascii_alphanumeric() || present.has(byte) {
            owned.add(at, byte);
        }
    }
    found.push(Occurrence { value: entry.value.clone(), owned: owned.spans, fit: Fit::Run });
}
