"""Choosing the road users nearest the ego, and following them through other frames."""

import math

import numpy as np

from icdp.features.arrays import Objects
from icdp.features.frame import Pose, keep_nearest, point_to_ego, vector_to_ego
from icdp.scene.kernels import inner, kernel
from icdp.scene.traffic import STEP_US, TRAFFIC_CONE, Traffic

CLOCK_TOLERANCE_US = STEP_US // 2  # a frame farther than this from its nominal time lies across a gap in the log


@kernel
def choose_objects(
    traffic: Traffic, now: int, own_track: int, pose: Pose, radius: float, static: bool, out: Objects, row: int
) -> np.ndarray:
    """The tracks of the nearest agents, or static objects, present now. Their sizes and kinds go to `out`."""
    distances, chosen, count = np.empty(out.kind.shape[1]), np.empty(out.kind.shape[1], np.int64), 0
    frame = traffic.frames[now]
    for index in range(frame["boxes"][0], frame["boxes"][1]):
        box = traffic.boxes[index]
        if box["track"] != own_track and (traffic.kinds[box["track"]] >= TRAFFIC_CONE) == static:
            distance = math.sqrt((frame["x"] - pose[0] + box["x"]) ** 2 + (frame["y"] - pose[1] + box["y"]) ** 2)
            if distance <= radius:
                count = keep_nearest(distances, chosen, count, distance, index)
    for slot in range(count):
        box = traffic.boxes[chosen[slot]]
        out.size[row, slot, 0], out.size[row, slot, 1] = box["length"], box["width"]
        out.kind[row, slot], chosen[slot] = traffic.kinds[box["track"]], box["track"]
    return chosen[:count]


@kernel
def follow_objects(
    traffic: Traffic, tracks: np.ndarray, now: int, first_step: int, stride: int, pose: Pose, out: Objects, row: int
) -> None:
    """Write the tracks' states at steps `first_step`, `first_step` + 1, … counted from the present."""
    slots = _slot_table(tracks)
    for column in range(out.valid.shape[2]):
        step = first_step + column
        if not 0 <= now + step * stride < len(traffic.frames):
            continue
        frame = traffic.frames[now + step * stride]
        if abs(frame["time_us"] - traffic.frames[now]["time_us"] - step * STEP_US) > CLOCK_TOLERANCE_US:
            continue
        for index in range(frame["boxes"][0], frame["boxes"][1]):
            box = traffic.boxes[index]
            slot = slots[_place(slots, tracks, box["track"])]
            if slot >= 0:
                _write_state(frame, box, pose, out.states, row, slot, column)
                out.valid[row, slot, column] = True


@inner
def _write_state(frame: np.void, box: np.void, pose: Pose, out: np.ndarray, row: int, slot: int, column: int) -> None:
    state = out[row, slot, column]
    state[0], state[1] = point_to_ego(pose, frame["x"] + box["x"], frame["y"] + box["y"])
    state[2], state[3] = vector_to_ego(pose, math.cos(box["heading"]), math.sin(box["heading"]))
    state[4], state[5] = vector_to_ego(pose, box["vx"], box["vy"])


@kernel
def _slot_table(tracks: np.ndarray) -> np.ndarray:
    """A hash table from track to slot. An array over all tracks would make long logs slow to sample."""
    size = 16
    while size < 8 * len(tracks):
        size *= 2
    slots = np.full(size, -1, np.int32)
    for slot in range(len(tracks)):
        slots[_place(slots, tracks, tracks[slot])] = slot
    return slots


@inner
def _place(slots: np.ndarray, tracks: np.ndarray, track: int) -> int:
    place = track & (len(slots) - 1)
    while slots[place] >= 0 and tracks[slots[place]] != track:
        place = (place + 7) & (len(slots) - 1)
    return place
