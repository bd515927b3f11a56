"""Road users and lights, frame by frame. Logs, the simulator and planners all hold them this way."""

from typing import NamedTuple

import numpy as np

from icdp.scene.geometry import Box, make_box
from icdp.scene.kernels import inner

STEP_US = 100_000
STEP_S = 0.1
"""The nominal step of scenarios, histories and plans."""

KINDS = ("vehicle", "pedestrian", "bicycle", "traffic_cone", "barrier", "czone_sign", "generic_object")
VEHICLE, PEDESTRIAN, BICYCLE, TRAFFIC_CONE, BARRIER, CZONE_SIGN, GENERIC_OBJECT = range(7)
"""nuPlan's codes. From TRAFFIC_CONE on, objects are static and have zero velocity."""

GREEN, YELLOW, RED, UNKNOWN = range(4)

FRAME = np.dtype(
    [
        ("time_us", "i8"),
        ("x", "f8"),  # the frame's origin in the world, near its boxes, so that float32 resolves 0.01 mm
        ("y", "f8"),
        ("boxes", "i4", 2),  # [start, stop) in `boxes`
        ("lights", "i4", 2),
    ]
)
BOX = np.dtype(
    [
        ("track", "i4"),
        ("x", "f4"),  # the box's centre less the frame's origin, along the world's axes
        ("y", "f4"),
        ("heading", "f4"),
        ("length", "f4"),
        ("width", "f4"),
        ("vx", "f4"),  # m/s, along the world's axes
        ("vy", "f4"),
    ]
)
LIGHT = np.dtype([("segment", "i4"), ("state", "i4")])


class Traffic(NamedTuple):
    frames: np.ndarray  # [F] FRAME, in time order
    boxes: np.ndarray  # BOX; within a frame by kind, and then in the source's order
    lights: np.ndarray  # LIGHT; a segment with no row in a frame has no known state
    kinds: np.ndarray  # [T] uint8, for each track


@inner
def world_box(frame: np.void, box: np.void) -> Box:
    return make_box(frame["x"] + box["x"], frame["y"] + box["y"], box["heading"], box["length"], box["width"])


def build_traffic(
    time_us: np.ndarray,
    kinds: np.ndarray,
    frame: np.ndarray,
    track: np.ndarray,
    state: np.ndarray,
    lights: np.ndarray | None = None,
    origins: np.ndarray | None = None,
) -> Traffic:
    """Traffic from one row per box, in any order of frames.

    `state` is [N, 7]: world x and y of the centre, heading, length, width, vx, vy. `lights` is [L, 3]: frame,
    segment, state. `origins` is [F, 2], by default the first box of each frame, to the metre.
    """
    kinds = np.asarray(kinds, np.uint8)
    order = np.argsort(np.asarray(frame, np.int64) * len(KINDS) + kinds[track], kind="stable")
    frame, track, state = frame[order], track[order], state[order]
    lights = np.empty((0, 3), np.int64) if lights is None else lights[np.argsort(lights[:, 0], kind="stable")]

    frames = np.zeros(len(time_us), FRAME)
    frames["time_us"] = time_us
    bounds = np.arange(len(frames))[:, None] + [0, 1]
    frames["boxes"], frames["lights"] = np.searchsorted(frame, bounds), np.searchsorted(lights[:, 0], bounds)
    if origins is None:
        origins = np.zeros((len(frames), 2))
        seen = frames["boxes"][:, 0] < frames["boxes"][:, 1]
        origins[seen] = np.round(state[frames["boxes"][seen, 0], :2])
    frames["x"], frames["y"] = origins.T

    boxes = np.empty(len(frame), BOX)
    boxes["track"] = track
    boxes["x"], boxes["y"] = (state[:, :2] - origins[frame]).T
    boxes["heading"], boxes["length"], boxes["width"] = state[:, 2:5].T
    boxes["vx"], boxes["vy"] = np.where(kinds[track] < TRAFFIC_CONE, state[:, 5:].T, 0)
    signals = np.empty(len(lights), LIGHT)
    signals["segment"], signals["state"] = lights[:, 1:].T
    return Traffic(frames, boxes, signals, kinds)
