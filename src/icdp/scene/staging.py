"""What a staged scenario, as interPlan has them, adds to a logged one: its cast, its finish and its obstacles."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

UNTRIGGERED = -1

PART = np.dtype(
    [
        ("start", "f8", 2),  # of a pedestrian's walk
        ("end", "f8", 2),
        ("pace", "f8"),  # m/s; the official pedestrians have none of their own
        ("first_step", "i8"),  # at which it sets off, or UNTRIGGERED to wait for the ego
        ("stopped", "?"),  # a vehicle that keeps its exact pose
        ("wary", "?"),  # a vehicle that takes the ego to be standing
    ],
    align=True,
)
"""How one track behaves."""


class Cast(NamedTuple):
    """The traffic model. A logged scenario's has no parts."""

    parts: np.ndarray  # [T] PART
    lets_in: np.ndarray  # [N, T] bool: whether a vehicle makes room, at an iteration, for an ego that cuts in
    quirks: bool  # whether to keep the official code's, which docs/interplan.md lists


NO_CAST = Cast(np.zeros(0, PART), np.zeros((0, 0), bool), False)


@dataclass(frozen=True, kw_only=True)
class Staging:
    """The scenario's `expert` is then a reference path, which takes no notice of what was placed."""

    cast: Cast
    line: np.ndarray  # [V, 4] the reference, for the box's centre
    finish_m: float  # the run ends once the ego's centre is this far along the line
    obstacle_metric: str | None  # the gate for getting past the obstacles; None in a lane change
    obstacles: np.ndarray  # [M, 2]
