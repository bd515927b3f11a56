"""Cutting lanes into pieces that end side by side."""

import bisect
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import shapely

from icdp.sources.lanes import CENTRE_XY, LEFT_XY, LEVEL_M, RIGHT_XY, SHORTEST_EDGE_M, Lane, Z, arcs, interpolate, unit

LONGEST_PIECE_M = 50.0
SHORTEST_CUT_M = 5.0


def cut_lanes(lanes: Sequence[Lane]) -> list[list[np.ndarray]]:
    """Each lane's ribbon in pieces of at most 50 m. A cut, or a lane's end, also cuts the lanes beside it."""
    road = _Road(lanes)
    road.spread(road.spans.ravel())
    for start, end in road.spans:
        while long := [(a, b) for a, b in pairwise(road.cuts_between(start, end)) if b - a > LONGEST_PIECE_M + 1e-6]:
            # A tenth to spare, for the lanes on the outside of a bend.
            parts = [np.linspace(a, b, int((b - a) / (0.9 * LONGEST_PIECE_M)) + 2)[1:-1] for a, b in long]
            road.spread(road.add_cuts(np.concatenate(parts)))
    return [[road.piece(a, b) for a, b in pairwise(road.cuts_between(*span))] for span in road.spans]


class _Road:
    """All lanes laid along one axis, so that a single number, a *station*, names a place on any of them."""

    def __init__(self, lanes: Sequence[Lane]) -> None:
        along = [arcs(lane.ribbon[:, CENTRE_XY]) for lane in lanes]
        offsets = np.cumsum([0, *(arc[-1] + 1 for arc in along)])
        self.spans = np.array([(offset, offset + arc[-1]) for arc, offset in zip(along, offsets, strict=False)])
        self.stations = np.concatenate([arc + offset for arc, offset in zip(along, offsets, strict=False)])
        self.ribbon = np.concatenate([lane.ribbon for lane in lanes])
        self.cuts: list[float] = self.spans.ravel().tolist()
        self.edges = np.setdiff1d(np.arange(len(self.ribbon)), np.cumsum([len(arc) for arc in along]) - 1)
        self.tree = shapely.STRtree(shapely.linestrings(self.ribbon[self.edges[:, None] + [0, 1], CENTRE_XY]))

    def cuts_between(self, start: float, end: float) -> list[float]:
        return self.cuts[bisect.bisect_left(self.cuts, start) : bisect.bisect_right(self.cuts, end)]

    def add_cuts(self, stations: np.ndarray) -> np.ndarray:
        """Cut wherever no cut is near already, and say where that was."""
        added = []
        for station in np.sort(stations).tolist():
            if not self.cuts_between(station - SHORTEST_CUT_M, station + SHORTEST_CUT_M):
                bisect.insort(self.cuts, station)
                added.append(station)
        return np.array(added)

    def spread(self, stations: np.ndarray) -> None:
        while len(stations):
            stations = self.add_cuts(self._beside(stations))

    def _beside(self, stations: np.ndarray) -> np.ndarray:
        """The stations abreast of these on neighbouring lanes that run the same way."""
        rows = interpolate(self.ribbon, self.stations, stations)
        probes = np.concatenate([2 * rows[:, border] - rows[:, CENTRE_XY] for border in (LEFT_XY, RIGHT_XY)])
        probe, found = self.tree.query(shapely.points(probes), "dwithin", 1.2)
        own, edge = rows[probe % len(rows)], self.edges[found]
        start, length = self.ribbon[edge], self.stations[edge + 1] - self.stations[edge]
        direction = unit(self.ribbon[edge + 1, CENTRE_XY] - start[:, CENTRE_XY])
        forwards = unit(own[:, LEFT_XY] - own[:, RIGHT_XY])[:, ::-1] * [1, -1]
        along = ((probes[probe] - start[:, CENTRE_XY]) * direction).sum(axis=1)
        abreast = self.stations[edge] + np.clip(along, 0, length)
        level = np.abs(interpolate(self.ribbon, self.stations, abreast)[:, Z] - own[:, Z]) < LEVEL_M
        parallel = (direction * forwards).sum(axis=1) > np.cos(np.radians(12))
        return abreast[level & parallel & (along > -0.3) & (along < length + 0.3)]

    def piece(self, start: float, end: float) -> np.ndarray:
        inner = slice(*np.searchsorted(self.stations, [start + SHORTEST_EDGE_M / 2, end - SHORTEST_EDGE_M / 2]))
        first, last = interpolate(self.ribbon, self.stations, np.array([start, end]))
        return np.vstack([first, self.ribbon[inner], last])
