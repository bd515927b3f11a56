"""Routes: the blocks to drive, in order. A given one is repaired, and a missing one is inferred from the drive."""

import heapq
from collections.abc import Collection, Sequence
from itertools import groupby, pairwise, permutations

import numpy as np

from icdp.scene.geometry import wrap_all
from icdp.scene.map import CENTRE, Map
from icdp.scene.matching import match_poses, nearby_segments

AHEAD_M = 2000.0
"""How far a route runs on where nothing says which way to go."""

ATTACH_M = 300.0  # the farthest that a route may start ahead of the ego
START_SLACK = 6.0  # how much more than the best a start block may cost, in the units of matching.py
UNDECIDED_POSES = 5  # so few metres into a fork, a drive has not yet shown which branch it takes


def repair_route(map: Map, blocks: Sequence[int] | np.ndarray, pose: np.ndarray) -> np.ndarray:
    """A route in driving order that starts at the pose (x, y, heading), with its gaps joined through the graph.

    An empty route gives the straightest way on. The result is empty if no way leads from the pose to the route, and
    `has_gap` tells whether a gap is left that no link could join.
    """
    segments, costs = nearby_segments(map, np.array(pose[:3], np.float64)[None])
    likely = segments[(segments >= 0) & (costs <= costs[0, 0] + START_SLACK)]
    starts = list(dict.fromkeys(map.segments["block"][likely].tolist()))
    given = [int(block) for block, _ in groupby(blocks) if block >= 0]
    if not given:
        return np.array(_continued(map, starts[:1]), np.int32)
    return np.array(_attached(map, _joined(map, _pieces(map, given)), starts), np.int32)


def has_gap(map: Map, route: Sequence[int] | np.ndarray) -> bool:
    return any(after not in _successors(map, block) for block, after in pairwise(route))


def infer_route(map: Map, poses: np.ndarray) -> np.ndarray:
    """The blocks driven through poses [N, 3], then the straightest way on. Empty if the drive misses every lane."""
    return trace_route(map, poses)[0]


def trace_route(map: Map, poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inferred route, and each pose's place [N] in it."""
    rows, segments = match_poses(map, poses)
    driven = map.segments["block"][segments[: max(len(segments) - UNDECIDED_POSES, 1)]]
    route: list[int] = []
    places = np.zeros(len(poses), np.int64)
    for i in np.flatnonzero(np.diff(driven, prepend=-1)):
        block = int(driven[i])
        route += [*(_bridge(map, route[-1], block, route[-30:]) or []), block] if route else [block]
        places[rows[i]] = len(route) - 1
    return np.array(_continued(map, route), np.int32), np.maximum.accumulate(places)


def block_lengths(map: Map, blocks: Sequence[int] | np.ndarray | int) -> np.ndarray:
    return map.segments["length"][map.links[map.blocks["segments"][blocks, 0]]]


def _successors(map: Map, block: int) -> list[int]:
    return map.links[slice(*map.blocks["successors"][block])].tolist()


def _centres(map: Map, block: int) -> np.ndarray:
    """[lanes, 20, 2]"""
    return map.outlines[map.links[slice(*map.blocks["segments"][block])], CENTRE]


def _final_heading(map: Map, block: int) -> float:
    dx, dy = np.diff(_centres(map, block)[:, [-3, -1]], axis=1).sum(axis=(0, 1))
    return np.arctan2(dy, dx)


def _continued(map: Map, route: list[int]) -> list[int]:
    """The route and its straightest successors. The choice goes by block, so the lane driven does not sway it."""
    onward: dict[int, None] = {}
    length, options = 0.0, _successors(map, route[-1]) if route else []
    while options and length < AHEAD_M:
        if len(options) > 1:
            heading = _final_heading(map, next(reversed(onward), route[-1]))
            options = [min(options, key=lambda block: abs(wrap_all(np.array(_final_heading(map, block) - heading))))]
        if options[0] in onward:
            break
        onward[options[0]] = None
        length += float(block_lengths(map, options[0]))
        options = _successors(map, options[0])
    return route + list(onward)


def _search(
    map: Map, start: int, targets: Collection[int], reach: float, barred: Collection[int] = ()
) -> list[int] | None:
    """The shortest way to any target, without `start`, whose blocks before the target add up to at most `reach`."""
    waiting: list[tuple[float, list[int]]] = [(0.0, [start])]
    seen = {start, *barred}
    while waiting:
        length, path = heapq.heappop(waiting)
        for block in _successors(map, path[-1]):
            if block in targets:
                return [*path[1:], block]
            if block not in seen and (longer := length + float(block_lengths(map, block))) <= reach:
                seen.add(block)
                heapq.heappush(waiting, (longer, [*path, block]))
    return None


def _bridge(map: Map, start: int, end: int, barred: Collection[int]) -> list[int] | None:
    """The blocks between two others. A way round the neighbourhood is no link, so the detour is bounded."""
    if end in _successors(map, start):
        return []
    direct = float(np.linalg.norm(_centres(map, start)[0, -1] - _centres(map, end)[0, 0]))
    path = _search(map, start, [end], 2 * direct + 30, barred)
    return path and path[:-1]


def _pieces(map: Map, blocks: list[int]) -> list[list[int]]:
    """Unbroken runs, less what they repeat of earlier runs. A block met again within one run is a real loop."""
    cuts = [i for i in range(1, len(blocks)) if blocks[i] not in _successors(map, blocks[i - 1])]
    pieces: list[list[int]] = []
    for start, stop in pairwise([0, *cuts, len(blocks)]):
        earlier = set(blocks[:start])
        pieces += [list(run) for repeated, run in groupby(blocks[start:stop], earlier.__contains__) if not repeated]
    return pieces


def _joined(map: Map, pieces: list[list[int]]) -> list[int]:
    """The pieces end to end: those with the shortest bridges join first, and any that none reaches keep their order."""
    own = {block for piece in pieces for block in piece}
    bridges = {(i, j): _bridge(map, pieces[i][-1], pieces[j][0], own) for i, j in permutations(range(len(pieces)), 2)}
    chains = [[i] for i in range(len(pieces))]
    for *_, i, j in sorted((len(way), j != i + 1, i, j) for (i, j), way in bridges.items() if way is not None):
        front = next((chain for chain in chains if chain[-1] == i), None)
        back = next((chain for chain in chains if chain[0] == j), None)
        if front and back and front is not back:
            chains.remove(back)
            front += back
    order = [i for chain in sorted(chains, key=min) for i in chain]
    return pieces[order[0]] + [block for i, j in pairwise(order) for block in (bridges[i, j] or []) + pieces[j]]


def _attached(map: Map, route: list[int], starts: list[int]) -> list[int]:
    for start in starts:
        if start in route:
            return route[route.index(start) :]
    for start in starts:
        if way := _search(map, start, set(route), ATTACH_M):
            return [start, *way[:-1], *route[route.index(way[-1]) :]]
    return []
