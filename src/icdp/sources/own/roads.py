"""The map of a fleet's own logs: a table of lanes or a Lanelet2 file, with what only the drives can add."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from icdp.errors import IcdpError
from icdp.scene.lane_names import lane_id
from icdp.scene.map import Map
from icdp.sources import lanelet2
from icdp.sources.cells import number, text
from icdp.sources.lane_map import map_from_lanes
from icdp.sources.lanes import CENTRE_XY, SHORTEST_EDGE_M, Lane, arcs, lane_around, unit
from icdp.sources.own.drive import DriveFiles, read_lights
from icdp.sources.own.limits import settle_limits
from icdp.sources.own.mistakes import looks_like_degrees
from icdp.sources.tables import Table, blaming, read_table

WIDEST_LANE_M = 30.0
HIGHEST_LIMIT = 45.0  # m/s; 50 and above are town limits in km/h
DOUBLING_BACK = -0.94  # the cosine of a turn of 160 degrees


def read_map(path: Path, drives: Sequence[DriveFiles]) -> Map:
    lanes, crosswalks = lanelet2.read_lanes(path) if path.suffix.lower() == ".osm" else (_read_lanes(path), [])
    signalled = _signalled(drives)
    with blaming(path):
        lanes = [replace(lane, signalled=lane.id in signalled) for lane in lanes]
        map = map_from_lanes(lanes, crosswalks=[[ring] for ring in crosswalks])
        settle_limits(map, path, [drive.tracks for drive in drives])
    return map


def _signalled(drives: Sequence[DriveFiles]) -> set[int]:
    ids: set[int] = set()
    for drive in drives:
        with suppress(IcdpError):  # the drive's own job reports it
            ids.update(map(lane_id, read_lights(drive.lights).labels("lane")[0]) if drive.lights else ())
    return ids


def _read_lanes(path: Path) -> list[Lane]:
    required = {"lane": text, "x": number, "y": number, "width": number}
    table = read_table(path, required, {"speed_limit": number, "successors": text, "z": number})
    with blaming(path):
        if not len(table):
            raise IcdpError("it has no rows")
        (names, lane), width, limit = table.labels("lane"), table["width"], table["speed_limit"]
        points = np.column_stack([table["x"], table["y"], np.nan_to_num(table["z"])])
        _check(points, width, limit)
        order = np.argsort(lane, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(lane[order])) + 1)
        lanes = []
        for name, rows, successors in zip(names.tolist(), groups, _successors(table, names, groups), strict=True):
            if arcs(points[rows])[-1] <= SHORTEST_EDGE_M:
                raise IcdpError(f"lane {name!r} has no length; it needs at least two different points")
            _check_order(name, points[rows, :2], width[rows], rows)
            details = {"successors": successors, "speed_limit": np.fmax.reduce(limit[rows]) or np.nan}
            lanes.append(lane_around(lane_id(name), points[rows], width[rows], **details))
        _check_links(lanes, names)
        return lanes


def _check_order(name: str, points: np.ndarray, width: np.ndarray, rows: np.ndarray) -> None:
    """A survey's noise also steps back, but not by a lane's width."""
    steps = np.diff(points, axis=0)
    long = np.hypot(*steps.T) > width[1:]
    back = long[:-1] & long[1:] & ((unit(steps[:-1]) * unit(steps[1:])).sum(axis=1) < DOUBLING_BACK)
    if back.any():
        raise IcdpError(
            f"x and y of lane {name!r} double back in data row {rows[back.argmax() + 1] + 1}; "
            "list each lane's points in driving order"
        )


def _check_links(lanes: Sequence[Lane], names: np.ndarray) -> None:
    row_of = {lane.id: row for row, lane in enumerate(lanes)}
    links = [(row, row_of[id]) for row, lane in enumerate(lanes) for id in lane.successors or ()]
    source, target = np.array(links, int).reshape(-1, 2).T
    start, end = (np.array([lane.ribbon[at, CENTRE_XY] for lane in lanes]) for at in (0, -1))
    behind = (np.hypot(*(end[target] - start[source]).T) < 1) & (np.hypot(*(start[target] - end[source]).T) > 3)
    if behind.sum() > len(links) / 4:
        lane, named = names[list(links[behind.argmax()])].tolist()
        raise IcdpError(
            f"successors looks like predecessors: lane {lane!r} names {named!r}, which ends where it starts; "
            "name the lanes that each leads to, and list its points in driving order"
        )


def _check(points: np.ndarray, width: np.ndarray, limit: np.ndarray) -> None:
    if looks_like_degrees(points[:, :2]):
        raise IcdpError("x and y look like longitude and latitude; project them to metres, for instance to UTM")
    faults = {
        "x, y or z is not a place on Earth": np.abs(points).max(axis=1) > 1e8,
        f"width is not between 0 and {WIDEST_LANE_M:g} m": (width <= 0) | (width > WIDEST_LANE_M),
        "speed_limit is negative": limit < 0,
        f"speed_limit is over {HIGHEST_LIMIT:g} and looks like km/h, not m/s,": limit > HIGHEST_LIMIT,
    }
    for fault, rows in faults.items():
        if rows.any():
            raise IcdpError(f"{fault} in data row {rows.argmax() + 1}")


def _successors(table: Table, names: np.ndarray, groups: list[np.ndarray]) -> Sequence[list[int] | None]:
    if "successors" not in table:
        return [None] * len(groups)
    (cells, cell), known = table.labels("successors"), set(names.tolist())
    listed = [[lane_id(name) for name in _names_in(content, known)] for content in cells.tolist()]
    return [[id for code in np.unique(cell[rows]) for id in listed[code]] for rows in groups]


def _names_in(cell: str, known: set[str]) -> list[str]:
    """Lanes separated by spaces or punctuation, perhaps as a printed list."""
    parts = [cell] if cell in known else [part.strip(" '\"[]()") for part in re.split(r"[;,|]", cell)]
    words = [word for part in parts for word in ([part] if part in known else part.split())]
    # A column of whole numbers with empty cells comes out of most tools as decimals.
    names = [word if word in known else word.removesuffix(".0") for word in words]
    for name in names:
        if name not in known:
            raise IcdpError(f"successors names {name!r}, which is not a lane")
    return names
