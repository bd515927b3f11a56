"""PDM's forecast: the nearest objects keep their speed and heading, and red lights on the route stay red."""

import math
from typing import NamedTuple

import numpy as np

from icdp.scene.geometry import Box, advanced, boxes_overlap
from icdp.scene.kernels import inner, kernel
from icdp.scene.map import Map
from icdp.scene.map_index import contains
from icdp.scene.traffic import RED, STEP_S, TRAFFIC_CONE, Traffic, world_box
from icdp.sim.agents import load_box, store_box
from icdp.sim.collisions import box_speed
from icdp.sim.lanes import has
from icdp.sim.strips import edge_box

RADIUS_M = 50.0
MOST_OBJECTS = (50, 25, 10, 50)  # vehicles, pedestrians, bicycles, and all static kinds together

OBJECT = np.dtype([("box", "f8", 6), ("velocity", "f8"), ("static", "?")], align=True)
"""`velocity` is along the box's heading, and negative if it is reversing."""


class Forecast(NamedTuple):
    objects: np.ndarray  # OBJECT
    red_polygons: np.ndarray
    ignored: np.ndarray  # for the next forecast: tracks that have touched the ego, and −1 − each red segment it was in


@kernel
def forecast(map: Map, on_route: np.ndarray, ego: Box, traffic: Traffic, now: int, ignored: np.ndarray) -> Forecast:
    """`ignored` is that of the last forecast, and at first an empty array of int64."""
    frame = traffic.frames[now]
    rows = _nearest_first(ego, traffic, now)
    lights = traffic.lights[frame["lights"][0] : frame["lights"][1]]
    objects, polygons = np.empty(len(rows), OBJECT), np.empty(len(lights), np.int64)
    dropped, counts = np.empty(len(rows) + len(lights), np.int64), np.zeros(len(MOST_OBJECTS), np.int64)
    size = reds = drops = 0
    for i in rows:
        row = traffic.boxes[i]
        group, box = min(traffic.kinds[row["track"]], TRAFFIC_CONE), world_box(frame, row)
        if has(ignored, row["track"]) or counts[group] == MOST_OBJECTS[group]:
            continue
        counts[group] += 1
        if boxes_overlap(ego, box):
            dropped[drops], drops = row["track"], drops + 1
            continue
        store_box(objects[size]["box"], box)
        objects[size]["velocity"] = math.copysign(box_speed(row), row["vx"] * box[2] + row["vy"] * box[3])
        objects[size]["static"], size = group == TRAFFIC_CONE, size + 1
    for light in lights:
        segment = light["segment"]
        if light["state"] != RED or not on_route[segment] or has(ignored, -1 - segment):
            continue
        if _holds(map, map.segments[segment]["polygon"], ego):
            dropped[drops], drops = -1 - segment, drops + 1
        else:
            polygons[reds], reds = map.segments[segment]["polygon"], reds + 1
    return Forecast(objects[:size], polygons[:reds], np.concatenate((ignored, dropped[:drops])))


@kernel
def _nearest_first(ego: Box, traffic: Traffic, now: int) -> np.ndarray:
    """The rows of a frame's boxes within RADIUS_M."""
    frame, size = traffic.frames[now], 0
    rows = np.empty(frame["boxes"][1] - frame["boxes"][0], np.int64)
    distances = np.empty(len(rows))
    for i in range(frame["boxes"][0], frame["boxes"][1]):
        squared = (frame["x"] + traffic.boxes[i]["x"] - ego[0]) ** 2 + (
            frame["y"] + traffic.boxes[i]["y"] - ego[1]
        ) ** 2
        if squared <= RADIUS_M**2:
            place, size = size, size + 1
            while place and distances[place - 1] > squared:
                rows[place], distances[place], place = rows[place - 1], distances[place - 1], place - 1
            rows[place], distances[place] = i, squared
    return rows[:size]


@inner
def _holds(map: Map, polygon: int, box: Box) -> bool:
    inside = contains(map, polygon, box[0], box[1])
    for edge in range(map.polygons[polygon]["edges"][0], map.polygons[polygon]["edges"][1]):
        inside = inside and not boxes_overlap(edge_box(map, edge), box)
    return inside


@inner
def box_at(other: np.void, step: int) -> Box:
    """An OBJECT's box some steps on. It moves every second step only."""
    return advanced(load_box(other["box"]), other["velocity"] * (step - step % 2) * STEP_S)
