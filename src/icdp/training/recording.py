"""Logs and moments in them, as kernels take them."""

import math
from typing import NamedTuple

import numpy as np
from numba import int64

from icdp.scene.kernels import inner
from icdp.scene.log import Log
from icdp.scene.traffic import Traffic
from icdp.scene.vehicle import Vehicle, recorded_vehicle
from icdp.store.map_facts import map_facts


class Recording(NamedTuple):
    """The arrays of a `Log` that training reads."""

    traffic: Traffic
    drivers: np.ndarray
    states: np.ndarray
    legs: np.ndarray
    routes: np.ndarray
    stride: int
    surveyed: bool
    top_speed: float


def recording_of(log: Log, vehicle: Vehicle | None = None) -> Recording:
    """`vehicle` takes the place of each that was driven, with its rear axle where that one's was."""
    drivers = log.drivers.copy()
    if vehicle:
        drivers["vehicle"] = vehicle.size
    driven = [vehicle] if vehicle else map(recorded_vehicle, drivers["vehicle"].tolist())
    top_speed = max((each.top_speed for each in driven), default=math.inf)
    surveyed = map_facts(log.source).surveyed
    return Recording(log.traffic, drivers, log.states, log.legs, log.routes, log.stride, surveyed, top_speed)


@inner
def state_row(driver: np.void, frame: int) -> int:
    """Where a driver's state at a frame is in `states`."""
    return int64(driver["first_state"] + frame - driver["frames"][0])


MOMENT = np.dtype([("log", "i4"), ("map", "i4"), ("driver", "i4"), ("leg", "i4"), ("frame", "i4"), ("type", "i4")])
"""Where a transition starts. `log`, `map` and `type` count within a corpus; the rest count within the log."""
