"""`icdp.generate` as a user meets it."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

import icdp
from icdp.cli import app
from icdp.scene.map import CROSSWALK
from icdp.scene.route import block_lengths
from icdp.scene.vehicle import TRUCK, Vehicle
from icdp.sim.score import score_drive
from icdp.sources.generated.everyday import ROADS
from icdp.sources.generated.families import FAMILIES, drives_of
from icdp.store.reader import Store
from icdp.store.scenarios import listed_scenarios, load_scenario
from icdp.store.writer import Writer


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated") / "store"
    icdp.generate(folder, scenarios=70, workers=1)
    return Store(folder)


def scenarios(store):
    return [load_scenario(store, choice) for name in store.logs for choice in listed_scenarios(store.log(name))]


def contents(folder):
    store = Store(folder)
    return [(entry.name, entry.digest) for entry in [*store.entries(), *store.maps.values()]]


def test_each_drive_has_a_map_of_its_own_and_the_scenarios_add_up(store):
    assert len({entry.digest for entry in store.maps.values()}) == len(store.logs) == len(ROADS)
    assert sum(entry.scenarios for entry in store.entries()) == 70
    assert {scenario.type for scenario in scenarios(store)} == set(ROADS)
    assert all(entry.on_road == entry.positions for entry in store.entries())


def test_scenarios_are_whole_and_have_road_for_a_planner_at_the_limit(store):
    for scenario in scenarios(store):
        map, route = scenario.map, scenario.route
        assert scenario.samples == 150 and not scenario.route_fault
        segments = map.links[map.blocks["segments"][route, 0]]
        assert block_lengths(map, route).sum() > 15 * map.segments["speed_limit"][segments].max() + 20


def test_humans_score_well(store, tmp_path):
    result = icdp.eval("log", store.folder, tmp_path, mode="nonreactive", split="all", workers=1)
    assert np.mean([outcome.score for outcome in result.outcomes]) > 0.95
    assert not any(score_drive(s, s.expert[:-1], s.traffic).collisions for s in scenarios(store))


def test_a_signalled_map_has_lights_in_every_frame_and_a_crossing(store):
    entry = store.entries()[list(ROADS).index("signalled")]
    map, traffic = store.map(entry.map_name), store.log(entry.name).traffic
    signalled = np.flatnonzero(map.segments["signalled"])
    assert Counter(traffic.lights["segment"]) == dict.fromkeys(signalled, len(traffic.frames))
    assert len(signalled) >= 6 and CROSSWALK in map.polygons["kind"]


@pytest.mark.parametrize("count", [1, 3, 13, 500])
def test_every_role_is_filled(count):
    drives = list(drives_of("traffic", count, 0, None))
    assert {drive.role for drive in drives} == {"train", "val", "test"}
    assert sum(drive.scenarios for drive in drives) == max(count, 3)


def test_workers_change_nothing_and_a_seed_changes_everything(tmp_path):
    for name, options in {"one": {"workers": 1}, "two": {"workers": 2}, "other": {"seed": 1}}.items():
        icdp.generate(tmp_path / name, scenarios=3, **options)
    assert contents(tmp_path / "one") == contents(tmp_path / "two")
    assert len({entry.digest for name in ("one", "other") for entry in Store(tmp_path / name).maps.values()}) == 6


def test_a_run_stopped_between_a_map_and_its_log_resumes(store, tmp_path, monkeypatch):
    def stop_at_the_third_log(writer, record, add=Writer.add):
        if (len(writer.index.maps), len(writer.index.logs)) == (3, 2):
            raise KeyboardInterrupt
        return add(writer, record)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Writer, "add", stop_at_the_third_log)
        icdp.generate(tmp_path, scenarios=70, workers=1)
    outcome = icdp.generate(tmp_path, scenarios=70, workers=1)
    assert (len(outcome.unchanged), len(outcome.added)) == (2, 4)
    assert (tmp_path / "index.jsonl").read_text() == (store.folder / "index.jsonl").read_text()


def test_a_drive_that_cannot_be_made_costs_only_itself(tmp_path, monkeypatch):
    def fail_at_the_second(order, traffic=FAMILIES["traffic"]):
        if order.index == 1:
            raise icdp.IcdpError("too little way")
        return traffic.make(order)

    with monkeypatch.context() as patch:
        patch.setitem(FAMILIES, "traffic", replace(FAMILIES["traffic"], make=fail_at_the_second))
        assert CliRunner().invoke(app, ["generate", "--out", str(tmp_path), "--scenarios", "3"]).exit_code == 1
    Store(tmp_path).require_finished()
    assert (len(Store(tmp_path).logs), Store(tmp_path).skipped) == (2, {"traffic-0-00001": "too little way"})
    assert icdp.generate(tmp_path, scenarios=3).added == ["traffic-0-00001"] and not Store(tmp_path).skipped


@pytest.mark.parametrize("change", [{"scenarios": 20}, {"scenarios": 70, "vehicle": "truck"}])
def test_other_settings_are_refused(store, change):
    before = contents(store.folder)
    with pytest.raises(icdp.IcdpError, match="another --scenarios, --vehicle"):
        icdp.generate(store.folder, **change)
    assert contents(store.folder) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "curve"}, "did you mean 'curves'"),
        ({"scenarios": 0}, "scenarios is 0"),
        ({"workers": 0}, "workers is 0"),
        ({"vehicle": Vehicle(18.0, 2.5, 6.0, 3.0)}, "length is 18 m"),
        ({"vehicle": TRUCK._replace(steering_limit=0.1)}, "turning radius"),
        ({"vehicle": TRUCK._replace(top_speed=0.5)}, "top_speed is 0.5 m/s"),
    ],
)
def test_bad_requests_write_nothing(tmp_path, options, message):
    with pytest.raises(icdp.IcdpError, match=message):
        icdp.generate(tmp_path / "store", **options)
    assert not (tmp_path / "store").exists()


def test_with_a_vehicle_every_ego_is_that_vehicle(tmp_path):
    assert (
        CliRunner()
        .invoke(app, ["generate", "--out", str(tmp_path), "--scenarios", "3", "--vehicle", "truck"])
        .exit_code
        == 0
    )
    for log in map(Store(tmp_path).log, Store(tmp_path).logs):
        assert {log.vehicle(driver) for driver in range(len(log.drivers))} == {TRUCK}


def test_trials_are_for_scoring_can_be_driven_on_snow_and_punish_driving_blind(tmp_path):
    for family in ("braking-lead", "overtaking", "Curves"):
        icdp.generate(tmp_path / "store", family=family, scenarios=4)
    assert [entry.role for entry in Store(tmp_path / "store").entries()] == ["val"] * 12

    def scores(planner, **options):
        result = icdp.eval(planner, tmp_path / "store", tmp_path / planner, mode="nonreactive", workers=1, **options)
        return [outcome.score for outcome in result.outcomes if outcome.type != "being-overtaken"]

    assert min(scores("log", delay=0.2, grip=0.3)) > 0.95
    assert max(scores("constant-velocity")) == 0
