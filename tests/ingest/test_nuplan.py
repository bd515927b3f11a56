"""Finding and reading nuPlan's files, sound or not."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import icdp
from icdp.commands.benchmarks.grid_city import EPSG, City
from icdp.sources.nuplan import database as tables
from icdp.sources.nuplan.log import read_log
from icdp.sources.nuplan.map import read_map
from icdp.store.map_facts import map_facts
from icdp.store.reader import Store
from icdp.store.records import encode_log

pytestmark = pytest.mark.usefixtures("quick_maps")


@pytest.fixture(scope="module")
def town(fleet_original):
    return read_map(fleet_original / "maps/grid-city/1.0/map.gpkg")


@pytest.mark.parametrize("layout", ["nuplan-v1.1/splits/trainval", "nuplan-v1.1/trainval"])
def test_the_usual_variables_find_both_layouts(fleet, store, tmp_path, monkeypatch, layout):
    (logs := tmp_path / "data" / layout).mkdir(parents=True)
    shutil.move(fleet / "drive-0.db", logs)
    monkeypatch.setenv("NUPLAN_DATA_ROOT", str(tmp_path / "data"))
    monkeypatch.setenv("NUPLAN_MAPS_ROOT", str(fleet / "maps"))
    assert icdp.ingest([], store).added == ["drive-0"]


def test_links_odd_names_and_litter_do_not_matter(fleet, store, tmp_path):
    folder = fleet.rename(tmp_path / "my logs #1?%20é")
    (folder / "again").symlink_to(folder)
    for litter in ("._drive-0.db", "Thumbs.db", "notes.txt"):
        (folder / litter).write_text("x")
    before = sorted(folder.iterdir())
    outcome = icdp.ingest([folder, folder / "drive-1.db"], store, workers=1)
    assert (len(outcome.added), outcome.failed) == (4, {})
    assert sorted(folder.iterdir()) == before


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("UPDATE lidar_box SET x = NULL WHERE rowid = 7", "lidar_box.x is nan at rowid 7"),
        ("UPDATE lidar_box SET yaw = 1e999 WHERE rowid = 9", "lidar_box.yaw is inf at rowid 9"),
        ("UPDATE lidar_box SET y = 'north' WHERE rowid = 9", "lidar_box has a value of the wrong type"),
        ("UPDATE lidar_box SET width = -2 WHERE rowid = 9", "negative length or width at rowid 9"),
        ("UPDATE ego_pose SET vx = NULL WHERE rowid = 6", "ego_pose.vx is nan at rowid 6"),
        ("UPDATE ego_pose SET qw = 0, qz = 0", "zero quaternion"),
        ("DELETE FROM ego_pose WHERE rowid = 6", "ego_pose has no row"),
        ("UPDATE category SET name = 'vehicel' WHERE name = 'vehicle'", "did you mean 'vehicle'"),
        ("UPDATE lidar_pc SET timestamp = timestamp / 1000", "rises by 50 a frame"),
        ("UPDATE lidar_pc SET timestamp = 5 WHERE rowid < 3", "two frames with the timestamp 5"),
        ("DELETE FROM lidar_pc", "has 0 frames"),
        ("DROP TABLE lidar_box", "no such table: lidar_box"),
        ("UPDATE log SET map_version = '../elsewhere'", "not the name of a map"),
        ("UPDATE log SET map_version = 'us-ma-boston'", "us-ma-boston/<version>/map.gpkg, is not in"),
    ],
)
def test_a_bad_log_is_named_and_the_good_one_is_kept(fleet, store, edit, messages, script, cause):
    edit(fleet / "drive-1.db", script)
    outcome = icdp.ingest([fleet / "drive-0.db", fleet / "drive-1.db"], store, workers=1)
    assert outcome.added == list(Store(store).logs) == ["drive-0"]
    assert Store(store).skipped == outcome.failed
    printed = messages()
    assert cause in printed and "drive-1.db" in printed and "1 added, 1 failed" in printed


@pytest.mark.parametrize("length", [0, 50, 40960, -100])
def test_a_truncated_log_is_left_out_until_it_is_whole(fleet, store, length):
    whole = (fleet / "drive-1.db").read_bytes()
    (fleet / "drive-1.db").write_bytes(whole[:length])
    (cause,) = icdp.ingest(fleet, store, workers=1).failed.values()
    assert "drive-1.db is damaged, cut short" in cause
    (fleet / "drive-1.db").write_bytes(whole)
    assert icdp.ingest(fleet, store, workers=1).added == ["drive-1"]
    assert not Store(store).skipped


def test_a_log_that_is_still_being_written_is_not_read_in_part(fleet, town):
    with closing(sqlite3.connect(fleet / "drive-0.db")) as database:
        database.executescript("PRAGMA journal_mode = WAL; UPDATE lidar_box SET x = x + 1")
        with pytest.raises(icdp.IcdpError, match="its latest rows are still in"):
            read_log(fleet / "drive-0.db", town)


def test_paths_that_give_nothing_say_what_they_hold(fleet, store, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "packed").mkdir()
    (tmp_path / "packed/mini.zip").touch()
    causes = {
        "absent": "does not exist",
        "empty": "is empty; icdp reads nuPlan",
        "packed": "only mini.zip; unpack archives first",
        "fleet/maps": "holds no log, only map.gpkg",
    }
    for name, cause in causes.items():
        with pytest.raises(icdp.IcdpError, match=cause):
            icdp.ingest(tmp_path / name, store)
    with pytest.raises(icdp.IcdpError, match=r"and 3 more: its map, grid-city.*is not in .*empty.*--maps"):
        icdp.ingest(fleet, store, maps=tmp_path / "empty")
    assert not store.exists()


def test_a_link_that_leads_nowhere_is_not_called_damaged(fleet, store, quick_maps):
    (fleet / "gone.db").symlink_to("unmounted/gone.db")
    assert "cannot be read: No such file" in icdp.ingest(fleet, store, workers=1).failed[str(fleet / "gone.db")]


def test_a_broken_map_is_named(fleet, fleet_map, store, edit):
    edit(fleet_map, "UPDATE boundaries SET geom = substr(geom, 1, 30)")
    with pytest.raises(icdp.IcdpError, match=r"map\.gpkg: boundaries has a shape that cannot be read"):
        icdp.ingest(fleet, store, workers=1)


def test_assumptions_that_fail_and_a_drive_off_its_map_are_reported(fleet, fleet_map, store, edit, messages):
    edit(fleet_map, "DELETE FROM baseline_paths WHERE fid = (SELECT min(fid) FROM baseline_paths)")
    edit(fleet / "drive-0.db", "UPDATE ego_pose SET x = x + 5000")
    icdp.ingest([fleet / "drive-0.db", fleet / "drive-1.db"], store, workers=1)
    printed = messages()
    assert "grid-city: 50.0% of ego positions on the road" in printed and "often off the road" in printed
    assert "fails the check that each lane and connector has a centre line" in printed


def test_another_order_of_objects_in_the_devkit_is_noticed(fleet, edit, town):
    edit(fleet / "drive-0.db", "DROP INDEX boxes_by_frame; CREATE INDEX i ON lidar_box (lidar_pc_token, track_token)")
    assert any("another order" in note for note in read_log(fleet / "drive-0.db", town).notes)


@pytest.mark.parametrize(
    ("route", "note"),
    [("''", "empty"), ("NULL", "empty"), ("'1000000'", "nowhere near the drive")],
)
def test_a_useless_route_is_inferred_and_counted(fleet, edit, town, route, note):
    sound = read_log(fleet / "drive-0.db", town)
    edit(fleet / "drive-0.db", f"UPDATE scene SET roadblock_ids = {route}, goal_ego_pose_token = NULL")
    log = read_log(fleet / "drive-0.db", town)
    assert log.notes == {f"routes inferred, the logged one being {note}": 2}
    assert log.routes[slice(*log.legs[0]["route"])][:2].tolist() == sound.routes[:2].tolist()
    assert np.isnan(log.legs["goal"]).all()


def test_a_log_with_nothing_but_the_ego_is_read(fleet, store, edit):
    emptied = ("lidar_box", "track", "scene", "scenario_tag", "traffic_light_status")
    edit(fleet / "drive-0.db", ";".join(f"DELETE FROM {table}" for table in emptied))
    icdp.ingest(fleet / "drive-0.db", store, thin=True, roles={"drive-0": "train"})
    log = Store(store).log("drive-0")
    assert (len(log.traffic.boxes), len(log.windows), log.legs["anchors"].any()) == (0, 1, False)


def test_a_box_with_no_velocity_is_still_and_counted(fleet, edit, town):
    edit(fleet / "drive-0.db", "UPDATE lidar_box SET vx = NULL WHERE rowid = 1")
    log = read_log(fleet / "drive-0.db", town)
    assert log.notes == {"boxes with no velocity, taken as still": 1}
    assert log.traffic.boxes[["vx", "vy"]][0].tolist() == (0, 0)


def test_no_scenario_spans_a_gap(fleet, edit, town):
    edit(fleet / "drive-0.db", "DELETE FROM lidar_pc WHERE rowid BETWEEN 200 AND 215")
    log = read_log(fleet / "drive-0.db", town)
    assert log.notes["gaps between frames"] == 1 and not len(log.windows)


def test_thinning_keeps_every_other_frame_of_training_logs_alone(fleet, store, town):
    icdp.ingest(fleet, store, thin=True, roles={"drive-0": "train", "*": "val"}, workers=1)
    whole, thin = read_log(fleet / "drive-0.db", town), Store(store).log("drive-0")
    assert (thin.stride, len(thin.tokens), Store(store).log("drive-1").stride) == (1, 0, 2)
    assert np.array_equal(thin.states, whole.states[::2])
    for kept, frame in zip(thin.traffic.frames, whole.traffic.frames[::2], strict=True):
        assert kept["time_us"] == frame["time_us"]
        for rows in ("boxes", "lights"):
            ours, all_rows = getattr(thin.traffic, rows), getattr(whole.traffic, rows)
            assert np.array_equal(ours[slice(*kept[rows])], all_rows[slice(*frame[rows])])
    assert thin.legs["frames"].tolist() == [[0, 200], [200, 220]]
    assert "with --thin, and this ingest has no option" in icdp.ingest(fleet, store, workers=1).failed["drive-0"]


def test_borrowed_vehicles_see_the_recording_one_and_share_its_role(fleet, store):
    icdp.ingest(fleet / "drive-0.db", store, roles={"drive-0": "test"})
    outcome = icdp.ingest(fleet / "drive-0.db", store, any_vehicle=True, workers=1)
    assert (outcome.unchanged, outcome.added) == (["drive-0"], ["drive-0.others"])
    own, others = Store(store).log("drive-0"), Store(store).log("drive-0.others")
    assert Store(store).logs[others.name].role == "test" and len(others.windows) >= 4
    assert all(others.vehicle(driver).length == pytest.approx(4.6) for driver in range(len(others.drivers)))
    assert map_facts(others.source) == map_facts(own.source)
    (recorder,) = np.flatnonzero(others.track_names == b"ego")
    boxes, frames = others.traffic.boxes[others.traffic.boxes["track"] == recorder], others.traffic.frames
    offsets = (frames["x"] + boxes["x"]) + 1j * (frames["y"] + boxes["y"]) - own.states[::2, :2] @ [1, 1j]
    np.testing.assert_allclose(offsets, 1.461 * np.exp(1j * own.states[::2, 2]), atol=1e-4)


def test_borrowed_vehicles_see_the_recording_ones_velocity_in_the_world_frame(fleet, store, edit, quick_maps):
    edit(fleet / "drive-0.db", f"UPDATE ego_pose SET qw = {np.cos(0.3)}, qz = {np.sin(0.3)}, vx = 8, vy = 1")
    icdp.ingest(fleet / "drive-0.db", store, any_vehicle=True, workers=1)
    others = Store(store).log("drive-0.others")
    boxes = others.traffic.boxes[others.track_names[others.traffic.boxes["track"]] == b"ego"]
    assert len(boxes)
    np.testing.assert_allclose(boxes["vx"] + 1j * boxes["vy"], (8 + 1j) * np.exp(0.6j), atol=1e-4)


numbers = st.none() | st.floats() | st.integers(-(2**63), 2**63 - 1) | st.integers(-2, 2) | st.integers(-(2**40), 2**40)


@given(
    rows=st.lists(st.tuples(st.binary(max_size=12), st.text(max_size=20), numbers, numbers), min_size=1, max_size=20),
    page_size=st.sampled_from([512, 4096]),
)
def test_pages_read_as_sqlite_reads_them(tmp_path_factory, rows, page_size):
    path = tmp_path_factory.mktemp("pages") / "table.db"
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(f"PRAGMA page_size = {page_size}; CREATE TABLE t (key, unwanted, a FLOAT, b)")
        database.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", rows * 300)
        database.execute("DELETE FROM t WHERE rowid % 7 = 0")
    with tables.opened(path, "table") as database, pytest.MonkeyPatch.context() as patch:
        expected = tables.select(database, "t", {"rowid": "i8", "key": "S8", "b": "f8", "a": "f8"})
        patch.delattr(tables, "select")
        assert tables.whole_table(database, "t", ["key"], ["b", "a"]).tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    "script",
    [
        "ALTER TABLE lidar_box ADD COLUMN remark",
        "ALTER TABLE lidar_box ADD COLUMN remark; UPDATE lidar_box SET remark = zeroblob(9000 * (rowid = 5))",
        "PRAGMA page_size = 65536; VACUUM",
        "PRAGMA auto_vacuum = FULL; VACUUM",
    ],
)
def test_how_sqlite_lays_out_a_log_does_not_matter(fleet, edit, town, script):
    expected = encode_log(read_log(fleet / "drive-0.db", town))
    edit(fleet / "drive-0.db", script)
    assert encode_log(read_log(fleet / "drive-0.db", town)) == expected


def damaged(content, random):
    """Cut short, or with bytes changed, half of them in the headers of pages."""
    if random.random() < 0.1:
        return content[: random.integers(len(content))]
    content = np.frombuffer(content, np.uint8).copy()
    places = random.integers(len(content), size=random.choice([1, 3, 30]))
    places[::2] = places[::2] // 4096 * 4096 + random.integers(16, size=len(places[::2]))
    content[places] = random.integers(256, size=len(places))
    return content.tobytes()


@pytest.fixture(scope="module")
def read_damaged_log(fleet_original, tmp_path_factory, town):
    def read(seed):
        path.write_bytes(damaged((fleet_original / "drive-0.db").read_bytes(), np.random.default_rng(seed)))
        return read_log(path, town)

    path = tmp_path_factory.mktemp("damaged") / "damaged.db"
    return read


@settings(max_examples=100)
@example(seed=621)  # a page that hides some of its rows
@given(seed=st.integers(0, 2**32))
def test_a_damaged_log_gives_a_sound_result_or_a_clear_error(read_damaged_log, seed):
    try:
        log = read_damaged_log(seed)
    except icdp.IcdpError as error:
        assert "damaged.db" in str(error)
    else:
        assert np.isfinite(log.states).all() and np.isfinite(log.traffic.boxes.view("f4").reshape(-1, 8)[:, 1:]).all()
        assert (np.diff(log.traffic.frames["time_us"]) > 0).all()
        assert len(log.traffic.boxes) == 4400 or any("left out" in note for note in log.notes)


@pytest.fixture(scope="module")
def small_map(tmp_path_factory):
    path = tmp_path_factory.mktemp("small") / "map.gpkg"
    City(2, 2).layers.write(path, EPSG)
    return path


@settings(max_examples=60)
@given(seed=st.integers(0, 2**32))
def test_a_damaged_map_gives_a_sound_result_or_a_clear_error(small_map, seed):
    path = small_map.with_name("damaged.gpkg")
    path.write_bytes(damaged(small_map.read_bytes(), np.random.default_rng(seed)))
    try:
        map = read_map(path)
    except icdp.IcdpError as error:
        assert str(path) in str(error)
    else:
        assert np.isfinite(map.edges).all() and np.isfinite(map.outlines).all() and map.segments["length"].min() > 0
