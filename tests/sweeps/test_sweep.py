"""`icdp sweep` as users run it."""

import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean

import pytest
from filelock import FileLock
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import icdp
from icdp.commands import sweep as command
from icdp.errors import Stopped
from icdp.evaluation.result import Result
from icdp.model.checkpoint import find_checkpoint
from icdp.sweeps import sharing
from icdp.sweeps.stages import AFTER_CLONING, AFTER_WARM_UP, GUIDANCE_FIGURES
from icdp.training.run import read_curves, read_run
from icdp.training.settings import PRESETS
from icdp.training.trainer import Trainer

QUICK = {"bc_batch_size": 16, "batch_size": 16, "bc_updates": 4, "warmup_updates": 3, "updates": 6}
QUICK |= {"checkpoint_every": 2}
BASELINES = '[[planners]]\nbaseline = "log"\n[[planners]]\nbaseline = "constant-velocity"\n'


def inline(settings):
    return "{" + ", ".join(f"{key} = {json.dumps(value)}" for key, value in settings.items()) + "}"


def experiment(path, store, planners):
    top = f'store = "{store}"\npreset = "tiny"\nsettings = {inline(QUICK)}\n'
    path.write_text(f'{top}score = {{ limit = 2, mode = "nonreactive" }}\n{planners}')
    return path


def planner(name, method="icdp", **settings):
    return f'[[planners]]\nname = "{name}"\nmethod = "{method}"\nsettings = {inline(settings)}\n'


def listed(file, out, kind=None):
    return [job for job in icdp.sweep(file, out, list=True).jobs if kind in (None, job["kind"])]


def stamps(out):
    return {
        path: path.stat().st_mtime_ns for part in ("stages", "runs", "results") for path in out.glob(f"{part}/**/*")
    }


def others(keys):
    """Another value for each setting."""
    usual = PRESETS["tiny"].changed(QUICK).flat()
    change = {int: lambda value: 2 * value, float: lambda value: value / 2 + 0.01, str: {"critic": "replay"}.get}
    return {key: change[type(usual[key])](usual[key]) for key in sorted(keys)}


@pytest.fixture(autouse=True)
def no_reports_of_single_results(monkeypatch):
    monkeypatch.setattr("icdp.commands.eval.leave_report", lambda result, store: None)


def test_a_run_built_from_the_stages_of_others_is_the_one_that_train_makes(store, tmp_path):
    """The first planner trains the cloning and the second the warm-up, each with all that may differ changed."""
    planners = planner("cloner", **others(AFTER_CLONING)) + planner("warmer", **others(AFTER_WARM_UP))
    planners += planner("icdp") + planner("bc", "bc") + planner("replay", "replay") + planner("unguided", updates=3)
    file, out = experiment(tmp_path / "a.toml", store, planners), tmp_path / "out"
    assert [job["kind"] for job in listed(file, out)][:4] == ["cloning", "warm-up", "warm-up", "run"]
    for job in listed(file, out, "run")[2:]:
        assert icdp.sweep(file, out, job=job["number"]).complete
        shared = Path(job["folder"])
        recipe = read_run(shared)
        changes = QUICK | {"updates": recipe["settings"]["updates"]}
        plain = icdp.train(store, tmp_path / shared.name, method=recipe["method"], preset="tiny", set=changes)
        assert find_checkpoint(shared).read_bytes() == find_checkpoint(plain).read_bytes()
        assert recipe == read_run(plain)
        assert read_curves(shared)[-1].get("loss/actor") and read_curves(shared)[0]["update"] <= 4
        assert EventAccumulator(str(shared)).Reload().Scalars("loss/actor")[0].step <= 4
    stages = [read_run(Path(job["folder"]))["settings"] for job in listed(file, out)[:3] if job["state"] == "done"]
    assert [own["candidates"] for own in stages] == [8, 4] and stages[1]["gain"] != PRESETS["tiny"].objective.gain


@pytest.fixture(scope="module")
def finished(store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    planners = planner("icdp") + "vary = { gain = [5, 10] }\nseeds = [0]\nscore = { checkpoints = 2 }\n" + BASELINES
    file = experiment(folder / "study.toml", store, planners)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("icdp.commands.eval.leave_report", lambda result, store: None)
        return file, folder / "out", icdp.sweep(file, folder / "out")


def test_the_table_averages_a_planner_s_last_checkpoints(finished):
    _, out, done = finished
    assert done.complete and done.report == out / "reports/study/report.html"
    rows = list(csv.DictReader((done.report.parent / "table.csv").read_text().splitlines()))
    assert [(row["Planner"], row["Value"], row["Runs"]) for row in rows] == [
        *[("icdp", "5", "2"), ("icdp", "10", "2"), ("log", "", "1"), ("constant-velocity", "", "1")]
    ]
    results = [
        Result(job["folder"]).summary for job in done.jobs if job["kind"] == "score" and "gain=5" in job["title"]
    ]
    assert [own["planner"]["update"] for own in results] == [8, 10]
    mean = fmean(own["modes"]["nonreactive"]["score"] for own in results)
    assert float(rows[0]["Score"]) == pytest.approx(100 * mean, abs=1e-4)
    plots = {path.name for path in done.report.parent.glob("plots/*")}
    assert plots == {f"val-nonreactive-{name}.svg" for name in ("gain", "gain-paired", "collisions")}


def test_shared_curves_are_the_run_s_own(finished, store, tmp_path):
    shared = Path(next(job["folder"] for job in finished[2].jobs if job["title"] == "icdp gain=10, seed 0"))
    plain = read_curves(icdp.train(store, tmp_path / "plain", method="icdp", preset="tiny", set=QUICK))
    kept = [{key: row[key] for key in row if row["update"] > 7 or key not in GUIDANCE_FIGURES} for row in plain]
    assert read_curves(shared) == kept


def test_another_file_repeats_nothing_whatever_it_calls_its_planners(finished, store, tmp_path):
    out = shutil.copytree(finished[1], tmp_path / "out")
    before = stamps(out)
    file = experiment(tmp_path / "more.toml", store, planner("renamed", gain=5) + planner("new", gain=7))
    assert [job["title"] for job in listed(file, out) if job["state"] != "done"] == [
        *["new, seed 0", "new, seed 0, update 10, val"]
    ]
    assert icdp.sweep(file, out).complete
    assert before.items() <= stamps(out).items()
    assert {path.name for path in (out / "reports").iterdir()} == {"study", "more"}


def test_new_scoring_code_keeps_the_runs_and_says_why_the_scores_are_to_do(finished, monkeypatch):
    file, out, _ = finished
    monkeypatch.setattr("icdp.sweeps.jobs.SCORING", ("icdp.sim.score",))
    monkeypatch.setattr(sharing, "warn", (warnings := []).append)
    assert all(job["state"] == ("ready" if job["kind"] == "score" else "done") for job in listed(file, out))
    assert len(warnings) == 1 and "decides a score has changed" in warnings[0]


def test_stages_may_be_deleted_once_their_runs_are_done(finished, tmp_path):
    out = shutil.copytree(finished[1], tmp_path / "out")
    shutil.rmtree(out / "stages")
    assert icdp.sweep(finished[0], out).complete and not (out / "stages").exists()


@pytest.mark.parametrize("stopped_at", [1, 5, 8])
def test_a_signal_stops_the_whole_sweep_which_then_resumes(stopped_at, finished, tmp_path, monkeypatch):
    file, _, whole = finished
    step, updates = Trainer.step, []

    def signalling(trainer):
        updates.append(trainer.update)
        if trainer.update == stopped_at:
            os.kill(os.getpid(), signal.SIGTERM)
        return step(trainer)

    monkeypatch.setattr(Trainer, "step", signalling)
    with pytest.raises(Stopped):
        icdp.sweep(file, tmp_path, job=3)
    resumed = icdp.sweep(file, tmp_path, job=3).jobs[2]
    assert updates == list(range(10))
    runs = (find_checkpoint(Path(job["folder"])).read_bytes() for job in (resumed, whole.jobs[2]))
    assert len(set(runs)) == 1


def test_a_job_that_ends_without_its_last_file_fails_and_is_not_tried_for_ever(store, tmp_path, monkeypatch):
    monkeypatch.setattr("icdp.commands.sweep._do", lambda *_: None)
    done = icdp.sweep(experiment(tmp_path / "a.toml", store, BASELINES), tmp_path / "out")
    assert not done.complete and "lacks summary.json" in done.jobs[0]["cause"]


def test_a_failed_job_stops_only_those_that_need_it(store, tmp_path):
    file = experiment(tmp_path / "a.toml", store, planner("lost", maps=["atlantis"]) + BASELINES)
    done = icdp.sweep(file, tmp_path / "out")
    assert not done.complete and "atlantis" in done.jobs[0]["cause"]
    assert [job["state"] for job in done.jobs] == ["failed", "waiting", "waiting", "waiting", "done", "done"]
    assert "lost" not in (done.report.parent / "table.csv").read_text()


def test_a_held_job_is_skipped_and_taken_up_when_its_holder_lets_go(store, tmp_path, monkeypatch):
    file, out = experiment(tmp_path / "a.toml", store, BASELINES), tmp_path / "out"
    lock, seen = FileLock(out / ".jobs" / f"{listed(file, out)[0]['folder'][-12:]}.lock"), []
    assert not out.exists()
    lock.acquire()

    def pause(seconds):
        seen.append([job["state"] for job in listed(file, out)])
        lock.release()

    monkeypatch.setattr(sharing, "sleep", pause)
    assert icdp.sweep(file, out).complete and seen == [["running", "done"]]


def test_workers_share_out_the_jobs_and_do_none_twice(store, tmp_path, monkeypatch):
    file = experiment(tmp_path / "a.toml", store, planner("icdp") + "seeds = [0, 1]\nvary = { gain = [1, 2, 3] }\n")
    plan = command.Plan(command.read_experiment(file), command.Store(store), tmp_path / "out")
    done, both_cloning = [], threading.Barrier(2, timeout=30)

    def do(job):
        assert job.needs is None or job.needs.done
        if job.kind == "cloning":
            both_cloning.wait()
        done.append(job)
        (job.folder / job.last_file).parent.mkdir(parents=True)
        (job.folder / job.last_file).touch()

    monkeypatch.setattr(sharing, "PAUSE_S", 0.01)
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(lambda _: sharing.work_through(plan.jobs, do), range(2)))
    assert sorted(job.key for job in done) == sorted(job.key for job in plan.jobs) and len(done) == 16


def test_the_command_s_status_tells_of_an_incomplete_result(store, tmp_path):
    (tmp_path / "mine.py").write_text(
        "class Broken:\n    def plan(self, situation):\n        print(1)\n        1 / 0\n"
    )
    file = experiment(tmp_path / "a.toml", "nowhere", '[[planners]]\nbaseline = "mine.py:Broken"\n')
    words = [sys.executable, "-m", "icdp", "sweep", file, "--store", store, "--out", tmp_path / "out", "--json"]
    ended = subprocess.run(words, capture_output=True, text=True)
    assert ended.returncode == 1 and [job["state"] for job in json.loads(ended.stdout)] == ["incomplete"]
