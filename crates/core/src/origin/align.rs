//! Aligns a value's punctuation with a start's, around letters that already match.

use crate::Span;

fn is_quoting(byte: u8) -> bool {
    matches!(byte, b'\'' | b'"' | b'\\')
}

/// White space, or the NUL between two words.
fn is_break(byte: u8) -> bool {
    byte == 0 || byte.is_ascii_whitespace()
}

/// Punctuation that no quoting or splitting removes.
fn is_lasting(byte: u8) -> bool {
    byte.is_ascii_punctuation() && !is_quoting(byte)
}

/// The length of the escape that starts `text`, as JSON, Python and `printf %q` write them.
pub(super) fn escape_length(text: &[u8]) -> usize {
    let hex = |count: usize| text.get(2..2 + count).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit));
    match text.get(1) {
        Some(b'u') if hex(4) => 6,
        Some(b'x') if hex(2) => 4,
        Some(b'\\' | b'n' | b't' | b'r' | b'f' | b'b' | b'v') => 2,
        _ => 1,
    }
}

#[derive(Default)]
struct Owned {
    spans: Vec<Span>,
    lasting: usize,
}

impl Owned {
    fn add(&mut self, at: usize, byte: u8) {
        self.lasting += usize::from(is_lasting(byte));
        match self.spans.last_mut() {
            Some(last) if last.end == at => last.end += 1,
            _ => self.spans.push(at..at + 1),
        }
    }
}

/// Walks outwards from the value's first or last letter, and gives the positions that are the value's `edge`.
fn edge(edge: &[u8], raw: impl Iterator<Item = (usize, u8, bool)>) -> Vec<(usize, u8)> {
    let (mut rest, mut owned) = (edge, Vec::new());
    for (at, byte, escaped) in raw {
        let same = |own: &u8| *own == byte || (is_break(byte) && byte != b'\n' && is_break(*own));
        if rest.is_empty() {
            break;
        } else if escaped || (is_quoting(byte) && !rest.first().is_some_and(same)) {
            continue;
        }
        let Some(skipped) = rest.iter().take(8).position(same).filter(|_| !byte.is_ascii_alphanumeric()) else { break };
        rest = rest.get(skipped + 1..).unwrap_or_default();
        owned.push((at, byte));
    }
    owned
}

/// The caller's bytes, and whether they are all of the value, given the positions in `raw` from its first letter on.
/// `None` if the letters are only a stray fragment of other text.
pub(super) fn align(value: &str, raw: &[u8], places: &[u32]) -> Option<(Vec<Span>, bool)> {
    let text = value.as_bytes();
    let mut letters = text.iter().enumerate().filter(|(_, byte)| byte.is_ascii_alphanumeric()).map(|(index, _)| index);
    let mut places = places.iter().map(|&at| at as usize);
    let (mut index, mut at) = (letters.next()?, places.next()?);
    let (first, mut count, mut syntax_inside) = (at, 1, false);
    let escaped =
        |at: usize| at > 0 && raw.get(at - 1) == Some(&b'\\') && raw.get(at).is_some_and(|b| b"ntr".contains(b));
    let located = |at: usize| (at, raw.get(at).copied().unwrap_or(0), escaped(at));

    // White space in front is trimmed as often as not. Only a line break there could matter.
    let blank = value.len() - value.trim_start().len();
    let from = text.iter().take(blank).rposition(|&byte| byte == b'\n').unwrap_or(blank);
    let before: Vec<u8> = text.get(from..index)?.iter().rev().copied().collect();
    let mut owned = Owned::default();
    let leading = edge(&before, (0..at).rev().map(located));
    let skip = leading.iter().rev().take_while(|(_, byte)| is_break(*byte) && *byte != b'\n').count();
    leading.into_iter().rev().skip(skip).for_each(|(at, byte)| owned.add(at, byte));
    owned.add(at, b'a');

    for next_index in letters {
        let next_at = places.next()?;
        if next_at > at + 1 || next_index > index + 1 {
            let (own, gap) = (text.get(index + 1..next_index)?, raw.get(at + 1..next_at)?);
            let joins = own.iter().all(|byte| b"-_.".contains(byte));
            if (own.is_empty() && !gap.iter().all(|&b| is_quoting(b))) || (joins && gap.iter().any(|&b| is_break(b))) {
                return None;
            }
            syntax_inside |= !own.iter().all(|byte| b"-_./".contains(byte));
            let mut present = [false; 256];
            own.iter().for_each(|&byte| present.get_mut(byte as usize).into_iter().for_each(|slot| *slot = true));
            for (offset, &byte) in gap.iter().enumerate() {
                if present.get(byte as usize) == Some(&true) || byte == 0 {
                    owned.add(at + 1 + offset, byte);
                }
            }
        }
        (index, at, count) = (next_index, next_at, count + 1);
        owned.add(at, b'a');
    }
    let mut trailing = edge(text.get(index + 1..)?, (at + 1..raw.len()).map(located));
    while trailing.pop_if(|(_, byte)| is_break(*byte)).is_some() {}
    trailing.into_iter().for_each(|(at, byte)| owned.add(at, byte));

    let lasting = text.iter().filter(|&&byte| is_lasting(byte)).count();
    let exact = owned.lasting >= lasting;
    let is_letter = |at: usize| raw.get(at).is_some_and(u8::is_ascii_alphanumeric) && !escaped(at);
    let glued = (first > 0 && is_letter(first - 1)) || is_letter(at + 1);
    let has_syntax = text.iter().any(|byte| is_lasting(*byte) && !b"-_./".contains(byte));
    let distinctive = (syntax_inside && (lasting > 0 || count >= 12)) || (has_syntax && count >= 6);
    let only_letters_left = !exact && owned.lasting == 0 && !(syntax_inside && count >= 12);
    (!only_letters_left && (!glued || (distinctive && (exact || count >= 12)))).then_some((owned.spans, exact))
}
