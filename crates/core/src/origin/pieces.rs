//! The pieces into which a server may split a value.

use crate::Span;
use rustc_hash::FxHashSet;

/// The ways to split: where escapes or lines break the text, at either kind of list separator, at white space, as a path, and as a
/// URL's query.
const SEPARATORS: [fn(char) -> bool; 6] = [
    |c| c.is_control() || !c.is_ascii(),
    |c| matches!(c, ',' | '\n'),
    |c| matches!(c, ';' | '|'),
    |c| c.is_whitespace(),
    |c| matches!(c, '/' | ':'),
    |c| matches!(c, '?' | '&' | '=' | '#'),
];
/// What ends a prefix that a server may take off, such as `origin/`, `v=` or `main..`.
const JOINTS: [char; 7] = ['/', ':', '=', '?', '#', '@', '.'];
/// How many ends of one value are followed.
const MOST_TAILS: usize = 8;

/// Whether a piece could be syntax by itself.
pub(super) fn has_syntax(piece: &str) -> bool {
    piece.starts_with(['-', '@']) || piece.contains(['$', '`', '>', '<', '&', ';', '|'])
}

/// What is left of a line once a prefix is gone, where the syntax comes before the next joint.
fn tails(text: &str) -> impl Iterator<Item = &str> {
    let is_a_line = !text.trim().contains('\n');
    let tails = text.match_indices(JOINTS).take_while(move |_| is_a_line).filter_map(|(at, _)| text.get(at + 1..));
    tails.filter(|tail| tail.split(JOINTS).next().is_some_and(has_syntax)).take(MOST_TAILS)
}

/// Where each distinct piece of `text` lies, if it could be syntax and is not all of the text.
pub(super) fn of(text: &str) -> impl Iterator<Item = Span> {
    let mut seen = FxHashSet::from_iter([text.trim()]);
    let split = SEPARATORS.iter().flat_map(|separator| text.split(separator));
    let stem = text.rsplit_once('.').map(|(stem, _)| stem);
    let pieces = tails(text).chain(stem).chain(split).chain(text.split("..")).map(str::trim);
    let has_letters = |piece: &str| piece.bytes().filter(u8::is_ascii_alphanumeric).nth(1).is_some();
    let distinct = pieces.filter(move |piece| has_syntax(piece) && has_letters(piece) && seen.insert(piece));
    distinct.map(|piece| {
        let start = piece.as_ptr().addr() - text.as_ptr().addr();
        start..start + piece.len()
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_pieces_with_syntax_are_kept() {
        let text = "a,-v,b;c d";
        let pieces: Vec<&str> = super::of(text).filter_map(|span| text.get(span)).collect();
        assert_eq!(pieces, ["b;c d", "a,-v,b;c"]);
    }
}
