"""A store's life: logs are added, met again, changed and removed, and drives keep their roles."""

import json
import shutil
from collections import Counter

import numpy as np
import pytest

import icdp
from icdp.store import reader, writer
from icdp.store.map_facts import map_facts
from icdp.store.reader import Store
from icdp.store.roles import hashed_role, nuplan_drives

MOVE_BOXES = "UPDATE lidar_box SET x = x + 1"
DROP_A_LANE = "DELETE FROM lanes_polygons WHERE fid = (SELECT min(fid) FROM lanes_polygons)"
OFFICIAL_VAL = "2021.06.07.11.59.52_veh-35"


@pytest.fixture
def ingest(fleet, store, quick_maps):
    return lambda paths=fleet, **options: icdp.ingest(paths, store, workers=1, **options)


def records(folder):
    store = Store(folder)
    return {name: bytes(store.record(entry)) for name, entry in (store.maps | store.logs).items()}


def roles(folder):
    return {name: entry.role for name, entry in Store(folder).logs.items()}


def wasted_bytes(folder):
    used = sum(len(record) + -len(record) % 64 for record in records(folder).values())
    return sum(path.stat().st_size for path in folder.glob("data-*")) - used


def test_the_same_logs_again_change_nothing_and_are_not_read(ingest, store, monkeypatch):
    ingest()
    before = {path: path.stat().st_mtime_ns for path in store.glob("[!.]*")}
    monkeypatch.setattr("icdp.sources.intake.convert_log", None)
    monkeypatch.setattr("icdp.sources.intake.convert_map", None)
    assert len(ingest().unchanged) == 4
    assert {path: path.stat().st_mtime_ns for path in store.glob("[!.]*")} == before


def test_copies_are_known_by_their_content(ingest, fleet, store, tmp_path, contents):
    ingest()
    before = contents(store)
    outcome = ingest([fleet, shutil.copytree(fleet, tmp_path / "copy")])
    assert (len(outcome.unchanged), outcome.failed) == (4, {})
    assert len(ingest(tmp_path / "copy").unchanged) == 4
    assert contents(store) == before


def test_two_different_logs_of_one_name_are_never_mixed(ingest, fleet):
    (fleet / "more").mkdir()
    shutil.copy(fleet / "drive-1.db", fleet / "more/drive-0.db")
    assert "another, different log" in ingest(replace=True).failed["drive-0"]


def test_a_changed_log_is_replaced_only_on_request(ingest, fleet, store, edit, contents, tmp_path):
    ingest()
    before = contents(store)
    edit(fleet / "drive-1.db", MOVE_BOXES)
    assert "add --replace" in ingest().failed["drive-1"]
    assert contents(store) == before
    assert ingest(replace=True).replaced == ["drive-1"]
    icdp.ingest(fleet, tmp_path / "fresh", workers=1)
    assert records(store) == records(tmp_path / "fresh") and wasted_bytes(store) == 0


def test_a_changed_map_is_replaced_with_all_its_logs_or_not_at_all(ingest, fleet, fleet_map, store, edit, tmp_path):
    ingest()
    before, whole = records(store), (fleet / "drive-2.db").read_bytes()
    edit(fleet_map, DROP_A_LANE)
    with pytest.raises(icdp.IcdpError, match="differs from the map grid-city"):
        ingest()
    with pytest.raises(icdp.IcdpError, match="3 stored logs such as drive-1 need the old one"):
        ingest(fleet / "drive-0.db", replace=True)
    edit(fleet / "drive-2.db", "DROP TABLE track")
    with pytest.raises(icdp.IcdpError, match="such as drive-2 need the old one"):
        ingest(replace=True)
    assert records(store) == before and wasted_bytes(store) == 0

    (fleet / "drive-2.db").write_bytes(whole)
    assert len(ingest(replace=True).replaced) == 4
    icdp.ingest(fleet, tmp_path / "fresh", workers=1)
    assert records(store) == records(tmp_path / "fresh") != before and wasted_bytes(store) == 0


def test_a_later_drive_joins_a_map_whose_limits_came_from_earlier_ones(ingest, store):
    def drive(speed):
        time = np.arange(200) / 10
        box = {"track": "ego", "type": "vehicle", "y": 0.0, "heading": 0.0, "length": 4.5, "width": 1.9}
        return {"tracks": {"time": time, "x": 20 + speed * time, **box}}

    lanes = {"lane": 1, "x": [0.0, 500.0], "y": 0.0, "width": 3.5}
    ingest({"slow": drive(8), "lanes": lanes}, roles={"*": "train"})
    before = records(store)
    assert ingest({"fast": drive(16), "lanes": lanes}, roles={"*": "train"}).added == ["fast"]
    assert records(store).items() > before.items()


def test_removing_frees_the_space_and_spares_an_open_store(ingest, store, monkeypatch):
    monkeypatch.setattr(writer, "FILE_BYTES", 700_000)
    ingest()
    before, opened = records(store), Store(store)
    sizes = [path.stat().st_size for path in sorted(store.glob("data-*"))]
    assert len(sizes) == 3 and max(sizes[1:]) <= 700_000  # the map alone is over the cap
    assert ingest([], remove=["drive-0", "*-3"]).removed == ["drive-0", "drive-3"]
    assert records(store) == {name: before[name] for name in ("grid-city", "drive-1", "drive-2")}
    assert wasted_bytes(store) == 0
    assert opened.log("drive-1").name == "drive-1"
    with pytest.raises(icdp.IcdpError, match="drive-3 was removed"):
        opened.log("drive-3")
    with pytest.raises(icdp.IcdpError, match="did you mean 'drive-1'"):
        ingest([], remove="drive_1")
    ingest([], remove="*")
    assert records(store) == {} and wasted_bytes(store) == 0


def test_several_sources_share_a_store(samples, argoverse_store, ingest, store):
    shutil.copytree(argoverse_store, store)
    before = records(store)
    assert len(ingest().added) == 4
    assert records(store).items() > before.items()
    facts = {entry.source: map_facts(entry.source) for entry in Store(store).logs.values()}
    assert facts == {"nuplan": (True, False), "argoverse2": (True, True)}


def test_official_roles_come_first_then_the_users_then_a_hash(ingest, fleet, store, messages):
    (fleet / "drive-0.db").rename(fleet / f"{OFFICIAL_VAL}_00008_00083.db")
    (fleet / "drive-1.db").rename(fleet / "ours_00000_00022.db")
    (fleet / "drive-2.db").rename(fleet / "ours_00022_00044.db")
    ingest(roles={OFFICIAL_VAL: "train", "ours_00000_00022": "test"})
    assert list(roles(store).values()) == ["val", hashed_role("drive-3"), "test", "test"]
    assert f"keep their official roles: {OFFICIAL_VAL} is val" in messages()


def test_the_official_list_is_whole_and_the_hash_is_70_15_15():
    logs = Counter()
    for drive in nuplan_drives().values():
        logs[drive.role] += drive.logs
    assert logs == {"train": 13_180, "val": 1_381, "test": 1_349}
    counts = Counter(hashed_role(f"drive-{number}") for number in range(20_000))
    np.testing.assert_allclose([counts[role] / 200 for role in ("train", "val", "test")], [70, 15, 15], atol=1)


def test_the_hash_gives_a_name_the_same_role_in_every_version():
    names = [
        "drive-1",
        "drive-65",
        "drive-227",
        "drive-48",
    ]  # their SHA-256 hashes fall at percentiles 69, 70, 84 and 85
    assert [hashed_role(name) for name in names] == ["train", "val", "val", "test"]


def test_a_role_is_for_good_even_after_removal(ingest, fleet, store):
    assert hashed_role("drive-0") == "train"
    ingest(fleet / "drive-0.db", roles={"drive-0": "test"})
    ingest([], remove="drive-0")
    with pytest.raises(icdp.IcdpError, match="drive-0 is test in this store for good"):
        ingest(roles={"drive-0": "train"})
    ingest()
    assert roles(store)["drive-0"] == "test"


def test_chosen_roles_outlive_an_ingest_that_did_not_reach_their_logs(ingest, fleet, store, edit):
    whole = (fleet / "drive-0.db").read_bytes()
    edit(fleet / "drive-0.db", "DROP TABLE track")
    assert "drive-0" in ingest(roles={"drive-0": "test"}).failed
    (fleet / "drive-0.db").write_bytes(whole)
    ingest()
    assert roles(store)["drive-0"] == "test"


def test_roles_as_a_spreadsheet_saves_them(ingest, store, tmp_path):
    table = tmp_path / "roles.csv"
    table.write_bytes(
        "\ufeffOur split\r\nRole;Drive\r\n\r\nTest;drive-0\r\nValidation; drive-1\r\ntrain;*\r\n".encode()
    )
    ingest(roles=table)
    assert list(roles(store).values()) == ["test", "val", "train", "train"]


@pytest.mark.parametrize(
    ("chosen", "cause"),
    [({"drive_0": "test"}, "'drive_0', which is not among the logs.*'drive-0'"), ({"drive-0": "tset"}, "mean 'test'")],
)
def test_a_misspelt_role_list_is_refused(ingest, chosen, cause):
    with pytest.raises(icdp.IcdpError, match=cause):
        ingest(roles=chosen)


@pytest.mark.parametrize(("name", "cause"), [("roles.csv", "no rows"), ("", "a folder"), ("lost.csv", "no such file")])
def test_a_role_list_that_lists_nothing_is_refused(ingest, store, tmp_path, name, cause):
    (tmp_path / "roles.csv").write_text("drive,role\n")
    with pytest.raises(icdp.IcdpError, match=cause):
        ingest(roles=tmp_path / name)
    assert not store.exists()


def test_a_store_that_lacks_a_role_says_how_to_go_on(ingest, fleet, messages):
    ingest(fleet / "drive-0.db")
    printed = messages()
    assert "no val or test drive" in printed and "--roles" in printed and "--split all" in printed


def test_a_copy_opens_without_its_sources_and_is_never_written(ingest, fleet, store, tmp_path, contents):
    ingest()
    expected, copy = records(store), shutil.copytree(store, tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))
    shutil.rmtree(fleet)
    shutil.rmtree(store)
    before = contents(copy)
    for path in (*copy.iterdir(), copy):
        path.chmod(0o555)
    assert records(copy) == expected
    Store(copy).log("drive-0").states[:] = 0
    assert contents(copy) == before and not (copy / ".lock").exists()


def test_another_version_is_refused_by_readers_and_writers(ingest, store):
    ingest()
    (store / "store.json").write_text(json.dumps({"format": "icdp-store", "version": 7}))
    for use in (lambda: Store(store), ingest):
        with pytest.raises(icdp.IcdpError, match="version is 7, and this icdp reads store version 1"):
            use()


@pytest.mark.parametrize(
    ("name", "cause"), [("data-0000.bin", "missing or cut short"), ("index.jsonl", "index.jsonl is missing")]
)
def test_half_a_copy_is_named_and_left_alone(ingest, store, contents, name, cause):
    ingest()
    (store / name).unlink()
    before = contents(store)
    for use in (lambda: Store(store).log("drive-0"), ingest):
        with pytest.raises(icdp.IcdpError, match=cause):
            use()
    assert contents(store) == before


def flip_a_bit(store, entry):
    content = bytearray((store / entry.file).read_bytes())
    content[entry.offset + entry.size // 2] ^= 1
    (store / entry.file).write_bytes(content)


@pytest.mark.parametrize("table", ["logs", "maps"])
def test_one_changed_bit_is_named_before_it_can_change_a_score(ingest, store, tmp_path, table):
    ingest(roles={"*": "train"})
    entry = next(iter(getattr(Store(store), table).values()))
    flip_a_bit(store, entry)
    for use in (lambda: icdp.eval("log", store, tmp_path / "result", split="all"), lambda: icdp.inspect(store)):
        with pytest.raises(icdp.IcdpError, match=f"{entry.name} is damaged in .*data-0000.bin; copy the store again"):
            use()


def test_no_log_is_converted_on_a_damaged_map(ingest, fleet, store):
    ingest(fleet / "drive-0.db")
    flip_a_bit(store, *Store(store).maps.values())
    with pytest.raises(icdp.IcdpError, match="is damaged"):
        ingest()


def test_a_large_store_is_checked_whole_on_request(ingest, store, monkeypatch):
    ingest()
    assert icdp.inspect(store, verify=True) == icdp.inspect(store)
    first, second = Store(store).entries()[:2]
    flip_a_bit(store, second)
    monkeypatch.setattr(reader, "CHECKED_BYTES", first.size + second.size - 1)
    opened = Store(store)
    assert [opened.log(entry.name).name for entry in (first, second)] == [first.name, second.name]
    with pytest.raises(icdp.IcdpError, match=f"{second.name} is damaged"):
        icdp.inspect(store, verify=True)


def test_a_folder_of_other_files_is_not_taken_for_a_store(fleet):
    with pytest.raises(icdp.IcdpError, match="holds other files"):
        icdp.ingest(fleet, fleet)


@pytest.mark.parametrize("thin", [False, True])
def test_a_renamed_copy_cannot_take_a_training_drive_into_the_tests(thin, fleet, store, quick_maps):
    shutil.copy(fleet / "drive-0.db", fleet / "drive-0 (copy).db")
    icdp.ingest(fleet / "drive-0.db", store, roles={"*": "train"}, thin=thin)
    outcome = icdp.ingest(fleet, store, workers=1, roles={"*(copy)": "test"}, thin=thin)
    assert list(outcome.failed) == ["drive-0 (copy)"] and len(outcome.added) == 3
    assert "the same recording as drive-0, which is train, and would be test" in outcome.failed["drive-0 (copy)"]
