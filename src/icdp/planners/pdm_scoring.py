"""PDM's choice among candidate plans: track each with nuPlan's controller, and score the drive against the forecast.

Nothing here depends on where the candidates came from, or on their number or length.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from icdp.planners.pdm_forecast import RADIUS_M, box_at
from icdp.scene.geometry import Box, advanced, boxes_overlap, corner
from icdp.scene.kernels import inner, kernel
from icdp.scene.map import CARPARK, CONNECTOR, LANE, Map
from icdp.scene.map_index import contains, next_containing
from icdp.scene.traffic import STEP_S
from icdp.scene.vehicle import Vehicle
from icdp.sim.collisions import TTC_STOPPED_SPEED, collision_kind, is_at_fault, is_threat
from icdp.sim.comfort import Filters, comfort_filters, comfort_signals, first_breach
from icdp.sim.controller import HORIZON, command, move
from icdp.sim.ego import STATE_SIZE, ego_box, ego_speed
from icdp.sim.paths import arc_nearest
from icdp.sim.profiles import factorise, fit_curvatures, fit_speeds, penalise
from icdp.sim.road import direction_score
from icdp.sim.strips import TOUCH, polygon_to_box

PROGRESS_WEIGHT, TTC_WEIGHT, COMFORT_WEIGHT = 5.0, 5.0, 2.0
LEAST_PROGRESS_M = 0.1
LOOK_AHEAD_STEPS = 9  # the ego is pushed straight on by 0, 3, 6 and 9 steps
ROAD_KINDS = (LANE, CONNECTOR, CARPARK)
NEVER = 1 << 30


class Verdicts(NamedTuple):
    scores: np.ndarray  # [K] in 0..1, against the best progress among the K
    crash_steps: np.ndarray  # [K] the first collision at fault, or NEVER


@cache
def speed_factors(steps: int) -> np.ndarray:
    """PDM's speed fit. Its code penalises acceleration where nuPlan's penalises jerk, in all but the last row."""
    bands = np.zeros((steps, 3))
    for i in range(steps - 2):
        penalise(bands, i, *((1.0, -1.0, 0.0) if i < steps - 3 else (1.0, -2.0, 1.0)))
    factorise(bands)
    return bands


@kernel
def roll_out(state: np.ndarray, plans: np.ndarray, vehicle: Vehicle, factors: np.ndarray) -> np.ndarray:
    """States [K, T, 10] from tracking plans [K, T, 3] to their end. `factors` [T − 1, 3] are a speed fit's."""
    steps = plans.shape[1] - 1
    states, speeds, pivots = np.empty((len(plans), steps + 1, STATE_SIZE)), np.empty(steps), np.empty(steps)
    curvatures = np.empty(steps + HORIZON)
    for k in range(len(plans)):
        fit_speeds(plans[k], factors, speeds)
        fit_curvatures(plans[k], speeds, curvatures, pivots)
        curvatures[steps:] = curvatures[steps - 1]
        for column in range(STATE_SIZE):
            states[k, 0, column] = state[column]
        for t in range(steps):
            pose, speed = (plans[k, t, 0], plans[k, t, 1], plans[k, t, 2]), speeds[min(t + HORIZON, steps - 1)]
            commands = command(states[k, t], pose, speed, curvatures[t : t + HORIZON], vehicle.wheelbase)
            move(states[k, t], commands, STEP_S, vehicle, states[k, t + 1])
    return states


def judge(
    map: Map, vehicle: Vehicle, on_route: np.ndarray, centre_path: np.ndarray, objects: np.ndarray, states: np.ndarray
) -> Verdicts:
    """Score drives [K, T, 10] from one state among a forecast's objects. Progress is measured along `centre_path`."""
    size = states.shape[1]
    return _judge(map, vehicle, on_route, centre_path, objects, states, comfort_filters(size, size, size))


@kernel
def _judge(
    map: Map,
    vehicle: Vehicle,
    on_route: np.ndarray,
    centre_path: np.ndarray,
    objects: np.ndarray,
    states: np.ndarray,
    filters: Filters,
) -> Verdicts:
    count, origin = len(states), ego_box(states[0, 0], vehicle)
    view, start = (origin[0], origin[1], 1.0, 0.0, RADIUS_M, RADIUS_M), arc_nearest(centre_path, origin[0], origin[1])
    gates, progress, scores = np.empty(count), np.zeros(count), np.zeros(count)
    crash_steps, excused = np.empty(count, np.int64), np.empty((2, len(objects)), np.bool_)
    for k in range(count):
        gates[k], crash_steps[k], close_step = meet_objects(map, vehicle, view, objects, states[k], excused)
        gates[k] *= _road_gate(map, vehicle, view, on_route, states[k]) if gates[k] else 0.0
        if gates[k]:
            end = ego_box(states[k, -1], vehicle)
            progress[k] = gates[k] * max(arc_nearest(centre_path, end[0], end[1]) - start, 0.0)
            comfortable = is_comfortable(comfort_signals(states[k], STEP_S, 0.0, filters))
            scores[k] = TTC_WEIGHT * (close_step == NEVER) + COMFORT_WEIGHT * comfortable
    best = progress.max()
    for k in range(count):
        total = scores[k] + PROGRESS_WEIGHT * (progress[k] / best if best > LEAST_PROGRESS_M else 1.0)
        scores[k] = gates[k] * total / (PROGRESS_WEIGHT + TTC_WEIGHT + COMFORT_WEIGHT)
    return Verdicts(scores, crash_steps)


@inner
def is_comfortable(signals: np.ndarray) -> bool:
    comfortable = True
    for signal in range(len(signals)):
        comfortable &= first_breach(signals, signal) < 0
    return comfortable


@inner
def meet_objects(
    map: Map, vehicle: Vehicle, view: Box, objects: np.ndarray, states: np.ndarray, excused: np.ndarray
) -> tuple[float, int, int]:
    """The collision gate, and the steps of the first collision at fault and the first time to collision too short.

    An object that is once excused from either test, in `excused` [2, objects], stays so.
    """
    gate, crash_step, close_step, safe = 1.0, NEVER, NEVER, True
    excused[:] = False
    for t in range(len(states)):
        state, box, speed = states[t], ego_box(states[t], vehicle), ego_speed(states[t])
        for i in range(len(objects)):
            other, other_speed = box_at(objects[i], t), abs(objects[i]["velocity"])
            reach = (speed + other_speed) * (LOOK_AHEAD_STEPS + 1) * STEP_S + box[4] + box[5] + other[4] + other[5]
            if (other[0] - box[0]) ** 2 + (other[1] - box[1]) ** 2 > reach * reach:
                continue
            if not excused[0, i] and boxes_overlap(box, other):
                excused[0, i] = not is_at_fault(
                    collision_kind(state, box, other, other_speed), _in_lane(map, view, box)
                )
                if not excused[0, i]:
                    gate, crash_step = min(gate, 0.5 * objects[i]["static"]), min(crash_step, t)
            for ahead in range(0, LOOK_AHEAD_STEPS + 1 if safe and speed >= TTC_STOPPED_SPEED else 0, 3):
                other = box_at(objects[i], t + ahead)
                if safe and not excused[1, i] and boxes_overlap(advanced(box, speed * ahead * STEP_S), other):
                    excused[1, i] = safe = not is_threat(map, state, box, other, _in_lane(map, view, box))
                    close_step = NEVER if safe else t
        if not gate:
            break
    return gate, crash_step, close_step


@inner
def _next_road(map: Map, view: Box, kind: int, x: float, y: float, least: int) -> int:
    """As `next_containing`. PDM knows only the blocks and car parks that reach into the square `view`."""
    polygon = next_containing(map, kind, x, y, least)
    while polygon >= 0 and max(abs(x - view[0]), abs(y - view[1])) > RADIUS_M:
        owner = map.polygons[polygon]["owner"]
        parent = polygon if kind == CARPARK else map.blocks[map.segments[owner]["block"]]["polygon"]
        if polygon_to_box(map, parent, view, TOUCH) < TOUCH:
            break
        polygon = next_containing(map, kind, x, y, polygon + 1)
    return polygon


@inner
def _in_lane(map: Map, view: Box, box: Box) -> bool:
    """Whether one lane, connector or car park holds all four corners."""
    x, y = corner(box, 0)
    for kind in ROAD_KINDS:
        polygon = _next_road(map, view, kind, x, y, 0)
        while polygon >= 0:
            holds = True
            for i in range(1, 4):
                other_x, other_y = corner(box, i)
                holds = holds and contains(map, polygon, other_x, other_y)
            if holds:
                return True
            polygon = _next_road(map, view, kind, x, y, polygon + 1)
    return False


@inner
def _road_gate(map: Map, vehicle: Vehicle, view: Box, on_route: np.ndarray, states: np.ndarray) -> float:
    """0 if a corner leaves the road; else the score for the longest run with the centre off the route."""
    run = longest = 0.0
    last = ego_box(states[0], vehicle)
    for t in range(len(states)):
        box = ego_box(states[t], vehicle)
        for i in range(4):
            x, y = corner(box, i)
            on_road = False
            for kind in ROAD_KINDS:
                on_road = on_road or _next_road(map, view, kind, x, y, 0) >= 0
            if not on_road:
                return 0.0
        run = (
            0.0
            if _on_route(map, view, on_route, box[0], box[1])
            else run + math.hypot(box[0] - last[0], box[1] - last[1])
        )
        longest, last = max(longest, run), box
    return direction_score(longest)


@inner
def _on_route(map: Map, view: Box, on_route: np.ndarray, x: float, y: float) -> bool:
    for kind in range(LANE, CONNECTOR + 1):
        polygon = _next_road(map, view, kind, x, y, 0)
        while polygon >= 0:
            if on_route[map.polygons[polygon]["owner"]]:
                return True
            polygon = _next_road(map, view, kind, x, y, polygon + 1)
    return False
