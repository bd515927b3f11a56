"""The return of a chunk (Eq. 34 and 35). Where the paper gives a term no formula, it follows CaRL's nuPlan reward."""

import math
from typing import NamedTuple

import numpy as np

from icdp.scene.kernels import inner, kernel
from icdp.scene.traffic import STEP_S
from icdp.sim.score import GREATEST_OVERSPEED
from icdp.training.recording import Recording, state_row
from icdp.training.reward_inputs import comfort_bounds_met, enters_on_red, speeds_along, survey_traffic

CENTRE_TOLERANCE_M = 0.5


class Reward(NamedTuple):
    """The paper's Table 3."""

    discount: float = 0.99
    failure_return: float = -5.0
    soft_off_road_m: float = 0.3
    hard_off_road_m: float = 0.5
    ttc_penalty_s: float = 0.95
    ttc_least_s: float = 0.5
    ttc_safe_s: float = 3.0
    speed_tolerance_m_s: float = 0.5
    default_speed_limit_m_s: float = 13.9
    direction_tolerance_deg: float = 20.0
    least_comfort_factor: float = 0.5
    least_factor: float = 0.1
    off_road_penalty: float = 1.0  # w_a and w_t, which the paper does not give
    ttc_penalty: float = 1.0


TERMS = ("progress", "area", "centre", "direction", "speed", "ttc", "comfort", "area_penalty", "ttc_penalty")
OUTCOME = np.dtype(
    [("terms", "f4", len(TERMS)), ("reward", "f4"), ("collided", "?"), ("off_road", "?"), ("ran_red", "?")], align=True
)
"""Each term's mean over the chunk, its return R, and whether it failed. A failed chunk has no terms."""


def succeeded(outcomes: np.ndarray) -> np.ndarray:
    """The mask m of Eq. 34."""
    return ~(outcomes["collided"] | outcomes["off_road"] | outcomes["ran_red"])


@kernel
def score_path(
    log: Recording,
    driver: np.void,
    now: int,
    path: np.ndarray,
    speed_now: float,
    road: np.ndarray,
    logged_road: np.ndarray,
    settings: Reward,
    outcome: np.void,
) -> None:
    """Fill a blank OUTCOME for a path that starts at frame `now`, given its road survey and the logged chunk's."""
    speeds, logged_start = speeds_along(path, speed_now), log.states[state_row(driver, now)]
    outcome["collided"], ttc = survey_traffic(
        log.traffic,
        now,
        log.stride,
        driver["track"],
        driver["vehicle"],
        logged_start,
        path,
        speeds,
        road,
        settings.ttc_safe_s,
    )
    # A road made from lanes alone is too narrow, so what counts there is going farther out than the human did.
    allowance = 0.0 if log.surveyed else _farthest_off(logged_road)
    outcome["off_road"] = _farthest_off(road) - allowance > settings.hard_off_road_m
    # The paper's reward ignores lights, which would pay a candidate for running one. The human's own chunk never fails.
    if enters_on_red(log.traffic, now, log.stride, road):
        outcome["ran_red"] = not enters_on_red(log.traffic, now, log.stride, logged_road)
    if outcome["collided"] or outcome["off_road"] or outcome["ran_red"]:
        outcome["reward"] = settings.failure_return
        return
    comfort, total = comfort_bounds_met(path, speeds), 0.0
    for h in range(len(road)):
        astray = logged_road[h]["on_route"] and not road[h]["on_route"]
        terms = step_terms(road[h], allowance, astray, speeds[h + 1], ttc[h], comfort[h], settings, log.top_speed)
        progress, area, centre, direction, speed, time, comfortable, area_penalty, ttc_penalty = terms
        step_reward = progress * area * centre * direction * speed * time * comfortable - area_penalty - ttc_penalty
        total += settings.discount**h * step_reward
        for index in range(len(terms)):
            outcome["terms"][index] += terms[index] / len(road)
    outcome["reward"] = total


@inner
def step_terms(
    road: np.void,
    allowance: float,
    astray: bool,
    speed: float,
    ttc: float,
    bounds_met: float,
    settings: Reward,
    top_speed: float = math.inf,
) -> tuple[float, ...]:
    """The terms of Eq. 35, in the order of TERMS. `astray` is off the route while the human is on it.

    Numba needs every term to be a float: write 1.0, not 1. A new term also goes in TERMS and in `score_path`.
    """
    least, soft, hard = settings.least_factor, settings.soft_off_road_m, settings.hard_off_road_m
    off_road = max(road["off_road"] - allowance, 0.0)
    limit = road["speed_limit"] if road["speed_limit"] > 0 else settings.default_speed_limit_m_s
    overspeed = abs(speed) - limit - settings.speed_tolerance_m_s
    return (
        _ramp(road["advance"], 0.0, min(limit, top_speed) * STEP_S),
        least if astray else max(least, 1 - off_road / hard),
        1 - 0.5 * _ramp(road["to_centre"], CENTRE_TOLERANCE_M, road["to_centre"] + road["to_border"]),
        1 - (1 - least) * _ramp(math.degrees(road["heading_error"]), settings.direction_tolerance_deg, 90.0),
        max(least, 1 - _ramp(overspeed, 0.0, GREATEST_OVERSPEED)),
        least + (1 - least) * _ramp(ttc, settings.ttc_least_s, settings.ttc_safe_s),
        settings.least_comfort_factor + (1 - settings.least_comfort_factor) * bounds_met / 6,
        settings.off_road_penalty * _ramp(off_road, soft, hard),
        settings.ttc_penalty * (1 - _ramp(ttc, 0.0, settings.ttc_penalty_s)),
    )


@inner
def _ramp(value: float, start: float, end: float) -> float:
    """0 up to `start`, rising to 1 at `end`."""
    return 0.0 if value <= start else 1.0 if value >= end else (value - start) / (end - start)


@inner
def _farthest_off(road: np.ndarray) -> float:
    worst = 0.0
    for step in range(len(road)):
        worst = max(worst, road[step]["off_road"])
    return worst
