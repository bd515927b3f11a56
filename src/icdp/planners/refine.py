"""Refinement: drive the policy's plan unless another does better against forecast traffic, by the benchmark's rules."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from icdp.errors import IcdpError
from icdp.planners.network import NetworkPlanner
from icdp.planners.pdm import SCORED_STEPS
from icdp.planners.pdm_forecast import forecast
from icdp.planners.pdm_scoring import NEVER
from icdp.planners.refine_candidates import candidates
from icdp.planners.refine_findings import examine
from icdp.scene.log import VX
from icdp.scene.traffic import Traffic
from icdp.sim.comfort import comfort_filters
from icdp.sim.ego import ego_box
from icdp.sim.planner import BatchPlanner, Mission, Observations, Plans, plans_from_now
from icdp.sim.score import GREATEST_OVERSPEED, PROGRESS_FLOOR_M, combine

SAMPLES = 4
PADDING_M = (0.5, 0.1)  # at each end and each side of an object, so that a small error does not break the bound
DOUBT = 0.8  # what is left of a metric by a fault at the very end of the forecast
LEAST_DIRECTION = 0.25  # where every plan goes the wrong way, the other rules must still tell them apart


class RefinedPlanner(BatchPlanner):
    """It keeps nothing from step to step, and its first sample is the plan that the policy alone would drive."""

    def __init__(self, policy: BatchPlanner) -> None:
        if not isinstance(policy, NetworkPlanner):
            raise not_refinable(type(policy).__qualname__)
        self._policy = policy

    def start(self, missions: Sequence[Mission]) -> None:
        self._missions = missions
        self._policy.start(missions)

    def plan(self, observations: Observations) -> Plans:
        samples = self._policy.futures(observations, SAMPLES)
        chosen = samples[:, 0].copy()
        for b in np.flatnonzero(observations.active).tolist():
            mission, state = self._missions[b], observations.ego[b, -1]
            objects = _forecast(mission, state, observations.traffic[b], observations.now)
            chosen[b] = _best(mission, state, objects, samples[b])
        return plans_from_now(observations, chosen)


def not_refinable(name: str) -> IcdpError:
    return IcdpError(f"{name} cannot be refined: --refine samples plans from a run, a checkpoint or an ONNX file")


def _forecast(mission: Mission, state: np.ndarray, traffic: Traffic, now: int) -> np.ndarray:
    """Lights are left to the policy. Unlike PDM, we do not ignore an object for ever once it has touched the ego."""
    no_route, no_tracks = np.zeros(len(mission.map.segments), bool), np.empty(0, np.int64)
    return forecast(mission.map, no_route, ego_box(state, mission.vehicle), traffic, now, no_tracks).objects


def _best(mission: Mission, state: np.ndarray, objects: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """A plan [H, 3], given the samples [K, H, 3]."""
    if not (finite := np.isfinite(samples).all(axis=(1, 2))).all():
        return samples[finite.argmin()]  # whoever drives it reports the fault
    plans = np.concatenate([np.broadcast_to(state[:3], (len(samples), 1, 3)), samples], axis=1)
    if _scores(mission, state, objects, plans[:1])[0] == 1:  # nothing can beat it
        return samples[0]
    plans = candidates(plans, abs(state[VX]))
    return plans[_scores(mission, state, objects, plans).argmax(), 1:]


def _scores(mission: Mission, state: np.ndarray, objects: np.ndarray, plans: np.ndarray) -> np.ndarray:
    """The benchmark's score [K] of plans [K, T, 3], with two changes.

    The first plan stands in for the human, so none gains by going further; else the rashest sample would win, at a red
    light too. And a fault costs less the later it comes, so that the best is found even where all have one.
    """
    plans, padded = np.ascontiguousarray(plans[:, : SCORED_STEPS + 1]), objects.copy()
    padded["box"][:, 4:] += PADDING_M
    size = plans.shape[1]
    found = examine(mission.map, mission.vehicle, state, objects, padded, plans, comfort_filters(size))
    crash, close, off_road = (
        np.where(found[name] == NEVER, 1.0, DOUBT * (found[name] + 1) / size) for name in ("crash", "close", "off_road")
    )
    if (found["crash"] != NEVER).all():  # then only the latest collision counts, and of those the slowest
        return crash - DOUBT / size * (1 - 1 / (1 + np.abs(found["progress"])))
    aim = found["progress"][0]
    metrics: dict[str, Any] = {
        "no_ego_at_fault_collisions": crash,
        "drivable_area_compliance": off_road,
        "driving_direction_compliance": found["direction"].clip(LEAST_DIRECTION),
        "ego_is_making_progress": 1.0,  # it may always stop
        "ego_progress_along_expert_route": (1 - (aim - found["progress"]) / max(aim, PROGRESS_FLOOR_M)).clip(0, 1),
        "time_to_collision_within_bound": close,
        "speed_limit_compliance": (1 - found["overspeed"] / GREATEST_OVERSPEED).clip(0),
        "ego_is_comfortable": found["comfortable"],
    }
    return np.asarray(combine(metrics))
