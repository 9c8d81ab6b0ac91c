//! Reads one word as options, in each parsing style.

use crate::grammar::{Command, Effect, OptionSpec, Options, Style, Takes};
use std::ops::Range;

/// One option inside a word.
pub(super) struct Found<'g> {
    pub name: String,
    pub spec: Option<&'g OptionSpec>,
    /// It is `--no-` and a listed option's name.
    pub negated: bool,
    pub letters: Range<usize>,
    pub dash: usize,
    /// Where its attached value starts.
    pub attached: Option<usize>,
}

impl Found<'_> {
    pub fn takes(&self) -> Takes {
        self.spec.filter(|_| !self.negated).map_or(Takes::Nothing, |spec| spec.takes)
    }

    pub fn effect(&self) -> Option<Effect> {
        // To turn off a safeguard, such as `--dry-run`, is not harmless although the safeguard is.
        let is_safeguard = || ["dry-run", "ignore-scripts", "sandbox"].iter().any(|name| self.name.contains(name));
        let negation = |effect| if effect == Effect::Harmless && !is_safeguard() { effect } else { Effect::Other };
        self.spec.map(|spec| if self.negated { negation(spec.effect) } else { spec.effect })
    }
}

/// The options that a command accepts, its own and inherited.
pub(super) struct Table<'g> {
    pub command: &'g Command,
    pub options: Vec<&'g Options>,
}

fn is_number(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit() || c == '.')
        && text.bytes().all(|b| b.is_ascii_digit() || b".,:".contains(&b))
}

/// Whether a program might take this for a long option's name, rather than only reject it.
fn could_be_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric()) && !name.contains(char::is_whitespace)
}

impl<'g> Table<'g> {
    fn exact(&self, name: &str) -> Option<&'g OptionSpec> {
        let in_any_case = || self.spellings().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, spec)| spec);
        let as_written = self.options.iter().find_map(|options| options.exact(name));
        as_written.or_else(|| self.command.ignore_case.then(in_any_case)?)
    }

    fn spellings(&self) -> impl Iterator<Item = (&'g str, &'g OptionSpec)> {
        self.options.iter().flat_map(|options| options.iter())
    }

    fn listed(&self, name: &str) -> Option<&'g OptionSpec> {
        self.exact(name).or_else(|| self.options.iter().find_map(|options| options.by_prefix(name)))
    }

    /// Grammars are not complete, so of several candidates the gravest is assumed.
    fn abbreviated(&self, name: &str) -> Option<&'g OptionSpec> {
        let begins = |head: &str| head == name || (self.command.ignore_case && head.eq_ignore_ascii_case(name));
        self.spellings()
            .filter(|(long, _)| long.get(..name.len()).is_some_and(begins))
            .max_by_key(|(long, spec)| (spec.effect, *long))
            .map(|(_, spec)| spec)
    }

    /// An exponent is part of a number only where its letter is no option.
    fn is_signed_number(&self, word: &str) -> bool {
        let (digits, exponent) = word[1..].split_at(word[1..].find(['e', 'E']).unwrap_or(word.len() - 1));
        let is_exponent =
            || exponent[1..].parse::<i16>().is_ok() && self.exact(&format!("-{}", &exponent[..1])).is_none();
        is_number(digits) && (exponent.is_empty() || is_exponent()) && self.exact(word).is_none()
    }

    /// The options in `word`: none if it is not an option.
    pub fn read(&self, word: &str) -> Vec<Found<'g>> {
        let style = self.command.style;
        let signed = word.starts_with('-') || (self.command.plus && word.starts_with('+'));
        if word.starts_with('/') && word.len() < 16 && self.exact(&word.to_ascii_lowercase()).is_some() {
            return self.whole(&word.to_ascii_lowercase(), 1).into_iter().collect();
        }
        if style == Style::None || !signed || word.len() < 2 || self.is_signed_number(word) {
            return Vec::new();
        }
        let dashes = if word.starts_with("--") { 2 } else { 1 };
        let name = word.split('=').next().unwrap_or(word);
        if style == Style::Getopt && dashes == 1 && (name.len() <= 2 || self.exact(name).is_none()) {
            return self.cluster(word, 1);
        }
        self.whole(word, dashes).into_iter().collect()
    }

    fn whole(&self, word: &str, dashes: usize) -> Option<Found<'g>> {
        let name = word.split('=').next().unwrap_or(word);
        let bare = name.get(dashes..)?;
        let respelled = || self.listed(&format!("--{bare}")).or_else(|| self.listed(&format!("-{bare}")));
        let spec = self.listed(name).or_else(|| (self.command.style == Style::Go).then(respelled)?);
        let negation = || self.exact(&format!("--{}", name.strip_prefix("--no-")?));
        let negated = spec.is_none() && negation().is_some();
        let abbreviates = self.command.abbreviations && !bare.is_empty();
        let one_dash = || (self.command.style == Style::Go).then(|| self.abbreviated(&format!("-{bare}")))?;
        let spec = spec.or_else(negation).or_else(|| abbreviates.then(|| self.abbreviated(name).or_else(one_dash))?);
        // With no grammar, `-m some text` may be `-m` with its value attached.
        let short = dashes == 1 && self.options.is_empty() && bare.starts_with(|c: char| c.is_ascii_alphabetic());
        let length = if short { bare.find(char::is_whitespace).unwrap_or(bare.len()) } else { bare.len() };
        (spec.is_some() || could_be_name(&bare[..length])).then(|| Found {
            name: name[..dashes + length].to_owned(),
            spec,
            negated,
            letters: dashes..dashes + length,
            dash: dashes - 1,
            attached: (name.len() < word.len()).then_some(name.len() + 1),
        })
    }

    /// `-abc`. The letters start at `from`, which is 0 for tar's dashless form: there no value is attached.
    pub fn cluster(&self, word: &str, from: usize) -> Vec<Found<'g>> {
        let sign = if word.starts_with('+') { '+' } else { '-' };
        let mut found = Vec::new();
        for (at, letter) in word.char_indices().skip(from).take(256) {
            let name = format!("{sign}{letter}");
            let spec = self.exact(&name).or_else(|| self.exact(&format!("-{letter}")));
            if spec.is_none() && letter.is_ascii_digit() {
                continue;
            }
            if spec.is_none() && !letter.is_ascii_alphabetic() {
                // The program stops here with an error, but it may have acted on the letters before.
                break;
            }
            let end = at + letter.len_utf8();
            let takes_rest = from > 0 && end < word.len() && spec.is_some_and(|spec| spec.takes != Takes::Nothing);
            let equals = usize::from(word[end..].starts_with('=') && !self.command.abbreviations);
            found.push(Found {
                name,
                spec,
                negated: false,
                letters: at..end,
                dash: 0,
                attached: takes_rest.then_some(end + equals),
            });
            if takes_rest {
                break;
            }
        }
        found
    }
}
