//! The calls that Landlock cannot judge, which the supervisor makes or refuses itself, and the calls that `learn` notes.

use super::{check, memory::Memory, process, supervisor::Request};
use crate::{Denial, Event, Sandbox, Watcher};
use std::{
    fs::{self, File},
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    os::{
        fd::{AsRawFd, FromRawFd, OwnedFd, RawFd},
        unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt},
    },
    path::{Path, PathBuf},
};

/// A call that names a file, and which of its arguments do.
pub(super) struct FileCall {
    pub number: libc::c_long,
    folder: Option<usize>,
    path: Option<usize>,
    /// The mode of a `chmod`, or the flags of an `open`.
    detail: Option<usize>,
}

const fn call(number: libc::c_long, folder: Option<usize>, path: Option<usize>, detail: Option<usize>) -> FileCall {
    FileCall { number, folder, path, detail }
}

const fn at(number: libc::c_long, folder: usize, detail: Option<usize>) -> FileCall {
    call(number, Some(folder), Some(folder + 1), detail)
}

#[cfg(target_arch = "x86_64")]
const fn plain(number: libc::c_long, path: usize, detail: Option<usize>) -> FileCall {
    call(number, None, Some(path), detail)
}

const FCHMODAT2: libc::c_long = 452;

#[rustfmt::skip]
pub(super) const METADATA: &[FileCall] = &[
    call(libc::SYS_fchmod, Some(0), None, Some(1)), at(libc::SYS_fchmodat, 0, Some(2)), at(FCHMODAT2, 0, Some(2)),
    call(libc::SYS_fchown, Some(0), None, None), at(libc::SYS_fchownat, 0, None), at(libc::SYS_utimensat, 0, None),
    #[cfg(target_arch = "x86_64")] plain(libc::SYS_chmod, 0, Some(1)),
    #[cfg(target_arch = "x86_64")] plain(libc::SYS_chown, 0, None),
    #[cfg(target_arch = "x86_64")] plain(libc::SYS_lchown, 0, None),
    #[cfg(target_arch = "x86_64")] plain(libc::SYS_utime, 0, None),
    #[cfg(target_arch = "x86_64")] plain(libc::SYS_utimes, 0, None),
    #[cfg(target_arch = "x86_64")] at(libc::SYS_futimesat, 0, None),
];

#[rustfmt::skip]
pub(super) const USES: &[FileCall] = &[
    at(libc::SYS_openat, 0, Some(2)), at(libc::SYS_openat2, 0, Some(2)), at(libc::SYS_mkdirat, 0, None),
    at(libc::SYS_unlinkat, 0, None), at(libc::SYS_renameat2, 2, None), at(libc::SYS_symlinkat, 1, None),
    at(libc::SYS_linkat, 2, None), call(libc::SYS_truncate, None, Some(0), None),
    #[cfg(target_arch = "x86_64")] at(libc::SYS_renameat, 2, None),
    #[cfg(target_arch = "x86_64")] plain(libc::SYS_open, 0, Some(1)),
    #[cfg(target_arch = "x86_64")] plain(libc::SYS_creat, 0, None),
    #[cfg(target_arch = "x86_64")] plain(libc::SYS_mkdir, 0, None),
    #[cfg(target_arch = "x86_64")] plain(libc::SYS_rmdir, 0, None),
    #[cfg(target_arch = "x86_64")] plain(libc::SYS_unlink, 0, None),
    #[cfg(target_arch = "x86_64")] plain(libc::SYS_rename, 1, None),
    #[cfg(target_arch = "x86_64")] plain(libc::SYS_symlink, 1, None),
    #[cfg(target_arch = "x86_64")] plain(libc::SYS_link, 1, None),
];

impl FileCall {
    fn target(&self, request: &Request) -> io::Result<PathBuf> {
        let args = request.data.args;
        let pointer = self.path.map(|index| args[index]).filter(|&pointer| pointer != 0);
        let path = pointer.map(|pointer| Memory::of(request.pid).string(pointer)).transpose()?.unwrap_or_default();
        Ok(request.locate(self.folder.map_or(libc::AT_FDCWD, |index| args[index] as RawFd), path))
    }
}

enum Address {
    Internet(SocketAddr),
    Unix(String),
    Other,
}

/// The address of a `connect`, and the bytes that it was read from.
fn address(request: &Request) -> io::Result<(Address, Vec<u8>)> {
    let mut raw = vec![0; (request.data.args[2] as usize).min(128)];
    Memory::of(request.pid).fill(request.data.args[1], &mut raw)?;
    let internet = |ip: std::net::IpAddr| {
        Address::Internet(SocketAddr::new(ip.to_canonical(), u16::from_be_bytes([raw[2], raw[3]])))
    };
    let family = raw.first_chunk().map(|family| i32::from(u16::from_ne_bytes(*family)));
    let address = match (
        family,
        raw.get(4..).and_then(<[u8]>::first_chunk::<4>),
        raw.get(8..).and_then(<[u8]>::first_chunk::<16>),
    ) {
        (Some(libc::AF_INET), Some(ip), _) => internet(Ipv4Addr::from(*ip).into()),
        (Some(libc::AF_INET6), _, Some(ip)) => internet(Ipv6Addr::from(*ip).into()),
        (Some(libc::AF_UNIX), ..) => {
            Address::Unix(String::from_utf8_lossy(&raw[2..]).trim_matches('\0').split('\0').take(1).collect())
        }
        _ => Address::Other,
    };
    Ok((address, raw))
}

pub(super) fn confine(request: Request, sandbox: &Sandbox, watcher: &dyn Watcher) {
    let deny = |request: &Request, denial| {
        watcher.event(Event::Denied(denial));
        request.refuse(libc::EACCES);
    };
    let number = libc::c_long::from(request.data.nr);
    if let Some(call) = METADATA.iter().find(|call| call.number == number) {
        return match change_metadata(&request, call, sandbox) {
            Ok(Some(outside)) => deny(&request, Denial::Metadata(outside)),
            Ok(None) => {}
            Err(error) => request.finish(Err(error)),
        };
    }
    match number {
        libc::SYS_listen => deny(&request, Denial::Listen),
        libc::SYS_socket => deny(&request, Denial::Datagram),
        _ => match address(&request) {
            Ok((Address::Internet(to), raw)) if sandbox.connect.contains(&to) => {
                watcher.event(Event::Connected(to));
                // Letting the call proceed would be a race: another thread can change the address after the check.
                std::thread::spawn(move || request.finish(connect(&request, &raw)));
            }
            Ok((Address::Internet(to), _)) => deny(&request, Denial::Address(to)),
            Ok((Address::Unix(path), _)) => deny(&request, Denial::UnixSocket(path)),
            Ok((Address::Other, _)) | Err(_) => request.refuse(libc::EACCES),
        },
    }
}

fn connect(request: &Request, address: &[u8]) -> io::Result<()> {
    let pid = process::of_thread(request.pid).ok_or(io::ErrorKind::NotFound)?;
    // SAFETY: both descriptors are new, and `address` is passed with its length.
    unsafe {
        let process = OwnedFd::from_raw_fd(check(libc::syscall(libc::SYS_pidfd_open, pid, 0))? as RawFd);
        let socket =
            check(libc::syscall(libc::SYS_pidfd_getfd, process.as_raw_fd(), request.data.args[0] as RawFd, 0))?;
        let socket = OwnedFd::from_raw_fd(socket as RawFd);
        if !request.is_waiting() {
            return Ok(());
        }
        check(libc::connect(socket.as_raw_fd(), address.as_ptr().cast(), address.len() as u32)).map(drop)
    }
}

/// Answers the request, or gives the file if that is not writable.
fn change_metadata(request: &Request, call: &FileCall, sandbox: &Sandbox) -> io::Result<Option<PathBuf>> {
    let target = call.target(request)?;
    let open = |flags| File::options().read(true).custom_flags(libc::O_PATH | flags).open(&target);
    // The owner and times of a symlink are its own, and it may point anywhere.
    let named =
        call.detail.is_none() && target.is_symlink() && !target.parent().is_some_and(|folder| folder.ends_with("fd"));
    let follows = match call.number {
        libc::SYS_utimensat => request.data.args[3] as i32 & libc::AT_SYMLINK_NOFOLLOW == 0,
        libc::SYS_fchownat => request.data.args[4] as i32 & libc::AT_SYMLINK_NOFOLLOW == 0,
        _ => true,
    };
    let file = open(if named && !follows { libc::O_NOFOLLOW } else { 0 })?;
    let handle = PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()));
    let path = fs::read_link(&handle)?;
    let beneath = |roots: &[PathBuf]| roots.iter().any(|root| path.starts_with(root) && !root.starts_with("/dev"));
    if path.is_absolute() && (!beneath(&sandbox.write) || beneath(&sandbox.protect)) {
        return Ok(Some(path));
    }
    let user = sandbox.user.map(|(user, _)| user).or(crate::user_id());
    match call.detail {
        // A mode decides who can read a file, so it is set here, on the very file that was checked.
        Some(_) if Some(file.metadata()?.uid()) != user => request.refuse(libc::EPERM),
        Some(mode) if request.is_waiting() => {
            request.finish(fs::set_permissions(
                handle,
                fs::Permissions::from_mode(request.data.args[mode] as u32 & 0o1777),
            ));
        }
        _ => request.proceed(),
    }
    Ok(None)
}

/// The path with no symlinks, as far as it exists.
fn resolve(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok().or_else(|| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?)))
}

pub(super) fn learn(request: &Request, watcher: &dyn Watcher) {
    let event = match USES.iter().find(|call| call.number == libc::c_long::from(request.data.nr)) {
        Some(call) => file_use(request, call),
        None => match address(request) {
            Ok((Address::Internet(to), _)) => Some(Event::Connected(to)),
            _ => None,
        },
    };
    event.into_iter().for_each(|event| watcher.event(event));
    request.proceed();
}

fn file_use(request: &Request, call: &FileCall) -> Option<Event> {
    let mut flags = call.detail.map_or(libc::O_CREAT, |index| request.data.args[index] as i32);
    if call.number == libc::SYS_openat2 {
        let mut how = [0; 4];
        Memory::of(request.pid).fill(request.data.args[2], &mut how).ok()?;
        flags = i32::from_ne_bytes(how);
    }
    let path = resolve(&call.target(request).ok()?)?;
    let write = flags & (libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC) != 0;
    // Programs make sure of a folder by creating it. Where it exists, that changes nothing.
    let is_idle = call.detail.is_none() && path.is_dir();
    (flags & libc::O_PATH == 0 && !is_idle && (flags & libc::O_CREAT != 0 || path.exists()))
        .then_some(Event::File { path, write })
}
