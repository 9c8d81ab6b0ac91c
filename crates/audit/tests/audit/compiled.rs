//! The Go and Rust front ends.

use crate::fixtures::{check, path, run};
use argwall_audit::Options;
use std::{collections::BTreeSet, fs};

#[test]
fn go() {
    check("go");
}

#[test]
fn rust() {
    check("rust");
}

#[test]
fn findings_name_the_tool() {
    for (program, expected) in [
        ("go/mcp_go.go", "bound diff show table typed wrapped"),
        ("go/official_sdk.go", "fetch log old raw"),
        ("go/by_hand.go", "log"),
        ("rust/by_hand.rs", "log"),
        ("rust/dispatch.rs", "git_diff git_show"),
    ] {
        let findings = run(&path(program), &Options::default()).findings;
        let tools: BTreeSet<_> = findings.into_iter().filter_map(|finding| finding.tool).collect();
        assert_eq!(Vec::from_iter(tools).join(" "), expected, "{program}");
    }
}

#[test]
fn broken_and_deeply_nested_files_are_reported() {
    let folder = tempfile::tempdir().unwrap();
    let nested = |depth| format!("{}1{}", "(".repeat(depth), ")".repeat(depth));
    for (name, text) in [
        ("broken.go", "package p\n\nfunc f( {\n".to_owned()),
        ("broken.rs", "fn f( {\n".to_owned()),
        ("deep.go", format!("package p\nvar x = {}", nested(5000))),
        ("deep.rs", format!("const X: u8 = {};", nested(5000))),
        ("fine.go", format!("package p\nvar x = {}", nested(1900))),
        ("fine.rs", format!("const X: u8 = {};", nested(1900))),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let report = run(folder.path(), &Options::default());
    assert_eq!(report.findings.iter().filter(|finding| finding.rule == "unreadable-file").count(), 4);
    assert_eq!(report.files, 2);
}
