//! Explains what the sandbox denied, with the line that would allow it.

use crate::guard::{Guard, Observer};
use argwall_confine::{Denial, Event, Exec, Sandbox};
use argwall_core::{Finding, Severity, display::brief};
use argwall_store::record::Decision;
use std::{
    path::{Path, PathBuf},
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering},
    },
};

pub(super) struct Denials {
    /// A package runner is at work, and nothing that it fetched has started yet. Until then it may reach its registry.
    fetching: AtomicBool,
    cache: PathBuf,
    sandbox: OnceLock<(Sandbox, PathBuf)>,
    pub proxy: OnceLock<std::net::SocketAddr>,
}

pub(super) fn report(guard: &Guard, what: &str, fix: &str, connection: Option<String>) {
    guard.warn(&format!("sandbox: {what}. {fix}"));
    guard.record("sandbox/denied", "sandbox", |ticket| {
        ticket.note(Finding::new("sandbox", Severity::Warning, what).with_fix(fix));
        connection.into_iter().for_each(|to| ticket.add_connection(to, Decision::Block));
    });
}

pub(super) fn network_fix(to: &str) -> String {
    format!("To allow it, add under `sandbox`: network: [\"{to}\"]")
}

impl Denials {
    pub fn new(fetching: bool, cache: PathBuf) -> Self {
        Self { fetching: fetching.into(), cache, sandbox: OnceLock::new(), proxy: OnceLock::new() }
    }

    pub fn is_fetching(&self) -> bool {
        self.fetching.load(Ordering::SeqCst)
    }

    pub fn explain_against(&self, sandbox: Sandbox, folder: PathBuf) {
        self.sandbox.get_or_init(|| (sandbox, folder));
    }
}

impl Observer for Denials {
    fn before_start(&self, exec: &Exec) {
        let runs_script = exec.path.file_name().is_some_and(|name| name.to_string_lossy().ends_with("sh"))
            && exec.argv.get(1).is_some_and(|word| word == b"-c");
        // uv asks each new environment's interpreter about itself, in isolated mode, before it installs anything.
        let is_query = exec.argv.get(1).is_some_and(|word| word == b"-I");
        let names_cache =
            exec.argv.iter().take(2).any(|word| Path::new(&*String::from_utf8_lossy(word)).starts_with(&self.cache));
        if runs_script || ((names_cache || exec.path.starts_with(&self.cache)) && !is_query) {
            self.fetching.store(false, Ordering::SeqCst);
        }
    }

    fn reply(&self, guard: &Guard, line: &[u8]) {
        self.fetching.store(false, Ordering::SeqCst);
        // The kernel tells only a privileged process what Landlock denied, but the server's own error names the file.
        let Some((sandbox, folder)) = self.sandbox.get() else { return };
        let Some(at) = [&b"ermission denied"[..], b"EACCES"].iter().find_map(|sign| memchr::memmem::find(line, sign))
        else {
            return;
        };
        let near = String::from_utf8_lossy(&line[at.saturating_sub(300)..line.len().min(at + 400)]);
        let paths = near
            .split(['\'', '"', ' ', '\\', ','])
            .map(|word| word.trim_end_matches(':'))
            .filter(|word| word.starts_with(['/', '.']) && word.len() > 2);
        let within = |path: &Path, roots: &[PathBuf]| roots.iter().any(|root| path.starts_with(root));
        if let Some(path) = paths
            .filter_map(|path| argwall_confine::real_path(&folder.join(path)))
            .find(|path| !within(path, &sandbox.write))
        {
            let key = if within(&path, &sandbox.read) || !path.exists() { "write" } else { "read" };
            let target = if path.exists() { &path } else { path.parent().unwrap_or(&path) };
            let what =
                format!("the server was denied {}, which is not listed under `{key}`", brief(&path.to_string_lossy()));
            report(guard, &what, &format!("To allow it, add under `sandbox`: {key}: [{}]", target.display()), None);
        }
    }

    fn event(&self, guard: &Guard, event: &Event) {
        match event {
            Event::Connected(to) if self.proxy.get() != Some(to) && self.sandbox.get().is_some() => {
                guard.record("sandbox/connect", "sandbox", |ticket| {
                    ticket.add_connection(to.to_string(), Decision::Allow)
                });
            }
            Event::Denied(Denial::Address(to)) => report(
                guard,
                &format!("a connection to {to} was denied"),
                &network_fix(&to.to_string()),
                Some(to.to_string()),
            ),
            // The C library tries this at every look-up of a user or a host.
            Event::Denied(Denial::UnixSocket(path)) if path.contains("nscd") || path.contains("userdb") => {}
            Event::Denied(Denial::UnixSocket(path)) => report(
                guard,
                &format!("a connection to the Unix socket {} was denied", brief(path)),
                "No setting allows Unix sockets.",
                None,
            ),
            Event::Denied(Denial::Listen) => {
                report(guard, "listening on a socket was denied", "No setting allows it.", None)
            }
            Event::Denied(Denial::Datagram) => {
                guard.warn("sandbox: UDP, and so DNS, is denied. Hosts under `network` are reached through HTTPS_PROXY")
            }
            Event::Denied(Denial::Metadata(path)) => {
                let what =
                    format!("a change to the mode, owner or times of {} was denied", brief(&path.to_string_lossy()));
                report(guard, &what, &format!("To allow it, add under `sandbox`: write: [{}]", path.display()), None);
            }
            Event::Connected(_) | Event::File { .. } => {}
        }
    }
}
