"""The user's own choice of roles."""

import difflib
import fnmatch
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from icdp.errors import IcdpError, unknown
from icdp.sources.cells import text
from icdp.sources.job import LogJob
from icdp.sources.tables import blaming, read_table
from icdp.store.index import Index
from icdp.store.roles import ROLES

SPELLINGS = {role: role for role in ROLES} | {"training": "train", "validation": "val", "testing": "test"}


def read_role_list(source: str | Path | Mapping[str, str]) -> list[tuple[str, str]]:
    """Pairs of a name and a role, from a mapping or from a table with the columns `drive` and `role`."""
    if isinstance(source, Mapping):
        return _spelt_out(source.items())
    table = read_table(Path(source).expanduser(), {"drive": text, "role": text})
    with blaming(source):
        if not len(table):
            raise IcdpError("it has no rows; list the drives, or leave out --roles to let a hash decide for good")
        names, roles = (values[rows].tolist() for values, rows in map(table.labels, ("drive", "role")))
        return _spelt_out(zip(names, roles, strict=True))


def _spelt_out(pairs: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    listed = []
    for name, role in pairs:
        if str(role).lower() not in SPELLINGS:
            raise unknown("role", str(role), ROLES)
        listed.append((str(name), SPELLINGS[role.lower()]))
    return listed


def chosen_roles(listed: Sequence[tuple[str, str]], jobs: Sequence[LogJob], index: Index) -> dict[str, str]:
    """Roles by drive. A name is a drive's or a log's. One with `*` covers the drives that no earlier row does."""
    drive_of = {log.name: log.drive for log in index.logs.values()} | {job.name: job.drive for job in jobs}
    drive_of |= {drive: drive for drive in (*drive_of.values(), *index.roles)}
    roles: dict[str, str] = {}
    for name, role in listed:
        if name in drive_of and roles.setdefault(drive_of[name], role) != role:
            raise IcdpError(f"the roles make the drive {drive_of[name]} both {roles[drive_of[name]]} and {role}")
    strays = []
    for name, role in listed:
        if name not in drive_of:
            matches = fnmatch.filter(drive_of, name) if "*" in name else []
            roles |= {drive_of[match]: role for match in matches if drive_of[match] not in roles}
            strays += [name] * (not matches)
    unlisted = {job.drive for job in jobs if not job.role} - roles.keys() - index.roles.keys()
    if strays and unlisted:
        # A misspelt test drive would be hashed into training, for good.
        (nearest,) = difflib.get_close_matches(strays[0], unlisted, n=1, cutoff=0)
        raise IcdpError(
            f"the roles name {strays[0]!r}, which is not among the logs, and give none to the drive {nearest!r}; "
            "correct or delete that row, or give every drive a role (the name * covers the rest)"
        )
    return roles
