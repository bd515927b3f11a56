from collections import Counter

import numpy as np
import pyarrow.parquet
import pytest
from sources.roads import boxes_of

from icdp.scene.log import VX
from icdp.scene.map import linked
from icdp.scene.traffic import BARRIER, TRAFFIC_CONE
from icdp.store.reader import Store


@pytest.fixture(scope="module")
def store(argoverse_store):
    return Store(argoverse_store)


def log_named(store, prefix):
    return store.log(next(name for name in store.logs if name.startswith(prefix)))


def recorder(log):
    (driver,) = np.flatnonzero(log.track_names[log.drivers["track"]] == b"AV")
    return log.drivers[driver]["frames"].tolist(), log.driver_states(driver)


def test_roles_come_from_the_folders(store):
    assert Counter(entry.role for entry in store.entries()) == {"train": 4, "val": 3, "test": 1}
    assert not len(log_named(store, "0a0af725").windows), "the test split has no future"


def test_the_motion_ego_is_at_its_rear_axle_and_avoids_the_distorted_ends(store, samples):
    (path,) = samples.glob("argoverse2/motion-forecasting/val/*/*.parquet")
    table = pyarrow.parquet.read_table(path, filters=[("track_id", "=", "AV")])
    frames, states = recorder(log_named(store, "00a0ec58"))
    assert frames == [10, 100]
    assert states[:, :2] == pytest.approx(np.column_stack([table["position_x"], table["position_y"]])[10:100], abs=1e-6)
    assert np.hypot(*np.diff(states[:, :2], axis=0).T) * 10 == pytest.approx(states[1:, VX], rel=0.1)


def test_sensor_boxes_are_in_the_world_frame(store):
    log = log_named(store, "adcf7d18")
    bollards = [boxes_of(log, name.decode())[1] for name in log.track_names[log.traffic.kinds == BARRIER]]
    assert len(bollards) == 41
    assert np.median([np.ptp(boxes[:, :2], axis=0).max() for boxes in bollards]) < 0.3
    static = log.traffic.boxes[log.traffic.kinds[log.traffic.boxes["track"]] >= TRAFFIC_CONE]
    assert not static["vx"].any()


def test_the_sensor_ego_turns_left_smoothly(store):
    _, states = recorder(log_named(store, "7fab2350"))
    assert np.degrees(states[-1, 2] - states[0, 2]) == pytest.approx(58, abs=3)
    assert np.abs(np.diff(states[:, VX])).max() < 0.6


def test_maps_leave_out_bicycle_lanes_and_join_up(store):
    assert len(np.unique(store.map(log_named(store, "0a1e6f0a").map_name).segments["id"])) == 71 - 37
    for name in store.maps:
        map = store.map(name)
        for segment, outline in zip(map.segments, map.outlines, strict=True):
            starts = map.outlines[linked(map, segment["successors"]), 1, 0]
            assert (np.hypot(*(starts - outline[1, -1]).T) < 1).all()
            if segment["left"] >= 0:
                beside = map.outlines[segment["left"], 1]
                assert (beside[-1] - beside[0]) @ (outline[1, -1] - outline[1, 0]) > 0, "no neighbour is oncoming"
