"""The chunks that the classifiers learn to tell from logged ones.

Theorem 1 needs negatives that both classifiers share, that depend on the scene alone, and that cover the logged
chunks. Candidates decoded from a noised logged chunk are too like it: both classifiers then stay at chance.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from icdp.model import diffusion
from icdp.model.actions import ActionSpace
from icdp.scene.traffic import STEP_S
from icdp.training.update import Noise


def hurried_samples(
    space: ActionSpace, spread_m_s2: float, denoise: diffusion.Denoiser, noisy: Tensor, noise: Noise
) -> Tensor:
    """Plans decoded from pure noise, each with a random extra acceleration. `noisy` is not used, on purpose."""
    chunks = space.decode(diffusion.sample(denoise, noise.negatives))
    return space.encode(hurry(chunks, spread_m_s2 * noise.hurry))


def hurry(chunks: Tensor, acceleration: Tensor) -> Tensor:
    """Chunks [..., H, 3] with an extra acceleration [...] along their own path. They stop rather than reverse."""
    horizon = chunks.shape[-2]
    path = F.pad(chunks, (0, 0, 1, 0))
    steps = path.diff(dim=-2)
    lengths = torch.hypot(steps[..., 0], steps[..., 1])
    extra = acceleration[..., None] * (torch.arange(horizon, device=chunks.device) + 0.5) * STEP_S**2
    arc, wanted = lengths.cumsum(dim=-1), (lengths + extra).relu().cumsum(dim=-1)

    edge = (wanted[..., None] > arc[..., None, :-1]).sum(dim=-1)
    fraction = 1 - (arc.gather(-1, edge) - wanted).relu() / lengths.gather(-1, edge).clamp(min=1e-6)
    index = edge[..., None].expand_as(chunks)
    poses = path.gather(-2, index) + fraction[..., None] * steps.gather(-2, index)

    last_heading = chunks[..., -1:, 2]
    onwards = torch.stack([last_heading.cos(), last_heading.sin(), torch.zeros_like(last_heading)], dim=-1)
    return poses + (wanted - arc[..., -1:]).relu()[..., None] * onwards
