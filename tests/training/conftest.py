import numpy as np
import pytest
from training.roads import drive, ingest_site


def traffic(seed):
    """Two cars in each lane, each with its own changing speed."""
    random, time = np.random.default_rng(seed), np.arange(170) / 10
    speeds = [random.uniform(6, 8) + np.sin(time / 2 + random.uniform(0, 6)) for _ in range(4)]
    return [drive(10 + 45 * (car // 2) + np.cumsum(speed) / 10, 3.5 * (car % 2)) for car, speed in enumerate(speeds)]


@pytest.fixture(scope="session")
def road_store(tmp_path_factory):
    roles = ["train"] * 6 + ["val", "test"]
    return ingest_site(tmp_path_factory.mktemp("road"), [traffic(seed) for seed in range(8)], roles)
