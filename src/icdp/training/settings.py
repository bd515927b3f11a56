"""A run's settings, their presets, and reading them from users. Every key is unique, so `--set` needs no prefix."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

from icdp.errors import IcdpError, unknown
from icdp.features.arrays import Capacity
from icdp.model.architecture import Architecture
from icdp.training.chunks import Perturbation
from icdp.training.corpus import Selection
from icdp.training.reward import Reward

T = TypeVar("T")


class Objective(NamedTuple):
    gain: float = 30.0  # how hard the guidance pushes against cloning; it stands for 1 / λ_BC
    ego_weight: float = 0.3  # λ_E
    interaction_weight: float = 1.0  # λ_I
    interaction_margin: float = 0.0  # ε_I
    pessimism: float = 1.0  # κ
    advantage_limit: float = 10.0
    candidates: int = 4  # K
    target_samples: int = 4  # plans sampled at the next scene
    hurry_m_s2: float = 0.8  # spread of the extra acceleration given to negatives
    valued_by: str = "critic"  # or "replay": a candidate's own return against the logged traffic takes the place of Q
    assumed_value: float = 30.0  # stands for V(s′) and for c where no critic is trained

    @property
    def needs_critic(self) -> bool:
        """And the classifiers, which read the critic's scene."""
        return self.gain > 0 and (self.valued_by == "critic" or self.ego_weight + self.interaction_weight > 0)


class Schedule(NamedTuple):
    """First `bc_updates` of cloning, then `updates` of the method, of which the first `warmup_updates` are unguided."""

    seed: int = 0
    bc_updates: int = 50_000
    bc_batch_size: int = 1024
    bc_learning_rate: float = 3e-4  # it falls in a straight line to a tenth
    updates: int = 250_000
    warmup_updates: int = 5000
    batch_size: int = 1024  # over all workers
    critic_learning_rate: float = 3e-4  # and the classifiers'
    actor_learning_rate: float = 3e-4
    weight_decay: float = 0.0
    gradient_clip: float = 1.0
    ema: float = 0.005
    buffer_gb: float = 16.0  # how much of the store is drawn from at a time


class Execution(NamedTuple):
    """How the work is done. These leave the recipe as it is, so they may change when a run resumes."""

    precision: str = "auto"  # bf16 or float32; by default bf16 on a GPU that has it
    compile: str = "auto"  # on or off; by default on for a GPU, with CUDA graphs
    micro_batch_size: int = 1024  # the most that a worker takes at once; more is accumulated
    checkpoint_every: int = 2000  # updates; there is also one every ten minutes
    keep_checkpoints: int = 10


class Settings(NamedTuple):
    capacity: Capacity = Capacity()
    architecture: Architecture = Architecture()
    reward: Reward = Reward()
    perturbation: Perturbation = Perturbation()
    selection: Selection = Selection()
    objective: Objective = Objective()
    schedule: Schedule = Schedule()
    execution: Execution = Execution()

    def flat(self) -> dict[str, Any]:
        """As JSON would return it."""
        items = (item for group in self for item in group._asdict().items())
        return {key: list(value) if isinstance(value, tuple) else value for key, value in items}

    def changed(self, changes: Mapping[str, Any]) -> "Settings":
        """A checked copy. Values may be text, as typed on a command line."""
        defaults, values = Settings().flat(), self.flat()
        for typed_key, value in changes.items():
            if (key := typed_key.strip().lower().replace("-", "_")) not in defaults:
                raise unknown("setting", typed_key, defaults)
            values[key] = _convert(key, value, defaults[key])
        _check(values)
        values = {key: tuple(value) if isinstance(value, list) else value for key, value in values.items()}
        groups: list[Any] = [type(group)(*(values[key] for key in group._fields)) for group in self]
        return Settings(*groups)


DEFAULT_METHOD = "replay"
METHODS: dict[str, dict[str, Any]] = {
    "replay": {
        "valued_by": "replay",
        "gain": 10,
        "ego_weight": 0,
        "interaction_weight": 0,
        "candidates": 8,
        "drift_m": 2.5,
        "drift_m_s": 2.0,
    },
    "icdp": {},
    "offline-rl": {"ego_weight": 0, "interaction_weight": 0},
    "bc": {"gain": 0},
}

PRESETS = {
    "paper": Settings(),
    "small": Settings(
        capacity=Capacity(agents=16, lanes=32, route_lanes=12),
        architecture=Architecture(width=128, heads=4, critic_tokens=8, support_agents=24),
        schedule=Schedule(
            bc_updates=40_000, bc_batch_size=512, updates=30_000, batch_size=512, actor_learning_rate=1e-4
        ),
    ),
    "tiny": Settings(
        capacity=Capacity(agents=8, history=8, statics=3, lanes=12, route_lanes=6, lane_points=10, radius_m=80.0),
        architecture=Architecture(
            width=64,
            heads=2,
            mlp_ratio=2,
            activation="relu",
            polyline_encoder="flat",
            scene_layers=1,
            critic_layers=1,
            critic_tokens=4,
            support_agents=8,
            support_features=64,
            support_width=128,
        ),
        objective=Objective(gain=10.0),
        schedule=Schedule(
            bc_updates=8000,
            bc_batch_size=256,
            bc_learning_rate=1.5e-3,
            updates=3000,
            warmup_updates=2000,
            batch_size=128,
            critic_learning_rate=1e-3,
            actor_learning_rate=1.5e-4,
        ),
    ),
}

_CHOICES = {
    "diffused": ("polynomial", "poses"),
    "activation": ("gelu", "relu"),
    "polyline_encoder": ("mixer", "flat"),
    "valued_by": ("critic", "replay"),
    "precision": ("auto", "bf16", "float32"),
    "compile": ("auto", "on", "off"),
}
_RANGES = {  # any other number must be positive, or at least zero if it is in _MAY_BE_ZERO
    "history": (1, 22),  # what nuPlan's simulator keeps
    "horizon": (4, 200),
    "lane_points": (2, 100),
    "radius_m": (1, 500),
    "sampler_steps": (2, 100),
    "candidates": (2, 256),
    "batch_size": (2, 1 << 20),
    "bc_batch_size": (2, 1 << 20),
    "rejoin_s": (0.5, 20),
    "drift_s": (0.5, 20),
    "drift_m": (0, 50),
    "drift_m_s": (0, 20),
    "perturbed_share": (0, 0.9),
    "perturb_heading_rad": (0, 1),
    "seed": (0, 2**63 - 1),
    "failure_return": (-1e6, 1e6),
    **dict.fromkeys(["discount", "ema", "balance", "least_factor", "least_comfort_factor"], (0, 1)),
    **dict.fromkeys(["agents", "statics", "lanes", "route_lanes", "support_agents"], (1, 1024)),
    **dict.fromkeys(["width", "polyline_width", "support_features", "support_width"], (1, 8192)),
}
_MAY_BE_ZERO = {
    *("bc_updates", "updates", "warmup_updates", "weight_decay", "transitions", "scene_layers"),
    *("gain", "ego_weight", "interaction_weight", "interaction_margin", "pessimism", "hurry_m_s2"),
    *("perturb_sideways_m", "perturb_speed_m_s", "soft_off_road_m", "ttc_penalty_s", "ttc_least_s"),
    *("speed_tolerance_m_s", "direction_tolerance_deg", "off_road_penalty", "ttc_penalty"),
}


def named(what: str, name: str, table: Mapping[str, T]) -> T:
    if name not in table:
        raise unknown(what, name, table)
    return table[name]


def check_method(method: str, settings: Settings) -> None:
    """Results go by the method's name, and the baseline that every other is measured against must be what it says."""
    if method == "bc" and (gain := settings.objective.gain):
        raise IcdpError(f"gain is {gain:g}, but the method bc only clones; choose another method, or leave gain out")


def _convert(key: str, value: Any, default: Any) -> Any:
    if isinstance(default, list):
        names = value if isinstance(value, list | tuple) else str(value).strip("[]").split(",")
        return [name for item in names if (name := str(item).strip(" \"'"))]
    if isinstance(default, str):
        word = str(value).strip().lower()
        return {"true": "on", "false": "off"}.get(word, word)
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError):
        number = math.nan
    whole = isinstance(default, int)
    if not math.isfinite(number) or (whole and not number.is_integer()):
        raise IcdpError(f"{key} is {value!r}; give a {'whole ' * whole}number, such as {default}")
    return int(value if str(value).isdigit() else number) if whole else number


def _check(values: Mapping[str, Any]) -> None:
    for key, value in values.items():
        if key in _CHOICES:
            if value not in _CHOICES[key]:
                raise unknown(f"value of {key}:", value, _CHOICES[key])
        elif key in _RANGES:
            if not _RANGES[key][0] <= value <= _RANGES[key][1]:
                raise IcdpError(f"{key} is {value}; give a value from {_RANGES[key][0]} to {_RANGES[key][1]}")
        elif not isinstance(value, list) and (value < 0 or (value == 0 and key not in _MAY_BE_ZERO)):
            raise IcdpError(f"{key} is {value}; give a value {'of 0 or more' if key in _MAY_BE_ZERO else 'above 0'}")
    for whole, part in (("width", "heads"), ("horizon", "critic_tokens")):
        if values[whole] % values[part]:
            raise IcdpError(f"{whole} is {values[whole]}; give a multiple of {part}, which is {values[part]}")
    for low, high in (
        ("polynomial_degree", "horizon"),
        ("soft_off_road_m", "hard_off_road_m"),
        ("ttc_least_s", "ttc_safe_s"),
    ):
        if values[low] > values[high]:
            raise IcdpError(f"{low} is {values[low]}; give no more than {high}, which is {values[high]}")
