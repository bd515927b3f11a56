"""Returns worked by hand, on a straight road with a limit of 50 km/h."""

import copy
import math

import numpy as np
import pytest
from training.roads import LIMIT, ingest_site, steady

from icdp.scene.geometry import advanced, boxes_overlap, make_box
from icdp.scene.kernels import typed_list
from icdp.scene.traffic import GREEN, LIGHT, RED
from icdp.store.reader import Store
from icdp.training.chunks import DRAWS, Perturbation, perturb
from icdp.training.corpus import Corpus
from icdp.training.recording import recording_of
from icdp.training.reward import TERMS
from icdp.training.reward_inputs import time_to_contact
from icdp.training.settings import Settings
from icdp.training.transitions import Cutter

TIME = np.arange(1, 33) / 10
DISCOUNTED = sum(0.99**h for h in range(32))
DRIFTING = Perturbation(drift_m=3.0, drift_m_s=2.0)
RECORDINGS = {
    "alone": [steady(10, 10)],
    "behind a slow car": [steady(10, 10, frames=70), steady(65, 4)],
    "followed": [steady(30, 10), steady(20, 10)],
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return Store(ingest_site(tmp_path_factory.mktemp("reward"), list(RECORDINGS.values())))


@pytest.fixture(scope="module")
def cutter(store):
    settings = Settings().changed({"agents": 1, "support_agents": 1})
    return Cutter(Corpus(store, store.entries(), 32), settings)


def moment(cutter, recording):
    every = cutter.corpus.moments(np.arange(len(cutter.corpus)))
    return every[(every["log"] == list(RECORDINGS).index(recording)) & (every["driver"] == 0) & (every["frame"] == 10)]


def replay(cutter, recording, x, y=0.0, heading=0.0):
    chunk = np.stack(np.broadcast_arrays(x, y, heading), axis=-1)
    outcome = cutter.replay(cutter.cut(moment(cutter, recording)), chunk[None, None])[0, 0]
    return outcome, dict(zip(TERMS, outcome["terms"], strict=True))


def test_steady_driving_earns_its_discounted_share_of_the_limit(cutter):
    cut = cutter.cut(moment(cutter, "alone"))
    assert cut.outcome["reward"][0] == pytest.approx(10 / LIMIT * DISCOUNTED, rel=1e-4)
    assert cut.chunk[0, :, 0] == pytest.approx(10 * TIME, abs=1e-4)
    assert cut.scene.ego[0] == pytest.approx([10, 4.5, 1.8]) == cut.next_scene.ego[0]
    assert cut.scene.lanes.speed_limit[0, 0] == pytest.approx(LIMIT)


def test_progress_stops_at_the_limit_and_speeding_costs(cutter):
    _, terms = replay(cutter, "alone", (LIMIT + 0.5 + 1.115) * TIME)
    assert (terms["progress"], terms["speed"]) == pytest.approx((1, 0.5), abs=1e-4)
    assert terms["comfort"] < 1  # it was at 10 m/s a moment before


def test_driving_off_centre_and_backwards(cutter):
    assert replay(cutter, "alone", 10.1 * TIME, 0.8)[1]["centre"] == pytest.approx(1 - 0.5 * 0.3 / 1.25, abs=1e-3)
    assert replay(cutter, "alone", -TIME)[0]["reward"] == 0


def test_pointing_across_the_lane_costs_from_20_degrees_on(cutter):
    factors = [replay(cutter, "alone", 10 * TIME, heading=np.radians(angle))[1]["direction"] for angle in (15, 55)]
    assert factors == pytest.approx([1, 1 - 0.9 * 35 / 70], abs=1e-3)


def test_a_corner_off_the_road_is_charged_and_then_fails(cutter):
    outcome, terms = replay(cutter, "alone", 10 * TIME, -(0.85 + 0.4))
    assert not outcome["off_road"]
    assert (terms["area"], terms["area_penalty"]) == pytest.approx((0.2, 0.5), abs=0.02)
    outcome, _ = replay(cutter, "alone", 10 * TIME, -(0.85 + 0.55))
    assert outcome["off_road"] and outcome["reward"] == -5


def test_closing_on_a_slow_car_lowers_the_ttc_factor_and_hitting_it_fails(cutter):
    gaps = 65 + 4 - (10 + 10) - 4.5 - (15 - 4) * TIME
    ttc = np.minimum(gaps / (15 - 4), 3)
    outcome, terms = replay(cutter, "behind a slow car", 15 * TIME)
    assert not outcome["collided"]
    assert terms["ttc"] == pytest.approx(np.mean(0.1 + 0.9 * np.clip((ttc - 0.5) / 2.5, 0, 1)), abs=1e-3)
    assert terms["ttc_penalty"] == pytest.approx(np.mean(np.clip(1 - ttc / 0.95, 0, 1)), abs=1e-3)
    outcome, _ = replay(cutter, "behind a slow car", 19 * TIME)
    assert outcome["collided"] and outcome["reward"] == -5


def test_the_penalty_on_time_to_collision_comes_off_the_return(cutter):
    def closing(weight):
        settings = cutter.settings.changed({"discount": 1, "ttc_penalty": weight})
        return replay(Cutter(cutter.corpus, settings), "behind a slow car", 16 * TIME)

    (free, _), (charged, terms) = closing(0), closing(2)
    assert terms["ttc_penalty"] > 0.05
    assert free["reward"] - charged["reward"] == pytest.approx(32 * terms["ttc_penalty"], rel=1e-4)


def test_a_comfort_bound_that_is_broken_costs_a_twelfth(cutter):
    """nuPlan allows an acceleration of 2.4 m/s². Starting in it needs no jerk, as the present's is not counted."""
    _, terms = replay(cutter, "alone", 10 * TIME + 3 * TIME**2 / 2)
    assert terms["comfort"] == pytest.approx(11 / 12, abs=1e-3)


def test_the_futures_and_the_next_scene_are_at_their_times(cutter):
    cut, gap = cutter.cut(moment(cutter, "behind a slow car")), 69 - 20 + 0.26 * 4.5
    assert cut.scene.agents.states[0, 0, -1, 0] == pytest.approx(gap, abs=0.02)
    assert cut.futures.states[0, 0, :, 0] == pytest.approx(gap + 4 * TIME, abs=0.02)
    assert cut.next_scene.agents.states[0, 0, -1, 0] == pytest.approx(gap - (10 - 4) * 3.2, abs=0.02)


def test_being_hit_from_behind_is_no_failure(cutter):
    outcome, _ = replay(cutter, "followed", 10 * TIME - TIME**2)
    assert not outcome["collided"] and outcome["reward"] > 10


def test_time_to_contact_agrees_with_stepping():
    random, hits = np.random.default_rng(0), 0
    for _ in range(200):
        a, b = (make_box(*random.uniform([-6, -6, -3, 1, 1], [6, 6, 3, 6, 3])) for _ in range(2))
        stepped = next((t for t in np.arange(0, 5, 0.01) if boxes_overlap(a, advanced(b, 5 * t))), math.inf)
        hits += 0 < stepped < math.inf
        assert time_to_contact(a, b, 5 * b[2], 5 * b[3]) == pytest.approx(stepped, abs=0.011)
    assert hits > 10


def braking_turn():
    arc = 10 * np.append(0, TIME) - np.append(0, TIME) ** 2
    return np.column_stack([30 * np.sin(arc / 30), 30 - 30 * np.cos(arc / 30), arc / 30])


def test_no_noise_returns_the_log_exactly():
    path, state = braking_turn(), np.array([0, 0, 0, 10.0, 0, 0, 0])
    perturb(path, state, np.zeros(DRAWS), DRIFTING)
    assert np.array_equal(path, braking_turn()) and state.tolist() == [0, 0, 0, 10, 0, 0, 0]


@pytest.mark.parametrize("draw", [(1, 0, 0), (0, -1, 0), (0, 0, 1), (-1, 1, -1)])
def test_a_perturbed_path_starts_at_the_moved_state_rejoins_the_log_and_does_not_slip(draw):
    path, state = braking_turn(), np.array([0, 0, 0, 10.0, 0, 0, 0])
    perturb(path, state, np.array([*draw, 0, 0], float), Perturbation())
    assert state[:4] == pytest.approx([0, 0.75 * draw[0], 0.15 * draw[1], 10 + draw[2]])
    assert np.array_equal(path[20:], braking_turn()[20:])
    dx, dy, _ = np.diff(path, axis=0).T
    assert np.hypot(dx[0], dy[0]) * 10 == pytest.approx(state[3] - 0.1, abs=0.4)
    assert np.arctan2(dy, dx) == pytest.approx((path[1:, 2] + path[:-1, 2]) / 2, abs=0.015)


@pytest.mark.parametrize(("ahead", "faster"), [(1, 0), (-1, 1), (0.5, -1)])
def test_a_drifted_path_keeps_to_the_curve_and_falls_back_into_step(ahead, faster):
    path, state = braking_turn(), np.array([0, 0, 0, 10.0, 0, 0, 0])
    perturb(path, state, np.array([0, 0, 0, ahead, faster], float), DRIFTING)
    assert (state[0], state[3]) == pytest.approx((3 * ahead, 10 + 2 * faster), abs=0.01)
    assert np.hypot(*(path[1] - path[0])[:2]) * 10 == pytest.approx(state[3] - 0.1, abs=0.1)
    onward = path[:, 0] >= 0
    assert np.hypot(path[onward, 0], path[onward, 1] - 30) == pytest.approx(30, abs=0.01)
    assert np.array_equal(path[30:], braking_turn()[30:])


@pytest.mark.parametrize(("draw", "start", "end"), [((0, 1), 0, 1.185), ((-1, 0), -3, 0), ((1, -1), 3, 3)])
def test_where_the_human_stands_a_drifted_ego_stops_or_closes_up_and_never_reverses(draw, start, end):
    """From 2 m/s, the quintic over 3 s overshoots by 6 m × 16/81."""
    path, state = np.zeros((33, 3)), np.zeros(7)
    perturb(path, state, np.array([0, 0, 0, *draw], float), DRIFTING)
    assert (path[0, 0], path[-1, 0]) == pytest.approx((start, end), abs=0.001)
    assert state[3] == max(2 * draw[1], 0) and (np.diff(path[:, 0]) >= 0).all() and not path[:, 1:].any()


def test_replaying_a_transitions_own_chunk_gives_its_outcome_whether_perturbed_or_not(cutter):
    drifting = Cutter(cutter.corpus, cutter.settings._replace(perturbation=DRIFTING._replace(drift_m=12.0)))
    cut = drifting.cut(cutter.corpus.sample(200), np.random.default_rng(0).uniform(-1, 1, (150, DRAWS)))
    replayed = drifting.replay(cut, cut.chunk[:, None])[:, 0]
    assert np.array_equal(replayed, cut.outcome) and len(np.unique(replayed["reward"])) > 100


def test_a_start_that_drifts_into_another_car_fails(cutter):
    """The follower's front is 5.5 m from this car's back."""
    drifting = Cutter(cutter.corpus, cutter.settings._replace(perturbation=Perturbation(drift_m=7.0)))
    cut = drifting.cut(moment(cutter, "followed").repeat(2), np.array([[0, 0, 0, -0.5, 0], [0, 0, 0, -1, 0]]))
    assert cut.outcome["collided"].tolist() == [False, True]


@pytest.mark.parametrize(
    ("red_frames", "fails"), [((0, 25), [False, True]), ((0, 160), [False] * 2), ((0, 0), [False] * 2)]
)
def test_entering_on_red_fails_unless_the_human_did_too(cutter, store, red_frames, fails):
    """From x = 20 at frame 10, the next lanelet begins at 40: at frame 30 for the human, and at 23 at 16 m/s."""
    log = store.log(cutter.corpus.entries[0].name)
    segments, frames = len(store.map(log.map_name).segments), log.traffic.frames.copy()
    lights = np.array([(segment, state) for state in (GREEN, RED) for segment in range(segments)], LIGHT)
    frames["lights"] = 0, segments
    frames["lights"][slice(*red_frames)] += segments
    for ours, stored in ((frames, log.traffic.frames), (lights, log.traffic.lights)):
        ours.flags.writeable = stored.flags.writeable  # or Numba would compile the kernels again
    signalled = copy.copy(cutter.corpus)
    signalled.recordings = typed_list(
        [recording_of(log)._replace(traffic=log.traffic._replace(frames=frames, lights=lights))]
    )
    outcomes = [replay(Cutter(signalled, cutter.settings), "alone", speed * TIME)[0] for speed in (10, 16)]
    assert [outcome["ran_red"] for outcome in outcomes] == fails == [outcome["reward"] == -5 for outcome in outcomes]
