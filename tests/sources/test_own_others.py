"""The road users other than the ego: their faults are named, and their noise is no fault."""

import numpy as np
import pytest
from sources.roads import RADIUS, boxes_of, on_bend, read_only_log, ticks, write_drive

from icdp.errors import IcdpError
from icdp.scene.traffic import BICYCLE, GENERIC_OBJECT, PEDESTRIAN, VEHICLE
from icdp.sources.own.kinds import TRAVELLING

TIMES, SPEED = ticks(50, 8), 12
EGO = on_bend("ego", ticks(50, 50), z=45)
LEAD = on_bend("lead", TIMES, start=30, z=45)
PARKED = [row for n in range(5) for row in on_bend(f"p{n}", TIMES, start=150 + 60 * n, speed=0, offset=-4, z=45)]


def read(folder, others, ego=EGO):
    return read_only_log(write_drive(folder / "drive", ego + others))[0]


def changed(rows, change):
    return [row | change(row) for row in rows]


def less_the_egos(*names):
    return lambda row: {name: row[name] - EGO[round(row["time"] * 50)][name] for name in names}


def in_degrees(row):
    return {"heading": np.degrees(row["heading"])}


FAULTS = {
    "other than the ego: vx and vy look relative to the ego": changed(LEAD, less_the_egos("vx", "vy")),
    "vx and vy look relative": changed(PARKED, less_the_egos("vx", "vy")),
    "vx and vy are not the way": changed(LEAD, lambda row: {"vx": SPEED, "vy": 0}),
    "vx and vy look like km/h": changed(LEAD, lambda row: {"vx": row["vx"] * 3.6, "vy": row["vy"] * 3.6}),
    "other than the ego: heading looks like degrees": changed(LEAD, in_degrees),
    "heading looks like degrees": changed(PARKED, in_degrees),
    "an angle from the ego's heading": changed(LEAD, less_the_egos("heading")),
    "typical vehicle has length 14.8 .* feet": changed(LEAD, lambda row: {"length": 14.8, "width": 6.2}),
    "typically 5,0.* m from the ego": changed(LEAD, lambda row: {"x": row["x"] + 5000}),
    "from 0 to 50 for the ego, and from 3600 to 3650": changed(LEAD, lambda row: {"time": row["time"] + 3600}),
    "time goes up by 2 between the rows of other": LEAD[::16],
    "one row each": changed(LEAD, lambda row: {"track": row["time"], "vx": "", "vy": ""}),
    "z of the other road users differs from the ego's by -44 m": changed(LEAD, lambda row: {"z": 1}),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_of_the_others_alone_is_named(tmp_path, message):
    with pytest.raises(IcdpError, match=f"tracks.csv: .*{message}"):
        read(tmp_path, FAULTS[message])


def test_positions_relative_to_the_ego_are_named_though_it_passes_the_origin(tmp_path):
    ego = on_bend("ego", ticks(70), z=45)
    with pytest.raises(IcdpError, match="x and y of the other road users look relative to the ego"):
        read(tmp_path, changed(on_bend("lead", ticks(70), z=45), lambda row: {"x": 30, "y": 0}), ego)


def test_many_good_tracks_do_not_hide_the_egos_fault(tmp_path):
    crowd = [row for n in range(9) for row in on_bend(str(n), ticks(20), start=30 + 10 * n)]
    with pytest.raises(IcdpError, match="vx and vy are 0 times"):
        read(tmp_path, crowd, changed(on_bend("ego", ticks(20)), lambda row: {"vx": 0, "vy": 0}))


def perceived(rows):
    random, noise = np.random.default_rng(0), {"x": 0.4, "y": 0.4, "heading": 0.2, "vx": 1.5, "vy": 1.5, "z": 0.5}
    return changed(rows, lambda row: {name: row[name] + random.normal(0, size) for name, size in noise.items()})


WALKER = on_bend("walker", TIMES, start=100, speed=1.5, offset=-5, type="person", z=45)
GOOD = {
    "an empty road": [],
    "a false detection far away": changed(LEAD[:5], lambda row: {"x": 9000}),
    "a platoon": LEAD + on_bend("follower", TIMES, start=-20, z=45),
    "a noisy lead": perceived(LEAD),
    "noisy parked cars": perceived(PARKED),
    "a box that is back to front": changed(LEAD, lambda row: {"heading": row["heading"] - np.pi}),
    "a pedestrian with no true heading": changed(WALKER, lambda row: {"heading": 37 * row["time"]}),
    "a stream of 1 Hz": LEAD[::8],
    "a whole site": LEAD[:40] + changed(PARKED, lambda row: {"y": row["y"] + 10 * RADIUS}),
    "a bridge over an empty road": changed(LEAD[:40], lambda row: {"z": 52}),
}


@pytest.mark.parametrize("name", GOOD)
def test_good_data_is_kept(tmp_path, name):
    assert len(read(tmp_path, GOOD[name]).windows) == 3


def test_so_is_a_standing_ego(tmp_path):
    log = read(tmp_path, perceived(LEAD + PARKED), on_bend("ego", TIMES, speed=0, z=45))
    assert len(boxes_of(log, "lead")[0]) > 400


@pytest.mark.parametrize(("length", "kind"), [(4.5, VEHICLE), (1.8, BICYCLE), (0.6, PEDESTRIAN)])
def test_an_unknown_track_is_static_only_until_it_has_travelled(tmp_path, length, kind):
    unknown = {"track": "blob", "type": "unknown", "length": length, "width": 0.6, "heading": ""}
    log = read(tmp_path, changed(LEAD, lambda row: unknown))
    assert log.traffic.kinds.tolist() == [GENERIC_OBJECT, kind, VEHICLE] and log.notes[TRAVELLING] == 1
    assert log.drivers["track"].tolist() == [2]
    before, after = (log.traffic.boxes[log.traffic.boxes["track"] == track] for track in (0, 1))
    assert len(before) in (4, 5) and len(after) > 480  # 5 m take 0.42 s
    assert np.hypot(after["vx"], after["vy"]) == pytest.approx(SPEED, abs=0.01)


def test_it_stays_in_sight_as_its_type_changes(tmp_path):
    rows = [{key: row[key] for key in row if key not in ("vx", "vy")} | {"type": "unknown"} for row in LEAD[::4]]
    counts = np.diff(read(tmp_path, rows).traffic.frames["boxes"]).ravel()
    assert set(counts[5:400]) == {2}  # from its second row on


def test_cones_may_be_logged_seldom(tmp_path):
    cones = [row for n in range(60) for row in on_bend(f"c{n}", TIMES[::40], start=9 * n, speed=0, offset=-4, z=45)]
    assert len(boxes_of(read(tmp_path, LEAD + changed(cones, lambda row: {"type": "cone"})), "lead")[0]) > 400


def test_one_that_jitters_or_jumps_is(tmp_path):
    jumping = changed(
        PARKED, lambda row: {"type": "unknown", "x": row["x"] + 20 * (row["time"] > 9) * (row["x"] > 200)}
    )
    log = read(tmp_path, perceived(jumping))
    assert set(log.traffic.kinds[1:]) == {GENERIC_OBJECT} and TRAVELLING not in log.notes
