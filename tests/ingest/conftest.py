import shutil
import sqlite3
from contextlib import closing

import pytest

from icdp.commands.benchmarks.synthetic import write_dataset
from icdp.sources.nuplan.map import read_map

CONVERTED = {}


@pytest.fixture(scope="session")
def fleet_original(tmp_path_factory):
    """Four small made-up nuPlan logs, drive-0.db to drive-3.db, with their map. Not to be changed."""
    folder = tmp_path_factory.mktemp("fleet")
    write_dataset(folder, logs=4, seconds=22, objects=10)
    return folder


@pytest.fixture
def fleet(fleet_original, tmp_path):
    return shutil.copytree(fleet_original, tmp_path / "fleet")


@pytest.fixture
def fleet_map(fleet):
    return fleet / "maps/grid-city/1.0/map.gpkg"


@pytest.fixture
def quick_maps(monkeypatch):
    """Convert each different map once for all tests, as that takes far longer than these small logs."""

    def read(path):
        if (content := path.read_bytes()) not in CONVERTED:
            CONVERTED[content] = read_map(path)
        return CONVERTED[content]

    monkeypatch.setattr("icdp.sources.nuplan.read_map", read)


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture(scope="session")
def edit():
    def run(path, script):
        with closing(sqlite3.connect(path)) as database:
            database.executescript(script)

    return run


@pytest.fixture(scope="session")
def contents():
    return lambda folder: {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}


@pytest.fixture
def messages(capsys, monkeypatch):
    monkeypatch.setenv("ICDP_QUIET", "0")
    return lambda: capsys.readouterr().err
