import json

import pytest
from typer.testing import CliRunner

import icdp
from icdp.cli import app
from icdp.commands.benchmarks import simulation
from icdp.commands.benchmarks.row import Row


def test_bench_prints_the_hardware_and_an_areas_rows(monkeypatch):
    monkeypatch.setattr(
        simulation, "measure", lambda folder: [Row("a case", 1234.5 * folder.is_dir(), "ms", 2, "a peer")]
    )
    figures = json.loads(CliRunner().invoke(app, ["bench", "simulation", "--json"]).stdout)
    assert figures["hardware"]["cores"] >= 1 and [row["value"] for row in figures["rows"]] == [1234.5]
    assert "1,234 ms  against 2: a peer" in CliRunner().invoke(app, ["bench", "Simulation"]).stdout


def test_a_module_that_measures_nothing_is_no_area():
    with pytest.raises(icdp.IcdpError, match="unknown area 'synthetic'"):
        icdp.bench("synthetic")


def test_an_area_that_fails_is_named_and_costs_no_other_row(monkeypatch):
    def measure(folder):
        yield Row("a case", 1, "ms")
        raise icdp.IcdpError("the disk is full")

    monkeypatch.setattr(simulation, "measure", measure)
    outcome = CliRunner().invoke(app, ["bench", "simulation"])
    assert outcome.exit_code == 1 and "a case" in outcome.stdout
    assert outcome.stdout.endswith("failed: simulation: the disk is full\n")
