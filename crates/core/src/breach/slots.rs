//! Which slots a value fills: it stands where a whole command, script or statement begins.

use super::Places;
use crate::{
    Fit, Occurrence, Span,
    reading::{Meaning, SlotKind},
    text::is_quoting,
};

fn is_blank(byte: &&u8) -> bool {
    b" \t".contains(byte)
}

impl Places<'_> {
    pub fn filled_slots(&self, occurrence: &Occurrence) -> Vec<usize> {
        let span = occurrence.span();
        match occurrence.fit {
            Fit::Run => return Vec::new(),
            Fit::Partial => return self.slots_beginning_at(&span),
            // The server may have changed a whole script before this stretch.
            Fit::Stretch => return self.scripts_around(occurrence),
            Fit::Exact | Fit::Altered => {}
        }
        if !self.owns_its_beginning(occurrence) {
            return Vec::new();
        }
        let at = self.beginning_with_blanks(occurrence);
        let mut slots = self.slots_beginning_at(&(at..span.end));
        if at < span.start && !slots.is_empty() {
            slots.extend(self.slots_beginning_at(&span));
        }
        slots.extend(self.wrapper_given_options(occurrence));
        slots
    }

    fn scripts_around(&self, occurrence: &Occurrence) -> Vec<usize> {
        let span = occurrence.span();
        let scripts = self.marks_in(&span).filter(|mark| matches!(mark.meaning, Meaning::Script));
        scripts.filter_map(|mark| mark.slot).collect()
    }

    /// Blanks in front are not owned, but a value that has them begins where they do.
    fn beginning_with_blanks(&self, occurrence: &Occurrence) -> usize {
        let span = occurrence.span();
        // An escaped quote may stand between them and the first byte that is owned.
        let from = self.with_quotes_around(&span).start;
        let in_start = self.start.slice(0..from).iter().rev().take_while(is_blank).count();
        let in_value = occurrence.value.text.as_bytes().iter().take_while(is_blank).count();
        let has_own_quote = occurrence.value.text.trim_start().bytes().next().is_some_and(is_quoting);
        match in_start.min(in_value) {
            blanks if blanks > 0 && (from == span.start || has_own_quote) => from - blanks,
            _ => span.start,
        }
    }

    /// The command line of a wrapper such as `uv run`, if the value is options for it and then the command that it runs.
    /// Those options can do nothing that the command could not.
    fn wrapper_given_options(&self, occurrence: &Occurrence) -> Option<usize> {
        let span = occurrence.span();
        self.slots_beginning_in(span.clone()).into_iter().find_map(|index| {
            let wrapped = self.slot(Some(index))?;
            let line = self.slot(wrapped.outer).filter(|outer| outer.kind == SlotKind::CommandLine)?;
            let wrapper = self.command(line.command)?;
            let begins_with_option = wrapper.options.iter().any(|option| option.dash.abs_diff(span.start) <= 1);
            let holds_command = wrapper.operands().any(|(word, _)| word.span().start == wrapped.span.start);
            let is_transparent = self.grammars.find(&wrapper.program)?.transparent;
            wrapped.outer.filter(|_| is_transparent && begins_with_option && holds_command)
        })
    }

    /// Whether nothing of the value may stand before what it is known to own.
    fn owns_its_beginning(&self, occurrence: &Occurrence) -> bool {
        let (span, text) = (occurrence.span(), occurrence.value.text.as_str());
        let first = |bytes: &[u8]| bytes.trim_ascii_start().iter().copied().find(|&byte| !is_quoting(byte));
        let is_same = first(self.start.slice(span.clone())).map(|byte| byte.to_ascii_lowercase())
            == first(text.as_bytes()).map(|byte| byte.to_ascii_lowercase());
        let begins_with_break = text.trim_start_matches([' ', '\t']).starts_with('\n');
        let before = self.start.slice(0..self.with_quotes_around(&span).start).iter().rev();
        let follows_break = before.skip_while(is_blank).take(1).any(|&byte| byte == b'\n');
        let owns_break = self.start.slice(span).starts_with(b"\n");
        (is_same || occurrence.fit == Fit::Exact) && !(begins_with_break && follows_break && !owns_break)
    }

    fn slots_beginning_at(&self, span: &Span) -> Vec<usize> {
        // Of a quote that the server escaped, the alignment may own any of the copies.
        let quotes = self.start.slice(span.clone()).iter().take_while(|&&byte| is_quoting(byte)).count();
        let from = if quotes > 0 { self.with_quotes_around(span).start } else { span.start };
        self.slots_beginning_in(from..span.start + quotes + 1)
    }
}
