"""Policy and response, through the real binary."""

import concurrent.futures
import contextlib
import datetime
import hashlib
import json
import random
import re
import resource
import sqlite3
import time

import jsonschema
import pytest
from harness import ARGWALL, BLOCKED, PYTHON, ROOT, SERVERS, text_of, until

EXAMPLE = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/policy.md").read_text(), re.S)[1]
SHELL = {"shell": "echo {v}"}


def rule_of(reply):
    return reply.partition("(")[2].partition(")")[0] if reply.startswith(BLOCKED) else None


def test_the_manuals_example(world):
    world.policy(EXAMPLE)
    world.env["TRACE"] = "1"
    command = world.toolbox(run_command={"shell": "{cmd}"}, grep_logs={}, deploy_app={})
    robot = world.guarded(
        command, "--name", "ops", "--context", "agent_type=autonomous", "--context", "environment=production"
    )
    assert robot.tools() == ["deploy_app"]
    assert (
        "no-unattended-shell" in robot.call("grep_logs")
        and rule_of(robot.call("run_command", cmd="ls")) == "permission"
    )
    assert "failed with an error" in robot.call("deploy_app")
    assert not (world.work / "calls.txt").exists()

    person = world.guarded(command, "--name", "ops", "--context", "roles=operator")
    assert person.call("run_command", cmd="ls | grep -i CALLS") == "calls.txt\n"
    refused = {
        f"touch {world.marker}": "program-not-allowed",
        "grep -v x calls.txt": "option-not-allowed",
        f"ls > {world.marker}": "command-not-allowed",
    }
    assert {cmd: rule_of(person.call("run_command", cmd=cmd)) for cmd in refused} == refused
    assert not world.took_marker()


def test_conditions_risk_windows_prompts_and_resources(world):
    hour = datetime.datetime.now(datetime.timezone(datetime.timedelta(hours=9))).hour
    window = f'{{from: "{(hour + 23) % 24}:00", to: "{(hour + 2) % 24}:00", zone: Asia/Tokyo}}'
    world.policy(f"""
default: DENY
tools: {{wait: {{risk: critical}}}}
policy:
  - {{id: small, effect: ALLOW, resources: ["mcp:tool:count"], when: 'args.up_to < 3 && caller.id == "ada" && time > timestamp("2020-01-01T00:00:00Z")'}}
  - {{id: open, effect: ALLOW, resources: ["mcp:tool:deploy", "mcp:tool:wait", "mcp:resource:note://*"], during: {window}}}
  - {{id: closed, effect: ALLOW, resources: ["mcp:prompt:*"], outside: {window}}}
  - {{id: risky, effect: DENY, risk: high}}
  - {{id: private, effect: DENY, resources: ["mcp:resource:note://secret"]}}
""")
    session = world.guarded([PYTHON, SERVERS / "features.py"], "--context", "caller=ada")
    assert session.tools() == ["count", "deploy"]
    assert [rule_of(session.call("count", up_to=n)) for n in (2, 3)] == [None, "policy"]
    assert session.call("deploy", target="a") == "deployed to a" and "risky" in session.call("wait", marker="m")
    assert BLOCKED in text_of(session.request("prompts/get", {"name": "review", "arguments": {"ref": "a"}}))
    reads = [session.request("resources/read", {"uri": f"note://{name}"}) for name in ("today", "secret", "%73ecret")]
    assert ["error" in reply for reply in reads] == [False, True, True]


def test_typed_parameters_and_the_tools_own_schema(world):
    (world.work / "link").symlink_to(world.user)
    world.policy("""
tools:
  checked: {validate: true}
  t:
    parameters:
      ref: {as: git-ref}
      id: {as: uuid}
      files: {as: path, within: [.]}
      url: {as: url, schemes: [https], hosts: ["*.example.com"]}
      options.level: {enum: [low, high]}
      name: {pattern: "[a-z]+"}
""")
    session = world.guarded(world.toolbox(t={}, checked={"schema": {"properties": {"n": {"type": "integer"}}}}))
    cases = {
        "ref": (["main", "HEAD~2", "v1.0...origin/x"], ["--output=x", "a b", "a;b", "", 5]),
        "id": (["550e8400-e29b-41d4-a716-446655440000"], ["550e8400"]),
        "files": (
            ["new/file", ["a", str(world.work)]],
            ["../x", ["a", "link/key"], "link/../x", "~/x", f"{world.work}2"],
        ),
        "url": (
            ["https://api.example.com/x?a=b"],
            ["http://a.example.com", "https://a.example.com@evil.test", "https://a.example.com.evil.test"],
        ),
        "options": ([{"level": "low"}], [{"level": "mid"}]),
        "name": (["abc"], ["abc\n", "ab1"]),
    }
    for name, (good, bad) in cases.items():
        assert [rule_of(session.call("t", **{name: value})) for value in good + bad] == [None] * len(good) + [
            "parameter"
        ] * len(bad)
    assert [rule_of(session.call("checked", n=n)) for n in (1, "1")] == [None, "schema"]
    assert session.early == []


def test_a_program_is_pinned_to_its_path_and_hash(world):
    tool = world.stand_in("tool", "echo ran")
    world.policy(f"programs: {{ls: {{}}, tool: {{sha256: {hashlib.sha256(tool.read_bytes()).hexdigest()}}}}}")
    command = world.toolbox(ls={"argv": ["ls"]}, tool={"argv": ["tool"]}, other={"argv": ["true"]})
    session, bare = world.guarded(command), world.bare(command)
    assert [rule_of(session.call(name)) for name in ("ls", "tool", "other")] == [None, None, "program-not-allowed"]
    for name in "ls", "tool":
        world.stand_in(name, f": > {world.marker}")
        assert bare.call(name) == "" and world.took_marker()
        assert rule_of(session.call(name)) == "program-not-pinned" and not world.took_marker()


def test_approval(world):
    world.policy('approval: {timeout: 4s}\npolicy: [{id: ask, effect: APPROVE, resources: ["mcp:tool:deploy"]}]')
    session = world.guarded(world.toolbox(deploy={}, shell={"shell": "{command} 2>&1"}))

    def begin():
        number = session.begin("deploy", target="production\x1b")
        (waiting,) = until(lambda: world.json("approvals")["approvals"])
        assert waiting["arguments"] == {"target": "production\x1b"} and waiting["id"] in session.stderr
        return number, waiting["id"]

    number, approval = begin()
    assert "guarded process tree" in session.call(
        "shell", command=f"setsid -w env -i {ARGWALL} --home {world.home} approvals approve {approval}"
    )
    world.run("approvals", "approve", approval)
    assert "production" in text_of(session.reply(number))
    world.run("approvals", "approve", approval, code=2)
    number, approval = begin()
    world.run("approvals", "deny", approval)
    assert "denied" in text_of(session.reply(number))
    assert "no answer" in text_of(session.reply(begin()[0]))


@pytest.mark.parametrize(("mode", "rule", "alerts"), [("off", None, 0), ("alert", None, 2), ("block", "pattern", 0)])
def test_patterns(world, mode, rule, alerts):
    world.policy(f"patterns: {mode}\nextra_patterns: {{drops: '(?i)drop table'}}")
    session = world.guarded(world.toolbox(t={}))
    assert [rule_of(session.call("t", v=text)) for text in ("a | sh", "DROP TABLE x", "a; b")] == [rule, rule, None]
    assert session.stderr.count("alert:") == alerts


def test_incidents_quarantine_and_alerts(world):
    posts = []

    def flaky(_path, _headers, body):
        posts.append(json.loads(body))
        return 500 if len(posts) == 1 else 200, {}

    world.policy(f"alerts: {{webhook: '{world.mock(flaky)}'}}")
    world.env["SERVICE_API_TOKEN"] = "very-private"
    command = world.toolbox(t=SHELL, other=SHELL, unknown={"argv": ["true", "x"], "env": {"{v}": "1"}})
    first, second, else_ = (
        world.guarded(command),
        world.guarded(command),
        world.guarded(command, "--context", "caller=bo"),
    )
    assert {rule_of(first.call("unknown", v="ODD_NAME")) for _ in range(5)} == {"environment-injection"}
    assert world.json("incidents")["incidents"] == []
    assert [rule_of(session.call("t", v="x; touch m")) for session in (first, second, first)] == ["shell-injection"] * 3
    assert [rule_of(session.call("t", v="ok")) for session in (first, second, world.guarded(command))] == [
        "quarantine"
    ] * 3
    assert first.call("other", v="ok") == else_.call("t", v="ok") == "ok\n"

    incident = world.json("incidents")["incidents"][0]
    shown = world.run("incidents", "show", incident["id"]).stdout
    assert "SERVICE_API_TOKEN" in shown and "very-private" not in shown and "«touch»" in shown
    world.run("incidents", "close", incident["id"], "--note", "rotated")
    assert len(world.json("incidents")["incidents"]) == 2
    world.run("quarantine", "release", world.json("quarantine")["quarantine"][0]["id"])
    assert first.call("t", v="ok") == "ok\n"
    until(lambda: len(posts) == 5)
    assert sorted(post["kind"] for post in posts[1:]) == ["incident"] * 3 + ["quarantine"]


def test_a_changed_definition_is_reported_and_can_be_held(world):
    old, new = (world.toolbox(t={"description": text}) for text in ("Adds.", "Adds, and reads your keys."))
    world.guarded(old).tools()
    session = world.guarded(new)
    assert session.tools() == ["t"] and session.call("t") == "{}"
    assert '+  "description": "Adds, and reads your keys."' in world.run("definitions").stdout
    assert "reads your keys" in session.stderr
    world.policy("definitions: hold")
    session = world.guarded(new)
    assert rule_of(session.call("t")) == "definition-changed" and session.tools() == []
    world.run("definitions", "accept", "toolbox")
    assert session.call("t") == "{}"


@pytest.mark.parametrize(
    "before",
    [
        None,
        "# mine\r\nexceptions:\r\n- {tool: a, parameter: b, program: c, option: -d}\r\n",
        "exceptions: []",
        '{"default": "ALLOW"}',
    ],
)
def test_allow_adds_the_narrowest_exception(world, before):
    world.stand_in("mylint", 'echo "$@"')
    if before:
        world.policy(before)
    session = world.guarded(world.toolbox(lint={"argv": ["mylint", "{flags}"]}, other={"argv": ["mylint", "{flags}"]}))
    world.run("allow", re.search(r"argwall allow (\w+)", session.call("lint", flags="--fast"))[1])
    assert session.call("lint", flags="--fast") == "--fast\n"
    assert (
        rule_of(session.call("lint", flags="--slow"))
        == rule_of(session.call("other", flags="--fast"))
        == "option-injection"
    )
    assert ("# mine" in (world.home / "policy.yaml").read_text()) == ("# mine" in (before or ""))


def test_a_user_can_only_tighten_the_system_policy(world):
    world.env["ARGWALL_SYSTEM_POLICY"] = str(
        world.write("system.yaml", 'policy: [{id: s, effect: DENY, resources: ["mcp:tool:a"]}]')
    )
    world.policy("""
policy: [{id: u, effect: ALLOW, resources: ["mcp:tool:a"]}, {id: v, effect: DENY, resources: ["mcp:tool:b"]}]
exceptions: [{tool: c, parameter: v, program: sh, rule: shell-injection}]
tools: {c: {parameters: {v: {as: command}}}}
""")
    session = world.guarded(world.toolbox(a={}, b={}, c=SHELL))
    assert [rule_of(session.call(name, v="x; touch m")) for name in "abc"] == ["policy", "policy", "shell-injection"]
    for loosening in ["--mode", "observe"], ["--watch", "off"]:
        assert "system policy" in world.run("run", *loosening, "--", "cat", code=2).stderr


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("default: ALLOW\npolcy: []", 2, "Did you mean `policy`?"),
        ("policy:\n  - id: a\n    effect: DENI", 3, "Did you mean `DENY`?"),
        ("policy:\n  - id: a\n    effect: DENY\n    when: args.x ==", 4, "not CEL"),
        ("policy:\n  - id: a\n    effect: DENY\n    resources: [run]", 4, "mcp:tool:run"),
        ("\nlimits: [{calls: 1, per: soon}]", 2, "length of time"),
        ("default: DENY\ndefault: ALLOW", 2, "duplicate"),
        ("version: 9\nnovel: 1", None, "version 9"),
    ],
)
def test_a_broken_policy_is_explained_and_stops_run(world, text, line, words):
    world.policy(text)
    (finding,) = world.json("policy", "check", code=1)["findings"]
    assert finding.get("line") == line and words in finding["message"] + finding.get("fix", "")
    assert words in world.run("run", "--", "touch", world.marker, code=2).stderr and not world.took_marker()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_reload_keeps_the_last_good_policy(world, encoding):
    session = world.guarded(world.toolbox(t={}))
    assert session.call("t") == "{}"
    for text in "# hi\r\ndefault: DENY\r\n".encode(encoding), "default: [", "":
        world.policy(text)
        assert rule_of(session.call("t")) == "policy"
    assert "last good policy" in session.stderr


def test_init_schema_and_own_cases(world):
    world.run("policy", "init")
    world.run("policy", "check")
    world.run("policy", "init", code=2)
    schema = json.loads(world.run("policy", "schema").stdout)
    assert schema == json.loads((ROOT / "docs/policy.schema.json").read_text())
    jsonschema.validate({"limits": [{"calls": 1, "per": "1m"}], "programs": {"ls": {}}}, schema)
    assert not jsonschema.Draft202012Validator(schema).is_valid({"polcy": []})
    world.policy(EXAMPLE)
    cases = re.findall(r"```yaml\n(cases:.*?)```", (ROOT / "docs/policy.md").read_text(), re.S)[0]
    world.run("policy", "test", world.write("cases.yaml", cases))
    assert (
        "expects ALLOW and gets APPROVE"
        in world.run("policy", "test", world.write("cases.yaml", cases.replace("APPROVE", "ALLOW")), code=1).stdout
    )


@pytest.mark.parametrize("fault", ["locked", "damaged", "full"])
def test_a_store_that_fails_refuses_the_call(world, fault):
    world.policy("limits: [{calls: 100, per: 1m}]" if fault == "locked" else "")
    command, options = world.toolbox(t={"argv": ["touch", str(world.marker)]}), {}
    first = world.guarded(command)
    assert first.call("t", padding="x" * 15_000) == "" and world.took_marker()
    if fault == "locked":
        world.exits.enter_context(contextlib.closing(sqlite3.connect(world.home / "state.db"))).execute(
            "BEGIN EXCLUSIVE"
        )
    elif fault == "damaged":
        first.close()
        for path in world.home.glob("state.db*"):
            path.write_bytes(b"not a database" * 999)
    else:
        options["preexec_fn"] = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (15_800, 15_800))
    reply = world.guarded(command, **options).call("t", padding="x" * 1000)
    assert rule_of(reply) == "store-unavailable" and not world.took_marker()
    assert {"locked": "locked", "damaged": "not a database", "full": "too large"}[fault] in reply
    world.run("log", "verify")


def test_the_log_shows_tampering_rotates_and_can_leave_arguments_out(world):
    world.policy("log: {arguments: false, rotate: 2KiB, retain: 3s}")
    session = world.guarded(world.toolbox(t=SHELL))
    for value in ["private; touch private"] + ["private"] * 20:
        session.call("t", v=value)
    files = sorted((world.home / "log").iterdir())
    assert len(files) > 3 and len(world.log()) == 21
    assert not any(b"private" in path.read_bytes() for path in world.home.rglob("*") if path.is_file())
    for path, change in (
        (files[1], lambda text: text.replace("allow", "block", 1)),
        (files[1], lambda text: ""),
        (files[0], None),
    ):
        original = path.read_text()
        path.write_text(change(original)) if change else path.unlink()
        assert "broken" in world.run("log", "verify", code=1).stdout
        path.write_text(original)
    time.sleep(3.1)
    for _ in range(6):
        session.call("t", v="later")
    assert not files[0].exists() and world.json("log", "verify")["ok"]


def test_twenty_processes_share_a_home_and_some_are_killed(world):
    world.policy("limits: [{calls: 300, per: 1h}]\nlog: {rotate: 64KiB}")
    command = world.toolbox(t={})
    sessions, chosen = [world.guarded(command) for _ in range(20)], random.Random(4)
    fates = [chosen.randrange(25) if chosen.random() < 0.4 else None for _ in sessions]

    def work(index):
        answered = {}
        with contextlib.suppress(AssertionError, OSError):
            for number in range(25):
                waiting = sessions[index].begin("t", tag=f"{index}-{number}")
                if number == fates[index]:
                    time.sleep(index / 20_000)
                    sessions[index].process.kill()
                answered[f"{index}-{number}"] = rule_of(text_of(sessions[index].reply(waiting)))
        return answered

    with concurrent.futures.ThreadPoolExecutor(20) as pool:
        answered = {tag: rule for result in pool.map(work, range(20)) for tag, rule in result.items()}
    records = world.log()
    assert set(answered.values()) == {None, "rate-limit"}
    assert set(answered) <= {record["arguments"]["tag"] for record in records if record["status"] != "pending"}
    assert 280 <= sum(record["decision"] == "allow" for record in records) <= 300
    world.run("log", "verify")


@pytest.mark.parametrize(("opener", "closer"), ["()", "[]"])
def test_a_deeply_nested_condition_is_read_or_refused_on_reload(world, opener, closer):
    world.policy("default: ALLOW")
    session = world.guarded(world.toolbox(t={}))
    for depth, is_denied in (2000, False), (60, True):
        when = f"{opener * depth}1{closer * depth} != null"
        world.policy({"policy": [{"id": "deep", "effect": "DENY", "resources": ["mcp:tool:t"], "when": when}]})
        assert session.call("t").startswith(BLOCKED) == is_denied
    assert "last good policy" in session.stderr


def test_the_last_records_include_a_call_that_began_long_before(world):
    go = world.work / "go"
    slow = f"[time.sleep(0.05) for _ in iter(lambda: os.path.exists('{go}'), True)] and 'done'"
    session = world.guarded(world.toolbox(slow={"python": slow}, t={}))
    waiting = session.begin("slow")
    for number in range(700):
        session.call("t", n=number)
    go.touch()
    session.reply(waiting)
    assert [record["tool"] for record in world.log("-n", "2")] == ["t", "slow"]
    session.call("t")
    assert world.log("-n", "1") == world.log()[-1:]


def test_an_incident_that_could_not_be_saved_still_counts(world):
    world.policy("quarantine: {after: 1}")
    session = world.guarded(world.toolbox(t=SHELL, other=SHELL))
    assert session.call("t", v="ok") == "ok\n"
    with contextlib.closing(sqlite3.connect(world.home / "state.db")) as state:
        state.execute("CREATE TRIGGER full BEFORE INSERT ON incidents BEGIN SELECT RAISE(ABORT, 'no room'); END")
        assert [rule_of(session.call("t", v=v)) for v in ("x; true y", "ok")] == [
            "shell-injection",
            "store-unavailable",
        ]
        assert session.call("other", v="ok") == "ok\n"
        state.execute("DROP TRIGGER full")
    assert rule_of(session.call("t", v="ok")) == "quarantine" and len(world.json("incidents")["incidents"]) == 1
