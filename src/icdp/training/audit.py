"""Looking inside a trained run: the plans it considers at logged moments, and what its judges make of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch

from icdp.features.arrays import Objects, Scene
from icdp.model import diffusion
from icdp.model.checkpoint import describe
from icdp.model.device import to_device
from icdp.model.weights import load_strictly
from icdp.scene.vehicle import Vehicle
from icdp.store.reader import LogEntry, Store
from icdp.training.corpus import Corpus
from icdp.training.settings import Settings
from icdp.training.trainer import build_networks
from icdp.training.transitions import Cutter
from icdp.training.update import Networks, lower_bound, support_shifts

MOMENTS_AT_ONCE = 256


@dataclass(frozen=True)
class Audit:
    """B moments with K plans each. Positions are in each moment's ego frame."""

    moments: np.ndarray  # [B] MOMENT
    scene: Scene
    futures: Objects
    logged: np.ndarray  # [B, H, 3]
    plans: np.ndarray  # [B, K, H, 3]
    value: np.ndarray  # [B, K] Q_LCB
    ego_shift: np.ndarray  # [B, K] Δ_E
    interaction_shift: np.ndarray  # [B, K] Δ_I
    outcome: np.ndarray  # [B, K] OUTCOME of each plan, replayed against the log


class Auditor:
    """Uses a checkpoint's delayed networks on some logs, on the CPU."""

    def __init__(self, checkpoint: Path, store: Store, entries: Sequence[LogEntry]) -> None:
        facts = describe(checkpoint)
        self.settings = Settings().changed(facts["settings"])
        vehicle = facts["given_vehicle"] and Vehicle(**facts["given_vehicle"])  # in place of the logs', as in training
        self.corpus = Corpus(store, entries, self.settings.architecture.horizon, vehicle=vehicle)
        self.networks: Networks = build_networks(self.settings)
        for name, network in self.networks._asdict().items():
            load_strictly(network, checkpoint, f"delayed.{name}.")

    @torch.inference_mode()
    def examine(self, moments: np.ndarray, plans: int = 10, *, candidates: bool = False) -> Audit:
        """Plans drawn as when driving or, with `candidates`, as in training: from the noised logged chunk."""
        cutter, actor, count = Cutter(self.corpus, self.settings), self.networks.actor, len(moments)
        cut, generator = cutter.cut(moments), torch.Generator().manual_seed(int(moments["frame"].sum()))
        scene, chunk, futures = (to_device(part, torch.device("cpu")) for part in (cut.scene, cut.chunk, cut.futures))
        logged, denoise = actor.space.encode(chunk)[:, None], partial(actor.denoise, actor.encode(scene))
        noise = torch.randn(count, actor.noise_shape[0], plans, actor.space.size, generator=generator)
        if candidates:
            time = torch.empty(count).uniform_(diffusion.LEAST_TIME, 1, generator=generator)
            actions = diffusion.decode(denoise, diffusion.add_noise(logged, time, noise[:, 0, :1]), time, noise[:, 1:])
        else:
            actions = diffusion.sample(denoise, noise)
        context, chunks = self.networks.critic.encode(scene), actor.space.decode(actions).numpy()
        value = lower_bound(self.networks.critic.values(context, actions), self.settings.objective.pessimism).numpy()
        shifts = support_shifts(self.networks.support, context.pooled, logged, actions, futures)
        ego_shift, interaction_shift = (shift.numpy() for shift in shifts)
        outcome = cutter.replay(cut, chunks)
        return Audit(moments, cut.scene, cut.futures, cut.chunk, chunks, value, ego_shift, interaction_shift, outcome)

    def crash_figures(self, count: int) -> dict[str, float | None]:
        """Whether Δ_I singles out the candidates that crash in replay, which the critic tends to overrate."""
        moments, columns = self.corpus.sample(count), []
        for start in range(0, len(moments), MOMENTS_AT_ONCE):
            part = moments[start : start + MOMENTS_AT_ONCE]
            audit = self.examine(part, self.settings.objective.candidates, candidates=True)
            advantage = audit.value - audit.value.mean(axis=1, keepdims=True)
            columns.append((audit.outcome["collided"], audit.interaction_shift, audit.ego_shift, advantage))
        crashed, shift, ego_shift, advantage = (np.concatenate(column) for column in zip(*columns, strict=True))

        def on_crashes(values: np.ndarray) -> float | None:
            return float(values[crashed].mean()) if crashed.any() else None

        return {
            "candidates": crashed.size,
            "crashes": int(crashed.sum()),
            "delta_i": float(shift.mean()),
            "delta_i_on_crashes": on_crashes(shift),
            "delta_e": float(ego_shift.mean()),
            "delta_e_on_crashes": on_crashes(ego_shift),
            "q_advantage_on_crashes": on_crashes(advantage),
        }
