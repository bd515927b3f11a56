"""Finding checkpoints and reading what they say of themselves, with no torch.

Each is one safetensors file, which alone is enough to rebuild the planner and to resume its training.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from icdp.errors import IcdpError
from icdp.files import check_format, what_is

VERSION = 1
_ADVICE = "give a run's folder, or a .safetensors file from it"


def checkpoints_of(run: Path) -> list[Path]:
    """Oldest first."""
    return sorted((run / "checkpoints").glob("[0-9]*.safetensors"))


def find_checkpoint(path: Path) -> Path:
    """The file itself, or a run's latest."""
    if path.is_file():
        return path
    if found := checkpoints_of(path):
        return found[-1]
    cause = "it has saved no checkpoint yet" if (path / "run.json").is_file() else what_is(path)
    raise IcdpError(f"{path} is not a trained run: {cause}; {_ADVICE}")


@contextmanager
def opened(checkpoint: Path, framework: str) -> Iterator[Any]:
    try:
        with safe_open(checkpoint, framework) as file:
            yield file
    except (SafetensorError, json.JSONDecodeError) as error:
        if checkpoint.suffix != ".safetensors":
            raise IcdpError(f"{checkpoint} is not a checkpoint; {_ADVICE}") from error
        raise IcdpError(
            f"{checkpoint} is not a whole checkpoint ({error}); copy it again, or remove it to use the one before"
        ) from error


def describe(checkpoint: Path) -> dict[str, Any]:
    """What a checkpoint says of itself: weights_hash, method, preset, seed, update, settings, drives, vehicle."""
    with opened(checkpoint, "np") as file:
        facts = json.loads((file.metadata() or {}).get("icdp", "null"))
    check_format(checkpoint, facts, "checkpoint", VERSION)
    return facts
