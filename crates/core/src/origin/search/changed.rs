//! The slower searches, for a value that the server has escaped, split, stripped, folded or cut short.

use super::{Haystack, MOST_SHIFTS, TooRepetitive, spend, with_line_breaks};
use crate::{
    Value,
    occurrence::{Fit, Occurrence},
    origin::{
        align::{self, DISTINCTIVE, ESCAPED_QUOTE, Owned},
        index::{Table, letterless_key, skeleton},
        pieces,
    },
    text::is_quoting,
};
use rustc_hash::FxHashSet;
use std::{cell::LazyCell, sync::Arc};

/// What a server removes when it hopes to make a value safe for a shell.
const OPERATORS: [char; 3] = [';', '&', '|'];
/// Where a server may split a value, to put words of its own between the parts.
const SPLITS: [&[char]; 3] = [&[' ', '\t', '\n', '\r'], &[',', ';', '|'], &['/', ':']];
/// So many bytes are passed over in the time of one step.
const BYTES_A_STEP: usize = 32;

/// Each of these searches passes over the whole start for one value. So it is made only if the start has a clue:
/// some letters that the changed value must still have.
#[derive(Default)]
pub(crate) struct Clues {
    lettered: Table,
    letterless: Vec<Arc<Value>>,
}

/// A start with no backslashes, and where each of its bytes was.
struct Unescaped {
    bytes: Vec<u8>,
    places: Vec<usize>,
}

fn lettered_words<'a>(text: &'a str, separators: &'a [char]) -> impl Iterator<Item = &'a str> + Clone {
    text.split(separators).map(str::trim).filter(|word| skeleton(word).next().is_some())
}

/// What is left of a text once a server has split it at its commas, or taken its operators out.
fn rewritten(text: &str) -> impl Iterator<Item = String> {
    let split = text.contains(',').then(|| text.replace(',', " "));
    let stripped = text.contains(OPERATORS).then(|| text.replace(OPERATORS, ""));
    split.into_iter().chain(stripped)
}

impl Clues {
    pub fn add(&mut self, value: &Arc<Value>) {
        let text = value.text.as_str();
        if text.is_ascii() && (value.is_plain() || value.is_phrase()) {
            return;
        }
        let head = Vec::from_iter(skeleton(text).take(DISTINCTIVE));
        if head.is_empty() {
            return self.letterless.push(value.clone());
        }
        let mut add = |clue: &[u8]| self.lettered.insert(value, 0..text.len(), clue);
        if head.len() == DISTINCTIVE || rewritten(text).next().is_some() {
            add(&head);
        }
        let with_syntax = |separators| lettered_words(text, separators).find(|word| pieces::has_syntax(word));
        for word in SPLITS.into_iter().filter_map(with_syntax).chain(folded(text).as_deref()) {
            add(&Vec::from_iter(skeleton(word)));
        }
    }
}

impl Haystack<'_> {
    /// Tries the slower searches for each value that is `in_play`, and has not been found whole.
    pub fn search_changed(&mut self, clues: &Clues, in_play: impl Fn(&Value) -> bool) -> Result<(), TooRepetitive> {
        let whole = self.found.iter().filter(|occurrence| occurrence.fit <= Fit::Altered);
        let mut done: FxHashSet<_> = whole.map(|occurrence| Arc::as_ptr(&occurrence.value)).collect();
        let bytes = self.start.bytes();
        let steps = bytes.len() / BYTES_A_STEP;

        let has_escapes = bytes.contains(&b'\\');
        let unescaped = LazyCell::new(|| {
            let (places, bytes) = bytes.iter().enumerate().filter(|(_, byte)| **byte != b'\\').unzip();
            Unescaped { bytes, places }
        });
        for value in clues.letterless.iter().filter(|value| in_play(value)) {
            let is_found = done.contains(&Arc::as_ptr(value));
            // Mere punctuation can have been found whole by chance, in the server's quotes.
            if is_found && value.text.contains(char::is_alphanumeric) {
                continue;
            }
            spend(&mut self.budget, steps, value)?;
            if has_escapes {
                self.search_escaped(value, &unescaped);
                self.search_requoted(value);
            }
            if !is_found {
                self.search_letterless(value);
            }
        }

        let clued: Vec<_> = self.views.iter().flat_map(|view| clues.lettered.present_in(&view.letters)).collect();
        for value in clued.into_iter().map(|entry| &entry.value) {
            if !in_play(value) || !done.insert(Arc::as_ptr(value)) {
                continue;
            }
            spend(&mut self.budget, steps, value)?;
            let folded = folded(&value.text).and_then(|text| self.first(value, &text, 0));
            let changed = folded.or_else(|| self.in_order(value)).or_else(|| self.cut_short(value));
            self.found.extend(changed.or_else(|| self.stripped(value)));
        }
        Ok(())
    }

    /// A value with no letters, as it is once a server has put backslashes into it.
    fn search_escaped(&mut self, value: &Arc<Value>, Unescaped { bytes, places }: &Unescaped) {
        let key = letterless_key(&value.text).replace('\\', "");
        if key.len() < 2 {
            return;
        }
        // The true match can overlap one that takes in a quote of the server's.
        let (finder, mut from, mut count) = (memchr::memmem::Finder::new(&key), 0, 0);
        while let Some(skipped) = bytes.get(from..).and_then(|rest| finder.find(rest)) {
            let at = from + skipped;
            let (Some(&first), Some(&last)) = (places.get(at), places.get(at + key.len() - 1)) else { break };
            let span = first..last + 1;
            if span.len() > key.len() {
                self.found.push(Occurrence::verbatim(value.clone(), with_line_breaks(self.start, span, &value.text)));
            }
            // Only so many matches in a row may overlap, which keeps the search linear.
            count = if skipped < key.len() { count + 1 } else { 1 };
            from = if count < MOST_SHIFTS { at + 1 } else { at + key.len() };
        }
    }

    /// A value with no letters, as it is inside single quotes, where each quote of its own is escaped.
    fn search_requoted(&mut self, value: &Arc<Value>) {
        let key = letterless_key(&value.text);
        if !key.contains('\'') || key.bytes().all(is_quoting) {
            return;
        }
        let requoted = key.replace('\'', ESCAPED_QUOTE);
        for mut at in memchr::memmem::find_iter(self.start.bytes(), &requoted) {
            let mut owned = Owned::default();
            for byte in key.bytes() {
                let (before, length) = if byte == b'\'' { (2, ESCAPED_QUOTE.len()) } else { (0, 1) };
                owned.add(at + before, byte);
                at += length;
            }
            self.found.push(Occurrence { value: value.clone(), owned: owned.spans, fit: Fit::Exact });
        }
    }

    /// A value with no letters, as it is once a server has split it, or taken out its operators, quotes or line breaks.
    fn search_letterless(&mut self, value: &Arc<Value>) {
        let unquoted = ['"', '\''].map(|quote| value.text.replace(quote, ""));
        let on_one_line = value.text.split_whitespace().collect::<Vec<_>>().join(" ");
        for text in rewritten(&value.text).chain(unquoted).chain([on_one_line]) {
            let key = letterless_key(&text);
            if text == value.text || !text.contains(key) {
                continue;
            }
            for at in memchr::memmem::find_iter(self.start.bytes(), key) {
                let owned = vec![with_line_breaks(self.start, at..at + key.len(), &text)];
                self.found.push(Occurrence { value: value.clone(), owned, fit: Fit::Altered });
            }
        }
    }

    /// The first place at or after `from` where all of `text` stands.
    fn first(&self, value: &Arc<Value>, text: &str, from: usize) -> Option<Occurrence> {
        let key = Vec::from_iter(skeleton(text));
        self.views.iter().find_map(|view| {
            let skipped = view.at.partition_point(|&at| (at as usize) < from);
            memchr::memmem::find_iter(view.letters.get(skipped..)?, &key).find_map(|at| {
                let (owned, fit) = align::align(text, self.start.bytes(), view.at.get(skipped + at..)?)?;
                (fit == Fit::Exact).then(|| Occurrence { value: value.clone(), owned, fit })
            })
        })
    }

    /// The value's words in order, with the server's own between them.
    fn in_order(&self, value: &Arc<Value>) -> Option<Occurrence> {
        SPLITS.into_iter().find_map(|separators| {
            let words = lettered_words(&value.text, separators);
            if !words.clone().any(pieces::has_syntax) {
                return None;
            }
            let mut whole = Occurrence { value: value.clone(), owned: Vec::new(), fit: Fit::Exact };
            for word in words {
                whole.owned.extend(self.first(value, word, whole.span().end)?.owned);
            }
            Some(whole)
        })
    }

    /// A short value of which only words are left once it is rewritten. One word alone could be chance.
    fn stripped(&self, value: &Arc<Value>) -> Option<Occurrence> {
        if skeleton(&value.text).nth(DISTINCTIVE).is_some() {
            return None;
        }
        rewritten(&value.text).find_map(|text| {
            let words = Some(text.trim()).filter(|words| words.contains(char::is_whitespace))?;
            let at = memchr::memmem::find(self.start.bytes(), words.as_bytes())?;
            Some(Occurrence { fit: Fit::Altered, ..self.first(value, words, at)? })
        })
    }

    /// The beginning of a value that the server has cut short.
    fn cut_short(&self, value: &Arc<Value>) -> Option<Occurrence> {
        let head = Vec::from_iter(skeleton(&value.text).take(DISTINCTIVE));
        let view = self.views.first().filter(|_| head.len() == DISTINCTIVE)?;
        let at = memchr::memmem::find(&view.letters, &head)?;
        let same = skeleton(&value.text).zip(view.letters.get(at..)?).take_while(|(a, b)| a == *b).count();
        let mut letters = value.text.bytes().enumerate().filter(|(_, byte)| byte.is_ascii_alphanumeric());
        let (end, _) = letters.nth(same)?;
        let (owned, _) = align::align(value.text.get(..end)?, self.start.bytes(), view.at.get(at..)?)?;
        Some(Occurrence { value: value.clone(), owned, fit: Fit::Partial })
    }
}

/// The text with the few other letters replaced that become ASCII when their case changes, if it has any.
fn folded(text: &str) -> Option<String> {
    const LETTERS: [(char, &str); 6] =
        [('ı', "i"), ('İ', "i"), ('ſ', "s"), ('ß', "ss"), ('\u{212a}', "k"), ('ﬁ', "fi")];
    let has_one = !text.is_ascii() && LETTERS.iter().any(|(letter, _)| text.contains(*letter));
    has_one.then(|| LETTERS.iter().fold(text.to_owned(), |text, (letter, ascii)| text.replace(*letter, ascii)))
}
