"""What the reward measures along a path: the road, other road users, and comfort.

A path is [H + 1, 3] world poses of the rear axle, the present first. `vehicle` holds a Vehicle's fields.
"""

import math

import numpy as np
from numba import int64

from icdp.features.lanes import direction, is_on_route, locate_on_route
from icdp.scene.geometry import Box, advanced, boxes_overlap, corner, make_box, nearest_edge
from icdp.scene.kernels import inner, kernel
from icdp.scene.map import CENTRE, CONNECTOR, DRIVABLE, LANE, LEFT, RIGHT, Map
from icdp.scene.map_index import distance_to_kind, inside_any, next_containing
from icdp.scene.traffic import RED, STEP_S, Traffic, world_box
from icdp.sim.collisions import STOPPED_SPEED, TTC_STOPPED_SPEED
from icdp.sim.comfort import LOWER_BOUNDS, UPPER_BOUNDS
from icdp.sim.ego import AHEAD, BEHIND, bearing
from icdp.sim.lanes import has

OFF_ROAD_REACH_M = 3.0
DERIVATIVE_STEPS = 3  # differences span this many steps each way

ROAD = np.dtype(
    [
        ("off_road", "f8"),  # m, of the corner farthest outside
        ("advance", "f8"),  # m along the route in this step
        ("speed_limit", "f8"),  # NaN if unknown
        ("heading_error", "f8"),  # rad, against the present lane
        ("to_centre", "f8"),  # m from the lane's centre line; 0 on connectors and off the lanes
        ("to_border", "f8"),
        ("lane", "i4"),  # the present segment, or −1
        ("block", "i4"),
        ("on_route", "?"),
        ("in_lane", "?"),  # wholly on the road and outside junctions, so that only what is ahead can be a threat
    ],
    align=True,
)


@inner
def _ego_box(pose: np.ndarray, vehicle: np.ndarray) -> Box:
    return advanced(make_box(pose[0], pose[1], pose[2], vehicle[0], vehicle[1]), vehicle[3])


@kernel
def survey_road(map: Map, route: np.ndarray, vehicle: np.ndarray, path: np.ndarray) -> np.ndarray:
    """[H] ROAD, for the steps after the present."""
    road = np.zeros(len(path) - 1, ROAD)
    before = _ego_box(path[0], vehicle)
    for step in range(len(road)):
        box, row = _ego_box(path[step + 1], vehicle), road[step]
        row["off_road"] = _off_road(map, box)
        along_x, along_y = _survey_lane(map, route, box, row)
        row["advance"] = (box[0] - before[0]) * along_x + (box[1] - before[1]) * along_y
        before = box
    return road


@inner
def _off_road(map: Map, box: Box) -> float:
    worst = 0.0
    for index in range(4):
        x, y = corner(box, index)
        distance = distance_to_kind(map, DRIVABLE, x, y, OFF_ROAD_REACH_M)
        if distance > worst and not (inside_any(map, LANE, x, y) or inside_any(map, CONNECTOR, x, y)):
            worst = distance
    return worst


@inner
def _present_lane(map: Map, route: np.ndarray, box: Box) -> tuple[int, bool]:
    """Of the segments that hold the box's centre, those on the route first, the best aligned; −1 if none."""
    best, best_rank = -1, -math.inf
    for kind in (LANE, CONNECTOR):
        polygon = next_containing(map, kind, box[0], box[1], 0)
        while polygon >= 0:
            segment = int64(map.polygons[polygon]["owner"])
            rank = _lane_rank(map, route, segment, box, best_rank)
            if rank > best_rank:
                best, best_rank = segment, rank
            polygon = next_containing(map, kind, box[0], box[1], polygon + 1)
    return best, best_rank > 2


@inner
def _lane_rank(map: Map, route: np.ndarray, segment: int, box: Box, to_beat: float) -> float:
    """The cosine of the heading error, plus 4 on the route."""
    bonus = 4.0 if is_on_route(route, map.segments[segment]["block"]) else 0.0
    if bonus + 1 < to_beat:
        return -math.inf
    cos, sin = direction(map, segment, nearest_edge(map.outlines[segment, CENTRE], box[0], box[1])[0])
    return bonus + cos * box[2] + sin * box[3]


@inner
def _survey_lane(map: Map, route: np.ndarray, box: Box, row: np.void) -> tuple[float, float]:
    """Fill in what depends on the present lane, and return the route's direction there."""
    x, y, cos, sin = box[:4]
    lane, row["on_route"] = _present_lane(map, route, box)
    row["lane"], row["block"] = lane, map.segments[lane]["block"] if lane >= 0 else -1
    row["speed_limit"], along = math.nan, (cos, sin)
    if lane >= 0:
        outline = map.outlines[lane]
        edge, _, to_centre = nearest_edge(outline[CENTRE], x, y)
        along = direction(map, lane, edge)
        row["speed_limit"] = map.segments[lane]["speed_limit"]
        row["heading_error"] = math.acos(min(max(along[0] * cos + along[1] * sin, -1.0), 1.0))
        if not map.segments[lane]["connector"]:
            row["to_centre"] = to_centre
            row["to_border"] = min(nearest_edge(outline[LEFT], x, y)[2], nearest_edge(outline[RIGHT], x, y)[2])
            row["in_lane"] = row["to_border"] >= box[5] and row["off_road"] == 0
    if not row["on_route"]:
        nearest = locate_on_route(map, route, (x, y, cos, sin))[1]
        if nearest >= 0:
            along = direction(map, nearest, nearest_edge(map.outlines[nearest, CENTRE], x, y)[0])
    return along


@kernel
def speeds_along(path: np.ndarray, speed_now: float) -> np.ndarray:
    """[H + 1] signed speeds."""
    speeds = np.full(len(path), speed_now)
    for step in range(1, len(path)):
        dx, dy = path[step, 0] - path[step - 1, 0], path[step, 1] - path[step - 1, 1]
        speeds[step] = (dx * math.cos(path[step, 2]) + dy * math.sin(path[step, 2])) / STEP_S
    return speeds


@kernel
def survey_traffic(
    traffic: Traffic,
    now: int,
    stride: int,
    own_track: int,
    vehicle: np.ndarray,
    logged_start: np.ndarray,
    path: np.ndarray,
    speeds: np.ndarray,
    road: np.ndarray,
    longest_s: float,
) -> tuple[bool, np.ndarray]:
    """Whether the path collides with anything in the log, and its time to collision [H], up to `longest_s`.

    Contact from behind, at standstill or there at the human's own start is excused, and that object is then ignored.
    """
    times, excused, count = np.full(len(road), longest_s), np.empty(64, np.int64), 0
    for step in range(len(path)):
        frame, ego, speed = traffic.frames[now + step * stride], _ego_box(path[step], vehicle), speeds[step]
        for index in range(frame["boxes"][0], frame["boxes"][1]):
            box = traffic.boxes[index]
            dx, dy = frame["x"] - path[step, 0] + box["x"], frame["y"] - path[step, 1] + box["y"]
            distance, reach = math.sqrt(dx * dx + dy * dy), vehicle[0] + vehicle[1] + box["length"] + box["width"]
            if distance > reach + (abs(speed) + abs(box["vx"]) + abs(box["vy"])) * longest_s:
                continue
            side = bearing(path[step], ego, frame["x"] + box["x"], frame["y"] + box["y"])
            threat = step > 0 and (side == AHEAD if road[step - 1]["in_lane"] else side != BEHIND)
            if (distance > reach and not threat) or box["track"] == own_track or has(excused[:count], box["track"]):
                continue
            other = world_box(frame, box)
            if boxes_overlap(ego, other):
                if step == 0 and not boxes_overlap(_ego_box(logged_start, vehicle), other):
                    return True, times
                if step > 0 and abs(speed) >= STOPPED_SPEED and side != BEHIND:
                    return True, times
                excused[count], count = box["track"], min(count + 1, len(excused) - 1)
            elif threat and abs(speed) > TTC_STOPPED_SPEED:
                closing = box["vx"] - speed * ego[2], box["vy"] - speed * ego[3]
                times[step - 1] = min(times[step - 1], time_to_contact(ego, other, closing[0], closing[1]))
    return False, times


@inner
def enters_on_red(traffic: Traffic, now: int, stride: int, road: np.ndarray) -> bool:
    """Whether the box's centre moves on into a segment of the route while its light is red."""
    for step in range(1, len(road)):
        if road[step]["on_route"] and road[step]["block"] != road[step - 1]["block"]:
            span = traffic.frames[now + (step + 1) * stride]["lights"]
            for index in range(span[0], span[1]):
                if traffic.lights[index]["segment"] == road[step]["lane"] and traffic.lights[index]["state"] == RED:
                    return True
    return False


@inner
def time_to_contact(a: Box, b: Box, vx: float, vy: float) -> float:
    """When box b, moving at (vx, vy) relative to a, first meets it: when no side of either separates them."""
    enter, leave = 0.0, math.inf
    for x, y in ((a[2], a[3]), (-a[3], a[2]), (b[2], b[3]), (-b[3], b[2])):
        reach = 0.0
        for box in (a, b):
            reach += box[4] * abs(box[2] * x + box[3] * y) + box[5] * abs(box[2] * y - box[3] * x)
        gap, rate = (b[0] - a[0]) * x + (b[1] - a[1]) * y, vx * x + vy * y
        first, second = (-reach - gap) / rate, (reach - gap) / rate  # ±inf where they do not move along this axis
        enter, leave = max(enter, min(first, second)), min(leave, max(first, second))
    return enter if enter <= leave else math.inf


@kernel
def comfort_bounds_met(path: np.ndarray, speeds: np.ndarray) -> np.ndarray:
    """[H] how many of nuPlan's six comfort bounds have held up to each step."""
    forward, yaw_rate = _derivative(speeds), _derivative(path[:, 2].copy())
    sideways, total = np.empty(len(path)), np.empty(len(path))
    for step in range(len(path)):
        sideways[step] = speeds[step] * yaw_rate[step]
        total[step] = math.sqrt(forward[step] ** 2 + sideways[step] ** 2)
    jerk, forward_jerk, yaw_acceleration = _derivative(total), _derivative(forward), _derivative(yaw_rate)
    held, met = np.ones(6, np.bool_), np.zeros(len(path) - 1)
    for step in range(1, len(path)):
        signals = forward[step], sideways[step], forward_jerk[step], jerk[step], yaw_rate[step], yaw_acceleration[step]
        for index in range(len(signals)):
            held[index] &= LOWER_BOUNDS[index] < signals[index] < UPPER_BOUNDS[index]
            met[step - 1] += held[index]
    return met


@kernel
def _derivative(values: np.ndarray) -> np.ndarray:
    rates = np.empty(len(values))
    for step in range(len(values)):
        low, high = max(step - DERIVATIVE_STEPS, 0), min(step + DERIVATIVE_STEPS, len(values) - 1)
        rates[step] = (values[high] - values[low]) / ((high - low) * STEP_S)
    return rates
