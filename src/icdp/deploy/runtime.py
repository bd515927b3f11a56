"""A planner inside a vehicle's loop. It needs no torch, and where it cannot drive it stops and says why."""

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from icdp.deploy.driver import Driver, Frame, coasted
from icdp.deploy.map_file import load_map
from icdp.deploy.ring_road import RingRoad
from icdp.deploy.runtime_inputs import (
    Detection,
    Detections,
    Ego,
    Feed,
    carried_on,
    read_ego,
    read_lights,
    read_objects,
    whole_microseconds,
)
from icdp.deploy.runtime_route import Lanes, Route
from icdp.deploy.runtime_safety import (
    STOP_M_S2,
    Trajectory,
    braking_asked,
    controlled_stop,
    faults_of,
    hardest_braking,
    stopping_path,
    trajectory_of,
)
from icdp.errors import IcdpError
from icdp.planners.custom import Planner, batched
from icdp.planners.exported import ExportedPlanner
from icdp.planners.refine import RefinedPlanner
from icdp.scene.map import Map
from icdp.scene.vehicle import Vehicle
from icdp.scene.vehicle_file import mismatch, read_vehicle
from icdp.sim.planner import BatchPlanner

__all__ = ["Detection", "Ego", "Runtime", "Trajectory"]

LIGHTS_PATIENCE_S = 2.0
ARRIVAL_MARGIN_S = 1.0  # for the brakes to come on, and the tracker to catch up
NOWHERE = Trajectory(np.empty(0, np.int64), np.empty((0, 3)), np.empty(0))


class Runtime:
    """Feed it as messages come, from any thread. Call `plan`, about ten times a second, and `reroute` from one."""

    _lanes: Lanes
    _planned_us: int | None  # when the driver last saw a frame

    def __init__(
        self,
        planner: Path | str | BatchPlanner | Planner,
        map: Path | str | Map,
        route: Sequence[int | str],
        vehicle: Path | str | Vehicle | None = None,
        *,
        refine: bool = False,
        patience_s: float = 0.35,
        seed: int = 0,
    ) -> None:
        """`planner` is an exported file or an object, and `map` from `save_map`. `route` names lanes in driving order.

        An ego state or objects older than `patience_s` are stale. This takes seconds, so that no plan has to.
        """
        if not 0 < patience_s <= LIGHTS_PATIENCE_S:
            raise IcdpError(f"patience_s is {patience_s}; give seconds above 0 and up to {LIGHTS_PATIENCE_S:g}")
        self._planner = ExportedPlanner(planner) if isinstance(planner, Path | str) else batched(planner)
        self.vehicle = _choose_vehicle(vehicle, getattr(self._planner, "vehicle", None))
        self._planner = RefinedPlanner(self._planner) if refine else self._planner
        self._patience_s, self._seed = patience_s, seed
        self._rehearse()
        self._begin(map, route)

    def reroute(self, route: Sequence[int | str], map: Path | str | Map | None = None) -> None:
        """Take another route, on another map if one is given. If either is refused, the old ones stay."""
        lanes = self._lanes if map is None else Lanes(load_map(map) if isinstance(map, Path | str) else map)
        self._route, self._arriving = Route(lanes, route), False
        if map is not None:
            self._lanes, self._planned_us = lanes, None

    def feed_ego(self, time_us: int, ego: Ego) -> None:
        self._ego.put(time_us, lambda: read_ego(ego))

    def feed_objects(self, time_us: int, objects: Iterable[Detection | Sequence[Any]]) -> None:
        """All that is seen at that time. Feed an empty list when the road is clear."""
        self._objects.put(time_us, lambda: read_objects(objects))

    def feed_lights(self, time_us: int, lights: Mapping[int | str, str]) -> None:
        """The state of the light that controls the way into each lane. Once begun, this too must keep coming."""
        self._lights.put(time_us, lambda: read_lights(lights))
        self._has_lights = True

    def plan(self, now_us: int) -> Trajectory:
        """The plan from now on, or a controlled stop. Nothing that was fed can make it raise."""
        now_us, ego = whole_microseconds(now_us), None
        try:
            ego = carried_on(*self._ego.get(now_us), self.vehicle.wheelbase)
            self._last = self._drive(now_us, ego)
        except Exception as error:
            cause = (
                str(error) if isinstance(error, IcdpError) else f"the planner raised {type(error).__name__}: {error}"
            )
            self._last = self._stop(now_us, ego, cause)
        return self._last

    def _drive(self, now_us: int, ego: Ego) -> Trajectory:
        frame = self._frame(now_us, ego)
        if self._planned_us is None or now_us < self._planned_us:  # a new map, or a clock set back: forget the past
            self._driver = Driver(self._planner, self._lanes.map, [], self.vehicle, seed=self._seed)
            self._route.hand_over_again()
        if now_us != self._planned_us:
            self._driver.observe(frame)
        self._planned_us = now_us
        if (blocks := self._route.advance(ego)) is not None:
            self._driver.reroute(blocks)
        plan = trajectory_of(self._driver.plan())
        self._braking = braking_asked(plan, now_us, ego.speed)
        if fault := next(faults_of(plan, now_us, ego, self.vehicle), None):
            raise IcdpError(f"undrivable plan: {fault}")
        self._last = plan
        self._arriving |= self._route.remaining_m < self._stopping_room(ego.speed)
        if self._arriving:
            raise IcdpError(f"end of the route: {self._route.remaining_m:.0f} m are left")
        return plan

    def _frame(self, now_us: int, ego: Ego) -> Frame:
        (tracks, kinds, boxes), age_s = self._objects.get(now_us)
        lights = self._lights.get(now_us)[0] if self._has_lights else {}
        yaw_rate = ego.speed * math.tan(ego.steering) / self.vehicle.wheelbase
        return Frame(
            time_us=now_us,
            ego=[ego.x, ego.y, ego.heading, ego.speed, 0.0, ego.acceleration, 0.0, ego.steering, yaw_rate],
            tracks=tracks,
            kinds=kinds,
            boxes=coasted(boxes, age_s),
            lights=[(self._lanes.entry(lane), state) for lane, state in lights.items()],
        )

    def _stopping_room(self, speed: float) -> float:
        braking, speed = min(STOP_M_S2, hardest_braking(self.vehicle)), max(speed, 0.0)
        return self.vehicle.length + speed * (ARRIVAL_MARGIN_S + self.vehicle.delay) + speed**2 / (2 * braking)

    def _stop(self, now_us: int, ego: Ego | None, reason: str) -> Trajectory:
        """It brakes no less than the planner last wanted to. With no ego state, the last trajectory stands in."""
        if ego is None:
            if not len(self._last.poses):
                return replace(NOWHERE, stop=reason)
            ego = self._last.at(now_us)
        braking = min(max(STOP_M_S2, self._braking), hardest_braking(self.vehicle))
        return controlled_stop(ego, now_us, stopping_path(ego, self._last, self._route.onward), braking, reason)

    def _begin(self, map: Path | str | Map, route: Sequence[int | str]) -> None:
        self._ego: Feed[Ego] = Feed("ego state", self._patience_s)
        self._objects: Feed[Detections] = Feed("objects", self._patience_s)
        self._lights: Feed[dict[int | str, int]] = Feed("lights", LIGHTS_PATIENCE_S)
        self._has_lights, self._braking = False, 0.0
        self._last = NOWHERE
        self.reroute(route, map)

    def _rehearse(self) -> None:
        """Drive a step and stop on a made-up road, so that every kernel is compiled and loaded."""
        road = RingRoad(lanes=2, objects=0)
        time_us, ego, objects, _ = road.messages(0)
        self._begin(road.map, road.route())
        self.feed_ego(time_us, ego)
        self.feed_objects(time_us, objects)
        self.plan(time_us)
        self._stop(time_us, ego, "a rehearsal")


def _choose_vehicle(profile: Path | str | Vehicle | None, trained: Vehicle | None) -> Vehicle:
    vehicle = read_vehicle(profile) if profile else trained
    if vehicle is None:
        raise IcdpError("this planner was not trained for one vehicle; give `vehicle` a name or a TOML profile")
    if trained and (warning := mismatch(trained, vehicle)):
        warnings.warn(warning, stacklevel=3)
    return vehicle
