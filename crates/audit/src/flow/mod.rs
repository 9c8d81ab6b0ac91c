//! The flow engine: an abstract interpreter that follows callers' values from each source to each process start.
//!
//! Calls are followed into their bodies, so a helper is judged with each command that it is really given. Each entry
//! point has a budget of steps, which keeps the time linear in the size of the program.

mod calls;
mod expressions;
mod lists;
mod statements;
mod value;

pub(crate) use calls::Arguments;
pub(crate) use value::*;

use crate::{
    Options,
    ir::{Function, ModuleId, Program, Site, Takes},
    languages::Language,
    verdict::Verdicts,
};
use argwall_core::Finding;
use rustc_hash::{FxHashMap, FxHashSet};
use std::{cell::RefCell, collections::VecDeque, rc::Rc, sync::Arc};

const HANDLER_STEPS: usize = 400_000;
const OTHER_STEPS: usize = 4_000;

/// A function that callers reach, with the values that they pass.
struct Handler {
    function: Value,
    arguments: Arguments,
}

pub(crate) struct Flow<'a> {
    pub program: &'a Program,
    pub options: &'a Options,
    pub verdicts: Verdicts<'a>,
    /// The call that is being evaluated.
    pub site: Site,
    pub facts: Facts,
    branches: Branches,
    conditions: u32,
    /// Each assignment inside the open branches, with the value that it replaced.
    journal: Vec<(Rc<Scope>, Rc<str>, Option<Value>)>,
    frames: Vec<calls::Frame>,
    steps: usize,
    scopes: FxHashMap<ModuleId, Rc<Scope>>,
    handlers: VecDeque<Handler>,
    /// Functions that have been defined. Those that nothing calls are looked into as well, for they may register tools.
    defined: VecDeque<Rc<Closure>>,
    seen: FxHashSet<*const Function>,
    entered: FxHashSet<(*const Function, String)>,
}

pub(crate) fn analyse(program: &Program, options: &Options, step: &dyn Fn()) -> Vec<Finding> {
    let mut flow = Flow {
        program,
        options,
        verdicts: Verdicts::new(program, &options.grammars),
        site: Site { module: 0, at: 0 },
        facts: Facts::default(),
        branches: Branches::default(),
        conditions: 0,
        journal: Vec::new(),
        frames: Vec::new(),
        steps: 0,
        scopes: FxHashMap::default(),
        handlers: VecDeque::new(),
        defined: VecDeque::new(),
        seen: FxHashSet::default(),
        entered: FxHashSet::default(),
    };
    for module in 0..program.modules.len() {
        flow.module(module);
        step();
    }
    let mut public = Vec::new();
    while let Some(closure) = flow.defined.pop_front() {
        let name = &*closure.function.name;
        let declared = options
            .sources
            .iter()
            .any(|source| source.strip_suffix('*').map_or(source == name, |start| name.starts_with(start)));
        if declared {
            flow.handler_of_parameters(&Value::Function(closure.clone()), name, Reach::Handler);
        }
        flow.run(&Value::Function(closure.clone()), &Arguments::unknown(), OTHER_STEPS);
        public.extend(closure.function.public.then_some(closure));
    }
    // Code with no handlers is a library, whose users' values may be their own callers'.
    if flow.handlers.is_empty() {
        public.into_iter().for_each(|closure| {
            flow.handler_of_parameters(&Value::Function(closure.clone()), &closure.function.name, Reach::Library)
        });
    }
    while let Some(Handler { function, arguments }) = flow.handlers.pop_front() {
        flow.run(&function, &arguments, HANDLER_STEPS);
    }
    flow.verdicts.finish()
}

impl Flow<'_> {
    pub fn language(&self) -> &'static dyn Language {
        self.program.module(self.site.module).language
    }

    fn run(&mut self, function: &Value, arguments: &Arguments, steps: usize) {
        (self.steps, self.facts) = (steps, Facts::default());
        self.call(function, arguments);
    }

    /// A module's names. Its top level is evaluated at first use, apart from whatever is being evaluated now.
    pub fn module(&mut self, id: ModuleId) -> Rc<Scope> {
        if let Some(scope) = self.scopes.get(&id) {
            return scope.clone();
        }
        let scope = Rc::new(Scope { module: id, parent: None, names: RefCell::default() });
        self.scopes.insert(id, scope.clone());
        let module = self.program.module(id);
        let saved = (
            self.site,
            std::mem::take(&mut self.facts),
            std::mem::take(&mut self.branches),
            std::mem::take(&mut self.journal),
        );
        let (frames, steps) = (std::mem::take(&mut self.frames), self.steps);
        self.site = Site { module: id, at: 0 };
        for statement in &module.body {
            self.steps = OTHER_STEPS + module.text.len();
            self.block(std::slice::from_ref(statement), &scope);
        }
        (self.site, self.facts, self.branches, self.journal) = saved;
        (self.frames, self.steps) = (frames, steps);
        scope
    }

    /// A caller's value that comes in at `site`.
    pub fn source(&self, site: Site, tool: &str, path: &str, reach: Reach) -> Value {
        let source = Rc::new(Source { site, tool: tool.to_owned(), reach });
        Value::Caller(Taint {
            source,
            path: path.into(),
            admits: crate::admits::Admits::EVERYTHING,
            quoting: Quoting::None,
            trail: None,
        })
    }

    /// Notes that callers reach `function` as `tool`, with these arguments.
    pub fn handler(&mut self, function: &Value, tool: &str, arguments: Arguments) {
        for function in function.alternatives() {
            if matches!(function, Value::Function(closure) if self.entered.insert((Arc::as_ptr(&closure.function), tool.to_owned())))
            {
                self.handlers.push_back(Handler { function: function.clone(), arguments: arguments.clone() });
            }
        }
    }

    /// The same, where each parameter is one of the caller's values.
    pub fn handler_of_parameters(&mut self, function: &Value, tool: &str, reach: Reach) {
        let Value::Function(closure) = function else { return };
        let (mut arguments, outer) = (Arguments::default(), self.site);
        for parameter in &closure.function.parameters {
            self.site = Site { module: closure.scope.module, at: parameter.at };
            let mut value = self.source(self.site, tool, &parameter.name, reach);
            if let Some(annotation) = &parameter.annotation {
                let annotation = self.evaluate(annotation, &closure.scope);
                value = self.language().typed(self, value, &annotation);
            }
            match parameter.takes {
                Takes::One => arguments.positional.push(self.entry(value)),
                Takes::Rest => arguments.positional.extend(value.entries()),
                Takes::Keywords => arguments.keywords = value,
            }
        }
        self.site = outer;
        self.handler(function, tool, arguments);
    }

    /// A process start at the current call, with these words.
    pub fn starts(&mut self, words: &Value) {
        for words in self.commands(words) {
            self.verdicts.judge(self.site, &words, &self.facts);
        }
    }

    /// A process start at the current call, through a shell.
    pub fn starts_shell(&mut self, script: &Value) {
        let words = self.list_of([Value::text("/bin/sh"), Value::text("-c"), script.clone()]);
        self.starts(&words);
    }
}
