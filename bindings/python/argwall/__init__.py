"""A command builder in which the safe way is the easy way, and the rest of argwall's engine as calls."""

from ._bridge import Refused
from ._command import Output, argv, arun, git_ref, options, path, run, url, uuid
from ._engine import Gate, judge, validate_launch

__all__ = [
    "Gate",
    "Output",
    "Refused",
    "argv",
    "arun",
    "git_ref",
    "judge",
    "options",
    "path",
    "run",
    "url",
    "uuid",
    "validate_launch",
]
