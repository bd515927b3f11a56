"""Turn driving logs into a motion planner and score it in closed loop.

Each command is a function of the same name here. They load on first use, so importing the package is instant.
"""

from importlib import import_module
from typing import Any

from icdp.errors import IcdpError

_COMMANDS = ("demo", "ingest", "generate", "inspect", "train", "eval", "report", "sweep", "export", "bench")

__all__ = ["IcdpError", *_COMMANDS]


def __getattr__(name: str) -> Any:
    if name not in _COMMANDS:
        raise AttributeError(f"module 'icdp' has no attribute {name!r}")
    return getattr(import_module(f"icdp.commands.{name}"), name)


def __dir__() -> list[str]:
    return __all__
