"""Distances between boxes, map polygons and strips. A *strip* is a stretch of a path, widened: a box for each edge.

Every distance takes a `limit` and gives that if the shapes are no nearer, so that a search can stop early. A strip
is searched as a binary tree of its edges, the nearer half first, and a straight stretch counts as one box.
"""

import math
from typing import NamedTuple

import numpy as np

from icdp.scene.geometry import Box, advanced, corner, edge_at
from icdp.scene.kernels import inner
from icdp.scene.map import Map
from icdp.scene.map_index import contains
from icdp.sim.paths import ARC, NO_LENGTH, TURNING

TOUCH = 1e-9
"""Shapes meet if their distance is under this, which makes it the cheapest limit."""

STRAIGHT_M = 1e-4  # a stretch that strays less from its chord is one box
SHARPEST_MITRE = 0.25  # rad; a sharper bend keeps a notch on its outside


class Strip(NamedTuple):
    first: int  # the path's edges [first, first + edges); a strip of none is infinitely far from everything
    edges: int
    start: tuple[float, float, float]  # x, y and arc length
    stop: tuple[float, float, float]
    half_width: float


Cursor = tuple[int, int, int]
"""A node of the tree: its height, its number at that height, and a bit for each sibling above that is still to do."""


@inner
def make_strip(path: np.ndarray, start: float, stop: float, width: float, overhang: float) -> Strip:
    """From one arc length to another, both on the path, and straight on by `overhang` at each end."""
    first = edge_at(path, start + NO_LENGTH)[0]
    last = max(edge_at(path, stop - NO_LENGTH)[0], first)
    count = last + 1 - first if stop >= start else 0
    return Strip(first, count, _along(path, first, start - overhang), _along(path, last, stop + overhang), 0.5 * width)


@inner
def _along(path: np.ndarray, i: int, arc: float) -> tuple[float, float, float]:
    length = path[i + 1, ARC] - path[i, ARC]
    fraction = (arc - path[i, ARC]) / length if length > NO_LENGTH else 0.0
    x, y = path[i, 0] + fraction * (path[i + 1, 0] - path[i, 0]), path[i, 1] + fraction * (path[i + 1, 1] - path[i, 1])
    return x, y, arc


@inner
def _vertex(path: np.ndarray, strip: Strip, i: int) -> tuple[float, float, float]:
    if i == 0:
        return strip.start
    row = strip.first + i
    return strip.stop if i >= strip.edges else (path[row, 0], path[row, 1], path[row, ARC])


@inner
def _mitre(path: np.ndarray, strip: Strip, i: int, arc: float) -> float:
    """How far the boxes at a vertex reach past it, to close the wedge between them. None may jut out of an end."""
    if not 0 < i < strip.edges:
        return 0.0
    turn = path[strip.first + i, TURNING] - path[strip.first + i - 1, TURNING]
    reach = 0.5 * strip.half_width * min(turn, SHARPEST_MITRE)
    return reach if strip.start[2] + 3 * reach < arc < strip.stop[2] - 3 * reach else 0.0


@inner
def _bound(path: np.ndarray, strip: Strip, low: int, high: int) -> tuple[Box, bool]:
    """A box around the strip's edges [low, high), and whether it is their exact shape."""
    (ax, ay, start), (bx, by, stop) = _vertex(path, strip, low), _vertex(path, strip, high)
    first, last, radius = strip.first + low, strip.first + high, strip.half_width
    length, turning = stop - start, path[last - 1, TURNING] - path[first, TURNING]
    exact = (radius + length) * turning < STRAIGHT_M
    dx, dy = (path[last, 0] - path[first, 0], path[last, 1] - path[first, 1]) if exact else (bx - ax, by - ay)
    chord = math.sqrt(dx * dx + dy * dy)
    cos, sin = (dx / chord, dy / chord) if chord > NO_LENGTH else (1.0, 0.0)
    before, after = _mitre(path, strip, low, start), _mitre(path, strip, high, stop)
    if exact:
        box = 0.5 * (ax + bx), 0.5 * (ay + by), cos, sin, 0.5 * (before + length + after), radius * (chord > NO_LENGTH)
        return advanced(box, 0.5 * (after - before)), True
    # A curve of a given length lies in the ellipse whose foci are its ends.
    bulge, lean = 0.5 * math.sqrt(max(length * length - chord * chord, 0.0)), min(turning, 1.0)
    mitre = max(before, after, 0.5 * radius * min(turning, SHARPEST_MITRE))
    half_length, half_width = 0.5 * length + radius * lean + mitre, radius + bulge + mitre * lean
    return (0.5 * (ax + bx), 0.5 * (ay + by), cos, sin, half_length, half_width), False


@inner
def hull(path: np.ndarray, strip: Strip) -> Box:
    """A box around the whole of a strip that has edges."""
    return _bound(path, strip, 0, strip.edges)[0]


@inner
def _root(strip: Strip) -> Cursor:
    height = 0
    while 1 << height < strip.edges:
        height += 1
    return height if strip.edges else -1, 0, 0


@inner
def _edges_under(strip: Strip, cursor: Cursor) -> tuple[int, int]:
    height, node, _ = cursor
    return node << height, min((node + 1) << height, strip.edges)


@inner
def _descend(path: np.ndarray, strip: Strip, cursor: Cursor, x: float, y: float) -> Cursor:
    """Go to the half whose end is nearer (x, y)."""
    (height, node, pending), (low, high) = cursor, _edges_under(strip, cursor)
    while low + (1 << (height - 1)) >= high:  # the second half is empty
        height, node, pending = height - 1, 2 * node, 2 * pending
    (ax, ay, _), (bx, by, _) = _vertex(path, strip, low), _vertex(path, strip, high)
    return height - 1, 2 * node + ((bx - x) ** 2 + (by - y) ** 2 < (ax - x) ** 2 + (ay - y) ** 2), 2 * pending + 1


@inner
def _skip(cursor: Cursor) -> Cursor:
    """Go to the next node that is still to do. At the end, the height is negative."""
    height, node, pending = cursor
    while pending and not pending & 1:
        height, node, pending = height + 1, node >> 1, pending >> 1
    return (height, node ^ 1, pending ^ 1) if pending else (-1, 0, 0)


@inner
def box_to_box(a: Box, b: Box, limit: float) -> float:
    dx, dy = b[0] - a[0], b[1] - a[1]
    cos, sin = a[2] * b[2] + a[3] * b[3], a[2] * b[3] - a[3] * b[2]
    ax, ay = dx * a[2] + dy * a[3], dy * a[2] - dx * a[3]  # each centre in the other's frame
    bx, by = -dx * b[2] - dy * b[3], dx * b[3] - dy * b[2]
    separation = max(
        max(abs(ax) - a[4] - b[4] * abs(cos) - b[5] * abs(sin), abs(ay) - a[5] - b[4] * abs(sin) - b[5] * abs(cos)),
        max(abs(bx) - b[4] - a[4] * abs(cos) - a[5] * abs(sin), abs(by) - b[5] - a[4] * abs(sin) - a[5] * abs(cos)),
    )
    if separation <= 0 or separation >= limit:
        return 0.0 if separation <= 0 else limit
    from_a = _corners_to_box((ax, ay, cos, sin, b[4], b[5]), a[4], a[5])
    return min(math.sqrt(min(from_a, _corners_to_box((bx, by, cos, -sin, a[4], a[5]), b[4], b[5]))), limit)


@inner
def _corners_to_box(box: Box, half_length: float, half_width: float) -> float:
    """The least squared distance from a box's corners to an upright box at the origin."""
    least = math.inf
    for i in range(4):
        x, y = corner(box, i)
        least = min(least, max(abs(x) - half_length, 0.0) ** 2 + max(abs(y) - half_width, 0.0) ** 2)
    return least


@inner
def strip_to_box(path: np.ndarray, strip: Strip, box: Box, limit: float) -> float:
    cursor = _root(strip)
    while cursor[0] >= 0 and limit > 0:
        low, high = _edges_under(strip, cursor)
        piece, exact = _bound(path, strip, low, high)
        distance = box_to_box(piece, box, limit)
        if distance < limit and not exact:
            cursor = _descend(path, strip, cursor, box[0], box[1])
        else:
            cursor, limit = _skip(cursor), distance
    return limit


@inner
def strip_to_strip(path: np.ndarray, strip: Strip, other_path: np.ndarray, other: Strip, limit: float) -> float:
    cursor = _root(strip)
    around = hull(other_path, other) if other.edges else (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    while cursor[0] >= 0 and limit > 0 and other.edges:
        low, high = _edges_under(strip, cursor)
        piece, exact = _bound(path, strip, low, high)
        if exact:
            cursor, limit = _skip(cursor), strip_to_box(other_path, other, piece, limit)
        elif box_to_box(piece, around, limit) < limit:
            cursor = _descend(path, strip, cursor, other.start[0], other.start[1])
        else:
            cursor = _skip(cursor)
    return limit


@inner
def edge_box(map: Map, edge: int) -> Box:
    """A polygon's edge, as a box of no width."""
    ax, ay, bx, by = map.edges[edge, 0], map.edges[edge, 1], map.edges[edge, 2], map.edges[edge, 3]
    length = math.sqrt((bx - ax) ** 2 + (by - ay) ** 2)
    return 0.5 * (ax + bx), 0.5 * (ay + by), (bx - ax) / length, (by - ay) / length, 0.5 * length, 0.0


@inner
def _bounds_box(map: Map, polygon: int) -> Box:
    bounds = map.polygons[polygon]["bounds"]
    half_x, half_y = 0.5 * (bounds[2] - bounds[0]), 0.5 * (bounds[3] - bounds[1])
    return bounds[0] + half_x, bounds[1] + half_y, 1.0, 0.0, half_x, half_y


@inner
def polygon_to_box(map: Map, polygon: int, box: Box, limit: float) -> float:
    if box_to_box(_bounds_box(map, polygon), box, limit) >= limit:
        return limit
    for edge in range(map.polygons[polygon]["edges"][0], map.polygons[polygon]["edges"][1]):
        limit = box_to_box(edge_box(map, edge), box, limit)
    return 0.0 if contains(map, polygon, box[0], box[1]) else limit


@inner
def polygon_to_strip(map: Map, polygon: int, path: np.ndarray, strip: Strip, limit: float) -> float:
    if not strip.edges or box_to_box(_bounds_box(map, polygon), hull(path, strip), limit) >= limit:
        return limit
    for edge in range(map.polygons[polygon]["edges"][0], map.polygons[polygon]["edges"][1]):
        limit = strip_to_box(path, strip, edge_box(map, edge), limit)
    return 0.0 if contains(map, polygon, strip.start[0], strip.start[1]) else limit


@inner
def y_range(path: np.ndarray, strip: Strip, box: Box) -> tuple[float, float]:
    """The least and greatest y of a strip together with a box."""
    low, high = math.inf, -math.inf
    for i in range(-1, strip.edges):
        piece = box if i < 0 else _bound(path, strip, i, i + 1)[0]
        reach = piece[4] * abs(piece[3]) + piece[5] * abs(piece[2])
        low, high = min(low, piece[1] - reach), max(high, piece[1] + reach)
    return low, high
