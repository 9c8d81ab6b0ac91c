"""What OSV, MCP and seccomp_unotify(2) require, in cases that no real peer in the other tests brings about."""

import json
import zipfile

import pytest
from gateway import META, MODERN, Gateway, events, messages
from harness import ARGWALL, PYTHON, SERVERS, text_of

BELOW_2 = [{"introduced": "0"}, {"fixed": "2.0"}]


def record(id, events=BELOW_2, versions=None, kind="ECOSYSTEM", modified="2030-01-01T00:00:00Z", **more):
    affected = {"package": {"ecosystem": "PyPI", "name": "novel"}, "ranges": [{"type": kind, "events": events}]}
    return {"id": id, "modified": modified, "affected": [{**affected, "versions": versions}], **more}


GONE, LATER = {"withdrawn": "2030-02-01T00:00:00Z"}, "2030-01-01T00:00:00.5Z"
OSV = {
    "a withdrawn duplicate": (
        [record("A", aliases=["C"]), record("B", aliases=["C"], **GONE)],
        [("A", "error", "2.0")],
    ),
    "a withdrawal": ([record("A"), record("A", modified=LATER, **GONE)], []),
    "an outdated withdrawal": ([record("A", modified=LATER), record("A", **GONE)], [("A", "error", "2.0")]),
    "one flaw under two ids": ([record("A"), record("B", aliases=["A"])], [("A", "error", "2.0")]),
    "a narrower alias": (
        [record("A"), record("B", [{"introduced": "1.9"}], aliases=["A"])],
        [("A", "error", "2.0")],
    ),
    "back with no fix": (
        [record("A", [{"introduced": "1.1"}, {"fixed": "1.0"}, *BELOW_2[:1]])],
        [("A", "error", None)],
    ),
    "an end that is no version": ([record("A", [{"introduced": "one"}, {"fixed": "2.0"}])], [("A", "warning", "2.0")]),
    "only commits": ([record("A", [{"introduced": "a1b2"}], kind="GIT")], [("A", "warning", None)]),
    "commits and versions": ([record("A", [{"introduced": "a1b2"}], ["1.4"], "GIT")], []),
}


@pytest.mark.parametrize("case", OSV)
def test_an_osv_export_is_evaluated_as_the_schema_says(world, case):
    records, expected = OSV[case]
    with zipfile.ZipFile(world.work / "all.zip", "w") as archive:
        archive.writestr("README", "not a record")
        for number, one in enumerate(records):
            archive.writestr(f"{number}.json", json.dumps(one))
    report = world.json("check", world.write("requirements.txt", "novel==1.5"), "--advisories", "all.zip", code=None)
    assert [(found["advisory"], found["severity"], found.get("fixed")) for found in report["findings"]] == expected


def header(name, kind="string"):
    return {"type": kind, "x-mcp-header": name}


def test_a_remote_tool_with_a_faulty_header_is_left_out_and_a_changed_one_is_relisted(world):
    schemas = {
        "good": {"a": {"properties": {"b": header("B")}}, "x-mcp-header": {"type": "string"}, "v": header("Old")},
        "spaced": {"a": header("A B")},
        "twice": {"a": header("A"), "b": header("a")},
        "fraction": {"a": header("A", "number")},
        "in a list": {"a": {"items": header("A")}},
    }

    def respond(_path, headers, body):
        request = json.loads(body)
        reply = {"jsonrpc": "2.0", "id": request["id"]}
        if request["method"] == "tools/list":
            tools = [{"name": name, "inputSchema": {"properties": inner}} for name, inner in schemas.items()]
            return 200, {**reply, "result": {"tools": tools}}
        if "mcp-param-new" not in headers:
            return 400, {**reply, "error": {"code": -32020, "message": "a header is missing"}}
        return 200, {**reply, "result": {"content": [{"type": "text", "text": headers["mcp-param-new"]}]}}

    session = world.bare([ARGWALL, "run", "--url", world.mock(respond)], greet=False)
    assert [tool["name"] for tool in session.request("tools/list", {"_meta": META})["result"]["tools"]] == ["good"]
    assert "`twice` is left out" in session.stderr
    call = {"name": "good", "arguments": {"v": "sent"}, "_meta": META}
    assert text_of(session.request("tools/call", call)) == "a header is missing"
    schemas["good"]["v"] = header("New")
    assert text_of(session.request("tools/call", call)) == "sent"


def test_what_the_policy_gives_one_caller_is_not_for_a_shared_cache(world):
    result = {"tools": [{"name": "t"}], "contents": [], "cacheScope": "public", "ttlMs": 1000}
    url = world.mock(lambda *request: (200, {"jsonrpc": "2.0", "id": json.loads(request[2])["id"], "result": result}))
    client = Gateway(world, {"s": {"url": url}}).client(version=MODERN)
    for scope in "public", "private":
        for method, params in ("tools/list", {}), ("resources/read", {"uri": "x://a"}):
            assert client.request(method, params)["result"] == {**result, "cacheScope": scope}
        world.policy("policy: [{id: no, effect: DENY, conditions: {caller: bob}}]")


SCRIPTED = """
import json, sys
def send(**message): print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
for request in map(json.loads, sys.stdin):
    if request["method"] == "subscriptions/listen":
        send(method="notifications/cancelled", params={"requestId": request["id"]})
    elif request["method"] == "initialize" and request["params"]["protocolVersion"] == "2024-11-05":
        send(id=request["id"], error={"code": -32602, "message": "too old"})
    elif "id" in request:
        send(method="notifications/message", params={"level": "info", "data": "note"})
        send(id=request["id"], result={"protocolVersion": "2025-11-25", "pid": __import__("os").getpid()})
"""


def test_with_no_session_notifications_reach_only_the_request_that_they_are_for(world):
    client = Gateway(world, {"s": [PYTHON, world.write("scripted.py", SCRIPTED)]}).client(version=MODERN)
    assert len(messages(client.ask("prompts/list", {}))) == 1
    assert len(messages(client.ask("prompts/list", {"_meta": {"io.modelcontextprotocol/logLevel": "info"}}))) == 2
    listen = {"jsonrpc": "2.0", "id": "mine", "method": "subscriptions/listen", "params": {"_meta": META}}
    stream = events(client.post(listen, mcp_method="subscriptions/listen"))
    assert next(stream)["params"] == {"requestId": "mine"} and list(stream) == []


def test_one_callers_handshake_costs_the_others_nothing(world):
    gateway = Gateway(world, {"s": {"command": [PYTHON, world.write("scripted.py", SCRIPTED)], "share": "all"}})

    def greet(key, version):
        hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": version}}
        return messages(gateway.http("POST", "/mcp/s", hello, key))[-1]

    assert "keeps failing" in [text_of(greet("bob", "2024-11-05")) for _ in range(6)][-1]
    assert len({greet("ann", version)["result"]["pid"] for version in ("2025-11-25", "2099-01-01", "x")}) == 1


def test_the_registry_names_the_versions_that_it_has(world):
    session = world.bare([ARGWALL, "servers", "mcp"], greet=False)
    error = session.request("tools/list", {"_meta": {**META, "io.modelcontextprotocol/protocolVersion": "x"}})["error"]
    assert error["code"] == -32022 and MODERN in error["data"]["supported"]
    assert session.request("tools/list", {"_meta": META})["result"]["resultType"] == "complete"


def test_a_kernel_that_cannot_let_a_start_go_on_is_not_used(world):
    older = [PYTHON, SERVERS / "older_kernel.py", ARGWALL]
    session = world.bare([*older, "run", "--", *world.toolbox(t={"shell": "echo {v}"})])
    assert session.call("t", v="fine") == "fine\n" and "shell-injection" in session.call("t", v="x; true y")
    assert "using hooks" in session.stderr
