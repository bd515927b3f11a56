from dataclasses import replace

import numpy as np
import pytest
from sim.devkit_runs import Scripted, straight
from sim.roads import mover, road_scenario, track_of

from icdp.errors import IcdpError
from icdp.planners.idm import IdmPlanner
from icdp.planners.pdm import PdmClosedPlanner
from icdp.planners.simple import ConstantVelocityPlanner
from icdp.scene.log import VX, X
from icdp.scene.map_builder import build_map
from icdp.scene.traffic import BICYCLE, GREEN, PEDESTRIAN, RED, TRAFFIC_CONE
from icdp.scene.vehicle import TRUCK
from icdp.sim.loop import MODES, simulate
from icdp.sim.planner import Plans
from icdp.sim.score import score

PLANNERS = (ConstantVelocityPlanner, IdmPlanner, PdmClosedPlanner)
CROWD = mover(30, 0.3, 6), mover(-15, 4.2, 12), mover(20, 3.9, 9), mover(70, -9, 1, 1.5, PEDESTRIAN)


def drive(scenario, planner=ConstantVelocityPlanner, mode="nonreactive"):
    (rollout,) = simulate([scenario], planner(), mode)
    assert not rollout.failure
    return rollout, score(scenario, rollout)


def test_an_empty_road_loses_only_the_last_step_of_progress():
    rollout, result = drive(road_scenario())
    assert rollout.ego[:, X] == pytest.approx(np.arange(80))
    assert (result.ego_progress, result.expert_progress) == pytest.approx((79, 80))
    assert result.score == pytest.approx((11 + 5 * 79 / 80) / 16)


def test_speeding_costs_in_proportion_and_no_limit_is_not_judged():
    assert drive(road_scenario(limit=9))[1].metrics["speed_limit_compliance"] == pytest.approx(1 - 80 / 79 / 2.23)
    _, result = drive(road_scenario(limit=np.nan))
    assert (result.metrics["speed_limit_compliance"], result.unjudged) == (1, ("speed_limit_compliance",))


@pytest.mark.parametrize(
    ("others", "expected", "metric"),
    [
        ([mover(30)], [(24, "stopped_track", True)], 0),
        ([mover(30, absent=range(20, 27))], [(27, "stopped_track", True)], 0),
        ([mover(30, absent=range(26, 29))], [(24, "stopped_track", True)], 0),
        ([mover(20, speed=5)], [(28, "active_front", True)], 0),
        ([mover(-10, speed=15)], [(14, "active_rear", False)], 1),
        ([mover(30, kind=TRAFFIC_CONE)], [(26, "stopped_track", True)], 0.5),
        ([mover(30, 2.2)], [], 1),
    ],
)
def test_each_track_collides_once_even_across_a_gap(others, expected, metric):
    _, result = drive(road_scenario(*others))
    assert [(c.sample, c.kind, c.at_fault) for c in result.collisions] == expected
    assert result.metrics["no_ego_at_fault_collisions"] == metric


@pytest.mark.parametrize(("speed", "metric"), [(1, 1), (3, 0.5), (6, 0)])
def test_going_against_the_lane_is_judged_over_eleven_samples(speed, metric):
    _, result = drive(road_scenario(speed=-speed, iterations=61))
    assert result.wrong_way_m == pytest.approx(1.1 * speed)
    assert result.metrics["driving_direction_compliance"] == metric


def test_a_truck_hits_what_a_car_clears():
    _, result = drive(road_scenario(mover(30, 2.2), vehicle=TRUCK))
    assert [collision.sample for collision in result.collisions] == [23]


def test_overlapping_lanes_are_scored_like_any_other():
    assert drive(road_scenario(spacing=1.0))[1].metrics == drive(road_scenario())[1].metrics


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("planner", PLANNERS)
def test_a_scene_moved_4000_km_and_turned_scores_the_same(planner, mode):
    near, far = (drive(road_scenario(*CROWD, place=at), planner, mode)[1] for at in ((0, 0), (6e5 + 4e6j, 2.5)))
    assert far.metrics == pytest.approx(near.metrics, abs=1e-5)
    assert [(c.sample, c.track, c.kind) for c in far.collisions] == [
        (c.sample, c.track, c.kind) for c in near.collisions
    ]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("planner", PLANNERS)
def test_a_batch_equals_its_scenes_one_at_a_time(planner, mode):
    scenarios = [
        road_scenario(*CROWD, iterations=61),
        road_scenario(iterations=90, limit=np.nan, place=(4e6j, -1)),
        road_scenario(mover(40, speed=3, absent=range(9, 20)), vehicle=TRUCK, lights=lambda step: RED),
    ]
    for scenario, together in zip(scenarios, simulate(scenarios, planner(), mode), strict=True):
        alone, _ = drive(scenario, planner, mode)
        assert len(together.ego) == scenario.samples
        assert (together.ego == alone.ego).all() and (together.plans.poses == alone.plans.poses).all()
        assert [part.tobytes() for part in together.traffic] == [part.tobytes() for part in alone.traffic]


@pytest.mark.parametrize("mode", MODES)
def test_nothing_that_a_planner_holds_depends_on_the_future(mode):
    class Spy(ConstantVelocityPlanner):
        def plan(self, observations):
            if observations.step == 30:
                held.append([np.trim_zeros(part.view(np.uint8), "b").tobytes() for part in observations.traffic[0]])
            return super().plan(observations)

    held, late = [], mover(70, kind=TRAFFIC_CONE, absent=range(-21, 31))
    drive(road_scenario(*CROWD, lights=lambda step: GREEN), Spy, mode)
    drive(road_scenario(*CROWD, late, lights=lambda step: RED if step > 30 else GREEN), Spy, mode)
    assert held[0] == held[1]


def spoiled(plans, fault):
    time_us, poses, counts = plans.time_us.copy(), plans.poses.copy(), plans.counts.copy()
    fault(time_us, poses, counts)
    return Plans(time_us, poses, counts)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda time_us, poses, counts: poses[1, -1].fill(np.nan), "NaN"),
        (lambda time_us, poses, counts: poses[1, 5:, :1].fill(1e300), "no finite command"),
        (lambda time_us, poses, counts: counts[1:2].fill(1), "fewer than two"),
        (lambda time_us, poses, counts: counts[1:2].fill(1000), "more than it holds"),
        (lambda time_us, poses, counts: time_us[1, 5:].fill(0), "do not increase"),
        (lambda time_us, poses, counts: np.add(time_us[1], 1, out=time_us[1]), "span the present"),
        (lambda time_us, poses, counts: time_us[1, -1:].fill(2**62), "over 600 s"),
    ],
)
def test_a_bad_plan_fails_its_scenario_alone(fault, cause):
    class Faulty(ConstantVelocityPlanner):
        def plan(self, observations):
            plans = super().plan(observations)
            return spoiled(plans, fault) if observations.step == 7 else plans

    scenario = road_scenario()
    first, failed, last = simulate([scenario] * 3, Faulty())
    assert failed.failure.startswith("at step 7") and cause in failed.failure
    assert len(failed.ego) == 8 and np.isfinite(failed.ego).all()
    assert score(scenario, first).score == score(scenario, last).score == drive(scenario)[1].score
    with pytest.raises(ValueError, match=cause):
        score(scenario, failed)


def test_a_planner_that_raises_fails_that_scenario_alone():
    def script(scenario, step, state):
        return straight(state, np.arange(33) * (1 / (step - 3) if scenario.token == "c" else 1.0))

    scenarios = [road_scenario(token=token) for token in "abcde"]
    failures = [rollout.failure for rollout in simulate(scenarios, Scripted(scenarios, script))]
    cause = "at step 3, the planner raised ZeroDivisionError: division by zero (devkit_runs.py, line "
    assert failures.pop(2).startswith(cause)
    assert failures == [""] * 4


def test_plans_of_the_wrong_shape_and_unknown_modes_are_named():
    scenario = road_scenario()
    (rollout,) = simulate([scenario], Scripted([scenario], lambda *_: np.zeros((33, 2))))
    assert "poses (1, 33, 2)" in rollout.failure
    with pytest.raises(IcdpError, match="did you mean 'reactive'"):
        simulate([scenario], ConstantVelocityPlanner(), "reactiv")


def test_reactive_traffic_brakes_for_the_ego_where_the_log_drives_into_it():
    scenario = road_scenario(mover(-40, speed=10), speed=0, iterations=151)
    assert drive(scenario)[1].collisions
    rollout, result = drive(scenario, mode="reactive")
    assert not result.collisions
    assert np.diff(track_of(rollout, 0)[:, 0]).min() >= 0 and track_of(rollout, 0)[-1, 2] < 1


def test_reactive_traffic_keeps_lane_vehicles_of_the_first_frame_and_pedestrians():
    others = mover(30, 3), mover(30, 9), mover(60, absent=[0]), mover(9, 4, kind=BICYCLE), mover(5, 9, kind=PEDESTRIAN)
    rollout, _ = drive(road_scenario(*others), mode="reactive")
    assert [np.isfinite(track_of(rollout, track)).any() for track in range(5)] == [True, False, False, False, True]
    assert track_of(rollout, 0)[:, 1] == pytest.approx(4) and track_of(rollout, 0)[-1, 2] > 5


def test_reactive_traffic_waits_at_a_red_light_and_goes_on_green():
    scenario = road_scenario(mover(80, speed=3), speed=3, iterations=201, lights=lambda k: RED if k < 100 else GREEN)
    x = track_of(drive(scenario, mode="reactive")[0], 0)[:, 0]
    assert 90 < x[99] < 98 and x[-1] > 120


@pytest.mark.parametrize("planner", [IdmPlanner, PdmClosedPlanner])
def test_baselines_stop_for_a_parked_car_and_a_red_light(planner):
    for scenario, line in (
        (road_scenario(mover(62), iterations=201), 60),
        (road_scenario(lights=lambda k: RED, iterations=201), 100),
    ):
        rollout, result = drive(scenario, planner)
        assert not result.collisions and line - 10 < rollout.ego[-1, X] + 4.049 < line


@pytest.mark.parametrize("planner", [IdmPlanner, PdmClosedPlanner])
@pytest.mark.parametrize("mode", MODES)
def test_with_no_route_or_no_map_baselines_stop(planner, mode):
    unrouted = replace(road_scenario(mover(-30, 4, 5), iterations=151), route=np.empty(0, np.int32))
    for scenario in unrouted, replace(unrouted, map=build_map([], [], {})):
        rollout, result = drive(scenario, planner, mode)
        assert abs(rollout.ego[-1, VX]) < 0.2 and 0 <= result.score <= 1
