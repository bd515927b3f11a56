import shutil
import signal
import subprocess
import sys
import weakref

import pytest
from evaluation import sample_planners
from evaluation.sample_planners import Cruise, Noisy
from evaluation.straight_road import drive, token, write_store

import icdp
from icdp import IcdpError
from icdp.evaluation.result import Result, read_parts
from icdp.interplan import sets
from icdp.planners.simple import ConstantVelocityPlanner

KILLED_ONCE = f"{sample_planners.__file__}:KilledOnce"


@pytest.fixture(scope="module")
def unbroken(road_store, tmp_path_factory):
    return icdp.eval(Noisy, road_store, tmp_path_factory.mktemp("unbroken") / "result", mode="reactive")


def assert_same(result, other):
    assert (result.folder / "scores.csv").read_bytes() == (other.folder / "scores.csv").read_bytes()
    assert result.summary["modes"] == other.summary["modes"]
    assert all((result.replay(o).ego == other.replay(o).ego).all() for o in result.outcomes)


def test_a_killed_run_keeps_what_it_finished_and_resumes_to_the_same_result(
    road_store, unbroken, tmp_path, monkeypatch
):
    monkeypatch.setenv("KILL_MARK", str(tmp_path / "mark"))
    shutil.copy(sample_planners.__file__, tmp_path / "mine.py")
    command = [sys.executable, "-P", "-m", "icdp", "eval", "mine:KilledOnce", road_store, "--mode", "reactive"]
    assert subprocess.run([*command, "--out", "result"], cwd=tmp_path).returncode == -signal.SIGKILL
    with pytest.raises(IcdpError, match="has not finished"):
        Result(tmp_path / "result")
    (part,) = (tmp_path / "result/parts").iterdir()
    written = part.stat().st_mtime_ns

    assert_same(icdp.eval(KILLED_ONCE, road_store, tmp_path / "result", mode="reactive", batch_size=3), unbroken)
    assert part.stat().st_mtime_ns == written


def test_ctrl_c_says_how_to_go_on_and_keeps_the_finished_batches(road_store, tmp_path, monkeypatch, capsys):
    class Interrupted(Cruise):
        def plan(self, situation):
            if situation.mission.token == token(2):
                raise KeyboardInterrupt
            return super().plan(situation)

    monkeypatch.setenv("ICDP_QUIET", "")
    with pytest.raises(KeyboardInterrupt):
        icdp.eval(Interrupted, road_store, tmp_path / "result", mode="nonreactive", batch_size=2)
    assert "the same command does the rest" in capsys.readouterr().err and len(read_parts(tmp_path / "result")) == 2


def test_a_large_evaluation_moves_from_threads_to_processes_with_the_same_result(road_store, tmp_path, monkeypatch):
    in_threads = icdp.eval("idm", road_store, tmp_path / "threads", workers=2)
    monkeypatch.setattr("icdp.evaluation.run.SCENARIOS_FOR_A_PROCESS", 1)
    monkeypatch.setattr("icdp.evaluation.run.ThreadPoolExecutor", None)
    assert_same(icdp.eval("idm", road_store, tmp_path / "processes", workers=2), in_threads)


def test_a_dask_cluster_gives_the_local_result_though_a_worker_is_killed(road_store, unbroken, tmp_path, monkeypatch):
    import distributed

    monkeypatch.setenv("KILL_MARK", str(tmp_path / "mark"))
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        address = cluster.scheduler_address
        result = icdp.eval(KILLED_ONCE, road_store, tmp_path / "result", mode="reactive", scheduler=address)
    assert (tmp_path / "mark").exists()
    assert_same(result, unbroken)


@pytest.mark.parametrize(
    ("planner", "options", "message"),
    [
        (Noisy, {"seed": 1}, "seed = 0, and now it is 1"),
        (Noisy, {"limit": 3}, "limit = None"),
        (Noisy, {"split": "all"}, "split = val"),
        (Noisy, {"mode": "both"}, "modes = "),
        (Noisy, {"vehicle": "truck"}, "vehicle = None"),
        (Cruise, {}, "weights_hash = "),
        ("log", {}, "planner = custom"),
    ],
)
def test_other_settings_are_refused(road_store, unbroken, planner, options, message):
    with pytest.raises(IcdpError, match=message):
        icdp.eval(planner, road_store, unbroken.folder, **{"mode": "reactive"} | options)


def test_a_run_keeps_the_logs_that_it_began_with(tmp_path):
    store = write_store(tmp_path / "store", [drive("a", 0)])
    icdp.eval("log", store, tmp_path / "result")
    write_store(store, [drive("b", 1)])
    assert icdp.eval("log", store, tmp_path / "result").summary["scenarios"] == 1
    write_store(store, [drive("a", 0, obstacle_x=50)])
    with pytest.raises(IcdpError, match="the log a, which differs"):
        icdp.eval("log", store, tmp_path / "result")


def test_only_one_batch_of_scenarios_and_one_copy_of_a_model_are_alive(road_store, tmp_path, monkeypatch):
    alive, counts, models, load = [], [], [], sets.load_scenario

    def counted(*arguments):
        alive.append(weakref.ref(scenario := load(*arguments)))
        counts.append(sum(reference() is not None for reference in alive))
        return scenario

    class Heavy(Cruise):
        def __init__(self):
            models.append(self)

        def start(self, mission):
            pass

    monkeypatch.setattr(sets, "load_scenario", counted)
    icdp.eval(Heavy, road_store, tmp_path / "result", mode="nonreactive", batch_size=3)
    assert (len(counts), max(counts), len(models)) == (12, 3, 1)


def test_a_run_marks_its_training_drives_and_never_mixes_two_checkpoints(road_store, tmp_path, monkeypatch):
    import torch

    from icdp.model.weights import DRIVER, save_checkpoint
    from icdp.planners import learned

    def save(update, weight):
        facts = {"method": "bc", "preset": "tiny", "seed": 0, "update": update, "settings": {}, "vehicle": None}
        facts |= {"drives": ["log-07", "elsewhere"]}
        path = tmp_path / f"run/checkpoints/{update}.safetensors"
        path.parent.mkdir(parents=True, exist_ok=True)
        save_checkpoint(path, {f"{DRIVER}weight": torch.tensor([weight])}, facts)

    def run(out):
        return icdp.eval(tmp_path / "run", road_store, out, mode="nonreactive")

    monkeypatch.setattr(learned, "LearnedPlanner", lambda checkpoint, device: ConstantVelocityPlanner())
    save(1, 0.1)
    assert [outcome.log for outcome in run(tmp_path / "result").outcomes if outcome.overlap] == ["log-07"]
    save(2, 0.2)
    with pytest.raises(IcdpError, match=r"weights_hash = \w+ \(from .*1.safetensors\)"):
        run(tmp_path / "result")

    monkeypatch.setattr(learned, "LearnedPlanner", lambda checkpoint, device: save(2, 0.3))
    with pytest.raises(IcdpError, match="was replaced while it was being scored"):
        run(tmp_path / "other")
