"""Roads that meet: a junction with priority, one with lights and crossings, and a roundabout."""

from itertools import permutations
from typing import NamedTuple

import numpy as np

from icdp.scene.geometry import wrap_all
from icdp.scene.traffic import GREEN, RED, STEP_S, YELLOW
from icdp.scene.vehicle import Vehicle
from icdp.sources.generated.road import NO_LIGHT, Gate, Road, empty_road, run_out, speed_limit
from icdp.sources.generated.shapes import arc, beside, direction, joint, part, radial, winding

APPROACH_M = 130.0
MEDIAN_M = 0.9
YELLOW_S, ALL_RED_S, WALK_S = 4.0, 1.5, 5.0
CROSSWALK_M, PAVEMENT_M = 3.6, 8.0  # from the stop line to the crossing's middle; how far off pedestrians appear
WALKING_LIMIT = 1.7
PEDESTRIAN_RANK = 9


class Arm(NamedTuple):
    spine: np.ndarray  # pointing away from the junction
    limit: float
    inbound: list[int]  # lanes, from the middle of the road outwards
    outbound: list[int]
    minor: bool


def unprotected_turn(rng: np.random.Generator, vehicle: Vehicle | None) -> Road:
    """Three or four arms. The side road gives way to the main one, and left turns to oncoming traffic."""
    road = empty_road(rng, vehicle)
    for arm in _junction(rng, road, count=rng.choice([3, 3, 4]), main_lanes=1, signalled=False):
        road.flows[arm.inbound[0]] = rng.uniform(0.04, 0.075) if arm.minor else rng.uniform(0.07, 0.13)
    return road


def signalled(rng: np.random.Generator, vehicle: Vehicle | None) -> Road:
    """Two phases. Turns give way to oncoming traffic and to pedestrians, who have green at the same time."""
    road = empty_road(rng, vehicle)
    arms = _junction(rng, road, count=rng.choice([3, 4, 4]), main_lanes=int(rng.integers(1, 3)), signalled=True)
    for number, arm in enumerate(arms):
        road.flows |= dict.fromkeys(arm.inbound, rng.uniform(0.05, 0.085) / len(arm.inbound) ** 0.5)
        if number == 1 or rng.random() < 0.5:
            _add_crossing(rng, road, arm)
    road.lights = _light_cycle(rng)
    return road


def roundabout(rng: np.random.Generator, vehicle: Vehicle | None) -> Road:
    road, limit, count = empty_road(rng, vehicle), speed_limit(rng, 30, 50), rng.integers(3, 5)
    radius, width = rng.uniform(19, 28) * road.scale, road.width + 1
    mouth = 12 * road.scale / radius  # the angle from an arm to where its lanes meet the ring
    angles = 2 * np.pi * np.arange(count) / count + rng.uniform(-0.06, 0.06, count)
    ends = np.append(angles[1:], angles[0] + 2 * np.pi)
    between = [
        road.add(arc(radius, a + mouth, b - mouth), limit, None, width) for a, b in zip(angles, ends, strict=True)
    ]
    for number, angle in enumerate(angles):
        arm = _add_arm(rng, road, angle, radius + 17 * road.scale, lanes=1, limit=limit, reach=limit, minor=False)
        before, after = between[number - 1], between[number]
        road.link(before, road.add(arc(radius, angle - mouth, angle + mouth), limit, Gate(rank=1), width), after)
        _connect(road, arm.inbound[0], after, limit, Gate(rank=0))
        _connect(road, before, arm.outbound[0], limit, None)
        road.flows[arm.inbound[0]] = rng.uniform(0.26, 0.42) / count
    return road


def _junction(rng: np.random.Generator, road: Road, count: int, main_lanes: int, signalled: bool) -> list[Arm]:
    """Even arms are the main road, and odd ones the side road."""
    limits = speed_limit(rng, 40, 55), speed_limit(rng, 30, 40)
    corner = rng.uniform(9, 12) * road.scale + 2 * signalled
    arms = []
    for number in range(count):
        minor = number % 2 == 1
        angle = number * np.pi / 2 + rng.uniform(-1, 1) * (0.2 if minor else 0.04)
        lanes, across = (1, main_lanes) if minor else (main_lanes, 1)
        arms.append(_add_arm(rng, road, angle, corner + across * road.width, lanes, limits[minor], limits[0], minor))
    for source, target in permutations(arms, 2):
        turn = wrap_all(target.spine[0, 2] - source.spine[0, 2] - np.pi)
        left, right = turn > np.pi / 4, turn < -np.pi / 4
        gate = Gate(rank=2 * (not source.minor) + (not left), phase=int(source.minor) if signalled else NO_LIGHT)
        for place in [0] if left else [-1] if right else range(len(source.inbound)):
            _connect(road, source.inbound[place], target.outbound[place], min(source.limit, target.limit), gate)
    return arms


def _add_arm(
    rng: np.random.Generator,
    road: Road,
    angle: float,
    start: float,
    lanes: int,
    limit: float,
    reach: float,
    minor: bool,
) -> Arm:
    """The way out is long enough for a scenario at the speed `reach`. The way in need not be."""
    spine = radial(winding(rng, run_out(reach) - 25, radius=rng.uniform(150, 500), swing=0.25), angle, start)
    offsets = MEDIAN_M / 2 + road.width * (np.arange(lanes) + 0.5)
    inbound = [road.add(beside(part(spine, 0, APPROACH_M), offset)[::-1], limit) for offset in offsets]
    return Arm(spine, limit, inbound, [road.add(beside(spine, -offset), limit) for offset in offsets], minor)


def _connect(road: Road, source: int, target: int, limit: float, gate: Gate | None) -> None:
    road.link(source, road.add(joint(road.centre(source), road.centre(target)), limit, gate), target)


def _add_crossing(rng: np.random.Generator, road: Road, arm: Arm) -> None:
    outwards, across = direction(arm.spine[0, 2]), direction(arm.spine[0, 2] + np.pi / 2)
    middle, half = arm.spine[0, :2] - CROSSWALK_M * outwards, len(arm.inbound) * road.width + 1.5
    road.crosswalks.append(middle + np.outer([1, 1, -1, -1], half * across) + np.outer([1, -1, -1, 1], 1.6 * outwards))
    stations = np.array([-1, -1, 1, 1]) * (half + 0.7) + [-PAVEMENT_M, 0, 0, PAVEMENT_M]
    for way in (1, -1):
        points = middle + way * (np.outer(stations, across) + 0.5 * outwards)
        gates = None, Gate(PEDESTRIAN_RANK, phase=2 + (not arm.minor)), None
        chain = [road.add(points[place : place + 2], WALKING_LIMIT, gate) for place, gate in enumerate(gates)]
        road.link(*chain)
        road.footways.update(chain)
        road.flows[chain[0]] = rng.uniform(0.005, 0.025)


def _light_cycle(rng: np.random.Generator) -> np.ndarray:
    """[frames, 4]: the main road, the side road, and pedestrians who walk along each."""
    greens = rng.uniform(17, 24), rng.uniform(15, 20)
    starts = np.cumsum([0, *greens]) + (YELLOW_S + ALL_RED_S) * np.arange(3)
    since = np.arange(0, starts[2], STEP_S)[:, None] - starts[:2]
    vehicles = np.select([since < 0, since < greens, since < np.add(greens, YELLOW_S)], [RED, GREEN, YELLOW], RED)
    cycle = np.hstack([vehicles, np.where((since >= 0) & (since < WALK_S), GREEN, RED)])
    return np.roll(cycle, rng.integers(len(cycle)), axis=0)
