"""Waymo Open Motion `Scenario` records. Each is a drive with a map of its own."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from icdp.errors import IcdpError
from icdp.scene.lane_names import entry_rows
from icdp.scene.log import Log
from icdp.scene.map import Map
from icdp.scene.map_builder import Rings
from icdp.scene.traffic import BICYCLE, GENERIC_OBJECT, GREEN, PEDESTRIAN, RED, STEP_US, UNKNOWN, VEHICLE, YELLOW
from icdp.scene.vehicle import PACIFICA
from icdp.sources.drivers import build_log
from icdp.sources.job import LogJob, MapJob, Unreadable
from icdp.sources.lane_map import map_from_lanes, rings_of
from icdp.sources.lanes import Lane, arcs, lane_around
from icdp.sources.levels import off_level
from icdp.sources.tables import blaming
from icdp.sources.tracks import Tracks
from icdp.sources.waymo_records import parse, payload_at, record_offsets

SPLITS = {"training": "train", "validation": "val", "testing": "test"}
KINDS = {1: VEHICLE, 2: PEDESTRIAN, 3: BICYCLE}
STEADY_LIGHTS = {1: RED, 2: YELLOW, 3: GREEN, 4: RED, 5: YELLOW, 6: GREEN}  # arrows, then balls; the rest flash
BICYCLE_LANE = 3
MPH = 0.44704
LANE_WIDTH_M = 3.6  # the dataset gives none
ROAD_REACH_M = 6.0  # how far from a lane's centre the road goes where no edge is nearer


def find(files: Sequence[Path], maps: Path | None) -> Iterator[LogJob | Unreadable]:
    for file in files:
        if ".tfrecord" in file.name:
            yield from _jobs(file)


def _jobs(file: Path) -> Iterator[LogJob | Unreadable]:
    """A damaged record costs only itself, unless it hides where the next begins."""
    role, faults = _role(file), []
    try:
        for offset in record_offsets(file):
            try:
                name = _scenario_id(payload_at(file, offset))
            except IcdpError as error:
                faults.append(f"at byte {offset:,}, {error}")
                continue
            map_job = MapJob(name=name, files=(file,), read=partial(read_map, file, offset))
            read = partial(read_log, file, offset)
            yield LogJob(name=name, drive=name, role=role, files=(file,), map=map_job, read=read)
    except (IcdpError, OSError) as error:
        faults.append(str(error))
    if faults:
        yield Unreadable(file, faults[0] + f" (and {len(faults) - 1:,} more records)" * (len(faults) > 1))


def _role(file: Path) -> str | None:
    """From the file's name, else its folder's. A download may put the whole path in the name, with underscores."""
    words = re.findall(r"[a-z]+", f"{file.name} {file.parent.name}".lower())
    return next((SPLITS[word] for word in words if word in SPLITS), None)


def _scenario_id(payload: bytes) -> str:
    name = parse("Name", payload).id
    if not name or not name.isascii():
        raise IcdpError("a record is not a Scenario; use the dataset's scenario files, not its tf_example files")
    return name.decode()


def _points(points: Sequence[Any]) -> np.ndarray:
    xyz = np.array([(point.x, point.y, point.z) for point in points]).reshape(-1, 3)
    if not (np.abs(xyz) < 1e8).all():
        raise IcdpError("a point of the map is not a place")
    return xyz


def read_map(file: Path, offset: int) -> Map:
    with blaming(f"{file} at byte {offset:,}"):
        scenario = parse("Scenario", payload_at(file, offset))
        features = scenario.features
        signalled = {s.lane for step in scenario.steps for s in step.signals if s.state in STEADY_LIGHTS}
        given = {f.id: f.lane for f in features if f.HasField("lane") and f.lane.type != BICYCLE_LANE}
        centres = {id: points for id, lane in given.items() if arcs(points := _points(lane.points))[-1] > 0.1}
        lanes = [_lane(id, given, centres, id in signalled) for id in centres]
        edges = [shapely.LineString(_points(f.edge.points)) for f in features if len(f.edge.points) > 1]
        crosswalks = [[_points(f.crosswalk.points)[:, :2]] for f in features if len(f.crosswalk.points) > 2]
        drivable = _road(list(centres.values()), edges) if edges and lanes else ()
        return map_from_lanes(lanes, drivable=drivable, crosswalks=crosswalks)


def _lane(id: int, given: dict[int, Any], centres: dict[int, np.ndarray], signalled: bool) -> Lane:
    exits = list(given[id].exits)
    for exit in exits:  # a lane of a single point is left out, so the way leads through it
        if exit in given and exit not in centres:
            exits += [other for other in given[exit].exits if other not in exits]
    centre = shapely.get_coordinates(shapely.simplify(shapely.LineString(centres[id]), 0.02), include_z=True)
    limit = given[id].limit_mph * MPH if 0 < given[id].limit_mph < 200 else np.nan
    return lane_around(id, centre, LANE_WIDTH_M, successors=exits, speed_limit=limit, signalled=signalled)


def _road(centres: list[np.ndarray], edges: list[shapely.LineString]) -> list[Rings]:
    """Road edges are open lines, so the road is what can be seen from the lanes: the discs that no edge enters."""
    tree, parts = shapely.STRtree(edges), []
    for centre in centres:
        points = shapely.points(np.vstack([centre[:-1:6, :2], centre[-1:, :2]]))
        room = tree.query_nearest(points, return_distance=True, all_matches=False)[1]
        discs = shapely.buffer(points, np.clip(room, 0.1, ROAD_REACH_M), quad_segs=4)
        parts.append(shapely.convex_hull(shapely.geometrycollections(np.column_stack([discs[:-1], discs[1:]]))))
    return rings_of(shapely.union_all(np.concatenate(parts)).simplify(0.05))


def read_log(file: Path, offset: int, map: Map) -> Log:
    with blaming(f"{file} at byte {offset:,}"):
        scenario = parse("Scenario", payload_at(file, offset))
        name, ego = scenario.id.decode(), scenario.ego
        tracks = replace(_tracks(scenario), lights=_lights(scenario, map))
        length, width = tracks.state[np.argmax(tracks.track == ego), 3:5].tolist()
        vehicle = PACIFICA._replace(length=length, width=width)
        return build_log(tracks, map, name=name, source="waymo", map_name=name, recorder=ego, recorder_vehicle=vehicle)


def _tracks(scenario: Any) -> Tracks:
    rows = np.array(
        [
            (step, track, s.x, s.y, s.z, s.heading, s.length, s.width, s.vx, s.vy)
            for track, own in enumerate(scenario.tracks)
            for step, s in enumerate(own.states)
            if s.valid
        ]
    ).reshape(-1, 10)
    frame, track = np.ascontiguousarray(rows[:, :2].T, np.int64)
    if scenario.ego not in track or frame.max() >= len(scenario.seconds):
        raise IcdpError("the recording vehicle has no state, or a track has more states than there are timestamps")
    steps_us = np.diff(scenario.seconds) * 1e6
    if not (np.abs(steps_us - STEP_US) < STEP_US * 0.9).all():
        raise IcdpError("its timestamps are not at 10 Hz")
    state = np.delete(rows[:, 2:], 2, axis=1)
    state[:, 3:5] = np.maximum(state[:, 3:5], 0.1)
    away = off_level(np.ascontiguousarray(rows[:, 2:5]), frame, track == scenario.ego)
    return Tracks(
        time_us=np.round(np.cumsum([0, *steps_us])).astype(np.int64),
        names=np.array([str(own.id) for own in scenario.tracks]),
        kinds=np.array([KINDS.get(own.type, GENERIC_OBJECT) for own in scenario.tracks], np.uint8),
        frame=frame,
        track=track,
        state=state,
        notes={"boxes on another level left out": int(away.sum())},
    ).rows(~away)


def _lights(scenario: Any, map: Map) -> np.ndarray:
    entries = entry_rows(map)
    rows = [
        (frame, entries[signal.lane], STEADY_LIGHTS.get(signal.state, UNKNOWN))
        for frame, step in enumerate(scenario.steps[: len(scenario.seconds)])
        for signal in step.signals
        if signal.lane in entries
    ]
    return np.array(rows, np.int64).reshape(-1, 3)
