"""The scenes that an export is checked on. With their arrays and plans, they are its test vectors."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from icdp.deploy.driver import Driver, Frame
from icdp.deploy.ring_road import RingRoad
from icdp.features.arrays import Capacity, Scene
from icdp.planners.exported import PLAN, named_inputs
from icdp.planners.network import NetworkPlanner, Policy
from icdp.scene.map import CENTRE, LEFT, RIGHT, Map
from icdp.scene.scenario import PAST
from icdp.scene.vehicle import Vehicle

VERSION = 1
SEED = 7


@dataclass(frozen=True, kw_only=True)
class Probe:
    """One step of driving, from what the vehicle knows to its plan."""

    name: str
    map: Map
    route: list[int]
    frames: list[Frame]
    scene: Scene  # a batch of one
    noise: np.ndarray
    plan: np.ndarray  # [1, H, 3] in the ego's frame
    world_plan: np.ndarray  # [H, 3]


def probes(policy: Policy, capacity: Capacity, noise_shape: tuple[int, int], vehicle: Vehicle) -> list[Probe]:
    calls: list[dict[str, Any]] = []

    def recorded(scene: Scene, noise: np.ndarray) -> np.ndarray:
        calls.append({"scene": scene, "noise": noise, "plan": policy(scene, noise)})
        return calls[-1]["plan"]

    found = []
    for name, map, route, frames in _situations(capacity):
        driver = Driver(NetworkPlanner(recorded, capacity, noise_shape), map, route, vehicle, seed=SEED)
        for frame in frames:
            driver.observe(frame)
        world_plan = driver.plan().poses[1:]
        found.append(Probe(name=name, map=map, route=route, frames=frames, world_plan=world_plan, **calls[-1]))
    return found


def _situations(capacity: Capacity) -> Iterator[tuple[str, Map, list[int], list[Frame]]]:
    crowd = 5 * (capacity.statics + 1) + 2 * capacity.agents
    blocks = 36 * math.ceil(max(capacity.lanes / 70, capacity.route_lanes / 25) * 100 / min(capacity.radius_m, 100))
    roads = {"ordinary": RingRoad(lanes=2, objects=5), "overfull": RingRoad(lanes=8, objects=crowd, blocks=blocks)}
    yield "empty", roads["ordinary"].map, [], [Frame(time_us=0, ego=[0.0, 0.0, 0.0, 0.0])]
    for name, road in roads.items():
        steps = [step for step in range(PAST + 1) if step != PAST - 3]  # one frame is dropped
        yield name, road.map, list(range(1, road.blocks // 2)), [road.frame(step + 4) for step in steps]


def vectors(found: list[Probe], vehicle: Vehicle, weights_hash: str) -> dict[str, Any]:
    """As JSON. The chosen arrays and the noise are the model's inputs, without their batch axis."""
    header = {"format": "icdp-vectors", "version": VERSION, "weights_hash": weights_hash, "seed": SEED}
    return header | {"vehicle": vehicle.facts(), "cases": [_case(probe) for probe in found]}


def _case(probe: Probe) -> dict[str, Any]:
    return {
        "name": probe.name,
        "lanes": [_lane(probe.map, row) for row in range(len(probe.map.segments))],
        "route": probe.route,
        "frames": [{name: np.asarray(part).tolist() for name, part in vars(frame).items()} for frame in probe.frames],
        "inputs": {name: array[0].tolist() for name, array in named_inputs(probe.scene, probe.noise).items()},
        PLAN: probe.plan[0].tolist(),
        "world_plan": probe.world_plan.tolist(),
    }


def _lane(map: Map, row: int) -> dict[str, Any]:
    lines = {
        name: map.outlines[row, i].tolist() for name, i in {"left": LEFT, "centre": CENTRE, "right": RIGHT}.items()
    }
    limit = float(map.segments["speed_limit"][row])
    return {"block": int(map.segments["block"][row]), "speed_limit": limit if limit > 0 else None, **lines}
