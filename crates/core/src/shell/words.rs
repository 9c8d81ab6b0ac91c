//! One word: quotes, escapes, expansions and substitutions.

use super::{Reader, Syntax};
use crate::Text;

impl Reader<'_> {
    pub(super) fn word(&mut self) -> Text {
        let (mut word, from) = (Text::default(), self.at);
        let (mut bracket, mut brace, mut listed, mut patterns) = (None, None, false, Vec::new());
        while let Some(byte) = self.peek() {
            match byte {
                b'<' | b'>' if self.at == from && self.text.get(self.at + 1) == Some(b'(') => {
                    self.unknown(&mut word);
                    self.take(Syntax::Substitution, 2);
                    self.nested(|reader| reader.list(true));
                }
                b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'<' | b'>' | b'(' | b')' => break,
                b'\\' | b'\'' | b'"' | b'$' | b'`' => self.special(&mut word, false),
                _ => {
                    match byte {
                        b'*' | b'?' => patterns.push(self.at),
                        b'~' if self.at == from => patterns.push(self.at),
                        b'[' => bracket = Some(self.at),
                        b']' => patterns.extend(bracket.take()),
                        b'{' => brace = Some(self.at),
                        b',' => listed |= brace.is_some(),
                        b'.' => listed |= brace.is_some() && self.ahead(".."),
                        b'}' if listed => patterns.extend(brace),
                        _ => {}
                    }
                    self.keep(&mut word);
                }
            }
        }
        // No file's name has `://` in it, so the `?` of a URL stays as it is.
        let is_url = !patterns.is_empty() && memchr::memmem::find(word.bytes(), b"://").is_some();
        for at in patterns.into_iter().filter(|&at| !is_url || self.text.get(at) == Some(b'{')) {
            self.script.syntax.push((Syntax::Pattern, self.text.span_of(at..at + 1)));
        }
        word
    }

    fn keep(&mut self, word: &mut Text) {
        if let Some(byte) = self.peek() {
            word.push(byte, self.text.position(self.at));
            self.at += 1;
        }
    }

    fn remove_backslash(&mut self) {
        self.script.escapes.push(self.text.position(self.at));
        self.at += 1;
    }

    /// Stands in for text that only the running shell will know.
    fn unknown(&mut self, word: &mut Text) {
        word.push(b'$', self.text.position(self.at));
        word.dynamic = true;
    }

    fn special(&mut self, word: &mut Text, quoted: bool) {
        match self.peek() {
            Some(b'\\') if self.ahead("\\\n") => self.at += 2,
            Some(b'\\') => {
                let next = self.text.get(self.at + 1);
                if next.is_some_and(|next| !quoted || b"$`\"\\".contains(&next)) {
                    self.remove_backslash();
                }
                self.keep(word);
            }
            Some(b'\'') if !quoted => self.enclosed(|reader| {
                while reader.peek().is_some_and(|byte| byte != b'\'') {
                    reader.keep(word);
                }
            }),
            Some(b'"') => self.enclosed(|reader| reader.expanding(word, Some(b'"'))),
            Some(b'$') => self.dollar(word, quoted),
            Some(b'`') => self.backticks(word, quoted),
            _ => self.keep(word),
        }
    }

    /// Reads from an opening quote to its closing one. `inside` stops at the latter.
    fn enclosed(&mut self, inside: impl FnOnce(&mut Self)) {
        let open = self.text.position(self.at);
        self.at += 1;
        self.nested(inside);
        if self.peek().is_none() {
            return self.fail("a quote is not closed");
        }
        self.script.quotes.push((open, self.text.position(self.at)));
        self.at += 1;
    }

    /// Reads the inside of double quotes, or of a here-document.
    pub(super) fn expanding(&mut self, word: &mut Text, end: Option<u8>) {
        while let Some(byte) = self.peek().filter(|&byte| Some(byte) != end) {
            // Only between quotes does a backslash escape one.
            let is_plain_backslash = end.is_none() && self.ahead("\\\"");
            if b"\\$`".contains(&byte) && !is_plain_backslash { self.special(word, true) } else { self.keep(word) }
        }
    }

    fn dollar(&mut self, word: &mut Text, quoted: bool) {
        let rest = self.text.tail(self.at + 1);
        let name = rest.iter().take_while(|b| b.is_ascii_alphanumeric() || **b == b'_').count();
        match rest {
            [b'\'', ..] if !quoted => return self.escaped_string(word),
            [b'"', ..] if !quoted => return self.take(Syntax::Expansion, 1),
            // The shell joins the lines first, so what follows the `$` is not yet known.
            [b'\\', b'\n', ..] => return self.fail("an expansion is split over two lines"),
            [b'(' | b'{' | b'[' | b'@' | b'*' | b'#' | b'?' | b'-' | b'$' | b'!', ..] => self.unknown(word),
            _ if name > 0 => self.unknown(word),
            _ => return self.keep(word),
        }
        match rest {
            [b'(', b'(', ..] => self.arithmetic(3, b'(', b')'),
            [b'[', ..] => self.arithmetic(2, b'[', b']'),
            [b'(', ..] => {
                let from = self.at;
                self.take(Syntax::Substitution, 2);
                self.nested(|reader| reader.list(true));
                self.script.substitutions.push(self.text.span_of(from..self.at));
            }
            [b'{', ..] => self.nested(|reader| reader.parameter(quoted)),
            [b'0'..=b'9', ..] => self.take(Syntax::Expansion, 2),
            _ => self.take(Syntax::Expansion, 1 + name.max(1)),
        }
    }

    pub(super) fn arithmetic(&mut self, opener: usize, open: u8, close: u8) {
        let mut depth = self.text.tail(self.at).iter().take(opener).filter(|&&byte| byte == open).count();
        self.take(Syntax::Expansion, opener);
        let from = self.at;
        while depth > 0 {
            match self.peek() {
                None => return self.fail("an arithmetic expansion is not closed"),
                Some(byte) if byte == open => depth += 1,
                Some(byte) if byte == close => depth -= 1,
                Some(_) => {}
            }
            self.nested(|reader| reader.special(&mut Text::default(), true));
        }
        self.mark(Syntax::Arithmetic, from);
    }

    /// `${name…}`. Only the word after `-`, `=`, `+`, `?`, `#`, `%` or `/` is data.
    fn parameter(&mut self, quoted: bool) {
        let rest = self.text.tail(self.at + 2);
        let name = rest.iter().skip(1).take_while(|b| b.is_ascii_alphanumeric() || **b == b'_').count() + 1;
        let operator = match rest.get(name..) {
            Some([b':', b'-' | b'=' | b'+' | b'?', ..]) => 2,
            Some([b'-' | b'=' | b'+' | b'?' | b'#' | b'%' | b'/', ..]) => 1,
            _ => 0,
        };
        self.take(Syntax::Expansion, 2 + if operator > 0 { name + operator } else { 0 });
        let (from, mut word) = (self.at, Text::default());
        while self.peek().is_some_and(|byte| byte != b'}') {
            if quoted && self.peek() == Some(b'\'') {
                return self.fail("shells differ on a single quote inside `\"${…}\"`");
            }
            self.special(&mut word, quoted);
        }
        if self.peek().is_none() {
            return self.fail("a `${` is not closed");
        }
        if operator == 0 {
            self.mark(Syntax::Arithmetic, from)
        } else {
            self.script.kept.push(word)
        }
        self.take(Syntax::Expansion, 1);
    }

    fn backticks(&mut self, word: &mut Text, quoted: bool) {
        self.unknown(word);
        let from = self.at;
        self.take(Syntax::Substitution, 1);
        let mut inner = Text::default();
        while let Some(byte) = self.peek().filter(|&byte| byte != b'`') {
            let escapes = |next: u8| b"$`\\".contains(&next) || (quoted && next == b'"');
            if byte == b'\\' && self.text.get(self.at + 1).is_some_and(escapes) {
                self.remove_backslash();
            }
            self.keep(&mut inner);
        }
        if self.peek().is_none() {
            return self.fail("a backtick is not closed");
        }
        self.take(Syntax::Substitution, 1);
        self.script.substitutions.push(self.text.span_of(from..self.at));
        self.within(&inner, |reader| reader.list(false));
    }

    /// `$'…'`
    fn escaped_string(&mut self, word: &mut Text) {
        self.take(Syntax::Expansion, 1);
        self.enclosed(|reader| {
            while let Some(byte) = reader.peek().filter(|&byte| byte != b'\'') {
                if reader.ahead("\\'") && !reader.bash {
                    return reader.fail("shells differ on where `$'…'` ends");
                }
                if byte == b'\\' { reader.escape(word) } else { reader.keep(word) }
            }
        });
    }

    fn escape(&mut self, word: &mut Text) {
        let rest = self.text.tail(self.at + 1);
        let number = |skip: usize, radix: u32, most: usize| {
            let digits: Vec<u32> =
                rest.iter().skip(skip).take(most).map_while(|&b| (b as char).to_digit(radix)).collect();
            (digits.iter().fold(0u32, |sum, digit| sum * radix + digit) as u8, skip + digits.len())
        };
        let (byte, length) = match rest.first() {
            Some(b'n') => (b'\n', 1),
            Some(b't') => (b'\t', 1),
            Some(b'r') => (b'\r', 1),
            Some(b'x') => number(1, 16, 2),
            Some(b'u') => number(1, 16, 4),
            Some(b'0'..=b'7') => number(0, 8, 3),
            Some(&other) => (other, 1),
            None => (b'\\', 0),
        };
        self.at += 1 + length;
        word.push(byte, self.text.position(self.at - 1));
    }
}
