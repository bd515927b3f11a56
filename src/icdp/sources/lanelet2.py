"""Lanelet2 maps in OSM's XML."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
import pyproj

from icdp.errors import IcdpError
from icdp.scene.map import Map
from icdp.sources.lane_map import map_from_lanes
from icdp.sources.lanes import Lane, lane_between

ROADS = ("road", "highway", "play_street", "bus_lane", "exit")
_SPEED_UNITS = {"": 1 / 3.6, "kmh": 1 / 3.6, "km/h": 1 / 3.6, "mph": 0.44704, "mps": 1.0, "m/s": 1.0}


@dataclass(frozen=True)
class _Lanelet:
    id: int
    left: list[int]  # nodes in driving order
    right: list[int]
    speed_limit: float


def read_map(path: Path) -> Map:
    lanes, crosswalks = read_lanes(path)
    return map_from_lanes(lanes, crosswalks=[[ring] for ring in crosswalks])


def read_lanes(path: Path) -> tuple[list[Lane], list[np.ndarray]]:
    """The lanes for vehicles, and the outline of each crosswalk."""
    try:
        root = ElementTree.parse(path).getroot()
        return _lanes({kind: _by_id(root, kind) for kind in ("node", "way", "relation")})
    except KeyError as error:
        raise IcdpError(f"{path} refers to {error}, which it does not hold") from error
    except (ElementTree.ParseError, LookupError, ValueError, OSError, IcdpError) as error:
        raise IcdpError(f"{path} cannot be read as a Lanelet2 map: {error}") from error


def _by_id(root: Element, kind: str) -> dict[int, Element]:
    # The JOSM editor leaves what was deleted in the file.
    return {int(item.attrib["id"]): item for item in root.findall(kind) if item.get("action") != "delete"}


def _tags(element: Element) -> dict[str, str]:
    return {tag.attrib["k"]: tag.attrib["v"] for tag in element.findall("tag")}


def _members(relation: Element, role: str) -> list[int]:
    return [int(member.attrib["ref"]) for member in relation.findall("member") if member.get("role") == role]


def _lanes(osm: dict[str, dict[int, Element]]) -> tuple[list[Lane], list[np.ndarray]]:
    positions = _positions(osm["node"])

    def points(nodes: list[int]) -> np.ndarray:
        return np.array([positions[node] for node in nodes])

    lanelets, crosswalks = [], []
    for id, relation in osm["relation"].items():
        tags = _tags(relation)
        if tags.get("type") != "lanelet" or tags.get("subtype", "road") not in (*ROADS, "crosswalk"):
            continue
        left, right = (_border(id, relation, role, osm["way"]) for role in ("left", "right"))
        left, right = _in_driving_order(left, right, points(left)[:, :2], points(right)[:, :2])
        if tags.get("subtype") == "crosswalk":
            crosswalks.append(points(left + right[::-1])[:, :2])
            continue
        lanelets.append(_Lanelet(id, left, right, _speed_limit(relation, osm["relation"])))
        if tags.get("one_way") in ("no", "false"):
            lanelets.append(_Lanelet(~id - 2**40, right[::-1], left[::-1], lanelets[-1].speed_limit))
    if not lanelets:
        raise ValueError("it has no lanelets for vehicles")
    starting = defaultdict(list)
    for lanelet in lanelets:
        starting[lanelet.left[0], lanelet.right[0]].append(lanelet.id)
    lanes = [
        lane_between(
            item.id,
            points(item.left),
            points(item.right),
            successors=starting.get((item.left[-1], item.right[-1])),
            speed_limit=item.speed_limit,
        )
        for item in lanelets
    ]
    return lanes, crosswalks


def _positions(nodes: dict[int, Element]) -> dict[int, np.ndarray]:
    """x, y and height: `local_x` and `local_y` where every node has them, else projected from degrees."""
    tags = [_tags(node) for node in nodes.values()]
    if all("local_x" in own and "local_y" in own for own in tags):
        xy = np.array([(float(own["local_x"]), float(own["local_y"])) for own in tags]).reshape(-1, 2)
    else:
        xy = _projected(np.array([(float(node.attrib["lon"]), float(node.attrib["lat"])) for node in nodes.values()]))
    xyz = np.column_stack([xy, [float(own.get("ele", 0)) for own in tags]])
    if not (np.abs(xyz) < 1e8).all():
        raise ValueError("a node's position is not a place on Earth")
    return dict(zip(nodes, xyz, strict=True))


def _projected(degrees: np.ndarray) -> np.ndarray:
    """UTM in the map's own zone. A map at latitude and longitude 0 is in a local frame, with its origin there."""
    longitude, latitude = np.median(degrees, axis=0)
    local = abs(longitude) < 1 and abs(latitude) < 1
    if not (abs(longitude) <= 180 and abs(latitude) <= 90):
        raise ValueError("its nodes' lat and lon are not degrees")
    zone = 31 if local else int((longitude + 180) // 6) % 60 + 1
    project = pyproj.Proj(proj="utm", zone=zone, ellps="WGS84", south=bool(latitude < 0 and not local))
    return np.column_stack(project(*degrees.T)) - (project(0.0, 0.0) if local else 0.0)


def _border(id: int, relation: Element, role: str, ways: dict[int, Element]) -> list[int]:
    members = _members(relation, role)
    nodes = [int(node.attrib["ref"]) for node in ways[members[0]].findall("nd")] if len(members) == 1 else []
    if len(nodes) < 2:
        raise ValueError(f"lanelet {id} needs one {role} way of at least two nodes")
    return nodes


def _in_driving_order(
    left: list[int], right: list[int], left_xy: np.ndarray, right_xy: np.ndarray
) -> tuple[list[int], list[int]]:
    """A way is stored in either order, since two lanelets may share it. Only its side tells the direction."""
    ends, other_ends = left_xy[[0, -1]], right_xy[[0, -1]]
    if np.hypot(*(ends - other_ends).T).sum() > np.hypot(*(ends - other_ends[::-1]).T).sum():
        right, right_xy = right[::-1], right_xy[::-1]
    x, y = (np.vstack([left_xy, right_xy[::-1]]) - left_xy[0]).T
    clockwise = (x * np.roll(y, -1) - y * np.roll(x, -1)).sum() < 0
    return (left, right) if clockwise else (left[::-1], right[::-1])


def _speed_limit(lanelet: Element, relations: dict[int, Element]) -> float:
    """From a regulatory element, else from the lanelet's own tag. A bare number is in km/h."""
    rules = [_tags(relations[id]) for id in _members(lanelet, "regulatory_element") if id in relations]
    texts = [rule.get("sign_type", "") for rule in rules if rule.get("subtype") == "speed_limit"]
    for text in [*texts, _tags(lanelet).get("speed_limit", "")]:
        match = re.fullmatch(r"(\d+\.?\d*)\s*(\S*)", text.strip().lower())
        if match and match[2] in _SPEED_UNITS and float(match[1]) > 0:
            return float(match[1]) * _SPEED_UNITS[match[2]]
    return float("nan")
