"""What generated drivers do, judged from their traces alone."""

from functools import cache

import numpy as np
import pytest
import shapely

from icdp.scene.traffic import PEDESTRIAN, RED, TRAFFIC_CONE, VEHICLE
from icdp.scene.vehicle import PACIFICA, TRUCK, Vehicle
from icdp.sources.generated import trials
from icdp.sources.generated.everyday import ROADS, everyday
from icdp.sources.generated.junctions import unprotected_turn
from icdp.sources.generated.network import network_of
from icdp.sources.generated.obstacles import place_obstacles
from icdp.sources.generated.people import driver
from icdp.sources.generated.recording import Order
from icdp.sources.generated.simulation import HEADING, ROOM, SPEED, simulate_traffic
from icdp.sources.generated.world import AGENT

BUS = Vehicle(13.0, 3.0, 7.0, 3.0)
ROBOT = Vehicle(1.0, 0.6, 0.6, 0.3, top_speed=2.0)


@cache
def play(index, vehicle=None, stage=everyday):
    return stage(Order(name="test", index=index, scenarios=1, vehicle=vehicle, rng=np.random.default_rng(index)))


def plays(kind, count=5):
    return [play(list(ROADS).index(kind) + len(ROADS) * turn) for turn in range(count)]


def rectangles(boxes):
    x, y, heading, length, width = boxes.T
    corners = np.outer(length, [1, -1, -1, 1]) + 1j * np.outer(width, [1, 1, -1, -1])
    corners = (x + 1j * y)[:, None] + corners / 2 * np.exp(1j * heading)[:, None]
    return shapely.polygons(np.stack([corners.real, corners.imag], axis=-1))


def contacts(play):
    poses = play.trace[::3, :, :3]
    sizes = np.column_stack([play.agents["length"], play.agents["width"]])
    standing = np.array([obstacle[1:] for obstacle in play.obstacles]).reshape(-1, 5)
    moving = np.dstack([poses, np.tile(sizes, (len(poses), 1, 1))])
    boxes = np.hstack([moving, np.tile(standing, (len(poses), 1, 1))])
    frame, a, b = np.nonzero(np.triu(np.linalg.norm(boxes[:, :, None, :2] - boxes[:, None, :, :2], axis=-1) < 14, 1))
    return shapely.intersects(rectangles(boxes[frame, a]), rectangles(boxes[frame, b])).sum()


def along_and_off(play, agent, lane=0):
    """An agent's distances along a lane and from it, while it is on the map."""
    line, trace = shapely.LineString(play.road.centre(lane)), play.trace[:, agent]
    points = shapely.points(trace[trace[:, ROOM] > 0, :2])
    return shapely.line_locate_point(line, points), shapely.distance(line, points)


@pytest.mark.parametrize("vehicle", [None, TRUCK, BUS, ROBOT], ids=["any", "truck", "bus", "robot"])
def test_nobody_crashes(vehicle):
    assert sum(contacts(play(index, vehicle)) for index in range(24)) == 0


@pytest.mark.parametrize("kind", ROADS)
def test_motion_is_smooth_and_goes_where_the_wheels_point(kind):
    for own in plays(kind):
        speed, heading = own.trace[..., SPEED], own.trace[..., HEADING]
        assert np.nanmax(np.abs(np.diff(speed, 2, axis=0))) * 100 < 4.13
        assert np.nanmax(np.abs(np.diff(heading, axis=0) * speed[1:])) * 10 < 3.2
        axles = own.trace[..., 0] + 1j * own.trace[..., 1] - own.agents["axle_to_centre"] * np.exp(1j * heading)
        slip = (np.diff(axles, axis=0) * np.exp(-0.5j * (heading[1:] + heading[:-1]))).imag
        assert np.nanmax(np.abs(slip)) < 1e-9


@pytest.mark.parametrize("kind", ROADS)
def test_every_queue_clears(kind):
    for own in plays(kind):
        network = network_of(own.road)
        place_obstacles(np.random.default_rng(0), own.road, network)
        trace = simulate_traffic(network, own.agents, 3000)
        assert np.isfinite(trace[..., SPEED]).any(axis=0).all()
        assert np.isnan(trace[-1]).all()


def test_drivers_stop_for_red_lights_and_pedestrians_cross():
    entries = walkers = 0
    for own in plays("signalled"):
        network = network_of(own.road)
        for agent, room in zip(own.agents, own.trace[..., ROOM].T, strict=True):
            course = network.courses[agent["course"]]
            beyond = course["length"] - course["gate_at"][0]
            for frame in own.first_frame + np.flatnonzero((room[:-1] > beyond) & (room[1:] <= beyond)):
                entries, walkers = entries + 1, walkers + (agent["kind"] == PEDESTRIAN)
                phase = network.gates[course["gates"][0]]["phase"]
                # The all-red time covers a driver who was too near to stop.
                light = own.road.lights[(frame - 15) % len(own.road.lights), phase]
                now = own.road.lights[frame % len(own.road.lights), phase]
                assert agent["kind"] == PEDESTRIAN or light != RED or now != RED
    assert entries > 50 and walkers > 5


def meeting(caution, main_arrives):
    """The traces of a driver who turns left out of a side road, and of one who goes straight along the main road."""
    rng = np.random.default_rng(0)
    road = unprotected_turn(rng, None)
    network = network_of(road)
    ranks = network.gates["rank"][network.courses["gates"][:, 0]]
    straight = (ranks == 3) & (network.points["bend"].max(axis=1) < 0.03)
    side, main = (driver(rng, PACIFICA, int(np.argmax(way)), boldness=0.8) for way in (ranks == 0, straight))
    side["caution"], main["courteous"], main["arrives"] = caution, False, main_arrives
    return simulate_traffic(network, np.array([side, main], AGENT), 600)


def test_a_bold_driver_takes_a_gap_that_a_timid_one_leaves_and_the_other_gives_way():
    def delay(trace, agent, alone):
        return np.isfinite(trace[:, agent, SPEED]).sum() - np.isfinite(alone[:, agent, SPEED]).sum()

    outcomes = []
    for arrives in range(0, 160, 5):
        timid, bold, apart = meeting(3.5, arrives), meeting(-1.2, arrives), meeting(0, 0)
        assert delay(timid, 1, apart) <= 2
        outcomes.append((delay(timid, 0, bold), delay(bold, 1, timid)))
    assert any(side_saves > 30 and main_loses > 2 for side_saves, main_loses in outcomes)


def test_drivers_change_lanes_and_get_past_whatever_stands_in_theirs():
    passed = {TRAFFIC_CONE: 0, VEHICLE: 0}
    for own in plays("multi-lane", 8) + plays("curved"):
        for obstacle in own.obstacles[:1]:
            lane = min(own.road.flows, key=lambda lane: np.hypot(*(own.road.centre(lane) - obstacle[1:3]).T).min())
            at = shapely.LineString(own.road.centre(lane)).project(shapely.Point(obstacle[1:3]))
            for agent in range(len(own.agents)):
                along, off = along_and_off(own, agent, lane)
                if len(along) and along[0] < at - 80 and off[0] < 0.3 and along[-1] > at + 30:
                    passed[obstacle.kind] += 1
                    assert off[np.argmax(along > at)] > (3 if obstacle.kind == TRAFFIC_CONE else 0.1)
    assert min(passed.values()) >= 5


def test_traffic_has_trucks_timid_drivers_and_odd_ones_that_are_no_egos():
    agents = np.concatenate([own.agents for own in plays("multi-lane") + plays("curved")])
    assert 0.05 < (agents["length"] > 6).mean() < 0.25
    assert 0.25 < (agents["pace"][agents["ego"]] < 0.8).mean() < 0.6
    odd = [agents["stops"][:, 1] > 0, agents["pace"] < 0.65]
    assert all(some.any() for some in odd)
    assert (agents["ego"] == ~np.any(odd, axis=0)).all()


SCENARIO = slice(trials.START, trials.START + 151)


@pytest.mark.parametrize("stage", [trials.braking_lead, trials.overtaking, trials.curves])
def test_trials_leave_a_margin_on_snow(stage):
    for index in range(20):
        own = play(index, TRUCK, stage)
        speed, heading = own.trace[:, -1, SPEED], own.trace[:, -1, HEADING]
        assert np.hypot(np.diff(speed), np.diff(heading) * speed[1:]).max() * 10 < 0.85 * 0.3 * 9.81
        assert contacts(own) == 0


def test_the_lead_brakes():
    for index in range(20):
        lead = play(index, TRUCK, trials.braking_lead).trace[SCENARIO, 0, SPEED]
        assert lead.min() < 0.55 * lead.max() and np.diff(lead).min() * 10 < -1.4


def test_one_vehicle_passes_the_other():
    for index in range(20):
        own = play(index, TRUCK, trials.overtaking)
        (ego, ego_off), (other, other_off) = along_and_off(own, -1), along_and_off(own, 0)
        lead = (ego - other)[SCENARIO] * (1 if own.type == "overtaking" else -1)
        assert lead[0] < -8 and lead[-1] > 15
        assert ego_off[trials.START] < 0.3 and (own.type == "overtaking" or other_off[SCENARIO][-1] < 1)


def test_the_curves_turn():
    for index in range(20):
        assert np.ptp(play(index, TRUCK, trials.curves).trace[SCENARIO, -1, HEADING]) > 0.3
