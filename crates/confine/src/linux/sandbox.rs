//! Confines the server before it starts: cgroups, read-only mounts, user, capabilities, and Landlock.
//!
//! Everything is prepared first, because only system calls may be made between fork and exec.

use super::{cgroup::Cgroup, check, support};
use crate::{Error, Sandbox};
use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreatedAttr, Scope,
};
use std::{
    ffi::{CStr, CString},
    fs::File,
    io,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::{ffi::OsStrExt, fs::OpenOptionsExt},
    },
    path::Path,
    ptr::null,
};

pub(super) const STEPS: [&str; 5] = ["cgroup", "read-only mounts", "user", "capabilities", "Landlock"];

pub(super) struct Prepared {
    ruleset: OwnedFd,
    cgroups: Vec<CString>,
    /// Each path to mount on itself, and whether read-only. A folder that is a mount point cannot be renamed.
    mounts: Vec<(CString, bool)>,
    identity: Identity,
    user: Option<(u32, u32)>,
}

/// The maps that keep a user the same inside a user namespace.
pub(super) struct Identity(String, String);

fn c_path(path: &Path) -> CString {
    CString::new(path.as_os_str().as_bytes()).unwrap_or_default()
}

fn write_file(path: &CStr, text: &str) -> io::Result<()> {
    // SAFETY: `path` ends with a NUL, and `text` is passed with its length.
    unsafe {
        let file = check(libc::open(path.as_ptr(), libc::O_WRONLY | libc::O_CLOEXEC))?;
        let written = check(libc::write(file, text.as_ptr().cast(), text.len()) as i64);
        libc::close(file);
        written.map(drop)
    }
}

impl Identity {
    pub fn current() -> Self {
        // SAFETY: neither call has preconditions.
        let (user, group) = unsafe { (libc::geteuid(), libc::getegid()) };
        Self(format!("{user} {user} 1"), format!("{group} {group} 1"))
    }

    /// Gives this process a mount namespace of its own, by way of a user namespace if it must.
    pub fn unshare_mounts(&self) -> io::Result<()> {
        // SAFETY: plain system calls with NUL-terminated strings or null.
        unsafe {
            if libc::unshare(libc::CLONE_NEWNS) != 0 {
                check(libc::unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNS))?;
                write_file(c"/proc/self/setgroups", "deny")?;
                write_file(c"/proc/self/uid_map", &self.0)?;
                write_file(c"/proc/self/gid_map", &self.1)?;
            }
            check(libc::mount(null(), c"/".as_ptr(), null(), libc::MS_REC | libc::MS_SLAVE, null())).map(drop)
        }
    }
}

fn ruleset(sandbox: &Sandbox) -> Result<OwnedFd, Box<dyn std::error::Error>> {
    let version = support::landlock().min(6);
    let abi = ABI::from(version as i32);
    // The caller has checked what this version lacks. Nothing else may be dropped silently.
    let mut ruleset =
        Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(AccessFs::from_all(abi))?;
    if version >= 4 {
        ruleset = ruleset.handle_access(AccessNet::ConnectTcp)?;
    }
    if version >= 6 {
        ruleset = ruleset.scope(Scope::from_all(abi))?;
    }
    let mut ruleset = ruleset.create()?;
    let unlisted: BitFlags<AccessFs> =
        if sandbox.execute.is_some() { AccessFs::Execute.into() } else { BitFlags::EMPTY };
    let devices = AccessFs::MakeChar | AccessFs::MakeBlock;
    let grants = [
        (&sandbox.read, AccessFs::from_read(abi) & !unlisted),
        (&sandbox.list, AccessFs::ReadDir.into()),
        (&sandbox.write, AccessFs::from_all(abi) & !unlisted & !devices),
        (sandbox.execute.as_ref().unwrap_or(&Vec::new()), AccessFs::Execute | AccessFs::ReadFile),
    ]
    .map(|(paths, access)| (paths.clone(), access));
    for (paths, access) in grants {
        for path in paths {
            let file = File::options().read(true).custom_flags(libc::O_PATH).open(&path);
            let file = file.map_err(|cause| format!("cannot open {}: {cause}", path.display()))?;
            let access = if file.metadata()?.is_dir() { access } else { access & AccessFs::from_file(abi) };
            ruleset = ruleset.add_rule(PathBeneath::new(file, access))?;
        }
    }
    Ok(Option::<OwnedFd>::from(ruleset).ok_or("this kernel has no Landlock")?)
}

impl Prepared {
    pub fn new(sandbox: &Sandbox, cgroups: &[Cgroup]) -> Result<Self, Error> {
        let ruleset =
            ruleset(sandbox).map_err(|cause| Error::Sandbox { step: "Landlock", cause: cause.to_string() })?;
        let writable = |folder: &&Path| sandbox.write.iter().any(|root| folder.starts_with(root) && folder != root);
        let mut folders: Vec<&Path> =
            sandbox.protect.iter().flat_map(|path| path.ancestors().skip(1).filter(writable)).collect();
        folders.sort();
        folders.dedup();
        let pinned = folders.into_iter().map(|folder| (c_path(folder), false));
        let mounts = pinned.chain(sandbox.protect.iter().map(|path| (c_path(path), true))).collect();
        let cgroups = cgroups.iter().map(|cgroup| c_path(&cgroup.0.join("cgroup.procs"))).collect();
        Ok(Self { ruleset, cgroups, mounts, identity: Identity::current(), user: sandbox.user })
    }

    /// `report` is told the step that failed.
    pub fn enter(&self, report: &dyn Fn(&'static str)) -> io::Result<()> {
        let steps: [&dyn Fn() -> io::Result<()>; 5] = [
            &|| self.cgroups.iter().try_for_each(|members| write_file(members, "0")),
            &|| self.mount(),
            &|| self.change_user(),
            &drop_capabilities,
            &|| self.restrict(),
        ];
        steps.iter().zip(STEPS).try_for_each(|(step, name)| step().inspect_err(|_| report(name)))
    }

    fn mount(&self) -> io::Result<()> {
        if self.mounts.is_empty() {
            return Ok(());
        }
        self.identity.unshare_mounts()?;
        // SAFETY: plain system calls with NUL-terminated strings, and `struct mount_attr` as four `u64`s.
        unsafe {
            for (path, read_only) in &self.mounts {
                check(libc::mount(path.as_ptr(), path.as_ptr(), null(), libc::MS_BIND | libc::MS_REC, null()))?;
                let attributes = [u64::from(*read_only), 0, 0, 0];
                check(libc::syscall(
                    libc::SYS_mount_setattr,
                    libc::AT_FDCWD,
                    path.as_ptr(),
                    libc::AT_RECURSIVE,
                    &attributes,
                    32,
                ))?;
            }
            // The working folder still lies beneath the new mounts until it is entered again.
            let mut folder = [0; libc::PATH_MAX as usize];
            check(libc::syscall(libc::SYS_getcwd, folder.as_mut_ptr(), folder.len()))?;
            check(libc::chdir(folder.as_ptr())).map(drop)
        }
    }

    fn change_user(&self) -> io::Result<()> {
        // SAFETY: these take only integers, and an empty list.
        unsafe {
            // This needs a capability, so it comes first. Without that, `no_new_privs` does the same job.
            let _ = (0..64).all(|capability| libc::prctl(libc::PR_CAPBSET_DROP, capability, 0, 0, 0) == 0);
            if let Some((user, group)) = self.user {
                check(libc::setgroups(0, null()))?;
                check(libc::setresgid(group, group, group))?;
                check(libc::setresuid(user, user, user))?;
            }
        }
        Ok(())
    }

    fn restrict(&self) -> io::Result<()> {
        // SAFETY: these take only integers.
        unsafe {
            // A descriptor that the client left open would be a way round every rule.
            check(libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC))?;
            check(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))?;
            check(libc::syscall(libc::SYS_landlock_restrict_self, self.ruleset.as_raw_fd(), 0)).map(drop)
        }
    }
}

fn drop_capabilities() -> io::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    // SAFETY: the header is a version and a pid, and the data two sets of three words, as `capset` reads them.
    check(unsafe { libc::syscall(libc::SYS_capset, &[VERSION_3, 0], &[0u32; 6]) }).map(drop)
}
