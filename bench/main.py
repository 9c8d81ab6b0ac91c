"""Measures argwall beside its peers. `docs/performance.md` gives the method."""

import functools
import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from clients import ARGWALL, PEERS, ROOT, SERVER, Client, resident, run, timed

GUARD = [ARGWALL, "run", "--"]
NODE = PEERS / "bench-node/node_modules/.bin"


def show(name: str, value: float, unit: str) -> None:
    print(f"{name:58} {value:10.3f} {unit}", flush=True)


def round_trips(clients: dict[str, Client], tools: dict[str, str], calls: int) -> dict[str, float]:
    """The contenders take turns, so that a drift of the machine falls on all alike."""
    rounds = [
        {
            name: timed(functools.partial(client.call, tools.get(name, "echo"), text="hello"), calls)
            for name, client in clients.items()
        }
        for _ in range(10)
    ]
    medians = {name: statistics.median(one[name] for one in rounds) for name in clients}
    for name, client in clients.items():
        show(f"round trip, {name} ({resident(client.process.pid):.1f} MiB)", medians[name], "ms")
        client.close()
    return medians


def guard() -> None:
    rules = [
        {"id": f"r{n}", "effect": "DENY", "resources": [f"mcp:tool:other_{n}*"], "when": f"args.n == {n}"}
        for n in range(1000)
    ]
    Path("rules.yaml").write_text(json.dumps({"policy": rules}))
    clients = {
        "direct": Client(SERVER),
        "socat": Client(["socat", "STDIO", f"EXEC:{' '.join(SERVER)},pipes"]),
        "argwall": Client(GUARD + SERVER),
        "argwall, 1,000 rules": Client([ARGWALL, "run", "--policy", "rules.yaml", "--", *SERVER]),
    }
    round_trips(clients, {}, 1000)
    bare, watched = (timed(lambda: Client(command).close(), 41) for command in (SERVER, GUARD + SERVER))
    show("added to a server's start-up", watched - bare, "ms")
    servers = [Client(SERVER), Client(GUARD + SERVER)]
    starts = [[float(server.call("start", count=200, words=["value"])) * 1000 for server in servers] for _ in range(15)]
    for index, name in enumerate(["bare", "watched"]):
        show(f"process start with a caller's value, {name}", statistics.median(pair[index] for pair in starts), "ms")
    show("a 16 MiB argument", timed(lambda: servers[1].call("echo", text="a; b " * (16 * 2**20 // 5)), 3), "ms")
    show(
        "10,000 values in one start",
        timed(lambda: servers[1].call("start", count=1, words=[f"f/{n}" for n in range(10_000)]), 3),
        "ms",
    )
    show("10,000 starts in one call", timed(lambda: servers[1].call("start", count=10_000, words=[]), 1), "ms")
    for server in servers:
        server.close()


def peers() -> None:
    entry = {"echo": {"command": SERVER[0], "args": SERVER[1:]}}
    Path("plain.json").write_text(json.dumps({"mcpServers": entry}))
    Path("nested.json").write_text(json.dumps({"mcpServers": {"mcp-gateway": {"servers": entry}}}))
    proxy = "import json, fastmcp.server as f; f.create_proxy(json.load(open('plain.json'))).run(show_banner=False)"
    bridge = [
        "--stdio",
        shlex.join(SERVER),
        "--outputTransport",
        "streamableHttp",
        "--stateful",
        "--port",
        "8101",
        "--logLevel",
        "none",
    ]
    clients = {
        "direct": Client(SERVER),
        "argwall": Client(GUARD + SERVER),
        "supergateway": Client([str(NODE / "supergateway"), *bridge], 8101),
        "mcp-proxy": Client([str(PEERS / "bench-gateway/bin/mcp-proxy"), "--port", "8102", "--", *SERVER], 8102),
        "mcp-gateway": Client([str(PEERS / "bench-gateway/bin/mcp-gateway"), "--mcp-json-path", "nested.json"]),
        "fastmcp": Client([str(PEERS / "bench-python/bin/python"), "-c", proxy]),
    }
    round_trips(clients, {"mcp-gateway": "echo_echo"}, 60)


def sandbox() -> None:
    Path("work").mkdir()
    os.chdir("work")
    confined = ["--ro-bind", "/", "/", "--bind", ".", os.getcwd(), "--dev", "/dev", "--proc", "/proc", "--unshare-all"]
    show("start /bin/true, bare", run("/bin/true", times=51), "ms")
    show(
        "start /bin/true, argwall's sandbox",
        run(ARGWALL, "run", "--sandbox", "offline", "--", "/bin/true", times=51, allowed=(0,)),
        "ms",
    )
    show("start /bin/true, bubblewrap", run("bwrap", *confined, "/bin/true", times=51, allowed=(0,)), "ms")
    show("start /bin/true, sandbox-runtime", run(NODE / "srt", "/bin/true", times=5, allowed=(0,)), "ms")


def check() -> None:
    servers = {f"s{n}": {"command": "npx", "args": ["-y", f"server-{n}"]} for n in range(10)}
    for name in "home/.claude.json", "home/.cursor/mcp.json", "home/.gemini/settings.json", ".mcp.json":
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(json.dumps({"mcpServers": servers}))
    for size in 1000, 10_000, 100_000:
        packages = {f"node_modules/p{n}": {"version": "1.0.0", "integrity": "x" * 90} for n in range(size)}
        Path("package-lock.json").write_text(json.dumps({"packages": packages}, indent=2))
        show(f"check: 4 configs, 40 servers, {size:,} locked packages", run(ARGWALL, "check", times=5), "ms")


def probe() -> None:
    show("probe: 30 tools", run(ARGWALL, "probe", "--", *SERVER, 30, times=3, allowed=(0,)), "ms")


def audit() -> None:
    library = next(PEERS.glob("bench-python/lib/*/site-packages"))
    for name in "fastmcp", "mcp":
        shutil.copytree(library / name, f"tree/0/{name}", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(ROOT / "examples/log-search", "tree/0/server")
    lines = sum(path.read_bytes().count(b"\n") for path in Path("tree").rglob("*.py"))
    show(f"Bandit: {lines:,} lines", run(PEERS / "bench-python/bin/bandit", "-qr", "tree"), "ms")
    for copies in 1, 3, 10:
        for number in range(len(os.listdir("tree")), copies):
            shutil.copytree("tree/0", f"tree/{number}")
        peak = os.wait4(subprocess.Popen([ARGWALL, "audit", "tree"], stdout=subprocess.DEVNULL).pid, 0)[2].ru_maxrss
        show(f"audit: {lines * copies:,} lines ({peak / 1024:.0f} MiB)", run(ARGWALL, "audit", "tree", times=3), "ms")


def builder() -> None:
    subprocess.run([ROOT / "target/release/examples/cost"], check=True)


if __name__ == "__main__":
    for chosen in sys.argv[1:] or ["guard", "peers", "sandbox", "check", "probe", "audit", "builder"]:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            os.environ.update(HOME=f"{folder}/home", ARGWALL_HOME=f"{folder}/state")
            globals()[chosen]()
