"""Choosing the lanes nearest the ego, and the lanes of the route ahead of it."""

import math

import numpy as np

from icdp.features.arrays import Lanes
from icdp.features.frame import Pose, keep_nearest, point_to_ego, vector_to_ego
from icdp.scene.geometry import nearest_edge
from icdp.scene.kernels import inner, kernel
from icdp.scene.map import CENTRE, LEFT, OUTLINE_POINTS, RIGHT, Map
from icdp.scene.map_index import segments_near
from icdp.scene.traffic import UNKNOWN

MOST_CANDIDATES = 8192  # segments within the radius; the densest nuPlan city has a few hundred
TURN_COST_M = 4.0  # in finding the ego on its route, a right angle counts as this much distance


@kernel
def choose_lanes(
    map: Map, route: np.ndarray, lights: np.ndarray, pose: Pose, radius: float, out: Lanes, row: int
) -> None:
    """The segments whose centre lines come nearest the ego."""
    candidates = np.empty(MOST_CANDIDATES, np.int32)
    distances, chosen, count = np.empty(out.valid.shape[1]), np.empty(out.valid.shape[1], np.int64), 0
    for segment in candidates[: segments_near(map, pose[0], pose[1], radius, candidates)]:
        reach = min(radius, distances[count - 1] / 1000 + 0.01) if count == len(chosen) else radius
        if _may_be_within(map, segment, pose, reach):
            distance = nearest_edge(map.outlines[segment, CENTRE], pose[0], pose[1])[2]
            if distance <= radius:
                count = keep_nearest(distances, chosen, count, distance, segment)
    for slot in range(count):
        _write_lane(map, chosen[slot], 0.0, route, lights, pose, out, row, slot)


@kernel
def choose_route(
    map: Map, route: np.ndarray, lights: np.ndarray, pose: Pose, radius: float, out: Lanes, row: int
) -> None:
    """The route's segments, block by block from the ego's own and nearest first within each.

    Those of the ego's own block start level with it, so that the first point says how far off centre it is.
    """
    capacity, slot = out.valid.shape[1], 0
    distances, chosen = np.empty(capacity), np.empty(capacity, np.int64)
    first, _ = locate_on_route(map, route, pose)
    for place in range(first, len(route)):
        span, count = map.blocks[route[place]]["segments"], 0
        for segment in map.links[span[0] : span[1]]:
            distance = nearest_edge(map.outlines[segment, CENTRE], pose[0], pose[1])[2]
            if distance <= radius:
                count = keep_nearest(distances, chosen[: capacity - slot], count, distance, segment)
        for segment in chosen[:count]:
            edge, fraction, _ = nearest_edge(map.outlines[segment, CENTRE], pose[0], pose[1])
            _write_lane(map, segment, edge + fraction if place == first else 0.0, route, lights, pose, out, row, slot)
            slot += 1
        if count == 0 or slot == capacity:
            break


@inner
def locate_on_route(map: Map, route: np.ndarray, pose: Pose) -> tuple[int, int]:
    """The place in the route, and the segment, that fit a pose best. The segment is −1 if the route is empty."""
    best, best_segment, least = 0, -1, math.inf
    for place in range(len(route)):
        span = map.blocks[route[place]]["segments"]
        for segment in map.links[span[0] : span[1]]:
            if _may_be_within(map, segment, pose, least):
                edge, _, distance = nearest_edge(map.outlines[segment, CENTRE], pose[0], pose[1])
                cos, sin = direction(map, segment, edge)
                cost = distance + TURN_COST_M * (1 - cos * pose[2] - sin * pose[3])
                if cost < least - 1e-6:
                    best, best_segment, least = place, segment, cost
    return best, best_segment


@inner
def direction(map: Map, segment: int, edge: int) -> tuple[float, float]:
    """The cosine and sine of one edge of a segment's outline."""
    centre = map.outlines[segment, CENTRE]
    dx, dy = centre[edge + 1, 0] - centre[edge, 0], centre[edge + 1, 1] - centre[edge, 1]
    length = max(math.sqrt(dx * dx + dy * dy), 1e-9)
    return dx / length, dy / length


@inner
def is_on_route(route: np.ndarray, block: int) -> bool:
    found = False
    for place in range(len(route)):
        found |= route[place] == block
    return found


@inner
def _may_be_within(map: Map, segment: int, pose: Pose, reach: float) -> bool:
    middle = map.outlines[segment, CENTRE, OUTLINE_POINTS // 2]
    return (middle[0] - pose[0]) ** 2 + (middle[1] - pose[1]) ** 2 <= (
        reach + 0.53 * map.segments[segment]["length"]
    ) ** 2


@inner
def _between(outline: np.ndarray, line: int, edge: int, fraction: float) -> tuple[float, float]:
    x, y = outline[line, edge, 0], outline[line, edge, 1]
    return x + fraction * (outline[line, edge + 1, 0] - x), y + fraction * (outline[line, edge + 1, 1] - y)


@inner
def _write_lane(
    map: Map,
    segment: int,
    start: float,
    route: np.ndarray,
    lights: np.ndarray,
    pose: Pose,
    out: Lanes,
    row: int,
    slot: int,
) -> None:
    """`start` is where to begin, counted in edges of the outline."""
    outline, points = map.outlines[segment], out.points[row, slot]
    spacing = (OUTLINE_POINTS - 1 - start) / (len(points) - 1)
    for i in range(len(points)):
        edge = min(int(start + i * spacing + 1e-6), OUTLINE_POINTS - 2)
        fraction = start + i * spacing - edge
        (x, y), (cos, sin) = _between(outline, CENTRE, edge, fraction), direction(map, segment, edge)
        left, right = _between(outline, LEFT, edge, fraction), _between(outline, RIGHT, edge, fraction)
        points[i, 0], points[i, 1] = point_to_ego(pose, x, y)
        points[i, 2], points[i, 3] = vector_to_ego(pose, cos, sin)
        points[i, 4] = abs((left[1] - y) * cos - (left[0] - x) * sin)
        points[i, 5] = abs((right[1] - y) * cos - (right[0] - x) * sin)
    limit = map.segments[segment]["speed_limit"]
    out.speed_limit[row, slot] = limit if limit > 0 else 0.0
    out.on_route[row, slot], out.valid[row, slot] = is_on_route(route, map.segments[segment]["block"]), True
    out.light[row, slot] = UNKNOWN
    for i in range(len(lights)):
        if lights[i]["segment"] == segment:
            out.light[row, slot] = lights[i]["state"]
