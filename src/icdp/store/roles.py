"""Which drives are for training, which for validation and which for testing."""

import csv
import hashlib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from icdp.errors import IcdpError
from icdp.progress import warn

ROLES = ("train", "val", "test")


class OfficialDrive(NamedTuple):
    role: str
    logs: int  # how many logs the dataset cuts it into


@cache
def nuplan_drives() -> dict[str, OfficialDrive]:
    """All of nuPlan v1.1, worked out from the log lists in Motional's nuplan-devkit 1.2.2."""
    rows = csv.DictReader(files("icdp.store").joinpath("nuplan_drives.csv").read_text("utf-8").splitlines())
    return {row["drive"]: OfficialDrive(row["role"], int(row["logs"])) for row in rows}


def hashed_role(drive: str) -> str:
    """70 % train, 15 % val and 15 % test, the same on every machine and whatever else is in the store."""
    percentile = int.from_bytes(hashlib.sha256(drive.encode()).digest()[:8], "big") % 100
    return "train" if percentile < 70 else "val" if percentile < 85 else "test"


def assign_roles(
    official: Mapping[str, str | None], chosen: Mapping[str, str], fixed: Mapping[str, str]
) -> dict[str, str]:
    """The role of each drive in `official`: its `fixed` one, else its official one, the user's, or a hash's."""
    roles = {
        drive: fixed.get(drive) or role or chosen.get(drive) or hashed_role(drive) for drive, role in official.items()
    }
    overruled = sorted(drive for drive in roles if chosen.get(drive, roles[drive]) != roles[drive])
    for drive in overruled:
        if not official[drive]:
            raise IcdpError(
                f"the drive {drive} is {roles[drive]} in this store for good, since a planner may have been trained or "
                f"scored on it; to make it {chosen[drive]}, ingest into a new store"
            )
    if overruled:
        example = f"{overruled[0]} is {roles[overruled[0]]}"
        warn(f"{len(overruled):,} of the listed drives keep their official roles: {example}")
    return roles
