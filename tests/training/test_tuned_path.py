"""The tuned update against the plain float32 one."""

from functools import partial

import pytest
import torch

from icdp.store.reader import Store
from icdp.training import trainer as trainer_module
from icdp.training.corpus import Corpus
from icdp.training.feed import Feed
from icdp.training.settings import METHODS, PRESETS
from icdp.training.team import Team
from icdp.training.trainer import Trainer

GUIDED = {"bc_updates": 0, "warmup_updates": 0, "batch_size": 16}


def prepared(store, preset="tiny", plain=False, **changes):
    store, settings = Store(store), PRESETS[preset].changed(GUIDED | changes)
    corpus = Corpus(store, store.entries("train"), 32)
    trainer = Trainer(settings, corpus, store.folder, torch.device("cpu"), Team(), plain=plain)
    trainer.normalise()
    trainer.learner.value_scale.fill_(30)
    return trainer


def assert_alike(trainer, plain, tolerance):
    """Each loss, and each network's whole gradient, within a relative tolerance."""
    figures, wanted = trainer.backward(), plain.backward()
    for name in (name for name in wanted if name.startswith("loss")):
        assert figures[name].item() == pytest.approx(wanted[name].item(), rel=tolerance)
    for ours, theirs in zip(trainer.learner.trainees.values(), plain.learner.trainees.values(), strict=True):
        assert (ours.gradient - theirs.gradient).norm() <= tolerance * theirs.gradient.norm()


def test_accumulating_gives_the_gradient_of_the_whole_batch(road_store):
    assert_alike(prepared(road_store, micro_batch_size=4), prepared(road_store, plain=True), 1e-4)


@pytest.mark.parametrize(("tuning", "tolerance"), [({"micro_batch_size": 4}, 1e-4), ({"precision": "bf16"}, 0.1)])
def test_replay_is_the_same_when_accumulated_or_in_bf16(tuning, tolerance, road_store):
    replaying = partial(prepared, road_store, **METHODS["replay"])
    assert_alike(replaying(**tuning), replaying(plain=True), tolerance)


def test_bf16_stays_close_to_float32(road_store):
    assert_alike(prepared(road_store, "small", precision="bf16"), prepared(road_store, "small", plain=True), 0.1)


def test_the_paper_update_compiles_to_one_graph_of_fixed_shapes(road_store, monkeypatch):
    """With `fullgraph`, a read on the host, such as item() or a branch on a tensor, is an error."""
    graphs = []

    def keep(graph, inputs):
        graphs.append(graph)
        return graph.forward

    compiler = partial(torch.compile, backend=keep, fullgraph=True, dynamic=False)
    plain = prepared(road_store, "paper", plain=True, batch_size=4)
    monkeypatch.setattr(trainer_module, "choose_compiler", lambda *_, whole: compiler)
    compiled = prepared(road_store, "paper", batch_size=4)
    assert_alike(compiled, plain, 1e-4)
    for _ in range(3):
        compiled.step()
    values = [node.meta.get("example_value") for node in graphs[0].graph.nodes]
    assert len(graphs) == 1 and not any(isinstance(value, torch.SymInt | torch.SymFloat) for value in values)


def test_replay_splits_the_compiled_update_into_graphs_that_serve_every_batch(road_store, monkeypatch):
    graphs = []

    def keep(graph, inputs):
        graphs.append(graph)
        return graph.forward

    plain = prepared(road_store, plain=True, **METHODS["replay"])
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=keep))
    compiled = prepared(road_store, compile="on", **METHODS["replay"])
    for _ in range(3):
        torch.testing.assert_close(compiled.step(), plain.step(), rtol=1e-3, atol=1e-4)
    assert len(graphs) == 2


def test_the_fused_step_with_batches_cut_ahead_matches_the_plain_one(road_store):
    tuned, plain = prepared(road_store), prepared(road_store, plain=True)
    tuned.feed = Feed(tuned.cutter, tuned.feed.stream, tuned.learner.online.actor.space, Team(), ahead=True)
    for _ in range(4):
        torch.testing.assert_close(tuned.step(), plain.step(), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("plain", [False, True])
def test_a_loss_that_is_not_finite_reaches_neither_weights_nor_optimiser(plain, road_store):
    trainer = prepared(road_store, plain=plain)
    trainer.step()
    trainer.learner.value_scale.fill_(torch.nan)

    def learned():
        return {name: t.clone() for name, t in trainer.learner.state().items() if name.startswith(("online", "opt"))}

    before = learned()
    assert trainer.step()["skipped"] == 1
    torch.testing.assert_close(learned(), before, atol=0, rtol=0)
