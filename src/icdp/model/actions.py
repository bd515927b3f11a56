"""What is diffused: a chunk of poses as a short vector of about unit scale, called an action."""

import torch
from torch import Tensor, nn

from icdp.model.architecture import Architecture, chunk_basis

LEAST_SCALE = 0.01  # logs that never turn have no spread to divide by
POSITION_SCALE_M = 10.0


class ActionSpace(nn.Module):
    """Converts between chunks [..., H, 3] (x, y, unwrapped heading, in the ego's frame) and actions [..., D]."""

    basis: Tensor
    mean: Tensor
    scale: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.poses = architecture.diffused == "poses"
        self.register_buffer("basis", torch.tensor(chunk_basis(architecture), dtype=torch.float32))
        self.register_buffer("mean", torch.zeros(4 if self.poses else 3, self.basis.shape[1]))
        self.register_buffer("scale", torch.ones_like(self.mean))
        self.size = self.mean.numel()

    def fit(self, chunks: Tensor) -> None:
        """Take the mean and scale from training chunks [N, H, 3]."""
        coefficients = self._coefficients(chunks)
        spread = coefficients.std(dim=0, correction=0)
        # Higher terms stay smaller than the first, though not by as much as they are in metres.
        scale = spread[:, -1:].expand_as(spread) if self.poses else (spread * spread[:, :1]).sqrt() / 2
        self.mean.copy_(coefficients.mean(dim=0))
        self.scale.copy_(scale.clamp(min=LEAST_SCALE))

    def encode(self, chunks: Tensor) -> Tensor:
        return ((self._coefficients(chunks) - self.mean) / self.scale).flatten(-2)

    def decode(self, actions: Tensor) -> Tensor:
        with torch.autocast(actions.device.type, enabled=False):  # bf16 would round 50 m to the nearest 25 cm
            rows = (actions.unflatten(-1, self.mean.shape) * self.scale + self.mean) @ self.basis.T
        if self.poses:
            return torch.stack([rows[..., 0, :], rows[..., 1, :], torch.atan2(rows[..., 3, :], rows[..., 2, :])], -1)
        return rows.transpose(-1, -2)

    def features(self, actions: Tensor) -> Tensor:
        """Chunks as the critic and the classifiers see them, [..., H, 4]: x and y over 10 m, cosine and sine."""
        x, y, heading = self.decode(actions).unbind(-1)
        return torch.stack([x / POSITION_SCALE_M, y / POSITION_SCALE_M, heading.cos(), heading.sin()], dim=-1)

    def _coefficients(self, chunks: Tensor) -> Tensor:
        x, y, heading = chunks.unbind(-1)
        rows = torch.stack([x, y, heading.cos(), heading.sin()] if self.poses else [x, y, heading], dim=-2)
        with torch.autocast(chunks.device.type, enabled=False):
            return rows @ self.basis
