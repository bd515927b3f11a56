"""Ending a run at the edge of a map patch, where a planner that outruns the human would seem to leave the road."""

from collections.abc import Sequence

import numpy as np

from icdp.scene.log import HEADING, VX, X, Y
from icdp.scene.scenario import Scenario
from icdp.scene.traffic import STEP_S

MARGIN_M = 1.5  # lanes may be cut aslant, so a corner can be over the edge before the middle of the nose is
HALF_WIDTH_M = 3.0
LEAST_ALIGNMENT = 0.7  # the cosine of 45°, so that the way in beside an exit does not count


class Exits:
    """Those of a batch. A staged scenario has a finish of its own."""

    def __init__(self, scenarios: Sequence[Scenario]) -> None:
        poses = [scenario.exits[: 0 if scenario.staging else None] for scenario in scenarios]
        self._poses, self._owners = np.concatenate(poses), np.repeat(np.arange(len(poses)), [len(p) for p in poses])
        self._noses = np.array([s.vehicle.axle_to_centre + s.vehicle.length / 2 for s in scenarios])[self._owners]

    def reached(self, states: np.ndarray) -> np.ndarray:
        """[B] whether each ego's nose is within a step of one of its exits."""
        reached = np.zeros(len(states), bool)
        if len(self._owners):
            ego, (x, y, heading) = states[self._owners].T, self._poses.T
            dx, dy, turn = ego[X] - x, ego[Y] - y, ego[HEADING] - heading
            beyond = dx * np.cos(heading) + dy * np.sin(heading) + self._noses * np.cos(turn)
            aside = dy * np.cos(heading) - dx * np.sin(heading) + self._noses * np.sin(turn)
            near = (np.abs(beyond) < MARGIN_M + np.abs(ego[VX]) * STEP_S) & (np.abs(aside) < HALF_WIDTH_M)
            reached[self._owners[near & (np.cos(turn) > LEAST_ALIGNMENT)]] = True
        return reached
