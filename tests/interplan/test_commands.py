"""interPlan-style scenarios through generate, eval and report."""

import csv
import shutil

import pytest
from typer.testing import CliRunner

import icdp
from icdp import IcdpError
from icdp.cli import app
from icdp.evaluation.summary import describe
from icdp.interplan import sets
from icdp.interplan.families import CRASH, FAMILIES, JAYWALKER, OVERTAKE, families_named
from icdp.reporting.losses import lost_by_metric
from icdp.store.reader import Store


@pytest.fixture(scope="module")
def result(stages, tmp_path_factory):
    return icdp.eval("log", stages, tmp_path_factory.mktemp("style") / "result", limit=8)


def test_generated_roads_are_scored_as_their_families_and_labelled(result):
    assert result.complete and sorted(outcome.type for outcome in result.outcomes) == sorted(FAMILIES)
    assert {outcome.mode for outcome in result.outcomes} == {"reactive"}
    text = describe(result.summary)
    assert "8 families on the maps of val (interPlan-style): 8 of 8" in text and "not comparable" in text
    assert "lane_changes_to_goal" in text and f"{CRASH} (1)" in text


def test_the_report_has_a_column_for_each_family_and_the_label_in_every_table(result, tmp_path):
    icdp.report([result.folder], tmp_path / "report.html", tables=tmp_path)
    with (tmp_path / "families.csv").open(encoding="utf-8", newline="") as file:
        (row,) = csv.DictReader(file)
    assert row["Planner"] == "log (interPlan-style)"
    for outcome in result.outcomes:
        assert float(row[FAMILIES[outcome.type].title]) == pytest.approx(100 * outcome.score, abs=1e-3)
        assert sum(lost_by_metric(outcome).values()) == pytest.approx(1 - outcome.score)
    assert "Passing the jaywalker" in (tmp_path / "metrics.csv").read_text("utf-8")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Score, by interPlan family" in page and "not comparable with published scores" in page


def test_no_published_scores_stand_beside_it(result, tmp_path):
    other = shutil.copytree(result.folder, tmp_path / "val14")
    text = (other / "summary.json").read_text()
    text = text.replace('"official": null', '"official": "Val14"').replace(
        '"benchmark": "interPlan-style"', '"benchmark": null'
    )
    (other / "summary.json").write_text(text)
    for sources, listed in (([other], True), ([other, result.folder], False)):
        icdp.report(sources, tmp_path / "report.html")
        assert ('id="published"' in (tmp_path / "report.html").read_text("utf-8")) == listed


def test_a_stopped_run_resumes_to_the_same_scores_and_refuses_another_family(result, stages, tmp_path):
    first = icdp.eval("log", stages, tmp_path / "result", limit=8, batch_size=3, workers=1)
    min((first.folder / "parts").iterdir()).unlink()
    again = icdp.eval("log", stages, first.folder, limit=8, mode="reactive")
    assert (again.folder / "scores.csv").read_bytes() == (result.folder / "scores.csv").read_bytes()
    with pytest.raises(IcdpError, match="was scored with families"):
        icdp.eval("log", stages, first.folder, limit=8, family=CRASH)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mode": "nonreactive"}, "no logged traffic to replay"),
        ({"family": "jaywalking"}, f"did you mean '{JAYWALKER}'"),
    ],
)
def test_a_faulty_request_leaves_no_folder(stages, tmp_path, options, message):
    with pytest.raises(IcdpError, match=message):
        icdp.eval("log", stages, tmp_path / "result", **options)
    assert not (tmp_path / "result").exists()


def test_a_map_with_no_site_says_what_the_family_needs(tmp_path):
    icdp.generate(tmp_path / "store", family="Overtake-Parked-Vehicle", scenarios=1)
    with pytest.raises(IcdpError, match="no site for low_traffic_density, which needs two lanes side by side"):
        icdp.eval("log", tmp_path / "store", tmp_path / "result", family="low traffic density", limit=1)
    arguments = ["eval", "log", str(tmp_path / "store"), "--out", str(tmp_path / "result"), "--family", "interplan"]
    run = CliRunner().invoke(app, [*arguments, "--limit", "8"])
    assert run.exit_code == 1 and "INCOMPLETE" in run.stdout and "no site for high_traffic_density" in run.stdout
    assert f"{OVERTAKE} (1)" in run.stdout


def test_any_store_takes_a_family_on_its_val_logs_alone(reference_store, tmp_path):
    result = icdp.eval("constant-velocity", reference_store, tmp_path / "result", family=JAYWALKER, limit=4, seed=3)
    assert result.complete and result.summary["roles"] == {"val": 4}
    same = sets.choose(Store(reference_store), "val", [JAYWALKER], 4, 0, None).choices
    assert [outcome.token for outcome in result.outcomes] == [choice.token for choice in same]


def test_generated_roads_stay_out_of_an_ordinary_evaluation(reference_store, tmp_path):
    folder = shutil.copytree(reference_store, tmp_path / "store")
    before = sets.choose(Store(folder), "val", (), None, 0, None)
    icdp.generate(folder, family=CRASH, scenarios=2)
    after = sets.choose(Store(folder), "val", (), None, 0, None)
    assert (after.choices, after.benchmark) == (before.choices, None) and "2 interPlan-style" in after.notes[0]
    assert len(sets.choose(Store(folder), "val", [CRASH], None, 0, None).choices) == 2


def test_several_families_are_the_same_set_in_any_order_or_spelling():
    assert families_named(f"{JAYWALKER}, Avoid-Crashed-Cars") == families_named(f"{CRASH},{JAYWALKER}")
    assert set(families_named(f"{CRASH},{JAYWALKER}")) == {CRASH, JAYWALKER}
    with pytest.raises(icdp.IcdpError, match="unknown family 'fog'"):
        families_named(f"{CRASH},fog")
