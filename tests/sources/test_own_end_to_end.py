import numpy as np
import pyarrow as pa
import pytest
from manual.pages import blocks, follow
from sources.roads import arc, bend_drive, bend_lanes, on_bend, read_only_log, ticks, write_drive

import icdp
from icdp.evaluation.result import Result
from icdp.store.reader import Store

NOW_S = 8


def mean_score(result):
    return np.mean([outcome.score for outcome in result.outcomes])


def test_the_manual_takes_a_reader_from_csv_to_a_scored_planner(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    as_files, from_memory = blocks("own-logs.md", "python")
    exec(as_files, {})
    follow("own-logs.md")
    exec(from_memory, {})
    assert mean_score(Result("results/human")) > 0.95
    assert Result("results/planner").complete and len(Result("results/planner").outcomes) == 3
    assert len(Store("store").logs) == 4


def known_at_now(log):
    frames = log.traffic.frames[log.traffic.frames["time_us"] <= NOW_S * 1e6]
    boxes = log.traffic.boxes[: frames["boxes"][-1, 1]]
    return frames, boxes, log.states[: len(frames) - log.drivers["frames"][0, 0]], log.routes[: log.legs["route"][0, 1]]


@pytest.mark.parametrize("velocity", [True, False])
@pytest.mark.parametrize("later", ["swerves", "vanishes"])
def test_streams_out_of_step_show_nothing_of_their_later_rows(tmp_path, velocity, later):
    rows = on_bend("ego", ticks(20, 7.3), velocity=velocity)
    rows += on_bend("lead", ticks(20, 3, 0.04), start=30, velocity=velocity)
    rows += [row for row in on_bend("shy", ticks(20), start=60, velocity=velocity) if not 7.75 < row["time"] < 8.15]
    altered = [
        row if row["time"] <= NOW_S else row | {"y": row["y"] + 0.5, "length": 5.0, "type": "bicycle"}
        for row in rows
        if row["time"] <= NOW_S or row["track"] == "ego" or later == "swerves"
    ]
    usual, other = (read_only_log(write_drive(tmp_path / name, own))[0] for name, own in (("a", rows), ("b", altered)))
    np.testing.assert_equal(known_at_now(other), known_at_now(usual))
    assert not np.array_equal(other.states, usual.states)


def moved(rows, turn, shift):
    def move(row):
        place = complex(row["x"], row["y"]) * np.exp(1j * turn) + shift
        changes = {"x": place.real, "y": place.imag}
        if "heading" in row:
            velocity = complex(row["vx"], row["vy"]) * np.exp(1j * turn)
            changes |= {"heading": row["heading"] + turn, "vx": velocity.real, "vy": velocity.imag}
        return row | changes

    return [move(row) for row in rows]


def test_a_scene_turned_and_moved_four_thousand_kilometres_scores_the_same(tmp_path):
    for name, motion in {"near": (0, 0), "far": (3.0, 5e5 + 4e6j)}.items():
        write_drive(tmp_path / "fleet" / name, moved(bend_drive(), *motion), moved(bend_lanes(speed_limit=11), *motion))
    icdp.ingest(tmp_path / "fleet", tmp_path / "store", workers=1)
    far, near = icdp.eval("log", tmp_path / "store", tmp_path / "out", mode="nonreactive", split="all").outcomes
    assert far.metrics == pytest.approx(near.metrics, abs=1e-6)
    assert near.metrics["speed_limit_compliance"] == pytest.approx(1 - 1 / 2.23, abs=0.01)


def test_the_human_scores_well_over_several_laps_of_a_motorway_with_no_limits(tmp_path):
    radius, time = 1000.0, ticks(600)
    ring, angle = arc((0, 0), radius, 0, 360, 721), 25 * time / radius
    lanes = pa.table({"lane": np.ones(721, int), "x": ring[:, 0], "y": ring[:, 1], "width": np.full(721, 3.7)})
    tracks = {"time": time, "track": "ego", "type": "truck", "length": 7.0, "width": 2.5, "heading": angle + np.pi / 2}
    tracks |= {"x": radius * np.cos(angle), "y": radius * np.sin(angle)}
    icdp.ingest({"day": {"tracks": tracks, "lanes": lanes}}, tmp_path / "store", workers=1)
    result = icdp.eval("log", tmp_path / "store", tmp_path / "out", mode="nonreactive", split="all", workers=1)
    assert len(result.outcomes) == 39 and mean_score(result) > 0.98
    assert Store(tmp_path / "store").map("day").segments["speed_limit"] == pytest.approx(25)
