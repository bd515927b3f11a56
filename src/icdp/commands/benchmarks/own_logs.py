"""Own logs: how fast a CSV file of tracks and a table of lanes are converted."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from icdp.commands.benchmarks.row import Row
from icdp.sources.own.drive import DriveFiles, read_log
from icdp.sources.own.roads import read_map

LANES, VEHICLES, SPEED, WIDTH = 3, 30, 25.0, 3.7


def measure(folder: Path) -> Iterator[Row]:
    _convert(folder, seconds=10)  # loads the kernels
    (lane_km, rows), (more_km, more_rows) = _convert(folder, seconds=120), _convert(folder, seconds=1200)
    yield Row("own logs: lanes to a map", more_km, "km/s/core")
    yield Row("own logs: CSV tracks to a log", more_rows, "rows/s/core")
    yield Row("own logs: time for ten times the lanes", 10 * lane_km / more_km, "x")
    yield Row("own logs: time for ten times the rows", 10 * rows / more_rows, "x")


def _convert(folder: Path, seconds: int) -> tuple[float, float]:
    """Kilometres of lane and rows of tracks a second, on a straight motorway."""
    along = np.arange(0, SPEED * seconds + 1000, 10)
    lane, x = (grid.ravel() for grid in np.meshgrid(np.arange(LANES), along))
    _write(folder / "lanes.csv", lane=lane, x=x, y=lane * WIDTH, width=WIDTH, speed_limit=SPEED)
    car, at = (grid.ravel() for grid in np.meshgrid(np.arange(VEHICLES), np.arange(seconds * 10) / 10))
    place = {"x": 10 + 20 * car + SPEED * at, "y": car % LANES * WIDTH, "heading": 0}
    names = np.where(car == 0, "ego", car.astype(str))
    _write(folder / "tracks.csv", time=at, track=names, type="car", **place, length=4.5, width=1.9)

    start = time.process_time()
    map = read_map(folder / "lanes.csv", [])
    middle = time.process_time()
    read_log(DriveFiles(folder / "tracks.csv", None, None), "motorway", map)
    return LANES * along[-1] / 1000 / (middle - start), len(at) / (time.process_time() - middle)


def _write(path: Path, **columns: np.ndarray | float | str) -> None:
    pyarrow.csv.write_csv(pa.table(np.broadcast_arrays(*columns.values()), names=list(columns)), path)
