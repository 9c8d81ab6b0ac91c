//! Finds, in source code, the places where a caller's value can reach a process start as syntax.
//!
//! A front end in [`languages`] lowers each file to one small form, the [`ir`]. The [`flow`] engine follows values
//! through that, and [`verdict`] puts each command that it arrives at before the guard's own engine. No code is run.

#![forbid(unsafe_code)]

mod admits;
mod files;
mod flow;
mod ir;
mod languages;
mod outline;
mod suppress;
mod verdict;

use argwall_core::{Finding, Grammars, Severity};
use rayon::prelude::*;
use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

/// The parsers and the engine recurse. The limit on nesting is what keeps them within this.
const STACK: usize = 512 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: std::io::Error },
    #[error("cannot start the analysis: {0}")]
    Threads(#[from] rayon::ThreadPoolBuildError),
}

#[derive(Default)]
pub struct Options {
    pub grammars: Arc<Grammars>,
    pub include_tests: bool,
    /// Further functions whose parameters are a caller's, by name. `*` at the end stands for any text.
    pub sources: Vec<String>,
    pub unsafe_options: Vec<UnsafeOption>,
}

/// An option of an SDK that is unsafe in the version that the project pins.
#[derive(Clone, Debug)]
pub struct UnsafeOption {
    /// As it is imported.
    pub module: String,
    pub option: String,
    pub advisory: String,
    /// Such as `some-sdk 1.2`, and the version to move to.
    pub pinned: String,
    pub fixed: String,
}

#[derive(Debug, Default)]
pub struct Report {
    pub findings: Vec<Finding>,
    pub files: usize,
    pub lines: usize,
    pub suppressed: usize,
    /// The text of each file that a finding points into, which may have come from an archive.
    pub texts: BTreeMap<String, Arc<str>>,
}

/// `progress` is told how many steps are done, of how many.
pub fn audit(paths: &[PathBuf], options: &Options, progress: &(dyn Fn(usize, usize) + Sync)) -> Result<Report, Error> {
    rayon::ThreadPoolBuilder::new().stack_size(STACK).build()?.install(|| {
        let mut report = Report::default();
        let mut files = Vec::new();
        for path in paths {
            files::collect(path, options.include_tests, &mut files, &mut report.findings)?;
        }
        files::once_each(&mut files);
        let (done, count) = (AtomicUsize::new(0), files.len());
        let step = |left: usize| {
            let done = done.fetch_add(1, Ordering::Relaxed) + 1;
            // Each file is read and then run. Only then is it known how many functions there are to follow.
            progress(done, (done + left).max(3 * count));
        };
        let lowered: Vec<_> = files.into_par_iter().map(|file| (file.lower(), step(0)).0).collect();
        let mut modules = Vec::new();
        for module in lowered {
            match module {
                Ok(module) => modules.push(module),
                Err(finding) => report.findings.push(*finding),
            }
        }
        report.files = modules.len();
        report.lines = modules.iter().map(|module| module.text.lines().count()).sum();
        let program = ir::Program::new(modules);
        let mut findings = flow::analyse(&program, options, &step);
        let found = findings.len();
        findings.retain_mut(|finding| suppress::keeps(&program, finding));
        report.suppressed = found - findings.len();
        let shown =
            findings.iter().flat_map(|finding| finding.trace.iter().map(|step| &step.path).chain(&finding.path));
        report.texts =
            shown.filter_map(|path| Some((path.clone(), program.module(program.find(path)?).text.clone()))).collect();
        report.findings.extend(findings);
        report
            .findings
            .sort_by(|a, b| (&a.path, a.line, a.column, &a.parameter).cmp(&(&b.path, b.line, b.column, &b.parameter)));
        program.modules.into_par_iter().for_each(drop);
        Ok(report)
    })
}

fn unreadable(path: &str, line: Option<usize>, why: impl std::fmt::Display) -> Finding {
    Finding {
        path: Some(path.to_owned()),
        line,
        ..Finding::new("unreadable-file", Severity::Warning, format!("this file was not analysed: {why}"))
    }
}
