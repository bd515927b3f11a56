"""The two planners that others are measured against: replaying the log, and keeping straight on."""

from collections.abc import Sequence

import numpy as np

from icdp.scene.log import HEADING, VX
from icdp.scene.scenario import Scenario
from icdp.scene.traffic import STEP_S
from icdp.sim.planner import BatchPlanner, Mission, Observations, Plans, plans_from_now

LOG_POSES, LOG_SPACING = 17, 5  # as nuPlan's LogFuturePlanner: 8 s, with a pose at every fifth step
STRAIGHT_POSES = 32


class LogPlanner(BatchPlanner):
    """Follows the human. No other planner is handed the scenarios, which hold the future."""

    def __init__(self, scenarios: Sequence[Scenario]) -> None:
        self._scenarios = {(scenario.token, int(scenario.time_us[0])): scenario for scenario in scenarios}

    def start(self, missions: Sequence[Mission]) -> None:
        scenarios = [self._scenarios[mission.token, mission.start_time_us] for mission in missions]
        reach = max(scenario.samples for scenario in scenarios) + LOG_POSES * LOG_SPACING
        rows = [np.arange(0, len(scenario.logged_time_us), scenario.stride)[:reach] for scenario in scenarios]
        self._time_us = np.concatenate([s.logged_time_us[own] for s, own in zip(scenarios, rows, strict=True)])
        self._poses = np.concatenate([s.logged_poses[own] for s, own in zip(scenarios, rows, strict=True)])
        lengths = np.array([len(own) for own in rows])
        self._last = np.cumsum(lengths) - 1
        self._first = self._last - lengths + 1

    def plan(self, observations: Observations) -> Plans:
        # Where the track ends within half a second, the last plan that had two poses stands, as in nuPlan.
        first = np.clip(self._last - LOG_SPACING, self._first, self._first + observations.step)
        rows = np.minimum(first[:, None] + LOG_SPACING * np.arange(LOG_POSES), self._last[:, None])
        counts = np.minimum((self._last - first) // LOG_SPACING + 1, LOG_POSES)
        return Plans(self._time_us[rows], self._poses.take(rows, axis=0), counts)


class ConstantVelocityPlanner(BatchPlanner):
    """Keeps the present speed and heading."""

    def start(self, missions: Sequence[Mission]) -> None:
        pass

    def plan(self, observations: Observations) -> Plans:
        ego = observations.ego[:, -1]
        direction = np.column_stack([np.cos(ego[:, HEADING]), np.sin(ego[:, HEADING]), np.zeros(len(ego))])
        distance = STEP_S * np.arange(1, STRAIGHT_POSES + 1) * ego[:, VX, None]
        return plans_from_now(observations, ego[:, None, :3] + distance[..., None] * direction[:, None])
