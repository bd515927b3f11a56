"""nuPlan's six comfort signals and their bounds."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from icdp.scene.kernels import inner, kernel
from icdp.scene.log import AX, AY, HEADING, YAW_ACCELERATION, YAW_RATE

SIGNALS = (
    "longitudinal acceleration",
    "lateral acceleration",
    "longitudinal jerk",
    "jerk",
    "yaw rate",
    "yaw acceleration",
)
LOWER_BOUNDS = (-4.05, -4.89, -4.13, -8.37, -0.95, -1.93)
UPPER_BOUNDS = (2.40, 4.89, 4.13, 8.37, 0.95, 1.93)
"""A signal is comfortable strictly between them."""


class Filters(NamedTuple):
    """Savitzky–Golay weights, each [n + 1, n]: for every sample of a window, and then for its middle."""

    acceleration: np.ndarray
    before_jerk: np.ndarray
    jerk: np.ndarray
    yaw_rate: np.ndarray
    yaw_acceleration: np.ndarray


@cache
def comfort_filters(samples: int, acceleration_window: int = 8, jerk_window: int = 15) -> Filters:
    shapes = (acceleration_window, 2, 0), (8, 2, 0), (jerk_window, 2, 1), (5, 2, 1), (5, 3, 2)
    return Filters(*(_weights(min(window, samples), degree, derivative) for window, degree, derivative in shapes))


@cache
def _weights(window: int, degree: int, derivative: int) -> np.ndarray:
    polynomial = np.polynomial.polynomial
    offsets = np.arange(window) - (window - 1) / 2
    coefficients = polynomial.polyder(np.linalg.pinv(polynomial.polyvander(offsets, degree)), derivative)
    return np.ascontiguousarray(polynomial.polyval(np.append(offsets, 0), coefficients).T)


@inner
def _filter(values: np.ndarray, weights: np.ndarray, scale: float, out: np.ndarray) -> None:
    """As SciPy's filter does, this reads an even window half a sample late. nuPlan rounds to 8 decimals."""
    size, window = len(values), weights.shape[1]
    for k in range(size):
        start = 0 if k < window // 2 else size - window
        row = k - start
        if window // 2 <= k < size - window // 2:
            start, row = k - (window - 1) // 2, window
        total = 0.0
        for j in range(window):
            total += weights[row, j] * values[start + j]
        out[k] = np.rint(total * scale * 1e8) / 1e8


@kernel
def comfort_signals(states: np.ndarray, step_s: float, ahead_m: float, filters: Filters) -> np.ndarray:
    """[6, S], for a point `ahead_m` in front of the rear axle."""
    signals, work = np.empty((6, len(states))), np.empty((5, len(states)))
    longitudinal, lateral, magnitude, heading, smooth = work[0], work[1], work[2], work[3], work[4]
    turns = 0.0
    for k in range(len(states)):
        # nuPlan adds both terms of the turn to x, with these signs, and none to y.
        longitudinal[k] = states[k, AX] + ahead_m * (states[k, YAW_RATE] ** 2 + states[k, YAW_ACCELERATION])
        lateral[k], magnitude[k] = states[k, AY], math.sqrt(states[k, AX] ** 2 + states[k, AY] ** 2)
        turns += np.rint((states[k, HEADING] - states[max(k - 1, 0), HEADING]) / math.tau)
        heading[k] = states[k, HEADING] - math.tau * turns
    _filter(longitudinal, filters.acceleration, 1.0, signals[0])
    _filter(lateral, filters.acceleration, 1.0, signals[1])
    _filter(longitudinal, filters.before_jerk, 1.0, smooth)
    _filter(smooth, filters.jerk, 1 / step_s, signals[2])
    _filter(magnitude, filters.before_jerk, 1.0, smooth)
    _filter(smooth, filters.jerk, 1 / step_s, signals[3])
    _filter(heading, filters.yaw_rate, 1 / step_s, signals[4])
    _filter(heading, filters.yaw_acceleration, 1 / step_s**2, signals[5])
    return signals


@inner
def first_breach(signals: np.ndarray, signal: int) -> int:
    """The first sample at which one of the signals [6, S] is out of bounds, or −1."""
    for k in range(signals.shape[1]):
        if not LOWER_BOUNDS[signal] < signals[signal, k] < UPPER_BOUNDS[signal]:
            return k
    return -1
