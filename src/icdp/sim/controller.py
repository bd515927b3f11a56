"""nuPlan's two-stage controller: a one-step LQR tracker, and a kinematic bicycle that lags behind its commands.

A vehicle's profile may add limits, a delay and finite grip. With none of them, every figure is nuPlan's to the bit.
"""

import math

import numpy as np

from icdp.scene.geometry import wrap
from icdp.scene.kernels import inner, kernel
from icdp.scene.log import AX, AY, HEADING, STEERING, VX, VY, YAW_ACCELERATION, YAW_RATE, X, Y
from icdp.scene.traffic import STEP_S, STEP_US
from icdp.scene.vehicle import Vehicle
from icdp.sim.profiles import fit_curvatures, fit_speeds, jerk_factors

HORIZON = 10  # steps
SPEED_GAIN = 10 / 11  # the LQR's, for costs of 10 on speed and 1 on acceleration
HEADING_COST = 10.0  # against 1 on the lateral offset and 1 on the steering rate
STOPPING_SPEED, STOPPING_GAIN = 0.2, 0.5
GRAVITY = 9.81

Pose = tuple[float, float, float]


@kernel
def track(
    state: np.ndarray, now_us: int, time_us: np.ndarray, poses: np.ndarray, wheelbase: float
) -> tuple[float, float]:
    """The acceleration and steering rate that follow a plan, which spans the present and at least one step."""
    count = (time_us[-1] - time_us[0]) // STEP_US
    grid, factors, work = np.empty((count + 1, 3)), np.empty((count, 3)), np.empty((3, count))
    speeds, curvatures, ahead = work[0], work[1], np.empty(HORIZON)
    row = 0
    for i in range(count + 1):
        row, (grid[i, 0], grid[i, 1], grid[i, 2]) = _pose_at(time_us, poses, time_us[0] + i * STEP_US, row)
    jerk_factors(factors)
    fit_speeds(grid, factors, speeds)
    fit_curvatures(grid, speeds, curvatures, work[2])
    for j in range(HORIZON):
        ahead[j] = _profile_at(curvatures, time_us[0], now_us * 1e-6 + j * STEP_S)
    speed = _profile_at(speeds, time_us[0], now_us * 1e-6 + HORIZON * STEP_S)
    return command(state, _pose_at(time_us, poses, now_us, 0)[1], speed, ahead, wheelbase)


@inner
def _pose_at(time_us: np.ndarray, poses: np.ndarray, at_us: int, row: int) -> tuple[int, Pose]:
    """The row before a time, searching on from `row`, and the pose at that time."""
    while time_us[row + 1] < at_us:
        row += 1
    fraction = (at_us - time_us[row]) / (time_us[row + 1] - time_us[row])
    x = poses[row, 0] + fraction * (poses[row + 1, 0] - poses[row, 0])
    y = poses[row, 1] + fraction * (poses[row + 1, 1] - poses[row, 1])
    return row, (x, y, poses[row, 2] + fraction * wrap(poses[row + 1, 2] - poses[row, 2]))


@inner
def _profile_at(profile: np.ndarray, start_us: int, time_s: float) -> float:
    """Interpolate in seconds since 1970, which float64 resolves to 2e-7: nuPlan's commands carry that rounding."""
    i = max(int((time_s - start_us / 1e6) / STEP_S) - 1, 0)
    while (start_us + (i + 1) * STEP_US) / 1e6 <= time_s:
        i += 1
    if i >= len(profile) - 1:
        return profile[-1]
    before, after = (start_us + i * STEP_US) / 1e6, (start_us + (i + 1) * STEP_US) / 1e6
    return profile[i] + max(time_s - before, 0.0) / (after - before) * (profile[i + 1] - profile[i])


@inner
def command(
    state: np.ndarray, pose: Pose, speed: float, curvatures: np.ndarray, wheelbase: float
) -> tuple[float, float]:
    """The LQR step, given the plan's pose now, its speed at the horizon and its curvatures [HORIZON] up to there."""
    if speed <= STOPPING_SPEED and state[VX] <= STOPPING_SPEED:
        return STOPPING_GAIN * (speed - state[VX]), 0.0
    acceleration = SPEED_GAIN * (speed - state[VX])
    offset = (state[Y] - pose[1]) * math.cos(pose[2]) - (state[X] - pose[0]) * math.sin(pose[2])
    heading = wrap(state[HEADING] - pose[2])
    offset_gain = heading_gain = 0.0  # what a unit steering rate adds to each error by the horizon
    for j in range(HORIZON):
        distance = (state[VX] + j * STEP_S * acceleration) * STEP_S
        offset += distance * heading
        heading += distance * (state[STEERING] / wheelbase - curvatures[j])
        offset_gain += distance * heading_gain
        heading_gain += distance * (j * STEP_S / wheelbase)
    error = offset_gain * offset + HEADING_COST * heading_gain * wrap(heading)
    return acceleration, -error / (offset_gain**2 + HEADING_COST * heading_gain**2 + 1)


@inner
def delayed(commands: np.ndarray, step: int, delay: float, first_acceleration: float) -> tuple[float, float]:
    """The mean of what reaches the actuators during a step, from the commands [steps, 2] given so far."""
    if delay == 0:
        return commands[step, 0], commands[step, 1]
    acceleration = steering_rate = 0.0
    whole = int(delay / STEP_S)
    for row, share in ((step - whole, whole + 1 - delay / STEP_S), (step - whole - 1, delay / STEP_S - whole)):
        acceleration += share * (commands[row, 0] if row >= 0 else first_acceleration)
        steering_rate += share * (commands[row, 1] if row >= 0 else 0.0)
    return acceleration, steering_rate


@inner
def move(state: np.ndarray, commands: tuple[float, float], seconds: float, vehicle: Vehicle, out: np.ndarray) -> None:
    """One explicit Euler step of the bicycle, from `state` to `out`."""
    acceleration = _acceleration(state, commands[0], seconds, vehicle)
    yaw_rate = state[VX] * math.tan(state[STEERING]) / vehicle.wheelbase
    # Past the tyres' limit the vehicle runs wide and brakes late, but it never skids round.
    demand = math.sqrt(acceleration**2 + (state[VX] * yaw_rate) ** 2)
    held = vehicle.grip * GRAVITY / demand if demand > vehicle.grip * GRAVITY else 1.0
    out[X] = state[X] + state[VX] * math.cos(state[HEADING]) * seconds
    out[Y] = state[Y] + state[VX] * math.sin(state[HEADING]) * seconds
    out[HEADING] = wrap(state[HEADING] + held * yaw_rate * seconds)
    out[AX] = held * acceleration
    out[VX] = state[VX] + out[AX] * seconds
    out[VY] = out[AY] = 0.0
    steering_rate = _within(commands[1] * seconds / (seconds + vehicle.steering_lag), vehicle.steering_rate_limit)
    out[STEERING] = _within(state[STEERING] + steering_rate * seconds, vehicle.steering_limit)
    out[YAW_RATE] = held * out[VX] * math.tan(out[STEERING]) / vehicle.wheelbase
    out[YAW_ACCELERATION] = (out[YAW_RATE] - state[YAW_RATE]) / seconds


@inner
def _acceleration(state: np.ndarray, wanted: float, seconds: float, vehicle: Vehicle) -> float:
    """Near the top speed, a governor eases off; a vehicle that starts above it slows down to it."""
    most = min(vehicle.acceleration_limit, SPEED_GAIN * (vehicle.top_speed - state[VX]))
    wanted = most if wanted > most else wanted
    wanted = -vehicle.braking_limit if wanted < -vehicle.braking_limit else wanted
    acceleration = state[AX] + (wanted - state[AX]) * seconds / (seconds + vehicle.acceleration_lag)
    room = max(vehicle.top_speed - state[VX], 0.0)
    return room / seconds if acceleration * seconds > room else acceleration


@inner
def _within(value: float, limit: float) -> float:
    """A NaN stays one, so that it is noticed."""
    return math.copysign(limit, value) if abs(value) > limit else value
