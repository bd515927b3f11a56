"""A sweep's table and plots, from results whose scores are known."""

import csv
from xml.etree import ElementTree

import pytest
from reporting.made_up import MARKUP

from icdp.evaluation.result import Result
from icdp.reporting.plots import BOTTOM, LEFT, RIGHT, TOP, round_axis, setting_axis
from icdp.reporting.style import PLOT_COLOURS, PLOT_INK
from icdp.reporting.sweep import write_sweep_report
from icdp.sweeps.experiment import Variant

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def folder(results, tmp_path):
    """`constant-velocity` runs into the parked car in half of the drives, and `log` in none."""
    safe, crashing = results
    varied = [(Variant(MARKUP, "gain", gain), own) for gain, own in [(10, results), (1, [crashing]), (100, [safe])]]
    write_sweep_report({"val": [(Variant("log"), [safe]), *varied], "other": [(Variant("log"), [safe])]}, tmp_path)
    return tmp_path


def test_the_table_gives_collisions_and_the_difference_from_the_first_planner(folder, results):
    rows = [
        row for row in csv.DictReader((folder / "table.csv").read_text().splitlines()) if row["Mode"] == "Non-reactive"
    ]
    assert [(row["Benchmark"], row["Value"], float(row["At-fault collisions"])) for row in rows] == [
        *[("val", "", 0), ("val", "10", 25), ("val", "1", 50), ("val", "100", 0), ("other", "", 0)]
    ]
    safe, crashing = (100 * Result(own).summary["modes"]["nonreactive"]["score"] for own in results)
    low, gap, high = (float(rows[2][name]) for name in ("Difference from", "Difference", "Difference to"))
    assert gap == pytest.approx(crashing - safe, abs=1e-3) and low < gap < high < 0


def test_a_line_rises_with_the_score_and_names_stay_text(folder):
    plot = ElementTree.parse(folder / "plots/val-nonreactive-gain.svg")
    xs, ys = zip(
        *(map(float, pair.split(",")) for pair in plot.find(f"{SVG}polyline").get("points").split()), strict=True
    )
    assert LEFT < xs[0] < xs[2] < RIGHT and BOTTOM > ys[0] > ys[2] >= TOP
    assert (xs[1], ys[1]) == pytest.approx(((xs[0] + xs[2]) / 2, (ys[0] + ys[2]) / 2), abs=0.1)
    assert MARKUP in [text.text for text in plot.iter(f"{SVG}text")]
    assert MARKUP not in (folder / "report.html").read_text()


def test_what_an_edited_file_no_longer_gives_is_removed(folder, results):
    (folder / "notes.md").write_text("mine")
    write_sweep_report({"val": [(Variant("log"), results[:1])]}, folder)
    assert not [*folder.rglob("*gain*"), *folder.rglob("*other*")] and (folder / "notes.md").exists()


def test_axes_suit_their_values():
    assert not setting_axis("", dict.fromkeys([16, 32, 48, 64], "")).logarithmic
    assert not setting_axis("", dict.fromkeys([0, 1, 10], "")).logarithmic
    for values, ticks in [([0], ["0", "0.1"]), ([100], ["99.9", "100"]), ([-3.2, -0.5], ["−3.5", "−0.5"])]:
        first, *_, last = round_axis("", values).ticks.values()
        assert [first, last] == ticks


@pytest.mark.parametrize("colour", [PLOT_INK, *PLOT_COLOURS])
def test_plots_can_be_read_on_light_and_dark(colour):
    def luminance(code):
        """As WCAG 2 defines it, plus its 0.05 of flare."""
        linear = [
            c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4
            for c in (b / 255 for b in bytes.fromhex(code[1:]))
        ]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05

    assert 3 * luminance("#0d1117") <= luminance(colour) <= luminance("#ffffff") / 3
