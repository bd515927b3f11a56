"""Lanes as simple sources give them, and which follow which."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from icdp.errors import IcdpError

LEFT_XY, CENTRE_XY, RIGHT_XY, Z = slice(0, 2), slice(2, 4), slice(4, 6), 6
"""Columns of a *ribbon* [V, 7], whose rows are a lane's cross-sections in driving order."""

LEVEL_M = 3.0  # heights that differ by more are different levels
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
    steps = unit(np.diff(centre[:, :2], axis=0))
    before, after = np.vstack([steps[:1], steps]), np.vstack([steps, steps[-1:]])
    # A mitre keeps the width round a bend; at a hairpin it would run away.
    mitre = (before + after) / np.maximum(1 + (before * after).sum(axis=1, keepdims=True), 0.5)
    xy, offset = centre[:, :2], mitre[:, ::-1] * [-1, 1] * half_width
    return Lane(id, np.column_stack([xy + offset, xy, xy - offset, _heights(centre)]), **details)


def lane_between(id: int, left: np.ndarray, right: np.ndarray, **details: Any) -> Lane:
    """A lane from its borders, each [V, 2] or [V, 3] in driving order, with any numbers of points."""
    shares = [arcs(border) / max(arcs(border)[-1], 1e-9) for border in (left, right)]
    at = np.unique(np.concatenate(shares))
    left, right = (interpolate(b, share, at) for b, share in zip((left, right), shares, strict=True))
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


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def interpolate(rows: np.ndarray, positions: np.ndarray, at: np.ndarray) -> np.ndarray:
    low = np.clip(np.searchsorted(positions, at, side="right") - 1, 0, len(rows) - 2)
    share = (at - positions[low]) / np.maximum(positions[low + 1] - positions[low], 1e-12)
    return rows[low] + share[:, None] * (rows[low + 1] - rows[low])


def successor_rows(lanes: Sequence[Lane]) -> list[list[int]]:
    """For each lane, the positions in `lanes` of those that follow it."""
    first, last = (np.array([lane.ribbon[rows] for lane in lanes]) for rows in ([0, 1], [-2, -1]))
    starts, ends = shapely.points(first[:, 0, CENTRE_XY]), shapely.points(last[:, 1, CENTRE_XY])
    source, target = shapely.STRtree(starts).query(ends, "dwithin", 1.0)
    leaving, entering = (unit(np.diff(pair[:, :, CENTRE_XY], axis=1)[:, 0]) for pair in (last, first))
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
