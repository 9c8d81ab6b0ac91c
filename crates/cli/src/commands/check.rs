//! `argwall check`

use crate::{
    Context, output,
    report::{self, Report},
};
use anyhow::{Context as _, Result, bail};
use argwall_launch::{advisories::Advisories, check, lock, rules::Strict};
use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

// The options of the `strict` profile. A doc comment here would replace the help of each command that has them.
#[derive(clap::Args)]
pub struct Strictness {
    /// For `strict`: the folder that servers' code must lie in [default: the working folder]
    #[arg(long, value_name = "DIR", global = true)]
    root: Option<PathBuf>,
    /// For `strict`: an allowed interpreter, in place of python, python3, node, deno, bun and uv
    #[arg(long, value_name = "NAME", value_delimiter = ',', global = true)]
    interpreter: Vec<String>,
}

#[derive(clap::Args)]
pub struct Profile {
    /// How launch entries are judged. `strict` is for those that a model or an untrusted user supplies
    #[arg(long, default_value = "desktop", value_parser = ["desktop", "strict"])]
    profile: String,
    #[command(flatten)]
    strictness: Strictness,
}

#[derive(clap::Args)]
pub struct Check {
    /// Files and folders [default: the user's configs and the current project]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    profile: Profile,
    /// A newer OSV export: a JSON file, a folder of them, or a zip file
    #[arg(long, value_name = "PATH")]
    advisories: Vec<PathBuf>,
    /// Fail on an entry that this lock file does not hold [default: argwall.lock, in the one folder given or here]
    #[arg(long, value_name = "FILE")]
    lock: Option<PathBuf>,
    /// Approve the entries as they are, by writing the lock file
    #[arg(long)]
    write_lock: bool,
    #[command(flatten)]
    report: Report,
}

impl Strictness {
    pub fn profile(&self) -> Result<Strict> {
        let root = self.root.as_deref().unwrap_or(Path::new("."));
        Strict::new(root, &self.interpreter).with_context(|| format!("cannot use {} as the root", root.display()))
    }
}

impl Profile {
    pub fn strict(&self) -> Result<Option<Strict>> {
        (self.profile == "strict").then(|| self.strictness.profile()).transpose()
    }
}

impl Check {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let (grammars, advisories) = (context.home.grammars()?, Advisories::load(&self.advisories)?);
        let strict = self.profile.strict()?;
        let check::Report { mut findings, servers, examined } =
            check::Check { grammars: &grammars, advisories: &advisories, strict }.run(&self.paths)?;
        if examined == 0 && findings.is_empty() {
            bail!("found no client config, lockfile or installed package to check");
        }
        let is_there = |path: &PathBuf| path.symlink_metadata().is_ok();
        let inside =
            if let [folder] = &self.paths[..] { Some(folder.join(lock::DEFAULT_NAME)).filter(is_there) } else { None };
        let lock_file = self.lock.clone().or(inside).unwrap_or(lock::DEFAULT_NAME.into());
        // A project's lock is shared, so the configs in one person's home are no part of it.
        let here = std::env::current_dir()?;
        let is_own = |server: &&check::Server| {
            !self.paths.is_empty() || here.join(&server.path).starts_with(here.join(&lock_file).with_file_name(""))
        };
        let locked: Vec<_> = servers.iter().filter(is_own).cloned().collect();
        if self.write_lock {
            super::require_a_person("approving launch entries")?;
            lock::write(&lock_file, &locked)?;
        } else if self.lock.is_some() || is_there(&lock_file) {
            findings.extend(lock::compare(&lock_file, &locked)?);
        }
        let extra = serde_json::json!({ "servers": servers, "advisories": { "count": advisories.count, "date": advisories.date } });
        // No line of a config is shown: it may hold a secret.
        let code = self.report.print(&findings, extra, &|_| None);
        if self.report.is_text() {
            let row = |server: &check::Server| {
                let runs = server.package.clone().or(server.command.clone()).or(server.url.clone()).unwrap_or_default();
                let state = [(!server.enabled).then_some("disabled"), server.protected.then_some("guarded")]
                    .into_iter()
                    .flatten()
                    .collect::<Vec<_>>()
                    .join(", ");
                [
                    server.name.clone(),
                    runs,
                    server.version.clone().unwrap_or_default(),
                    state,
                    format!("{}:{}", server.path, server.line),
                ]
            };
            if !servers.is_empty() {
                output::table(["SERVER", "RUNS", "VERSION", "STATE", "WHERE"], servers.iter().map(row));
                say!();
            }
            say!(
                "{} in {}: {}. The {} advisories date from {}.",
                output::count(servers.len(), "server"),
                output::count(examined, "place"),
                report::tally(&findings),
                advisories.count,
                advisories.date
            );
            if self.write_lock {
                say!("Wrote {}.", lock_file.display());
            }
        }
        Ok(if examined == 0 { ExitCode::from(2) } else { code })
    }
}
