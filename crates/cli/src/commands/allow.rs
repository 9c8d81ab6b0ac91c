//! `argwall allow`

use crate::Context;
use anyhow::{Result, ensure};
use argwall_policy::{Sources, edit};
use argwall_store::record::Decision;
use std::{path::PathBuf, process::ExitCode};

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

impl Allow {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        super::require_a_person("allowing")?;
        let record = super::logged_call(context, &self.id)?;
        ensure!(
            record.outcome.decision != Decision::Allow,
            "the call `{}` was not refused, so there is nothing to allow",
            record.id
        );
        let exceptions = edit::exceptions_for(&record);
        let reason = record.outcome.findings.first().map_or("it has no finding", |finding| &finding.message);
        ensure!(!exceptions.is_empty(), "an exception cannot permit that call ({reason}); change the policy itself");
        let named = self.policy.or(record.request.policy.map(PathBuf::from));
        let system = Sources::new(None, &context.home).load().is_ok_and(|policy| policy.system > 0);
        let path = named.map_or_else(|| context.home.folder("").map(|_| context.home.policy()), Ok)?;
        ensure!(
            self.dry_run || !system,
            "a user's policy can only tighten the system's; ask its owner to add, under `exceptions`: {}",
            exceptions[0]
        );
        let verb = match () {
            () if self.dry_run => "Would add to",
            () if edit::add_exceptions(&path, &exceptions)? => "Added to",
            () => "Already in",
        };
        say!("{verb} {}:", path.display());
        exceptions.iter().for_each(|exception| say!("  - {exception}"));
        if record.outcome.findings.first().is_some_and(|finding| !finding.unconfirmed) {
            say!("Take care: {reason}.");
        }
        Ok(ExitCode::SUCCESS)
    }
}
