"""Small roads and drives, as lanes and as the tables of own logs."""

import csv

import numpy as np

from icdp.sources.discovery import discover
from icdp.sources.lane_map import map_from_lanes
from icdp.sources.lanes import lane_around

WIDTH = 3.5


def straight(id, start, end, **details):
    return lane_around(id, np.array([start, end], float), WIDTH, **details)


def arc(centre, radius, start_deg, end_deg, points=30):
    angles = np.radians(np.linspace(start_deg, end_deg, points))
    return centre + radius * np.column_stack([np.cos(angles), np.sin(angles)])


def junction():
    """Two lanes east (1, 2) that go straight on (3, 4, then 5, 6), a left turn from the left one (7, 8), and 9 west."""
    return map_from_lanes(
        [
            straight(1, (-200, 0), (0, 0)),
            straight(2, (-200, -WIDTH), (0, -WIDTH)),
            straight(3, (0, 0), (30, 0)),
            straight(4, (0, -WIDTH), (30, -WIDTH)),
            straight(5, (30, 0), (430, 0)),
            straight(6, (30, -WIDTH), (430, -WIDTH)),
            lane_around(7, arc((0, 20), 20, -90, 0), WIDTH),
            straight(8, (20, 20), (20, 220)),
            straight(9, (430, WIDTH), (-200, WIDTH)),
        ]
    )


def blocks_of(map, *ids):
    """The blocks of some lanes, in driving order."""
    return [block for id in ids for block in map.segments["block"][map.segments["id"] == id].tolist()]


def poses_along(points, step=1.0):
    points = np.array(points, float)
    along = np.append(0, np.cumsum(np.hypot(*np.diff(points, axis=0).T)))
    xy = np.column_stack([np.interp(np.arange(0, along[-1], step), along, axis) for axis in points.T])
    dx, dy = np.gradient(xy, axis=0).T
    return np.column_stack([xy, np.arctan2(dy, dx)])


RADIUS = 300.0


def bend_lanes(**extra):
    """Rows of two lanes round a left bend of 900 m, in two halves."""
    return [
        {"lane": f"{side}-{half}", "x": x, "y": y, "width": WIDTH, **extra}
        for side, offset in (("right", 0), ("left", WIDTH))
        for half, start in (("a", -100), ("b", -10))
        for x, y in arc((0, RADIUS), RADIUS - offset, start, start + 90, 60).round(3).tolist()
    ]


def on_bend(track, times, *, start=0.0, speed=12.0, offset=0.0, type="vehicle", velocity=True, **extra):
    """Rows of a box whose rear axle keeps to the bend, `offset` metres left of the right lane."""
    rows = []
    for time in np.asarray(times).tolist():
        heading, radius, ahead = (start + speed * time) / RADIUS, RADIUS - offset, 0.26 * 4.5
        cos, sin = np.cos(heading), np.sin(heading)
        x, y = radius * sin + ahead * cos, RADIUS - radius * cos + ahead * sin
        row = {"x": x, "y": y, "heading": heading, "length": 4.5, "width": 1.9}
        row |= {"vx": (RADIUS - y) * speed / RADIUS, "vy": x * speed / RADIUS} if velocity else {}
        numbers = {name: round(float(value), 5) for name, value in row.items()}
        rows.append({"time": round(time, 4), "track": track, "type": type, **numbers, **extra})
    return rows


def ticks(seconds, rate=10, offset=0.0):
    return offset + np.arange(round(seconds * rate) + 1) / rate


def bend_drive(seconds=20, **options):
    return on_bend("ego", ticks(seconds), **options) + on_bend("lead", ticks(seconds), start=30, **options)


def write_csv(path, rows, **dialect):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]), **{"lineterminator": "\n"} | dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


def write_drive(folder, tracks=None, lanes=None, **tables):
    for name, rows in {
        "tracks": tracks or bend_drive(),
        "lanes": lanes or bend_lanes(speed_limit=14),
        **tables,
    }.items():
        write_csv(folder / f"{name}.csv", rows)
    return folder


def read_only_log(folder):
    """The log and map under a folder, without a store."""
    (job,), unreadable = discover([folder], None)
    assert not unreadable
    map = job.map.read()
    return job.read(map), map


def boxes_of(log, name):
    """A track's frames, and its rows of world x, y, heading, length, width, vx and vy."""
    frames, boxes = log.traffic.frames, log.traffic.boxes
    frame = np.repeat(np.arange(len(frames)), np.diff(frames["boxes"])[:, 0])
    own = log.track_names[boxes["track"]] == name.encode()
    centres = [frames[axis][frame] + boxes[axis] for axis in "xy"]
    state = np.column_stack([*centres, *(boxes[field] for field in ("heading", "length", "width", "vx", "vy"))])
    return frame[own], state[own]
