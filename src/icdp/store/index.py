"""A store's `index.jsonl`: a line for each record, saying what and where it is.

Lines are appended as records are written. One counts once it is whole, and a later one for a name replaces an earlier
one. A finished ingest writes the file afresh, in order, with an `end` line last.
"""

import json
from collections.abc import Container
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from icdp.errors import IcdpError
from icdp.progress import warn

INDEX = "index.jsonl"
REMEDY = "copy the store again, or make a new one"
NOT_REACHED = "its ingest was stopped before it; run that again"


@dataclass(frozen=True, kw_only=True)
class Entry:
    name: str
    file: str = ""
    offset: int = 0
    size: int
    digest: str  # of the record's bytes
    stamp: str = ""  # of the source files' sizes and times: while it holds, they need not be read again


@dataclass(frozen=True, kw_only=True)
class MapEntry(Entry):
    speed_limits: float  # the share of segments that have one
    source_digest: str = ""  # of the source files' bytes
    checks: dict[str, bool] = field(default_factory=dict)  # assumptions about its format, and whether each holds


@dataclass(frozen=True, kw_only=True)
class LogEntry(Entry):
    drive: str
    role: str
    source: str
    map_name: str
    seconds: float
    boxes: int
    scenarios: int
    positions: int  # its drivers' states
    on_road: int = 0  # how many of those ingest found on the road
    fingerprint: str = ""  # of its times, boxes and states, which a copy under another name shares
    options: str = ""  # those of ingest that shaped it, as typed

    def is_among(self, drives: Container[str], recordings: Container[str]) -> bool:
        return self.drive in drives or self.fingerprint in recordings


@dataclass
class Index:
    maps: dict[str, MapEntry] = field(default_factory=dict)
    logs: dict[str, LogEntry] = field(default_factory=dict)
    roles: dict[str, str] = field(default_factory=dict)  # of every drive that was ever in the store
    skipped: dict[str, str] = field(default_factory=dict)  # why each log or file was left out
    finished: bool = False

    def enter(self, entry: Entry) -> None:
        if isinstance(entry, LogEntry):
            self.logs[entry.name], self.roles[entry.drive] = entry, entry.role
            self.skipped.pop(entry.name, None)
        elif isinstance(entry, MapEntry):
            self.maps[entry.name] = entry

    def entries(self) -> list[Entry]:
        return [*self.maps.values(), *self.logs.values()]

    def not_reached(self) -> list[str]:
        return [name for name, cause in self.skipped.items() if cause == NOT_REACHED]

    def warn_of_stopped_ingest(self) -> None:
        """A later ingest of other logs finishes the store, but not the work of an earlier one."""
        if names := self.not_reached():
            warn(
                f"an ingest was stopped with {len(names):,} logs to go, such as {min(names)}; "
                "run it again to add them, or give them up with --remove"
            )

    def text(self) -> str:
        present = {entry.drive for entry in self.logs.values()}
        lines = [entry_line(table[name]) for table in (self.maps, self.logs) for name in sorted(table)]
        lines += [_line("drive", name=name, role=self.roles[name]) for name in sorted(self.roles.keys() - present)]
        lines += [_line("skipped", name=name, cause=cause) for name, cause in sorted(self.skipped.items())]
        return "".join(lines) + _line("end") * self.finished


def entry_line(entry: Entry) -> str:
    return _line("log" if isinstance(entry, LogEntry) else "map", **vars(entry))


def _line(record: str, **fields: Any) -> str:
    return json.dumps({"record": record} | fields) + "\n"


def read_index(folder: Path) -> Index:
    index, path = Index(), folder / INDEX
    if not path.exists():
        if any(folder.glob("data-*.bin")):
            raise IcdpError(f"{path} is missing; {REMEDY}")
        return index
    *lines, _unfinished = path.read_bytes().split(b"\n")
    for number, line in enumerate(lines, start=1):
        try:
            _read_line(index, **json.loads(line))
        except (ValueError, KeyError, TypeError) as error:
            raise IcdpError(f"{path}, line {number}, is damaged ({error}); {REMEDY}") from error
    return index


def _read_line(index: Index, /, record: str, **fields: Any) -> None:
    index.finished = record == "end"
    if record == "drive":
        index.roles[fields["name"]] = fields["role"]
    elif record == "skipped":
        index.skipped[fields["name"]] = fields["cause"]
    elif record != "end":
        entry = {"log": LogEntry, "map": MapEntry}[record](**fields)
        if not (entry.file.startswith("data-") and entry.file[5:].removesuffix(".bin").isdigit()):
            raise ValueError(f"{entry.file!r} is not a data file")
        index.enter(entry)
