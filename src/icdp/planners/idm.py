"""nuPlan's IDMPlanner: one chain of lanes along the route, driven under IDM behind obstacles frozen in place."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from icdp.planners.rails import (
    breadth_first,
    nearest_segment,
    path_along,
    route_mask,
    segments_of,
    stopping_path,
    successors_on,
)
from icdp.scene.geometry import Box, boxes_overlap, make_box
from icdp.scene.kernels import inner
from icdp.scene.log import HEADING, VX
from icdp.scene.map import Map
from icdp.scene.traffic import RED, Traffic, world_box
from icdp.scene.vehicle import Vehicle
from icdp.sim.collisions import box_speed
from icdp.sim.ego import ego_box, ego_speed
from icdp.sim.idm import NO_LEADER, Leader, Style, idm_acceleration, nearer, standing_polygon, to_beat
from icdp.sim.paths import ARC, arc_ahead, arc_nearest, pose_at
from icdp.sim.planner import BatchPlanner, Mission, Observations, Plans
from icdp.sim.strips import TOUCH, Strip, box_to_box, hull, make_strip, polygon_to_box, polygon_to_strip, strip_to_box

STYLE = Style(acceleration=1.0, braking=3.0, exponent=4)
DEFAULT_SPEED = 10.0
STEPS, STEP_S = 16, 0.5
RADIUS_M = 40.0


class Course(NamedTuple):
    path: np.ndarray  # for the box's centre
    on_route: np.ndarray  # [segments] bool
    target_speed: float


class IdmPlanner(BatchPlanner):
    def start(self, missions: Sequence[Mission]) -> None:
        self._missions = missions
        self._courses: dict[int, Course] = {}

    def plan(self, observations: Observations) -> Plans:
        poses = np.zeros((len(self._missions), STEPS + 1, 3))
        for b in np.flatnonzero(observations.active).tolist():
            mission, state = self._missions[b], observations.ego[b, -1]
            if b not in self._courses:
                self._courses[b] = _course(mission, state)
            traffic = observations.traffic[b]
            _drive(mission.map, mission.vehicle, self._courses[b], state, traffic, observations.now, poses[b])
        time_us = observations.time_us[:, None] + round(STEP_S * 1e6) * np.arange(STEPS + 1)
        return Plans(time_us, poses, np.full(len(poses), STEPS + 1))


def _course(mission: Mission, state: np.ndarray) -> Course:
    """The route is taken as it was logged, faults and all. Ours stands in only where nuPlan would have none."""
    map, logged = mission.map, [block for block in mission.logged_route.tolist() if block >= 0]
    route = logged if len(logged) >= 2 else mission.route.tolist()
    on_route = route_mask(map, segments_of(map, route))
    start = nearest_segment(map, segments_of(map, route[:2]), ego_box(state, mission.vehicle))
    if start < 0:
        return Course(stopping_path(state, mission.vehicle), on_route, DEFAULT_SPEED)
    blocks, limit = map.segments["block"], float(map.segments[start]["speed_limit"])
    depth = len(route) - (blocks[start] in route[1:2])
    lanes, _ = breadth_first(
        start, partial(successors_on, map, on_route), lambda lane, at: at == depth and blocks[lane] == route[-1], depth
    )
    return Course(
        path_along(map, lanes, trim=True), on_route, max(limit if limit > 0 else DEFAULT_SPEED, ego_speed(state))
    )


@inner
def _drive(
    map: Map, vehicle: Vehicle, course: Course, state: np.ndarray, traffic: Traffic, now: int, out: np.ndarray
) -> None:
    """Write the plan's poses. The first lies on the path, wherever the ego is."""
    path, end = course.path, course.path[-1, ARC]
    origin = box = ego_box(state, vehicle)
    arc, speed, heading = arc_nearest(path, box[0], box[1]), state[VX], state[HEADING]
    for step in range(STEPS + 1):
        x, y, path_heading = pose_at(path, arc)
        if step:
            box, heading = make_box(x, y, path_heading, vehicle.length, vehicle.width), path_heading
        out[step, 0] = x - vehicle.axle_to_centre * math.cos(path_heading)
        out[step, 1], out[step, 2] = y - vehicle.axle_to_centre * math.sin(path_heading), path_heading
        stop = min(max(arc, 0.0) + course.target_speed * STEPS * STEP_S, end)
        corridor = make_strip(path, arc_ahead(path, max(arc, 0.0)), stop, vehicle.width, 0.5 * vehicle.width)
        leader = nearer(
            _among_objects(path, corridor, box, heading, origin, traffic, now),
            _among_red_lights(map, course, corridor, box, traffic, now),
        )
        gap = leader.gap if leader.gap < math.inf else end - arc - 0.5 * vehicle.length
        acceleration = idm_acceleration(STYLE, speed, course.target_speed, gap, leader.speed)
        arc, speed = arc + speed * STEP_S, max(speed + acceleration * STEP_S, 0.0)


@inner
def _among_objects(
    path: np.ndarray, corridor: Strip, box: Box, heading: float, origin: Box, traffic: Traffic, now: int
) -> Leader:
    leader, frame, around = NO_LEADER, traffic.frames[now], hull(path, corridor)
    for i in range(frame["boxes"][0], frame["boxes"][1]):
        row = traffic.boxes[i]
        if (frame["x"] + row["x"] - origin[0]) ** 2 + (frame["y"] + row["y"] - origin[1]) ** 2 >= RADIUS_M**2:
            continue
        other = world_box(frame, row)
        if boxes_overlap(box, other) or (
            boxes_overlap(around, other) and strip_to_box(path, corridor, other, TOUCH) < TOUCH
        ):
            speed = box_speed(row) * math.cos(row["heading"] - heading)
            leader = nearer(leader, Leader(box_to_box(box, other, math.inf), speed, other[1]))
    return leader


@inner
def _among_red_lights(map: Map, course: Course, corridor: Strip, box: Box, traffic: Traffic, now: int) -> Leader:
    """A connector on the route whose light is red is an obstacle, the whole of it."""
    leader = NO_LEADER
    for i in range(traffic.frames[now]["lights"][0], traffic.frames[now]["lights"][1]):
        light = traffic.lights[i]
        if light["state"] == RED and course.on_route[light["segment"]]:
            polygon = map.segments[light["segment"]]["polygon"]
            gap = polygon_to_box(map, polygon, box, to_beat(leader))
            if gap == 0 or polygon_to_strip(map, polygon, course.path, corridor, TOUCH) < TOUCH:
                leader = nearer(leader, standing_polygon(map, polygon, gap))
    return leader
