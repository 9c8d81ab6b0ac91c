//! Limits for a whole tree. `RLIMIT_NPROC` counts per user and `RLIMIT_AS` breaks Node, so only a cgroup will do.

use crate::{Error, Sandbox};
use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU32, Ordering},
};

pub(super) struct Cgroup(pub PathBuf);

impl Drop for Cgroup {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}

/// Where a new cgroup with this controller could go.
fn parent(controller: &str) -> Option<PathBuf> {
    let own = fs::read_to_string("/proc/self/cgroup").ok()?;
    let root = Path::new("/sys/fs/cgroup");
    own.lines().find_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(":/")?;
        if controllers.split(',').any(|name| name == controller) {
            return Some(root.join(controllers).join(path));
        }
        // In version 2 a cgroup with members cannot pass controllers down, so the new one goes beside this one.
        let passes = |folder: &&Path| {
            fs::read_to_string(folder.join("cgroup.subtree_control")).is_ok_and(|all| all.contains(controller))
        };
        root.join(path).ancestors().take(2).filter(|_| controllers.is_empty()).find(passes).map(Path::to_owned)
    })
}

pub(super) fn empty(controller: &str) -> io::Result<Cgroup> {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let parent =
        parent(controller).ok_or_else(|| io::Error::other(format!("no {controller} controller is delegated")))?;
    let folder = parent.join(format!("argwall-{}-{}", std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed)));
    fs::create_dir(&folder).map(|()| Cgroup(folder))
}

pub(super) fn create(sandbox: &Sandbox) -> Result<Vec<Cgroup>, Error> {
    let mut cgroups: Vec<Cgroup> = Vec::new();
    let limits = [
        ("memory", sandbox.memory_bytes, &["memory.max", "memory.limit_in_bytes"][..]),
        ("pids", sandbox.processes, &["pids.max"]),
    ];
    for (controller, limit, files) in limits {
        let Some(limit) = limit else { continue };
        let failed = |cause: io::Error| Error::Sandbox { step: "cgroup", cause: cause.to_string() };
        let file = |cgroups: &[Cgroup]| {
            cgroups.iter().flat_map(|c| files.iter().map(|name| c.0.join(name))).find(|file| file.exists())
        };
        if file(&cgroups).is_none() {
            cgroups.push(empty(controller).map_err(failed)?);
        }
        fs::write(file(&cgroups).unwrap_or_default(), limit.to_string()).map_err(failed)?;
    }
    Ok(cgroups)
}
