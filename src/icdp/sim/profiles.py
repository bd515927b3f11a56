"""Least-squares profiles of speed and curvature along poses 0.1 s apart, which the controller follows.

nuPlan solves dense systems for the profiles' rates. Solving for the profiles themselves has the same minimum, and
makes the systems banded.
"""

import math

import numpy as np

from icdp.scene.geometry import wrap
from icdp.scene.kernels import inner
from icdp.scene.traffic import STEP_S

JERK_PENALTY = 1e-4
CURVATURE_RATE_PENALTY = 1e-2
INITIAL_CURVATURE_PENALTY = 1e-10


@inner
def penalise(bands: np.ndarray, i: int, a: float, b: float, c: float) -> None:
    """Add the cost of `a·v[i] + b·v[i + 1] + c·v[i + 2]` to normal equations held as their diagonals [M, 3]."""
    weight = JERK_PENALTY / STEP_S**4
    bands[i, 0] += weight * a * a
    bands[i, 1] += weight * a * b
    bands[i, 2] += weight * a * c
    bands[i + 1, 0] += weight * b * b
    bands[i + 1, 1] += weight * b * c
    bands[i + 2, 0] += weight * c * c


@inner
def factorise(bands: np.ndarray) -> None:
    """Replace a penalty by the L D Lᵀ factors of the identity plus it: 1 / D, and the two diagonals of L."""
    for i in range(len(bands)):
        inverse, first, second = 1 / (1 + bands[i, 0]), bands[i, 1], bands[i, 2]
        bands[i, 0], bands[i, 1], bands[i, 2] = inverse, first * inverse, second * inverse
        if i + 1 < len(bands):
            bands[i + 1, 0] -= first * first * inverse
            bands[i + 1, 1] -= first * second * inverse
        if i + 2 < len(bands):
            bands[i + 2, 0] -= second * second * inverse


@inner
def jerk_factors(bands: np.ndarray) -> None:
    """Fill `bands` [M, 3] with the factors of nuPlan's speed fit, which depend on M alone."""
    bands[:] = 0.0
    for i in range(len(bands) - 2):
        penalise(bands, i, 1.0, -2.0, 1.0)
    factorise(bands)


@inner
def fit_speeds(poses: np.ndarray, factors: np.ndarray, speeds: np.ndarray) -> None:
    """Write the signed speeds [M] along poses [M + 1, 3]."""
    last = before_last = 0.0
    for i in range(len(speeds)):
        dx, dy, heading = poses[i + 1, 0] - poses[i, 0], poses[i + 1, 1] - poses[i, 1], poses[i, 2]
        value = (dx * math.cos(heading) + dy * math.sin(heading)) / STEP_S
        value -= factors[max(i - 1, 0), 1] * last + factors[max(i - 2, 0), 2] * before_last
        speeds[i], last, before_last = value, value, last
    last = before_last = 0.0
    for i in range(len(speeds) - 1, -1, -1):
        value = speeds[i] * factors[i, 0] - factors[i, 1] * last - factors[i, 2] * before_last
        speeds[i], last, before_last = value, value, last


@inner
def fit_curvatures(poses: np.ndarray, speeds: np.ndarray, curvatures: np.ndarray, pivots: np.ndarray) -> None:
    """Write the curvatures [M]. `pivots` [M] is scratch.

    The elimination carries what each pivot has beyond the coupling. So nothing cancels at a standstill, where that
    excess is only INITIAL_CURVATURE_PENALTY.
    """
    coupling, last = CURVATURE_RATE_PENALTY / STEP_S**2, len(speeds) - 1
    excess, load = INITIAL_CURVATURE_PENALTY, 0.0
    for i in range(last + 1):
        distance = speeds[i] * STEP_S
        excess += distance * distance
        load += distance * wrap(poses[i + 1, 2] - poses[i, 2])
        pivots[i] = 1 / (excess + coupling if i < last else excess)
        curvatures[i] = load * pivots[i]
        excess, load = coupling * excess * pivots[i], coupling * curvatures[i]
    for i in range(last - 1, -1, -1):
        curvatures[i] += coupling * pivots[i] * curvatures[i + 1]
