//! Which part of a path is a caller's value.

use super::{Disk, Fold, Ground, climbs};
use argwall_core::{Value, intent, typed::resolve_from};
use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

/// No system takes a longer path, but a server may fold a longer one first.
const LONGEST: usize = 1 << 20;
/// How many of a path's hidden names are tried in the home folder.
const MOST_HIDDEN: usize = 8;
const SEPARATORS: [char; 2] = ['/', '\\'];

/// A value that could breach this sink. Most cannot, and cost nothing more.
#[derive(Debug)]
pub struct Suspect {
    pub value: Arc<Value>,
    /// With `/` as its only separator.
    text: String,
    /// What follows its climb, if it rises above where it starts.
    tail: Option<String>,
    /// The paths inside it that climb.
    parts: Vec<String>,
    /// The protected places that it names, from the folders that it may start at.
    pub(super) leads_to: Vec<PathBuf>,
}

/// Whether a text has the lines of a document, and so is no path.
fn is_a_document(text: &str) -> bool {
    text.len() > LONGEST || (text.contains('\n') && !text.contains("../")) || text.lines().nth(2).is_some()
}

/// Where a path leads from each folder that it may start at.
fn targets_of(path: &Path, ground: &Ground, disk: &dyn Disk) -> Vec<PathBuf> {
    let target = |base: &Path, below: &Path| resolve_from(base, below, &|link| disk.read_link(link));
    if !path.is_absolute() {
        return ground.bases().filter_map(|base| target(base, path)).collect();
    }
    let working = ground.bases().next();
    Vec::from_iter(working.and_then(|base| target(base, path.strip_prefix(base).unwrap_or(path))))
}

/// The path from each of its hidden names on, in the home folder. A server's own folder may be that one, or one above it.
fn targets_in_home<'a>(text: &'a str, home: &'a Path) -> impl Iterator<Item = PathBuf> {
    let dots = text.match_indices('.').map(|(at, _)| at);
    let hidden = dots.filter(|&at| at == 0 || text[..at].ends_with('/'));
    hidden.take(MOST_HIDDEN).map(|at| home.join(&text[at..]))
}

impl Suspect {
    pub fn of(value: &Arc<Value>, ground: &Ground, disk: &dyn Disk) -> Option<Self> {
        let given = value.text.trim();
        if is_a_document(given) {
            return None;
        }
        let text = given.strip_prefix("file://").unwrap_or(given).replace('\\', "/");
        let path = ground.expanded(&text);
        let mut leads_to = targets_of(&path, ground, disk);
        if let Some(home) = ground.home().filter(|_| !path.is_absolute()) {
            leads_to.extend(targets_in_home(&text, home));
        }
        leads_to.retain(|target| ground.protection(target, true).is_some());

        let tail = climbs::tail_of(&text).map(|tail| tail.join("/"));
        let mut parts = climbs::climbing_parts(&text);
        if !parts.is_empty() && intent::names_a_command(&value.parameter) {
            parts.clear();
        }
        let names_a_place = !leads_to.is_empty() || ground.protection(&path, true).is_some();
        let could_breach = tail.is_some() || !parts.is_empty() || names_a_place;
        could_breach.then(|| Self { value: value.clone(), text, tail, parts, leads_to })
    }

    pub fn climbs(&self) -> bool {
        self.tail.is_some()
    }

    /// Whether it is more than dots, which a server's own paths have too.
    pub fn names_a_file(&self) -> bool {
        self.tail.as_ref().is_some_and(|tail| !tail.is_empty())
    }

    pub(super) fn is_bare_dots(&self) -> bool {
        self.tail.as_deref() == Some("")
    }

    pub fn climbs_in(&self, fold: &Fold) -> bool {
        self.folder_before(&fold.unfolded).is_some()
    }

    fn place_in(&self, path: &str) -> Option<usize> {
        path.replace('\\', "/").rfind(&self.text)
    }

    pub fn stands_in(&self, path: &str) -> bool {
        self.place_in(path).is_some()
    }

    /// Where in `path` the tail ends. The server may have added an ending to it, or one more segment.
    fn end_of_tail(&self, path: &str) -> Option<usize> {
        let tail = format!("/{}", self.tail.as_ref().filter(|tail| !tail.is_empty())?);
        let end = path.replace('\\', "/").rfind(&tail)? + tail.len();
        let added = &path[end..];
        (!added.starts_with(char::is_alphanumeric) && added.matches(SEPARATORS).count() <= 1).then_some(end)
    }

    /// The folder that the server put before the value's climb in `path`. It is empty if there is none.
    pub(super) fn folder_before<'a>(&self, path: &'a str) -> Option<&'a str> {
        let Some(at) = self.place_in(path).filter(|_| self.climbs()) else { return self.folder_before_changed(path) };
        match at {
            0 if Path::new(path).has_root() => None,
            _ if self.text.starts_with('/') => Some(&path[..at]),
            _ => Some(&path[..path[..at].rfind(SEPARATORS).map_or(0, |last| last + 1)]),
        }
    }

    fn folder_before_changed<'a>(&self, path: &'a str) -> Option<&'a str> {
        let with_slashes = path.replace('\\', "/");
        let of_whole = climbs::start_of(&self.text, &with_slashes).filter(|_| self.climbs());
        // A part with no folder before it is more likely a word of a script that the caller wrote.
        let of_part = |part: &String| climbs::start_of(part, &with_slashes).filter(|&at| at > 0);
        let at = of_whole.or_else(|| self.parts.iter().find_map(of_part))?;
        Some(&path[..at]).filter(|folder| *folder != "/")
    }

    /// The folder before the names that the value climbs to, in a path that has no dots left.
    pub(super) fn folder_before_tail<'a>(&self, path: &'a str) -> Option<&'a str> {
        let end = self.end_of_tail(path)?;
        Some(&path[..end - self.tail.as_ref()?.len()])
    }

    /// `path` up to the end of the segment in which the value ends.
    pub(super) fn part_of<'a>(&self, path: &'a str) -> Option<&'a str> {
        let end = self.place_in(path).map(|at| at + self.text.trim_end_matches('/').len()).or(self.end_of_tail(path))?;
        Some(&path[..path[end..].find(SEPARATORS).map_or(path.len(), |length| end + length)])
    }
}
