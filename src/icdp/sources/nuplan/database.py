"""Reading SQLite files, which nuPlan's logs and maps both are."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from icdp.errors import IcdpError

TOKEN = "S8"


@contextmanager
def opened(path: Path, kind: str) -> Iterator[sqlite3.Connection]:
    """Immutable, so that SQLite takes no lock and writes nothing beside the file. Errors gain the file's name."""
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro&immutable=1", uri=True)) as database:
            _check_length(path, database)
            yield database
    except (sqlite3.Error, UnicodeDecodeError) as error:
        raise IcdpError(f"{path} is damaged, cut short or not a {kind}: {error}") from error
    except IcdpError as error:
        raise IcdpError(f"{path}: {error}") from error


def _check_length(path: Path, database: sqlite3.Connection) -> None:
    # SQLite notices missing pages, but reads the missing end of the last page as zeros.
    (page_size,) = database.execute("PRAGMA page_size").fetchone()
    if path.stat().st_size % page_size:
        raise sqlite3.DatabaseError("it ends in the middle of a page")


def select(database: sqlite3.Connection, source: str, columns: dict[str, str]) -> np.ndarray:
    """The `columns` (expression: dtype) of `source` as records. A NULL float is NaN."""
    rows = database.execute(f"SELECT {', '.join(columns)} FROM {source}")
    try:
        return np.fromiter(rows, np.dtype(list(columns.items())))
    except (TypeError, ValueError, OverflowError) as error:
        raise IcdpError(f"{source.split()[0]} has a value of the wrong type ({error})") from error


def rows_of(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The position in `keys` of each wanted token or id; −1 for those that are not there."""
    if keys.dtype.kind == "S":
        keys, wanted = keys.view(np.uint64), wanted.view(np.uint64)
    if not len(keys):
        return np.full(len(wanted), -1)
    order = np.argsort(keys, kind="stable")
    rows = order[np.minimum(np.searchsorted(keys[order], wanted), len(keys) - 1)]
    return np.where(keys[rows] == wanted, rows, -1)
