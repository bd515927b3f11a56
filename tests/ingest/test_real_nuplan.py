"""Three real logs. No real city map may be passed on, so they get one built from real patches of Singapore."""

from itertools import pairwise

import numpy as np
import pytest
import shapely

import icdp
from icdp.commands.benchmarks.grid_city import City, MapLayers, area_of
from icdp.scene.traffic import TRAFFIC_CONE
from icdp.store.reader import Store

SINGAPORE = "2021.09.29.01.04.10_veh-49_00808_00872"
TAGGED = "2021.09.13.19.54.06_veh-45_00781_00843"
BARE = "2021.09.16.14.14.03_veh-45_00441_00502"


def singapore_layers(patches):
    segments = {}
    for patch in map(np.load, patches):
        lines = np.stack([patch["lane_left"], patch["lane_centre"], patch["lane_right"]], axis=1)
        for line, connector, block in zip(lines, patch["lane_is_connector"], patch["lane_roadblock_id"], strict=True):
            left, centre, right = line
            along = [min(side, side[::-1], key=lambda way: np.square(way - centre).sum()) for side in (left, right)]
            segments[end(centre[0]), end(centre[-1])] = ([along[0], centre, along[1]], connector, int(block))
    layers, starting, ending, areas, links = MapLayers(), {}, {}, {}, {}
    for (start, stop), (lines, connector, block) in sorted(segments.items(), key=lambda item: item[1][1]):
        areas.setdefault(block, []).append(area_of(lines).buffer(0))
        if connector:
            (before, from_block), (after, to_block) = ending.get(start, (None, None)), starting.get(stop, (None, None))
            layers.add_connector(lines, before, after, block, None, "")
            links[block] = [
                new or old for new, old in zip((from_block, to_block), links.get(block, [0, 0]), strict=True)
            ]
        else:
            starting[start] = ending[stop] = layers.add_lane(lines, block, len(areas[block]), None), block
    for block, parts in areas.items():
        layer = "lane_group_connectors" if block in links else "lane_groups_polygons"
        layers.add(layer, shapely.union_all(parts), *links.get(block, ()), fid=block)
    return layers


def end(point):
    return tuple(point.round(2))


@pytest.fixture(scope="module")
def stored(samples, real_nuplan_logs, tmp_path_factory):
    maps = tmp_path_factory.mktemp("maps")
    patches = sorted(samples.glob("nuplan/scenes/singapore_*.npz"))
    singapore_layers(patches).write(maps / "sg-one-north/9.17.1964/map.gpkg", 32648)
    City(2, 2).layers.write(maps / "us-pa-pittsburgh-hazelwood/9.17.1937/map.gpkg", 32617)  # far from the drives
    assert not icdp.ingest(real_nuplan_logs, maps / "store", maps=maps, workers=1).failed
    return Store(maps / "store")


@pytest.mark.parametrize(
    ("name", "role", "frames", "tracks", "boxes", "tags", "metres"),
    [
        (SINGAPORE, "train", 1280, 35, 2129, 1058, 387),
        (TAGGED, "train", 1240, 57, 2509, 1149, 537),
        (BARE, "test", 1220, 48, 1702, 0, 764),
    ],
)
def test_every_row_is_read(stored, name, role, frames, tracks, boxes, tags, metres):
    log = stored.log(name)
    assert stored.logs[name].role == role
    assert (len(log.traffic.frames), len(log.track_names), len(log.traffic.boxes)) == (frames, tracks, boxes)
    assert np.diff(log.tags["frames"]).sum() == tags
    assert round(np.hypot(*np.diff(log.states[:, :2], axis=0).T).sum()) == metres
    assert not log.traffic.boxes["vx"][log.traffic.kinds[log.traffic.boxes["track"]] >= TRAFFIC_CONE].any()
    assert np.isnan(log.legs["goal"]).all() and not log.legs["anchors"].any()
    assert not any("order" in note for note in log.notes)


def test_singapore_lies_on_its_map_and_pittsburgh_does_not(stored):
    assert [stored.logs[name].on_road for name in (SINGAPORE, TAGGED, BARE)] == [1153, 0, 0]
    assert stored.log(BARE).notes == {"scenes with no route": 4}


def test_the_ego_faces_the_way_it_moves(stored):
    states = stored.log(SINGAPORE).states
    steps = np.diff(states[::10, :2], axis=0) @ [1, 1j]
    assert np.abs(np.angle(steps * np.exp(-1j * states[5:-5:10, 2]))).max() < 0.05


def test_real_routes_start_at_the_ego_and_lose_their_repeats(stored):
    log, map = stored.log(SINGAPORE), stored.map("sg-one-north")
    routes = [log.routes[slice(*leg["route"])] for leg in log.legs]
    assert all(len(route) and len(set(route)) == len(route) for route in routes)
    assert map.blocks["id"][routes[-1]].tolist() == [50175, 51356, 50123, 50312, 51296, 49950, 50050]
    assert log.notes["routes with a gap that no lane joins"] == 4  # the patches hold only part of them


def test_logs_too_short_for_the_devkit_still_give_scenarios(stored):
    assert stored.log(BARE).windows[["first", "count", "type"]].tolist() == [
        (42, 150, -1),
        (342, 150, -1),
        (642, 150, -1),
    ]
    for name in (SINGAPORE, TAGGED):
        windows = stored.log(name).windows
        assert len(windows) >= 2 and windows["type"].max() >= 0
        assert all(a["first"] + 2 * (a["count"] - 1) < b["first"] for a, b in pairwise(windows))
