//! What waits for a person: `incidents`, `approvals`, `quarantine` and `definitions`.

use super::require_a_person;
use crate::{
    Context,
    output::{self, Plain},
};
use anyhow::{Context as _, Result, ensure};
use argwall_core::display::clip;
use argwall_store::state::Answer;
use serde_json::json;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Family<Action: clap::Subcommand> {
    #[command(subcommand)]
    action: Option<Action>,
    #[arg(long, global = true, value_enum, default_value_t)]
    format: Plain,
}

pub type Incidents = Family<IncidentAction>;
pub type Approvals = Family<ApprovalAction>;
pub type Quarantine = Family<QuarantineAction>;
pub type Definitions = Family<DefinitionAction>;

#[derive(clap::Subcommand)]
pub enum IncidentAction {
    /// List the open incidents (the default)
    List {
        /// Closed ones too
        #[arg(long)]
        all: bool,
    },
    /// Show an incident's evidence, and the credentials to rotate
    Show { id: String },
    /// Close an incident
    Close {
        id: String,
        #[arg(long, default_value = "")]
        note: String,
    },
}

#[derive(clap::Subcommand)]
pub enum ApprovalAction {
    /// List the calls that wait (the default)
    List,
    /// Show a call's exact arguments
    Show { id: String },
    /// Let that one call go ahead, once
    Approve { id: String },
    /// Refuse it
    Deny { id: String },
}

#[derive(clap::Subcommand)]
pub enum QuarantineAction {
    /// List the tools that are revoked (the default)
    List,
    /// Show one quarantine
    Show { id: String },
    /// End a quarantine early
    Release { id: String },
}

#[derive(clap::Subcommand)]
pub enum DefinitionAction {
    /// Show each changed definition as a diff (the default)
    List,
    /// Pin a server's new definitions, or one tool's
    Accept { server: String, tool: Option<String> },
}

impl<Action: clap::Subcommand> Family<Action> {
    fn list<T: serde::Serialize, const N: usize>(
        &self,
        key: &str,
        items: &[T],
        heading: [&str; N],
        row: impl Fn(&T) -> [String; N],
    ) {
        match self.format {
            Plain::Json => _ = output::json(&json!({ key: items })),
            Plain::Text if items.is_empty() => say!("None."),
            Plain::Text => output::table(heading, items.iter().map(row)),
        }
    }
}

impl Incidents {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let state = &context.store().state;
        match self.action.as_ref().unwrap_or(&IncidentAction::List { all: false }) {
            IncidentAction::List { all } => {
                let incidents: Vec<_> =
                    state.incidents("")?.into_iter().filter(|incident| *all || incident.status == "open").collect();
                self.list(
                    "incidents",
                    &incidents,
                    ["ID", "TIME", "STATUS", "SERVER", "TOOL", "CALLER", "RULE"],
                    |incident| {
                        let subject = &incident.subject;
                        [
                            &incident.id,
                            &output::time(incident.time),
                            &incident.status,
                            &subject.server,
                            &subject.tool,
                            &subject.caller,
                            &incident.rule,
                        ]
                        .map(String::clone)
                    },
                );
            }
            IncidentAction::Show { id } => {
                let incident = state.incidents(id)?.pop().with_context(|| format!("there is no incident `{id}`"))?;
                if self.format == Plain::Json {
                    return Ok(output::json(&incident));
                }
                say!("Incident {} ({}): {} {}", incident.id, incident.status, incident.rule, incident.note);
                super::log::print_record(&incident.evidence, true);
                say!();
                say!(
                    "Credentials that the server held: {}",
                    if incident.credentials.is_empty() {
                        "none among its variables".to_owned()
                    } else {
                        incident.credentials.join(", ")
                    }
                );
            }
            IncidentAction::Close { id, note } => {
                require_a_person("closing an incident")?;
                ensure!(state.close_incident(id, note)?, "there is no incident `{id}`");
                say!("Closed {id}.");
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Approvals {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let state = &context.store().state;
        match self.action.as_ref().unwrap_or(&ApprovalAction::List) {
            ApprovalAction::List => self.list(
                "approvals",
                &state.approvals()?,
                ["ID", "EXPIRES", "SERVER", "TOOL", "CALLER", "ARGUMENTS"],
                |approval| {
                    let (subject, arguments) = (&approval.subject, approval.arguments.to_string());
                    let arguments = if arguments.len() > 2000 {
                        format!("{} (cut: use `show`)", clip(&arguments, 2000))
                    } else {
                        arguments
                    };
                    [
                        &approval.id,
                        &output::time(approval.expires),
                        &subject.server,
                        &subject.tool,
                        &subject.caller,
                        &arguments,
                    ]
                    .map(String::clone)
                },
            ),
            ApprovalAction::Show { id } => {
                output::json(
                    &state
                        .approvals()?
                        .iter()
                        .find(|approval| approval.id == *id)
                        .with_context(|| format!("no call `{id}` is waiting"))?,
                );
            }
            action @ (ApprovalAction::Approve { id } | ApprovalAction::Deny { id }) => {
                require_a_person("answering an approval")?;
                let approved = matches!(action, ApprovalAction::Approve { .. });
                ensure!(
                    state.answer(id, &Answer { approved, person: super::person() })?,
                    "no call `{id}` is waiting; it may have been answered, or have timed out"
                );
                say!("{} {id}.", if approved { "Approved" } else { "Denied" });
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Quarantine {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let state = &context.store().state;
        match self.action.as_ref().unwrap_or(&QuarantineAction::List) {
            QuarantineAction::List => {
                self.list("quarantine", &state.quarantines()?, ["ID", "UNTIL", "SERVER", "TOOL", "CALLER"], |held| {
                    [
                        &held.id,
                        &output::time(held.until),
                        &held.subject.server,
                        &held.subject.tool,
                        &held.subject.caller,
                    ]
                    .map(String::clone)
                })
            }
            QuarantineAction::Show { id } => {
                output::json(
                    &state
                        .quarantines()?
                        .iter()
                        .find(|held| held.id == *id)
                        .with_context(|| format!("there is no quarantine `{id}`"))?,
                );
            }
            QuarantineAction::Release { id } => {
                require_a_person("releasing a quarantine")?;
                ensure!(state.release(id)?, "there is no quarantine `{id}`; `argwall quarantine` lists their ids");
                say!("Released {id}.");
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Definitions {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let state = &context.store().state;
        let mut changes = state.changed_definitions()?;
        if let Some(DefinitionAction::Accept { server, tool }) = &self.action {
            require_a_person("accepting a definition")?;
            changes.retain(|change| change.server == *server && tool.as_ref().is_none_or(|tool| *tool == change.tool));
            ensure!(!changes.is_empty(), "no such definition has changed");
            changes.iter().try_for_each(|change| state.accept_definition(change))?;
        }
        if self.format == Plain::Json || changes.is_empty() {
            self.list("definitions", &changes, [], |_| []);
            return Ok(ExitCode::SUCCESS);
        }
        for change in &changes {
            let accepted = matches!(self.action, Some(DefinitionAction::Accept { .. }));
            say!(
                "{} {}: {}",
                change.server,
                change.tool,
                if accepted {
                    "accepted"
                } else {
                    "changed; `argwall definitions accept SERVER TOOL` pins the new one"
                }
            );
            output::lines(&argwall_policy::definition_diff(change));
        }
        Ok(ExitCode::SUCCESS)
    }
}
