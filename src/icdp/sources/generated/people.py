"""Who is on the road: vehicles and pedestrians, each with a style of its own."""

import numpy as np

from icdp.scene.traffic import PEDESTRIAN, STEP_S, VEHICLE
from icdp.scene.vehicle import TRUCK, Vehicle
from icdp.sources.generated.network import Network
from icdp.sources.generated.road import Road
from icdp.sources.generated.world import AGENT
from icdp.sources.stretches import vehicle_of_box

CAR = {
    "pace": (0.68, 1.0),
    "headway": (2.4, 1.1),
    "spacing": (4.0, 2.2),
    "pull": (0.8, 1.6),
    "braking": (1.4, 2.1),
    "cornering": (1.2, 2.3),
    "caution": (3.5, -1.2),
    "clearance": (0.85, 0.6),
    "restraint": (4.5, 0.8),
    "shift_time": (6.0, 4.4),
}
"""Each trait of the most timid driver and of the boldest."""

HEAVY = CAR | {
    "headway": (3.0, 2.0),
    "spacing": (5.5, 3.5),
    "pull": (0.6, 1.0),
    "braking": (1.1, 1.5),
    "cornering": (0.9, 1.4),  # with its braking, well within the 2.9 m/s² that snow gives
    "caution": (3.5, 0.0),
    "clearance": (0.75, 0.6),
    "shift_time": (6.5, 5.2),
}
WALKER = CAR | {"pace": (0.65, 0.95), "headway": (0.8, 0.4), "spacing": (0.8, 0.4)}

GRAVITY = 9.81
HEAVY_M = 6.0  # a longer vehicle is driven as a truck
TRUCK_SHARE, PROFILE_SHARE = 0.12, 0.6
SLOW_SHARE, BRAKING_SHARE = 0.06, 0.12  # on open roads


def driver(rng: np.random.Generator, vehicle: Vehicle, course: int, boldness: float | None = None) -> np.void:
    """An AGENT at the start of a course. Boldness runs from 0 to 1, and each trait strays a little from it."""
    agent = np.zeros(1, AGENT)[0]
    agent["length"], agent["width"], agent["axle_to_centre"] = vehicle.length, vehicle.width, vehicle.axle_to_centre
    agent["kind"], agent["course"], agent["station"] = VEHICLE, course, np.ceil(vehicle.length / 2) + 1
    agent["bias"], agent["courteous"], agent["keeps_right"] = rng.uniform(-0.12, 0.12), *(rng.random(2) < [0.2, 0.5])
    _give_style(rng, agent, HEAVY if vehicle.length > HEAVY_M else CAR, boldness)
    _keep_within_limits(agent, vehicle)
    return agent


def _keep_within_limits(agent: np.void, vehicle: Vehicle) -> None:
    traction = 0.5 * GRAVITY * vehicle.grip
    agent["top_speed"], agent["cornering"] = vehicle.top_speed, min(agent["cornering"], traction)
    agent["pull"] = min(agent["pull"], 0.8 * vehicle.acceleration_limit, traction)
    agent["braking"] = min(agent["braking"], 0.5 * vehicle.braking_limit, traction)


def _give_style(
    rng: np.random.Generator, agent: np.void, traits: dict[str, tuple[float, float]], boldness: float | None
) -> None:
    shares = np.clip((rng.random() if boldness is None else boldness) + rng.normal(0, 0.15, len(traits)), 0, 1)
    for share, (name, (timid, bold)) in zip(shares, traits.items(), strict=True):
        agent[name] = timid + share * (bold - timid)


def any_vehicle(rng: np.random.Generator, truck_share: float = TRUCK_SHARE) -> Vehicle:
    if rng.random() < truck_share:
        return vehicle_of_box(rng.uniform(6.3, 8.2), rng.uniform(2.3, TRUCK.width))
    size = rng.random()
    return vehicle_of_box(3.9 + 1.5 * size, 1.7 + 0.45 * size + rng.uniform(0, 0.15))


def plan_stop(agent: np.void, frame: int, speed: float, braking: float, to_speed: float, wait_s: float) -> None:
    """Make an agent that goes at about `speed` brake from a frame on, and drive off again after a wait."""
    seconds = (speed - to_speed) / braking + wait_s
    agent["stops"], agent["stop_braking"], agent["stop_speed"] = (frame, frame + seconds / STEP_S), braking, to_speed


def arrivals(
    rng: np.random.Generator, road: Road, network: Network, frames: int, profile: Vehicle | None
) -> np.ndarray:
    """The AGENTs of ordinary traffic. With a `profile`, most vehicles are of it, and only those are egos."""
    agents = []
    for origin, flow in road.flows.items():
        courses = np.flatnonzero(network.courses["origin"] == origin)
        weights = rng.dirichlet(np.full(len(courses), 4.0))
        rate = flow * (0.8 if profile and profile.length > HEAVY_M else 1)
        for frame in np.sort(rng.integers(frames, size=int(rate * frames * STEP_S + rng.random()))):
            course = int(rng.choice(courses, p=weights))
            agent = _walker(rng, course) if origin in road.footways else _motorist(rng, course, profile)
            agent["arrives"] = frame
            if not road.gates:
                _add_quirk(rng, agent, road.lanes[origin].speed_limit)
            agents.append(agent)
    return np.array(agents, AGENT)


def _motorist(rng: np.random.Generator, course: int, profile: Vehicle | None) -> np.void:
    of_profile = profile is not None and rng.random() < PROFILE_SHARE
    agent = driver(rng, profile if profile and of_profile else any_vehicle(rng), course)
    agent["ego"] = of_profile or profile is None
    return agent


def _walker(rng: np.random.Generator, course: int) -> np.void:
    agent = driver(rng, vehicle_of_box(*rng.uniform(0.5, 0.7, 2)), course)
    agent["kind"], agent["courteous"] = PEDESTRIAN, False
    _give_style(rng, agent, WALKER, None)
    return agent


def _add_quirk(rng: np.random.Generator, agent: np.void, limit: float) -> None:
    """Some crawl, and some brake for no visible reason. They are there to be met, and never to be imitated."""
    luck = rng.random()
    if luck < SLOW_SHARE:
        agent["pace"], agent["restraint"], agent["ego"] = rng.uniform(0.35, 0.6), 10.0, False
    elif luck < SLOW_SHARE + BRAKING_SHARE:
        speed, frame = agent["pace"] * limit, agent["arrives"] + rng.integers(60, 300)
        plan_stop(agent, frame, speed, rng.uniform(1.5, 2.8), speed * max(rng.uniform(-0.5, 0.5), 0), rng.uniform(1, 4))
        agent["ego"] = False
