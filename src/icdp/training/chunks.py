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
DRAWS, FIRST_DRIFT = 5, 3  # for each perturbed transition: sideways, heading, speed, and the two of the drift


class Perturbation(NamedTuple):
    """Moving the ego off its logged state. These samples teach the actor to recover, and the critic its value."""

    perturbed_share: float = 0.5
    perturb_sideways_m: float = 0.75  # these three are the half ranges of uniform noise
    perturb_heading_rad: float = 0.15
    perturb_speed_m_s: float = 1.0
    rejoin_s: float = 2.0
    drift_m: float = 0.0  # after cloning, the ego also starts up to this far ahead of the human or behind
    drift_m_s: float = 0.0  # and up to this much faster or slower, even where the human stands
    drift_s: float = 3.0  # how long it takes to fall back into step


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
    """Move the state by `draw` (DRAWS numbers in ±1) times the ranges, and bend the path back to the log.

    Each offset from the logged path dies away as a quintic, so a draw of zero changes nothing.
    """
    logged, arc, steps = path.copy(), np.zeros(len(path)), min(round(settings.rejoin_s / STEP_S), len(path) - 1)
    for step in range(1, len(path)):
        arc[step] = arc[step - 1] + math.hypot(path[step, 0] - path[step - 1, 0], path[step, 1] - path[step - 1, 1])

    duration, speed_now = steps * STEP_S, max(state[VX], 0.0)
    faster = max(draw[2] * settings.perturb_speed_m_s * _effect(arc[steps] / duration), -speed_now)
    ahead, drift = draw[3] * settings.drift_m, max(draw[4] * settings.drift_m_s, -speed_now - faster)
    reached = arc.copy()
    for step in range(len(path)):
        reached[step] += _fade(0.0, faster * duration, step / steps)[0]
        reached[step] += _fade(ahead, drift * settings.drift_s, step * STEP_S / settings.drift_s)[0]
        reached[step] = max(reached[step], reached[max(step - 1, 0)])  # it waits for the human rather than reverse

    distance = max(reached[steps] - reached[0], 1e-6)
    effect = _effect(distance / duration)
    sideways = draw[0] * settings.perturb_sideways_m * effect**2  # which bounds the curvature of the way back
    slope = math.tan(draw[1] * settings.perturb_heading_rad * effect)
    for step in range(len(path)):
        before, after = _pose_at(logged, arc, arc[step]), _pose_at(logged, arc, reached[step])
        left, turn = _fade(sideways, slope * distance, (reached[step] - reached[0]) / distance)
        path[step, 0] += after[0] - before[0] - left * math.sin(after[2])
        path[step, 1] += after[1] - before[1] + left * math.cos(after[2])
        path[step, 2] += after[2] - before[2] + math.atan(turn / distance)
    state[X], state[Y], state[HEADING] = path[0, 0], path[0, 1], path[0, 2]
    state[VX] += faster + drift


@inner
def _effect(mean_speed: float) -> float:
    return min(mean_speed / FULL_EFFECT_M_S, 1.0)


@inner
def _pose_at(path: np.ndarray, arc: np.ndarray, distance: float) -> tuple[float, float, float]:
    """The pose this far along a path, which goes straight on beyond each end."""
    step = 0
    while step + 1 < len(arc) and arc[step + 1] <= distance:
        step += 1
    x, y, heading, rest = path[step, 0], path[step, 1], path[step, 2], distance - arc[step]
    if rest < 0 or step + 1 == len(arc):
        return x + rest * math.cos(heading), y + rest * math.sin(heading), heading
    share, onward = rest / (arc[step + 1] - arc[step]), path[step + 1]
    return x + share * (onward[0] - x), y + share * (onward[1] - y), heading + share * (onward[2] - heading)


@inner
def _fade(value: float, slope: float, u: float) -> tuple[float, float]:
    """The quintic with this value and slope at 0 that is flat and zero from 1 on, and its slope, at u."""
    rest = max(1 - u, 0.0)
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
