//! Judges a command as it will be. Each caller's value is replaced by harmless markers that its guards would let
//! through, and the guard's own engine says what the program would make of them.

use crate::{
    UnsafeOption,
    admits::Admits,
    flow::{Facts, Piece, Quoting, Reach, Taint, Value},
    ir::{Program, Site},
};
use argwall_core::{
    Engine, Finding, Grammars, Rule, Severity, Start,
    display::{brief, command_line, quote},
    finding::Step,
    markers::{self, MARKER},
    reading::Reading,
    value::names_a_command,
    verdict::{Outcome, Refusal},
};
use rustc_hash::FxHashSet;
use std::{collections::BTreeMap, sync::Arc};

pub(crate) struct Verdicts<'a> {
    program: &'a Program,
    grammars: &'a Arc<Grammars>,
    judged: FxHashSet<(Site, Site, String, Admits)>,
    /// For each call, tool and parameter, the gravest finding.
    findings: BTreeMap<(Site, String, String), Finding>,
}

fn written(text: &str, quoting: Quoting) -> String {
    match quoting {
        Quoting::None => text.to_owned(),
        Quoting::Shell => quote(text).into_owned(),
        Quoting::Json => serde_json::Value::from(text).to_string(),
        Quoting::SingleQuotesEscaped => text.replace('\'', r"'\''"),
        Quoting::Escaped(set) => text
            .chars()
            .flat_map(|c| [(c.is_ascii() && set >> c as u32 & 1 == 1).then_some('\\'), Some(c)])
            .flatten()
            .collect(),
    }
}

/// The command with `text` for `subject`, and `other` for every other caller's value.
fn render(words: &[Vec<Piece>], subject: Option<&Taint>, text: &str, other: &dyn Fn(&Taint) -> String) -> Vec<String> {
    let piece = |piece: &Piece| match piece {
        Piece::Literal(literal) => literal.to_string(),
        Piece::Unknown => "…".to_owned(),
        Piece::Caller(taint) if subject == Some(taint) => written(text, taint.quoting),
        Piece::Caller(taint) => other(taint),
    };
    words.iter().map(|word| word.iter().map(piece).collect()).collect()
}

fn parameter(taint: &Taint) -> String {
    let path = taint.path.trim_end_matches("[]");
    let own = ["params.arguments.", "arguments.", "args.", "params.", "input."]
        .iter()
        .find_map(|wrapper| path.strip_prefix(wrapper));
    own.unwrap_or(path).to_owned()
}

impl<'a> Verdicts<'a> {
    pub fn new(program: &'a Program, grammars: &'a Arc<Grammars>) -> Self {
        Self { program, grammars, judged: FxHashSet::default(), findings: BTreeMap::new() }
    }

    pub fn judge(&mut self, site: Site, words: &[Vec<Piece>], facts: &Facts) {
        let shown =
            command_line(&render(words, None, "", &|taint| format!("{{{}}}", parameter(taint)))).replace('\'', "");
        let taints = words
            .iter()
            .flatten()
            .filter_map(|piece| if let Piece::Caller(taint) = piece { Some(taint) } else { None });
        for taint in taints {
            let admits = taint.admits.and(facts.about(taint));
            if admits != Admits::NOTHING
                && self.judged.insert((
                    site,
                    taint.source.site,
                    format!("{shown}{}{:?}", taint.path, taint.quoting),
                    admits,
                ))
            {
                let finding =
                    self.try_markers(words, taint, admits).map(|finding| finding.with_detail("command", brief(&shown)));
                finding.into_iter().for_each(|finding| self.report(site, Some(taint), finding));
            }
        }
        let is_bare = |name: &&std::rc::Rc<str>| !name.contains(['/', '\\', ' ']) && !name.is_empty();
        if let Some(name) = words
            .first()
            .and_then(|word| if let [Piece::Literal(name)] = &word[..] { Some(name) } else { None })
            .filter(is_bare)
        {
            let finding =
                Finding::new("path-lookup", Severity::Note, format!("`{}` is found through PATH", brief(name)));
            self.report(site, None, finding.with_fix("Resolve it once to an absolute path."));
        }
    }

    fn try_markers(&self, words: &[Vec<Piece>], taint: &Taint, admits: Admits) -> Option<Finding> {
        let name = parameter(taint);
        let judge = |text: &str| {
            let start = Start::of_words(render(words, Some(taint), text, &|other| written("other", other.quoting)));
            let parameter = if names_a_command(&name) { "command" } else { "value" };
            Engine::judge_once(self.grammars, &start, vec![argwall_core::Value::text(text, parameter, 0, &"".into())])
        };
        let plain = judge(MARKER);
        if plain.occurrences.iter().any(|(_, outcome)| matches!(outcome, Outcome::Open)) {
            let finding =
                Finding::new("open-command", Severity::Note, format!("`{name}` is run as a command, by design"));
            return Some(finding.with_fix("Limit it with a list of programs, or a sandbox."));
        }
        let reading = plain.reading.as_ref()?;
        let markers = markers::fitting(&plain, self.grammars).into_iter().filter(|marker| admits.allows(marker));
        let refusals: Vec<Refusal> = markers.filter_map(|marker| judge(&marker).refusals.into_iter().next()).collect();
        let refusal = refusals.iter().min_by_key(|refusal| (!refusal.confirmed, refusal.rule))?;
        let severity = match taint.source.reach {
            Reach::Handler if refusal.confirmed => Severity::Error,
            Reach::Environment => Severity::Note,
            _ => Severity::Warning,
        };
        let message = format!("`{name}` of `{}` can {}", brief(&taint.source.tool), markers::describe(refusal));
        let finding = Finding {
            program: Some(refusal.program.clone()),
            unconfirmed: !refusal.confirmed,
            ..Finding::new(refusal.rule, severity, message)
        };
        Some(finding.with_fix(markers::fix(refusal.rule, &plain) + native(reading).unwrap_or_default()))
    }

    pub fn unsafe_option(&mut self, site: Site, known: &UnsafeOption, value: &Value) {
        for taint in value.alternatives().iter().filter_map(Value::taint).filter(|taint| taint.admits.allows("-x")) {
            let message = format!(
                "`{}` reaches the option `{}` of {}, which passes it on as an option ({})",
                parameter(taint),
                known.option,
                known.pinned,
                known.advisory
            );
            let severity = if taint.source.reach == Reach::Handler { Severity::Error } else { Severity::Warning };
            let finding =
                Finding { advisory: Some(known.advisory.clone()), ..Finding::new(Rule::Option, severity, message) };
            self.report(
                site,
                Some(taint),
                finding.with_fix(format!("Upgrade to {}, or refuse a value that starts with a dash.", known.fixed)),
            );
        }
    }

    fn step(&self, site: Site, message: String) -> Step {
        let module = self.program.module(site.module);
        let (line, column) = module.position(site.at);
        Step { path: module.path.clone(), line, column, message }
    }

    pub fn report(&mut self, site: Site, taint: Option<&Taint>, mut finding: Finding) {
        let (tool, name) = taint.map(|taint| (taint.source.tool.clone(), parameter(taint))).unwrap_or_default();
        let key = (site, tool.clone(), name.clone());
        if self.findings.get(&key).is_some_and(|known| known.severity >= finding.severity) {
            return;
        }
        let last = self.step(site, "the process starts here".to_owned());
        (finding.path, finding.line, finding.column) = (Some(last.path.clone()), Some(last.line), Some(last.column));
        if let Some(taint) = taint {
            let trail = std::iter::successors(taint.trail.as_deref(), |trail| trail.before.as_deref());
            let passes: Vec<Step> = trail
                .take(12)
                .map(|trail| self.step(trail.site, format!("passed to `{}`", trail.function.name)))
                .collect();
            finding.trace = [self.step(taint.source.site, format!("`{name}` comes from the caller"))]
                .into_iter()
                .chain(passes.into_iter().rev())
                .chain([last])
                .collect();
            (finding.tool, finding.parameter) = (Some(tool), Some(name));
        }
        self.findings.insert(key, finding);
    }

    pub fn finish(self) -> Vec<Finding> {
        self.findings.into_values().collect()
    }
}

/// Where the job needs no process at all.
fn native(reading: &Reading) -> Option<&'static str> {
    let is = |names: &str| reading.commands.iter().any(|command| names.split(' ').any(|name| command.is(name)));
    [
        ("curl wget", " An HTTP library would do this with no process."),
        ("tar zip unzip gzip", " An archive library would do this with no process."),
        (
            "cat ls cp mv rm mkdir touch head tail wc find grep stat du",
            " The standard library's file functions would do this with no process.",
        ),
    ]
    .into_iter()
    .find_map(|(names, advice)| is(names).then_some(advice))
}
