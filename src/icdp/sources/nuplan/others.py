"""A nuPlan log with its other vehicles as the ego.

This is a second log of the same drive, at 10 Hz, so the first stays exactly what the devkit reads.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from icdp.scene.log import Log
from icdp.scene.map import Map
from icdp.scene.traffic import VEHICLE
from icdp.scene.vehicle import PACIFICA
from icdp.sources.drivers import EXCLUDE, Tag, build_log
from icdp.sources.nuplan.log import read_log
from icdp.sources.thinning import thinned
from icdp.sources.tracks import Tracks

SUFFIX = ".others"


def read_others(path: Path, map: Map) -> Log:
    log = thinned(read_log(path, map))
    # The recording vehicle is one more car to the others. Its own drive is in the first log.
    recorder = Tag(0, len(log.states), EXCLUDE, track=len(log.traffic.kinds))
    others = build_log(
        _tracks(log), map, name=log.name + SUFFIX, source="nuplan-others", map_name=log.map_name, tags=[recorder]
    )
    return replace(others, drive=log.drive)


def _tracks(log: Log) -> Tracks:
    """The log's objects, and the recording vehicle as a last track."""
    frames, boxes, lights, kinds = log.traffic
    numbers = np.arange(len(frames))
    frame, lit_frame = (np.repeat(numbers, np.diff(frames[rows])[:, 0]) for rows in ("boxes", "lights"))
    centres = (frames[axis][frame] + boxes[axis] for axis in "xy")
    state = np.column_stack([*centres, *(boxes[name] for name in ("heading", "length", "width", "vx", "vy"))])
    return Tracks(
        time_us=frames["time_us"].copy(),
        names=np.append(log.track_names.astype(str), "ego"),
        kinds=np.append(kinds, VEHICLE),
        frame=np.append(frame, numbers),
        track=np.append(boxes["track"], np.full(len(frames), len(kinds))),
        state=np.vstack([state, _recorder_boxes(log.states)]),
        lights=np.column_stack([lit_frame, lights["segment"], lights["state"]]),
    )


def _recorder_boxes(states: np.ndarray) -> np.ndarray:
    x, y, heading, forwards, leftwards = states[:, :5].T
    cos, sin = np.cos(heading), np.sin(heading)
    centre = x + PACIFICA.axle_to_centre * cos, y + PACIFICA.axle_to_centre * sin
    velocity = forwards * cos - leftwards * sin, forwards * sin + leftwards * cos
    return np.column_stack(np.broadcast_arrays(*centre, heading, PACIFICA.length, PACIFICA.width, *velocity))
