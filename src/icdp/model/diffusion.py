"""Variance-preserving diffusion with β(t) = 0.1 + 19.9 t (Appendix B.4), and its stochastic sampler."""

from collections.abc import Callable

import torch
from torch import Tensor

BETA_START, BETA_END = 0.1, 20.0
LEAST_TIME = 1e-3

Denoiser = Callable[[Tensor, Tensor], Tensor]
"""From noisy actions [B, K, D] and times [B] to clean actions [B, K, D]."""


def signal_and_noise(time: Tensor) -> tuple[Tensor, Tensor]:
    """α_t and σ_t, each [B, 1, 1]."""
    log_alpha = (-0.25 * (BETA_END - BETA_START) * time**2 - 0.5 * BETA_START * time)[:, None, None]
    # 1 − α² loses most of its digits at small t, and exported models have no expm1.
    return log_alpha.exp(), (torch.tanh(-log_alpha) * (1 + (2 * log_alpha).exp())).sqrt()


def add_noise(clean: Tensor, time: Tensor, noise: Tensor) -> Tensor:
    alpha, sigma = signal_and_noise(time)
    return alpha * clean + sigma * noise


def decode(denoise: Denoiser, noisy: Tensor, time: Tensor, noise: Tensor) -> Tensor:
    """Clean actions [B, K, D] from `noisy` at `time` [B], in S equal steps; `noise` is [B, S − 1, K, D].

    It must be stochastic, or the candidates decoded from one noisy action would coincide and give no gradient.
    """
    steps = noise.shape[1] + 1
    alpha, sigma = signal_and_noise(time)
    clean = denoise(noisy, time)
    for step in range(1, steps):
        next_time = time * (1 - step / steps)
        next_alpha, next_sigma = signal_and_noise(next_time)
        kept = (alpha * next_sigma / (next_alpha * sigma)) ** 2
        noisy = (
            kept * next_alpha / alpha * noisy
            + next_alpha * (1 - kept) * clean
            + next_sigma * (1 - kept).sqrt() * noise[:, step - 1]
        )
        alpha, sigma, clean = next_alpha, next_sigma, denoise(noisy, next_time)
    return clean


def sample(denoise: Denoiser, noise: Tensor) -> Tensor:
    """Actions [B, K, D] from pure noise [B, S, K, D]."""
    return decode(denoise, noise[:, 0], torch.ones_like(noise[:, 0, 0, 0]), noise[:, 1:])
