"""Servers that wrap a developer's tools. Every tool is called, as its description or the README suggests."""

import io
import re
import subprocess
import zipfile

from harness import PEERS
from popular import CODE, MESSAGE, NOTES, Call, FailingCall, RefusedCall, Visit, project, repository, server

TIME = r"\d{4}-\d\d-\d\dT[\d:.]+Z"
# What a pane shows or runs at one moment, and the ids of its processes.
SCREEN = r'(content|current_command|name)\\": \\".*?\\"(?=,?\\n)|(elapsed|pid)\\": [\d.]+'
SCRIPT = '#!/bin/sh\nfor f in $(ls *.txt); do\n  cat $f | grep -c -- "--force"\ndone\n'
TYPESCRIPT = """import { join } from "node:path";

export function greet(name: any) {
  console.log(`it's ${name}`);
  return join("a", name) || -1;
}
"""
TESTS = """import os

import pytest


def test_addition():
    assert 1 + 1 == 2


@pytest.mark.integration
@pytest.mark.parametrize("text", ["a b", "-1"])
def test_calculation(text):
    assert os.environ.get("DEBUG") != "0"
"""
PYPROJECT = """[project]
name = "shop"
version = "1.0"
requires-python = ">=3.9"

[build-system]
requires = ["uv_build"]
build-backend = "uv_build"

[tool.pytest.ini_options]
markers = ["integration", "slow"]

[tool.importlinter]
root_package = "shop"

[[tool.importlinter.contracts]]
id = "layers"
name = "layers"
type = "layers"
layers = ["shop.cart", "shop.prices"]
"""


def link(world, *programs):
    for program in programs:
        (world.bin / program).symlink_to(PEERS / "popular-tools/bin" / program)


def python_project(world):
    world.write("pyproject.toml", PYPROJECT)
    world.write("src/shop/__init__.py", "")
    world.write("src/shop/old/__init__.py", "")
    world.write("src/shop/cart.py", "import sys\nfrom shop.prices import net\n\nTOTAL = net( 2 )\n")
    world.write("src/shop/prices.py", "def net(x):\n    return x\n\n\ndef gross(x):\n    return x * 2\n")
    world.write("tests/test_math.py", TESTS)
    return str(world.work)


def last_pid(replies):
    return int(re.findall(r"PID: (\d+)", replies)[-1])


def wheel(name):
    """An empty package, so that there is something to install without an index."""
    about = {
        "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.2\nProvides-Extra: fast\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
    }
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for file, text in about.items():
            archive.writestr(f"{name}-1.2.dist-info/{file}", text)
    return content.getvalue()


@server("mcp-git", "popular-node-tools", starts="git")
def _(world):
    at = {"repo_path": repository(world)}
    fresh = world.write(world.user / "new app (v2)/a.txt", "").parent
    calls = [
        Call("git_status", "a.txt", **at),
        Call("git_diff_unstaged", "+two", **at),
        Call("git_stash", "Saved", **at),
        Call("git_stash_pop", "a.txt", **at),
        Call("git_create_branch", "", **at, branch_name="fix/dry-run", start_point="main"),
        Call("git_checkout", "a.txt", **at, branch_name="fix/dry-run"),
        Call("git_add", "", **at, files=[NOTES, "src/*.py"]),
        Call("git_diff_staged", "+- first item", **at),
        Call("git_commit", "fix/dry-run", **at, message=MESSAGE),
        Call("git_diff", "first item", **at, target="main...HEAD"),
        Call("git_log", "--force", **at, max_count=5),
        Call("git_show", "greet", **at, revision="HEAD:src/app.py"),
        Call("git_add", "", **at, files=["."]),
        Call("git_reset", "Unstaged", **at),
        Call("git_stash", "Saved", **at),
        Call("git_stash_apply", "a.txt", **at),
        Call("git_init", "Initialized", repo_path=str(fresh)),
    ]
    return Visit([], calls)


@server("github-mcp-server", "popular-node-tools", "github-mcp-server-mcp", starts="sh git")
def _(world):
    at, remote = {"directory": repository(world)}, str(world.user / "team app.git")
    url = "https://localhost/team/app.git"
    with open(world.user / ".gitconfig", "a") as config:
        # The server accepts only HTTPS and SSH remotes, so git is told that one of those means the folder.
        config.write(f'[push]\nautoSetupRemote = true\n[url "{remote}"]\ninsteadOf = {url}\n')
    fresh = world.write(world.user / "new app (v2)/a.txt", "").parent
    # This server puts a message between double quotes, so `$` and backticks would not be honest here.
    message = 'fix(cli): don\'t pass "--force" twice; see #12\n\n- keep a && b\n- print <path> | <size>'
    calls = [
        Call("git-status", "a.txt", **at),
        Call("git-remote-add", "✅", **at, name="origin", url="https://localhost/ann/app.git"),
        Call("git-remote-add", "✅", **at, name="upstream", url="git@localhost:team/app.git"),
        Call("git-remote-set-url", "✅", **at, name="origin", url=url),
        Call("git-remote-list", "upstream", **at),
        Call("git-remote-remove", "✅", **at, name="upstream"),
        Call("git-add", "✅", **at, files=[NOTES, "src/app.py"]),
        Call("git-remove", "✅", **at, file="src/app.py"),
        Call("git-remove-all", "✅", **at),
        Call("git-stash", "stashed", **at, message="WIP: try --force (again)"),
        Call("git-stash-pop", "applied", **at),
        Call("git-add-all", "✅", **at),
        Call("git-commit", "✅", **at, message=message),
        Call("git-push", "pushed", **at),
        Call("git-pull", "✅", **at),
        Call("git-sync", "✅", **at),
        Call("git-log", "--force", **at, maxCount=5),
        Call("git-diff", "+two", **at, target="HEAD~1"),
        Call("git-diff", "+two", **at, target="HEAD^ HEAD"),
        Call("git-blame", "Notes", **at, filePath=NOTES, lineRange="1,+2"),
        Call("git-tag", "✅", **at, action="create", tagName="v1.0.0", message="Release 1.0 (it's stable)"),
        Call("git-tag", "Tagger", **at, action="show", tagName="v1.0.0"),
        Call("git-branch", "✅", **at, branchName="release/1.x"),
        Call("git-bisect", "waiting", **at, action="start"),
        Call("git-bisect", "bad commit known", **at, action="bad", commit="HEAD"),
        Call("git-bisect", "Bisect reset", **at, action="reset"),
        Call("git-checkout", "✅", **at, branchName="feature/login-form", createNew=True),
        Call("git-reset", "HEAD is now", **at, mode="hard", target="HEAD~1"),
        Call("git-cherry-pick", "cherry-picked", **at, commitHash="v1.0.0^{commit}"),
        Call("git-reset", "(mixed)", **at, mode="mixed", target="HEAD^"),
        Call("git-quick-commit", "✅", **at, message="chore: bump deps & tidy"),
        Call("git-rebase", "✅", **at, target="main"),
        Call("git-merge", "✅", **at, branch="release/1.x", strategy="ort"),
        Call("git-reset", "(soft)", **at, mode="soft", target="HEAD~1"),
        Call("git-checkout", "✅", **at, branchName="docs/notes", createNew=True),
        Call("git-flow", "Q&A", **at, message="docs: add Q&A; fix typos"),
        Call("git-tag", "deleted", **at, action="delete", tagName="v1.0.0"),
        Call("git-clone", "✅", directory=str(world.user), url=f"file://{remote}", targetDir="second copy"),
        Call("git-init", "Initialized", directory=str(fresh)),
    ]
    return Visit([], calls, {"GIT_ALLOW_PROTOCOL": "file"}, varies=rf'duration\\":\d+|\d+ms|{TIME}')


@server("@notprolands/ast-grep-mcp", "popular-node-tools", "ast-grep-mcp", starts="ast-grep")
def _(world):
    link(world, "ast-grep")
    world.write("src/app.ts", TYPESCRIPT)
    at = {"project_folder": project(world)}
    rule = "id: logs\nlanguage: typescript\nrule:\n  pattern: console.log($$$ARGS)\n"
    world.write("sgconfig.yml", "ruleDirs: [rules]\n")
    world.write("rules/logs.yml", rule)
    world.write(".rules/helpers/find-import-usage.yml", rule.replace("console.log", "join"))
    narrowed = {"globs": ["*.ts", "!*.test.ts"], "context": 2, "strictness": "ast"}
    change = {"pattern": "console.log($ARG)", "replacement": "logger.info($ARG)", "language": "typescript"}
    calls = [
        # The server takes the exit code for "no match" as a failure.
        FailingCall("dump_syntax_tree", "import_statement", code=CODE, language="python", format="cst"),
        FailingCall("dump_syntax_tree", "MetaVar", code="$A && $A()", language="javascript", format="pattern"),
        Call("test_match_code_rule", "console.log", code=TYPESCRIPT, yaml=rule),
        Call("find_code", "greet", **at, pattern="print($$$)", language="python"),
        Call("find_code", "join", **at, pattern="$A || -1"),
        Call("find_code_by_rule", "console.log", **at, yaml=rule),
        Call("rewrite_code", "+  logger.info", **at, **change, **narrowed, auto_apply=False),
        Call("rewrite_code", "console.log", **at, **change, auto_apply=True),
        Call("analyze-imports", "join", mode="usage", path="src"),
        Call("scan-code", "completed"),
    ]
    return Visit([], calls, varies=r"tmp-\d/[\w-]+")


@server("bash-command-mcp", "popular-node-tools", starts="sh grep python3")
def _(world):
    root = repository(world)
    settings = {"NODE_ENV": "test", "CI": "1", "API_URL": "http://localhost:3000/?a=1&b=2"}
    calls = [
        Call("run", "TODO", command="grep -rn 'TODO' src | head -5", cwd=root, timeoutSeconds=30),
        Call("run", "Notes", cmd="cat *.md", cwd=f"{root}/my notes"),
        Call("run", "test", command='echo "$NODE_ENV $API_URL"', env=settings),
        Call("run", "it's Ann", command="python3 -m app", env={"PYTHONPATH": "src"}),
        Call("run", "it's Ann", command=f"python3 - <<'END'\n{CODE}END"),
        Call("list_background", "No tracked"),
        Call("run_background", "Started", command="python3 src/app.py --loud > out.log 2>&1", cwd=root),
        Call("wait_background", "EXIT_CODE: 0", pid=last_pid, timeoutSeconds=5),
        Call("tail_background", "STDOUT", pid=last_pid, lines=5),
        Call("kill_background", "already exited", pid=last_pid),
    ]
    env = {"OTEL_ENABLED": "false", "BASH_COMMAND_MCP_LOG_DIR": str(world.user / "logs")}
    return Visit([], calls, env, varies=rf"(PID:?|Process) \d+|{TIME}|logs/[\w.-]+")


@server("cargo-mcp", "popular-tools", starts="cargo")
def _(world):
    # The real cargo needs the toolchain in the real home.
    world.stand_in("cargo", 'echo "cargo $*"')
    at = {"workspace_path": str(world.write("my crate/Cargo.toml", '[package]\nname = "shop"\n').parent)}
    features = {"features": ["serde", "tokio/full"]}
    calls = [
        Call("cargo_build", "cargo build", **at, **features, release=True, target="wasm32-unknown-unknown"),
        Call("cargo_test", "cargo test", **at, **features, test_name="cart::tests::adds_one"),
        Call("cargo_run", "--port", **at, bin_name="server", args=["--port", "8080", "-v", "my file.txt"]),
        Call("cargo_run", "--config", **at, args=["--config", "dev.toml", "--output=report.json"]),
        Call("cargo_check", "cargo check", **at, **features),
        Call("cargo_clippy", "cargo clippy", **at, **features, fix=True),
        Call("cargo_fmt", "cargo fmt", **at, check=True),
        Call("cargo_doc", "cargo doc", **at, no_deps=True),
        Call("cargo_tree", "cargo tree", **at, **features, package="serde@1.0.200"),
        Call("cargo_update", "cargo update", **at, package="serde"),
        Call("cargo_bench", "cargo bench", **at, **features, bench_name="parse"),
        Call("cargo_clean", "cargo clean", **at),
    ]
    return Visit([], calls)


@server("cmd-line-mcp", "popular-tools", starts="ls grep wc mkdir cp")
def _(world):
    root, session = project(world), {"session_id": "session-1"}
    calls = [
        Call("list_available_commands", "grep"),
        Call("get_command_help", "grep"),
        Call("get_configuration", "security"),
        Call("approve_directory", "true", **session, directory=root, remember=True),
        Call("approve_command_type", "true", **session, command_type="write", remember=True),
        Call("list_directories", "whitelisted", **session),
        Call("execute_read_command", "Q&A", **session, command="ls -1 'my notes'"),
        Call("execute_read_command", "1", **session, command=f"grep -rn TODO {root}/src | wc -l"),
        Call("execute_read_command", "greet", **session, command="grep -r --include=*.py -e greet src"),
        Call("execute_command", "app.py", **session, command="mkdir -p out; cp src/app.py out/ && ls out"),
    ]
    return Visit([], calls)


@server("mcp-server-uv", "popular-tools", starts="uv")
def _(world):
    at = {"project_path": python_project(world)}
    for name in "colours", "dates":
        wheels = world.write(world.user / f"wheels/{name}-1.2-py3-none-any.whl", wheel(name)).parent
    world.write("requirements.in", "colours>=1\n")
    world.write("requirements.txt", "colours==1.2\n")
    fresh = world.write(world.user / "new app/notes.txt", "").parent
    env = {"UV_NO_CONFIG": "1", "UV_PYTHON_DOWNLOADS": "never", "UV_FIND_LINKS": str(wheels)}
    env.update(UV_DEFAULT_INDEX=world.mock(lambda *_: (404, {})), UV_PUBLISH_URL=world.mock(lambda *_: (200, {})))
    env.update(UV_PUBLISH_USERNAME="ann", UV_PUBLISH_PASSWORD="made-up")
    calls = [
        Call("uv_init", "", project_path=str(fresh), name="new-app"),
        Call("uv_lock", "", **at),
        Call("uv_sync", "", **at),
        Call("uv_add", "", **at, packages=["colours[fast]>=1.0,<2"]),
        Call("uv_add", "", **at, packages=["dates~=1.2; python_version >= '3.9'"], dev=True),
        Call("uv_tree", "colours v1.2", **at),
        Call("uv_tree", "Dependency tree", **at, package="colours"),
        Call("uv_run", "shop", **at, command='python -c "import shop; print(shop.__name__)"'),
        Call("uv_run", "usage", **at, command="python -m json.tool --help"),
        Call("uv_run", "", **at, command="--with dates python src/shop/cart.py --verbose"),
        Call("uv_remove", "", **at, packages=["dates"], dev=True),
        Call("uv_pip_install", "", **at, packages=["dates==1.2", "colours"]),
        Call("uv_pip_upgrade", "", **at, packages=["dates"]),
        Call("uv_pip_list", "Installed", **at),
        Call("uv_pip_uninstall", "", **at, packages=["dates"]),
        Call("uv_pip_compile", "colours==1.2", **at, requirements_file="requirements.in"),
        Call("uv_pip_sync", "", **at),
        Call("uv_build", "", **at),
        Call("uv_publish", "", **at),
    ]
    return Visit([], calls, env)


@server("mcp-shellcheck", "popular-tools", "shellcheck-mcp-server", starts="shellcheck")
def _(world):
    link(world, "shellcheck")
    path = str(world.write("my scripts/build (old).sh", SCRIPT))
    calls = [
        Call("shellcheck_info", "version"),
        Call("shellcheck", "2045", file_path=path, shell="sh", severity="warning", check_sourced=True),
        Call("shellcheck", "2086", script_content=SCRIPT, shell="bash", exclude="SC1090,SC2148"),
        Call("shellcheck", "2115", script_content="rm -rf $DIR/*", enable_all=True),
    ]
    return Visit([], calls)


@server("mcp-tools-py", "popular-tools", starts="python ruff bandit vulture lint-imports")
def _(world):
    root, source = python_project(world), {"target_directories": ["src"]}
    prices = "src/shop/prices.py"
    calls = [
        Call("run_pylint_check", "W0611", **source, extra_args=["--disable=C,R", "--max-line-length=120"]),
        Call("run_pytest_check", "Passed: 2", extra_args=["tests/test_math.py::test_calculation", "-vvv"]),
        Call("run_pytest_check", "Passed: 2", extra_args=["-k", "calculation and not slow", "-s", "--tb=short", "-x"]),
        RefusedCall(
            "run_pytest_check", "Passed: 2", markers=["integration"], env_vars={"DEBUG": "1", "APP_MODE": "test"}
        ),
        Call(
            "run_mypy_check",
            "type issues",
            **source,
            disable_error_codes=["import", "arg-type"],
            follow_imports="silent",
        ),
        Call("run_mypy_check", "No type errors", **source, strict=False, cache_dir=".mypy_cache"),
        Call("run_lint_imports_check", "PASSED", extra_args=["--contract", "layers", "--verbose"]),
        Call("run_vulture_check", "gross", **source, min_confidence=60, extra_args=["--exclude", "*/old/*"]),
        Call("run_ruff_check", "D10", **source, select=["D", "DOC"], extra_args=["--preview"]),
        Call("run_ruff_fix", "applied", **source, select=["F401"], extra_args=["--unsafe-fixes"]),
        Call("run_bandit_check", "No bandit", **source, extra_args=["-ll", "--skip", "B101"]),
        Call("run_tach_check", "not available"),
        Call("run_format_code", "isort", **source, steps=["isort"], check_only=True),
        Call("run_format_code", "reformatted", **source, steps=["isort", "black"]),
        Call("list_symbols", "gross", file=prices),
        Call("find_references", "cart.py", file=prices, symbol_name="net"),
        Call("rename_symbol", "success", file=prices, symbol_name="net", new_name="net_price"),
        Call("move_symbol", "success", source_file=prices, symbol_names=["gross"], dest_file="src/shop/tax.py"),
        Call("move_module", "Would modify", source_module=prices, dest_package="src/shop/old", dry_run=True),
        Call("get_library_source", "class JSONEncoder", import_path="json.JSONEncoder", max_lines=5),
        Call("sleep", "Slept", sleep_seconds=0),
    ]
    return Visit(
        ["--project-dir", root, "--venv-path", PEERS / "popular-tools", "--console-only"],
        calls,
        {"PYTHONPATH": f"{root}/src"},
        varies=r"[\d.]+ seconds",
    )


@server("mcp-tmux", "popular-tools", starts="tmux")
def _(world):
    root, pane = project(world), {"target_pane": "dev:0.0"}
    # A socket of its own keeps this away from the user's sessions.
    env = {"TMUX_TMPDIR": str(world.work), "SHELL": "/bin/sh", "PS1": "> "}
    world.exits.callback(subprocess.run, ["tmux", "kill-server"], env={**world.env, **env}, capture_output=True)
    calls = [
        Call("tmux_version", "version"),
        Call("tmux_list_targets", "local"),
        Call("tmux_new_session", "dev", name="dev", start_directory=root, command="sh"),
        Call("tmux_has_session", "true", session="dev"),
        Call("tmux_send_keys", "sent", **pane, text="echo ready-$(expr 40 + 2)", enter=True),
        Call("tmux_wait_for_text", "true", **pane, pattern=r"ready-\d+", regex=True, timeout=20),
        Call("tmux_run", "TODO", **pane, command="grep -rn 'TODO' src | head -1", timeout=20),
        Call("tmux_send_keys", "sent", **pane, text="python3 src/app.py --loud > out.txt; cat out.txt", enter=True),
        Call("tmux_wait_for_text", "true", **pane, pattern="it's Ann", timeout=20),
        Call("tmux_send_keys", "sent", **pane, keys=["C-c"]),
        Call("tmux_wait_for_idle", "true", **pane, idle_seconds=0.2),
        Call("tmux_capture_pane", "ready-42", **pane, start=-100),
        Call("tmux_query", "work", **pane, format="#{pane_current_path}"),
        Call(
            "tmux_new_window",
            "logs & tests",
            session="dev",
            name="logs & tests",
            command="tail -f a.txt src/app.py | cat",
        ),
        Call("tmux_split_window", "%2", **pane, vertical=True, start_directory=f"{root}/my notes"),
        Call("tmux_list_panes", "%0", session="dev"),
        Call("tmux_rename", "renamed", kind="window", id="dev:1", new_name="build (debug)"),
        Call("tmux_select", "selected", kind="pane", id="%0"),
        Call("tmux_list", "build (debug)", kind="window", scope="dev"),
        Call("tmux_command", "dev", args=["list-sessions", "-F", "#{session_name}"]),
        Call("tmux_command", "exit_code", args=["resize-pane", "-t", "%0", "-D", "2"]),
        Call("tmux_new_session", "ci", name="ci", start_directory=root, command="sh", env={"APP_MODE": "test"}),
        Call("tmux_kill", "killed", kind="window", id="dev:1"),
        Call("tmux_kill", "killed", kind="server"),
    ]
    return Visit([], calls, env, varies=SCREEN)
