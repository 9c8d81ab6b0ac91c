//! The keeper: the tree's parent and subreaper, which ends the tree when the server or argwall is gone.
//!
//! `PDEATHSIG` reaches only one child, and a `setsid` grandchild escapes a process group. Nothing escapes a subreaper.
//! The keeper is a fork of a threaded process, so it makes only system calls.

use super::{check, process::stat_fields};
use crate::signals::set_of;
use std::{ffi::CStr, io, os::fd::RawFd, ptr::null_mut};

/// Without "argwall" in it, so that `pkill argwall` leaves the keeper to clean up.
pub(super) const NAME: &CStr = c"mcp-tree-keeper";

/// Returns in the process that will be the server. The caller's own process becomes the keeper.
pub(super) fn fork(control: RawFd) -> io::Result<()> {
    // SAFETY: plain system calls with valid pointers, in a process with one thread.
    unsafe {
        let mut all = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::sigprocmask(libc::SIG_SETMASK, &all, null_mut());
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        libc::prctl(libc::PR_SET_NAME, NAME.as_ptr());
        check(libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1))?;
        match check(libc::fork())? {
            0 => check(libc::sigprocmask(libc::SIG_SETMASK, &set_of(&[]), null_mut())).map(drop),
            server => keep(server, control),
        }
    }
}

/// For the case that the keeper itself is killed. A change of user clears this, so it comes after that.
pub(super) fn die_with_parent() {
    // SAFETY: this `prctl` takes only integers.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
}

fn keep(server: libc::pid_t, control: RawFd) -> ! {
    // SAFETY: plain system calls. Every pointer is to a live local of the size that is passed with it.
    unsafe {
        // A signal to argwall's process group must not reach the keeper.
        libc::setpgid(0, 0);
        libc::dup2(control, 0);
        if libc::syscall(libc::SYS_close_range, 1, u32::MAX, 0) < 0 {
            (1..65536).for_each(|fd| _ = libc::close(fd));
        }
        let children = libc::signalfd(-1, &set_of(&[libc::SIGCHLD]), 0);
        let mut sources = [0, children].map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 });
        let (mut status, mut buffer) = (None, [0u8; 128]);
        let reap = |flags, status: &mut Option<i32>| {
            let mut raw = 0;
            let pid = libc::waitpid(-1, &mut raw, flags | libc::__WALL);
            *status = status.or((pid == server).then_some(raw));
            pid
        };
        while status.is_none() {
            libc::poll(sources.as_mut_ptr(), 2, -1);
            if sources[1].revents != 0 {
                libc::read(children, buffer.as_mut_ptr().cast(), buffer.len());
                while reap(libc::WNOHANG, &mut status) > 0 {}
            } else if sources[0].revents != 0 {
                if libc::read(0, buffer.as_mut_ptr().cast(), 1) != 1 {
                    libc::kill(server, libc::SIGKILL);
                    break;
                }
                libc::kill(server, buffer[0].into());
            }
        }
        loop {
            match reap(libc::WNOHANG, &mut status) {
                0 if kill_children() => _ = reap(0, &mut status),
                0 if status.is_none() => _ = reap(0, &mut status),
                ..=0 => break,
                _ => {}
            }
        }
        let status = status.unwrap_or(libc::SIGKILL).to_ne_bytes();
        libc::send(0, status.as_ptr().cast(), status.len(), libc::MSG_NOSIGNAL);
        libc::_exit(0)
    }
}

/// Kills the keeper's children, whose own then become the keeper's. Gives whether there were any that it could kill.
fn kill_children() -> bool {
    let (mut entries, mut stat, mut killed) = ([0u8; 4096], [0u8; 512], false);
    // SAFETY: plain system calls on local buffers, with their lengths. The kernel ends each entry's name with a NUL.
    unsafe {
        let (own, folder) = (libc::getpid() as u64, libc::open(c"/proc".as_ptr(), libc::O_RDONLY | libc::O_DIRECTORY));
        while let length @ 1.. = libc::syscall(libc::SYS_getdents64, folder, entries.as_mut_ptr(), entries.len()) {
            let mut at = 0;
            while at < length as usize {
                let name = CStr::from_ptr(entries[at + 19..].as_ptr().cast());
                at += usize::from(u16::from_ne_bytes([entries[at + 16], entries[at + 17]]));
                let Some(pid) = name.to_str().ok().and_then(|name| name.parse().ok()) else { continue };
                let process = libc::openat(folder, name.as_ptr(), libc::O_PATH);
                let file = libc::openat(process, c"stat".as_ptr(), libc::O_RDONLY);
                let read = libc::read(file, stat.as_mut_ptr().cast(), stat.len()).max(0) as usize;
                libc::close(file);
                libc::close(process);
                if stat_fields(&stat[..read]).and_then(|(_, mut fields)| fields.nth(1)) == Some(own) {
                    killed |= libc::kill(pid, libc::SIGKILL) == 0;
                }
            }
        }
        libc::close(folder);
    }
    killed
}
