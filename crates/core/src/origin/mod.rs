//! Origin: which bytes of a start came from a caller.
//!
//! Servers trim, change case, split, join, strip characters, and quote well or badly. All of that leaves a value's
//! letters and digits in order, so those, its *skeleton*, are what is searched for. The punctuation between and
//! around them is then aligned with the value's own.

mod align;
mod index;

pub(crate) use index::Index;

use crate::{Span, Start, Value};
use std::sync::Arc;

/// One place where a value stands in a start.
#[derive(Clone, Debug)]
pub struct Occurrence {
    pub value: Arc<Value>,
    /// The bytes that are the caller's, in order. The server's quotes and separators lie between them.
    pub owned: Vec<Span>,
    /// None of the value's punctuation is missing, quotes aside.
    pub exact: bool,
}

impl Occurrence {
    pub fn span(&self) -> Span {
        self.owned.first().map_or(0, |span| span.start)..self.owned.last().map_or(0, |span| span.end)
    }

    /// The caller's parts of `span`.
    pub fn within(&self, span: &Span) -> impl Iterator<Item = Span> {
        let from = self.owned.partition_point(|owned| owned.end <= span.start);
        let parts = self.owned.iter().skip(from).take_while(|owned| owned.start < span.end);
        parts.map(|owned| owned.start.max(span.start)..owned.end.min(span.end))
    }

    pub fn touches(&self, span: &Span) -> bool {
        !span.is_empty() && self.within(span).next().is_some()
    }

    pub fn owns(&self, position: usize) -> bool {
        self.touches(&(position..position + 1))
    }

    /// Whether `span` begins and ends with the caller's bytes.
    pub fn covers(&self, span: &Span) -> bool {
        !span.is_empty() && self.owns(span.start) && self.owns(span.end - 1)
    }
}

/// Replaces the few other letters that become ASCII when their case changes.
fn folded(text: &str) -> std::borrow::Cow<'_, str> {
    const LETTERS: [(char, &str); 6] =
        [('ı', "i"), ('İ', "i"), ('ſ', "s"), ('ß', "ss"), ('\u{212a}', "k"), ('ﬁ', "fi")];
    if text.is_ascii() || !LETTERS.iter().any(|(letter, _)| text.contains(*letter)) {
        return text.into();
    }
    LETTERS.iter().fold(text.to_owned(), |text, (letter, ascii)| text.replace(*letter, ascii)).into()
}

pub(crate) fn skeleton_of(text: &str) -> Vec<u8> {
    text.bytes().filter(u8::is_ascii_alphanumeric).map(|byte| byte.to_ascii_lowercase()).collect()
}

/// The skeleton of a start, with each letter's position.
pub(crate) struct View {
    letters: Vec<u8>,
    at: Vec<u32>,
}

impl View {
    /// With `unescaped`, the letters of `\n` and `\u00e9` are not part of the skeleton.
    fn new(bytes: &[u8], unescaped: bool) -> Self {
        let (mut view, mut at) =
            (Self { letters: Vec::with_capacity(bytes.len()), at: Vec::with_capacity(bytes.len()) }, 0);
        while let Some(&byte) = bytes.get(at) {
            if byte.is_ascii_alphanumeric() {
                view.letters.push(byte.to_ascii_lowercase());
                view.at.push(at as u32);
            }
            at +=
                if unescaped && byte == b'\\' { align::escape_length(bytes.get(at..).unwrap_or_default()) } else { 1 };
        }
        view
    }
}

/// A start, prepared for searching.
pub(crate) struct Haystack<'a> {
    bytes: &'a [u8],
    words_end: usize,
    views: Vec<View>,
}

impl<'a> Haystack<'a> {
    pub fn new(start: &'a Start) -> Self {
        Self::of_bytes(start.bytes(), start.words_end())
    }

    pub fn of_bytes(bytes: &'a [u8], words_end: usize) -> Self {
        let mut views = vec![View::new(bytes, false)];
        if bytes.contains(&b'\\') {
            let unescaped = View::new(bytes, true);
            if views.iter().all(|plain| plain.letters.len() > unescaped.letters.len()) {
                views.insert(0, unescaped);
            }
        }
        Self { bytes, words_end, views }
    }

    /// Adds every occurrence of the values in `index`. The error is a value that matches in too many places to follow.
    pub fn search(&self, index: &Index, found: &mut Vec<Occurrence>) -> Result<(), Arc<Value>> {
        if index.is_empty() {
            return Ok(());
        }
        let from = found.len();
        for view in &self.views {
            let add = |value: &Arc<Value>, at| found.extend(self.occurrence(view, value, &value.text, at));
            index.scan(&view.letters, add).map_or(Ok(()), Err)?;
        }
        let matched: rustc_hash::FxHashSet<_> = found.iter().skip(from).map(|o| Arc::as_ptr(&o.value)).collect();
        for value in index.irregular().filter(|value| !matched.contains(&Arc::as_ptr(value))) {
            self.irregular(value, found);
        }
        Ok(())
    }

    /// Every occurrence of one value.
    pub fn search_one(&self, value: &Arc<Value>) -> Vec<Occurrence> {
        let mut found: Vec<_> = self.all(value, &value.text).collect();
        if found.is_empty() && Index::is_irregular(value) {
            self.irregular(value, &mut found);
        }
        dedupe(&mut found);
        found
    }

    fn all<'s>(&'s self, value: &'s Arc<Value>, text: &'s str) -> impl Iterator<Item = Occurrence> + 's {
        let skeleton = skeleton_of(text);
        self.views.iter().flat_map(move |view| {
            let places: Vec<_> = if skeleton.is_empty() {
                Vec::new()
            } else {
                memchr::memmem::find_iter(&view.letters, &skeleton).collect()
            };
            places.into_iter().filter_map(move |at| self.occurrence(view, value, text, at))
        })
    }

    fn occurrence(&self, view: &View, value: &Arc<Value>, text: &str, at: usize) -> Option<Occurrence> {
        let (owned, exact) = align::align(text.trim_end(), self.bytes, view.at.get(at..)?)?;
        let found = Occurrence { value: value.clone(), owned, exact };
        let span = found.span();
        (span.end <= self.words_end || span.start >= self.words_end).then_some(found)
    }

    /// Values that their skeleton does not find.
    fn irregular(&self, value: &Arc<Value>, found: &mut Vec<Occurrence>) {
        let text = value.text.trim();
        if value.skeleton().is_empty() {
            for (at, _) in memchr::memmem::find_iter(self.bytes, text.as_bytes()).zip(0..4096) {
                found.push(Occurrence {
                    value: value.clone(),
                    owned: std::iter::once(at..at + text.len()).collect(),
                    exact: true,
                });
            }
        }
        if let std::borrow::Cow::Owned(folded) = folded(text) {
            found.extend(self.all(value, &folded));
        }
        let separators: [&[char]; 3] = [&[' ', '\t', '\n', '\r'], &[',', ';', '|'], &['/', ':']];
        found.extend(separators.iter().find_map(|separators| self.in_order(value, separators)));
    }

    /// The value's words in order, with the server's own between them.
    fn in_order(&self, value: &Arc<Value>, separators: &[char]) -> Option<Occurrence> {
        let words = || {
            value.text.split(separators).map(str::trim).filter(|word| word.bytes().any(|b| b.is_ascii_alphanumeric()))
        };
        words().nth(1)?;
        let mut whole = Occurrence { value: value.clone(), owned: Vec::new(), exact: true };
        for word in words() {
            let end = whole.span().end;
            let next = self.all(value, word).find(|found| found.exact && found.span().start >= end)?;
            whole.owned.extend(next.owned);
        }
        Some(whole)
    }
}

/// Sorts by place, longest first, and drops what two views both found.
pub(crate) fn dedupe(found: &mut Vec<Occurrence>) {
    found.sort_by_key(|o| (Arc::as_ptr(&o.value), o.span().start, std::cmp::Reverse(o.span().end)));
    found
        .dedup_by(|later, earlier| Arc::ptr_eq(&later.value, &earlier.value) && later.span().end <= earlier.span().end);
    found.sort_by_key(|o| (o.span().start, std::cmp::Reverse(o.span().end), o.value.call));
}
