"""The route of an official scenario that is given a new goal."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from icdp.errors import IcdpError
from icdp.interplan.chains import block_of, lanes_of, linked_to, poses_on, turn_between
from icdp.interplan.families import SECONDS
from icdp.scene.geometry import project
from icdp.scene.map import CONNECTOR, LANE, Map, centre_line
from icdp.scene.map_index import distance_to_polygon, owners_at
from icdp.sim.lanes import MOST_SEGMENTS
from icdp.sim.long_tail import lanes_aside

SEARCH_M = 300.0
SPEED_WITHOUT_LIMIT = 15.0
TURNS = {"l": math.pi / 2, "r": -math.pi / 2, "s": 0.0}


class Way(NamedTuple):
    blocks: list[int]
    chain: list[int]  # of segments. It may begin in a lane beside the ego's, which is then the lane to change to
    goal: np.ndarray  # [3] pose


def way_to_point(map: Map, start: int, ego: np.ndarray, x: float, y: float) -> Way:
    """From the block `start`, through the blocks near the ego."""
    goal = _segment_at(map, x, y)

    def is_near(block: int) -> bool:
        return distance_to_polygon(map, int(map.blocks["polygon"][block]), ego[0], ego[1]) <= SEARCH_M

    if not (chain := _chain_to(map, start, goal, is_near)):
        raise IcdpError(f"no lanes within {SEARCH_M:g} m lead from the ego to the goal at {x}, {y}")
    line = centre_line(map, goal)
    return Way(list(dict.fromkeys(block_of(map, s) for s in chain)), chain, poses_on(line, project(line, x, y)))


def way_by_command(map: Map, start: int, command: str, count: int) -> Way:
    """Up to `count` blocks, turning as told wherever there is a choice."""
    blocks = [start]

    def misfit(block: int) -> float:
        return abs(TURNS[command] - turn_between(map, lanes_of(map, blocks[-1])[0], lanes_of(map, block)[0]))

    while len(blocks) < count and (options := map.links[slice(*map.blocks["successors"][blocks[-1]])].tolist()):
        blocks.append(min(options, key=misfit))
    if not (chain := _chain_to(map, start, lanes_of(map, blocks[-1])[-1], blocks.__contains__)):
        raise IcdpError("no chain of lanes follows the route that its goal's command gives")
    rows = map.segments[chain]
    seconds = np.cumsum(rows["length"] / np.where(rows["speed_limit"] > 0, rows["speed_limit"], SPEED_WITHOUT_LIMIT))
    chain = chain[: np.searchsorted(seconds, SECONDS, side="right") + 1]
    return Way(blocks, chain, centre_line(map, chain[-1])[-1, [0, 1, 3]])


def _segment_at(map: Map, x: float, y: float) -> int:
    """The lane or connector that holds a point, or else the nearest lane."""
    found = np.empty(MOST_SEGMENTS, np.int32)
    if owners_at(map, LANE, x, y, found) or owners_at(map, CONNECTOR, x, y, found):
        return int(found[0])
    lanes = np.flatnonzero(map.polygons["kind"] == LANE).tolist()
    return int(map.polygons["owner"][min(lanes, key=lambda polygon: distance_to_polygon(map, polygon, x, y))])


def _chain_to(map: Map, start: int, goal: int, allowed: Callable[[int], bool]) -> list[int]:
    """From the first lane of a block that leads to the goal. Failing that, the goal stands in for a lane beside it."""
    fallback: list[int] = []
    steps = lanes_aside(map, goal)
    for lane in lanes_of(map, start):
        chains = _chains_from(map, lane, allowed)
        if goal in chains:
            return chains[goal]
        beside = [segment for segment in chains if block_of(map, segment) == block_of(map, goal)]
        if beside and not map.segments["connector"][goal]:
            fallback = [*chains[min(beside, key=lambda segment: steps.get(segment, math.inf))][:-1], goal]
    return fallback


def _chains_from(map: Map, lane: int, allowed: Callable[[int], bool]) -> dict[int, list[int]]:
    """Breadth first, the chain to each segment that successors lead to."""
    chains, waiting = {lane: [lane]}, [lane]
    for segment in waiting:
        for after in linked_to(map, segment):
            if after not in chains and allowed(block_of(map, after)):
                chains[after] = [*chains[segment], after]
                waiting.append(after)
    return chains
