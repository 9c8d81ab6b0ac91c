//! The hooks that are loaded into a Python or Node server. They ask the guard before each act that is at risk.
//!
//! Beside the kernel watcher they report the sinks that it cannot see. Under `--watch hooks` they also report starts.

mod conversation;
mod start;

use crate::{Result, failed, plan::Plan, watch::Guard};
use argwall_confine::Sandbox;
use argwall_core::{
    Grammars, Start,
    reading::{Command, Reading},
};
use conversation::Shared;
use std::{
    ffi::OsString,
    io::Read,
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    path::{Path, PathBuf},
    sync::Arc,
};

const FILES: [(&str, &str); 10] = [
    ("sitecustomize.py", include_str!("python/sitecustomize.py")),
    ("_argwall_link.py", include_str!("python/_argwall_link.py")),
    ("_argwall_children.py", include_str!("python/_argwall_children.py")),
    ("_argwall_sinks.py", include_str!("python/_argwall_sinks.py")),
    ("_argwall_sql.py", include_str!("python/_argwall_sql.py")),
    ("hook.cjs", include_str!("node/hook.cjs")),
    ("link.cjs", include_str!("node/link.cjs")),
    ("children.cjs", include_str!("node/children.cjs")),
    ("sinks.cjs", include_str!("node/sinks.cjs")),
    ("code.cjs", include_str!("node/code.cjs")),
];
const RUNTIMES: [&str; 10] = ["python", "node", "npx", "npm", "pnpm", "yarn", "uv", "uvx", "pipx", "tsx"];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Duty {
    Sinks,
    StartsAndSinks,
}

pub struct Hooks {
    address: SocketAddr,
    folder: PathBuf,
    board: PathBuf,
    shared: Option<Arc<Shared>>,
}

/// Puts `first` in front of what a variable holds.
fn extend(plan: &mut Plan, name: &str, first: OsString, separator: &str) {
    let (name, mut value) = (plan.variable_name(name), first);
    if let Some(rest) = plan.environment.get(&name).filter(|rest| !rest.is_empty()) {
        value.extend([separator.as_ref(), rest.as_os_str()]);
    }
    plan.environment.insert(name, value);
}

fn first_line(program: &str) -> Option<(PathBuf, String)> {
    let (path, mut head) = (argwall_confine::which(program)?, [0; 256]);
    let length = std::fs::File::open(&path).ok()?.read(&mut head).ok()?;
    let line = String::from_utf8_lossy(&head[..length]).lines().next()?.to_owned();
    Some((path, line))
}

/// pipx has its scripts start with `python -E`, which would skip the hook. To drop the variables does the same for it.
fn reach_past_isolation(plan: &mut Plan) -> Option<()> {
    let (script, line) = first_line(plan.command.first()?.to_str()?)?;
    let interpreter =
        line.strip_prefix("#!")?.trim().strip_suffix(" -E").filter(|program| program.contains("python"))?;
    plan.command.splice(..1, [interpreter.into(), script.into()]);
    plan.environment.retain(|name, _| !name.as_encoded_bytes().starts_with(b"PYTHON"));
    Some(())
}

/// Node's permission model would end a server that loads a file which its flags do not list. The flag can also stand
/// inside a word, as in a shell's script or `--node-options=`.
fn limits_node(command: &[String], node_options: &str) -> bool {
    let words = command.iter().map(String::as_str).chain([node_options]);
    let mut parts = words.flat_map(|word| word.split([' ', '=', '"', '\'']));
    parts.any(|part| ["--permission", "--experimental-permission"].contains(&part))
}

fn is_isolated_python(command: &Command) -> bool {
    command.is("python") && command.options.iter().any(|option| ["-E", "-I", "-S"].contains(&option.name.as_str()))
}

fn write_files(folder: &Path) -> std::io::Result<()> {
    for (name, text) in FILES {
        if std::fs::read_to_string(folder.join(name)).ok().as_deref() != Some(text) {
            argwall_files::replace_file(&folder.join(name), text.as_bytes())?;
        }
    }
    Ok(())
}

impl Hooks {
    /// Whether the command runs Python or Node, directly or as a script.
    pub fn can_reach(command: &[String], grammars: &Grammars) -> bool {
        let reading = Reading::of(&Start::of_words(command), grammars);
        let names_runtime = |line: &str| ["python", "node"].iter().any(|runtime| line.contains(runtime));
        let is_script = || {
            let (path, line) = first_line(command.first()?)?;
            // On Windows, a package's command is a shim or a small launcher.
            let is_launcher = cfg!(windows) && path.parent().is_some_and(|folder| folder.ends_with("Scripts"));
            let is_shim = argwall_core::windows::is_batch_file(&path.to_string_lossy())
                && std::fs::read_to_string(&path).is_ok_and(|text| names_runtime(&text));
            Some(is_launcher || is_shim || (line.starts_with("#!") && names_runtime(&line)))
        };
        reading.commands.iter().any(|command| RUNTIMES.iter().any(|runtime| command.is(runtime)))
            || is_script() == Some(true)
    }

    /// Whether it, and the server's `NODE_OPTIONS`, also leave the runtime free to load a hook.
    pub fn will_load(command: &[String], node_options: &str, grammars: &Grammars) -> bool {
        let reading = Reading::of(&Start::of_words(command), grammars);
        let is_shut_out = reading.commands.iter().any(is_isolated_python) || limits_node(command, node_options);
        Self::can_reach(command, grammars) && !is_shut_out
    }

    /// Begins to listen, and adds to `plan` the variables that load the hooks.
    pub(crate) fn install(guard: &Arc<Guard>, plan: &mut Plan, duty: Duty) -> Result<Self> {
        let version = argwall_store::digest(&FILES.map(|(_, text)| text.as_bytes()));
        let folder = plan.home.folder(&format!("hooks/{}", &version[..12]))?;
        write_files(&folder).map_err(failed("write the hooks"))?;
        let board = guard.open_board(&plan.home, duty == Duty::StartsAndSinks)?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map_err(failed("listen for hooks"))?;
        let address = listener.local_addr().map_err(failed("listen for hooks"))?;
        let shared = Shared::listening(guard.clone(), listener);

        reach_past_isolation(plan);
        let duty = if duty == Duty::Sinks { "sinks" } else { "starts" };
        let mut link = OsString::from(format!("{}:{}:{duty}:", address.port(), shared.token));
        link.push(&board);
        plan.environment.insert("ARGWALL_HOOK".into(), link);
        extend(plan, "PYTHONPATH", folder.clone().into(), if cfg!(windows) { ";" } else { ":" });
        if !limits_node(&plan.words(), &plan.node_options()) {
            let script = serde_json::Value::from(folder.join("hook.cjs").to_string_lossy());
            extend(plan, "NODE_OPTIONS", format!("--require {script}").into(), " ");
        }
        Ok(Self { address, folder, board, shared: Some(shared) })
    }

    pub(crate) fn let_into(&self, sandbox: &mut Sandbox) {
        sandbox.connect.push(self.address);
        sandbox.read.extend(self.folder.canonicalize());
        sandbox.write.extend(self.board.canonicalize());
    }
}

impl Drop for Hooks {
    fn drop(&mut self) {
        // The listening thread ends when it next wakes and finds nobody to answer for.
        self.shared.take();
        let _ = TcpStream::connect(self.address);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn will_load(line: &str, node_options: &str) -> bool {
        let command = argwall_core::shell::split(line).unwrap_or_default();
        Hooks::will_load(&command, node_options, &Grammars::default())
    }

    #[test]
    fn nodes_permission_model_keeps_the_hook_out_wherever_it_is_turned_on() {
        for line in ["node --permission a.js", "npx --node-options=--permission a", "sh -c 'node --permission a.js'"] {
            assert!(!will_load(line, ""), "{line}");
        }
        assert!(!will_load("node a.js", "--no-warnings --experimental-permission"));
    }

    #[test]
    fn a_word_that_only_speaks_of_permissions_does_not() {
        assert!(will_load("npx file-permissions --permission-mode=ask", ""));
    }
}
