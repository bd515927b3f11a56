"""What a planner is given at time t does not depend on anything in the source files after t."""

import numpy as np
import pytest
import torch
from training.roads import drive, ingest_site, steady

from icdp.features.arrays import Capacity
from icdp.planners.network import NetworkPlanner
from icdp.sim.loop import simulate
from icdp.store.reader import Store
from icdp.store.scenarios import listed_scenarios, load_scenario
from icdp.training.corpus import Corpus
from icdp.training.settings import Settings
from icdp.training.transitions import Cutter

NOW = 30
AFTER = np.maximum(np.arange(160) - NOW, 0) / 10  # seconds since t
EGO_X, LEAD_X = 10 + 8 * np.arange(160) / 10, 60 + 9 * np.arange(160) / 10
BRAKING = np.minimum(AFTER, 4) ** 2 + 8 * np.maximum(AFTER - 4, 0)
USUAL = {"ego": drive(EGO_X), "lead": drive(LEAD_X), "beside": steady(30, 7, y=3.5)}
CHANGES = {
    "the lead brakes": {"lead": drive(LEAD_X - AFTER**2 / 20)},
    "a car vanishes": {"beside": steady(30, 7, y=3.5, frames=NOW + 1)},
    "a car appears": {"new": steady(15, 5, y=3.5, frames=100, first_frame=NOW + 1)},
    "the ego speeds up": {"ego": drive(EGO_X + AFTER**2 / 10)},
    "the ego changes lane": {"ego": drive(EGO_X, 1.75 - 1.75 * np.cos(np.minimum(AFTER, 4) * np.pi / 4))},
    "the ego stops early": {"ego": drive(EGO_X - BRAKING)},
}


def leaves(arrays):
    return [leaf for item in arrays for leaf in leaves(item)] if isinstance(arrays, tuple) else [arrays]


def inputs(store):
    """At t: the scene that training cuts, the one that the closed loop gives, and training's logged future."""
    store, seen = Store(store), []
    corpus = Corpus(store, store.entries(), 32)
    moments = corpus.moments(np.arange(len(corpus)))
    cut = Cutter(corpus, Settings()).cut(moments[(moments["driver"] == 0) & (moments["frame"] == NOW)])

    def straight_on(scene, noise):
        seen.append(scene)
        return np.array([[(0.8 * step, 0, 0) for step in range(1, 33)]])

    choice = listed_scenarios(store.log("road_000"))[0]
    simulate([load_scenario(store, choice)], NetworkPlanner(straight_on, Capacity(), (1, 1)))
    assert choice.driver == 0 and cut.scene.agents.valid.any() and cut.scene.route.valid.any()
    return cut.scene, seen[NOW - choice.first], (cut.chunk, cut.next_scene)


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    return inputs(ingest_site(tmp_path_factory.mktemp("usual"), [USUAL.values()]))


@pytest.mark.parametrize("change", CHANGES)
def test_the_inputs_at_t_ignore_what_happens_later(change, usual, tmp_path):
    *scenes, future = inputs(ingest_site(tmp_path, [(USUAL | CHANGES[change]).values()]))
    np.testing.assert_equal(leaves(tuple(scenes)), leaves(usual[:2]))
    assert not all(map(np.array_equal, leaves(future), leaves(usual[2])))


def test_training_and_the_closed_loop_see_the_same_scene(usual):
    torch.testing.assert_close(leaves(usual[0]), leaves(usual[1]), atol=0.01, rtol=0)


def test_moving_and_turning_the_world_changes_nothing_that_a_network_sees(usual, tmp_path):
    moved = inputs(ingest_site(tmp_path, [USUAL.values()], turn=2.0, shift=(100_000.0, -90_000.0)))
    torch.testing.assert_close(leaves(moved), leaves(usual), atol=1e-3, rtol=0)
