"""Collisions, whose fault they are, and the time to the next one, by nuPlan's rules."""

import math

import numpy as np

from icdp.scene.geometry import Box, advanced, boxes_overlap
from icdp.scene.kernels import inner, kernel
from icdp.scene.log import HEADING, X, Y
from icdp.scene.map import INTERSECTION, Map
from icdp.scene.map_index import inside_any
from icdp.scene.traffic import STEP_S, Traffic, world_box
from icdp.scene.vehicle import Vehicle
from icdp.sim.ego import AHEAD, BEHIND, BESIDE, bearing, ego_box, ego_speed

COLLISION_KINDS = ("stopped_ego", "stopped_track", "active_rear", "active_front", "active_lateral")
STOPPED_EGO, STOPPED_TRACK, ACTIVE_REAR, ACTIVE_FRONT, ACTIVE_LATERAL = range(5)
STOPPED_SPEED = 0.05
TTC_STOPPED_SPEED = 0.005
TTC_STEPS = 29

CONTACT = np.dtype(
    [("sample", "i8"), ("track", "i8"), ("kind", "i8"), ("at_fault", "?"), ("delta_v", "f8")], align=True
)


@inner
def collision_kind(state: np.ndarray, box: Box, other: Box, other_speed: float) -> int:
    """The class of a collision between the ego, whose box is `box`, and a box that it overlaps."""
    if ego_speed(state) <= STOPPED_SPEED:
        return STOPPED_EGO
    if other_speed <= STOPPED_SPEED:
        return STOPPED_TRACK
    if bearing(state, box, other[0], other[1]) == BEHIND:
        return ACTIVE_REAR
    x, y, cos, sin, _, half_width = advanced(box, box[4])
    return ACTIVE_FRONT if boxes_overlap((x, y, cos, sin, 0.0, half_width), other) else ACTIVE_LATERAL


@inner
def is_at_fault(kind: int, in_lane: bool) -> bool:
    return kind in (STOPPED_TRACK, ACTIVE_FRONT) or (kind == ACTIVE_LATERAL and not in_lane)


@inner
def is_threat(map: Map, state: np.ndarray, box: Box, other: Box, in_lane: bool) -> bool:
    """Whether a box counts for the time to collision. Those beside the ego do only where it may cut across them."""
    where = bearing(state, box, other[0], other[1])
    return where == AHEAD or (where == BESIDE and (not in_lane or inside_any(map, INTERSECTION, state[X], state[Y])))


@inner
def box_speed(row: np.void) -> float:
    return math.sqrt(np.float64(row["vx"]) ** 2 + np.float64(row["vy"]) ** 2)


@kernel
def encounters(
    map: Map, vehicle: Vehicle, states: np.ndarray, in_lane: np.ndarray, traffic: Traffic, first_frame: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each track's first CONTACT with the ego, and the time to collision [S], which ignores a track from then on."""
    contacts, count = np.empty(len(traffic.kinds), CONTACT), 0
    touched, times = np.zeros(len(traffic.kinds), np.bool_), np.full(len(states), np.inf)
    for k in range(len(states)):
        state, frame = states[k], traffic.frames[first_frame + k]
        box, speed = ego_box(state, vehicle), ego_speed(state)
        for i in range(frame["boxes"][0], frame["boxes"][1]):
            row = traffic.boxes[i]
            if touched[row["track"]] or _out_of_reach(box, speed, frame, row):
                continue
            other, other_speed = world_box(frame, row), box_speed(row)
            if boxes_overlap(box, other):
                contact, kind = contacts[count], collision_kind(state, box, other, other_speed)
                contact["sample"], contact["track"], contact["kind"] = k, row["track"], kind
                contact["at_fault"] = is_at_fault(kind, in_lane[k])
                contact["delta_v"] = _delta_v(speed, other_speed, state[HEADING] - row["heading"])
                touched[row["track"]], count = True, count + 1
                times[k] = 0.0 if contact["at_fault"] else times[k]
            elif speed > TTC_STOPPED_SPEED:
                time = _time_to_overlap(box, speed, other, other_speed)
                if time < times[k] and is_threat(map, state, box, other, in_lane[k]):
                    times[k] = time
    return contacts[:count], times


@inner
def _out_of_reach(box: Box, speed: float, frame: np.void, row: np.void) -> bool:
    reach = (speed + box_speed(row)) * TTC_STEPS * STEP_S + box[4] + box[5] + 0.5 * (row["length"] + row["width"])
    return (frame["x"] + row["x"] - box[0]) ** 2 + (frame["y"] + row["y"] - box[1]) ** 2 > reach * reach


@inner
def _time_to_overlap(box: Box, speed: float, other: Box, other_speed: float) -> float:
    """Both move along their headings, even when they are reversing."""
    for step in range(1, TTC_STEPS + 1):
        time = step * STEP_S
        if boxes_overlap(advanced(box, speed * time), advanced(other, other_speed * time)):
            return time
    return math.inf


@inner
def _delta_v(speed: float, other_speed: float, angle: float) -> float:
    """The change in the ego's velocity, if both weigh the same."""
    return 0.5 * math.sqrt(max(speed**2 + other_speed**2 - 2 * speed * other_speed * math.cos(angle), 0.0))
