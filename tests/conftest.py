import lzma
import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("ICDP_QUIET", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")  # tests run side by side, one on each core
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def samples():
    """The folder of sample data, whose licences keep it out of the project."""
    folder = os.environ.get("ICDP_TEST_DATA")
    if folder and Path(folder).is_dir():
        return Path(folder)
    reason = "set ICDP_TEST_DATA to the folder of sample logs"
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def unpack(archives, folder):
    for archive in archives:
        (folder / archive.stem).write_bytes(lzma.decompress(archive.read_bytes()))
    return folder


@pytest.fixture(scope="session")
def reference(samples):
    """nuPlan-format inputs with the official devkit's results on them."""
    return samples / "devkit-reference"


@pytest.fixture(scope="session")
def reference_logs(reference, tmp_path_factory):
    return unpack(reference.glob("inputs/nuplan-v1.1/splits/mini/*.xz"), tmp_path_factory.mktemp("reference-logs"))


@pytest.fixture(scope="session")
def real_nuplan_logs(samples, tmp_path_factory):
    return unpack(samples.glob("nuplan/logs/*.xz"), tmp_path_factory.mktemp("real-logs"))


@pytest.fixture(scope="session")
def reference_store(reference, reference_logs, tmp_path_factory):
    import icdp

    folder = tmp_path_factory.mktemp("reference") / "store"
    icdp.ingest([reference_logs], out=folder, maps=reference / "inputs/maps", workers=1)
    return folder


@pytest.fixture(scope="session")
def argoverse_store(samples, tmp_path_factory):
    import icdp

    folder = tmp_path_factory.mktemp("argoverse") / "store"
    icdp.ingest([samples / "argoverse2"], out=folder, workers=1)
    return folder
