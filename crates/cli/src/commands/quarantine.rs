//! `argwall quarantine`: the tools that are revoked for a caller.

use super::{only, require_a_person};
use crate::{Context, output};
use anyhow::Result;
use argwall_store::state;
use serde_json::json;
use std::process::ExitCode;

pub type Quarantine = super::Family<Action>;

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the tools that are revoked (the default)
    List,
    /// Show one quarantine
    Show { id: String },
    /// End a quarantine early
    Release { id: String },
}

impl Quarantine {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let (state, format) = (&context.store.state, self.format);
        let find = |id: &str| only(state.quarantines()?, |held| &held.id, id, "quarantine", "quarantine");
        Ok(match self.action.unwrap_or(Action::List) {
            Action::List => {
                let row = |state::Quarantine { id, until, subject, .. }: &_| {
                    [id, &output::time(*until), &subject.server, &subject.tool, &subject.caller].map(String::clone)
                };
                let (all, heading) = (state.quarantines()?, ["ID", "UNTIL", "SERVER", "TOOL", "CALLER"]);
                format.print(&json!({ "quarantine": all }), || output::table(heading, all.iter().map(row)))
            }
            Action::Show { id } => {
                let held = find(&id)?;
                let (subject, [since, until]) = (&held.subject, [held.since, held.until].map(output::time));
                format.print(&held, || {
                    output::facts([
                        ("id", &held.id),
                        ("since", &since),
                        ("until", &until),
                        ("server", &subject.server),
                        ("tool", &subject.tool),
                        ("caller", &subject.caller),
                    ])
                })
            }
            Action::Release { id } => {
                require_a_person("releasing a quarantine")?;
                let id = find(&id)?.id;
                state.release(&id)?;
                format.done(&format!("Released {id}."))
            }
        })
    }
}
