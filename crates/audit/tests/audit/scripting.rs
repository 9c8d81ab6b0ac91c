//! The Python and JavaScript front ends.

use crate::fixtures;
use argwall_audit::{Options, UnsafeOption};

#[test]
fn javascript() {
    fixtures::check("javascript");
}

#[test]
fn python() {
    fixtures::check("python");
}

#[test]
fn findings_name_the_tool_that_a_dispatcher_chose() {
    let tools = |program: &str| {
        let findings = fixtures::run(&fixtures::path(program), &Options::default()).findings;
        findings
            .into_iter()
            .filter_map(|finding| Some(format!("{}.{}", finding.tool?, finding.parameter?)))
            .collect::<Vec<_>>()
    };
    for (program, wanted) in [
        ("python/low_level.py", ["diff.target", "blame.file", "grep.pattern"]),
        ("javascript/project", ["log.ref", "blame.file", "search.pattern"]),
    ] {
        let found = tools(program);
        assert!(wanted.iter().all(|one| found.iter().any(|other| other == one)), "{program}: {found:?}");
    }
}

#[test]
fn declared_sources_and_unsafe_options_count() {
    let [module, option, advisory, pinned, fixed] =
        ["some_sdk", "resume", "EXAMPLE-1", "some-sdk 1", "2"].map(String::from);
    let unsafe_options = vec![UnsafeOption { module, option, advisory, pinned, fixed }];
    let options = Options { sources: vec!["on_*".into()], unsafe_options, ..Options::default() };
    assert_eq!(fixtures::differences(&fixtures::path("options"), &options), [""; 0]);
}

#[test]
fn broken_and_deeply_nested_files_are_reported() {
    let (folder, many) = (tempfile::tempdir().unwrap(), |text: &str| text.repeat(200_000));
    let files = [
        ("broken.py", "def f(:".to_owned()),
        ("broken.js", "function (".to_owned()),
        ("brackets.py", many("(")),
        ("brackets.js", many("[")),
        ("negation.py", many("not ") + "x"),
        ("negation.js", many("!") + "x"),
        ("sum.py", many("x+") + "x"),
        ("arrows.js", many("x=>") + "x"),
        ("conditions.js", many("if(x)\n") + "x"),
        ("chain.js", many("if(x)y;else ") + "x"),
        ("templates.js", many("`${")),
        ("types.ts", "let x:".to_owned() + &many("A<")),
        ("markup.jsx", many("<a>")),
        ("members.js", "x".to_owned() + &".y".repeat(10_000)),
    ];
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    std::fs::write(folder.path().join("deep.js"), "(".repeat(1_900) + "x" + &")".repeat(1_900)).unwrap();
    let report = fixtures::run(folder.path(), &Options::default());
    assert!(report.findings.iter().all(|finding| finding.rule == "unreadable-file"));
    assert_eq!((report.findings.len(), report.files), (files.len(), 1));
}
