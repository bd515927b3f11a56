"""The reader against what the official devkit returns for the same files."""

import csv
import json
from itertools import groupby

import numpy as np
import pytest

from icdp.scene.map import CONNECTOR, DRIVABLE, INTERSECTION, LANE
from icdp.scene.map_index import distance_to_kind, inside_any, owners_at
from icdp.store.cutting import devkit_window
from icdp.store.reader import Store


@pytest.fixture(scope="module")
def stored(reference_store):
    return Store(reference_store)


@pytest.fixture(scope="module")
def scenarios(reference, stored):
    """The devkit's description and arrays, our log, the anchor and the frames of each scenario."""
    found = []
    for expected in json.loads((reference / "reader/scenarios.json").read_text()):
        log = stored.log(expected["log"])
        (anchor,) = np.flatnonzero(log.tokens == int(expected["token"], 16))
        first, count = devkit_window(log.traffic.frames["time_us"], log.stride, anchor, expected["type"])
        arrays = np.load(reference / f"reader/{expected['token']}.npz")
        found.append((expected, arrays, log, anchor, first + log.stride * np.arange(count)))
    assert len(found) == 16
    return found


def by_map(reference, stored, name):
    with (reference / "reader" / name).open() as file:
        groups = [(stored.map(map), list(rows)) for map, rows in groupby(csv.DictReader(file), lambda row: row["map"])]
    assert len(groups) == 4
    return groups


def ids(table, rows):
    return " ".join(map(str, table["id"][rows]))


def linked(map, span):
    return map.links[slice(*span)]


def test_stamps_and_ego_states(scenarios):
    for _, arrays, log, _, frames in scenarios:
        time_us = log.traffic.frames["time_us"]
        assert time_us[frames].tolist() == arrays["time_us"].tolist()
        assert time_us[frames[0] - 42 : frames[0] + 1 : 2].tolist() == arrays["history_time_us"].tolist()
        np.testing.assert_allclose(log.states[frames], arrays["expert"], rtol=0, atol=1e-14)


def test_routes_goals_and_types(scenarios, stored):
    for expected, _, log, anchor, _ in scenarios:
        leg = log.leg_at(0, anchor)
        assert log.map_name == expected["map"] and leg["anchors"]
        route = log.routes[slice(*leg["logged_route"])]
        assert ids(stored.map(log.map_name).blocks, route) == " ".join(expected["route"])
        np.testing.assert_allclose(leg["goal"], expected["goal"] or np.nan, rtol=0, atol=1e-14)
        types = [log.types[tag["type"]] for tag in log.tags if anchor in range(*tag["frames"])]
        assert max(types, default="unknown") == expected["type"]


def test_anchors_are_the_devkits_4160(stored):
    legs = np.concatenate([stored.log(name).legs for name in stored.logs])
    assert np.diff(legs["frames"][legs["anchors"]]).sum() == 4160


def test_objects_and_lights_in_the_devkits_order(scenarios, stored):
    for _, arrays, log, _, frames in scenarios:
        for iteration in (0, 75, len(frames) - 1):
            frame, wanted = log.traffic.frames[frames[iteration]], arrays["object_iteration"] == iteration
            boxes, lights = log.traffic.boxes[slice(*frame["boxes"])], log.traffic.lights[slice(*frame["lights"])]
            assert log.track_names[boxes["track"]].astype(str).tolist() == arrays["object_track"][wanted].tolist()
            assert log.traffic.kinds[boxes["track"]].tolist() == arrays["object_type"][wanted].tolist()
            state = np.array(boxes.tolist())[:, 1:] + [frame["x"], frame["y"], 0, 0, 0, 0, 0]
            np.testing.assert_allclose(state, arrays["object_state"][wanted], rtol=0, atol=1e-5)
            connectors = stored.map(log.map_name).segments["id"][lights["segment"]]
            expected = arrays["lights"][arrays["lights"][:, 0] == iteration, 1:]
            assert np.column_stack([connectors, lights["state"]]).tolist() == expected.tolist()


def test_segments(reference, stored):
    for map, rows in by_map(reference, stored, "segments.csv"):
        stop_fids = {}
        for segment, row in zip(map.segments, rows, strict=True):
            assert (str(segment["id"]), segment["connector"]) == (row["id"], row["kind"] != "lane")
            assert ids(map.blocks, [segment["block"]]) == row["block"]
            assert ids(map.segments, linked(map, segment["successors"])) == row["successors"]
            assert segment["signalled"] == int(row["signalled"])
            np.testing.assert_equal(segment["speed_limit"], float(row["speed_limit"] or 0) or np.nan)
            for polygon, fid in zip(linked(map, segment["stop_lines"]), row["stop_lines"].split(), strict=True):
                assert stop_fids.setdefault(polygon, int(fid)) == int(fid)
            line = map.lines[slice(*segment["line"])]
            edges = map.edges[slice(*map.polygons[segment["polygon"]]["edges"])] - np.tile(line[0, :2], 2)
            area = abs((edges[:, 0] * edges[:, 3] - edges[:, 1] * edges[:, 2]).sum()) / 2
            measured = [len(line), segment["length"], area, *line[len(line) // 2, [0, 1, 3]]]
            expected = [float(row[name]) for name in ("vertices", "length", "area", "x", "y", "heading")]
            np.testing.assert_allclose(measured, expected, rtol=0, atol=1e-6)
        assert [fid for _, fid in sorted(stop_fids.items())] == sorted(set(stop_fids.values()))


def test_blocks(reference, stored):
    for map, rows in by_map(reference, stored, "blocks.csv"):
        for block, row in zip(map.blocks, rows, strict=True):
            assert (str(block["id"]), block["connector"]) == (row["id"], row["kind"] != "roadblock")
            assert ids(map.segments, linked(map, block["segments"])) == row["segments"]
            assert ids(map.blocks, linked(map, block["successors"])) == row["successors"]


def test_points(reference, stored):
    owners = np.empty(64, np.int32)
    for map, rows in by_map(reference, stored, "points.csv"):
        for row in rows:
            x, y = float(row["x"]), float(row["y"])
            for kind, column in ((LANE, "lanes"), (CONNECTOR, "connectors")):
                assert ids(map.segments, owners[: owners_at(map, kind, x, y, owners)]) == row[column]
            assert inside_any(map, INTERSECTION, x, y) == int(row["in_intersection"])
            distance = distance_to_kind(map, DRIVABLE, x, y, 200.0)
            assert distance == pytest.approx(float(row["drivable_distance"]), abs=1e-6)


def test_the_formats_assumptions_hold(stored):
    assert all(map.checks and all(map.checks.values()) for map in stored.maps.values())
    assert all(log.on_road == log.positions for log in stored.logs.values())
