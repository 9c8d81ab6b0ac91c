//! Finds the literals of an inline script. Everything outside them is code.

use crate::grammar::Language;
use std::ops::Range;

#[derive(Default)]
pub(crate) struct Literals {
    /// The insides of strings, patterns and comments, in order.
    pub data: Vec<Range<usize>>,
    /// A literal is not closed, so it is not known where any of them end.
    pub unclosed: bool,
}

struct Lexer<'a> {
    text: &'a [u8],
    at: usize,
    found: Literals,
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

pub(crate) fn literals(language: Language, text: &[u8]) -> Literals {
    let mut lexer = Lexer { text, at: 0, found: Literals::default() };
    while let Some(&byte) = text.get(lexer.at) {
        let before = lexer.at;
        match language {
            Language::Sed => lexer.sed(byte),
            Language::Filter => lexer.filter(byte),
            Language::Cmd | Language::PowerShell => lexer.windows(language, byte),
            _ => lexer.general(language, byte),
        }
        lexer.at = lexer.at.max(before + 1);
    }
    lexer.found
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

    /// Whether a `/` here starts a pattern rather than a division.
    fn expects_operand(&self) -> bool {
        let before = self.before().trim_ascii_end();
        before.last().is_none_or(|byte| b"(,=:[!&|?{};~".contains(byte)) || before.ends_with(b"return")
    }

    fn general(&mut self, language: Language, byte: u8) {
        use Language::{Awk, JavaScript, Perl, Php, Python, Ruby, Sql};
        let escape = Some(b'\\');
        match (language, byte) {
            (Python, b'\'' | b'"') => {
                let prefix = self.before().iter().rev().take(3).take_while(|b| b.is_ascii_alphabetic());
                let prefix: Vec<u8> = prefix.map(u8::to_ascii_lowercase).collect();
                let formats = prefix.len() < 3 && prefix != b"fi" && (prefix.contains(&b'f') || prefix == b"t");
                let width = if self.rest().starts_with(&[byte; 3]) { 3 } else { 1 };
                self.literal(&vec![byte; width], escape, if formats { |text| bracketed(text, b"{") } else { NONE });
            }
            (JavaScript, b'`') => self.literal(b"`", escape, |text| bracketed(text, b"${")),
            (Ruby, b'"') => self.literal(b"\"", escape, |text| bracketed(text, b"#{")),
            (Perl | Php, b'"') => self.literal(b"\"", escape, variable),
            (Sql, b'\'' | b'"') => self.literal(&[byte], None, NONE),
            (Awk, b'\'') => {}
            (_, b'\'' | b'"') => self.literal(&[byte], escape, NONE),
            (JavaScript | Php, b'/') if self.rest().starts_with(b"//") => self.comment(2),
            (JavaScript | Php | Sql, b'/') if self.rest().starts_with(b"/*") => {
                let end = memchr::memmem::find(self.rest(), b"*/").map_or(self.text.len(), |n| self.at + n.max(2));
                self.found.data.push(self.at + 2..end);
                self.at = end + 2;
            }
            (Sql, b'-') if self.rest().starts_with(b"--") => self.comment(2),
            (Python | Awk | Perl | Ruby | Php, b'#') if !self.before().ends_with(b"$") => self.comment(1),
            (JavaScript | Awk, b'/') if self.expects_operand() => self.literal(b"/", escape, NONE),
            (Ruby, b'/') if self.expects_operand() => self.literal(b"/", escape, |text| bracketed(text, b"#{")),
            (Perl, b'/') => {
                let interpolation: Interpolation = |text| variable(text).max(bracketed(text, b"(?{"));
                let substitutes = matches!(self.before(), [b's'] | [.., b' ' | b';' | b'~' | b'{', b's']);
                if substitutes || self.expects_operand() || self.before().ends_with(b"if ") {
                    self.literal(b"/", escape, interpolation);
                }
                if substitutes {
                    self.at -= 1;
                    self.literal(b"/", escape, interpolation);
                }
            }
            _ => {}
        }
    }

    fn sed(&mut self, byte: u8) {
        let next = self.rest().get(1).copied();
        match (byte, next) {
            (b'/', _) => self.literal(b"/", Some(b'\\'), NONE),
            (b'\\', Some(delimiter)) => {
                self.at += 1;
                self.literal(&[delimiter], Some(b'\\'), NONE);
            }
            (b's' | b'y', Some(delimiter)) => {
                self.at += 1;
                self.literal(&[delimiter], Some(b'\\'), NONE);
                self.at -= 1;
                self.literal(&[delimiter], Some(b'\\'), NONE);
                self.at += self.rest().iter().take_while(|b| b.is_ascii_digit() || b"gpiImMe".contains(b)).count();
            }
            (b'a' | b'i' | b'c', _) => {
                self.at += 1;
                let from = self.at;
                while let Some(&byte) = self.rest().first().filter(|&&byte| byte != b'\n') {
                    self.at += if byte == b'\\' { 2 } else { 1 };
                }
                self.found.data.push(from..self.at.min(self.text.len()));
            }
            (b'#' | b'r' | b'R' | b'w' | b'W', _) => {
                self.at += 1;
                self.data_until(|byte| byte == b'\n');
            }
            (b'e', _) => self.at += self.rest().iter().take_while(|&&byte| byte != b'\n').count(),
            (b':' | b'b' | b't' | b'T', _) => {
                self.at += self.rest().iter().take_while(|b| !b"\n;}".contains(b)).count()
            }
            _ => {}
        }
    }

    /// A filter's option values are data, up to the next option, filter or label.
    fn filter(&mut self, byte: u8) {
        if byte != b'=' {
            return;
        }
        self.at += 1;
        loop {
            let from = self.at;
            let mut quoted = false;
            while let Some(&byte) = self.rest().first().filter(|byte| quoted || !b":,;[]".contains(byte)) {
                quoted ^= byte == b'\'';
                self.at += if byte == b'\\' && !quoted { 2 } else { 1 };
            }
            self.found.unclosed |= quoted;
            self.found.data.push(from..self.at.min(self.text.len()));
            // A further value with no name of its own, as in `scale=640:-1`, continues the list.
            let names_an_option = self.rest().iter().skip(1).find(|b| !b.is_ascii_alphanumeric() && **b != b'_');
            if self.rest().first() != Some(&b':') || names_an_option == Some(&b'=') {
                return;
            }
            self.at += 1;
        }
    }

    /// Plain words and correctly quoted text are data. The first word of a command is not.
    fn windows(&mut self, language: Language, byte: u8) {
        let plain = |byte: u8| byte.is_ascii_alphanumeric() || b" _./\\:=+-".contains(&byte);
        let starts_command = self.before().trim_ascii_end().last().is_none_or(|byte| b"&|;({".contains(byte));
        // PowerShell also takes typographic quotes for quotes.
        let typographic: Interpolation = |text| if let [0xe2, 0x80, 0x98..=0x9e, ..] = text { 3 } else { 0 };
        match (language, byte) {
            (Language::Cmd, b'"') => {
                self.literal(b"\"", None, |text| usize::from(text.first().is_some_and(|b| b"%!\r\n".contains(b))));
            }
            (Language::PowerShell, b'\'') => self.literal(b"'", None, typographic),
            (Language::PowerShell, b'"') => self.literal(b"\"", Some(b'`'), |text| match text {
                [0xe2, 0x80, 0x9c..=0x9e, ..] => 3,
                _ => variable(text),
            }),
            _ if starts_command && byte != b' ' => {
                self.at += self.rest().iter().take_while(|&&b| plain(b) && b != b' ').count()
            }
            _ if plain(byte) && !starts_command => self.data_until(|byte| !plain(byte)),
            _ => {}
        }
    }
}
