"""Opening a store.

A store is a folder: `store.json` (the format's version), `data-NNNN.bin` (records end to end) and `index.jsonl`
(a line for each record, saying what and where it is). Both grow only at the end, and a record counts once its
line is whole, so a killed ingest leaves a valid store.
"""

import json
import mmap
from dataclasses import dataclass
from pathlib import Path

from icdp.errors import IcdpError
from icdp.files import read_manifest
from icdp.scene.log import Log
from icdp.scene.map import Map
from icdp.store.records import decode_log, decode_map

VERSION = 1
MANIFEST, INDEX = "store.json", "index.jsonl"
ROLES = ("train", "val", "test")


@dataclass(frozen=True, kw_only=True)
class Entry:
    """A record's place."""

    name: str
    file: str
    offset: int
    size: int
    digest: str  # of the record's bytes


@dataclass(frozen=True, kw_only=True)
class LogEntry(Entry):
    drive: str
    role: str
    source: str
    map_name: str
    seconds: float
    boxes: int
    scenarios: int


class Store:
    """The logs and maps in a store, by name. Their arrays are mapped from disk, not read."""

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)
        read_manifest(self.folder / MANIFEST, "store", VERSION)
        self.logs: dict[str, LogEntry] = {}
        self.maps: dict[str, Entry] = {}
        self._files: dict[str, memoryview] = {}
        self._open_maps: dict[str, Map] = {}
        self._read_index()

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return Store, (self.folder.resolve(),)

    def entries(self, role: str | None = None) -> list[LogEntry]:
        """The logs with a role, or all of them, by name."""
        return [entry for _, entry in sorted(self.logs.items()) if role in (None, entry.role)]

    def log(self, name: str) -> Log:
        return decode_log(self.record(self.logs[name]))

    def map(self, name: str) -> Map:
        if name not in self._open_maps:
            self._open_maps[name] = decode_map(self.record(self.maps[name]))
        return self._open_maps[name]

    def record(self, entry: Entry) -> memoryview:
        path, end = self.folder / entry.file, entry.offset + entry.size
        if len(self._files.get(entry.file, b"")) < end:
            if not path.is_file() or path.stat().st_size < end:
                raise IcdpError(f"{path} is missing or cut short, so {entry.name} is lost; copy the store again")
            with path.open("rb") as file:
                # Copy-on-write arrays count as writable, so kernels need no second, read-only build.
                self._files[entry.file] = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
        return self._files[entry.file][entry.offset : end]

    def _read_index(self) -> None:
        path = self.folder / INDEX
        *lines, _unfinished = (path.read_bytes() if path.exists() else b"").split(b"\n")
        for number, line in enumerate(lines, start=1):
            try:
                fields = json.loads(line)
                if fields.pop("record") == "log":
                    self.logs[fields["name"]] = LogEntry(**fields)
                else:
                    self.maps[fields["name"]] = Entry(**fields)
            except (ValueError, KeyError, TypeError) as error:
                raise IcdpError(f"{path}, line {number}, is damaged ({error}); copy the store again") from error
