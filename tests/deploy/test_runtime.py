import math
from dataclasses import replace

import numpy as np
import pytest
from sources.roads import junction

import icdp
from icdp.deploy.driver import ON_TIME_US, Driver
from icdp.deploy.map_file import load_map, save_map
from icdp.deploy.ring_road import CENTRE, RADIUS_M, SPEED_M_S, START_US, RingRoad
from icdp.deploy.runtime import Detection, Ego, Runtime
from icdp.features.arrays import Capacity
from icdp.planners.exported import named_inputs
from icdp.planners.idm import IdmPlanner
from icdp.planners.network import NetworkPlanner
from icdp.scene.lane_names import entry_rows
from icdp.scene.scenario import PAST
from icdp.scene.traffic import KINDS, RED
from icdp.scene.vehicle import TRUCK
from icdp.sim.loop import simulate
from icdp.store.reader import Store
from icdp.store.scenarios import listed_scenarios, load_scenario

ROAD = RingRoad(lanes=3, objects=10)
STEERING = math.atan(TRUCK.wheelbase / RADIUS_M)
TIMES = 0.1 * np.arange(1, 33)


def arc(distances, radius=RADIUS_M):
    angles = distances / radius
    return np.column_stack([radius * np.sin(angles), radius * (1 - np.cos(angles)), angles])


class Scripted(NetworkPlanner):
    """Gives `poses` whatever it sees, and keeps what a network would have been shown."""

    def __init__(self):
        super().__init__(self.drive, Capacity(), (2, 3))
        self.poses, self.shown = arc(SPEED_M_S * TIMES), []

    def drive(self, scenes, noise):
        self.shown.append({name: array[0] for name, array in named_inputs(scenes, noise).items()})
        if isinstance(self.poses, Exception):
            raise self.poses
        return self.poses[None]


@pytest.fixture
def planner():
    return Scripted()


@pytest.fixture
def runtime(planner):
    return Runtime(planner, ROAD.map, ROAD.route(laps=3), "truck")


def test_a_planner_of_one_scenario_drives_too():
    class Circling:
        def plan(self, situation):
            return situation.to_world(arc(SPEED_M_S * TIMES))

    trajectory = tick(Runtime(Circling(), ROAD.map, ROAD.route(), "truck"), 0)
    assert not trajectory.stop and trajectory.speeds[1] == pytest.approx(SPEED_M_S, abs=0.01)


def tick(runtime, step, **instead):
    """Feed one moment of the ring road, and plan. A message that is None is not sent."""
    time_us, ego, objects, lights = ROAD.messages(step)
    usual = {"ego": ego._replace(steering=STEERING), "objects": objects, "lights": lights}
    for name, message in (usual | instead).items():
        if message is not None:
            getattr(runtime, f"feed_{name}")(time_us, message)
    return runtime.plan(time_us)


def off_centre(poses):
    return np.abs(np.hypot(*(poses[:, :2] - CENTRE).T) - RADIUS_M).max()


def assert_stops_in_lane(trajectory, step, braking=3.0):
    time_us, ego, *_ = ROAD.messages(step)
    assert trajectory.time_us[0] == time_us and math.dist(trajectory.poses[0, :2], ego[:2]) < 0.05
    assert trajectory.speeds[[0, 1, -1]] == pytest.approx([SPEED_M_S, SPEED_M_S - braking / 10, 0], abs=0.03)
    length = np.hypot(*np.diff(trajectory.poses[:, :2], axis=0).T).sum()
    assert length == pytest.approx(SPEED_M_S**2 / (2 * braking), abs=0.2)
    assert off_centre(trajectory.poses) < 0.05


def test_a_plan_is_timed_and_in_the_world(runtime):
    trajectory = tick(runtime, 0)
    assert not trajectory.stop and off_centre(trajectory.poses) < 1e-6
    assert trajectory.time_us.tolist() == list(range(START_US, START_US + 3_200_001, 100_000))
    assert trajectory.at(START_US + 2_000_000) == pytest.approx(ROAD.messages(20)[1], abs=0.01)


def test_the_network_sees_what_it_sees_in_the_simulator(tmp_path):
    icdp.generate(tmp_path, scenarios=1, family="braking-lead", workers=1)
    store, simulated, aboard = Store(tmp_path), Scripted(), Scripted()
    scenario = load_scenario(store, listed_scenarios(store.log(store.entries()[0].name))[0])
    simulated.poses = aboard.poses = arc(scenario.human[PAST, 3] * TIMES, radius=1e5)
    (rollout,) = simulate([scenario], simulated, seed=5)
    map, traffic, egos = scenario.map, rollout.traffic, [*scenario.human[:PAST, :4], *rollout.ego[:20, :4]]
    route = list(dict.fromkeys(map.segments["id"][map.links[map.blocks["segments"][scenario.route, 0]]].tolist()))
    runtime = Runtime(aboard, map, route, scenario.vehicle, seed=5)
    for row, (frame, ego) in enumerate(zip(traffic.frames, egos, strict=False)):
        boxes = traffic.boxes[slice(*frame["boxes"])].tolist()
        objects = [(n, KINDS[traffic.kinds[n]], frame["x"] + x, frame["y"] + y, *rest) for n, x, y, *rest in boxes]
        if row == PAST:
            runtime.reroute(route)
        runtime.feed_ego(frame["time_us"], ego)
        runtime.feed_objects(frame["time_us"], objects)
        runtime.plan(frame["time_us"])
    for ours, theirs in zip(aboard.shown[-20:], simulated.shown[:20], strict=True):
        assert theirs["agents_valid"].any()
        for name, array in theirs.items():
            np.testing.assert_allclose(ours[name], array, atol=1e-4, err_msg=name)


@pytest.mark.parametrize("rate_hz", [10, 20, 33])
def test_jitter_and_other_rates_give_the_same_history(runtime, planner, rate_hz):
    steady, random = Scripted(), np.random.default_rng(0)
    reference = Runtime(steady, ROAD.map, ROAD.route(), TRUCK)
    for step in range(31):
        tick(reference, step)
    steps = np.arange(0, 29.7, 10 / rate_hz)
    for step in [*(steps + random.uniform(-4, 4, len(steps)) / rate_hz), 30]:
        assert not tick(runtime, step).stop
    ours, theirs = planner.shown[-1], steady.shown[-1]
    both = ours["agents_valid"] & theirs["agents_valid"]
    assert both.sum() >= theirs["agents_valid"].sum() - 2 > 100
    gaps = ours["agents_states"][both][:, :2] - theirs["agents_states"][both][:, :2]
    assert np.abs(gaps).max() < 12 * ON_TIME_US / 1e6  # nothing moves at 12 m/s


def test_a_missed_tick_and_a_lost_track_leave_gaps(runtime, planner):
    for step in [*range(15), *range(16, 21)]:
        car = Detection("car", "Vehicle", *ROAD.messages(step + 20)[1][:3], 4.5, 2)
        tick(runtime, step, objects=[] if step in (10, 11) else [car])
    assert np.flatnonzero(~planner.shown[-1]["agents_valid"][0]).tolist() == [10 - 5, 11 - 5, 15 - 5]


def test_late_messages_are_brought_to_the_present(runtime, planner):
    tick(runtime, 0)
    time_us, ego, objects, _ = ROAD.messages(1)
    runtime.feed_ego(time_us, ego._replace(steering=STEERING))
    runtime.feed_objects(time_us, objects)
    runtime.feed_objects(time_us - 50_000, [])  # it was overtaken on its way
    assert not runtime.plan(time_us + 200_000).stop
    late = planner.shown[-1]
    tick(runtime, 3.001)
    now = planner.shown[-1]["agents_states"][:, -1, :2]
    np.testing.assert_allclose(late["agents_states"][:, -1, :2], now, atol=0.05)


def test_lights_reach_their_lanes(runtime, planner):
    tick(runtime, 0, lights={"3": "RED"})
    assert (planner.shown[-1]["lanes_light"] == RED).sum() == 1


@pytest.mark.parametrize(
    "name, step, reason",
    [("ego", 4, "stale ego state: 0.40 s old"), ("objects", 4, "stale objects"), ("lights", 21, "stale lights")],
)
def test_stale_input_gives_a_stop_and_fresh_input_ends_it(runtime, name, step, reason):
    tick(runtime, 0)
    assert not tick(runtime, step - 1, **{name: None}).stop
    trajectory = tick(runtime, step, **{name: None})
    assert trajectory.stop.startswith(reason)
    assert_stops_in_lane(trajectory, step)
    assert not tick(runtime, step + 1).stop


CAR = Detection(7, "vehicle", *CENTRE, 0, 4, 2)


@pytest.mark.parametrize(
    "message, reason",
    [
        ({"ego": Ego(0, math.nan, 0, 0)}, "bad ego state: y is nan"),
        ({"ego": (1, 2)}, "bad ego state"),
        ({"objects": [CAR._replace(vx=math.inf)]}, "bad objects: vx of track 7 is inf"),
        ({"objects": [CAR._replace(width=-2)]}, "bad objects: width of track 7 is -2"),
        ({"objects": [CAR._replace(x=None)]}, "bad objects: x of track 7 is nan"),
        ({"objects": [CAR, CAR]}, "bad objects: track 7 is given twice"),
        ({"objects": [CAR._replace(kind="vehical")]}, "did you mean 'vehicle'"),
        ({"lights": {3: "blue"}}, "bad lights: unknown state 'blue'"),
        ({"lights": {"north": "red"}}, "the map has no lane 'north'"),
    ],
)
def test_bad_input_gives_a_stop_and_never_reaches_the_planner(runtime, planner, message, reason):
    tick(runtime, 0)
    planner.shown.clear()
    trajectory = tick(runtime, 1, **message)
    assert reason in trajectory.stop and not planner.shown
    assert_stops_in_lane(trajectory, 1)
    assert not tick(runtime, 2).stop


def test_clocks(runtime):
    assert runtime.plan(START_US).stop == "no ego state yet" and not len(runtime.plan(START_US).poses)
    assert not tick(runtime, 100).stop and not tick(runtime, 100).stop
    assert "in the future" in runtime.plan(START_US).stop
    assert not tick(runtime, 80).stop  # every clock was set back
    runtime.feed_ego(12.5, Ego(0, 0, 0, 0))
    assert "whole microseconds" in runtime.plan(START_US).stop


@pytest.mark.parametrize(
    "poses, reason, braking",
    [
        (arc(10 * TIMES + 3 * TIMES**2), "it accelerates at", 3),
        (arc(0 * TIMES), "it brakes at", TRUCK.braking_limit),
        (arc(10 * TIMES, radius=9), "it corners at", 3),
        (arc(10 * TIMES) + TIMES[:, None] * [0, 3, 0], "it slides sideways", 3),
        (arc(10 * TIMES)[:5], "does not cover the next second", 3),
        (arc(np.nan * TIMES), "NaN", 3),
        (RuntimeError("no memory"), "the planner raised RuntimeError: no memory", 3),
    ],
)
def test_a_plan_that_cannot_be_driven_gives_a_stop(runtime, planner, poses, reason, braking):
    tick(runtime, 0)
    planner.poses = poses
    trajectory = tick(runtime, 1)
    assert reason in trajectory.stop
    assert_stops_in_lane(trajectory, 1, braking)


@pytest.mark.parametrize(
    "change, reason",
    [({"steering_limit": 0.05}, "than the steering allows"), ({"top_speed": 10}, "it reaches"), ({}, "")],
)
def test_what_can_be_driven_depends_on_the_vehicle(planner, change, reason):
    planner.poses = arc(10 * TIMES + 0.75 * TIMES**2, radius=25)
    stop = tick(Runtime(planner, ROAD.map, ROAD.route(), TRUCK._replace(**change)), 0).stop
    assert reason in stop if reason else not stop


def test_a_stop_brakes_no_less_than_the_planner_last_did(runtime, planner):
    planner.poses = arc(np.where(TIMES < 2, 10 * TIMES - 2.5 * TIMES**2, 10))
    assert not tick(runtime, 0).stop
    assert_stops_in_lane(tick(runtime, 0.01, objects=[CAR, CAR]), 0.01, braking=5)


def test_a_long_blackout_is_one_stop_in_the_lane(planner):
    runtime = Runtime(planner, ROAD.map, ROAD.route(), TRUCK._replace(braking_limit=0.5))
    tick(runtime, 0)
    first, *later = (runtime.plan(START_US + 100_000 * step) for step in range(4, 240))
    assert_stops_in_lane(first, 4, braking=0.5)  # 100 m, far past the end of the last plan
    assert all(math.dist(stop.poses[-1, :2], first.poses[-1, :2]) < 0.1 for stop in later)
    assert not later[-1].speeds.any()


def test_a_stop_with_no_plan_to_follow_keeps_its_offset_from_the_lane(runtime):
    ego = ROAD.messages(0)[1]
    trajectory = tick(runtime, 0, ego=ego._replace(x=ego.x + 1), objects=None)
    assert trajectory.stop == "no objects yet"
    assert np.hypot(*(trajectory.poses[:, :2] - CENTRE).T) == pytest.approx(RADIUS_M + 1, abs=0.05)


def test_a_reversing_vehicle_stops_backwards(runtime):
    ego = ROAD.messages(20)[1]._replace(speed=-3.0)
    trajectory = tick(runtime, 20, ego=ego, objects=None)
    assert trajectory.speeds[0] == -3 and trajectory.poses[-1, :2] == pytest.approx(
        ROAD.messages(18.5)[1][:2], abs=0.05
    )


def test_any_planner_drives_a_lap_and_a_half_and_stops_before_the_route_ends():
    route = ROAD.route(laps=2)[:54]
    runtime, (time_us, ego, *_) = Runtime(IdmPlanner(), ROAD.map, route, TRUCK), ROAD.messages(0)
    stops, driven = set(), 0.0
    while ego.speed > 0 and driven < 2000:
        runtime.feed_ego(time_us, ego)
        runtime.feed_objects(time_us, [])
        trajectory, time_us = runtime.plan(time_us), time_us + 300_000
        stops.add(trajectory.stop.split(":")[0])
        driven, ego = driven + math.dist(ego[:2], trajectory.at(time_us)[:2]), trajectory.at(time_us)
    assert stops == {"", "end of the route"}
    assert TRUCK.length < 1.5 * math.tau * RADIUS_M - driven < 25
    runtime.reroute(ROAD.route())
    assert not tick(runtime, 1000).stop


def test_the_route_and_the_map_can_be_replaced_while_driving(runtime, planner, tmp_path):
    for step in range(20):
        tick(runtime, step)
    with pytest.raises(icdp.IcdpError, match="no lane 999"):
        runtime.reroute([3, 999])
    with pytest.raises(icdp.IcdpError, match="has a gap"):
        runtime.reroute([30, 24])
    runtime.reroute(ROAD.route()[:5])
    assert not tick(runtime, 20).stop
    assert planner.shown[-1]["route_valid"].sum() == 4 * ROAD.lanes and planner.shown[-1]["agents_valid"][0].all()
    wider = RingRoad(lanes=4, objects=0)
    save_map(wider.map, tmp_path / "wider.map")
    runtime.reroute(wider.route()[:5], tmp_path / "wider.map")
    assert not tick(runtime, 21).stop and planner.shown[-1]["route_valid"].sum() == 4 * wider.lanes


def test_off_the_route_it_stops_straight_ahead(runtime):
    tick(runtime, 0)
    trajectory = tick(runtime, 1, ego=Ego(*CENTRE, 0, 6))
    assert trajectory.stop.startswith("off the route")
    assert trajectory.poses[-1] == pytest.approx([CENTRE[0] + 6, CENTRE[1], 0], abs=1e-6)


def test_a_route_that_comes_after_its_fork_is_a_stop_and_not_a_drive_with_none():
    runtime, past_the_fork = Runtime(IdmPlanner(), junction(), [1, 3, 5], TRUCK), Ego(17, 0, 0, 8)
    assert not tick(runtime, 0, ego=past_the_fork, objects=[], lights={}).stop
    runtime.reroute([1, 7, 8])
    assert tick(runtime, 1, ego=past_the_fork, objects=[], lights={}).stop.startswith("off the route")


def test_a_damaged_map_is_refused(tmp_path):
    path = tmp_path / "ring.map"
    save_map(ROAD.map, path)
    assert entry_rows(load_map(path)) == entry_rows(ROAD.map)
    whole = path.read_bytes()
    for content, cause in (
        (whole[:-1] + bytes([whole[-1] ^ 1]), "checksum"),
        (whole[:999], "not a map"),
        (b"", "not a map"),
    ):
        path.write_bytes(content)
        with pytest.raises(icdp.IcdpError, match=f"ring.map.*{cause}"):
            load_map(path)


def test_track_numbers_are_used_again_but_never_shared():
    class Counting(IdmPlanner):
        def plan(self, observations):
            (self.traffic,) = observations.traffic
            return super().plan(observations)

    planner = Counting()
    driver, frame = Driver(planner, ROAD.map, [0, 1, 2], TRUCK), ROAD.frame(0)
    for step in range(3000):
        driver.observe(replace(frame, time_us=START_US + 100_000 * step, tracks=[(step // 2, n) for n in range(10)]))
    driver.plan()
    assert len(planner.traffic.kinds) <= 3020
    assert np.bincount(planner.traffic.boxes["track"]).max() == 2
