"""The ego's frame, and ranking things by their distance from it."""

import math

import numpy as np

from icdp.scene.geometry import rotate
from icdp.scene.kernels import inner

Pose = tuple[float, float, float, float]
"""World x and y of the rear axle, and the cosine and sine of the heading."""


@inner
def make_pose(x: float, y: float, heading: float) -> Pose:
    return x, y, math.cos(heading), math.sin(heading)


@inner
def vector_to_ego(pose: Pose, x: float, y: float) -> tuple[float, float]:
    return rotate(np.float64(x), np.float64(y), pose[2], -pose[3])


@inner
def point_to_ego(pose: Pose, x: float, y: float) -> tuple[float, float]:
    return vector_to_ego(pose, x - pose[0], y - pose[1])


def to_world(origins: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """Poses [..., H, 3] in the frames of `origins` [..., 3], as float64 world poses."""
    x, y, heading = np.moveaxis(origins[..., None, :], -1, 0)
    ahead, left, turn = np.moveaxis(poses, -1, 0)
    cos, sin = np.cos(heading), np.sin(heading)
    return np.stack([x + ahead * cos - left * sin, y + ahead * sin + left * cos, heading + turn], axis=-1)


@inner
def keep_nearest(distances: np.ndarray, items: np.ndarray, count: int, distance: float, item: int) -> int:
    """Insert an item into a ranking of fixed capacity that holds `count`, and return its new count.

    Distances are compared to the millimetre and the earlier item wins a tie. Connectors that share a point are
    exactly as far away as each other, and rounding must not decide their order.
    """
    distance = math.floor(distance * 1000 + 0.381966)
    place = count
    while place > 0 and distances[place - 1] > distance:
        if place < len(items):
            distances[place], items[place] = distances[place - 1], items[place - 1]
        place -= 1
    if place < len(items):
        distances[place], items[place] = distance, item
    return min(count + 1, len(items))
