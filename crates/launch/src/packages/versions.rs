//! How each ecosystem orders its versions, and reads a range of them.

use super::Ecosystem;
use std::{cmp::Ordering, str::FromStr};

impl Ecosystem {
    pub(crate) fn compare(self, a: &str, b: &str) -> Option<Ordering> {
        match self {
            _ if a == "0" || b == "0" => Some((a != "0").cmp(&(b != "0"))),
            Ecosystem::Npm => Some(nodejs_semver::Version::parse(a).ok()?.cmp(&nodejs_semver::Version::parse(b).ok()?)),
            Ecosystem::PyPi => Some(pep440_rs::Version::from_str(a).ok()?.cmp(&pep440_rs::Version::from_str(b).ok()?)),
        }
    }

    /// A range that cannot be read might admit anything.
    pub(crate) fn admits(self, range: &str, version: &str) -> bool {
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
