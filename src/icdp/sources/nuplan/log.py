"""A log's `.db` file as a `Log`, with every frame and every object as the devkit would give them."""

import re
import sqlite3
from collections import Counter
from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from icdp.errors import IcdpError, unknown
from icdp.scene.log import DRIVER, Log
from icdp.scene.map import Map
from icdp.scene.traffic import GREEN, KINDS, RED, STEP_US, TRAFFIC_CONE, UNKNOWN, YELLOW, Traffic, build_traffic
from icdp.scene.vehicle import PACIFICA
from icdp.sources.nuplan.database import TOKEN, opened, rows_of, select, whole_table
from icdp.sources.nuplan.map import EPSG
from icdp.sources.nuplan.scenes import STRIDE, Scene, choose_windows, legs_of, tag_stretches

POSE = ("x", "y", "qw", "qx", "qy", "qz")
MOTION = ("vx", "vy", "acceleration_x", "acceleration_y")
BOX = ("x", "y", "yaw", "length", "width", "vx", "vy")
LIGHT_STATES = {b"green": GREEN, b"yellow": YELLOW, b"red": RED}
LARGEST = 2e7  # twice any UTM coordinate


def drive_of(log_name: str) -> str:
    """A log's name is its drive's, followed by the seconds at which it starts and ends."""
    return re.sub(r"_\d+_\d+$", "", log_name)


def map_name_of(path: Path) -> str:
    with opened(path, "nuPlan log") as database:
        return _map_name(database)


def read_log(path: Path, map: Map) -> Log:
    notes: Counter[str] = Counter()
    with opened(path, "nuPlan log") as database:
        map_name = _map_name(database)
        frames = _frames(database, notes)
        poses = whole_table(database, "ego_pose", ["token"], ["epsg", *POSE, *MOTION])
        states = _ego_states(poses, frames, map_name)
        traffic, track_names = _traffic(database, frames, states, map, notes)
        legs, routes = legs_of(_scenes(database, poses), frames["scene_token"], states[:, :3], map, notes)
        tagged = select(database, "scenario_tag WHERE typeof(type) = 'text'", {"lidar_pc_token": TOKEN, "type": "O"})
    tags, types = tag_stretches(rows_of(frames["token"], tagged["lidar_pc_token"]), tagged["type"])
    tokens = frames["token"].view(">u8").astype(np.uint64)
    return Log(
        name=path.stem,
        drive=drive_of(path.stem),
        source="nuplan",
        map_name=map_name,
        stride=STRIDE,
        traffic=traffic,
        track_names=track_names,
        drivers=np.array([(PACIFICA.size, (0, len(frames)), (0, len(legs)), 0, -1)], DRIVER),
        states=states,
        legs=legs,
        routes=routes,
        tags=tags,
        types=types,
        windows=choose_windows(frames["timestamp"].copy(), tokens, tags, types),
        tokens=tokens,
        notes=dict(+notes),
    )


def _map_name(database: sqlite3.Connection) -> str:
    (name,) = database.execute("SELECT map_version FROM log").fetchone() or [None]
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise IcdpError(f"log.map_version is {name!r}, which is not the name of a map")
    return name.removesuffix(".gpkg")


def _frames(database: sqlite3.Connection, notes: Counter[str]) -> np.ndarray:
    frames = select(
        database,
        "lidar_pc WHERE lidar_token IN (SELECT token FROM lidar WHERE channel = 'MergedPointCloud')",
        {"token": TOKEN, "timestamp": "i8", "ego_pose_token": TOKEN, "scene_token": TOKEN},
    )
    if len(frames) < 2:
        raise IcdpError(f"lidar_pc has {len(frames)} frames of the channel MergedPointCloud")
    frames = frames[np.argsort(frames["timestamp"], kind="stable")]
    steps, nominal = np.diff(frames["timestamp"]), STEP_US / STRIDE
    if not steps.all():
        raise IcdpError(f"lidar_pc has two frames with the timestamp {frames['timestamp'][steps.argmin()]}")
    if not 0.8 * nominal < np.median(steps) < 1.2 * nominal:
        raise IcdpError(f"lidar_pc.timestamp rises by {np.median(steps):g} a frame; nuPlan's rises by 50000 µs")
    notes["gaps between frames"] = int((steps > 1.5 * nominal).sum())
    return frames


def _numbers(rows: np.ndarray, table: str, columns: tuple[str, ...]) -> np.ndarray:
    """The columns side by side. SQLite keeps NaN as NULL, which arrives here as NaN again."""
    values = structured_to_unstructured(rows[list(columns)])
    if values.size and not -LARGEST < values.min() <= values.max() < LARGEST:
        row, column = np.argwhere(~(np.abs(values) < LARGEST))[0]
        raise IcdpError(
            f"{table}.{columns[column]} is {values[row, column]} at rowid {rows['rowid'][row]}; "
            f"it must be a finite number below {LARGEST:g}"
        )
    return values


def _poses(rows: np.ndarray) -> np.ndarray:
    values = _numbers(rows, "ego_pose", POSE)
    norms = np.linalg.norm(values[:, 2:], axis=1)
    if not norms.all():
        raise IcdpError(f"ego_pose has a zero quaternion at rowid {rows['rowid'][norms.argmin()]}")
    w, x, y, z = values[:, 2:].T / norms
    # The minus sign is pyquaternion's, and so the devkit's. The usual formula has a plus.
    return np.column_stack([values[:, :2], np.arctan2(2 * (w * z - x * y), 1 - 2 * (y * y + z * z))])


def _ego_states(poses: np.ndarray, frames: np.ndarray, map_name: str) -> np.ndarray:
    rows = rows_of(poses["token"], frames["ego_pose_token"])
    if rows.min() < 0:
        raise IcdpError(f"ego_pose has no row for the frame at timestamp {frames['timestamp'][rows.argmin()]}")
    poses = poses[rows]
    if (epsg := poses["epsg"][0]) > 0 and epsg != EPSG.get(map_name, epsg):
        raise IcdpError(f"ego_pose.epsg is {epsg:.0f}, but the map {map_name} is in EPSG:{EPSG[map_name]}")
    return np.column_stack([_poses(poses), _numbers(poses, "ego_pose", MOTION)])


def _scenes(database: sqlite3.Connection, poses: np.ndarray) -> dict[bytes, Scene]:
    columns = {"token": TOKEN, "goal_ego_pose_token": TOKEN, "roadblock_ids": "O"}
    scenes = select(database, "scene ORDER BY name", columns)
    rows, goals = rows_of(poses["token"], scenes["goal_ego_pose_token"]), np.full((len(scenes), 3), np.nan)
    goals[rows >= 0] = _poses(poses[rows[rows >= 0]])
    return {
        token: Scene(
            goal=goals[rank],
            block_ids=[int(fid) for fid in re.findall(r"[0-9]{1,18}", str(route))],
            anchors=2 <= rank < len(scenes) - 2,
        )
        for rank, (token, _, route) in enumerate(scenes)
    }


def _traffic(
    database: sqlite3.Connection, frames: np.ndarray, states: np.ndarray, map: Map, notes: Counter[str]
) -> tuple[Traffic, np.ndarray]:
    """The traffic, and the name of each track."""
    tracks = select(
        database,
        "track JOIN category ON category.token = category_token ORDER BY track.rowid",
        {"track.token": TOKEN, "name": "O"},
    )
    for name in set(tracks["name"]) - set(KINDS):
        raise unknown("category.name", str(name), KINDS)
    kinds = np.array([KINDS.index(name) for name in tracks["name"]], np.uint8)

    boxes = whole_table(database, "lidar_box", ["lidar_pc_token", "track_token"], BOX)
    frame = rows_of(frames["token"], boxes["lidar_pc_token"])
    track = rows_of(tracks["track.token"], boxes["track_token"])
    if not (kept := (frame >= 0) & (track >= 0)).all():
        notes["boxes of no frame or no track, left out"] = int((~kept).sum())
        boxes, frame, track = boxes[kept], frame[kept], track[kept]
    static = kinds[track] >= TRAFFIC_CONE
    missing = np.isnan(boxes["vx"]) | np.isnan(boxes["vy"])  # the devkit expects some, so they are no sign of damage
    notes["boxes with no velocity, taken as still"] = int((missing & ~static).sum())
    boxes["vx"][static | missing] = boxes["vy"][static | missing] = 0
    values = _numbers(boxes, "lidar_box", BOX)
    for row in np.flatnonzero((boxes["length"] < 0) | (boxes["width"] < 0)):
        raise IcdpError(f"lidar_box has a negative length or width at rowid {boxes['rowid'][row]}")

    notes["frames whose objects the devkit would meet in another order"] = _frames_out_of_order(database, frames)
    lights = _lights(database, frames, map, notes)
    traffic = build_traffic(frames["timestamp"], kinds, frame, track, values, lights, np.round(states[:, :2]))
    return traffic, np.array([f"{token:016x}" for token in tracks["track.token"].view(">u8").tolist()], "S16")


def _frames_out_of_order(database: sqlite3.Connection, frames: np.ndarray) -> int:
    """Reactive traffic depends on the order of objects. The devkit asks for none, and we take it to get row order."""
    query = (
        "SELECT lidar_box.rowid FROM lidar_box JOIN track ON track.token = track_token "
        "JOIN category ON category.token = category_token JOIN lidar_pc ON lidar_pc.token = lidar_pc_token "
        "WHERE lidar_pc.token = ?"
    )
    sample = frames["token"][[0, len(frames) // 2, -1]].view("V8").tolist()
    orders = (database.execute(query, [token]).fetchall() for token in sample)
    return sum(order != sorted(order) for order in orders)


def _lights(database: sqlite3.Connection, frames: np.ndarray, map: Map, notes: Counter[str]) -> np.ndarray:
    rows = whole_table(database, "traffic_light_status", ["lidar_pc_token", "status"], ["lane_connector_id"])
    frame = rows_of(frames["token"], rows["lidar_pc_token"])
    segment = rows_of(np.where(map.segments["connector"], map.segments["id"], np.inf), rows["lane_connector_id"])
    state = np.select([rows["status"] == name for name in LIGHT_STATES], list(LIGHT_STATES.values()), UNKNOWN)
    notes["light states of connectors that the map lacks, left out"] = int((segment < 0).sum())
    return np.column_stack([frame, segment, state])[(frame >= 0) & (segment >= 0)]
