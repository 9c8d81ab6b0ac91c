//! What origin hands to the later steps: the places in a start where the bytes are a caller's.

use crate::{Span, Value};
use std::sync::Arc;

/// How closely a place in a start matches its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    /// The whole value. Only case, quotes and white space may differ.
    Exact,
    /// The whole value, less some punctuation, or with an operator of the server's inside it.
    Altered,
    /// One piece of the value, or a short value that runs into the letters beside it.
    Partial,
    /// Some stretch of the value with a shell's operator in it. It is not known where the rest went.
    Stretch,
    /// A long run of repeated text, in which the value fits at many shifts.
    Run,
}

/// One place where a value stands in a start.
#[derive(Clone, Debug)]
pub struct Occurrence {
    pub value: Arc<Value>,
    /// The bytes that are the caller's, in order. The server's quotes and separators lie between them.
    pub owned: Vec<Span>,
    pub fit: Fit,
}

impl Occurrence {
    /// A value that stands unchanged at `span`.
    pub fn verbatim(value: Arc<Value>, span: Span) -> Self {
        Self { value, owned: vec![span], fit: Fit::Exact }
    }

    pub fn span(&self) -> Span {
        let start = self.owned.first().map_or(0, |span| span.start);
        let end = self.owned.last().map_or(0, |span| span.end);
        start..end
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

/// Which bytes of a start are any caller's. Two values can make one piece of syntax between them.
#[derive(Debug, Default)]
pub struct CallerBytes(Vec<bool>);

impl CallerBytes {
    pub fn of<'a>(length: usize, occurrences: impl IntoIterator<Item = &'a Occurrence>) -> Self {
        let mut bytes = vec![false; length];
        for span in occurrences.into_iter().flat_map(|occurrence| &occurrence.owned) {
            bytes.get_mut(span.clone()).unwrap_or_default().fill(true);
        }
        Self(bytes)
    }

    pub fn remove(&mut self, occurrence: &Occurrence) {
        self.0.get_mut(occurrence.span()).unwrap_or_default().fill(false);
    }

    pub fn has(&self, position: usize) -> bool {
        self.0.get(position) == Some(&true)
    }

    pub fn touch(&self, span: &Span) -> bool {
        self.0.get(span.clone()).is_some_and(|bytes| bytes.contains(&true))
    }

    /// Whether `span` begins and ends with a caller's bytes.
    pub fn cover(&self, span: &Span) -> bool {
        !span.is_empty() && self.has(span.start) && self.has(span.end - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_servers_bytes_between_two_parts_are_not_owned() {
        let value = Arc::new(Value::text("a b", "v", 0, &"tool".into()));
        let occurrence = Occurrence { value, owned: vec![1..2, 5..6], fit: Fit::Exact };
        assert_eq!(occurrence.span(), 1..6);
        assert!(occurrence.covers(&(1..6)));
        assert!(!occurrence.touches(&(2..5)));
    }
}
