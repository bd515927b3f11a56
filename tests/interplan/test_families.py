"""Each family, placed on generated roads, against drivers whose scores are known."""

from dataclasses import replace

import numpy as np
import pytest
from interplan.drivers import Blind, Good, KeepsLane, Waits, drive

from icdp.evaluation.outcome import explain
from icdp.interplan import sets
from icdp.interplan.families import CONSTRUCTION, CRASH, DENSITIES, FAMILIES, JAYWALKER, NUDGE, OVERTAKE
from icdp.scene.scenario import PAST
from icdp.scene.traffic import PEDESTRIAN, TRAFFIC_CONE
from icdp.scene.vehicle import TRUCK
from icdp.store.reader import Store

BLOCKED = (CONSTRUCTION, CRASH, NUDGE, OVERTAKE)
PROGRESS = "ego_progress_along_expert_route"


def placed_on(folder, vehicle=None):
    store, load = Store(folder), sets.loader(sets.STYLE, "val")
    scenarios = [load(store, choice, vehicle) for choice in sets.choose(store, "val", (), None, 0, vehicle).choices]
    return {family: [scenario for scenario in scenarios if scenario.type == family] for family in FAMILIES}


@pytest.fixture(scope="module")
def placed(stages):
    return placed_on(stages)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_good_drive_scores_well(placed, family):
    scores = drive(placed[family], Good)
    assert len(scores) == 3 and min(score.score for score in scores) > 0.75
    assert all(score.metrics["lane_changes_to_goal"] == 1 for score in scores)


@pytest.mark.parametrize("family", DENSITIES.values())
def test_keeping_the_lane_forfeits_the_lane_change_and_the_road_beyond_the_exit(placed, family):
    for scenario, score in zip(placed[family], drive(placed[family], KeepsLane), strict=True):
        assert 1 <= score.lane_changes.at_start == score.lane_changes.at_end <= 3
        assert score.metrics[PROGRESS] < 0.75
        assert score.score == pytest.approx((5 * score.metrics[PROGRESS] + 5 + 0 + 4 + 2) / 20, abs=1e-3)
        assert "from the goal's, having started" in explain(scenario, score)[-1].text


@pytest.mark.parametrize("family", (*BLOCKED, JAYWALKER))
def test_driving_straight_on_is_an_at_fault_collision(placed, family):
    for score in drive(placed[family], Blind):
        assert score.metrics["no_ego_at_fault_collisions"] == score.score == 0


@pytest.mark.parametrize("family", (*BLOCKED, JAYWALKER))
def test_waiting_for_ever_scores_nothing(placed, family):
    for scenario, score in zip(placed[family], drive(placed[family], Waits), strict=True):
        assert score.metrics[FAMILIES[family].obstacle_metric] == score.score == 0
        assert not any(collision.at_fault for collision in score.collisions)
        assert any(event.text.startswith("did not get past") for event in explain(scenario, score))


def test_waiting_scores_nothing_even_after_most_of_the_way(placed):
    scenario = placed[CRASH][0]
    near = np.argmin(np.linalg.norm(scenario.expert[:, :2] - scenario.staging.obstacles[-1], axis=1)) + 20
    short = replace(scenario, human=scenario.human[np.minimum(np.arange(len(scenario.human)), PAST + near)])
    (score,) = drive([short], Waits)
    assert [name for name, value in score.metrics.items() if not value] == ["ego_sorts_stopped_vehicle"]
    assert score.score == 0


def test_the_oncoming_lane_costs_one_part_in_21_when_overtaking(placed):
    for score in drive(placed[OVERTAKE], Good):
        metrics = score.metrics
        rest = 5 * metrics[PROGRESS] + 5 + 4 + 4 * metrics["speed_limit_compliance"] + 2 * metrics["ego_is_comfortable"]
        assert metrics["driving_direction_compliance"] < 1
        assert score.score == pytest.approx((rest + metrics["driving_direction_compliance"]) / 21)


def test_what_is_placed_is_as_in_the_official_scenarios(placed):
    def count(family, kind):
        return {int((scenario.traffic.kinds == kind).sum()) for scenario in placed[family]}

    assert count(CONSTRUCTION, TRAFFIC_CONE) <= set(range(3, 9)) and count(CONSTRUCTION, PEDESTRIAN) == {1}
    assert count(JAYWALKER, PEDESTRIAN) <= {1, 2, 3}
    assert {len(scenario.staging.obstacles) for scenario in placed[CRASH]} <= {2, 3}
    low, medium, high = (sum(len(s.traffic.kinds) for s in placed[family]) for family in DENSITIES.values())
    assert low < medium < high
    assert {scenario.token[-3:] for scenario in placed[DENSITIES["h"]]} == {"-oc", "-oa", "-om"}


def test_a_truck_is_left_room_to_pass(stages):
    scenarios = [own[0] for family, own in placed_on(stages, TRUCK).items() if family in BLOCKED and own]
    assert len(scenarios) >= 3 and all(score.score > 0.5 for score in drive(scenarios, Good))
