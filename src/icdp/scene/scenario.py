"""One closed-loop test: a stretch of a log with one vehicle as the ego."""

from dataclasses import dataclass, field

import numpy as np

from icdp.scene.map import Map
from icdp.scene.staging import Staging
from icdp.scene.traffic import Traffic
from icdp.scene.vehicle import Vehicle

PAST = 21
"""Frames before iteration 0, as in nuPlan's history buffer."""


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """N iterations about 0.1 s apart. Row PAST of `traffic.frames` and of `human` is iteration 0."""

    token: str
    log: str
    type: str
    map: Map
    vehicle: Vehicle
    traffic: Traffic  # PAST + N frames without the ego's own track; those before the log have stamps but no boxes
    track_names: np.ndarray  # [T] UTF-8 bytes (dtype "S"), beside `traffic.kinds`
    human: np.ndarray  # [PAST + N, 7] logged ego states; the earliest fills any rows before it
    logged_time_us: np.ndarray  # [L] every frame of the log from iteration 0 on, past the scenario's end if it can
    logged_poses: np.ndarray  # [L, 3] the human's rear axle at those frames, which only the `log` planner is handed
    stride: int  # rows of the last two per iteration
    route: np.ndarray  # int32 blocks in driving order, repaired to start at the ego; empty if there is no way to
    route_fault: str = ""  # what repair could not mend, in words
    logged_route: np.ndarray  # the blocks before repair
    goal: np.ndarray  # [3] pose; NaN if there is none
    exits: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))  # poses where the route runs off a map patch
    staging: Staging | None = None  # interPlan's traffic model, finish and scoring rule, in place of nuPlan's

    @property
    def time_us(self) -> np.ndarray:
        """[N] the stamps of the iterations."""
        return np.ascontiguousarray(self.traffic.frames["time_us"][PAST:])

    @property
    def expert(self) -> np.ndarray:
        """[N, 7] the human's states at the iterations."""
        return self.human[PAST:]

    @property
    def samples(self) -> int:
        """S, the number of states that are simulated and scored. nuPlan never reaches the last iteration.

        A run ends sooner if the ego reaches an exit, or a staged scenario's finish.
        """
        return len(self.human) - PAST - 1
