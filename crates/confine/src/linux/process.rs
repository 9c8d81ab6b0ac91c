//! What `/proc` says of a process.

use crate::Process;
use std::{cell::RefCell, fs::File, os::unix::fs::FileExt};

/// The name, and the fields after it, of a `stat` file. The name can hold anything, so its last `)` is what counts.
pub(super) fn stat_fields(stat: &[u8]) -> Option<(&[u8], impl Iterator<Item = u64>)> {
    let (open, close) = (stat.iter().position(|&b| b == b'(')?, stat.iter().rposition(|&b| b == b')')?);
    let number = |field: &[u8]| std::str::from_utf8(field).ok().and_then(|text| text.parse().ok()).unwrap_or(0);
    Some((stat.get(open + 1..close)?, stat.get(close + 2..)?.split(|&byte| byte == b' ').map(number)))
}

fn read(pid: u32, file: &File) -> Option<Process> {
    let mut stat = [0; 1024];
    let length = file.read_at(&mut stat, 0).ok()?;
    let (name, mut fields) = stat_fields(&stat[..length])?;
    let (parent, started) = (fields.nth(1)? as u32, fields.nth(17)?);
    Some(Process { pid, parent, started, name: String::from_utf8_lossy(name).into_owned() })
}

fn open(pid: u32) -> Option<File> {
    File::open(format!("/proc/{pid}/stat")).ok()
}

pub fn get(pid: u32) -> Option<Process> {
    read(pid, &open(pid)?)
}

/// Most starts have the same parent, so its file stays open. It cannot be read once that very process is gone.
fn get_parent(pid: u32) -> Option<Process> {
    thread_local!(static LAST: RefCell<Option<(u32, File)>> = const { RefCell::new(None) });
    LAST.with_borrow_mut(|last| {
        let known = last.as_ref().filter(|(known, _)| *known == pid).and_then(|(_, file)| read(pid, file));
        known.or_else(|| read(pid, &last.insert((pid, open(pid)?)).1))
    })
}

/// A process, its parent, and so on up. Each is read only when it is asked for.
pub fn ancestry(pid: u32) -> impl Iterator<Item = Process> {
    let mut next = pid;
    (0..4096).map_while(move |step| {
        if step == 1 { get_parent(next) } else { get(next) }.inspect(|process| next = process.parent)
    })
}

/// The process that a thread belongs to.
pub(super) fn of_thread(thread: u32) -> Option<u32> {
    let status = std::fs::read_to_string(format!("/proc/{thread}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("Tgid:"))?.trim().parse().ok()
}
