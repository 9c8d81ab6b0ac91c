//! Reads the inside of a word: scripts, wrapped commands, variables and syntax with no dash.

use super::{Command, Meaning, OptionUse, Quotes, Reader, Slot, SlotKind, TOO_DEEP};
use crate::{
    Rule, Text, code,
    environment::{self, Effect},
    grammar::{Active, Condition, Kind, Language, file_name},
    shell, windows,
};

impl OptionUse {
    fn is_named(&self, name: &str) -> bool {
        self.name == name || self.names.iter().any(|known| known == name)
    }

    /// `wanted` is `-f`, or `-f=value`.
    fn is(&self, wanted: &str) -> bool {
        let Some((name, value)) = wanted.split_once('=') else { return self.is_named(wanted) };
        self.is_named(name) && self.value.as_ref().is_some_and(|(text, _)| text.bytes() == value.as_bytes())
    }
}

impl Command {
    pub(super) fn meets(&self, condition: &Condition, word: &Text) -> bool {
        match condition {
            Condition::With(wanted) => self.options.iter().any(|option| option.is(wanted)),
            Condition::Without(wanted) => !self.options.iter().any(|option| option.is(wanted)),
            Condition::After(wanted) => {
                let count = self.options.partition_point(|option| option.span.start < word.span().start);
                let mut before = self.options.iter().take(count).rev().peekable();
                let own =
                    before.next_if(|last| last.value.as_ref().is_some_and(|(text, _)| text.span() == word.span()));
                let mut unused = before.take_while(|option| own.is_none_or(|own| !option.is_named(&own.name)));
                unused.any(|option| option.is(wanted))
            }
        }
    }

    /// The operand before `word`, the joint, and `word`.
    fn joined(&self, word: &Text, joint: u8) -> Option<Text> {
        let before = self.operands().map(|(text, _)| text).take_while(|text| text.span() != word.span()).last()?;
        Some(Text::join_with(&[before.clone(), word.clone()], joint))
    }
}

impl Reader<'_> {
    /// `words` is one word, or several if the kind takes the rest. `command` is the one that reads them.
    pub(super) fn by_kind(&mut self, kind: &Kind, words: &[Text], command: usize) {
        let Some(word) = words.first() else { return };
        match kind {
            Kind::Data | Kind::Text | Kind::Output => {}
            Kind::Program => {
                let name = file_name(&word.aligned()).len();
                let slot = Slot::new(SlotKind::CommandLine, word.span(), vec![word.position(0)], command);
                let span = word.span_of(word.len() - name..word.len());
                self.in_slot(slot, |reader| reader.mark(span, Meaning::NamedProgram, command));
            }
            Kind::Shell | Kind::ShellWords => self.script(&Text::join(words), command),
            Kind::Code(Language::Cmd) => self.script_for_cmd(&Text::join(words), command),
            Kind::Code(language) => self.code(*language, &Text::join(words), command),
            Kind::Variable | Kind::Variables => self.variable(word, command),
            Kind::Parameter => self.mark(word.span(), Meaning::Passed, command),
            Kind::Command | Kind::Exec => self.command_line(words, &[]),
            Kind::Script => self.command(words, &[], false),
            Kind::Arguments => {
                let mut name = Text::default();
                b"the program that it runs".iter().for_each(|&byte| name.push(byte, word.position(0)));
                self.command(&[&[name], words].concat(), &[], false);
            }
            Kind::Custom(custom) => {
                let joined = custom.joins.and_then(|joint| self.reading.commands.get(command)?.joined(word, joint));
                let (word, words) = joined.as_ref().map_or((word, words), |all| (all, std::slice::from_ref(all)));
                let read = |reader: &mut Self| {
                    for active in &custom.active {
                        reader.active(active, word, command);
                    }
                    reader.by_kind(&custom.base, words, command);
                };
                // Where any bare name is a program, the word begins a command line, even if it can also be a script.
                let takes_a_name = |active: &Active| active.rule == Rule::Program && !active.find("name").is_empty();
                let chooses_program = custom.may_be_command || custom.active.iter().any(takes_a_name);
                match words.last().filter(|_| matches!(custom.base, Kind::Script) && chooses_program) {
                    Some(last) => {
                        let span = word.span().start..last.span().end;
                        self.in_slot(Slot::new(SlotKind::CommandLine, span, vec![word.position(0)], command), read);
                    }
                    None => read(self),
                }
            }
        }
    }

    /// Reads a program and its arguments.
    pub(super) fn command_line(&mut self, words: &[Text], aliases: &[String]) {
        let Some((first, last)) = words.first().zip(words.last()) else { return };
        let (span, command) = (first.span().start..last.span().end, self.reading.commands.len());
        let slot = Slot::new(SlotKind::CommandLine, span, vec![first.position(0)], command);
        self.in_slot(slot, |reader| reader.command(words, aliases, true));
    }

    /// Reads one kind of syntax with no dash.
    fn active(&mut self, active: &Active, word: &Text, command: usize) {
        let found = active.find(&word.aligned());
        let reader = self.reading.commands.get(command);
        let is_off = |only| reader.is_some_and(|reader| !reader.meets(only, word));
        if found.is_empty() || active.only.as_ref().is_some_and(is_off) {
            return;
        }
        for range in found {
            if let Some(then) = &active.then {
                self.by_kind(then, &[word.slice(range)], command);
            } else {
                let (rule, does, unconfirmed) = (active.rule, active.does.clone(), active.unconfirmed);
                self.mark(word.span_of(range), Meaning::Active { rule, does, unconfirmed }, command);
            }
        }
    }

    fn script(&mut self, text: &Text, command: usize) {
        let shell = self.reading.commands.get(command).map_or("", |shell| &shell.program);
        let script = shell::read(text, matches!(shell, "bash" | "zsh" | "ksh"));
        self.enter_script(text, script, command);
    }

    fn script_for_cmd(&mut self, text: &Text, command: usize) {
        let mut words = self.reading.commands.get(command).into_iter().flat_map(|cmd| &cmd.words);
        let delays_expansion = words.any(|word| word.text.bytes().eq_ignore_ascii_case(b"/v:on"));
        let script = windows::cmd::read(text, delays_expansion, self.batch_files);
        self.enter_script(text, script, command);
    }

    fn enter_script(&mut self, text: &Text, script: shell::Script, command: usize) {
        self.reading.targets.extend(script.targets);
        self.reading.escapes.extend(script.escapes);
        self.in_slot(Slot::new(SlotKind::ShellScript, text.span(), script.beginnings, command), |reader| {
            reader.mark(text.span(), Meaning::Script, command);
            reader.mark_substituted(text, Rule::Shell, command);
            reader.substitutions.extend(script.substitutions);
            if let Some(fault) = script.fault {
                reader.mark(text.span(), Meaning::Unreadable(Rule::Shell, fault), command);
            }
            for (syntax, span) in script.syntax {
                reader.mark(span, Meaning::Shell(syntax), command);
            }
            for (open, close) in script.quotes {
                reader.reading.quotes.push(Quotes { open, close, command, slot: reader.slot });
            }
            for assignment in &script.assignments {
                reader.variable(assignment, command);
            }
            for word in &script.kept {
                reader.mark(word.span(), Meaning::Passed, command);
            }
            let mut read = Vec::with_capacity(script.commands.len());
            for words in &script.commands {
                let (first_command, first_slot) = (reader.reading.commands.len(), reader.reading.slots.len());
                reader.command_line(words, &[]);
                reader.begin_after_transparent_wrappers(first_slot);
                read.push(first_command..reader.reading.commands.len());
            }
            reader.inputs(script.inputs, &script.pipes, &read);
        });
    }

    /// The command after `timeout 5` can do all that one before it can, so the script's own commands may begin there
    /// too. `first_slot` is that of the whole command line.
    fn begin_after_transparent_wrappers(&mut self, first_slot: usize) {
        let mut beginnings = Vec::new();
        let lines = self.reading.slots.get(first_slot..).unwrap_or_default();
        for (wrapper, wrapped) in lines.iter().zip(lines.iter().skip(1)) {
            let program = self.reading.commands.get(wrapper.command).map(|command| &command.program);
            let grammar = program.and_then(|program| self.grammars.find(program));
            if wrapped.kind != SlotKind::CommandLine || !grammar.is_some_and(|grammar| grammar.transparent) {
                break;
            }
            beginnings.extend(wrapped.beginnings.iter().copied());
        }
        if let Some(script) = self.slot.and_then(|script| self.reading.slots.get_mut(script)) {
            script.beginnings.append(&mut beginnings);
        }
    }

    /// Marks the commands whose output a shell will put into this script. They may print what they are given.
    fn mark_substituted(&mut self, script: &Text, rule: Rule, command: usize) {
        if !script.dynamic {
            return;
        }
        let inside = self.substitutions.iter().filter(|span| script.span().contains(&span.start));
        for span in inside.cloned().collect::<Vec<_>>() {
            let does = "may print it into the script (unconfirmed)".to_owned();
            self.mark(span, Meaning::Active { rule, does, unconfirmed: true }, command);
        }
    }

    fn code(&mut self, language: Language, text: &Text, command: usize) {
        let found = code::read(language, text.bytes());
        let beginnings = found.beginnings.iter().map(|&index| text.position(index)).collect();
        let mut slot = Slot::new(SlotKind::Code(language), text.span(), beginnings, command);
        slot.acts = found.acts.iter().map(|act| text.span_of(act.clone())).collect();
        self.in_slot(slot, |reader| {
            reader.mark(text.span(), Meaning::Script, command);
            reader.mark_substituted(text, language.rule(), command);
            if found.unclosed {
                let meaning = Meaning::Unreadable(language.rule(), "a literal is not closed");
                return reader.mark(text.span(), meaning, command);
            }
            for code in found.code(text.len()) {
                // In runs of neighbouring bytes, or the quotes that a shell removed between them would be code.
                for run in text.runs_in(code) {
                    reader.mark(run, Meaning::Code(language), command);
                }
            }
            if language == Language::PowerShell {
                windows::powershell::commands(text).iter().for_each(|words| reader.command_line(words, &[]));
            }
        });
    }

    pub(super) fn variable(&mut self, text: &Text, command: usize) {
        let equals = memchr::memchr(b'=', text.bytes()).unwrap_or(text.len());
        let name = argwall_text::display::brief(&text.slice(0..equals).lossy());
        let value = text.from(equals + 1);
        let effect = environment::effect(&name);
        self.mark(text.span_of(0..equals), Meaning::VariableName(effect), command);
        self.mark(value.span(), Meaning::Passed, command);
        match effect {
            Effect::Harmless | Effect::Unknown => {}
            Effect::Loads => self.mark(value.span(), Meaning::VariableValue { name, entry: false }, command),
            Effect::Searches => {
                let mut from = 0;
                for entry in value.bytes().split(|&byte| byte == b':') {
                    let meaning = Meaning::VariableValue { name: name.clone(), entry: true };
                    self.mark(value.span_of(from..from + entry.len()), meaning, command);
                    from += entry.len() + 1;
                }
            }
            Effect::Runs if self.depth <= shell::DEEPEST => {
                let outer = self.variable.replace(name);
                self.depth += 1;
                self.script(&value, command);
                self.depth -= 1;
                self.variable = outer;
            }
            Effect::Runs => self.mark(value.span(), Meaning::Unreadable(Rule::Environment, TOO_DEEP), command),
        }
    }
}
