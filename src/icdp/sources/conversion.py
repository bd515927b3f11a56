"""What a worker does: turn one source file into one record, or say why it cannot."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from icdp.errors import IcdpError
from icdp.scene.log import Log
from icdp.scene.map import Map
from icdp.sources.coverage import count_on_road
from icdp.sources.job import MapJob
from icdp.sources.thinning import thinned
from icdp.store.index import Entry
from icdp.store.reader import mapped_record
from icdp.store.records import decode_map
from icdp.store.writer import Record, log_record, map_record


@dataclass(frozen=True, kw_only=True)
class LogTask:
    """What a worker needs of a LogJob. The whole would bring its map's job, which may list every other drive."""

    name: str
    files: tuple[Path, ...]
    read: Callable[[Map], Log]
    options: tuple[str, ...]
    role: str
    store: Path
    map: Entry  # workers take the map from the store, where they share one copy
    thin: bool

    @property
    def stamp(self) -> str:
        return stamp_of(self.files, self.thin, self.options)


def stamp_of(files: Iterable[Path], *options: object) -> str:
    """A hash that changes whenever a file is written, made without reading any."""
    try:
        facts = [(str(file), (stat := file.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file in files]
    except OSError:
        return "unreadable"
    return hashlib.sha256(ascii((facts, options)).encode()).hexdigest()[:16]


@lru_cache(maxsize=1)  # one Waymo file holds hundreds of maps
def _digest(files: tuple[Path, ...], stamp: str) -> str:
    digest = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()[:32]


def convert_map(job: MapJob) -> Record | str:
    try:
        stamp, map = stamp_of(job.files), job.read()
        checks = job.check(map) if job.check else {}
        return map_record(job.name, map, stamp=stamp, source_digest=_digest(job.files, stamp), checks=checks)
    except Exception as error:
        return _cause(error, job.files)


def convert_log(task: LogTask) -> Record | str:
    map = decode_map(mapped_record(task.store, task.map))
    try:
        stamp, log, options = task.stamp, task.read(map), task.options
        facts = {"stamp": stamp, "fingerprint": _fingerprint(log)}
        if task.thin and log.stride > 1:
            log, options = thinned(log), (*options, "--thin")
        return log_record(log, task.role, on_road=count_on_road(map, log.states), options=" ".join(options), **facts)
    except Exception as error:
        return _cause(error, task.files)


def _fingerprint(log: Log) -> str:
    digest = hashlib.sha256()
    for array in (log.traffic.frames["time_us"], log.traffic.boxes, log.states):
        digest.update(array.tobytes())
    return digest.hexdigest()[:16] if len(log.states) else ""


def _cause(error: Exception, files: Iterable[Path]) -> str:
    """Even a fault that no reader foresaw costs only its own log."""
    if isinstance(error, IcdpError | OSError):
        return str(error)
    return f"{', '.join(map(str, files))} could not be read ({type(error).__name__}: {error})"
