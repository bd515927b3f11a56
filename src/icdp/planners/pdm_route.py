"""PDM's own repair of a logged route, and its choice of lanes. Its published scores depend on both."""

import heapq
import math
from collections.abc import Collection
from itertools import pairwise

import numpy as np

from icdp.planners.rails import breadth_first, nearest_segment, rows_in, successors_on
from icdp.scene.geometry import Box, wrap
from icdp.scene.kernels import inner, kernel
from icdp.scene.log import HEADING, X, Y
from icdp.scene.map import CONNECTOR, LANE, Map
from icdp.scene.map_index import contains, next_containing
from icdp.sim.strips import TOUCH, polygon_to_box

MATCH_M, MATCH_RAD = 3.0, math.pi / 4
SEARCH_BACK, SEARCH_AHEAD = 15, 30  # blocks
LOOP_AREA_M2, AREA_GRID_M = 1.0, 0.25


def repaired(map: Map, logged: list[int], state: np.ndarray) -> list[int]:
    """The route joined to the ego and across its gaps, and cut where it crosses itself."""
    route = _attached(map, list(dict.fromkeys(logged)), state)
    joined = route[:1]
    for block, following in pairwise(route):
        joined += [*_way(map, block, [following], "successors", SEARCH_AHEAD)[1:-1], following]
    connectors: list[int] = []
    for i, block in enumerate(joined):
        if map.blocks[block]["connector"]:
            if _overlaps(map, map.blocks[block]["polygon"], map.blocks["polygon"][connectors]):
                return joined[:i]
            connectors.append(block)
    return joined


def _way(map: Map, start: int, targets: Collection[int], links: str, depth: int) -> list[int]:
    way, found = breadth_first(
        start, lambda block: rows_in(map, map.blocks[block][links]), lambda block, _: block in targets, depth
    )
    return way if found else []


def _attached(map: Map, route: list[int], state: np.ndarray) -> list[int]:
    fits = [
        (*_misfit(map, segment, state), block)
        for block in _blocks_near(map, state[X], state[Y]).tolist()
        for segment in rows_in(map, map.blocks[block]["segments"])
    ]
    matching = [fit for fit in fits if fit[0] < MATCH_M and fit[1] < MATCH_RAD]
    candidates = [fit for fit in matching if fit[2] in route] or matching or fits
    start = min(candidates, key=lambda fit: fit[0])[2] if candidates else route[0]
    if start in route:
        return route
    if way := _way(map, route[0], [fit[2] for fit in candidates], "predecessors", SEARCH_BACK):
        return way[:0:-1] + route
    if way := _way(map, start, route[:3], "successors", SEARCH_AHEAD):
        return way + route[route.index(way[-1]) + 1 :]
    return route


@kernel
def _blocks_near(map: Map, x: float, y: float) -> np.ndarray:
    """Those within the square of ±1 m; failing that, the nearest block of lanes and the nearest of connectors."""
    near, nearest, least = np.zeros(len(map.blocks), np.bool_), np.full(2, -1), np.full(2, np.inf)
    for block in range(len(map.blocks)):
        near[block] = polygon_to_box(map, map.blocks[block]["polygon"], (x, y, 1.0, 0.0, 1.0, 1.0), TOUCH) < TOUCH
    for block in range(0 if near.any() else len(map.blocks)):
        kind = int(map.blocks[block]["connector"])
        distance = polygon_to_box(map, map.blocks[block]["polygon"], (x, y, 1.0, 0.0, 0.0, 0.0), least[kind])
        if distance < least[kind]:
            nearest[kind], least[kind] = block, distance
    for block in nearest:
        near[block] |= block >= 0
    return np.flatnonzero(near)


@inner
def _misfit(map: Map, segment: int, state: np.ndarray) -> tuple[float, float]:
    """How far the rear axle is from the nearest vertex of a centre line, in position and in heading."""
    nearest, least, span = 0, math.inf, map.segments[segment]["line"]
    for i in range(span[0], span[1]):
        squared = (map.lines[i, 0] - state[X]) ** 2 + (map.lines[i, 1] - state[Y]) ** 2
        if squared < least:
            nearest, least = i, squared
    return math.sqrt(least), abs(wrap(map.lines[nearest, 3] - state[HEADING]))


@inner
def _overlaps(map: Map, polygon: int, others: np.ndarray) -> bool:
    """Whether a polygon shares more than LOOP_AREA_M2 with any of the others, as counted on a grid."""
    for other in others:
        a, b, points = map.polygons[polygon]["bounds"], map.polygons[other]["bounds"], 0
        left, bottom = max(a[0], b[0]), max(a[1], b[1])
        for column in range(math.ceil((min(a[2], b[2]) - left) / AREA_GRID_M)):
            for row in range(math.ceil((min(a[3], b[3]) - bottom) / AREA_GRID_M)):
                x, y = left + (column + 0.5) * AREA_GRID_M, bottom + (row + 0.5) * AREA_GRID_M
                points += contains(map, polygon, x, y) and contains(map, other, x, y)
            if points * AREA_GRID_M**2 > LOOP_AREA_M2:
                return True
    return False


@inner
def current_segment(map: Map, segments: np.ndarray, on_route: np.ndarray, state: np.ndarray, box: Box) -> int:
    """Of the route's segments, the best aligned under the rear axle, else the nearest; −1 if there are none."""
    best, least = -1, math.inf
    for kind in range(LANE, CONNECTOR + 1):
        polygon = next_containing(map, kind, state[X], state[Y], 0)
        while polygon >= 0:
            segment = map.polygons[polygon]["owner"]
            error = _misfit(map, segment, state)[1] if on_route[segment] else math.inf
            if error < least:
                best, least = segment, error
            polygon = next_containing(map, kind, state[X], state[Y], polygon + 1)
    return best if best >= 0 else nearest_segment(map, segments, box)


def shortest_lanes(map: Map, route: list[int], on_route: np.ndarray, start: int) -> list[int]:
    """The shortest chain to the route's end, or SEARCH_AHEAD blocks on; else the deepest. It never changes lane."""
    target = route[route.index(map.segments[start]["block"]) :][:SEARCH_AHEAD][-1]
    # Reaching a segment costs its own length from any side, so the first way found to it is the shortest.
    waiting, seen, deepest = [(0.0, 0, [start])], {start}, [start]
    while waiting:
        length, _, lanes = heapq.heappop(waiting)
        if map.segments[lanes[-1]]["block"] == target:
            return lanes
        deepest = max(deepest, lanes, key=len)
        for after in successors_on(map, on_route, lanes[-1]):
            if after not in seen:
                seen.add(after)
                heapq.heappush(waiting, (length + map.segments[after]["length"], len(seen), [*lanes, after]))
    return deepest
