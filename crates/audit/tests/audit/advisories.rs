//! Released packages with a published advisory: the affected call is reported, and the fixed one is not.
//!
//! The packages are downloaded into the target folder, and only read.

use crate::fixtures;
use argwall_audit::Options;
use argwall_core::Severity;
use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    thread,
};

fn table() -> String {
    let beside = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared");
    let file = env::var_os("ARGWALL_SHARED").map_or_else(beside, PathBuf::from).join("audit/advisories.tsv");
    fs::read_to_string(&file)
        .unwrap_or_else(|cause| panic!("cannot read {}: {cause}; set ARGWALL_SHARED", file.display()))
}

fn archive(ecosystem: &str, package: &str, version: &str) -> PathBuf {
    let name = format!("{ecosystem}-{}-{version}", package.replace(['/', '@'], "_"));
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("advisories").join(name);
    fs::create_dir_all(&folder).unwrap();
    let cached = || fs::read_dir(&folder).unwrap().next().map(|entry| entry.unwrap().path());
    cached().unwrap_or_else(|| {
        // A wheel and `--ignore-scripts`, so that none of the package's code runs.
        let (program, options, wanted) = match ecosystem {
            "pypi" => (
                "python3",
                "-m pip download --no-deps --only-binary=:all: --ignore-requires-python",
                format!("{package}=={version}"),
            ),
            _ => ("npm", "pack --ignore-scripts", format!("{package}@{version}")),
        };
        let output = Command::new(program).args(options.split(' ')).arg(&wanted).current_dir(&folder).output().unwrap();
        assert!(output.status.success(), "cannot download {wanted}: {}", String::from_utf8_lossy(&output.stderr));
        cached().unwrap()
    })
}

/// Each error and warning, as `FILE:LINE` inside the archive, with its rule.
fn reported(archive: &Path) -> Vec<(String, String)> {
    let findings = fixtures::run(archive, &Options::default()).findings;
    let grave = findings.into_iter().filter(|finding| finding.severity > Severity::Note);
    let inside = |path: &str| path.strip_prefix(&format!("{}/", archive.display())).unwrap().to_owned();
    grave
        .map(|finding| {
            (format!("{}:{}", inside(&finding.path.unwrap()), finding.line.unwrap_or_default()), finding.rule)
        })
        .collect()
}

/// What is wrong with the findings for one row of the table.
fn faults(row: &str) -> Vec<String> {
    let columns: Vec<&str> = row.split('\t').collect();
    let [id, ecosystem, package, affected, fixed, kind, file, line, fixed_sites, complete] = columns[..] else {
        panic!("a row does not have ten columns: {row}");
    };
    let (wanted, mut faults) = ((format!("{file}:{line}"), format!("{kind}-injection")), Vec::new());
    if !reported(&archive(ecosystem, package, affected)).contains(&wanted) {
        faults.push(format!("{id}: no {} at {} in {affected}", wanted.1, wanted.0));
    }
    if complete == "yes" {
        let all = reported(&archive(ecosystem, package, fixed));
        let left = all.iter().filter(|(site, _)| fixed_sites.split(' ').any(|fixed| fixed == site));
        faults.extend(left.map(|(site, rule)| format!("{id}: {rule} at {site} in {fixed}")));
    }
    faults
}

#[test]
#[ignore = "reads the shared folder"]
fn affected_calls_are_reported_and_fixed_ones_are_not() {
    let table = table();
    let faults: Vec<String> = thread::scope(|scope| {
        let rows: Vec<_> = table.lines().skip(1).map(|row| scope.spawn(|| faults(row))).collect();
        assert!(!rows.is_empty(), "the table has no advisories");
        rows.into_iter().flat_map(|row| row.join().unwrap()).collect()
    });
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}
