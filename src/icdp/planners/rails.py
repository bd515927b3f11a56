"""What the two rule-based planners share: choosing lanes, and making one path of them."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from icdp.scene.geometry import Box, measured_line
from icdp.scene.kernels import inner
from icdp.scene.log import HEADING, VX
from icdp.scene.map import Map
from icdp.scene.map_index import contains
from icdp.scene.vehicle import Vehicle
from icdp.sim.paths import extended
from icdp.sim.strips import polygon_to_box

STOPPING_DECELERATION = 2.0


def rows_in(map: Map, span: np.ndarray) -> list[int]:
    return map.links[span[0] : span[1]].tolist()


def segments_of(map: Map, blocks: Iterable[int]) -> np.ndarray:
    return np.array([segment for block in blocks for segment in rows_in(map, map.blocks[block]["segments"])], np.int64)


def route_mask(map: Map, segments: np.ndarray) -> np.ndarray:
    mask = np.zeros(len(map.segments), bool)
    mask[segments] = True
    return mask


def successors_on(map: Map, on_route: np.ndarray, segment: int) -> list[int]:
    return [after for after in rows_in(map, map.segments[segment]["successors"]) if on_route[after]]


def breadth_first(
    start: int, neighbours: Callable[[int], list[int]], is_goal: Callable[[int, int], bool], depth: int
) -> tuple[list[int], bool]:
    """The way to the first node for which `is_goal(node, its depth from 1)` holds, else to the last one reached.

    As in nuPlan, a node may be visited again, and its parent is the last one to reach it.
    """
    parents: list[dict[int, int]] = []
    level, found = [start], None
    while len(parents) < depth:
        found = next((node for node in level if is_goal(node, len(parents) + 1)), None)
        links = [(child, node) for node in level for child in neighbours(node)]
        if found is not None or not links:
            break
        parents.append(dict(links))
        # Only a node's first and last visits decide anything; keeping all would double the level at every merge.
        nodes = [child for child, _ in links]
        level = [node for i, node in enumerate(nodes) if node not in nodes[:i] or node not in nodes[i + 1 :]]
    way = [level[-1] if found is None else found]
    for parent in reversed(parents):
        way.append(parent[way[-1]])
    return way[::-1], found is not None


@inner
def nearest_segment(map: Map, segments: np.ndarray, box: Box) -> int:
    """The first that holds the box's centre, else the nearest to the box; −1 if there are none."""
    best, least = -1, math.inf
    for segment in segments:
        polygon = map.segments[segment]["polygon"]
        distance = polygon_to_box(map, polygon, box, max(least, 1.0))
        if distance == 0 and contains(map, polygon, box[0], box[1]):
            return segment
        if distance < least:
            best, least = segment, distance
    return best


def path_along(map: Map, segments: Sequence[int], trim: bool) -> np.ndarray:
    """The segments' centre lines end to end. For `trim`, see `paths.extended`."""
    lines = np.concatenate([map.lines[slice(*map.segments[segment]["line"])] for segment in segments])
    return path_through(lines[:, :2], lines[:, 3], trim)


def path_through(points: np.ndarray, headings: np.ndarray | float, trim: bool) -> np.ndarray:
    line = measured_line(points)
    line[:, 3] = headings
    return extended(np.empty((0, 5)), line, trim)


def stopping_path(state: np.ndarray, vehicle: Vehicle) -> np.ndarray:
    """With no route to follow: straight on, just far enough to stop."""
    length = vehicle.length + state[VX] ** 2 / (2 * STOPPING_DECELERATION)
    direction = np.array([np.cos(state[HEADING]), np.sin(state[HEADING])])
    return path_through(state[:2] + np.outer([0, length], direction), state[HEADING], trim=False)
