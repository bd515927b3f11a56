"""Made-up logs in nuPlan's format, as full as a busy real one, for benchmarks that must need no dataset.

The ego circles two city blocks in the inner lane. Other vehicles share its loop or turn right round one block in the
outer lane, and all keep the same pace, so nothing ever collides.
"""

import sqlite3
from contextlib import closing
from itertools import product, repeat
from pathlib import Path
from typing import Any

import numpy as np

from icdp.commands.benchmarks.grid_city import EPSG, INNER, OUTER, SPACING_M, City, Piece, position, write_table
from icdp.scene.traffic import KINDS, PEDESTRIAN, TRAFFIC_CONE, VEHICLE

MAP_NAME = "grid-city"
TOWN, CITY = (5, 4), (68, 4)
"""Columns and rows of junctions. The city is 5 km long, with over 5,000 segments, and has the same traffic."""

RATE, SCENE_FRAMES, TRACK_FRAMES, POSES_A_FRAME = 20, 400, 600, 5
SIZES = {VEHICLE: (4.6, 1.9), PEDESTRIAN: (0.7, 0.7), TRAFFIC_CONE: (0.4, 0.4)}
PACE = {VEHICLE: 1.0, PEDESTRIAN: 0.2, TRAFFIC_CONE: 0.0}
BOX_COLUMNS = "x, y, z, width, length, height, vx, vy, vz, yaw, confidence"


def write_dataset(
    folder: Path, *, logs: int = 1, seconds: int = 60, objects: int = 100, size: tuple[int, int] = TOWN
) -> list[Path]:
    """Write a map and logs that `icdp.ingest(folder, ...)` finds. Each log is a drive, named `drive-N`."""
    city = City(*size)
    city.layers.write(folder / "maps" / MAP_NAME / "1.0" / "map.gpkg", EPSG)
    paths = [folder / f"drive-{number}.db" for number in range(logs)]
    for seed, path in enumerate(paths):
        write_log(path, city, seconds, objects, seed)
    return paths


def write_log(path: Path, city: City, seconds: int, objects: int, seed: int) -> None:
    random, frames = np.random.default_rng(seed), seconds * RATE
    time = np.arange(frames) / RATE
    phase = 0.3 * time + random.uniform(0, 2 * np.pi)
    travelled = 5 * time - 2 / 0.3 * np.cos(phase) + random.uniform(0, 400)
    speed, acceleration = 5 + 2 * np.sin(phase), 0.6 * np.cos(phase)
    loop = city.loop(1 + 1j, {1: 2, 1j: 1, -1: 2, -1j: 1}, INNER)
    ego, heading, piece = _follow([piece.centre for piece in loop], travelled)

    with closing(sqlite3.connect(path)) as database, database:
        tables = _Tables(database, random)
        (log,) = tables.add("log", "map_version", [MAP_NAME])
        (lidar,) = tables.add("lidar", "log_token, channel", [log], ["MergedPointCloud"])
        qw, qz, zero = np.cos(heading / 2), np.sin(heading / 2), np.zeros(frames)
        motion = ego.real, ego.imag, qw, zero, zero, qz, speed, zero, acceleration, zero, zero + EPSG
        columns = "x, y, qw, qx, qy, qz, vx, vy, acceleration_x, acceleration_y, epsg"
        poses = tables.add("ego_pose", columns, *np.repeat(motion, POSES_A_FRAME, axis=1))[::POSES_A_FRAME]
        starts = np.arange(0, frames, SCENE_FRAMES)
        names = [f"scene-{number:04d}" for number in range(len(starts))]
        routes = [" ".join(str(part.block) for part in (loop[at:] + loop[:at])[:-2]) for at in piece[starts]]
        goals = poses[np.minimum(starts + 2 * SCENE_FRAMES, frames - 1)]
        scenes = tables.add("scene", "name, roadblock_ids, goal_ego_pose_token", names, routes, goals)
        stamps = 1_620_000_000_000_000 + seed * 10**10 + np.arange(frames) * 50_000 + random.integers(-50, 50, frames)
        columns = "timestamp, ego_pose_token, lidar_token, scene_token"
        tokens = tables.add("lidar_pc", columns, stamps, poses, repeat(lidar), scenes.repeat(SCENE_FRAMES)[:frames])
        tagged = tokens[piece % 2 == 1]
        tables.add("scenario_tag", "lidar_pc_token, type", tagged, repeat("traversing_traffic_light_intersection"))
        _add_lights(tables, city, loop, tokens, ego)
        _add_objects(tables, _circuits(city, loop), objects, tokens, travelled, speed)
        database.execute("CREATE INDEX boxes_by_frame ON lidar_box (lidar_pc_token)")


class _Tables:
    def __init__(self, database: sqlite3.Connection, random: np.random.Generator) -> None:
        self._database, self._random = database, random

    def add(self, name: str, columns: str, *values: Any) -> np.ndarray:
        """Write a table from its columns, and give its rows' new tokens."""
        tokens = np.frombuffer(self._random.bytes(8 * len(values[0])), "V8")
        lists = [column.tolist() if isinstance(column, np.ndarray) else column for column in (tokens, *values)]
        write_table(self._database, name, f"token BLOB PRIMARY KEY, {columns}", zip(*lists, strict=False))
        return tokens.astype(object)


def _follow(lines: list[np.ndarray], distance: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The point, heading and line reached at each distance round a closed loop of lines."""
    points = np.concatenate([line[:-1] for line in lines])
    steps = np.roll(points, -1) - points
    arc, length = np.cumsum(np.abs(steps)) - np.abs(steps), np.abs(steps).sum()
    direction = np.interp(distance, arc + np.abs(steps) / 2, steps / np.abs(steps), period=length)
    owner = np.repeat(np.arange(len(lines)), [len(line) - 1 for line in lines])
    reached = owner[np.searchsorted(arc, distance % length, side="right") - 1]
    return np.interp(distance, arc, points, period=length), np.angle(direction), reached


def _circuits(city: City, ego_loop: list[Piece]) -> list[tuple[int, list[np.ndarray], int]]:
    """Each loop's kind of object, its lines, and how many of every hundred objects it takes."""
    circuits = [(VEHICLE, [piece.centre for piece in ego_loop], 10)]
    circle = np.exp(2j * np.pi * np.linspace(0, 1, 65))
    for column, row in product(range(4), range(3)):
        corner, central = complex(column, row), row == 1 and column in (1, 2)
        loop = city.loop(corner, {1j: 1, 1: 1, -1j: 1, -1: 1}, OUTER)
        circuits.append((VEHICLE, [piece.centre for piece in loop], 10 if central else 3))
        if central:
            middle, radius = position(corner + 0.5 + 0.5j), SPACING_M / 2 - 9
            circuits += [
                (PEDESTRIAN, [middle + (radius - 2) * circle], 13),
                (TRAFFIC_CONE, [middle + radius * circle], 7),
            ]
    return circuits


def _add_objects(
    tables: _Tables,
    circuits: list[tuple[int, list[np.ndarray], int]],
    objects: int,
    frames: np.ndarray,
    travelled: np.ndarray,
    speed: np.ndarray,
) -> None:
    counts = np.diff(np.cumsum([0, *(share for *_, share in circuits)]) * objects // 100)
    kinds, states = [], []
    for (kind, lines, _), count in zip(circuits, counts, strict=True):
        gap = sum(np.abs(np.diff(line)).sum() for line in lines) / (count + 1)  # the place at zero is the ego's
        point, yaw, _ = _follow(lines, PACE[kind] * travelled[:, None] + gap * np.arange(1, count + 1))
        velocity, (length, width) = PACE[kind] * speed[:, None] * np.exp(1j * yaw), SIZES[kind]
        state = point.real, point.imag, 0.8, width, length, 1.6, velocity.real, velocity.imag, 0.01, yaw, 0.9
        states.append(np.broadcast_arrays(*state))
        kinds += [kind] * count
    # As with a real tracker, objects come and go: each is renamed now and then, and not all at once.
    slot = np.arange(objects)
    track = (np.arange(len(frames))[:, None] + 37 * slot % TRACK_FRAMES) // TRACK_FRAMES * objects + slot
    categories = tables.add("category", "name", KINDS)
    tracks = tables.add(
        "track", "category_token", categories[np.resize(np.array(kinds, int), track.max(initial=-1) + 1)]
    )
    owners = tracks[track.ravel()]
    values = np.concatenate(states, axis=2).reshape(len(states[0]), -1)
    columns = f"lidar_pc_token, track_token, next_token, prev_token, {BOX_COLUMNS}"
    tables.add("lidar_box", columns, frames.repeat(objects), owners, owners, owners, *values)


def _add_lights(tables: _Tables, city: City, loop: list[Piece], frames: np.ndarray, ego: np.ndarray) -> None:
    """The junction nearest the ego shows green on the connectors in use, and red on the rest."""
    grid = (ego - position(0)) / SPACING_M
    nearest, used, rows = np.round(grid), {piece.fid for piece in loop}, []
    for (junction, _, turn, _), connector in city.connectors.items():
        status = "green" if connector.fid in used or turn == -1j else "red"
        rows += [(frame, connector.fid, status) for frame in frames[nearest == junction]]
    tables.add("traffic_light_status", "lidar_pc_token, lane_connector_id, status", *zip(*rows, strict=True))
