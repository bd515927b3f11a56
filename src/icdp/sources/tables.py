"""Columns of CSV, Parquet and Feather files, as programs, people and spreadsheets save them."""

import csv
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from icdp.errors import IcdpError, within

MOST_BYTES = 4 * 2**30
MOST_ROWS = 50_000_000
HEADER_LINES, LONGEST_LINE = 30, 2**16
SI_UNITS = ("", "m", "s", "rad", "m/s", "mps", "utc")

Converter = Callable[[pa.Array], pa.Array]


class Table:
    """The columns that were asked for and found, without the rows that are empty in all of them."""

    def __init__(self, columns: pa.Table) -> None:
        self._columns = columns

    def __len__(self) -> int:
        return self._columns.num_rows

    def __contains__(self, name: str) -> bool:
        """Whether the column is there and holds a value."""
        return name in self._columns.column_names and self._columns[name].null_count < len(self)

    def __getitem__(self, name: str) -> np.ndarray:
        """A column of numbers, with NaN where a cell, or the whole column, is missing."""
        return self._columns[name].to_numpy() if name in self else np.full(len(self), np.nan)

    def labels(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """A column of text, as its sorted different values and each row's position among them. Missing cells are ''."""
        column = pc.fill_null(self._columns[name], "")
        values = pc.unique(column).sort()
        return np.array(values.to_pylist(), str), pc.index_in(column, values).to_numpy()


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Name the file or field in whatever goes wrong with it."""
    with within(source, pa.ArrowException, OSError, csv.Error):
        try:
            yield
        except PermissionError as error:
            raise IcdpError("you have no permission to read it") from error
        except UnicodeError as error:
            raise IcdpError("it holds text that is not UTF-8; save it as UTF-8") from error


def read_table(path: Path, required: Mapping[str, Converter], optional: Mapping[str, Converter] = {}) -> Table:
    """Columns by name, in any letter case, each through one of the converters in cells.py.

    Every row must have a value in the required ones.
    """
    with blaming(path):
        if not path.is_file():
            raise IcdpError(f"{'it is a folder' if path.is_dir() else 'there is no such file'}; give a table's file")
        if path.stat().st_size > MOST_BYTES:
            raise IcdpError(f"it is over the limit of {MOST_BYTES / 2**30:.0f} GiB; split the drive")
        read = {".parquet": _parquet_batches, ".feather": _feather_batches}.get(path.suffix.lower(), _csv_batches)
        converters = {**required, **optional}
        parts, rows = [], 0
        for batch in read(path, required, converters):
            parts.append(_converted(batch, converters))
            rows += len(batch)
            _check_rows(rows)
        table = pa.concat_tables(parts) if parts else pa.table({name: pa.nulls(0, pa.string()) for name in required})
        for name in required:
            if table[name].null_count:
                raise IcdpError(f"{name} has no value in data row {pc.index(table[name].is_null(), True).as_py() + 1}")
        return Table(table)


def _check_rows(rows: int) -> None:
    if rows > MOST_ROWS:
        raise IcdpError(f"it has over the limit of {MOST_ROWS:,} rows; split the drive")


def _converted(batch: pa.RecordBatch, converters: Mapping[str, Converter]) -> pa.Table:
    batch.validate(full=True)
    columns = {}
    for name, cells in zip(batch.column_names, batch.columns, strict=True):
        with blaming(f"column {name}"):
            columns[name] = converters[name](cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells)
    filled = np.any([cells.is_valid().to_numpy(zero_copy_only=False) for cells in columns.values()], axis=0)
    return pa.table(columns) if filled.all() else pa.table(columns).filter(filled)


def _name_and_unit(heading: str) -> tuple[str, str]:
    name, _, unit = heading.lower().replace("[", "(").partition("(")
    return re.sub(r"[\s-]+", "_", name.strip("# \t\xa0\"'")), unit.strip(" )]")


def _positions(headings: list[str], required: Collection[str], wanted: Collection[str]) -> dict[str, int]:
    positions: dict[str, int] = {}
    for position, heading in enumerate(headings):
        name, unit = _name_and_unit(heading)
        if name in positions:
            raise IcdpError(f"two columns are named {name}")
        if name in wanted:
            if unit not in SI_UNITS:
                raise IcdpError(f"column {heading!r} is not in metres, seconds and radians; convert it")
            positions[name] = position
    if missing := [name for name in required if name not in positions]:
        raise IcdpError(f"it has no column {', '.join(missing)}; its columns are {', '.join(headings)[:200] or 'none'}")
    return positions


def _parquet_batches(path: Path, required: Collection[str], wanted: Collection[str]) -> Iterator[pa.RecordBatch]:
    with pyarrow.parquet.ParquetFile(path) as file:
        _check_rows(file.metadata.num_rows)
        headings = file.schema_arrow.names
        positions = _positions(headings, required, wanted)
        chosen = [headings[position] for position in positions.values()]
        for batch in file.iter_batches(columns=chosen, use_threads=False):
            yield batch.select(chosen).rename_columns(list(positions))


def _feather_batches(path: Path, required: Collection[str], wanted: Collection[str]) -> Iterator[pa.RecordBatch]:
    with pa.ipc.open_file(path) as file:
        positions = _positions(file.schema.names, required, wanted)
        for index in range(file.num_record_batches):
            yield file.get_batch(index).select(list(positions.values())).rename_columns(list(positions))


def _header(path: Path, required: Collection[str]) -> tuple[int, str, list[str]]:
    """The line and separator that give the most required names, as the line's number, that separator and its cells."""
    with path.open(encoding="utf-8-sig") as file:
        lines = list(islice(iter(lambda: file.readline(LONGEST_LINE), ""), HEADER_LINES)) or [""]
    options = [
        (number, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))
        for number, line in enumerate(lines)
        for separator in ",;\t|"
    ]
    return max(options, key=lambda option: len({_name_and_unit(cell)[0] for cell in option[2]} & set(required)))


def _csv_batches(path: Path, required: Collection[str], wanted: Collection[str]) -> Iterator[pa.RecordBatch]:
    line, separator, headings = _header(path, required)
    positions = _positions(headings, required, wanted)
    numbered = [str(position) for position in range(len(headings))]
    chosen = [numbered[position] for position in positions.values()]

    def ragged(row: Any) -> str:
        return "error" if row.text.strip(f"{separator} \t\x1a") and not row.text.startswith("#") else "skip"

    with pyarrow.csv.open_csv(
        path,
        pyarrow.csv.ReadOptions(skip_rows=line + 1, column_names=numbered, use_threads=False, encoding="utf-8-sig"),
        pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=ragged),
        pyarrow.csv.ConvertOptions(include_columns=chosen, column_types=dict.fromkeys(chosen, pa.string())),
    ) as reader:
        for batch in reader:
            yield batch.rename_columns(list(positions))
