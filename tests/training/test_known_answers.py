"""The product's own update on one-dimensional problems whose answers are known."""

import math
from functools import cache, partial
from typing import NamedTuple

import pytest
import torch
from torch import nn

from icdp.model import diffusion
from icdp.training.learner import Learner
from icdp.training.settings import Objective
from icdp.training.update import Batch, Networks, Noise, Stage, decode_candidates, support_shifts

BATCH, UNGUIDED, STEPS, SAMPLER_STEPS = 256, 800, 2000, 5


def mlp(inputs):
    return nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 1))


def beside(actions, *columns):
    return torch.cat([actions, *(column[:, None].expand_as(actions) for column in columns)], dim=-1)


class Actor(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = mlp(3)

    def encode(self, scene):
        return scene

    def denoise(self, scene, noisy, time):
        return self.net(beside(noisy, scene, time[:, None]))


class Context(NamedTuple):
    pooled: torch.Tensor


class GivenCritic(nn.Module):
    def __init__(self, q):
        super().__init__()
        self.q, self.unused = q, nn.Parameter(torch.zeros(1))

    def encode(self, scene):
        return Context(scene)

    def values(self, context, actions):
        return self.q(actions)


class Support(nn.Module):
    def __init__(self):
        super().__init__()
        self.ego, self.joint = mlp(2), mlp(3)

    def forward(self, scene, actions, futures):
        return self.ego(beside(actions, scene))[..., 0], self.joint(beside(actions, scene, futures))[..., 0]


def gaussian(count):
    ego = torch.randn(count, 1)
    return torch.zeros(count, 1), ego, ego + torch.randn(count, 1)


def junction(count):
    contested, goes, chance = torch.rand(count, 1) < 0.5, torch.rand(count, 1) < 0.2, torch.rand(count, 1)
    other_goes = torch.where(contested, goes ^ (chance < 0.95), chance < 0.8)
    ego, other = (2.0 * choice - 1 + 0.2 * torch.randn(count, 1) for choice in (goes, other_goes))
    return contested.float(), ego, other


VALUE = {gaussian: lambda action: action, junction: lambda action: 2 * torch.sigmoid(5 * action)}


def new_learner(problem, **objective):
    networks = Networks(Actor(), GivenCritic(VALUE[problem]), Support())
    return Learner(networks, Objective(gain=1.0, **objective), decode_candidates, chunk_discount=0.0)


def run(learner, problem, steps, stage):
    for step in steps:
        scene, ego, other = problem(BATCH)
        yes = torch.ones(BATCH, dtype=torch.bool)
        batch = Batch(scene, ego, yes, torch.zeros(BATCH), ~yes, scene[:1], other)  # Q is given: one next scene will do
        time = torch.empty(BATCH).uniform_(diffusion.LEAST_TIME, 1)
        candidates = torch.randn(BATCH, SAMPLER_STEPS - 1, 4, 1)
        noise = Noise(time, torch.randn(BATCH, 1, 1), torch.zeros(1, 1, 1, 1), candidates, None, None)
        rates = dict.fromkeys(Networks._fields, 1.5e-3 * (1 + math.cos(math.pi * step / STEPS)))
        learner.step(learner.backward([(batch, noise)], stage), stage, rates, ema=0.005)
    return learner


@cache
def warmed_up(problem):
    torch.manual_seed(0)
    return run(new_learner(problem), problem, range(UNGUIDED), Stage(critic=True)).state()


@cache
def trained(problem, method):
    warm = warmed_up(problem)
    weights = {"offline-rl": (0, 0), "ego": (0.3, 0)}.get(method, (0.3, 1))
    learner = new_learner(problem, ego_weight=weights[0], interaction_weight=weights[1])
    for name, tensor in learner.state().items():
        tensor.copy_(warm[name])
    torch.manual_seed(1)
    stage = {"bc": Stage(), "unguided": Stage(critic=True)}.get(method, Stage(True, True, True))
    return run(learner, problem, range(UNGUIDED, STEPS), stage)


def plans(learner, scene):
    noise = torch.randn(20_000, SAMPLER_STEPS, 1, 1, generator=torch.Generator().manual_seed(2))
    return diffusion.sample(partial(learner.delayed.actor.denoise, torch.full((20_000, 1), scene)), noise)


def test_the_classifiers_estimate_the_true_interaction_shift():
    delayed = trained(gaussian, "unguided").delayed
    torch.manual_seed(3)
    scene, ego, other = gaussian(5000)
    candidate = ego + 0.7 * torch.randn_like(ego)
    estimate = support_shifts(delayed.support, scene, ego[:, None], candidate[:, None], other).interaction
    truth = ((other - candidate) ** 2 - (other - ego) ** 2) / 2
    assert torch.corrcoef(torch.cat([estimate, truth], dim=1).T)[0, 1] > 0.8


def test_guidance_moves_the_policy_towards_value():
    assert 0.3 < plans(trained(gaussian, "offline-rl"), 0.0).mean() < 0.6


def test_without_guidance_the_policy_stays_where_the_logs_are():
    assert abs(plans(trained(gaussian, "unguided"), 0.0).mean()) < 0.1


def going(method):
    free, contested = ((plans(trained(junction, method), scene) > 0).float().mean().item() for scene in (0.0, 1.0))
    print(f"{method}: P(go) is {free:.2f} when free and {contested:.2f} when contested")
    return free, contested


def test_icdp_goes_less_often_where_going_does_not_fit_the_other_driver():
    free, contested = going("icdp")
    assert free - contested > 0.1


@pytest.mark.parametrize("method", ["bc", "offline-rl", "ego"])
def test_the_other_methods_cannot_tell_a_free_junction_from_a_contested_one(method):
    free, contested = going(method)
    assert abs(free - contested) < 0.07
    assert (free > 0.35) == (method != "bc")
