import numpy as np
import pytest

from icdp.evaluation.statistics import estimate, paired_difference

TRIALS = 300


def draw(generator, drives, crash_rate=0.2):
    """Drives of very unequal length, each with its own crash rate. A scenario scores 0, or 0.9 on average."""
    drive = np.repeat(np.arange(drives), np.ceil(generator.lognormal(2.3, 0.8, drives)).astype(int))
    rates = generator.beta(4 * crash_rate, 4 * (1 - crash_rate), drives)
    return drive, (generator.random(len(drive)) > rates[drive]) * generator.uniform(0.8, 1, len(drive))


@pytest.mark.parametrize("drives", [10, 30, 90])
def test_the_interval_covers_the_truth_about_95_times_in_100(drives):
    generator = np.random.default_rng(drives)
    estimates = [estimate(scores, drive) for drive, scores in (draw(generator, drives) for _ in range(TRIALS))]
    assert 0.92 <= np.mean([own.low <= 0.72 <= own.high for own in estimates]) <= 0.985


def test_two_equal_planners_differ_beyond_noise_about_5_times_in_100():
    generator, alarms = np.random.default_rng(0), 0
    for _ in range(TRIALS):
        drive, shared = draw(generator, 30)
        luck = generator.beta(1, 9, (2, 30))[:, drive]
        first, second = (dict(enumerate(row)) for row in shared * (generator.random(luck.shape) > luck))
        alarms += paired_difference(first, second, dict(enumerate(drive))).excludes_zero
    assert 0.015 <= alarms / TRIALS <= 0.08


def test_pairing_finds_a_gap_that_the_separate_intervals_hide():
    drive, scores = draw(np.random.default_rng(1), 30)
    better, worse = dict(enumerate(scores)), dict(enumerate(0.95 * scores))
    assert estimate(scores, drive).low < 0.95 * scores.mean()
    assert paired_difference(better, worse, dict(enumerate(drive))).excludes_zero
    assert paired_difference(better, {}, {}) is None


def test_a_flawless_sample_is_not_certainty():
    assert estimate(np.ones(20), range(20)).low == pytest.approx(1 - 1.96 / 20)


def test_few_drives_give_a_caveat_or_no_interval():
    assert estimate([1, 0] * 50, ["a", "b", "c", "d"] * 25)[:3] == (0.5, None, None)
    assert "firm" in estimate([1, 0, 1, 0, 1], ["a", "b", "c", "d", "e"]).caveat
