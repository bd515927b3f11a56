"""What the report concludes from scores that are known."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from reporting.made_up import COLLISIONS, NONREACTIVE, PROGRESS, REACTIVE, devkit_file, scored

import icdp
from icdp.evaluation.result import Result
from icdp.reporting.comparison import CLEAR, NOISE, SEEDS, UNKNOWN, alerts, compare, published
from icdp.reporting.inputs import read_planners
from icdp.reporting.losses import causes_of, lost_by_metric, mean_losses
from icdp.reporting.robustness import trends
from icdp.reporting.runs import gather

HARD_AND_EASY = np.random.default_rng(0).uniform(0.1, 0.8, 400)


def verdict_on(*sources):
    (comparison,) = compare(read_planners(sources))
    return comparison


def alerts_on(*sources):
    planners = read_planners(sources)
    return dict(alerts(compare(planners), planners))


def test_pairing_finds_a_gap_that_the_separate_intervals_hide(tmp_path):
    comparison = verdict_on(scored(tmp_path, "old", HARD_AND_EASY), scored(tmp_path, "new", HARD_AND_EASY + 0.01))
    new, old = comparison.standings
    assert new.score.low < old.score.high
    assert comparison.differences[0].verdict == CLEAR
    assert comparison.headline == "new beats old by 1.0 points, which is more than noise."


def test_luck_is_called_noise(tmp_path):
    shuffled = np.random.default_rng(1).permutation(HARD_AND_EASY) + 0.005
    comparison = verdict_on(scored(tmp_path, "old", HARD_AND_EASY), scored(tmp_path, "new", shuffled))
    assert comparison.differences[0].verdict == NOISE
    assert comparison.headline == "new leads old by 0.5 points, which is within noise."


def test_many_logs_of_three_drives_settle_nothing(tmp_path):
    files = [scored(tmp_path, name, HARD_AND_EASY + gain, drives=3) for name, gain in (("old", 0), ("new", 0.1))]
    comparison = verdict_on(*files)
    assert comparison.differences[0].verdict == UNKNOWN
    assert "too few logs" in comparison.headline


@pytest.mark.parametrize(("spread", "verdict"), [(0.05, SEEDS), (0.001, CLEAR)])
def test_runs_form_one_row_and_a_gap_must_exceed_their_spread(tmp_path, spread, verdict):
    seeds = [scored(tmp_path, f"seed{step}", HARD_AND_EASY + 0.02 + step * spread) for step in (-1, 0, 1)]
    comparison = verdict_on(*(f"new={path}" for path in seeds), scored(tmp_path, "old", HARD_AND_EASY))
    new, old = comparison.standings
    assert (new.planner.name, len(new.runs), new.score.scenarios, old.spread) == ("new", 3, 400, None)
    assert new.spread == pytest.approx(spread)
    assert comparison.differences[0].verdict == verdict


def test_checkpoints_of_one_run_form_one_row_by_themselves(trained_result):
    (planner,) = read_planners([trained_result, trained_result.with_name("checkpoint-0")])
    assert planner.name == "icdp-seed0"
    assert len({run.result.summary["planner"]["weights_hash"] for run in planner.runs}) == 2


def test_a_copy_of_a_result_is_not_one_more_run(trained_result, tmp_path):
    (planner,) = read_planners([trained_result, shutil.copytree(trained_result, tmp_path / "copy")])
    assert len(planner.runs) == 1


def test_one_seed_trained_twice_to_other_weights_is_two_rows(trained_result):
    first, second = read_planners([trained_result, trained_result.with_name("checkpoint-0")])[0].runs
    elsewhere = replace(second, origin=second.origin / "elsewhere")
    assert len(gather([(None, first), (None, elsewhere)])) == 2
    assert len(gather([(None, first), (None, replace(elsewhere, seed=1))])) == 1


def test_more_checkpoints_do_not_make_up_for_few_seeds(tmp_path):
    seeds = [scored(tmp_path, f"seed{step}", HARD_AND_EASY + 0.02 + step * 0.015) for step in (-1, 0, 1)]
    new, old = read_planners([*(f"new={path}" for path in seeds), scored(tmp_path, "old", HARD_AND_EASY)])
    checkpoints = [replace(run, seed=seed) for seed, run in enumerate(new.runs) for _ in range(10)]
    assert compare([replace(new, runs=checkpoints), old])[0].differences[0].verdict == SEEDS


def test_on_different_sets_the_shared_scenarios_decide(tmp_path):
    lucky = scored(tmp_path, "lucky", [0.4] * 100 + [1.0] * 100)
    better = scored(tmp_path, "better", [0.5] * 100)
    comparison = verdict_on(lucky, better)
    assert comparison.standings[0].planner.name == "lucky"
    assert comparison.headline.startswith("better beats lucky by 10.0 points")
    assert alerts_on(lucky, better)["The scenario sets differ"].startswith("100 of the 200")
    assert "share no scenario" in verdict_on(better, scored(tmp_path, "apart", [1.0] * 50, first=500)).headline


def test_failures_and_overlap_are_marked_in_the_page_and_in_every_table(failed_result, results, tmp_path):
    assert {"Incomplete", "Overlaps training"} == alerts_on(failed_result).keys()
    assert "out of ideas" in causes_of(failed_result.outcomes[0])[0].text
    assert "which count as 0" in (failed_result.folder / "report.html").read_text()
    files = icdp.report([failed_result, results[0]], tables=tmp_path / "tables")
    assert all("(incomplete, overlaps training)" in file.read_text() for file in files)
    assert icdp.report(failed_result, gifs=tmp_path / "gifs", replays=1)


def test_lost_points_worked_by_hand(tmp_path):
    metrics = {"a": {PROGRESS: 0.6, "ego_is_comfortable": 0.0}, "b": {COLLISIONS: 0.5, PROGRESS: 0.6}, "c": {}}
    (planner,) = read_planners([devkit_file(tmp_path / REACTIVE, metrics)])
    a, b, c = map(lost_by_metric, planner.runs[0].outcomes.values())
    assert a == pytest.approx({PROGRESS: 0.4 * 5 / 16, "ego_is_comfortable": 2 / 16})
    assert b == pytest.approx({COLLISIONS: 0.5, PROGRESS: 0.5 * 0.4 * 5 / 16})
    assert c == {}
    assert mean_losses(planner, "reactive")[PROGRESS] == pytest.approx((1.5 * 0.4 * 5 / 16 / 3, 2))


def test_another_benchmarks_metric_gets_its_share(tmp_path):
    metrics = {"a": {"lane_changes_to_goal": 0.0, "score": 0.8}}
    (planner,) = read_planners([devkit_file(tmp_path / REACTIVE, metrics)])
    assert mean_losses(planner, "reactive") == {"lane_changes_to_goal": pytest.approx((0.2, 1))}


def test_causes_add_up_to_each_scenarios_loss(results):
    for outcome in Result(results[1]).outcomes:
        assert sum(cause.lost for cause in causes_of(outcome)) == pytest.approx(1 - outcome.score)


def test_the_devkits_files_pair_with_ours_by_token(results, tmp_path):
    ours = Result(results[1]).outcomes
    for mode, name in {"nonreactive": NONREACTIVE, "reactive": REACTIVE}.items():
        metrics = {outcome.token: outcome.metrics for outcome in reversed(ours) if outcome.mode == mode}
        devkit_file(tmp_path / mode / "2026.01.01/aggregator_metric" / name, metrics)
    (tmp_path / "reactive/2026.01.01/aggregator_metric/open_loop_boxes_weighted_average_metrics.parquet").touch()
    for comparison in compare(read_planners([results[1], tmp_path])):
        (difference,) = comparison.differences
        assert (difference.gap.mean, difference.gap.scenarios) == (0, 12)


def test_published_scores_are_listed_on_a_whole_official_split_alone(samples, tmp_path):
    tokens = json.loads((samples / "splits/test14-hard.json").read_text())["tokens"]
    whole = devkit_file(tmp_path / "whole" / REACTIVE, {token: {} for token in tokens})
    rows = {(split, name): row for split, name, row in published(read_planners([whole]))}
    assert rows["Test14-Hard", "Diffusion Planner"][:2] == (75.99, 69.22)
    assert {split for split, _ in rows} == {"Test14-Hard"}
    assert "published, not measured" in icdp.report(whole, tmp_path / "page.html")[0].read_text()
    assert not published(read_planners([devkit_file(tmp_path / REACTIVE, {token: {} for token in tokens[1:]})]))


def test_degraded_runs_are_rows_of_their_own_and_points_on_a_trend(road_store, results, tmp_path):
    slippery = [
        icdp.eval("log", road_store, tmp_path / str(grip), mode="nonreactive", grip=grip, workers=1)
        for grip in (0.05, 0.5)
    ]
    planners = read_planners([*slippery, results[0]])
    assert [planner.name for planner in planners] == ["log (a grip of 0.05)", "log (a grip of 0.5)", "log"]
    (trend,) = trends(compare(planners))
    assert trend.levels == [None, 0.5, 0.05]
    assert trend.lines[0][0.05].score.mean < trend.lines[0][None].score.mean
    assert icdp.report([*slippery, results[0]], tmp_path / "page.html")[0].read_text().count("<circle") == 3


def test_bad_inputs_are_named(results, tmp_path):
    def refusal(*sources, **options):
        with pytest.raises(icdp.IcdpError) as error:
            icdp.report(sources, **{"out": tmp_path / "page.html"} | options)
        assert not (tmp_path / "page.html").exists()
        return str(error.value)

    one = {"a": {}}
    twins = [devkit_file(tmp_path / name / REACTIVE, one) for name in "ab"]
    (tmp_path / "cut.parquet").write_bytes(twins[0].read_bytes()[:200])
    unfinished = shutil.copytree(results[0], tmp_path / "unfinished", ignore=shutil.ignore_patterns("summary.json"))
    assert "NAME=FILE" in refusal(*twins)
    assert "no file or folder" in refusal(tmp_path / "absent")
    assert "holds neither" in refusal(tmp_path)
    assert "give its folder" in refusal(results[0] / "scores.csv")
    assert "has not finished" in refusal(unfinished)
    assert "whole Parquet file" in refusal(tmp_path / "cut.parquet")
    assert "open-loop" in refusal(devkit_file(tmp_path / "open_loop_boxes.parquet", one))
    assert "how the traffic behaved" in refusal(devkit_file(tmp_path / "scores.parquet", one))
    assert "score is 93.0" in refusal(devkit_file(tmp_path / REACTIVE, {"a": {"score": 93.0}}))
    assert "no replay of the scenario 'feed'" in refusal(*results, replay="feed")
    assert "ends in .html" in refusal(*results, out=results[0] / "scores.csv")
    assert "would be overwritten" in refusal(*results, tables=results[0])
