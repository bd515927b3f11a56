"""Tables in memory, such as data frames, laid out as the folders that they stand for."""

import hashlib
import re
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
from icdp.files import make_folder, replacing
from icdp.sources.own import SUFFIXES

TABLES = ("tracks", "lanes", "lights", "tags")


class _BadTable(IcdpError):
    """A fault of the table, and not of the disk."""


@contextmanager
def as_folder(drives: Mapping[str, Any], beside: Path, failed: dict[str, str]) -> Iterator[Path]:
    """A temporary folder of own logs from {drive: {"tracks": table, ...}, "lanes": table}.

    It lies `beside` the store, where a cluster's workers can read it and there is room. A drive whose tables cannot
    be used is left out, with the cause in `failed`.
    """
    make_folder(beside.parent)
    with tempfile.TemporaryDirectory(prefix=".icdp-tables-", dir=beside.parent.resolve()) as temporary:
        root = Path(temporary) / "tables"
        root.mkdir()
        if "lanes" in drives:
            # A map takes its folder's name, and this one has no name but its content.
            digest = hashlib.sha256(_write(drives["lanes"], root, "lanes").read_bytes()).hexdigest()
            root = root.rename(root.with_name(f"lanes-{digest[:8]}"))
        for name, tables in drives.items():
            if name != "lanes":
                try:
                    _write_drive(str(name), tables, root)
                except _BadTable as error:
                    failed[str(name)] = str(error)
                    shutil.rmtree(root / str(name))
        if failed and not any(item.is_dir() for item in root.iterdir()):
            raise IcdpError("\n".join(failed.values()))
        yield root


def named_as_given(message: str, root: Path) -> str:
    """The message with tables named as the user knows them, and not by their temporary files."""
    files = rf"{re.escape(str(root))}[\\/]((?P<drive>[^\\/]+)[\\/])?(?P<kind>{'|'.join(TABLES)})\.\w+"
    return re.sub(files, lambda file: _title(file["kind"], file["drive"]), message)


def _title(kind: str, drive: str | None) -> str:
    return f"the {kind} of {drive}" if drive else f"the {kind}"


def _write_drive(name: str, tables: Any, root: Path) -> None:
    if not isinstance(tables, Mapping) or "tracks" not in tables:
        raise IcdpError(f"{name!r} is not a drive; give {{'a-drive': {{'tracks': table}}, 'lanes': table}}")
    if not name or name.startswith(".") or Path(name).name != name:
        raise IcdpError(f"{name!r} cannot name a drive; choose what could name a visible folder")
    (root / name).mkdir()
    for kind, table in tables.items():
        if kind not in TABLES:
            raise unknown("table", str(kind), TABLES)
        _write(table, root / name, kind, name)


def _write(table: Any, folder: Path, kind: str, drive: str | None = None) -> Path:
    try:
        if isinstance(table, str | Path):
            source = Path(table).expanduser()
            if source.suffix.lower() not in SUFFIXES:
                raise _BadTable(f"{source} is not a table that icdp reads; give a {' or '.join(SUFFIXES)} file")
            with source.open("rb") as content, replacing(path := folder / f"{kind}{source.suffix}") as file:
                shutil.copyfileobj(content, file)
            return path
        if isinstance(table, np.ndarray) and table.dtype.names:
            table = {name: table[name] for name in table.dtype.names}
        columns = pa.table(_broadcast(table) if isinstance(table, Mapping) else table)
        with replacing(path := folder / f"{kind}.parquet") as file:
            pyarrow.parquet.write_table(columns, file)
    except (pa.ArrowException, TypeError, ValueError, OSError) as error:
        raise _BadTable(
            f"{_title(kind, drive)} cannot be used: {error}. A table is a data frame, a dict of columns of one "
            "length, or a file's path"
        ) from error
    return path


def _broadcast(columns: Mapping[str, Any]) -> dict[str, Any]:
    """A single value stands for a whole column."""
    rows = max((len(column) for column in columns.values() if not np.isscalar(column)), default=0)
    return {name: pa.repeat(column, rows) if np.isscalar(column) else column for name, column in columns.items()}
