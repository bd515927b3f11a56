"""Ingest: its rate, disk and memory on nuPlan-format logs, and what they come to for the whole dataset."""

import os
import time
import tracemalloc
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from icdp.commands.benchmarks.row import Row
from icdp.commands.benchmarks.synthetic import CITY, RATE, write_dataset
from icdp.commands.ingest import ingest
from icdp.scene.log import Log
from icdp.sources.nuplan.map import read_map
from icdp.store.reader import Store
from icdp.store.roles import nuplan_drives
from icdp.store.writer import log_record, writing

OBJECTS, SECONDS, FEW = 100, 60, 3
NUPLAN_HOURS = 1175
MANY_LOGS = 16_000
PLANTF = "planTF's cache of a million samples (quoted)"


def measure(folder: Path) -> Iterator[Row]:
    (log,) = write_dataset(folder / "source", seconds=SECONDS, objects=OBJECTS, size=CITY)
    copies = [log.with_name(f"copy-{number}.db") for number in range(11 * FEW)]
    for copy in copies:
        os.link(log, copy)
    map_file = next(log.parent.rglob("map.gpkg"))
    yield Row("ingest: convert a map of 5,000 segments, 5 km long", _seconds(partial(read_map, map_file)), "s")

    store = folder / "store"
    add = partial(ingest, out=store, workers=1, roles={"*": "train"})
    add(log)  # converts the map and loads the kernels
    few, many = _seconds(partial(add, copies[:FEW])), _seconds(partial(add, copies[FEW:]))
    entry = Store(store).logs[log.stem]
    rate = 10 * FEW * entry.boxes / many
    yield Row("ingest: nuPlan logs, 100 objects a frame", rate, "boxes/s/core")
    yield Row("ingest: disk", entry.size / entry.boxes, "bytes/box")
    yield Row("ingest: time for ten times the logs", many / few, "x")
    yield Row("ingest: the same logs again", len(copies) / _seconds(partial(add, copies)), "logs/s")

    add([], remove="copy-*")
    few_bytes, many_bytes = (_peak_bytes(partial(add, logs, thin=True)) for logs in (copies[:FEW], copies[FEW:]))
    yield Row("ingest: memory for a one-minute log", few_bytes / 1e6, "MB")
    yield Row("ingest: memory for ten times the logs", many_bytes / few_bytes, "x")
    yield from _all_of_nuplan(rate, entry.size, Store(store).logs[copies[0].stem].size)
    yield from _many_logs(Store(store).log(log.stem), folder / "many")


def _all_of_nuplan(rate: float, minute_bytes: int, thin_minute_bytes: int) -> Iterator[Row]:
    drives = nuplan_drives().values()
    training = sum(drive.logs for drive in drives if drive.role == "train") / sum(drive.logs for drive in drives)
    minutes = NUPLAN_HOURS * 3600 / SECONDS
    thin_bytes = training * thin_minute_bytes + (1 - training) * minute_bytes
    yield Row("ingest: all of nuPlan, projected", NUPLAN_HOURS * RATE * OBJECTS / rate, "core-hours", 1000, PLANTF)
    yield Row("ingest: all of nuPlan on disk, projected", minutes * minute_bytes / 1e9, "GB", 380, PLANTF)
    yield Row("ingest: the same with --thin", minutes * thin_bytes / 1e9, "GB", 380, PLANTF)


def _many_logs(log: Log, folder: Path) -> Iterator[Row]:
    """Opening reads the index alone, so the logs can be tiny."""
    traffic = log.traffic._replace(
        frames=log.traffic.frames[:2], boxes=log.traffic.boxes[:0], lights=log.traffic.lights[:0]
    )
    tiny = replace(log, traffic=traffic, states=log.states[:2], tokens=log.tokens[:2], track_names=log.track_names[:1])
    with writing(folder) as writer:
        for number in range(MANY_LOGS):
            writer.add(log_record(replace(tiny, name=f"log-{number}"), "train"))
    yield Row("store: open 16,000 logs", _seconds(partial(Store, folder)), "s")


def _seconds(work: Callable[[], Any]) -> float:
    """Processor time, which leaves out waiting for the disk."""
    start = time.process_time()
    work()
    return time.process_time() - start


def _peak_bytes(work: Callable[[], Any]) -> int:
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
