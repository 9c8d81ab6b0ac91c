//! Calls: into the program's own functions and classes, or to what a language's library knows.

use super::{Closure, Entry, Facts, Flow, Kind, Taint, Trail, Value, statements::End};
use crate::ir::{CONSTRUCTOR, Function, Parameter, Takes};
use std::{rc::Rc, sync::Arc};

const DEEPEST: usize = 24;
/// A call with no caller's value matters only for the constants and functions that it gives back.
const DEEPEST_PLAIN: usize = 3;

#[derive(Clone, Default)]
pub(crate) struct Arguments {
    pub positional: Vec<Entry>,
    /// A record, a caller's value, or null.
    pub keywords: Value,
}

pub(super) struct Frame {
    function: *const Function,
    /// How many calls in a row have had no caller's value.
    plain: usize,
    /// Each value that is returned, with what is known there.
    results: Vec<(Value, Facts)>,
}

impl Arguments {
    pub fn unknown() -> Self {
        Self { positional: Value::Unknown.entries(), keywords: Value::Unknown }
    }

    pub fn get(&self, index: usize) -> Option<&Value> {
        self.positional
            .iter()
            .take(index)
            .find(|entry| entry.repeats)
            .or(self.positional.get(index))
            .map(|entry| &entry.value)
    }

    pub fn keyword(&self, name: &str) -> Option<Value> {
        let from = |value: &Value| {
            if let Value::Caller(taint) = value { Some(Value::Caller(taint.field(name))) } else { None }
        };
        let Value::Record(record) = &self.keywords else { return from(&self.keywords) };
        let record = record.borrow();
        record
            .fields
            .iter()
            .find(|(known, _)| **known == *name)
            .map(|(_, value)| value.clone())
            .or_else(|| record.spread.iter().find_map(from))
    }

    /// By position or by name.
    pub fn either(&self, index: usize, name: &str) -> Option<Value> {
        self.positional
            .get(index)
            .filter(|entry| !entry.repeats)
            .map(|entry| entry.value.clone())
            .or_else(|| self.keyword(name))
            .or_else(|| self.get(index).cloned())
    }

    pub fn is_tainted(&self) -> bool {
        self.keywords.is_tainted() || self.positional.iter().any(|entry| entry.value.is_tainted())
    }

    fn for_parameter(&self, index: usize, parameter: &Parameter) -> Value {
        match parameter.takes {
            Takes::One => self.either(index, &parameter.name).unwrap_or(Value::Null),
            Takes::Rest => Value::list(self.positional.clone()).slice(index),
            Takes::Keywords => self.keywords.clone(),
        }
    }
}

impl Flow<'_> {
    pub fn arguments(&self, values: impl IntoIterator<Item = Value>) -> Arguments {
        Arguments { positional: values.into_iter().map(|value| self.entry(value)).collect(), keywords: Value::Null }
    }

    pub(super) fn give(&mut self, value: Value) {
        let result = (self.with_facts(value), self.facts.clone());
        self.frames.last_mut().into_iter().for_each(|frame| frame.results.push(result.clone()));
    }

    pub fn call(&mut self, callee: &Value, arguments: &Arguments) -> Value {
        let (site, before, mut after) = (self.site, self.facts.clone(), None::<Facts>);
        let result = callee.map(|callee| {
            (self.site, self.facts) = (site, before.clone());
            let result = match callee {
                Value::Function(closure) => self.enter(closure, arguments),
                Value::Class(kind) => self.construct(kind, arguments),
                Value::External(path, _) => self.call_external(callee, path, arguments),
                _ => return Value::Unknown,
            };
            after = Some(after.take().map_or(self.facts.clone(), |facts| facts.or(&self.facts)));
            result
        });
        (self.site, self.facts) = (site, after.unwrap_or(before));
        result
    }

    fn call_external(&mut self, callee: &Value, path: &str, arguments: &Arguments) -> Value {
        for unsafe_option in self.options.unsafe_options.iter().filter(|known| path.starts_with(&known.module)) {
            let values = arguments.positional.iter().map(|entry| &entry.value).chain([&arguments.keywords]);
            for holder in values.filter(|value| matches!(value, Value::Record(_))) {
                let nested = self.member(holder, "options");
                let value = Value::either([
                    self.member(holder, &unsafe_option.option),
                    self.member(&nested, &unsafe_option.option),
                ]);
                self.verdicts.unsafe_option(self.site, unsafe_option, &self.known(value));
            }
        }
        let language = self.language();
        let known = language.call(self, path, arguments).or_else(|| language.method(self, callee, "()", arguments));
        known.unwrap_or_else(|| self.external(&format!("{path}()")))
    }

    pub fn call_method(&mut self, receiver: &Value, name: &str, arguments: &Arguments) -> Value {
        let site = self.site;
        receiver.map(|receiver| {
            self.site = site;
            let own = if matches!(receiver, Value::Caller(_) | Value::External(..)) {
                None
            } else {
                self.own_member(receiver, name)
            };
            if let Some(method) = own.filter(|method| !matches!(method, Value::Caller(_))) {
                return self.call(&method, arguments);
            }
            self.language().method(self, receiver, name, arguments).unwrap_or_else(|| {
                let method =
                    if matches!(receiver, Value::External(..)) { self.member(receiver, name) } else { Value::Unknown };
                self.call(&method, arguments)
            })
        })
    }

    fn construct(&mut self, kind: &Rc<Kind>, arguments: &Arguments) -> Value {
        let object = self.object(kind);
        if kind.member(CONSTRUCTOR).is_some() {
            self.call_method(&object, CONSTRUCTOR, arguments);
            return object;
        }
        let scope = kind.scope.inside();
        for (index, field) in kind.class.fields.iter().enumerate() {
            self.bind(&field.pattern, arguments.for_parameter(index, field), &scope, true);
            let mut value = scope.get(&field.name).unwrap_or_default();
            if let Some(annotation) = field.annotation.as_ref().filter(|_| value.is_tainted()) {
                let annotation = self.evaluate(annotation, &kind.scope);
                value = self.language().typed(self, value, &annotation);
            }
            self.store(&object, &Value::text(&field.name), value);
        }
        object
    }

    fn enter(&mut self, closure: &Closure, arguments: &Arguments) -> Value {
        let function = &closure.function;
        let captures = || closure.scope.parent.is_some() || closure.receiver.as_ref().is_some_and(Value::is_tainted);
        let plain = if arguments.is_tainted() || captures() {
            0
        } else {
            self.frames.last().map_or(0, |frame| frame.plain) + 1
        };
        let recursions = self.frames.iter().filter(|frame| frame.function == Arc::as_ptr(function)).count();
        if self.steps == 0 || self.frames.len() >= DEEPEST || plain > DEEPEST_PLAIN || recursions > 1 {
            return Value::Unknown;
        }
        let (scope, site) = (closure.scope.inside(), self.site);
        if let Some(name) = &function.receiver {
            scope.names.borrow_mut().insert((**name).into(), closure.receiver.clone().unwrap_or_default());
        }
        let passed = |taint: &Taint| Taint {
            trail: Some(Rc::new(Trail { site, function: function.clone(), before: taint.trail.clone() })),
            ..taint.clone()
        };
        for (index, parameter) in function.parameters.iter().enumerate() {
            let value = arguments.for_parameter(index, parameter);
            self.bind(
                &parameter.pattern,
                if self.frames.is_empty() { value } else { value.map_taints(&passed) },
                &scope,
                true,
            );
        }
        self.frames.push(Frame { function: Arc::as_ptr(function), plain, results: Vec::new() });
        let before = self.facts.clone();
        if self.block(&function.body, &scope) == End::Open {
            self.give(Value::Null);
        }
        let results = self.frames.pop().map(|frame| frame.results).unwrap_or_default();
        // Paths that throw do not come back, so a validator's checks hold after it returns.
        self.facts = results.iter().map(|(_, facts)| facts.clone()).reduce(|a, b| a.or(&b)).unwrap_or(before);
        self.site = site;
        Value::either(results.into_iter().map(|(value, _)| value))
    }
}
