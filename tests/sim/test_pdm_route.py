import numpy as np
import pytest
from sim.roads import road_scenario

from icdp.planners.pdm_route import repaired
from icdp.planners.rails import breadth_first
from icdp.scene.map_builder import Block, build_map


@pytest.mark.parametrize("logged", [[0, 1, 2], [2], [0, 2], [0, 0, 1, 2, 1]])
def test_a_route_is_joined_to_the_ego_and_across_gaps(logged):
    assert repaired(road_scenario().map, logged, np.zeros(10)) == [0, 1, 2]


def test_off_the_road_the_nearest_block_of_either_kind_can_start_a_route():
    assert repaired(road_scenario().map, [2], np.r_[0, -30, np.zeros(8)]) == [1, 2]


@pytest.mark.parametrize(("overlap", "kept"), [(0.05, 5), (0.5, 3)])
def test_a_route_ends_before_it_crosses_itself_by_a_square_metre(overlap, kept):
    square = np.array([[0, 0], [10, 0], [10, 10], [0, 10]], float)
    places = [(-10, 0), (0, 0), (0, 10), (10 - overlap, 0), (20, 0)]
    blocks = [
        Block(id=i, area=[square + place], successors=[(i + 1) % 5], connector=i % 2 == 1)
        for i, place in enumerate(places)
    ]
    assert repaired(build_map([], blocks, {}), [0, 1, 2, 3, 4], np.zeros(10)) == list(range(kept))


def test_a_search_through_a_hundred_merges_ends_and_takes_the_last_parent():
    def both_of_next_level(node):
        return [node // 2 * 2 + 2, node // 2 * 2 + 3]

    assert breadth_first(0, both_of_next_level, lambda node, _: node == 200, 101) == ([0, *range(3, 200, 2), 200], True)
