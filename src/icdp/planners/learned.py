"""A trained run as a planner, in PyTorch."""

from functools import partial
from pathlib import Path

import numpy as np
import torch

from icdp.features.arrays import Scene
from icdp.model.actor import Actor
from icdp.model.device import choose_device, to_device
from icdp.model.weights import load_actor
from icdp.planners.network import NetworkPlanner


class LearnedPlanner(NetworkPlanner):
    """The delayed actor of one checkpoint. It runs in float32, and takes one sample a step with no ranking."""

    def __init__(self, checkpoint: Path, device: str | None = None) -> None:
        self.device = choose_device(device)
        self.actor = load_actor(checkpoint).to(self.device)
        super().__init__(partial(_drive, self.actor, self.device), self.actor.capacity, self.actor.noise_shape)

    @torch.inference_mode()
    def sample(self, scenes: Scene, noise: np.ndarray) -> np.ndarray:
        """A scene is encoded once for all its plans."""
        actions = self.actor.sample(to_device(scenes, self.device), to_device(noise, self.device).transpose(1, 2))
        return self.actor.space.decode(actions).cpu().numpy()


@torch.inference_mode()
def _drive(actor: Actor, device: torch.device, scenes: Scene, noise: np.ndarray) -> np.ndarray:
    return actor(to_device(scenes, device), to_device(noise, device)).cpu().numpy()
