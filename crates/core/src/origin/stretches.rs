//! Finds a value of which the server has used only a stretch: a file's stem, one field of some JSON, all but a prefix.
//!
//! There are too many ways to cut a value to try each. But a stretch can start a command only with an operator and the
//! word after it. So those of the start are looked for in the value, and each find is followed in both directions.
//!
//! Scripts and manuals are full of stretches such as `&& npm test`, which a server's own script has too. So one counts
//! only if its command has a word that the server's code lacks.

use super::{ServerText, TooRepetitive};
use crate::{
    Fit, Occurrence, Span, Start, Surroundings, Value,
    occurrence::CallerBytes,
    reading::{Meaning, Reading},
    shell::Syntax,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// The last byte of each operator, substitution and redirection that leads to a word.
const OPENERS: &[u8] = b";&|\n`(>";
/// How many bytes may be compared for one start.
const BUDGET: usize = 64 << 20;
const STEPS_A_FIND: usize = 16;
/// How many words are looked for in the server's code. Any further ones count as missing there.
const MOST_WORDS: usize = 256;

pub(crate) fn has_opener(text: &[u8]) -> bool {
    text.iter().any(|byte| OPENERS.contains(byte))
}

/// An opener, up to the end of the first letters after it.
fn seed_at(text: &[u8], opener: usize) -> Option<&[u8]> {
    let rest = text.get(opener + 1..)?;
    let gap = rest.iter().take_while(|byte| !byte.is_ascii_alphanumeric() && !OPENERS.contains(byte)).count();
    let letters = rest.iter().skip(gap).take_while(|byte| byte.is_ascii_alphanumeric()).count();
    text.get(opener..opener + 1 + gap + letters).filter(|_| letters > 0)
}

fn common_length<'a>(one: impl Iterator<Item = &'a u8>, other: impl Iterator<Item = &'a u8>) -> usize {
    one.zip(other).take_while(|(a, b)| a.eq_ignore_ascii_case(b)).count()
}

/// Whether a server may have cut a value between these two. Texts that only begin alike part in the middle of a word, or
/// where the next word or option begins.
fn is_a_cut(stretch: &[u8], rest: &[u8]) -> bool {
    let is_sign = |byte: &u8| byte.is_ascii_punctuation() || *byte == b'\n';
    let ends_with_sign = stretch.last().is_some_and(|byte| is_sign(byte) && *byte != b'-');
    ends_with_sign || rest.iter().find(|byte| !b" \t".contains(byte)).is_none_or(is_sign)
}

/// Any line of a document can equal a line of the server's script. `before` is all of the value before the line break,
/// and `shared` is the end of that which the start has too.
fn is_only_a_line(before: &[u8], shared: &[u8]) -> bool {
    let follows_a_cut = before.trim_ascii_end().last().is_none_or(|byte| b"/,=@".contains(byte));
    !shared.iter().any(u8::is_ascii_alphanumeric) && !follows_a_cut && before.iter().rev().any(|&byte| byte == b'\n')
}

struct Search<'a> {
    start: &'a [u8],
    /// The positions of the start's openers, by their seed in lower case.
    openers: FxHashMap<Vec<u8>, Vec<usize>>,
    /// The bytes of the values that were found whole.
    explained: CallerBytes,
    /// The words that the server's code was found to have.
    own_words: FxHashSet<&'a [u8]>,
    budget: usize,
}

impl Search<'_> {
    /// Whether a span has a word that neither the server's code nor another value accounts for.
    fn has_foreign_word(&mut self, span: Span, code: &ServerText) -> bool {
        let mut at = span.start;
        for word in self.start.get(span).unwrap_or_default().split(|byte| !byte.is_ascii_alphanumeric()) {
            let is_known =
                word.iter().all(u8::is_ascii_digit) || self.explained.has(at) || self.own_words.contains(word);
            at += word.len() + 1;
            if is_known {
                continue;
            }
            if self.own_words.len() == MOST_WORDS || !code.mentions(&String::from_utf8_lossy(word)) {
                return true;
            }
            self.own_words.insert(word);
        }
        false
    }

    /// For each opener of the start, the longest stretch of `text` around it. `None` if the budget is spent.
    fn stretches_of(&mut self, text: &[u8]) -> Option<FxHashMap<usize, Span>> {
        let mut longest: FxHashMap<usize, Span> = FxHashMap::default();
        for (at, &byte) in text.iter().enumerate().filter(|(_, byte)| OPENERS.contains(byte)) {
            let openers = seed_at(text, at).and_then(|seed| self.openers.get(&seed.to_ascii_lowercase()));
            let (before, after) = text.split_at(at);
            for &opener in openers.into_iter().flatten() {
                let (start_before, start_after) = self.start.split_at(opener);
                let left = common_length(before.iter().rev(), start_before.iter().rev());
                let right = common_length(after.iter(), start_after.iter());
                self.budget = self.budget.checked_sub(STEPS_A_FIND + left + right)?;

                let (stretch, rest) = after.split_at(right);
                let is_chance = byte == b'\n' && is_only_a_line(before, before.get(at - left..)?);
                let is_longest = longest.get(&opener).is_none_or(|known| known.len() < left + right);
                if is_a_cut(stretch, rest) && !is_chance && is_longest {
                    longest.insert(opener, opener - left..opener + right);
                }
            }
        }
        Some(longest)
    }
}

/// The stretches of `values` that hold a shell's syntax, where nothing that was `found` whole accounts for that.
pub(crate) fn find(
    start: &Start,
    reading: &Reading,
    found: &[Occurrence],
    values: &[Arc<Value>],
    surroundings: &dyn Surroundings,
) -> Result<Vec<Occurrence>, TooRepetitive> {
    if values.is_empty() {
        return Ok(Vec::new());
    }
    let explained = CallerBytes::of(start.bytes().len(), found.iter().filter(|found| found.fit <= Fit::Altered));
    let mut openers: FxHashMap<Vec<u8>, Vec<usize>> = FxHashMap::default();
    for mark in &reading.marks {
        let Meaning::Shell(Syntax::Operator | Syntax::Substitution | Syntax::Redirection { .. }) = mark.meaning else {
            continue;
        };
        let opener = mark.span.end - 1;
        if let Some(seed) = seed_at(start.bytes(), opener).filter(|_| !explained.has(opener)) {
            openers.entry(seed.to_ascii_lowercase()).or_default().push(opener);
        }
    }
    if openers.is_empty() {
        return Ok(Vec::new());
    }
    let mut search =
        Search { start: start.bytes(), openers, explained, own_words: FxHashSet::default(), budget: BUDGET };
    let mut stretches = Vec::new();
    for value in values {
        for (opener, span) in search.stretches_of(value.text.as_bytes()).ok_or_else(|| TooRepetitive(value.clone()))? {
            let code = surroundings.server_text().filter(|code| !code.is_empty());
            if code.is_some_and(|code| search.has_foreign_word(opener..span.end, code)) {
                stretches.push(Occurrence { value: value.clone(), owned: vec![span], fit: Fit::Stretch });
            }
        }
    }
    Ok(stretches)
}
