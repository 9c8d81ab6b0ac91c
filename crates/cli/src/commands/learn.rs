//! `argwall learn`

use super::run::Gating;
use crate::Context;
use anyhow::{Context as _, Result, ensure};
use argwall_gateway::{
    learn::{HEADING, Learner},
    server::{Plan, Watch},
};
use argwall_policy::alerts::tell;
use argwall_store::home::replace_file;
use std::{ffi::OsString, path::PathBuf, process::ExitCode, sync::Arc, time::Duration};

#[derive(clap::Args)]
pub struct Learn {
    /// Where to write the policy
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// The server's name in the policy [default: its package or script]
    #[arg(long)]
    name: Option<String>,
    /// The server's command. Use it through a client, as under `run`
    #[arg(trailing_var_arg = true, required = true, value_name = "SERVER")]
    server: Vec<OsString>,
}

impl Learn {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let old = std::fs::read(&self.out).unwrap_or_default();
        ensure!(
            old.is_empty() || old.starts_with(HEADING.as_bytes()),
            "{} exists and was not written by `learn`; choose another file",
            self.out.display()
        );
        let gating = Gating::default();
        let plan = gating.plan(context, self.name, self.server)?;
        let learner = Arc::new(Learner::new(&plan));
        let (out, known) = (self.out.clone(), learner.clone());
        let write = Arc::new(std::sync::Mutex::new(move || {
            let (text, left_out) = known.policy();
            let is_current = std::fs::read(&out).is_ok_and(|old| old == text.as_bytes());
            if is_current { Ok(()) } else { replace_file(&out, text.as_bytes()) }
                .map(|()| left_out)
                .with_context(|| format!("cannot write {}", out.display()))
        }));
        ensure!(self.out.with_file_name(".").is_dir(), "the folder of {} does not exist", self.out.display());
        let (plan, writer) =
            (Plan { learn: true, watch: Watch::Kernel, observer: Some(learner), ..plan }, write.clone());
        // Clients often end a server with a kill, so the file is kept up to date.
        let exit = argwall_gateway::stdio::run(plan, gating.caller(), move || {
            std::thread::spawn(move || {
                loop {
                    std::thread::sleep(Duration::from_secs(1));
                    writer.lock().into_iter().for_each(|write| drop(write()));
                }
            });
        })?;
        let finish = write.lock().map_err(|_| anyhow::anyhow!("the policy was lost"))?;
        finish()?.iter().for_each(|reason| tell(&format!("left out of the policy: {reason}")));
        tell(&format!("wrote {}", self.out.display()));
        argwall_confine::signals::exit_as(exit)
    }
}
