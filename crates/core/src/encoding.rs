//! Turns a saved file's bytes into text, and back into the same form.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

#[derive(Clone, Debug, thiserror::Error)]
#[error("it is not UTF-8, or UTF-16 with a byte-order mark (line {line}); save it as UTF-8")]
pub struct EncodingError {
    pub line: usize,
}

/// How a file was saved: the encoding that its byte-order mark named, if it had one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Saved(Option<&'static Encoding>);

pub fn decode(bytes: &[u8]) -> Result<(String, Saved), EncodingError> {
    let marked = Encoding::for_bom(bytes).map(|(encoding, _)| encoding);
    let (text, _, faulty) = UTF_8.decode(bytes);
    match text.find(|c| c == '\0' || (faulty && c == char::REPLACEMENT_CHARACTER)) {
        Some(at) => Err(EncodingError { line: position(&text, at).0 }),
        None => Ok((text.into_owned(), Saved(marked))),
    }
}

impl Saved {
    pub fn encode(self, text: &str) -> Vec<u8> {
        let units = || "\u{feff}".encode_utf16().chain(text.encode_utf16());
        match self.0 {
            None => text.into(),
            Some(encoding) if encoding == UTF_16LE => units().flat_map(u16::to_le_bytes).collect(),
            Some(encoding) if encoding == UTF_16BE => units().flat_map(u16::to_be_bytes).collect(),
            Some(_) => format!("\u{feff}{text}").into(),
        }
    }
}

/// The line and column of a byte offset, both from 1.
pub fn position(text: &str, offset: usize) -> (usize, usize) {
    let before = text.get(..text.floor_char_boundary(offset)).unwrap_or(text);
    let line = before.rsplit('\n').next().unwrap_or(before);
    (memchr::memchr_iter(b'\n', before.as_bytes()).count() + 1, line.chars().count() + 1)
}

/// For text that failed to parse: a likely cause that the parser's message does not name.
pub fn likely_cause(text: &str) -> Option<String> {
    if let Some(index) = text.lines().position(|line| line.starts_with("<<<<<<< ")) {
        return Some(format!("Line {} begins a merge conflict.", index + 1));
    }
    let line = text.lines().position(|line| line.contains(['\u{a0}', '\u{202f}', '\u{200b}']))? + 1;
    Some(format!("Line {line} has a no-break or zero-width space, as text that was copied from a page often does."))
}

/// Why a file of this format version cannot be read, if it cannot. One that states none is taken for the known one.
pub fn other_version(found: Option<u32>, known: u32) -> Option<String> {
    let found = found.filter(|&found| found != known)?;
    let advice = if found > known { "; upgrade argwall" } else { "" };
    Some(format!("it has format version {found}, and this argwall reads version {known}{advice}"))
}
