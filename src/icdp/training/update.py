"""The ICDP update (Algorithm 1). Equation numbers are the paper's, and docs/method.md gives each departure from it.

Every method is this one code path: BC has no gain, offline RL has no penalties, and replay guidance values a
candidate by replaying it. B transitions, of which the first C are guided: the unperturbed ones or, without a critic,
all. K candidates; D numbers in an action.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from icdp.features.arrays import first_rows
from icdp.model import diffusion
from icdp.training.settings import Objective

Figures = dict[str, Tensor]


class Networks(NamedTuple):
    actor: Any  # encode(scene), denoise(context, noisy, time)
    critic: Any  # encode(scene), whose result has `pooled`; values(context, actions) → [B, K, heads]
    support: Any  # (pooled scene, actions, futures) → g_E and g_J, each [B, K]


class Batch(NamedTuple):
    scene: Any
    action: Tensor  # [B, D] the logged chunk, refitted where the state was perturbed
    imitate: Tensor  # [B] False where perturbing made the chunk fail
    reward: Tensor  # [B] R of Eq. 34
    continues: Tensor  # [B] the mask m
    next_scene: Any
    futures: Any  # of the first C alone: logged futures do not belong with a perturbed state
    replay: Any = None  # from actions [C, K, D] to their own R and m, each [C, K]


class Noise(NamedTuple):
    """All that is random in an update, for a sampler of S steps."""

    time: Tensor  # [B] uniform in (0.001, 1); the rest is unit normal
    forward: Tensor  # [B, 1, D]
    next_plans: Tensor  # [B, S, target samples, D]
    candidates: Tensor  # [C, S − 1, K, D]
    negatives: Tensor  # [C, S, 1, D]
    hurry: Tensor  # [C, 1]


class Stage(NamedTuple):
    """Which parts run. Cloning has none of them, and the warm-up has no guidance."""

    critic: bool = False  # steps 1 and 3
    candidates: bool = False  # steps 2 and 4
    guided: bool = False  # whether they move the actor in step 5


class Shifts(NamedTuple):
    """The support that candidates lose against the logged chunk (Eq. 10), each [C, K]."""

    ego: Tensor  # Δ_E
    interaction: Tensor  # Δ_I


Negatives = Callable[[diffusion.Denoiser, Tensor, Noise], Tensor]
"""From the actor's denoiser and the noisy logged actions to the classifiers' negatives [C, N, D]."""


def total_loss(
    online: Networks,
    delayed: Networks,
    batch: Batch,
    noise: Noise,
    *,
    stage: Stage,
    objective: Objective,
    chunk_discount: float,
    value_scale: Tensor,
    negatives: Negatives,
) -> tuple[Tensor, Figures]:
    """The sum of the three networks' losses, which share no weights. `value_scale` is c, the usual size of Q."""
    logged, count = batch.action[:, None], len(noise.candidates)
    context = online.actor.encode(batch.scene)
    noisy = diffusion.add_noise(logged, noise.time, noise.forward)
    denoise = partial(online.actor.denoise, first_rows(context, count))
    loss, target, figures = logged.new_zeros(()), logged, {}
    onward = torch.full_like(batch.reward, objective.assumed_value)  # V(s′)

    if stage.critic:
        with torch.no_grad():
            onward = next_value(delayed, batch.next_scene, noise.next_plans, objective.pessimism)
            y = chunk_value(batch.reward, batch.continues, onward, chunk_discount)
            judged = delayed.critic.encode(first_rows(batch.scene, count))
            others = negatives(denoise, noisy[:count], noise)
        q = online.critic.values(online.critic.encode(batch.scene), logged)[:, 0]
        g_ego, g_joint = online.support(judged.pooled, torch.cat([logged[:count], others], dim=1), batch.futures)
        figures = {
            "loss/critic": (q - y[:, None]).square().mean(),
            "loss/ego_classifier": balanced_cross_entropy(g_ego),
            "loss/joint_classifier": balanced_cross_entropy(g_joint),
        }
        loss = sum(figures.values(), loss)
        figures |= {"value/q": q.mean(), "value/size": q[:count].abs().mean(), "value/reward": batch.reward.mean()}

    if stage.candidates:
        with torch.no_grad():
            candidates = decode_candidates(denoise, noisy[:count], noise)
            if objective.valued_by == "replay":
                reward, continues = batch.replay(candidates)
                value = chunk_value(reward, continues, onward[:count, None], chunk_discount)
                figures |= {"value/replayed": value.mean(), "value/failing": 1 - continues.float().mean()}
            else:
                value = lower_bound(delayed.critic.values(judged, candidates), objective.pessimism)
            if stage.critic:
                shifts = support_shifts(delayed.support, judged.pooled, logged[:count], candidates, batch.futures)
                score = value / value_scale - penalty(shifts, objective)  # J of Eq. 16
                figures |= {"shift/delta_e": shifts.ego.mean(), "shift/delta_i": shifts.interaction.mean()}
            else:
                score = value / objective.assumed_value
            push = policy_gradient(candidates, score, objective)
        figures["shift/push_squared"] = push.square().mean()
        if stage.guided:
            target = torch.cat([logged[:count] + push, logged[count:]])

    error = (online.actor.denoise(context, noisy, noise.time) - target).square().mean(dim=(1, 2))
    figures["loss/actor"] = (error * batch.imitate).mean()
    return loss + figures["loss/actor"], {name: value.detach() for name, value in figures.items()}


def lower_bound(q: Tensor, pessimism: float) -> Tensor:
    """Q_LCB of Eq. 6, over the heads in the last axis."""
    deviation = q - q.mean(dim=-1, keepdim=True)
    return q.mean(dim=-1) - pessimism * deviation.square().mean(dim=-1).sqrt()


def next_value(delayed: Networks, next_scene: Any, noise: Tensor, pessimism: float) -> Tensor:
    """Step 1: V(s′) [B], the mean Q_LCB of the delayed actor's plans."""
    plans = diffusion.sample(partial(delayed.actor.denoise, delayed.actor.encode(next_scene)), noise)
    return lower_bound(delayed.critic.values(delayed.critic.encode(next_scene), plans), pessimism).mean(dim=1)


def chunk_value(reward: Tensor, continues: Tensor, onward: Tensor, chunk_discount: float) -> Tensor:
    """Eq. 36: a chunk's return and, unless it fails, the value `onward` of what follows."""
    return reward + chunk_discount * torch.where(continues, onward, 0.0)


def decode_candidates(denoise: diffusion.Denoiser, noisy: Tensor, noise: Noise) -> Tensor:
    """Step 2: K candidates [C, K, D] from each noisy logged action [C, 1, D]."""
    return diffusion.decode(denoise, noisy, noise.time[: len(noisy)], noise.candidates)


def balanced_cross_entropy(logits: Tensor) -> Tensor:
    """Step 3: Eq. 23 and 24. Column 0 is the logged chunk and the rest are negatives. Chance is ln 2."""
    return (F.softplus(-logits[:, 0]).mean() + F.softplus(logits[:, 1:]).mean()) / 2


def support_shifts(support: Any, pooled_scene: Tensor, logged: Tensor, candidates: Tensor, futures: Any) -> Shifts:
    """Step 4. With shared negatives, their density cancels in g_I = g_J − g_E (Theorem 1)."""
    g_ego, g_joint = support(pooled_scene, torch.cat([logged, candidates], dim=1), futures)
    g_interaction = g_joint - g_ego
    return Shifts(ego=g_ego[:, :1] - g_ego[:, 1:], interaction=g_interaction[:, :1] - g_interaction[:, 1:])


def penalty(shifts: Shifts, objective: Objective) -> Tensor:
    """What Eq. 16 and 17 charge for lost support, [C, K]."""
    interaction = (shifts.interaction - objective.interaction_margin).relu()
    return objective.ego_weight * shifts.ego.relu() + objective.interaction_weight * interaction


def policy_gradient(candidates: Tensor, value: Tensor, objective: Objective) -> Tensor:
    """Step 5: how far to move the denoising target, [C, 1, D].

    The noisy-space policy gradient moves a prediction of x₀ by gain · Cov(x₀, J | x_t), estimated from K candidates.
    """
    limit = objective.advantage_limit
    advantage = (objective.gain * (value - value.mean(dim=1, keepdim=True))).clamp(-limit, limit)
    spread = candidates - candidates.mean(dim=1, keepdim=True)
    return (advantage[..., None] * spread).sum(dim=1, keepdim=True) / (candidates.shape[1] - 1)
