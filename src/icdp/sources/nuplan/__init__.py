"""nuPlan: a `.db` file for each log, and a `map.gpkg` for each city."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from icdp.errors import IcdpError
from icdp.sources.job import LogJob, MapJob, Unreadable
from icdp.sources.nuplan.log import drive_of, map_name_of, read_log
from icdp.sources.nuplan.map import VERSIONS, check_map, read_map
from icdp.sources.nuplan.others import SUFFIX, read_others
from icdp.store.roles import nuplan_drives


def find(files: Sequence[Path], maps: Path | None) -> Iterator[LogJob | Unreadable]:
    map_job = cache(_map_job)
    for file in files:
        if file.suffix.lower() != ".db":
            continue
        try:
            map = map_job(map_name_of(file), file.parent, maps)
        except IcdpError as error:
            yield Unreadable(file, str(error))
            continue
        drive = drive_of(file.stem)
        role = nuplan_drives()[drive].role if drive in nuplan_drives() else None
        job = LogJob(name=file.stem, drive=drive, role=role, files=(file,), map=map, read=partial(read_log, file))
        yield replace(job, others=replace(job, name=job.name + SUFFIX, read=partial(read_others, file)))


def _map_job(name: str, log_folder: Path, maps: Path | None) -> MapJob:
    roots = [maps] if maps else _usual_roots(log_folder)
    for root in roots:
        for folder in (root / name, root / "maps" / name, root / "nuplan-maps-v1.0" / name):
            if files := sorted(folder.glob("*/map.gpkg"), key=partial(_preference, name)):
                file = files[-1]
                return MapJob(name=name, files=(file,), read=partial(read_map, file), check=partial(check_map, file))
    where = maps or f"NUPLAN_MAPS_ROOT or a `maps` folder in or above {log_folder}"
    raise IcdpError(f"its map, {name}/<version>/map.gpkg, is not in {where}; give nuPlan's maps folder with --maps")


def _usual_roots(log_folder: Path) -> list[Path]:
    named = (os.environ.get(variable) for variable in ("NUPLAN_MAPS_ROOT", "NUPLAN_DATA_ROOT"))
    return [*(Path(root).absolute() for root in named if root), log_folder, *log_folder.parents]


def _preference(name: str, file: Path) -> tuple[bool, list[int]]:
    """The version that the benchmarks use, else the latest."""
    version = file.parent.name
    return version == VERSIONS.get(name), [int(number) for number in re.findall(r"\d+", version)]
