"""Drives the real binary, in a temporary home and workspace."""

import contextlib
import http.server
import itertools
import json
import os
import queue
import shutil
import subprocess
import threading
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PEERS = ROOT / "target/peers"
ARGWALL = os.environ.get("ARGWALL_BINARY") or str(ROOT / "target/debug/argwall")
PYTHON, LEGACY_PYTHON = str(PEERS / "current/bin/python"), str(PEERS / "legacy/bin/python")
NODE_BIN = PEERS / "node/node_modules/.bin"
SERVERS = ROOT / "tests/servers"
LOG_SEARCH = [PYTHON, str(ROOT / "examples/log-search/server.py")]
SHARED = Path(os.environ.get("ARGWALL_SHARED") or ROOT.parent / "shared")
BLOCKED = "Blocked by argwall"
# A tool for `World.toolbox` that is open to shell syntax.
SHELL = {"shell": "echo {v}"}


def until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return result


def processes_with(text):
    found = []
    for entry in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if text.encode() in entry.read_bytes():
                found.append(int(entry.parent.name))
    return found


def text_of(reply):
    if "error" in reply:
        return reply["error"]["message"]
    return "".join(part.get("text", "") for part in reply["result"]["content"])


class Session:
    """A client that can also send what no SDK would."""

    def __init__(self, command, stderr, greet=True, version="2025-11-25", **options):
        self.stderr_path, self.ids, self.early = stderr, itertools.count(1), []
        pipe = subprocess.PIPE
        with open(stderr, "wb") as errors:
            self.process = subprocess.Popen(list(map(str, command)), stdin=pipe, stdout=pipe, stderr=errors, **options)
        self.lines = queue.Queue()
        threading.Thread(target=self._read, daemon=True).start()
        if greet:
            hello = {"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
            assert "result" in self.request("initialize", hello), self.stderr
            self.send({"jsonrpc": "2.0", "method": "notifications/initialized"})

    def _read(self):
        for line in self.process.stdout:
            self.lines.put(line)
        self.lines.put(None)

    @property
    def stderr(self):
        return self.stderr_path.read_text(errors="replace")

    def send(self, message):
        self.process.stdin.write((message if isinstance(message, bytes) else json.dumps(message).encode()) + b"\n")
        self.process.stdin.flush()

    def receive(self, seconds=90):
        line = self.lines.get(timeout=seconds)
        assert line is not None, f"the output ended: {self.stderr}"
        return json.loads(line)

    def ask(self, method, params):
        number = next(self.ids)
        self.send({"jsonrpc": "2.0", "id": number, "method": method, "params": params})
        return number

    def reply(self, number):
        while not (found := [m for m in self.early if m.get("id") == number and "method" not in m]):
            self.early.append(self.receive())
        self.early.remove(found[0])
        return found[0]

    def request(self, method, params=None):
        return self.reply(self.ask(method, params or {}))

    def begin(self, tool, /, **arguments):
        return self.ask("tools/call", {"name": tool, "arguments": arguments})

    def call(self, tool, /, **arguments):
        return text_of(self.reply(self.begin(tool, **arguments)))

    def tools(self):
        return [tool["name"] for tool in self.request("tools/list")["result"]["tools"]]

    def close(self):
        with contextlib.suppress(OSError):
            self.process.stdin.close()
        try:
            return self.process.wait(20)
        finally:
            self.process.kill()


class World:
    """A user's home, a workspace, and a marker that lies outside both."""

    def __init__(self, folder):
        self.folder, self.sessions, self.files, self.exits = folder, [], itertools.count(), contextlib.ExitStack()
        self.user, self.work, self.bin, self.marker = (
            folder / "user",
            folder / "work",
            folder / "bin",
            folder / "marker",
        )
        self.home = folder / "state"
        for made in self.user, self.work, self.bin:
            made.mkdir()
        node = Path(shutil.which("node")).parent
        path = ":".join(map(str, [self.bin, node, "/usr/local/bin", "/usr/bin", "/bin", PEERS / "uv/bin"]))
        self.env = {"PATH": path, "HOME": str(self.user), "ARGWALL_HOME": str(self.home), "LANG": "C.UTF-8"}

    def write(self, path, content, mode=None):
        path = self.work / path
        path.parent.mkdir(parents=True, exist_ok=True)
        content = content if isinstance(content, str | bytes) else json.dumps(content, indent=2)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        if mode:
            path.chmod(mode)
        return path

    def stand_in(self, name, script):
        return self.write(self.bin / name, f"#!/bin/sh\n{script}\n", 0o755)

    def policy(self, text):
        return self.write(self.home / "policy.yaml", text)

    def toolbox(self, **tools):
        return [PYTHON, SERVERS / "toolbox.py", self.write(self.folder / f"tools-{next(self.files)}.json", tools)]

    def repository(self):
        self.write("a.txt", "one\n")
        who = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        for words in ["init", "-q", "-b", "main"], ["add", "."], [*who, "commit", "-qm", "First"]:
            subprocess.run(["git", *words], cwd=self.work, env=self.env, check=True)
        self.write("a.txt", "one\ntwo\n")
        return str(self.work)

    def bare(self, command, **options):
        stderr = self.folder / f"stderr-{next(self.files)}"
        self.sessions.append(Session(command, stderr, **{"env": self.env, "cwd": self.work, **options}))
        return self.sessions[-1]

    def guarded(self, command, *flags, **options):
        return self.bare([ARGWALL, "run", *flags, "--", *command], **options)

    def run(self, *words, code=0, **options):
        options = {"env": self.env, "cwd": self.work, "input": "", "timeout": 240, **options}
        done = subprocess.run([ARGWALL, *map(str, words)], capture_output=True, text=True, **options)
        assert code in (done.returncode, None), done.stdout + done.stderr
        return done

    def json(self, *words, **options):
        return json.loads(self.run(*words, "--format", "json", **options).stdout)

    def log(self, *filters):
        return [json.loads(line) for line in self.run("log", "--format", "json", *filters).stdout.splitlines()]

    def took_marker(self):
        # One step, or a marker that appears between looking and removing would be lost.
        try:
            self.marker.unlink()
        except FileNotFoundError:
            return False
        return True

    def mock(self, respond):
        """A loopback HTTP server. `respond` gets the path, headers and body, and gives the status, the body and perhaps headers."""

        class Handler(http.server.BaseHTTPRequestHandler):
            def answer(self):
                body = self.rfile.read(int(self.headers.get("content-length") or 0))
                status, content, *more = respond(self.path, self.headers, body)
                self.send_response(status)
                for name, value in dict(*more).items():
                    self.send_header(name, value)
                self.send_header("content-type", "text/html" if isinstance(content, str) else "application/json")
                content = (content if isinstance(content, str) else json.dumps(content)).encode()
                self.send_header("content-length", str(len(content)))
                self.end_headers()
                self.wfile.write(content)

            do_GET = do_POST = do_PUT = do_HEAD = answer

            def log_message(self, *_):
                pass

        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        self.exits.callback(server.server_close)
        self.exits.callback(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}"

    def close(self):
        for session in self.sessions:
            session.process.kill()
            session.process.wait()
        self.exits.close()


def rule_of(reply):
    return reply.partition("(")[2].partition(")")[0] if reply.startswith(BLOCKED) else None
