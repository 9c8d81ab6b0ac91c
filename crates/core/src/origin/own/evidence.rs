//! Weighs all the evidence on the matches in one start.

use super::{
    History, ServerText,
    fragment::{self, Whereabouts},
    idiom,
    neighbours::Neighbours,
};
use crate::{
    CallId, Fit, Occurrence, Span, Value,
    breach::{Act, Breach, Places},
};
use rustc_hash::FxHashSet;
use std::{cell::Cell, sync::Arc};

/// For how many matches in one start the history and the server's code are searched. Any further ones are the caller's.
const MOST_LOOKUPS: usize = 64;

/// A command with more breaches than this is not looked for word by word.
const MOST_WORDS: usize = 32;

/// What is known of the server, apart from the start that is being judged.
pub(crate) trait Server {
    fn history(&self) -> &History;

    fn text(&self) -> Option<&ServerText>;

    fn is_in_flight(&self, call: CallId) -> bool;

    /// Each call in flight, with its tool.
    fn calls(&self) -> Vec<(CallId, Arc<str>)>;

    /// Whether the start above this one had the value as data.
    fn has_vetted(&self, value: &Arc<Value>) -> bool;
}

/// A match that holds all the bytes of another, and is itself no coincidence.
#[derive(Clone, Copy)]
pub(crate) struct Outer<'a> {
    pub occurrence: &'a Occurrence,
    /// It is syntax by design.
    pub is_meant: bool,
}

/// Who wrote the bytes of some breaches.
pub(crate) enum Author {
    /// The caller wrote those of these.
    Caller(Vec<Breach>),
    /// Nothing but chance speaks for the caller.
    Unlikely,
    /// The server is known to have the text itself.
    Server,
}

pub(crate) struct Evidence<'a> {
    places: &'a Places<'a>,
    server: &'a dyn Server,
    neighbours: Neighbours,
    lookups: Cell<usize>,
}

impl<'a> Evidence<'a> {
    /// `occurrences` are by place and then longest first, and each has its list of `breaches`.
    pub fn new(
        places: &'a Places<'a>,
        server: &'a dyn Server,
        occurrences: &[Occurrence],
        breaches: &[Vec<Breach>],
    ) -> Self {
        let neighbours = Neighbours::of(places, occurrences, breaches, |call| server.is_in_flight(call));
        Self { places, server, neighbours, lookups: Cell::new(0) }
    }

    /// The number of an earlier match that holds all the bytes of this one.
    pub fn outer(&self, index: usize) -> Option<usize> {
        self.neighbours.outer(index)
    }

    /// Whether another value answers for a match's bytes.
    pub fn is_part_of_another(&self, inner: &Occurrence, outer: Option<Outer>) -> bool {
        if !self.server.is_in_flight(inner.value.call) {
            return outer.is_some() || self.neighbours.is_within_data(&inner.span());
        }
        // A command by design does not answer for another parameter, which may be the one that the server really used.
        outer.is_some_and(|outer| !outer.is_meant && outer.occurrence.span() != inner.span())
    }

    /// Whether a match is all of a value, and more than a sign or a repeat of what its tool has written there before.
    pub fn is_surely_callers(&self, occurrence: &Occurrence) -> bool {
        let (history, tool) = (self.server.history(), &occurrence.value.tool);
        let has_a_word = occurrence.value.text.contains(char::is_alphanumeric);
        occurrence.fit == Fit::Exact && has_a_word && !history.is_own(tool, self.places.start, &occurrence.span(), 1)
    }

    pub fn author(&self, occurrence: &Occurrence, outer: Option<Outer>, mut breaches: Vec<Breach>) -> Author {
        breaches.retain(|breach| !idiom::is_idiom(self.places, occurrence, breach));
        let is_stored = !self.server.is_in_flight(occurrence.value.call);
        let is_vetted = self.server.has_vetted(&occurrence.value);
        let outer = outer.map(|outer| outer.occurrence);
        let known = self.neighbours.whereabouts(self.places, occurrence, outer, is_stored, is_vetted);
        let is_fragment = fragment::is_fragment(self.places, occurrence, known, &breaches);
        if breaches.is_empty() || (is_fragment && !self.names_a_foreign_program(occurrence, &breaches)) {
            return Author::Unlikely;
        }
        self.lookups.set(self.lookups.get() + 1);
        let may_look = self.lookups.get() <= MOST_LOOKUPS;
        if may_look
            && (self.was_written_before(occurrence, is_stored) || self.is_in_the_code(occurrence, known, &breaches))
        {
            return Author::Server;
        }
        Author::Caller(breaches)
    }

    /// Whether a value that is also data here names a program of which the server's code knows nothing, as in
    /// `which VALUE && VALUE`. That is no chance.
    fn names_a_foreign_program(&self, occurrence: &Occurrence, breaches: &[Breach]) -> bool {
        let value = &occurrence.value;
        let is_used_twice = self.server.is_in_flight(value.call) && self.neighbours.is_used_as_data(value);
        if !is_used_twice || occurrence.fit != Fit::Exact || self.server.has_vetted(value) {
            return false;
        }
        // A name at the end of the server's own path, such as its interpreter's, need not be in its code.
        let is_foreign = |breach: &Breach| {
            let Some(word) = self.places.command(breach.command).and_then(|command| command.words.first()) else {
                return false;
            };
            let name = String::from_utf8_lossy(self.places.start.slice(breach.span.clone()));
            let is_as_sent = occurrence.covers(&word.text.span()) && value.text.trim().ends_with(&*name);
            is_as_sent && self.server.text().is_some_and(|text| !text.is_empty() && !text.mentions(&name))
        };
        breaches.iter().find(|breach| breach.act == Act::Program).is_some_and(is_foreign)
    }

    /// Whether a tool that may have caused this start put the text there before any caller sent it.
    fn was_written_before(&self, occurrence: &Occurrence, is_stored: bool) -> bool {
        let outside_any_call: Arc<str> = "".into();
        let mut tools = FxHashSet::from_iter([outside_any_call]);
        for (call, tool) in self.server.calls() {
            if is_stored || call == occurrence.value.call || self.neighbours.has_data_of(call) {
                tools.insert(tool);
            }
        }
        let count = self.neighbours.times_as_syntax(&occurrence.value);
        tools.iter().any(|tool| self.server.history().is_own(tool, self.places.start, &occurrence.span(), count))
    }

    fn is_in_the_code(&self, occurrence: &Occurrence, known: Whereabouts, breaches: &[Breach]) -> bool {
        // The code accounts for one copy of some words. A second is the caller's.
        let has_words = !occurrence.value.text.trim().is_empty();
        if has_words && self.neighbours.times_as_syntax(&occurrence.value) > 1 {
            return false;
        }
        let Some(text) = self.server.text() else { return false };
        let (start, span) = (self.places.start, occurrence.span());
        let went_elsewhere = known == Whereabouts::Elsewhere || self.neighbours.is_used_as_data(&occurrence.value);
        // A note about a query may well quote it. A server's whole commands are more often a list of forbidden ones.
        let is_code = breaches.iter().all(|breach| matches!(breach.act, Act::Code(_)));
        let may_be_quoted = known == Whereabouts::Stored && is_code;
        let is_whole_string = (went_elsewhere || may_be_quoted) && text.has_as_whole_string(start, &span);
        text.has(start, &span) || is_whole_string || self.repeats_a_template(text, occurrence, breaches)
    }

    /// Whether a stored value spells out a whole command that the server builds from parts: around the data of a call
    /// in flight, or from words that it adds one by one.
    fn repeats_a_template(&self, text: &ServerText, occurrence: &Occurrence, breaches: &[Breach]) -> bool {
        if self.server.is_in_flight(occurrence.value.call) || self.places.filled_slots(occurrence).is_empty() {
            return false;
        }
        let has_pieces = |spans: Vec<Span>| {
            let pieces: Vec<&[u8]> = spans.into_iter().map(|span| self.places.start.slice(span)).collect();
            pieces.len() > 1 && text.has_template(&pieces)
        };
        has_pieces(self.neighbours.around_data(&occurrence.span())) || has_pieces(self.words_of(breaches))
    }

    /// The word that each breach lies in.
    fn words_of(&self, breaches: &[Breach]) -> Vec<Span> {
        let bytes = self.places.start.bytes();
        let is_in_word = |byte: &&u8| !b"\0 \t\n'\"=".contains(byte);
        let word_of = |Breach { span, .. }: &Breach| {
            let before = self.places.start.slice(0..span.start).iter().rev().take_while(is_in_word).count();
            let after = bytes.iter().skip(span.end).take_while(is_in_word).count();
            span.start - before..span.end + after
        };
        let mut words: Vec<Span> = breaches.iter().take(MOST_WORDS + 1).map(word_of).collect();
        if words.len() > MOST_WORDS {
            return Vec::new();
        }
        words.dedup();
        words
    }
}
