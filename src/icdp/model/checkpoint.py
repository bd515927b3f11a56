"""Finding checkpoints and reading what they say of themselves, with no torch.

Each is one safetensors file, which alone is enough to rebuild the planner and to resume its training.
"""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from icdp.errors import IcdpError
from icdp.files import check_format

VERSION = 1


def checkpoints_of(run: Path) -> list[Path]:
    """Oldest first."""
    return sorted((run / "checkpoints").glob("[0-9]*.safetensors"))


def find_checkpoint(path: Path) -> Path:
    """The file itself, or a run's latest."""
    if path.is_file():
        return path
    if found := checkpoints_of(path):
        return found[-1]
    cause = "it holds no checkpoints/*.safetensors" if path.is_dir() else "there is no such file or folder"
    raise IcdpError(f"{path} is not a trained run: {cause}")


def describe(checkpoint: Path) -> dict[str, Any]:
    """What a checkpoint says of itself: weights_hash, method, preset, seed, update, settings, drives, vehicle."""
    try:
        with safe_open(checkpoint, "np") as file:
            facts = json.loads((file.metadata() or {}).get("icdp", "null"))
    except (SafetensorError, ValueError) as error:
        raise IcdpError(f"{checkpoint} is not a whole checkpoint: {error}") from error
    check_format(checkpoint, facts, "checkpoint", VERSION)
    return facts
