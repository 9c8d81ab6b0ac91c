//! The engine: the values in play over one server's life, and the judgement of each start.

mod cases;
mod history;
mod judge;
mod stored;

pub use stored::STORED_BYTES;

use crate::{
    CallId, Grammars, Start, Value,
    origin::{Index, Occurrence},
    reading::Reading,
    verdict::{Outcome, Refusal},
};
use std::{collections::BTreeMap, sync::Arc};

/// The values that are in play below a start.
#[derive(Clone, Debug, Default)]
pub enum Scope {
    /// The server's launch chain, its forks, and what it started outside any call.
    #[default]
    Everything,
    Only(Arc<Below>),
}

#[derive(Debug, Default)]
pub struct Below {
    /// Each value, and whether a grammar has already seen it arrive as data.
    values: Vec<(Arc<Value>, bool)>,
    /// For an interpreter: the calls during which it started. If it outlives them, it is one of the server's workers.
    during: Option<Vec<CallId>>,
}

/// What the judged process inherited from the start above it.
#[derive(Default)]
pub struct Lineage {
    pub scope: Scope,
    /// For each of the start's variables, whether it is inherited after all.
    pub inherited: Vec<bool>,
}

#[derive(Debug, Default)]
pub struct Judgement {
    /// Why the process must not start, gravest first.
    pub refusals: Vec<Refusal>,
    /// Absent if no value is in the start, since nothing then needs reading.
    pub reading: Option<Reading>,
    pub occurrences: Vec<(Occurrence, Outcome)>,
}

struct Call {
    tool: Arc<str>,
    values: Vec<Arc<Value>>,
    indexed: bool,
}

pub struct Engine {
    grammars: Arc<Grammars>,
    calls: BTreeMap<CallId, Call>,
    /// The values of the calls in flight, and of some that have ended since it was built.
    index: Index,
    stale: usize,
    stored: stored::Stored,
    history: history::History,
}

impl Engine {
    pub fn new(grammars: Arc<Grammars>) -> Self {
        let (stored, history) = (stored::Stored::default(), history::History::default());
        Self { grammars, calls: BTreeMap::new(), index: Index::default(), stale: 0, stored, history }
    }

    /// Judges one start as the first of a server's life, with these values in flight.
    pub fn judge_once(grammars: &Arc<Grammars>, start: &Start, values: Vec<Value>) -> Judgement {
        let mut engine = Self::new(grammars.clone());
        let (call, tool) = values.first().map_or((0, "".into()), |value| (value.call, value.tool.clone()));
        engine.begin(call, tool, values);
        engine.judge(start, Lineage::default)
    }

    pub fn grammars(&self) -> &Arc<Grammars> {
        &self.grammars
    }

    /// Puts a call's values in play. Nothing is done with them unless a process starts.
    pub fn begin(&mut self, call: CallId, tool: Arc<str>, values: Vec<Value>) {
        let entry = self.calls.entry(call).or_insert(Call { tool, values: Vec::new(), indexed: false });
        entry.values.extend(values.into_iter().map(Arc::new));
        entry.indexed = false;
    }

    /// Ends a call. Gives the number of older values that had to make room for those of its own that stay in play.
    pub fn end(&mut self, call: CallId) -> usize {
        let Some(ended) = self.calls.remove(&call) else { return 0 };
        self.stale += usize::from(ended.indexed);
        if self.stale > self.calls.len() {
            (self.index, self.stale) = (Index::default(), 0);
            self.calls.values_mut().for_each(|call| call.indexed = false);
        }
        ended.values.into_iter().map(|value| self.stored.keep(value)).sum()
    }

    pub fn in_flight(&self) -> impl Iterator<Item = CallId> + '_ {
        self.calls.keys().copied()
    }

    /// Whether any value could be in a start made in `scope`.
    pub fn has_values(&self, scope: &Scope) -> bool {
        match scope {
            Scope::Only(below) if below.during.is_none() => !below.values.is_empty(),
            _ => self.calls.values().any(|call| !call.values.is_empty()) || !self.stored.is_empty(),
        }
    }

    pub fn is_in_flight(&self, call: CallId) -> bool {
        self.calls.contains_key(&call)
    }

    fn is_stored(&self, value: &Value) -> bool {
        !self.is_in_flight(value.call)
    }

    /// The calls in flight that most likely caused a start: those with the most values in it, then those whose tool
    /// has started this program before. Of different tools that still tie, the one called last.
    pub fn causes(&self, start: &Start, judgement: &Judgement, among: &[CallId]) -> Vec<CallId> {
        if among.len() < 2 {
            return among.to_vec();
        }
        let program = start.program();
        let mut weights: BTreeMap<CallId, usize> = BTreeMap::new();
        for (occurrence, _) in
            judgement.occurrences.iter().filter(|(_, outcome)| !matches!(outcome, Outcome::Coincidence))
        {
            *weights.entry(occurrence.value.call).or_default() += occurrence.span().len();
        }
        let tool = |id: &CallId| self.calls.get(id).map(|call| &call.tool);
        let rank =
            |id: &CallId| (weights.get(id).copied(), tool(id).is_some_and(|tool| self.history.knows(tool, &program)));
        let best = among.iter().map(rank).max();
        let tied: Vec<CallId> = among.iter().copied().filter(|id| Some(rank(id)) == best).collect();
        let last = tied.iter().max().and_then(tool);
        tied.iter().copied().filter(|id| tool(id) == last).collect()
    }

    /// Learns from a start that went ahead, on behalf of `causes`, and gives the values in play below it.
    pub fn started(&mut self, start: &Start, judgement: &Judgement, causes: &[CallId], above: &Scope) -> Scope {
        let tool = causes.first().and_then(|id| self.calls.get(id)).map_or("".into(), |call| call.tool.clone());
        let program = start.program();
        self.history.record(tool, &program, start, &judgement.occurrences);
        if self.calls.is_empty() && matches!(above, Scope::Everything) {
            return Scope::Everything;
        }
        let vetted_above = judge::vetted(above);
        let mut values: rustc_hash::FxHashMap<*const Value, (&Arc<Value>, bool)> = Default::default();
        let is_small = |value: &Value| !value.could_be_syntax() || value.is_bare_option();
        for (Occurrence { value, .. }, outcome) in &judgement.occurrences {
            if let Outcome::Data { passed } = outcome {
                let vetted = !passed || vetted_above.get(&Arc::as_ptr(value)) == Some(&true);
                values.entry(Arc::as_ptr(value)).or_insert((value, true)).1 &= vetted;
            }
        }
        // A small word that the server also writes itself, or that a grammar has read as data, is far more likely
        // the next program's own than the caller's.
        for (Occurrence { value, .. }, outcome) in &judgement.occurrences {
            if matches!(outcome, Outcome::Coincidence) && is_small(value) {
                values.remove(&Arc::as_ptr(value));
            }
        }
        let in_play = values.into_values().filter(|(value, vetted)| !(*vetted && is_small(value)));
        let mut below =
            Below { values: in_play.map(|(value, vetted)| (value.clone(), vetted)).collect(), during: None };
        let interprets = ["python", "node"].iter().any(|name| program.starts_with(name));
        if interprets && matches!(above, Scope::Everything) && judgement.occurrences.is_empty() {
            below.during = Some(self.in_flight().collect());
        }
        Scope::Only(Arc::new(below))
    }
}
