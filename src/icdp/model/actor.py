"""The diffusion actor (Appendix B.3), which predicts the clean action."""

import math
from functools import partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from icdp.features.arrays import Capacity, Scene
from icdp.model import diffusion
from icdp.model.actions import ActionSpace
from icdp.model.architecture import Architecture
from icdp.model.encoder import SceneEncoder
from icdp.model.layers import Attention, Memory, feed_forward, in_float32, mlp

TIME_FREQUENCIES = 16


class ActorContext(NamedTuple):
    """A scene, encoded once for every denoising step and candidate."""

    ego: Tensor  # [B, width]
    route: Tensor  # [B, width]
    memories: list[Memory]  # for each layer


class DiffusionLayer(nn.Module):
    """Cross-attention and an MLP, each shifted, scaled and gated by the route and the time.

    A plan is one token, so there is nothing for self-attention to do, and K plans are K independent queries.
    """

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.attention, self.feed_forward = Attention(architecture), feed_forward(architecture)
        self.modulation = nn.Linear(architecture.width, 6 * architecture.width)
        nn.init.zeros_(self.modulation.weight)
        with torch.no_grad():  # no shift, and a scale and a gate of one
            self.modulation.bias.copy_(torch.tensor([0.0, 1, 1, 0, 1, 1]).repeat_interleave(architecture.width))

    def forward(self, plans: Tensor, condition: Tensor, memory: Memory) -> Tensor:
        shift, scale, gate, mlp_shift, mlp_scale, mlp_gate = self.modulation(condition).chunk(6, dim=-1)
        width = plans.shape[-1:]
        plans = plans.addcmul(gate, self.attention(shift.addcmul(scale, F.layer_norm(plans, width)), memory))
        return plans.addcmul(mlp_gate, self.feed_forward(mlp_shift.addcmul(mlp_scale, F.layer_norm(plans, width))))


class Actor(nn.Module):
    frequencies: Tensor

    def __init__(self, architecture: Architecture, capacity: Capacity) -> None:
        super().__init__()
        width, self.capacity = architecture.width, capacity
        self.space, self.encoder = ActionSpace(architecture), SceneEncoder(architecture, capacity)
        self.noise_shape = architecture.sampler_steps, self.space.size
        self.register_buffer("frequencies", torch.logspace(0, 2, TIME_FREQUENCIES) * math.pi / 2, persistent=False)
        self.time = nn.Linear(2 * TIME_FREQUENCIES, width)
        self.query = nn.Linear(self.space.size, width)
        self.layers: Any = nn.ModuleList(DiffusionLayer(architecture) for _ in range(architecture.actor_layers))
        self.head = mlp(architecture, width, 2 * width, self.space.size)

    def encode(self, scene: Scene) -> ActorContext:
        encoding = self.encoder(scene)
        memories = [layer.attention.remember(encoding.tokens, encoding.bias) for layer in self.layers]
        return ActorContext(encoding.tokens[:, 0], encoding.route, memories)

    def denoise(self, context: ActorContext, noisy: Tensor, time: Tensor) -> Tensor:
        """The clean actions [B, K, D] behind noisy ones at `time` [B]."""
        phase = time[:, None] * self.frequencies
        condition = F.silu(context.route + self.time(torch.cat([phase.cos(), phase.sin()], dim=-1)))[:, None]
        plans = in_float32(self.query, noisy) + context.ego[:, None]
        for layer, memory in zip(self.layers, context.memories, strict=True):
            plans = layer(plans, condition, memory)
        return in_float32(self.head, plans)

    def forward(self, scene: Scene, noise: Tensor) -> Tensor:
        """Drive: one plan [B, H, 3] for each scene, from unit noise [B, steps, D]."""
        return self.space.decode(self.sample(scene, noise[:, :, None])[:, 0])

    def sample(self, scene: Scene, noise: Tensor) -> Tensor:
        """Actions [B, K, D] from unit noise [B, steps, K, D]."""
        denoise = partial(self.denoise, self.encode(scene))
        # One time serves the whole batch, so an exported model holds the schedule as constants.
        return diffusion.decode(denoise, noise[:, 0], noise.new_ones(1), noise[:, 1:])
