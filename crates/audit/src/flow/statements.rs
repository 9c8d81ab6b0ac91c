//! Statements: bindings, branches and loops, and what is known where their paths meet.

use super::{Facts, Flow, Record, Scope, Test, Value};
use crate::{
    admits::Admits,
    ir::{Expr, Pattern, Statement},
};
use std::{cell::RefCell, rc::Rc};

/// How many items of a list a loop's body is evaluated for.
const MOST_ROUNDS: usize = 64;

/// How a path through some statements ends.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum End {
    Open,
    Left,
    Returned,
    Threw,
}

/// One side of a condition: how it ended, what was known by then, and what it assigned.
struct Side {
    end: End,
    facts: Facts,
    assigned: Vec<(Rc<Scope>, Rc<str>, Value)>,
}

impl Scope {
    pub fn inside(self: &Rc<Self>) -> Rc<Self> {
        Rc::new(Self { module: self.module, parent: Some(self.clone()), names: RefCell::default() })
    }

    fn holder(self: &Rc<Self>, name: &str) -> Option<&Rc<Self>> {
        std::iter::successors(Some(self), |scope| scope.parent.as_ref())
            .find(|scope| scope.names.borrow().contains_key(name))
    }

    pub fn get(self: &Rc<Self>, name: &str) -> Option<Value> {
        self.holder(name)?.names.borrow().get(name).cloned()
    }
}

impl Value {
    /// What follows from its being true or false. A caller's value that is false is empty.
    pub fn test(&self) -> Rc<Test> {
        let known = match self {
            Value::Test(test) => return test.clone(),
            Value::Null => Some(false),
            Value::Number(number) => Some(*number != 0),
            Value::Function(_) | Value::Class(_) => Some(true),
            Value::Either(values) => {
                let tests: Vec<_> = values.iter().map(Value::test).collect();
                let side = |truth: bool| {
                    let possible = tests.iter().filter(|test| test.known != Some(!truth));
                    possible
                        .map(|test| if truth { test.if_true.clone() } else { test.if_false.clone() })
                        .reduce(|a, b| a.or(&b))
                };
                let (if_true, if_false) = (side(true), side(false));
                let known = (if_true.is_none() || if_false.is_none()).then_some(if_true.is_some());
                return Rc::new(Test {
                    known,
                    if_true: if_true.unwrap_or_default(),
                    if_false: if_false.unwrap_or_default(),
                });
            }
            other if other.taint().is_some() => return other.checked(Admits::EVERYTHING, Admits::NOTHING).test(),
            other => other.literal().map(|text| !text.is_empty()),
        };
        Rc::new(Test { known, ..Test::default() })
    }
}

impl Flow<'_> {
    fn set(&mut self, scope: &Rc<Scope>, name: Rc<str>, value: Value) {
        let old = scope.names.borrow_mut().insert(name.clone(), value);
        if !self.branches.is_empty() {
            self.journal.push((scope.clone(), name, old));
        }
    }

    /// With `declare`, names are new in this scope. Otherwise they are found where they are.
    pub fn bind(&mut self, pattern: &Pattern, value: Value, scope: &Rc<Scope>, declare: bool) {
        match pattern {
            Pattern::Ignore => {}
            Pattern::Name(name) => {
                self.set(&scope.holder(name).filter(|_| !declare).unwrap_or(scope).clone(), (**name).into(), value)
            }
            Pattern::Place(Expr::Member(object, name)) => {
                let object = self.evaluate(object, scope);
                self.store(&object, &Value::text(name), value);
            }
            Pattern::Place(Expr::Index(parts)) => {
                let (object, key) = (self.evaluate(&parts[0], scope), self.evaluate(&parts[1], scope));
                self.store(&object, &key, value);
            }
            Pattern::Place(_) => {}
            Pattern::Items(items, rest) => {
                for (index, item) in items.iter().enumerate() {
                    let part = self.index(&value, &Value::Number(index as i64));
                    self.bind(item, part, scope, declare);
                }
                rest.iter().for_each(|rest| self.bind(rest, value.slice(items.len()), scope, declare));
            }
            Pattern::Fields(fields, rest) => {
                for (name, field) in fields {
                    let part = self.member(&value, name);
                    self.bind(field, part, scope, declare);
                }
                rest.iter().for_each(|rest| self.bind(rest, value.clone(), scope, declare));
            }
            Pattern::Default(pattern, default) => {
                let may_be_absent =
                    value.alternatives().iter().any(|value| matches!(value, Value::Null | Value::Unknown));
                let given = value.alternatives().iter().filter(|value| !matches!(value, Value::Null)).cloned();
                let value = Value::either(given.chain(may_be_absent.then(|| self.evaluate(default, scope))));
                self.bind(pattern, value, scope, declare);
            }
        }
    }

    pub fn record(&self) -> Value {
        Value::Record(Rc::new(RefCell::new(Record { branches: self.branches.clone(), ..Record::default() })))
    }

    /// Sets a field or an item. Inside a branch, the old value remains possible.
    pub fn store(&mut self, object: &Value, key: &Value, value: Value) {
        for object in object.alternatives() {
            match (object, key.literal()) {
                (Value::Record(record), Some(name)) => {
                    let certain = record.borrow().branches == self.branches;
                    let index = record.borrow().fields.iter().position(|(known, _)| **known == *name);
                    let old = index.filter(|_| !certain).map(|index| record.borrow().fields[index].1.clone());
                    let field = (name.into(), Value::either(old.into_iter().chain([value.clone()])));
                    match index {
                        Some(index) => record.borrow_mut().fields[index] = field,
                        None => record.borrow_mut().fields.push(field),
                    }
                }
                (Value::Record(record), None) if record.borrow().others.len() < 4 * MOST_ROUNDS => {
                    record.borrow_mut().others.push((key.clone(), value.clone()))
                }
                (Value::Class(kind), Some(name)) => _ = kind.members.borrow_mut().insert(name.into(), value.clone()),
                (Value::Modules(modules), Some(name)) => {
                    _ = self.module(modules[0]).names.borrow_mut().insert(name.into(), value.clone())
                }
                (Value::List(entries), _) => {
                    let index = if let Value::Number(index) = key { *index as usize } else { usize::MAX };
                    entries.borrow_mut().get_mut(index).into_iter().for_each(|entry| entry.value = value.clone());
                }
                _ => {}
            }
        }
    }

    fn side(&mut self, truth: bool, number: u32, facts: &Facts, run: &mut dyn FnMut(&mut Self, bool) -> End) -> Side {
        let (outer_facts, outer_branches, from) = (self.facts.clone(), self.branches.clone(), self.journal.len());
        self.facts = outer_facts.and(facts);
        self.branches = Rc::new(outer_branches.iter().copied().chain([(number, truth)]).collect());
        let end = run(self, truth);
        let mut assigned: Vec<(Rc<Scope>, Rc<str>, Value)> = Vec::new();
        for (scope, name, old) in self.journal.split_off(from).into_iter().rev() {
            let mut names = scope.names.borrow_mut();
            let new = if let Some(old) = old { names.insert(name.clone(), old) } else { names.get(&name).cloned() };
            let is_fresh = new.is_some()
                && !assigned.iter().any(|(known, known_name, _)| Rc::ptr_eq(known, &scope) && *known_name == name);
            assigned.extend(new.filter(|_| is_fresh).map(|new| (scope.clone(), name, new)));
        }
        self.branches = outer_branches;
        Side { end, facts: std::mem::replace(&mut self.facts, outer_facts), assigned }
    }

    /// Runs each side of a condition that can be taken, and joins those that go on.
    pub fn branch(&mut self, test: &Test, run: &mut dyn FnMut(&mut Self, bool) -> End) -> End {
        if let Some(known) = test.known {
            self.facts = self.facts.and(if known { &test.if_true } else { &test.if_false });
            return run(self, known);
        }
        self.conditions += 1;
        let number = self.conditions;
        let sides = [self.side(true, number, &test.if_true, run), self.side(false, number, &test.if_false, run)];
        let end = if sides[0].end < sides[1].end { sides[0].end } else { sides[1].end };
        let open: Vec<&Side> = sides.iter().filter(|side| side.end == end).collect();
        self.facts = open.iter().map(|side| side.facts.clone()).reduce(|a, b| a.or(&b)).unwrap_or_default();
        // What a side assigned before it left a loop is still there after the loop.
        let lasting: Vec<&Side> = sides.iter().filter(|side| side.end == end || side.end == End::Left).collect();
        let mut joined = Vec::new();
        for (scope, name, _) in lasting.iter().flat_map(|side| &side.assigned) {
            let on = |side: &&Side| {
                let own =
                    side.assigned.iter().find(|(known, known_name, _)| Rc::ptr_eq(known, scope) && known_name == name);
                let value = own.map(|(_, _, value)| value.clone()).or_else(|| scope.names.borrow().get(name).cloned());
                value.map(|value| {
                    value.map_taints(&|taint| super::Taint {
                        admits: taint.admits.and(side.facts.about(taint)),
                        ..taint.clone()
                    })
                })
            };
            joined.push((scope, name, Value::either(lasting.iter().filter_map(on))));
        }
        joined.into_iter().for_each(|(scope, name, value)| self.set(scope, name.clone(), value));
        end
    }

    pub fn block(&mut self, statements: &[Statement], scope: &Rc<Scope>) -> End {
        statements
            .iter()
            .map(|statement| self.statement(statement, scope))
            .find(|end| *end != End::Open)
            .unwrap_or(End::Open)
    }

    fn statement(&mut self, statement: &Statement, scope: &Rc<Scope>) -> End {
        match statement {
            Statement::Do(expression) => _ = self.evaluate(expression, scope),
            Statement::Let(pattern, expression) => {
                let value = self.evaluate(expression, scope);
                self.bind(pattern, value, scope, true);
            }
            Statement::Block(statements) => return self.block(statements, &scope.inside()),
            Statement::If(condition, then, otherwise) => {
                let test = self.evaluate(condition, scope).test();
                return self.branch(&test, &mut |flow, truth| flow.block(if truth { then } else { otherwise }, scope));
            }
            Statement::For(pattern, items, body) => {
                for entry in self.evaluate(items, scope).entries().into_iter().take(MOST_ROUNDS) {
                    // A check in the body holds for every item afterwards, and is true of an empty list too.
                    let before = self.facts.clone();
                    self.bind(pattern, entry.value, scope, true);
                    if self.block(body, scope) != End::Open {
                        self.facts = before;
                    }
                }
            }
            Statement::Return(expression) => {
                let value = self.evaluate(expression, scope);
                self.give(value);
                return End::Returned;
            }
            Statement::Throw => return End::Threw,
            Statement::Leave => return End::Left,
            Statement::Try(body, handler) => {
                return self.branch(&Test::default(), &mut |flow, truth| {
                    flow.block(if truth { body } else { handler }, scope)
                });
            }
        }
        End::Open
    }
}
