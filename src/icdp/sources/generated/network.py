"""A road as its drivers know it: every way across it, and where those ways conflict."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from icdp.scene.geometry import measured_line
from icdp.scene.kernels import inner
from icdp.sources.generated.road import NO_LIGHT, Road
from icdp.sources.generated.shapes import direction, smoothed
from icdp.sources.lanes import arcs

MOST_GATES = 4  # on one course
YAW_WEIGHT_M = 4.0  # a change of curvature slows a driver as much as this many metres' worth of it would
WALKER_ROOM_M = 2.1

POINT = np.dtype([(name, "f8") for name in ("x", "y", "heading", "cos", "sin", "bend", "limit")])
"""A course has one for each metre, so a *station*, the distance along it, is also a row."""

COURSE = np.dtype(
    [
        ("length", "f8"),
        ("origin", "i8"),  # its first lane
        ("left", "i8"),  # the course that a lane change leads to, or −1
        ("right", "i8"),
        ("gate_count", "i8"),
        ("gates", "i8", MOST_GATES),
        ("gate_at", "f8", MOST_GATES),  # the station where each gate's lane begins
        ("narrow", "f8", 2),  # the stations between which something stands in it; inf if nothing does
        ("edge", "f8"),  # how far left of the course that reaches; inf if it closes the lane
    ]
)
"""One way from the edge of the map to another."""

GATE = np.dtype(
    [(name, "i8") for name in ("rank", "phase", "approach", "exit")]
    + [(name, "f8") for name in ("length", "line", "bend")]
)
"""A lane that crosses or joins others: the lanes before and after it, where on it to wait, and its sharpest bend."""


class Network(NamedTuple):
    courses: np.ndarray  # [C] COURSE
    points: np.ndarray  # [C, metres] POINT
    gates: np.ndarray  # [G] GATE, in the order of the road's
    zones: np.ndarray  # [G, G, 2] where along the first gate's lane the second's is too near; NaN if nowhere
    lights: np.ndarray  # [frames of a cycle, phases]


def network_of(road: Road) -> Network:
    chains = [chain for origin in road.flows for chain in _chains(road, [origin])]
    lines = [_points(road, chain) for chain in chains]
    courses, points = np.zeros(len(chains), COURSE), np.zeros((len(chains), max(map(len, lines))), POINT)
    courses["origin"], courses["narrow"] = [chain[0] for chain in chains], np.inf
    gates, numbers, gate_points = np.zeros(len(road.gates), GATE), list(road.gates), {}
    for course, row, chain, line in zip(courses, points, chains, lines, strict=True):
        course["length"], row[: len(line)] = len(line) - 1, line
        starts = np.cumsum([0, *(arcs(road.centre(lane))[-1] for lane in chain)])
        for slot, place in enumerate(place for place, lane in enumerate(chain) if lane in road.gates):
            lane, (start, stop) = chain[place], starts[place : place + 2]
            course["gates"][slot], course["gate_at"][slot], course["gate_count"] = numbers.index(lane), start, slot + 1
            own = gate_points[lane] = line[round(start) : round(stop) + 1]
            ends = chain[place - 1], chain[place + 1]
            gates[numbers.index(lane)] = (*road.gates[lane], *ends, stop - start, 0, own["bend"].max())
    _join_neighbours(road, courses)
    zones = _zones(road, gates, chains, [gate_points[lane] for lane in numbers])
    first_conflict = np.fmin.reduce(zones[:, :, 0], axis=1, initial=np.inf)
    gates["line"] = np.where(gates["phase"] == NO_LIGHT, np.minimum(first_conflict, gates["length"]) - 1, 0)
    return Network(courses, points, gates, zones, road.lights)


def _chains(road: Road, chain: list[int]) -> Iterator[list[int]]:
    """Every way on to the map's edge, short of turning back at a roundabout."""
    onward = road.successors(chain[-1])
    if not onward and np.linalg.norm(road.centre(chain[-1])[0] - road.centre(chain[0])[-1]) > 6:
        yield chain
    for lane in onward:
        if lane not in chain:
            yield from _chains(road, [*chain, lane])


def _points(road: Road, chain: list[int]) -> np.ndarray:
    centres = [road.centre(lane)[(place > 0) :] for place, lane in enumerate(chain)]
    x, y, along, headings = measured_line(np.concatenate(centres)).T
    at = np.arange(int(along[-1]) + 1)
    points = np.zeros(len(at), POINT)
    points["x"], points["y"] = np.interp(at, along, x), np.interp(at, along, y)
    points["heading"] = smoothed(np.interp(at, (along[:-1] + along[1:]) / 2, np.unwrap(headings[:-1])), 3)
    points["cos"], points["sin"] = direction(points["heading"]).T
    curvature = smoothed(np.gradient(points["heading"]), 3)
    points["bend"] = np.maximum(np.abs(curvature), YAW_WEIGHT_M * np.abs(np.gradient(curvature))) + 1e-6
    limits = np.repeat([road.lanes[lane].speed_limit for lane in chain], [len(centre) for centre in centres])
    points["limit"] = limits[np.searchsorted(along, at)]
    return points


def _join_neighbours(road: Road, courses: np.ndarray) -> None:
    rows = [int(np.argmax(courses["origin"] == lane)) for lane in road.abreast]
    courses["left"] = courses["right"] = -1
    courses["left"][rows[:-1]], courses["right"][rows[1:]] = rows[1:], rows[:-1]


def _zones(road: Road, gates: np.ndarray, chains: list[list[int]], points: list[np.ndarray]) -> np.ndarray:
    zones, lanes = np.full((len(gates), len(gates), 2), np.nan), list(road.gates)
    in_turn = {pair for chain in chains for pair in combinations(sorted(chain), 2)}
    for a, b in combinations(range(len(gates)), 2):
        walkers = (lanes[a] in road.footways) + (lanes[b] in road.footways)
        first, second = points[a][:, None], points[b]
        distances = np.hypot(first["x"] - second["x"], first["y"] - second["y"])
        from_one_arm = not walkers and distances[0, 0] < 6 and gates[a]["exit"] != gates[b]["exit"]
        if walkers < 2 and not from_one_arm and (lanes[a], lanes[b]) not in in_turn:
            # A long vehicle's nose swings out of a bend.
            swing = 10 * road.scale**2 * (first["bend"] + second["bend"])
            near = distances < (WALKER_ROOM_M if walkers else road.width - 0.4) + swing
            if near.any():
                zones[a, b], zones[b, a] = (np.flatnonzero(near.any(axis=axis))[[0, -1]] for axis in (1, 0))
    return zones


@inner
def locate(network: Network, course: int, x: float, y: float, hint: float) -> tuple[float, float]:
    """The station of a point and its distance to the left, searching from a station near it."""
    points, last = network.points[course], int(network.courses[course]["length"])
    row = min(max(int(hint), 0), last)
    for way in (1, -1):
        while 0 <= row + way <= last and _squared(points[row + way], x, y) < _squared(points[row], x, y):
            row += way
    point = points[row]
    dx, dy = x - point["x"], y - point["y"]
    return row + dx * point["cos"] + dy * point["sin"], dy * point["cos"] - dx * point["sin"]


@inner
def rough_station(network: Network, course: int, x: float, y: float) -> float:
    points, best = network.points[course], 0
    for row in range(0, int(network.courses[course]["length"]), 12):
        if _squared(points[row], x, y) < _squared(points[best], x, y):
            best = row
    return float(best)


@inner
def row_at(network: Network, course: int, station: float) -> int:
    return int(min(max(station, 0.0), network.courses[course]["length"] - 1))


@inner
def _squared(point: np.void, x: float, y: float) -> float:
    return (x - point["x"]) ** 2 + (y - point["y"]) ** 2
