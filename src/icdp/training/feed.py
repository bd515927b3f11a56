"""Each update's batch and noise, on the device. They depend on the seed and the update, not on the workers."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor

from icdp.errors import IcdpError
from icdp.model.actions import ActionSpace
from icdp.model.device import to_device
from icdp.model.diffusion import LEAST_TIME
from icdp.training.chunks import DRAWS, FIRST_DRIFT
from icdp.training.replay import Replay
from icdp.training.reward import succeeded
from icdp.training.stream import Stream
from icdp.training.team import Team
from icdp.training.transitions import Cutter, Transitions
from icdp.training.update import Batch, Noise, Stage


class Split:
    """A batch as equal parts, each with its share of unperturbed rows and of perturbed ones."""

    def __init__(self, size: int, perturbed_share: float, most_at_once: int, team: Team) -> None:
        # A multiple of 16 where the batch allows, so that the usual numbers of workers divide both kinds.
        unit = 16 if size >= 128 and size % 16 == 0 else 1
        units = max(round(size * perturbed_share / unit), perturbed_share > 0)
        self.size, self.perturbed = size, min(units * unit, size - unit)
        self.clean = size - self.perturbed
        common = np.gcd(self.clean, self.perturbed)
        if common % team.size:
            raise IcdpError(
                f"a batch of {self.clean} unperturbed and {self.perturbed} perturbed transitions does not divide "
                f"among {team.size} workers; use a number of workers that divides {common}, or another batch size"
            )
        options = [parts for parts in range(team.size, common + 1, team.size) if common % parts == 0]
        if size / options[-1] > most_at_once:
            raise IcdpError(
                f"a batch of {size} cannot be cut into equal parts of at most micro_batch_size, which is "
                f"{most_at_once}; raise that to {size // options[-1]}, or use a batch size that is a multiple of 32"
            )
        self.parts = next(parts for parts in options if size / parts <= most_at_once)
        self.own = range(team.rank, self.parts, team.size)


class Feed:
    def __init__(self, cutter: Cutter, stream: Stream, space: ActionSpace, team: Team, *, ahead: bool) -> None:
        """With `ahead`, the next batch is cut while the device works on this one."""
        self._cutter, self.stream, self._space, self._device = cutter, stream, space, space.mean.device
        self._settings, self._schedule = cutter.settings, cutter.settings.schedule
        rules = self._settings.perturbation.perturbed_share, self._settings.execution.micro_batch_size, team
        self._splits = Split(self._schedule.bc_batch_size, *rules), Split(self._schedule.batch_size, *rules)
        self._thread = ThreadPoolExecutor(1) if ahead else None
        self._coming: dict[int, Future[list[Transitions]]] = {}

    def split(self, update: int) -> Split:
        return self._splits[update >= self._schedule.bc_updates]

    def stage(self, update: int) -> Stage:
        """The parts that an update's batch can serve. During the warm-up, the trainer runs fewer."""
        objective = self._settings.objective
        guided = update >= self._schedule.bc_updates and objective.gain > 0
        return Stage(critic=guided and objective.needs_critic, candidates=guided, guided=guided)

    def parts(self, update: int) -> Iterator[tuple[Batch, Noise]]:
        """This worker's parts. Part p has every n-th row of the whole batch from row p on, where n is their number."""
        cut = self._coming.pop(update).result() if update in self._coming else self._cut(update)
        if self._thread:
            self._coming = {update + 1: self._thread.submit(self._cut, update + 1)}
        split, noise = self.split(update), self._noise(update)
        for part, transitions in zip(split.own, cut, strict=True):
            own_noise = Noise(*(draw[part :: split.parts].contiguous() for draw in noise))
            yield self._batch(transitions, split.clean // split.parts), own_noise

    def _cut(self, update: int) -> list[Transitions]:
        split, random = self.split(update), np.random.default_rng([self._schedule.seed, 3, update])
        cloned = min(update, self._schedule.bc_updates)
        position = cloned * self._splits[0].size + (update - cloned) * self._splits[1].size
        moments, draws = self.stream.draw(position, split.size, random), random.uniform(-1, 1, (split.perturbed, DRAWS))
        if update < self._schedule.bc_updates:
            draws[:, FIRST_DRIFT:] = 0
        rows = (slice(part, None, split.parts) for part in split.own)
        return [self._cutter.cut(moments[own], draws[own], for_critic=self.stage(update).critic) for own in rows]

    def _batch(self, cut: Transitions, clean: int) -> Batch:
        succeeds = succeeded(cut.outcome)
        imitate = succeeds | (np.arange(len(succeeds)) < clean)
        arrays = [cut.scene, cut.chunk, imitate, cut.outcome["reward"].copy(), succeeds, cut.next_scene, cut.futures]
        batch = Batch(*to_device(arrays, self._device))
        return batch._replace(action=self._space.encode(batch.action), replay=Replay(self._cutter, cut, self._space))

    def _noise(self, update: int) -> Noise:
        seed = int(np.random.default_rng([self._schedule.seed, 4, update]).integers(2**63))
        generator = torch.Generator(self._device).manual_seed(seed)
        split, stage, objective = self.split(update), self.stage(update), self._settings.objective
        steps, size = self._settings.architecture.sampler_steps, self._space.size
        rows, clean = (split.size, split.clean) if stage.critic else (0, 0)
        guided = clean or split.size * stage.guided  # only the classifiers need a row to be unperturbed

        def normal(*shape: int) -> Tensor:
            return torch.randn(shape, generator=generator, device=self._device)

        return Noise(
            time=LEAST_TIME + (1 - LEAST_TIME) * torch.rand(split.size, generator=generator, device=self._device),
            forward=normal(split.size, 1, size),
            next_plans=normal(rows, steps, objective.target_samples, size),
            candidates=normal(guided, steps - 1, objective.candidates, size),
            negatives=normal(clean, steps, 1, size),
            hurry=normal(clean, 1),
        )
