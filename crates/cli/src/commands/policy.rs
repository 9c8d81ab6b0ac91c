//! Writing policy: `argwall allow` and `argwall policy`.

use crate::{Context, output, report::Report};
use anyhow::{Context as _, Result, anyhow, ensure};
use argwall_core::Finding;
use argwall_policy::{Sources, cases::Cases, edit, file};
use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

#[derive(clap::Args)]
pub struct Allow {
    /// The id that the refusal or the log gave
    id: String,
    /// The policy to add to [default: the one that the call ran under]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Only print the exception
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
pub struct Policy {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write a commented starter policy
    Init {
        /// [default: policy.yaml in the home folder]
        file: Option<PathBuf>,
    },
    /// Check a policy, and say where it is wrong
    Check {
        /// [default: policy.yaml in the home folder]
        file: Option<PathBuf>,
        #[command(flatten)]
        report: Report,
    },
    /// Run your own cases against a policy
    Test {
        cases: PathBuf,
        /// [default: policy.yaml in the home folder]
        #[arg(long, value_name = "FILE")]
        policy: Option<PathBuf>,
        #[command(flatten)]
        report: Report,
    },
    /// Print the JSON Schema of a policy, for editors
    Schema,
}

impl Allow {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        super::require_a_person("allowing")?;
        let record = context
            .store()
            .log
            .find(&self.id)?
            .with_context(|| format!("the log has no single call with the id `{}`", self.id))?;
        let exceptions = edit::exceptions_for(&record);
        let reason = record.outcome.findings.first().map_or("it was not refused", |finding| &finding.message);
        ensure!(!exceptions.is_empty(), "an exception cannot permit that call ({reason}); change the policy itself");
        let named = self.policy.or(record.request.policy.map(PathBuf::from));
        let system = Sources::new(None, &context.home).load().is_ok_and(|policy| policy.system > 0);
        let path = named.map_or_else(|| context.home.folder("").map(|_| context.home.policy()), Ok)?;
        if !self.dry_run {
            ensure!(
                !system,
                "a user's policy can only tighten the system's; ask its owner to add, under `exceptions`: {}",
                exceptions[0]
            );
            edit::add_exceptions(&path, &exceptions)?;
        }
        say!("{} {}:", if self.dry_run { "Would add to" } else { "Added to" }, path.display());
        exceptions.iter().for_each(|exception| say!("  - {exception}"));
        if record.outcome.findings.first().is_some_and(|finding| !finding.unconfirmed) {
            say!("Take care: {reason}.");
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Writes a new file, and never replaces one.
pub fn create(path: &Path, text: &str) -> Result<()> {
    let file = std::fs::File::create_new(path).with_context(|| format!("cannot create {}", path.display()))?;
    Ok(std::io::Write::write_all(&mut &file, text.as_bytes())?)
}

impl Policy {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let sources =
            |file: Option<PathBuf>| Sources::new(Some(file.unwrap_or_else(|| context.home.policy())), &context.home);
        match self.action {
            Action::Init { file } => {
                let path = file.map_or_else(|| context.home.folder("").map(|_| context.home.policy()), Ok)?;
                create(&path, include_str!("starter.yaml"))?;
                say!("Wrote {}.", path.display());
                Ok(ExitCode::SUCCESS)
            }
            Action::Check { file, report } => {
                let sources = sources(file);
                ensure!(sources.user().exists(), "there is no policy at {}", sources.user().display());
                let findings: Vec<Finding> = sources.load().err().iter().map(argwall_policy::Error::finding).collect();
                if findings.is_empty() && report.is_text() {
                    say!("{} is valid.", sources.user().display());
                }
                Ok(report.print(&findings, serde_json::Value::Null, &|_| None))
            }
            Action::Test { cases: path, policy, report } => {
                let (policy, grammars, cases) =
                    (sources(policy).load()?, Arc::new(context.home.grammars()?), file::read_yaml::<Cases>(&path)?);
                ensure!(
                    cases.version.is_none_or(|version| version == 1),
                    "{} has a format version that this argwall does not read",
                    path.display()
                );
                ensure!(!cases.cases.is_empty(), "{} has no cases", path.display());
                let mut findings = Vec::new();
                for case in &cases.cases {
                    let (line, case) = (case.defined.line() as usize, &case.value);
                    let (effect, why) =
                        case.run(&policy, &grammars).map_err(|why| anyhow!("{}:{line}: {why}", path.display()))?;
                    if effect != case.expect {
                        let [expected, got] = [case.expect, effect].map(|effect| format!("{effect:?}").to_uppercase());
                        let failure = Finding::error(
                            "policy-test",
                            format!("\"{}\" expects {expected} and gets {got}: {why}", case.name),
                        );
                        findings.push(Finding { path: Some(path.display().to_string()), line: Some(line), ..failure });
                    }
                }
                let code = report.print(&findings, serde_json::json!({ "cases": cases.cases.len() }), &|_| None);
                if report.is_text() {
                    say!(
                        "{} of {} as expected.",
                        cases.cases.len() - findings.len(),
                        output::count(cases.cases.len(), "case")
                    );
                }
                Ok(code)
            }
            Action::Schema => Ok(output::json(&file::Section::schema())),
        }
    }
}
