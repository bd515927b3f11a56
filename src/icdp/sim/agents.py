"""The vehicles of reactive traffic: putting them on the lanes, and choosing their way."""

import math

import numpy as np

from icdp.scene.geometry import Box, boxes_overlap, make_box, point_at, project
from icdp.scene.kernels import inner, kernel
from icdp.scene.map import CONNECTOR, INTERSECTION, LANE, Map, centre_line
from icdp.scene.map_index import inside_any, owners_at
from icdp.scene.staging import Cast
from icdp.scene.traffic import GREEN, PEDESTRIAN, RED, TRAFFIC_CONE, VEHICLE, Traffic, world_box
from icdp.scene.vehicle import Vehicle
from icdp.sim.collisions import box_speed
from icdp.sim.ego import ego_box
from icdp.sim.idm import HEADWAY_S
from icdp.sim.lanes import MOST_SEGMENTS
from icdp.sim.paths import ARC, arc_ahead, extended

DEFAULT_SPEED = 10.0
LEAST_PATH_M = 20.0
ROUTE_MEMORY = 5
MOST_EXTENSIONS = 50  # in one step; a tiny lane that leads to itself would never end

AGENT = np.dtype(
    [
        ("source", "i8"),  # its box in the log's first frame
        ("route", "i8", ROUTE_MEMORY),  # its latest segments, the newest last; −1 where there are fewer
        ("length", "f8"),
        ("width", "f8"),
        ("target_speed", "f8"),
        ("speed", "f8"),
        ("arc", "f8"),  # may run past the end of its path, where the vehicle stays
        ("least_arc", "f8"),  # nuPlan forgets the path behind a vehicle whenever it extends it
        ("pose", "f8", 3),
        ("box", "f8", 6),  # what others avoid is this Box, together with
        ("sweep", "f8", 2),  # the strip between these arc lengths
        ("hull", "f8", 6),  # a Box around that strip
        ("live", "?"),
        ("stopped", "?"),  # as in a PART
        ("wary", "?"),
    ],
    align=True,
)


@inner
def load_box(values: np.ndarray) -> Box:
    return values[0], values[1], values[2], values[3], values[4], values[5]


@inner
def store_box(values: np.ndarray, box: Box) -> None:
    values[0], values[1], values[2], values[3], values[4], values[5] = box


@inner
def is_replayed(kind: int) -> bool:
    """Cyclists are neither driven nor replayed: nuPlan leaves them out."""
    return kind == PEDESTRIAN or kind >= TRAFFIC_CONE


@inner
def shows(traffic: Traffic, row: int, segment: int, state: int) -> bool:
    """Whether a frame lists a segment's light in this state."""
    found = False
    for i in range(traffic.frames[row]["lights"][0], traffic.frames[row]["lights"][1]):
        found |= traffic.lights[i]["segment"] == segment and traffic.lights[i]["state"] == state
    return found


@kernel
def create_agents(map: Map, vehicle: Vehicle, cast: Cast, ego: np.ndarray, logged: Traffic, row: int) -> np.ndarray:
    """An AGENT for each vehicle of a frame that is on a lane and, once moved to its middle, clear of all before it.

    One that the cast stops stays as it is, wherever that is.
    """
    frame = logged.frames[row]
    rows = range(frame["boxes"][0], frame["boxes"][1])
    agents, count, target_speed = np.zeros(len(rows), AGENT), 0, DEFAULT_SPEED
    taken, blockers = np.zeros(len(logged.kinds), np.bool_), [ego_box(ego, vehicle)]
    for i in rows:
        if is_replayed(logged.kinds[logged.boxes[i]["track"]]):
            blockers.append(world_box(frame, logged.boxes[i]))
    for i in rows:
        source, agent = logged.boxes[i], agents[count]
        if logged.kinds[source["track"]] != VEHICLE or taken[source["track"]]:
            continue
        if len(cast.parts):
            agent["stopped"], agent["wary"] = (
                cast.parts[source["track"]]["stopped"],
                cast.parts[source["track"]]["wary"],
            )
        if not _put(map, frame, source, agent):
            continue
        box, blocked = load_box(agent["box"]), False
        for blocker in blockers:
            blocked |= boxes_overlap(box, blocker)
        if agent["stopped"] or not blocked:
            # On a lane with no limit, a vehicle inherits the target of the one made before it.
            limit = map.segments[agent["route"][-1]]["speed_limit"]
            target_speed = limit if limit > 0 else target_speed
            agent["source"], agent["target_speed"], agent["live"] = i, target_speed, True
            agent["speed"] = box_speed(source)
            blockers.append(box)
            taken[source["track"]], count = True, count + 1
    return agents[:count]


@kernel
def _put(map: Map, frame: np.void, source: np.void, agent: np.void) -> bool:
    """Put the agent on the best-aligned segment under a logged box, if there is one."""
    x, y = frame["x"] + source["x"], frame["y"] + source["y"]
    heading: float = np.float64(source["heading"])
    agent["length"], agent["width"], agent["sweep"][1] = source["length"], source["width"], -1.0
    agent["route"][:] = -1
    agent["route"][-1] = 0 if agent["stopped"] else aligned_segment(map, x, y, heading)  # any path suits a stopped one
    if agent["route"][-1] < 0:
        return False
    if not agent["stopped"]:
        line = centre_line(map, agent["route"][-1])
        agent["arc"] = project(line, x, y)
        (x, y), heading = point_at(line, agent["arc"]), _heading_at(line, agent["arc"])
    agent["pose"][0], agent["pose"][1], agent["pose"][2] = x, y, heading
    store_box(agent["box"], make_box(x, y, heading, agent["length"], agent["width"]))
    store_box(agent["hull"], load_box(agent["box"]))
    return True


@kernel
def aligned_segment(map: Map, x: float, y: float, heading: float) -> int:
    """Of the lanes under a point, or else its connectors, the one nearest a heading; −1 if there is none."""
    segments = np.empty(MOST_SEGMENTS, np.int32)
    count, best, least = owners_at(map, LANE, x, y, segments), -1, math.inf
    if not count and inside_any(map, INTERSECTION, x, y):
        count = owners_at(map, CONNECTOR, x, y, segments)
    for segment in segments[:count]:
        line = centre_line(map, segment)
        turn = abs(_heading_at(line, project(line, x, y)) - heading)  # not wrapped, as in nuPlan
        if turn < least:
            best, least = segment, turn
    return best


@inner
def _heading_at(line: np.ndarray, arc: float) -> float:
    start = arc if arc < line[-1, ARC] else arc - 0.5
    (ax, ay), (bx, by) = point_at(line, start), point_at(line, start + 0.5)
    return math.atan2(by - ay, bx - ax)


@inner
def needs_path(agent: np.void, path: np.ndarray) -> bool:
    return path[-1, ARC] - agent["arc"] < LEAST_PATH_M + HEADWAY_S * agent["target_speed"]


@kernel
def extend_path(map: Map, logged: Traffic, row: int, agent: np.void, path: np.ndarray) -> np.ndarray:
    """The path with as many more segments as it needs. An agent that had run off its end restarts at the last edge."""
    for _ in range(MOST_EXTENSIONS):
        segment = _next_segment(map, logged, row, agent["route"][-1])
        if segment < 0 or not needs_path(agent, path):
            break
        for i in range(ROUTE_MEMORY - 1):
            agent["route"][i] = agent["route"][i + 1]
        agent["route"][-1] = segment
        agent["arc"] = agent["least_arc"] = arc_ahead(path, agent["arc"])
        path = extended(path, centre_line(map, segment), True)
    return path


@inner
def _next_segment(map: Map, logged: Traffic, row: int, segment: int) -> int:
    """The straightest successor that its light allows, or −1. A signal that is not green is closed."""
    best, least, span = -1, math.inf, map.segments[segment]["successors"]
    for successor in map.links[span[0] : span[1]]:
        signalled, line = map.segments[successor]["signalled"], map.segments[successor]["line"]
        if shows(logged, row, successor, GREEN) if signalled else not shows(logged, row, successor, RED):
            curvature = initial_curvature(map.lines[line[0] : line[1]])
            if curvature < least:
                best, least = successor, curvature
    return best


@inner
def initial_curvature(line: np.ndarray) -> float:
    """Unsigned, of the circle through three points of the first 4 m, by Heron's formula. Slight ones count as 0."""
    step = min(2.0, 0.5 * line[-1, ARC])
    (ax, ay), (bx, by), (cx, cy) = point_at(line, 0.0), point_at(line, step), point_at(line, 2 * step)
    a, b, c = math.hypot(bx - ax, by - ay), math.hypot(cx - bx, cy - by), math.hypot(ax - cx, ay - cy)
    area = (a + (b + c)) * (c - (a - b)) * (c + (a - b)) * (a + (b - c))
    return math.sqrt(area) / (a * b * c) if area >= 1e-6 and a * b * c > 1e-8 else 0.0
