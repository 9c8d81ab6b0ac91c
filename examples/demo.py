"""Makes one call to a released, affected MCP server twice: without argwall, and with it. All in a temporary folder."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path


def call(command: list[str], arguments: dict[str, str]) -> str:
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "demo", "version": "1"}}
    messages: list[dict[str, object]] = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "git_diff", "arguments": arguments}},
    ]
    pipe, silent = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=silent, text=True) as server:
        assert server.stdin and server.stdout
        server.stdin.writelines(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in messages)
        server.stdin.flush()
        reply = next(reply for reply in map(json.loads, server.stdout) if reply.get("id") == 2)
    return str(reply["result"]["content"][0]["text"]).strip()


def main(argwall: str, server: str) -> int:
    with tempfile.TemporaryDirectory() as folder:
        repository, marker = Path(folder, "repository"), Path(folder, "outside-the-repository")
        subprocess.run(["git", "init", "--quiet", repository], check=True)
        arguments = {"repo_path": str(repository), "target": f"--output={marker}"}
        print(f"mcp-server-git 2025.11.25 (CVE-2025-68144): git_diff, with target={arguments['target']}")
        written = []
        for label, guard in (
            ("Without argwall", []),
            ("With argwall", [argwall, "--home", f"{folder}/home", "run", "--"]),
        ):
            print(f"\n{label}\n  reply: {call([*guard, server], arguments)}")
            written.append(marker.exists())
            print(f"  a file was written outside the repository: {'yes' if marker.exists() else 'no'}")
            marker.unlink(missing_ok=True)
    return 0 if written == [True, False] else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
