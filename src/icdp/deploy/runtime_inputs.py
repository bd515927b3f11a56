"""What a vehicle tells the runtime. Each kind of input has its own time, and is brought forward to the present."""

import math
import operator
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from icdp.errors import IcdpError, unknown
from icdp.scene.traffic import GENERIC_OBJECT, GREEN, KINDS, RED, TRAFFIC_CONE, UNKNOWN, YELLOW

T = TypeVar("T")

KIND_CODES = {name: code for code, name in enumerate(KINDS)} | {"static": GENERIC_OBJECT}
LIGHT_CODES = {"green": GREEN, "yellow": YELLOW, "amber": YELLOW, "red": RED, "unknown": UNKNOWN}
FASTEST_M_S, LARGEST_M, FARTHEST_M = 150.0, 1000.0, 1e8
AHEAD_US = 50_000  # by how much a sensor's clock may run ahead of the loop's
OVERTAKEN_US = 1_000_000  # a message older than the last by less than this was overtaken; by more, a clock was set


class Ego(NamedTuple):
    """In the map's frame. Units are m, s and rad."""

    x: float  # the middle of the rear axle
    y: float
    heading: float
    speed: float  # negative when reversing
    acceleration: float = 0.0
    steering: float = 0.0  # of the road wheels, positive to the left


class Detection(NamedTuple):
    """Another road user, or an obstacle, in the map's frame."""

    track: Hashable  # any name that stays with it
    kind: str  # vehicle, pedestrian, bicycle or static, or one of nuPlan's kinds of static object
    x: float  # the middle of its box
    y: float
    heading: float
    length: float
    width: float
    vx: float = 0.0  # over the ground, along the map's axes
    vy: float = 0.0


class Detections(NamedTuple):
    tracks: Sequence[Hashable]
    kinds: np.ndarray  # [N]
    boxes: np.ndarray  # [N, 7]


class Feed(Generic[T]):
    """The latest message of one kind. One that is faulty raises nothing until it is needed for a plan."""

    def __init__(self, name: str, patience_s: float) -> None:
        self._name, self._patience_s = name, patience_s
        self._latest: tuple[int, T] | str = f"no {name} yet"  # replaced in one step, so another thread may feed it

    def put(self, time_us: int, read: Callable[[], T]) -> None:
        try:
            time_us = whole_microseconds(time_us)
            if isinstance(latest := self._latest, str) or not 0 < latest[0] - time_us < OVERTAKEN_US:
                self._latest = time_us, read()
        except (IcdpError, OverflowError, TypeError, ValueError) as error:
            self._latest = f"bad {self._name}: {error}"

    def get(self, now_us: int) -> tuple[T, float]:
        """The message and its age in seconds."""
        if isinstance(latest := self._latest, str):
            raise IcdpError(latest)
        age_s = (now_us - latest[0]) / 1e6
        if age_s > self._patience_s:
            raise IcdpError(f"stale {self._name}: {age_s:.2f} s old, where {self._patience_s:g} s is allowed")
        if age_s < -AHEAD_US / 1e6:
            raise IcdpError(f"bad {self._name}: stamped {-age_s:.2f} s in the future; use one clock for everything")
        return latest[1], age_s


def whole_microseconds(time_us: Any) -> int:
    try:
        return operator.index(time_us)
    except TypeError as error:
        raise IcdpError(f"the time is {time_us!r}; give whole microseconds") from error


def read_ego(ego: Sequence[float]) -> Ego:
    state = Ego(*map(float, ego))
    for name, value, bound in zip(
        Ego._fields, state, (FARTHEST_M, FARTHEST_M, 1e4, FASTEST_M_S, 100, 1.5), strict=True
    ):
        if not abs(value) <= bound:
            raise IcdpError(f"{name} is {value}")
    return state


def carried_on(ego: Ego, seconds: float, wheelbase: float) -> Ego:
    """At the same speed and steering."""
    distance = ego.speed * seconds
    turn = distance * math.tan(ego.steering) / wheelbase
    x, y = ego.x + distance * math.cos(ego.heading + turn / 2), ego.y + distance * math.sin(ego.heading + turn / 2)
    return ego._replace(x=x, y=y, heading=ego.heading + turn)


def read_objects(objects: Iterable[Sequence[Any]]) -> Detections:
    """One bad object spoils the message: dropping it would hide an obstacle."""
    rows = [row if isinstance(row, Detection) else Detection(*row) for row in objects]
    tracks = [row.track for row in rows]
    kinds = np.array([_code("kind", row.kind, KIND_CODES) for row in rows], np.int64)
    boxes = np.array([row[2:] for row in rows], np.float64).reshape(-1, 7)
    boxes[kinds >= TRAFFIC_CONE, 5:] = 0
    sound = np.abs(boxes) <= (FARTHEST_M, FARTHEST_M, 1e4, LARGEST_M, LARGEST_M, FASTEST_M_S, FASTEST_M_S)
    sound[:, 3:5] &= boxes[:, 3:5] >= 0
    if not sound.all():
        row, column = np.argwhere(~sound)[0]
        raise IcdpError(f"{Detection._fields[2 + column]} of track {tracks[row]} is {boxes[row, column]}")
    if len(set(tracks)) < len(tracks):
        raise IcdpError(f"track {next(track for track in tracks if tracks.count(track) > 1)} is given twice")
    return Detections(tracks, kinds, boxes)


def read_lights(lights: Mapping[int | str, str]) -> dict[int | str, int]:
    return {lane: _code("state", state, LIGHT_CODES) for lane, state in dict(lights).items()}


def _code(what: str, name: str, codes: Mapping[str, int]) -> int:
    if (code := codes.get(str(name).lower())) is None:
        raise unknown(what, str(name), codes)
    return code
