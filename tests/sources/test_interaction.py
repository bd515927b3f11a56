import numpy as np
import pytest
from sources.roads import boxes_of, read_only_log
from sources.samples import write_interaction, write_osm

import icdp
from icdp.errors import IcdpError
from icdp.scene.traffic import PEDESTRIAN, VEHICLE
from icdp.sources import lanelet2


def test_lanelets_run_the_way_their_sides_say_whatever_their_stored_order(tmp_path):
    (first, second), _ = lanelet2.read_lanes(write_osm(tmp_path / "map.osm"))
    assert first.ribbon[:, :6] == pytest.approx(np.array([[0, 2, 0, 0, 0, -2], [150, 2, 150, 0, 150, -2]]), abs=1e-4)
    assert second.ribbon[:, 2] == pytest.approx([150, 300], abs=1e-4)
    assert first.successors == [22]
    assert (first.speed_limit, second.speed_limit) == pytest.approx((11.176, 13.889), abs=1e-3)


@pytest.mark.parametrize(("text", "limit"), [("36", 10), ("36 km/h", 10), ("10 m/s", 10), ("0", np.nan)])
def test_a_lanelets_own_limit_is_in_kmh_unless_it_has_a_unit(tmp_path, text, limit):
    path, rule = write_osm(tmp_path / "map.osm"), '<member type="relation" ref="31" role="regulatory_element"/>'
    path.write_text(path.read_text().replace(rule, f'<tag k="speed_limit" v="{text}"/>'))
    (first, _), _ = lanelet2.read_lanes(path)
    assert first.speed_limit == pytest.approx(limit, nan_ok=True)


def test_a_map_of_a_real_place_is_in_utm(tmp_path):
    (first, _), _ = lanelet2.read_lanes(write_osm(tmp_path / "map.osm", origin=(3.0, 45.0)))
    assert first.ribbon[0, 2:4] == pytest.approx([500_000, 4_982_950.4], abs=0.1)


def test_a_recording_is_a_drive_with_a_scenario_for_each_car(tmp_path):
    log, _ = read_only_log(write_interaction(tmp_path))
    assert (log.name, log.drive, log.map_name) == ("Site_007", "Site_007", "Site")
    assert log.traffic.kinds.tolist() == [VEHICLE, VEHICLE, PEDESTRIAN]
    assert log.windows[["driver", "count"]].tolist() == [(0, 151), (1, 151)]
    assert boxes_of(log, "P1")[1][0] == pytest.approx([100, -5.1, -np.pi / 2, 0.6, 0.6, 0, -1])


def test_a_missing_map_is_named(tmp_path):
    (write_interaction(tmp_path / "data") / "maps/Site.osm").unlink()
    with pytest.raises(IcdpError, match=r"Site\.osm.*--maps"):
        icdp.ingest(tmp_path / "data", tmp_path / "store", workers=1)


def test_a_value_that_is_not_a_number_is_named(tmp_path):
    write_interaction(tmp_path, lambda row: row | {"vx": "nan"} if row["frame_id"] == 9 else row)
    with pytest.raises(IcdpError, match=r"vehicle_tracks_007\.csv: vx has no value in data row 9"):
        read_only_log(tmp_path)
