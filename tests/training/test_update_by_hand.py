"""One whole update on numbers that can be checked with a pencil, and what the trainer feeds it."""

import copy
import math
from types import SimpleNamespace

import pytest
import torch
from training.roads import ingest_site, steady

from icdp.store.reader import Store
from icdp.training import learner
from icdp.training.corpus import Corpus
from icdp.training.settings import METHODS, PRESETS, Objective
from icdp.training.team import Team
from icdp.training.trainer import Trainer
from icdp.training.update import Batch, Networks, Noise, Stage, total_loss


def made_up(first_plan, heads, logits):
    """Scenes, actions and futures are single numbers. An actor's plans at s are s + first_plan, one more, and so on."""
    actor = SimpleNamespace(
        encode=lambda s: s,
        denoise=lambda s, noisy, time: s[:, None] + first_plan + torch.arange(noisy.shape[1])[:, None],
    )
    critic = SimpleNamespace(
        encode=lambda s: SimpleNamespace(pooled=s), values=lambda s, a: torch.cat(heads(s.pooled[:, None], a), dim=-1)
    )
    return Networks(actor, critic, lambda s, a, futures: logits(a[..., 0], futures))


def column(*numbers):
    return torch.tensor(numbers, dtype=torch.float32)[:, None]


def cross_entropy(logged, negative):
    return (math.log1p(math.exp(-logged)) + math.log1p(math.exp(negative))) / 2


def test_every_loss_of_a_guided_update():
    """The first transition is as logged. The second was perturbed into a crash."""
    online = made_up(0, lambda s, a: (10 * a, 10 * a + 2), lambda a, futures: (a, futures * a))
    delayed = made_up(1, lambda s, a: (10 * a + s - 1, 10 * a + s + 1), lambda a, futures: (-a, -a - futures * a))
    sound = torch.tensor([True, False])
    batch = Batch(column(0, 5), column(0.5, 4), sound, torch.tensor([3.0, -5.0]), sound, column(2, 7), column(2))
    noise = Noise(torch.ones(2), torch.zeros(2, 1, 1), torch.zeros(2, 2, 2, 1), torch.zeros(1, 1, 2, 1), None, None)
    loss, figures = total_loss(
        online,
        delayed,
        batch,
        noise,
        stage=Stage(critic=True, candidates=True, guided=True),
        objective=Objective(gain=2, ego_weight=0.3, interaction_weight=2, interaction_margin=0.25),
        chunk_discount=0.5,
        value_scale=torch.tensor(4.0),
        negatives=lambda *_: -torch.ones(1, 1, 1),
    )
    # The next plans are 3 and 4, with lower bounds of 31 and 41.
    y = 3 + 0.5 * 36
    # The candidates are 0 and 1: their lower bounds are −1 and 9, Δ_E is ∓0.5 and Δ_I is ∓1.
    first, second = -1 / 4, 9 / 4 - 0.3 * 0.5 - 2 * (1 - 0.25)
    push = 2 * (second - first) / 2
    wanted = {
        "loss/critic": ((5 - y) ** 2 + (7 - y) ** 2 + (40 + 5) ** 2 + (42 + 5) ** 2) / 4,
        "loss/ego_classifier": cross_entropy(0.5, -1),
        "loss/joint_classifier": cross_entropy(1, -2),
        "loss/actor": (0.5 + push) ** 2 / 2,
    }
    assert {name: figures[name].item() for name in wanted} == pytest.approx(wanted)
    assert loss.item() == pytest.approx(sum(wanted.values()))


@pytest.fixture(scope="module")
def tailgating(tmp_path_factory):
    return Store(ingest_site(tmp_path_factory.mktemp("tailgating"), [[steady(10, 10), steady(15.5, 10)]]))


def trainer_on(store, **changes):
    settings = PRESETS["tiny"].changed({"bc_updates": 0, "batch_size": 64} | changes)
    return Trainer(settings, Corpus(store, store.entries(), 32), store.folder, torch.device("cpu"), Team())


def test_a_chunk_that_was_perturbed_into_a_crash_is_not_imitated(tailgating):
    ((batch, _),) = trainer_on(tailgating, **METHODS["replay"]).feed.parts(0)
    crashed = batch.reward == -5
    assert crashed[32:].any() and not crashed[:32].any()
    assert batch.imitate.tolist() == batch.continues.tolist() == (~crashed).tolist()


def test_the_future_is_discounted_by_a_whole_chunk(tailgating, monkeypatch):
    given = {}
    monkeypatch.setattr(learner, "total_loss", lambda *a, **rules: given.update(rules) or total_loss(*a, **rules))
    trainer_on(tailgating, discount=0.9).step()
    assert given["chunk_discount"] == pytest.approx(0.0343, abs=1e-4)


def test_a_delayed_copy_moves_by_its_small_share(tailgating):
    trainer = trainer_on(tailgating, ema=0.1, actor_learning_rate=0.01)
    actor = trainer.learner.trainees["actor"]
    before = actor.weights.clone()
    trainer.step()
    assert (actor.weights - before).abs().max() == pytest.approx(0.01, rel=1e-3)  # as AdamW's first step is
    torch.testing.assert_close(actor.delayed_weights, 0.9 * before + 0.1 * actor.weights)


@pytest.mark.parametrize("clip", [1e-3, 1e6])
def test_only_a_gradient_beyond_the_clip_is_scaled(clip, tailgating):
    trainer = trainer_on(tailgating, gradient_clip=clip, gain=0)
    trainer.backward()
    gradient = trainer.learner.trainees["actor"].gradient
    whole = gradient.norm().item()
    trainer.step()
    assert gradient.norm().item() == pytest.approx(min(whole, clip), rel=1e-4)


def test_the_critic_starts_from_the_cloned_encoder(tailgating):
    trainer = trainer_on(tailgating, critic_learning_rate=1e-9)
    cloned = copy.deepcopy(trainer.learner.delayed.actor.encoder.state_dict())
    trainer.step()
    for networks in (trainer.learner.online, trainer.learner.delayed):
        torch.testing.assert_close(networks.critic.encoder.state_dict(), cloned)
