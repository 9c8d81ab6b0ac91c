"""The HTTP gateway speaks both eras, guards real servers, and keeps clients apart."""

import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from gateway import KEYS, MODERN, Gateway, events, messages, remote
from harness import BLOCKED, LEGACY_PYTHON, NODE_BIN, PEERS, PYTHON, ROOT, SERVERS, text_of, until
from released import FLAWS

FEATURES, FIXTURE = [PYTHON, SERVERS / "features.py"], [PYTHON, SERVERS / "conformance.py"]
PID = {"python": "os.getpid()"}


def passed_scenarios(world, url, version):
    node = PEERS / "newer-node/bin/node"
    if not node.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("NOT RUN: the conformance suite needs Node 22")
    words = [node, NODE_BIN / "conformance", "server", "--url", url, "--requirements", version]
    done = subprocess.run(words, capture_output=True, text=True, env=world.env, cwd=world.work)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr
    summary, _, unscored = done.stdout.partition("SUMMARY")[2].partition("Not scored")
    passed = set(re.findall(r"✓ ([\w-]+):", summary))
    return passed, passed - set(re.findall(r"✓ ([\w-]+) \(", unscored))


@pytest.mark.alone
@pytest.mark.parametrize(("version", "score"), [("2025-11-25", 30), (MODERN, 37)])
def test_conformance(world, version, score):
    url = f"http://127.0.0.1:{remote(world, *FIXTURE, 'PORT')[1]}/mcp"
    gateway = Gateway(world, {"local": FIXTURE, "remote": {"url": url}}, anonymous=True)
    directly, scored = passed_scenarios(world, url, version)
    assert len(scored) == score
    for name in "local", "remote":
        assert passed_scenarios(world, f"{gateway.url}/mcp/{name}", version)[0] >= directly


@pytest.mark.parametrize("name", FLAWS)
def test_released_server(world, name):
    flaw = FLAWS[name](world)
    bare = world.bare(flaw.command)
    expected = [bare.call(flaw.tool, **arguments) for arguments in flaw.ordinary]
    bare.call(flaw.tool, **flaw.bad)
    assert world.took_marker()
    bare.close()

    client = Gateway(world, {"s": {"command": flaw.command, "cwd": world.work}}).client()
    assert client.call(flaw.tool, **flaw.bad).startswith(f"{BLOCKED} ({flaw.rule})") and not world.took_marker()
    assert [client.call(flaw.tool, **arguments) for arguments in flaw.ordinary] == expected
    first = world.log()[0]
    assert (first["caller"], first["server"], first["watcher"], first["decision"]) == ("ann", "s", "kernel", "block")


@pytest.mark.parametrize(
    "client",
    [
        [LEGACY_PYTHON, "official.py", "v1"],
        [PYTHON, "official.py", MODERN],
        [PYTHON, "official.py", "auto"],
        ["node", "official.cjs", "v1"],
        ["node", "official.cjs", MODERN],
    ],
    ids=lambda client: "-".join(client[1:]),
)
def test_official_clients(world, client):
    gateway, (program, script, mode) = Gateway(world, {"s": FEATURES}), client
    env = {**world.env, "NODE_PATH": str(NODE_BIN.parent), "KEY": KEYS["ann"]}

    def seen(answer):
        words = [program, ROOT / "tests/clients" / script, mode, answer, f"{gateway.url}/mcp/s"]
        done = subprocess.run(words, env=env, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr + gateway.output()
        return json.loads(done.stdout)

    honest = seen("Ada")
    assert (honest["greet"], honest["prompt"], honest["resource"]) == ("hello Ada\n", "review main\n", "note today\n")
    assert honest.get("progress", 3) == 3
    assert seen(f"x; touch {world.marker}")["greet"].startswith(BLOCKED) and not world.took_marker()


def test_who_shares_a_process(world):
    tools = world.toolbox(pid=PID)
    servers = {"s": tools, **{share: {"command": tools, "share": share} for share in ("session", "all")}}
    gateway = Gateway(world, servers)

    def processes(server, keys, **options):
        return len({gateway.client(server, key, **options).call("pid") for key in keys})

    assert processes("s", ["ann", "ann"]) == processes("all", ["ann", "bob"]) == 1
    assert processes("s", ["ann", "bob"]) == processes("s", ["ann", "bob"], version=MODERN) == 2
    assert processes("session", ["ann", "ann"]) == processes("s", ["ann", "ann"], capabilities={"roots": {}}) == 2


def test_clients_of_one_process_keep_their_own_ids_and_progress(world):
    gateway = Gateway(world, {"s": {"command": FEATURES, "share": "all"}})
    clients = [gateway.client(key=key) for key in ("ann", "bob") * 3]

    def count(number):
        params = {"name": "count", "arguments": {"up_to": number + 1}, "_meta": {"progressToken": "same"}}
        return messages(
            clients[number].post({"jsonrpc": "2.0", "id": "same", "method": "tools/call", "params": params})
        )

    with ThreadPoolExecutor(6) as pool:
        for number, (*progress, reply) in enumerate(pool.map(count, range(6))):
            assert (reply["id"], text_of(reply)) == ("same", "counted")
            notes = [(note["params"]["progressToken"], note["params"]["total"]) for note in progress]
            assert notes == [("same", number + 1)] * (number + 1)


def test_a_shared_server_tells_each_caller_only_its_own(world):
    def notes(*pairs):
        return {"python": f"[send({{'method': 'notifications/' + m, 'params': p}}) for m, p in {list(pairs)}]"}

    tell = notes(("message", {"data": "private"}), ("resources/updated", {"uri": "x://a"}), ("tools/list_changed", {}))
    gateway = Gateway(world, {"s": {"command": world.toolbox(tell=tell), "share": "all"}})
    ann, bob = gateway.client(), gateway.client(key="bob")
    streams = [events(client.http("GET")) for client in (ann, bob)]
    ann.request("resources/subscribe", {"uri": "x://a"})
    bob.request("resources/unsubscribe", {"uri": "x://a"})
    assert len(messages(bob.ask("tools/call", {"name": "tell"}))) == 1
    heard = [next(stream)["method"] for stream in (streams[0], *streams)]
    assert heard == ["notifications/resources/updated"] + ["notifications/tools/list_changed"] * 2
    assert text_of(bob.request("tasks/list")).startswith(BLOCKED)


def test_cancelling_in_each_era(world):
    gateway = Gateway(world, {"s": FEATURES})
    params = {"name": "wait", "arguments": {"marker": str(world.marker)}}

    def until_waiting(count):
        until(lambda: world.marker.with_suffix(".began").exists() and len(world.log()) == count)
        world.marker.with_suffix(".began").unlink()

    client, other = gateway.client(), gateway.client()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(client.post, {"jsonrpc": "2.0", "id": 70, "method": "tools/call", "params": params})
        until_waiting(1)
        cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 70}}
        assert other.post(cancel).status == 202 and world.log()[0]["status"] == "pending"
        assert client.post(cancel).status == 202 and messages(waiting.result()) == []
    until(world.took_marker)

    modern = gateway.client(version=MODERN)
    gateway.connection = type("Hasty", (gateway.connection,), {"getresponse": lambda self: type("", (), {})()})
    hasty = modern.ask("tools/call", params)
    until_waiting(2)
    hasty.connection.close()
    until(world.took_marker)
    assert [record["status"] for record in world.log()] == ["cancelled"] * 2


def test_bytes_survive_and_bad_bodies_get_clear_errors(world):
    gateway = Gateway(world, {"s": world.toolbox(t={})}, limits={"body": "1MiB"})
    client, large = gateway.client(), 123456789012345678901234567890
    pretty = json.dumps(
        {"jsonrpc": "2.0", "id": large, "method": "x/new", "params": {"n": large, "s": "a\nb"}}, indent=2
    )
    (reply,) = messages(client.post(b"\xef\xbb\xbf" + pretty.replace("\n", "\r\n").encode()))
    assert (reply["id"], reply["result"]["echo"]["params"]) == (large, {"n": large, "s": "a\nb"})

    call = b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t","arguments":%s}}'
    for body, headers, status, cause in [
        (b"", {}, 400, "not JSON"),
        (call % b'{"a":1,"a":2}', {}, 400, "duplicate key"),
        (call % b'{"a":"\xff"}', {}, 400, "not UTF-8"),
        (call % (b'{"a":' + b"[" * 500 + b"]" * 500 + b"}"), {}, 400, "nesting"),
        (call % (b'{"a":"' + b"x" * 2**21 + b'"}'), {}, 413, "larger than the limit"),
        (b"[" + call % b"{}" + b"]", {}, 400, "no batches"),
        (call % b"{}", {"content_type": "text/plain"}, 415, "Content-Type"),
        (call % b"{}", {"mcp_session_id": None}, 400, "initialize"),
        (call % b"{}", {"mcp_protocol_version": "1999-01-01"}, 400, "protocol version"),
    ]:
        response = client.post(body, **headers)
        assert (response.status, cause in text_of(json.load(response))) == (status, True), cause
    assert client.call("t", a=1) == '{"a": 1}'


def test_a_batch_is_judged_element_by_element(world):
    client = Gateway(world, {"s": world.toolbox(t={"shell": "echo {v}"})}).client(version="2025-03-26")
    calls = [{"name": "t", "arguments": {"v": value}} for value in ("fine", f"x; touch {world.marker}")]
    batch = [{"jsonrpc": "2.0", "id": n, "method": "tools/call", "params": call} for n, call in enumerate(calls)]
    first, second = sorted(json.load(client.post(batch)), key=lambda reply: reply["id"])
    assert text_of(first) == "fine\n" and text_of(second).startswith(BLOCKED) and not world.took_marker()


def test_headers_must_agree_with_the_body(world):
    client = Gateway(world, {"s": FIXTURE}).client(version=MODERN)
    call = {"name": "test_header", "arguments": {"region": "é"}}
    right = {"mcp_param_region": "=?base64?w6k=?="}
    assert text_of(client.request("tools/call", call, **right)) == "é"
    for wrong in {"mcp_param_region": None}, {"mcp_param_region": "e"}, {"mcp_name": "x"}, {"mcp_method": "ping"}:
        response = client.ask("tools/call", call, **{**right, **wrong})
        assert (response.status, json.load(response)["error"]["code"]) == (400, -32020)
    assert len(world.log()) == 1


def test_a_session_outlives_its_process(world):
    tools = world.toolbox(pid=PID, die={"python": "os._exit(3)"})
    gateway = Gateway(world, {"s": tools}, limits={"idle_process": "1s"})
    client = gateway.client()
    first = client.call("pid")
    assert "exit status 3" in client.call("die")
    second = client.call("pid")
    until(lambda: not os.path.exists(f"/proc/{second}"))
    assert len({first, second, client.call("pid")}) == 3
    assert client.http("DELETE").status == 200 and client.ask("ping", {}).status == 404


def test_a_failing_server_is_tried_less_and_less_often(world):
    gateway = Gateway(world, {"s": [world.stand_in("broken", f"echo >> {world.marker}; exit 7")]})
    hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-11-25"}}
    responses = [gateway.http("POST", "/mcp/s", hello, key="ann") for _ in range(9)]
    assert responses[0].status == 502 and "exit status 7" in text_of(json.load(responses[0]))
    assert "starts again in" in text_of(json.load(responses[-1])) and len(world.marker.read_text()) < 8


def test_the_number_of_processes_is_capped(world):
    hold = {"python": f"open('{world.marker}', 'w') and time.sleep(60)"}
    gateway = Gateway(world, {"s": world.toolbox(pid=PID, hold=hold)}, limits={"processes": 1})
    ann = gateway.client()
    first, bob = ann.call("pid"), gateway.client(key="bob")
    assert not os.path.exists(f"/proc/{first}")
    with ThreadPoolExecutor() as pool:
        pool.submit(bob.call, "hold")
        until(world.took_marker)
        assert "processes are busy" in ann.call("pid")
        assert bob.http("DELETE").status == 200
    until(lambda: ann.call("pid").isdigit())


def test_the_policy_sandboxes_a_server(world):
    secret, tools = world.write(world.user / "secret", "key"), world.toolbox(t={"python": "open(args['p']).read()"})
    world.policy(f"servers: {{closed: {{sandbox: {{read: [{tools[2]}]}}}}}}")
    gateway = Gateway(world, {"open": tools, "closed": tools})
    assert gateway.client("open").call("t", p=str(secret)) == "key"
    assert "Permission denied" in gateway.client("closed").call("t", p=str(secret))

    world.policy("sandbox: {read: [.]}")
    exposed = Gateway(
        world,
        {"s": {"command": tools, "cwd": world.work}},
        callers={"ann": {"key_file": world.write("key", KEYS["ann"])}},
    )
    assert "could read the gateway's key" in exposed.client(version=MODERN).call("t", p="key")


def test_relative_paths_start_at_the_servers_own_folder(world):
    folder = world.write(world.folder / "served/a.txt", "inside").parent
    (folder / "link").symlink_to(world.write("b.txt", "outside"))
    server = {"command": world.toolbox(read={"argv": ["cat", "{p}"]}), "cwd": folder}
    client, paths = (
        Gateway(world, {"s": server}).client(),
        ["a.txt", str(folder / "a.txt"), "link", str(world.work / "b.txt")],
    )
    assert [client.call("read", p=path) for path in paths] == ["inside"] * 2 + ["outside"] * 2
    world.policy("tools: {read: {parameters: {p: {as: path, within: [.]}}}}")
    assert [client.call("read", p=path).startswith(BLOCKED) for path in paths] == [False, False, True, True]
