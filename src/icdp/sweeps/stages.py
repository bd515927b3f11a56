"""Which settings reach which stage of training. A setting that is not listed here reaches them all."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from icdp.training.settings import Settings

CLONING, WARM_UP, RUN = "cloning", "warm-up", "run"

AFTER_WARM_UP = {
    *("gain", "ego_weight", "interaction_weight", "interaction_margin", "advantage_limit"),
    *("valued_by", "assumed_value"),
    *("checkpoint_every", "keep_checkpoints"),
}
AFTER_CLONING = {
    *AFTER_WARM_UP,
    *("warmup_updates", "batch_size", "critic_learning_rate", "actor_learning_rate"),
    *("sampler_steps", "target_samples", "candidates", "pessimism", "hurry_m_s2"),
    *("drift_m", "drift_m_s", "drift_s"),
    *("critic_layers", "critic_tokens", "critic_heads", "support_agents", "support_features", "support_width"),
    *("discount", "failure_return", "off_road_penalty", "ttc_penalty", "least_factor", "least_comfort_factor"),
}
GUIDANCE_FIGURES = {"shift/push_squared", "value/replayed", "value/failing"}
"""Curves that are drawn in the warm-up, though they depend on settings that do not reach its weights."""


class Stage(NamedTuple):
    """A run that ends where the stage does."""

    kind: str
    settings: dict[str, Any]  # to train it with
    deciding: dict[str, Any]  # those of them that reach it

    @property
    def end(self) -> int:
        return self.settings["bc_updates"] + self.settings["updates"]


def stages_of(settings: Mapping[str, Any]) -> list[Stage]:
    """The stages that a run may share with others, and then the run itself."""

    def shared(kind: str, updates: int, later: set[str]) -> Stage:
        own = {**settings, "updates": updates, "keep_checkpoints": 1}
        return Stage(kind, own, {key: value for key, value in own.items() if key not in later})

    stages = [shared(CLONING, 0, AFTER_CLONING)] if settings["bc_updates"] else []
    if warm_up := _warm_up_updates(settings):
        stages.append(shared(WARM_UP, warm_up, AFTER_WARM_UP))
    return [*stages, Stage(RUN, dict(settings), dict(settings))]


def _warm_up_updates(settings: Mapping[str, Any]) -> int:
    needs_critic = Settings().changed(settings).objective.needs_critic
    return min(settings["warmup_updates"], settings["updates"]) if needs_critic else 0


def own_checkpoints(settings: Mapping[str, Any]) -> list[int]:
    """The updates at which a run saves after its shared stages, whether or not it keeps them."""
    *shared, run = stages_of(settings)
    every, start = settings["checkpoint_every"], shared[-1].end if shared else 0
    return [*range(start - start % every + every, run.end, every), run.end]
