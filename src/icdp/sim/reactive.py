"""nuPlan's reactive traffic: vehicles follow their lanes under IDM, while pedestrians and objects replay the log.

With a cast it is interPlan's: vehicles also heed where the ego is heading, and pedestrians wait for it.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numba.typed import List

from icdp.scene.geometry import Box, advanced, boxes_overlap, make_box
from icdp.scene.kernels import inner, kernel, typed_list
from icdp.scene.log import HEADING
from icdp.scene.map import Map, centre_line
from icdp.scene.map_index import contains
from icdp.scene.scenario import PAST, Scenario
from icdp.scene.staging import NO_CAST, Cast
from icdp.scene.traffic import RED, Traffic, world_box
from icdp.scene.vehicle import Vehicle
from icdp.sim.agents import (
    ROUTE_MEMORY,
    aligned_segment,
    create_agents,
    extend_path,
    is_replayed,
    load_box,
    needs_path,
    shows,
    store_box,
)
from icdp.sim.ego import ego_box, ego_speed, full_states
from icdp.sim.idm import HEADWAY_S, NO_LEADER, Leader, Style, idm_acceleration, nearer, standing_polygon, to_beat
from icdp.sim.paths import ARC, arc_ahead, extended, pose_at
from icdp.sim.replay import Replay, add_box, copy_box, open_frame
from icdp.sim.strips import (
    TOUCH,
    Strip,
    box_to_box,
    hull,
    make_strip,
    polygon_to_box,
    polygon_to_strip,
    strip_to_box,
    strip_to_strip,
    y_range,
)
from icdp.sim.walkers import move_walkers

STYLE = Style(acceleration=1.0, braking=2.0, exponent=4)
RADIUS_M = 100.0  # an agent farther from the ego is gone for good
EGO_SWEEP_S = 3.0
OPEN_ROAD = Leader(1e6, 0.0, 0.0)

Fleet = tuple[Map, Vehicle, Cast, np.ndarray, list[np.ndarray]]
"""A scenario's map, its ego's size, its cast, its AGENT rows and the path of each."""


class Ego(NamedTuple):
    """As the agents see it."""

    box: Box
    heading: float
    speed: float
    segment: int  # −1 off the lanes, and without a cast


class Reactive(Replay):
    def __init__(self, scenarios: Sequence[Scenario]) -> None:
        scenarios = [_with_own_traffic(scenario) for scenario in scenarios]
        super().__init__(scenarios, [int(np.ptp(scenario.traffic.frames["boxes"][PAST])) for scenario in scenarios])
        settings = typed_list((scenario.map, scenario.vehicle, _own_cast(scenario)) for scenario in scenarios)
        starts = full_states(np.stack([scenario.expert[0] for scenario in scenarios]))
        self.fleets = _create_fleets(settings, self.logged_list, starts)

    def reveal(self, row: int, ego: np.ndarray, active: np.ndarray) -> None:
        if row < PAST:
            super().reveal(row, ego, active)
        else:
            _react(self.fleets, self.logged_list, self.seen_list, row, ego, active)


def _with_own_traffic(scenario: Scenario) -> Scenario:
    """Staged pedestrians are moved in place."""
    return replace(scenario, traffic=Traffic(*map(np.copy, scenario.traffic))) if scenario.staging else scenario


def _own_cast(scenario: Scenario) -> Cast:
    cast = scenario.staging.cast if scenario.staging else NO_CAST
    return cast._replace(parts=cast.parts.copy())


@kernel
def _create_fleets(settings: list[tuple[Map, Vehicle, Cast]], logged: list[Traffic], ego: np.ndarray) -> list[Fleet]:
    """All at once, since Numba is slow to find the type of a tuple that holds a list when Python passes one."""
    fleets = List()
    for b in range(len(ego)):
        map, vehicle, cast = settings[b]
        agents, paths = create_agents(map, vehicle, cast, ego[b], logged[b], PAST), List()
        for agent in agents:
            paths.append(extended(np.empty((0, 5)), centre_line(map, agent["route"][-1]), True))
            if not agent["stopped"]:
                agent["pose"][0], agent["pose"][1], agent["pose"][2] = pose_at(paths[-1], agent["arc"])
        fleets.append((map, vehicle, cast, agents, paths))
    return fleets


@kernel
def _react(
    fleets: list[Fleet], logged: list[Traffic], seen: list[Traffic], row: int, ego: np.ndarray, active: np.ndarray
) -> None:
    for b in range(len(active)):
        if active[b]:
            map, vehicle, cast, agents, paths = fleets[b]
            state = ego[b, max(row - 1, PAST)]  # traffic sees the new lights and pedestrians, but the ego a step ago
            box, segment = ego_box(state, vehicle), -1
            if len(cast.parts):
                segment = aligned_segment(map, box[0], box[1], state[HEADING])
                move_walkers(map, cast, logged[b], row, box, segment)
            if row > PAST:
                _step(map, cast, agents, paths, logged[b], row, Ego(box, state[HEADING], ego_speed(state), segment))
            _show(agents, logged[b], seen[b], row, ego[b, row])


@inner
def _show(agents: np.ndarray, logged: Traffic, seen: Traffic, row: int, state: np.ndarray) -> None:
    open_frame(logged, seen, row, state)
    for a in range(len(agents)):
        agent, heading = agents[a], agents[a]["pose"][2]
        if agent["live"]:
            box = seen.boxes[add_box(logged, seen, row, agent["source"], agent["pose"][0], agent["pose"][1])]
            box["heading"] = heading
            box["vx"], box["vy"] = agent["speed"] * math.cos(heading), agent["speed"] * math.sin(heading)
    for i in range(logged.frames[row]["boxes"][0], logged.frames[row]["boxes"][1]):
        if is_replayed(logged.kinds[logged.boxes[i]["track"]]):
            copy_box(logged, seen, row, i)


@kernel
def _step(
    map: Map, cast: Cast, agents: np.ndarray, paths: list[np.ndarray], logged: Traffic, row: int, ego: Ego
) -> None:
    """Move the agents in turn. Each sees those before it where they now are."""
    frame = logged.frames[row]
    seconds = frame["time_us"] * 1e-6 - logged.frames[row - 1]["time_us"] * 1e-6  # rounded as in nuPlan
    boxes = np.empty((1 + frame["boxes"][1] - frame["boxes"][0], 6))
    boxes = boxes[: _plain_obstacles(ego.box, logged, row, boxes)]
    lasting = len(cast.parts) > 0 and not cast.quirks  # then agents leave at the map's edge, and nowhere else
    for agent in agents:
        distance = (agent["pose"][0] - ego.box[0]) ** 2 + (agent["pose"][1] - ego.box[1]) ** 2
        agent["live"] &= lasting or distance <= RADIUS_M**2
    for a in range(len(agents)):
        agent = agents[a]
        if not agent["live"] or agent["stopped"]:
            continue
        path = paths[a]
        if needs_path(agent, path):
            path = paths[a] = extend_path(map, logged, row, agent, path)
        ahead = make_strip(path, arc_ahead(path, agent["arc"]), path[-1, ARC], agent["width"], 0.0)
        own, around = _sweep(agent, path), hull(path, ahead)
        leader = _among_boxes(agent, path, own, ahead, around, boxes, ego)
        leader = _among_stop_lines(map, logged, row, agent, path, own, ahead, leader)
        for other in range(len(agents)):
            if other != a and _may_lead(agents[other], around):
                leader = _against_agent(agent, path, own, ahead, agents[other], paths[other], leader)
        if len(cast.parts):
            lets_in = cast.lets_in[row - PAST, logged.boxes[agent["source"]]["track"]]
            leader = _against_ego_sweep(map, agent, path, own, ahead, ego, lets_in, leader)
        last = map.segments[agent["route"][-1]]
        if lasting and last["successors"][0] == last["successors"][1]:
            leader, agent["live"] = nearer(leader, OPEN_ROAD), agent["arc"] < path[-1, ARC]
        _advance(agent, path, leader, last["speed_limit"], seconds)


@inner
def _plain_obstacles(ego: Box, logged: Traffic, row: int, out: np.ndarray) -> int:
    """Write the ego's box and then the replayed ones, and count them."""
    count, frame = 1, logged.frames[row]
    store_box(out[0], ego)
    for i in range(frame["boxes"][0], frame["boxes"][1]):
        if is_replayed(logged.kinds[logged.boxes[i]["track"]]):
            store_box(out[count], world_box(frame, logged.boxes[i]))
            count += 1
    return count


@inner
def _sweep(agent: np.void, path: np.ndarray) -> Strip:
    return make_strip(path, agent["sweep"][0], agent["sweep"][1], agent["width"], 0.0)


@inner
def _gap_to_box(agent: np.void, path: np.ndarray, own: Strip, box: Box, limit: float) -> float:
    return strip_to_box(path, own, box, box_to_box(load_box(agent["box"]), box, limit))


@inner
def _among_boxes(
    agent: np.void, path: np.ndarray, own: Strip, ahead: Strip, around: Box, boxes: np.ndarray, ego: Ego
) -> Leader:
    """All but the ego, which is first, count as standing: walking pedestrians too."""
    leader = NO_LEADER
    for i in range(len(boxes)):
        box = load_box(boxes[i])
        if boxes_overlap(around, box) and strip_to_box(path, ahead, box, TOUCH) < TOUCH:
            speed = 0.0 if i else _ego_speed_along(agent, ego)
            leader = nearer(leader, Leader(_gap_to_box(agent, path, own, box, to_beat(leader)), speed, box[1]))
    return leader


@inner
def _ego_speed_along(agent: np.void, ego: Ego) -> float:
    return 0.0 if agent["wary"] else ego.speed * math.cos(ego.heading - agent["pose"][2])


@inner
def _against_ego_sweep(
    map: Map, agent: np.void, path: np.ndarray, own: Strip, ahead: Strip, ego: Ego, lets_in: bool, leader: Leader
) -> Leader:
    """The sweep is the ego's box drawn straight on at its speed, and by half its width at each end."""
    reach = 0.5 * EGO_SWEEP_S * ego.speed
    x, y, cos, sin, half_length, half_width = advanced(ego.box, reach)
    sweep = x, y, cos, sin, half_length + reach + half_width, half_width
    if strip_to_box(path, ahead, sweep, TOUCH) >= TOUCH or not _heeds(map, agent, ego, sweep, lets_in):
        return leader
    return nearer(
        leader, Leader(_gap_to_box(agent, path, own, sweep, to_beat(leader)), _ego_speed_along(agent, ego), y)
    )


@inner
def _heeds(map: Map, agent: np.void, ego: Ego, sweep: Box, lets_in: bool) -> bool:
    """All give way to an ego from another road. Only some do to one that cuts in from the next lane."""
    box, lane = load_box(agent["box"]), agent["route"][-1]
    for segment in agent["route"]:
        if segment >= 0 and contains(map, map.segments[segment]["polygon"], box[0], box[1]):
            lane = segment
            break
    if contains(map, map.segments[lane]["polygon"], ego.box[0], ego.box[1]):
        return False
    if ego.segment >= 0 and map.segments[ego.segment]["block"] == map.segments[lane]["block"]:
        return lets_in and (ego.box[0] - box[0]) * box[2] + (ego.box[1] - box[1]) * box[3] >= 0
    return not boxes_overlap(sweep, box)


@inner
def _among_stop_lines(
    map: Map, logged: Traffic, row: int, agent: np.void, path: np.ndarray, own: Strip, ahead: Strip, leader: Leader
) -> Leader:
    for i in range(ROUTE_MEMORY):
        segment = agent["route"][i]
        span = map.segments[segment]["stop_lines"]
        if segment < 0 or span[0] == span[1] or not shows(logged, row, segment, RED):
            continue
        for polygon in map.links[span[0] : span[1]]:
            if polygon_to_strip(map, polygon, path, ahead, TOUCH) < TOUCH:
                gap = polygon_to_box(map, polygon, load_box(agent["box"]), to_beat(leader))
                leader = nearer(leader, standing_polygon(map, polygon, polygon_to_strip(map, polygon, path, own, gap)))
    return leader


@inner
def _may_lead(other: np.void, around: Box) -> bool:
    return other["live"] and (
        boxes_overlap(around, load_box(other["hull"])) or boxes_overlap(around, load_box(other["box"]))
    )


@inner
def _against_agent(
    agent: np.void, path: np.ndarray, own: Strip, ahead: Strip, other: np.void, other_path: np.ndarray, leader: Leader
) -> Leader:
    """The gap is between both agents' sweeps, so the headway counts twice and a crossing agent can lead."""
    box, sweep = load_box(other["box"]), _sweep(other, other_path)
    if strip_to_strip(path, ahead, other_path, sweep, strip_to_box(path, ahead, box, TOUCH)) >= TOUCH:
        return leader
    gap = _gap_to_box(agent, path, own, box, to_beat(leader))
    gap = strip_to_box(other_path, sweep, load_box(agent["box"]), strip_to_strip(path, own, other_path, sweep, gap))
    low, high = y_range(other_path, sweep, box) if gap == 0 else (box[1], box[1])
    return nearer(leader, Leader(gap, other["speed"] * math.cos(other["pose"][2] - agent["pose"][2]), (low + high) / 2))


@inner
def _advance(agent: np.void, path: np.ndarray, leader: Leader, limit: float, seconds: float) -> None:
    """`limit` is that of the last segment of its route, wherever the agent is. With no leader, the path's end leads."""
    end, half_length = path[-1, ARC], 0.5 * agent["length"]
    gap = leader.gap if leader.gap < math.inf else end - agent["arc"] - half_length
    agent["target_speed"] = limit if limit > 0 else agent["target_speed"]
    acceleration = idm_acceleration(STYLE, agent["speed"], agent["target_speed"], gap, leader.speed)
    agent["arc"] += agent["speed"] * seconds
    agent["speed"] = max(agent["speed"] + acceleration * seconds, 0.0)
    agent["pose"][0], agent["pose"][1], agent["pose"][2] = x, y, heading = pose_at(path, agent["arc"])
    agent["sweep"][0] = arc_ahead(path, max(agent["arc"] - half_length, agent["least_arc"]))
    agent["sweep"][1] = min(agent["arc"] + half_length + HEADWAY_S * agent["speed"], end)
    store_box(agent["box"], make_box(x, y, heading, agent["length"], agent["width"]))
    store_box(agent["hull"], hull(path, _sweep(agent, path)))
