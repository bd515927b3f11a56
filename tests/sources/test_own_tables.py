"""Tables as people and spreadsheets save them give the very same log."""

import random
import re

import pyarrow.csv
import pyarrow.parquet
import pytest
from sources.roads import read_only_log, write_drive

from icdp.errors import IcdpError
from icdp.sources import tables
from icdp.sources.cells import number
from icdp.store.records import encode_log, encode_map


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def header(change):
    return lambda text: change(text.partition("\n")[0]) + "\n" + text.partition("\n")[2]


def european(text):
    return text.replace(",", ";").replace(".", ",")


SPELLINGS = {
    "semicolons and decimal commas": european,
    "quoted decimal commas": lambda text: re.sub(r"(-?\d+)\.(\d+(e-\d+)?)", r'"\1,\2"', text),
    "tabs": lambda text: text.replace(",", "\t"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "Windows line ends": lambda text: text.replace("\n", "\r\n"),
    "old Mac line ends": lambda text: text.replace("\n", "\r"),
    "letter case": header(str.title),
    "units in the header": header(
        lambda line: line.replace("width", "width (m)").replace("speed_limit", "Speed limit")
    ),
    "spaces": lambda text: text.replace(",", " , "),
    "quotes": each_line(lambda line: ",".join(f'"{cell}"' for cell in line.split(","))),
    "extra columns": each_line(lambda line: f'7,{line},"a, note",'),
    "blank rows": each_line(lambda line: f"{line}\n\n  \n{',' * line.count(',')}"),
    "a title": lambda text: "Fleet export, März\n\n" + text,
    "all at once": lambda text: ("\ufeffsep=;\nExport;;;\n\n" + european(text) + ";;\n").replace("\n", "\r\n"),
}


def encoded(folder):
    log, map = read_only_log(folder)
    return encode_log(log), encode_map(map)


@pytest.fixture
def drive(tmp_path):
    lights, tags = [{"time": 1.5, "lane": "left-b", "state": "red"}], [{"start": 1.5, "end": 3, "tag": "rain"}]
    return write_drive(tmp_path / "drive", lights=lights, tags=tags)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_the_way_a_csv_is_saved_changes_nothing(drive, spelling):
    clean = encoded(drive)
    for path in drive.iterdir():
        path.write_bytes(SPELLINGS[spelling](path.read_text()).encode())
    assert encoded(drive) == clean


def test_parquet_gives_the_same_as_csv(drive):
    clean = encoded(drive)
    for path in list(drive.iterdir()):
        pyarrow.parquet.write_table(pyarrow.csv.read_csv(path), path.with_suffix(".parquet"))
        path.unlink()
    assert encoded(drive) == clean


def test_rows_may_be_shuffled_and_repeated(drive):
    clean = encoded(drive)
    first, *lines = (drive / "tracks.csv").read_text().splitlines()
    (drive / "tracks.csv").write_text("\n".join([first, *random.Random(0).sample(lines * 2, len(lines) * 2)]))
    assert encoded(drive) == clean


@pytest.mark.parametrize("cells", ["1,234,567.5 | −2.5", "1.234.567,5 | -2,5", "1 234 567,5 | -2,5"])
def test_thousands_separators_are_read_where_they_cannot_be_mistaken(cells):
    assert number(pyarrow.array(cells.split("|"))).to_pylist() == [1_234_567.5, -2.5]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"x;y\n1,5;1\n2.5;1\n", "may separate thousands"),
        (b"x\ty\n1,234\t1\n999\t1\n", "may separate thousands"),
        (b"x (ft),y\n1,2\n", "is not in metres"),
        (b"x,y,X\n1,2,3\n", "two columns are named x"),
        (b"x,y\n1,2\n3\n", "Expected 2 columns, got 1"),
        (b"x,y\n1,two\n", "column y.*'two'"),
        ("x,y\n1,2\n".encode("utf-16"), "save it as UTF-8"),
        (b"", "no column x, y"),
    ],
)
def test_what_is_ambiguous_or_broken_is_named(tmp_path, content, message):
    (tmp_path / "table.csv").write_bytes(content)
    with pytest.raises(IcdpError, match=rf"table\.csv: .*{message}"):
        tables.read_table(tmp_path / "table.csv", {"x": number, "y": number})


def test_tables_over_the_limits_are_refused(drive, monkeypatch):
    with (drive / "huge.csv").open("wb") as file:
        file.truncate(tables.MOST_BYTES + 1)
    with pytest.raises(IcdpError, match="over the limit of 4 GiB"):
        tables.read_table(drive / "huge.csv", {"x": number})
    monkeypatch.setattr(tables, "MOST_ROWS", 300)
    with pytest.raises(IcdpError, match="over the limit of 300 rows"):
        tables.read_table(drive / "tracks.csv", {"x": number})
