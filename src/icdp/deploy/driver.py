"""Driving one frame at a time. The driver keeps the history that the simulator otherwise would."""

from collections import deque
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
    numbers: dict[tuple[Hashable, int], int]  # of each name and kind, in the order of `boxes`
    boxes: np.ndarray
    lights: np.ndarray


class Driver:
    """One drive along one route. Give it a frame every 0.1 s, and ask for a plan after any of them."""

    def __init__(
        self,
        planner: BatchPlanner,
        map: Map,
        route: ArrayLike,
        vehicle: Vehicle,
        goal: ArrayLike | None = None,
        seed: int = 0,
    ) -> None:
        """`route` lists blocks of the map. It is repaired to start where the ego is at the first plan."""
        self._planner, self._map, self._vehicle, self._seed = planner, map, vehicle, seed
        self._route = _rows("route", np.asarray(route, np.int32), len(map.blocks))
        self._goal = np.full(3, np.nan) if goal is None else np.array(goal, np.float64)
        self._history: deque[_Seen] = deque(maxlen=PAST + 1)
        self._kinds = bytearray()
        self._step = 0

    def observe(self, frame: Frame) -> None:
        """A frame that is refused leaves the driver as it was."""
        if self._history and frame.time_us <= self._history[-1].time_us:
            raise IcdpError(f"time_us is {frame.time_us}, which is not after the last, {self._history[-1].time_us}")
        ego, kinds, boxes, lights = _checked(frame, self._map)
        keys = list(zip(frame.tracks, kinds.tolist(), strict=True))
        known = {key: number for seen in self._history for key, number in seen.numbers.items()}
        for key in keys:
            if key not in known:
                known[key] = len(self._kinds)
                self._kinds.append(key[1])
        self._history.append(_Seen(int(frame.time_us), ego, {key: known[key] for key in keys}, boxes, lights))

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
        first, lacking = self._history[0], PAST + 1 - len(self._history)
        blanks = [
            _Seen(first.time_us - back * STEP_US, first.ego, {}, first.boxes[:0], first.lights[:0])
            for back in range(lacking, 0, -1)
        ]
        frames = [*blanks, *self._history]
        ego = np.array([seen.ego for seen in frames])
        traffic = _traffic(frames, np.array(self._kinds, np.uint8), np.round(ego[:, :2]))
        return Observations(
            step=self._step,
            now=PAST,
            time_us=np.array([frames[-1].time_us]),
            ego=ego[None],
            traffic=[traffic],
            traffic_list=typed_list([traffic]),
            active=np.ones(1, bool),
        )


def _traffic(frames: Sequence[_Seen], kinds: np.ndarray, origins: np.ndarray) -> Traffic:
    rows = np.arange(len(frames))
    lit = rows.repeat([len(seen.lights) for seen in frames])
    return build_traffic(
        np.array([seen.time_us for seen in frames]),
        kinds,
        rows.repeat([len(seen.boxes) for seen in frames]),
        np.array([number for seen in frames for number in seen.numbers.values()], np.int64),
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
