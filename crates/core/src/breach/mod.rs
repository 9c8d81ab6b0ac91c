//! Step two, breaches: every place where a caller's bytes are anything but data.
//!
//! This step knows grammars and readers. It knows no parameter's name, no history and no policy.

mod act;
mod places;
mod quotes;
mod slots;
mod wildcard;
mod wording;

pub use act::{Act, Breach};
pub use wildcard::Folders;

pub(crate) use act::by_gravity;
pub(crate) use places::Places;

use crate::{
    Rule, Span, Text, environment,
    grammar::{Choice, Effect, Kind, Language, Takes},
    occurrence::{Fit, Occurrence},
    reading::{Command, Mark, Meaning, OptionUse, Role, SlotKind},
    shell::Syntax,
    text::is_quoting,
    value::is_plain,
};

impl Places<'_> {
    /// All of an occurrence's breaches, in the order of the start.
    pub fn breaches(&self, occurrence: &Occurrence) -> Vec<Breach> {
        let marks = self.touched(occurrence);
        let mut breaches: Vec<Breach> = marks.into_iter().filter_map(|mark| self.breach(occurrence, mark)).collect();
        breaches.extend(self.ended_quote(occurrence));
        breaches
    }

    fn breach(&self, occurrence: &Occurrence, mark: &Mark) -> Option<Breach> {
        let command = self.command(mark.command)?;
        let covers = occurrence.covers(&mark.span);
        let breach = |act, rule, confirmed| Some(Breach::at(mark, act, rule, confirmed));
        match &mark.meaning {
            Meaning::Program if covers => breach(Act::Program, Rule::Program, true),
            Meaning::NamedProgram if covers => breach(Act::NamedProgram, Rule::Program, true),
            Meaning::Subcommand(choice) if covers && *choice != Choice::Harmless => {
                breach(Act::Subcommand(*choice), Rule::Program, false)
            }
            Meaning::Option(index) => {
                let option = command.options.get(*index)?;
                if option.effect == Some(Effect::Harmless) || !self.makes_option(occurrence, option) {
                    return None;
                }
                let confirmed = option.effect.and_then(Effect::danger).is_some();
                let act = Act::Option { index: *index, grave: self.is_grave(command, option), effect: option.effect };
                breach(act, Rule::Option, confirmed)
            }
            Meaning::Shell(Syntax::Pattern) if self.expands_to_data(mark) => None,
            Meaning::Shell(Syntax::Pattern) => breach(Act::Wildcard, Rule::Shell, false),
            Meaning::Shell(syntax) if self.makes_syntax(occurrence, *syntax, mark) => {
                breach(Act::Shell(*syntax), Rule::Shell, true)
            }
            Meaning::Code(language) if self.makes_code(occurrence, *language, mark) => {
                breach(Act::Code(*language), language.rule(), true)
            }
            Meaning::Active { rule, unconfirmed, .. } if covers || !self.is_plain(occurrence) => {
                breach(Act::Active, *rule, !unconfirmed)
            }
            Meaning::Output if self.supplies_earlier_word(occurrence, &mark.span, command) => {
                breach(Act::Output, Rule::Operand, true)
            }
            Meaning::VariableName(effect) if covers && *effect != environment::Effect::Harmless => {
                breach(Act::VariableName(*effect), Rule::Environment, *effect != environment::Effect::Unknown)
            }
            Meaning::VariableValue { name, entry } if self.fills_variable(occurrence, &mark.span, *entry) => {
                breach(Act::VariableValue { name: name.clone(), entry: *entry }, Rule::Environment, true)
            }
            Meaning::Unreadable(rule, why) => breach(Act::Unreadable { why }, *rule, true),
            _ => None,
        }
    }

    /// Whether callers spell the option's name, rather than add to a word that the server began.
    fn makes_option(&self, occurrence: &Occurrence, option: &OptionUse) -> bool {
        // A word that no grammar spells may be one letter with its value attached, to which the server adds an ending.
        let may_be_one_letter = !option.name.starts_with("--") && !option.names.contains(&option.name);
        let begins_it = occurrence.fit != Fit::Altered && occurrence.covers(&(option.dash..option.span.start + 2));
        self.callers.cover(&option.span) || (may_be_one_letter && begins_it)
    }

    /// Whether an option is known to run a program, load code or configuration, redirect traffic, write a file that it
    /// names, or read one that is not the project's.
    fn is_grave(&self, command: &Command, option: &OptionUse) -> bool {
        let kind = option.value.as_ref().map(|(_, kind)| kind.base());
        match option.effect {
            // What such a script does is a breach of its own.
            Some(Effect::Runs) if matches!(kind, Some(Kind::Code(language)) if language.is_judged_by_effect()) => false,
            None | Some(Effect::Harmless | Effect::Other) => false,
            Some(Effect::Writes) => {
                let is_discarded = option.value.as_ref().is_some_and(|(word, _)| word.bytes() == b"/dev/null");
                option.takes != Takes::Nothing && !is_discarded
            }
            Some(Effect::Reads) => {
                let may_send_it = self.grammars.find(&command.program).is_none_or(|grammar| grammar.fetches);
                may_send_it || !reads_only_project_files(command, option)
            }
            Some(Effect::Configures | Effect::Redirects | Effect::Runs) => true,
        }
    }

    fn makes_syntax(&self, occurrence: &Occurrence, syntax: Syntax, mark: &Mark) -> bool {
        match syntax {
            Syntax::Arithmetic => !is_atom(self.start.slice(occurrence.span())),
            Syntax::DocumentEnd => occurrence.covers(&mark.span) || !self.is_plain(occurrence),
            // A line break with nothing after it ends only what would end anyway.
            Syntax::Operator if self.ends_its_script(mark) => false,
            // The name in the server's `$NAME` is no syntax of the caller's.
            _ => self.owns_any(occurrence, &mark.span, |byte| !byte.is_ascii_alphanumeric() && byte != b'_'),
        }
    }

    fn ends_its_script(&self, mark: &Mark) -> bool {
        let rest = self.slot(mark.slot).map(|script| self.start.slice(mark.span.start..script.span.end));
        rest.is_some_and(|rest| rest.iter().all(u8::is_ascii_whitespace))
    }

    fn makes_code(&self, occurrence: &Occurrence, language: Language, mark: &Mark) -> bool {
        let Some(script) = self.slot(mark.slot).filter(|slot| slot.kind == SlotKind::Code(language)) else {
            return true;
        };
        if !self.owns_any(occurrence, &mark.span, |byte| !b" \t\0".contains(&byte)) {
            return false;
        }
        let is_whole = self.is_all_of(occurrence, &script.span);
        if language.is_judged_by_effect() && is_whole {
            return !script.acts.is_empty();
        }
        let (text, acts) = (self.start.slice(occurrence.span()), &script.acts);
        let next_act = acts.get(acts.partition_point(|act| act.end <= mark.span.start));
        match language {
            // One name is a command to a shell.
            Language::Cmd | Language::PowerShell => occurrence.covers(&mark.span) || !is_atom(text),
            // Perl takes any sign for a quote, as in `qx.date.`.
            Language::Perl
                if text.iter().any(u8::is_ascii_alphabetic) && text.iter().any(|byte| b".-".contains(byte)) =>
            {
                true
            }
            Language::Sed if is_address(text) => false,
            Language::Filter if self.stays_in_filter(occurrence, &mark.span) && is_geometry(text) => false,
            _ => !is_atom(text) || next_act.is_some_and(|act| act.start < mark.span.end && occurrence.covers(act)),
        }
    }

    fn stays_in_filter(&self, occurrence: &Occurrence, span: &Span) -> bool {
        !self.owns_any(occurrence, span, |byte| !byte.is_ascii_alphabetic() && !b":=_".contains(&byte))
    }

    fn is_all_of(&self, occurrence: &Occurrence, script: &Span) -> bool {
        let span = occurrence.span();
        let (before, after) = (self.start.slice(script.start..span.start), self.start.slice(span.end..script.end));
        before.iter().chain(after).all(|&byte| byte.is_ascii_whitespace() || is_quoting(byte))
    }

    fn is_plain(&self, occurrence: &Occurrence) -> bool {
        is_plain(&String::from_utf8_lossy(self.start.slice(occurrence.span())))
    }

    /// Whether the value was split, so that it also supplies a word of the command before `span`.
    fn supplies_earlier_word(&self, occurrence: &Occurrence, span: &Span, command: &Command) -> bool {
        let earlier = occurrence.span().start.max(command.span().start)..span.start;
        self.owns_any(occurrence, &earlier, |byte| byte.is_ascii_alphanumeric())
    }

    /// Whether the caller chooses what a variable loads, rather than add a name or a number to the server's choice.
    fn fills_variable(&self, occurrence: &Occurrence, span: &Span, is_path_entry: bool) -> bool {
        let text = self.start.slice(occurrence.span());
        if text.iter().all(u8::is_ascii_digit) {
            return false;
        }
        let is_name = self.is_plain(occurrence) || !text.iter().any(u8::is_ascii_alphanumeric);
        occurrence.owns(span.start) || !is_name || (!is_path_entry && text.contains(&b'/'))
    }
}

/// An option may take several values, as in `jq --rawfile NAME FILE`.
fn reads_only_project_files(command: &Command, option: &OptionUse) -> bool {
    let Some((first, _)) = &option.value else { return false };
    let next = command.words.partition_point(|word| word.text.span().start < first.span().end);
    let mut further = command.words.iter().skip(next).take_while(|word| matches!(word.role, Role::Value(..)));
    is_project_file(first) && further.all(|word| is_project_file(&word.text))
}

/// Whether a word is a path below the working folder, with no hidden name in it.
fn is_project_file(word: &Text) -> bool {
    let path = word.lossy();
    let is_ordinary = |name: &str| name == "." || !name.starts_with('.');
    !word.dynamic && is_plain(&path) && !path.starts_with('/') && path.split('/').all(is_ordinary)
}

/// Lines for sed, such as `10,$`.
fn is_address(text: &[u8]) -> bool {
    text.iter().all(|byte| byte.is_ascii_digit() || b",$~+".contains(byte))
}

/// Text that cannot be more than one name or number, in any language.
fn is_atom(text: &[u8]) -> bool {
    let text = String::from_utf8_lossy(text);
    let is_number = text.trim().chars().all(|c| c.is_ascii_digit() || "+-.,:x% ".contains(c));
    is_number || text.trim().chars().all(|c| c.is_alphanumeric() || "_.-".contains(c))
}

/// Sizes and places for an ffmpeg filter, such as `iw/2:-2:flags=lanczos`. Other words are left out: a further value
/// can name a file, even by its position alone.
fn is_geometry(text: &[u8]) -> bool {
    const WORDS: &str = "w h x y a n t iw ih ow oh sar dar hsub vsub width height in_w in_h out_w out_h main_w main_h \
        overlay_w overlay_h min max trunc floor ceil round abs mod if gt gte lt lte force_original_aspect_ratio \
        decrease increase force_divisible_by flags lanczos bicubic bilinear neighbor area spline";
    let is_number = |term: &[u8]| term.iter().all(|byte| byte.is_ascii_digit() || *byte == b'.');
    let is_word = |term: &[u8]| WORDS.split_whitespace().any(|word| word.as_bytes().eq_ignore_ascii_case(term));
    text.split(|byte| b"+-*/(),:='\\ ".contains(byte)).all(|term| is_number(term) || is_word(term))
}
