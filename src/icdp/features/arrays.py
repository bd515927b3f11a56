"""What a network sees, as batched arrays of fixed shape. They are NumPy arrays or, once on a device, tensors.

Everything is float32, in metres and m/s, in the ego's rear-axle frame: x forwards and y to the left.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

Array = Any
T = TypeVar("T")


class Capacity(NamedTuple):
    """How much of a scene is kept, nearest first. The defaults are the paper's."""

    agents: int = 32
    history: int = 16  # frames, the present included
    statics: int = 5
    lanes: int = 70
    route_lanes: int = 25
    lane_points: int = 20
    radius_m: float = 100.0


class Objects(NamedTuple):
    """B scenes, A objects, T steps."""

    states: Array  # [B, A, T, 6] x and y of the box's centre, cosine and sine of its heading, vx, vy over the ground
    valid: Array  # [B, A, T] False where unobserved or padded
    size: Array  # [B, A, 2] length and width at present
    kind: Array  # [B, A] int32, as in scene/traffic.py


class Lanes(NamedTuple):
    """B scenes, L lanes or connectors, P points at equal steps along each."""

    points: Array  # [B, L, P, 6] x, y, cosine and sine of the direction, distance to the left and the right border
    speed_limit: Array  # [B, L] 0 where the map has none
    light: Array  # [B, L] int32, as in scene/traffic.py
    on_route: Array  # [B, L]
    valid: Array  # [B, L]


class Scene(NamedTuple):
    # Given its own history, acceleration or yaw rate, a network copies its motion and fails in closed loop.
    ego: Array  # [B, 3] signed speed, length, width
    agents: Objects  # oldest step first
    statics: Objects  # the present alone
    lanes: Lanes
    route: Lanes  # in driving order, from the ego onwards


def blank_objects(count: int, objects: int, steps: int) -> Objects:
    return Objects(
        np.zeros((count, objects, steps, 6), np.float32),
        np.zeros((count, objects, steps), bool),
        np.zeros((count, objects, 2), np.float32),
        np.zeros((count, objects), np.int32),
    )


def blank_scenes(count: int, capacity: Capacity) -> Scene:
    def lanes(number: int) -> Lanes:
        points = np.zeros((count, number, capacity.lane_points, 6), np.float32)
        return Lanes(points, *(np.zeros((count, number), dtype) for dtype in (np.float32, np.int32, bool, bool)))

    return Scene(
        np.zeros((count, 3), np.float32),
        blank_objects(count, capacity.agents, capacity.history),
        blank_objects(count, capacity.statics, 1),
        lanes(capacity.lanes),
        lanes(capacity.route_lanes),
    )


def map_arrays(function: Callable[[Any], Any], arrays: T) -> T:
    """Apply a function to every array in nested named tuples and lists."""
    if isinstance(arrays, list):
        return [map_arrays(function, item) for item in arrays]  # type: ignore[return-value]
    if isinstance(arrays, tuple):
        return type(arrays)(*[map_arrays(function, item) for item in arrays])
    return None if arrays is None else function(arrays)  # type: ignore[return-value]


def first_rows(arrays: T, count: int) -> T:
    return map_arrays(lambda array: array[:count], arrays)
