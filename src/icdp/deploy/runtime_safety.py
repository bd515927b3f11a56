"""Whether the vehicle can drive a plan, and the controlled stop for when it cannot."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from icdp.deploy.driver import Plan
from icdp.deploy.runtime_inputs import Ego
from icdp.errors import IcdpError
from icdp.scene.geometry import measured_line, project
from icdp.scene.traffic import STEP_S, STEP_US
from icdp.scene.vehicle import Vehicle
from icdp.sim.controller import GRAVITY

STOP_M_S2 = 3.0  # firm, but within nuPlan's bound on comfort
SHORTEST_STOP_S = 3.2
SPAN_S, CHECKED_S = 0.5, 2.0  # a plan is judged span by span, so that jitter between its poses does not count
# Stopping has its own risks, so a plan may pass each limit by this much; the vehicle then falls a little behind it.
SPEED_SLACK_M_S, TURN_SLACK_RAD, GRIP_SLACK_M_S2, SLIP_M_S = 1.0, 0.1, 1.0, 2.0
FARTHEST_START_M = 5.0
STRAIGHT_ON_M = 1000.0


@dataclass(frozen=True)
class Trajectory:
    """A timed path of the rear axle in the map's frame."""

    time_us: np.ndarray  # [J] int64, increasing; the first is no later than the present
    poses: np.ndarray  # [J, 3] x, y, heading. A stop has none if the vehicle's own state was never known
    speeds: np.ndarray  # [J] signed
    stop: str = ""  # why this is a controlled stop, or nothing if it is the planner's plan

    def at(self, time_us: int) -> Ego:
        """The pose and speed at a time. Both ends are held."""
        x, y, heading = self.poses.T
        return Ego(*(float(np.interp(time_us, self.time_us, row)) for row in (x, y, np.unwrap(heading), self.speeds)))


def trajectory_of(plan: Plan) -> Trajectory:
    if (np.diff(plan.time_us) <= 0).any():
        raise IcdpError("undrivable plan: its times do not increase")
    velocity = np.gradient(plan.poses[:, :2], (plan.time_us - plan.time_us[0]) / 1e6, axis=0)
    return Trajectory(*plan, velocity[:, 0] * np.cos(plan.poses[:, 2]) + velocity[:, 1] * np.sin(plan.poses[:, 2]))


def hardest_braking(vehicle: Vehicle) -> float:
    return min(vehicle.braking_limit, _traction(vehicle))


def braking_asked(plan: Trajectory, now_us: int, speed: float) -> float:
    """The least steady braking that is never faster than the plan, from half a second on."""
    seconds = (plan.time_us - now_us) / 1e6
    later = seconds >= SPAN_S
    return float(np.max((abs(speed) - np.sign(speed) * plan.speeds[later]) / seconds[later], initial=0.0))


def faults_of(plan: Trajectory, now_us: int, ego: Ego, vehicle: Vehicle) -> Iterator[str]:
    """What in the plan's first two seconds is beyond the vehicle."""
    seconds = (plan.time_us - now_us) / 1e6
    if seconds[0] > 0 or seconds[-1] < 2 * SPAN_S:
        yield "it does not cover the next second"
        return
    times = np.arange(0, min(seconds[-1], CHECKED_S) + 1e-9, SPAN_S)
    x, y, heading = (np.interp(times, seconds, row) for row in (*plan.poses.T[:2], np.unwrap(plan.poses[:, 2])))
    if (gap := math.hypot(x[0] - ego.x, y[0] - ego.y)) > FARTHEST_START_M:
        yield f"it starts {gap:.1f} m from the vehicle"
    vx, vy, turns, middle = (
        np.diff(x) / SPAN_S,
        np.diff(y) / SPAN_S,
        np.abs(np.diff(heading)),
        (heading[1:] + heading[:-1]) / 2,
    )
    speeds, slips = vx * np.cos(middle) + vy * np.sin(middle), np.abs(vy * np.cos(middle) - vx * np.sin(middle))
    changes = np.diff(speeds, prepend=ego.speed) / SPAN_S
    slack, fastest = SPEED_SLACK_M_S / SPAN_S, max(vehicle.top_speed, ego.speed)
    tightest = np.abs(speeds) * SPAN_S * math.tan(vehicle.steering_limit) / vehicle.wheelbase
    for words, values, limit in (
        ("it brakes at {:.1f} m/s²", -changes, hardest_braking(vehicle) + slack),
        ("it accelerates at {:.1f} m/s²", changes, min(vehicle.acceleration_limit, _traction(vehicle)) + slack),
        ("it reaches {:.1f} m/s", speeds, fastest + 2 * SPEED_SLACK_M_S),
        ("it corners at {:.1f} m/s²", np.abs(speeds) * turns / SPAN_S, _traction(vehicle) + GRIP_SLACK_M_S2),
        ("it turns {:.2f} rad more than the steering allows", turns - tightest, TURN_SLACK_RAD),
        ("it slides sideways at {:.1f} m/s", slips, SLIP_M_S),
    ):
        if not values.max() <= limit:
            yield words.format(values.max())


def stopping_path(ego: Ego, last: Trajectory, onward: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Poses along the last trajectory if the vehicle is still on it, then along the lane, then straight on."""
    on_it = (np.hypot(*(last.poses[:, :2] - ego[:2]).T) < FARTHEST_START_M).any()
    poses = _forwards(last.poses) if on_it else np.array([ego[:3]])
    poses = _forwards(np.concatenate([poses, onward(poses[-1])]))
    return np.concatenate([_straight(poses[0], -STRAIGHT_ON_M), poses, _straight(poses[-1], STRAIGHT_ON_M)])


def controlled_stop(ego: Ego, now_us: int, path: np.ndarray, braking: float, reason: str) -> Trajectory:
    """Steady braking along a path from where the vehicle is on it, and then standing for at least a second."""
    lasts_s = abs(ego.speed) / braking
    steps = np.arange(math.ceil(max(lasts_s + 1, SHORTEST_STOP_S) / STEP_S) + 1)
    moving_s = np.minimum(steps * STEP_S, lasts_s)
    speeds = math.copysign(braking, ego.speed) * (lasts_s - moving_s)
    line = measured_line(path[:, :2])
    arcs = project(line, ego.x, ego.y) + (ego.speed + speeds) / 2 * moving_s
    poses = np.column_stack([np.interp(arcs, line[:, 2], row) for row in (*path.T[:2], np.unwrap(path[:, 2]))])
    return Trajectory(now_us + STEP_US * steps, poses, speeds, reason)


def _traction(vehicle: Vehicle) -> float:
    """A profile with no grip gets that of a dry road."""
    return GRAVITY * (vehicle.grip if math.isfinite(vehicle.grip) else 1.0)


def _forwards(poses: np.ndarray) -> np.ndarray:
    """Without the poses that stand still or go back."""
    steps = np.diff(poses[:, 0]) * np.cos(poses[:-1, 2]) + np.diff(poses[:, 1]) * np.sin(poses[:-1, 2])
    gains = np.diff(np.maximum.accumulate(np.concatenate([[0], np.cumsum(steps)])))
    return poses[np.concatenate([[True], gains > 1e-3])]


def _straight(pose: np.ndarray, distance: float) -> np.ndarray:
    return pose[None] + [distance * math.cos(pose[2]), distance * math.sin(pose[2]), 0]
