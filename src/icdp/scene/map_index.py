"""A map's spatial index, and the queries that it makes cost the same on a junction and on a city.

The plane is cut into cells. A cell lists, for each polygon, the edges that touch it and whether its reference point
is inside. A point is then inside if the reference is, unless the way there crosses an odd number of those edges.
Coarser tiles list the segments nearby. Only cells and tiles in use are stored, sorted by key.
"""

import math

import numpy as np

from icdp.scene.geometry import nearest_on_edge, side
from icdp.scene.kernels import inner
from icdp.scene.map import Map

CELL_M = 4.0
TILE_M = 32.0
REFERENCE_X, REFERENCE_Y = 0.41421356237, 0.57721566490  # within a cell; no round coordinate falls on them
REFERENCE_INSIDE = -1  # stands in an entry in place of an edge
_ROW, _KIND, _ZERO = 1 << 28, 1 << 56, (1 << 55) + (1 << 27)  # key = kind·_KIND + row·_ROW + column + _ZERO


def index_polygons(polygons: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`cells` [C + 1, 2] (key, first entry) and `entries` [N, 2] (polygon, edge), in map order within a cell."""
    owner = np.repeat(np.arange(len(polygons)), np.diff(polygons["edges"])[:, 0])
    touched, edge = _squares_touched(edges, CELL_M)
    covered, covering = _cells_covered(edges, owner)
    polygon = np.concatenate([owner[edge], covering])
    key = np.concatenate([touched, covered]) + polygons["kind"][polygon].astype(np.int64) * _KIND
    rows = _sorted_rows(key, polygon, np.concatenate([edge, np.full(len(covered), REFERENCE_INSIDE)]))
    keys, starts = np.unique(rows[:, 0], return_index=True)
    cells = np.column_stack([np.append(keys, np.iinfo(np.int64).max), np.append(starts, len(rows))])
    return cells, rows[:, 1:].astype(np.int32)


def index_segments(centres: np.ndarray) -> np.ndarray:
    """`tiles` [T, 2] (key, segment) for centre lines [S, P, 2]."""
    key, edge = _squares_touched(np.concatenate([centres[:, :-1], centres[:, 1:]], axis=2).reshape(-1, 4), TILE_M)
    return _sorted_rows(key, edge // (centres.shape[1] - 1))


def _sorted_rows(*columns: np.ndarray) -> np.ndarray:
    rows = np.column_stack(columns)[np.lexsort(columns[::-1])]
    return np.delete(rows, np.flatnonzero((rows[1:] == rows[:-1]).all(axis=1)), axis=0)


def _ranges(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every integer of every range, with the range that it came from."""
    counts = np.maximum(stops - starts, 0).astype(np.int64)
    source = np.repeat(np.arange(len(counts)), counts)
    return np.arange(len(source)) - (np.cumsum(counts) - counts - starts.astype(np.int64))[source], source


def _squares_touched(edges: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray]:
    """Keys of the squares under the bounding boxes of each edge's pieces, and the edge of each."""
    start, step = edges[:, :2] / size, (edges[:, 2:] - edges[:, :2]) / size
    pieces = np.ceil(np.abs(step).max(axis=1, initial=0)) + 1
    piece, edge = _ranges(np.zeros(len(edges)), pieces)
    a, b = (start[edge] + step[edge] * ((piece + end) / pieces[edge])[:, None] for end in (0, 1))
    low, high = np.floor(np.minimum(a, b) - 1e-6), np.floor(np.maximum(a, b) + 1e-6) + 1
    row, of_piece = _ranges(low[:, 1], high[:, 1])
    column, of_row = _ranges(low[of_piece, 0], high[of_piece, 0])
    return row[of_row] * _ROW + column + _ZERO, edge[of_piece[of_row]]


def _cells_covered(edges: np.ndarray, owner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Keys of the cells whose reference point is inside a polygon, and that polygon, by scanning each row."""
    x0, y0, x1, y1 = (edges / CELL_M - [REFERENCE_X, REFERENCE_Y] * 2).T
    row, edge = _ranges(np.ceil(np.minimum(y0, y1)), np.ceil(np.maximum(y0, y1)))
    crossing = x0[edge] + (row - y0[edge]) / (y1 - y0)[edge] * (x1 - x0)[edge]
    order = np.lexsort((crossing, row, owner[edge]))
    entering, leaving = order[0::2], order[1::2]
    column, run = _ranges(np.ceil(crossing[entering]), np.ceil(crossing[leaving]))
    return row[entering][run] * _ROW + column + _ZERO, owner[edge[entering]][run]


@inner
def _first_row(table: np.ndarray, key: int) -> int:
    low, high = 0, len(table)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if table[middle, 0] < key else (low, middle)
    return low


@inner
def _square(coordinate: float, size: float) -> int:
    # A runaway plan may be anywhere, or NaN; its keys must not wrap round into the map.
    return math.floor(coordinate / size) if abs(coordinate) < 1e8 else 1 << 26


@inner
def _cell_entries(map: Map, kind: int, row: int, column: int) -> tuple[int, int]:
    key = kind * _KIND + row * _ROW + column + _ZERO
    cell = _first_row(map.cells, key)
    return (map.cells[cell, 1], map.cells[cell + 1, 1]) if map.cells[cell, 0] == key else (0, 0)


@inner
def next_containing(map: Map, kind: int, x: float, y: float, least: int) -> int:
    """The first polygon of a kind, from row `least` on, with the point in its strict interior; −1 if none."""
    row, column = _square(y, CELL_M), _square(x, CELL_M)
    start, stop = _cell_entries(map, kind, row, column)
    rx, ry = (column + REFERENCE_X) * CELL_M, (row + REFERENCE_Y) * CELL_M
    inside = on_border = False
    for i in range(start, stop):
        polygon, edge = map.entries[i, 0], map.entries[i, 1]
        if polygon < least:
            continue
        if edge == REFERENCE_INSIDE:
            inside = not inside
        else:
            ax, ay, bx, by = map.edges[edge, 0], map.edges[edge, 1], map.edges[edge, 2], map.edges[edge, 3]
            offset = side(ax, ay, bx, by, x, y)
            on_border |= offset == 0 and (x - ax) * (x - bx) <= 0 and (y - ay) * (y - by) <= 0
            if (offset > 0) != (side(ax, ay, bx, by, rx, ry) > 0):
                inside ^= (side(rx, ry, x, y, ax, ay) > 0) != (side(rx, ry, x, y, bx, by) > 0)
        if i + 1 == stop or map.entries[i + 1, 0] != polygon:
            if inside and not on_border:
                return polygon
            inside = on_border = False
    return -1


@inner
def inside_any(map: Map, kind: int, x: float, y: float) -> bool:
    return next_containing(map, kind, x, y, 0) >= 0


@inner
def contains(map: Map, polygon: int, x: float, y: float) -> bool:
    return next_containing(map, map.polygons[polygon]["kind"], x, y, polygon) == polygon


@inner
def owners_at(map: Map, kind: int, x: float, y: float, out: np.ndarray) -> int:
    """Write the segments or blocks of a kind that contain the point to `out`, in map order, and count them."""
    count, polygon = 0, next_containing(map, kind, x, y, 0)
    while polygon >= 0 and count < len(out):
        out[count] = map.polygons[polygon]["owner"]
        count, polygon = count + 1, next_containing(map, kind, x, y, polygon + 1)
    return count


@inner
def _squared_distance(map: Map, edge: int, x: float, y: float) -> float:
    return nearest_on_edge(map.edges[edge, 0], map.edges[edge, 1], map.edges[edge, 2], map.edges[edge, 3], x, y)[1]


@inner
def distance_to_polygon(map: Map, polygon: int, x: float, y: float) -> float:
    if contains(map, polygon, x, y):
        return 0.0
    least, span = math.inf, map.polygons[polygon]["edges"]
    for edge in range(span[0], span[1]):
        least = min(least, _squared_distance(map, edge, x, y))
    return math.sqrt(least)


@inner
def distance_to_kind(map: Map, kind: int, x: float, y: float, reach: float) -> float:
    """The distance to the nearest polygon of a kind: 0 inside one, and `reach` if none is nearer than that."""
    if inside_any(map, kind, x, y):
        return 0.0
    least = math.inf
    for row in range(_square(y - reach, CELL_M), _square(y + reach, CELL_M) + 1):
        for column in range(_square(x - reach, CELL_M), _square(x + reach, CELL_M) + 1):
            start, stop = _cell_entries(map, kind, row, column)
            for i in range(start, stop):
                if map.entries[i, 1] != REFERENCE_INSIDE:
                    least = min(least, _squared_distance(map, map.entries[i, 1], x, y))
    return min(math.sqrt(least), reach)


@inner
def segments_near(map: Map, x: float, y: float, reach: float, out: np.ndarray) -> int:
    """Write to `out`, in map order, each segment whose centre line may come within `reach`, and count them.

    Some are farther away. Once `out` is full the rest are left out; len(map.segments) always suffices.
    """
    count = 0
    for row in range(_square(y - reach, TILE_M), _square(y + reach, TILE_M) + 1):
        start = _first_row(map.tiles, row * _ROW + _square(x - reach, TILE_M) + _ZERO)
        stop = _first_row(map.tiles, row * _ROW + _square(x + reach, TILE_M) + _ZERO + 1)
        for i in range(start, stop):
            count = _insert(out, count, map.tiles[i, 1])
    return count


@inner
def _insert(ordered: np.ndarray, count: int, value: int) -> int:
    low, high = 0, count
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if ordered[middle] < value else (low, middle)
    if count == len(ordered) or (low < count and ordered[low] == value):
        return count
    for i in range(count, low, -1):
        ordered[i] = ordered[i - 1]
    ordered[low] = value
    return count + 1
