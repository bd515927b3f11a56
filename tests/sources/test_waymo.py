import numpy as np
import pytest
from sources.roads import boxes_of, read_only_log
from sources.samples import message, waymo_scenario, write_tfrecord

import icdp
from icdp.errors import IcdpError
from icdp.scene.lane_names import entry_rows
from icdp.scene.map import DRIVABLE
from icdp.scene.map_index import inside_any
from icdp.scene.route import has_gap
from icdp.scene.traffic import GREEN, RED
from icdp.sources import waymo
from icdp.sources.waymo_records import checksum
from icdp.store.reader import Store


@pytest.fixture(scope="module")
def scenario(tmp_path_factory):
    return read_only_log(write_tfrecord(tmp_path_factory.mktemp("waymo") / "one.tfrecord", waymo_scenario("abc")))


def test_the_checksum_is_the_masked_crc32c():
    crc = 0xE3069283  # the standard check value
    assert checksum(b"123456789") == ((crc >> 15) + (crc << 17) + 0xA282EAD8) % 2**32


def test_tracks_keep_their_gaps_and_lose_stray_values_and_other_levels(scenario):
    log, _ = scenario
    frames, boxes = boxes_of(log, "7")
    assert frames.tolist() == [*range(20), *range(25, 91)]
    assert boxes[0] == pytest.approx([40, 0, 0, 5, 2, 10, 0], abs=1e-5)
    assert not len(boxes_of(log, "9")[0])
    assert log.track_names[log.drivers["track"]].tolist() == [b"7", b"8"]


def test_lanes_join_through_a_single_point_and_limits_are_in_mph(scenario):
    log, map = scenario
    entries = entry_rows(map)
    assert list(entries) == [1, 3]
    assert map.segments["speed_limit"][list(entries.values())] == pytest.approx([11.176, np.nan], nan_ok=True)
    route = log.routes[slice(*log.legs[-1]["route"])]
    assert len(route) == len(map.blocks) and not has_gap(map, route)


def test_the_road_reaches_towards_its_edges_and_not_past_them(scenario):
    assert [inside_any(scenario[1], DRIVABLE, 48.0, y) for y in (2.3, 2.7, -2.3, -4.2)] == [True, False, True, False]


def test_lights_are_on_the_way_into_their_lane(scenario):
    log, map = scenario
    entry = entry_rows(map)[3]
    assert log.traffic.lights.tolist() == [(entry, RED)] * 30 + [(entry, GREEN)] * 61
    assert map.segments["signalled"].nonzero()[0].tolist() == [entry]


def test_each_record_is_a_drive_and_a_damaged_one_costs_only_itself(tmp_path):
    path = write_tfrecord(tmp_path / "data/validation.tfrecord-00000-of-00150", *map(waymo_scenario, "abc"))
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    outcome = icdp.ingest(path.parent, tmp_path / "store", workers=1)
    assert "checksum" in outcome.failed[str(path)]
    assert [entry.name for entry in Store(tmp_path / "store").entries("val")] == ["a", "c"]


def test_an_example_record_is_refused(tmp_path):
    example = message((1, message((1, message((1, b"scenario/id"), (2, message((1, message((1, b"abc"))))))))))
    with pytest.raises(IcdpError, match="not its tf_example files"):
        icdp.ingest(write_tfrecord(tmp_path / "example.tfrecord", example), tmp_path / "store", workers=1)


@pytest.mark.parametrize(
    ("path", "role"),
    [
        ("uncompressed_scenario_validation_validation.tfrecord-00000-of-00150", "val"),
        ("training_data/testing_interactive.tfrecord-00000-of-00150", "test"),
        ("Training/one.tfrecord", "train"),
        ("retraining/one.tfrecord", None),
    ],
)
def test_the_role_is_in_the_files_name_or_else_its_folders(tmp_path, path, role):
    (job,) = waymo.find([write_tfrecord(tmp_path / "data" / path, waymo_scenario("a"))], None)
    assert job.role == role
