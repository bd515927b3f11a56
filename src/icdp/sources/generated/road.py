"""A generated road: its lanes, who has the right of way on them, and the map that a planner sees of it."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import shapely

from icdp.scene.map import Map
from icdp.scene.vehicle import TRUCK, Vehicle
from icdp.sources.lane_map import map_from_lanes
from icdp.sources.lanes import CENTRE_XY, Lane, lane_around

SHOULDER_M, TURNING_SHOULDER_M = 0.5, 1.2
LEAST_ISLAND_M2 = 200.0
RUN_OUT_S, RUN_OUT_M = 15.0, 45.0
NO_LIGHT = -1


class Gate(NamedTuple):
    """The rule for entering a lane that crosses or joins others."""

    rank: int  # the lower gives way
    phase: int = NO_LIGHT  # its column of the road's `lights`


@dataclass(kw_only=True)
class Road:
    """Traffic keeps right. A lane's id is its position in `lanes`."""

    width: float  # of a lane
    scale: float  # of turning radii, for a long ego
    lanes: list[Lane] = field(default_factory=list)
    flows: dict[int, float] = field(default_factory=dict)  # arrivals a second, by the lane where they appear
    gates: dict[int, Gate] = field(default_factory=dict)
    abreast: list[int] = field(default_factory=list)  # the first lanes of a road with lane changes, from the right
    kerbside: list[int] = field(default_factory=list)  # first lanes that cars may park beside
    footways: set[int] = field(default_factory=set)  # lanes for pedestrians, which the map leaves out
    crosswalks: list[np.ndarray] = field(default_factory=list)
    lights: np.ndarray = field(default_factory=lambda: np.zeros((1, 1), np.int64))  # [frames of a cycle, phases]

    def add(self, centre: np.ndarray, limit: float, gate: Gate | None = None, width: float | None = None) -> int:
        id, signalled = len(self.lanes), gate is not None and gate.phase != NO_LIGHT
        lane = lane_around(id, centre, width or self.width, successors=(), speed_limit=limit, signalled=signalled)
        self.lanes.append(lane)
        if gate is not None:
            self.gates[id] = gate
        return id

    def link(self, *chain: int) -> None:
        for place, lane in enumerate(chain[:-1]):
            self.lanes[lane] = replace(self.lanes[lane], successors=(*self.successors(lane), chain[place + 1]))

    def successors(self, lane: int) -> tuple[int, ...]:
        return tuple(self.lanes[lane].successors or ())

    def centre(self, lane: int) -> np.ndarray:
        return self.lanes[lane].ribbon[:, CENTRE_XY]


def empty_road(rng: np.random.Generator, vehicle: Vehicle | None) -> Road:
    """A road with no lanes yet, whose measures fit the ego and any truck among the traffic."""
    width = rng.uniform(0, 0.45) + max(TRUCK.width + 0.85, vehicle.width + 1.1 if vehicle else 0)
    return Road(width=width, scale=max(1, vehicle.length / 6, turning_radius(vehicle) / 7) if vehicle else 1)


def turning_radius(vehicle: Vehicle) -> float:
    return vehicle.wheelbase / math.tan(vehicle.steering_limit)


def speed_limit(rng: np.random.Generator, least_kmh: int, most_kmh: int) -> float:
    return int(rng.choice(np.arange(least_kmh, most_kmh + 1, 5))) / 3.6


def run_out(limit: float) -> float:
    """The road that a scenario needs ahead of it, so that no planner within the limit comes near the map's edge."""
    return RUN_OUT_S * limit + RUN_OUT_M


def map_of(road: Road) -> Map:
    lanes = [lane for lane in road.lanes if lane.id not in road.footways]
    lines = [shapely.LineString(lane.ribbon[:, CENTRE_XY]) for lane in lanes]
    widths = np.array([np.linalg.norm(lane.ribbon[0, :2] - lane.ribbon[0, 2:4]) for lane in lanes])
    widths += [TURNING_SHOULDER_M if lane.id in road.gates else SHOULDER_M for lane in lanes]
    paved = shapely.union_all(shapely.buffer(lines, widths, cap_style="square", join_style="mitre")).simplify(0.03)
    islands = [ring for ring in paved.interiors if shapely.Polygon(ring).area > LEAST_ISLAND_M2]
    rings = [shapely.get_coordinates(ring) for ring in (paved.exterior, *islands)]
    return map_from_lanes(lanes, drivable=[rings], crosswalks=[[corners] for corners in road.crosswalks])
