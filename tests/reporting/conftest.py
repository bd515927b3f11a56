"""Results on a straight road where, in every other drive, the human stops for a parked car."""

import shutil
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from reporting.made_up import FORMULA, MARKUP

import icdp
from icdp.store.reader import Store
from icdp.store.writer import log_record, map_record, writing

NAMES = [MARKUP, "clear-1", FORMULA, *(f"{'clear' if number % 2 else 'blocked'}-{number}" for number in range(3, 14))]
TIMES = np.arange(181) / 10


def write_drive(folder, blocked, speed):
    speeds = speed * np.clip((12 - TIMES) / 8, 0, 1) if blocked else np.full(len(TIMES), speed)
    ego = np.cumsum(speeds) / 10
    other = np.full(len(TIMES), ego[-1] + 8) if blocked else ego + 40
    columns = {"time": np.tile(TIMES, 2), "track": np.repeat(["ego", "other"], len(TIMES)), "x": np.append(ego, other)}
    same = {"type": "vehicle", "y": 0.0, "heading": 0.0, "length": 4.5, "width": 1.9}
    folder.mkdir(parents=True)
    table = pa.table(columns | {name: [value] * 2 * len(TIMES) for name, value in same.items()})
    pyarrow.csv.write_csv(table, folder / "tracks.csv")


@pytest.fixture(scope="session")
def road_store(tmp_path_factory):
    """Twelve `val` drives of one scenario each, and two to train on."""
    folder = tmp_path_factory.mktemp("road")
    for number in range(len(NAMES)):
        write_drive(folder / f"logs/{number:02}", number % 2 == 0, 8 + number / 5)
    (folder / "logs/lanes.csv").write_text("lane,x,y,width,speed_limit\n1,-50,0,4,14\n1,400,0,4,14\n")
    icdp.ingest(folder / "logs", folder / "plain", workers=1)
    plain = Store(folder / "plain")
    with writing(folder / "store") as writer:  # no folder can have such names
        for name in plain.maps:
            writer.add(map_record(name, plain.map(name)))
        for number, (entry, name) in enumerate(zip(plain.entries(), NAMES, strict=True)):
            log = replace(plain.log(entry.name), name=name, drive=name)
            writer.add(log_record(log, "val" if number < 12 else "train"))
    return folder / "store"


@pytest.fixture(scope="session")
def results(road_store, tmp_path_factory):
    """Of `log` and `constant-velocity`, moved since they were made, from a store that is gone."""
    folder = tmp_path_factory.mktemp("results")
    store = shutil.copytree(road_store, folder / "store")
    for planner in ("log", "constant-velocity"):
        icdp.eval(planner, store, folder / "made" / planner, workers=1)
    shutil.rmtree(store)
    moved = (folder / "made").rename(folder / "moved")
    return [moved / "log", moved / "constant-velocity"]


class Fragile:
    def plan(self, situation):
        if situation.step == 3:
            raise RuntimeError("out of ideas")
        return situation.to_world([[0.1 * step, 0, 0] for step in range(1, 20)])


@pytest.fixture(scope="session")
def failed_result(road_store, tmp_path_factory):
    return icdp.eval(Fragile, road_store, tmp_path_factory.mktemp("fragile"), split="all", mode="nonreactive")


@pytest.fixture(scope="session")
def trained_result(road_store, tmp_path_factory):
    """Its run is gone."""
    folder = tmp_path_factory.mktemp("trained")
    small = {"bc_batch_size": 8, "batch_size": 8, "warmup_updates": 2, "checkpoint_every": 2}
    icdp.train(road_store, folder / "icdp-seed0", method="icdp", preset="tiny", bc_updates=2, updates=4, set=small)
    for number, checkpoint in enumerate(sorted((folder / "icdp-seed0/checkpoints").iterdir())[-2:]):
        icdp.eval(checkpoint, road_store, folder / f"checkpoint-{number}", mode="nonreactive", limit=2)
    shutil.rmtree(folder / "icdp-seed0")
    return folder / "checkpoint-1"
