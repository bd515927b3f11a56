"""Planners such as users write."""

import os
import signal
from pathlib import Path

import numpy as np

from icdp.planners.simple import ConstantVelocityPlanner

AHEAD_S = 0.1 * np.arange(1, 33)
DOOMED = f"{0xA005:016x}"


class Cruise:
    def plan(self, situation):
        return situation.to_world(np.outer(AHEAD_S * situation.speed, [1, 0, 0]))


class Noisy:
    def plan(self, situation):
        return situation.to_world(np.outer(AHEAD_S * situation.random.uniform(5, 8), [1, 0, 0]))


class KilledOnce(Noisy):
    """Kills its process in the sixth scenario, unless the file at $KILL_MARK shows that it has done so."""

    def start(self, mission):
        if mission.token == DOOMED and not (mark := Path(os.environ["KILL_MARK"])).exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)


class Chatty(Cruise):
    def plan(self, situation):
        print("thinking")
        if situation.mission.token == DOOMED:
            raise KeyError("lane")
        return super().plan(situation)


class BatchThatRaises(ConstantVelocityPlanner):
    def start(self, missions):
        self.doomed = any(mission.token == DOOMED for mission in missions)

    def plan(self, observations):
        if self.doomed and observations.step == 3:
            raise RuntimeError("out of luck")
        return super().plan(observations)
