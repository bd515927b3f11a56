"""What stands in the road: cars parked partly in a lane, and cones that close one."""

from typing import NamedTuple

import numpy as np

from icdp.scene.traffic import TRAFFIC_CONE, VEHICLE
from icdp.sources.generated.network import Network
from icdp.sources.generated.people import any_vehicle
from icdp.sources.generated.road import Road

CONE_M = 0.4


class Obstacle(NamedTuple):
    kind: int
    x: float
    y: float
    heading: float
    length: float
    width: float


def place_obstacles(rng: np.random.Generator, road: Road, network: Network) -> list[Obstacle]:
    """At most one group for a road, which is also marked on the course that it narrows."""
    if not road.kerbside or rng.random() < 0.3:
        return []
    closes = bool(road.abreast) and rng.random() < 0.6
    side = int(rng.choice([-1, 1])) if closes else -1
    lane = road.abreast[0 if side < 0 else -1] if closes else rng.choice(road.kerbside)
    course = int(np.argmax(network.courses["origin"] == lane))
    points = network.points[course]
    start = min(rng.integers(180, 310, 4).tolist(), key=lambda place: points["bend"][place - 25 : place + 25].max())
    if closes:
        obstacles, stop, edge = *_cones(rng, points, start, side * road.width / 2), np.inf
    else:
        # No farther in, or a passing truck's centre would be in the oncoming lane, which nuPlan scores as wrong way.
        edge = rng.uniform(0.5, 1.2) - road.width / 2
        obstacles, stop = _parked_cars(rng, points, start, edge)
    network.courses[course]["narrow"], network.courses[course]["edge"] = (start, stop), edge
    return obstacles


def _cones(rng: np.random.Generator, points: np.ndarray, start: int, kerb: float) -> tuple[list[Obstacle], int]:
    """A taper from the kerb across the lane, and a row along its far side."""
    taper, stop = rng.uniform(9, 20), start + int(rng.integers(24, 50))
    stations = np.arange(start, stop, rng.integers(3, 5))
    lefts = kerb * np.interp(stations, [start, start + taper], [0.8, -0.55])
    cones = [_standing(TRAFFIC_CONE, points[s], left, CONE_M, CONE_M) for s, left in zip(stations, lefts, strict=True)]
    return cones, stop


def _parked_cars(rng: np.random.Generator, points: np.ndarray, start: int, edge: float) -> tuple[list[Obstacle], int]:
    cars = []
    for _ in range(rng.integers(1, 4)):
        length, width = any_vehicle(rng, truck_share=0)[:2]
        cars.append(_standing(VEHICLE, points[start + 3], edge - width / 2 - rng.uniform(0, 0.15), length, width))
        start += int(rng.integers(7, 10))
    return cars, start


def _standing(kind: int, point: np.void, left: float, length: float, width: float) -> Obstacle:
    x, y = point["x"] - left * point["sin"], point["y"] + left * point["cos"]
    return Obstacle(kind, x, y, point["heading"], length, width)
