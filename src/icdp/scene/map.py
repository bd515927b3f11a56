"""The map of every source, in nuPlan's model: segments with successors, grouped side by side into blocks.

A *segment* is a lane, or a connector where segments may overlap. Everything is a flat array in the world frame, so
that a map can be memory-mapped and passed to kernels. Segments and blocks are referred to by their row, and a field
of shape (2,) is a range [start, stop) of rows in another array.
"""

from typing import NamedTuple

import numpy as np

from icdp.scene.kernels import kernel

LANE, CONNECTOR, BLOCK, DRIVABLE, INTERSECTION, STOP_LINE, CROSSWALK, CARPARK = range(8)
"""Kinds of polygon. A car park is also among the DRIVABLE ones."""

OUTLINE_POINTS = 20
LEFT, CENTRE, RIGHT = range(3)

SEGMENT = np.dtype(
    [
        ("id", "i8"),  # the source's own number
        ("length", "f8"),
        ("speed_limit", "f8"),  # m/s; NaN if absent
        ("line", "i4", 2),  # its centre line, in `lines`
        ("successors", "i4", 2),  # segments, in `links`
        ("predecessors", "i4", 2),
        ("stop_lines", "i4", 2),  # polygons, in `links`
        ("block", "i4"),
        ("polygon", "i4"),
        ("left", "i4"),  # the neighbour in the same block, or −1
        ("right", "i4"),
        ("connector", "?"),
        ("signalled", "?"),
    ],
    align=True,
)
BLOCK_ROW = np.dtype(
    [
        ("id", "i8"),
        ("segments", "i4", 2),  # in `links`
        ("successors", "i4", 2),  # blocks, in `links`
        ("predecessors", "i4", 2),
        ("polygon", "i4"),
        ("connector", "?"),
    ],
    align=True,
)
POLYGON = np.dtype(
    [
        ("bounds", "f8", 4),  # least x, least y, greatest x, greatest y
        ("edges", "i4", 2),  # all its rings, in `edges`; inside is decided by the even-odd rule
        ("kind", "i4"),
        ("owner", "i4"),  # the row of its segment or block, else its number among its kind
    ],
    align=True,
)


class Map(NamedTuple):
    segments: np.ndarray  # [S] SEGMENT, in the source's order, which breaks ties
    blocks: np.ndarray  # [K] BLOCK_ROW
    links: np.ndarray  # int32 rows of segments, blocks or polygons
    lines: np.ndarray  # [V, 4] centre lines as the source stores them: x, y, arc length, heading
    outlines: np.ndarray  # [S, 3, 20, 2] LEFT border, CENTRE line and RIGHT border, each evenly resampled
    polygons: np.ndarray  # [P] POLYGON, by kind and then in the source's order
    edges: np.ndarray  # [E, 4] x0, y0, x1, y1
    cells: np.ndarray  # the last three are the spatial index: see map_index.py
    entries: np.ndarray
    tiles: np.ndarray


@kernel
def linked(map: Map, span: np.ndarray) -> np.ndarray:
    """The rows that a range names, as in `linked(map, map.segments[i]["successors"])`."""
    return map.links[span[0] : span[1]]


@kernel
def centre_line(map: Map, segment: int) -> np.ndarray:
    span = map.segments[segment]["line"]
    return map.lines[span[0] : span[1]]
