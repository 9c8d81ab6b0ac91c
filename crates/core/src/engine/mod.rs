//! The engine: the values in play over one server's life, and the judgement of each start.

mod judge;
mod scope;

pub use scope::Scope;

use crate::{
    CallId, Fit, Grammars, Judgement, Occurrence, Start, Value,
    breach::Folders,
    origin::{Clues, Haystack, Index, ServerText, Stored, TooRepetitive, own::History, stretches},
    reading::Reading,
    verdict::{Outcome, Refusal},
};
use rustc_hash::FxHashSet;
use std::{collections::BTreeMap, path::Path, sync::Arc};

/// What the engine may need to know of the machine. Each is asked only when a verdict depends on it.
pub trait Surroundings: Folders {
    /// The values that are in play where the start is made.
    fn scope(&self) -> Scope {
        Scope::Everything
    }

    /// Whether the start has this `NAME=value` from the start above it, which was judged already.
    fn is_inherited(&self, _variable: &[u8]) -> bool {
        false
    }

    fn server_text(&self) -> Option<&ServerText> {
        None
    }
}

/// Gives the reading of the text that is being judged. It is called only if a value is in that text.
pub type Read<'a> = &'a dyn Fn(&Grammars) -> Reading;

/// No server, and folders with nothing in them.
pub struct Nowhere;

impl Folders for Nowhere {
    fn names_in(&self, _: &Path) -> Option<Vec<String>> {
        Some(Vec::new())
    }
}

impl Surroundings for Nowhere {}

struct Call {
    tool: Arc<str>,
    values: Vec<Arc<Value>>,
    is_indexed: bool,
}

/// The values of the calls in flight, and of some that have ended since it was built.
#[derive(Default)]
struct LiveIndex {
    whole: Index,
    pieces: Index,
    clues: Clues,
    with_openers: Vec<Arc<Value>>,
    ended_calls: usize,
}

pub struct Engine {
    grammars: Arc<Grammars>,
    calls: BTreeMap<CallId, Call>,
    live: LiveIndex,
    stored: Stored,
    history: History,
}

impl Engine {
    pub fn new(grammars: Arc<Grammars>) -> Self {
        let (stored, history) = (Stored::default(), History::default());
        Self { grammars, calls: BTreeMap::new(), live: LiveIndex::default(), stored, history }
    }

    /// An engine whose only call has these values.
    pub fn with_values(grammars: &Arc<Grammars>, values: Vec<Value>) -> Self {
        let mut engine = Self::new(grammars.clone());
        let (call, tool) = values.first().map_or((0, "".into()), |value| (value.call, value.tool.clone()));
        engine.begin(call, tool, values);
        engine
    }

    /// Judges one start as the first of a server's life, with these values in flight.
    pub fn judge_once(grammars: &Arc<Grammars>, start: &Start, values: Vec<Value>) -> Judgement {
        Self::with_values(grammars, values).judge(start, &Nowhere)
    }

    pub fn grammars(&self) -> &Arc<Grammars> {
        &self.grammars
    }

    /// Puts a call's values in play. Nothing is done with them unless a process starts.
    pub fn begin(&mut self, call: CallId, tool: Arc<str>, values: Vec<Value>) {
        let entry = self.calls.entry(call).or_insert(Call { tool, values: Vec::new(), is_indexed: false });
        entry.values.extend(values.into_iter().map(Arc::new));
        entry.is_indexed = false;
    }

    /// Ends a call. Gives the number of older values that had to make room for those of its own that stay in play.
    pub fn end(&mut self, call: CallId) -> usize {
        let Some(ended) = self.calls.remove(&call) else { return 0 };
        self.live.ended_calls += usize::from(ended.is_indexed);
        if self.live.ended_calls > self.calls.len() {
            self.live = LiveIndex::default();
            self.calls.values_mut().for_each(|call| call.is_indexed = false);
        }
        ended.values.into_iter().map(|value| self.stored.keep(value)).sum()
    }

    pub fn in_flight(&self) -> impl Iterator<Item = CallId> + '_ {
        self.calls.keys().copied()
    }

    pub fn is_in_flight(&self, call: CallId) -> bool {
        self.calls.contains_key(&call)
    }

    /// Whether any value could be in a start made in `scope`.
    pub fn has_values(&self, scope: &Scope) -> bool {
        match scope.fixed_count() {
            Some(count) => count > 0,
            None => self.calls.values().any(|call| !call.values.is_empty()) || !self.stored.is_empty(),
        }
    }

    pub fn values_of(&self, call: CallId) -> &[Arc<Value>] {
        self.calls.get(&call).map_or(&[], |call| &call.values)
    }

    pub fn has_stored_values(&self) -> bool {
        !self.stored.is_empty()
    }

    pub fn judge(&mut self, start: &Start, surroundings: &dyn Surroundings) -> Judgement {
        self.judge_as(start, surroundings, &|grammars| Reading::of(start, grammars))
    }

    /// Judges text that is laid out as a start, with the reader that its sink brings.
    pub fn judge_as(&mut self, start: &Start, surroundings: &dyn Surroundings, read: Read) -> Judgement {
        let judgement = self.search(start).and_then(|found| self.judge_found(start, found, surroundings, read));
        judgement.unwrap_or_else(|TooRepetitive(value)| {
            let stored = !self.is_in_flight(value.call);
            Judgement { refusals: vec![Refusal::undecided(value, start, stored)], ..Judgement::default() }
        })
    }

    /// The values in flight of which a start may hold a stretch with an operator, since they were not `found` whole.
    fn may_be_cut(&self, start: &Start, found: &[Occurrence]) -> Vec<Arc<Value>> {
        if self.live.with_openers.is_empty() || !stretches::has_opener(start.bytes()) {
            return Vec::new();
        }
        let whole = found.iter().filter(|occurrence| occurrence.fit <= Fit::Altered);
        let whole: FxHashSet<_> = whole.map(|occurrence| Arc::as_ptr(&occurrence.value)).collect();
        let is_unseen = |value: &&Arc<Value>| self.is_in_flight(value.call) && !whole.contains(&Arc::as_ptr(value));
        self.live.with_openers.iter().filter(is_unseen).cloned().collect()
    }

    fn search(&mut self, start: &Start) -> Result<Vec<Occurrence>, TooRepetitive> {
        for call in self.calls.values_mut().filter(|call| !call.is_indexed) {
            for value in &call.values {
                self.live.whole.add_whole(value);
                self.live.pieces.add_pieces(value, usize::MAX);
                self.live.clues.add(value);
                if stretches::has_opener(value.text.as_bytes()) {
                    self.live.with_openers.push(value.clone());
                }
            }
            call.is_indexed = true;
        }
        let stored = self.stored.index();
        if self.live.whole.is_empty() && stored.is_empty() {
            return Ok(Vec::new());
        }
        let is_live = |value: &Value| self.calls.contains_key(&value.call);
        let mut haystack = Haystack::new(start);
        haystack.search(&self.live.whole, is_live)?;
        haystack.search_changed(&self.live.clues, is_live)?;
        haystack.settle();
        haystack.search(&self.live.pieces, is_live)?;
        haystack.search(stored, |_| true)?;
        Ok(haystack.finish())
    }

    /// The calls in flight that most likely caused a start: those with the most values in it, then those whose tool
    /// has started this program before. Of different tools that still tie, the one called last.
    pub fn causes(&self, start: &Start, judgement: &Judgement, among: &[CallId]) -> Vec<CallId> {
        if among.len() < 2 {
            return among.to_vec();
        }
        let mut weights: BTreeMap<CallId, usize> = BTreeMap::new();
        for (occurrence, outcome) in &judgement.occurrences {
            if !matches!(outcome, Outcome::Coincidence) {
                *weights.entry(occurrence.value.call).or_default() += occurrence.span().len();
            }
        }
        let program = start.program();
        let tool_of = |id: &CallId| self.calls.get(id).map(|call| &call.tool);
        let has_started_it = |id: &CallId| tool_of(id).is_some_and(|tool| self.history.knows(tool, &program));
        let rank = |id: &CallId| (weights.get(id).copied(), has_started_it(id));
        let best = among.iter().map(rank).max();
        let tied: Vec<CallId> = among.iter().copied().filter(|id| Some(rank(id)) == best).collect();
        let last_tool = tied.iter().max().and_then(tool_of);
        tied.iter().copied().filter(|id| tool_of(id) == last_tool).collect()
    }

    /// Learns from a start that went ahead, on behalf of `causes`, and gives the values in play below it.
    pub fn started(&mut self, start: &Start, judgement: &Judgement, causes: &[CallId], above: &Scope) -> Scope {
        let cause = causes.first().and_then(|id| self.calls.get(id));
        // An undecided start goes ahead only where argwall observes, and then nothing is known of whose text it is.
        if judgement.refusals.iter().all(|refusal| !refusal.undecided) {
            self.history.record(cause.map_or("".into(), |call| call.tool.clone()), start, &judgement.sent);
        }
        let is_from_server = matches!(above, Scope::Everything);
        // What `xargs` starts has words that were not among its own.
        let input = self.grammars.find(&start.program()).and_then(|grammar| grammar.input.as_ref());
        if (self.calls.is_empty() || matches!(input, Some(crate::grammar::Kind::Arguments))) && is_from_server {
            return Scope::Everything;
        }
        let is_interpreter = ["python", "node"].iter().any(|name| start.program().starts_with(name));
        let may_be_worker = is_interpreter && is_from_server && judgement.occurrences.is_empty();
        above.below(judgement, may_be_worker.then(|| self.in_flight().collect()))
    }
}
