"""The two classifiers that tell logged chunks from candidates (Appendix B.3). They serve training only."""

import torch
from torch import Tensor, nn

from icdp.features.arrays import Objects
from icdp.model import inputs
from icdp.model.actions import POSITION_SCALE_M, ActionSpace
from icdp.model.architecture import Architecture
from icdp.model.layers import activation, mlp

CLOSENESS_M = 2.5


class Support(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        features, width, steps = architecture.support_features, architecture.support_width, architecture.horizon
        self.space = ActionSpace(architecture)
        self.scene = nn.Sequential(nn.Linear(architecture.width, features), activation(architecture))
        self.chunk = nn.Sequential(nn.Linear(4 * steps, features), activation(architecture))
        self.future = nn.Linear(inputs.OBJECT_CHANNELS * steps + inputs.OBJECT_FACTS, features)
        self.relative = nn.Linear(3 * steps, features, bias=False)
        self.agent = nn.Sequential(activation(architecture), nn.Linear(features, features), nn.ReLU())
        self.ego_head = mlp(architecture, 2 * features, width, width, 1)
        self.joint_head = mlp(architecture, 4 * features, width, width, 1)

    def forward(self, pooled_scene: Tensor, actions: Tensor, futures: Objects) -> tuple[Tensor, Tensor]:
        """The logits g_E(s, chunk) and g_J(s, chunk, futures), each [B, K], for actions [B, K, D]."""
        # Δ_I is a small difference of four logits, which bf16 would blur. These networks cost little anyway.
        with torch.autocast(actions.device.type, enabled=False):
            # Poses alone: the normalised action magnifies the sampler's small flaws, which would give it away.
            steps = self.space.features(actions)
            chunk = self.chunk(steps.flatten(2))
            ego = torch.cat([self.scene(pooled_scene.float())[:, None].expand_as(chunk), chunk], dim=-1)
            joint = torch.cat([ego, *self._pooled_agents(steps, futures)], dim=-1)
            return self.ego_head(ego)[..., 0], self.joint_head(joint)[..., 0]

    def _pooled_agents(self, steps: Tensor, futures: Objects) -> tuple[Tensor, Tensor]:
        """The masked mean and maximum [B, K, features] over agents, each seen against each chunk."""
        tracks = inputs.scale_objects(futures, present=0)
        x, y, cos, sin = steps.transpose(2, 3).contiguous()[:, :, None].unbind(3)  # each [B, K, 1, H]
        others = tracks.points[:, None] * (inputs.DISTANCE_M / POSITION_SCALE_M)  # [B, 1, A, H, channels]
        dx, dy = others[..., 0].contiguous() - x, others[..., 1].contiguous() - y
        closeness = (torch.hypot(dx, dy) * (-POSITION_SCALE_M / CLOSENESS_M)).exp()
        relative = torch.stack([dx * cos + dy * sin, dy * cos - dx * sin, closeness], dim=3)
        relative = (relative * futures.valid[:, None, :, None]).flatten(3)
        alone = self.future(torch.cat([tracks.points.flatten(2), tracks.facts], dim=-1))
        valid = tracks.valid[:, None, :, None]
        agents = self.agent(alone[:, None] + self.relative(relative)) * valid  # never negative, so zero is neutral
        return agents.sum(dim=2) / valid.sum(dim=2).clamp(min=1), agents.amax(dim=2)
