"""Bridges and tunnels. Logs are flat, so what is on another level must be dealt with while heights are known."""

import math

import numpy as np

from icdp.scene.kernels import inner, kernel
from icdp.sources.lanes import LEVEL_M

STEEPEST_GRADE = 0.08
NEAR_M = 15.0


@inner
def _apart(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether no road could climb from one point (x, y, z) to the other. A missing height is on every level."""
    return abs(a[2] - b[2]) > LEVEL_M + STEEPEST_GRADE * math.hypot(a[0] - b[0], a[1] - b[1])


@kernel
def off_level(points: np.ndarray, frame: np.ndarray, is_ego: np.ndarray) -> np.ndarray:
    """Which of the boxes at `points` [N, 3] are on another level than the ego of their frame."""
    ego_row, flags = np.full(frame.max() + 1, -1), np.zeros(len(frame), np.bool_)
    for row in range(len(frame)):
        if is_ego[row]:
            ego_row[frame[row]] = row
    for row in range(len(frame)):
        flags[row] = ego_row[frame[row]] >= 0 and _apart(points[row], points[ego_row[frame[row]]])
    return flags


@kernel
def near_other_level(points: np.ndarray, frame: np.ndarray, by_frame: np.ndarray) -> np.ndarray:
    """Which boxes have one close by on another level, which they would seem to hit. `by_frame` sorts the rows."""
    flags = np.zeros(len(frame), np.bool_)
    for i in range(len(frame)):
        for j in range(i + 1, len(frame)):
            a, b = by_frame[i], by_frame[j]
            if frame[a] != frame[b]:
                break
            if (
                _apart(points[a], points[b])
                and math.hypot(points[a, 0] - points[b, 0], points[a, 1] - points[b, 1]) < NEAR_M
            ):
                flags[a] = flags[b] = True
    return flags
