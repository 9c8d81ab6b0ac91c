"""The wheel and the npm tarball from scripts/packages, each installed in an empty environment."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import BLOCKED, PEERS, PYTHON, ROOT

PACKAGES = ROOT / "target/packages"
POLICY = "policy: [{id: no-erase, effect: DENY, resources: ['mcp:tool:erase']}]"


def run(world, *words):
    done = subprocess.run(
        list(map(str, words)), cwd=world.work, env=world.env, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def python(world):
    environment = world.folder / "environment"
    run(world, "uv", "venv", "--python", PYTHON, environment)
    run(world, "uv", "pip", "install", "--no-index", "--python", environment, *PACKAGES.glob("*.whl"))
    return environment / "bin/python"


def node(world):
    world.write("package.json", {"private": True})
    run(world, "npm", "install", "--offline", "--no-audit", *PACKAGES.glob("*.tgz"))
    return shutil.which("node")


@pytest.mark.parametrize(
    ("language", "install", "name"), [("python", python, "example.py"), ("js", node, "example.mjs")]
)
def test_the_readme_examples(world, language, install, name):
    world.repository()
    (example,) = re.findall(rf"```{language}\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    printed = run(world, install(world), world.write(name, example))
    assert "+two" in printed and BLOCKED in printed and not (world.work / "marker").exists()


PYTHON_ENGINE = """
import argwall, asyncio
gate = argwall.Gate("tools")
@gate
def erase(name): print("erased")
@gate
async def show(name): return name
assert asyncio.run(show("a")) == "a"
for attempt in (lambda: erase("a"), lambda: argwall.run("sleep {s}", s=30, timeout=0.1)):
    try: attempt()
    except (argwall.Refused, TimeoutError) as error: print(type(error).__name__)
print(argwall.judge(["git", "diff", "--output=x"], ref="--output=x")[0]["rule"])
print(len(argwall.validate_launch({"command": "sh", "args": ["-c", "true"]}, root=".")) > 0)
"""

NODE_ENGINE = """
import { gate, judge, run, validateLaunch } from "argwall";
const gated = gate("tools");
if ((await gated("show", ({ name }) => name)({ name: "a" })) !== "a") throw new Error("no result");
await gated("erase", () => console.log("erased"))({ name: "a" }).catch((error) => console.log(error.constructor.name));
await run({ timeout: 100 })`sleep ${30}`.catch((error) => console.log(error.constructor.name + "Error"));
console.log(judge(["git", "diff", "--output=x"], { ref: "--output=x" })[0].rule);
console.log(validateLaunch({ command: "sh", args: ["-c", "true"] }, { root: "." }).length > 0 ? "True" : "False");
"""


@pytest.mark.parametrize(
    ("install", "name", "source"),
    [(python, "a.py", PYTHON_ENGINE), (node, "a.mjs", NODE_ENGINE)],
    ids=["python", "node"],
)
def test_the_gate_the_verdict_and_launch_entries(world, install, name, source):
    world.policy(POLICY)
    assert run(world, install(world), world.write(name, source)).split() == [
        "Refused",
        "TimeoutError",
        "option-injection",
        "True",
    ]
    assert {"show", "erase"} <= {record.get("tool") for record in world.log()}


def example(world, language):
    if language == "rust":
        return [ROOT / "target/debug/argwall-example"]
    if language == "python":
        folder = world.folder / "server"
        run(
            world, "uv", "pip", "install", "--no-index", "--python", PYTHON, "--target", folder, *PACKAGES.glob("*.whl")
        )
        return [PYTHON, shutil.copy(ROOT / "examples/python/server.py", folder)]
    modules = PEERS / "node/node_modules"
    program = node(world)
    for name in "@modelcontextprotocol", "zod":
        (world.work / "node_modules" / name).symlink_to(modules / name)
    world.write("setup.yaml", {"read": [str(modules)]})
    return [program, Path(shutil.copy(ROOT / "examples/node/server.mjs", world.work))]


@pytest.mark.parametrize("language", ["python", "node", "rust"])
def test_the_example_servers_work_and_have_no_findings(world, language):
    command = example(world, language)
    world.write("logs/a.log", "-v isn't an option\n")
    assert "an option" in world.bare(command).call("search_logs", pattern="-v isn't", directory="logs")
    setup = ["--setup", "setup.yaml"] if language == "node" else []
    report = json.loads(world.run("probe", "--format", "json", "--require-coverage", *setup, "--", *command).stdout)
    assert not report["findings"] and {row["status"] for row in report["coverage"]} == {"safe"}
    assert not world.json("audit", ROOT / "examples" / language)["findings"]
