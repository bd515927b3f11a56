"""The ego vehicle: its size, and how it answers to commands."""

import math
from collections.abc import Iterable
from typing import NamedTuple


class Vehicle(NamedTuple):
    """In m, s and rad. A named tuple of floats, so that kernels can take it.

    The defaults are nuPlan's model, which limits nothing but the steering angle.
    """

    length: float
    width: float
    wheelbase: float
    axle_to_centre: float  # from the rear axle forwards to the middle of the box
    top_speed: float = math.inf
    steering_limit: float = math.pi / 3  # of the road wheels
    steering_rate_limit: float = math.inf
    acceleration_limit: float = math.inf
    braking_limit: float = math.inf  # positive
    acceleration_lag: float = 0.2  # time constants
    steering_lag: float = 0.05
    delay: float = 0.0  # from a command until the actuators begin to follow it
    grip: float = math.inf  # the tyres' coefficient of friction

    @property
    def size(self) -> tuple[float, float, float, float]:
        """All that a log records of a vehicle."""
        return self.length, self.width, self.wheelbase, self.axle_to_centre

    def facts(self) -> dict[str, float]:
        """For JSON, which has no infinity: a limit that is absent is left out. `Vehicle(**facts)` reads it."""
        return {name: value for name, value in self._asdict().items() if math.isfinite(value)}


PACIFICA = Vehicle(length=5.176, width=2.297, wheelbase=3.089, axle_to_centre=1.461)
"""nuPlan's recording vehicle."""

TRUCK = Vehicle(
    length=7.0,
    width=2.55,
    wheelbase=3.8,
    axle_to_centre=1.7,
    top_speed=25.0,
    steering_limit=0.7,
    steering_rate_limit=0.5,
    acceleration_limit=1.5,
    braking_limit=6.0,
    acceleration_lag=0.35,
    steering_lag=0.1,
    delay=0.1,
    grip=0.8,
)
"""A tractor unit with no trailer. Its figures are plausible, and were measured on no real truck."""

BUILT_IN = {"pacifica": PACIFICA, "truck": TRUCK}


def recorded_vehicle(size: Iterable[float]) -> Vehicle:
    """The built-in vehicle of exactly this size, or else one that handles as in nuPlan."""
    plain = Vehicle(*map(float, size))
    return next((vehicle for vehicle in BUILT_IN.values() if vehicle.size == plain.size), plain)


def car_of_size(length: float, width: float) -> Vehicle:
    """A vehicle known only by its box, given the Pacifica's proportions."""
    scale = float(length) / PACIFICA.length
    return Vehicle(float(length), float(width), PACIFICA.wheelbase * scale, PACIFICA.axle_to_centre * scale)
