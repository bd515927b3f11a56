"""Truncated and altered files give a sound log or an IcdpError, never another exception."""

import re
import shutil

import numpy as np
import pyarrow.csv
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sources.roads import bend_drive, bend_lanes, write_drive
from sources.samples import waymo_scenario, write_interaction, write_tfrecord

from icdp.errors import IcdpError
from icdp.sources.discovery import discover

VALUES = [b"", b"0", b"-1", b"nan", b"1e30", b"-1e308", b"99999", b"1" * 30, b"\xff", b'"', b"null", b"[]", b"\n"]


DAMAGE = st.tuples(
    st.integers(0, 2**32),
    st.sampled_from(["truncate", "drop"]) | st.sampled_from(VALUES) | st.lists(st.integers(0, 255), min_size=1),
)


def damaged(content, seed, change):
    """At a random place: cut off, lose 100 bytes, put a value in place of the next number, or overwrite."""
    at = int(np.random.default_rng(seed).integers(len(content)))
    if isinstance(change, str):
        return content[:at] + content[at + 100 :] * (change == "drop")
    if isinstance(change, bytes):
        return content[:at] + re.sub(rb"[\d.]+", change, content[at:], count=1)
    return content[:at] + bytes(change) + content[at + len(change) :]


def read_soundly_or_refuse(folder):
    for job in discover([folder], None)[0]:
        try:
            map = job.map.read()
            log = job.read(map)
        except IcdpError as error:
            assert str(folder) in str(error)
            continue
        assert np.isfinite(map.lines).all() and np.isfinite(map.edges).all() and np.isfinite(log.states).all()
        assert all(np.isfinite(log.traffic.boxes[field]).all() for field in log.traffic.boxes.dtype.names)
        assert (np.diff(log.traffic.frames["time_us"]) > 0).all()
        for window in log.windows:
            start, stop = log.drivers[window["driver"]]["frames"]
            assert start <= window["first"] <= stop - window["count"]


def check_each_file(folder, examples):
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        check_file(folder, path, examples)


def check_file(folder, path, examples):
    original = path.read_bytes()

    @settings(max_examples=examples)
    @given(DAMAGE)
    def check(damage):
        path.write_bytes(damaged(original, *damage))
        read_soundly_or_refuse(folder)

    check()
    path.write_bytes(original)


def test_own_csv(tmp_path):
    lights, tags = [{"time": 1, "lane": "left-b", "state": "red"}], [{"start": 1, "end": 3, "tag": "exclude"}]
    check_each_file(write_drive(tmp_path / "drive", bend_drive(8, z=0), bend_lanes(), lights=lights, tags=tags), 15)


def test_own_parquet(tmp_path):
    drive = write_drive(tmp_path / "drive")
    pyarrow.parquet.write_table(pyarrow.csv.read_csv(drive / "tracks.csv"), drive / "tracks.parquet")
    (drive / "tracks.csv").unlink()
    check_file(drive, drive / "tracks.parquet", 20)


def test_interaction(tmp_path):
    check_each_file(write_interaction(tmp_path), 25)


@pytest.mark.parametrize("pattern", ["motion-forecasting/train/08a8b0c9*", "sensor/val/adcf7d18*"])
def test_argoverse(tmp_path, samples, pattern):
    (source,) = (samples / "argoverse2").glob(pattern)
    check_each_file(shutil.copytree(source, tmp_path / source.name, copy_function=shutil.copyfile), 5)


def test_waymo_framing(tmp_path):
    check_each_file(write_tfrecord(tmp_path / "a.tfrecord", waymo_scenario("a")).parent, 15)


@given(DAMAGE)
def test_waymo_payload_under_a_valid_checksum(tmp_path_factory, damage):
    payload = damaged(waymo_scenario("a"), *damage)
    read_soundly_or_refuse(write_tfrecord(tmp_path_factory.mktemp("waymo") / "a.tfrecord", payload).parent)
