"""Writing and loading a checkpoint's tensors."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor, nn

from icdp.errors import IcdpError
from icdp.features.arrays import Capacity
from icdp.files import write_atomically
from icdp.model.actor import Actor
from icdp.model.architecture import Architecture
from icdp.model.checkpoint import VERSION, describe, opened

DRIVER = "delayed.actor."  # the network that drives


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


def read_tensors(checkpoint: Path, prefix: str) -> dict[str, Tensor]:
    """The tensors whose names start with `prefix`, which is taken off."""
    with opened(checkpoint, "pt") as file:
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
