"""Tracks of a catch-all type that travel.

As in nuPlan, a generic object is static: planners see no velocity for it, and hitting it costs only half the score.
"""

import numpy as np

from icdp.scene.traffic import BICYCLE, GENERIC_OBJECT, PEDESTRIAN, VEHICLE
from icdp.sources.own.clock import LONGEST_PERIOD_US
from icdp.sources.own.rows import Rows
from icdp.sources.tracks import POSITION, SIZE, VELOCITY

TRAVELLING = "tracks of a static or unknown type that travel, typed by their size instead"
LEAST_TRAVEL_M = 5.0
SHORTEST_VEHICLE_M, SHORTEST_BICYCLE_M = 2.5, 1.2


def with_travellers_typed(rows: Rows) -> tuple[Rows, dict[str, int]]:
    """Each goes on as a new track from the row that shows it. Retyping its earlier rows would reveal the future."""
    bounds, begins = np.searchsorted(rows.track, np.arange(len(rows.kinds) + 1)), np.zeros(len(rows.track), bool)
    for track in np.flatnonzero((rows.kinds == GENERIC_OBJECT) & (np.arange(len(rows.kinds)) != rows.ego)):
        own = slice(bounds[track], bounds[track + 1])
        begins[own][1:][np.flatnonzero(_has_travelled(rows.state[own], rows.time_us[own]))[:1]] = True
    if not begins.any():
        return rows, {}
    split, size = rows.track[begins], rows.state[begins][:, SIZE].max(axis=1)
    kinds = np.select([size >= SHORTEST_VEHICLE_M, size >= SHORTEST_BICYCLE_M], [VEHICLE, BICYCLE], PEDESTRIAN)
    # The row before is repeated with no velocity, which keeps it unseen, so that the new track's rate is known at once.
    source = np.repeat(np.arange(len(begins)), 1 + np.roll(begins, -1))
    repeated, state = np.diff(source, prepend=-1) == 0, rows.state[source]
    state[repeated, VELOCITY] = np.nan
    return Rows(
        names=np.insert(rows.names, split + 1, rows.names[split]),
        kinds=np.insert(rows.kinds, split + 1, kinds),
        ego=rows.ego and rows.ego + int((split < rows.ego).sum()),
        time_us=rows.time_us[source],
        track=rows.track[source] + np.cumsum(repeated, dtype=rows.track.dtype),
        state=state,
        z=None if rows.z is None else rows.z[source],
    ), {TRAVELLING: len(split)}


def _has_travelled(state: np.ndarray, time_us: np.ndarray) -> np.ndarray:
    """[N − 1], by each row after the first.

    A standing box's centre wanders by up to its length as more of it is seen, and jitter or a mix-up is a jump.
    """
    gone = np.hypot(*(state[1:, POSITION] - state[0, POSITION]).T)
    steps = np.hypot(*np.diff(state[:, POSITION], axis=0).T) * (np.diff(time_us) <= 2 * LONGEST_PERIOD_US)
    far = gone > np.maximum(state[1:, SIZE].max(axis=1), LEAST_TRAVEL_M)
    return far & (np.maximum.accumulate(steps) < gone / 2) & (gone / 2 < np.cumsum(steps))
