"""The way into the native core, and its errors."""

from __future__ import annotations

import json
from typing import Any

from . import _native


class Refused(ValueError):
    """A value or a call was refused. The text tells a model what to do instead."""


_ERRORS = {"refused": Refused, "usage": TypeError, "timeout": TimeoutError, "failed": OSError}


def _plain(value: Any) -> Any:
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)


_ENCODER = json.JSONEncoder(default=_plain)


def call(operation: str, request: Any) -> Any:
    kind, value = json.loads(_native.call(_ENCODER.encode({operation: request})))
    if kind != "ok":
        raise _ERRORS[kind](value)
    return value
