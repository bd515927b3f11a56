"""Opening a store.

A store is a folder: `store.json` (the format's version), `data-NNNN.bin` (records end to end) and `index.jsonl`
(what and where each record is). A record never changes once it is listed, so readers need no lock.
"""

import mmap
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import TypeVar

from icdp.errors import IcdpError, unknown
from icdp.files import read_manifest
from icdp.progress import progress, warn
from icdp.scene.log import Log
from icdp.scene.map import Map
from icdp.store.index import REMEDY, Entry, LogEntry, read_index
from icdp.store.records import decode_log, decode_map, record_digest

T = TypeVar("T")
StorePath = str | PathLike[str]
"""A store's folder, or what `ingest` or `generate` returned."""

VERSION = 1
MANIFEST = "store.json"
CHECKED_BYTES = 1 << 30  # hashed as they are first used. Reading more would outlast scoring a few scenarios


class Store:
    """The logs and maps in a store, by name. Their arrays are mapped from disk, not copied."""

    def __init__(self, folder: StorePath) -> None:
        self.folder = Path(folder).expanduser()
        read_manifest(self.folder / MANIFEST, "store", VERSION)
        index = read_index(self.folder)
        self.logs, self.maps, self.skipped = index.logs, index.maps, index.skipped
        self._files: dict[str, memoryview] = {}
        self._open_maps: dict[str, Map] = {}
        self._places: dict[str, Entry] = {}
        self._index = index
        self._checked: set[str] = set()
        self._checked_bytes = 0
        if not index.finished:
            warn(f"a command writing {self.folder} is running or was stopped; it has {len(self.logs):,} logs so far")

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return Store, (self.folder.resolve(),)

    def require_finished(self) -> None:
        """A new run or result keeps its list of logs for good, so it must not begin on half of an ingest."""
        if not self._index.finished:
            raise IcdpError(f"ingest or generate into {self.folder} has not finished; wait for it, or run it again")
        self._index.warn_of_stopped_ingest()

    def entries(self, role: str | None = None) -> list[LogEntry]:
        """The logs with a role, or all of them, by name."""
        return [entry for _, entry in sorted(self.logs.items()) if role in (None, entry.role)]

    def log(self, name: str) -> Log:
        if name not in self.logs:
            raise unknown("log", name, self.logs)
        return self._decoded(decode_log, self.logs[name])

    def map(self, name: str) -> Map:
        if name not in self.maps:
            raise unknown("map", name, self.maps)
        if name not in self._open_maps:
            self._open_maps[name] = self._decoded(decode_map, self.maps[name])
        return self._open_maps[name]

    def release(self) -> None:
        """Let the pages read so far leave this process's memory, once no array refers to them."""
        self._files, self._open_maps = {}, {}

    def verify(self) -> None:
        """Check every record against its hash, however large the store."""
        entries = sorted(self._index.entries(), key=lambda entry: (entry.file, entry.offset))
        with progress("checking every byte", sum(entry.size for entry in entries) / 1e6, unit="MB") as bar:
            for entry in entries:
                self._check(entry)
                bar.advance(entry.size / 1e6)

    def record(self, entry: Entry) -> memoryview:
        if entry.file not in self._files:
            entry = self._placed(entry)
        if len(self._files.get(entry.file, b"")) < entry.offset + entry.size:
            self._files[entry.file] = mapped_file(self.folder, entry)
        return self._files[entry.file][entry.offset :][: entry.size]

    def _decoded(self, decode: Callable[[memoryview], T], entry: Entry) -> T:
        if entry.digest not in self._checked and self._checked_bytes + entry.size <= CHECKED_BYTES:
            self._check(entry)
        try:
            return decode(self.record(entry))
        except (ValueError, KeyError, TypeError) as error:
            raise _damaged(self.folder, entry) from error

    def _check(self, entry: Entry) -> None:
        try:
            record = mapped_record(self.folder, entry)
        except (IcdpError, FileNotFoundError):  # its file may have given way to another
            record = self.record(entry)
        require_intact(self.folder, entry, record)
        self._checked.add(entry.digest)
        self._checked_bytes += entry.size

    def _placed(self, entry: Entry) -> Entry:
        """Removing logs moves their neighbours to new files, perhaps while this store is open."""
        if (self.folder / entry.file).exists():
            return entry
        place = self._places.get(entry.digest)
        if place is None or not (self.folder / place.file).exists():
            self._places = {other.digest: other for other in read_index(self.folder).entries()}
        if entry.digest not in self._places:
            raise IcdpError(f"{entry.name} was removed from {self.folder} or replaced while in use")
        return self._places[entry.digest]


def mapped_file(folder: Path, entry: Entry) -> memoryview:
    """The whole data file that holds an entry."""
    require_present(folder, entry)
    with (folder / entry.file).open("rb") as file:
        # Copy-on-write arrays count as writable, so kernels need no second, read-only build.
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))


def mapped_record(folder: Path, entry: Entry) -> memoryview:
    """In a mapping of its own, so that its pages leave this process's memory when it is dropped."""
    return mapped_file(folder, entry)[entry.offset :][: entry.size]


def require_intact(folder: Path, entry: Entry, record: memoryview) -> None:
    if record_digest(record) != entry.digest:
        raise _damaged(folder, entry)


def _damaged(folder: Path, entry: Entry) -> IcdpError:
    return IcdpError(f"{entry.name} is damaged in {folder / entry.file}; {REMEDY}")


def require_present(folder: Path, entry: Entry) -> None:
    path = folder / entry.file
    if not path.is_file() or path.stat().st_size < entry.offset + entry.size:
        raise IcdpError(f"{path} is missing or cut short, so {entry.name} is lost; {REMEDY}")
