"""Keeping the vehicle's place on a route of any length, which may pass the same spot more than once."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from icdp.errors import IcdpError
from icdp.features.lanes import locate_on_route
from icdp.scene.geometry import measured_line, nearest_edge
from icdp.scene.lane_names import entry_rows, lane_id
from icdp.scene.map import CENTRE, OUTLINE_POINTS, Map, centre_line
from icdp.scene.route import AHEAD_M, block_lengths, has_gap, repair_route

ASTRAY_M = 10.0  # from the nearest centre line of the route
SEARCH_M = 300.0  # how far along the route a pose is looked for
STRETCH_M = 400.0  # the planner is handed the route ahead afresh after this distance
OFF_THE_ROUTE = "off the route: no lane leads from here to it"


class Lanes:
    """A map's lanes, by the names that its source gave them."""

    def __init__(self, map: Map) -> None:
        self.map, self._entries = map, entry_rows(map)

    def entry(self, name: int | str) -> int:
        """The lane's first segment, which is the one that a light controls."""
        row = self._entries.get(lane_id(name) if isinstance(name, str) else name)
        if row is None:
            raise IcdpError(f"the map has no lane {name!r}; lanes go by their names or ids in the map's source")
        return row

    def blocks(self, name: int | str) -> list[int]:
        """A long lane was cut into consecutive segments."""
        ids, first = self.map.segments["id"], self.entry(name)
        stop = next((row for row in range(first, len(ids)) if ids[row] != ids[first]), len(ids))
        return self.map.segments["block"][first:stop].tolist()


class _Spot(NamedTuple):
    place: int  # in the route
    segment: int
    edge: int  # of its outline
    fraction: float
    distance: float


class Route:
    _place: int  # the vehicle's, in `_blocks`
    _reached: np.ndarray  # metres up to the start of each block, and to the end of the last
    _handed: int | None  # the place at which the planner's copy starts

    def __init__(self, lanes: Lanes, names: Sequence[int | str]) -> None:
        if isinstance(names, str) or not len(names):
            raise IcdpError(f"the route is {names!r}; give a list of lanes in driving order")
        self._map, first = lanes.map, lanes.entry(names[0])
        line = centre_line(self._map, first)
        inside = np.append(line[:2, :2].mean(axis=0), line[0, 3])
        asked = [block for name in names for block in lanes.blocks(name)]
        blocks = repair_route(self._map, asked, inside)
        if asked[-1] not in blocks or has_gap(self._map, blocks):
            raise IcdpError(f"the route from lane {names[0]!r} to {names[-1]!r} is out of order, or has a gap")
        self._take(blocks)
        self.remaining_m = math.inf

    def advance(self, pose: Sequence[float]) -> np.ndarray | None:
        """Find the vehicle on the route. Gives the blocks ahead when the planner needs them anew."""
        spot = self._find(pose)
        if not spot and len(rest := repair_route(self._map, self._blocks[self._place :], np.array(pose[:3]))):
            self._take(rest)
            spot = self._find(pose)
        if not spot:
            raise IcdpError(OFF_THE_ROUTE)
        place = self._place = spot.place
        share = (spot.edge + spot.fraction) / (OUTLINE_POINTS - 1)
        self.remaining_m = float(self._reached[-1] - np.interp(share, (0, 1), self._reached[place : place + 2]))
        if (start := self._handed) is not None:
            # Where a block comes twice, a planner takes the vehicle to be at the first.
            repeated = self._blocks[place] in self._blocks[start:place]
            if not repeated and self._reached[place] - self._reached[start] < STRETCH_M:
                return None
        # Just past a fork, the route is still near but out of reach, and the planner would be left with none.
        if not len(repair_route(self._map, ahead := self._ahead(AHEAD_M), np.array(pose[:3]))):
            raise IcdpError(OFF_THE_ROUTE)
        self._handed = place
        return ahead

    def hand_over_again(self) -> None:
        self._handed = None

    def onward(self, pose: np.ndarray) -> np.ndarray:
        """Poses [N, 3] that go on from a pose, keeping its offset from its lane. There are none if it is astray."""
        if not (spot := self._find(pose)):
            return np.empty((0, 3))
        segments = [spot.segment]
        for block in self._ahead(2 * SEARCH_M)[spot.place - self._place + 1 :]:
            successors = self._map.links[slice(*self._map.segments["successors"][segments[-1]])]
            if not len(successors := successors[self._map.segments["block"][successors] == block]):
                break
            segments.append(successors[0])
        centres = self._map.outlines[segments, CENTRE]
        line = measured_line(np.concatenate([centres[0], *centres[1:, 1:]])[spot.edge :])
        left = np.column_stack([-np.sin(line[:, 3]), np.cos(line[:, 3])])
        offset = (pose[:2] - line[0, :2]) @ left[0]
        return np.column_stack([line[:, :2] + offset * left, line[:, 3]])[1:]

    def _take(self, blocks: np.ndarray) -> None:
        self._blocks, self._place = blocks, 0
        self._reached = np.concatenate([[0], np.cumsum(block_lengths(self._map, blocks))])
        self._handed = None

    def _ahead(self, metres: float) -> np.ndarray:
        return self._blocks[self._place : np.searchsorted(self._reached, self._reached[self._place] + metres) + 1]

    def _find(self, pose: Sequence[float] | np.ndarray) -> _Spot | None:
        x, y, heading = map(float, pose[:3])
        steps, segment = locate_on_route(self._map, self._ahead(SEARCH_M), (x, y, math.cos(heading), math.sin(heading)))
        if segment < 0:
            return None
        spot = _Spot(self._place + steps, segment, *nearest_edge(self._map.outlines[segment, CENTRE], x, y))
        return spot if spot.distance <= ASTRAY_M else None
