"""Building blocks that the networks share."""

from itertools import pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from icdp.model.architecture import Architecture


def activation(architecture: Architecture) -> nn.Module:
    return nn.ReLU() if architecture.activation == "relu" else nn.GELU()


def mlp(architecture: Architecture, *sizes: int) -> nn.Sequential:
    layers = [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), activation(architecture))]
    return nn.Sequential(*layers[:-1])


def feed_forward(architecture: Architecture) -> nn.Sequential:
    return mlp(architecture, architecture.width, architecture.mlp_ratio * architecture.width, architecture.width)


def in_float32(layer: nn.Module, x: Tensor) -> Tensor:
    """For layers that take or give what bf16 would blur: positions, and candidates' small differences in score."""
    with torch.autocast(x.device.type, enabled=False):
        return layer(x.float())


class Memory(NamedTuple):
    """N tokens, projected once for every query that will attend to them."""

    keys: Tensor  # [B, heads, N, width / heads]
    values: Tensor
    bias: Tensor | None  # [B, 1, 1, N] added to the scores: 0, or −inf for padding


class Attention(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        width, self.heads = architecture.width, architecture.heads
        self.query, self.output = nn.Linear(width, width), nn.Linear(width, width)
        self.key_and_value = nn.Linear(width, 2 * width, bias=False)

    def remember(self, tokens: Tensor, bias: Tensor | None) -> Memory:
        keys, values = self.key_and_value(tokens).unflatten(-1, (2, self.heads, -1)).unbind(2)
        return Memory(keys.transpose(1, 2), values.transpose(1, 2), None if bias is None else bias.to(keys.dtype))

    def forward(self, tokens: Tensor, memory: Memory) -> Tensor:
        queries = self.query(tokens).unflatten(-1, (self.heads, -1)).transpose(1, 2)
        mixed = F.scaled_dot_product_attention(queries, memory.keys, memory.values, memory.bias)
        return self.output(mixed.transpose(1, 2).flatten(2))


class SelfAttention(nn.Module):
    """With its layer norm and residual."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.norm, self.attention = nn.LayerNorm(architecture.width), Attention(architecture)

    def forward(self, tokens: Tensor, bias: Tensor | None = None) -> Tensor:
        normed = self.norm(tokens)
        return tokens + self.attention(normed, self.attention.remember(normed, bias))


class Residual(nn.Module):
    """tokens + layer(norm(tokens), …)"""

    def __init__(self, width: int, layer: nn.Module) -> None:
        super().__init__()
        self.norm, self.layer = nn.LayerNorm(width), layer

    def forward(self, tokens: Tensor, *arguments: Memory) -> Tensor:
        return tokens + self.layer(self.norm(tokens), *arguments)
