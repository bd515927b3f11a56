from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest
from sources.roads import (
    WIDTH,
    bend_drive,
    bend_lanes,
    boxes_of,
    on_bend,
    read_only_log,
    ticks,
    write_csv,
    write_drive,
)
from sources.samples import write_osm

import icdp
from icdp.errors import IcdpError
from icdp.scene.lane_names import entry_rows, lane_id
from icdp.scene.map import linked
from icdp.scene.traffic import BICYCLE, GENERIC_OBJECT, GREEN, PEDESTRIAN, RED, VEHICLE
from icdp.store.reader import Store
from icdp.store.scenarios import cut_scenario, listed_scenarios


def read(folder, tracks=None, lanes=None, **tables):
    return read_only_log(write_drive(folder / "drive", tracks, lanes, **tables))


def truth(log, frames, **options):
    rows = on_bend("", log.traffic.frames["time_us"][frames] / 1e6, **options)
    return np.array([list(row.values())[3:] for row in rows])


def test_rows_at_ten_hertz_are_kept_as_they_are_and_the_ego_drives_alone(tmp_path):
    log, _ = read(tmp_path)
    frames, boxes = boxes_of(log, "lead")
    assert frames.tolist() == list(range(201))
    assert boxes == pytest.approx(truth(log, frames, start=30), abs=1e-5)
    assert log.track_names[log.drivers["track"]].tolist() == [b"ego"]


def test_the_roads_end_is_an_exit_on_any_map_but_nuplans(tmp_path):
    log, map = read(tmp_path)
    (choice,) = listed_scenarios(log)
    exits = [cut_scenario(replace(log, source=source), map, choice).exits for source in ("own", "nuplan")]
    assert [len(poses) for poses in exits] == [2, 0]


def test_any_vehicle_drives_on_request_or_where_there_is_no_ego(tmp_path):
    icdp.ingest(write_drive(tmp_path / "a"), tmp_path / "store", workers=1, any_vehicle=True)
    assert len(Store(tmp_path / "store").log("a").drivers) == 2
    log, _ = read(tmp_path, [row | {"track": row["track"] + "1"} for row in bend_drive()])
    assert len(log.windows) == 2


@pytest.mark.parametrize("velocity", [True, False])
@pytest.mark.parametrize(("rate", "offset"), [(2, 0.0), (3, 0.21), (10, 0.037), (25, 0.01), (100, 0.004)])
def test_streams_at_any_rate_and_offset_come_to_one_clock(tmp_path, rate, offset, velocity):
    ego = on_bend("ego", ticks(20, 20), velocity=velocity)
    log, _ = read(tmp_path, ego + on_bend("lead", ticks(20, rate, offset), start=30, velocity=velocity))
    assert set(np.diff(log.traffic.frames["time_us"])) == {100_000}
    frames, boxes = boxes_of(log, "lead")
    assert set(range(7, 200)) <= set(frames)
    assert boxes[3:] == pytest.approx(truth(log, frames[3:], start=30), abs=0.02)


def test_jitter_does_not_make_a_track_flicker(tmp_path):
    times = ticks(20) + np.random.default_rng(0).choice([-0.012, -0.005, 0.005, 0.012], 201)
    log, _ = read(tmp_path, on_bend("ego", ticks(20)) + on_bend("lead", times, start=30))
    assert set(np.diff(boxes_of(log, "lead")[0])) == {1}


def test_dropped_frames_are_bridged_for_the_ego_and_stay_masked_for_others(tmp_path):
    log, _ = read(tmp_path, [row for row in bend_drive() if not 5.05 < row["time"] < 5.45])
    assert log.drivers["frames"].tolist() == [[0, 201]]
    assert np.hypot(*np.diff(log.states[:, :2], axis=0).T) == pytest.approx(1.2, abs=0.01)
    assert set(range(201)) - set(boxes_of(log, "lead")[0]) == {51, 52, 53, 54}


def test_a_drive_is_cut_at_gaps_and_no_history_reaches_across_one(tmp_path):
    rows = [row for row in bend_drive(30) if not 10.05 < row["time"] < 10.55]
    log, _ = read(tmp_path, [row | {"time": row["time"] + 86_400 * (row["time"] > 20)} for row in rows])
    assert np.diff(log.drivers["frames"])[:, 0].tolist() == [101, 95, 100]
    history = log.traffic.frames[log.drivers["frames"][2, 0] - 21 :][:22]
    assert set(np.diff(history["time_us"])) == {100_000} and not np.diff(history["boxes"][:21]).any()


def iso(row, zone="Z", separator="T"):
    moment = datetime(2026, 3, 1, 23, 59, 50) + timedelta(seconds=row["time"])
    return row | {"time": moment.isoformat(separator) + zone}


@pytest.mark.parametrize(("zone", "separator", "hours"), [("Z", "T", 0), ("", " ", 0), ("+02:00", "T", 2)])
def test_times_may_be_iso_dates(tmp_path, zone, separator, hours):
    log, _ = read(tmp_path / "iso", [iso(row, zone, separator) for row in bend_drive()])
    assert log.traffic.frames["time_us"][0] == datetime(2026, 3, 1, 23 - hours, 59, 50, tzinfo=UTC).timestamp() * 1e6
    assert np.array_equal(log.states, read(tmp_path / "plain")[0].states)


def test_types_have_synonyms_and_only_vehicles_need_a_heading(tmp_path):
    labels = ("Truck", "person", "CYCLIST", "static object")
    others = [row for i, label in enumerate(labels) for row in on_bend(str(i), ticks(2), speed=1, type=label)]
    log, _ = read(tmp_path, bend_drive() + [row | {"heading": ""} if row["track"] == "1" else row for row in others])
    assert log.traffic.kinds[:4].tolist() == [VEHICLE, PEDESTRIAN, BICYCLE, GENERIC_OBJECT]


def test_what_is_on_another_level_is_ignored_and_a_hill_is_not(tmp_path):
    bridge, hill = on_bend("bridge", ticks(20), start=2, z=6), on_bend("hill", ticks(20), start=80, z=6)
    log, _ = read(tmp_path / "ego", bend_drive(z=0) + bridge + hill)
    assert (len(boxes_of(log, "bridge")[0]), len(boxes_of(log, "hill")[0])) == (0, 201)
    log, _ = read(tmp_path / "drone", on_bend("car", ticks(20), z=0) + bridge + hill)
    assert log.track_names[log.drivers["track"]].tolist() == [b"hill"]


def test_a_light_holds_until_its_next_row(tmp_path):
    lights = [{"time": 5.03, "lane": "right-b", "state": "Green"}, {"time": 1, "lane": "right-b", "state": "red"}]
    log, map = read(tmp_path, lights=lights)
    entry = entry_rows(map)[lane_id("right-b")]
    assert log.traffic.lights.tolist() == [(entry, RED)] * 41 + [(entry, GREEN)] * 150
    assert log.traffic.frames["lights"][9:11].tolist() == [[0, 0], [0, 1]] and map.segments[entry]["signalled"]


def test_tags_name_scenarios_and_exclude_frames(tmp_path):
    tags = [{"start": 16, "end": 20, "tag": "Exclude"}, {"start": 25, "end": 28, "tag": "roadworks"}]
    log, _ = read(tmp_path, bend_drive(40), tags=tags)
    assert log.drivers["frames"].tolist() == [[0, 160], [201, 401]]
    assert [log.types[index] for index in log.windows["type"]] == ["following_lane_with_lead", "roadworks"]


@pytest.mark.parametrize("cell", ["left-b right-b", "left-b;right-b", "['left-b', 'right-b']"])
def test_successors_may_be_listed(tmp_path, cell):
    lanes = [row | {"successors": cell * (row["lane"] == "right-a")} for row in bend_lanes(speed_limit=14)]
    _, map = read(tmp_path, lanes=lanes)
    last = {side: map.segments[map.segments["id"] == lane_id(f"{side}-a")][-1] for side in ("left", "right")}
    assert [len(linked(map, segment["successors"])) for segment in last.values()] == [0, 2]


def test_lanes_without_a_limit_take_one_from_all_the_drives_and_ingest_says_so(tmp_path, capfd, monkeypatch):
    monkeypatch.delenv("ICDP_QUIET")
    lanes = [row | {"speed_limit": 31 if row["lane"] == "left-a" else ""} for row in bend_lanes()]
    write_csv(tmp_path / "fleet/lanes.csv", lanes)
    for name, speed in (("jam", 3), ("free", 24)):
        write_csv(tmp_path / "fleet" / name / "tracks.csv", bend_drive(10, speed=speed))
    icdp.ingest(tmp_path / "fleet", tmp_path / "store", workers=1)
    assert np.unique(Store(tmp_path / "store").map("fleet").segments["speed_limit"]) == pytest.approx([25, 31])
    assert "3 of 4 lanes have no speed limit, and take one from the speeds driven: 90 km/h" in capfd.readouterr().err


def test_the_map_may_be_a_lanelet2_file_in_a_parent_folder(tmp_path):
    write_osm(tmp_path / "fleet/depot.osm")
    rows = [
        row | {"x": 10 + row["time"] * 10, "y": 0, "heading": 0} for row in on_bend("ego", ticks(20), velocity=False)
    ]
    log, _ = read_only_log(write_csv(tmp_path / "fleet/march/monday/tracks.csv", rows).parent)
    assert (log.name, log.map_name, len(log.windows)) == ("monday", "fleet", 1)


def test_tables_in_memory_give_the_same_log_as_files(tmp_path):
    tracks, lanes = pa.Table.from_pylist(bend_drive()), pa.Table.from_pylist(bend_lanes(speed_limit=14))
    arrays = {name: tracks[name].to_numpy() for name in tracks.column_names} | {"type": "car", "width": 1.9}
    drives = {"lanes": lanes, "frame": {"tracks": tracks}, "arrays": {"tracks": arrays}}
    assert icdp.ingest(drives, tmp_path / "store", workers=1).added == ["arrays", "frame"]
    assert icdp.ingest(drives, tmp_path / "store", workers=1).unchanged == ["arrays", "frame"]
    assert [path.name for path in tmp_path.iterdir()] == ["store"]
    expected, _ = read(tmp_path)
    for log in map(Store(tmp_path / "store").log, ("arrays", "frame")):
        assert np.array_equal(log.states, expected.states) and np.array_equal(log.traffic.boxes, expected.traffic.boxes)


def changed(rows, **changes):
    return [row | {name: change(row) for name, change in changes.items()} for row in rows]


def scaled(rows, factor, *names):
    return [row | {name: row[name] * factor for name in names} for row in rows]


DRIVE, LANES, NO_VELOCITY = bend_drive(), bend_lanes(speed_limit=14), bend_drive(velocity=False)
MISTAKES = {
    "tracks.csv: heading looks like degrees": {"tracks": scaled(DRIVE, 180 / np.pi, "heading")},
    "heading looks like a compass bearing;": {"tracks": changed(DRIVE, heading=lambda r: np.pi / 2 - r["heading"])},
    "heading looks like a clockwise": {"tracks": scaled(DRIVE, -1, "heading")},
    "goes up by 100 from row to row, which looks like milliseconds": {"tracks": scaled(DRIVE, 1000, "time")},
    "a time of .* looks like milliseconds": {"tracks": changed(DRIVE, time=lambda r: 1.7e12 + r["time"] * 1000)},
    "looks like frame numbers": {"tracks": scaled(DRIVE, 10, "time")},
    "by 1 from row to row, which is too slow": {"tracks": changed(DRIVE, time=lambda r: 1.7e9 + r["time"] * 10)},
    "ISO dates like": {"tracks": changed(DRIVE, time=lambda r: f"01/02/2026 10:00:{r['time']:04.1f}")},
    "vx and vy look like km/h": {"tracks": scaled(DRIVE, 3.6, "vx", "vy")},
    "give them along the world's x and y": {"tracks": changed(DRIVE, vx=lambda r: 12, vy=lambda r: 0)},
    "tracks.csv: x and y look like longitude": {"tracks": scaled(NO_VELOCITY, 1e-5, "x", "y")},
    "lanes.csv: x and y look like longitude": {"lanes": scaled(LANES, 1e-5, "x", "y")},
    "the tracks miss the map: they span x 5001": {"tracks": changed(DRIVE, x=lambda r: r["x"] + 5000)},
    "drive against the lanes": {"lanes": LANES[::-1]},
    "length 450 and width 190; give metres": {"tracks": scaled(DRIVE, 100, "length", "width")},
    "lanes.csv: speed_limit is over 45 and looks like km/h": {"lanes": bend_lanes(speed_limit=50)},
    "speed_limit is 40 where nobody": {"lanes": bend_lanes(speed_limit=40), "tracks": bend_drive(speed=10)},
    "unknown type 'vehicel'; did you mean 'vehicle'": {"tracks": changed(DRIVE, type=lambda r: "vehicel")},
    "track 'ego' in two places at one time": {"tracks": changed(DRIVE, time=lambda r: round(r["time"]))},
    "column x: a value is infinite": {"tracks": [*DRIVE, DRIVE[-1] | {"x": "inf"}]},
    "1e.30 is not a place on Earth": {"tracks": [*DRIVE[:-1], DRIVE[-1] | {"x": 1e30}]},
    "y has no value in data row 403": {"tracks": [*DRIVE, DRIVE[-1] | {"y": ""}]},
    "no column width": {"lanes": [{"lane": 1, "x": 0, "y": 0, "breadth": WIDTH}]},
    "successors names 'up'": {"lanes": bend_lanes(successors="up")},
    "successors looks like predecessors: lane 'left-b' names 'left-a'": {
        "lanes": changed(LANES, successors=lambda r: r["lane"].replace("-b", "-a") * r["lane"].endswith("b"))
    },
    "lanes.csv: x and y of lane 'left-a' double back": {"lanes": np.random.default_rng(0).permutation(LANES).tolist()},
    "the ego has length 14.8 and width 6.23 on lanes 3.5 m": {"tracks": scaled(DRIVE, 3.28, "length", "width")},
    "lane 'dot' has no length": {"lanes": [*LANES, LANES[0] | {"lane": "dot"}]},
    "lights.csv: lane '7' is not in the map": {"lights": [{"time": 0, "lane": 7, "state": "red"}]},
    "tags.csv: unknown tag 'Exlcude'; did you mean 'exclude'": {"tags": [{"start": 1, "end": 2, "tag": "Exlcude"}]},
    "tags.csv: none of its times falls within the drive": {"tags": [{"start": 5000, "end": 8000, "tag": "exclude"}]},
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_likely_mistake_is_named(tmp_path, message):
    with pytest.raises(IcdpError, match=message):
        read(tmp_path, **MISTAKES[message])


def test_nor_are_a_mines_trucks_on_its_wide_lanes_or_a_noisy_survey(tmp_path):
    trucks, wide = scaled(DRIVE, 3.28, "length", "width"), scaled(LANES, 4, "width")
    assert len(read(tmp_path / "mine", trucks, wide)[0].windows) == 1
    stepping_back = [*LANES[:9], LANES[8] | {"x": LANES[8]["x"] - 1}, *LANES[9:]]
    assert len(read(tmp_path / "survey", lanes=stepping_back)[0].windows) == 1


def test_unwrapped_headings_and_noise_are_no_mistake(tmp_path):
    random = np.random.default_rng(0)
    noisy = changed(
        DRIVE,
        heading=lambda row: row["heading"] + 4 * np.pi + random.normal(0, 0.03),
        x=lambda row: row["x"] + random.normal(0, 0.1),
        vy=lambda row: row["vy"] + random.normal(0, 0.3),
    )
    assert len(read(tmp_path, noisy)[0].windows) == 1
