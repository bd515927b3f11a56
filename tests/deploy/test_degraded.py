import numpy as np
import pytest
from evaluation.straight_road import drive, write_store

import icdp
from icdp.planners.degraded import Degradation, simulate_degraded
from icdp.planners.idm import IdmPlanner
from icdp.planners.simple import ConstantVelocityPlanner
from icdp.scene.log import AX
from icdp.scene.vehicle import PACIFICA
from icdp.sim.score import score
from icdp.store.reader import Store
from icdp.store.scenarios import listed_scenarios, load_scenario


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """In each drive, a car stands in the lane 30 m ahead."""
    return write_store(tmp_path_factory.mktemp("road"), [drive(f"log-{n}", n, obstacle_x=50) for n in range(12)])


@pytest.fixture(scope="module")
def scenarios(store):
    opened = Store(store)
    return [load_scenario(opened, listed_scenarios(opened.log(name))[0]) for name in sorted(opened.logs)]


class Watching(ConstantVelocityPlanner):
    def start(self, missions):
        self.missions = missions

    def plan(self, observations):
        self.seen = [traffic.boxes[: traffic.frames["boxes"].max()] for traffic in observations.traffic]
        return super().plan(observations)


def driven(scenarios, planner, seed=0, **degradation):
    return simulate_degraded(scenarios, planner, "nonreactive", seed, Degradation(**degradation))


def test_noise_has_its_stated_size_and_leaves_the_truth_alone(scenarios):
    clean, planner = driven(scenarios, ConstantVelocityPlanner()), Watching()
    rollouts = driven(scenarios, planner, noise=0.5)
    truth, seen = np.concatenate([rollout.traffic.boxes for rollout in rollouts]), np.concatenate(planner.seen)
    assert np.array_equal(truth, np.concatenate([rollout.traffic.boxes for rollout in clean]))
    for name, spread in {"x": 0.5, "y": 0.5, "vx": 0.5, "vy": 0.5, "heading": 0.05, "length": 0}.items():
        assert np.sqrt(np.mean((seen[name] - truth[name]) ** 2)) == pytest.approx(spread, rel=0.07)


def test_draws_depend_on_the_seed_and_not_on_the_batch(scenarios):
    together, alone, reseeded = Watching(), Watching(), Watching()
    rollouts = driven(scenarios, together, noise=0.2, missed=0.3)
    driven(scenarios[5:6], alone, noise=0.2, missed=0.3)
    driven(scenarios[5:6], reseeded, seed=1, noise=0.2, missed=0.3)
    assert np.array_equal(together.seen[5], alone.seen[0]) and not np.array_equal(alone.seen[0], reseeded.seen[0])
    share = sum(map(len, together.seen)) / sum(len(rollout.traffic.boxes) for rollout in rollouts)
    assert share == pytest.approx(0.7, abs=0.06)


def test_a_car_that_is_not_seen_is_still_hit(scenarios):
    for missed, collisions in ((0, 0), (1, 1)):
        (rollout,) = driven(scenarios[:1], IdmPlanner(), missed=missed)
        assert len(score(scenarios[0], rollout).collisions) == collisions


def test_the_controller_follows_a_plan_of_two_steps_ago(scenarios):
    (rollout,) = driven(scenarios[:1], IdmPlanner(), delay=0.2)
    assert not rollout.failure
    assert (rollout.time_us - rollout.plans.time_us[:, 0])[:5].tolist() == [0, 100_000, 200_000, 200_000, 200_000]


def test_low_grip_limits_braking_and_the_planner_is_not_told(scenarios):
    (rollout,), planner = driven(scenarios[:1], IdmPlanner(), grip=0.05), Watching()
    assert rollout.ego[:, AX].min() == pytest.approx(-0.05 * 9.81, abs=1e-6)
    assert score(scenarios[0], rollout).collisions
    driven(scenarios[:1], planner, grip=0.05)
    assert planner.missions[0].vehicle == PACIFICA


def test_a_result_keeps_its_conditions(store, tmp_path):
    summary = icdp.eval("idm", store, tmp_path, limit=2, noise=0.1, delay=0.3, grip=0.3).summary
    assert summary["complete"] and summary["settings"]["degradation"] == {"noise": 0.1, "delay": 0.3, "grip": 0.3}
    assert "driven under degraded conditions: 0.1 m of noise, 0.3 s of delay, a grip of 0.3" in summary["warnings"]
    with pytest.raises(icdp.IcdpError, match="was scored with degradation"):
        icdp.eval("idm", store, tmp_path, limit=2)


@pytest.mark.parametrize("option", [{"missed": 20}, {"delay": 200}, {"delay": 0.15}, {"grip": 0}, {"noise": np.nan}])
def test_conditions_out_of_range_are_refused(store, tmp_path, option):
    with pytest.raises(icdp.IcdpError, match=f"{next(iter(option))} is .*; give"):
        icdp.eval("idm", store, tmp_path / "result", **option)
