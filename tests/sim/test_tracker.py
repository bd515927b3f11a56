import numpy as np
import pytest

from icdp.scene.log import AX, HEADING, STEERING, VX, YAW_ACCELERATION, YAW_RATE, X, Y
from icdp.scene.vehicle import PACIFICA
from icdp.sim.controller import move, track
from icdp.sim.profiles import fit_curvatures, fit_speeds, jerk_factors


def test_one_step_onto_a_circle_matches_the_devkit():
    time, now_us = 0.1 * np.arange(33), 1_620_000_000_000_000
    angle = (8 * time + time**2 / 2) / 50
    poses = np.column_stack([50 * np.sin(angle), 50 * (1 - np.cos(angle)), angle])
    state, following = np.zeros((2, 10))
    state[VX] = 8
    commands = track(state, now_us, now_us + 100_000 * np.arange(33), poses, PACIFICA.wheelbase)
    move(state, commands, 0.1, PACIFICA, following)
    assert commands == pytest.approx((0.954096239, 0.158512355), abs=1e-9)
    expected = [0.8, 0, 0, 8.031803208, 0.318032080, 0.010567490, 0.027477877, 0.274778772]
    assert following[[X, Y, HEADING, VX, AX, STEERING, YAW_RATE, YAW_ACCELERATION]] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("size", [1, 2, 3, 32, 80])
@pytest.mark.parametrize("pace", [1.0, 1e-4, 0.0])
def test_banded_fits_equal_dense_least_squares_down_to_a_standstill(size, pace):
    random = np.random.default_rng(size)
    poses = np.cumsum(random.normal([pace, 0, 0.01], [0.1 * pace, 0.1 * pace, 0.01], (size + 1, 3)), axis=0)
    factors, (speeds, curvatures, pivots) = np.empty((size, 3)), np.empty((3, size))
    jerk_factors(factors)
    fit_speeds(poses, factors, speeds)
    fit_curvatures(poses, speeds, curvatures, pivots)

    def fitted(model, penalty, values):
        targets = np.concatenate([values, np.zeros(len(penalty))])
        return from_rates @ np.linalg.lstsq(np.vstack([model, penalty]), targets)[0]

    from_rates = np.tri(size) * np.r_[1, np.full(size - 1, 0.1)]
    dx, dy, turns = np.diff(poses, axis=0).T
    gains = dx * np.cos(poses[:-1, 2]) + dy * np.sin(poses[:-1, 2])
    assert speeds == pytest.approx(fitted(0.1 * from_rates, 1e-2 * np.diff(np.eye(size)[1:], axis=0), gains), abs=1e-9)
    weights = np.diag(np.r_[1e-5, np.full(size - 1, 0.1)])
    assert curvatures == pytest.approx(fitted(0.1 * speeds[:, None] * from_rates, weights, turns), rel=1e-7, abs=1e-9)
