"""A user's planner cannot spoil its score, and a result never outlives the code and weights that made it."""

import os
import sys
from importlib import import_module

import numpy as np
import pytest
from evaluation.sample_planners import AHEAD_S, Cruise

import icdp
from icdp import IcdpError
from icdp.planners.simple import ConstantVelocityPlanner
from icdp.planners.user_code import find_class, fingerprint
from icdp.reporting.inputs import read_planners
from icdp.sim.planner import plans_from_now


@pytest.fixture
def score(road_store, tmp_path):
    return lambda planner, out="result": icdp.eval(planner, road_store, tmp_path / out, limit=2, mode="nonreactive")


def progress(result):
    return result.outcomes[0].metrics["ego_progress_along_expert_route"]


def straight(situation, speed):
    return situation.to_world(np.outer(AHEAD_S * speed, [1, 0, 0]))


class WithWeights(Cruise):
    def __init__(self, weights, gain=1):
        self.weights, self.gain = weights, gain


def test_other_weights_or_parameters_of_a_users_planner_are_refused(road_store, tmp_path):
    def run(planner):
        return icdp.eval(planner, road_store, tmp_path / "result", limit=1)

    (weights := tmp_path / "weights").write_bytes(b"first")
    assert run(WithWeights(weights)).summary == run(WithWeights(weights)).summary
    with pytest.raises(IcdpError, match="weights_hash"):
        run(WithWeights(weights, gain=2))
    weights.write_bytes(b"second")
    with pytest.raises(IcdpError, match="weights_hash"):
        run(WithWeights(weights))


def test_weights_that_a_class_names_only_when_it_is_built_count_too(score, tmp_path):
    class Loading(Cruise):
        def __init__(self):
            self.weights = tmp_path / "weights"

    (tmp_path / "weights").write_text("first")
    assert score(Loading).summary == score(Loading).summary
    (tmp_path / "weights").write_text("second")
    with pytest.raises(IcdpError, match="weights_hash"):
        score(Loading)


def test_a_planners_file_is_read_as_it_is_now_and_not_as_first_imported(road_store, tmp_path):
    def after(speed):
        (tmp_path / "edited.py").write_text(f"class P:\n def plan(self, s): return s.to_world([[{speed / 10}, 0, 0]])")
        result = icdp.eval(f"{tmp_path}/edited.py:P", road_store, tmp_path / str(speed), limit=1, mode="nonreactive")
        return progress(result)

    assert after(8) > 0.95 and after(4) < 0.65


def test_an_edit_to_a_module_that_it_imports_takes_effect_and_is_another_planner(score, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "my_parts").mkdir()
    (tmp_path / "my_parts/pace.py").write_text("from .speeds import SPEED")
    code = "class P:\n def plan(self, s):\n  from my_parts import pace\n  return s.to_world([[pace.SPEED / 10, 0, 0]])"
    (tmp_path / "mine.py").write_text(code)
    planner, speeds = f"{tmp_path}/mine.py:P", tmp_path / "my_parts/speeds.py"
    speeds.write_text("SPEED = 8")
    assert progress(score(planner)) > 0.95
    speeds.write_text("SPEED = 4.0")
    with pytest.raises(IcdpError, match="weights_hash"):
        score(planner)
    assert progress(score(planner, "other")) < 0.65


def test_an_edit_reaches_every_planner_that_imports_it_though_the_user_imported_it_first(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    files = {"root_a": "SPEED = 5", "middle_a": "from root_a import SPEED"}
    files |= {f"on_{name}": f"import {name}\nclass P: speed = {name}.SPEED" for name in files}
    for name, code in files.items():
        (tmp_path / f"{name}.py").write_text(code)
    os.utime(import_module("root_a").__cached__, (0, 0))
    for speed in (10, 200):
        (tmp_path / "root_a.py").write_text(f"SPEED = {speed}")
        assert [find_class(tmp_path, name, "P").speed for name in ("on_root_a", "on_middle_a")] == [speed, speed]


def test_a_change_to_any_file_that_it_reads_is_neither_resumed_nor_averaged(score, tmp_path):
    class Configured:
        def plan(self, situation):
            return straight(situation, float((tmp_path / "speed").read_text()))

    (tmp_path / "speed").write_text("8")
    first, twin = score(Configured), score(Configured, "twin")
    assert score(Configured).summary == first.summary and len(read_planners([first, twin])) == 1
    (tmp_path / "speed").write_text("4")
    with pytest.raises(IcdpError, match="no longer drives as it did"):
        score(Configured)
    assert len(read_planners([first, score(Configured, "other")])) == 2
    (tmp_path / "speed").unlink()
    with pytest.raises(IcdpError, match="no longer drives as it did"):
        score(Configured)


def test_a_planner_with_unseeded_noise_resumes_with_a_warning(score, monkeypatch, capsys):
    random = np.random.default_rng(0)

    class Unseeded:
        def plan(self, situation):
            return straight(situation, random.uniform(4, 8))

    first = score(Unseeded)
    monkeypatch.setenv("ICDP_QUIET", "")
    assert score(Unseeded).summary == first.summary and "drives differently each time" in capsys.readouterr().err


@pytest.mark.parametrize(("content", "status"), [("first", "ok"), ("second", "weights were replaced")])
def test_weights_that_are_replaced_meanwhile_fail_the_later_scenarios(content, status, score, tmp_path):
    class Overwritten(Cruise):
        weights = tmp_path / "weights"

        def plan(self, situation):
            self.weights.write_text(content)
            return super().plan(situation)

    Overwritten.weights.write_text("first")
    os.utime(Overwritten.weights, (0, 0))
    first, second = score(Overwritten).outcomes
    assert first.status == "ok" and status in second.status


def test_equal_networks_and_folders_of_weights_have_equal_hashes(tmp_path):
    import torch

    def hashed(seed):
        torch.manual_seed(seed)
        return fingerprint(WithWeights(tmp_path, torch.nn.Linear(2, 2)), WithWeights)

    (tmp_path / "shard").write_text("first")
    before = hashed(0)
    assert before == hashed(0) != hashed(1)
    (tmp_path / "shard").write_text("second")
    assert hashed(0) != before


def test_it_cannot_change_the_map_or_the_traffic_that_score_it(score):
    class Speeding:
        def plan(self, situation):
            return straight(situation, 30)

    class InKilometres(Speeding):
        def start(self, mission):
            mission.map.segments["speed_limit"] *= 3.6

    class Centring(ConstantVelocityPlanner):
        def plan(self, observations):
            observations.traffic[0].frames["x"] -= 100

    plain, converting = (score(kind, kind.__name__).outcomes[0].metrics for kind in (Speeding, InKilometres))
    assert plain == converting and plain["speed_limit_compliance"] < 1
    assert "read-only" in score(Centring).outcomes[0].status


@pytest.mark.parametrize(("wrap", "cause"), [(plans_from_now, "world coordinates"), (lambda _, x: x, "plans_from_now")])
def test_a_batch_planner_is_told_of_the_wrong_frame_or_type(wrap, cause, score):
    class Local(ConstantVelocityPlanner):
        def plan(self, observations):
            return wrap(observations, np.tile(np.outer(AHEAD_S, [8, 0, 0]), (len(observations.ego), 1, 1)))

    assert all(cause in outcome.status for outcome in score(Local).outcomes)
