//! What `/proc` says of a process.

use crate::Process;
use std::io::Read;

/// The name, and the fields after it, of a `stat` file. The name can hold anything, so its last `)` is what counts.
pub(super) fn stat_fields(stat: &[u8]) -> Option<(&[u8], impl Iterator<Item = u64>)> {
    let (open, close) = (stat.iter().position(|&b| b == b'(')?, stat.iter().rposition(|&b| b == b')')?);
    let number = |field: &[u8]| std::str::from_utf8(field).ok().and_then(|text| text.parse().ok()).unwrap_or(0);
    Some((stat.get(open + 1..close)?, stat.get(close + 2..)?.split(|&byte| byte == b' ').map(number)))
}

pub fn get(pid: u32) -> Option<Process> {
    let mut stat = [0; 1024];
    let length = std::fs::File::open(format!("/proc/{pid}/stat")).ok()?.read(&mut stat).ok()?;
    let (name, mut fields) = stat_fields(&stat[..length])?;
    let (parent, started) = (fields.nth(1)? as u32, fields.nth(17)?);
    Some(Process { pid, parent, started, name: String::from_utf8_lossy(name).into_owned() })
}

/// A process, its parent, and so on up. Each is read only when it is asked for.
pub fn ancestry(pid: u32) -> impl Iterator<Item = Process> {
    let mut next = pid;
    std::iter::from_fn(move || get(next).inspect(|process| next = process.parent)).take(4096)
}

/// The process that a thread belongs to.
pub(super) fn of_thread(thread: u32) -> Option<u32> {
    let status = std::fs::read_to_string(format!("/proc/{thread}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("Tgid:"))?.trim().parse().ok()
}
