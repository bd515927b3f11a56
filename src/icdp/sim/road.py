"""The metrics that hold a drive against the map: drivable area, direction, speed limit and progress."""

import math

import numpy as np

from icdp.scene.geometry import corner, project
from icdp.scene.kernels import inner, kernel
from icdp.scene.map import CONNECTOR, DRIVABLE, LANE, Map, centre_line
from icdp.scene.map_index import contains, distance_to_kind, distance_to_polygon, inside_any
from icdp.scene.vehicle import Vehicle
from icdp.sim.ego import ego_box, full_states
from icdp.sim.lanes import Visits, has, visits_of

OFF_ROAD_TOLERANCE_M = 0.3


def first_off_road(map: Map, vehicle: Vehicle, states: np.ndarray) -> int:
    """The first of the states [n, ≥ 3] that breaks the drivable-area rule, or −1."""
    states = full_states(states)
    return off_road_sample(map, vehicle, states, visits_of(map, vehicle, states))


@kernel
def off_road_sample(map: Map, vehicle: Vehicle, states: np.ndarray, visits: Visits) -> int:
    for k in range(len(states)):
        box = ego_box(states[k], vehicle)
        for i in range(4):
            x, y = corner(box, i)
            if not _on_road(map, visits.segments[k, : visits.counts[k]], x, y):
                return k
    return -1


@inner
def _on_road(map: Map, segments: np.ndarray, x: float, y: float) -> bool:
    if distance_to_kind(map, DRIVABLE, x, y, OFF_ROAD_TOLERANCE_M) < OFF_ROAD_TOLERANCE_M:
        return True
    near = inside_any(map, LANE, x, y) or inside_any(map, CONNECTOR, x, y)
    for segment in segments:
        near = near or distance_to_polygon(map, map.segments[segment]["polygon"], x, y) < OFF_ROAD_TOLERANCE_M
    return near


@kernel
def wrong_way_distances(map: Map, visits: Visits, window: int) -> np.ndarray:
    """[S] how far the drive has gone against its segments' direction over the last `window` + 1 samples."""
    gains, distances = np.zeros(len(visits.counts)), np.empty(len(visits.counts))
    segment, last_arc = visits.segments[0, 0] if visits.counts[0] else -1, math.nan
    for k in range(len(gains)):
        if visits.counts[k] and visits.segments[k, 0] != segment:
            segment, last_arc = visits.segments[k, 0], math.nan
        elif visits.counts[k]:
            arc = project(centre_line(map, segment), visits.centres[k, 0], visits.centres[k, 1])
            gains[k] = 0.0 if math.isnan(last_arc) or arc == 0 else arc - last_arc
            last_arc = arc
        distances[k] = max(0.0, -gains[max(k - window, 0) : k + 1].sum())
    return distances


@inner
def direction_score(wrong_way_m: float) -> float:
    return 1.0 if wrong_way_m < 2 else 0.5 if wrong_way_m < 6 else 0.0


@kernel
def speed_limits(map: Map, visits: Visits) -> np.ndarray:
    """[S] m/s; inf where there is none."""
    limits = np.empty(len(visits.counts))
    for k in range(len(limits)):
        limits[k] = _speed_limit(map, visits.segments[k, : visits.counts[k]])
    return limits


@inner
def _speed_limit(map: Map, segments: np.ndarray) -> float:
    """A connector's own limit does not count: it takes the highest of the lanes at its ends."""
    highest = 0.0
    for segment in segments:
        row = map.segments[segment]
        if not row["connector"]:
            highest = max(highest, _limit_of(map, segment))
            continue
        for i in range(row["predecessors"][0], row["predecessors"][1]):
            highest = max(highest, _limit_of(map, map.links[i]))
        for i in range(row["successors"][0], row["successors"][1]):
            highest = max(highest, _limit_of(map, map.links[i]))
    return highest or math.inf


@inner
def _limit_of(map: Map, segment: int) -> float:
    limit = map.segments[segment]["speed_limit"]
    return limit if limit > 0 else math.inf


@kernel
def driven_chain(map: Map, visits: Visits) -> np.ndarray:
    """One segment for each block that a drive passes through, in order."""
    chain, size = np.empty(len(visits.counts), np.int64), 0
    kept = visits.segments[0, :0]
    for k in range(len(chain)):
        segments = visits.segments[k, : visits.counts[k]]
        fresh = len(segments) > 0
        for segment in segments:
            fresh &= not has(kept, segment)
        if fresh:
            kept = segments
            if not size or map.segments[segments[0]]["block"] != map.segments[chain[size - 1]]["block"]:
                chain[size] = segments[0]
                size += 1
    return chain[:size]


@kernel
def progress_along(map: Map, chain: np.ndarray, centres: np.ndarray) -> float:
    """Metres gained along a chain of at least one segment, counted while the centre is in one of their blocks."""
    i, total = 0, 0.0
    last_arc = project(centre_line(map, chain[0]), centres[0, 0], centres[0, 1])
    for k in range(1, len(centres)):
        x, y = centres[k, 0], centres[k, 1]
        for j in range(i, len(chain)):
            if contains(map, map.blocks[map.segments[chain[j]]["block"]]["polygon"], x, y):
                arc = project(centre_line(map, chain[j]), x, y)
                total += arc - last_arc + _arc_between(map, chain, i, j)
                i, last_arc = j, arc
                break
    return total


@kernel
def _arc_between(map: Map, chain: np.ndarray, first: int, last: int) -> float:
    """From the start of one segment of a chain to the start of a later one, which need not join up."""
    total = 0.0
    for m in range(first, last):
        line, following = centre_line(map, chain[m]), centre_line(map, chain[m + 1])
        total += line[-1, 2] if m == first else project(line, following[0, 0], following[0, 1])
        total -= project(following, line[-1, 0], line[-1, 1])
    return total
