import io
import json
from dataclasses import replace

import numpy as np
import pytest
from evaluation.straight_road import ORIGIN, drive, write_store
from sim.roads import mover, road_scenario

import icdp
from icdp.commands.benchmarks.runtime import write_untrained
from icdp.deploy.ring_road import RADIUS_M, RingRoad
from icdp.deploy.runtime import Detection, Runtime
from icdp.deploy.server import Server, serve
from icdp.errors import IcdpError
from icdp.features.arrays import Capacity
from icdp.planners.idm import IdmPlanner
from icdp.planners.learned import LearnedPlanner
from icdp.planners.network import NetworkPlanner
from icdp.planners.refine import RefinedPlanner
from icdp.planners.refine_candidates import candidates
from icdp.reporting.runs import gather, run_of
from icdp.scene.scenario import PAST
from icdp.sim.loop import simulate
from icdp.sim.score import score

TIMES = 0.1 * np.arange(1, 33)


def blind(speed=10.0, spread=0.0, curvature=0.0):
    """A policy that holds a speed, give or take its noise, whatever is in the way."""

    def policy(scenes, noise):
        distances = (speed + spread * noise[:, 0].astype(float)) * TIMES
        turns = curvature * distances
        return np.stack([distances * np.sinc(turns / np.pi), turns * distances / 2, turns], axis=-1)

    return NetworkPlanner(policy, Capacity(), (1, 1))


def driven(scenario, planner, seed=0):
    (rollout,) = simulate([scenario], planner, seed=seed)
    assert not rollout.failure
    return rollout


@pytest.mark.parametrize("speed", [4.0, 10.0, 14.0])
def test_it_stops_a_policy_short_of_a_standing_car(speed):
    scenario = road_scenario(mover(5 * speed + 5), speed=speed, iterations=121)
    assert score(scenario, driven(scenario, blind(speed))).metrics["no_ego_at_fault_collisions"] == 0
    rollout = driven(scenario, RefinedPlanner(blind(speed)))
    verdict = score(scenario, rollout)
    assert not verdict.collisions and verdict.metrics["drivable_area_compliance"] == 1
    assert rollout.ego[-1, 0] > 5 * speed - 10 and rollout.ego[-1, 3] < 0.5


def test_it_brakes_hard_even_when_it_is_too_late():
    rollout = driven(road_scenario(mover(7), iterations=3), RefinedPlanner(blind()))
    assert rollout.plans.poses[0, -1, 0] == pytest.approx(10**2 / (2 * 7), abs=0.1)


def test_it_keeps_a_policy_that_drifts_on_the_road():
    scenario, policy = road_scenario(), blind(curvature=-0.001)
    assert score(scenario, driven(scenario, policy)).metrics["drivable_area_compliance"] == 0
    metrics = score(scenario, driven(scenario, RefinedPlanner(policy))).metrics
    assert metrics["drivable_area_compliance"] == 1 and metrics["ego_progress_along_expert_route"] > 0.8


def test_on_an_empty_road_it_drives_exactly_as_the_policy_does_though_other_samples_are_faster():
    scenario, policy = road_scenario(), blind(spread=0.3)
    np.testing.assert_array_equal(driven(scenario, RefinedPlanner(policy)).ego, driven(scenario, policy).ego)


def test_it_reads_nothing_of_the_future():
    """The two scenarios are the same until step 30, when the car vanishes and the human turns back."""
    stays, goes = road_scenario(mover(50)), road_scenario(mover(50, absent=range(30, 81)))
    human = goes.human.copy()
    human[PAST + 30 :, 0] = 0
    goes = replace(goes, human=human, logged_poses=human[PAST:, :3])
    first, second = (driven(scenario, RefinedPlanner(blind(spread=0.3))) for scenario in (stays, goes))
    np.testing.assert_array_equal(first.plans.poses[:30], second.plans.poses[:30])
    assert first.ego[29, 3] < 8 and second.plans.poses[30, -1, 0] > first.plans.poses[30, -1, 0] + 5


def test_a_drive_depends_on_the_seed_and_not_on_the_batch():
    scenarios = [road_scenario(mover(x), token=str(x), iterations=x) for x in (30, 45, 60)]
    planner = RefinedPlanner(blind(spread=0.3))
    for scenario, together in zip(scenarios, simulate(scenarios, planner), strict=True):
        np.testing.assert_array_equal(driven(scenario, planner).ego, together.ego)
    assert not np.array_equal(driven(scenario, planner, seed=1).ego, together.ego)


def test_a_plan_that_is_not_finite_fails_as_it_would_unrefined():
    assert "NaN" in simulate([road_scenario()], RefinedPlanner(blind(np.nan)))[0].failure


@pytest.mark.parametrize("speed", [-2.0, 0.0, 10.0])
def test_slower_copies_keep_to_the_path_and_come_to_a_stop(speed):
    plan = np.outer(speed * np.append(0, TIMES), [1, 0, 0])
    copies = candidates(plan[None], abs(speed))[::3]
    np.testing.assert_allclose(copies[0], plan, atol=1e-9)
    assert copies[-1, -1, 0] == pytest.approx(speed * abs(speed) / (2 * 7), abs=0.01)
    assert not copies[..., 1:].any() and (speed * np.diff(copies[..., 0]) >= 0).all()


def test_the_runtime_brakes_for_a_standing_car_only_if_it_refines():
    road = RingRoad(lanes=2, objects=0)
    (time_us, ego, *_), ahead = road.messages(0), road.messages(30)[1]
    speeds = []
    for refine in (False, True):
        runtime = Runtime(blind(curvature=1 / RADIUS_M), road.map, road.route(), "truck", refine=refine)
        runtime.feed_ego(time_us, ego)
        runtime.feed_objects(time_us, [Detection("car", "vehicle", *ahead[:3], 4.6, 1.9, 0, 0)])
        trajectory = runtime.plan(time_us)
        assert not trajectory.stop
        speeds.append(trajectory.speeds[-1])
    assert speeds[0] > 9.5 and speeds[1] < 5


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A store with a car in the lane, and a network that drives on at 10 m/s."""
    folder = tmp_path_factory.mktemp("refine")
    write_store(folder / "store", [drive("log", 0, obstacle_x=40, iterations=21)])
    write_untrained(folder / "net.safetensors", "tiny")
    return folder


def test_a_refined_result_is_named_resumed_and_reported_apart(folder):
    def evaluate(out, refine):
        return icdp.eval(folder / "net.safetensors", folder / "store", folder / out, mode="nonreactive", refine=refine)

    raw, refined = evaluate("raw", False), evaluate("refined", True)
    assert [own.outcomes[0].metrics["no_ego_at_fault_collisions"] for own in (raw, refined)] == [0, 1]
    with pytest.raises(IcdpError, match="refine = True, and now it is False"):
        evaluate("refined", False)
    for given, name in ((None, "net"), ("mine", "mine")):
        rows = gather([(given, run_of(own, folder)) for own in (raw, refined)])
        assert [row.name for row in rows] == [name, f"refined {name}"]


def test_a_checkpoint_gives_the_same_plans_from_one_encoding_as_from_one_for_each(folder):
    learned = LearnedPlanner(folder / "net.safetensors", "cpu")
    plain = NetworkPlanner(learned.policy, learned.capacity, learned.noise_shape)
    scenario = road_scenario(mover(20), iterations=3)
    plans = [driven(scenario, RefinedPlanner(policy)).plans.poses for policy in (learned, plain)]
    np.testing.assert_allclose(*plans, atol=1e-3)


def test_the_plugins_server_refines_when_asked(folder):
    reached, (x, y) = [], ORIGIN.tolist()
    for refine in (False, True):
        mission = {"map_name": "road", "route": ["200"], "goal": None, "vehicle": [5, 2, 3, 1.5], "seed": 0}
        car = {"tracks": ["car"], "kinds": [0], "boxes": [[x + 40, y, 0, 4, 2, 0, 0]], "lights": []}
        requests = (
            {"mission": mission | {"refine": refine}},
            {"frames": [car | {"time_us": 0, "ego": [x + 20, y, 0, 8]}]},
        )
        lines = [json.dumps({"protocol": 1} | request) for request in requests]
        serve(Server(str(folder / "net.safetensors"), str(folder / "store")), lines, replies := io.StringIO())
        reached.append(json.loads(replies.getvalue().splitlines()[-1])["poses"][-1][0] - x)
    assert reached[0] > 45 and reached[1] < 38


def test_other_planners_are_refused(folder):
    for planner in ("log", "pdm-closed", IdmPlanner):
        with pytest.raises(IcdpError, match="cannot be refined"):
            icdp.eval(planner, folder / "store", folder / "never", refine=True)
    assert not (folder / "never").exists()
    with pytest.raises(IcdpError, match="IdmPlanner cannot be refined"):
        Runtime(IdmPlanner(), "unread.map", [], "truck", refine=True)
