"""Training's rate, end to end from a store with full scenes, beside the plain float32 path."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from icdp.commands.benchmarks.row import Row
from icdp.commands.benchmarks.simulation import VAL14, closed_loop_s
from icdp.commands.benchmarks.synthetic import CITY, TOWN, write_dataset
from icdp.commands.ingest import ingest
from icdp.model.device import choose_device
from icdp.store.reader import Store
from icdp.training.chunks import DRAWS
from icdp.training.corpus import Corpus
from icdp.training.settings import METHODS, PRESETS, Settings
from icdp.training.team import Team
from icdp.training.trainer import Trainer
from icdp.training.transitions import Cutter

LOGS, TIMED_S = 4, 6.0
PLAIN = "plain float32 path, measured"


def measure(folder: Path) -> Iterator[Row]:
    device, town, city = choose_device(None), _store(folder / "town", TOWN), _store(folder / "city", CITY)
    preset = "paper" if device.type == "cuda" else "tiny"
    cloning = PRESETS[preset]
    guided = cloning.changed({"bc_updates": 0, "warmup_updates": 0})
    replay = guided.changed(METHODS["replay"])
    streamed = guided.changed({"buffer_gb": sum(entry.size for entry in town.entries()) / 2e9})

    # The plain path goes first, since the tuned one changes how the process keeps its memory.
    plain_guided, plain_replay, plain_cloning = (
        _rate(town, settings, device, plain=True) for settings in (guided, replay, cloning)
    )
    yield Row(f"ICDP, {preset}, {device.type}", _rate(town, guided, device), "transitions/s", plain_guided, PLAIN)
    yield Row("The same, streamed through buffers", _rate(town, streamed, device), "transitions/s", plain_guided, PLAIN)
    yield Row(f"Replay, {preset}, {device.type}", _rate(town, replay, device), "transitions/s", plain_replay, PLAIN)
    yield Row(f"Cloning, {preset}, {device.type}", _rate(town, cloning, device), "samples/s", plain_cloning, PLAIN)
    in_town = _cutting_rate(town)
    yield Row("Cutting paper-size transitions on the host", in_town, "transitions/s")
    yield Row("The same on a city-sized map", _cutting_rate(city), "transitions/s", in_town, "small map, measured")
    yield Row("icdp train, start to first update saved", _first_update_s(town, preset, folder / "run"), "s")

    yield Row(f"icdp eval, {preset}, {VAL14:,} reactive scenarios", closed_loop_s(folder / "run", folder), "s")


def _store(folder: Path, size: tuple[int, int]) -> Store:
    roles = {path.stem: "train" for path in write_dataset(folder / "logs", logs=LOGS, size=size)}
    ingest(folder / "logs", folder / "store", workers=1, roles=roles)
    return Store(folder / "store")


def _corpus(store: Store, settings: Settings) -> Corpus:
    return Corpus(store, store.entries("train"), settings.architecture.horizon)


def _rate(store: Store, settings: Settings, device: torch.device, *, plain: bool = False) -> float:
    trainer = Trainer(settings, _corpus(store, settings), store.folder, device, Team(), plain=plain)
    trainer.normalise()
    for _ in range(5):  # compiling, and recording the CUDA graphs
        trainer.step()["skipped"].item()
    start, done = time.perf_counter(), 0
    while time.perf_counter() - start < TIMED_S:
        torch.stack([trainer.step()["skipped"] for _ in range(10)]).sum().item()
        done += 10 * trainer.feed.split(trainer.update).size
    return done / (time.perf_counter() - start)


def _cutting_rate(store: Store) -> float:
    """Both scenes, the futures and the reward: what must keep up with a GPU."""
    cutter, times = Cutter(_corpus(store, Settings()), Settings()), []
    for seed in range(12):
        moments, start = cutter.corpus.sample(1024, seed), time.perf_counter()
        cutter.cut(moments, np.random.default_rng(seed).uniform(-1, 1, (len(moments) // 2, DRAWS)))
        times.append((time.perf_counter() - start) / len(moments))
    return 1 / sorted(times)[len(times) // 2]


def _first_update_s(store: Store, preset: str, run: Path) -> float:
    options = ["--out", str(run), "--preset", preset, "--bc-updates", "1", "--updates", "0"]
    command, start = [sys.executable, "-m", "icdp", "train", str(store.folder), *options], time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, env=os.environ | {"ICDP_QUIET": "1"})
    return time.perf_counter() - start
