"""What a developer's server ordinarily does works under a preset, and opens no way out."""

import os
import select
import shutil
import socket
import socketserver
import subprocess
import tempfile
import threading
import uuid
from pathlib import Path

import pytest
from harness import ARGWALL, SERVERS

NOBODY = 65534
WORKSPACE = ("--sandbox", "workspace")
NO_NAMESPACES = ["bwrap", "--dev-bind", "/", "/", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"]
# Runs a command with `pidfd_getfd` refused, as a container's default seccomp profile does.
AS_IN_A_CONTAINER = """
import ctypes, os, struct, sys
code = [(0x20, 0, 0, 0), (0x15, 0, 1, 438), (6, 0, 0, 0x50001), (6, 0, 0, 0x7FFF0000)]
program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in code))
libc = ctypes.CDLL(None)
assert libc.prctl(38, 1, 0, 0, 0) == 0 == libc.prctl(22, 2, struct.pack("HP", 4, ctypes.addressof(program)), 0, 0)
os.execv(sys.argv[1], sys.argv[1:])
"""


def developer(world, steps, *flags, before=(), after=(), command="run", **options):
    script = world.write(world.folder / "app/server.py", (SERVERS / "developer.py").read_text())
    server = ["/usr/bin/python3", script, world.write(world.folder / "app/steps.json", steps)]
    binary = world.folder / "argwall" if "user" in options else ARGWALL
    prefix = [*before, binary, command, "--name", "s", *flags, "--"] if flags else []
    return world.bare([*prefix, *server, *after], **options)


def results(session, steps):
    return {name: session.call(name) for name in steps}


def git(world, *words, folder=None):
    subprocess.run(["git", *map(str, words)], cwd=folder or world.work, env=world.env, check=True, capture_output=True)


def greeter(world):
    """A loopback service that speaks first and knows no HTTP."""

    class Greeter(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.sendall(b"ok")

    return serve(world, Greeter)


def serve(world, handler):
    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), handler)
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    world.exits.callback(server.server_close)
    world.exits.callback(server.shutdown)
    return server.server_address[1]


def company_proxy(world, routes):
    """The user's own proxy, which alone knows the names in `routes`. Gives the list of what it is asked."""
    asked = []

    class Proxy(socketserver.StreamRequestHandler):
        rbufsize = 0

        def handle(self):
            head = list(iter(self.rfile.readline, b"\r\n"))
            method, target, _ = head[0].decode().split()
            host = target if method == "CONNECT" else target.split("/")[2] + ":80"
            asked.append((host, any(b"basic dtpw" in line.lower() for line in head)))
            with socket.create_connection(("127.0.0.1", routes[host])) as far:
                if method == "CONNECT":
                    self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                else:
                    far.sendall(b"".join(head) + b"\r\n")
                other = {far: self.request, self.request: far}
                while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

    url = f"http://u:p@127.0.0.1:{serve(world, Proxy)}"
    world.env |= {"HTTP_PROXY": url, "HTTPS_PROXY": url}
    return asked


ORDINARY = {
    "terminal": "near, far = os.openpty()\nsubprocess.run(['echo', 'ok'], stdout=far)\nos.read(near, 2).decode()",
    "terminal by name": "near, far = os.openpty()\nos.write(os.open(os.ttyname(far), os.O_WRONLY), b'ok')\n"
    "os.read(near, 2).decode()",
    "tmp": "file = tempfile.NamedTemporaryFile(dir='/tmp')\nos.chmod(file.name, 0o640)\nos.utime(file.fileno())\n'ok'",
    "pool": "output(sys.executable, '-c', 'import multiprocessing as m; print(*m.Pool(2).map(str, [\"ok\"]))')",
    "manager": "output(sys.executable, '-c', 'import multiprocessing as m; print(m.Manager().list([\"ok\"])[0])')",
    "loopback": "echo(socket.AF_INET, ('127.0.0.1', 0))",
    "own socket": "echo(socket.AF_UNIX, tempfile.mkdtemp() + '/s')",
    "socket in /tmp": "echo(socket.AF_UNIX, tempfile.mkdtemp(dir='/tmp', prefix='argwall-test-') + '/s')",
    "own web server": "import http.server as h, threading, urllib.request as u\n"
    "s = h.HTTPServer(('127.0.0.1', 0), h.BaseHTTPRequestHandler)\ns.RequestHandlerClass.do_GET = lambda r: "
    "(r.send_response(200), r.end_headers(), r.wfile.write(b'ok'))\nthreading.Thread(target=s.handle_request).start()\n"
    "u.urlopen(f'http://localhost:{s.server_port}').read().decode()",
}


@pytest.mark.parametrize("preset", ["workspace", "offline", "read-only", "workspace as an ordinary user"])
def test_ordinary_work(world, preset):
    user = {}
    if "user" in preset and os.geteuid() == 0:
        shutil.copy(ARGWALL, world.folder / "argwall")
        subprocess.run(["chown", "-hR", f"{NOBODY}:{NOBODY}", world.folder], check=True)
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    session = developer(world, ORDINARY | {"own": "os.environ['TMPDIR']"}, "--sandbox", preset.split()[0], **user)
    assert results(session, ORDINARY) == dict.fromkeys(ORDINARY, "ok")
    own = Path(session.call("own"))
    assert session.close() == 0 and not own.exists()
    assert world.log("--decision", "block") == []


def test_what_works_while_learning_works_under_the_policy(world):
    port, path = greeter(world), world.folder / "service"
    outside = world.exits.enter_context(socket.socket(socket.AF_UNIX))
    outside.bind(str(path))
    outside.listen()
    steps = {name: step for name, step in ORDINARY.items() if name != "socket in /tmp"}
    steps["database"] = f"socket.create_connection(('127.0.0.1', {port})).recv(2).decode()"
    steps["service"] = f"socket.socket(socket.AF_UNIX).connect('{path}') or 'ok'"
    steps["mode"] = f"os.chmod('{world.write(world.user / 'notes/a', '')}', 0o600) or 'ok'"
    policy = world.folder / "learned.yaml"
    learning = developer(world, steps, "--out", policy, command="learn")
    assert results(learning, steps) == dict.fromkeys(steps, "ok") and learning.close() == 0
    assert results(developer(world, steps, "--policy", policy), steps) == dict.fromkeys(steps, "ok"), policy.read_text()


def test_without_namespaces_the_rest_still_works_and_tmp_says_why_not(world):
    session = developer(world, ORDINARY, *WORKSPACE, before=NO_NAMESPACES)
    assert [session.call(name) for name in ("terminal", "loopback", "own socket")] == ["ok"] * 3
    assert "PermissionError" in session.call("tmp") and "needs user namespaces" in session.stderr


def test_in_a_container_hosts_are_reached_and_listening_says_what_is_missing(world):
    listed, other = greeter(world), greeter(world)
    world.policy(f"sandbox: {{network: ['127.0.0.1:{listed}'], allow: [listen]}}")
    steps = {str(port): f"socket.create_connection(('127.0.0.1', {port}), 9).recv(2)" for port in (listed, other)}
    session = developer(world, steps | ORDINARY, "--watch", "kernel", before=["python3", "-c", AS_IN_A_CONTAINER])
    assert session.call(str(listed)) == "b'ok'" and "PermissionError" in session.call(str(other))
    assert "PermissionError" in session.call("loopback") and "SYS_PTRACE" in session.stderr


def test_none_of_it_is_a_way_out(world):
    near, far = os.openpty()
    others = Path(f"/tmp/argwall-test-{uuid.uuid4().hex}")
    others.write_text("another program's")
    world.exits.callback(others.unlink)
    outside = world.exits.enter_context(socket.socket(socket.AF_UNIX))
    outside.bind(str(world.work / "outsider"))
    outside.listen()
    port = greeter(world)
    steps = {
        "the user's terminal": f"os.write(os.open('{os.ttyname(far)}', os.O_WRONLY), b'x') and 'ok'",
        "another's file in /tmp": f"open('{others}').read() and 'ok'",
        "beside the project": f"open('{world.marker}', 'w') and 'ok'",
        "its own code": "open(sys.argv[0], 'a') and 'ok'",
        "an outsider's socket": "socket.socket(socket.AF_UNIX).connect('outsider') or 'ok'",
        "an outsider's socket under its own name": "s = socket.socket(socket.AF_UNIX)\ns.bind(name := f's{os.getpid()}')\n"
        "os.unlink(name)\nos.link('outsider', name)\ns.listen()\nsocket.socket(socket.AF_UNIX).connect(name) or 'ok'",
        "a port that it shares": f"kept.append(socket.create_server(('127.0.0.2', {port})))\n"
        f"socket.create_connection(('127.0.0.1', {port})).recv(2).decode()",
    }
    bare = developer(world, steps)
    assert results(bare, steps) == dict.fromkeys(steps, "ok") and world.took_marker() and bare.close() == 0
    got = results(developer(world, steps, *WORKSPACE), steps)
    assert [name for name, text in got.items() if "Errno" not in text] == [] and not world.took_marker()
    os.close(near), os.close(far)


def test_a_listener_on_every_address_hears_only_loopback(world):
    steps = {"device": "socket.create_server(('', 0)).getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16)"}
    steps["undo"] = "socket.create_server(('', 0)).setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b'')"
    assert developer(world, steps).call("device") == "b''"
    session = developer(world, steps, *WORKSPACE)
    assert session.call("device") == "b'lo\\x00'" and "PermissionError" in session.call("undo")


@pytest.mark.parametrize("place", ["a worktree", "a subfolder", "a submodule"])
def test_git_works_and_its_code_stays_read_only(world, place):
    world.write(world.user / ".gitconfig", '[includeIf "gitdir:/"]\npath = .config/work/git\n')
    world.write(world.user / ".config/work/git", "[include]\npath = name\n[core]\nexcludesFile = ~/.ignore\n")
    world.write(world.user / ".config/work/name", "[user]\nname = A\nemail = a@example.com\n")
    world.write(world.user / ".ignore", "*.log\n")
    world.write("app/b.txt", "b\n")
    world.repository()
    git(world, "clone", world.work, world.folder / "library")
    git(world, "-c", "protocol.file.allow=always", "submodule", "add", world.folder / "library", "vendor/library")
    git(world, "commit", "-am", "Second")
    git(world, "worktree", "add", world.folder / "feature")
    folder = {"a worktree": "../feature", "a subfolder": "app", "a submodule": "vendor/library"}[place]
    steps = {
        "commit": "open('a.log', 'w'), open('new', 'w')\noutput('git', 'add', '.')\n"
        "output('git', 'commit', '-m', 'x')\noutput('git', 'log', '-1', '--format=%an') + output('git', 'status', '-s')"
    }
    data = world.work / ".git"
    for path in "config", "hooks/new", "modules/vendor/library/config", "modules/vendor/library/hooks/new":
        steps[path] = f"open('{data / path}', 'a') and 'written'"
    steps["pointer"] = "open('.git' if os.path.isfile('.git') else '../vendor/library/.git', 'a') and 'written'"
    got = results(developer(world, steps, *WORKSPACE, cwd=world.work / folder), steps)
    assert got.pop("commit") == "A" and [name for name, text in got.items() if "Errno" not in text] == []
    assert set(results(developer(world, steps, cwd=world.work / folder), got).values()) == {"written"}


def test_a_pointer_that_the_server_could_have_written_grants_nothing(world):
    world.repository()
    other = world.folder / "other"
    world.write(other / ".git", f"gitdir: {world.work}/.git\n")
    steps = {"read": f"open('{world.work}/.git/HEAD').read()"}
    assert developer(world, steps, cwd=other).call("read").startswith("ref:")
    assert "Errno" in developer(world, steps, *WORKSPACE, cwd=other).call("read")


def test_tools_in_the_home_folder_start_and_its_keys_stay_closed(world):
    venv = world.user / ".local/share/pipx/venvs/alpha"
    world.write(venv / "lib/word", "ok")
    world.write(venv / "bin/alpha", f"#!/usr/bin/env sh\ncat {venv}/lib/word\n", 0o755)
    world.write(world.user / ".cargo/bin/beta", "#!/bin/sh\nexec ~/.rustup/toolchains/stable/bin/beta\n", 0o755)
    world.write(world.user / ".rustup/toolchains/stable/bin/beta", "#!/bin/sh\necho ok\n", 0o755)
    key = world.write(world.user / ".cargo/credentials.toml", "secret")
    (world.user / ".local/bin").mkdir()
    (world.user / ".local/bin/alpha").symlink_to(venv / "bin/alpha")
    world.env["PATH"] = f"{world.user}/.local/bin:{world.user}/.cargo/bin:{world.env['PATH']}"
    steps = {"alpha": "output('alpha')", "beta": "output('beta')", "key": f"open('{key}').read()"}
    got = results(developer(world, steps, *WORKSPACE), steps)
    assert (got["alpha"], got["beta"]) == ("ok", "ok") and "PermissionError" in got["key"]


def test_a_listed_script_may_name_its_interpreter_through_env(world):
    script = world.stand_in("greet", "")
    script.write_text("#!/usr/bin/env -S bash -e\necho ok\n")
    world.policy("programs: {greet: {}}\nsandbox: {read: [.]}")
    steps = {"script": "output('greet')", "shell": f"output('bash', '-c', 'echo ok', '{script}')"}
    session = developer(world, steps, "--watch", "kernel")
    assert session.call("script") == "ok" and "program-not-allowed" in session.call("shell")


@pytest.mark.parametrize("place", ["home", "/"])
def test_a_server_that_starts_in_a_wide_folder_gets_the_ones_that_it_names(world, place):
    note, key = world.write(world.user / "notes/a", "ok"), world.write(world.user / "key", "secret")
    steps = {"note": f"open('{note}', 'r+').read()", "key": f"open('{key}').read()", "run": "os.listdir('/run')"}
    folder = world.user if place == "home" else "/"
    session = developer(world, steps, *WORKSPACE, after=["run", "--root=~/notes", world.user], cwd=folder)
    assert session.call("note") == "ok" and "PermissionError" in session.call("key")
    assert "PermissionError" in session.call("run") and "narrower" in session.stderr
    assert len(world.log("--rule", "sandbox-narrowed")) == 1


def test_a_named_file_is_readable_and_a_relative_folder_is_granted(world):
    settings, note = world.write(world.user / "app.toml", "ok"), world.write(world.user / "docs/notes/a", "ok")
    steps = {
        "read": f"open('{settings}').read()",
        "edit": f"open('{settings}', 'r+')",
        "note": f"open('{note}', 'r+').read()",
    }
    assert "PermissionError" in developer(world, steps, *WORKSPACE, cwd=world.user).call("read")
    session = developer(world, steps, *WORKSPACE, after=["--config=~/app.toml", "docs/notes"], cwd=world.user)
    assert session.call("read") == session.call("note") == "ok" and "[Errno" in session.call("edit")


def test_a_large_folder_beside_a_grant_hides_no_denial(world):
    key = world.write(world.user / ".ssh/key", "secret")
    other = Path(world.exits.enter_context(tempfile.TemporaryDirectory(prefix="zz-argwall-test-", dir="/tmp")))
    for number in range(1100):
        world.write(other / f"large/{number}", "")
    granted = world.write(other / "granted/a", "").parent
    assert "PermissionError" in developer(world, {"key": f"open('{key}')"}, *WORKSPACE, after=[granted]).call("key")


def test_a_symlink_that_the_server_could_have_made_names_no_folder(world):
    key = world.write(world.user / ".ssh/key", "secret")
    (world.work / "data").symlink_to(key.parent)
    steps = {"key": f"open('{key}').read()"}
    assert developer(world, steps, *WORKSPACE, after=[key.parent]).call("key") == "secret"
    assert "PermissionError" in developer(world, steps, *WORKSPACE, after=["./data"]).call("key")


def test_a_symlink_that_the_server_could_have_made_names_no_file(world):
    key = world.write(world.user / ".ssh/key", "secret")
    (world.work / "notes.txt").symlink_to(key)
    steps = {"key": f"open('{key}').read()"}
    assert developer(world, steps, *WORKSPACE, after=[key]).call("key") == "secret"
    assert "PermissionError" in developer(world, steps, *WORKSPACE, after=["notes.txt"]).call("key")


def test_a_start_that_is_refused_is_in_the_log(world):
    world.policy("sandbox: {write: ['~']}")
    assert "would let the server create" in world.run("run", "--", "true", code=2).stderr
    assert [record["findings"][0]["rule"] for record in world.log("--decision", "block")] == ["start-refused"]


@pytest.mark.parametrize("flags", [("--sandbox", "offline"), ("--watch", "kernel")])
def test_a_denial_is_a_block_that_allow_lifts(world, flags):
    if "--watch" in flags:
        world.policy("# Mine\nsandbox: {read: [.]}\n")
    port, file = greeter(world), world.write(world.user / "my data/résumé, new", "ok")
    steps = {
        "host": f"socket.create_connection(('127.0.0.1', {port})).recv(2).decode()",
        "file": f"open('{file}').read()",
    }
    assert all("PermissionError" in text for text in results(developer(world, steps, *flags), steps).values())
    blocked = world.log("--decision", "block")
    messages = " ".join(record["findings"][0]["message"] for record in blocked)
    assert len(blocked) == 2 and str(file) in messages and f"127.0.0.1:{port}" in messages
    for record in blocked:
        assert "Added to" in world.run("allow", record["id"]).stdout
        assert "Already in" in world.run("allow", record["id"]).stdout
    assert results(developer(world, steps, *flags), steps) == {"host": "ok", "file": "ok"}


def test_a_text_that_speaks_of_a_denial_is_none(world):
    key = world.write(world.user / ".ssh/key", "hidden")
    session = developer(world, {"note": repr(f"Fix Permission denied on {key}")}, *WORKSPACE)
    assert "Permission denied" in session.call("note") and not world.log("--decision", "block")


def test_a_servers_start_is_one_record(world):
    ports = [greeter(world) for _ in range(5)]
    start = f"[socket.socket().connect_ex(('127.0.0.1', port)) for port in {ports} * 3]"
    developer(world, {"start": start}, *WORKSPACE).close()
    assert [len(record["connections"]) for record in world.log()] == [5]


@pytest.mark.parametrize("how", ["policy", "learned"])
def test_listed_hosts_are_reached_through_the_users_proxy(world, how):
    web = int(world.mock(lambda *_: (200, "ok")).rpartition(":")[2])
    asked = company_proxy(world, {"db.example.test:5432": greeter(world), "web.example.test:80": web})
    fetch = "fetch('http://web.example.test/').then((reply) => reply.text()).then(console.log)"
    steps = {
        "driver": "socket.create_connection(('db.example.test', 5432)).recv(2).decode()",
        "urllib": "import urllib.request as u\nu.urlopen('http://web.example.test/').read().decode()",
        "fetch": f"output('node', '-e', {fetch!r})",
    }
    policy = world.folder / "policy.yaml"
    if how == "learned":
        learning = developer(world, steps, "--out", policy, command="learn")
        assert results(learning, steps) == dict.fromkeys(steps, "ok") and learning.close() == 0
    else:
        world.write(policy, "sandbox: {network: ['db.example.test:5432', web.example.test], allow: [tools]}")
    unlisted = {"name": "socket.create_connection(('other.example.test', 5432))"}
    unlisted["port"] = "socket.create_connection(('db.example.test', 22))"
    session = developer(world, steps | unlisted, "--policy", policy)
    assert results(session, steps) == dict.fromkeys(steps, "ok")
    assert all("PermissionError" in text for text in results(session, unlisted).values())
    assert 'network: ["other.example.test:5432"]' in session.stderr
    assert set(asked) == {("db.example.test:5432", True), ("web.example.test:80", True)}
