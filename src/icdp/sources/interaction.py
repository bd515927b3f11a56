"""The INTERACTION dataset: drone recordings of junctions, with Lanelet2 maps. A recording is a drive."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from icdp.errors import IcdpError
from icdp.scene.log import Log
from icdp.scene.map import Map
from icdp.scene.traffic import PEDESTRIAN, STEP_US, VEHICLE
from icdp.sources import lanelet2
from icdp.sources.cells import integer, number, text
from icdp.sources.drivers import build_log
from icdp.sources.job import LogJob, MapJob, Unreadable
from icdp.sources.tables import blaming, read_table
from icdp.sources.tracks import SIZE, Tracks

PEDESTRIAN_SIZE_M = 0.6  # the dataset gives none, and does not tell pedestrians from cyclists
MOST_FRAMES = 1_000_000


def find(files: Sequence[Path], maps: Path | None) -> Iterator[LogJob | Unreadable]:
    for file in files:
        if match := re.fullmatch(r"vehicle_tracks_(\d+)\.csv", file.name):
            site = file.parent.name
            folders = [maps, maps / "maps"] if maps else [parent / "maps" for parent in file.parents[:3]]
            map_file = next((path for folder in folders if (path := folder / f"{site}.osm").is_file()), None)
            if map_file is None:
                yield Unreadable(file, f"its map {site}.osm is not in {folders[-1]}; name the maps' folder with --maps")
                continue
            walkers = file.with_name(f"pedestrian_tracks_{match[1]}.csv")
            name, own = f"{site}_{match[1]}", (file, walkers) if walkers.is_file() else (file,)
            map_job = MapJob(name=site, files=(map_file,), read=partial(lanelet2.read_map, map_file))
            read = partial(read_log, own, name, site)
            yield LogJob(name=name, drive=name, role=None, files=own, map=map_job, read=read)


def read_log(files: Sequence[Path], name: str, site: str, map: Map) -> Log:
    parts = [_rows(file, kind) for file, kind in zip(files, (VEHICLE, PEDESTRIAN), strict=False)]
    ids, kinds, frames, state = (np.concatenate(column) for column in zip(*parts, strict=True))
    with blaming(files[0]):
        if not len(frames) or np.ptp(frames) > MOST_FRAMES or frames.min() < 0 or frames.max() > 1e12:
            raise IcdpError(f"frame_id must count up from 0 or more, through 1 to {MOST_FRAMES:,} frames")
        frames = frames.astype(np.int64)
        names, first_rows, track = np.unique(ids, return_index=True, return_inverse=True)
        tracks = Tracks(
            time_us=np.arange(frames.min(), frames.max() + 1) * STEP_US,
            names=names,
            kinds=kinds[first_rows],
            frame=frames - frames.min(),
            track=track,
            state=state,
        )
        return build_log(tracks, map, name=name, source="interaction", map_name=site)


def _rows(file: Path, kind: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    fields = ["x", "y", "psi_rad", "length", "width", "vx", "vy"]
    given = fields if kind == VEHICLE else fields[:2] + fields[5:]
    table = read_table(file, {"track_id": text, "frame_id": integer} | dict.fromkeys(given, number))
    state = np.column_stack([table[field] for field in fields])
    if kind == PEDESTRIAN:
        state[:, SIZE] = PEDESTRIAN_SIZE_M
    names, codes = table.labels("track_id")
    return names[codes], np.full(len(table), kind), table["frame_id"], state
