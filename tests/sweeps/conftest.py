import pytest
from training.conftest import traffic
from training.roads import ingest_site


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    roles = ["train", "train", "val", "test"]
    return ingest_site(tmp_path_factory.mktemp("road"), [traffic(seed) for seed in range(4)], roles)
