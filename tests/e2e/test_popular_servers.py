"""With no policy, the guard changes nothing for the honest user of a popular server."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import popular_tools  # noqa: F401 (adds its servers to SERVERS)
import pytest
from harness import ARGWALL, BLOCKED, ROOT, Session, text_of
from popular import SERVERS, FailingCall, RefusedCall

QUIET = {"DO_NOT_TRACK": "1", "OTEL_SDK_DISABLED": "true", "NO_UPDATE_NOTIFIER": "1"}


class Client(Session):
    """Like the SDKs' clients, it passes over the debugging lines that some servers print among their messages."""

    def receive(self, seconds=90):
        while True:
            try:
                return super().receive(seconds)
            except json.JSONDecodeError:
                continue


def prepared(world, server):
    """The server's visit, without the calls that need a person."""
    visit = server.prepare(world)
    return replace(visit, calls=[call for call in visit.calls if not isinstance(call, RefusedCall)])


def replies(world, server, visit, guard):
    """Makes the calls, and then puts the files back as they were."""
    folders = [world.work, world.user]
    for folder in folders:
        shutil.copytree(folder, folder.with_suffix(".before"), symlinks=True)
    run = next(world.files)
    scratch = world.folder / f"tmp-{run}"
    scratch.mkdir()
    env = {**world.env, **QUIET, "TMPDIR": str(scratch), **visit.env}
    client = Client([*guard, server.path, *visit.arguments], scratch.with_suffix(".stderr"), env=env, cwd=world.work)
    world.sessions.append(client)
    client.tools()
    found = []
    for call in visit.calls:
        earlier = "\n".join(map(text_of, found))
        try:
            arguments = call.after(earlier)
        except IndexError:
            pytest.fail(f"no earlier reply has what `{call.tool}` needs: {earlier}")
        found.append(client.reply(client.begin(call.tool, **arguments)))
    client.close()
    for folder in folders:
        folder.rename(folder.with_suffix(f".after-{run}"))
        folder.with_suffix(".before").rename(folder)
    return found


def documented():
    """The rows of the table in the manual, by package."""
    rows = [line.split("|")[1:-1] for line in (ROOT / "docs/servers.md").read_text().splitlines()]
    rows = [[cell.replace("`", "").strip() for cell in row] for row in rows if row and "`" in row[0]]
    assert len({row[0] for row in rows}) == len(rows)
    return {row[0]: dict(zip(["version", "tools", "programs", "result", "preset"], row[1:])) for row in rows}


@pytest.mark.parametrize("server", SERVERS, ids=lambda server: server.package)
def test_ordinary_calls_pass_unchanged(world, server):
    visit = prepared(world, server)
    bare, guarded = (replies(world, server, visit, guard) for guard in ([], [ARGWALL, "run", "--"]))
    refused = [
        (call.arguments, text_of(reply)) for call, reply in zip(visit.calls, guarded) if BLOCKED in text_of(reply)
    ]
    assert not refused, "\n".join(map(str, refused))
    for call, expected, reply in zip(visit.calls, bare, guarded):
        assert call.shows in text_of(reply), call.tool
        assert bool(reply["result"].get("isError")) == isinstance(call, FailingCall), call.tool
        assert re.sub(visit.varies, "", json.dumps(reply)) == re.sub(visit.varies, "", json.dumps(expected))
    records = world.log()
    assert [(record["tool"], record["decision"]) for record in records] == [(c.tool, "allow") for c in visit.calls]
    starts = [start for record in records for start in record["processes"]]
    assert {start["decision"] for start in starts} == ({"allow"} if server.starts else set())
    assert {Path(start["program"]).name for start in starts} >= set(server.starts)
    assert set(documented()[server.package]["tools"].split(", ")) == {call.tool for call in visit.calls}


def failures(world, server, visit, *options):
    """The calls that do not work behind `argwall OPTIONS`, each with its reply."""
    found = replies(world, server, visit, [ARGWALL, *options, "--"])
    texts = zip(visit.calls, map(text_of, found))
    return [(call.tool, text[:400]) for call, text in texts if call.shows not in text or text.startswith(BLOCKED)]


@pytest.mark.parametrize("server", SERVERS, ids=lambda server: server.package)
def test_what_works_under_learn_works_under_its_policy(world, server):
    visit, policy = prepared(world, server), world.folder / "learned.yaml"
    assert failures(world, server, visit, "learn", "--out", policy) == []
    failed = failures(world, server, visit, "run", "--policy", policy)
    assert not failed, "\n".join([*map(str, failed), policy.read_text()])


@pytest.mark.parametrize("server", SERVERS, ids=lambda server: server.package)
def test_the_workspace_preset_does_as_the_manual_says(world, server):
    visit, result = prepared(world, server), "works"
    if documented()[server.package]["preset"] == "needs learn":
        with pytest.raises(AssertionError, match="Permission denied|EACCES"):
            failures(world, server, visit, "run", "--sandbox", "workspace")
        return
    failed = failures(world, server, visit, "run", "--sandbox", "workspace")
    denials = [record for record in world.log("--decision", "block") if "widen" in record["findings"][0]]
    if failed and denials:
        for record in denials:
            world.run("allow", record["id"])
        failed, result = failures(world, server, visit, "run", "--sandbox", "workspace"), "works after allow"
    if failed:
        result = "all but " + ", ".join(dict.fromkeys(tool for tool, _ in failed))
    assert result == documented()[server.package]["preset"], "\n".join(map(str, [*failed, world.sessions[-1].stderr]))


def test_a_variable_of_the_projects_own_works_after_one_allow(world):
    (server,) = (server for server in SERVERS if server.package == "mcp-tools-py")
    visit = server.prepare(world)
    (last,) = (index for index, call in enumerate(visit.calls) if isinstance(call, RefusedCall))
    visit = replace(visit, calls=visit.calls[: last + 1])
    ((_, refusal),) = failures(world, server, visit, "run")
    world.run("allow", world.log("--decision", "block")[-1]["id"])
    assert refusal.startswith(BLOCKED) and failures(world, server, visit, "run") == []


def test_most_of_the_servers_start_processes():
    assert len(SERVERS) >= 30 and sum(bool(server.starts) for server in SERVERS) * 2 >= len(SERVERS)


def test_the_manual_lists_just_these_servers():
    listed = {package: (row["version"], row["programs"]) for package, row in documented().items()}
    assert listed == {server.package: (server.version, ", ".join(server.starts) or "none") for server in SERVERS}


def test_a_callers_make_variable_is_unconfirmed_until_it_is_allowed(world):
    world.write("Makefile", "greet:\n\t@echo hello $(NAME)\n")
    command = [next(server.path for server in SERVERS if "make" in server.starts)]
    assert world.guarded(command).call("make", target="greet", args=["NAME=Ann"]).startswith(BLOCKED)
    (record,) = world.log()
    assert record["findings"][0]["unconfirmed"]
    world.run("allow", record["id"])
    session = world.guarded(command)
    assert "hello Ann" in session.call("make", target="greet", args=["NAME=Ann"])
    assert session.call("make", target="greet", args=["OTHER=Ann"]).startswith(BLOCKED)
    assert "shell-injection" in session.call("make", target="greet", args=[f"NAME=Ann; touch {world.marker}"])
    assert not world.took_marker()


def test_a_make_variable_is_judged_as_its_recipe_quotes_it(world):
    world.write("Makefile", 'bare:\n\t@echo $(X)\nquoted:\n\t@echo "$(X)"\nnested:\n\t@$(MAKE) -s bare\n')
    targets = {name: {"argv": ["make", "-s", name, "X={text}"]} for name in ("bare", "quoted", "nested")}
    session, text = world.guarded(world.toolbox(**targets)), f"a; touch {world.marker}"
    assert session.call("quoted", text=text) == f"{text}\n"
    assert all("shell-injection" in session.call(name, text=text) for name in ("bare", "nested"))
    assert not world.took_marker()
