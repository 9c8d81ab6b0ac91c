"""Help, ids, formats, messages and exit codes agree across the commands."""

import json
import os
import re
import subprocess

import pytest
from harness import ARGWALL, BLOCKED, LOG_SEARCH, until

SHELL = {"shell": "echo {v}"}


def test_each_commands_help_opens_as_the_list_describes_it(world):
    listed = re.findall(r"^  ([a-z]+) +(\S.*)", world.run("--help").stdout, re.MULTILINE)
    assert len(listed) > 20
    for command, description in listed:
        assert command == "help" or world.run(command, "--help").stdout.startswith(description), command


def test_a_closed_pipe_keeps_the_exit_code(world):
    world.guarded(world.toolbox(t={})).call("t")
    for words, code in (["audit", LOG_SEARCH[1]], 1), (["doctor"], 0), (["log", "--follow"], 0):
        reader, writer = os.pipe()
        os.close(reader)
        done = subprocess.run([ARGWALL, *words], stdout=writer, stderr=subprocess.PIPE, env=world.env, timeout=60)
        os.close(writer)
        assert (done.returncode, done.stderr) == (code, b"")


def test_the_start_of_an_id_will_do_and_json_is_json(world):
    world.policy("quarantine: {after: 1}\npolicy: [{id: ask, effect: APPROVE, resources: ['mcp:tool:held']}]")
    session = world.guarded(world.toolbox(t=SHELL, held={}))
    assert session.call("t", v="x; true y").startswith(BLOCKED)
    number, incident = session.begin("held", a="exact"), world.log()[0]["id"]
    waiting = until(lambda: world.json("approvals")["approvals"])[0]["id"]
    assert world.json("incidents", "--all")["incidents"][0]["id"] == incident
    for command, whole, action in (
        ("log", incident, None),
        ("incidents", incident, "close"),
        ("quarantine", incident, "release"),
        ("approvals", waiting, "approve"),
    ):
        assert world.json(command, "show", whole[:8])["id"] == whole
        shown = world.run(command, "show", whole[:8]).stdout
        assert whole in shown and not shown.startswith("{")
        for unknown in "", "zzz":
            assert f"`argwall {command}" in world.run(command, "show", unknown, code=2).stderr
        assert not action or world.json(command, action, whole[:8])["done"]
    assert "exact" in str(session.reply(number))
    assert f"argwall log show {incident}" in world.run("explain", incident, code=2).stderr
    assert "nothing to allow" in world.run("allow", waiting, code=2).stderr

    script = world.write("server.py", "")
    add = ["servers", "add", "--format", "json", "s", "--"]
    assert json.loads(world.run(*add, "npx", "x", code=1).stdout)["findings"][0]["rule"] == "package-runner"
    assert (
        json.loads(world.run(*add, "python3", script).stdout)["done"] and world.json("servers", "remove", "s")["done"]
    )
    assert world.json("audit", LOG_SEARCH[1], "--write-baseline", "accepted.json")["findings"] == []


def test_an_empty_list_says_so(world):
    for command in "log", "incidents", "approvals", "quarantine", "definitions", "servers":
        assert world.run(command).stdout.startswith("None.\n")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("log verify --server s", "no filter"),
        ("log summary --format cef", "text and json"),
        ("log show 1 --follow", "only with"),
        ("policy check .", "no policy file"),
        ("--home a.txt log", "not a folder"),
        ("definitions accept nobody", "`nobody`"),
        ("servers tools --yes --name nobody", "`nobody`"),
        ("audit a.py --write-baseline pipe", "not a regular file"),
    ],
)
def test_what_cannot_be_done_is_refused_with_its_cause(world, words, cause):
    world.write("a.txt", "")
    world.write("a.py", "pass")
    os.mkfifo(world.work / "pipe")
    assert cause in world.run(*words.split(), code=2).stderr
    assert (world.work / "pipe").is_fifo()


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


def test_a_policy_for_another_name_is_pointed_out(world):
    policy = world.write("p.yaml", "servers: {mine: {default: DENY}}")
    assert "only for `mine`" in world.run("run", "--policy", policy, "--", "true").stderr
    assert world.run("run", "--policy", policy, "--name", "mine", "--", "true").stderr == ""


def test_learning_adds_up_and_leaves_an_edited_file_alone(world):
    server = world.toolbox(one={"argv": ["cat", "/dev/null"]}, two={"argv": ["sort", "/dev/null"]})
    learn = ["learn", "--name", "s", "--out", policy := world.work / "p.yaml", "--", *server]
    for tool in "one", "two":
        session = world.bare([ARGWALL, *learn])
        session.call(tool)
        assert session.close() == 0
    assert "no call was made" in world.run(*learn).stderr
    confined = world.guarded(server, "--name", "s", "--policy", policy)
    assert [confined.call(tool) for tool in ("one", "two")] == ["", ""]

    assert "not the policy of `true`" in world.run("learn", "--out", policy, "--", "true", code=2).stderr
    policy.write_text(edited := policy.read_text() + "default: DENY\n")
    assert "edited since" in world.run(*learn, code=2).stderr and policy.read_text() == edited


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


def test_a_folders_own_lock_file_is_used(world):
    config = world.write("project/.mcp.json", {"mcpServers": {"a": {"command": "one"}}})
    world.run("check", ".", "--write-lock", cwd=config.parent)
    world.run("check", "project")
    config.write_text(config.read_text().replace("one", "two"))
    assert "lock-changed-entry" in world.run("check", "project", code=1).stdout
