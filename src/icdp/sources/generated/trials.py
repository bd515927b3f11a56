"""Trials for a vehicle: one scenario to a road, staged round a careful and competent ego."""

import numpy as np

from icdp.scene.scenario import PAST
from icdp.scene.traffic import STEP_S
from icdp.scene.vehicle import TRUCK
from icdp.sources.cuts import SCENARIO_FRAMES
from icdp.sources.generated.network import Network, network_of
from icdp.sources.generated.open_roads import curved, multi_lane
from icdp.sources.generated.people import any_vehicle, driver, plan_stop
from icdp.sources.generated.recording import Order, Play
from icdp.sources.generated.road import Road, run_out
from icdp.sources.generated.simulation import simulate_traffic
from icdp.sources.generated.world import AGENT
from icdp.sources.stretches import PLAN_FRAMES

START = PAST + 10
FRAMES = START + SCENARIO_FRAMES + PLAN_FRAMES + 1
NEVER = 1_000_000  # frames


def braking_lead(order: Order) -> Play:
    """The lead brakes, no harder than snow allows, to a stop or a crawl, and then drives on."""
    rng = order.rng
    road = (multi_lane if order.index % 2 else curved)(rng, order.vehicle)
    network = network_of(road)
    ego = _ego(order, station=10)
    speed = _speed(network, ego)
    lead = _other(rng, network, course=0, station=0, speed=speed * rng.uniform(0.85, 1))
    lead["station"] = 10 + (ego["length"] + lead["length"]) / 2 + ego["spacing"] + ego["headway"] * speed + 3
    frame, to_speed = START + int(rng.integers(15, 55)), speed * max(rng.uniform(-0.5, 0.4), 0)
    plan_stop(lead, frame, _speed(network, lead), rng.uniform(1.5, 2.5), to_speed, rng.uniform(1, 3))
    return _play("braking-lead", road, network, [lead, *_passers_by(rng, road, network), ego])


def overtaking(order: Order) -> Play:
    """In turn, the ego passes a slow vehicle, and a faster one passes the ego and pulls in ahead of it."""
    rng = order.rng
    road = multi_lane(rng, order.vehicle)
    network = network_of(road)
    ego = _ego(order, station=70)
    speed = _speed(network, ego)
    if order.index % 2:
        fast = _other(rng, network, course=1, station=0, speed=speed + rng.uniform(4, 6), truck_share=0)
        lead_s = rng.uniform(3, 6)  # from the scenario's start until it has drawn level
        fast["station"] = ego["station"] - (_speed(network, fast) - speed) * (START * STEP_S + lead_s)
        fast["keeps_right"], fast["calm_until"] = True, START + (lead_s + rng.uniform(2.5, 4)) / STEP_S
        return _play("being-overtaken", road, network, [fast, ego])
    slow = _other(rng, network, course=0, station=0, speed=speed * rng.uniform(0.3, 0.45), truck_share=0.5)
    closing = speed - _speed(network, slow)
    slow["station"] = ego["station"] + closing * (START * STEP_S + rng.uniform(7, 8.5))
    ego["calm_until"], ego["restraint"], ego["keeps_right"] = START + rng.integers(0, 8), 0.5, True
    return _play("overtaking", road, network, [slow, ego])


def curves(order: Order) -> Play:
    """The ego comes to the road's sharpest bend, with oncoming traffic."""
    rng = order.rng
    road = curved(rng, order.vehicle)
    network = network_of(road)
    limit = road.lanes[0].speed_limit
    sharpest = np.argmax(network.points["bend"][0, : int(network.courses[0]["length"] - run_out(limit))])
    ego = _ego(order, station=max(sharpest - limit * rng.uniform(6, 8), 10))
    return _play("curves", road, network, [*_passers_by(rng, road, network), ego])


def _ego(order: Order, station: float) -> np.void:
    """It keeps its lane unless told otherwise."""
    agent = driver(order.rng, order.vehicle or TRUCK, course=0, boldness=0.5)
    agent["ego"], agent["calm_until"] = True, NEVER
    agent["pace"], agent["station"] = order.rng.uniform(0.85, 0.95), station
    return agent


def _other(
    rng: np.random.Generator, network: Network, course: int, station: float, speed: float, truck_share: float = 0.2
) -> np.void:
    agent = driver(rng, any_vehicle(rng, truck_share), course)
    agent["station"], agent["pace"], agent["calm_until"] = station, speed / network.points["limit"][course, 0], NEVER
    return agent


def _passers_by(rng: np.random.Generator, road: Road, network: Network) -> list[np.void]:
    """A few vehicles in the next lane, whichever way it runs, from the foremost back."""
    length = 150 if road.abreast else network.courses[1]["length"] - 60
    stations = np.linspace(length, 10, 6)[rng.random(6) < 0.5]
    return [_other(rng, network, 1, station, road.lanes[1].speed_limit * rng.uniform(0.8, 1)) for station in stations]


def _speed(network: Network, agent: np.void) -> float:
    return min(agent["pace"] * network.points["limit"][agent["course"], 0], agent["top_speed"])


def _play(type: str, road: Road, network: Network, cast: list[np.void]) -> Play:
    """The ego comes last, so that it enters at a speed that suits those ahead of it."""
    agents = np.array(cast, AGENT)
    trace = simulate_traffic(network, agents, FRAMES)
    return Play(type=type, road=road, agents=agents, trace=trace, starts={len(agents) - 1: [START]})
