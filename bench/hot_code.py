"""Rewrites crates/cli/hot-code.txt: the functions that perf sees a start and a call spend time in.

It needs a release with symbols: cargo rustc --release -p argwall --bin argwall -- -C strip=none
"""

import os
import re
import signal
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable

from clients import ARGWALL, GUARD, ROOT, SERVER, Client, timed
from gateways import own_gateway

# The file is named, since perf would otherwise take a pipe for it.
RECORD = ["perf", "record", "--quiet", "--freq=20000", "--output=perf.data"]


def sampled() -> list[str]:
    lines = subprocess.check_output(
        ["perf", "script", "--input=perf.data", "--no-demangle", "--fields=ip,sym,dso"], text=True
    ).splitlines()
    return [line.split()[1] for line in lines if ARGWALL in line and "[unknown]" not in line]


def pattern(name: str) -> str:
    """Without the hash that ends a Rust function's name, which differs from build to build."""
    return re.sub(r"17h[0-9a-f]{16}E.*", "17h*", name)


def patterns(hot: list[str]) -> list[str]:
    """A pattern also brings a generic function's other instances. Those that bring more than they save are left out,
    and the rest of that kind come last."""
    sizes, instances = Counter[str](), Counter[str]()
    for fields in map(str.split, subprocess.check_output(["nm", "--print-size", ARGWALL], text=True).splitlines()):
        if len(fields) == 4:
            sizes[pattern(fields[3])] += int(fields[1], 16)
            instances[pattern(fields[3])] += 1
    used = Counter(map(pattern, dict.fromkeys(hot)))
    worthwhile = [name for name in used if instances[name] == used[name] or sizes[name] < used[name] * 32 * 1024]
    return sorted(worthwhile, key=lambda name: instances[name] > used[name] and sizes[name] > 2048)


def while_serving(client: Client, job: Callable[[Client], object]) -> list[str]:
    perf = subprocess.Popen([*RECORD, f"--pid={client.process.pid}", "--no-inherit"])
    time.sleep(1)
    job(client)
    perf.send_signal(signal.SIGINT)
    perf.wait()
    client.close()
    return sampled()


def echo(client: Client) -> None:
    timed(lambda: client.call("echo", text="hello"), 10_000)


with tempfile.TemporaryDirectory() as folder:
    os.mkdir(f"{folder}/work")
    os.chdir(f"{folder}/work")
    os.environ.update(HOME=f"{folder}/home", ARGWALL_HOME=f"{folder}/state")
    hot = while_serving(Client(GUARD + SERVER), echo)
    hot += while_serving(Client(GUARD + SERVER), lambda client: client.call("start", count=1000, words=["value"]))
    starts = 'for _ in $(seq 1500); do "$0" run --sandbox offline -- /bin/true; done'
    subprocess.run([*RECORD, "bash", "-c", starts, ARGWALL], stdin=subprocess.DEVNULL, check=True)
    hot += sampled()
    hot += while_serving(own_gateway(), echo)
    lines = ["# Written by bench/hot_code.py, and read by build.rs.", *patterns(hot)]
    (ROOT / "crates/cli/hot-code.txt").write_text("\n".join(lines) + "\n")
