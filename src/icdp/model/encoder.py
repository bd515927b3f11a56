"""The scene encoder (Appendix B.3). The actor and the critic have one each."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from icdp.features.arrays import Capacity, Scene
from icdp.model import inputs
from icdp.model.architecture import Architecture
from icdp.model.layers import Residual, SelfAttention, activation, feed_forward, mlp


class Encoding(NamedTuple):
    tokens: Tensor  # [B, N, width]: the ego, which is never padding, then agents, static objects and lanes
    bias: Tensor  # [B, 1, 1, N] 0, or −inf for padding
    pooled: Tensor  # [B, width]
    route: Tensor  # [B, width]


class Mixer(nn.Module):
    """One MLP-Mixer block over a polyline's points as they are, and their mean."""

    def __init__(self, architecture: Architecture, points: int, channels: int) -> None:
        super().__init__()
        width = architecture.polyline_width
        self.embed, self.norm = nn.Linear(channels, width), nn.LayerNorm(width)
        self.across_points = mlp(architecture, points, points, points)
        self.across_channels = Residual(width, mlp(architecture, width, width, width))

    def forward(self, points: Tensor) -> Tensor:
        z = self.embed(points)
        z = z + self.across_points(self.norm(z).transpose(-1, -2)).transpose(-1, -2)
        return self.across_channels(z).mean(dim=-2)


class PolylineEncoder(nn.Module):
    """One token for each polyline: its shape, plus an embedding of its position and type, through an MLP."""

    def __init__(self, architecture: Architecture, points: int, channels: int, facts: int, width: int) -> None:
        super().__init__()
        hidden = architecture.polyline_width
        flat = architecture.polyline_encoder == "flat" or points == 1
        self.shape = (
            nn.Sequential(nn.Flatten(2), nn.Linear(points * channels, hidden))
            if flat
            else Mixer(architecture, points, channels)
        )
        self.facts = nn.Linear(facts, hidden, bias=False)
        self.output = nn.Sequential(activation(architecture), mlp(architecture, hidden, width, width))

    def forward(self, polylines: inputs.Polylines) -> Tensor:
        return self.output(self.shape(polylines.points) + self.facts(polylines.facts))


class SceneEncoder(nn.Module):
    def __init__(self, architecture: Architecture, capacity: Capacity) -> None:
        super().__init__()
        width, route_width = architecture.width, architecture.polyline_width
        track = inputs.OBJECT_CHANNELS, inputs.OBJECT_FACTS
        lane = capacity.lane_points, inputs.LANE_CHANNELS, inputs.LANE_FACTS
        self.ego = mlp(architecture, 3, width, width)
        self.agents = PolylineEncoder(architecture, capacity.history, *track, width)
        self.statics = PolylineEncoder(architecture, 1, *track, width)
        self.lanes = PolylineEncoder(architecture, *lane, width)
        self.route_lanes = PolylineEncoder(architecture, *lane, route_width)
        self.route = mlp(architecture, capacity.route_lanes * route_width, 2 * width, width)
        layers = range(architecture.scene_layers)
        self.attention = nn.ModuleList(SelfAttention(architecture) for _ in layers)
        self.feed_forward = nn.ModuleList(Residual(width, feed_forward(architecture)) for _ in layers)
        self.norm = nn.LayerNorm(width)

    def forward(self, scene: Scene) -> Encoding:
        agents, statics = inputs.scale_objects(scene.agents), inputs.scale_objects(scene.statics)
        lanes, route_lanes = inputs.scale_lanes(scene.lanes), inputs.scale_lanes(scene.route)
        route = self.route((self.route_lanes(route_lanes) * route_lanes.valid[..., None]).flatten(1))
        ego = self.ego(inputs.scale_ego(scene.ego)) + route
        tokens = torch.cat([ego[:, None], self.agents(agents), self.statics(statics), self.lanes(lanes)], dim=1)
        valid = torch.cat([torch.ones_like(lanes.valid[:, :1]), agents.valid, statics.valid, lanes.valid], dim=1)
        bias = torch.where(valid, 0.0, -torch.inf)[:, None, None]
        for attention, layer in zip(self.attention, self.feed_forward, strict=True):
            tokens = layer(attention(tokens, bias))
        tokens = self.norm(tokens)
        mean = (tokens * valid[..., None]).sum(dim=1) / valid.sum(dim=1, keepdim=True)
        return Encoding(tokens, bias, mean + tokens[:, 0], route)
