"""Tables, GIFs, and the page that `icdp eval` leaves."""

import csv
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, ImageColor, ImageSequence
from reporting.made_up import FORMULA, MARKUP

import icdp
from icdp.evaluation.result import Result
from icdp.reporting.gif import FRAME_MS, LEAST_SCALE, PAUSE_MS, WIDTH
from icdp.reporting.moments import temptation
from icdp.reporting.style import COLOURS, PLANNER_COLOURS
from icdp.reporting.tables import Table, to_csv, to_latex, to_markdown
from icdp.reporting.training import read_training
from icdp.scene.vehicle import TRUCK

AWKWARD = Table(["Planner", "95 %", "Runs"], [["[a]_b & c|<d>\n\\e", -0.0125, 3], [FORMULA, None, 1]])


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_each_format_keeps_text_as_text_and_numbers_as_numbers():
    assert to_markdown(AWKWARD).splitlines()[1:3] == [
        "| --- | ---: | ---: |",
        r"| \[a\]\_b \& c\|\<d\> \\e | -1.25 | 3 |",
    ]
    assert to_latex(AWKWARD).splitlines()[:5] == [
        r"\begin{tabular}{lrr}",
        r"\toprule",
        r"Planner & 95 \% & Runs \\",
        r"\midrule",
        r"{[}a{]}\_b \& c\textbar{}\textless{}d\textgreater{} \textbackslash{}e & $-$1.25 & 3 \\",
    ]
    assert to_csv(AWKWARD).endswith(",-1.2500,3\n'=1+1,,1\n")


def test_the_tables_agree_with_the_results(results, tmp_path):
    icdp.report(results, tables=tmp_path)
    scores = {row["Planner"]: row for row in rows_of(tmp_path / "scores.csv") if row["Mode"] == "Reactive"}
    losses = [row for row in rows_of(tmp_path / "losses.csv") if row["Mode"] == "Reactive"]
    for result in results:
        own, row = Result(result).summary["modes"]["reactive"], scores[result.name]
        written = [float(row[name]) / 100 for name in ("Score", "95 % from", "95 % to")]
        assert written == pytest.approx([own["score"], *own["interval"]], abs=1e-6)
        lost = sum(float(row["Points lost"]) for row in losses if row["Planner"] == result.name)
        assert lost == pytest.approx(100 - 100 * own["score"], abs=1e-3)
    logs = [row["Log"] for row in rows_of(tmp_path / "scenarios.csv")]
    assert len(logs) == 12 * 2 * 2
    assert {MARKUP, f"'{FORMULA}"} < set(logs)


def test_a_gif_shows_the_planners_side_by_side_and_pauses_on_the_collision(results, tmp_path):
    crashes = sorted((o for o in Result(results[1]).outcomes if o.score == 0), key=lambda o: (o.token, o.mode))
    (path,) = icdp.report(results, gifs=tmp_path, replays=1)
    assert path.name == f"{crashes[0].token}-{crashes[0].mode}.gif"

    def shows(frame, colour):
        return (np.abs(frame - ImageColor.getrgb(colour)).max(axis=-1) < 12).sum() > 2 * LEAST_SCALE**2  # 2 m² of a car

    elapsed = 0
    with Image.open(path) as gif:
        for frame in ImageSequence.Iterator(gif):
            if frame.info["duration"] >= PAUSE_MS:
                break
            elapsed += frame.info["duration"]
        left, right = np.split(np.asarray(frame.convert("RGB"), int)[40:-40], [WIDTH], axis=1)
    assert elapsed == FRAME_MS * round(10 * crashes[0].events[0].time_s)
    assert shows(left, PLANNER_COLOURS[0]) and not shows(left, COLOURS["failure"])
    assert shows(right, PLANNER_COLOURS[1]) and shows(right, COLOURS["failure"])


def test_a_report_that_fails_does_not_cost_the_scores(road_store, tmp_path, monkeypatch):
    monkeypatch.setattr("icdp.commands.report.render", lambda *_: 1 / 0)
    result = icdp.eval("log", road_store, tmp_path, limit=1, workers=1)
    assert result.complete and (tmp_path / "scores.csv").exists() and not (tmp_path / "report.html").exists()
    monkeypatch.undo()
    icdp.eval("log", road_store, tmp_path, limit=1, workers=1)
    assert (tmp_path / "report.html").exists()


def test_the_command_needs_neither_the_run_nor_torch(trained_result, tmp_path):
    code = "import sys; sys.modules['torch'] = None; from icdp.cli import main; main()"
    command = [sys.executable, "-c", code, "report", f"mine={trained_result}", "--out", tmp_path / "new/page.html"]
    subprocess.run(command, check=True)
    page = (tmp_path / "new/page.html").read_text()
    assert 'id="view-training"' in page and "mine scores" in page
    assert str(trained_result.parent) not in page


def test_plans_are_judged_for_the_trained_vehicle_and_only_if_the_method_has_a_critic(road_store, tmp_path):
    def moments(method, **arguments):
        small = {"batch_size": 8, "warmup_updates": 0}
        run = icdp.train(road_store, tmp_path / method, method=method, preset="tiny", updates=1, set=small, **arguments)
        return read_training(icdp.eval(run, road_store, run / "result", mode="nonreactive", limit=1))["moments"]

    assert {own["vehicle"]["length"] for own in moments("icdp", bc_updates=0, vehicle="truck")} == {TRUCK.length}
    assert moments("replay", init=tmp_path / "icdp") == []


def test_the_plan_picked_is_one_that_tempts_and_is_charged():
    value, shift = np.array([[4.0, 3, 2, 1]] * 2), np.array([[0.0, 2, 0, 9], [1.0, 0, 0, 0]])
    collided = np.array([[False] * 4, [True, False, False, False]])
    charge = temptation(value, shift, collided)
    assert charge.argmax(axis=1).tolist() == [1, 0]
    assert charge[1].max() > charge[0].max()
