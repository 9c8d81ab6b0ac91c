//! Everything that speaks MCP.
//!
//! A [`relay::Relay`] is the one pipeline: it reads each message, passes calls through the policy gate, puts their
//! values before the [`guard::Guard`], and replaces the replies of those that were refused. [`stdio`],
//! [`serve`] and [`client`] are the ways to feed it, and a [`server::Server`] or a [`remote::Remote`] is what it feeds.

#![forbid(unsafe_code)]

pub mod client;
pub mod console;
pub mod framing;
#[cfg(test)]
mod fuzz;
pub mod guard;
mod hooks;
mod http;
pub mod learn;
pub mod message;
mod name;
pub mod probe;
pub mod registry;
pub mod relay;
pub mod remote;
pub mod sandbox;
pub mod serve;
pub mod server;
pub mod stdio;

pub use hooks::Hooks;
pub use name::{remote_name, server_name};

use std::sync::{Mutex, MutexGuard, PoisonError};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Confine(#[from] argwall_confine::Error),
    #[error(transparent)]
    Policy(#[from] argwall_policy::Error),
    #[error(transparent)]
    Store(#[from] argwall_store::Error),
    #[error("cannot {step}: {cause}")]
    Io { step: String, cause: std::io::Error },
    #[error("{0}")]
    Refused(String),
    /// Findings against the request, and the same in words that a model can act on.
    #[error("{text}")]
    Blocked { text: String, findings: Vec<argwall_core::Finding> },
}

pub type Result<T> = std::result::Result<T, Error>;

fn failed(step: impl Into<String>) -> impl FnOnce(std::io::Error) -> Error {
    |cause| Error::Io { step: step.into(), cause }
}

/// A panic ends the process, so a poisoned lock can only be met on the way out.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
