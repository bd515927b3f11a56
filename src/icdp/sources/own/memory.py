"""Tables in memory, such as data frames, laid out as the folders that they stand for."""

import hashlib
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from icdp.errors import IcdpError, unknown
from icdp.sources.own import SUFFIXES

TABLES = ("tracks", "lanes", "lights", "tags")


@contextmanager
def as_folder(drives: Mapping[str, Any], beside: Path) -> Iterator[Path]:
    """A temporary folder of own logs from {drive: {"tracks": table, ...}, "lanes": table}.

    It lies `beside` the store, where a cluster's workers can read it and there is room.
    """
    beside.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".icdp-tables-", dir=beside.parent) as temporary:
        root = Path(temporary) / "tables"
        root.mkdir()
        if "lanes" in drives:
            # A map takes its folder's name, and this one has no name but its content.
            digest = hashlib.sha256(_write(drives["lanes"], root, "lanes").read_bytes()).hexdigest()
            root = root.rename(root.with_name(f"lanes-{digest[:8]}"))
        for name, tables in drives.items():
            if name != "lanes":
                _write_drive(str(name), tables, root)
        yield root


def _write_drive(name: str, tables: Any, root: Path) -> None:
    if not isinstance(tables, Mapping) or "tracks" not in tables:
        raise IcdpError(f"{name!r} is not a drive; give {{'a-drive': {{'tracks': table}}, 'lanes': table}}")
    if not name or name.startswith(".") or Path(name).name != name:
        raise IcdpError(f"{name!r} cannot name a drive; choose what could name a visible folder")
    (root / name).mkdir()
    for kind, table in tables.items():
        if kind not in TABLES:
            raise unknown("table", str(kind), TABLES)
        _write(table, root / name, kind)


def _write(table: Any, folder: Path, kind: str) -> Path:
    try:
        if isinstance(table, str | Path):
            source = Path(table).expanduser()
            if source.suffix.lower() not in SUFFIXES:
                raise IcdpError(f"{source} is not a table that icdp reads; give a {' or '.join(SUFFIXES)} file")
            return Path(shutil.copyfile(source, folder / f"{kind}{source.suffix}"))
        if isinstance(table, np.ndarray) and table.dtype.names:
            table = {name: table[name] for name in table.dtype.names}
        columns = pa.table(_broadcast(table) if isinstance(table, Mapping) else table)
        pyarrow.parquet.write_table(columns, folder / f"{kind}.parquet")
    except (pa.ArrowException, TypeError, ValueError, OSError) as error:
        raise IcdpError(
            f"the {kind} of {folder.name} cannot be used: {error}. A table is a data frame, a dict of columns of one "
            "length, or a file's path"
        ) from error
    return folder / f"{kind}.parquet"


def _broadcast(columns: Mapping[str, Any]) -> dict[str, Any]:
    """A single value stands for a whole column."""
    rows = max((len(column) for column in columns.values() if not np.isscalar(column)), default=0)
    return {name: pa.repeat(column, rows) if np.isscalar(column) else column for name, column in columns.items()}
