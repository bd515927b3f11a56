"""The eight families of scenario. A family's name is its scenarios' type."""

from typing import NamedTuple

from icdp.errors import unknown
from icdp.sim.long_tail import PAST_CONES, PAST_VEHICLES, PAST_WALKERS

ALL = "interplan"
SOURCE = "interplan-style"
"""Of a generated log that is only an empty road for a family to be placed on."""

SECONDS = 30
PER_FAMILY = 10  # scenarios by default, as in the official 80
DENSITIES = {"l": "low_traffic_density", "m": "medium_traffic_density", "h": "high_traffic_density"}
CONSERVATIVE, ASSERTIVE, MIXED = MANNERS = ("c", "a", "m")
"""How agents take an ego that cuts in. These are the letters of scenario names, as the densities' are."""

CONSTRUCTION = "approaching_construction_zone"
CRASH = "avoid_crashed_cars"
JAYWALKER = "jaywalking_pedestrian"
NUDGE = "nudge_around_parked_vehicle"
OVERTAKE = "overtake_parked_vehicle"


class Family(NamedTuple):
    title: str  # for a column
    obstacle_metric: str | None
    site: str  # what it needs of a map


_PARALLEL = "two lanes side by side for 100 m"
_NEIGHBOUR = "70 m of road with a second lane, in either direction"
FAMILIES = {
    DENSITIES["l"]: Family("Low traffic", None, _PARALLEL),
    DENSITIES["m"]: Family("Medium traffic", None, _PARALLEL),
    DENSITIES["h"]: Family("High traffic", None, _PARALLEL),
    CONSTRUCTION: Family("Construction", PAST_CONES, _NEIGHBOUR),
    CRASH: Family("Crash", PAST_VEHICLES, _NEIGHBOUR),
    JAYWALKER: Family("Jaywalk", PAST_WALKERS, "70 m of road with a stretch away from junctions and crossings"),
    NUDGE: Family("Nudge around", PAST_VEHICLES, "70 m of kerbside lane with room to pass short of any oncoming lane"),
    OVERTAKE: Family("Overtake", PAST_VEHICLES, "70 m of road with one lane each way"),
}


def families_named(names: str) -> tuple[str, ...]:
    """One family, several between commas, or all of them."""
    wanted = {name.strip().lower().replace("-", "_").replace(" ", "_"): name for name in names.split(",")}
    for plain, name in wanted.items():
        if plain not in (*FAMILIES, ALL):
            raise unknown("family", name, (*FAMILIES, ALL))
    return tuple(family for family in FAMILIES if family in wanted or ALL in wanted)
