"""What a planner is given and what it returns. Nothing here holds the future.

Planners take a batch of scenarios in lock step, so that a network runs once a step for all of them.
"""

import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np

from icdp.scene.map import Map
from icdp.scene.traffic import STEP_US, Traffic
from icdp.scene.vehicle import Vehicle


@dataclass(frozen=True, kw_only=True)
class Mission:
    """What stays the same through one scenario."""

    token: str  # names the scenario
    map: Map
    route: np.ndarray  # int32 blocks in driving order, repaired to start at the ego; empty if there is no way to
    logged_route: np.ndarray  # the blocks before repair, for planners that make their own
    goal: np.ndarray  # [3] pose; NaN if there is none
    vehicle: Vehicle
    start_time_us: int
    seed: int  # with the start time and the step, this seeds a planner's noise


@dataclass(frozen=True, kw_only=True)
class Observations:
    """B scenarios at one step. Frames are 0.1 s apart and end with the present; any before the log are empty."""

    step: int
    now: int  # the present's row in each traffic's `frames`; later rows are blank
    time_us: np.ndarray  # [B]
    ego: np.ndarray  # [B, now + 1, 10] ego states (columns in scene/log.py); the first state fills any earlier rows
    traffic: Sequence[Traffic]  # for Python
    traffic_list: list[Traffic]  # the same as a typed list, for kernels. The score reads it too: never write to it
    active: np.ndarray  # [B] False once a scenario has ended or failed; its rows are stale and its plan is ignored


@dataclass(frozen=True)
class Plans:
    """B timed paths of the rear axle in the world frame. Each starts no later than the present."""

    time_us: np.ndarray  # [B, J] int64, increasing
    poses: np.ndarray  # [B, J, 3] x, y, heading
    counts: np.ndarray  # [B] int64: how many of the J are used
    failures: Mapping[int, str] = field(default_factory=dict)  # the cause, for each row that has no plan


def plans_from_now(observations: Observations, future: np.ndarray) -> Plans:
    """The present pose, followed by world poses [B, H, 3] at 0.1 s, 0.2 s and so on."""
    poses = np.concatenate([observations.ego[:, -1:, :3], future], axis=1)
    time_us = observations.time_us[:, None] + STEP_US * np.arange(poses.shape[1])
    return Plans(time_us, poses, np.full(len(poses), poses.shape[1]))


def checked_copy(plans: Plans, size: int) -> Plans:
    """Kernels do not check bounds, and a planner may use its arrays again."""
    if not isinstance(plans, Plans):
        raise TypeError(f"plan returned a {type(plans).__name__}; give Plans, as plans_from_now makes from world poses")
    time_us, counts = (np.asarray(array).astype(np.int64, "C", "same_kind") for array in (plans.time_us, plans.counts))
    poses = np.array(plans.poses, np.float64, order="C")
    if time_us.ndim != 2 or len(time_us) != size or poses.shape != (*time_us.shape, 3) or counts.shape != (size,):
        shapes = f"times {time_us.shape}, poses {poses.shape} and counts {counts.shape}"
        raise ValueError(f"plans have {shapes}; they must be ({size}, J), ({size}, J, 3) and ({size},)")
    return Plans(time_us, poses, counts, dict(plans.failures))


class BatchPlanner(Protocol):
    def start(self, missions: Sequence[Mission]) -> None:
        """Forget the last batch and get ready for this one."""

    def plan(self, observations: Observations) -> Plans: ...


def what_was_raised(error: BaseException) -> str:
    """With the last line in the planner's own file, which says more than one deep in a library that it called."""
    frames, package = traceback.extract_tb(error.__traceback__), Path(__file__).parents[1]
    own = next((frame.filename for frame in frames if package not in Path(frame.filename).parents), None)
    lines = [frame.lineno for frame in frames if frame.filename == own]
    place = f" ({Path(own).name}, line {lines[-1]})" if own else ""
    return f"the planner raised {type(error).__name__}: {error}{place}"
