import numpy as np
import pytest
from sources.roads import WIDTH, arc, blocks_of, junction, straight

from icdp.errors import IcdpError
from icdp.scene.lane_names import entry_rows
from icdp.scene.map import DRIVABLE, INTERSECTION, LEFT, STOP_LINE, linked
from icdp.scene.map_index import contains, inside_any
from icdp.sources.lane_map import map_from_lanes
from icdp.sources.lanes import lane_around, lane_between


def successor_ids(map, id):
    last = map.segments[map.segments["id"] == id][-1]
    return map.segments["id"][linked(map, last["successors"])].tolist()


def test_lanes_side_by_side_share_blocks_and_oncoming_ones_do_not():
    map = junction()
    assert blocks_of(map, 1, 3, 5) == blocks_of(map, 2, 4, 6)
    assert set(blocks_of(map, 9, 7)).isdisjoint(blocks_of(map, 1, 3, 5))
    left, right = (entry_rows(map)[id] for id in (1, 2))
    assert map.segments[["left", "right"]][[left, right]].tolist() == [(-1, right), (left, -1)]
    block = map.blocks[map.segments[left]["block"]]
    assert contains(map, block["polygon"], -190.0, -WIDTH / 2), "the line between two lanes is inside their block"


def test_lanes_connect_where_their_ends_meet_unless_told_otherwise():
    assert successor_ids(junction(), 1) == [3, 7]
    lanes = [
        straight(1, (0, 0), (9, 0), successors=[3, 99]),
        straight(2, (9, 0), (20, 0)),
        straight(3, (12, 5), (20, 9)),
    ]
    assert successor_ids(map_from_lanes(lanes), 1) == [3]


def test_overlapping_lanes_are_connectors_in_an_intersection():
    map = junction()
    assert set(map.segments["id"][map.segments["connector"]].tolist()) == {3, 4, 7, 9}
    assert inside_any(map, INTERSECTION, 10.0, 1.0) and not inside_any(map, INTERSECTION, -100.0, 0.0)


def test_a_bridge_is_no_intersection():
    bridge = lane_around(2, np.array([[0, -20, 6.0], [0, 20, 6.0]]), WIDTH)
    assert not map_from_lanes([straight(1, (-20, 0), (20, 0)), bridge]).segments["connector"].any()


def test_long_lanes_are_cut_abreast_also_round_a_bend_and_where_one_joins_midway():
    lanes = [lane_around(i, arc((0, 0), 100 + i * WIDTH, 0, 300, 301), WIDTH) for i in range(2)]
    map = map_from_lanes([*lanes, lane_around(2, arc((0, 0), 100 + 2 * WIDTH, 77, 190, 114), WIDTH)])
    assert map.segments["length"].max() <= 50
    assert map.segments["length"][map.segments["id"] == 0].sum() == pytest.approx(100 * np.radians(300), abs=0.1)
    assert blocks_of(map, 0) == blocks_of(map, 1) and set(blocks_of(map, 2)) < set(blocks_of(map, 0))


@pytest.mark.parametrize(("gap", "closed"), [(1.0, True), (1.4, False)])
def test_narrow_gaps_between_lanes_are_road(gap, closed):
    map = map_from_lanes([straight(1, (0, 0), (40, 0)), straight(2, (40, WIDTH + gap), (0, WIDTH + gap))])
    assert inside_any(map, DRIVABLE, 20.0, (WIDTH + gap) / 2) == closed
    assert not inside_any(map, DRIVABLE, 20.0, -WIDTH / 2 - 0.05)


def test_borders_may_have_different_numbers_of_points():
    map = map_from_lanes([lane_between(1, arc((0, 0), 18, 0, 90, 40), arc((0, 0), 22, 0, 90, 17))])
    assert np.hypot(*map.lines[:, :2].T) == pytest.approx(20, abs=0.03)
    assert np.hypot(*map.outlines[0, LEFT].T) == pytest.approx(18, abs=0.03)


def test_a_signalled_lane_starts_with_a_connector_and_a_stop_line():
    map = map_from_lanes([straight(1, (0, 0), (120, 0), signalled=True)])
    assert map.segments[["signalled", "connector"]].tolist() == [(True, True), (False, False), (False, False)]
    assert inside_any(map, STOP_LINE, 0.1, 1.0)


def test_maps_without_lanes_or_beyond_the_limit_are_refused():
    with pytest.raises(IcdpError, match="no lanes"):
        map_from_lanes([])
    with pytest.raises(IcdpError, match="over the limit of 10,000 km"):
        map_from_lanes([straight(1, (0, 0), (2e7, 0))])
