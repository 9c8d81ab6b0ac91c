//! What a server has, in the words that `status`, `protect`, `doctor` and the console all use.

use crate::{Plan, Watch, container};
use argwall_gate::{Gate, Mode};
use argwall_policy::Rules;
use argwall_store::running::Enforced;
use std::fmt;

#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Protection {
    /// It only logs what it would block.
    pub observes: bool,
    pub learns: bool,
    /// `kernel`, `hooks` or `off`.
    pub watcher: String,
    /// Known only while the server runs.
    pub sinks: Vec<String>,
    /// A preset's name, or `policy`.
    pub sandbox: Option<String>,
    /// A policy has settings for this server.
    pub has_policy: bool,
    /// The policy's sandbox has changed since the server started.
    pub needs_restart: bool,
}

impl Protection {
    /// Of a server that is not watched: a remote one, or one that a watcher is yet to be added for.
    pub fn of_rules(rules: &Rules, observes: bool) -> Self {
        Self { observes, watcher: "off".to_owned(), has_policy: rules.says_anything(), ..Self::default() }
    }

    pub fn of_gate(gate: &Gate) -> Self {
        Self::of_rules(&gate.rules(), gate.settings().mode == Mode::Observe)
    }

    /// What a server will have once it runs.
    pub fn of_plan(plan: &Plan) -> Self {
        let is_confined_engine = container::is_run(&plan.words()) && plan.sandbox_name().is_some();
        let is_elsewhere = is_confined_engine || container::obstacle(&plan.words(), &plan.grammars).is_some();
        let watcher = match plan.watch {
            _ if is_elsewhere => "off",
            Watch::Off => "off",
            Watch::Auto | Watch::Kernel if argwall_confine::support::watching().is_ok() => "kernel",
            Watch::Auto | Watch::Hooks
                if crate::Hooks::will_load(&plan.words(), &plan.node_options(), &plan.grammars) =>
            {
                "hooks"
            }
            _ => "off",
        };
        Self {
            learns: plan.learn,
            watcher: watcher.to_owned(),
            sandbox: plan.sandbox_name(),
            ..Self::of_gate(&plan.gate)
        }
    }

    /// `rules` are the server's as they are now.
    pub fn of_running(guard: &Enforced, rules: &Rules) -> Self {
        Self {
            learns: guard.learns,
            watcher: guard.watcher.clone(),
            sinks: guard.sinks.clone(),
            sandbox: guard.sandbox.clone(),
            needs_restart: !guard.sandbox_rules.is_empty() && guard.sandbox_rules != rules.sandbox_digest(),
            ..Self::of_rules(rules, guard.observes)
        }
    }
}

impl fmt::Display for Protection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts: Vec<String> = Vec::new();
        match self.watcher.as_str() {
            _ if self.observes => parts.push("observe only".into()),
            "off" => {}
            "hooks" => parts.push("guard (hooks)".into()),
            _ => parts.push("guard".into()),
        }
        parts.extend((self.has_policy && !self.observes).then(|| "policy".into()));
        parts.push("log".into());
        parts.extend(self.sandbox.iter().map(|name| format!("sandbox ({name})")));
        parts.extend(self.learns.then(|| "learning".into()));
        let restart = if self.needs_restart { "; needs a restart" } else { "" };
        write!(f, "{}{restart}", parts.join(", "))
    }
}
