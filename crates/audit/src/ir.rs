//! The one form that every language is lowered to. It keeps what decides where text goes, and nothing else.

use crate::{
    languages::{Fault, Language},
    outline::Outline,
};
use rustc_hash::FxHashMap;
use std::sync::Arc;

pub(crate) type Name = Box<str>;
/// A byte offset into a module's text.
pub(crate) type Offset = u32;
pub(crate) type ModuleId = usize;

#[derive(Debug)]
pub(crate) enum Statement {
    Do(Expr),
    /// Binds names in the current scope. Assignment to a name that exists further out is [`Expr::Assign`].
    Let(Pattern, Expr),
    /// A scope of its own.
    Block(Vec<Statement>),
    /// `switch` and `match` are chains of these.
    If(Expr, Vec<Statement>, Vec<Statement>),
    /// Runs the body for each item.
    For(Pattern, Expr, Vec<Statement>),
    Return(Expr),
    Throw,
    /// `break` or `continue`.
    Leave,
    /// The body, and what runs if it throws.
    Try(Vec<Statement>, Vec<Statement>),
}

#[derive(Debug)]
pub(crate) enum Pattern {
    Ignore,
    Name(Name),
    /// A member or an index.
    Place(Expr),
    /// The first items, and the rest.
    Items(Vec<Pattern>, Option<Box<Pattern>>),
    /// The same from the other end: the last items, and those before them.
    LastItems(Vec<Pattern>, Option<Box<Pattern>>),
    Fields(Vec<(Name, Pattern)>, Option<Box<Pattern>>),
    Default(Box<Pattern>, Expr),
}

#[derive(Debug)]
pub(crate) enum Expr {
    /// Evaluated for their effects. The result carries no text: a number, a comparison that tells nothing.
    Inert(Vec<Expr>),
    Null,
    Bool(bool),
    Number(i64),
    Text(Name),
    Name(Name),
    /// A template, or any other joining of text.
    Concat(Vec<Expr>),
    /// `+`: of texts or of lists.
    Add(Box<[Expr; 2]>),
    List(Vec<Item>),
    Record(Vec<Field>),
    Member(Box<Expr>, Name),
    Index(Box<[Expr; 2]>),
    Call(Box<Call>),
    Function(Arc<Function>),
    Class(Arc<Class>),
    Not(Box<Expr>),
    And(Box<[Expr; 2]>),
    Or(Box<[Expr; 2]>),
    Equals(Box<[Expr; 2]>),
    /// Whether the first is in the second.
    In(Box<[Expr; 2]>),
    /// The condition, and the two results.
    Choose(Box<[Expr; 3]>),
    Assign(Box<(Pattern, Expr)>),
    /// Statements, then a result.
    Block(Vec<Statement>, Box<Expr>),
    /// A module, as its language writes its name.
    Import(Name),
    /// One name of a module. Bound to a name, it is looked up at first use, so that a cycle of imports resolves.
    Imported(Arc<[Name; 2]>),
    /// Something that the language's library knows by this path.
    External(Name),
}

#[derive(Debug)]
pub(crate) enum Item {
    One(Expr),
    Spread(Expr),
}

#[derive(Debug)]
pub(crate) enum Field {
    One(Expr, Expr),
    Spread(Expr),
}

#[derive(Debug)]
pub(crate) struct Call {
    pub callee: Expr,
    pub arguments: Vec<Item>,
    pub keywords: Vec<Field>,
    pub at: Offset,
}

#[derive(Debug)]
pub(crate) struct Function {
    pub name: Name,
    pub parameters: Vec<Parameter>,
    pub body: Vec<Statement>,
    /// The name under which a method sees its object: `self`, `this`.
    pub receiver: Option<Name>,
    /// Other code can call it, so in a library its parameters are a caller's.
    pub public: bool,
    pub at: Offset,
}

#[derive(Debug)]
pub(crate) struct Parameter {
    /// For passing it by keyword, and for reports.
    pub name: Name,
    pub pattern: Pattern,
    pub takes: Takes,
    /// Its type, as an expression that the language's library can read.
    pub annotation: Option<Expr>,
    pub at: Offset,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Takes {
    One,
    Rest,
    Keywords,
}

#[derive(Debug)]
pub(crate) struct Class {
    pub name: Name,
    pub bases: Vec<Expr>,
    /// Methods and constants. The constructor goes by [`CONSTRUCTOR`].
    pub members: Vec<(Name, Expr)>,
    /// Declared fields. With no constructor, a call fills them from its arguments.
    pub fields: Vec<Parameter>,
}

pub(crate) const CONSTRUCTOR: &str = "<constructor>";

pub(crate) struct Module {
    pub path: String,
    pub language: &'static dyn Language,
    pub text: Arc<str>,
    pub body: Vec<Statement>,
    /// Where each line starts.
    pub lines: Vec<Offset>,
    pub outline: Outline,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Site {
    pub module: ModuleId,
    pub at: Offset,
}

pub(crate) struct Program {
    pub modules: Vec<Module>,
    by_path: FxHashMap<String, ModuleId>,
    by_file_name: FxHashMap<String, Vec<ModuleId>>,
}

impl Module {
    pub fn new(
        path: String,
        language: &'static dyn Language,
        text: Arc<str>,
        body: Vec<Statement>,
    ) -> Result<Self, Fault> {
        let lines =
            [0].into_iter().chain(memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at as Offset + 1)).collect();
        Ok(Self { outline: Outline::of(&path, language, &body)?, path, language, text, body, lines })
    }

    /// The folders that it is in, nearest first, each with its closing slash.
    pub fn folders(&self) -> impl Iterator<Item = &str> {
        self.path.rmatch_indices('/').map(|(at, _)| &self.path[..=at]).chain([""])
    }

    /// The line and column, both from 1.
    pub fn position(&self, at: Offset) -> (usize, usize) {
        let line = self.lines.partition_point(|&start| start <= at);
        (line, self.text.get(self.lines[line - 1] as usize..at as usize).map_or(0, |before| before.chars().count()) + 1)
    }

    pub fn line(&self, number: usize) -> &str {
        let start = number.checked_sub(1).and_then(|index| self.lines.get(index));
        start.and_then(|&start| self.text[start as usize..].lines().next()).unwrap_or_default()
    }
}

impl Program {
    pub fn new(modules: Vec<Module>) -> Self {
        let mut by_file_name: FxHashMap<String, Vec<ModuleId>> = FxHashMap::default();
        for (id, module) in modules.iter().enumerate() {
            by_file_name.entry(argwall_core::grammar::file_name(&module.path).to_owned()).or_default().push(id);
        }
        Self {
            by_path: modules.iter().enumerate().map(|(id, module)| (module.path.clone(), id)).collect(),
            by_file_name,
            modules,
        }
    }

    pub fn module(&self, id: ModuleId) -> &Module {
        &self.modules[id]
    }

    pub fn find(&self, path: &str) -> Option<ModuleId> {
        self.by_path.get(path).copied()
    }

    /// The module at `relative` from the folder of `from`.
    pub fn beside(&self, from: ModuleId, relative: &str) -> Option<ModuleId> {
        let mut parts: Vec<&str> = self.module(from).path.split('/').collect();
        parts.pop();
        for part in relative.split('/').filter(|part| !matches!(*part, "" | ".")) {
            if part != ".." || parts.pop_if(|last| *last != "..").is_none() {
                parts.push(part);
            }
        }
        self.find(&parts.join("/"))
    }

    /// The module at `relative` from the nearest folder that `from` is in, at any height.
    pub fn above(&self, from: ModuleId, relative: &str) -> Option<ModuleId> {
        self.module(from).folders().find_map(|root| self.find(&format!("{root}{relative}")))
    }

    /// Of the modules whose path ends in `suffix`, the one nearest to `from`.
    pub fn ending_in(&self, from: ModuleId, suffix: &str) -> Option<ModuleId> {
        let fits = |id: &ModuleId| {
            self.module(*id).path.strip_suffix(suffix).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
        };
        let shared = |id: &ModuleId| {
            self.module(*id).path.bytes().zip(self.module(from).path.bytes()).take_while(|(a, b)| a == b).count()
        };
        self.by_file_name.get(argwall_core::grammar::file_name(suffix))?.iter().copied().filter(fits).max_by_key(shared)
    }
}
