"""Argoverse 2: motion-forecasting scenarios, and the annotations of sensor logs. Each has a map of its own."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from icdp.errors import IcdpError
from icdp.scene.log import Log
from icdp.scene.map import Map
from icdp.scene.traffic import (
    BARRIER,
    BICYCLE,
    CZONE_SIGN,
    GENERIC_OBJECT,
    PEDESTRIAN,
    STEP_US,
    TRAFFIC_CONE,
    VEHICLE,
)
from icdp.scene.vehicle import Vehicle
from icdp.sources.cells import integer, number, text
from icdp.sources.drivers import build_log
from icdp.sources.job import LogJob, MapJob, Unreadable
from icdp.sources.lane_map import map_from_lanes
from icdp.sources.lanes import lane_between
from icdp.sources.tables import Table, blaming, read_table
from icdp.sources.tracks import Tracks
from icdp.store.roles import ROLES

RECORDER = "AV"
FUSION = Vehicle(length=4.877, width=2.0, wheelbase=2.85, axle_to_centre=1.4)
"""The recording vehicle, a Ford Fusion. The dataset gives the pose of its rear axle, and no box."""

MOTION_STEPS, OBSERVED_STEPS = 110, 50
DISTORTED_STEPS = 10  # smoothing has bunched the positions at both ends of every motion track
MOTION_TYPES = {  # kind, and the length and width that stand in for the sizes that motion scenarios lack
    "vehicle": (VEHICLE, 4.4, 1.9),
    "bus": (VEHICLE, 11.5, 2.8),
    "pedestrian": (PEDESTRIAN, 0.6, 0.6),
    "cyclist": (BICYCLE, 1.8, 0.7),
    "motorcyclist": (BICYCLE, 2.0, 0.8),
    "riderless_bicycle": (GENERIC_OBJECT, 1.6, 0.5),
    "construction": (TRAFFIC_CONE, 0.4, 0.4),
    "static": (GENERIC_OBJECT, 0.6, 0.6),
}
_CATEGORIES = {
    VEHICLE: "REGULAR_VEHICLE LARGE_VEHICLE BUS SCHOOL_BUS ARTICULATED_BUS BOX_TRUCK TRUCK TRUCK_CAB "
    "VEHICULAR_TRAILER RAILED_VEHICLE",
    PEDESTRIAN: "PEDESTRIAN OFFICIAL_SIGNALER STROLLER WHEELCHAIR DOG ANIMAL",
    BICYCLE: "BICYCLE BICYCLIST MOTORCYCLE MOTORCYCLIST WHEELED_DEVICE WHEELED_RIDER",
    TRAFFIC_CONE: "CONSTRUCTION_CONE CONSTRUCTION_BARREL",
    BARRIER: "BOLLARD",
    CZONE_SIGN: "MESSAGE_BOARD_TRAILER MOBILE_PEDESTRIAN_CROSSING_SIGN TRAFFIC_LIGHT_TRAILER",
}
SENSOR_KINDS = {category: kind for kind, categories in _CATEGORIES.items() for category in categories.split()}
_QUATERNION, _TRANSLATION = ("qw", "qx", "qy", "qz"), ("tx_m", "ty_m", "tz_m")


def find(files: Sequence[Path], maps: Path | None) -> Iterator[LogJob | Unreadable]:
    for file in files:
        if file.name.startswith("scenario_") and file.suffix == ".parquet":
            name = file.stem.removeprefix("scenario_")
            yield _job(name, (file,), file.parent, f"log_map_archive_{name}.json", read_motion)
        elif file.name == "city_SE3_egovehicle.feather":
            own = (file.with_name("annotations.feather"), file)
            if own[0].is_file():
                yield _job(file.parent.name, own, file.parent / "map", "log_map_archive_*.json", read_sensor)
            else:
                yield Unreadable(file, "there is no annotations.feather beside it, as in the dataset's test split")


def _job(
    name: str, files: tuple[Path, ...], map_folder: Path, map_pattern: str, read: Callable[..., Log]
) -> LogJob | Unreadable:
    map_file = min(map_folder.glob(map_pattern), default=None)
    if map_file is None:
        return Unreadable(files[0], f"its map {map_folder / map_pattern} is missing")
    split = files[0].parent.parent.name
    map_job = MapJob(name=name, files=(map_file,), read=partial(read_map, map_file))
    role = split if split in ROLES else None
    return LogJob(name=name, drive=name, role=role, files=files, map=map_job, read=partial(read, *files, name))


def read_map(path: Path) -> Map:
    """Neighbours are inferred, since the file's are often oncoming. Bicycle lanes are left out."""
    with blaming(path):
        try:
            layers = json.loads(path.read_bytes())
            lanes = [
                lane_between(
                    int(lane["id"]),
                    _points(lane["left_lane_boundary"]),
                    _points(lane["right_lane_boundary"]),
                    successors=[int(id) for id in lane["successors"]],
                )
                for lane in layers["lane_segments"].values()
                if lane["lane_type"] != "BIKE"
            ]
            drivable = [[_points(area["area_boundary"])[:, :2]] for area in layers["drivable_areas"].values()]
            crossings = layers["pedestrian_crossings"].values()
            crosswalks = [[_points(crossing["edge1"] + crossing["edge2"][::-1])[:, :2]] for crossing in crossings]
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise IcdpError(f"it is not a whole Argoverse 2 map ({type(error).__name__}: {error})") from error
        return map_from_lanes(lanes, drivable=drivable, crosswalks=crosswalks)


def _points(points: list[dict[str, Any]]) -> np.ndarray:
    xyz = np.array([(point["x"], point["y"], point["z"]) for point in points], float).reshape(-1, 3)
    xyz[:, 2] = np.nan_to_num(xyz[:, 2])
    if len(xyz) < 2 or not (np.abs(xyz) < 1e8).all():
        raise ValueError("a line has fewer than two points, or one that is not a place")
    return xyz


def read_motion(path: Path, name: str, map: Map) -> Log:
    numbers = ("position_x", "position_y", "heading", "velocity_x", "velocity_y")
    table = read_table(
        path, {"track_id": text, "object_type": text, "timestep": integer} | dict.fromkeys(numbers, number)
    )
    with blaming(path):
        (names, track), (types, type_of) = table.labels("track_id"), table.labels("object_type")
        frame = table["timestep"]
        if RECORDER not in names or frame.min() < 0 or frame.max() >= MOTION_STEPS:
            raise IcdpError(f"a scenario needs a track {RECORDER}, and timesteps from 0 to {MOTION_STEPS - 1}")
        recorder, first_rows = names.tolist().index(RECORDER), np.unique(track, return_index=True)[1]
        shapes = np.array([MOTION_TYPES.get(label, MOTION_TYPES["static"]) for label in types])[type_of[first_rows]]
        state = np.insert(np.column_stack([table[field] for field in numbers]), [3, 3], shapes[track, 1:], axis=1)
        state[track == recorder] = _recorder_boxes(state[track == recorder])
        real = np.isin(types, list(MOTION_TYPES))[type_of]
        tracks = Tracks(
            time_us=np.arange(frame.max() + 1) * STEP_US,
            names=names,
            kinds=shapes[:, 0].astype(np.uint8),
            frame=frame,
            track=track,
            state=state,
            notes={"background and unknown tracks left out": len(np.unique(track[~real]))},
        )
        return _log(tracks.barring(_distorted(frame, track)).rows(real), map, name, recorder)


def _distorted(frame: np.ndarray, track: np.ndarray) -> np.ndarray:
    first, last = np.full(track.max() + 1, np.inf), np.zeros(track.max() + 1)
    np.minimum.at(first, track, frame)
    np.maximum.at(last, track, frame)
    if frame.max() == OBSERVED_STEPS - 1:  # the test split was cut after smoothing
        last[last == frame.max()] = np.inf
    return np.minimum(frame - first[track], last[track] - frame) < DISTORTED_STEPS


def read_sensor(annotations: Path, ego_poses: Path, name: str, map: Map) -> Log:
    pose = {"timestamp_ns": integer} | dict.fromkeys(_QUATERNION + _TRANSLATION, number)
    poses = read_table(ego_poses, pose)
    boxes = read_table(
        annotations, pose | {"track_uuid": text, "category": text, "length_m": number, "width_m": number}
    )
    with blaming(annotations):
        stamps, frame = np.unique(boxes["timestamp_ns"], return_inverse=True)
        _, _, rows = np.intersect1d(stamps, poses["timestamp_ns"], return_indices=True)
        if len(rows) < max(len(stamps), 1):
            raise IcdpError(f"it is empty, or some of its timestamps have no pose in {ego_poses.name}")
        rotation, position = _rotations(poses)[rows], _translations(poses)[rows]
        # Boxes are in the ego's frame, which tilts with the road.
        centres = np.einsum("nij,nj->ni", rotation[frame], _translations(boxes)) + position[frame]
        noses = np.einsum("nij,nj->ni", rotation[frame], _rotations(boxes)[:, :, 0])
        others = _states(centres, noses)
        others[:, 3], others[:, 4] = boxes["length_m"], boxes["width_m"]
        (names, track), (categories, category) = boxes.labels("track_uuid"), boxes.labels("category")
        kinds = np.array([SENSOR_KINDS.get(label, GENERIC_OBJECT) for label in categories])
        tracks = Tracks(
            time_us=stamps // 1000,
            names=np.append(names, RECORDER),
            kinds=np.append(kinds[category[np.unique(track, return_index=True)[1]]], VEHICLE),
            frame=np.append(frame, np.arange(len(stamps))),
            track=np.append(track, np.full(len(stamps), len(names))),
            state=np.vstack([others, _recorder_boxes(_states(position, rotation[:, :, 0]))]),
        )
        return _log(tracks, map, name, len(names))


def _translations(table: Table) -> np.ndarray:
    return np.column_stack([table[field] for field in _TRANSLATION])


def _rotations(table: Table) -> np.ndarray:
    """[N, 3, 3] from unit quaternions."""
    w, x, y, z = quaternions = np.array([table[field] for field in _QUATERNION])
    if not (np.abs(quaternions) <= 1.01).all() or not np.allclose(np.square(quaternions).sum(axis=0), 1, atol=1e-3):
        raise IcdpError("qw, qx, qy and qz are not a unit quaternion")
    halves = [
        [0.5 - y * y - z * z, x * y - w * z, x * z + w * y],
        [x * y + w * z, 0.5 - x * x - z * z, y * z - w * x],
        [x * z - w * y, y * z + w * x, 0.5 - x * x - y * y],
    ]
    return 2 * np.moveaxis(np.array(halves), -1, 0)


def _states(positions: np.ndarray, noses: np.ndarray) -> np.ndarray:
    """Poses as rows of `Tracks.state` with no size or velocity."""
    unknown = np.full((len(positions), 4), np.nan)
    return np.column_stack([positions[:, :2], np.arctan2(noses[:, 1], noses[:, 0]), unknown])


def _recorder_boxes(axles: np.ndarray) -> np.ndarray:
    boxes, heading = axles.copy(), axles[:, 2]
    boxes[:, :2] += FUSION.axle_to_centre * np.column_stack([np.cos(heading), np.sin(heading)])
    boxes[:, 3:5] = FUSION.length, FUSION.width
    return boxes


def _log(tracks: Tracks, map: Map, name: str, recorder: int) -> Log:
    return build_log(
        tracks,
        map,
        name=name,
        source="argoverse2",
        map_name=name,
        recorder=recorder,
        recorder_vehicle=FUSION,
    )
