"""A nuPlan log's scenes as legs with routes, its tags as stretches, and the scenarios that it is scored on."""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from icdp.scene.log import LEG, TAG, WINDOW
from icdp.scene.map import Map
from icdp.scene.route import has_gap, infer_route, repair_route
from icdp.scene.traffic import STEP_US
from icdp.store.cutting import devkit_window

STRIDE = 2
SECOND = 10 * STRIDE  # in frames
HISTORY = 42  # frames that the devkit's simulator starts with
ITERATIONS = 150
LOOK_AHEAD = 20 * SECOND  # a scenario anchored in a scene may run this far past its end
NEAR_M = 20.0


class Scene(NamedTuple):
    goal: np.ndarray
    block_ids: list[int]
    anchors: bool


NO_SCENE = Scene(np.full(3, np.nan), [], anchors=False)


def legs_of(
    scenes: dict[bytes, Scene], scene_of_frame: np.ndarray, poses: np.ndarray, map: Map, notes: Counter[str]
) -> tuple[np.ndarray, np.ndarray]:
    """A leg for each run of frames in one scene, and the routes that the legs point into."""
    # Roadblocks come first, and win where a connector has the same id.
    block_of = dict(zip(map.blocks["id"][::-1].tolist(), range(len(map.blocks))[::-1], strict=True))
    changes = np.flatnonzero(scene_of_frame[1:] != scene_of_frame[:-1]) + 1
    legs, routes = [], list[int]()
    for start, stop in pairwise([0, *changes, len(poses)]):
        scene = scenes.get(scene_of_frame[start], NO_SCENE)
        logged = np.array([block_of[fid] for fid in scene.block_ids if fid in block_of], np.int32)
        notes["route blocks that the map lacks, left out"] += len(scene.block_ids) - len(logged)
        route = _usable_route(map, logged, np.ascontiguousarray(poses[start : stop + LOOK_AHEAD : STRIDE]), notes)
        notes["routes with a gap that no lane joins"] += has_gap(map, route)
        first, middle, last = np.cumsum([len(routes), len(logged), len(route)])
        legs.append((scene.goal, (start, stop), (first, middle), (middle, last), scene.anchors))
        routes += [*logged, *route]
    return np.array(legs, LEG), np.array(routes, np.int32)


def _usable_route(map: Map, logged: np.ndarray, poses: np.ndarray, notes: Counter[str]) -> np.ndarray:
    if _comes_near(map, logged, poses):
        route = repair_route(map, logged, poses[0])
        if len(route):
            notes["routes repaired"] += not np.array_equal(route, logged)
            return route
    route = infer_route(map, poses)
    fault = "nowhere near the drive" if len(logged) else "empty"
    notes[f"routes inferred, the logged one being {fault}" if len(route) else "scenes with no route"] += 1
    return route


def _comes_near(map: Map, blocks: np.ndarray, poses: np.ndarray) -> bool:
    bounds = map.polygons["bounds"][map.blocks["polygon"][blocks]]
    points = poses[::10, None, :2]
    return bool(((points > bounds[:, :2] - NEAR_M) & (points < bounds[:, 2:] + NEAR_M)).all(axis=2).any())


def tag_stretches(frames: np.ndarray, names: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    """Runs of frames with the same tag, by type and then by time, from a row for each tagged frame."""
    frames, names = frames[frames >= 0], names[frames >= 0]
    types = tuple(sorted(set(names)))
    stretches = []
    for code, name in enumerate(types):
        tagged = np.unique(frames[names == name])
        runs = np.split(tagged, np.flatnonzero(np.diff(tagged) > 1) + 1)
        stretches += [(0, (run[0], run[-1] + 1), code) for run in runs]
    return np.array(stretches, TAG), types


def choose_windows(time_us: np.ndarray, tokens: np.ndarray, tags: np.ndarray, types: tuple[str, ...]) -> np.ndarray:
    """Whole scenarios that do not overlap: the devkit's at tagged frames, and untagged ones in the room left."""
    type_of_frame = np.full(len(time_us), -1)
    for tag in tags:  # the devkit names a frame by the last of its types
        type_of_frame[slice(*tag["frames"])] = tag["type"]

    def last(first: int, count: int) -> int:
        return first + (count - 1) * STRIDE

    def whole(first: int, count: int) -> bool:
        return count >= ITERATIONS and np.diff(time_us[first - HISTORY : last(first, count) + 1]).max() < 5 * STEP_US

    def untagged(start: int, stop: int) -> list[tuple[int, ...]]:
        firsts = range(start, stop - last(0, ITERATIONS), ITERATIONS * STRIDE)
        return [(tokens[first], 0, first, first, ITERATIONS, -1) for first in firsts if whole(first, ITERATIONS)]

    windows, free = [], HISTORY
    for anchor in np.flatnonzero(type_of_frame >= 0).tolist():
        if anchor >= free:
            first, count = devkit_window(time_us, STRIDE, anchor, types[type_of_frame[anchor]])
            if first >= free and whole(first, count):
                windows += [*untagged(free, first), (tokens[anchor], 0, anchor, first, count, type_of_frame[anchor])]
                free = last(first, count) + 1
    return np.array(windows + untagged(free, len(time_us)), WINDOW)
