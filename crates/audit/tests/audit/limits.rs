//! Generated files that would exhaust the stack, the memory or the time if nothing bounded their analysis.

use crate::fixtures::run;
use argwall_audit::Options;

/// The rules of the findings in one file.
fn rules(name: &str, text: &str) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), text).unwrap();
    run(folder.path(), &Options::default()).findings.into_iter().map(|finding| finding.rule).collect()
}

fn nested(before: &str, after: &str, depth: usize) -> String {
    before.repeat(depth) + "x" + &after.repeat(depth)
}

#[test]
fn nesting_that_multiplies_is_reported() {
    for (name, text) in [
        ("places.js", nested("a[", "] += 1", 60)),
        ("cases.js", nested(&format!("switch (x) {{ {} default: ", "case 1: break; ".repeat(200)), "}", 60)),
        ("targets.py", nested("[1 for a[", "] in b if c]", 60)),
        ("fields.go", format!("package p\ntype T {}", nested("struct { a, b ", " }", 60))),
        ("guards.rs", format!("const X: u8 = {};", nested("match a { _ if let b = ", " => 1 }", 60))),
    ] {
        assert_eq!(rules(name, &text), ["unreadable-file"], "{name}");
    }
}

#[test]
fn long_and_circular_code_is_still_analysed() {
    let python = |setup: &str| format!("import os\n{setup}\ndef f(v: T):\n    os.system('ls ' + v)\n");
    let go = |body: &str| {
        let start = r#"exec.Command("/bin/sh", "-c", "ls "+v)"#;
        format!("package p\nimport (\"fmt\"; \"os/exec\"; \"strings\")\nfunc F(v string) {{\n{start}\n{body}\n}}")
    };
    for (name, text) in [
        ("circular.py", python("T = []\nT.append(T)")),
        ("doubling.py", python(&"T = [T, T]\n".repeat(60))),
        ("skips.go", go(&format!("for {{\n{}}}", "if a { continue }\n".repeat(10_000)))),
        ("doubling.go", go(&format!("s := \"a\"\n{}", "s = strings.ReplaceAll(s, \"a\", \"aa\")\n".repeat(60)))),
        ("position.go", go("fmt.Sprintf(\"%[-9223372036854775808]s\", v)")),
    ] {
        assert_eq!(rules(name, &text), ["shell-injection"], "{name}");
    }
}
