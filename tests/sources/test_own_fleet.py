"""A fleet's store over several ingests: drives are mended and added, and maps change."""

import pickle
import resource
import shutil
from contextlib import contextmanager

import pytest
from sources.roads import bend_drive, bend_lanes, write_csv

import icdp
from icdp.sources import intake, own
from icdp.store.reader import Store

RED_LIGHT = [{"time": 1, "lane": "right-b", "state": "red"}]


@pytest.fixture
def fleet(tmp_path):
    """One drive, on a map with no speed limits."""
    write_csv(tmp_path / "fleet/lanes.csv", bend_lanes())
    write_csv(tmp_path / "fleet/monday/tracks.csv", bend_drive(8))
    return tmp_path / "fleet"


@pytest.fixture
def ingest(fleet, tmp_path):
    return lambda paths=fleet, store="store", **options: icdp.ingest(paths, tmp_path / store, workers=1, **options)


def digests(folder):
    store = Store(folder)
    return {name: entry.digest for name, entry in (store.maps | store.logs).items()}


def test_a_first_ingest_that_failed_leaves_no_mark_on_the_map(ingest, fleet, tmp_path):
    write_csv(fleet / "monday/tracks.csv", [row | {"heading": row["heading"] * 57.3} for row in bend_drive(8)])
    with pytest.raises(icdp.IcdpError, match="degrees"):
        ingest()
    write_csv(fleet / "monday/tracks.csv", bend_drive(8))
    ingest()
    ingest(store="fresh")
    assert digests(tmp_path / "store") == digests(tmp_path / "fresh")
    assert Store(tmp_path / "store").maps["fleet"].speed_limits == 1


def test_a_light_that_the_stored_map_lacks_waits_until_the_map_is_made_again(ingest, fleet, tmp_path):
    ingest()
    write_csv(fleet / "tuesday/tracks.csv", bend_drive(8))
    write_csv(fleet / "tuesday/lights.csv", RED_LIGHT)
    assert "'right-b' has no light in the stored map" in ingest().failed["tuesday"]
    outcome = ingest(replace=True)
    assert (outcome.replaced, outcome.added) == (["monday"], ["tuesday"])
    ingest(store="fresh")
    assert digests(tmp_path / "store") == digests(tmp_path / "fresh")


def test_replacing_one_drive_keeps_the_limits_that_all_of_them_gave(ingest, fleet, tmp_path):
    write_csv(fleet / "tuesday/tracks.csv", bend_drive(8, speed=20))
    ingest()
    before = digests(tmp_path / "store")
    write_csv(fleet / "monday/tracks.csv", bend_drive(9))
    assert ingest(fleet / "monday", replace=True).replaced == ["monday"]
    assert digests(tmp_path / "store")["fleet"] == before["fleet"]


def test_the_same_drive_on_another_map_is_a_change(ingest, tmp_path):
    ingest()
    maps = write_csv(tmp_path / "survey/lanes.csv", bend_lanes(speed_limit=9)).parent
    with pytest.raises(icdp.IcdpError, match="on the map fleet, not survey; add --replace"):
        ingest(maps=maps)
    assert ingest(maps=maps, replace=True).replaced == ["monday"]
    assert Store(tmp_path / "store").logs["monday"].map_name == "survey"


@pytest.mark.parametrize("name", ["tracks.csv.gz", "Tracks.xlsx", "tags.csv.txt", "lights.ods"])
def test_a_table_in_another_format_is_never_passed_over(ingest, fleet, name):
    write_csv(fleet / "tuesday" / name, RED_LIGHT)
    if not name.lower().startswith("tracks"):
        write_csv(fleet / "tuesday/tracks.csv", bend_drive(8))
    (fleet / "monday/tracks.xlsx").write_text("the workbook that tracks.csv was saved from")
    outcome = ingest()
    (cause,) = outcome.failed.values()
    assert outcome.added == ["monday"] and f"{name} is in a format that icdp does not read" in cause


def test_nor_is_a_misnamed_one_but_unrelated_files_are(ingest, fleet):
    for name in ("tuesday/track.csv", "friday/tracks.csv", "friday/traffic_lights.csv", "notes/costs.csv"):
        write_csv(fleet / name, bend_drive(8))
    write_csv(fleet / "monday/fuel.csv", RED_LIGHT)
    outcome = ingest()
    assert outcome.added == ["monday"] and len(outcome.failed) == 2
    assert "holds track.csv but no tracks.csv" in outcome.failed[str(fleet / "tuesday")]
    assert (
        "traffic_lights.csv would not be read; name it lights.csv" in outcome.failed[str(fleet / "friday/tracks.csv")]
    )


def test_a_bad_table_in_memory_is_named_and_costs_only_its_drive(ingest, fleet):
    drives = {"good": fleet / "monday/tracks.csv", "ragged": {"x": [1, 2], "y": [1]}, "bare": {"x": [1, 2]}}
    outcome = ingest({"lanes": fleet / "lanes.csv"} | {name: {"tracks": table} for name, table in drives.items()})
    assert outcome.added == ["good"]
    assert outcome.failed["ragged"].startswith("the tracks of ragged cannot be used")
    assert outcome.failed["bare"].startswith("the tracks of bare: it has no column time")


@contextmanager
def full_disk(room):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, usual[1]))
    try:
        with pytest.raises(icdp.IcdpError, match=r"^cannot write .*: File too large"):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def test_a_full_disk_is_not_blamed_on_a_table_in_memory(ingest):
    with full_disk(100):
        ingest({"monday": {"tracks": {"x": list(range(10_000))}}})


@pytest.mark.parametrize("adding", [False, True])
def test_a_removal_that_was_stopped_is_finished_by_the_same_command(ingest, fleet, tmp_path, adding):
    write_csv(fleet / "tuesday/tracks.csv", bend_drive(9))
    ingest()
    shutil.copytree(tmp_path / "store", tmp_path / "whole")
    paths = [write_csv(fleet / "friday/tracks.csv", bend_drive(10))] * adding
    with full_disk(5000):
        ingest(paths, remove="mon*")
    for store in ("store", "whole"):
        ingest(paths, store, remove="mon*")
    Store(tmp_path / "store").require_finished()
    assert digests(tmp_path / "store") == digests(tmp_path / "whole")
    assert (
        len({sum(file.stat().st_size for file in tmp_path.glob(f"{name}/data-*")) for name in ("store", "whole")}) == 1
    )
    with pytest.raises(icdp.IcdpError, match="unknown log or drive"):
        ingest(paths, remove="mon*")


def test_a_stray_time_adds_no_hours(ingest, fleet, tmp_path):
    rows = [row | {"time": row["time"] + 1.7e9} for row in bend_drive(8)]
    write_csv(fleet / "monday/tracks.csv", [*rows, rows[0] | {"time": 0}])
    ingest()
    assert 8 <= Store(tmp_path / "store").logs["monday"].seconds < 11


def test_a_table_in_another_format_is_refused_from_python_too(ingest, fleet):
    tables = {"tracks": fleet / "monday/tracks.csv", "tags": write_csv(fleet / "notes.dat", RED_LIGHT)}
    with pytest.raises(icdp.IcdpError, match=r"notes\.dat is not a table that icdp reads"):
        ingest({"lanes": fleet / "lanes.csv", "monday": tables})


def test_the_work_for_one_drive_does_not_grow_with_the_fleet(ingest, fleet, monkeypatch):
    for number in range(30):
        shutil.copytree(fleet / "monday", fleet / f"day-{number}")
    tasks, listed = [], []
    monkeypatch.setattr(intake, "convert_log", lambda task: tasks.append(pickle.dumps(task)) or "not read")
    monkeypatch.setattr(own, "_listing", lambda folder, listing=own._listing: listed.append(folder) or listing(folder))
    with pytest.raises(icdp.IcdpError, match="not read"):
        ingest()
    assert listed.count(fleet) == 1 and sum(b"monday" in task for task in tasks) == 1
