"""The closed loop: a batch of scenarios in lock step, each planned, tracked and moved ten times a second."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from icdp.errors import unknown
from icdp.scene.geometry import project
from icdp.scene.kernels import inner, kernel, typed_list
from icdp.scene.log import AX
from icdp.scene.scenario import PAST, Scenario
from icdp.scene.traffic import STEP_US, Traffic
from icdp.scene.vehicle import Vehicle
from icdp.sim.controller import delayed, move, track
from icdp.sim.ego import STATE_SIZE, ego_box, full_states
from icdp.sim.exits import Exits
from icdp.sim.planner import BatchPlanner, Mission, Observations, Plans, checked_copy, what_was_raised
from icdp.sim.reactive import Reactive
from icdp.sim.replay import Replay

TRAFFIC_MODELS = {"nonreactive": Replay, "reactive": Reactive}
MODES = tuple(TRAFFIC_MODELS)

LONGEST_PLAN_US = 600_000_000
FAULTS = (
    "",
    "the plan has fewer than two poses, or counts more than it holds",
    "the plan holds a NaN or an infinity",
    "the plan's times do not increase",
    "the plan's times, in microseconds, do not span the present",
    "the plan lasts under 0.1 s or over 600 s",
    "the controller found no finite command for the plan",
)
SOUND, BAD_COUNT, NOT_FINITE, UNORDERED, NOT_NOW, BAD_SPAN, UNSOLVED = range(len(FAULTS))


@dataclass(frozen=True, kw_only=True)
class Rollout:
    """The S samples of one scenario. After a failure they end at the sample where it came."""

    time_us: np.ndarray  # [S]
    ego: np.ndarray  # [S, 10]
    traffic: Traffic  # PAST + S frames, as the planner saw them; tracks are numbered as in the scenario
    plans: Plans  # a row for each sample; one that failed counts no poses
    failure: str  # the cause, or empty


def simulate(
    scenarios: Sequence[Scenario], planner: BatchPlanner, mode: str = "nonreactive", seed: int = 0
) -> list[Rollout]:
    """Drive each scenario to its end. If the planner raises, the batch is halved until only the cause fails."""
    if mode not in TRAFFIC_MODELS:
        raise unknown("mode", mode, MODES)
    if not scenarios:
        return []
    batch = _Batch(scenarios, TRAFFIC_MODELS[mode](scenarios))
    error = batch.run(planner, seed)
    if error and len(scenarios) > 1:
        del batch
        half = len(scenarios) // 2
        return simulate(scenarios[:half], planner, mode, seed) + simulate(scenarios[half:], planner, mode, seed)
    if error:
        batch.fail(0, error)
    return batch.rollouts()


def mission_of(scenario: Scenario, seed: int) -> Mission:
    return Mission(
        token=scenario.token,
        map=scenario.map,
        route=scenario.route,
        logged_route=scenario.logged_route,
        goal=scenario.goal,
        vehicle=scenario.vehicle,
        start_time_us=int(scenario.time_us[0]),
        seed=seed,
    )


class _Batch:
    def __init__(self, scenarios: Sequence[Scenario], traffic: Replay) -> None:
        self.scenarios, self.traffic = scenarios, traffic
        self.samples = np.array([scenario.samples for scenario in scenarios])
        self.vehicles = typed_list(Vehicle(*map(float, scenario.vehicle)) for scenario in scenarios)
        steps = np.arange(self.samples.max() + 1)
        self.time_us = np.stack([scenario.time_us[np.minimum(steps, scenario.samples - 1)] for scenario in scenarios])
        self.ego = np.zeros((len(scenarios), PAST + len(steps), STATE_SIZE))
        self.ego[:, : PAST + 1] = [full_states(scenario.human[: PAST + 1]) for scenario in scenarios]
        self.commands = np.zeros((len(scenarios), len(steps), 2))
        self.stagings = {b: scenario.staging for b, scenario in enumerate(scenarios) if scenario.staging}
        self.exits = Exits(scenarios)
        self.failures = [""] * len(scenarios)
        self.plans: list[Plans] = []

    def run(self, planner: BatchPlanner, seed: int) -> str:
        """Gives what the planner raised, if it did."""
        for row in range(PAST):
            self.traffic.reveal(row, self.ego, self.samples > 0)
        while (active := len(self.plans) < self.samples).any():
            self.traffic.reveal(PAST + len(self.plans), self.ego, active)
            try:
                if not self.plans:
                    planner.start([mission_of(scenario, seed) for scenario in self.scenarios])
                plans = checked_copy(planner.plan(self.observe(active)), len(active))
            except Exception as error:
                return what_was_raised(error)
            self.follow(plans, active)
        return ""

    def observe(self, active: np.ndarray) -> Observations:
        step = len(self.plans)
        return Observations(
            step=step,
            now=PAST + step,
            time_us=self.time_us[:, step].copy(),
            ego=self.ego[:, : PAST + step + 1].copy(),
            traffic=self.traffic.seen,
            traffic_list=self.traffic.seen_list,
            active=active.copy(),
        )

    def follow(self, plans: Plans, active: np.ndarray) -> None:
        step = len(self.plans)
        paths = plans.time_us, plans.poses, plans.counts
        faults = _step(self.ego, self.commands, self.time_us, step, active, self.vehicles, *paths)
        causes = {b: FAULTS[faults[b]] for b in np.flatnonzero(faults).tolist()} | dict(plans.failures)
        for b, cause in causes.items():
            if active[b]:
                self.fail(b, cause)
                plans.counts[b] = 0
        self.plans.append(plans)
        if step:
            self.samples[active & self.exits.reached(self.ego[:, PAST + step])] = step + 1
        for b, staging in self.stagings.items():
            if step and active[b]:  # a run of one sample could not be scored
                x, y, *_ = ego_box(self.ego[b, PAST + step], self.scenarios[b].vehicle)
                if project(staging.line, x, y) > staging.finish_m:
                    self.samples[b] = step + 1

    def fail(self, b: int, cause: str) -> None:
        self.failures[b], self.samples[b] = f"at step {len(self.plans)}, {cause}", len(self.plans) + 1

    def rollouts(self) -> list[Rollout]:
        shape = len(self.samples), self.samples.max(), max((plans.poses.shape[1] for plans in self.plans), default=0)
        time_us, poses, counts = np.zeros(shape, np.int64), np.zeros((*shape, 3)), np.zeros(shape[:2], np.int64)
        for step, plans in enumerate(self.plans):
            size = plans.poses.shape[1]
            time_us[:, step, :size], poses[:, step, :size], counts[:, step] = plans.time_us, plans.poses, plans.counts
        return [
            Rollout(
                time_us=self.time_us[b, :size],
                ego=self.ego[b, PAST : PAST + size],
                traffic=_trimmed(self.traffic.seen[b], PAST + size),
                plans=Plans(time_us[b, :size], poses[b, :size], counts[b, :size]),
                failure=self.failures[b],
            )
            for b, size in enumerate(self.samples.tolist())
        ]


def _trimmed(traffic: Traffic, frames: int) -> Traffic:
    boxes, lights = (traffic.frames[name][frames - 1, 1] for name in ("boxes", "lights"))
    return Traffic(traffic.frames[:frames], traffic.boxes[:boxes], traffic.lights[:lights], traffic.kinds)


@kernel
def _step(
    ego: np.ndarray,
    commands: np.ndarray,
    time_us: np.ndarray,
    step: int,
    active: np.ndarray,
    vehicles: list[Vehicle],
    plan_time_us: np.ndarray,
    poses: np.ndarray,
    counts: np.ndarray,
) -> np.ndarray:
    """Write each scenario's next state, or repeat this one if it has ended or is at fault. Gives the faults [B]."""
    faults = np.zeros(len(ego), np.int64)
    for b in range(len(ego)):
        state, following = ego[b, PAST + step], ego[b, PAST + step + 1]
        now_us, next_us, count = time_us[b, step], time_us[b, step + 1], counts[b]
        if active[b]:
            faults[b] = _fault(plan_time_us[b], poses[b], count, now_us)
        moves = active[b] and not faults[b] and next_us > now_us
        if moves:
            vehicle, given = vehicles[b], commands[b, step]
            given[0], given[1] = track(state, now_us, plan_time_us[b, :count], poses[b, :count], vehicle.wheelbase)
            arriving = delayed(commands[b], step, vehicle.delay, ego[b, PAST, AX])
            move(state, arriving, (next_us - now_us) * 1e-6, vehicle, following)
            faults[b] = SOUND if abs(following.sum() + given[0] + given[1]) < 1e30 else UNSOLVED
        if faults[b] or not moves:
            for column in range(STATE_SIZE):
                following[column] = state[column]
    return faults


@inner
def _fault(time_us: np.ndarray, poses: np.ndarray, count: int, now_us: int) -> int:
    if not 2 <= count <= len(time_us):
        return BAD_COUNT
    for j in range(count):
        if not np.isfinite(poses[j, 0] + poses[j, 1] + poses[j, 2]):
            return NOT_FINITE
        if j and time_us[j] <= time_us[j - 1]:
            return UNORDERED
    if not time_us[0] <= now_us <= time_us[count - 1]:
        return NOT_NOW
    return SOUND if STEP_US <= time_us[count - 1] - time_us[0] <= LONGEST_PLAN_US else BAD_SPAN
