//! One module for each command, or family of commands.

pub mod audit;
pub mod check;
pub mod doctor;
pub mod explain;
pub mod hook;
pub mod learn;
pub mod log;
pub mod policy;
pub mod probe;
pub mod protect;
pub mod response;
pub mod run;
pub mod serve;
pub mod servers;

use anyhow::{Result, bail};

/// An agent with a shell tool must not approve, allow or release for itself.
fn require_a_person(action: &str) -> Result<()> {
    if argwall_confine::inside_guarded_tree() {
        bail!(
            "Blocked by argwall: {action} is refused from inside a guarded process tree; a person must do it from their own terminal"
        );
    }
    Ok(())
}

/// Who is at this terminal.
fn person() -> String {
    std::env::var("USER").or(std::env::var("USERNAME")).unwrap_or("a person".to_owned())
}

fn key_value(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .filter(|(key, _)| !key.is_empty())
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .ok_or("write it as KEY=VALUE")
}

fn duration(text: &str) -> Result<std::time::Duration, String> {
    let seconds = text.parse().ok().and_then(|seconds| std::time::Duration::try_from_secs_f64(seconds).ok());
    seconds.map_or_else(|| argwall_policy::units::FromText::from_text(text), Ok)
}
