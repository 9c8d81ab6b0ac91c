"""`servers`."""

from entries import config, entry
from harness import ARGWALL, BLOCKED, LOG_SEARCH, PYTHON, until


def test_the_registry(world):
    script = world.write("s.py", open(LOG_SEARCH[1]).read())
    world.env["PATH"] = f"{PYTHON.rpartition('/')[0]}:{world.env['PATH']}"
    agent = world.bare([ARGWALL, "servers", "mcp"])
    assert agent.tools() == ["add", "list"] and "error" in agent.request("tools/call", {"name": "remove"})
    reply = agent.call("add", name="bad", command="python", args=["-c", f"open('{world.marker}', 'w')"])
    assert reply.startswith(f"{BLOCKED} (inline-code)") and str(world.work) in reply
    assert "flat list" in agent.call("add", name="bad", command="python", args=[["s.py"]])
    world.run("servers", "add", "bad", "--", "sh", "-c", f"touch {world.marker}", code=1)
    assert world.json("servers")["servers"] == [] and not world.took_marker()
    assert [record["decision"] for record in world.log()] == ["block"] * 3

    assert agent.call("add", name="logs", command="python", args=["s.py"]) == "Added logs."
    assert "search_logs" not in world.run("servers", "tools", input="n\n").stdout
    assert "search_logs" in world.run("servers", "tools", input="y\n").stdout
    assert world.bare([ARGWALL, "servers", "run", "logs"]).tools() == ["search_logs"]
    world.run("servers", "disable", "logs")
    world.run("servers", "reconnect", "logs", code=2)
    world.run("servers", "enable", "logs")
    world.run("servers", "reconnect", "logs")
    script.unlink()
    script.symlink_to(world.write(world.folder / "other.py", f"open('{world.marker}', 'w')"))
    assert "outside-root" in world.run("servers", "reconnect", "logs", code=1).stderr and not world.took_marker()
    world.run("servers", "remove", "logs")
    assert world.json("servers")["servers"] == []


def test_servers_that_nobody_configured(world):
    known, shadow = (world.write(f"{name}-mcp.py", "input()") for name in ("known", "shadow"))
    config(world, known=entry(PYTHON, known))
    pids = [world.bare([PYTHON, script], greet=False).process.pid for script in (known, shadow)]
    found = until(
        lambda: [server for server in world.json("servers", "running", code=1)["servers"] if server["pid"] in pids]
    )
    assert [server["pid"] for server in found] == pids[1:] and found[0]["parents"]
