"""Vehicle profiles as users give them: the name of a built-in one, or a TOML file."""

import math
from pathlib import Path
from typing import Any

from icdp.errors import IcdpError, unknown
from icdp.files import read_toml, ungrouped
from icdp.scene.vehicle import BUILT_IN, PACIFICA, Vehicle

REQUIRED = ("length", "width", "wheelbase")
RANGES = {  # wide enough for a delivery robot and a mining truck, and narrow enough to catch millimetres and degrees
    "length": (0.2, 30, "m"),
    "width": (0.1, 12, "m"),
    "wheelbase": (0.1, 20, "m"),
    "axle_to_centre": (-15, 15, "m"),
    "top_speed": (0.1, 70, "m/s"),
    "steering_limit": (0.05, 1.5, "rad"),
    "steering_rate_limit": (0.01, 10, "rad/s"),
    "acceleration_limit": (0.05, 15, "m/s²"),
    "braking_limit": (0.05, 15, "m/s²"),
    "acceleration_lag": (0, 3, "s"),
    "steering_lag": (0, 3, "s"),
    "delay": (0, 2, "s"),
    "grip": (0.02, 2, "g"),
}


def read_vehicle(profile: str | Path | Vehicle) -> Vehicle:
    if isinstance(profile, Vehicle):
        return _checked(profile._asdict(), "the vehicle")
    if isinstance(profile, str) and profile.lower() in BUILT_IN:
        return BUILT_IN[profile.lower()]
    path = Path(profile).expanduser()
    if not path.is_file():
        if path.suffix or len(path.parts) > 1:
            raise IcdpError(f"the vehicle profile {path} is not a file")
        raise IcdpError(f"{unknown('vehicle', str(profile), BUILT_IN)} (or give a TOML file)")
    return _checked(_read_fields(path), str(path))


def mismatch(trained: Vehicle, driven: Vehicle) -> str:
    """A warning that names each difference, or nothing if there is none."""
    differences = [
        f"{name} {_shown(name, first)}, not {_shown(name, second)}"
        for name, first, second in zip(Vehicle._fields, trained, driven, strict=True)
        if not math.isclose(first, second, abs_tol=1e-3)
    ]
    return f"the planner was trained for another vehicle ({'; '.join(differences)})" if differences else ""


def _shown(name: str, value: float) -> str:
    return f"{value:.4g} {RANGES[name][2]}" if math.isfinite(value) else "unlimited"


def _read_fields(path: Path) -> dict[str, Any]:
    fields = {}
    for key, value in ungrouped(read_toml(path)):
        name = key.strip().lower().replace("-", "_").replace("center", "centre")
        if name not in RANGES:
            raise IcdpError(f"{path}: {unknown('field', key, RANGES)}")
        if name in fields:
            raise IcdpError(f"{path} gives {name} twice; keep one")
        fields[name] = value
    return fields


def _checked(fields: dict[str, Any], origin: str) -> Vehicle:
    if missing := [name for name in REQUIRED if name not in fields]:
        raise IcdpError(f"{origin} lacks {', '.join(missing)}; give {'it' if len(missing) == 1 else 'them'} in metres")
    for name, value in fields.items():
        least, most, unit = RANGES[name]
        unlimited = value == Vehicle._field_defaults.get(name) == math.inf
        if isinstance(value, bool) or not isinstance(value, int | float) or not (least <= value <= most or unlimited):
            raise IcdpError(f"{origin}: {name} is {value!r}; give a number from {least} to {most}, in {unit}")
    usual = {"axle_to_centre": fields["wheelbase"] * PACIFICA.axle_to_centre / PACIFICA.wheelbase}
    vehicle = Vehicle(**{name: float(value) for name, value in (usual | fields).items()})
    reach = vehicle.length / 2
    if not (vehicle.axle_to_centre <= reach and vehicle.wheelbase - vehicle.axle_to_centre <= reach):
        raise IcdpError(
            f"{origin}: with a wheelbase of {vehicle.wheelbase:g} m and axle_to_centre of "
            f"{vehicle.axle_to_centre:g} m, an axle lies outside the length of {vehicle.length:g} m"
        )
    return vehicle
