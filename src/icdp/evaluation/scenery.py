"""The parts of a map that replays show. A result keeps them once for all its scenarios."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from icdp.evaluation.packing import CENTIMETRE, pack, quantised, unpack
from icdp.scene.map import BLOCK, CENTRE, CONNECTOR, INTERSECTION, LANE, Map


class Shape(NamedTuple):
    """A polygon in world coordinates, to be filled by the even-odd rule."""

    id: int  # the same in every replay on this map
    kind: int  # LANE, CONNECTOR, DRIVABLE, STOP_LINE or CROSSWALK of scene/map.py
    rings: list[np.ndarray]  # each [V, 2], not closed
    segment: int  # for a lane or connector, the number that routes and lights use; else −1
    centre: np.ndarray | None  # [20, 2] its centre line, in driving order


def pack_scenery(map: Map, views: Iterable[Sequence[float]]) -> bytes:
    """The polygons that meet any of the views, each given as least x, least y, greatest x and greatest y."""
    bounds, kept = map.polygons["bounds"].T.copy(), np.zeros(len(map.polygons), bool)
    for view in views:
        kept |= _meets(bounds, view)
    rows = np.flatnonzero(kept & ~np.isin(map.polygons["kind"], (BLOCK, INTERSECTION)))
    polygons = map.polygons[rows]
    sizes = np.diff(polygons["edges"])[:, 0]
    firsts = np.cumsum(sizes) - sizes
    edges = map.edges[np.arange(sizes.sum()) + np.repeat(polygons["edges"][:, 0] - firsts, sizes)]
    segments = np.where(np.isin(polygons["kind"], (LANE, CONNECTOR)), polygons["owner"], -1)
    return pack(
        {
            "polygons": np.column_stack([rows, polygons["kind"], segments, firsts, firsts + sizes]),
            "bounds": quantised(polygons["bounds"]),
            "points": quantised(edges[:, :2]),
            "ring_starts": 1 + np.flatnonzero((edges[1:, :2] != edges[:-1, 2:]).any(axis=1)),
            "centres": quantised(map.outlines[segments[segments >= 0], CENTRE].transpose(1, 0, 2)),
        }
    )


class Scenery:
    def __init__(self, blob: bytes) -> None:
        arrays = unpack(blob)
        self._polygons, self._ring_starts = arrays["polygons"], arrays["ring_starts"]
        self._bounds, self._points = arrays["bounds"].T * CENTIMETRE, arrays["points"] * CENTIMETRE
        self._centres = arrays["centres"].transpose(1, 0, 2) * CENTIMETRE  # segments are the first polygons

    def shapes(self, view: Sequence[float]) -> list[Shape]:
        return [self._shape(row) for row in np.flatnonzero(_meets(self._bounds, view)).tolist()]

    def _shape(self, row: int) -> Shape:
        number, kind, segment, start, stop = self._polygons[row].tolist()
        cuts = self._ring_starts[slice(*np.searchsorted(self._ring_starts, [start + 1, stop]))]
        rings = np.split(self._points[start:stop], cuts - start)
        return Shape(number, kind, rings, segment, self._centres[row] if segment >= 0 else None)


def _meets(bounds: np.ndarray, view: Sequence[float]) -> np.ndarray:
    return (bounds[0] <= view[2]) & (bounds[1] <= view[3]) & (bounds[2] >= view[0]) & (bounds[3] >= view[1])
