//! Reads an inline script far enough to find its literals. Everything outside them is code.

mod awk;
mod filter;
mod general;
mod powershell;
mod sed;
mod statements;

use crate::{Rule, Span, grammar::Language};

impl Language {
    /// The rule that a caller's code in this language breaks.
    pub(crate) fn rule(self) -> Rule {
        if matches!(self, Language::Cmd | Language::PowerShell) { Rule::Shell } else { Rule::Code }
    }

    /// Whether it can be told from a whole script that it neither runs, writes nor loads anything.
    pub(crate) fn is_judged_by_effect(self) -> bool {
        matches!(self, Language::Sed | Language::Awk | Language::Filter)
    }
}

#[derive(Default)]
pub(crate) struct Found {
    /// The insides of strings, patterns and comments, in order.
    pub data: Vec<Span>,
    /// A literal is not closed, so it is not known where any of them end.
    pub unclosed: bool,
    /// Where a whole statement may begin.
    pub beginnings: Vec<usize>,
    /// In a language that is judged by effect: what runs, writes or loads something, or cannot be told not to.
    pub acts: Vec<Span>,
}

impl Found {
    /// All that is not data, in a text of this length.
    pub fn code(&self, length: usize) -> impl Iterator<Item = Span> {
        let starts = [0].into_iter().chain(self.data.iter().map(|data| data.end));
        let ends = self.data.iter().map(|data| data.start).chain([length]);
        starts.zip(ends).map(|(start, end)| start..end)
    }
}

struct Lexer<'a> {
    text: &'a [u8],
    at: usize,
    found: Found,
}

/// The length of the interpolation at the start of some text, or 0.
type Interpolation = fn(&[u8]) -> usize;

const NONE: Interpolation = |_| 0;

/// The length of `opener` and all up to its closing bracket, if the text starts with it.
fn bracketed(text: &[u8], opener: &[u8]) -> usize {
    if !text.starts_with(opener) {
        return 0;
    }
    let mut depth = 0usize;
    let closes = |byte: &u8| {
        depth += usize::from(b"{([".contains(byte));
        depth = depth.saturating_sub(usize::from(b"})]".contains(byte)));
        depth == 0 && b"})]".contains(byte)
    };
    text.iter().position(closes).map_or(text.len(), |end| end + 1)
}

/// `$name`, `@name`, `${…}`, `@{…}` and `$(…)`.
fn variable(text: &[u8]) -> usize {
    match text {
        [sigil @ (b'$' | b'@'), open @ (b'{' | b'('), ..] => bracketed(text, &[*sigil, *open]),
        [b'$', next, ..] if next.is_ascii_alphabetic() || *next == b'_' => {
            let name = 1 + text.iter().skip(1).take_while(|b| b.is_ascii_alphanumeric() || **b == b'_').count();
            let rest = text.get(name..).unwrap_or_default();
            name + bracketed(rest, b"[") + bracketed(rest, b"{")
        }
        _ => 0,
    }
}

/// The same for Perl, where a name may also be a number or a sign, and a subscript after any name is evaluated.
fn perl_variable(text: &[u8]) -> usize {
    let [sigil @ (b'$' | b'@'), after @ ..] = text else { return 0 };
    // `$\` is a variable, so that backslash escapes nothing.
    if *sigil == b'$' && after.starts_with(b"\\") {
        return 2;
    }
    let word = after.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"_:#".contains(byte)).count();
    let is_sign = after.first().is_some_and(|byte| !b"\"/[{\\".contains(byte));
    let name = 1 + word.max(usize::from(is_sign));
    let rest = text.get(name..).unwrap_or_default();
    match bracketed(rest, b"[").max(bracketed(rest, b"{")) {
        0 => variable(text),
        subscript => variable(text).max(name + subscript),
    }
}

pub(crate) fn read(language: Language, text: &[u8]) -> Found {
    let mut lexer = Lexer { text, at: 0, found: Found::default() };
    while let Some(&byte) = text.get(lexer.at) {
        let before = lexer.at;
        match language {
            Language::Sed => lexer.sed(byte),
            Language::Filter => lexer.filter(byte),
            Language::PowerShell => lexer.powershell(byte),
            _ => lexer.general(language, byte),
        }
        lexer.at = lexer.at.max(before + 1);
    }
    let mut found = lexer.found;
    match language {
        Language::Awk => found.acts = awk::acts(text),
        Language::Filter => found.acts = filter::acts(text),
        _ => {}
    }
    found.beginnings = statements::beginnings(language, text, &found);
    found
}

impl Lexer<'_> {
    fn rest(&self) -> &[u8] {
        self.text.get(self.at..).unwrap_or_default()
    }

    fn before(&self) -> &[u8] {
        self.text.get(..self.at).unwrap_or_default()
    }

    fn data_until(&mut self, stop: impl Fn(u8) -> bool) {
        let length = self.rest().iter().take_while(|&&byte| !stop(byte)).count();
        self.found.data.push(self.at..self.at + length);
        self.at += length;
    }

    fn comment(&mut self, opener: usize) {
        self.at += opener;
        // JavaScript also ends a line at U+2028 and U+2029, which begin with this byte.
        self.data_until(|byte| matches!(byte, b'\n' | b'\r' | 0xe2));
    }

    /// Reads a literal from its opening `delimiter` to past its closing one. With no `escape`, a doubled delimiter
    /// stands for itself.
    fn literal(&mut self, delimiter: &[u8], escape: Option<u8>, interpolation: Interpolation) {
        self.at += delimiter.len();
        let mut from = self.at;
        while let Some(&byte) = self.rest().first() {
            let doubled = self.rest().starts_with(&[byte, byte]);
            let inner = interpolation(self.rest());
            if Some(byte) == escape || (doubled && escape.is_none() && delimiter == [byte]) {
                self.at += 2;
            } else if self.rest().starts_with(delimiter) {
                self.found.data.push(from..self.at);
                self.at += delimiter.len();
                return;
            } else if inner > 0 && doubled && byte == b'{' {
                self.at += 2;
            } else if inner > 0 {
                self.found.data.push(from..self.at);
                self.at += inner;
                from = self.at;
            } else {
                self.at += 1;
            }
        }
        self.found.unclosed = true;
    }
}
