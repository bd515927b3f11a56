"""Finding the logs, of any format, under the user's paths."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from icdp.errors import IcdpError
from icdp.sources import argoverse, interaction, nuplan, own, waymo
from icdp.sources.job import LogJob, Unreadable

FORMATS = {
    "nuPlan .db files": nuplan.find,
    "INTERACTION's vehicle_tracks_NNN.csv": interaction.find,
    "Argoverse 2 scenarios and sensor logs": argoverse.find,
    "Waymo .tfrecord scenarios": waymo.find,
    "your own tracks.csv or tracks.parquet": own.find,
}
NO_LOGS_INSIDE = {"sensor_blobs", "sensors", "__MACOSX", "Thumbs.db"}  # the first two hold millions of images and scans


def discover(paths: Sequence[Path], maps: Path | None) -> tuple[list[LogJob], list[Unreadable]]:
    """The logs by name, and the files and paths that should have given one and did not."""
    for path in paths:
        if not path.exists():
            raise IcdpError(f"{path} does not exist")
    if maps is not None and not maps.is_dir():
        raise IcdpError(f"{maps} is not a folder; --maps takes the folder that holds the maps")
    unreadable: list[Unreadable] = []
    files_of = {path: list(_files(path, set(), unreadable)) for path in paths}
    files = sorted({file for files in files_of.values() for file in files})
    found = [item for find in FORMATS.values() for item in find(files, maps)]
    jobs = sorted((item for item in found if isinstance(item, LogJob)), key=lambda job: (job.name, job.files))
    unreadable += [item for item in found if isinstance(item, Unreadable)]

    used = {file for job in jobs for file in (*job.files, *job.map.files)} | {item.file for item in unreadable}
    fruitless = [path for path, files in files_of.items() if path not in used and used.isdisjoint(files)]
    return jobs, unreadable + [Unreadable(path, _nothing_in(path, files_of[path])) for path in fruitless]


def with_any_vehicle(jobs: Sequence[LogJob]) -> Iterator[LogJob]:
    for job in jobs:
        if job.others is None or job.others.name != job.name:
            yield job
        if job.others is not None:
            yield replace(job.others, options=("--any-vehicle",))


def _files(path: Path, visited: set[Path], unreadable: list[Unreadable]) -> Iterator[Path]:
    """Links are followed, as datasets are often assembled from them, but each folder is entered once."""
    if not path.is_dir():
        yield path
    elif (real := path.resolve()) not in visited:
        visited.add(real)
        try:
            items = sorted(os.scandir(path), key=lambda item: item.name)
        except OSError as error:
            unreadable.append(Unreadable(path, f"the folder cannot be listed: {error.strerror}"))
            return
        for item in items:
            if not item.name.startswith(".") and item.name not in NO_LOGS_INSIDE:
                yield from _files(path / item.name, visited, unreadable) if item.is_dir() else [path / item.name]


def _nothing_in(path: Path, files: list[Path]) -> str:
    names = [file.name for file in files]
    if path.is_file():
        found = "is not a log"
    elif "store.json" in names:
        found = "is a store, not a folder of logs"
    elif names:
        found = f"holds no log, only {', '.join(names[:3])}" + f" and {len(names) - 3:,} more files" * (len(names) > 3)
    else:
        found = "is empty"
    packed = any(name.endswith((".zip", ".xz", ".gz", ".tar")) for name in names)
    return f"{path} {found}; {'unpack archives first; ' * packed}icdp reads {', '.join(FORMATS)}"
