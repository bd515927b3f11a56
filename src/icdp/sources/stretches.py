"""The stretches of a track that are fit to drive, with the states and route of an ego that drives them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from icdp.scene.geometry import corner, make_box, wrap_all
from icdp.scene.kernels import inner, kernel
from icdp.scene.log import VX
from icdp.scene.map import CENTRE, CONNECTOR, DRIVABLE, LANE, Map
from icdp.scene.map_index import distance_to_kind, inside_any
from icdp.scene.route import trace_route
from icdp.scene.traffic import STEP_S
from icdp.scene.vehicle import Vehicle, car_of_size
from icdp.sources.tracks import HEADING, POSITION, SIZE, VELOCITY, backward_rates

AXLE_SHARE = 0.26
"""How far behind a box's centre its rear axle is, in lengths. INTERACTION's cars slip least sideways there."""

PLAN_FRAMES = 32
OVERHANG_M = 0.3  # nuPlan's tolerance for a corner off the road
BESIDE_LANE_M = 2.0  # a vehicle farther from every lane is in a car park or a drive
LONGEST_STEP_M, SHARPEST_STEP_RAD = 10.0, 0.6  # more in one frame is a tracker's mix-up
FASTEST_REVERSE = 2.0  # m/s; beyond it, the box is back to front
ON_ROAD, OVERHANGING, AWAY = range(3)


@dataclass(frozen=True, kw_only=True)
class Stretch:
    track: int
    first_frame: int
    vehicle: Vehicle
    states: np.ndarray  # [n, 7] ego states
    on_road: np.ndarray  # [n] whether all four corners are
    route: np.ndarray  # blocks
    places: np.ndarray  # [n] positions in `route`
    plannable: int  # how many frames come before a plan would run off the map


def stretches_of(
    map: Map,
    track: int,
    frames: np.ndarray,
    time_us: np.ndarray,
    boxes: np.ndarray,
    barred: np.ndarray,
    vehicle: Vehicle | None,
) -> Iterator[Stretch]:
    """For one track's rows in order: `boxes` [n, 7] as in `Tracks.state`, and `barred` [n] for rows not to use."""
    starts = (np.diff(frames, prepend=-2) != 1) | _jumps(boxes)
    footing = _footing(map, boxes)
    for run in np.split(np.arange(len(boxes)), np.flatnonzero(starts)[1:]):
        own = vehicle or vehicle_of_box(*boxes[run[0], SIZE])
        states = _ego_states(boxes[run], time_us[run], own)
        for start, stop in _clean_spans(np.where(barred[run] | (states[:, VX] < -FASTEST_REVERSE), AWAY, footing[run])):
            route, places = trace_route(map, states[start:stop])
            if len(route):
                leaves_map = stop < len(run) and footing[run[stop]] != ON_ROAD
                spare = 0 if leaves_map else _frames_to_edge(map, route[places[-1] :], states[stop - 1], own)
                yield Stretch(
                    track=track,
                    first_frame=int(frames[run[start]]),
                    vehicle=own,
                    states=states[start:stop],
                    on_road=footing[run[start:stop]] == ON_ROAD,
                    route=route,
                    places=places,
                    plannable=stop - start - (PLAN_FRAMES - spare),
                )


def spans(mask: np.ndarray) -> list[list[int]]:
    """[start, stop) of each run of True."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2).tolist()


def vehicle_of_box(length: float, width: float) -> Vehicle:
    return car_of_size(length, width)._replace(axle_to_centre=AXLE_SHARE * float(length))


def _jumps(boxes: np.ndarray) -> np.ndarray:
    """The rows after a jump, with the next two: a velocity from positions still spans it."""
    steps = np.diff(boxes[:, :3], axis=0, prepend=boxes[:1, :3])
    jumps = np.hypot(*steps[:, POSITION].T) > LONGEST_STEP_M
    jumps |= np.abs(wrap_all(steps[:, HEADING])) > SHARPEST_STEP_RAD
    return np.convolve(jumps, [1, 1, 1])[: len(jumps)] > 0


def _clean_spans(footing: np.ndarray) -> Iterator[tuple[int, int]]:
    """Runs on the map that start and end wholly on the road. A corner may be cut in between, as humans do."""
    for start, stop in spans(footing != AWAY):
        whole = start + np.flatnonzero(footing[start:stop] == ON_ROAD)
        if len(whole) and whole[-1] - whole[0] >= PLAN_FRAMES:
            yield int(whole[0]), int(whole[-1]) + 1


def _ego_states(boxes: np.ndarray, time_us: np.ndarray, vehicle: Vehicle) -> np.ndarray:
    heading, (vx, vy) = boxes[:, HEADING], boxes[:, VELOCITY].T
    cos, sin, starts = np.cos(heading), np.sin(heading), np.arange(len(boxes)) == 0
    speed = vx * cos + vy * sin
    acceleration, yaw_rate = backward_rates(np.column_stack([speed, np.unwrap(heading)]), time_us, starts, span=4).T
    axle = boxes[:, POSITION] - vehicle.axle_to_centre * np.column_stack([cos, sin])
    return np.column_stack([axle, heading, speed, np.zeros(len(boxes)), acceleration, speed * yaw_rate])


def _frames_to_edge(map: Map, route: np.ndarray, state: np.ndarray, vehicle: Vehicle) -> int:
    """How long the vehicle could go on at its last speed before the route's lanes end, up to a plan's length."""
    last = map.blocks[route[-1]]
    if last["successors"][0] < last["successors"][1]:
        return PLAN_FRAMES
    ends = map.outlines[map.links[slice(*last["segments"])], CENTRE, -1]
    room = np.hypot(*(ends - state[:2]).T).min() - vehicle.axle_to_centre - vehicle.length / 2
    return int(np.clip(room / max(state[VX], 1.0) / STEP_S, 0, PLAN_FRAMES))


@inner
def _near_lane(map: Map, x: float, y: float, reach: float) -> bool:
    if inside_any(map, CONNECTOR, x, y):
        return True
    return distance_to_kind(map, LANE, x, y, reach) < reach or distance_to_kind(map, CONNECTOR, x, y, reach) < reach


@inner
def _on_road(map: Map, x: float, y: float) -> bool:
    return distance_to_kind(map, DRIVABLE, x, y, OVERHANG_M) < OVERHANG_M or _near_lane(map, x, y, 1e-3)


@kernel
def _footing(map: Map, boxes: np.ndarray) -> np.ndarray:
    footing = np.full(len(boxes), AWAY)
    for i in range(len(boxes)):
        x, y = boxes[i, 0], boxes[i, 1]
        if _on_road(map, x, y) and _near_lane(map, x, y, BESIDE_LANE_M):
            footing[i], box = ON_ROAD, make_box(x, y, boxes[i, 2], boxes[i, 3], boxes[i, 4])
            for index in range(4):
                corner_x, corner_y = corner(box, index)
                if not _on_road(map, corner_x, corner_y):
                    footing[i] = OVERHANGING
    return footing
