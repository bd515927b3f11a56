"""Means with 95 % intervals. The scenarios of one drive are not independent, so whole drives are resampled."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

K = TypeVar("K", bound=Hashable)

FEWEST_DRIVES = 5  # with fewer there is no interval
ENOUGH_DRIVES = 10  # with fewer it is rough
RESAMPLES = 2000
NORMAL_QUANTILE = 1.96


class Estimate(NamedTuple):
    mean: float
    low: float | None  # None with too few drives
    high: float | None
    scenarios: int
    drives: int

    @property
    def caveat(self) -> str:
        """Why the interval is missing or rough; empty if it is neither."""
        drives = f"{self.drives} drive{'s' * (self.drives != 1)}"
        if self.low is None:
            return f"too few logs for an interval: the scenarios come from {drives}, and it takes {FEWEST_DRIVES}"
        rough = f"too few logs for a firm interval: the scenarios come from {drives}, and it takes {ENOUGH_DRIVES}"
        return rough if self.drives < ENOUGH_DRIVES else ""

    @property
    def excludes_zero(self) -> bool:
        """For a difference: whether it stands out from the noise."""
        return self.low is not None and self.high is not None and not self.low <= 0 <= self.high


def estimate(values: Sequence[float] | np.ndarray, drives: Sequence[str], least: float = 0.0) -> Estimate:
    """The mean of one or more values in [least, 1], with a symmetric bootstrap-t interval.

    The plain percentile interval is too narrow for the few dozen drives of unequal length that a split has.
    """
    group = np.unique(np.asarray(drives), return_inverse=True)[1]
    sums, sizes = np.bincount(group, values), np.bincount(group)
    mean = float(np.mean(values))
    if len(sums) < FEWEST_DRIVES:
        return Estimate(mean, None, None, len(values), len(sums))
    generator, ratios = np.random.default_rng(0), []
    for _ in range(RESAMPLES // 100):  # in slices, to bound the memory
        drawn = generator.integers(len(sums), size=(100, len(sums)))
        means, errors = _mean_and_error(sums[drawn], sizes[drawn])
        ratios.append(np.abs(means - mean) / errors)
    margin = float(max(np.quantile(ratios, 0.95), NORMAL_QUANTILE) * _mean_and_error(sums, sizes)[1])
    return Estimate(mean, max(mean - margin, least), min(mean + margin, 1.0), len(values), len(sums))


def paired_difference(first: Mapping[K, float], second: Mapping[K, float], drives: Mapping[K, str]) -> Estimate | None:
    """The mean of first − second over the scenarios that both have; None if there are none."""
    shared = [key for key in first if key in second]
    differences = [first[key] - second[key] for key in shared]
    return estimate(differences, [drives[key] for key in shared], least=-1.0) if shared else None


def _mean_and_error(sums: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Over the last axis of drives: the mean of their scenarios, and its jackknife standard error."""
    total, drives = sizes.sum(axis=-1, keepdims=True), sums.shape[-1]
    mean = sums.sum(axis=-1, keepdims=True) / total
    error = np.sqrt(np.square((sums - mean * sizes) / (total - sizes)).sum(axis=-1) * (drives - 1) / drives)
    # A sample in which nothing went wrong is not certainty: one scenario more could have.
    return mean[..., 0], np.maximum(error, 1 / total[..., 0])
