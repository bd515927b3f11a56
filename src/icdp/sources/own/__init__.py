"""A fleet's own logs: a folder for each drive with a table of tracks, and a map beside it or in a parent folder."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from icdp.errors import IcdpError
from icdp.sources.job import LogJob, MapJob, Unreadable
from icdp.sources.own.drive import DriveFiles, read_log
from icdp.sources.own.roads import read_map

SUFFIXES = (".csv", ".tsv", ".parquet")
UNREAD_ENDINGS = r"\.(xlsx?|ods|txt|feather|[ct]sv\.(txt|gz|xz|bz2|zst|zip))"
MISNAMED = {"tracks": "track", "lights": "light|traffic[-_ ]?(light|signal)s?", "tags": "tag"}


def find(files: Sequence[Path], maps: Path | None) -> Iterator[LogJob | Unreadable]:
    map_in = cache(_map_in)  # one folder may hold thousands of drives
    drives_on: dict[Path, list[DriveFiles]] = defaultdict(list)
    for file in files:
        if _is_table(file, "tracks") or _is_unread_table(file, "tracks"):
            try:
                listing, folders = _listing(file.parent), [file.parent, *([maps] if maps else file.parent.parents)]
                tracks, lights, tags = (_table(listing, name) for name in DriveFiles._fields)
                if file == tracks:
                    drives_on[_first_map(map(map_in, folders))].append(DriveFiles(file, lights, tags))
            except IcdpError as error:
                yield Unreadable(file, str(error))
    for map_file, drives in drives_on.items():
        yield from _jobs(map_file, drives)
    yield from _without_tracks(files, {drive.tracks.parent.parent for drives in drives_on.values() for drive in drives})


def _without_tracks(files: Sequence[Path], fleets: set[Path]) -> Iterator[Unreadable]:
    """Folders among the drives that hold a drive's other tables, or a misnamed one."""
    among = [file for file in files if file.parent.parent in fleets] if fleets else []
    found = {file.parent for file in among if _is_table(file, "tracks") or _is_unread_table(file, "tracks")}
    for file in among:
        if file.parent not in found and any(_is_table(file, name) or _is_misnamed(file, name) for name in MISNAMED):
            found.add(file.parent)
            yield Unreadable(
                file.parent, f"it holds {file.name} but no tracks.csv or tracks.parquet; add or rename one"
            )


def _jobs(map_file: Path, drives: list[DriveFiles]) -> Iterator[LogJob]:
    read_own_map = partial(read_map, map_file, drives)
    map_job = MapJob(name=map_file.parent.name, files=(map_file,), read=read_own_map, shaped_by_logs=True)
    for drive in drives:
        read, own = partial(read_log, drive, map_job.name), tuple(filter(None, drive))
        job = LogJob(name=drive.name, drive=drive.name, role=None, files=own, map=map_job, read=read)
        yield replace(job, others=replace(job, read=partial(read, any_vehicle=True)))


def _listing(folder: Path) -> list[Path]:
    return sorted(folder.glob("[!.]*"))


def _is_table(file: Path, name: str) -> bool:
    return file.stem.lower() == name and file.suffix.lower() in SUFFIXES


def _is_unread_table(file: Path, name: str) -> bool:
    return bool(re.fullmatch(name + UNREAD_ENDINGS, file.name.lower()))


def _is_misnamed(file: Path, name: str) -> bool:
    return (
        name in MISNAMED and file.suffix.lower() in SUFFIXES and bool(re.fullmatch(MISNAMED[name], file.stem.lower()))
    )


def _only(files: list[Path]) -> Path | None:
    if len(files) > 1:
        raise IcdpError(f"{files[0].parent} holds both {files[0].name} and {files[1].name}; keep one")
    return files[0] if files else None


def _table(listing: list[Path], name: str) -> Path | None:
    """One in a format that we do not read is refused: passing over it would lose a drive, or what it excludes."""
    table = _only([file for file in listing if _is_table(file, name)])
    if table is None and (unread := [file for file in listing if _is_unread_table(file, name)]):
        raise IcdpError(f"{unread[0]} is in a format that icdp does not read; save it as {name}.csv or {name}.parquet")
    if table is None and (misnamed := [file for file in listing if _is_misnamed(file, name)]):
        raise IcdpError(f"{misnamed[0]} would not be read; name it {name}{misnamed[0].suffix}, or move it away")
    return table


def _map_in(folder: Path) -> Path | None:
    listing = _listing(folder)
    return _table(listing, "lanes") or _only([file for file in listing if file.suffix.lower() == ".osm"])


def _first_map(found: Iterator[Path | None]) -> Path:
    if file := next(filter(None, found), None):
        return file
    raise IcdpError("it has no map; put lanes.csv or a Lanelet2 .osm file beside it, in a parent folder or in --maps")
