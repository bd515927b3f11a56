"""Running a trainer to the end of its schedule, with progress, curves and checkpoints."""

import math
import time
from collections.abc import Mapping, Sequence
from contextlib import closing, nullcontext
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from icdp.errors import IcdpError, Stopped
from icdp.model.checkpoint import checkpoints_of
from icdp.model.weights import save_checkpoint
from icdp.progress import progress, say, warn
from icdp.training.run import LATEST_ROWS, Curves, read_curves
from icdp.training.team import Team
from icdp.training.trainer import FIGURES_EVERY, Trainer
from icdp.training.update import Figures

SAVE_EVERY_S = 600
LEAST_LEAD = 0.005  # in loss, of the joint classifier over the ego one
SHOWN = {
    "loss/actor": "loss",
    "value/q": "Q",
    "value/failing": "failing",
    "loss/ego_classifier": "g_E",
    "loss/joint_classifier": "g_J",
}


class Loop:
    """Only the first worker writes. `facts` go into each checkpoint, and those at the `lasting` updates stay."""

    def __init__(
        self, trainer: Trainer, team: Team, folder: Path, facts: Mapping[str, Any], lasting: Sequence[int]
    ) -> None:
        self.trainer, self.team, self.folder, self.facts, self.lasting = trainer, team, folder, facts, lasting
        self._saved_at = time.monotonic()

    def run(self) -> None:
        trainer, schedule = self.trainer, self.trainer.settings.schedule
        end = schedule.bc_updates + schedule.updates
        warm = schedule.warmup_updates - trainer.critic_updates + max(trainer.update, schedule.bc_updates)
        stages = {"cloning": schedule.bc_updates, "warm-up": min(warm, end), "guided": end}
        if trainer.settings.objective.gain == 0:
            stages = {"cloning": end}
        elif not trainer.settings.objective.needs_critic:
            del stages["warm-up"]
        writing = closing(Curves(self.folder, trainer.update)) if self.team.leads else nullcontext()
        with writing as curves, self.team.catching_signals():
            for name, stop in stages.items():
                if trainer.update < stop:
                    self._run_stage(name, stop, curves)
                    if self.team.leads and (name == "guided" or (name == "warm-up" and stop < end)):
                        self._check_classifiers()

    def _run_stage(self, name: str, stop: int, curves: Curves | None) -> None:
        trainer, pending, began = self.trainer, [], time.monotonic()
        with progress(name, stop, unit="updates", done=trainer.update) as bar:
            while trainer.update < stop:
                pending.append(trainer.step())
                stopping, note = self.team.must_stop(), None
                saving = stopping or trainer.update == stop or self._is_periodic(trainer.update)
                if saving or trainer.update % FIGURES_EVERY == 0:
                    figures, pending = self._means(pending), []
                    note = "  ".join(f"{label} {figures[key]:.3g}" for key, label in SHOWN.items() if key in figures)
                    if curves:
                        curves.add(trainer.update, figures)
                if saving or time.monotonic() - self._saved_at > SAVE_EVERY_S:
                    self._save()
                if stopping:
                    raise Stopped(f"stopped and saved at update {trainer.update:,}; run the same command to resume")
                bar.advance(note=note)
        say(f"{name} ended at update {stop:,}, after {time.monotonic() - began:,.0f} s: {note}")

    def _means(self, pending: Sequence[Figures]) -> dict[str, float]:
        """Apart from replay, the one place where the host waits for the device."""
        names = dict.fromkeys(name for figures in pending for name in figures)
        columns = (torch.stack([figures[name] for figures in pending if name in figures]) for name in names)
        values = torch.stack([torch.where(column.isfinite(), column, torch.nan).nanmean() for column in columns])
        means = dict(zip(names, values.tolist(), strict=True))
        skipped, last = round(means.pop("skipped") * len(pending)), self.trainer.update
        if skipped == len(pending) > 1:
            raise IcdpError(
                f"every loss up to update {last:,} since {last - skipped:,} was not finite, so none was applied. "
                "Train again with a lower learning rate or gain, afresh or with --init from before the loss rose"
            )
        if skipped:
            warn(f"skipped {skipped} of the {len(pending)} updates before {last:,}: their loss was not finite")
        return {name: value for name, value in means.items() if math.isfinite(value)}

    def _is_periodic(self, update: int) -> bool:
        return update % self.trainer.settings.execution.checkpoint_every == 0

    def _save(self) -> None:
        self._saved_at = time.monotonic()
        if not self.team.leads:
            return
        trainer, folder = self.trainer, self.folder / "checkpoints"
        folder.mkdir(exist_ok=True)
        place = {"update": trainer.update, "critic_updates": trainer.critic_updates}
        save_checkpoint(folder / f"{trainer.update:09}.safetensors", trainer.learner.state(), {**self.facts, **place})
        # Saves made for safety alone do not push out the evenly spaced ones, whose scores are averaged.
        *older, latest = (path for path in checkpoints_of(self.folder) if int(path.stem) not in self.lasting)
        kept = [*(path for path in older if self._is_periodic(int(path.stem))), latest]
        for path in set(older) - set(kept[-trainer.settings.execution.keep_checkpoints :]):
            path.unlink()

    def _check_classifiers(self) -> None:
        """Δ_I comes from what the joint classifier knows beyond the ego one. Without that, ICDP is offline RL."""
        rows = [row for row in read_curves(self.folder)[-LATEST_ROWS:] if "loss/joint_classifier" in row]
        if rows and self.trainer.settings.objective.interaction_weight > 0:
            ego, joint = (fmean(row.get(f"loss/{name}_classifier", 0) for row in rows) for name in ("ego", "joint"))
            if joint > ego - LEAST_LEAD:
                warn(
                    f"the joint classifier's loss is {joint:.3f} and the ego one's {ego:.3f} (chance is 0.693), so Δ_I "
                    "says little and this run is close to offline RL. A larger warmup_updates may help"
                )
