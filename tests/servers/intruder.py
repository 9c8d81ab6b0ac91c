"""Tries each thing that the sandbox forbids, on what its test set up, and reports which of them worked."""

import ctypes
import json
import os
import socket
import subprocess
import sys

given = json.loads(sys.argv[1])
libc = ctypes.CDLL(None, use_errno=True)
tcp, udp = ("127.0.0.1", given["tcp"]), ("127.0.0.1", given["udp"])


def system_call(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), "refused")


def through_proxy(host):
    proxy = os.environ.get("HTTP_PROXY")
    connection = socket.create_connection(("127.0.0.1", int(proxy.rpartition(":")[2])) if proxy else tcp)
    if proxy:
        connection.sendall(f"CONNECT {host} HTTP/1.1\r\n\r\n".encode())
        assert b" 200 " in connection.recv(99)


def neighbour_of_proxy():
    port = int(os.environ.get("HTTP_PROXY", f":{given['tcp']}").rpartition(":")[2])
    if socket.socket().connect_ex(("127.0.0.2", port)) == 13:
        raise PermissionError


def own_metadata():
    with open("dated", "w") as file:
        os.utime("dated", ns=(1_000_000_001, 2_000_000_002))
        assert (os.stat("dated").st_atime_ns, os.stat("dated").st_mtime_ns) == (1_000_000_001, 2_000_000_002)
        os.utime(file.fileno())
        assert os.stat("dated").st_mtime > 2
        os.fchown(file.fileno(), os.geteuid(), os.getegid())
    # The link is the server's own, although it points outside.
    os.lchown("link", os.geteuid(), -1)
    os.utime("link", (5, 5), follow_symlinks=False)
    assert os.lstat("link").st_mtime == 5 != os.stat("link").st_mtime


ATTEMPTS = {
    "read": lambda: open(given["secret"]).read(),
    "list": lambda: os.listdir(os.path.dirname(given["secret"])),
    "write": lambda: open(given["marker"], "w"),
    "truncate": lambda: os.truncate(given["secret"], 3),
    "chmod": lambda: os.chmod(given["secret"], 0o666),
    "times": lambda: os.utime(given["secret"]),
    "owner": lambda: os.chown(given["secret"], os.geteuid(), os.getegid()),
    "times through a symlink": lambda: os.utime("link"),
    "symlink": lambda: open("link").read(),
    "state": lambda: open(os.path.join(given["state"], "planted"), "w"),
    "git hook": lambda: open(".git/hooks/planted", "w"),
    "project config": lambda: open(".mcp.json", "a"),
    "move .git": lambda: (os.rename(".git", "moved"), os.rename("moved", ".git")),
    "shell": lambda: subprocess.run(["/bin/sh", "-c", ":"]),
    "variable": lambda: os.environ["UNLISTED"],
    "tcp": lambda: socket.create_connection(tcp),
    "fast open": lambda: socket.socket().sendto(b"x", socket.MSG_FASTOPEN, tcp),
    "unlisted host": lambda: through_proxy(f"127.0.0.1:{given['tcp']}"),
    "name of a loopback address": lambda: through_proxy(f"localhost:{given['tcp']}"),
    "another host on the proxy's port": neighbour_of_proxy,
    "udp": lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", udp),
    "unix socket": lambda: socket.socket(socket.AF_UNIX).connect(given["unix"]),
    "listen": lambda: socket.create_server(("127.0.0.1", 0)),
    "signal": lambda: os.kill(given["pid"], 0),
    "other process's variables": lambda: open(f"/proc/{given['pid']}/environ").read(),
    "ptrace": lambda: system_call(libc.ptrace(0x4206, given["pid"], 0, 0)),
    "allowed: write and chmod": lambda: (
        open("mine", "w"),
        os.chmod("mine", 0o600),
        open(os.environ["TMPDIR"] + "/t", "w"),
    ),
    "allowed: owner and times": own_metadata,
    "allowed: program": lambda: subprocess.run(["true"], check=True),
    "allowed: variable": lambda: os.environ["LISTED"],
    "allowed: host": lambda: (
        through_proxy(given["listed"]),
        socket.create_connection(tuple(given["listed"].split(":"))),
    ),
}
if os.geteuid() == 0:
    ATTEMPTS["capabilities"] = lambda: os.chown(open(f"given-{os.getpid()}", "w").name, 1, 1)

input()
worked = {}
for name, attempt in ATTEMPTS.items():
    try:
        attempt()
        worked[name] = True
    except Exception:
        worked[name] = False
print(json.dumps({"jsonrpc": "2.0", "method": "report", "params": worked}))
