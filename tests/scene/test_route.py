from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sources.roads import WIDTH, arc, blocks_of, junction, poses_along, straight

from icdp.scene.route import block_lengths, has_gap, infer_route, repair_route
from icdp.sources.lane_map import map_from_lanes
from icdp.sources.lanes import lane_around

START = np.array([-190.0, 0.0, 0.0])


@pytest.fixture(scope="module")
def map():
    return junction()


@pytest.fixture(scope="module")
def left_turn(map):
    return blocks_of(map, 1, 7, 8)


@pytest.fixture(scope="module")
def ring():
    return map_from_lanes([lane_around(1, arc((0, 50), 50, -90, 270, 120), WIDTH)])


def test_a_sound_route_is_kept_from_the_egos_block_on(map, left_turn):
    assert repair_route(map, left_turn, START).tolist() == left_turn
    assert repair_route(map, left_turn, np.array([-10.0, -WIDTH, 0.0])).tolist() == left_turn[4:]


@given(data=st.data())
def test_pieces_out_of_order_or_repeated_come_in_driving_order(map, left_turn, data):
    cuts = sorted(data.draw(st.sets(st.integers(1, len(left_turn) - 1))))
    pieces = [left_turn[start:stop] for start, stop in pairwise([0, *cuts, len(left_turn)])]
    pieces = data.draw(st.permutations(pieces + data.draw(st.lists(st.sampled_from(pieces), max_size=2))))
    assert repair_route(map, [block for piece in pieces for block in piece], START).tolist() == left_turn


def test_a_real_loop_is_kept(ring):
    laps = blocks_of(ring, 1) * 2
    assert repair_route(ring, laps, np.array([5.0, 0.2, 0.1])).tolist() == laps


def test_gaps_are_joined_and_the_start_attached(map, left_turn):
    assert repair_route(map, [left_turn[2], left_turn[-3], left_turn[-1]], START).tolist() == left_turn


def test_a_gap_with_no_link_is_flagged(map, left_turn):
    route = repair_route(map, left_turn + blocks_of(map, 9)[:2], START)
    assert route[: len(left_turn)].tolist() == left_turn
    assert has_gap(map, route) and not has_gap(map, left_turn)


def test_a_route_nowhere_near_the_ego_gives_none(map, left_turn):
    assert not len(repair_route(map, blocks_of(map, 9), START))
    assert not len(repair_route(map, left_turn, np.array([5e6, 0.0, 0.0])))


def test_an_empty_route_gives_the_straightest_way_on(map):
    route = repair_route(map, [], START)
    assert route.dtype == np.int32 and route.tolist() == blocks_of(map, 1, 3, 5)


def test_an_inferred_route_takes_the_connector_driven_where_several_overlap(map, left_turn):
    poses = poses_along([(-190, 0), *arc((0, 20), 20, -90, 0), (20, 40)])
    poses[:, :2] += np.random.default_rng(0).normal(0, 0.3, (len(poses), 2))
    assert infer_route(map, poses).tolist() == left_turn


@pytest.mark.parametrize(
    "points",
    [
        [(-190, 0), (-150, 0)],
        [(-190, 0), (2, 0.2)],
        [(-190, 0), (200, 0)],
        [(-190, 0), (-100, 0), (-60, -WIDTH), (100, -WIDTH)],
    ],
)
def test_an_inferred_route_shows_neither_a_lane_change_nor_the_stop(map, points):
    assert infer_route(map, poses_along(points)).tolist() == blocks_of(map, 1, 3, 5)


def test_an_inferred_route_runs_well_past_the_drive():
    road = map_from_lanes([straight(1, (0, 0), (9000, 0))])
    assert 1500 < block_lengths(road, infer_route(road, poses_along([(5, 0), (100, 0)]))).sum() < 2500


def test_a_drive_off_the_lanes_has_no_route(map):
    assert not len(infer_route(map, poses_along([(0, -500), (100, -500)])))
