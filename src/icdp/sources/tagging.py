"""Scenario types for sources that have none. They are labels for people, and never reach a planner."""

import math

import numpy as np

from icdp.scene.geometry import rotate
from icdp.scene.kernels import kernel
from icdp.scene.log import HEADING, VX
from icdp.scene.map import INTERSECTION, Map
from icdp.scene.map_index import inside_any
from icdp.scene.traffic import VEHICLE, Traffic

TYPES = (
    "starting_left_turn",
    "starting_right_turn",
    "traversing_intersection",
    "following_lane_with_lead",
    "following_lane_without_lead",
    "stationary",
)
"""nuPlan's names, by our own rules. A scenario takes the first that holds for a second of it."""

LEFT_TURN, RIGHT_TURN, TRAVERSING, WITH_LEAD, WITHOUT_LEAD, STATIONARY = range(6)
TURN_RAD, TURN_M = 0.7, 25.0
STANDING_SPEED = 0.3


def frame_types(map: Map, traffic: Traffic, first_frame: int, states: np.ndarray) -> np.ndarray:
    """A position in TYPES for each of a driver's states [n, 7]."""
    types = _surroundings(map, traffic, first_frame, states)
    travelled, heading = np.cumsum(np.abs(states[:, VX])) * 0.1, np.unwrap(states[:, HEADING])
    turn = heading[np.minimum(np.searchsorted(travelled, travelled + TURN_M), len(states) - 1)] - heading
    types[turn > TURN_RAD], types[turn < -TURN_RAD] = LEFT_TURN, RIGHT_TURN
    types[np.abs(states[:, VX]) < STANDING_SPEED] = STATIONARY
    return types


def scenario_type(types: np.ndarray) -> str:
    return TYPES[int(np.argmax(np.bincount(types) >= 10))]


@kernel
def _surroundings(map: Map, traffic: Traffic, first_frame: int, states: np.ndarray) -> np.ndarray:
    types = np.empty(len(states), np.int64)
    for i in range(len(states)):
        frame, x, y, heading = traffic.frames[first_frame + i], states[i, 0], states[i, 1], states[i, HEADING]
        cos, sin, reach = math.cos(heading), math.sin(heading), 15 + 2 * states[i, VX]
        types[i] = WITHOUT_LEAD
        for row in range(frame["boxes"][0], frame["boxes"][1]):
            box = traffic.boxes[row]
            ahead, aside = rotate(frame["x"] + box["x"] - x, frame["y"] + box["y"] - y, cos, -sin)
            in_front = box["length"] < ahead < reach and abs(aside) < 1.8  # which the ego's own box is not
            if in_front and traffic.kinds[box["track"]] == VEHICLE and math.cos(box["heading"] - heading) > 0.8:
                types[i] = WITH_LEAD
        if inside_any(map, INTERSECTION, x, y):
            types[i] = TRAVERSING
    return types
