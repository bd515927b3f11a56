"""Replay guidance, from its push on one target to a whole run."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from training.roads import ingest_site, steady

import icdp
from icdp.model.checkpoint import checkpoints_of, find_checkpoint
from icdp.store.reader import Store
from icdp.training import update
from icdp.training.corpus import Corpus
from icdp.training.replay import Replay
from icdp.training.run import read_curves, read_run
from icdp.training.settings import METHODS, PRESETS
from icdp.training.trainer import build_networks
from icdp.training.transitions import Cutter

SETTINGS = PRESETS["tiny"].changed(METHODS["replay"])
QUICK = {"bc_updates": 2, "bc_batch_size": 16, "batch_size": 16, "checkpoint_every": 2}
TIME = torch.arange(1, 33) / 10


@pytest.fixture(scope="module")
def following(tmp_path_factory):
    """The replay of a moment at 10 m/s with a car at the same speed 15 m ahead, and an action space."""
    store = Store(ingest_site(tmp_path_factory.mktemp("following"), [[steady(10, 10), steady(25, 10)]]))
    cutter, space = Cutter(Corpus(store, store.entries(), 32), SETTINGS), build_networks(SETTINGS).actor.space
    return Replay(cutter, cutter.cut(cutter.corpus.moments(np.array([10]))), space), space


def straight(space, *accelerations):
    x = 10 * TIME + torch.tensor(accelerations)[:, None] * TIME**2 / 2
    return space.encode(torch.stack([x, 0 * x, 0 * x], dim=-1))[None]


def pushed_metres(following, monkeypatch, *accelerations):
    """How far the update moves the end of the logged chunk, given candidates with these extra accelerations."""
    (replay, space), prediction = following, torch.zeros(1, 1, 18, requires_grad=True)
    monkeypatch.setattr(update, "decode_candidates", lambda *_: straight(space, *accelerations))
    actor = SimpleNamespace(encode=lambda scene: None, denoise=lambda *_: prediction)
    batch = update.Batch(None, straight(space, 0.0)[0], torch.tensor([True]), torch.zeros(1), None, None, None, replay)
    noise = update.Noise(torch.ones(1), prediction.detach(), None, [None], None, None)
    rules = {"objective": SETTINGS.objective, "chunk_discount": 0.99**32, "value_scale": None, "negatives": None}
    stage = update.Stage(candidates=True, guided=True)
    update.total_loss(update.Networks(actor, None, None), None, batch, noise, stage=stage, **rules)[0].backward()
    return space.decode(-9 * prediction.grad)[0, 0, -1, 0].item() - 32


def test_the_target_moves_away_from_a_candidate_that_crashes(following, monkeypatch):
    assert following[0](straight(following[1], 0.0, 3.0))[1].tolist() == [[True, False]]
    assert pushed_metres(following, monkeypatch, 0.0, 3.0) < -1


def test_among_safe_candidates_the_target_moves_towards_progress(following, monkeypatch):
    assert pushed_metres(following, monkeypatch, 0.0, -1.0) > 1
    assert pushed_metres(following, monkeypatch, -1.0, -1.0) == pytest.approx(0, abs=1e-3)


def test_candidates_that_are_not_finite_do_no_harm(following):
    actions = torch.tensor([torch.nan, torch.inf, -1e30])[None, :, None].expand(1, 3, 18)
    assert following[0](actions)[0].shape == (1, 3)


def test_the_default_run_replays_with_no_critic_and_resumes_exactly(road_store, tmp_path):
    whole = icdp.train(road_store, tmp_path / "whole", updates=4, set=QUICK, device="cpu")
    figures = read_curves(whole)[-1]
    assert read_run(whole)["method"] == "replay" and figures["shift/push_squared"] > 0 and "loss/critic" not in figures
    run = shutil.copytree(whole, tmp_path / "run")
    checkpoints_of(run)[-1].unlink()
    icdp.train(road_store, run, device="cpu")
    torch.testing.assert_close(*(load_file(find_checkpoint(each)) for each in (run, whole)), atol=0, rtol=0)


def test_replay_can_take_the_place_of_q_beside_the_constraints(road_store, tmp_path):
    settings = QUICK | {"valued_by": "replay", "warmup_updates": 1}
    figures = read_curves(icdp.train(road_store, tmp_path / "run", method="icdp", updates=2, set=settings))[-1]
    assert {"loss/critic", "shift/delta_i", "value/replayed"} <= figures.keys()
