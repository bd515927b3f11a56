"""A stretch of any map to place a family on, and what lies around it."""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from icdp.interplan.chains import block_of, chain_from, line_of, linked_to, moved, poses_on, straightest
from icdp.interplan.families import SECONDS
from icdp.scene.geometry import nearest_edge, project, wrap
from icdp.scene.map import CENTRE, CROSSWALK, LEFT, RIGHT, Map, centre_line
from icdp.scene.map_index import distance_to_kind
from icdp.scene.traffic import STEP_S
from icdp.scene.vehicle import Vehicle
from icdp.sim.agents import DEFAULT_SPEED, aligned_segment
from icdp.sim.long_tail import lanes_aside
from icdp.sim.road import OFF_ROAD_TOLERANCE_M, first_off_road

ITERATIONS = round(SECONDS / STEP_S) + 1
RUN_OUT_M = 150.0  # of route beyond the goal, if the map has it
END_MARGIN_M = 10.0  # between the ego's front at the goal and the end of the road
PARALLEL_M = 100.0
MOST_LANES_ASIDE = 3
CLEARANCE_M = 0.3  # to each side of the ego, in the way past an obstacle
CORNERING = 2.5  # m/s², which bounds the ego's first speed


class Unfit(Exception):
    """This draw does not suit this place."""


def require(condition: object) -> None:
    if not condition:
        raise Unfit


@dataclass(frozen=True, kw_only=True)
class Site:
    """A place is so many metres `ahead` of the ego's centre along the chain, and so many to the `left` of it."""

    map: Map
    vehicle: Vehicle
    lane: int  # the ego's
    ego: np.ndarray  # [3] the pose of its centre
    chain: list[int]  # the reference's segments, from the ego's block on

    @cached_property
    def line(self) -> np.ndarray:
        return line_of(self.map, self.chain)

    @cached_property
    def start(self) -> float:
        return project(centre_line(self.map, self.chain[0]), self.ego[0], self.ego[1])

    @cached_property
    def ends(self) -> np.ndarray:
        """How far ahead each segment of the chain ends."""
        return np.cumsum(self.map.segments["length"][self.chain]) - self.start

    @cached_property
    def limits(self) -> np.ndarray:
        limits = self.map.segments["speed_limit"][self.chain]
        return np.minimum(np.where(limits > 0, limits, DEFAULT_SPEED), self.vehicle.top_speed)

    @cached_property
    def goal(self) -> float:
        """As far as the limits allow in the time, and short of where the road ends."""
        return min(float(self.at_the_limit(np.array(SECONDS))), self.ends[-1] - self.vehicle.length / 2 - END_MARGIN_M)

    def at_the_limit(self, seconds: np.ndarray) -> np.ndarray:
        stations = np.append(0, self.ends)
        return np.interp(seconds, np.append(0, np.cumsum(np.diff(stations) / self.limits)), stations)

    def pose(self, ahead: np.ndarray | float, left: np.ndarray | float = 0.0, turn: float = 0.0) -> np.ndarray:
        return poses_on(self.line, self.start + ahead, left) + np.array([0, 0, turn])

    def place_of(self, pose: np.ndarray) -> tuple[float, float]:
        """How far ahead it is, and how far to either side."""
        return project(self.line, pose[0], pose[1]) - self.start, nearest_edge(self.line, pose[0], pose[1])[2]

    def segment_at(self, ahead: float) -> int:
        return self.chain[min(int(np.searchsorted(self.ends, ahead)), len(self.chain) - 1)]

    def half_width(self, ahead: float) -> float:
        outline = self.map.outlines[self.segment_at(ahead)]
        nearest = np.hypot(*(outline[CENTRE] - self.pose(ahead)[:2]).T).argmin()
        return float(np.hypot(*(outline[LEFT, nearest] - outline[RIGHT, nearest]))) / 2

    def lane_at(self, ahead: float, left: float) -> int:
        """−1 if there is none."""
        return aligned_segment(self.map, *self.pose(ahead, left).tolist())

    def neighbour(self, ahead: float, side: int) -> int:
        """The lane to the left (+1) or right (−1), whichever way it runs; −1 if there is none."""
        return self.lane_at(ahead, side * (self.half_width(ahead) + 1.2))

    def is_oncoming(self, ahead: float, lane: int) -> bool:
        if lane < 0:
            return False
        (x, y, heading), line = self.pose(ahead).tolist(), centre_line(self.map, lane)
        return abs(wrap(line[nearest_edge(line, x, y)[0], 3] - heading)) > math.pi / 2

    def kerb(self, ahead: float, side: int) -> float:
        """How far the lanes reach to one side."""
        offset = self.half_width(ahead)
        while offset < 30 and self.lane_at(ahead, side * (offset + 0.5)) >= 0:
            offset += 0.5
        return offset

    def is_plain(self, first: float, last: float) -> bool:
        """Whether a stretch is clear of junctions and crossings."""
        ahead = np.arange(first, last + 4, 4)
        segments = [self.segment_at(own) for own in ahead]
        crossings = (distance_to_kind(self.map, CROSSWALK, x, y, 4.0) < 4 for x, y, _ in self.pose(ahead).tolist())
        return not (self.map.segments["connector"][segments].any() or any(crossings))

    def has_way_past(self, first: float, last: float, side: int, edge: float) -> bool:
        """Whether the ego fits on the road beside obstacles that reach `edge` metres to that side."""
        length, width = self.vehicle.length, self.vehicle.width + 2 * CLEARANCE_M
        centres = self.pose(np.arange(first - length, last + length, 1.0), side * (edge + width / 2))
        wide = self.vehicle._replace(width=width + 2 * OFF_ROAD_TOLERANCE_M)
        return first_off_road(self.map, wide, moved(centres, -wide.axle_to_centre)) < 0

    def fastest_start(self) -> float:
        headings = np.unwrap(self.pose(np.arange(0.0, 41, 5))[:, 2])
        return min(float(self.limits[0]), math.sqrt(CORNERING / max(np.abs(np.diff(headings)).max() / 5, 1e-6)))


def site_in_lane(map: Map, vehicle: Vehicle, lane: int, ego: np.ndarray) -> Site:
    chain = chain_from(map, lane, _reach(map, lane), partial(straightest, map))
    return Site(map=map, vehicle=vehicle, lane=lane, ego=ego, chain=chain)


def site_for_lane_change(map: Map, vehicle: Vehicle, lane: int, ego: np.ndarray, rng: np.random.Generator) -> Site:
    """The reference is in a lane aside, and if it can be, in one that leaves the ego's by a road of its own."""
    own, fitting = site_in_lane(map, vehicle, lane, ego), []
    for other, steps in lanes_aside(map, lane).items():
        if 1 <= steps <= MOST_LANES_ASIDE:
            chain = chain_from(map, other, _reach(map, lane), partial(_away_from, own))
            together = _abreast(own, chain)
            if together and own.ends[together - 1] >= PARALLEL_M:
                site = Site(map=map, vehicle=vehicle, lane=lane, ego=ego, chain=chain)
                fitting += [(own.ends[together - 1] < site.goal, rng.random(), site)] * bool(site.goal >= PARALLEL_M)
    require(fitting)
    return max(fitting, key=lambda entry: entry[:2])[2]


def _reach(map: Map, lane: int) -> float:
    return SECONDS * float(np.fmax(map.segments["speed_limit"][lane], DEFAULT_SPEED)) + RUN_OUT_M


def _away_from(own: Site, segment: int) -> int | None:
    """A branch that the ego's lane lacks, once there has been room to change lanes; else the straightest."""
    map, blocks = own.map, own.map.segments["block"][own.chain].tolist()
    if block_of(map, segment) in blocks and own.ends[place := blocks.index(block_of(map, segment))] >= PARALLEL_M:
        shared = {block_of(map, after) for after in linked_to(map, own.chain[place])}
        if branches := [after for after in linked_to(map, segment) if block_of(map, after) not in shared]:
            return branches[0]
    return straightest(map, segment)


def _abreast(own: Site, chain: list[int]) -> int:
    """For how many segments a chain runs beside the ego's."""
    pairs = enumerate(zip(own.chain, chain, strict=False))
    apart = (count for count, (lane, other) in pairs if not lanes_aside(own.map, lane).get(other))
    return next(apart, min(len(own.chain), len(chain)))
