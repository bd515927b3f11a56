"""One recording, whole, in the form that every source yields and the store keeps."""

from dataclasses import dataclass, field

import numpy as np

from icdp.scene.traffic import Traffic
from icdp.scene.vehicle import Vehicle, recorded_vehicle

X, Y, HEADING, VX, VY, AX, AY, STEERING, YAW_RATE, YAW_ACCELERATION = range(10)
"""Columns of an ego state: the rear axle's pose in the world, then its motion in its own frame (x forwards).

Logs keep the first seven. The simulator starts the other three at zero, as nuPlan does.
"""

DRIVER = np.dtype(
    [
        ("vehicle", "f8", 4),  # a Vehicle's `size`
        ("frames", "i4", 2),  # [start, stop): an unbroken stretch that is fit to drive and to learn from
        ("legs", "i4", 2),  # [start, stop) in `legs`
        ("first_state", "i4"),  # the row of `states` at its first frame
        ("track", "i4"),  # its own track, which it must not see; −1 for a recording vehicle, which has none
    ]
)
"""A vehicle that can be the ego. A track with a gap is two drivers."""

LEG = np.dtype(
    [
        ("goal", "f8", 3),  # pose; NaN if there is none
        ("frames", "i4", 2),  # a driver's legs cover its frames in order
        ("logged_route", "i4", 2),  # blocks in `routes`, as the source gives them; empty if it gives none
        ("route", "i4", 2),  # the same repaired, else inferred; empty if neither could be, which bars training
        ("anchors", "?"),  # whether nuPlan's devkit lets a scenario be anchored here
    ],
    align=True,
)
"""A part of a drive with one route, such as a nuPlan scene."""

TAG = np.dtype([("driver", "i4"), ("frames", "i4", 2), ("type", "i4")])
"""A stretch of one driver's frames with a scenario type. Stretches may overlap."""

WINDOW = np.dtype(
    [
        ("token", "u8"),  # written as 16 hexadecimal digits
        ("driver", "i4"),
        ("anchor", "i4"),  # the frame whose leg gives the route and goal
        ("first", "i4"),  # the frame of iteration 0
        ("count", "i4"),  # iterations, `stride` frames apart
        ("type", "i4"),  # in `types`; −1 for "unknown"
    ],
    align=True,
)
"""Where a scenario lies in its log."""


@dataclass(frozen=True, kw_only=True)
class Log:
    name: str
    drive: str  # slices of one drive share its name, and so its role
    source: str  # the format that it came from
    map_name: str
    stride: int  # frames per 0.1 s
    traffic: Traffic
    track_names: np.ndarray  # [T] UTF-8 bytes (dtype "S")
    drivers: np.ndarray  # DRIVER
    states: np.ndarray  # [M, 7] float64 ego states: each driver's frames in turn
    legs: np.ndarray  # LEG
    routes: np.ndarray  # int32 rows of the map's blocks
    tags: np.ndarray  # TAG
    types: tuple[str, ...]  # sorted names of scenario types
    windows: np.ndarray  # WINDOW: the scenarios that a role such as `val` is scored on
    tokens: np.ndarray  # [F] uint64 names of nuPlan's frames; empty for other sources
    notes: dict[str, int] = field(default_factory=dict)  # what was skipped or repaired, in words, and how often

    def vehicle(self, driver: int) -> Vehicle:
        return recorded_vehicle(self.drivers[driver]["vehicle"])

    def driver_states(self, driver: int) -> np.ndarray:
        """[n, 7], from the driver's first frame to its last."""
        row = self.drivers[driver]
        return self.states[row["first_state"] :][: row["frames"][1] - row["frames"][0]]

    def leg_at(self, driver: int, frame: int) -> np.void:
        legs = self.legs[slice(*self.drivers[driver]["legs"])]
        return legs[max(int(np.searchsorted(legs["frames"][:, 0], frame, side="right")) - 1, 0)]
