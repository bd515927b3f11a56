"""Cutting a chunk from a logged drive: perturbing its start, and projecting it on the planner's basis."""

import math
from typing import NamedTuple

import numpy as np

from icdp.features.frame import make_pose, point_to_ego
from icdp.scene.geometry import rotate, wrap
from icdp.scene.kernels import inner, kernel
from icdp.scene.log import HEADING, VX, X, Y
from icdp.scene.traffic import STEP_S

FULL_EFFECT_M_S = 4.0  # slower vehicles cannot steer back in time, so they are perturbed less


class Perturbation(NamedTuple):
    """Moving the ego off its logged state. These samples teach the actor to recover, and the critic its value."""

    perturbed_share: float = 0.5
    perturb_sideways_m: float = 0.75  # these three are the half ranges of uniform noise
    perturb_heading_rad: float = 0.15
    perturb_speed_m_s: float = 1.0
    rejoin_s: float = 2.0


@kernel
def logged_path(states: np.ndarray, row: int, stride: int, horizon: int) -> np.ndarray:
    """World poses [H + 1, 3] from a row of `states` on, with the heading unwrapped."""
    path = np.empty((horizon + 1, 3))
    for step in range(horizon + 1):
        state = states[row + step * stride]
        path[step, 0], path[step, 1] = state[X], state[Y]
        path[step, 2] = path[step - 1, 2] + wrap(state[HEADING] - path[step - 1, 2]) if step else state[HEADING]
    return path


@kernel
def perturb(path: np.ndarray, state: np.ndarray, draw: np.ndarray, settings: Perturbation) -> None:
    """Move the state by `draw` (three numbers in ±1) times the ranges, and bend the path back to the log.

    The bend is an offset from the logged path that dies away as a quintic, so a draw of zero changes nothing.
    """
    steps = min(round(settings.rejoin_s / STEP_S), len(path) - 1)
    arc, slowest = np.zeros(steps + 1), max(state[VX], 0.0)
    for step in range(1, steps + 1):
        length = math.hypot(path[step, 0] - path[step - 1, 0], path[step, 1] - path[step - 1, 1])
        arc[step], slowest = arc[step - 1] + length, min(slowest, length / STEP_S)
    duration, distance = steps * STEP_S, max(arc[steps], 1e-6)
    effect = min(distance / duration / FULL_EFFECT_M_S, 1.0)
    sideways = draw[0] * settings.perturb_sideways_m * effect**2  # which bounds the curvature of the way back
    slope = math.tan(draw[1] * settings.perturb_heading_rad * effect)
    speed = draw[2] * min(settings.perturb_speed_m_s * effect, slowest)  # so that rejoining never reverses
    for step in range(steps):
        ahead = speed * duration * _fade(0.0, 1.0, step / steps)[0]
        left, turn = _fade(sideways, slope * distance, min(max((arc[step] + ahead) / distance, 0.0), 1.0))
        bend = (path[step + 1, 2] - path[step, 2]) / max(arc[step + 1] - arc[step], 0.1) * ahead
        dx, dy = rotate(ahead, left, math.cos(path[step, 2] + bend / 2), math.sin(path[step, 2] + bend / 2))
        path[step, 0] += dx
        path[step, 1] += dy
        path[step, 2] += bend + math.atan(turn / distance)
    state[X], state[Y], state[HEADING] = path[0, 0], path[0, 1], path[0, 2]
    state[VX] += speed


@inner
def _fade(value: float, slope: float, u: float) -> tuple[float, float]:
    """The quintic with this value and slope at 0 that is flat and zero at 1, and its slope, at u."""
    rest = 1 - u
    return (
        rest**3 * (value * (1 + 3 * u + 6 * u * u) + slope * u * (1 + 3 * u)),
        rest**2 * (slope * (1 + 2 * u - 15 * u * u) - 30 * value * u * u),
    )


@kernel
def project_path(path: np.ndarray, basis: np.ndarray, chunk: np.ndarray) -> None:
    """Write the path to `chunk` [H, 3] in its first pose's frame, as projected on the basis, and make it match.

    Otherwise the classifiers could tell logs from candidates by their jitter alone.
    """
    pose, coefficients = make_pose(path[0, 0], path[0, 1], path[0, 2]), np.zeros((basis.shape[1], 3))
    for step in range(len(basis)):
        x, y = point_to_ego(pose, path[step + 1, 0], path[step + 1, 1])
        for n in range(basis.shape[1]):
            for channel, value in enumerate((x, y, path[step + 1, 2] - path[0, 2])):
                coefficients[n, channel] += basis[step, n] * value
    for step in range(len(basis)):
        for channel in range(3):
            total = 0.0
            for n in range(basis.shape[1]):
                total += basis[step, n] * coefficients[n, channel]
            chunk[step, channel] = total
    follow_chunk(chunk, path)


@inner
def follow_chunk(chunk: np.ndarray, path: np.ndarray) -> None:
    """Overwrite the path, after its first pose, with a chunk given in that pose's frame."""
    cos, sin = math.cos(path[0, 2]), math.sin(path[0, 2])
    for step in range(len(chunk)):
        dx, dy = rotate(np.float64(chunk[step, 0]), np.float64(chunk[step, 1]), cos, sin)
        path[step + 1, 0], path[step + 1, 1] = path[0, 0] + dx, path[0, 1] + dy
        path[step + 1, 2] = path[0, 2] + chunk[step, 2]
