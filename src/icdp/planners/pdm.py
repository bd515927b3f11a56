"""PDM-Closed (Dauner et al., 2023): fifteen IDM proposals are simulated and scored, and the best is driven."""

from collections.abc import Sequence

import numpy as np

from icdp.planners.pdm_forecast import Forecast, forecast
from icdp.planners.pdm_proposals import PLAN_STEPS, ROLL, corridor_ahead, propose
from icdp.planners.pdm_route import current_segment, repaired, shortest_lanes
from icdp.planners.pdm_scoring import judge, roll_out, speed_factors
from icdp.planners.rails import path_along, path_through, route_mask, segments_of, stopping_path
from icdp.scene.log import AX, HEADING, VX, YAW_ACCELERATION, YAW_RATE, X, Y
from icdp.scene.traffic import STEP_S, STEP_US, Traffic
from icdp.sim.comfort import LOWER_BOUNDS, UPPER_BOUNDS
from icdp.sim.controller import SPEED_GAIN, STOPPING_SPEED
from icdp.sim.ego import ego_box, ego_speed
from icdp.sim.paths import arc_nearest
from icdp.sim.planner import BatchPlanner, Mission, Observations, Plans

OFFSETS_M = (0.0, -1.0, 1.0)  # to the left
SPEED_FRACTIONS = np.array([0.2, 0.4, 0.6, 0.8, 1.0])
DEFAULT_SPEED = 15.0
SCORED_STEPS = 40
EMERGENCY_STEPS, EMERGENCY_SPEED = 20, 5.0  # it brakes hard for a crash this soon, if it is no faster than this


class PdmClosedPlanner(BatchPlanner):
    def start(self, missions: Sequence[Mission]) -> None:
        self._missions = missions
        self._drivers: dict[int, PdmDriver] = {}

    def plan(self, observations: Observations) -> Plans:
        poses = np.zeros((len(self._missions), PLAN_STEPS + 1, 3))
        for b in np.flatnonzero(observations.active).tolist():
            state = observations.ego[b, -1]
            if b not in self._drivers:
                self._drivers[b] = PdmDriver(self._missions[b], state)
            poses[b] = self._drivers[b].plan(state, observations.traffic[b], observations.now)
        time_us = observations.time_us[:, None] + STEP_US * np.arange(PLAN_STEPS + 1)
        return Plans(time_us, poses, np.full(len(poses), PLAN_STEPS + 1))


class PdmDriver:
    """One scenario's paths, which are chosen from its first state, and the objects that it has come to ignore."""

    def __init__(self, mission: Mission, state: np.ndarray) -> None:
        self.map, self.vehicle = map, vehicle = mission.map, mission.vehicle
        logged = [block for block in mission.logged_route.tolist() if block >= 0]
        route = list(dict.fromkeys(repaired(map, logged, state) if logged else mission.route.tolist()))
        self.segments = segments_of(map, route)
        self.on_route = route_mask(map, self.segments)
        if (start := self._segment(state)) < 0:
            self.centre_path = stopping_path(state, vehicle)
        else:
            self.centre_path = path_along(map, shortest_lanes(map, route, self.on_route, start), trim=False)
        points, headings = self.centre_path[:, :2], self.centre_path[:, 3]
        left = np.column_stack([-np.sin(headings), np.cos(headings)])
        self._paths = [path_through(points + offset * left, headings, trim=False) for offset in OFFSETS_M]
        self._ignored = np.empty(0, np.int64)

    def forecast(self, state: np.ndarray, traffic: Traffic, now: int) -> Forecast:
        future = forecast(self.map, self.on_route, ego_box(state, self.vehicle), traffic, now, self._ignored)
        self._ignored = future.ignored
        return future

    def plan(self, state: np.ndarray, traffic: Traffic, now: int) -> np.ndarray:
        """Poses [PLAN_STEPS + 1, 3] from the present on. They are the proposal's own, not the simulated ones."""
        map, vehicle, future = self.map, self.vehicle, self.forecast(state, traffic, now)
        top_speed = self._speed_limit(state)
        rolls = np.zeros((len(OFFSETS_M), len(SPEED_FRACTIONS)), ROLL)
        rolls["target_speed"], rolls["speed"] = SPEED_FRACTIONS * top_speed, state[VX]
        proposals, corridors = np.empty((*rolls.shape, SCORED_STEPS + 1, 3)), []
        for path, own, poses in zip(self._paths, rolls, proposals, strict=True):
            own["arc"] = arc = arc_nearest(path, state[X], state[Y])
            corridors.append(corridor_ahead(path, arc, top_speed, vehicle.width))
            propose(map, vehicle, future, path, corridors[-1], own, 0, poses)

        drives = roll_out(state, proposals.reshape(rolls.size, -1, 3), vehicle, speed_factors(SCORED_STEPS))
        scores, crash_steps = judge(map, vehicle, self.on_route, self.centre_path, future.objects, drives)
        best = int(scores.argmax())
        if crash_steps[best] <= EMERGENCY_STEPS and ego_speed(state) <= EMERGENCY_SPEED:
            return _emergency_brake(state, vehicle.axle_to_centre)

        lane, pace = divmod(best, len(SPEED_FRACTIONS))
        plan = np.empty((1, PLAN_STEPS + 1, 3))
        plan[0, : SCORED_STEPS + 1] = proposals[lane, pace]
        propose(
            map, vehicle, future, self._paths[lane], corridors[lane], rolls[lane, pace : pace + 1], SCORED_STEPS, plan
        )
        return plan[0]

    def _segment(self, state: np.ndarray) -> int:
        return current_segment(self.map, self.segments, self.on_route, state, ego_box(state, self.vehicle))

    def _speed_limit(self, state: np.ndarray) -> float:
        segment = self._segment(state)
        limit = float(self.map.segments[segment]["speed_limit"]) if segment >= 0 else 0.0
        return limit if limit > 0 else DEFAULT_SPEED


def _emergency_brake(state: np.ndarray, axle_to_centre: float) -> np.ndarray:
    """A plan at a steady speed, mostly backwards, which is chosen for the braking that it draws from the tracker."""
    speed, bounds = state[VX], (LOWER_BOUNDS[0], UPPER_BOUNDS[0])
    if speed > STOPPING_SPEED:
        wanted = (speed + np.clip(-10 * speed, *bounds)) / SPEED_GAIN
    else:
        acceleration = state[AX] + axle_to_centre * (state[YAW_RATE] ** 2 + state[YAW_ACCELERATION])
        wanted = np.clip(-4 * speed - acceleration, *bounds)
    direction = np.array([np.cos(state[HEADING]), np.sin(state[HEADING]), 0])
    return state[:3] + np.outer(wanted * STEP_S * np.arange(PLAN_STEPS + 1), direction)
