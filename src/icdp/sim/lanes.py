"""Which lanes and connectors the ego is in, by nuPlan's rules, on which the map's metrics stand."""

from typing import NamedTuple

import numpy as np

from icdp.scene.geometry import corner
from icdp.scene.kernels import inner, kernel
from icdp.scene.map import CONNECTOR, INTERSECTION, LANE, Map
from icdp.scene.map_index import contains, distance_to_polygon, inside_any, owners_at
from icdp.scene.vehicle import Vehicle
from icdp.sim.ego import ego_box

MOST_SEGMENTS = 64  # over one point; the first in map order are kept
CONNECTOR_REACH_M = 5.0


class Visits(NamedTuple):
    """A drive's centre, and the segments that it belongs to."""

    centres: np.ndarray  # [S, 2]
    segments: np.ndarray  # [S, MOST_SEGMENTS]
    counts: np.ndarray  # [S] how many of those are used


@inner
def has(items: np.ndarray, item: int) -> bool:
    found = False
    for other in items:
        found |= other == item
    return found


@inner
def _leads_to(map: Map, segment: int, successor: int) -> bool:
    span = map.segments[segment]["successors"]
    return has(map.links[span[0] : span[1]], successor)


@inner
def _look_up(map: Map, x: float, y: float, out: np.ndarray) -> int:
    """Where lanes overlap nuPlan gives up. We keep them all, and later samples choose, as between connectors."""
    return owners_at(map, LANE, x, y, out) or owners_at(map, CONNECTOR, x, y, out)


@inner
def _containing(map: Map, candidates: np.ndarray, x: float, y: float, out: np.ndarray) -> int:
    count = 0
    for segment in candidates:
        if count < len(out) and contains(map, map.segments[segment]["polygon"], x, y):
            out[count] = segment
            count += 1
    return count


@inner
def _along_chains(map: Map, previous: np.ndarray, x: float, y: float, out: np.ndarray, count: int) -> int:
    """Other maps than nuPlan's cross a junction by a chain of connectors, which must count as one."""
    for segment in previous:
        row = map.segments[segment]
        if row["connector"] and not has(out[:count], segment):
            for i in range(row["successors"][0], row["successors"][1]):
                if map.segments[map.links[i]]["connector"] and not has(out[:count], map.links[i]):
                    count += _containing(map, map.links[i : i + 1], x, y, out[count:])
    return count


@inner
def _follow(map: Map, previous: np.ndarray, x: float, y: float, out: np.ndarray) -> int:
    count = _along_chains(map, previous, x, y, out, _containing(map, previous, x, y, out))
    if count or len(previous) != 1:
        return count
    span = map.segments[previous[0]]["successors"]
    return _containing(map, map.links[span[0] : span[1]], x, y, out)


@kernel
def visits_of(map: Map, vehicle: Vehicle, states: np.ndarray) -> Visits:
    size = len(states)
    centres, segments, counts = np.empty((size, 2)), np.empty((size, MOST_SEGMENTS), np.int32), np.zeros(size, np.int64)
    for k in range(size):
        centres[k, 0], centres[k, 1] = x, y = ego_box(states[k], vehicle)[:2]
        previous = segments[k - 1, : counts[k - 1]]
        counts[k] = _follow(map, previous, x, y, segments[k])
        if not counts[k]:
            counts[k] = _look_up(map, x, y, segments[k])
            if k >= 2 and len(previous) and map.segments[previous[0]]["connector"]:
                counts[k] = _stay_on_connectors(map, previous, x, y, segments[k], counts[k])
    for k in range(size - 2, -1, -1):
        if counts[k] > 1:
            counts[k] = _narrow(map, segments[k, : counts[k]], segments[k + 1, : counts[k + 1]])
    return Visits(centres, segments, counts)


@inner
def _stay_on_connectors(map: Map, previous: np.ndarray, x: float, y: float, found: np.ndarray, count: int) -> int:
    """A drive that strays from its connectors inside a junction still belongs to them."""
    if not (map.segments[found[0]]["connector"] if count else inside_any(map, INTERSECTION, x, y)):
        return count
    kept = 0
    for segment in previous:
        if distance_to_polygon(map, map.segments[segment]["polygon"], x, y) < CONNECTOR_REACH_M:
            found[kept] = segment
            kept += 1
    return kept or count


@inner
def _narrow(map: Map, segments: np.ndarray, later: np.ndarray) -> int:
    """Keep, in place, the segments that the next sample bears out. As in nuPlan, an empty one erases them all."""
    subset = len(segments) > len(later)
    for segment in later:
        subset &= has(segments, segment)
    if subset:
        for i in range(len(later)):
            segments[i] = later[i]
        return len(later)
    kept = 0
    for segment in segments:
        borne_out = False
        for other in later:
            chained = map.segments[segment]["connector"] and map.segments[other]["connector"]
            into_lane = len(later) == 1 and not map.segments[other]["connector"]
            borne_out |= (chained or into_lane) and _leads_to(map, segment, other)
        if borne_out:
            segments[kept] = segment
            kept += 1
    return kept or len(segments)


@kernel
def in_one_lane(map: Map, vehicle: Vehicle, states: np.ndarray) -> np.ndarray:
    """[S] whether the four corners share a segment, or lie on segments that follow one another."""
    flags = np.empty(len(states), np.bool_)
    lists, counts = np.empty((4, MOST_SEGMENTS), np.int32), np.zeros(4, np.int64)
    known, size = np.empty(8 * MOST_SEGMENTS, np.int32), 0
    for k in range(len(states)):
        box = ego_box(states[k], vehicle)
        for i in range(4):
            x, y = corner(box, i)
            counts[i] = _follow(map, known[:size], x, y, lists[i])
            if not counts[i]:
                counts[i] = _look_up(map, x, y, lists[i])
                if k == 1:  # nuPlan's two sets are one object at this sample
                    size = _unite(known, size, lists[i, : counts[i]])
        size = 0
        for i in range(4):
            size = _unite(known, size, lists[i, : counts[i]])
        flags[k] = _aligned(
            map, lists[0, : counts[0]], lists[1, : counts[1]], lists[2, : counts[2]], lists[3, : counts[3]]
        )
    return flags


@inner
def _unite(union: np.ndarray, size: int, items: np.ndarray) -> int:
    for item in items:
        if not has(union[:size], item):
            union[size] = item
            size += 1
    return size


@inner
def _in_or_after(map: Map, segments: np.ndarray, segment: int) -> bool:
    found = False
    for other in segments:
        found |= other == segment or _leads_to(map, other, segment)
    return found


@inner
def _in_or_before(map: Map, segments: np.ndarray, segment: int) -> bool:
    found = False
    for other in segments:
        found |= other == segment or _leads_to(map, segment, other)
    return found


@inner
def _aligned(
    map: Map, front_left: np.ndarray, rear_left: np.ndarray, rear_right: np.ndarray, front_right: np.ndarray
) -> bool:
    rear_joined = bridged = False
    for segment in rear_right:
        rear_joined |= _in_or_after(map, rear_left, segment)
    for segment in rear_left:
        rear_joined |= _in_or_after(map, rear_right, segment)
        span = map.segments[segment]["successors"]
        for i in range(span[0] - 1, span[1]):
            bridge = segment if i < span[0] else map.links[i]
            bridged |= (
                _in_or_after(map, rear_right, bridge)
                and _in_or_before(map, front_left, bridge)
                and _in_or_before(map, front_right, bridge)
            )
    return rear_joined and bridged
