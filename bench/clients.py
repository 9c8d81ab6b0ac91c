"""The clients and clocks that the benchmarks share."""

import http.client
import json
import os
import signal
import socket
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PEERS = ROOT / "target/peers"
ARGWALL = str(ROOT / "target/release/argwall")
SERVER = [str(PEERS / "current/bin/python"), "-S", str(ROOT / "bench/echo_server.py")]
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}


def timed(action: Callable[[], object], times: int) -> float:
    """The median, in milliseconds."""
    taken = []
    for _ in range(times):
        began = time.perf_counter()
        action()
        taken.append(time.perf_counter() - began)
    return statistics.median(taken) * 1000


def run(*words: object, times: int = 1, allowed: tuple[int, ...] = (0, 1)) -> float:
    def once() -> None:
        done = subprocess.run(list(map(str, words)), stdin=subprocess.DEVNULL, capture_output=True)
        assert done.returncode in allowed, done.stderr.decode()

    return timed(once, times)


def resident(pid: int) -> float:
    """MiB of a process and its descendants, the echo server aside."""
    if Path(f"/proc/{pid}/cmdline").read_text().split("\0")[: len(SERVER)] == SERVER:
        return 0
    children = [
        int(child) for task in Path(f"/proc/{pid}/task").iterdir() for child in (task / "children").read_text().split()
    ]
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4096 / 2**20 + sum(map(resident, children))


class Client:
    """Over stdio or, given a port, over Streamable HTTP."""

    def __init__(self, command: list[str], port: int = 0, path: str = "/mcp") -> None:
        pipe, silent = subprocess.PIPE, subprocess.DEVNULL
        self.process = subprocess.Popen(
            command, stdin=pipe, stdout=silent if port else pipe, stderr=silent, start_new_session=True
        )
        self.port, self.path = port, path
        for _ in range(600 if port else 0):
            with socket.socket() as knock:
                if knock.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        self.connect()

    def connect(self) -> None:
        self.number, self.connection = 0, http.client.HTTPConnection("127.0.0.1", self.port)
        self.headers = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
        self.request("initialize", HELLO)
        self.exchange({"method": "notifications/initialized"})

    def exchange(self, message: dict[str, Any]) -> Any:
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        if self.port:
            self.connection.request("POST", self.path, body, self.headers)
            response = self.connection.getresponse()
            if session := response.getheader("mcp-session-id"):
                self.headers["mcp-session-id"] = session
            text = response.read()
            return json.loads(text[text.index(b"{") :]) if "id" in message else None
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(body + b"\n")
        self.process.stdin.flush()
        return next(m for m in map(json.loads, self.process.stdout) if "method" not in m) if "id" in message else None

    def request(self, method: str, params: dict[str, Any]) -> Any:
        self.number += 1
        return self.exchange({"id": self.number, "method": method, "params": params})["result"]

    def call(self, tool: str, **arguments: object) -> str:
        result = self.request("tools/call", {"name": tool, "arguments": arguments})
        assert not result.get("isError"), result
        return str(result["content"][0]["text"])

    def close(self) -> None:
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
