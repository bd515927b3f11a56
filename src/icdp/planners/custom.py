"""Users' own planners, which see one scenario at a time, and the wrapper that lets them drive a batch."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from icdp.errors import IcdpError
from icdp.features.frame import to_world
from icdp.planners.user_code import weight_hashes
from icdp.scene.geometry import measured_line, nearest_edge, point_at, project
from icdp.scene.log import VX
from icdp.scene.map import centre_line, linked
from icdp.scene.traffic import KINDS, STEP_US, Traffic
from icdp.sim.planner import BatchPlanner, Mission, Observations, Plans, what_was_raised

MOST_POSES = 600

OBJECT = np.dtype(
    [("track", "i4"), ("kind", "U14")] + [(name, "f8") for name in ("x", "y", "heading", "length", "width", "vx", "vy")]
)
"""A road user in the world frame: its box's centre, heading and size, and its velocity along the world's axes."""


@dataclass(frozen=True, kw_only=True)
class Situation:
    """What a planner may know at one step of one scenario. Units are m, s and rad, in the world frame."""

    mission: Mission  # the map, route, goal and vehicle
    step: int
    time_us: int
    history: np.ndarray  # [T, 10] ego states 0.1 s apart, ending with the present (columns in scene/log.py)
    traffic: Traffic  # T frames beside them

    @property
    def pose(self) -> np.ndarray:
        """x and y of the middle of the rear axle, and the heading."""
        return self.history[-1, :3]

    @property
    def speed(self) -> float:
        """Negative when reversing."""
        return float(self.history[-1, VX])

    @property
    def lights(self) -> dict[int, int]:
        """The state of each map segment's signal, where it is known."""
        return dict(self.traffic.lights[slice(*self.traffic.frames[-1]["lights"])].tolist())

    @cached_property
    def random(self) -> np.random.Generator:
        """Noise that is the same whenever this step is run with this seed."""
        return np.random.default_rng([self.mission.seed, self.mission.start_time_us % 2**64, self.step])

    def objects(self, steps_ago: int = 0) -> np.ndarray:
        """Every other road user, as OBJECT rows."""
        frame = self.traffic.frames[-1 - steps_ago]
        boxes = self.traffic.boxes[slice(*frame["boxes"])]
        objects = np.empty(len(boxes), OBJECT)
        for name in boxes.dtype.names or ():
            objects[name] = boxes[name]
        objects["x"] += frame["x"]
        objects["y"] += frame["y"]
        objects["kind"] = np.array(KINDS)[self.traffic.kinds[boxes["track"]]]
        return objects

    def route_line(self, length: float = 200.0) -> np.ndarray:
        """[V, 4] x, y, arc length and heading of the lanes' centres along the route, from beside the ego.

        It keeps to the ego's lane where it can. It is shorter where the route is, and empty if there is no route.
        """
        map, route = self.mission.map, self.mission.route
        lanes = [map.links[slice(*span)].tolist() for span in map.blocks["segments"][route].tolist()]
        if not lanes:
            return np.empty((0, 4))
        x, y, heading = self.pose.tolist()
        places = [(place, lane) for place, block in enumerate(lanes) for lane in block]
        place, lane = min(places, key=lambda pair: _misfit(centre_line(map, pair[1]), x, y, heading))
        line = centre_line(map, lane)
        start = project(line, x, y)
        pieces, covered = [np.array([point_at(line, start)]), line[line[:, 2] > start, :2]], line[-1, 2] - start
        for block in lanes[place + 1 :]:
            if covered >= length:
                break
            onward = set(block).intersection(linked(map, map.segments[lane]["successors"]).tolist()) or block
            lane = min(onward, key=lambda other: _misfit(centre_line(map, other), *line[-1, [0, 1, 3]]))
            line = centre_line(map, lane)
            pieces.append(line[1:, :2])
            covered += line[-1, 2]
        points = np.concatenate(pieces)
        return measured_line(points) if len(points) > 1 else np.array([[*points[0], 0, line[-1, 3]]])

    def to_world(self, poses: ArrayLike) -> np.ndarray:
        """Poses [H, 3] in the ego's frame (from the rear axle, x forwards, y to the left), in the world's."""
        return to_world(self.pose[None], _as_poses(poses)[None])[0]


class Planner(Protocol):
    """It may also have `start(mission)`, which is called before each scenario and must forget the last one."""

    def plan(self, situation: Situation) -> ArrayLike:
        """World poses [H, 3] of the rear axle at 0.1 s, 0.2 s and so on from now."""


class OneByOne(BatchPlanner):
    """Gives each row of a batch its own planner. One that has no `start` is made anew for each scenario."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = make
        self._planners = [make()]
        self._used, self._weights = False, weight_hashes(self._planners[0])

    def start(self, missions: Sequence[Mission]) -> None:
        resets = hasattr(self._planners[0], "start")
        kept = self._planners[: len(missions)] if resets or not self._used else []
        made = [self._make() for _ in missions[len(kept) :]]
        if any(new is not self._planners[0] and weight_hashes(new) != self._weights for new in made):
            raise IcdpError("its weights were replaced while it was being scored; score a copy that stays as it is")
        self._planners, self._missions, self._used = kept + made, missions, True
        if resets:
            for planner, mission in zip(self._planners, missions, strict=True):
                planner.start(mission)

    def plan(self, observations: Observations) -> Plans:
        futures, failures = {}, {}
        for row in np.flatnonzero(observations.active).tolist():
            try:
                futures[row] = self._future(row, observations)
            except _Malformed as error:
                failures[row] = f"malformed plan: {error}"
            except (Exception, SystemExit) as error:
                failures[row] = what_was_raised(error)
        counts = np.array([1 + len(futures.get(row, ())) for row in range(len(self._planners))])
        poses = np.repeat(observations.ego[:, -1:, :3], counts.max(), axis=1)
        for row, future in futures.items():
            poses[row, 1 : counts[row]] = future
        return Plans(observations.time_us[:, None] + STEP_US * np.arange(counts.max()), poses, counts, failures)

    def _future(self, row: int, observations: Observations) -> np.ndarray:
        traffic = observations.traffic[row]
        situation = Situation(
            mission=self._missions[row],
            step=observations.step,
            time_us=int(observations.time_us[row]),
            history=observations.ego[row].copy(),
            traffic=traffic._replace(frames=traffic.frames[: observations.now + 1]),
        )
        return _as_poses(self._planners[row].plan(situation))


def batched(planner: Any) -> BatchPlanner:
    """From a class or an object, of either kind of planner."""
    kind, make = (planner, planner) if isinstance(planner, type) else (type(planner), lambda: planner)
    try:
        return make() if BatchPlanner in kind.__mro__ else OneByOne(make)
    except Exception as error:
        raise IcdpError(f"{kind.__qualname__}() raised {type(error).__name__}: {error}") from error


def _misfit(line: np.ndarray, x: float, y: float, heading: float) -> float:
    """Metres from a pose to a line, and up to 6 more for pointing the other way."""
    edge, _, distance = nearest_edge(line, x, y)
    return distance + 3 * (1 - math.cos(line[edge, 3] - heading))


class _Malformed(Exception):
    pass


def _as_poses(plan: Any) -> np.ndarray:
    try:
        poses = np.asarray(plan, np.float64)
    except (TypeError, ValueError) as error:
        raise _Malformed(f"a {type(plan).__name__} that is not an array of numbers") from error
    if poses.shape[1:] != (3,) or not 1 <= len(poses) <= MOST_POSES:
        found = "None" if plan is None else f"shape {list(poses.shape)}"
        raise _Malformed(f"got {found}; give 1 to {MOST_POSES} rows of x, y and heading")
    return poses
