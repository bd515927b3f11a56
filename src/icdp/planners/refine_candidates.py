"""The plans that refinement chooses among: the policy's samples, the first moved to each side, and slower copies."""

import numpy as np

from icdp.scene.geometry import measured_line
from icdp.scene.traffic import STEP_S

OFFSETS_M = np.array([-0.6, 0.6])  # to the left
SHIFT_STEPS, SHORTEST_SHIFT_M = 20, 6.0  # a move to the side takes this long, and at least this far
BRAKINGS_M_S2 = np.array([0.0, 0.4, 1.0, 2.0, 3.5, 7.0])  # beyond the plan's own


def candidates(plans: np.ndarray, speed: float) -> np.ndarray:
    """Plans [N, T, 3] from samples [K, T, 3] that start at the present. The least changed come first."""
    paths = [*plans, *_shifted(plans[0])]
    return np.stack([_slowed(path, speed) for path in paths], axis=1).reshape(-1, *plans.shape[1:])


def _shifted(plan: np.ndarray) -> np.ndarray:
    """A copy that eases over to each of OFFSETS_M."""
    arcs = measured_line(plan[:, :2])[:, 2]
    length = max(arcs[:SHIFT_STEPS][-1], SHORTEST_SHIFT_M)
    done = np.minimum(arcs / length, 1)
    left, slope = np.outer(OFFSETS_M, done**2 * (3 - 2 * done)), np.outer(OFFSETS_M, 6 * done * (1 - done) / length)
    return plan + np.stack([-left * np.sin(plan[:, 2]), left * np.cos(plan[:, 2]), np.arctan(slope)], axis=-1)


def _slowed(plan: np.ndarray, speed: float) -> np.ndarray:
    """A copy on the same path for each of BRAKINGS_M_S2. One that comes to a stop does not reverse."""
    arcs = measured_line(plan[:, :2])[:, 2]
    lost = np.outer(BRAKINGS_M_S2, np.arange(len(plan)) - 0.5).clip(0) * STEP_S**2
    lost[1:] += max(arcs[1] - speed * STEP_S, 0)  # they brake from the ego's speed, even if the plan starts faster
    reached = np.cumsum((np.diff(arcs, prepend=0) - lost).clip(0), axis=1)
    columns = plan[:, 0], plan[:, 1], np.unwrap(plan[:, 2])
    return np.stack([np.interp(reached, arcs, column) for column in columns], axis=-1)
