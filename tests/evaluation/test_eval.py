import csv
import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from evaluation.sample_planners import AHEAD_S, DOOMED, BatchThatRaises, Cruise, Noisy
from evaluation.straight_road import ORIGIN, SPEED, START_X, drive, road, token, write_store
from manual.pages import blocks
from typer.testing import CliRunner

import icdp
from icdp import IcdpError
from icdp.cli import app
from icdp.evaluation.result import Result
from icdp.evaluation.summary import describe
from icdp.planners.simple import ConstantVelocityPlanner
from icdp.scene.map import DRIVABLE
from icdp.scene.traffic import RED
from icdp.sim.score import METRICS


def rows(folder):
    with (folder / "scores.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def scores(result):
    return [outcome.score for outcome in result.outcomes]


@pytest.fixture(scope="module")
def logged(road_store, tmp_path_factory):
    return icdp.eval("log", road_store, tmp_path_factory.mktemp("logged") / "result")


def test_the_log_is_followed_to_its_very_end_at_either_stride(logged):
    # The ego is scored one step short of the human, and so covers 59 of 60 steps.
    clear = [row for row in rows(logged.folder) if row["token"] != token(3)]
    assert len(clear) == 22 and logged.complete
    assert [float(row["score"]) for row in clear] == pytest.approx([(5 * 59 / 60 + 11) / 16] * 22)
    assert list(clear[0])[:14] == ["token", "log", "type", "mode", "status", *METRICS, "score"]


def test_the_summary_holds_the_means_intervals_and_counts(logged):
    summary = json.loads((logged.folder / "summary.json").read_text())
    mode = summary["modes"]["nonreactive"]
    assert mode["score"] == pytest.approx(11 / 12 * (5 * 59 / 60 + 11) / 16)
    assert mode["interval"][0] < mode["score"] < mode["interval"][1] and not mode["interval_caveat"]
    assert (mode["found"], mode["scored"], mode["failed"], summary["mean_seconds"]) == (12, 12, 0, 6.0)
    assert (summary["overlap"], summary["warnings"]) == (0, [])


def test_a_lost_point_has_its_cause_and_time(logged):
    # The bumpers start 30 − 2 − 4.049 m apart, which takes 2.99 s.
    crash, *_ = logged.find(token(3), "nonreactive").events
    assert crash.text == "at-fault collision with a standing vehicle at 3.0 s"
    assert logged.replay(logged.find(token(3), "nonreactive")).track_names[crash.track] == "car"


def test_a_replay_opens_from_a_moved_folder_without_the_store(tmp_path):
    store = write_store(tmp_path / "store", [drive("a", 0, obstacle_x=50)])
    icdp.eval("constant-velocity", store, tmp_path / "first", mode="nonreactive")
    shutil.rmtree(store)
    result = Result((tmp_path / "first").rename(tmp_path / "moved"))
    replay = result.replay(result.outcomes[0])

    assert replay.ego[:, 0] - ORIGIN[0] == pytest.approx(START_X + SPEED * replay.time_s, abs=1e-4)
    assert replay.human == pytest.approx(replay.ego, abs=1e-3, rel=0)
    assert replay.plans[10, -1] - ORIGIN == pytest.approx([START_X + SPEED * 4.2, 0], abs=0.01)
    assert replay.track_names == ["car", "Fußgänger"]  # the ego's own track is not among them
    car = replay.boxes[replay.boxes["track"] == 0]
    assert car["sample"].tolist() == list(range(60)) and car[7].tolist()[2:] == (600_050, 4_000_000, 0, 4, 2)
    assert replay.lights.tolist() == [[sample, 3, RED] for sample in range(60)]
    assert replay.ttc[0] == np.inf and replay.ttc[25] == pytest.approx(0.5)
    assert replay.route.tolist() == list(range(6))
    assert [shape.segment for shape in replay.shapes] == [0, 1, -1]  # the lanes farther on are out of view
    (verge,) = [shape for shape in replay.shapes if shape.kind == DRIVABLE]
    assert [len(ring) for ring in verge.rings] == [4, 4]
    assert replay.shapes[1].centre[[0, -1]] - ORIGIN == pytest.approx(np.array([[100, 0], [200, 0]]))


def test_a_users_planner_drives_like_the_batched_one_whatever_the_batch(road_store, tmp_path):
    ours = icdp.eval("constant-velocity", road_store, tmp_path / "ours", batch_size=5)
    for name, planner in {"class": Cruise, "object": Cruise(), "batched": ConstantVelocityPlanner}.items():
        result = icdp.eval(planner, road_store, tmp_path / name, limit=4)
        assert scores(result) == pytest.approx([ours.find(o.token, o.mode).score for o in result.outcomes], abs=1e-9)


def test_a_situation_shows_the_present_in_world_coordinates_and_nothing_later(tmp_path):
    seen = []

    class Watcher(Cruise):
        def plan(self, situation):
            seen.append(situation)
            return super().plan(situation)

    icdp.eval(Watcher, write_store(tmp_path / "store", [drive("a", 0)]), tmp_path / "result", mode="nonreactive")
    now = seen[5]
    assert now.pose - [*ORIGIN, 0] == pytest.approx([START_X + 0.5 * SPEED, 0, 0]) and now.lights == {3: RED}
    assert now.objects()[["kind", "x", "y"]].tolist() == [("pedestrian", 600_040, 4_000_008)]
    assert len(now.objects(steps_ago=15)) == 1 and len(now.objects(steps_ago=16)) == 0  # the log starts there
    assert now.traffic.frames["time_us"].max() == now.time_us and len(now.history) == len(now.traffic.frames)
    line = now.route_line(150)
    assert line[0, :2] == pytest.approx(now.pose[:2], rel=0) and line[-1, 2] == pytest.approx(200 - 24)
    with pytest.raises(ValueError, match="read-only"):
        now.traffic.boxes["x"] = 0


def test_a_planner_with_no_start_keeps_nothing_from_one_scenario_to_the_next(road_store, tmp_path):
    class Counting(Cruise):
        calls = 0

        def plan(self, situation):
            assert self.calls == situation.step
            self.calls += 1
            return super().plan(situation)

    assert icdp.eval(Counting, road_store, tmp_path / "result", limit=2).complete


FAULTY_PLANS = {
    "NaN": lambda good: good * np.nan,
    "got None": lambda good: None,
    r"got shape \[32, 2\]": lambda good: good[:, :2],
    "not an array of numbers": lambda good: {"poses": good},
    "to_world": lambda good: np.outer(AHEAD_S, [1, 0, 0]),
    r"ZeroDivisionError: division by zero \(test_eval.py, line": lambda good: 1 / 0,
    r"ValueError: .* \(test_eval.py, line": lambda good: np.stack([good, good[1:]]),
}


@pytest.mark.parametrize("cause", FAULTY_PLANS)
def test_a_faulty_plan_fails_its_scenario_alone_and_counts_as_zero(road_store, tmp_path, cause):
    class Faulty(Cruise):
        def plan(self, situation):
            good = super().plan(situation)
            return FAULTY_PLANS[cause](good) if (situation.mission.token, situation.step) == (DOOMED, 7) else good

    (tmp_path / "list").write_text(f"{token(4)}\n{DOOMED}\n{token(6)}\n")
    result = icdp.eval(Faulty, road_store, tmp_path / "result", mode="reactive", split=tmp_path / "list")
    before, failed, after = result.outcomes
    assert (before.status, after.status, failed.score, result.complete) == ("ok", "ok", 0, False)
    assert failed.status.startswith("at step 7") and re.search(cause, failed.status)
    assert result.summary["modes"]["reactive"]["score"] == pytest.approx(2 / 3 * before.score)
    assert len(result.replay(failed).ego) == 8


@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_batch_planner_that_raises_fails_only_the_scenario_that_made_it(noise, road_store, tmp_path):
    result = icdp.eval(BatchThatRaises, road_store, tmp_path / "result", mode="nonreactive", noise=noise)
    assert "(sample_planners.py, line " in result.summary["failures"][0]["status"]
    assert [(f["token"], "out of luck" in f["status"]) for f in result.summary["failures"]] == [(DOOMED, True)]


def test_a_planner_that_fails_before_its_first_plan_still_has_a_replay(road_store, tmp_path):
    class Unready(Cruise):
        def start(self, mission):
            raise OSError("no weights")

    result = icdp.eval(Unready, road_store, tmp_path / "result", limit=1, mode="reactive")
    assert "no weights" in result.outcomes[0].status and len(result.replay(result.outcomes[0]).ego) == 1


def test_the_command_keeps_its_json_alone_and_reports_failures_in_its_status(road_store, tmp_path):
    command = [
        "eval",
        "evaluation.sample_planners:Chatty",
        str(road_store),
        "--out",
        str(tmp_path),
        "--mode",
        "reactive",
    ]
    first = CliRunner().invoke(app, [*command, "--json"])
    assert first.exit_code == 1 and json.loads(first.stdout)["modes"]["reactive"]["failed"] == 1
    again = CliRunner().invoke(app, command)
    assert again.exit_code == 1 and "INCOMPLETE" in again.stdout.splitlines()[0] and DOOMED in again.stdout


def test_noise_follows_the_seed_and_not_the_batch(road_store, tmp_path):
    def run(name, **options):
        return scores(icdp.eval(Noisy, road_store, tmp_path / name, mode="nonreactive", **options))

    assert run("a", batch_size=1) == run("b", batch_size=7) != run("c", seed=1)


def test_users_text_stays_text_in_a_spreadsheet(tmp_path):
    names = ["=1+1", "@SUM(A1)", 'a,"b"\nc', "plain"]
    store = write_store(tmp_path / "store", [drive(name, n) for n, name in enumerate(names)])
    result = icdp.eval("log", store, tmp_path / "result", mode="reactive")
    assert [row["log"] for row in rows(result.folder)] == ["'=1+1", "'@SUM(A1)", 'a,"b"\nc', "plain"]
    assert [outcome.log for outcome in result.outcomes] == names


def test_few_drives_overlap_and_unjudged_metrics_are_all_said(tmp_path):
    slices = [replace(drive(f"slice-{n}", n), drive=f"drive-{n % 2}") for n in range(6)]
    store = write_store(tmp_path / "store", slices, role="train", map=road(speed_limit=np.nan))
    with pytest.raises(IcdpError, match=r"no val scenarios \(6 train, 0 val, 0 test\).*--split all"):
        icdp.eval("log", store, tmp_path / "result")
    result = icdp.eval("log", store, tmp_path / "result", split="all")
    text = describe(result.summary)
    assert result.summary["modes"]["reactive"]["interval"] is None and "come from 2 drives" in text
    assert "overlap with training: 6 of 6" in text and {row["overlap"] for row in rows(result.folder)} == {"1"}
    assert "speed_limit_compliance could not be judged in 6 of 6" in text


@pytest.mark.parametrize(
    ("planner", "options", "message"),
    [
        ("pdm", {}, "unknown planner 'pdm'"),
        ("runs/none", {}, "not a trained run"),
        ("no_such_module:Planner", {}, "cannot import no_such_module"),
        ("evaluation.sample_planners:Cruse", {}, "did you mean 'Cruise'"),
        ("pathlib:Path", {}, "has no method `plan`"),
        ("log", {"mode": "reactiv"}, "did you mean 'reactive'"),
        ("log", {"limit": 0}, "limit is 0"),
        ("log", {"split": "validation"}, "neither a file nor"),
        (Cruise, {"workers": 2}, "module:Class"),
    ],
)
def test_a_faulty_request_names_its_cause_and_leaves_nothing(road_store, tmp_path, planner, options, message):
    with pytest.raises(IcdpError, match=message):
        icdp.eval(planner, road_store, tmp_path / "result", **options)
    assert not (tmp_path / "result").exists()


def test_the_devkits_scores_come_out_of_the_command(reference, reference_store, tmp_path):
    listed = json.loads((reference / "reader/scenarios.json").read_text())
    (tmp_path / "list").write_text("\n".join(row["token"] for row in listed))
    with (reference / "scores.csv").open() as file:
        theirs = {(row["planner"], row["token"], row["mode"]): row for row in csv.DictReader(file)}
    for ours, name in {"log": "log_future", "constant-velocity": "constant_velocity"}.items():
        result = icdp.eval(ours, reference_store, tmp_path / ours, split=tmp_path / "list")
        assert {(o.token, o.type) for o in result.outcomes} == {(row["token"], row["type"]) for row in listed}
        for row in rows(result.folder):
            for column in (*METRICS, "score"):
                assert float(row[column]) == pytest.approx(
                    float(theirs[name, row["token"], row["mode"]][column]), abs=1e-3
                )


def test_the_manuals_example_planner_stops_for_the_standing_car(road_store, tmp_path):
    (tmp_path / "from_manual.py").write_text(blocks("evaluation.md", "python")[0])
    (tmp_path / "list").write_text("log-02\nlog-03\n")
    planner = f"{tmp_path}/from_manual.py:Follower"
    free, blocked = icdp.eval(
        planner, road_store, tmp_path / "result", split=tmp_path / "list", mode="nonreactive"
    ).outcomes
    assert free.score > 0.99 and blocked.metrics["no_ego_at_fault_collisions"] == 1
