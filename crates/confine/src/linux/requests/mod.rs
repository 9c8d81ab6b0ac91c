//! The calls that Landlock cannot judge, which the supervisor makes or refuses itself, and the calls that `learn` notes.
//!
//! A sandboxed call is never checked and then left to the kernel: another thread could change its arguments in between.

mod metadata;
mod network;
mod uses;

pub(super) use uses::learn;

use super::{memory::Memory, supervisor::Request};
use crate::{Denial, Event, Sandbox, Watcher};
use std::{io, os::fd::RawFd, path::PathBuf};

/// A call that names a file, and which of its arguments do.
struct FileCall {
    number: libc::c_long,
    folder: Option<usize>,
    path: Option<usize>,
    /// Its flags, if it has any.
    flags: Option<usize>,
}

const fn call(number: libc::c_long, folder: Option<usize>, path: Option<usize>, flags: Option<usize>) -> FileCall {
    FileCall { number, folder, path, flags }
}

const fn at(number: libc::c_long, folder: usize, flags: Option<usize>) -> FileCall {
    call(number, Some(folder), Some(folder + 1), flags)
}

#[cfg(target_arch = "x86_64")]
const fn plain(number: libc::c_long, path: usize, flags: Option<usize>) -> FileCall {
    call(number, None, Some(path), flags)
}

impl FileCall {
    fn is(&self, request: &Request) -> bool {
        self.number == libc::c_long::from(request.data.nr)
    }

    fn target(&self, request: &Request) -> io::Result<PathBuf> {
        let args = request.data.args;
        let pointer = self.path.map(|index| args[index]).filter(|&pointer| pointer != 0);
        let path = pointer.map(|pointer| Memory::of(request.pid).string(pointer)).transpose()?.unwrap_or_default();
        Ok(request.locate(self.folder.map_or(libc::AT_FDCWD, |index| args[index] as RawFd), path))
    }
}

/// The calls that the supervisor answers for a sandboxed tree, apart from `socket`.
pub(super) fn confined() -> Vec<libc::c_long> {
    metadata::CALLS.iter().map(|(call, _)| call.number).chain([libc::SYS_connect, libc::SYS_listen]).collect()
}

/// The calls that it notes while learning.
pub(super) fn learned() -> Vec<libc::c_long> {
    uses::CALLS.iter().map(|call| call.number).chain([libc::SYS_connect]).collect()
}

pub(super) fn confine(request: Request, sandbox: &Sandbox, watcher: &dyn Watcher) {
    let denial = match (metadata::CALLS.iter().find(|(call, _)| call.is(&request)), request.data.nr.into()) {
        (Some((call, change)), _) => match metadata::change(&request, call, *change, sandbox) {
            Ok(Some(outside)) => Denial::Metadata(outside),
            done => return request.finish(done.map(drop)),
        },
        (_, libc::SYS_listen) => Denial::Listen,
        (_, libc::SYS_socket) => Denial::Datagram,
        _ => match network::address(&request) {
            Ok((network::Address::Internet(to), raw)) if sandbox.connect.contains(&to) => {
                watcher.event(Event::Connected(to));
                std::thread::spawn(move || request.finish(network::connect(&request, &raw)));
                return;
            }
            Ok((network::Address::Internet(to), _)) => Denial::Address(to),
            Ok((network::Address::Unix(path), _)) => Denial::UnixSocket(path),
            Ok((network::Address::Other, _)) | Err(_) => return request.refuse(libc::EACCES),
        },
    };
    watcher.event(Event::Denied(denial));
    request.refuse(libc::EACCES);
}
