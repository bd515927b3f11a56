"""Runs an icdp planner inside nuplan-devkit.

This file belongs to the devkit's Python 3.9 and imports nothing from icdp. The planner runs in a child process, under
icdp's own Python, and the two exchange lines of JSON.
"""

from __future__ import annotations

import json
import math
import os
import subprocess
import threading
from typing import Any

from nuplan.common.actor_state.ego_state import EgoState
from nuplan.common.actor_state.state_representation import StateSE2, StateVector2D, TimePoint
from nuplan.planning.simulation.observation.observation_type import DetectionsTracks
from nuplan.planning.simulation.planner.abstract_planner import AbstractPlanner
from nuplan.planning.simulation.trajectory.interpolated_trajectory import InterpolatedTrajectory

PROTOCOL = 1

# The devkit builds a planner for each scenario and pickles it afterwards, so the child is kept here instead.
_local = threading.local()


class IcdpPlanner(AbstractPlanner):
    def __init__(
        self, python: str, planner: str, store: str, seed: int = 0, device: str | None = None, refine: bool = False
    ) -> None:
        self._command = (python, "-m", "icdp.deploy.server", planner, store, *([device] if device else []))
        self._seed, self._refine = seed, refine
        self._mission: dict[str, Any] = {}

    def name(self) -> str:
        return "icdp-refined" if self._refine else "icdp"

    def observation_type(self) -> type:
        return DetectionsTracks

    def initialize(self, initialization: Any) -> None:
        goal = initialization.mission_goal
        self._mission = {
            "map_name": initialization.map_api.map_name,
            "route": list(initialization.route_roadblock_ids),
            "goal": None if goal is None else [goal.x, goal.y, goal.heading],
            "seed": self._seed,
            "refine": self._refine,
        }

    def compute_planner_trajectory(self, current_input: Any) -> InterpolatedTrajectory:
        moments = list(zip(current_input.history.ego_states, current_input.history.observations))  # noqa: B905
        car = moments[-1][0].car_footprint.vehicle_parameters
        first = current_input.iteration.index == 0
        if first:
            vehicle = [car.length, car.width, car.wheel_base, car.rear_axle_to_center]
            _ask(self._command, mission={**self._mission, "vehicle": vehicle})
        frames = [_frame(*moment) for moment in (moments if first else moments[-1:])]
        lights = current_input.traffic_light_data or ()
        frames[-1]["lights"] = [[int(light.lane_connector_id), light.status.value] for light in lights]
        plan = _ask(self._command, frames=frames)
        return InterpolatedTrajectory([_state(time, plan["poses"][j], car) for j, time in enumerate(plan["time_us"])])


def _frame(ego: EgoState, observation: DetectionsTracks) -> dict[str, Any]:
    axle, motion, objects = ego.rear_axle, ego.dynamic_car_state, list(observation.tracked_objects)
    velocity, acceleration = motion.rear_axle_velocity_2d, motion.rear_axle_acceleration_2d
    turning = [ego.tire_steering_angle, motion.angular_velocity, motion.angular_acceleration]
    state = [axle.x, axle.y, axle.heading, velocity.x, velocity.y, acceleration.x, acceleration.y, *turning]
    return {
        "time_us": int(ego.time_us),
        "ego": [float(value) for value in state],
        "tracks": [item.track_token for item in objects],
        "kinds": [item.tracked_object_type.value for item in objects],
        "boxes": [_box(item) for item in objects],
        "lights": [],
    }


def _box(item: Any) -> list[float]:
    velocity = [0.0 if math.isnan(value) else value for value in (item.velocity.x, item.velocity.y)]
    return [
        float(v)
        for v in (item.center.x, item.center.y, item.center.heading, item.box.length, item.box.width, *velocity)
    ]


def _state(time_us: int, pose: list[float], car: Any) -> EgoState:
    """The devkit's tracker reads only times and poses."""
    return EgoState.build_from_rear_axle(
        rear_axle_pose=StateSE2(*pose),
        rear_axle_velocity_2d=StateVector2D(0.0, 0.0),
        rear_axle_acceleration_2d=StateVector2D(0.0, 0.0),
        tire_steering_angle=0.0,
        time_point=TimePoint(time_us),
        vehicle_parameters=car,
    )


def _ask(command: tuple[str, ...], **request: Any) -> dict[str, Any]:
    child = _child(command)
    try:
        child.stdin.write(json.dumps({"protocol": PROTOCOL, **request}) + "\n")
        child.stdin.flush()
        line = child.stdout.readline()
    except BrokenPipeError:
        line = ""
    if not line:
        raise RuntimeError(f"{' '.join(command)} ended with status {child.wait()}; its messages are above")
    reply = json.loads(line)
    if "error" in reply:
        raise RuntimeError(f"icdp: {reply['error']}")
    return reply


def _child(command: tuple[str, ...]) -> Any:
    """One for each thread of each process. It ends when this process does, since its input then closes."""
    children, key = vars(_local), repr((os.getpid(), command))
    if key not in children or children[key].poll() is not None:
        environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONHOME")}
        pipe = subprocess.PIPE
        children[key] = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment)
    return children[key]
