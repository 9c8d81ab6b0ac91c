//! Turns a policy's `sandbox` into what the kernel enforces, or refuses and says which part it cannot.

mod denials;
mod environment;
mod errors;
mod git;
mod grants;
mod network;
mod presets;
pub mod runtime;
mod tools;

pub(crate) use denials::is_optional_socket;
pub(crate) use environment::BASE_VARIABLES;
pub(crate) use git::is_git_config;
pub(crate) use grants::Limits;
pub use presets::PRESETS;

use crate::{
    Error, Result, failed,
    plan::Plan,
    watch::{Guard, Observer},
};
use argwall_confine::{Sandbox, StandIn, support};
use argwall_policy::file::{self, Ability, Part};
use denials::{Denials, Enforced};
use environment::Environment;
use network::Network;
use runtime::Runtime;
use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

/// The shared folders that `allow: [tmp]` gives a server its own of.
const SCRATCH: [&str; 2] = ["/tmp", "/dev/shm"];

/// What lasts as long as a confined or studied server: its folders and its way out.
pub(crate) struct Enclosure {
    /// `None` while learning.
    pub sandbox: Option<Sandbox>,
    denials: Arc<Denials>,
    network: Arc<Network>,
    _folders: OwnFolders,
}

/// The folders that only this server uses.
struct OwnFolders {
    _removed_at_end: tempfile::TempDir,
    temporary: PathBuf,
    cache: PathBuf,
    /// Whom they belong to, if not this user.
    user: Option<(u32, u32)>,
}

fn refused<T>(why: String) -> Result<T> {
    Err(Error::Refused(format!("the sandbox cannot be enforced: {why}")))
}

/// A user's name or `uid:gid`, as numbers.
fn identity(user: &str) -> Result<(u32, u32)> {
    let numbers = |user: &str, group: &str| user.parse().ok().zip(group.parse().ok());
    let accounts = std::fs::read_to_string("/etc/passwd").unwrap_or_default();
    let listed = accounts
        .lines()
        .map(|line| line.split(':').collect::<Vec<_>>())
        .find(|fields| fields.len() > 3 && (fields[0] == user || fields[2] == user));
    let (first, second) = user.split_once(':').unwrap_or((user, user));
    listed
        .and_then(|fields| numbers(fields[2], fields[3]))
        .or(numbers(first, second))
        .map_or_else(|| refused(format!("there is no user `{user}`")), Ok)
}

/// Whether the limits can be set. Any other part that the kernel lacks must have been accepted.
fn check_kernel(wanted: &file::Sandbox, guard: &Guard) -> Result<bool> {
    let landlock = support::landlock();
    if landlock == 0 {
        return refused("this kernel has no Landlock, which confines files".to_owned());
    }
    let has_limits = (wanted.memory.is_none() || support::cgroup("memory"))
        && (wanted.processes.is_none() || support::cgroup("pids"));
    let parts = [
        (Part::Truncate, landlock >= 3, "this kernel cannot stop files from being truncated"),
        (Part::Signals, landlock >= 6, "this kernel cannot stop signals to outside processes"),
        (Part::Limits, has_limits, "no cgroup is delegated, so `memory` and `processes` cannot be limited"),
    ];
    for (part, _, why) in parts.into_iter().filter(|(_, enforced, _)| !enforced) {
        if !wanted.accept.contains(&part) {
            return refused(format!(
                "{why}. To run without that, add `accept: [{}]`",
                format!("{part:?}").to_lowercase()
            ));
        }
        guard.warn(&format!("sandbox: {why}; the policy accepts that"));
    }
    Ok(has_limits)
}

/// A folder of the server's own for `npx` and `uvx`. It lies outside argwall's state, which must not be writable.
pub(crate) fn cache_folder(plan: &Plan) -> PathBuf {
    let users =
        std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let name = argwall_store::digest(&[plan.gate.settings().server.as_bytes(), plan.words().join("\0").as_bytes()]);
    let folder = plan.caches.clone().or(users).unwrap_or_default().join("argwall-sandboxes").join(&name[..16]);
    argwall_confine::real_path(&folder).unwrap_or(folder)
}

fn give_to(folder: &Path, user: Option<(u32, u32)>) -> Result<()> {
    #[cfg(unix)]
    user.map_or(Ok(()), |(user, group)| std::os::unix::fs::chown(folder, Some(user), Some(group)))
        .map_err(failed("hand the server its folders"))?;
    #[cfg(not(unix))]
    let _ = (folder, user, failed(""));
    Ok(())
}

impl OwnFolders {
    fn make(plan: &Plan, fetches: bool, user: Option<(u32, u32)>) -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let place = plan.caches.clone().unwrap_or_else(std::env::temp_dir);
        let made = builder.prefix("argwall-private-").tempdir_in(place).map_err(failed("make a temporary folder"))?;
        let temporary = made.path().canonicalize().map_err(failed("make a temporary folder"))?;
        give_to(&temporary, user)?;
        // Another user could not reach a cache in this one's home, so its cache lasts for one run.
        let cache = if fetches && user.is_none() { cache_folder(plan) } else { temporary.clone() };
        argwall_files::private_folder(&cache).map_err(failed(format!("make {}", cache.display())))?;
        Ok(Self { _removed_at_end: made, temporary, cache, user })
    }

    /// One for each shared folder, unless the server is granted the real one.
    fn stand_ins(&self, wanted: &file::Sandbox) -> Result<Vec<StandIn>> {
        let mut stand_ins = Vec::new();
        for (index, shared) in SCRATCH.map(Path::new).into_iter().enumerate() {
            let Ok(shared) = shared.canonicalize() else { continue };
            if wanted.read.iter().any(|root| shared.starts_with(root)) {
                continue;
            }
            let own = self.temporary.join(format!(".shared-{index}"));
            argwall_files::private_folder(&own).map_err(failed("make a temporary folder"))?;
            give_to(&own, self.user)?;
            stand_ins.push(StandIn { shared, own });
        }
        Ok(stand_ins)
    }
}

/// What the preset and the policies agree on. `None` if none of them asks for a sandbox.
fn wanted(plan: &Plan, guard: &Guard) -> Option<(file::Sandbox, Limits)> {
    let rules = plan.gate.rules();
    if plan.learn || plan.bare || (plan.preset.is_none() && plan.sandbox.is_none() && !rules.has_sandbox()) {
        return None;
    }
    let limits = Limits::of(plan);
    let preset = plan.preset.as_ref().map(|name| presets::preset(name, plan, &limits, guard));
    let mut wanted = grants::combine(&rules.sandboxes(preset.or(plan.sandbox.clone())), &plan.folder)?;
    if wanted.allow.contains(&Ability::Git) {
        grants::add_git(&mut wanted, plan, &limits);
    }
    Some((wanted, limits))
}

/// What the server and the programs that it may start need just to run.
fn runtime_of(plan: &Plan, wanted: Option<&file::Sandbox>) -> Runtime {
    let (mut runtime, rules) = (Runtime::of(plan), plan.gate.rules());
    for program in rules.program_files().unwrap_or_default() {
        runtime.add_program(&program);
    }
    // A name may be a symlink in another folder than its file, and must still be found there.
    for name in rules.program_names() {
        if name.contains('/') { runtime.add_program(Path::new(name)) } else { runtime.add_named(name) }
    }
    if rules.declares_a_command() {
        runtime.add_program(Path::new("/bin/sh"));
    }
    if let Some(wanted) = wanted.filter(|wanted| wanted.allow.contains(&Ability::Tools)) {
        runtime.add_tools(&wanted.write);
    }
    if let Some(wanted) = wanted {
        runtime.drop_inside(&wanted.write);
    }
    runtime.drop_missing();
    runtime
}

fn existing(lists: &[&[PathBuf]]) -> Vec<PathBuf> {
    lists.concat().into_iter().filter(|path| path.exists()).collect()
}

/// Adds the parts that need a mount namespace, or says what is left exposed.
fn add_mounts(
    sandbox: &mut Sandbox,
    wanted: &file::Sandbox,
    plan: &Plan,
    folders: &OwnFolders,
    guard: &Guard,
) -> Result<()> {
    let mut code = grants::code_within(&wanted.write, plan);
    if wanted.allow.contains(&Ability::GitConfig) {
        code.retain(|path| !is_git_config(path));
    }
    let has_scratch = wanted.allow.contains(&Ability::Tmp);
    if code.is_empty() && !has_scratch && !sandbox.terminal {
        return Ok(());
    }
    if support::mount_namespace() {
        sandbox.protect = code;
        sandbox.own_terminals =
            sandbox.terminal && Path::new("/dev/pts").is_dir() && !Path::new("/dev/ptmx").is_symlink();
        sandbox.stand_ins = if has_scratch { folders.stand_ins(wanted)? } else { Vec::new() };
    } else if !code.is_empty() {
        let names: Vec<String> = code.iter().map(|path| path.display().to_string()).collect();
        guard.warn(&format!(
            "sandbox: with no mount namespace, these files that run code later are exposed: {}",
            names.join(", ")
        ));
    }
    Ok(())
}

/// What the kernel is to enforce.
fn build(
    wanted: &file::Sandbox,
    plan: &Plan,
    runtime: Runtime,
    folders: &OwnFolders,
    guard: &Guard,
) -> Result<Sandbox> {
    let has_limits = check_kernel(wanted, guard)?;
    grants::create_missing(&wanted.write, |folder| give_to(folder, folders.user))?;
    let terminal = wanted.allow.contains(&Ability::Terminal);
    let own = [folders.temporary.clone(), folders.cache.clone()];
    let fetched = if runtime.fetches { &own[1..] } else { &[] };
    let mut sandbox = Sandbox {
        read: [existing(&[&wanted.read]), runtime.read].concat(),
        write: existing(&[&wanted.write, &runtime::devices(terminal), &own]),
        execute: plan.gate.rules().program_files().map(|_| existing(&[&runtime.execute, fetched])),
        list: runtime.list,
        sockets: wanted.sockets.clone(),
        listen: wanted.allow.contains(&Ability::Listen),
        terminal,
        user: folders.user,
        memory_bytes: wanted.memory.as_ref().map(|size| size.value.0).filter(|_| has_limits),
        processes: wanted.processes.filter(|_| has_limits),
        ..Sandbox::default()
    };
    add_mounts(&mut sandbox, wanted, plan, folders, guard)?;

    let mut secrets = plan.secrets.iter().filter_map(|path| path.canonicalize().ok());
    if let Some(secret) = secrets.find(|secret| sandbox.read.iter().any(|root| secret.starts_with(root))) {
        return refused(format!("the server could read the gateway's key in {}. Move it", secret.display()));
    }
    Ok(sandbox)
}

impl Enclosure {
    /// Changes `plan`'s variables to those that the server will get. `None` if there is nothing to confine or learn.
    pub fn prepare(plan: &mut Plan, guard: &Arc<Guard>) -> Result<Option<Self>> {
        let (wanted, limits) = wanted(plan, guard).unzip();
        if wanted.is_none() && !plan.learn {
            return Ok(None);
        }
        let runtime = runtime_of(plan, wanted.as_ref());
        let is_root = argwall_confine::user_id() == Some(0);
        let user = wanted.as_ref().and_then(|wanted| wanted.user.as_deref()).filter(|_| is_root);
        let folders = OwnFolders::make(plan, runtime.fetches, user.map(identity).transpose()?)?;
        let denials = Arc::new(Denials::new(runtime.fetches, folders.cache.clone(), plan.preset.is_some()));

        let hosts = wanted.as_ref().map(|wanted| wanted.network.iter().map(|host| host.value.clone()).collect());
        let needs_proxy = runtime.fetches || wanted.as_ref().is_none_or(|wanted| !wanted.network.is_empty());
        let network = Network::new(hosts, &argwall_web::Network::of_user(plan.home.path()), denials.clone(), guard);
        let proxy = needs_proxy.then(|| network.start_proxy()).transpose()?;

        let mut environment = match &wanted {
            Some(wanted) => Environment::minimal(plan, wanted, &runtime),
            None => Environment(plan.environment.clone()),
        };
        environment.point_at_folders(&folders.temporary, &folders.cache);
        environment.point_at_network(proxy);

        let mut sandbox = None;
        if let Some((wanted, limits)) = wanted.zip(limits) {
            limits.check(&wanted.write).or_else(refused)?;
            let built = sandbox.insert(build(&wanted, plan, runtime, &folders, guard)?);
            denials.explain_against(Enforced { sandbox: built.clone(), folder: plan.folder.clone(), limits });
        }
        plan.environment = environment.0;
        Ok(Some(Self { sandbox, denials, network, _folders: folders }))
    }

    pub fn is_fetching(&self) -> bool {
        self.denials.is_fetching()
    }

    pub fn observers(&self) -> [Arc<dyn Observer>; 2] {
        [self.denials.clone(), self.network.clone()]
    }
}

impl Drop for Enclosure {
    fn drop(&mut self) {
        self.network.stop();
    }
}
