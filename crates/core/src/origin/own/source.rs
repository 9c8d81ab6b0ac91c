//! The server's own program text, as evidence of what it writes itself.
//!
//! The idea is Joza's (Naderi-Afooshteh and others, DSN 2015). Text counts only together with the word beside it, so a
//! caller cannot move one of the server's constants into another command.

use crate::{Span, Start, text::is_quoting};
use memchr::memmem;

/// How far a table's key may stand before the program that it names.
const KEY_DISTANCE: usize = 120;
/// How much code may stand between two parts of one command: a placeholder, or a condition and its other branch.
const LONGEST_HOLE: usize = 200;
/// How many places in the text are looked at for one question.
const MOST_PLACES: usize = 4096;

/// The files of a server's own code, without their comment lines, and with a line break for each `\n`.
#[derive(Debug, Default)]
pub struct ServerText(Vec<u8>);

/// How the text on one side of a match in the server's code compares with that side in the start.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Side {
    Differs,
    /// A string ends there, or has a placeholder.
    Open,
    Same,
}

/// What separates the words of a command, however a program spells it: `"a b"`, `["a", "b"]` or `"a" + " b"`.
fn is_filler(byte: u8) -> bool {
    is_quoting(byte) || b"\0 \t\r\n,[]+`".contains(&byte)
}

fn is_word_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-".contains(byte)
}

/// Compares two texts, each read away from the match. `placeholders` are how one begins in that direction.
fn side(start: impl Iterator<Item = u8>, code: impl Iterator<Item = u8> + Clone, placeholders: &[u8]) -> Side {
    let neighbour: Vec<u8> = start.skip_while(|&byte| is_filler(byte)).take_while(|&byte| !is_filler(byte)).collect();
    let mut written = code.clone().skip_while(|&byte| is_filler(byte));
    let first_written = written.clone().next();
    let is_same = !neighbour.is_empty() && neighbour.iter().all(|&byte| written.next() == Some(byte));
    if is_same && !written.next().as_ref().is_some_and(is_word_byte) {
        return Side::Same;
    }
    let ends_string = code.take_while(|&byte| is_filler(byte)).any(|byte| b"'\"`".contains(&byte));
    let is_placeholder = first_written.is_some_and(|byte| placeholders.contains(&byte));
    if ends_string || is_placeholder { Side::Open } else { Side::Differs }
}

/// If some text begins with a line break: the length of what lies `beyond` it, to the end of the next word.
fn word_beyond<'a>(text: impl Iterator<Item = &'a u8>, beyond: impl Iterator<Item = &'a u8> + Clone) -> Option<usize> {
    if !text.take_while(|&&byte| is_filler(byte)).any(|&byte| byte == b'\n') {
        return Some(0);
    }
    let gap = beyond.clone().position(|&byte| !is_filler(byte))?;
    Some(gap + beyond.skip(gap).take_while(|&&byte| !is_filler(byte)).count())
}

/// A line break is an operator, and can be compared only between two words. So a span takes in the word beyond one.
fn across_line_breaks(start: &Start, span: &Span) -> Option<Span> {
    let text = start.slice(span.clone());
    let before = word_beyond(text.iter(), start.slice(0..span.start).iter().rev())?;
    let after = word_beyond(text.iter().rev(), start.bytes().iter().skip(span.end))?;
    Some(span.start - before..span.end + after)
}

impl ServerText {
    pub fn add(&mut self, file: &[u8]) {
        for line in file.split_inclusive(|&byte| byte == b'\n') {
            let is_comment = [&b"#"[..], b"//", b"/*", b"* "].iter().any(|mark| line.trim_ascii().starts_with(mark));
            if !is_comment {
                self.0.extend(String::from_utf8_lossy(line).replace("\\n", "\n").bytes());
            }
        }
    }

    pub fn mentions(&self, text: &str) -> bool {
        memmem::find(&self.0, text.as_bytes()).is_some()
    }

    /// Whether no code could be read, as of a compiled server.
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the server's code has the text at `span` as the start has it.
    pub(crate) fn has(&self, start: &Start, span: &Span) -> bool {
        self.has_between(start, span, Side::Same)
    }

    /// Whether it has these several words with nothing of its own beside them. That is weaker evidence, which counts
    /// only for a value that is likely to have gone elsewhere.
    pub(crate) fn has_as_whole_string(&self, start: &Start, span: &Span) -> bool {
        let words = start.slice(span.clone()).split(|&byte| is_filler(byte)).filter(|word| !word.is_empty());
        words.count() > 1 && self.has_between(start, span, Side::Open)
    }

    /// Whether it has these pieces in this order, with room for a placeholder between each two.
    pub(crate) fn has_template(&self, pieces: &[&[u8]]) -> bool {
        let Some((first, rest)) = pieces.split_first() else { return false };
        let Some(first_word) = first.split(|&byte| is_filler(byte)).find(|word| !word.is_empty()) else { return false };
        let end_of_next =
            |from: usize, piece: &&[u8]| (from..from + LONGEST_HOLE).find_map(|at| self.end_of_words(piece, at));
        memmem::find_iter(&self.0, first_word).take(MOST_PLACES).any(|at| {
            let end_of_first = self.end_of_words(first, at);
            end_of_first.and_then(|end| rest.iter().try_fold(end, end_of_next)).is_some()
        })
    }

    /// Where `text` ends, if the code has it from `at` on, and not as a part of longer words.
    fn end_of_words(&self, text: &[u8], at: usize) -> Option<usize> {
        let is_inside_a_word =
            |at: usize| matches!(self.slice(at.wrapping_sub(1)..at + 1), [a, b] if is_word_byte(a) && is_word_byte(b));
        self.end_of(text, at).filter(|&end| !is_inside_a_word(at) && !is_inside_a_word(end))
    }

    /// `best` is how well one of the two sides must agree. The other must at least be open.
    fn has_between(&self, start: &Start, span: &Span, best: Side) -> bool {
        let Some(span) = across_line_breaks(start, span) else { return false };
        let text = start.slice(span.clone());
        let Some(first_word) = text.split(|&byte| is_filler(byte)).find(|word| !word.is_empty()) else { return false };
        let (before, after) = (start.slice(0..span.start), start.slice(span.end..start.bytes().len()));
        memmem::find_iter(&self.0, first_word).take(MOST_PLACES).any(|at| {
            let Some(end) = self.end_of(text, at) else { return false };
            let (code_before, code_after) = (self.slice(0..at), self.slice(end..self.0.len()));
            let left = side(before.iter().rev().copied(), code_before.iter().rev().copied(), b"}");
            let right = side(after.iter().copied(), code_after.iter().copied(), b"{$%");
            let is_beside_its_neighbour = left.min(right) >= Side::Open && left.max(right) >= best;
            is_beside_its_neighbour || (text == first_word && self.follows_its_key(at..end))
        })
    }

    fn slice(&self, span: Span) -> &[u8] {
        self.0.get(span).unwrap_or_default()
    }

    /// Where `text` ends, if the code has it from `at` on.
    fn end_of(&self, text: &[u8], mut at: usize) -> Option<usize> {
        let mut owes_line_break = false;
        for &byte in text {
            if is_filler(byte) {
                owes_line_break |= byte == b'\n';
                continue;
            }
            while let Some(&next) = self.0.get(at).filter(|&&next| is_filler(next)) {
                owes_line_break &= next != b'\n';
                at += 1;
            }
            if owes_line_break || self.0.get(at) != Some(&byte) {
                return None;
            }
            at += 1;
        }
        (!owes_line_break).then_some(at)
    }

    /// Whether the word at `span` begins a string that a table or a branch gives for the same word, as in
    /// `"isort": ["isort", "."]`.
    fn follows_its_key(&self, span: Span) -> bool {
        let word = self.slice(span.clone());
        let before = self.slice(span.start.saturating_sub(KEY_DISTANCE)..span.start);
        let begins_string = before.last().is_some_and(|byte| b"'\"`".contains(byte));
        let is_key = |at: usize| {
            let is_whole = !before.iter().take(at).next_back().is_some_and(is_word_byte);
            let next = before.iter().skip(at + word.len()).find(|byte| !b"'\" ".contains(byte));
            is_whole && next.is_some_and(|byte| b":=)".contains(byte))
        };
        begins_string && !self.0.get(span.end).is_some_and(is_word_byte) && memmem::find_iter(before, word).any(is_key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn has(code: &str, words: &[&str], text: &str) -> bool {
        let (mut server, start) = (ServerText::default(), Start::of_words(words));
        server.add(code.as_bytes());
        let at = memmem::rfind(start.bytes(), text.as_bytes()).unwrap_or_default();
        server.has(&start, &(at..at + text.len()))
    }

    #[test]
    fn a_fixed_command_is_the_servers() {
        assert!(has(r#"run("date > out.txt")"#, &["sh", "-c", "date > out.txt"], "> out.txt"));
        assert!(has(r#"run(["git", "push", "--force", remote])"#, &["git", "push", "--force", "origin"], "--force"));
    }

    #[test]
    fn the_same_text_in_another_command_is_not() {
        assert!(!has(r#"run("date > out.txt")"#, &["sh", "-c", "ls > out.txt"], "> out.txt"));
    }

    #[test]
    fn a_line_break_is_the_servers_between_two_of_its_words() {
        let words = ["sh", "-c", "cd src\nmake all"];
        assert!(has(r#"run("cd src\nmake all")"#, &words, "\n"));
        assert!(has(r#"run("cd src\nmake all")"#, &words, "src\n"));
        assert!(!has(r#"run("cd src make all")"#, &words, "\n"));
        assert!(!has(r#"run(f"cd src{value}make all")"#, &words, "\n"));
    }

    #[test]
    fn a_key_of_a_table_is_the_servers() {
        assert!(has(r#"STEPS = {"isort": ["isort"]}"#, &["isort", "src"], "isort"));
        assert!(!has(r#"BLOCKED = ["rm", "dd"]"#, &["rm", "src"], "rm"));
    }

    #[test]
    fn a_template_is_found_by_the_text_around_its_placeholders() {
        let mut server = ServerText::default();
        server.add(br#"run(f"SELECT * FROM {table} LIMIT 10")"#);
        assert!(server.has_template(&[b"SELECT * FROM ", b" LIMIT 10"]));
        assert!(!server.has_template(&[b"SELECT * FROM ", b"; LIMIT 10"]));
    }

    #[test]
    fn a_comment_is_no_evidence() {
        assert!(!has("# Never run `ls > out.txt`", &["sh", "-c", "ls > out.txt"], "> out.txt"));
    }
}
