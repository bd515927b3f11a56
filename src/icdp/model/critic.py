"""The critic ensemble (Appendix B.3)."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from icdp.features.arrays import Capacity, Scene
from icdp.model.actions import ActionSpace
from icdp.model.architecture import Architecture
from icdp.model.encoder import SceneEncoder
from icdp.model.layers import Attention, Memory, Residual, SelfAttention, activation, feed_forward, in_float32

VALUE_UNIT = 20.0  # the heads predict Q in this unit, which keeps their outputs near one


class CriticContext(NamedTuple):
    pooled: Tensor  # [B, width]; the classifiers read the delayed critic's
    memories: list[Memory]  # for each layer


class TrunkLayer(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.over_time = SelfAttention(architecture)
        self.over_scene = Residual(architecture.width, Attention(architecture))
        self.feed_forward = Residual(architecture.width, feed_forward(architecture))

    def forward(self, tokens: Tensor, memory: Memory) -> Tensor:
        """Tokens are [B, K, T, width]. Each plan attends to itself, and all K to the one scene."""
        tokens = self.over_time(tokens.flatten(0, 1)).view_as(tokens)
        return self.feed_forward(self.over_scene(tokens.flatten(1, 2), memory)).view_as(tokens)


class EnsembleLinear(nn.Module):
    """Independent affine layers, applied to [members, N, inputs] in one product."""

    def __init__(self, members: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(members, inputs, outputs).uniform_(-1, 1) / inputs**0.5)
        self.bias = nn.Parameter(torch.zeros(members, 1, outputs))

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, x, self.weight)


class Critic(nn.Module):
    def __init__(self, architecture: Architecture, capacity: Capacity) -> None:
        super().__init__()
        width, tokens, self.members = architecture.width, architecture.critic_tokens, architecture.critic_heads
        self.space, self.encoder = ActionSpace(architecture), SceneEncoder(architecture, capacity)
        self.embed = nn.Linear(4 * architecture.horizon // tokens, width)
        self.time_index = nn.Parameter(0.02 * torch.randn(tokens, width))
        self.layers: Any = nn.ModuleList(TrunkLayer(architecture) for _ in range(architecture.critic_layers))
        self.heads = nn.Sequential(
            EnsembleLinear(self.members, 2 * width + self.space.size, width),
            activation(architecture),
            EnsembleLinear(self.members, width, width),
            activation(architecture),
        )
        self.output = EnsembleLinear(self.members, width, 1)

    def encode(self, scene: Scene) -> CriticContext:
        encoding = self.encoder(scene)
        memories = [layer.over_scene.layer.remember(encoding.tokens, encoding.bias) for layer in self.layers]
        return CriticContext(encoding.pooled, memories)

    def values(self, context: CriticContext, actions: Tensor) -> Tensor:
        """Each head's Q [B, K, heads] for actions [B, K, D]."""
        scenes, plans, _ = actions.shape
        steps = self.space.features(actions).reshape(scenes, plans, len(self.time_index), -1)
        tokens = in_float32(self.embed, steps) + self.time_index
        for layer, memory in zip(self.layers, context.memories, strict=True):
            tokens = layer(tokens, memory)
        joined = torch.cat([tokens.mean(dim=2), context.pooled[:, None].expand(-1, plans, -1), actions], dim=-1)
        hidden = in_float32(self.heads, joined.flatten(0, 1).expand(self.members, -1, -1))
        return VALUE_UNIT * in_float32(self.output, hidden)[..., 0].T.reshape(scenes, plans, self.members)
