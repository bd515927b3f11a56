"""From sample logs to a score, through the commands."""

import csv
import subprocess
import sys

import pytest

from icdp.training.run import read_curves


def command(*words):
    done = subprocess.run([sys.executable, "-m", "icdp", *map(str, words)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["argoverse_store", "reference_store"])
def test_a_planner_is_trained_and_scored(source, request, tmp_path):
    store, run, result = request.getfixturevalue(source), tmp_path / "run", tmp_path / "result"
    sizes = ["--set", "bc_batch_size=64", "--set", "batch_size=16", "--set", "warmup_updates=5"]
    command("train", store, "--out", run, "--preset", "tiny", "--bc-updates", 150, "--updates", 10, *sizes)
    curves = read_curves(run)
    assert curves[5]["loss/actor"] < 0.6 * curves[0]["loss/actor"]
    command("eval", run, store, "--out", result, "--limit", 4)
    rows = list(csv.DictReader((result / "scores.csv").open()))
    assert {row["mode"] for row in rows} == {"nonreactive", "reactive"}
    assert {row["status"] for row in rows} == {"ok"}
    assert max(float(row["ego_progress_along_expert_route"]) for row in rows) > 0.3
