"""Map matching: which segment a vehicle was on at each pose, also where connectors overlap."""

import math

import numpy as np

from icdp.scene.geometry import nearest_edge, wrap
from icdp.scene.kernels import inner, kernel
from icdp.scene.map import Map
from icdp.scene.map_index import segments_near

REACH_M = 8.0
CANDIDATES = 12
# Costs are in square metres of distance from a centre line, for poses about a metre apart.
HEADING_COST = 8.0  # per square radian
LANE_CHANGE_COST = 2.0
JUMP_COST = 150.0  # for a move that the graph does not allow


@kernel
def nearby_segments(map: Map, poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For poses [N, 3], the segments [N, C] within reach that do not oppose them, best first, and their costs.

    Unused places hold −1 and infinity.
    """
    segments, costs = np.full((len(poses), CANDIDATES), -1), np.full((len(poses), CANDIDATES), np.inf)
    near = np.empty(len(map.segments), np.int32)
    for i in range(len(poses)):
        x, y, heading = poses[i, 0], poses[i, 1], poses[i, 2]
        for j in range(segments_near(map, x, y, REACH_M, near)):
            span = map.segments[near[j]]["line"]
            edge, _, distance = nearest_edge(map.lines[span[0] : span[1]], x, y)
            turn = abs(wrap(map.lines[span[0] + edge, 3] - heading))
            if distance < REACH_M and turn < math.pi / 2:
                _rank(segments[i], costs[i], near[j], distance**2 + HEADING_COST * turn**2)
    return segments, costs


@inner
def _rank(segments: np.ndarray, costs: np.ndarray, segment: int, cost: float) -> None:
    for place in range(len(costs) - 1, -1, -1):
        if costs[place] <= cost:
            break
        if place + 1 < len(costs):
            segments[place + 1], costs[place + 1] = segments[place], costs[place]
        segments[place], costs[place] = segment, cost


@inner
def _move_cost(map: Map, start: int, end: int) -> float:
    source, target = map.segments[start]["block"], map.segments[end]["block"]
    if source == target:
        return 0.0 if start == end else LANE_CHANGE_COST
    span = map.blocks[source]["successors"]
    for i in range(span[0], span[1]):
        if map.links[i] == target:
            return 0.0
        onward = map.blocks[map.links[i]]["successors"]  # a block may be shorter than the step between poses
        for j in range(onward[0], onward[1]):
            if map.links[j] == target:
                return LANE_CHANGE_COST
    return JUMP_COST


@kernel
def cheapest_path(map: Map, segments: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The Viterbi path [N] through `nearby_segments`' result, each of whose rows must have a candidate."""
    totals, parents = costs.copy(), np.zeros(segments.shape, np.int64)
    for i in range(1, len(segments)):
        for end in range(CANDIDATES):
            least = np.inf
            for start in range(CANDIDATES):
                if segments[i, end] >= 0 and totals[i - 1, start] < least:
                    total = totals[i - 1, start] + _move_cost(map, segments[i - 1, start], segments[i, end])
                    if total < least:
                        least, parents[i, end] = total, start
            totals[i, end] += least
    path, place = np.empty(len(segments), np.int64), 0
    for other in range(CANDIDATES):
        if totals[-1, other] < totals[-1, place]:
            place = other
    for i in range(len(segments) - 1, -1, -1):
        path[i], place = segments[i, place], parents[i, place]
    return path


def match_poses(map: Map, poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows of `poses` about a metre apart that are near a lane going their way, and the segment of each.

    Going by distance keeps a long wait from outweighing the drive.
    """
    travelled = np.cumsum(np.hypot(*np.diff(poses[:, :2], axis=0, prepend=poses[:1, :2]).T))
    rows = np.flatnonzero(np.diff(np.floor(travelled), prepend=-1))
    segments, costs = nearby_segments(map, np.ascontiguousarray(poses[rows, :3], np.float64))
    near = segments[:, 0] >= 0
    return rows[near], cheapest_path(map, segments[near], costs[near]) if near.any() else rows[near]
