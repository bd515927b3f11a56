"""interPlan's agents, pedestrians and finish, on a straight road of two lanes."""

from dataclasses import replace

import numpy as np
import pytest
from sim.roads import road_scenario, track_of

from icdp.interplan.families import ASSERTIVE, CONSERVATIVE, DENSITIES, MIXED
from icdp.interplan.props import BUS, Prop, staged, walker
from icdp.interplan.slots import Filling, slots_in
from icdp.planners.simple import ConstantVelocityPlanner
from icdp.scene.geometry import measured_line
from icdp.scene.scenario import PAST
from icdp.sim.long_tail import LaneChanges
from icdp.sim.loop import simulate
from icdp.sim.score import METRICS, combine


def scene(*props, manner=ASSERTIVE, quirks=True, heading=0.0, start=(0, 0), goal=390.0, iterations=81, speed=10.0):
    empty = road_scenario(limit=10.0, iterations=iterations, speed=speed)
    empty.human[PAST, :3] = *start, heading
    empty = replace(empty, type=DENSITIES["l"], goal=np.array([goal, 0, 0]))
    line = measured_line(np.array([[0.0, 0], [400, 0]]))
    return staged(empty, props, line, manner, np.random.default_rng(0), quirks=quirks)


def run(*props, **settings):
    return simulate([scene(*props, **settings)], ConstantVelocityPlanner(), "reactive")[0]


def car(x, y, speed=10.0, heading=0.0, **part):
    return Prop(pose=np.array([x, y, heading], float), size=(4.0, 2.0), speed=speed, **part)


def speed_after_half_a_second(other, **settings):
    return track_of(run(other, **settings), 0)[6, 2]


def test_only_some_agents_make_room_for_an_ego_that_cuts_in():
    free = speed_after_half_a_second(car(-10, 4), manner=CONSERVATIVE)
    conservative, assertive, mixed = (
        speed_after_half_a_second(car(-10, 4), manner=manner, heading=0.1)
        for manner in (CONSERVATIVE, ASSERTIVE, MIXED)
    )
    assert assertive == free
    assert conservative == pytest.approx(10 - 6 * 0.2)  # braking as hard as it can
    assert conservative < mixed < assertive


def test_an_agent_ignores_the_sweep_of_an_ego_behind_it():
    ahead = speed_after_half_a_second(car(12, 4), manner=CONSERVATIVE, heading=0.1)
    assert ahead == speed_after_half_a_second(car(12, 4), manner=CONSERVATIVE)


def test_even_an_assertive_agent_gives_way_to_an_ego_from_another_road():
    crossing = speed_after_half_a_second(car(10, 4), start=(30, -20), heading=np.pi / 2)
    assert crossing == pytest.approx(10 - 6 * 0.2) and speed_after_half_a_second(car(10, 4), start=(30, -20)) > 9.5


def test_a_wary_agent_takes_the_ego_to_be_standing():
    assert speed_after_half_a_second(car(-40, 0, wary=True)) < speed_after_half_a_second(car(-40, 0)) - 0.3


def test_mixed_agents_toss_a_coin_at_every_step_officially_and_else_once():
    cars = [car(10 * place, 4) for place in range(20)]
    official, ours = (scene(*cars, manner=MIXED, quirks=quirks).staging.cast.lets_in for quirks in (True, False))
    assert official.any(axis=0).all() and not official.all(axis=0).any()
    assert (ours == ours[0]).all() and 0 < ours[0].sum() < 20


def test_a_stopped_vehicle_keeps_its_pose_and_holds_up_traffic():
    rollout = run(car(0, 4, speed=8), car(40, 5.5, speed=0, heading=0.5, stopped=True), iterations=301, speed=0.0)
    assert track_of(rollout, 1) == pytest.approx(np.tile([40, 5.5, 0], (300, 1)))
    x, _, speed = track_of(rollout, 0)[-1]
    assert 30 < x < 37 and speed < 0.1


def test_officially_even_an_obstacle_is_removed_beyond_100_m():
    far = car(110, 4, speed=0, stopped=True)
    assert np.isnan(track_of(run(far), 0)[1:]).all()
    assert not np.isnan(track_of(run(far, quirks=False), 0)).any()


def test_generated_traffic_drives_off_the_map_and_does_not_queue_at_its_edge():
    x, _, speed = track_of(run(car(360, 4), quirks=False), 0).T
    assert np.nanmin(speed) > 9.9 and np.nanmax(x) > 398 and np.isnan(x[45:]).all()


def test_an_official_jaywalker_appears_at_50_m_and_reports_no_velocity():
    # The centre starts at 1.461 m and gains 1 m a step, and the pedestrian is shown the ego of the step before.
    _, y, speed = track_of(run(walker(np.array([80.0, -9]), np.array([80.0, 9])), iterations=301), 0).T
    assert np.isnan(y[:30]).all() and not speed[30:].any()
    assert y[30:] == pytest.approx(-9 + 18 * np.minimum(np.arange(270) / (30 + 150), 1), abs=1e-4)


def test_a_generated_jaywalker_is_seen_from_the_start_and_walks_at_its_pace():
    _, y, speed = track_of(run(walker(np.array([80.0, -3]), np.array([80.0, 3]), pace=1.5), quirks=False), 0).T
    assert y == pytest.approx(np.clip(-3 + 0.15 * (np.arange(80) - 30), -3, 3), abs=1e-4)
    assert speed[30:69] == pytest.approx(1.5) and not speed[:30].any() and not speed[71:].any()


def test_a_bus_hides_a_jaywalker_until_it_steps_out():
    bus = Prop(pose=np.array([74, -3.2, 0]), size=BUS, stopped=True)
    y = track_of(run(bus, walker(np.array([80.0, -4]), np.array([80.0, 7]), pace=1.0), quirks=False), 1)[:, 1]
    # From 48.5 m, the line of sight past the bus's corner at (77.73, −2.16) reaches y = −2.33.
    assert np.isnan(y[:47]).all() and y[47] == pytest.approx(-2.3)


def test_a_run_ends_at_the_goal_alone_or_in_a_batch_and_can_be_repeated():
    jaywalker = walker(np.array([60.0, -9]), np.array([60.0, 9]))
    early, late, logged = scene(car(-10, 4), jaywalker, goal=40), scene(car(20, 4)), road_scenario()
    together = simulate([early, late, logged], ConstantVelocityPlanner(), "reactive")
    (alone,) = simulate([early], ConstantVelocityPlanner(), "reactive")
    assert [len(rollout.ego) for rollout in together] == [40, 80, 80]  # the centre passes 39.9 m at step 39
    assert np.array_equal(alone.traffic.boxes, together[0].traffic.boxes)


@pytest.mark.parametrize(("density", "greatest"), [("l", 99), ("m", 49), ("h", 32)])
def test_gaps_are_whole_metres_from_10_to_the_density_s_bound(density, greatest):
    filling = Filling(map=road_scenario().map, ego_lane=0, ego=np.array([60.0, 0]), density=density)
    rows = [slots_in(filling, [1], np.random.default_rng(seed)) for seed in range(300)]
    gaps = np.concatenate([-np.diff([slot.pose[0] for slot in row]) for row in rows])
    assert gaps == pytest.approx(gaps.round()) and (gaps.min(), gaps.max()) == pytest.approx((10, greatest))
    assert all(0 <= slot.speed <= 15 for row in rows for slot in row)
    own = [slot for seed in range(50) for slot in slots_in(filling, [0], np.random.default_rng(seed))]
    assert all(slot.is_ego == (abs(slot.pose[0] - 60) < 10) for slot in own) and any(slot.is_ego for slot in own)


@pytest.mark.parametrize(
    ("at_start", "at_end", "score"),
    [(2, 0, 1), (2, 1, 0.5), (1, 1, 0), (1, 2, 0), (0, 0, 1), (0, 2, 0.5), (None, 0, 0.2607), (1, None, 0)],
)
def test_lane_changes_to_goal(at_start, at_end, score):
    assert LaneChanges(at_start, at_end).score == score


@pytest.mark.parametrize(
    ("obstacle", "score"),
    [
        ({}, 0.5 * 18 / 20),
        ({"ego_sorts_jaywalking_pedestrian": 1}, 0.5 * 18 / 20),
        ({"ego_sorts_construction_zone": 1}, 18.5 / 21),
        ({"ego_sorts_stopped_vehicle": 1}, 18.5 / 21),
        ({"ego_sorts_stopped_vehicle": 0}, 0),
    ],
)
def test_driving_direction_is_a_gate_unless_the_way_is_blocked(obstacle, score):
    metrics = dict.fromkeys(METRICS, 1) | {"driving_direction_compliance": 0.5, "lane_changes_to_goal": 0.5}
    assert combine(metrics | obstacle) == pytest.approx(score)
