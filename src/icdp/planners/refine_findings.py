"""What the benchmark's rules would hold against each of some plans, if traffic kept to PDM's forecast."""

import numpy as np

from icdp.planners.pdm_forecast import RADIUS_M
from icdp.planners.pdm_scoring import NEVER, is_comfortable, meet_objects, roll_out
from icdp.scene.kernels import kernel
from icdp.scene.log import VX, X, Y
from icdp.scene.map import Map
from icdp.scene.traffic import STEP_S
from icdp.scene.vehicle import Vehicle
from icdp.sim.comfort import Filters, comfort_signals
from icdp.sim.lanes import visits_of
from icdp.sim.profiles import jerk_factors
from icdp.sim.road import direction_score, off_road_sample, speed_limits, wrong_way_distances

FINDING = np.dtype(
    [(name, "i8") for name in ("crash", "close", "off_road")]
    + [(name, "f8") for name in ("direction", "progress", "overspeed", "comfortable")]
)
"""The first three are the step of the first such fault, or NEVER. Progress is in m, and overspeed a mean in m/s."""


@kernel
def examine(
    map: Map,
    vehicle: Vehicle,
    state: np.ndarray,
    objects: np.ndarray,
    padded: np.ndarray,
    plans: np.ndarray,
    filters: Filters,
) -> np.ndarray:
    """A FINDING for each of the plans [K, T, 3], tracked from `state`. Closeness is to the `padded` objects."""
    findings, excused = np.empty(len(plans), FINDING), np.empty((2, len(objects)), np.bool_)
    view, factors = (state[X], state[Y], 1.0, 0.0, RADIUS_M, RADIUS_M), np.empty((plans.shape[1] - 1, 3))
    jerk_factors(factors)
    drives = roll_out(state, plans, vehicle, factors)
    for k in range(len(drives)):
        found, states = findings[k], drives[k]
        _, touch, close = meet_objects(map, vehicle, view, padded, states, excused)
        found["close"] = min(touch, close)
        found["crash"] = meet_objects(map, vehicle, view, objects, states, excused)[1]
        found["comfortable"] = is_comfortable(comfort_signals(states, STEP_S, vehicle.axle_to_centre, filters))
        _examine_road(map, vehicle, states, found)
    return findings


@kernel
def _examine_road(map: Map, vehicle: Vehicle, states: np.ndarray, found: np.void) -> None:
    """By the benchmark's metrics themselves. PDM's allow no corner over a lane's edge, and know no speed limit."""
    visits = visits_of(map, vehicle, states)
    off_road, limits = off_road_sample(map, vehicle, states, visits), speed_limits(map, visits)
    found["off_road"] = NEVER if off_road < 0 else off_road
    found["direction"] = direction_score(wrong_way_distances(map, visits, round(1 / STEP_S)).max())
    found["progress"] = found["overspeed"] = 0.0
    for t in range(1, len(states)):
        found["progress"] += states[t, VX] * STEP_S
        found["overspeed"] += max(abs(states[t, VX]) - limits[t], 0.0) / (len(states) - 1)
