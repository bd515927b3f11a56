"""What stands between a user's planner and the simulator."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace

import numpy as np

from icdp.scene.traffic import Traffic
from icdp.sim.planner import BatchPlanner, Mission, Observations, Plans, checked_copy

FARTHEST_START_M = 100.0  # a plan that goes farther than this in its first second is taken to be in the wrong frame


class Guarded(BatchPlanner):
    """The score comes from the map and the traffic, so the planner gets a copy of one and a locked view of the other.

    `traffic_list` stays writable, or every kernel that takes it would be compiled a second time.
    """

    def __init__(self, planner: BatchPlanner) -> None:
        self._planner = planner

    def start(self, missions: Sequence[Mission]) -> None:
        self._planner.start(deepcopy(missions))

    def plan(self, observations: Observations) -> Plans:
        position, now_us = observations.ego[:, -1, :2].copy(), observations.time_us.copy()
        shown = replace(observations, traffic=[_read_only(traffic) for traffic in observations.traffic])
        plans = checked_copy(self._planner.plan(shown), len(position))
        rows, first = np.arange(len(position)), (plans.time_us > now_us[:, None]).argmax(axis=1)
        gaps = np.hypot(*(plans.poses[rows, first, :2] - position).T)
        seconds = np.maximum((plans.time_us[rows, first] - now_us) / 1e6, 1)
        astray = {
            row: f"malformed plan: it starts {gaps[row]:,.0f} m from the ego; give world coordinates, as to_world does"
            for row in np.flatnonzero((first < plans.counts) & (gaps > FARTHEST_START_M * seconds)).tolist()
        }
        return replace(plans, failures=astray | dict(plans.failures))


def _read_only(traffic: Traffic) -> Traffic:
    views = Traffic(*(array.view() for array in traffic))
    for view in views:
        view.flags.writeable = False
    return views
