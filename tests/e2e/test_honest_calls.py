"""No false blocks."""

import os
import re
import shutil

import pytest
from harness import BLOCKED, NODE_BIN, PYTHON, text_of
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


def assert_all_pass(session, calls):
    refused = [
        (tool, text, reply) for tool, text in calls if (reply := session.call(tool, text=text)).startswith(BLOCKED)
    ]
    assert not refused, "\n".join(map(str, refused[:20]))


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


def test_a_quoted_value_that_repeats_part_of_the_servers_own_line(world, watch):
    lines = ["echo {text:quoted} > out.txt", "cd . && grep -c -e {text:quoted} a.txt 2>&1 | sort -u >> $HOME/log"]
    calls = []
    for line in lines:
        words = [word for word in line.split() if "{" not in word]
        calls += [(line, " ".join(words[start : start + size])) for size in (2, 3) for start in range(len(words) - 1)]
    command = world.toolbox(**{f"t{number}": {"shell": line} for number, (line, _) in enumerate(calls)})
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


def test_what_the_schema_spells_out_is_the_servers_own(world, watch):
    world.repository()
    schema = {"type": "object", "properties": {"action": {"enum": ["gc"]}}}
    session = world.guarded(world.toolbox(git={"argv": ["git", "{action}"], "schema": schema}), *watch)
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


def test_a_stored_value_is_not_made_of_the_servers_quote_and_a_later_value(world, watch):
    world.repository()
    session = world.guarded(world.toolbox(**CORRECT), *watch)
    assert_all_pass(session, [("joined", "PARSER = 'A...'"), ("escaped", "    nargs=PARSER,")])


def test_a_whole_statement_runs_by_design_and_nothing_around_it_does(world, watch):
    world.stand_in("sqlite3", 'echo "$2"')
    tools = {"whole": "{sql}", "part": "select 1 where a = '{query}'", "unnamed": "{table}"}
    tools = {name: {"argv": ["sqlite3", "a.db", text]} for name, text in tools.items()}
    session = world.guarded(world.toolbox(**tools, shell={"shell": 'sqlite3 a.db "{sql}"'}), *watch)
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


def argv(line):
    return {"argv": line.split()}


# For each kind of honest call that looks like syntax: a tool, and values for its one parameter.
BY_EFFECT = {
    "wildcards": [
        ({"shell": "ls {pattern}"}, ["*.py", "src/**/*.py", "*", "a.???", "~/notes", "*.py *.txt", "[ab].txt"]),
        ({"shell": "git add {files}"}, ["*.py", "src/*.py"]),
        ({"shell": "git show {ref}"}, ["HEAD~1", "HEAD^", "stash@{0}"]),
        ({"shell": "pip install {package}"}, ["requests[socks]", "django~=4.2"]),
        ({"shell": "curl -s {url}"}, ["http://localhost:3000/a?b=1"]),
    ],
    "sed": [
        (argv("sed -n {script} a.txt"), ["s/one/two/p", "1,5p", "/^#/d; s/ *$//; p", "/a/,/b/{s|x|y|g;p}"]),
        (argv("sed -i -E -e {expression} a.txt"), [r"s/(\w+) (\w+)/\2 \1/g", "$a the end", "s/we/ew/I"]),
    ],
    "awk": [
        (argv("awk {program} a.txt"), ["{print $1}", "NR > 1 { s += $3 } END { print s }", "!seen[$0]++"]),
        (argv("awk {script} a.txt"), ['$2 > 5 || /a|b/ {printf "%s|%d", $1, $2}', '{ print ($1 > 5 ? "a" : "b") }']),
    ],
    "ffmpeg": [
        (argv("ffmpeg -i a.mp4 -vf {filter} b.mp4"), ["scale=640:-2,fps=10", "drawtext=text='Hello':x=10:y=10"]),
        (argv("ffmpeg -i a.mp4 -vf {filter} b.mp4"), ["select='gt(scene,0.4)',showinfo"]),
        (argv("ffmpeg -i a.mp4 -af {audio_filter} b.mp4"), ["loudnorm=I=-16:TP=-1.5", "volume=2,atempo=1.25"]),
        (
            argv("ffmpeg -i a.mp4 -filter_complex {filter_complex} b.gif"),
            ["split[a][b];[a]palettegen[p];[b][p]paletteuse"],
        ),
    ],
    "subcommands": [
        (argv("npm {action}"), ["install", "test", "ci", "outdated"]),
        (argv("git {action}"), ["status", "pull", "push"]),
        (argv("cargo {subcommand}"), ["build", "clippy"]),
        (argv("docker compose {action}"), ["up", "down"]),
    ],
    "arguments": [
        (argv("ruff check {extra_args:items} ."), [["--preview"], ["--fix", "--select", "E,F"]]),
        (argv("pytest {extra_args:items}"), [["-x", "--lf"], ["--cov=src"], ["-p", "no:cacheprovider"]]),
        (argv("cargo clippy {extra_args:items}"), [["--all-targets", "--", "-D", "warnings"]]),
        (argv("cargo run -- {args:items}"), [["--port", "80"]]),
        (argv("kubectl label pod web a=b {flags:items}"), [["--overwrite"]]),
        ({"shell": "pytest {args}"}, ["-x -q", "-k 'a and b'"]),
    ],
}


def stand_ins(world):
    for program in "black cargo curl docker ffmpeg git isort kubectl make npm pip pytest ruff tsc".split():
        world.stand_in(program, "echo ran")


@pytest.mark.parametrize("kind", BY_EFFECT)
def test_what_looks_like_syntax_is_judged_by_its_effect(world, watch, kind):
    stand_ins(world)
    world.write("a.py", "")
    calls = [(tool, value) for tool, values in BY_EFFECT[kind] for value in values]
    session = world.guarded(world.toolbox(**{f"t{number}": tool for number, (tool, _) in enumerate(calls)}), *watch)
    session.tools()
    for number, (tool, value) in enumerate(calls):
        parameter = re.search(r"\{([a-z_]+)", str(tool))[1]
        assert not session.call(f"t{number}", **{parameter: value}).startswith(BLOCKED), (tool, value)


def test_a_key_of_the_servers_table_may_equal_a_programs_name(world, watch):
    stand_ins(world)
    table = "{'isort': ['isort', '.'], 'black': ['black', '-q', '.']}"
    run = f"[__import__('subprocess').call({table}[step], stdout=sys.stderr) for step in args['steps']]"
    assert (
        world.guarded(world.toolbox(format={"python": run}), *watch).call("format", steps=["isort", "black"])
        == "[0, 0]"
    )


@pytest.mark.parametrize(
    ("earlier", "line"),
    [
        ("> out.txt", "date > out.txt"),
        ("Run `date > out.txt` first", "date > out.txt"),
        ("date > out.txt", "date > out.txt"),
        ("npm run build && npm test", "npm run build && npm test"),
    ],
)
def test_a_fixed_command_runs_after_a_search_for_its_text(world, watch, earlier, line):
    stand_ins(world)
    session = world.guarded(world.toolbox(search=argv("grep -r -F -e {pattern} ."), fixed={"shell": line}), *watch)
    session.call("search", pattern=earlier)
    assert not session.call("fixed").startswith(BLOCKED)


def test_a_template_runs_after_a_search_for_what_it_gives(world):
    world.write("a.txt", "b\na\n")
    tools = world.toolbox(note={}, top={"shell": "sort {file} | uniq -c > counts.txt; cat counts.txt"})
    session = world.guarded(tools)
    session.call("note", text="sort a.txt | uniq -c > counts.txt; cat counts.txt")
    assert session.call("top", file="a.txt").split() == ["1", "a", "1", "b"]


@pytest.mark.parametrize("words", [["tsc", "-p", "tsconfig.json"], ["make", "-C", "src"], ["git", "help", "log"]])
def test_the_command_in_a_refusal_lifts_it_in_the_running_session(world, watch, words):
    stand_ins(world)
    session = world.guarded(world.toolbox(tool={"argv": [words[0], "{args:items}"]}), *watch)
    refusal = session.call("tool", args=words[1:])
    world.run(*re.search(r"`argwall (allow \w+)`", refusal)[1].split())
    assert session.call("tool", args=words[1:]) == "ran\n"
