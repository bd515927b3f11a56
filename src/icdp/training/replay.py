"""Replay guidance: a candidate's own return, against what the others did in the log."""

import numpy as np
import torch
from torch import Tensor

from icdp.model.actions import ActionSpace
from icdp.model.device import to_device
from icdp.training.reward import succeeded
from icdp.training.transitions import Cutter, Transitions

FARTHEST_M = 1e4


class Replay:
    """Scores candidates from a batch's starts, with the code that scored its logged chunks.

    That code reads whole logs and maps, so it runs on the host's cores, and a compiled update is split around it.
    """

    def __init__(self, cutter: Cutter, cut: Transitions, space: ActionSpace) -> None:
        self._cutter, self._cut, self._space = cutter, cut, space

    def __call__(self, actions: Tensor) -> tuple[Tensor, Tensor]:
        """The return R and the mask m, each [B, K], of actions [B, K, D]."""
        # Not a decorator, which would load the compiler, and that takes seconds.
        return (torch.compiler.disable(self._score) if torch.compiler.is_compiling() else self._score)(actions)

    def _score(self, actions: Tensor) -> tuple[Tensor, Tensor]:
        # An action that is not finite spoils its update, which is then skipped; here it need only do no harm.
        chunks = np.nan_to_num(self._space.decode(actions).cpu().numpy()).clip(-FARTHEST_M, FARTHEST_M)
        outcomes = self._cutter.replay(self._cut, chunks)
        reward, continues = to_device([outcomes["reward"].copy(), succeeded(outcomes)], actions.device)
        return reward, continues
