"""The vehicle that a user names or describes."""

import tomllib
from pathlib import Path

from icdp.errors import IcdpError, unknown
from icdp.scene.vehicle import PACIFICA, Vehicle

NAMED = {"pacifica": PACIFICA}
LONGEST_M = 40.0


def read_vehicle(name: str | Path) -> Vehicle:
    """One of NAMED, or a TOML file with a Vehicle's fields. `axle_to_centre` defaults to half the wheelbase."""
    if isinstance(name, str) and name.lower() in NAMED:
        return NAMED[name.lower()]
    if not Path(name).is_file():
        raise IcdpError(f"vehicle is {str(name)!r}, which is neither a file nor one of {', '.join(NAMED)}")
    try:
        return _checked(tomllib.loads(Path(name).read_text(encoding="utf-8-sig")))
    except (ValueError, IcdpError) as error:
        raise IcdpError(f"{name}: {error}") from error


def _checked(fields: dict[str, float]) -> Vehicle:
    for key, value in fields.items():
        if key not in Vehicle._fields:
            raise unknown("key", key, Vehicle._fields)
        if type(value) not in (int, float) or not 0 <= value <= LONGEST_M:
            raise IcdpError(f"{key} is {value!r}; give a number of metres up to {LONGEST_M:.0f}")
    for key in ("length", "width", "wheelbase"):
        if not fields.get(key):
            raise IcdpError(f"{key} is missing or 0; give it in metres")
    given = {"axle_to_centre": fields["wheelbase"] / 2} | fields
    vehicle = Vehicle(**{key: float(value) for key, value in given.items()})
    if vehicle.wheelbase >= vehicle.length or vehicle.axle_to_centre > vehicle.length / 2:
        raise IcdpError(f"wheelbase and axle_to_centre must put both axles within the length of {vehicle.length} m")
    return vehicle
