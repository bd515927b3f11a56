"""Against nuplan-devkit 1.2.2, in stages, so that a failure points at its cause."""

import csv

import numpy as np
import pytest
from sim.devkit_runs import SIMPLE_PLANNERS, devkit_runs, simple_planner

from icdp.planners.idm import IdmPlanner
from icdp.planners.pdm import PdmClosedPlanner
from icdp.scene.map import centre_line
from icdp.scene.scenario import PAST
from icdp.scene.traffic import VEHICLE
from icdp.sim.agents import initial_curvature
from icdp.sim.controller import move, track
from icdp.sim.lanes import in_one_lane, visits_of
from icdp.sim.loop import MODES, simulate
from icdp.sim.score import METRICS, score, score_drive

SIGNAL_COLUMNS = ("lon_acceleration", "lat_acceleration", "lon_jerk", "jerk", "yaw_rate", "yaw_acceleration")


@pytest.fixture
def runs(reference, reference_store):
    return devkit_runs(reference, reference_store)


def test_one_controller_step(runs, reference):
    plans, checked = dict(np.load(reference / "plans.npz")), 0
    for scenario in runs.scenarios:
        for planner in runs.planners(scenario, "nonreactive"):
            key, ego = f"{scenario.token}_{planner}", runs.ego(scenario, "nonreactive", planner)
            for i, time_us in enumerate(plans.get(f"{key}_time_us", ())):
                k, wheelbase, state = 10 * i, scenario.vehicle.wheelbase, np.empty(10)
                poses = np.ascontiguousarray(plans[f"{key}_poses"][i])
                commands = track(ego[k], scenario.time_us[k], time_us.copy(), poses, wheelbase)
                move(ego[k], commands, np.diff(scenario.time_us)[k] * 1e-6, scenario.vehicle, state)
                np.testing.assert_allclose(state, ego[k + 1], rtol=0, atol=1e-7, err_msg=f"{key}, sample {k}")
                checked += 1
    assert checked == sum(len(array) for name, array in plans.items() if name.endswith("poses"))


@pytest.mark.parametrize("mode", MODES)
def test_lanes_of_recorded_drives(runs, mode):
    for scenario in runs.scenarios:
        for planner in runs.planners(scenario, mode):
            run, map = (scenario, mode, planner), scenario.map
            _, segments, counts = visits_of(map, scenario.vehicle, runs.ego(*run))
            ours = [map.segments["id"][row[:count]].tolist() for row, count in zip(segments, counts, strict=True)]
            assert ours == [row[row >= 0].tolist() for row in runs.array("segments", *run)], (scenario.token, planner)
            assert (in_one_lane(map, scenario.vehicle, runs.ego(*run)) == runs.array("in_lane", *run)).all()


def test_metrics_of_recorded_drives(runs):
    for scenario in runs.scenarios:
        for planner in runs.planners(scenario, "nonreactive"):
            run = scenario, "nonreactive", planner
            ours = score_drive(scenario, runs.ego(*run), scenario.traffic)
            (scores,), (details,) = runs.rows("scores", *run), runs.rows("details", *run)
            assert ours.metrics == pytest.approx({name: float(scores[name]) for name in METRICS}, abs=1e-8), planner
            assert ours.score == pytest.approx(runs.score(*run), abs=1e-8)
            np.testing.assert_allclose(ours.ttc, runs.array("ttc", *run), atol=1e-9)
            assert_same_collisions(scenario, ours.collisions, runs.rows("collisions", *run))
            assert ours.wrong_way_m == pytest.approx(-float(details["min_direction_progress"]), abs=1e-6)
            assert ours.ego_progress == pytest.approx(float(details["ego_progress"] or "nan"), abs=1e-6, nan_ok=True)
            for signal, column in zip(ours.comfort, SIGNAL_COLUMNS, strict=True):
                extremes = float(details[f"min_{column}"]), float(details[f"max_{column}"])
                assert (signal.min(), signal.max()) == pytest.approx(extremes, abs=1e-7), column


def assert_same_collisions(scenario, collisions, rows):
    ours = sorted((c.sample, scenario.track_names[c.track].decode(), c.kind, c.at_fault, c.delta_v) for c in collisions)
    theirs = sorted(
        (int(r["sample"]), r["track"], r["kind"].lower().removesuffix("_collision"), r["at_fault"] == "1", r["delta_v"])
        for r in rows
    )
    assert [row[:-1] for row in ours] == [row[:-1] for row in theirs]
    assert [row[-1] for row in ours] == pytest.approx([float(row[-1]) for row in theirs], abs=1e-4)


@pytest.mark.parametrize("planner", SIMPLE_PLANNERS)
@pytest.mark.parametrize("mode", MODES)
def test_whole_runs(runs, mode, planner):
    scenarios = runs.driven_by(mode, planner)
    for scenario, rollout in zip(scenarios, simulate(scenarios, simple_planner(planner, scenarios), mode), strict=True):
        run = scenario, mode, planner
        ours, (theirs,) = score(scenario, rollout), runs.rows("scores", *run)
        assert np.abs(rollout.ego[:, :2] - runs.ego(*run)[:, :2]).max() < 1e-5, scenario.token
        assert ours.metrics == pytest.approx({name: float(theirs[name]) for name in METRICS}, abs=1e-5), scenario.token
        assert ours.score == pytest.approx(runs.score(*run), abs=1e-5)
        assert_same_collisions(scenario, ours.collisions, runs.rows("collisions", *run))
        if mode == "reactive":
            assert_same_agents(runs, scenario, planner, rollout)


def assert_same_agents(runs, scenario, planner, rollout):
    names, traffic = scenario.track_names.astype(str).tolist(), rollout.traffic
    tracks = [names.index(name) for name in runs.arrays[scenario.token]["reactive_tracks"]]
    theirs = runs.array("agents", scenario, "reactive", planner).transpose(2, 0, 1)
    live = np.isfinite(theirs[..., 0])
    frames = np.repeat(traffic.frames[PAST:], live.sum(axis=1))
    boxes = traffic.boxes[traffic.frames[PAST]["boxes"][0] :]
    boxes = boxes[traffic.kinds[boxes["track"]] == VEHICLE]
    assert boxes["track"].tolist() == np.broadcast_to(tracks, live.shape)[live].tolist()
    x, y, _, speed = theirs[live].T
    assert np.hypot(frames["x"] + boxes["x"] - x, frames["y"] + boxes["y"] - y).max() < 0.002
    assert np.abs(np.hypot(boxes["vx"], boxes["vy"]) - speed).max() < 0.01


@pytest.mark.parametrize(("name", "planner"), [("idm", IdmPlanner), ("pdm_closed", PdmClosedPlanner)])
@pytest.mark.parametrize("mode", MODES)
def test_baselines(runs, mode, name, planner):
    for scenario, rollout in zip(runs.scenarios, simulate(runs.scenarios, planner(), mode), strict=True):
        assert score(scenario, rollout).score == pytest.approx(runs.score(scenario, mode, name), abs=1e-4), (
            scenario.token
        )
        apart = np.abs(rollout.ego[:, :2] - runs.ego(scenario, mode, name)[:, :2]).max()
        assert apart < (0.001 if mode == "nonreactive" else 0.05), scenario.token


def test_curvatures_that_choose_an_agents_way(runs, reference):
    with (reference / "reader/segments.csv").open() as file:
        rows = list(csv.DictReader(file))
    for name, map in runs.maps.items():
        theirs = {int(row["id"]): abs(float(row["start_curvature"])) for row in rows if row["map"] == name}
        ours = {id: initial_curvature(centre_line(map, i)) for i, id in enumerate(map.segments["id"].tolist())}
        assert ours == pytest.approx(theirs, abs=1e-6)
