"""nuPlan's eight metrics and its scenario score, with what is needed to explain them.

A staged scenario is scored by interPlan's rule, which adds to nuPlan's.
"""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from icdp.scene.log import VX, VY
from icdp.scene.map import Map
from icdp.scene.scenario import PAST, Scenario
from icdp.scene.traffic import PEDESTRIAN, TRAFFIC_CONE, Traffic
from icdp.sim.collisions import COLLISION_KINDS, STOPPED_EGO, encounters
from icdp.sim.comfort import LOWER_BOUNDS, SIGNALS, UPPER_BOUNDS, comfort_filters, comfort_signals, first_breach
from icdp.sim.ego import full_states
from icdp.sim.lanes import Visits, in_one_lane, visits_of
from icdp.sim.long_tail import LANE_CHANGES, OBSTACLE_METRICS, PAST_WALKERS, LaneChanges, lane_changes, obstacle_share
from icdp.sim.loop import Rollout
from icdp.sim.road import (
    direction_score,
    driven_chain,
    off_road_sample,
    progress_along,
    speed_limits,
    wrong_way_distances,
)

GATES = (
    "no_ego_at_fault_collisions",
    "drivable_area_compliance",
    "driving_direction_compliance",
    "ego_is_making_progress",
)
WEIGHTS = {
    "ego_progress_along_expert_route": 5,
    "time_to_collision_within_bound": 5,
    "speed_limit_compliance": 4,
    "ego_is_comfortable": 2,
}
METRICS = (*GATES, *WEIGHTS)
ALL_METRICS = (*METRICS, LANE_CHANGES, *OBSTACLE_METRICS)

LEAST_TTC_S = 0.95
LEAST_PROGRESS_RATIO = 0.2
PROGRESS_FLOOR_M = 2.0
GREATEST_OVERSPEED = 2.23  # m/s; held throughout, it scores 0


class Rule(NamedTuple):
    gates: tuple[str, ...]
    weights: Mapping[str, int]


@dataclass(frozen=True)
class Collision:
    sample: int
    track: int
    kind: str  # one of COLLISION_KINDS
    at_fault: bool
    delta_v: float


@dataclass(frozen=True)
class Breach:
    """Where a comfort signal first leaves its bounds."""

    signal: str  # one of SIGNALS
    sample: int
    value: float
    bound: float


@dataclass(frozen=True, kw_only=True)
class Score:
    metrics: dict[str, float]  # those of `metric_names`, each in 0..1
    collisions: tuple[Collision, ...]
    ttc: np.ndarray  # [S] seconds; inf where no collision is in sight
    off_road_sample: int | None
    comfort: np.ndarray  # [6, S] SIGNALS
    discomfort: tuple[Breach, ...]
    ego_progress: float  # metres along the human's lanes; NaN if the human was in none
    expert_progress: float
    wrong_way_m: float  # the most within a second
    wrong_way_sample: int | None  # where that second ends
    overspeed: np.ndarray  # [S] m/s
    unjudged: tuple[str, ...]  # metrics that are 1 because the map gave them nothing to go on
    lane_changes: LaneChanges | None  # in a staged scenario

    @property
    def score(self) -> float:
        return combine(self.metrics)


def metric_names(scenario: Scenario) -> tuple[str, ...]:
    if not scenario.staging:
        return METRICS
    return *METRICS, LANE_CHANGES, *filter(None, [scenario.staging.obstacle_metric])


def rule_of(metrics: Collection[str]) -> Rule:
    """The metrics that a scenario has tell its rule. If the way is blocked, the oncoming lane costs only a little."""
    if LANE_CHANGES not in metrics:
        return Rule(GATES, WEIGHTS)
    obstacles = [name for name in OBSTACLE_METRICS if name in metrics]
    relaxed = {"driving_direction_compliance": 1} if obstacles and PAST_WALKERS not in obstacles else {}
    return Rule((*(name for name in GATES if name not in relaxed), *obstacles), WEIGHTS | {LANE_CHANGES: 4} | relaxed)


def combine(metrics: Mapping[str, float]) -> float:
    """The product of the gates, times the weighted mean of the rest."""
    gates, weights = rule_of(metrics)
    mean = sum(weight * metrics[name] for name, weight in weights.items()) / sum(weights.values())
    return math.prod(metrics[name] for name in gates) * mean


def score(scenario: Scenario, rollout: Rollout) -> Score:
    if rollout.failure:
        raise ValueError(f"scenario {scenario.token} has no score, since it failed: {rollout.failure}")
    return score_drive(scenario, rollout.ego, rollout.traffic)


def score_drive(scenario: Scenario, ego: np.ndarray, traffic: Traffic) -> Score:
    """Score ego states [S, ≥ 7] from iteration 0 on, among traffic whose frames are numbered as the scenario's."""
    map, vehicle, states = scenario.map, scenario.vehicle, full_states(ego)
    first_us, last_us, steps = int(scenario.time_us[0]), int(scenario.time_us[len(states) - 1]), len(states) - 1
    visits, expert = visits_of(map, vehicle, states), visits_of(map, vehicle, full_states(scenario.expert))
    contacts, ttc = encounters(map, vehicle, states, in_one_lane(map, vehicle, states), traffic, PAST)
    if scenario.staging:  # official pedestrians report no velocity, so any that a moving ego touches is its fault
        contacts["at_fault"] |= (traffic.kinds[contacts["track"]] == PEDESTRIAN) & (contacts["kind"] != STOPPED_EGO)
    off_road = off_road_sample(map, vehicle, states, visits)
    wrong_way = wrong_way_distances(map, visits, 1_000_000 * steps // (last_us - first_us))
    ego_progress, expert_progress = _progress(map, visits, expert)
    ratio = _progress_ratio(ego_progress, expert_progress)
    limits = speed_limits(map, visits)
    overspeed = np.maximum(np.hypot(states[:, VX], states[:, VY]) - limits, 0)
    step_s = (last_us / 1e6 - first_us / 1e6) / steps
    comfort = comfort_signals(states, step_s, vehicle.axle_to_centre, comfort_filters(len(states)))
    discomfort = tuple(_breaches(comfort))
    metrics = {
        "no_ego_at_fault_collisions": _collision_score(traffic.kinds[contacts["track"][contacts["at_fault"]]]),
        "drivable_area_compliance": float(off_road < 0),
        "driving_direction_compliance": direction_score(wrong_way.max()),
        "ego_is_making_progress": float(ratio >= LEAST_PROGRESS_RATIO),
        "ego_progress_along_expert_route": ratio,
        "time_to_collision_within_bound": float(ttc.min() > LEAST_TTC_S),
        "speed_limit_compliance": max(0.0, 1 - float(overspeed.sum()) / (GREATEST_OVERSPEED * steps)),
        "ego_is_comfortable": float(not discomfort),
    }
    changes = None
    if staging := scenario.staging:
        changes = lane_changes(map, visits, expert)
        metrics[LANE_CHANGES] = changes.score
        if staging.obstacle_metric:
            metrics[staging.obstacle_metric] = float(ratio >= obstacle_share(staging.obstacles, expert))
    return Score(
        metrics=metrics,
        collisions=tuple(
            Collision(k, track, COLLISION_KINDS[kind], *rest) for k, track, kind, *rest in contacts.tolist()
        ),
        ttc=ttc,
        off_road_sample=None if off_road < 0 else off_road,
        comfort=comfort,
        discomfort=discomfort,
        ego_progress=ego_progress,
        expert_progress=expert_progress,
        wrong_way_m=float(wrong_way.max()),
        wrong_way_sample=int(wrong_way.argmax()) if wrong_way.any() else None,
        overspeed=overspeed,
        unjudged=_unjudged(expert_progress, limits),
        lane_changes=changes,
    )


def _collision_score(kinds_hit: np.ndarray) -> float:
    """One static object is half forgiven."""
    return 0.0 if (kinds_hit < TRAFFIC_CONE).any() else max(0.0, 1 - len(kinds_hit) / 2)


def _progress(map: Map, ego: Visits, expert: Visits) -> tuple[float, float]:
    chain = driven_chain(map, expert)
    if not len(chain):
        return math.nan, math.nan
    return progress_along(map, chain, ego.centres), progress_along(map, chain, expert.centres)


def _progress_ratio(ego: float, expert: float) -> float:
    if math.isnan(expert):
        return 1.0
    return 0.0 if ego < -PROGRESS_FLOOR_M else min(1.0, max(ego, PROGRESS_FLOOR_M) / max(expert, PROGRESS_FLOOR_M))


def _unjudged(expert_progress: float, limits: np.ndarray) -> tuple[str, ...]:
    progress = ("ego_is_making_progress", "ego_progress_along_expert_route") if math.isnan(expert_progress) else ()
    return progress + (("speed_limit_compliance",) if np.isinf(limits).all() else ())


def _breaches(signals: np.ndarray) -> Iterator[Breach]:
    for signal, name in enumerate(SIGNALS):
        if (sample := first_breach(signals, signal)) >= 0:
            value = float(signals[signal, sample])
            yield Breach(name, sample, value, (UPPER_BOUNDS if value > 0 else LOWER_BOUNDS)[signal])
