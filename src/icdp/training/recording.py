"""Logs and moments in them, as kernels take them."""

from typing import NamedTuple

import numpy as np

from icdp.scene.log import Log
from icdp.scene.traffic import Traffic

SURVEYED_SOURCES = ("nuplan", "argoverse")  # their maps draw the drivable area; for others it is made from lanes


class Recording(NamedTuple):
    """The arrays of a `Log` that training reads."""

    traffic: Traffic
    drivers: np.ndarray
    states: np.ndarray
    legs: np.ndarray
    routes: np.ndarray
    stride: int
    surveyed: bool


def recording_of(log: Log) -> Recording:
    surveyed = log.source.lower().startswith(SURVEYED_SOURCES)
    return Recording(log.traffic, log.drivers, log.states, log.legs, log.routes, log.stride, surveyed)


MOMENT = np.dtype([("log", "i4"), ("map", "i4"), ("driver", "i4"), ("leg", "i4"), ("frame", "i4"), ("type", "i4")])
"""Where a transition starts. `log`, `map` and `type` count within a corpus; the rest count within the log."""
