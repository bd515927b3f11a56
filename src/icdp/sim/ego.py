"""The ego's box, speed and view of others, from a state (columns in scene/log.py)."""

import math

import numpy as np

from icdp.scene.geometry import Box, advanced, make_box
from icdp.scene.kernels import inner
from icdp.scene.log import HEADING, VX, VY, X, Y
from icdp.scene.vehicle import Vehicle

STATE_SIZE = 10
AHEAD, BESIDE, BEHIND = range(3)
_COS_30 = math.cos(math.radians(30))


def full_states(states: np.ndarray) -> np.ndarray:
    """A copy of states [n, ≤ 10] with zeros in the columns that they lack."""
    full = np.zeros((len(states), STATE_SIZE))
    full[:, : states.shape[1]] = states
    return full


@inner
def ego_box(state: np.ndarray, vehicle: Vehicle) -> Box:
    """`state` need only hold a pose."""
    return advanced(make_box(state[X], state[Y], state[HEADING], vehicle.length, vehicle.width), vehicle.axle_to_centre)


@inner
def ego_speed(state: np.ndarray) -> float:
    return math.sqrt(state[VX] ** 2 + state[VY] ** 2)


@inner
def bearing(state: np.ndarray, box: Box, x: float, y: float) -> int:
    """AHEAD or BEHIND for a point within 30° of the ego's axis, seen from its rear axle; else BESIDE."""
    dx, dy = x - state[X], y - state[Y]
    along, cone = dx * box[2] + dy * box[3], _COS_30 * math.sqrt(dx * dx + dy * dy)
    return AHEAD if along > cone else BEHIND if along < -cone else BESIDE
