"""Driving under worse conditions: noisy and missed detections, late plans and a slippery road.

Only the planner's view and the tyres are changed. Traffic reacts to the truth, and the score is worked out from it.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from icdp.errors import IcdpError
from icdp.planners.network import seeded_noise
from icdp.scene.kernels import kernel, typed_list
from icdp.scene.scenario import Scenario
from icdp.scene.traffic import STEP_S, TRAFFIC_CONE, Traffic
from icdp.sim.loop import Rollout, simulate
from icdp.sim.planner import BatchPlanner, Mission, Observations, Plans
from icdp.sim.replay import copy_box, open_frame

HEADING_NOISE = 0.1  # rad for each metre of noise
SPELL_FRAMES = 5  # a road user is missed for half a second at a time, as when it is hidden
RANGES = {"noise": (0, 5, "m"), "missed": (0, 1, "as a share"), "delay": (0, 2, "s"), "grip": (0.02, 2, "g")}
WORDS = {"noise": "{:g} m of noise", "missed": "{:.0%} missed", "delay": "{:g} s of delay", "grip": "a grip of {:g}"}


@dataclass(frozen=True, kw_only=True)
class Degradation:
    noise: float = 0.0  # the standard deviation of others' positions in m, and of their velocities in m/s
    missed: float = 0.0  # the share of the time for which each is not detected
    delay: float = 0.0  # s from a frame until its plan reaches the controller
    grip: float | None = None  # the road's coefficient of friction, where that is below the vehicle's own

    def __post_init__(self) -> None:
        for name, (least, most, unit) in RANGES.items():
            if (value := getattr(self, name)) is not None and not least <= value <= most:
                raise IcdpError(f"{name} is {value}; give a number from {least} to {most} ({unit})")
        if abs(self.delay / STEP_S - round(self.delay / STEP_S)) > 1e-6:
            raise IcdpError(f"delay is {self.delay}; give a multiple of the simulator's step, {STEP_S} s")

    def facts(self) -> dict[str, float]:
        """Those that are in force."""
        return {name: float(value) for name, value in vars(self).items() if value}


def in_words(facts: Mapping[str, float]) -> str:
    return ", ".join(WORDS[name].format(value) for name, value in facts.items())


def simulate_degraded(
    scenarios: Sequence[Scenario], planner: BatchPlanner, mode: str, seed: int, degradation: Degradation
) -> list[Rollout]:
    if degradation.noise or degradation.missed:
        planner = _Misperceiving(planner, degradation)
    if degradation.delay:
        planner = _Late(planner, round(degradation.delay / STEP_S))
    if grip := degradation.grip:
        planner = _Unwarned(planner, scenarios)
        scenarios = [replace(own, vehicle=own.vehicle._replace(grip=min(grip, own.vehicle.grip))) for own in scenarios]
    return simulate(scenarios, planner, mode, seed)


class _Unwarned(BatchPlanner):
    """Is told of the vehicle as it is on a dry road."""

    def __init__(self, planner: BatchPlanner, scenarios: Sequence[Scenario]) -> None:
        self._planner, self._grips = planner, {scenario.token: scenario.vehicle.grip for scenario in scenarios}

    def start(self, missions: Sequence[Mission]) -> None:
        self._planner.start([replace(m, vehicle=m.vehicle._replace(grip=self._grips[m.token])) for m in missions])

    def plan(self, observations: Observations) -> Plans:
        return self._planner.plan(observations)


class _Late(BatchPlanner):
    """Hands over the plan of some steps ago. The first plan serves until then."""

    def __init__(self, planner: BatchPlanner, steps: int) -> None:
        self._planner = planner
        self._waiting: deque[Plans] = deque(maxlen=steps + 1)

    def start(self, missions: Sequence[Mission]) -> None:
        self._waiting.clear()
        self._planner.start(missions)

    def plan(self, observations: Observations) -> Plans:
        self._waiting.append(deepcopy(self._planner.plan(observations)))  # a planner may use its arrays again
        return replace(self._waiting[0], failures=self._waiting[-1].failures)


class _Misperceiving(BatchPlanner):
    """Keeps its own copy of the traffic. A frame is spoiled once, so the history agrees with what was seen."""

    def __init__(self, planner: BatchPlanner, degradation: Degradation) -> None:
        self._planner, self._noise, share = planner, float(degradation.noise), degradation.missed
        self._missed_below = NormalDist().inv_cdf(share) if 0 < share < 1 else np.inf if share else -np.inf

    def start(self, missions: Sequence[Mission]) -> None:
        self._seeds = np.array([(mission.seed, mission.start_time_us) for mission in missions], np.int64)
        self._frames = 0
        self._planner.start(missions)

    def plan(self, observations: Observations) -> Plans:
        if not self._frames:
            self._seen = [Traffic(*map(np.zeros_like, traffic)) for traffic in observations.traffic]
            self._seen_list = typed_list(self._seen)
        world = observations.traffic_list, self._seen_list, observations.ego, observations.active
        for row in range(self._frames, observations.now + 1):
            _perceive(*world, row, self._seeds, self._noise, self._missed_below)
        self._frames = observations.now + 1
        return self._planner.plan(replace(observations, traffic=self._seen, traffic_list=self._seen_list))


@kernel
def _perceive(
    truths: list[Traffic],
    copies: list[Traffic],
    ego: np.ndarray,
    active: np.ndarray,
    row: int,
    seeds: np.ndarray,
    noise: float,
    missed_below: float,
) -> None:
    """The draws are made for negative steps, which no planner's own noise uses."""
    for b in range(len(active)):
        if not active[b]:
            continue
        truth, seen = truths[b], copies[b]
        first, stop = truth.frames[row]["boxes"][0], truth.frames[row]["boxes"][1]
        errors = seeded_noise(seeds[b : b + 1], -2 - 2 * row, stop - first, 5)[0]
        luck = seeded_noise(seeds[b : b + 1], -3 - 2 * (row // SPELL_FRAMES), len(truth.kinds), 1)[0]
        open_frame(truth, seen, row, ego[b, row])
        for i in range(first, stop):
            track, error = truth.boxes[i]["track"], errors[i - first]
            if luck[track, 0] >= missed_below:
                copy_box(truth, seen, row, i)
                box = seen.boxes[seen.frames[row]["boxes"][1] - 1]
                box["x"] += noise * error[0]
                box["y"] += noise * error[1]
                box["heading"] += noise * HEADING_NOISE * error[2]
                if truth.kinds[track] < TRAFFIC_CONE:
                    box["vx"] += noise * error[3]
                    box["vy"] += noise * error[4]
