"""The ego vehicle's dimensions."""

from typing import NamedTuple


class Vehicle(NamedTuple):
    """Metres. A named tuple of floats, so that kernels can take it."""

    length: float
    width: float
    wheelbase: float
    axle_to_centre: float  # from the rear axle forwards to the middle of the box


PACIFICA = Vehicle(length=5.176, width=2.297, wheelbase=3.089, axle_to_centre=1.461)
"""nuPlan's recording vehicle."""


def car_of_size(length: float, width: float) -> Vehicle:
    """A vehicle known only by its box, given the Pacifica's proportions."""
    scale = float(length) / PACIFICA.length
    return Vehicle(float(length), float(width), PACIFICA.wheelbase * scale, PACIFICA.axle_to_centre * scale)
