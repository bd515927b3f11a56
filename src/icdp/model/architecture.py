"""The networks' sizes, and the plans that they can give."""

from typing import NamedTuple

import numpy as np


class Architecture(NamedTuple):
    """The defaults are the paper's (Appendix B.3 and Table 4), where it gives them."""

    horizon: int = 32  # steps of 0.1 s in a plan
    diffused: str = "polynomial"  # or "poses", as in the paper
    polynomial_degree: int = 6
    sampler_steps: int = 5
    width: int = 192
    heads: int = 8
    mlp_ratio: int = 4
    activation: str = "gelu"  # or "relu"
    polyline_encoder: str = "mixer"  # or "flat": one MLP over the whole polyline, which suits a CPU
    polyline_width: int = 64
    scene_layers: int = 2
    actor_layers: int = 2
    critic_layers: int = 2
    critic_tokens: int = 32  # each holds an equal share of the plan's steps
    critic_heads: int = 5
    support_agents: int = 48
    support_features: int = 128
    support_width: int = 256


def chunk_basis(architecture: Architecture) -> np.ndarray:
    """Orthonormal columns [H, n] that span the chunks a planner can give.

    Polynomials with no constant term start at the ego and are smooth; nuPlan's tracker reads only their derivatives.
    """
    if architecture.diffused == "poses":
        return np.eye(architecture.horizon)
    time = np.arange(1, architecture.horizon + 1) / architecture.horizon
    basis, triangle = np.linalg.qr(time[:, None] ** np.arange(1, architecture.polynomial_degree + 1))
    return basis * np.sign(np.diag(triangle))
