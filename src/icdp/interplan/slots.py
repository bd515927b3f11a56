"""Filling lanes with traffic of a density."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from icdp.interplan.chains import block_of, chain_from, line_of, linked_to, poses_on, straightest
from icdp.interplan.props import Prop
from icdp.scene.geometry import boxes_overlap, project
from icdp.scene.map import Map, centre_line
from icdp.sim.agents import DEFAULT_SPEED, initial_curvature

LEAST_GAP_M = 10
GAP_BOUNDS_M = {"l": 100, "m": 50, "h": 33}  # between centres, by density; each gap is less
BRAKING_TERM = 0.75  # 3 / (2 · the agents' greatest deceleration)


class Slot(NamedTuple):
    pose: np.ndarray  # [3]
    speed: float
    is_ego: bool


@dataclass(frozen=True, kw_only=True)
class Filling:
    map: Map
    ego_lane: int
    ego: np.ndarray  # [≥ 2] its centre
    density: str
    reach_m: float = 50.0  # whole segments are filled, to at least this far each way from the ego
    # Given for interPlan-style traffic, in which the ego always has a slot, no faster than this, and the way is green.
    ego_speed: float | None = None


def slots_in(filling: Filling, lanes: Iterable[int], rng: np.random.Generator) -> list[Slot]:
    return [slot for lane in lanes for slot in _slots(filling, lane, rng)]


def _slots(filling: Filling, lane: int, rng: np.random.Generator) -> Iterator[Slot]:
    """From the far end back, each slow enough to stop behind the one before."""
    line = line_of(filling.map, _extended(filling, lane))
    ego_arc = project(line, filling.ego[0], filling.ego[1]) if lane == filling.ego_lane else math.inf
    limit, arc, speed = float(filling.map.segments["speed_limit"][lane]), line[-1, 2], None
    while True:
        before, arc = arc, arc - rng.integers(LEAST_GAP_M, GAP_BOUNDS_M[filling.density])
        skips_ego = filling.ego_speed is not None and arc < ego_arc < before
        if arc < 0 and not skips_ego:
            return
        if is_ego := skips_ego or abs(arc - ego_arc) < LEAST_GAP_M:
            arc, ego_arc = ego_arc, math.inf
        gap = max(before - arc, 0.0)
        speed = _first_speed(filling, limit, gap) if speed is None else _safe_speed(gap, speed, rng)
        speed = min(max(speed + rng.normal(), 0.0), limit if limit > 0 else math.inf)
        if is_ego and filling.ego_speed is not None:
            speed = min(speed, filling.ego_speed)
        yield Slot(poses_on(line, arc), speed, is_ego)


def _first_speed(filling: Filling, limit: float, room: float) -> float:
    """Officially it is slow if the ego's road forks or ends."""
    branches = np.ptp(filling.map.blocks["successors"][block_of(filling.map, filling.ego_lane)])
    if branches == 1 or filling.ego_speed is not None:
        return limit if limit > 0 else DEFAULT_SPEED
    return math.sqrt(2 * room / 3)


def _safe_speed(gap: float, speed_ahead: float, rng: np.random.Generator) -> float:
    reaction_s, k = max(rng.normal(0.25, 0.05), 0.1), BRAKING_TERM
    return min(gap / 2, (math.sqrt(reaction_s**2 + 4 * k * (k * speed_ahead**2 + gap)) - reaction_s) / (2 * k))


def _extended(filling: Filling, lane: int) -> list[int]:
    map, line = filling.map, centre_line(filling.map, lane)
    arc = project(line, filling.ego[0], filling.ego[1])
    behind = chain_from(map, lane, filling.reach_m - arc, partial(_least_curved, map, "predecessors"))
    onward = partial(_least_curved, map, "successors") if filling.ego_speed is None else partial(straightest, map)
    ahead = chain_from(map, lane, filling.reach_m - (line[-1, 2] - arc), onward)
    return behind[::-1] + ahead[1:]


def _least_curved(map: Map, links: str, segment: int) -> int | None:
    unsignalled = takewhile(lambda other: not map.segments["signalled"][other], linked_to(map, segment, links))
    return min(unsignalled, key=lambda other: initial_curvature(centre_line(map, other)), default=None)


def in_the_way(prop: Prop, others: Sequence[Prop], seconds: float) -> bool:
    """Whether its sweep meets that of another."""
    sweep = prop.sweep(seconds)
    return any(boxes_overlap(sweep, other.sweep(seconds)) for other in others)
