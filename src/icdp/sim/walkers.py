"""interPlan's pedestrians, who set off when the ego comes near and then ignore everyone."""

import math

import numpy as np

from icdp.scene.geometry import Box, boxes_overlap, make_box, project
from icdp.scene.kernels import inner, kernel
from icdp.scene.map import Map, centre_line
from icdp.scene.scenario import PAST
from icdp.scene.staging import UNTRIGGERED, Cast
from icdp.scene.traffic import PEDESTRIAN, STEP_S, Traffic, world_box

TRIGGER_M = 50.0
CROSSING_STEPS = 150


@kernel
def move_walkers(map: Map, cast: Cast, traffic: Traffic, row: int, ego: Box, ego_segment: int) -> None:
    """Edit a frame in place: its pedestrians go to where they now are, or out of it if the ego cannot see them."""
    frame, lane = traffic.frames[row], ego_segment if cast.quirks else -1
    kept = frame["boxes"][0]
    for i in range(frame["boxes"][0], frame["boxes"][1]):
        box = traffic.boxes[i]
        if traffic.kinds[box["track"]] == PEDESTRIAN:
            part = cast.parts[box["track"]]
            if part["first_step"] == UNTRIGGERED and _distance(map, ego, lane, part["start"]) <= TRIGGER_M:
                part["first_step"] = max(row - PAST, 1)
            _walk(cast, part, row - PAST, frame, box)
            waits = part["first_step"] == UNTRIGGERED
            if waits if cast.quirks else _is_hidden(cast, traffic, row, ego, box):
                continue
        traffic.boxes[kept] = box
        kept += 1
    frame["boxes"][1] = kept


@kernel
def _distance(map: Map, ego: Box, segment: int, point: np.ndarray) -> float:
    """Along a segment and straight on from its end, or with none (−1), straight all the way."""
    if segment < 0:
        return math.hypot(point[0] - ego[0], point[1] - ego[1])
    line = centre_line(map, segment)
    arc = project(line, point[0], point[1])
    if arc > line[-1, 2] - 0.1:
        arc += math.hypot(point[0] - line[-1, 0], point[1] - line[-1, 1])
    return abs(arc - project(line, ego[0], ego[1]))


@inner
def _walk(cast: Cast, part: np.void, step: int, frame: np.void, box: np.void) -> None:
    """An official pedestrian is the slower the later it sets off, and reports no velocity."""
    dx, dy, first = part["end"][0] - part["start"][0], part["end"][1] - part["start"][1], part["first_step"]
    if first == UNTRIGGERED or step < first:
        return
    steps = (
        min(first + CROSSING_STEPS, len(cast.lets_in)) if cast.quirks else math.hypot(dx, dy) / part["pace"] / STEP_S
    )
    share = min((step - first) / steps, 1.0)
    box["x"], box["y"] = part["start"][0] + share * dx - frame["x"], part["start"][1] + share * dy - frame["y"]
    if share < 1 and not cast.quirks:
        box["vx"], box["vy"] = dx / steps / STEP_S, dy / steps / STEP_S


@inner
def _is_hidden(cast: Cast, traffic: Traffic, row: int, ego: Box, walker: np.void) -> bool:
    """Whether a stopped vehicle is in the line of sight."""
    frame, hidden = traffic.frames[row], False
    dx, dy = frame["x"] + walker["x"] - ego[0], frame["y"] + walker["y"] - ego[1]
    sight = make_box(ego[0] + dx / 2, ego[1] + dy / 2, math.atan2(dy, dx), math.hypot(dx, dy), 0.0)
    for i in range(frame["boxes"][0], frame["boxes"][1]):
        other = traffic.boxes[i]
        hidden |= cast.parts[other["track"]]["stopped"] and boxes_overlap(sight, world_box(frame, other))
    return hidden
