//! Aligns a value's punctuation with a start's, around letters that already match.

use crate::{Span, occurrence::Fit, text::is_quoting, value::is_plain};

/// So many letters do not match by chance.
pub(super) const DISTINCTIVE: usize = 12;
/// A value that runs into other letters needs so many of its own to be taken at full weight.
const FEWEST_GLUED: usize = 6;

/// How a quote is written inside single quotes.
pub(super) const ESCAPED_QUOTE: &str = r"'\''";

/// White space, or the NUL between two words.
fn is_break(byte: u8) -> bool {
    byte == 0 || byte.is_ascii_whitespace()
}

/// Punctuation that no quoting or splitting removes.
fn is_lasting(byte: u8) -> bool {
    byte.is_ascii_punctuation() && !is_quoting(byte)
}

/// A byte that ends or redirects a command.
fn is_operator(byte: u8) -> bool {
    b"\n;&|<>`".contains(&byte)
}

/// The length of the escape that starts `text`, as JSON, Python and `printf %q` write them.
pub(super) fn escape_length(text: &[u8]) -> usize {
    let is_hex = |count: usize| text.get(2..2 + count).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit));
    match text.get(1) {
        Some(b'U') if is_hex(8) => 10,
        Some(b'u') if is_hex(4) => 6,
        Some(b'x') if is_hex(2) => 4,
        Some(b'\\' | b'n' | b't' | b'r' | b'f' | b'b' | b'v') => 2,
        _ => 1,
    }
}

/// The bytes that occur in some text.
pub(super) struct ByteSet([u128; 2]);

impl ByteSet {
    pub fn of(bytes: impl IntoIterator<Item = u8>) -> Self {
        let (mut ascii, mut high) = (0, 0);
        for byte in bytes {
            *(if byte.is_ascii() { &mut ascii } else { &mut high }) |= 1 << (byte & 127);
        }
        Self([ascii, high])
    }

    pub fn has(&self, byte: u8) -> bool {
        let [ascii, high] = self.0;
        (if byte.is_ascii() { ascii } else { high }) >> (byte & 127) & 1 == 1
    }
}

/// The positions in a start that are a value's, gathered from left to right.
#[derive(Default)]
pub(super) struct Owned {
    pub spans: Vec<Span>,
    lasting: usize,
    operators: usize,
    /// An operator that the value lacks stands between two of its letters.
    is_cut: bool,
}

impl Owned {
    pub fn add(&mut self, at: usize, byte: u8) {
        self.lasting += usize::from(is_lasting(byte));
        self.operators += usize::from(is_operator(byte));
        match self.spans.last_mut() {
            Some(last) if last.end == at => last.end += 1,
            _ => self.spans.push(at..at + 1),
        }
    }
}

struct Alignment<'a> {
    raw: &'a [u8],
    owned: Owned,
}

impl Alignment<'_> {
    fn byte(&self, at: usize) -> u8 {
        self.raw.get(at).copied().unwrap_or(0)
    }

    /// Whether this is the letter of `\n` or its kin.
    fn is_escaped(&self, at: usize) -> bool {
        at > 0 && self.byte(at - 1) == b'\\' && b"ntr".contains(&self.byte(at))
    }

    fn is_letter(&self, at: usize) -> bool {
        self.byte(at).is_ascii_alphanumeric() && !self.is_escaped(at)
    }

    /// Whether `at` is in the rest of an escaped quote that begins at `quote`.
    fn goes_on_escaping(&self, quote: usize, at: usize) -> bool {
        let span = quote..quote + ESCAPED_QUOTE.len();
        span.contains(&at) && self.raw.get(span) == Some(ESCAPED_QUOTE.as_bytes())
    }

    /// Walks `outwards` from the value's first or last letter, and gives the positions that are its `edge`.
    fn edge(&self, edge: &[u8], outwards: impl Iterator<Item = usize>) -> Vec<usize> {
        // A server that escapes a quote adds others around it.
        let has_quotes = edge.iter().copied().any(is_quoting);
        let blank_from = edge.trim_ascii_end().len();
        let (mut used, mut owned) = (0, Vec::new());
        for at in outwards {
            let (byte, rest) = (self.byte(at), edge.get(used..).unwrap_or_default());
            // A server that splits a list puts a blank where its comma was.
            let is_blank = is_break(byte) && byte != b'\n';
            let is_same = |own: &u8| *own == byte || (is_blank && (is_break(*own) || *own == b','));
            let is_added = is_quoting(byte) && !rest.first().is_some_and(is_same);
            let is_over = used >= blank_from && !owned.last().is_some_and(|&quote| self.goes_on_escaping(quote, at));
            if is_added && (is_over || !(has_quotes || byte == b'\\')) {
                break;
            }
            if is_added || (self.is_escaped(at) && !rest.is_empty()) {
                continue;
            }
            // What the search passes over is what the server stripped.
            let Some(stripped) = rest.iter().position(is_same) else { break };
            used += stripped + 1;
            owned.push(at);
        }
        // White space at the ends is trimmed as often as not. Only a line break there could matter.
        while owned.pop_if(|at| is_break(self.byte(*at)) && self.byte(*at) != b'\n').is_some() {}
        owned
    }

    fn own(&mut self, positions: impl IntoIterator<Item = usize>) {
        for at in positions {
            self.owned.add(at, self.byte(at));
        }
    }

    /// Owns what stands between two letters, where the value has `own`. `None` if the two cannot be the same text.
    fn own_gap(&mut self, own: &[u8], gap: Span) -> Option<()> {
        let found = self.raw.get(gap.clone())?;
        let is_one_word = own.iter().all(|byte| b"-_.".contains(byte));
        let is_split = is_one_word && found.iter().copied().any(is_break);
        let is_interrupted = own.is_empty() && !found.iter().copied().all(is_quoting);
        if is_split || is_interrupted {
            return None;
        }
        let present = ByteSet::of(own.iter().copied().chain([0]));
        self.owned.is_cut |= found.iter().any(|&byte| is_operator(byte) && !present.has(byte));
        self.own(gap.zip(found).filter(|(_, byte)| present.has(**byte)).map(|(at, _)| at));
        Some(())
    }
}

/// The caller's bytes in `raw`, given the positions of its letters from the value's first one on. `None` if the letters
/// are only a stray fragment of other text.
pub(super) fn align(value: &str, raw: &[u8], places: &[u32]) -> Option<(Vec<Span>, Fit)> {
    let text = value.as_bytes();
    let letters = text.iter().enumerate().filter(|(_, byte)| byte.is_ascii_alphanumeric());
    let mut alignment = Alignment { raw, owned: Owned::default() };
    let (mut previous, mut count) = (None::<(usize, usize)>, 0);
    for (index, letter) in letters {
        let at = *places.get(count)? as usize;
        if !alignment.byte(at).eq_ignore_ascii_case(letter) {
            return None;
        }
        match previous {
            None => {
                let before: Vec<u8> = text.iter().take(index).rev().copied().collect();
                let leading = alignment.edge(&before, (0..at).rev());
                alignment.own(leading.into_iter().rev());
            }
            Some((last, last_at)) if index > last + 1 || at > last_at + 1 => {
                alignment.own_gap(text.get(last + 1..index)?, last_at + 1..at)?;
            }
            Some(_) => {}
        }
        alignment.owned.add(at, *letter);
        (previous, count) = (Some((index, at)), count + 1);
    }
    let (first_at, (last, last_at)) = (*places.first()? as usize, previous?);
    let trailing = alignment.edge(text.get(last + 1..)?, last_at + 1..raw.len());
    alignment.own(trailing);

    let is_glued = (first_at > 0 && alignment.is_letter(first_at - 1)) || alignment.is_letter(last_at + 1);
    let fit = fit(value, &alignment.owned, count, is_glued)?;
    Some((alignment.owned.spans, fit))
}

/// `is_glued` if the value's letters run into others.
fn fit(value: &str, owned: &Owned, letters: usize, is_glued: bool) -> Option<Fit> {
    let is_exact = owned.lasting >= value.bytes().filter(|&byte| is_lasting(byte)).count();
    let is_word = is_plain(value.trim()) && owned.operators == 0;
    let is_short = letters < FEWEST_GLUED;
    let only_letters_left = !is_exact && owned.lasting + owned.operators == 0;
    if (only_letters_left && (is_word || letters < DISTINCTIVE)) || (is_glued && is_word && is_short) {
        return None;
    }
    if is_glued && owned.operators == 0 && (is_word || is_short || !is_exact) {
        return Some(Fit::Partial);
    }
    Some(if is_exact && !owned.is_cut { Fit::Exact } else { Fit::Altered })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The caller's bytes, where the value's first letter is at `from`.
    fn owned(value: &str, raw: &str, from: usize) -> Option<String> {
        let letters = raw.bytes().zip(0..).skip(from).filter(|(byte, _)| byte.is_ascii_alphanumeric());
        let places: Vec<u32> = letters.map(|(_, at)| at).collect();
        let (spans, _) = align(value, raw.as_bytes(), &places)?;
        Some(spans.into_iter().filter_map(|span| raw.get(span)).collect())
    }

    #[test]
    fn the_servers_quotes_and_operators_are_not_the_callers() {
        assert_eq!(owned("-a;", "ls '-a'; pwd", 4).as_deref(), Some("-a"));
    }

    #[test]
    fn line_breaks_at_the_ends_are_the_callers() {
        assert_eq!(owned("\n\n pwd\n", "ls \n\n pwd\n x", 6).as_deref(), Some("\n\n pwd\n"));
    }

    #[test]
    fn an_operator_after_a_comma_that_became_a_blank_is_the_callers() {
        assert_eq!(owned("true,;\t", "echo true ;\t x", 5).as_deref(), Some("true ;"));
    }

    #[test]
    fn a_word_inside_another_is_no_match() {
        assert_eq!(owned("log", "catalogue", 4), None);
    }
}
