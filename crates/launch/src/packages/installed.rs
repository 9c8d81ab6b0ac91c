//! Packages on disk: installed environments, vendored folders, and the caches of `npx` and `uvx`.

use super::{Ecosystem, Package, Wanted};
use crate::{advisories::Advisories, config::clients::expand};
use std::path::{Path, PathBuf};

pub fn site_packages(environment: &Path) -> Vec<PathBuf> {
    ["lib/python*/site-packages", "Lib/site-packages"]
        .iter()
        .flat_map(|pattern| expand(environment, pattern))
        .filter(|path| path.is_dir())
        .collect()
}

fn json(path: &Path) -> Option<serde_json::Value> {
    serde_json::from_str(&crate::Source::read(path).ok()?.text).ok()
}

/// The package in a folder, with the file that says so.
pub fn npm_package(folder: &Path) -> Option<(Package, PathBuf)> {
    let file = folder.join("package.json");
    let manifest = json(&file)?;
    let wanted =
        manifest["version"].as_str().map_or(Wanted::Range(String::new()), |version| Wanted::Exact(version.to_owned()));
    Some((Package { ecosystem: Ecosystem::Npm, name: manifest["name"].as_str()?.to_owned(), wanted, at: 0 }, file))
}

fn python_package(info: &Path, advisories: &Advisories) -> Option<(Package, PathBuf)> {
    let stem = info.file_name()?.to_str()?;
    let stem = stem.strip_suffix(".dist-info").or(stem.strip_suffix(".egg-info"))?;
    let (name, rest) = stem
        .split_at(stem.match_indices('-').find(|(at, _)| stem[at + 1..].starts_with(|c: char| c.is_ascii_digit()))?.0);
    let version = rest[1..].split('-').next()?.to_owned();
    advisories.knows(Ecosystem::PyPi, name).then(|| {
        let place = json(&info.join("direct_url.json")).and_then(|origin| Some(origin["url"].as_str()?.to_owned()));
        let wanted = place.map_or(Wanted::Exact(version.clone()), |place| Wanted::Copy(place, Some(version)));
        (Package { ecosystem: Ecosystem::PyPi, name: name.to_owned(), wanted, at: 0 }, info.join("METADATA"))
    })
}

/// The packages in `node_modules` or `site-packages` that some advisory names. No other package's files are opened.
pub fn environment(folder: &Path, advisories: &Advisories) -> Vec<(Package, PathBuf)> {
    let mut found = Vec::new();
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        let scope = folder.file_name().map(|scope| scope.to_string_lossy()).filter(|scope| scope.starts_with('@'));
        if advisories.knows(Ecosystem::Npm, &scope.map_or(name.clone(), |scope| format!("{scope}/{name}"))) {
            found.extend(npm_package(&path));
        }
        found.extend(python_package(&path, advisories));
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) && !folder.ends_with("site-packages") {
            found.extend(environment(
                &if name.starts_with('@') && !folder.ends_with(".pnpm") || name == ".pnpm" {
                    path
                } else {
                    path.join("node_modules")
                },
                advisories,
            ));
        }
    }
    found
}

pub fn vendored(folder: &Path, advisories: &Advisories) -> Vec<(Package, PathBuf)> {
    let mut found = environment(folder, advisories);
    for path in expand(folder, "*") {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let has = |found: &[(Package, PathBuf)], name: &str| {
            found.iter().any(|(known, _)| Ecosystem::PyPi.normalise(&known.name) == Ecosystem::PyPi.normalise(name))
        };
        let renamed = npm_package(&path).filter(|(package, _)| !has(&found, &package.name));
        found.extend(renamed);
        if advisories.knows(Ecosystem::PyPi, &name) && !has(&found, &name) {
            found.push((
                Package { ecosystem: Ecosystem::PyPi, name, wanted: Wanted::Range(String::new()), at: 0 },
                path,
            ));
        }
    }
    for (package, _) in &mut found {
        let version = if let Wanted::Exact(version) = &package.wanted { Some(version.clone()) } else { None };
        package.wanted = Wanted::Copy(folder.display().to_string(), version);
    }
    found
}

/// The versions of a package that its runner has fetched on this machine.
pub fn cached(package: &Package, advisories: &Advisories) -> Vec<String> {
    let home = std::env::home_dir().unwrap_or_default();
    let folder = |variables: &[(&str, &str)], default: &str| {
        variables
            .iter()
            .find_map(|(name, below)| Some(PathBuf::from(std::env::var_os(name)?).join(below)))
            .unwrap_or(home.join(default))
    };
    let name = package.ecosystem.normalise(&package.name);
    let found: Vec<(Package, PathBuf)> = match package.ecosystem {
        Ecosystem::Npm => {
            let cache =
                folder(&[("npm_config_cache", ""), ("NPM_CONFIG_CACHE", ""), ("LOCALAPPDATA", "npm-cache")], ".npm");
            expand(&cache, &format!("_npx/*/node_modules/{name}"))
                .iter()
                .filter_map(|folder| npm_package(folder))
                .collect()
        }
        // There can be thousands of archives, so they are searched only where the answer matters.
        Ecosystem::PyPi if !advisories.knows(Ecosystem::PyPi, &name) => Vec::new(),
        Ecosystem::PyPi => {
            let cache =
                folder(&[("UV_CACHE_DIR", ""), ("XDG_CACHE_HOME", "uv"), ("LOCALAPPDATA", "uv/cache")], ".cache/uv");
            let tools = folder(&[("UV_TOOL_DIR", ""), ("XDG_DATA_HOME", "uv/tools")], ".local/share/uv/tools");
            // An installed tool is what `uvx` runs, whatever else it has fetched.
            let mut folders = site_packages(&tools.join(&name));
            if folders.is_empty() {
                folders = expand(&cache, "archive-v*/*")
                    .into_iter()
                    .flat_map(|archive| site_packages(&archive).into_iter().chain([archive]))
                    .collect();
            }
            folders
                .iter()
                .flat_map(|folder| expand(folder, "*.dist-info"))
                .filter_map(|info| python_package(&info, advisories))
                .collect()
        }
    };
    let named = found.into_iter().filter(|(found, _)| package.ecosystem.normalise(&found.name) == name);
    let mut versions: Vec<String> = named
        .filter_map(|(found, _)| if let Wanted::Exact(version) = found.wanted { Some(version) } else { None })
        .collect();
    versions.sort_by(|a, b| package.ecosystem.compare(a, b).unwrap_or(std::cmp::Ordering::Equal));
    versions.dedup();
    versions
}

/// The packages behind a command that names an installed program or script by its path.
pub fn behind(words: &[String], advisories: &Advisories) -> Vec<Package> {
    let files =
        words.iter().enumerate().take(4).filter_map(|(index, word)| {
            if index == 0 { argwall_confine::which(word) } else { Some(PathBuf::from(word)) }
        });
    let mut found = Vec::new();
    for file in files.filter(|file| file.is_absolute()) {
        let real = file.canonicalize().unwrap_or_else(|_| file.clone());
        let in_modules =
            |folder: &&Path| folder.ancestors().skip(1).take(2).any(|above| above.ends_with("node_modules"));
        found.extend(real.ancestors().filter(in_modules).find_map(npm_package));
        let venv = [&file, &real]
            .into_iter()
            .filter_map(|file| file.ancestors().nth(2))
            .find(|folder| folder.join("pyvenv.cfg").exists());
        let is_named = |package: &Package| {
            words.iter().any(|word| {
                Ecosystem::PyPi.normalise(argwall_core::grammar::file_name(word))
                    == Ecosystem::PyPi.normalise(&package.name)
            })
        };
        found.extend(
            venv.into_iter()
                .flat_map(site_packages)
                .flat_map(|folder| environment(&folder, advisories))
                .filter(|(package, _)| is_named(package)),
        );
    }
    found.into_iter().map(|(package, _)| package).collect()
}
