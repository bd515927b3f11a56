"""The user's own choice of roles."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from icdp.errors import IcdpError, unknown
from icdp.sources.job import LogJob
from icdp.store.roles import ROLES


def chosen_roles(source: str | Path | Mapping[str, str], jobs: Sequence[LogJob]) -> dict[str, str]:
    """Roles by drive, from names of drives or of their logs."""
    if not isinstance(source, Mapping):
        raise IcdpError("roles must be a mapping")
    drive_of = {job.name: job.drive for job in jobs} | {job.drive: job.drive for job in jobs}
    roles: dict[str, str] = {}
    for name, role in source.items():
        if role not in ROLES:
            raise unknown("role", role, ROLES)
        roles[drive_of[name]] = role
    return roles
