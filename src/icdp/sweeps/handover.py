"""Starting a run where a shared stage ended, as if it had trained that stage itself."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from icdp.model.checkpoint import describe, find_checkpoint
from icdp.model.weights import read_tensors, save_checkpoint
from icdp.sweeps.stages import GUIDANCE_FIGURES
from icdp.training.run import Curves, read_curves
from icdp.training.trainer import Trainer


def take_over(trainer: Trainer, stage: Path, folder: Path, facts: Mapping[str, Any]) -> None:
    """Give a new, normalised trainer the stage's state, and its `folder` the stage's curves and a first checkpoint."""
    checkpoint = find_checkpoint(stage)
    place = {key: describe(checkpoint)[key] for key in ("update", "critic_updates")}
    state, saved = trainer.learner.state(), read_tensors(checkpoint, "")
    for name, tensor in state.items():
        # Cloning leaves the other networks as they were built, perhaps in other sizes than this run's.
        if place["critic_updates"] or ".actor." in name:
            tensor.copy_(saved[name])
    trainer.update, trainer.critic_updates = place["update"], place["critic_updates"]

    with closing(Curves(folder, resumed_at=0)) as curves:
        for row in read_curves(stage):
            curves.add(int(row.pop("update")), {name: row[name] for name in row if name not in GUIDANCE_FIGURES})
    (folder / "checkpoints").mkdir(exist_ok=True)
    save_checkpoint(folder / "checkpoints" / checkpoint.name, state, {**facts, **place})
