//! `argwall policy`

use crate::{Context, output, report::Report};
use anyhow::{Context as _, Result, anyhow, ensure};
use argwall_core::Finding;
use argwall_policy::{Sources, cases::Cases, file, yaml};
use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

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

/// Writes a new file, and never replaces one.
fn create(path: &Path, text: &str) -> Result<()> {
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
                ensure!(
                    sources.user().exists() && !sources.user().is_dir(),
                    "there is no policy file at {}",
                    sources.user().display()
                );
                let findings: Vec<Finding> = sources.load().err().iter().map(argwall_policy::Error::finding).collect();
                if findings.is_empty() && report.is_text() {
                    say!("{} is valid.", sources.user().display());
                }
                Ok(report.print(&findings, serde_json::Value::Null, &|_| None))
            }
            Action::Test { cases: path, policy, report } => {
                let (policy, grammars, cases) =
                    (sources(policy).load()?, Arc::new(context.home.grammars()?), yaml::read::<Cases>(&path)?);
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
