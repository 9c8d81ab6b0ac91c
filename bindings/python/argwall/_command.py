"""Templates, typed values, and running."""

from __future__ import annotations

import asyncio
import functools
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Union

from ._bridge import Refused, call

Item = Union[str, int, float, "os.PathLike[str]"]
Items = Union[Item, Sequence[Item]]


@dataclass(frozen=True)
class Typed:
    items: list[str]
    kind: Any = "text"


@dataclass(frozen=True)
class Output:
    argv: list[str]
    returncode: int
    stdout: str
    stderr: str
    truncated: bool


def _items(value: object) -> list[str]:
    items = value if isinstance(value, (list, tuple)) else [value]
    if not all(isinstance(item, (str, int, float, os.PathLike)) for item in items):
        raise Refused("Blocked by argwall (parameter): a value must be text, a number, a path, or a flat list of them.")
    return [os.fspath(item) if isinstance(item, os.PathLike) else str(item) for item in items]


def git_ref(value: Items) -> Typed:
    return Typed(_items(value), "git_ref")


def uuid(value: Items) -> Typed:
    return Typed(_items(value), "uuid")


def path(value: Items, *, within: str | os.PathLike[str]) -> Typed:
    """A path inside a folder, after symlinks. The program gets it as an absolute path."""
    return Typed(_items(value), {"path": os.fspath(within)})


def url(value: Items, *, schemes: Sequence[str] = ("https",), hosts: Sequence[str] = ()) -> Typed:
    return Typed(_items(value), {"url": {"schemes": list(schemes), "hosts": list(hosts)}})


def options(value: Items, *, allow: Sequence[str]) -> Typed:
    """Options of the caller's choosing, each of which must be among `allow`."""
    return Typed(_items(value), {"options": list(allow)})


@functools.lru_cache(maxsize=1024)
def _template(template: str) -> Any:
    return call("template", template)


def _command(template: str, values: Mapping[str, Items | Typed], settings: Mapping[str, Any]) -> dict[str, Any]:
    parts, names = _template(template)
    given = {
        name: vars(value) if isinstance(value, Typed) else {"items": _items(value)} for name, value in values.items()
    }
    return {"parts": parts, "names": names, "values": given, "settings": settings}


def argv(
    template: str, /, *, programs: Sequence[str] | None = None, allow_batch: bool = False, **values: Items | Typed
) -> list[str]:
    """The program's absolute path and its arguments, with each `{name}` placed as data."""
    words: list[str] = call("argv", _command(template, values, {"programs": programs, "allow_batch": allow_batch}))
    return words


def run(
    template: str,
    /,
    *,
    cwd: str | os.PathLike[str] | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    max_output: int | None = None,
    input: str | None = None,
    programs: Sequence[str] | None = None,
    allow_batch: bool = False,
    **values: Items | Typed,
) -> Output:
    """Runs a command with no shell and a clean environment. A timeout ends its whole process tree."""
    settings = {"cwd": cwd, "env": dict(env or {}), "timeout": timeout, "max_output": max_output, "input": input}
    command = _command(template, values, {**settings, "programs": programs, "allow_batch": allow_batch})
    done = call("run", command)
    return Output(done["argv"], done["status"], done["stdout"], done["stderr"], done["truncated"])


async def arun(template: str, /, **values_and_settings: Any) -> Output:
    """`run`, without holding up the event loop."""
    return await asyncio.to_thread(run, template, **values_and_settings)
