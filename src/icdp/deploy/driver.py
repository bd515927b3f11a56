"""Driving one frame at a time. The driver keeps the history that the simulator otherwise would."""

from collections import OrderedDict, deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from icdp.errors import IcdpError
from icdp.scene.kernels import typed_list
from icdp.scene.map import Map
from icdp.scene.route import repair_route
from icdp.scene.scenario import PAST
from icdp.scene.traffic import KINDS, STEP_US, Traffic, build_traffic
from icdp.scene.vehicle import Vehicle
from icdp.sim.ego import STATE_SIZE
from icdp.sim.planner import BatchPlanner, Mission, Observations

ON_TIME_US = 2000  # a frame this near its place in the history is taken as it is, as the simulator takes a log's
REMEMBERED_US = 60_000_000  # a track that is gone for longer gives up its number


@dataclass(frozen=True, kw_only=True)
class Frame:
    """One moment, in the map's frame. Units are m, s and rad."""

    time_us: int
    ego: ArrayLike  # an ego state (columns in scene/log.py), from the pose on; those left off are 0
    tracks: Sequence[Hashable] = ()  # [N] any names that stay with their road users
    kinds: ArrayLike = ()  # [N] positions in KINDS
    boxes: ArrayLike = ()  # [N, 7] the centre's x and y, heading, length, width, and vx and vy along the map's axes
    lights: ArrayLike = ()  # [L, 2] segment of the map, and state


class Plan(NamedTuple):
    time_us: np.ndarray  # [J]
    poses: np.ndarray  # [J, 3] the rear axle's x, y and heading in the map's frame


class _Seen(NamedTuple):
    time_us: int
    ego: np.ndarray
    numbers: np.ndarray  # of the track of each box
    boxes: np.ndarray
    lights: np.ndarray


class _Tracks:
    """Small numbers for named road users. They are used again, so memory stays flat however long the drive."""

    def __init__(self) -> None:
        self.kinds = bytearray()
        self._known: OrderedDict[tuple[Hashable, int], tuple[int, int]] = OrderedDict()  # number, and when last seen

    def numbers(self, names: Sequence[Hashable], kinds: np.ndarray, time_us: int) -> np.ndarray:
        numbers = []
        for key in zip(names, kinds.tolist(), strict=True):
            numbers.append(self._known.pop(key)[0] if key in self._known else self._spare(time_us))
            self._known[key], self.kinds[numbers[-1]] = (numbers[-1], time_us), key[1]
        return np.array(numbers, np.int64)

    def _spare(self, time_us: int) -> int:
        if self._known and next(iter(self._known.values()))[1] < time_us - REMEMBERED_US:
            return self._known.popitem(last=False)[1][0]
        self.kinds.append(0)
        return len(self.kinds) - 1


class Driver:
    """One drive. Give it frames about every 0.1 s or more often, and ask for a plan after any of them."""

    def __init__(
        self,
        planner: BatchPlanner,
        map: Map,
        route: ArrayLike,
        vehicle: Vehicle,
        goal: ArrayLike | None = None,
        seed: int = 0,
    ) -> None:
        self._planner, self._map, self._vehicle, self._seed = planner, map, vehicle, seed
        self._history: deque[_Seen] = deque()
        self._tracks = _Tracks()
        self.reroute(route, goal)

    def reroute(self, route: ArrayLike, goal: ArrayLike | None = None) -> None:
        """`route` lists blocks of the map. The next plan repairs it to start at the ego. The history is kept."""
        self._route = _rows("route", np.asarray(route, np.int32), len(self._map.blocks))
        self._goal = np.full(3, np.nan) if goal is None else np.array(goal, np.float64)
        self._step = 0

    def observe(self, frame: Frame) -> None:
        """A frame that is refused leaves the driver as it was."""
        if self._history and frame.time_us <= self._history[-1].time_us:
            raise IcdpError(f"time_us is {frame.time_us}, which is not after the last, {self._history[-1].time_us}")
        ego, kinds, boxes, lights = _checked(frame, self._map)
        time_us = int(frame.time_us)
        self._history.append(_Seen(time_us, ego, self._tracks.numbers(frame.tracks, kinds, time_us), boxes, lights))
        while self._history[0].time_us < time_us - (PAST + 1) * STEP_US:
            self._history.popleft()

    def plan(self) -> Plan:
        if not self._history:
            raise IcdpError("the driver has seen no frame yet; call observe first")
        if self._step == 0:
            self._planner.start([self._mission()])
        plans = self._planner.plan(self._observations())
        self._step += 1
        if plans.failures:
            raise IcdpError(plans.failures[0])
        count = int(plans.counts[0])
        plan = Plan(np.array(plans.time_us[0, :count]), np.array(plans.poses[0, :count], np.float64))
        if count < 2 or not np.isfinite(plan.poses).all():
            raise IcdpError("the plan has fewer than two poses, or holds a NaN or an infinity")
        return plan

    def _mission(self) -> Mission:
        now = self._history[-1]
        return Mission(
            token="",
            map=self._map,
            route=repair_route(self._map, self._route, now.ego[:3]),
            logged_route=self._route,
            goal=self._goal,
            vehicle=self._vehicle,
            start_time_us=now.time_us,
            seed=self._seed,
        )

    def _observations(self) -> Observations:
        stamps = np.array([seen.time_us for seen in self._history])
        wanted = stamps[-1] + STEP_US * np.arange(-PAST, 1)
        nearest = np.abs(stamps - wanted[:, None]).argmin(axis=1).tolist()
        frames = [_at(self._history[i], time_us) for i, time_us in zip(nearest, wanted.tolist(), strict=True)]
        ego = np.array([seen.ego for seen in frames])
        traffic = _traffic(frames, np.array(self._tracks.kinds, np.uint8), np.round(ego[:, :2]))
        return Observations(
            step=self._step,
            now=PAST,
            time_us=np.array([frames[-1].time_us]),
            ego=ego[None],
            traffic=[traffic],
            traffic_list=typed_list([traffic]),
            active=np.ones(1, bool),
        )


def coasted(boxes: np.ndarray, seconds: float) -> np.ndarray:
    """Boxes [N, 7] moved on at their velocities."""
    moved = boxes.copy()
    moved[:, :2] += seconds * boxes[:, 5:]
    return moved


def _at(seen: _Seen, time_us: int) -> _Seen:
    """The frame for a place in the history, from the nearest one that came. One that was dropped stays empty."""
    late_us = time_us - seen.time_us
    if abs(late_us) <= ON_TIME_US:
        return seen
    if abs(late_us) > STEP_US // 2:
        return _Seen(time_us, seen.ego, seen.numbers[:0], seen.boxes[:0], seen.lights[:0])
    return seen._replace(time_us=time_us, boxes=coasted(seen.boxes, late_us / 1e6))


def _traffic(frames: Sequence[_Seen], kinds: np.ndarray, origins: np.ndarray) -> Traffic:
    rows = np.arange(len(frames))
    lit = rows.repeat([len(seen.lights) for seen in frames])
    return build_traffic(
        np.array([seen.time_us for seen in frames]),
        kinds,
        rows.repeat([len(seen.boxes) for seen in frames]),
        np.concatenate([seen.numbers for seen in frames]),
        np.concatenate([seen.boxes for seen in frames]),
        np.column_stack([lit, np.concatenate([seen.lights for seen in frames])]),
        origins,
    )


def _checked(frame: Frame, map: Map) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Copies of a frame's ego state, kinds, boxes and lights. Kernels do not check bounds, so this must."""
    ego, kinds = np.array(frame.ego, np.float64), np.array(frame.kinds, np.int64)
    boxes, lights = _table("boxes", frame.boxes, 7, np.float64), _table("lights", frame.lights, 2, np.int64)
    if ego.ndim != 1 or not 3 <= len(ego) <= STATE_SIZE:
        raise IcdpError(
            f"ego has the shape {list(ego.shape)}; give x, y, heading and up to {STATE_SIZE - 3} more values"
        )
    if not len(set(frame.tracks)) == len(frame.tracks) == kinds.size == len(boxes):
        raise IcdpError(f"each of the {len(boxes)} boxes needs one kind, and one name in tracks that no other has")
    for name, values in {"ego": ego, "boxes": boxes}.items():
        if not np.isfinite(values).all():
            raise IcdpError(f"{name} holds a NaN or an infinity at time_us {frame.time_us}")
    _rows("lights", lights[:, 0], len(map.segments))
    return np.pad(ego, (0, STATE_SIZE - len(ego))), _rows("kinds", kinds, len(KINDS)), boxes, lights


def _table(name: str, rows: ArrayLike, columns: int, dtype: type) -> np.ndarray:
    table: np.ndarray = np.array(rows, dtype)
    if table.size and table.shape[1:] != (columns,):
        raise IcdpError(f"{name} has the shape {list(table.shape)}; give {columns} columns")
    return table.reshape(-1, columns)


def _rows(name: str, rows: np.ndarray, count: int) -> np.ndarray:
    if len(outside := rows[(rows < 0) | (rows >= count)]):
        raise IcdpError(f"{name} holds {outside[0]}, which is not from 0 to {count - 1}")
    return rows
