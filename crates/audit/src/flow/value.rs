//! What the engine knows of a value.

use crate::{
    admits::Admits,
    ir::{Class, Function, ModuleId, Site},
};
use rustc_hash::FxHashMap;
use std::{cell::RefCell, rc::Rc, sync::Arc};

/// Past these, alternatives and items that hold nothing of a caller's are dropped.
const MOST_ALTERNATIVES: usize = 8;
const MOST_ITEMS: usize = 160;

pub(crate) type Shared<T> = Rc<RefCell<T>>;

#[derive(Clone, Default)]
pub(crate) enum Value {
    /// Nothing is known of it, and it is not a caller's.
    #[default]
    Unknown,
    Null,
    Number(i64),
    /// A truth value, with what each outcome would tell of callers' values.
    Test(Rc<Test>),
    Text(Rc<[Piece]>),
    /// A caller's value, of any shape.
    Caller(Taint),
    List(Shared<Vec<Entry>>),
    Record(Shared<Record>),
    Function(Rc<Closure>),
    Class(Rc<Kind>),
    Modules(Rc<[ModuleId]>),
    /// Something outside the program, by its path: `child_process.exec`, `re.compile()`. It keeps the values that a
    /// language's library gave it, such as a pattern's text.
    External(Rc<str>, Rc<[Value]>),
    Either(Rc<[Value]>),
}

#[derive(Clone, PartialEq)]
pub(crate) enum Piece {
    Literal(Rc<str>),
    Unknown,
    Caller(Taint),
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub value: Value,
    /// It stands for any number of items.
    pub repeats: bool,
    /// The branches that were open when it was added.
    pub branches: Branches,
}

/// For each enclosing condition, its number and the side that was taken.
pub(crate) type Branches = Rc<Vec<(u32, bool)>>;

#[derive(Default)]
pub(crate) struct Record {
    pub fields: Vec<(Rc<str>, Value)>,
    /// Entries whose keys are not known, and values that were spread into it.
    pub others: Vec<(Value, Value)>,
    pub spread: Vec<Value>,
    pub class: Option<Rc<Kind>>,
    pub branches: Branches,
}

pub(crate) struct Closure {
    pub function: Arc<Function>,
    pub scope: Rc<Scope>,
    pub receiver: Option<Value>,
}

pub(crate) struct Kind {
    pub class: Arc<Class>,
    pub scope: Rc<Scope>,
    pub bases: Vec<Value>,
    pub members: RefCell<FxHashMap<Rc<str>, Value>>,
}

pub(crate) struct Scope {
    pub module: ModuleId,
    pub parent: Option<Rc<Scope>>,
    pub names: RefCell<FxHashMap<Rc<str>, Value>>,
}

/// Where callers' values come in.
#[derive(Debug, PartialEq)]
pub(crate) struct Source {
    pub site: Site,
    /// The tool's name, or the function's.
    pub tool: String,
    pub reach: Reach,
}

/// How surely someone untrusted controls a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    Environment,
    Library,
    Request,
    Handler,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Quoting {
    None,
    /// As one word of a POSIX shell.
    Shell,
    /// As a JSON string, with its quotes.
    Json,
    /// Each `'` is `'\''`, which is right only between single quotes.
    SingleQuotesEscaped,
    /// These characters have a backslash in front.
    Escaped(u128),
}

#[derive(Clone)]
pub(crate) struct Taint {
    pub source: Rc<Source>,
    /// Which part of the source: `ref`, `options.name`, `files[]`.
    pub path: Rc<str>,
    pub admits: Admits,
    pub quoting: Quoting,
    pub trail: Option<Rc<Trail>>,
}

/// The calls that a value has passed through, newest first.
pub(crate) struct Trail {
    pub site: Site,
    pub function: Arc<Function>,
    pub before: Option<Rc<Trail>>,
}

/// What is known, on one path through the code, of each caller's value.
#[derive(Clone, Default)]
pub(crate) struct Facts(Rc<Vec<(Taint, Admits)>>);

#[derive(Default)]
pub(crate) struct Test {
    pub known: Option<bool>,
    pub if_true: Facts,
    pub if_false: Facts,
}

impl PartialEq for Taint {
    fn eq(&self, other: &Self) -> bool {
        self.is(other) && self.admits == other.admits && self.quoting == other.quoting
    }
}

impl Taint {
    pub fn is(&self, other: &Self) -> bool {
        self.path == other.path && self.source.site == other.source.site
    }

    pub fn field(&self, name: &str) -> Self {
        let path = match &*self.path {
            "" => name.into(),
            path if path.len() > 96 => self.path.clone(),
            path => format!("{path}{}{name}", if name == "[]" { "" } else { "." }).into(),
        };
        Self { path, ..self.clone() }
    }

    /// A part of its text, which checks on the whole say less about.
    pub fn part(&self) -> Self {
        Self { admits: self.admits.part(), ..self.field("[]") }
    }
}

impl Facts {
    pub fn of(taint: &Taint, admits: Admits) -> Self {
        Self(Rc::new(if admits == Admits::EVERYTHING { Vec::new() } else { vec![(taint.clone(), admits)] }))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn about(&self, taint: &Taint) -> Admits {
        self.0.iter().filter(|(known, _)| known.is(taint)).fold(Admits::EVERYTHING, |all, (_, admits)| all.and(*admits))
    }

    pub fn and(&self, other: &Self) -> Self {
        if other.is_empty() {
            return self.clone();
        }
        let kept = self.0.iter().filter(|(taint, _)| !other.0.iter().any(|(known, _)| known.is(taint))).cloned();
        Self(Rc::new(
            kept.chain(other.0.iter().map(|(taint, admits)| (taint.clone(), admits.and(self.about(taint))))).collect(),
        ))
    }

    /// What holds whichever of two paths was taken.
    pub fn or(&self, other: &Self) -> Self {
        if Rc::ptr_eq(&self.0, &other.0) {
            return self.clone();
        }
        let joined = self.0.iter().map(|(taint, admits)| (taint.clone(), admits.or(other.about(taint))));
        Self(Rc::new(joined.filter(|(_, admits)| *admits != Admits::EVERYTHING).collect()))
    }
}

impl Value {
    pub fn text(text: &str) -> Self {
        Value::Text(Rc::new([Piece::Literal(text.into())]))
    }

    pub fn external(path: &str) -> Self {
        Value::External(path.into(), Rc::new([]))
    }

    pub fn truth(known: bool) -> Self {
        Value::Test(Rc::new(Test { known: Some(known), ..Test::default() }))
    }

    /// A check on this value: what it can hold if the check is true, and if it is false.
    pub fn checked(&self, if_true: Admits, if_false: Admits) -> Self {
        let facts = |admits| {
            self.alternatives()
                .iter()
                .filter_map(Value::taint)
                .fold(Facts::default(), |all, taint| all.and(&Facts::of(taint, admits)))
        };
        Value::Test(Rc::new(Test { known: None, if_true: facts(if_true), if_false: facts(if_false) }))
    }

    pub fn literal(&self) -> Option<&str> {
        match self {
            Value::Text(pieces) => match &**pieces {
                [Piece::Literal(text)] => Some(text),
                [] => Some(""),
                _ => None,
            },
            _ => None,
        }
    }

    /// The caller's value that this is, with nothing added.
    pub fn taint(&self) -> Option<&Taint> {
        match self {
            Value::Caller(taint) => Some(taint),
            Value::Text(pieces) => {
                if let [Piece::Caller(taint)] = &**pieces {
                    Some(taint)
                } else {
                    None
                }
            }
            _ => None,
        }
    }

    pub fn alternatives(&self) -> &[Value] {
        if let Value::Either(values) = self { values } else { std::slice::from_ref(self) }
    }

    pub fn is_tainted(&self) -> bool {
        self.tainted_within(3)
    }

    fn tainted_within(&self, depth: usize) -> bool {
        let inner = |value: &Value| depth > 0 && value.tainted_within(depth - 1);
        match self {
            Value::Caller(taint) => taint.admits != Admits::NOTHING,
            Value::Text(pieces) => {
                pieces.iter().any(|piece| matches!(piece, Piece::Caller(taint) if taint.admits != Admits::NOTHING))
            }
            Value::List(entries) => entries.borrow().iter().any(|entry| inner(&entry.value)),
            Value::Record(record) => {
                let record = record.borrow();
                record
                    .fields
                    .iter()
                    .map(|(_, value)| value)
                    .chain(record.others.iter().map(|(_, value)| value))
                    .chain(&record.spread)
                    .any(inner)
            }
            Value::External(_, held) => held.iter().any(inner),
            Value::Either(values) => values.iter().any(|value| value.tainted_within(depth)),
            _ => false,
        }
    }

    fn same(&self, other: &Value) -> bool {
        match (self, other) {
            (Value::Unknown, Value::Unknown) | (Value::Null, Value::Null) => true,
            (Value::Number(a), Value::Number(b)) => a == b,
            (Value::Test(a), Value::Test(b)) => Rc::ptr_eq(a, b),
            (Value::Text(a), Value::Text(b)) => a == b,
            (Value::Caller(a), Value::Caller(b)) => a == b,
            (Value::List(a), Value::List(b)) => Rc::ptr_eq(a, b),
            (Value::Record(a), Value::Record(b)) => Rc::ptr_eq(a, b),
            (Value::Function(a), Value::Function(b)) => Rc::ptr_eq(a, b),
            (Value::Class(a), Value::Class(b)) => Rc::ptr_eq(a, b),
            (Value::Modules(a), Value::Modules(b)) => a == b,
            (Value::External(a, x), Value::External(b, y)) => a == b && (Rc::ptr_eq(x, y) || x.len() + y.len() == 0),
            _ => false,
        }
    }

    pub fn either(values: impl IntoIterator<Item = Value>) -> Self {
        let mut all: Vec<Value> = Vec::new();
        for value in values {
            for alternative in value.alternatives() {
                if !all.iter().any(|known| known.same(alternative)) {
                    all.push(alternative.clone());
                }
            }
        }
        if all.len() > MOST_ALTERNATIVES {
            // A command that is built up step by step is longest, and holds the most, in its last form.
            let weight = |value: &Value| match value {
                Value::Text(pieces) => 1 + 2 * pieces.iter().filter(|piece| matches!(piece, Piece::Caller(_))).count(),
                Value::Function(_) | Value::Record(_) | Value::Class(_) => usize::MAX,
                other => 2 * usize::from(other.is_tainted()),
            };
            all.sort_by_cached_key(|value| std::cmp::Reverse(weight(value)));
            all.truncate(
                all.iter().filter(|value| weight(value) == usize::MAX).count().clamp(MOST_ALTERNATIVES, MOST_ITEMS),
            );
        }
        if all.len() > 1 { Value::Either(all.into()) } else { all.pop().unwrap_or_default() }
    }

    pub fn map(&self, mut change: impl FnMut(&Value) -> Value) -> Self {
        if let Value::Either(values) = self { Value::either(values.iter().map(change)) } else { change(self) }
    }

    /// Changes each caller's value that is part of this text.
    pub fn map_taints(&self, change: &dyn Fn(&Taint) -> Taint) -> Self {
        self.map(|value| match value {
            Value::Caller(taint) => Value::Caller(change(taint)),
            Value::Text(pieces) if pieces.iter().any(|piece| matches!(piece, Piece::Caller(_))) => {
                Value::Text(
                    pieces
                        .iter()
                        .map(|piece| {
                            if let Piece::Caller(taint) = piece { Piece::Caller(change(taint)) } else { piece.clone() }
                        })
                        .collect(),
                )
            }
            other => other.clone(),
        })
    }

    pub fn narrowed(&self, admits: Admits) -> Self {
        self.map_taints(&|taint| Taint { admits: taint.admits.and(admits), ..taint.clone() })
    }

    pub fn quoted(&self, quoting: Quoting) -> Self {
        self.map_taints(&|taint| Taint { quoting, ..taint.clone() })
    }

    /// As text, for a value that is not a choice.
    pub fn pieces(&self) -> Vec<Piece> {
        match self {
            Value::Text(pieces) => pieces.to_vec(),
            Value::Caller(taint) => vec![Piece::Caller(taint.clone())],
            Value::Number(number) => vec![Piece::Literal(number.to_string().into())],
            _ => vec![Piece::Unknown],
        }
    }

    pub fn concat<'a>(parts: impl IntoIterator<Item = &'a Value>) -> Self {
        parts.into_iter().fold(Value::Text(Rc::new([])), |left, right| {
            left.map(|left| {
                right.map(|right| {
                    let mut pieces = left.pieces();
                    for piece in right.pieces() {
                        match (pieces.last_mut(), piece) {
                            (_, Piece::Literal(text)) if text.is_empty() => {}
                            (Some(Piece::Literal(last)), Piece::Literal(text)) if last.len() < 4096 => {
                                *last = format!("{last}{text}").into()
                            }
                            (Some(Piece::Unknown), Piece::Unknown) => {}
                            (_, piece) => pieces.push(piece),
                        }
                    }
                    pieces.truncate(MOST_ITEMS);
                    Value::Text(pieces.into())
                })
            })
        })
    }

    /// Its items, if it is a list or a caller's value.
    pub fn entries(&self) -> Vec<Entry> {
        let many = |value| vec![Entry { value, repeats: true, branches: Branches::default() }];
        match self {
            Value::List(entries) => entries.borrow().clone(),
            Value::Caller(taint) => many(Value::Caller(taint.field("[]"))),
            Value::Either(values) => {
                let lists = values
                    .iter()
                    .filter(|value| matches!(value, Value::List(_) | Value::Caller(_)))
                    .map(Value::entries);
                let weight = |entries: &Vec<Entry>| {
                    (entries.iter().filter(|entry| entry.value.is_tainted()).count(), entries.len())
                };
                lists.max_by_key(weight).unwrap_or_else(|| many(Value::Unknown))
            }
            _ => many(Value::Unknown),
        }
    }

    pub fn list(entries: impl IntoIterator<Item = Entry>) -> Self {
        Value::List(Rc::new(RefCell::new(entries.into_iter().take(MOST_ITEMS).collect())))
    }

    /// Adds to a list. Its items can then belong to different branches, which [`super::Flow::commands`] sorts out.
    pub fn extend(&self, entries: &[Entry]) {
        for list in self.alternatives() {
            if let Value::List(list) = list {
                let room = MOST_ITEMS.saturating_sub(list.borrow().len());
                list.borrow_mut().extend(entries.iter().take(room).cloned());
            }
        }
    }
}
