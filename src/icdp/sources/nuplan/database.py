"""Reading SQLite files, which nuPlan's logs and maps both are."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from icdp.errors import IcdpError
from icdp.sources.nuplan.pages import read_pages

TOKEN = "S8"


@contextmanager
def opened(path: Path, kind: str) -> Iterator[sqlite3.Connection]:
    """Immutable, so that SQLite takes no lock and writes nothing beside the file. Errors gain the file's name."""
    try:
        path.open("rb").close()  # SQLite would not say why it cannot
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro&immutable=1", uri=True)) as database:
            _check_whole(path, database)
            yield database
    except (sqlite3.Error, UnicodeDecodeError) as error:
        raise IcdpError(f"{path} is damaged, cut short or not a {kind}: {error}") from error
    except OSError as error:
        raise IcdpError(f"{path} cannot be read: {error.strerror}") from error
    except IcdpError as error:
        raise IcdpError(f"{path}: {error}") from error


def _check_whole(path: Path, database: sqlite3.Connection) -> None:
    if (journal := path.with_name(f"{path.name}-wal")).exists() and journal.stat().st_size:
        raise IcdpError(f"its latest rows are still in {journal.name}; close the program that is writing it")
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


def whole_table(database: sqlite3.Connection, table: str, strings: Sequence[str], floats: Sequence[str]) -> np.ndarray:
    """Every row by rowid, as records of `rowid`, the first eight bytes of `strings`, and `floats`."""
    columns = {"rowid": "i8"} | dict.fromkeys(strings, TOKEN) | dict.fromkeys(floats, "f8")
    rows = _from_pages(database, table, columns)
    if rows is None:
        rows = select(database, f"{table} ORDER BY rowid", columns)
    # SQLite counts in an index if there is one, so this finds rows that a damaged page hides.
    (count,) = database.execute(f"SELECT count(*) FROM {table}").fetchone()
    if count != len(rows):
        raise sqlite3.DatabaseError(f"{table} has {len(rows):,} rows, and its index {count:,}")
    return rows


def _from_pages(database: sqlite3.Connection, table: str, columns: dict[str, str]) -> np.ndarray | None:
    stored = [name for (name,) in database.execute("SELECT name FROM pragma_table_xinfo(?)", [table])]
    (root,) = database.execute("SELECT max(rootpage) FROM sqlite_master WHERE name = ?", [table]).fetchone()
    if not isinstance(root, int) or columns.keys() - set(stored) != {"rowid"}:
        return None
    (path,) = database.execute("SELECT CAST(file AS BLOB) FROM pragma_database_list").fetchone()
    places = np.array([list(columns).index(name) if name in columns else 0 for name in stored])
    words = read_pages(Path(os.fsdecode(path)), root, places, np.array([kind == TOKEN for kind in columns.values()]))
    return None if words is None else words.view(list(columns.items()))[:, 0]


def rows_of(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The position in `keys` of each wanted token or id; −1 for those that are not there."""
    if keys.dtype.kind == "S":
        keys, wanted = keys.view(np.uint64), wanted.view(np.uint64)
    return pc.index_in(pa.array(wanted), pa.array(keys)).fill_null(-1).to_numpy()
