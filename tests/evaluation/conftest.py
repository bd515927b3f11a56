import pytest
from evaluation.straight_road import drive, write_store


@pytest.fixture(scope="session")
def road_store(tmp_path_factory):
    """Twelve drives. In the fourth, a car stands in the lane 30 m ahead of the ego's rear axle."""
    logs = [drive(f"log-{n:02}", n, stride=1 + n % 2, obstacle_x=50 if n == 3 else None) for n in range(12)]
    return write_store(tmp_path_factory.mktemp("road") / "store", logs)
