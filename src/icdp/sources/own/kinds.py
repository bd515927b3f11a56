"""Tracks of a catch-all type that travel.

As in nuPlan, a generic object is static: planners see no velocity for it, and hitting it costs only half the score.
"""

from dataclasses import replace

import numpy as np

from icdp.scene.traffic import BICYCLE, GENERIC_OBJECT, PEDESTRIAN, VEHICLE
from icdp.sources.own.clock import LONGEST_PERIOD_US
from icdp.sources.own.rows import Rows
from icdp.sources.tracks import POSITION, SIZE

TRAVELLING = "tracks of a static or unknown type that travel, typed by their size instead"
LEAST_TRAVEL_M = 5.0
SHORTEST_VEHICLE_M, SHORTEST_BICYCLE_M = 2.5, 1.2


def with_travellers_typed(rows: Rows) -> tuple[Rows, dict[str, int]]:
    kinds, bounds = rows.kinds.copy(), np.searchsorted(rows.track, np.arange(len(rows.kinds) + 1))
    for track in np.flatnonzero((kinds == GENERIC_OBJECT) & (np.diff(bounds) > 3)):
        own = slice(bounds[track], bounds[track + 1])
        if _travels(rows.state[own], rows.time_us[own]):
            size = np.median(rows.state[own, SIZE].max(axis=1))
            kinds[track] = (
                VEHICLE if size >= SHORTEST_VEHICLE_M else BICYCLE if size >= SHORTEST_BICYCLE_M else PEDESTRIAN
            )
    return replace(rows, kinds=kinds), {TRAVELLING: int((kinds != rows.kinds).sum())}


def _travels(state: np.ndarray, time_us: np.ndarray) -> bool:
    """A standing box's centre wanders by up to its length as more of it is seen, and jitter or a mix-up is a jump."""
    extent = np.hypot(*np.ptp(state[:, POSITION], axis=0))
    if extent < max(LEAST_TRAVEL_M, state[:, SIZE].max()):
        return False
    steps = np.hypot(*np.diff(state[:, POSITION], axis=0).T)[np.diff(time_us) <= 2 * LONGEST_PERIOD_US]
    return bool(steps.max(initial=0) < extent / 2 < steps.sum())
