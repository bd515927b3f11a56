"""What a format's module hands to ingest."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from icdp.scene.log import Log
from icdp.scene.map import Map


@dataclass(frozen=True, kw_only=True)
class MapJob:
    name: str
    files: tuple[Path, ...]
    read: Callable[[], Map]
    check: Callable[[Map], dict[str, bool]] | None = None  # assumptions about the format, and whether each holds
    shaped_by_logs: bool = False  # whether `read` also takes facts, such as speed limits, from the logs on it


@dataclass(frozen=True, kw_only=True)
class LogJob:
    """One log to read, found without reading much of it. Jobs go to other processes, so `read` must pickle.

    Each format's module has `find(files: Sequence[Path], maps: Path | None) -> Iterator[LogJob | Unreadable]`,
    which picks its own files out of all those under the user's paths. Readers raise IcdpError on bad input.
    """

    name: str
    drive: str
    role: str | None  # the dataset's official role for this drive, if it has one
    files: tuple[Path, ...]
    map: MapJob
    read: Callable[[Map], Log]
    # For --any-vehicle, where `read` gives the recording vehicle alone. With the same name it takes this job's place.
    others: "LogJob | None" = None
    options: tuple[str, ...] = ()  # those of ingest that chose this job


@dataclass(frozen=True)
class Unreadable:
    """A file of a known format for which no job could be made, such as a log whose map is missing."""

    file: Path
    cause: str
