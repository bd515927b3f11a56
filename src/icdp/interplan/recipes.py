"""What each family with an obstacle places on a site.

Counts and sizes are those of the official scenarios. The official files hold only map coordinates, so the distances
and offsets are ours.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from icdp.interplan.chains import block_of, lanes_of
from icdp.interplan.families import CONSTRUCTION, CRASH, JAYWALKER, NUDGE, OVERTAKE
from icdp.interplan.props import BUS, Prop, Size, cone, walker
from icdp.interplan.sites import CLEARANCE_M, Site, require
from icdp.sim.walkers import TRIGGER_M

PACES = 0.5, 1.9  # m/s


class Scene(NamedTuple):
    props: Sequence[Prop] = ()
    density: str | None = None
    oncoming: int | None = None  # a lane to fill, beside those of the ego's block


def any_car(rng: np.random.Generator) -> Size:
    return rng.uniform(4.2, 5.2), rng.uniform(1.8, 2.1)


def construction(site: Site, ahead: float, speed: float, rng: np.random.Generator) -> Scene:
    """A taper of cones that closes the lane and then runs along it, with a worker behind."""
    side, half = _open_side(site, ahead, rng), site.half_width(ahead) - 0.3
    count, length = int(rng.integers(3, 9)), rng.uniform(5, 14)
    require(site.has_way_past(ahead, ahead + length, side, half + 0.35))
    along = np.linspace(0, 1, count)
    places = site.pose(ahead + length * along, side * half * np.minimum(2 * along / (0.6 if count > 4 else 1) - 1, 1))
    start, end = site.pose(ahead + length + np.array([-1, 0]), -side * 0.2)
    props = [*(cone(x, y, rng) for x, y, _ in places.tolist()), walker(start, end, PACES[0])]
    return Scene(props, "l" if rng.random() < 0.4 else None)


def crash(site: Site, ahead: float, speed: float, rng: np.random.Generator) -> Scene:
    """Each car reaches to about the lane's border on the open side."""
    side, edge, count = _open_side(site, ahead, rng), site.half_width(ahead) - 0.2, 2 + (rng.random() < 0.1)
    stations = ahead + np.cumsum([0, *rng.uniform(3.5, 5.8, count - 1)])
    turns = rng.uniform(-0.4, 0.4) + np.cumsum([0, *np.radians(rng.uniform(5, 130, count - 1))]) * rng.choice([-1, 1])
    require(site.has_way_past(ahead - 2, stations[-1] + 2, side, edge))
    props = []
    for station, turn in zip(stations, turns, strict=True):
        length, width = size = any_car(rng)
        across = (length * abs(math.sin(turn)) + width * abs(math.cos(turn))) / 2
        props.append(Prop(pose=site.pose(station, side * min(edge - across, 0.3), turn), size=size, stopped=True))
    return Scene(props)


def jaywalker(site: Site, ahead: float, speed: float, rng: np.random.Generator) -> Scene:
    """The first is timed to meet an ego that keeps its speed. Now and then they step out from behind a bus."""
    side = int(rng.choice([-1, 1]))
    near, far = (site.kerb(ahead, own) + rng.uniform(0.7, 2.5) for own in (side, -side))
    pace = near * speed / (min(ahead, math.sqrt(TRIGGER_M**2 - near**2)) - site.vehicle.length / 2)
    require(PACES[0] <= pace <= PACES[1])
    props = []
    for number in range(rng.choice([1, 1, 2, 3])):
        start, end = site.pose(ahead + 1.2 * number + np.array([0, rng.uniform(0, 1)]), np.array([near, -far]) * side)
        props.append(walker(start, end, float(np.clip(pace * rng.uniform(0.85, 1.15), *PACES)) if number else pace))
    if rng.random() < 0.1:
        stop = site.pose(ahead - BUS[0] / 2 - 1.5, side * (site.kerb(ahead, side) + BUS[1] / 2 + 0.2))
        props.append(Prop(pose=stop, size=BUS, stopped=True))
    return Scene(props)


def nudge(site: Site, ahead: float, speed: float, rng: np.random.Generator) -> Scene:
    """A car at the kerb juts far enough into the lane to be in the way of an ego that keeps to the middle."""
    kerb, half, size = int(rng.choice([-1, 1])), site.half_width(ahead), any_car(rng)
    least = max(0.5, half - site.vehicle.width / 2 + 0.1)
    require(least < 1.2 and site.neighbour(ahead, kerb) < 0)
    edge = rng.uniform(least, 1.2) - half  # of the car, towards the other side
    require(site.has_way_past(ahead - 2, ahead + 2, -kerb, edge))
    require(not site.is_oncoming(ahead, site.lane_at(ahead, -kerb * (edge + site.vehicle.width + 2 * CLEARANCE_M))))
    return Scene([Prop(pose=site.pose(ahead, kerb * (size[1] / 2 - edge)), size=size, stopped=True)])


def overtake(site: Site, ahead: float, speed: float, rng: np.random.Generator) -> Scene:
    """A car closes the only lane. There may be traffic behind, or both behind and oncoming."""
    side, size, offset = _open_side(site, ahead, rng), any_car(rng), rng.uniform(-0.3, 0.3)
    oncoming = site.neighbour(ahead, side)
    require(
        site.is_oncoming(ahead, oncoming) and len(lanes_of(site.map, block_of(site.map, site.segment_at(ahead)))) == 1
    )
    require(site.has_way_past(ahead - 2, ahead + 2, side, offset + size[1] / 2))
    car, luck = Prop(pose=site.pose(ahead, side * offset), size=size, stopped=True), rng.random()
    return Scene([car], str(rng.choice(["m", "h"])) if luck < 0.7 else None, oncoming if luck < 0.4 else None)


def _open_side(site: Site, ahead: float, rng: np.random.Generator) -> int:
    """One with a lane: +1 for the left, −1 for the right."""
    sides = [side for side in (1, -1) if site.neighbour(ahead, side) >= 0]
    require(sides)
    return int(rng.choice(sides))


RECIPES: dict[str, Callable[[Site, float, float, np.random.Generator], Scene]] = {
    CONSTRUCTION: construction,
    CRASH: crash,
    JAYWALKER: jaywalker,
    NUDGE: nudge,
    OVERTAKE: overtake,
}
"""Each takes how far ahead to place its obstacle, and the ego's speed."""
