"""Paths that vehicles on rails follow.

A *path* [V, 5] is a line (x, y, arc length, heading) with one more column: how much its edges have turned, either
way, up to each vertex. That lets strips.py bound any stretch of it at once. Vertices may coincide.
"""

import math

import numpy as np

from icdp.scene.geometry import edge_at, nearest_edge, wrap
from icdp.scene.kernels import inner, kernel

ARC, TURNING = 2, 4
NO_LENGTH = 1e-6  # an edge this short has no direction
LONG_EDGE_M, FINE_EDGE_M = 1.0, 0.5  # an edge longer than the first is cut into pieces of at most the second
_BLOCK = 32  # edges that a search skips at a time


@kernel
def extended(path: np.ndarray, line: np.ndarray, trim: bool) -> np.ndarray:
    """The path, which may be empty, followed by a line's vertices.

    `trim` builds it as nuPlan does: of coincident vertices the later stays, and the line's last is left out.
    """
    line = _dense(line)
    result, size = np.empty((len(path) + len(line), 5)), len(path)
    for i in range(size):
        for column in range(5):
            result[i, column] = path[i, column]
    for i in range(len(line)):
        x, y, arc = line[i, 0], line[i, 1], 0.0
        if size:
            step = math.sqrt((x - result[size - 1, 0]) ** 2 + (y - result[size - 1, 1]) ** 2)
            arc = result[size - 1, ARC] + step
            size -= trim and size > 1 and step <= 1e-8
        result[size, 0], result[size, 1], result[size, ARC], result[size, 3] = x, y, arc, line[i, 3]
        size += 1
    size -= trim and size > 2
    _measure_turning(result[:size], max(len(path) - 2, 0))
    return result[:size]


@kernel
def _dense(line: np.ndarray) -> np.ndarray:
    """nuPlan's rules count on its closely spaced vertices. On another map, the last edge may be a whole lane."""
    dense, size = np.empty((len(line) + int(line[-1, ARC] / FINE_EDGE_M) + 1, 4)), 0
    for i in range(len(line)):
        j = min(i + 1, len(line) - 1)
        length = line[j, ARC] - line[i, ARC]
        parts = math.ceil(length / FINE_EDGE_M) if length > LONG_EDGE_M else 1
        for part in range(parts):
            for column in range(3):
                dense[size, column] = line[i, column] + part / parts * (line[j, column] - line[i, column])
            dense[size, 3], size = line[i, 3], size + 1
    return dense[:size]


@inner
def _measure_turning(path: np.ndarray, first: int) -> None:
    """Each turn counts as the distance between the two edges' unit vectors, which is at least its sine."""
    total, last_x, last_y = path[first, TURNING] if first else 0.0, math.nan, math.nan
    for i in range(first, len(path)):
        length = path[min(i + 1, len(path) - 1), ARC] - path[i, ARC]
        if length > NO_LENGTH:
            x, y = (path[i + 1, 0] - path[i, 0]) / length, (path[i + 1, 1] - path[i, 1]) / length
            total += 0.0 if math.isnan(last_x) else math.sqrt((x - last_x) ** 2 + (y - last_y) ** 2)
            last_x, last_y = x, y
        path[i, TURNING] = total


@inner
def pose_at(path: np.ndarray, arc: float) -> tuple[float, float, float]:
    """The ends are held. The heading runs between those of the vertices, so it is not the edge's own."""
    i, fraction = edge_at(path, arc)
    x, y = path[i, 0] + fraction * (path[i + 1, 0] - path[i, 0]), path[i, 1] + fraction * (path[i + 1, 1] - path[i, 1])
    return x, y, wrap(path[i, 3] + fraction * wrap(path[i + 1, 3] - path[i, 3]))


@inner
def arc_ahead(path: np.ndarray, arc: float) -> float:
    """Where the part of a path from an arc length on begins. It is never empty: at the end, it is the last edge."""
    return arc if arc < path[-1, ARC] else path[-2, ARC]


@inner
def arc_nearest(path: np.ndarray, x: float, y: float) -> float:
    """As `geometry.project`, but skipping the stretches of a long path that cannot be nearest."""
    least, arc = math.inf, 0.0
    for i in range(0, len(path), _BLOCK):
        least = min(least, (path[i, 0] - x) ** 2 + (path[i, 1] - y) ** 2)
    least = math.sqrt(least) + NO_LENGTH
    for first in range(0, len(path) - 1, _BLOCK):
        block = path[first : first + _BLOCK + 1]
        reach = least + 0.5 * (block[-1, ARC] - block[0, ARC])
        if (0.5 * (block[0, 0] + block[-1, 0]) - x) ** 2 + (0.5 * (block[0, 1] + block[-1, 1]) - y) ** 2 <= reach**2:
            i, fraction, distance = nearest_edge(block, x, y)
            if distance < least:
                least, arc = distance, block[i, ARC] + fraction * (block[i + 1, ARC] - block[i, ARC])
    return arc
