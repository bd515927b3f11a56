"""Generating traffic: the time for an hour on the simulated clock, maps and store included."""

import time
from collections.abc import Iterator
from pathlib import Path

from icdp.commands.benchmarks.row import Row
from icdp.commands.generate import generate
from icdp.sources.generated.families import FAMILIES
from icdp.store.reader import Store

DRIVES = 60


def measure(folder: Path) -> Iterator[Row]:
    generate(folder / "first", scenarios=3, workers=1)  # loads the kernels
    for name, workers in {"one core": 1, "all cores, starting the workers included": None}.items():
        store, start = folder / f"store-{workers}", time.perf_counter()
        generate(store, scenarios=DRIVES * FAMILIES["traffic"].per_drive, workers=workers)
        seconds, logs = time.perf_counter() - start, Store(store).entries()
        hours = sum(log.seconds for log in logs) / 3600
        yield Row(f"generate: an hour of traffic on {DRIVES} maps, {name}", seconds / hours, "s")
    yield Row("generate: disk for an hour", sum(log.size for log in logs) / hours / 1e6, "MB")
