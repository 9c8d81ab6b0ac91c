//! Advisories in OSV format, and whether a package is affected.

use crate::{
    Error,
    packages::{Ecosystem, Package, Wanted},
};
use argwall_core::{Finding, Severity, display::brief, secrets::mask};
use serde::Deserialize;
use serde_json::Value as Json;
use std::{cmp::Ordering, collections::HashMap, io::Read, path::Path, str::FromStr, sync::Arc};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Record {
    id: String,
    aliases: Option<Vec<String>>,
    modified: String,
    withdrawn: Option<String>,
    summary: String,
    severity: Json,
    references: Json,
    database_specific: Json,
    affected: Option<Vec<Affected>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Affected {
    package: Json,
    ranges: Vec<Range>,
    versions: Vec<String>,
    ecosystem_specific: Json,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Range {
    #[serde(rename = "type")]
    kind: String,
    events: Vec<HashMap<String, String>>,
}

type Known = (Arc<Record>, Affected);

#[derive(Default)]
pub struct Advisories {
    by_package: HashMap<(Ecosystem, String), Vec<Known>>,
    pub count: usize,
    /// The day of the newest change in the set.
    pub date: String,
}

/// An option of an SDK that an advisory calls unsafe.
pub struct UnsafeOption {
    pub option: String,
    pub advisory: String,
    pub fixed: String,
}

impl Ecosystem {
    pub(crate) fn compare(self, a: &str, b: &str) -> Option<Ordering> {
        match self {
            _ if a == "0" || b == "0" => Some((a != "0").cmp(&(b != "0"))),
            Ecosystem::Npm => Some(nodejs_semver::Version::parse(a).ok()?.cmp(&nodejs_semver::Version::parse(b).ok()?)),
            Ecosystem::PyPi => Some(pep440_rs::Version::from_str(a).ok()?.cmp(&pep440_rs::Version::from_str(b).ok()?)),
        }
    }

    /// A range that cannot be read might admit anything.
    fn admits(self, range: &str, version: &str) -> bool {
        let pep440 = || {
            Some(
                pep440_rs::VersionSpecifiers::from_str(range)
                    .ok()?
                    .contains(&pep440_rs::Version::from_str(version).ok()?),
            )
        };
        let semver = || {
            Some(
                nodejs_semver::Range::parse(range.replace(',', " "))
                    .ok()?
                    .satisfies(&nodejs_semver::Version::parse(version).ok()?),
            )
        };
        (self == Ecosystem::PyPi).then(pep440).flatten().or_else(semver).unwrap_or(true)
    }
}

impl Affected {
    fn events(range: &Range) -> impl Iterator<Item = (&str, &str)> {
        range
            .events
            .iter()
            .filter(|_| range.kind != "GIT")
            .flatten()
            .map(|(kind, version)| (kind.as_str(), version.as_str()))
    }

    /// The OSV schema's own evaluation. `None` if the version cannot be read.
    fn includes(&self, ecosystem: Ecosystem, version: &str) -> Option<bool> {
        ecosystem.compare(version, version)?;
        let in_range = |range: &Range| {
            let mut events: Vec<_> =
                Self::events(range).filter(|(_, bound)| ecosystem.compare(bound, bound).is_some()).collect();
            events.sort_by(|a, b| {
                ecosystem
                    .compare(a.1, b.1)
                    .unwrap_or(Ordering::Equal)
                    .then((a.0 == "last_affected").cmp(&(b.0 == "last_affected")))
            });
            let mut limits = Self::events(range).filter(|(kind, _)| *kind == "limit").peekable();
            let is_before = |(_, limit)| ecosystem.compare(version, limit).is_none_or(Ordering::is_lt);
            (limits.peek().is_none() || limits.any(is_before))
                && events.into_iter().fold(false, |affected, (kind, bound)| {
                    match (kind, ecosystem.compare(version, bound)) {
                        ("introduced", Some(Ordering::Equal | Ordering::Greater)) => true,
                        ("fixed", Some(Ordering::Equal | Ordering::Greater))
                        | ("last_affected", Some(Ordering::Greater)) => false,
                        _ => affected,
                    }
                })
        };
        Some(
            self.versions.iter().any(|listed| ecosystem.compare(listed, version) == Some(Ordering::Equal))
                || self.ranges.iter().any(in_range),
        )
    }

    /// Two ranges overlap only if one holds an end of the other, or what comes just after it.
    fn overlaps(&self, ecosystem: Ecosystem, range: &str) -> bool {
        let own = range
            .split(|c: char| !c.is_ascii_digit() && c != '.')
            .map(|bound| bound.trim_matches('.'))
            .filter(|bound| !bound.is_empty());
        let ends = self
            .ranges
            .iter()
            .flat_map(Self::events)
            .map(|(_, bound)| bound)
            .chain(self.versions.iter().map(String::as_str))
            .chain(own);
        let mut candidates = ends.flat_map(|end| {
            let part = |index| end.split('.').nth(index).and_then(|part: &str| part.parse::<u64>().ok()).unwrap_or(0);
            [0, 1].map(|step| format!("{}.{}.{}", part(0), part(1), part(2).saturating_add(step)))
        });
        candidates.any(|version| self.includes(ecosystem, &version) == Some(true) && ecosystem.admits(range, &version))
    }

    /// The first fixed version after `version`.
    fn fixed(&self, ecosystem: Ecosystem, version: Option<&str>) -> Option<&str> {
        let fixes =
            || self.ranges.iter().flat_map(Self::events).filter(|(kind, _)| *kind == "fixed").map(|(_, fixed)| fixed);
        let order = |a: &&str, b: &&str| ecosystem.compare(a, b).unwrap_or(Ordering::Equal);
        version
            .and_then(|version| fixes().filter(|fixed| order(fixed, &version).is_gt()).min_by(order))
            .or(fixes().max_by(order))
    }
}

impl Record {
    fn names(&self) -> impl Iterator<Item = &String> {
        [&self.id].into_iter().chain(self.aliases.iter().flatten())
    }

    fn finding(
        &self,
        affected: &Affected,
        package: &Package,
        severity: Severity,
        subject: String,
        version: Option<&str>,
    ) -> Finding {
        let mut finding =
            Finding { advisory: Some(self.id.clone()), ..Finding::new("advisory", severity, String::new()) };
        let fixed = affected.fixed(package.ecosystem, version);
        let last = affected
            .ranges
            .iter()
            .flat_map(Affected::events)
            .find(|(kind, _)| *kind == "last_affected")
            .map(|(_, last)| format!("the last affected version is {last}"));
        let remedy =
            fixed.map(|fixed| format!("fixed in {fixed}")).or(last).unwrap_or("no fixed version is known".to_owned());
        finding.message = format!("{subject} {}: {} ({remedy})", self.id, self.summary.trim_end_matches('.'));
        finding.fix =
            Some(fixed.map_or(
                "Move to a release that is not affected, or keep it behind `argwall run`.".to_owned(),
                |fixed| format!("Pin version {fixed} or later."),
            ));
        let details = [
            ("package", Some(package.name.as_str())),
            ("version", version.or(Some("unknown"))),
            ("fixed", fixed),
            ("rating", self.database_specific["severity"].as_str().or(self.severity[0]["score"].as_str())),
            ("preconditions", self.database_specific["preconditions"].as_str()),
            ("reference", self.references[0]["url"].as_str()),
        ];
        let finding = details
            .into_iter()
            .filter_map(|(key, text)| Some((key, text?)))
            .fold(finding, |finding, (key, text)| finding.with_detail(key, text));
        finding.with_detail("aliases", self.aliases.clone().unwrap_or_default())
    }
}

impl Advisories {
    /// The embedded set, and any exports: JSON files, folders of them, or zip files.
    pub fn load(exports: &[std::path::PathBuf]) -> Result<Self, Error> {
        let mut all = Self::default();
        all.add_json(include_bytes!("../../../advisories/injection.json"))
            .map_err(|cause| Error::new(Path::new("the embedded advisories"), cause))?;
        for export in exports {
            let before = all.count;
            all.add_path(export)?;
            if all.count == before {
                return Err(Error::new(export, "it holds no advisory in OSV format"));
            }
        }
        Ok(all)
    }

    fn add_path(&mut self, path: &Path) -> Result<(), Error> {
        if path.is_dir() {
            let inner = crate::config::clients::expand(path, "*").into_iter();
            return inner
                .filter(|inner| {
                    (inner.is_dir() && !inner.is_symlink()) || inner.extension().is_some_and(|end| end == "json")
                })
                .try_for_each(|inner| self.add_path(&inner));
        }
        let mut read = || -> Result<(), Box<dyn std::error::Error>> {
            if path.extension().is_none_or(|end| end != "zip") {
                return Ok(self.add_json(argwall_core::encoding::decode(&std::fs::read(path)?)?.0.as_bytes())?);
            }
            let mut archive = zip::ZipArchive::new(std::io::BufReader::new(std::fs::File::open(path)?))?;
            for index in 0..archive.len() {
                let mut bytes = Vec::new();
                archive.by_index(index)?.take(crate::LARGEST_FILE).read_to_end(&mut bytes)?;
                self.add_json(&bytes)?;
            }
            Ok(())
        };
        read().map_err(|cause| Error::new(path, cause))
    }

    /// One record, a list, an answer of the OSV API, or one of these a line.
    fn add_json(&mut self, bytes: &[u8]) -> serde_json::Result<()> {
        for document in serde_json::Deserializer::from_slice(bytes).into_iter::<Json>() {
            let mut document = document?;
            let records = match document.get_mut("vulns").map(Json::take).unwrap_or(document) {
                Json::Array(records) => records,
                record => vec![record],
            };
            records.into_iter().try_for_each(|record| serde_json::from_value(record).map(|record| self.add(record)))?;
        }
        Ok(())
    }

    fn add(&mut self, mut record: Record) {
        self.count += usize::from(!record.id.is_empty());
        self.date = self.date.clone().max(record.modified.chars().take(10).collect());
        let (affected, record) = (record.affected.take().unwrap_or_default(), Arc::new(record));
        for affected in affected {
            let ecosystem = match affected.package["ecosystem"].as_str() {
                Some("npm") => Ecosystem::Npm,
                Some("PyPI") => Ecosystem::PyPi,
                _ => continue,
            };
            let known = self
                .by_package
                .entry((ecosystem, ecosystem.normalise(affected.package["name"].as_str().unwrap_or_default())))
                .or_default();
            // A later record of the same flaw replaces the earlier one, and a withdrawal removes it.
            known.retain(|(earlier, _)| {
                Arc::ptr_eq(earlier, &record) || !earlier.names().any(|name| record.names().any(|other| other == name))
            });
            known.extend(record.withdrawn.is_none().then(|| (record.clone(), affected)));
        }
    }

    fn about(&self, ecosystem: Ecosystem, name: &str) -> &[Known] {
        self.by_package.get(&(ecosystem, ecosystem.normalise(name))).map_or(&[], Vec::as_slice)
    }

    pub fn knows(&self, ecosystem: Ecosystem, name: &str) -> bool {
        !self.about(ecosystem, name).is_empty()
    }

    /// An affected version is an error. A version that is not known is a warning, never a pass.
    pub fn findings(&self, package: &Package) -> Vec<Finding> {
        let (ecosystem, name) = (package.ecosystem, || brief(&package.name));
        let judge = |(record, affected): &Known| {
            let version = match &package.wanted {
                Wanted::Exact(version) | Wanted::Copy(_, Some(version)) => Some(version.as_str()),
                _ => None,
            };
            let included = version.and_then(|version| affected.includes(ecosystem, version));
            let subject = match (&package.wanted, included) {
                (Wanted::Copy(place, _), _) => {
                    format!("`{}` is a copy from {}, which gets no upstream fix for", name(), brief(&mask(place)))
                }
                (_, Some(false)) => return None,
                (Wanted::Range(range), _) if !range.is_empty() && !affected.overlaps(ecosystem, range) => return None,
                (_, Some(true)) => format!("`{}` {} is affected by", name(), brief(version?)),
                _ => format!("the version of `{}` is unknown, so it may be affected by", name()),
            };
            Some(record.finding(
                affected,
                package,
                if included == Some(true) { Severity::Error } else { Severity::Warning },
                subject,
                version,
            ))
        };
        self.about(ecosystem, &package.name).iter().filter_map(judge).collect()
    }

    /// The options that are unsafe in a version that a project pins.
    pub fn unsafe_options(&self, package: &Package) -> Vec<UnsafeOption> {
        let Wanted::Exact(version) = &package.wanted else { return Vec::new() };
        let affected = self
            .about(package.ecosystem, &package.name)
            .iter()
            .filter(|(_, affected)| affected.includes(package.ecosystem, version) == Some(true));
        let options = affected.flat_map(|(record, affected)| {
            let names =
                affected.ecosystem_specific["unsafe_options"].as_array().into_iter().flatten().filter_map(Json::as_str);
            names.map(|option| UnsafeOption {
                option: option.to_owned(),
                advisory: record.id.clone(),
                fixed: affected.fixed(package.ecosystem, Some(version)).unwrap_or("a fixed release").to_owned(),
            })
        });
        options.collect()
    }

    /// Whether `version` is one that `package`'s range would use.
    pub(crate) fn fits(package: &Package, version: &str) -> bool {
        !matches!(&package.wanted, Wanted::Range(range) if !range.is_empty() && !package.ecosystem.admits(range, version))
    }
}
