"""The kinds of map, and making one from a seed."""

from collections.abc import Callable

import numpy as np

from icdp.errors import unknown
from icdp.scene.map import Map
from icdp.scene.vehicle import Vehicle
from icdp.sources.generated.junctions import roundabout, signalled, unprotected_turn
from icdp.sources.generated.open_roads import curved, merge, multi_lane
from icdp.sources.generated.road import Road, map_of

ROADS: dict[str, Callable[[np.random.Generator, Vehicle | None], Road]] = {
    "multi-lane": multi_lane,
    "merge": merge,
    "unprotected-turn": unprotected_turn,
    "signalled": signalled,
    "roundabout": roundabout,
    "curved": curved,
}


def make_map(kind: str, seed: int | np.random.Generator, vehicle: Vehicle | None = None) -> Map:
    """A random map of one of the ROADS, with lanes and turns that fit `vehicle`."""
    if kind not in ROADS:
        raise unknown("kind of map", kind, ROADS)
    return map_of(ROADS[kind](np.random.default_rng(seed), vehicle))
