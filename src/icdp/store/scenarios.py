"""Cutting a scenario out of a stored log."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from icdp.scene.kernels import kernel
from icdp.scene.log import Log
from icdp.scene.map import Map
from icdp.scene.route import has_gap, repair_route
from icdp.scene.scenario import PAST, Scenario
from icdp.scene.traffic import BOX, FRAME, LIGHT, STEP_US, Traffic
from icdp.scene.vehicle import Vehicle
from icdp.store.map_facts import map_facts
from icdp.store.reader import Store

UNKNOWN_TYPE = "unknown"


class Choice(NamedTuple):
    """A scenario's name and place. The last four fields are those of a WINDOW."""

    log: str
    token: str
    type: str
    driver: int
    anchor: int
    first: int
    iterations: int


def scan(store: Store, names: Iterable[str]) -> Iterator[Log]:
    """Logs in turn, in bounded memory however many there are."""
    for count, name in enumerate(names):
        if count % 256 == 0:
            store.release()
        yield store.log(name)


def listed_scenarios(log: Log) -> list[Choice]:
    """The scenarios that ingest chose for the log."""
    types = (*log.types, UNKNOWN_TYPE)
    return [Choice(log.name, f"{token:016x}", types[kind], *place) for token, *place, kind in log.windows.tolist()]


def load_scenario(store: Store, choice: Choice, vehicle: Vehicle | None = None) -> Scenario:
    """`vehicle` takes the place of the one that was driven, with its rear axle where that one's was."""
    return cut_scenario(store.log(choice.log), store.map(store.logs[choice.log].map_name), choice, vehicle)


def cut_scenario(log: Log, map: Map, choice: Choice, vehicle: Vehicle | None = None) -> Scenario:
    driver, states = log.drivers[choice.driver], log.driver_states(choice.driver)
    start, stop = driver["frames"].tolist()
    rows = choice.first + log.stride * np.arange(-PAST, choice.iterations)
    traffic, tracks = _cut_traffic(log.traffic, rows, int(driver["track"]))
    human = states[np.maximum(rows - start, (choice.first - start) % log.stride)]
    leg = log.leg_at(choice.driver, choice.anchor)
    logged_route = log.routes[slice(*leg["logged_route"])]
    route, route_fault = _route(map, logged_route, log.routes[slice(*leg["route"])], human[PAST, :3])
    return Scenario(
        token=choice.token,
        log=log.name,
        type=choice.type,
        map=map,
        vehicle=vehicle or log.vehicle(choice.driver),
        traffic=traffic,
        track_names=log.track_names[tracks],
        human=human,
        logged_time_us=log.traffic.frames["time_us"][choice.first : stop],
        logged_poses=states[choice.first - start :, :3],
        stride=log.stride,
        route=route,
        route_fault=route_fault,
        logged_route=logged_route,
        goal=leg["goal"].copy(),
        exits=_exits(map, route) if map_facts(log.source).patch else np.empty((0, 3)),
    )


def _exits(map: Map, route: np.ndarray) -> np.ndarray:
    """[n, 3] the last pose of each of the route's last lanes, if nothing follows them."""
    last = map.blocks[route[-1]] if len(route) else None
    if last is None or last["successors"][0] < last["successors"][1]:
        return np.empty((0, 3))
    lines = map.segments["line"][map.links[slice(*last["segments"])]]
    return map.lines[lines[:, 1] - 1][:, [0, 1, 3]]


def _route(map: Map, logged: np.ndarray, inferred: np.ndarray, pose: np.ndarray) -> tuple[np.ndarray, str]:
    route, fault = repair_route(map, logged, pose) if len(logged) else logged, ""
    if not len(route):
        route = repair_route(map, inferred, pose)
        fault = "the logged route is out of the ego's reach, so the way driven stands in" if len(logged) else ""
    if not len(route):
        fault = "no route starts at the ego"
    elif has_gap(map, route):
        fault = "the route has a gap that no lane joins"
    return route, fault


@kernel
def _cut_traffic(traffic: Traffic, rows: np.ndarray, own_track: int) -> tuple[Traffic, np.ndarray]:
    """Some frames, without one track and with the others renumbered; also each new track's old number.

    Negative rows, which lie before the log, become empty frames.
    """
    blank = (rows < 0).sum()
    box_count, light_count = 0, 0
    for row in rows[blank:]:
        box_count += traffic.frames[row]["boxes"][1] - traffic.frames[row]["boxes"][0]
        light_count += traffic.frames[row]["lights"][1] - traffic.frames[row]["lights"][0]
    frames, boxes, lights = np.zeros(len(rows), FRAME), np.empty(box_count, BOX), np.empty(light_count, LIGHT)
    numbers = np.full(len(traffic.kinds), -1, np.int32)
    tracks, kinds = np.empty(len(numbers), np.int32), np.empty(len(numbers), np.uint8)

    box_count, light_count, track_count = 0, 0, 0
    for i in range(blank):
        frames[i]["time_us"] = traffic.frames[rows[blank]]["time_us"] - (blank - i) * STEP_US
    for i in range(blank, len(rows)):
        source = traffic.frames[rows[i]]
        frames[i] = source
        frames[i]["boxes"][0], frames[i]["lights"][0] = box_count, light_count
        for j in range(source["boxes"][0], source["boxes"][1]):
            track = traffic.boxes[j]["track"]
            if track == own_track:
                continue
            if numbers[track] < 0:
                numbers[track], tracks[track_count], kinds[track_count] = track_count, track, traffic.kinds[track]
                track_count += 1
            boxes[box_count] = traffic.boxes[j]
            boxes[box_count]["track"] = numbers[track]
            box_count += 1
        for j in range(source["lights"][0], source["lights"][1]):
            lights[light_count] = traffic.lights[j]
            light_count += 1
        frames[i]["boxes"][1], frames[i]["lights"][1] = box_count, light_count
    return Traffic(frames, boxes[:box_count], lights, kinds[:track_count]), tracks[:track_count]
