"""The console in headless Chromium, on the gateway and on one user's state."""

import json
import re
import shutil
import subprocess
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
from gateway import KEYS, Gateway, background
from harness import ARGWALL, BLOCKED, NODE_BIN, ROOT, until

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script><b>"
POLICY = """
policy: [{id: ask, effect: APPROVE, resources: ['mcp:tool:deploy']}]
quarantine: {after: 1, within: 1m, duration: 1h}
"""


def local_console(world):
    _, output = background(world, [ARGWALL, "console"])
    return until(lambda: re.search(r"http\S+(?=\n)", output()))[0]


@pytest.mark.parametrize("shared", [True, False], ids=["serve", "local"])
def test_a_person_uses_the_console(world, shared):
    world.policy(POLICY)
    tools = world.toolbox(t={"shell": "echo {v}"}, deploy={}, plain={})
    if shared:
        gateway = Gateway(world, {"ops": tools})
        client, url, key = gateway.client("ops"), gateway.url, KEYS["root"]
    else:
        world.write(".mcp.json", {"mcpServers": {"ops": {"command": "cat", "args": ["--token", "hunter2-secret"]}}})
        client, url, key = world.guarded(tools), local_console(world), ""
    client.call("plain", text=MARKUP)
    assert client.call("t", v=f"'<b>'; touch {world.marker}").startswith(BLOCKED)

    chromium = shutil.which("chromium") or pytest.fail("Chromium is not installed")
    with ThreadPoolExecutor() as pool:
        call = pool.submit(client.call, "deploy", target=f"{MARKUP}\u202e", n=2**60 + 1)
        until(lambda: world.json("approvals")["approvals"])
        words = ["node", ROOT / "tests/clients/console.cjs", chromium, url, key]
        done = subprocess.run(
            words, env={**world.env, "NODE_PATH": str(NODE_BIN.parent)}, capture_output=True, text=True
        )
        for waiting in world.json("approvals")["approvals"]:
            world.run("approvals", "deny", waiting["id"])
        assert done.returncode == 0, done.stderr
        assert json.loads(call.result())["n"] == 2**60 + 1

    seen = json.loads(done.stdout)
    assert seen["errors"] == [] and seen["markup"] == 0 and MARKUP in seen["calls"][1]
    assert f"{MARKUP}\\u{{202e}}" in seen["waiting"] and str(2**60 + 1) in seen["waiting"]
    assert "2 calls, 1 blocked" in seen["chart"] and len(seen["found"]) == 1
    assert any("touch" in text for text in seen["marked"]) and "echo" not in "".join(seen["marked"])
    assert "program" in seen["roles"] and any(role.startswith("operand") for role in seen["roles"])
    assert "ops" in seen["servers"][0] and "hunter2" not in seen["servers"][0]
    assert all(request.startswith(url.split("/console")[0]) for request in seen["requests"])
    assert "key=" not in seen["address"] and "ops" not in seen["afterwards"]
    assert not shared or "not known" in seen["refusal"]


def test_the_local_console_resists_other_sites_and_guarded_tools(world):
    page, key = local_console(world).split("#key=")

    def status(**headers):
        try:
            return urllib.request.urlopen(urllib.request.Request(f"{page}api/state", headers=headers)).status
        except urllib.error.HTTPError as error:
            return error.code

    signed = {"authorization": f"Bearer {key}"}
    assert [status(), status(authorization="Bearer x"), status(**signed)] == [401, 401, 200]
    assert status(**signed, origin="https://elsewhere.example") == status(**signed, host="rebound.example") == 403
    assert "frame-ancestors 'none'" in urllib.request.urlopen(page).headers["content-security-policy"]
    assert BLOCKED in world.guarded(world.toolbox(t={"shell": f"{ARGWALL} console 2>&1"})).call("t")
