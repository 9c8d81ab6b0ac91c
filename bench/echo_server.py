"""A minimal MCP server. `echo` answers at once; `start` times so many starts of /bin/true; tools named t0… quote a value."""

import json
import os
import subprocess
import sys
import time
from typing import Any

SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}}
NAMES = [f"t{number}" for number in range(int(sys.argv[1]))] if sys.argv[1:] else ["echo", "start"]


def call(name: str, arguments: dict[str, Any]) -> str:
    if name == "echo":
        return str(arguments["text"])[:100]
    if name != "start":
        return subprocess.run(["/bin/echo", arguments.get("text", "")], capture_output=True, text=True).stdout
    times = []
    for _ in range(arguments["count"]):
        began = time.perf_counter()
        os.waitpid(os.posix_spawn("/bin/true", ["true", *arguments["words"]], os.environ), 0)
        times.append(time.perf_counter() - began)
    return str(sorted(times)[len(times) // 2])


for line in sys.stdin:
    request = json.loads(line)
    result: dict[str, Any] = {}
    if request["method"] == "tools/call":
        result = {
            "content": [{"type": "text", "text": call(request["params"]["name"], request["params"]["arguments"])}]
        }
    elif request["method"] == "tools/list":
        result = {"tools": [{"name": name, "description": name, "inputSchema": SCHEMA} for name in NAMES]}
    elif request["method"] == "initialize":
        info = {"name": "echo", "version": "1"}
        result = {
            "protocolVersion": request["params"]["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": info,
        }
    if "id" in request:
        known = (
            {"result": result}
            if result or request["method"] == "ping"
            else {"error": {"code": -32601, "message": "no"}}
        )
        sys.stdout.write(json.dumps({"jsonrpc": "2.0", "id": request["id"], **known}) + "\n")
        sys.stdout.flush()
