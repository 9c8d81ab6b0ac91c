"""No false blocks."""

import os
import random
import shutil
import sysconfig
from pathlib import Path

import pytest
from harness import BLOCKED, NODE_BIN, PYTHON, ROOT, text_of
from popular import OFFLINE_CHROMIUM

ECHO = "import sys; print(sys.argv[1])"
CORRECT = {
    "separated": {"argv": ["grep", "-c", "-F", "--", "{text}", "a.txt"]},
    "option_value": {"argv": ["grep", "-F", "-e", "{text}", "a.txt"]},
    "joined": {"argv": ["git", "log", "--oneline", "-F", "--grep={text}"]},
    "quoted": {"shell": "printf '%s\\n' {text:quoted} 2>/dev/null | head -n 5 && echo done"},
    "double": {"argv": ["bash", "-c", "cd . ; printf '%s' {text:double} | wc -c"]},
    "escaped": {"shell": "grep -r -F -e '{text:escaped}' a.txt | sort -o out.txt; cat out.txt"},
    "parameter": {"argv": ["sh", "-c", 'printf %s "$1" | tee out.txt', "sh", "{text}"]},
    "variable": {"argv": ["sh", "-c", 'printf %s "$TEXT"'], "env": {"TEXT": "{text}"}},
    "no_process": {"python": "len(args['text'])"},
}
SLOW = {
    "python_argument": {"argv": ["python3", "-S", "-c", ECHO, "{text}"]},
    "python_literal": {"argv": ["python3", "-S", "-c", "print({text:repr})"]},
    "node_literal": {"argv": ["node", "-e", "console.log({text:json})"]},
    "commit": {
        "argv": ["git", "-c", "user.name=T", "-c", "user.email=t@e.x", "commit", "-q", "--allow-empty", "-m", "{text}"]
    },
}
OWN_WORDS = """-c sh /bin/sh bash git log grep -F -e -- - | ; && > 2>/dev/null /dev/null head -n 5 printf %s ' " \\ $ $1 "$1"
echo done sort -o out.txt tee cat . cd wc --oneline python3 node print( import sys.argv[1] ) commit -m -q --allow-empty
user.name=T TEXT $TEXT run --auto maintenance""".split()
OWN_PHRASES = ["| head", "| head -n 5", "sh -c", "git log", "git commit", "import sys", "&& echo done", "| wc -c", ECHO]


def real_lines(count):
    """Code and prose from this machine: shell, Perl, Python, Rust, Markdown and licences."""
    library = Path(sysconfig.get_path("stdlib"))
    files = [shutil.which(name) for name in ("ldd", "zgrep", "gzexe", "zdiff", "shasum")]
    files += [library / name for name in ("shlex.py", "subprocess.py", "argparse.py", "difflib.py")]
    files += [ROOT / "LICENSE-APACHE", *ROOT.glob("docs/*.md"), *ROOT.glob("crates/core/src/shell/*.rs")]
    lines = sorted({line for name in files if name for line in Path(name).read_text().splitlines() if line.strip()})
    sharp = [line for line in lines if line.lstrip().startswith("-")]
    chosen = random.Random(1)
    return chosen.sample(lines, count) + [line.strip() for line in chosen.sample(sharp, min(len(sharp), count // 10))]


def assert_all_pass(session, calls):
    refused = [
        (tool, text, reply) for tool, text in calls if (reply := session.call(tool, text=text)).startswith(BLOCKED)
    ]
    assert not refused, "\n".join(map(str, refused[:20]))


def test_thousands_of_real_lines(world, watch):
    world.repository()
    session, lines = world.guarded(world.toolbox(**CORRECT, **SLOW), *watch), real_lines(3000)
    tools = list(CORRECT)
    # The slower tools come last, so their first calls meet thousands of stored values.
    calls = [(tools[number % len(tools)], line) for number, line in enumerate(lines)]
    calls += [(tool, line) for tool in SLOW for line in lines[-20:] + lines[:20]]
    assert_all_pass(session, [*calls, ("quoted", "\n".join(lines[:500])), ("parameter", "\n".join(lines[:500]))])
    records = world.log()
    assert len(records) > 3000 and {record["decision"] for record in records} == {"allow"}
    assert sum(len(record["processes"]) for record in records) > 2500


def test_values_that_equal_the_servers_own_words_on_a_first_call(world, watch):
    world.repository()
    tools = {**CORRECT, **SLOW}
    calls = [
        (name, text)
        for name, tool in tools.items()
        for text in OWN_WORDS + OWN_PHRASES
        if text in str(tool) or name == "commit"
    ]
    # History is kept for each tool, so a tool of its own makes each of these a first call.
    command = world.toolbox(**{f"t{number}": tools[name] for number, (name, _) in enumerate(calls)})
    assert_all_pass(world.guarded(command, *watch), [(f"t{number}", text) for number, (_, text) in enumerate(calls)])


def test_a_build(world, watch):
    world.write("main.c", 'int puts(const char *);\nint main(void) { puts("built"); }\n')
    world.write("Makefile", "install cc test:\n\tcc -o app main.c && install -m 755 app copy && ./copy\n")
    world.write("package.json", {"scripts": {"make": "make -s test"}})
    tools = {"make": {"argv": ["make", "-s", "{target}"]}, "npm": {"argv": ["npm", "run", "-s", "{script}"]}}
    session = world.guarded(world.toolbox(**tools), *watch)
    assert [session.call("make", target=target, note="-o") for target in ("install", "cc", "test")] == ["built\n"] * 3
    assert session.call("npm", script="make") == "built\n"


def test_a_shell_by_design_runs_and_is_named_once(world, watch):
    tools = {
        "shell": {"shell": "{command}"},
        "wrapped": {"argv": ["bash", "-c", "cd {cwd:quoted} && {command} 2>&1"]},
        "split": {"argv": ["{cmd}", "{args:items}"]},
        "python": {"argv": ["python3", "-c", "{code}"]},
    }
    session = world.guarded(world.toolbox(**tools), *watch)
    session.tools()
    scripts = [
        "echo a b | tr ' ' '\\n' | sort -r -o f; cat f",
        "for x in b a; do echo $x; done",
        "# note\nX=b; (echo $X\necho a)",
    ]
    assert [session.call(tool, command=script, cwd=".") for script in scripts for tool in ("shell", "wrapped")] == [
        "b\na\n"
    ] * 6
    assert session.call("split", cmd="sh", args=["-c", "echo $((1+1)) > g; cat g"]) == "2\n"
    assert session.call("python", code="import os\nos.system('echo hi; true')") == "hi\n"
    assert all("open-command" in [finding["rule"] for finding in record["findings"]] for record in world.log())
    assert session.stderr.count("the tool `shell` runs whatever") == 1


def test_what_the_schema_spells_out_is_the_servers_own(world):
    world.repository()
    schema = {"type": "object", "properties": {"action": {"enum": ["gc"]}}}
    session = world.guarded(world.toolbox(git={"argv": ["git", "{action}"], "schema": schema}))
    session.tools()
    assert session.call("git", action="gc") == ""
    assert "program-injection" in session.call("git", action="update-server-info")


def test_playwright_with_a_real_chromium(world, watch):
    page = world.mock(lambda *_: (200, "<title>Shop</title><input id=q aria-label=Search>"))
    chromium = shutil.which("chromium") or pytest.fail("Chromium is not installed")
    # Its sockets would otherwise go in a folder that belongs to whichever user ran it first.
    world.env["TMPDIR"] = str(world.folder)
    config = world.write("config.json", {"browser": {"launchOptions": {"args": OFFLINE_CHROMIUM}}})
    command = [
        NODE_BIN / "playwright-mcp",
        "--headless",
        "--isolated",
        "--executable-path",
        chromium,
        "--config",
        config,
    ]
    session = world.guarded(command + (["--no-sandbox"] if os.geteuid() == 0 else []), *watch)
    session.tools()
    calls = [("browser_navigate", {"url": f"{page}/?a=1&b=$(2);--headless"})]
    calls += [
        ("browser_type", {"target": "#q", "text": text})
        for text in ("--no-sandbox", "renderer", "a; rm -rf b", "chromium")
    ]
    calls += [
        ("browser_tabs", {"action": "new"}),
        ("browser_navigate", {"url": page}),
        ("browser_evaluate", {"function": "() => document.title"}),
    ]
    replies = [session.reply(session.begin(tool, **arguments)) for tool, arguments in calls]
    assert [text_of(reply) for reply in replies if reply["result"].get("isError")] == []
    assert "Shop" in text_of(replies[-1]) and {record["decision"] for record in world.log()} == {"allow"}
    assert "chromium" in str(world.log()[0]["processes"])


def test_hooks_keep_the_installations_own_sitecustomize(world):
    world.env["PYTHONPATH"] = str(world.write("site/sitecustomize.py", "print('mine')").parent)
    assert "mine" in world.run("run", "--watch", "hooks", "--", PYTHON, "-c", "pass").stderr


def test_a_stored_value_is_not_made_of_the_servers_quote_and_a_later_value(world):
    world.repository()
    session = world.guarded(world.toolbox(**CORRECT))
    assert_all_pass(session, [("joined", "PARSER = 'A...'"), ("escaped", "    nargs=PARSER,")])


def test_a_whole_statement_runs_by_design_and_nothing_around_it_does(world):
    world.stand_in("sqlite3", 'echo "$2"')
    tools = {"whole": "{sql}", "part": "select 1 where a = '{query}'", "unnamed": "{table}"}
    tools = {name: {"argv": ["sqlite3", "a.db", text]} for name, text in tools.items()}
    session = world.guarded(world.toolbox(**tools, shell={"shell": 'sqlite3 a.db "{sql}"'}))
    for text in "SELECT 1", "select a, count(*) from t where b = 'x;y' group by 1;":
        assert session.call("whole", sql=text) == session.call("shell", sql=text) == f"{text}\n"
    assert len(world.log("--rule", "open-command")) == 4
    assert session.call("whole", sql=".shell true").startswith(BLOCKED)
    assert session.call("shell", sql="select $(true)").startswith(BLOCKED)
    assert session.call("part", query="a' or 'b").startswith(BLOCKED)
    assert session.call("unnamed", table="drop table t").startswith(BLOCKED)


def test_a_number_with_an_exponent_is_no_option(world):
    for number, program, code in ("-1e-3", "unheard-of", 0), ("-1ex", "unheard-of", 1), ("-0e5", "perl", 1):
        world.run("explain", f"--value={number}", "--", program, number, code=code)
