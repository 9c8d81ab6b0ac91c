//! The clients' configs, for the commands that act on their entries.

use crate::{Context, commands::run::Gating};
use anyhow::Result;
use argwall_core::Grammars;
use argwall_gate::alerts::tell;
use argwall_launch::config::{
    Config, Entry, Launch,
    search::{Found, Target, project_of},
};
use argwall_launch::protect::{Level, Reach, Wrapper};
use argwall_oauth::Login;
use std::path::PathBuf;

/// The configs under `paths`, each with whether it was named. One that cannot be read is reported, and the rest go on.
/// The flag is whether all could be read.
pub fn find(paths: &[PathBuf]) -> Result<(Vec<(Config, bool)>, bool)> {
    let (mut configs, mut whole) = (Vec::new(), true);
    for (path, target, named) in Found::search(paths)?.targets {
        let Target::Config(client) = target else { continue };
        match Config::read(&path, client) {
            Ok(config) => configs.push((config, named)),
            Err(finding) => {
                tell(&format!("{}:{}: {}", path.display(), finding.line.unwrap_or(1), finding.message));
                whole = false;
            }
        }
    }
    Ok((configs, whole))
}

/// How its client would start an entry with these words. The error is a variable that only the client knows.
pub fn plan(context: &Context, config: &Config, entry: &Entry, launch: &Launch) -> Result<argwall_guard::Plan> {
    let project = project_of(&config.source.path);
    let launch = launch.expanded(&project).map_err(|variable| anyhow::anyhow!("only its client knows {variable}"))?;
    let mut plan = Gating::default().plan(
        context,
        Some(entry.name.clone()),
        launch.words().into_iter().map(Into::into).collect(),
    )?;
    plan.environment.extend(launch.env.into_iter().map(|(name, value)| (name.into(), value.into())));
    plan.folder = project.join(launch.cwd.unwrap_or_default());
    Ok(plan)
}

/// This argwall, as it goes before a server's command. `options` are for `run`.
pub fn wrapper(context: &Context, options: Vec<String>) -> Wrapper {
    let home = context.home.path().to_owned();
    let is_signed_in = move |url: &str| argwall_web::parse_url(url).is_ok_and(|url| Login::of(&url, &home).is_ready());
    Wrapper {
        is_signed_in: Box::new(is_signed_in),
        binary: std::env::current_exe().unwrap_or_else(|_| "argwall".into()).display().to_string(),
        options,
        kernel_watches: argwall_confine::support::watching().is_ok(),
    }
}

/// What an entry could have.
pub fn level(wrapper: &Wrapper, config: &Config, entry: &Entry, grammars: &Grammars) -> Level {
    let launch = entry.launch();
    let (words, node_options) = (launch.words(), launch.env.get("NODE_OPTIONS").map_or("", String::as_str));
    let reach = Reach {
        by_hooks: argwall_guard::Hooks::will_load(&words, node_options, grammars),
        obstacle: argwall_guard::container::obstacle(&words, grammars),
    };
    wrapper.level(config, entry, grammars, &reach)
}
