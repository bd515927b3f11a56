"""Roads without a junction: several lanes one way, an on-ramp, and a winding road with a lane each way."""

import numpy as np

from icdp.scene.vehicle import Vehicle
from icdp.sources.generated.road import Gate, Road, empty_road, run_out, speed_limit
from icdp.sources.generated.shapes import beside, joint, part, winding

STAGE_M = 330.0  # the stretch on which scenarios start


def multi_lane(rng: np.random.Generator, vehicle: Vehicle | None) -> Road:
    road, limit = empty_road(rng, vehicle), speed_limit(rng, 40, 75)
    spine = winding(rng, STAGE_M + run_out(limit), radius=limit**2 * rng.uniform(0.9, 3), swing=0.4)
    road.abreast = [road.add(beside(spine, place * road.width), limit) for place in range(rng.choice([2, 2, 3, 3, 4]))]
    road.flows = dict.fromkeys(road.abreast, rng.uniform(0.22, 0.48) / len(road.abreast))
    road.kerbside = road.abreast[:1]
    return road


def curved(rng: np.random.Generator, vehicle: Vehicle | None) -> Road:
    road, limit = empty_road(rng, vehicle), speed_limit(rng, 35, 60)
    spine = winding(rng, STAGE_M + run_out(limit), radius=rng.uniform(28, 70) * road.scale, swing=rng.uniform(0.6, 1.1))
    half = road.width / 2 + 0.1
    road.kerbside = [road.add(beside(spine, -half), limit), road.add(beside(spine, half)[::-1], limit)]
    road.flows = {lane: rng.uniform(0.08, 0.17) for lane in road.kerbside}
    return road


def merge(rng: np.random.Generator, vehicle: Vehicle | None) -> Road:
    """A ramp comes in from the right, runs beside the road, and tapers into its first lane."""
    road, limit = empty_road(rng, vehicle), speed_limit(rng, 45, 70)
    alongside = rng.uniform(110, 140)
    taper = alongside + rng.uniform(45, 90)
    joined = taper + limit * rng.uniform(3.8, 5)
    spine = winding(rng, taper + run_out(limit), radius=limit**2 * 3, swing=0.2)
    lanes = []
    for place in range(rng.integers(1, 4)):
        before, during, after = (
            beside(part(spine, *span), place * road.width) for span in ((0, taper), (taper, joined), (joined, np.inf))
        )
        gate = Gate(rank=1) if place == 0 else None
        lanes.append([road.add(before, limit), road.add(during, limit, gate), road.add(after, limit)])
        road.link(*lanes[-1])
    approach = part(spine, 0, taper)
    nearness = np.clip(1 - np.linspace(0, taper, len(approach)) / alongside, 0, 1)
    ramp = road.add(beside(approach, -road.width - rng.uniform(12, 35) * nearness**2.5), limit)
    road.link(ramp, road.add(joint(road.centre(ramp), road.centre(lanes[0][2])), limit, Gate(rank=0)), lanes[0][2])
    road.abreast = [first for first, *_ in lanes]
    road.flows = dict.fromkeys(road.abreast, 0.06) | {ramp: rng.uniform(0.09, 0.15), lanes[0][0]: rng.uniform(0.1, 0.2)}
    return road
