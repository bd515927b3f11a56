"""What holds for all the maps of a source, and cannot be read from a map."""

from typing import NamedTuple


class MapFacts(NamedTuple):
    surveyed: bool = False  # whether the dataset draws the drivable area; one made from lanes may be too narrow
    patch: bool = True  # whether a lane that leads nowhere is the map's edge, where a run ends


_CITIES = MapFacts(surveyed=True, patch=False)  # nuPlan's devkit never ends a run early
_BY_SOURCE = {"nuplan": _CITIES, "nuplan-others": _CITIES, "argoverse2": MapFacts(surveyed=True)}


def map_facts(source: str) -> MapFacts:
    return _BY_SOURCE.get(source, MapFacts())
