"""One drive: its tracks, lights and tags as a log."""

import difflib
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from icdp.errors import IcdpError, unknown
from icdp.scene.lane_names import entry_rows, lane_id
from icdp.scene.log import Log
from icdp.scene.map import Map
from icdp.scene.traffic import GREEN, RED, UNKNOWN, YELLOW
from icdp.sources.cells import seconds, text
from icdp.sources.drivers import EXCLUDE, Tag, build_log
from icdp.sources.levels import near_other_level, off_level
from icdp.sources.own.clock import TOLERANCE_US, on_clock
from icdp.sources.own.kinds import with_travellers_typed
from icdp.sources.own.mistakes import check_on_map, checked_motion
from icdp.sources.own.others import check_others_on_level
from icdp.sources.own.rows import keyword, microseconds, read_rows
from icdp.sources.tables import MOST_ROWS, Table, blaming, read_table
from icdp.sources.tracks import POSITION, Tracks

LIGHT_STATES = {"green": GREEN, "yellow": YELLOW, "amber": YELLOW, "red": RED, "unknown": UNKNOWN, "off": UNKNOWN}
LIGHT_HELD_US = 180_000_000  # longer than a phase, for tables that list only the changes


class DriveFiles(NamedTuple):
    tracks: Path
    lights: Path | None
    tags: Path | None

    @property
    def name(self) -> str:
        return self.tracks.parent.name


def read_log(files: DriveFiles, map_name: str, map: Map, any_vehicle: bool = False) -> Log:
    tracks, ego = _read_tracks(files.tracks, map)
    tags = _read_tags(files.tags, tracks.time_us) if files.tags else []
    tracks = replace(
        tracks,
        lights=_lights_by_frame(files.lights, tracks.time_us, map) if files.lights else None,
        time_us=tracks.time_us - min(tracks.time_us[0], 0),
    )
    with blaming(files.tracks):
        return build_log(
            tracks,
            map,
            name=files.name,
            source="own",
            map_name=map_name,
            recorder=ego,
            borrow=any_vehicle or ego is None,
            tags=tags,
        )


def read_lights(path: Path) -> Table:
    return read_table(path, {"time": seconds, "lane": text, "state": text})


def _read_tracks(path: Path, map: Map) -> tuple[Tracks, int | None]:
    rows = read_rows(path)
    with blaming(path):
        checked_motion(rows)
        check_on_map(rows, map)
        rows, notes = with_travellers_typed(rows)
        tracks, source = on_clock(rows)
        if not len(source):
            raise IcdpError("no track has two rows in a row")
        tracks = tracks if rows.z is None else _on_one_level(tracks, rows.z[source], rows.ego)
    return replace(tracks, notes=tracks.notes | notes), rows.ego


def _on_one_level(tracks: Tracks, z: np.ndarray, ego: int | None) -> Tracks:
    points = np.column_stack([tracks.state[:, POSITION], z])
    if ego is None:
        crossing = near_other_level(points, tracks.frame, np.argsort(tracks.frame))
        notes = {"frames of vehicles not driven: traffic passes on another level": int(crossing.sum())}
        return replace(tracks.barring(crossing), notes=notes)
    away = off_level(points, tracks.frame, tracks.track == ego)
    check_others_on_level(tracks, z, away, ego)
    return replace(tracks.rows(~away), notes={"boxes on another level left out": int(away.sum())})


def _frames_from(time_us: np.ndarray, clock_us: np.ndarray) -> np.ndarray:
    return np.searchsorted(clock_us, time_us - TOLERANCE_US)


def _check_shared_clock(starts: np.ndarray, stops: np.ndarray) -> None:
    if len(starts) and (starts >= stops).all():
        raise IcdpError("none of its times falls within the drive; use the clock of the tracks")


def _read_tags(path: Path, clock_us: np.ndarray) -> list[Tag]:
    table = read_table(path, {"start": seconds, "end": seconds, "tag": text})
    with blaming(path):
        start, end, (names, codes) = microseconds(table["start"]), microseconds(table["end"]), table.labels("tag")
        if (end < start).any():
            raise IcdpError(f"end comes before start in data row {np.argmax(end < start) + 1}")
        first, stop = _frames_from(start, clock_us), np.searchsorted(clock_us, end + TOLERANCE_US, "right")
        _check_shared_clock(first, stop)
        labels = [_tag_name(name) for name in names.tolist()]
    return [Tag(a, b, labels[code]) for a, b, code in zip(first.tolist(), stop.tolist(), codes, strict=True)]


def _tag_name(label: str) -> str:
    """Any other name is a scenario type, so a misspelt `exclude` would put that time into training."""
    if keyword(label) == EXCLUDE:
        return EXCLUDE
    if difflib.get_close_matches(keyword(label), [EXCLUDE], cutoff=0.85):
        raise unknown("tag", label, [EXCLUDE])
    return label


def _lights_by_frame(path: Path, clock_us: np.ndarray, map: Map) -> np.ndarray:
    """[L, 3] frame, segment and state. A row holds until the next for its lane."""
    table, entries = read_lights(path), entry_rows(map)
    with blaming(path):
        (lanes, lane), (states, state) = table.labels("lane"), table.labels("state")
        for name in lanes.tolist():
            if lane_id(name) not in entries:
                raise IcdpError(f"lane {name!r} is not in the map")
            if not map.segments["signalled"][entries[lane_id(name)]]:
                raise IcdpError(
                    f"lane {name!r} has no light in the stored map, as no earlier drive showed one; "
                    "ingest all of the map's drives together, with --replace"
                )
        for name in states.tolist():
            if keyword(name) not in LIGHT_STATES:
                raise unknown("state", name, LIGHT_STATES)
        segment = np.array([entries[lane_id(name)] for name in lanes], np.int32)[lane]
        code = np.array([LIGHT_STATES[keyword(name)] for name in states], np.int32)[state]
        time_us = microseconds(table["time"])
        order = np.lexsort((code, time_us, segment))
        segment, code, time_us = segment[order], code[order], time_us[order]
        next_us = np.where(np.diff(segment, append=-1) == 0, np.roll(time_us, -1), np.iinfo(np.int64).max)
        first, stop = (_frames_from(at, clock_us) for at in (time_us, np.minimum(next_us, time_us + LIGHT_HELD_US)))
        _check_shared_clock(first, stop)
        if (stop - first).sum() > MOST_ROWS:
            raise IcdpError(f"it gives over the limit of {MOST_ROWS:,} states at 10 Hz; split the drive")
    row = np.repeat(np.arange(len(first)), stop - first)
    frame = np.arange(len(row)) - (np.cumsum(stop - first) - stop)[row]
    return np.column_stack([frame.astype(np.int32), segment[row], code[row]])
