import numpy as np
import pytest
from sources.roads import arc, boxes_of, junction, poses_along, straight

from icdp.errors import IcdpError
from icdp.scene.log import AX, VX
from icdp.scene.route import block_lengths
from icdp.scene.traffic import PEDESTRIAN, STEP_US, VEHICLE
from icdp.sources.drivers import build_log
from icdp.sources.lane_map import map_from_lanes
from icdp.sources.tracks import Tracks


@pytest.fixture(scope="module")
def map():
    return junction()


def log_of(map, *paths, kinds=None, size=(5.0, 2.0), **options):
    """Each path is poses from frame 0 on, with no velocity."""
    poses = np.concatenate(paths)
    tracks = Tracks(
        time_us=np.arange(max(len(path) for path in paths)) * STEP_US,
        names=np.arange(len(paths)).astype(str),
        kinds=np.array(kinds or [VEHICLE] * len(paths)),
        frame=np.concatenate([np.arange(len(path)) for path in paths]),
        track=np.concatenate([np.full(len(path), i) for i, path in enumerate(paths)]),
        state=np.column_stack([poses, np.tile([*size, np.nan, np.nan], (len(poses), 1))]),
    )
    return build_log(tracks, map, name="test", source="test", map_name="test", **options)


def eastwards(start, seconds, y=0.0):
    """At 10 m/s."""
    return poses_along([(start, y), (start + 10 * seconds, y)])


def test_a_borrowed_vehicle_drives_at_its_own_size_from_its_rear_axle(map):
    log = log_of(map, eastwards(-150, 40), size=(10.0, 2.5))
    assert log.vehicle(0).size == pytest.approx((10, 2.5, 5.97, 2.6), abs=0.01)
    assert log.states[0] == pytest.approx([-149 - 2.6, 0, 0, 10, 0, 0, 0])
    assert log.windows[["first", "count"]].tolist() == [(1, 151)]


def test_a_recording_vehicle_gives_scenarios_end_to_end_and_may_drive_alone(map):
    log = log_of(map, eastwards(-150, 40), eastwards(-120, 40), recorder=0, borrow=False)
    assert log.drivers["track"].tolist() == [0]
    assert log.windows[["first", "count"]].tolist() == [(1, 151), (151, 151)]
    assert len(set(log.windows["token"])) == 2


def test_short_tracks_give_shorter_scenarios_and_under_six_seconds_only_training_frames(map):
    log = log_of(map, eastwards(-150, 10), eastwards(100, 5))
    assert log.windows[["driver", "count"]].tolist() == [(0, 99)]
    assert log.drivers["frames"].tolist() == [[1, 100], [1, 50]]
    assert [count for note, count in log.notes.items() if "under 6 s" in note] == [1]


@pytest.mark.parametrize("seconds", [12.7, 20])
def test_a_scenario_ends_before_a_plan_would_run_off_the_map(map, seconds):
    log = log_of(map, eastwards(300, seconds))
    nose = log.states[:, 0] + log.vehicle(0).axle_to_centre + 2.5
    assert nose.max() < 430.3
    assert 427 < nose[log.windows["count"][0] - 1] + 3.2 * 10 < 430.3


def test_a_human_who_leaves_the_road_gives_no_scenario_and_is_counted(map):
    log = log_of(map, poses_along([(50, -3.5), (100, -3.5), (120, -5), (140, -3.5), (300, -3.5)]))
    assert len(log.drivers) == 1 and not len(log.windows)
    assert log.notes == {"vehicles with no scenario: the human leaves the road": 1}


def test_a_jump_splits_a_driver_and_parked_or_reversed_boxes_are_none(map):
    jumping = np.vstack([eastwards(-150, 5), eastwards(100, 5)])
    back_to_front = eastwards(100, 10)[::-1]
    log = log_of(map, jumping, np.tile([-50.0, 0, 0], (100, 1)), back_to_front)
    assert set(log.drivers["track"]) == {0} and log.drivers["frames"][0].tolist() == [1, 50]
    assert log.states[:, VX] == pytest.approx(10) and log.states[:, AX] == pytest.approx(0)


def test_scenarios_are_typed_by_what_the_human_does(map):
    turning = poses_along([(-80, 0), *arc((0, 20), 20, -90, 0), (20, 100)])
    log = log_of(map, turning, eastwards(50, 16), eastwards(70, 16))
    names = [log.types[index] for index in log.windows["type"]]
    assert names == ["starting_left_turn", "following_lane_with_lead", "following_lane_without_lead"]


def test_a_long_drive_has_legs_whose_routes_are_bounded_and_ignore_where_it_ends():
    road = map_from_lanes([straight(1, (0, 0), (20_000, 0))])
    long, short = (log_of(road, eastwards(10, seconds), recorder=0) for seconds in (1000, 30))
    assert np.diff(long.legs["frames"]).max() == 200
    assert (long.legs["frames"][1:, 0] == long.legs["frames"][:-1, 1]).all()
    assert max(block_lengths(road, long.routes[start:stop]).sum() for start, stop in long.legs["route"]) < 2100
    assert long.routes[: len(short.routes)].tolist() == short.routes.tolist()


def test_a_pedestrian_faces_the_way_it_last_went(map):
    walk = np.column_stack([np.zeros(40), np.minimum(np.arange(40), 20) * 0.1, np.full(40, np.nan)])
    frames, boxes = boxes_of(log_of(map, walk, kinds=[PEDESTRIAN]), "0")
    assert frames[0] == 1, "one sighting shows no velocity"
    assert boxes[:, 2] == pytest.approx(np.pi / 2) and boxes[-1, 5:] == pytest.approx(0)


def test_a_position_that_is_not_finite_is_named(map):
    poses = eastwards(0, 10)
    poses[42, 1] = np.nan
    with pytest.raises(IcdpError, match=r"track '0' has a position that is missing.*4\.2 s"):
        log_of(map, poses)
