"""Launch entries, verdicts, and the policy gate with its log."""

from __future__ import annotations

import asyncio
import functools
import inspect
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar, cast

from ._bridge import call

Tool = TypeVar("Tool", bound=Callable[..., Any])
Findings = list[dict[str, Any]]


def validate_launch(
    entry: Mapping[str, Any], *, root: str | os.PathLike[str], interpreters: Sequence[str] = ()
) -> Findings:
    """Why a launch entry fails the `strict` profile. Empty if it passes."""
    return cast(
        Findings, call("validate_launch", {"entry": dict(entry), "root": root, "interpreters": list(interpreters)})
    )


def judge(argv: Sequence[str], /, **values: Any) -> Findings:
    """What the guard would refuse in `argv`, if these values came from a caller."""
    return cast(Findings, call("judge", {"argv": list(argv), "values": values}))


@contextmanager
def _recorded(admitted: int) -> Iterator[None]:
    succeeded = False
    try:
        yield
        succeeded = True
    finally:
        call("finish", {"call": admitted, "succeeded": succeeded})


class Gate:
    """A decorator that gives a tool the policy gate and the log, with no gateway."""

    def __init__(
        self,
        server: str,
        *,
        policy: str | os.PathLike[str] | None = None,
        home: str | os.PathLike[str] | None = None,
        context: Mapping[str, str] | None = None,
    ) -> None:
        self._gate = call("gate", {"server": server, "policy": policy, "home": home, "context": dict(context or {})})

    def __call__(self, tool: Tool) -> Tool:
        signature = inspect.signature(tool)

        def admit(*given: Any, **named: Any) -> int:
            arguments = signature.bind(*given, **named)
            arguments.apply_defaults()
            return int(
                call("admit", {"gate": self._gate, "tool": tool.__name__, "arguments": dict(arguments.arguments)})
            )

        @functools.wraps(tool)
        def gated(*given: Any, **named: Any) -> Any:
            with _recorded(admit(*given, **named)):
                return tool(*given, **named)

        @functools.wraps(tool)
        async def gated_async(*given: Any, **named: Any) -> Any:
            with _recorded(await asyncio.to_thread(admit, *given, **named)):
                return await tool(*given, **named)

        return cast(Tool, gated_async if inspect.iscoroutinefunction(tool) else gated)
