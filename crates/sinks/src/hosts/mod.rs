//! URLs and connections: a value may not leave a host or a path that the server began, nor name a link-local address.

mod addresses;
mod connection;
mod joins;
mod urls;

pub use addresses::{address_of, host_of, is_public};
pub use connection::Connection;
pub use joins::{Diversion, Join};
pub use urls::{is_given_whole, judge_url};

use argwall_core::{Rule, Value, verdict::Refusal};
use argwall_text::display::brief;
use std::sync::Arc;

/// What an exception names as the program.
pub const PROGRAM: &str = "connection";
const LONGEST: usize = 16 << 10;
/// A web client reads a backslash as a slash.
const SLASHES: [char; 2] = ['/', '\\'];
const AUTHORITY_ENDS: [char; 4] = ['/', '\\', '?', '#'];

/// Whether a text, as a part of a URL's path, rises above where it starts.
fn rises(text: &str) -> bool {
    if !text.contains(['.', '%']) {
        return false;
    }
    let path = text.split(['?', '#']).next().unwrap_or_default();
    let mut depth = 0;
    for segment in path.trim_start_matches(SLASHES).split(SLASHES) {
        match percent_encoding::percent_decode_str(segment).decode_utf8_lossy().as_ref() {
            ".." if depth == 0 => return true,
            ".." => depth -= 1,
            "." | "" => {}
            _ => depth += 1,
        }
    }
    false
}

/// Whether a value could be the host of a URL, or change where one leads.
pub fn may_hold_host(value: &Value) -> bool {
    let text = value.text.trim();
    if text.len() > LONGEST {
        return false;
    }
    let named = text.trim_start_matches(SLASHES);
    let head = named.split(AUTHORITY_ENDS).next().unwrap_or_default();
    let is_number = named.len() >= 8 && named.starts_with(|c: char| c.is_ascii_digit());
    // `intranet/` cuts off the rest of a host that the server wrote after it.
    let ends_a_host = !head.is_empty() && head.len() < named.len();
    // Most values that begin with one slash are files.
    let is_like_a_file = text.len() - named.len() == 1;
    let is_host = head.contains(['.', '@', ':']) || is_number || (ends_a_host && !is_like_a_file);
    ((is_host || text.starts_with("//")) && !head.contains(' ')) || rises(text)
}

fn refusal(value: &Arc<Value>, host: &impl ToString, effect: &str) -> Refusal {
    let host = brief(&host.to_string());
    Refusal { name: Some(host.clone()), ..Refusal::at_sink(value, Rule::Host, PROGRAM, format!("{effect} `{host}`")) }
}
