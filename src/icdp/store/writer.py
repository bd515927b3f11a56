"""Changing a store, so that a kill or a full disk at any moment leaves a valid one."""

import os
import time
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from icdp.errors import IcdpError
from icdp.files import claim_folder, read_manifest, write_atomically, write_json
from icdp.progress import say
from icdp.scene.log import Log
from icdp.scene.map import Map
from icdp.scene.traffic import STEP_US
from icdp.store.index import INDEX, NOT_REACHED, Entry, LogEntry, MapEntry, entry_line, read_index
from icdp.store.reader import MANIFEST, VERSION, require_present
from icdp.store.records import encode_log, encode_map, record_digest

FILE_BYTES = 1 << 30
ALIGNMENT = 64
COMMIT_INTERVAL_S = 0.5  # the most work that a kill loses; syncing each small record would take longer than writing it


class Record(NamedTuple):
    """A log or map that is ready to write. Workers make these, so that the one writer only copies bytes."""

    entry: Entry  # with no place yet
    content: bytes


def map_record(name: str, map: Map, **facts: Any) -> Record:
    content = encode_map(map)
    limits = float(np.isfinite(map.segments["speed_limit"]).sum() / max(len(map.segments), 1))
    return Record(MapEntry(name=name, **_measure(content), speed_limits=limits, **facts), content)


def log_record(log: Log, role: str, **facts: Any) -> Record:
    content = encode_log(log)
    entry = LogEntry(
        name=log.name,
        **_measure(content),
        drive=log.drive,
        role=role,
        source=log.source,
        map_name=log.map_name,
        seconds=_seconds(log),
        boxes=len(log.traffic.boxes),
        scenarios=len(log.windows),
        positions=len(log.states),
        **facts,
    )
    return Record(entry, content)


def _seconds(log: Log) -> float:
    """An own log may hold gaps of any length, which do not count."""
    steps = np.diff(log.traffic.frames["time_us"])
    return int(steps[steps <= STEP_US].sum() if log.source == "own" else steps.sum()) / 1e6


def _measure(content: bytes) -> dict[str, Any]:
    return {"size": len(content), "digest": record_digest(content)}


class Writer:
    """Bytes reach the disk before the index names them, and a file is deleted only after the index stops naming it."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.index = folder, read_index(folder)
        self._number = max((int(path.stem[5:]) for path in self._data_files()), default=0)
        self._begun = False
        self._unlisted: list[Entry] = []
        self._unsynced = False
        self._last_commit = time.monotonic()
        by_place = sorted(self.index.entries(), key=lambda entry: entry.offset)
        last_entries = {entry.file: entry for entry in by_place}
        for entry in last_entries.values():
            require_present(folder, entry)
        last = last_entries.get(self._path.name)
        self._end = last.offset + _padded(last.size) if last else 0

    def add(self, record: Record) -> Entry:
        """Write a record and list it, in place of any with its name."""
        entry = self.place(record)
        self.index.enter(entry)
        self._unlisted.append(entry)
        if time.monotonic() - self._last_commit > COMMIT_INTERVAL_S:
            self.commit()
        return entry

    def place(self, record: Record) -> Entry:
        """Write a record that counts only once it is given to `add_together`."""
        self._begin()
        if self._end and self._end + record.entry.size > FILE_BYTES:
            self._start_file()
        with _writing_to(self._path), self._path.open("ab") as file:
            file.write(record.content)
            file.write(bytes(_padded(record.entry.size) - record.entry.size))
        entry = replace(record.entry, file=self._path.name, offset=self._end)
        self._end, self._unsynced = self._end + _padded(entry.size), True
        return entry

    def add_together(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self.index.enter(entry)
        self._save_index()

    def remove(self, names: Collection[str]) -> None:
        """Remove logs, and the maps that only they used. Their drives keep their roles."""
        self._begin()
        self.skip({}, mended=set(names))
        maps = {self.index.logs.pop(name).map_name for name in names if name in self.index.logs}
        for name in maps - {entry.map_name for entry in self.index.logs.values()}:
            del self.index.maps[name]
        self._save_index()
        self._reclaim()

    def expect(self, names: Iterable[str]) -> None:
        """Note the logs to come, so that a stop leaves a trace of those that were not reached."""
        self.skip(dict.fromkeys(names, NOT_REACHED))
        if self._begun:
            self._save_index()

    def skip(self, causes: Mapping[str, str], mended: Container[str] = ()) -> None:
        """Record why logs or files were left out. Forget those that are `mended`, or are in the store by now."""
        skipped = {name: cause for name, cause in self.index.skipped.items() if name not in mended} | dict(causes)
        self.index.skipped = {name: cause for name, cause in skipped.items() if name not in self.index.logs}

    def commit(self) -> None:
        """Make all that was written safe, and visible to other machines."""
        self._sync()
        if self._unlisted:
            lines, self._unlisted = "".join(map(entry_line, self._unlisted)), []
            with _writing_to(self.folder / INDEX), (self.folder / INDEX).open("ab") as index:
                index.write(lines.encode())
        self._last_commit = time.monotonic()

    def finish(self) -> None:
        if not self.index.finished:
            self._begin()
            self._save_index()
            self._reclaim()
            self.index.finished = True
        elif self.index == read_index(self.folder):
            return
        self._save_index()

    @property
    def _path(self) -> Path:
        return self.folder / f"data-{self._number:04d}.bin"

    def _data_files(self) -> list[Path]:
        return sorted(path for path in self.folder.glob("data-*.bin") if path.stem[5:].isdigit())

    def _begin(self) -> None:
        """Before the first change, mark the store as unfinished and drop whatever a killed ingest left half done."""
        if not self._begun:
            self._begun, self.index.finished = True, False
            self._save_index()
            with _writing_to(self._path), self._path.open("ab") as file:
                file.truncate(self._end)

    def _start_file(self) -> None:
        self.commit()
        self._number, self._end = self._number + 1, 0
        self._path.touch()

    def _sync(self) -> None:
        if self._unsynced:
            with _writing_to(self._path), self._path.open("ab") as file:
                os.fsync(file.fileno())
            self._unsynced = False

    def _save_index(self) -> None:
        self._sync()
        write_atomically(self.folder / INDEX, self.index.text())
        self._unlisted = []

    def _reclaim(self) -> None:
        """Move the records out of each file that also holds dead ones. This needs one file's worth of free space."""
        live = defaultdict(list)
        for entry in sorted(self.index.entries(), key=lambda entry: entry.offset):
            live[entry.file].append(entry)
        needed = {name: sum(_padded(entry.size) for entry in entries) for name, entries in live.items()}
        wasteful = [path for path in self._data_files() if path.stat().st_size > needed.get(path.name, 0)]
        if self._path in wasteful:
            self._start_file()  # even if it stays empty, so that no open store meets an old name with new contents
        for path in wasteful:
            with path.open("rb") as file:
                for entry in live[path.name]:
                    file.seek(entry.offset)
                    self.add(Record(entry, file.read(entry.size)))
            self._save_index()
            path.unlink()


def _padded(size: int) -> int:
    return size + -size % ALIGNMENT


@contextmanager
def _writing_to(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise IcdpError(
            f"cannot write {path}: {error.strerror}; the finished logs are kept, so mend that and run the command again"
        ) from error


@contextmanager
def writing(folder: Path) -> Iterator[Writer]:
    """The one writer of a store, which is made if it is new."""
    with claim_folder(folder, MANIFEST):
        if not (folder / MANIFEST).exists():
            write_json(folder / MANIFEST, {"format": "icdp-store", "version": VERSION})
        read_manifest(folder / MANIFEST, "store", VERSION)
        writer = Writer(folder)
        try:
            yield writer
        except BaseException as error:
            with suppress(IcdpError):
                writer.commit()
            if isinstance(error, KeyboardInterrupt):
                say(f"stopping; {folder} keeps its {len(writer.index.logs):,} logs, and the same command does the rest")
            raise
        writer.finish()
