"""Help, ids, formats, messages and exit codes agree across the commands."""

import json
import os
import re
import subprocess

import pytest
from harness import ARGWALL, BLOCKED, LOG_SEARCH, SHELL, until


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
