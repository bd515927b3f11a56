"""Lanes as simple sources give them, and cutting them into pieces that end side by side."""

import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import shapely

from icdp.errors import IcdpError

LEFT_XY, CENTRE_XY, RIGHT_XY, Z = slice(0, 2), slice(2, 4), slice(4, 6), 6
"""Columns of a *ribbon* [V, 7], whose rows are a lane's cross-sections in driving order."""

LEVEL_M = 3.0  # heights that differ by more are different levels
LONGEST_PIECE_M = 50.0
SHORTEST_CUT_M = 5.0
SHORTEST_EDGE_M = 0.02


@dataclass(frozen=True)
class Lane:
    """Make one with `lane_around` or `lane_between`."""

    id: int
    ribbon: np.ndarray
    successors: Sequence[int] | None = None  # ids, of which unknown ones are ignored; None: those that start at its end
    speed_limit: float = float("nan")  # m/s
    signalled: bool = False  # whether a light controls the way into it


def lane_around(id: int, centre: np.ndarray, width: float | np.ndarray, **details: Any) -> Lane:
    """A lane from its centre line, [V, 2] or with heights [V, 3], and one width or a width at each point."""
    distinct = _distinct(id, centre)
    centre, half_width = centre[distinct], np.broadcast_to(width, len(distinct))[distinct, None] / 2
    steps = _unit(np.diff(centre[:, :2], axis=0))
    before, after = np.vstack([steps[:1], steps]), np.vstack([steps, steps[-1:]])
    # A mitre keeps the width round a bend; at a hairpin it would run away.
    mitre = (before + after) / np.maximum(1 + (before * after).sum(axis=1, keepdims=True), 0.5)
    xy, offset = centre[:, :2], mitre[:, ::-1] * [-1, 1] * half_width
    return Lane(id, np.column_stack([xy + offset, xy, xy - offset, _heights(centre)]), **details)


def lane_between(id: int, left: np.ndarray, right: np.ndarray, **details: Any) -> Lane:
    """A lane from its borders, each [V, 2] or [V, 3] in driving order, with any numbers of points."""
    shares = [arcs(border) / max(arcs(border)[-1], 1e-9) for border in (left, right)]
    at = np.unique(np.concatenate(shares))
    left, right = (_interpolate(b, share, at) for b, share in zip((left, right), shares, strict=True))
    centre = (left + right) / 2
    ribbon = np.column_stack([left[:, :2], centre[:, :2], right[:, :2], _heights(centre)])
    return Lane(id, ribbon[_distinct(id, centre)], **details)


def arcs(points: np.ndarray) -> np.ndarray:
    """[V] the distance along a polyline [V, ≥2] to each point."""
    return np.concatenate([[0.0], np.cumsum(np.hypot(*np.diff(points[:, :2], axis=0).T))])


def _distinct(id: int, centre: np.ndarray) -> np.ndarray:
    """Which points to keep, so that no edge is too short to have a heading."""
    along = arcs(centre)
    if not along[-1] > SHORTEST_EDGE_M:
        raise IcdpError(f"lane {id} has no length; it needs at least two different points")
    keep = (np.diff(along // SHORTEST_EDGE_M, prepend=-1) > 0) & (along < along[-1] - SHORTEST_EDGE_M / 2)
    keep[-1] = True
    return keep


def _heights(points: np.ndarray) -> np.ndarray:
    return points[:, 2] if points.shape[1] > 2 else np.zeros(len(points))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def _interpolate(rows: np.ndarray, positions: np.ndarray, at: np.ndarray) -> np.ndarray:
    low = np.clip(np.searchsorted(positions, at, side="right") - 1, 0, len(rows) - 2)
    share = (at - positions[low]) / np.maximum(positions[low + 1] - positions[low], 1e-12)
    return rows[low] + share[:, None] * (rows[low + 1] - rows[low])


def successor_rows(lanes: Sequence[Lane]) -> list[list[int]]:
    """For each lane, the positions in `lanes` of those that follow it."""
    first, last = (np.array([lane.ribbon[rows] for lane in lanes]) for rows in ([0, 1], [-2, -1]))
    starts, ends = shapely.points(first[:, 0, CENTRE_XY]), shapely.points(last[:, 1, CENTRE_XY])
    source, target = shapely.STRtree(starts).query(ends, "dwithin", 1.0)
    leaving, entering = (_unit(np.diff(pair[:, :, CENTRE_XY], axis=1)[:, 0]) for pair in (last, first))
    meet = (leaving[source] * entering[target]).sum(axis=1) > -0.1
    meet &= np.abs(last[source, 1, Z] - first[target, 0, Z]) < LEVEL_M
    meeting: list[list[int]] = [[] for _ in lanes]
    for i, j in sorted(zip(source[meet].tolist(), target[meet].tolist(), strict=True)):
        if i != j or len(lanes[i].ribbon) > 3:  # a ring follows itself, but a stub does not
            meeting[i].append(j)
    row_of = {lane.id: row for row, lane in enumerate(lanes)}
    return [
        met if lane.successors is None else sorted({row_of[id] for id in lane.successors if id in row_of})
        for lane, met in zip(lanes, meeting, strict=True)
    ]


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
        rows = _interpolate(self.ribbon, self.stations, stations)
        probes = np.concatenate([2 * rows[:, border] - rows[:, CENTRE_XY] for border in (LEFT_XY, RIGHT_XY)])
        probe, found = self.tree.query(shapely.points(probes), "dwithin", 1.2)
        own, edge = rows[probe % len(rows)], self.edges[found]
        start, length = self.ribbon[edge], self.stations[edge + 1] - self.stations[edge]
        direction = _unit(self.ribbon[edge + 1, CENTRE_XY] - start[:, CENTRE_XY])
        forwards = _unit(own[:, LEFT_XY] - own[:, RIGHT_XY])[:, ::-1] * [1, -1]
        along = ((probes[probe] - start[:, CENTRE_XY]) * direction).sum(axis=1)
        abreast = self.stations[edge] + np.clip(along, 0, length)
        level = np.abs(_interpolate(self.ribbon, self.stations, abreast)[:, Z] - own[:, Z]) < LEVEL_M
        parallel = (direction * forwards).sum(axis=1) > np.cos(np.radians(12))
        return abreast[level & parallel & (along > -0.3) & (along < length + 0.3)]

    def piece(self, start: float, end: float) -> np.ndarray:
        inner = slice(*np.searchsorted(self.stations, [start + SHORTEST_EDGE_M / 2, end - SHORTEST_EDGE_M / 2]))
        first, last = _interpolate(self.ribbon, self.stations, np.array([start, end]))
        return np.vstack([first, self.ribbon[inner], last])
