//! Expressions: text, containers, members and comparisons.

use super::{Arguments, Closure, Entry, Flow, Kind, Scope, Taint, Test, Value, statements::End};
use crate::{
    admits::Admits,
    ir::{Class, Expr, Field, Item, Site},
};
use std::{rc::Rc, sync::Arc};

impl Flow<'_> {
    /// A value with what the checks so far have shown of it. It keeps that wherever it is put.
    pub fn known(&self, value: Value) -> Value {
        if self.facts.is_empty() {
            return value;
        }
        value.map_taints(&|taint| Taint { admits: taint.admits.and(self.facts.about(taint)), ..taint.clone() })
    }

    pub fn evaluate(&mut self, expression: &Expr, scope: &Rc<Scope>) -> Value {
        self.steps = self.steps.saturating_sub(1);
        self.site.module = scope.module;
        let value = match expression {
            Expr::Inert(parts) => {
                parts.iter().for_each(|part| _ = self.evaluate(part, scope));
                Value::Unknown
            }
            Expr::Null => Value::Null,
            Expr::Bool(truth) => Value::truth(*truth),
            Expr::Number(number) => Value::Number(*number),
            Expr::Text(text) => Value::text(text),
            Expr::Name(name) => scope.get(name).unwrap_or_else(|| self.external(name)),
            Expr::External(path) => self.external(path),
            Expr::Concat(parts) => {
                Value::concat(&parts.iter().map(|part| self.evaluate(part, scope)).collect::<Vec<_>>())
            }
            Expr::Add(parts) => {
                let [left, right] = parts.each_ref().map(|part| self.evaluate(part, scope));
                self.add(&left, &right)
            }
            Expr::List(items) => Value::list(self.items(items, scope)),
            Expr::Record(fields) => self.fields(fields, scope),
            Expr::Member(object, name) => {
                let object = self.evaluate(object, scope);
                self.member(&object, name)
            }
            Expr::Index(parts) => {
                let [object, key] = parts.each_ref().map(|part| self.evaluate(part, scope));
                self.index(&object, &key)
            }
            Expr::Call(call) => {
                let (target, method) = if let Expr::Member(object, name) = &call.callee {
                    (&**object, Some(name))
                } else {
                    (&call.callee, None)
                };
                let target = self.evaluate(target, scope);
                let keywords = if call.keywords.is_empty() { Value::Null } else { self.fields(&call.keywords, scope) };
                let arguments = Arguments { positional: self.items(&call.arguments, scope), keywords };
                self.site = Site { module: scope.module, at: call.at };
                match method {
                    Some(name) => self.call_method(&target, name, &arguments),
                    None => self.call(&target, &arguments),
                }
            }
            Expr::Function(function) => {
                let closure = Rc::new(Closure { function: function.clone(), scope: scope.clone(), receiver: None });
                if function.receiver.is_none() {
                    self.define(&closure);
                }
                Value::Function(closure)
            }
            Expr::Class(class) => self.class(class, scope),
            Expr::Not(inner) => self.evaluate(inner, scope).negated(),
            Expr::And(parts) => self.logic(parts, true, scope),
            Expr::Or(parts) => self.logic(parts, false, scope),
            Expr::Equals(parts) => {
                let [left, right] = parts.each_ref().map(|part| self.evaluate(part, scope));
                left.equals(&right)
            }
            Expr::In(parts) => {
                let [item, collection] = parts.each_ref().map(|part| self.evaluate(part, scope));
                collection.contains(&item)
            }
            Expr::Choose(parts) => {
                let (test, mut results) = (self.evaluate(&parts[0], scope).test(), Vec::new());
                self.branch(&test, &mut |flow, truth| {
                    results.push(flow.evaluate(&parts[if truth { 1 } else { 2 }], scope));
                    End::Open
                });
                Value::either(results)
            }
            Expr::Assign(assignment) => {
                let value = self.evaluate(&assignment.1, scope);
                self.bind(&assignment.0, value.clone(), scope, false);
                value
            }
            Expr::Block(statements, result) => {
                let scope = scope.inside();
                self.block(statements, &scope);
                self.evaluate(result, &scope)
            }
            Expr::Import(name) => match self.language().resolve(self.program, scope.module, name) {
                modules if modules.is_empty() => self.external(name),
                modules => Value::Modules(modules.into()),
            },
        };
        self.known(value)
    }

    pub(super) fn define(&mut self, closure: &Rc<Closure>) {
        if self.seen.insert(Arc::as_ptr(&closure.function)) {
            self.defined.push_back(closure.clone());
        }
    }

    pub fn external(&mut self, path: &str) -> Value {
        if path.len() > 200 {
            return Value::Unknown;
        }
        self.language().external(self, path).unwrap_or_else(|| Value::external(path))
    }

    /// `and` if `both`, else `or`.
    fn logic(&mut self, parts: &[Expr; 2], both: bool, scope: &Rc<Scope>) -> Value {
        let left = self.evaluate(&parts[0], scope);
        let (test, mut results) = (left.test(), Vec::new());
        self.branch(&test, &mut |flow, truth| {
            let result = if truth == both { flow.evaluate(&parts[1], scope) } else { flow.outcome(&left, truth) };
            results.push(flow.with_facts(result));
            End::Open
        });
        Value::either(results)
    }

    /// A value that has just been found true or false.
    fn outcome(&self, value: &Value, truth: bool) -> Value {
        let kept = value.alternatives().iter().filter(|value| value.test().known != Some(!truth));
        Value::either(kept.map(|value| {
            if !truth || matches!(value, Value::Test(_)) { Value::truth(truth) } else { self.known(value.clone()) }
        }))
    }

    /// A truth value that also carries what is known on the path that made it.
    pub(super) fn with_facts(&self, value: Value) -> Value {
        value.map(|value| match value {
            Value::Test(_) | Value::Null if !self.facts.is_empty() => {
                let test = value.test();
                Value::Test(Rc::new(Test {
                    known: test.known,
                    if_true: self.facts.and(&test.if_true),
                    if_false: self.facts.and(&test.if_false),
                }))
            }
            other => other.clone(),
        })
    }

    pub fn add(&self, left: &Value, right: &Value) -> Value {
        let has_list = |value: &Value| value.alternatives().iter().any(|value| matches!(value, Value::List(_)));
        match (left, right) {
            (Value::Number(a), Value::Number(b)) => Value::Number(a.wrapping_add(*b)),
            _ if has_list(left) || has_list(right) => {
                left.map(|left| Value::list(left.entries().into_iter().chain(right.entries())))
            }
            _ => Value::concat([left, right]),
        }
    }

    fn items(&mut self, items: &[Item], scope: &Rc<Scope>) -> Vec<Entry> {
        let mut entries = Vec::new();
        for item in items {
            let (Item::One(expression) | Item::Spread(expression)) = item;
            let value = self.evaluate(expression, scope);
            if matches!(item, Item::One(_)) { entries.push(self.entry(value)) } else { entries.extend(value.entries()) }
        }
        entries
    }

    fn fields(&mut self, fields: &[Field], scope: &Rc<Scope>) -> Value {
        let record = self.record();
        for field in fields {
            match field {
                Field::One(key, value) => {
                    let (key, value) = (self.evaluate(key, scope), self.evaluate(value, scope));
                    self.store(&record, &key, value);
                }
                Field::Spread(other) => {
                    let other = self.evaluate(other, scope);
                    self.merge(&record, &other);
                }
            }
        }
        record
    }

    /// Copies the fields of `other` into `record`.
    pub fn merge(&mut self, record: &Value, other: &Value) {
        for other in other.alternatives() {
            if let Value::Record(other) = other {
                let (fields, others, spread) =
                    (other.borrow().fields.clone(), other.borrow().others.clone(), other.borrow().spread.clone());
                fields
                    .into_iter()
                    .map(|(name, value)| (Value::text(&name), value))
                    .chain(others)
                    .for_each(|(key, value)| self.store(record, &key, value));
                spread.iter().for_each(|value| self.merge(record, value));
            } else if let (Value::Record(record), Value::Caller(_) | Value::Modules(_)) = (record, other) {
                record.borrow_mut().spread.push(other.clone());
            }
        }
    }

    fn class(&mut self, class: &Arc<Class>, scope: &Rc<Scope>) -> Value {
        let bases = class.bases.iter().map(|base| self.evaluate(base, scope)).collect();
        let kind = Rc::new(Kind { class: class.clone(), scope: scope.clone(), bases, members: Default::default() });
        for (name, member) in &class.members {
            let value = self.evaluate(member, scope);
            kind.members.borrow_mut().insert((**name).into(), value);
        }
        // Methods that nothing calls are looked into on one object, whose constructor comes first.
        let object = self.object(&kind);
        let mut names: Vec<&str> = class.members.iter().map(|(name, _)| &**name).collect();
        names.sort_by_key(|name| *name != crate::ir::CONSTRUCTOR);
        for name in names {
            if let Value::Function(method) = self.member(&object, name) {
                self.define(&method);
            }
        }
        Value::Class(kind)
    }

    pub fn object(&self, kind: &Rc<Kind>) -> Value {
        let object = self.record();
        if let Value::Record(record) = &object {
            record.borrow_mut().class = Some(kind.clone());
        }
        object
    }

    pub fn member(&mut self, object: &Value, name: &str) -> Value {
        object.map(|object| self.own_member(object, name).unwrap_or_default())
    }

    pub(super) fn own_member(&mut self, object: &Value, name: &str) -> Option<Value> {
        let found = match object {
            Value::Caller(taint) => self.known(Value::Caller(taint.field(name))),
            Value::Record(record) => {
                let own =
                    record.borrow().fields.iter().find(|(known, _)| **known == *name).map(|(_, value)| value.clone());
                let (class, spread) = (record.borrow().class.clone(), record.borrow().spread.clone());
                own.or_else(|| class?.member(name))
                    .or_else(|| spread.iter().find_map(|other| self.own_member(other, name)))?
            }
            Value::Class(kind) => kind.member(name)?,
            Value::Modules(modules) => return modules.iter().find_map(|&module| self.module(module).get(name)),
            Value::External(path, held) if !held.is_empty() && path.len() < 200 => {
                Value::External(format!("{path}.{name}").into(), held.clone())
            }
            Value::External(path, _) => self.external(&format!("{path}.{name}")),
            _ => return None,
        };
        Some(found.map(|found| match found {
            Value::Function(closure) if closure.function.receiver.is_some() && closure.receiver.is_none() => {
                Value::Function(Rc::new(Closure {
                    function: closure.function.clone(),
                    scope: closure.scope.clone(),
                    receiver: Some(object.clone()),
                }))
            }
            other => other.clone(),
        }))
    }

    pub fn index(&mut self, object: &Value, key: &Value) -> Value {
        object.map(|object| match (object, key, key.literal()) {
            (Value::Record(record), _, name) => {
                let others: Vec<Value> = record.borrow().others.iter().map(|(_, value)| value.clone()).collect();
                match name {
                    Some(name) => self.own_member(object, name).unwrap_or_else(|| Value::either(others)),
                    None => Value::either(record.borrow().fields.iter().map(|(_, value)| value.clone()).chain(others)),
                }
            }
            (Value::List(_), Value::Number(index), _) => object.item(*index),
            (Value::List(_), ..) => Value::either(object.entries().into_iter().map(|entry| entry.value)),
            (_, _, Some(name)) => self.member(object, name),
            (Value::Caller(taint), ..) => self.known(Value::Caller(taint.field("[]"))),
            (Value::External(path, _), ..) => Value::External(format!("{path}[]").into(), Rc::new([key.clone()])),
            _ => Value::Unknown,
        })
    }
}

impl Kind {
    pub fn member(&self, name: &str) -> Option<Value> {
        let inherited =
            || self.bases.iter().find_map(|base| if let Value::Class(base) = base { base.member(name) } else { None });
        self.members.borrow().get(name).cloned().or_else(inherited)
    }
}

impl Value {
    pub fn negated(&self) -> Value {
        let test = self.test();
        Value::Test(Rc::new(Test {
            known: test.known.map(|known| !known),
            if_true: test.if_false.clone(),
            if_false: test.if_true.clone(),
        }))
    }

    /// A caller's value that equals one of the server's own is the server's own.
    pub fn equals(&self, other: &Value) -> Value {
        match (self, other, self.literal().zip(other.literal())) {
            (_, _, Some((a, b))) => Value::truth(a == b),
            (Value::Null, Value::Null, _) => Value::truth(true),
            (Value::Test(_) | Value::Either(_), Value::Null, _) if !self.is_tainted() => self.negated(),
            _ if self.is_tainted() == other.is_tainted() => Value::Unknown,
            _ => if self.is_tainted() { self } else { other }.checked(Admits::NOTHING, Admits::EVERYTHING),
        }
    }

    /// An allow list, or a search for one character.
    pub fn contains(&self, item: &Value) -> Value {
        match item.literal() {
            Some(text) if self.is_tainted() && text.len() == 1 => {
                self.checked(Admits::EVERYTHING, Admits::without(text))
            }
            None if !self.is_tainted() => item.checked(Admits::NOTHING, Admits::EVERYTHING),
            _ => Value::Unknown,
        }
    }
}
