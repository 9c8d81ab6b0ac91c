//! Runs a built command: with a clean environment, a cap on its output, and nothing left behind.

use crate::{Error, Settings};
use argwall_confine::{Event, Exec, Exit, Launch, Tree, Watcher};
use serde::Serialize;
use std::{
    io::{self, Read, Write},
    process::{Command, Stdio},
    sync::mpsc,
    time::Duration,
};

const INHERITED: &str = "PATH HOME USER LOGNAME LANG LC_* TZ TMPDIR SYSTEMROOT USERPROFILE TEMP TMP PATHEXT";
const MOST_OUTPUT: usize = 16 << 20;

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Output {
    pub argv: Vec<String>,
    /// The exit status, or the negative number of the signal that ended it.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
    /// Output past the cap was dropped.
    pub truncated: bool,
}

struct Unwatched;

impl Watcher for Unwatched {
    fn start(&self, _: Result<Exec, (u32, io::Error)>, _: &mut dyn FnMut(bool)) {}

    fn event(&self, _: Event) {}
}

/// Keeps the first `cap` bytes and reads the rest away, so that the program is never held up.
fn capture(stream: Option<impl Read>, cap: usize) -> (String, bool) {
    let mut kept = Vec::new();
    let dropped = stream.and_then(|mut stream| {
        stream
            .by_ref()
            .take(cap as u64)
            .read_to_end(&mut kept)
            .and_then(|_| io::copy(&mut stream, &mut io::sink()))
            .ok()
    });
    (String::from_utf8_lossy(&kept).into_owned(), dropped > Some(0))
}

pub(crate) fn run(words: &[String], settings: &Settings) -> Result<Output, Error> {
    let timeout = settings
        .timeout
        .map(Duration::try_from_secs_f64)
        .transpose()
        .map_err(|cause| Error::Usage(format!("the timeout is faulty: {cause}")))?;
    let inherited = std::env::vars_os()
        .filter(|(name, _)| argwall_core::environment::listed(INHERITED, &name.to_string_lossy().to_uppercase()));
    let mut command = Command::new(&words[0]);
    command
        .args(&words[1..])
        .env_clear()
        .envs(inherited)
        .envs(&settings.env)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command.stdin(if settings.input.is_some() { Stdio::piped() } else { Stdio::null() });
    settings.cwd.iter().for_each(|folder| _ = command.current_dir(folder));
    let launch = Launch { command, watcher: Box::new(Unwatched), watch: false, learn: false, sandbox: None };
    let (tree, streams) = Tree::start(launch).map_err(|cause| Error::Failed(cause.to_string()))?;
    let (cap, (running, ended), tree) = (settings.max_output.unwrap_or(MOST_OUTPUT), mpsc::channel::<()>(), &tree);
    std::thread::scope(|scope| {
        if let Some((mut stdin, input)) = streams.stdin.zip(settings.input.as_ref()) {
            scope.spawn(move || stdin.write_all(input.as_bytes()));
        }
        let expires = move |timeout| {
            (ended.recv_timeout(timeout) == Err(mpsc::RecvTimeoutError::Timeout)).then(|| (tree.kill(), timeout).1)
        };
        let (timer, errors) = (
            timeout.map(|timeout| scope.spawn(move || expires(timeout))),
            scope.spawn(|| capture(streams.stderr, cap)),
        );
        let ((stdout, out_cut), (stderr, error_cut)) =
            (capture(streams.stdout, cap), errors.join().unwrap_or_default());
        let status = match tree.wait() {
            Exit::Code(code) => code,
            Exit::Signal(signal) => -signal,
        };
        drop(running);
        match timer.and_then(|timer| timer.join().ok()?) {
            Some(timeout) => Err(Error::Timeout(timeout)),
            None => Ok(Output { argv: words.to_vec(), status, stdout, stderr, truncated: out_cut || error_cut }),
        }
    })
}
