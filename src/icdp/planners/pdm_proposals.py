"""PDM's proposals: IDM along a path, at several target speeds, behind the forecast."""

import math

import numpy as np

from icdp.planners.pdm_forecast import Forecast, box_at
from icdp.scene.geometry import Box, boxes_overlap, edge_at, side
from icdp.scene.kernels import inner, kernel
from icdp.scene.map import Map
from icdp.scene.traffic import STEP_S
from icdp.scene.vehicle import Vehicle
from icdp.sim.ego import ego_box
from icdp.sim.idm import NO_LEADER, Leader, Style, idm_acceleration, nearer, standing_polygon, to_beat
from icdp.sim.paths import ARC, arc_nearest, pose_at
from icdp.sim.strips import TOUCH, Strip, box_to_box, hull, make_strip, polygon_to_box, polygon_to_strip, strip_to_box

STYLE = Style(acceleration=1.5, braking=3.0, exponent=10)
PLAN_STEPS = 80

ROLL = np.dtype([(name, "f8") for name in ("target_speed", "arc", "speed", "leader_arc", "leader_speed")])
"""A proposal's progress. Its leader starts at arc length 0, so that a moving one brakes for its first step."""


@inner
def corridor_ahead(path: np.ndarray, arc: float, top_speed: float, width: float) -> Strip:
    """The path that a plan could cover, cut back to whole edges if that leaves any, with square ends."""
    stop = min(arc + top_speed * PLAN_STEPS * STEP_S, path[-1, ARC])
    (before, fraction), (last, last_fraction) = edge_at(path, arc), edge_at(path, stop)
    first, last = before + (fraction > 0), last + (last_fraction == 1)
    start, stop = (path[first, ARC], path[last, ARC]) if first < last else (arc, stop)
    return make_strip(path, start, stop, width, 0.5 * width)


@kernel
def propose(
    map: Map,
    vehicle: Vehicle,
    future: Forecast,
    path: np.ndarray,
    corridor: Strip,
    rolls: np.ndarray,
    done: int,
    poses: np.ndarray,
) -> None:
    """Carry ROLL rows [K] on from step `done`, and write their poses [K, T, 3] from that step to the last."""
    object_arcs, red_arcs = np.empty(len(future.objects)), np.empty(len(future.red_polygons))
    for i, polygon in enumerate(future.red_polygons):
        x, y = _centroid(map, polygon)
        red_arcs[i] = (
            arc_nearest(path, x, y) if polygon_to_strip(map, polygon, path, corridor, TOUCH) < TOUCH else -np.inf
        )
    object_arcs[:] = np.nan
    for step in range(done, poses.shape[1]):
        if step > done and step % 2 == 0:
            _place_objects(future.objects, step, path, corridor, object_arcs)
            _choose_leaders(map, vehicle, future, step, object_arcs, red_arcs, path[-1, ARC], rolls, poses[:, step - 1])
        for k in range(len(rolls)):
            if step > done:
                _advance(rolls[k])
            poses[k, step, 0], poses[k, step, 1], poses[k, step, 2] = pose_at(path, max(rolls[k]["arc"], 1e-5))


@inner
def _centroid(map: Map, polygon: int) -> tuple[float, float]:
    x, y = map.polygons[polygon]["bounds"][0], map.polygons[polygon]["bounds"][1]
    area = moment_x = moment_y = 0.0
    for edge in range(map.polygons[polygon]["edges"][0], map.polygons[polygon]["edges"][1]):
        ax, ay, bx, by = map.edges[edge, 0], map.edges[edge, 1], map.edges[edge, 2], map.edges[edge, 3]
        triangle = side(x, y, ax, ay, bx, by)
        area += triangle
        moment_x, moment_y = moment_x + triangle * (ax + bx - 2 * x), moment_y + triangle * (ay + by - 2 * y)
    return x + moment_x / (3 * area), y + moment_y / (3 * area)


@inner
def _place_objects(objects: np.ndarray, step: int, path: np.ndarray, corridor: Strip, arcs: np.ndarray) -> None:
    """Update each object's arc length on the path: −inf if it is outside the corridor, and NaN until it is known."""
    around = hull(path, corridor)
    for i in range(len(objects)):
        if objects[i]["velocity"] != 0 or math.isnan(arcs[i]):
            box = box_at(objects[i], step)
            inside = boxes_overlap(around, box) and strip_to_box(path, corridor, box, TOUCH) < TOUCH
            arcs[i] = arc_nearest(path, box[0], box[1]) if inside else -math.inf


@inner
def _choose_leaders(
    map: Map,
    vehicle: Vehicle,
    future: Forecast,
    step: int,
    object_arcs: np.ndarray,
    red_arcs: np.ndarray,
    end: float,
    rolls: np.ndarray,
    poses: np.ndarray,
) -> None:
    """PDM fills one record for all of a path's proposals, so what a proposal does not set is left from the last."""
    speed = margin = 0.0
    for k in range(len(rolls)):
        roll, box = rolls[k], ego_box(poses[k], vehicle)
        leader, light = _nearest_object(future.objects, step, object_arcs, roll["arc"], box), NO_LEADER
        for i, polygon in enumerate(future.red_polygons):
            if red_arcs[i] > roll["arc"]:
                light = nearer(light, standing_polygon(map, polygon, polygon_to_box(map, polygon, box, to_beat(light))))
        nearest = nearer(leader, light)
        if nearest.gap == math.inf:
            margin = 0.5 * vehicle.length
        elif nearest == leader:
            speed = leader.speed
        roll["leader_arc"] = (end if nearest.gap == math.inf else roll["arc"] + nearest.gap) - margin
        roll["leader_speed"] = speed


@inner
def _nearest_object(objects: np.ndarray, step: int, arcs: np.ndarray, arc: float, box: Box) -> Leader:
    leader = NO_LEADER
    for i in range(len(objects)):
        if arcs[i] > arc:
            other = box_at(objects[i], step)
            speed = abs(objects[i]["velocity"]) * (other[2] * box[2] + other[3] * box[3])
            leader = nearer(leader, Leader(box_to_box(box, other, to_beat(leader)), speed, other[1]))
    return leader


@inner
def _advance(roll: np.void) -> None:
    """The speed may fall below zero."""
    gap = roll["leader_arc"] - roll["arc"]
    acceleration = idm_acceleration(STYLE, roll["speed"], roll["target_speed"], gap, roll["leader_speed"])
    roll["arc"] += roll["speed"] * STEP_S
    roll["speed"] += acceleration * STEP_S
