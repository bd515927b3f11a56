"""Small files in the formats of public datasets."""

import struct

import numpy as np
import pyproj
from sources.roads import write_csv

from icdp.sources.waymo_records import checksum


def write_osm(path, origin=(0.0, 0.0)):
    """Two lanelets east along y = 0, from x = 0 to 150 and on to 300. Three of their four ways run backwards."""
    project = pyproj.Proj(proj="utm", zone=31, ellps="WGS84")
    east, north = project(*origin)
    nodes = []
    for id, (x, y) in enumerate([(x, y) for y in (2, -2) for x in (0, 150, 300)], 1):
        lon, lat = project(east + x, north + y, inverse=True)
        nodes.append(f'<node id="{id}" lat="{lat:.11f}" lon="{lon:.11f}"/>')
    ways = [
        f'<way id="{id}"><nd ref="{a}"/><nd ref="{b}"/></way>'
        for id, a, b in ((11, 2, 1), (12, 4, 5), (13, 3, 2), (14, 6, 5))
    ]
    lanelets = [
        f'<relation id="{id}"><member type="way" ref="{left}" role="left"/><member type="way" ref="{left + 1}" '
        f'role="right"/><member type="relation" ref="{id + 10}" role="regulatory_element"/><tag k="type" v="lanelet"/>'
        f'<tag k="subtype" v="road"/></relation>\n<relation id="{id + 10}"><tag k="type" v="regulatory_element"/>'
        f'<tag k="subtype" v="speed_limit"/><tag k="sign_type" v="{limit}"/></relation>'
        for id, left, limit in ((21, 11, "25mph"), (22, 13, "50kmh"))
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(['<?xml version="1.0"?>', "<osm>", *nodes, *ways, *lanelets, "</osm>"]))
    return path


def write_interaction(folder, alter=lambda row: row):
    """A recording of 20 s with two cars and a pedestrian, each of whose rows goes through `alter`."""

    def rows(track, type, x, y, vx, vy, **shape):
        return [
            alter(
                {"track_id": track, "frame_id": frame, "timestamp_ms": 100 * frame, "agent_type": type}
                | {"x": round(x + vx * frame / 10, 3), "y": round(y + vy * frame / 10, 3), "vx": vx, "vy": vy, **shape}
            )
            for frame in range(1, 201)
        ]

    car, site = {"psi_rad": 0.0, "length": 4.0, "width": 1.8}, folder / "recorded_trackfiles/Site"
    write_osm(folder / "maps/Site.osm")
    write_csv(site / "vehicle_tracks_007.csv", rows(1, "car", 5, 0, 10, 0, **car) + rows(2, "car", 35, 0, 10, 0, **car))
    write_csv(site / "pedestrian_tracks_007.csv", rows("P1", "pedestrian/bicycle", 100, -5, 0, -1))
    return folder


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def message(*fields):
    """Protobuf's wire format from (number, value): an int, a double, a float32, or bytes."""
    parts = []
    for number, value in fields:
        if isinstance(value, bytes):
            wire, body = 2, varint(len(value)) + value
        elif isinstance(value, int):
            wire, body = 0, varint(value)
        else:
            wire, body = (5, value.tobytes()) if isinstance(value, np.float32) else (1, struct.pack("<d", value))
        parts.append(varint(number << 3 | wire) + body)
    return b"".join(parts)


def waymo_scenario(name):
    """The ego and a lead drive east at 10 m/s. Lane 1 leads through the single point 2 to 3, which has a light."""

    def points(number, xs, y):
        return [(number, message((1, float(x)), (2, float(y)), (3, 0.0))) for x in xs]

    def track(id, type, x, *, z=0.0, hidden=()):
        shape = [(number, np.float32(value)) for number, value in ((5, 5), (6, 2), (8, 2 * np.pi), (9, 10), (10, 0))]
        states = [
            message((2, -1.0), (11, 0)) if step in hidden else message((2, x + step), (3, 0.0), (4, z), *shape, (11, 1))
            for step in range(91)
        ]
        return 2, message((1, id), (2, type), *((3, state) for state in states))

    def feature(id, number, *fields):
        return 8, message((1, id), (number, message(*fields)))

    return message(
        *((1, step / 10) for step in range(91)),
        track(7, 1, 40.0, hidden=range(20, 25)),
        track(8, 1, 10.0),
        track(9, 1, 12.0, z=7.0),
        (5, name.encode()),
        (6, 1),
        *((7, message((1, message((1, 3), (2, 4 if step < 30 else 6))))) for step in range(91)),
        feature(1, 3, (1, 25.0), (2, 2), *points(8, range(101), 0), (10, varint(2))),
        feature(2, 3, (2, 2), *points(8, [100], 0), (10, 3)),
        feature(3, 3, (1, 0.0), (2, 2), *points(8, range(100, 201), 0)),
        feature(4, 3, (2, 3), *points(8, range(101), -3)),
        feature(5, 5, *points(2, (0, 200), -4)),
        feature(6, 5, *points(2, (200, 0), 2.5)),
    )


def write_tfrecord(path, *payloads):
    parts = [part for payload in payloads for part in (struct.pack("<Q", len(payload)), payload)]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(part + struct.pack("<I", checksum(part)) for part in parts))
    return path
