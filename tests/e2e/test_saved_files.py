"""A file as people really save it gives the same result as a clean one, or a message that names the cause."""

import pytest


@pytest.mark.parametrize(
    "words",
    [
        "run --policy FILE -- true",
        "serve --config FILE",
        "policy test FILE --policy empty.yaml",
        "probe --setup FILE -- true",
        "check .mcp.json --lock FILE",
        "audit a.py --baseline FILE",
    ],
)
def test_a_file_of_a_later_version_is_refused_for_that(world, words):
    for name, text in {"empty.yaml": "", "a.py": "pass", ".mcp.json": {"mcpServers": {}}}.items():
        world.write(name, text)
    world.write("FILE", {"version": 2, "unheard_of": True})
    assert "format version 2, and this argwall reads version 1; upgrade" in world.run(*words.split(), code=2).stderr


@pytest.mark.parametrize(
    ("name", "text", "words", "cause"),
    [
        ("p.yaml", "policy:\n  - id: a\n    effect: ALLOW\n    resources:\n", "policy check p.yaml", "no value"),
        ("p.yaml", "programs:\n#  git: {}\n", "policy check p.yaml", "no value"),
        ("p.yaml", "default: DENY\n---\ndefault: ALLOW\n", "policy check p.yaml", "more than one YAML document"),
        ("p.yaml", "<<<<<<< ours\ndefault: DENY\n=======\n", "policy check p.yaml", "merge conflict"),
        (".mcp.json", "{\n<<<<<<< ours\n}", "check", "merge conflict"),
        ("../state/policy.yml", "default: DENY", "run -- true", "name it policy.yaml"),
        ("../state/grammars/a.toml", 'names = ["a"]\nstyle =', "explain -- a", "faulty: line 2"),
        ("uv.lock", "", "check", "it is empty"),
        ("osv/a.JSON", "", "check --advisories osv", "it is empty"),
        ("values.txt", "\n", "probe --payloads values.txt -- true", "empty"),
    ],
)
def test_a_damaged_file_never_passes_in_silence(world, name, text, words, cause):
    world.write(name, text)
    done = world.run(*words.split(), code=None)
    assert done.returncode != 0 and cause in done.stdout + done.stderr


def test_what_other_programs_leave_in_files_changes_nothing(world):
    world.write(world.home / "grammars/._a.toml", b"\0\5")
    world.write("my list.txt", "flask\n\ufeffmcp-server-git==2025.11.25\n")
    report = world.json("check", world.write("requirements.txt", '-r "my list.txt"'), code=1)
    assert {finding["rule"] for finding in report["findings"]} == {"advisory"}
