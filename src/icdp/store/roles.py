"""Which drives are for training, which for validation and which for testing."""

import csv
import hashlib
from functools import cache
from importlib.resources import files
from typing import NamedTuple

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
