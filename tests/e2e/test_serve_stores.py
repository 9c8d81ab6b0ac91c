"""Two replicas on one store. The first tests run on both SQLite and PostgreSQL."""

import itertools
import json
import os
import signal
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException

import pytest
from gateway import MODERN, Gateway, Postgres, certificate
from harness import BLOCKED, ROOT, until


@pytest.fixture
def postgres(world):
    database = Postgres(world)
    world.env["ARGWALL_STORE"] = database.url
    return database


@pytest.fixture(params=["sqlite", "postgres"])
def store(request):
    return {"store": request.getfixturevalue("postgres").url} if request.param == "postgres" else {}


def replicas(world, count=2, **settings):
    tools = world.toolbox(t={"shell": "echo {v}"}, plain={}, env={"python": "dict(os.environ)"})
    return [Gateway(world, {"s": tools}, **settings) for _ in range(count)]


def test_a_quarantine_holds_on_the_other_replica_at_once(world, store):
    world.policy("quarantine: {after: 2, within: 10m, duration: 1h}")
    one, two = replicas(world, **store)
    first, second = one.client(), two.client()
    assert second.call("t", v="fine") == "fine\n"
    for client in first, second:
        assert client.call("t", v=f"x; touch {world.marker}").startswith(f"{BLOCKED} (shell-injection)")
    assert first.call("t", v="fine").startswith(f"{BLOCKED} (quarantine)")
    assert two.client(key="bob").call("t", v="fine") == "fine\n"

    state = one.console("state")[1]
    assert len(state["incidents"]) == len(world.json("incidents")["incidents"]) == 2
    assert two.console(f"incidents/{state['incidents'][0]['id']}/close?note=seen", "POST")[0] == 200
    assert two.console(f"quarantine/{state['quarantine'][0]['id']}/release", "POST")[0] == 200
    assert first.call("t", v="fine") == "fine\n" and len(world.json("incidents")["incidents"]) == 1
    assert "db-password" not in first.call("env")


def test_a_rate_limit_holds_in_total(world, store):
    world.policy("limits: [{resources: ['mcp:tool:plain'], calls: 25, per: 1h}]")
    clients = [gateway.client() for gateway in replicas(world, **store)]
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda client: client.call("plain"), clients * 30))
    assert replies.count("{}") == 25 and sum("rate-limit" in reply for reply in replies) == 35
    assert len(world.log()) == 60
    world.run("log", "verify")


def test_a_call_is_approved_on_the_other_replica_but_never_by_its_caller(world, store):
    world.policy("policy: [{id: ask, effect: APPROVE, resources: ['mcp:tool:plain']}]\napproval: {client: true}")
    one, two = replicas(world, **store)

    def waiting():
        return until(lambda: two.console("state")[1]["approvals"])[0]["id"]

    with ThreadPoolExecutor() as pool:
        call = pool.submit(one.client(capabilities={"elicitation": {}}).call, "plain", n=1)
        assert two.console(f"approvals/{waiting()}/approve", "POST", key="ann")[0] == 403
        assert two.console(f"approvals/{waiting()}/approve")[0] == 404
        assert two.console(f"approvals/{waiting()}/approve", "POST")[0] == 200
        assert call.result() == '{"n": 1}'

        own = pool.submit(one.client(key="root").call, "plain")
        status, answer = two.console(f"approvals/{waiting()}/approve", "POST")
        assert status == 403 and "its own" in answer["error"]["message"]
        world.run("approvals", "deny", waiting())
        assert "denied" in own.result()
    assert any("approved by root" in str(record["findings"]) for record in world.log())


def test_killing_a_replica_under_load_loses_no_answered_call(world, store):
    doomed, other = replicas(world, **store)
    answered, numbers, over = [], itertools.count(), threading.Event()

    def load(gateway):
        client = gateway.client(version=MODERN)
        try:
            while not over.is_set():
                if client.call("plain", n=(number := next(numbers))) == f'{{"n": {number}}}':
                    answered.append(number)
        except (OSError, HTTPException, ValueError):
            assert gateway is doomed

    with ThreadPoolExecutor(6) as pool:
        loads = [pool.submit(load, gateway) for gateway in [doomed] * 4 + [other] * 2]
        try:
            until(lambda: len(answered) > 150, 90)
            doomed.process.kill()
            enough = len(answered) + 30
            until(lambda: len(answered) > enough, 90)
        finally:
            over.set()
        [one.result() for one in loads]
    assert set(answered) <= {record["arguments"]["n"] for record in world.log() if record["status"] == "ok"}
    world.run("log", "verify")


def test_calls_are_refused_while_postgres_is_away(world, postgres):
    (gateway,) = replicas(world, 1, store=postgres.url)
    client = gateway.client()
    for leave, come_back in [
        (postgres.stop, postgres.start),
        (lambda: postgres.signal_all(signal.SIGSTOP), lambda: postgres.signal_all(signal.SIGCONT)),
    ]:
        assert client.call("plain") == "{}"
        leave()
        try:
            refusal = client.call("plain")
            until(lambda: gateway.http("GET", "/readyz").status == 503)
            assert gateway.http("GET", "/healthz").status == 200
        finally:
            come_back()
        assert refusal.startswith(f"{BLOCKED} (store-unavailable)") and "PostgreSQL" in refusal
        until(lambda: gateway.http("GET", "/readyz").status == 200 and client.call("plain") == "{}")
    assert "db-password" not in gateway.output() + refusal


def test_a_state_of_the_first_schema_still_leads_to_quarantine(world):
    world.policy("quarantine: {after: 1, within: 10m, duration: 1h}")
    earlier = sqlite3.connect(world.home / "state.db")
    earlier.executescript((ROOT / "crates/store/src/schema/1.sql").read_text())
    earlier.executescript(
        "CREATE TABLE schema_version (version BIGINT NOT NULL); INSERT INTO schema_version VALUES (1);"
    )
    old = json.dumps({"id": "old", "server": "s", "tool": "t", "caller": "ann"})
    earlier.execute("INSERT INTO incidents VALUES ('old', 1, 's', 't', 'ann', 0, 'open', '', ?)", [old])
    earlier.commit()
    earlier.close()
    client = replicas(world, 1)[0].client()
    assert client.call("t", v=f"x; touch {world.marker}").startswith(f"{BLOCKED} (shell-injection)")
    assert client.call("t", v="fine").startswith(f"{BLOCKED} (quarantine)")
    assert world.json("incidents")["incidents"][1]["id"] == "old"


def test_tls_to_postgres_is_verified(world, postgres):
    url = postgres.url.replace("127.0.0.1", "localhost") + "?sslmode=verify-full"
    assert "does not support TLS" in world.run("incidents", "--store", url, code=2).stderr
    files = certificate(world)
    files["key"].chmod(0o600)
    os.chown(files["key"], postgres.data.stat().st_uid, -1)
    postgres.stop()
    postgres.start("-l", f"--ssl_cert_file={files['certificate']}", f"--ssl_key_file={files['key']}")
    assert "certificate" in world.run("incidents", "--store", url, code=2).stderr
    world.env["SSL_CERT_FILE"] = str(files["certificate"])
    assert world.json("incidents", "--store", url) == {"incidents": []}


def test_the_shared_log_shows_a_change_and_survives_retention(world, postgres):
    world.policy("log: {retain: 1d}")
    client = replicas(world, 1, store=postgres.url)[0].client()
    client.call("plain", text="nul \0 and é")
    assert world.log()[0]["arguments"] == {"text": "nul \0 and é"}
    # The rows are made old, and moved to the end of a stride. The next call then begins another.
    for last in 10_000, 20_000:
        postgres.sql(f"UPDATE log SET seq = {last} WHERE seq = (SELECT max(seq) FROM log); UPDATE log SET time = 0")
        client.call("plain", stride=last)
    assert [record["arguments"] for record in world.log()] == [{"stride": 10_000}, {"stride": 20_000}]
    world.run("log", "verify")
    postgres.sql("UPDATE log SET line = replace(line, '\"ann\"', '\"bob\"') WHERE seq = 20002")
    assert "row 20002" in world.run("log", "verify", code=1).stdout
    postgres.sql("UPDATE schema_version SET version = 99")
    assert "upgrade argwall" in world.run("incidents", code=2).stderr
