"""Checkpoints: one safetensors file, which alone is enough to rebuild the planner and to resume its training."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from icdp.errors import IcdpError
from icdp.features.arrays import Capacity
from icdp.files import check_format, write_atomically
from icdp.model.actor import Actor
from icdp.model.architecture import Architecture

VERSION = 1
DRIVER = "delayed.actor."  # the network that drives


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


def save_checkpoint(path: Path, tensors: Mapping[str, Tensor], facts: Mapping[str, Any]) -> None:
    copies = {name: tensor.detach().to("cpu", copy=True) for name, tensor in tensors.items()}
    digest = hashlib.sha256()
    for name, tensor in sorted(copies.items()):
        if not tensor.isfinite().all():
            raise IcdpError(f"{name} is not finite, so {path} was not written; earlier checkpoints are untouched")
        if name.startswith(DRIVER):
            digest.update(tensor.numpy().tobytes())
    header = {"format": "icdp-checkpoint", "version": VERSION, "weights_hash": digest.hexdigest()[:16], **facts}
    write_atomically(path, safetensors.torch.save(copies, {"icdp": json.dumps(header)}))


def describe(checkpoint: Path) -> dict[str, Any]:
    """What a checkpoint says of itself: weights_hash, method, preset, seed, update, settings, drives, vehicle."""
    try:
        with safe_open(checkpoint, "np") as file:
            facts = json.loads((file.metadata() or {}).get("icdp", "null"))
    except (SafetensorError, ValueError) as error:
        raise IcdpError(f"{checkpoint} is not a whole checkpoint: {error}") from error
    check_format(checkpoint, facts, "checkpoint", VERSION)
    return facts


def read_tensors(checkpoint: Path, prefix: str) -> dict[str, Tensor]:
    """The tensors whose names start with `prefix`, which is taken off."""
    with safe_open(checkpoint, "pt") as file:
        names = [name for name in list(file.keys()) if name.startswith(prefix)]
        return {name.removeprefix(prefix): file.get_tensor(name) for name in names}


def load_strictly(module: nn.Module, checkpoint: Path, prefix: str) -> None:
    try:
        module.load_state_dict(read_tensors(checkpoint, prefix))
    except RuntimeError as error:
        raise IcdpError(f"{checkpoint} does not fit these networks: {str(error).splitlines()[1].strip()}") from error


def load_actor(checkpoint: Path) -> Actor:
    settings = describe(checkpoint)["settings"]
    architecture = Architecture(*(settings[name] for name in Architecture._fields))
    actor = Actor(architecture, Capacity(*(settings[name] for name in Capacity._fields)))
    load_strictly(actor, checkpoint, DRIVER)
    return actor.eval().requires_grad_(False)
