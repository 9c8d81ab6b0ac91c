//! The front ends. Each lowers its language's syntax, and knows its libraries: handlers, text, guards and process calls.

mod build;
mod compiled;
mod go;
mod javascript;
mod python;
mod rust;
mod scripting;

use crate::{
    flow::{Arguments, Flow, Value},
    ir::{ModuleId, Offset, Program, Statement},
    outline::Interest,
};
use std::cell::Cell;

static LANGUAGES: &[&dyn Language] = &[&python::Python, &javascript::JavaScript, &go::Go, &rust::Rust];

/// Front ends refuse a file that nests deeper than this.
pub(crate) const DEEPEST: usize = 2000;

pub(crate) struct Fault {
    pub at: Offset,
    pub message: String,
}

impl Fault {
    pub fn too_deep(at: Offset) -> Self {
        Self { at, message: format!("it nests deeper than the limit of {DEEPEST}") }
    }
}

/// Bounds a file's lowering by its length. Some syntax is lowered twice, such as the `place` of `place += x`, and
/// nested in itself that would double the work at each level.
#[derive(Default)]
struct Effort(Cell<Option<usize>>);

impl Effort {
    fn for_text(text: &str) -> Self {
        Self(Cell::new(Some(2 * text.len() + 10_000)))
    }

    /// `false` once it is used up.
    fn spend(&self, nodes: usize) -> bool {
        self.0.set(self.0.get().and_then(|left| left.checked_sub(nodes)));
        self.0.get().is_some()
    }

    fn check(&self) -> Result<(), Fault> {
        self.0.get().map(drop).ok_or_else(|| Fault { at: 0, message: "its nesting makes it too costly to read".into() })
    }
}

pub(crate) trait Language: Sync {
    fn reads(&self, path: &str) -> bool;

    /// The programs that run it, as a `#!` line names them, without a version.
    fn interpreters(&self) -> &'static str {
        ""
    }

    fn lower(&self, path: &str, text: &str) -> Result<Vec<Statement>, Fault>;

    /// The modules that an import names: one file, or a package's several. None if it is someone else's, or if the
    /// language resolves its names one by one, in [`Self::external`].
    fn resolve(&self, _program: &Program, _from: ModuleId, _name: &str) -> Vec<ModuleId> {
        Vec::new()
    }

    /// A call of something outside the program, such as `subprocess.run`. `None` if it means nothing here.
    fn call(&self, flow: &mut Flow, path: &str, arguments: &Arguments) -> Option<Value>;

    /// A method that the program does not define, on any value. `None` if it means nothing here.
    fn method(&self, flow: &mut Flow, receiver: &Value, name: &str, arguments: &Arguments) -> Option<Value>;

    /// A caller's value, narrowed by the type that it is declared to have.
    fn typed(&self, flow: &mut Flow, value: Value, annotation: &Value) -> Value;

    /// Something outside the program that is a value in itself, such as the environment.
    fn external(&self, _flow: &mut Flow, _path: &str) -> Option<Value> {
        None
    }

    /// What a function that mentions this name or module may do. Code that can reach no process start is skipped.
    fn interest(&self, _name: &str) -> Interest {
        Interest::Starts
    }

    /// A name that a module gives to others.
    fn exported(&self, flow: &mut Flow, module: ModuleId, name: &str) -> Option<Value> {
        let scope = flow.module(module);
        flow.named(&scope, name)
    }

    /// A value as it is written into a template, which for a list or an object is up to the language.
    fn written(&self, _flow: &mut Flow, value: &Value) -> Value {
        value.clone()
    }

    /// What a loop over a value sees, which one of the program's own objects may decide.
    fn iterated(&self, _flow: &mut Flow, value: Value) -> Value {
        value
    }

    /// A member that the language provides, such as a length.
    fn member(&self, _flow: &mut Flow, _object: &Value, _name: &str) -> Option<Value> {
        None
    }

    /// Asked before every call of a method, even one that the program defines: a bundle has its SDK inside it.
    fn intercept(&self, _flow: &mut Flow, _receiver: &Value, _name: &str, _arguments: &Arguments) -> Option<Value> {
        None
    }

    /// A call of a class whose objects a library makes, such as an enumeration.
    fn instance(&self, _flow: &mut Flow, _class: &Value, _arguments: &Arguments) -> Option<Value> {
        None
    }
}

pub(crate) fn for_file(path: &str) -> Option<&'static dyn Language> {
    LANGUAGES.iter().copied().find(|language| language.reads(path))
}

/// The language of a script with no extension, from the text that it starts with.
pub(crate) fn for_script(start: &str) -> Option<&'static dyn Language> {
    let words = start.strip_prefix("#!")?.lines().next()?.split_whitespace();
    words.map(argwall_core::grammar::file_name).find_map(|program| {
        let program = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        LANGUAGES.iter().copied().find(|language| among(language.interpreters(), program))
    })
}

/// Whether `name` is among some names that white space separates.
fn among(names: &str, name: &str) -> bool {
    names.split_ascii_whitespace().any(|one| one == name)
}
