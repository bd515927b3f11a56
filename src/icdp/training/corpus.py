"""Which transitions a store holds, and which of them a run learns from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from icdp.errors import IcdpError, unknown
from icdp.features.objects import CLOCK_TOLERANCE_US
from icdp.progress import progress
from icdp.scene.kernels import kernel, typed_list
from icdp.scene.log import Log
from icdp.scene.traffic import STEP_US
from icdp.scene.vehicle import Vehicle, recorded_vehicle
from icdp.store.reader import LogEntry, Store
from icdp.store.scenarios import UNKNOWN_TYPE
from icdp.training.recording import MOMENT, recording_of


class Selection(NamedTuple):
    """The default is every transition, all equally likely."""

    types: tuple[str, ...] = ()  # scenario types to keep; "tagged" keeps every type but "unknown"
    maps: tuple[str, ...] = ()
    transitions: int = 0  # keep this many, drawn by the seed; 0 keeps all
    balance: float = 0.0  # from 0 to 1: a type's weight is its count to the power 1 − balance


EVERYTHING = Selection()


class Corpus:
    """Transitions 0.1 s apart in some of a store's logs. Row i of `starts` begins a run of `counts[i]` of them."""

    def __init__(
        self,
        store: Store,
        entries: Sequence[LogEntry],
        horizon: int,
        selection: Selection = EVERYTHING,
        seed: int = 0,
        vehicle: Vehicle | None = None,
    ) -> None:
        self.entries = _on_maps(sorted(entries, key=lambda entry: entry.name), selection.maps)
        map_rows = {name: row for row, name in enumerate(sorted({entry.map_name for entry in self.entries}))}
        logs, runs = [], []
        with progress("listing transitions", len(self.entries), unit="logs") as bar:
            for entry in self.entries:
                logs.append(store.log(entry.name))
                runs.append(_runs_of(logs[-1], horizon, selection.types))
                bar.advance()
        self.recordings = typed_list(recording_of(log, vehicle) for log in logs)
        self.maps = typed_list(store.map(name) for name in map_rows)
        self.types = sorted({UNKNOWN_TYPE}.union(*(log.types for log in logs)))
        vehicles = np.unique(np.concatenate([log.drivers["vehicle"] for log in logs]), axis=0)
        self.vehicle = vehicle or (recorded_vehicle(vehicles[0]) if len(vehicles) == 1 else None)  # None if they vary
        self._strides = np.array([log.stride for log in logs])

        for row, (log, (starts, _)) in enumerate(zip(logs, runs, strict=True)):
            starts["log"], starts["map"] = row, map_rows[log.map_name]
            starts["type"] = np.searchsorted(self.types, [*log.types, UNKNOWN_TYPE])[starts["type"]]
        self.starts, self.counts = (np.concatenate(parts) for parts in zip(*runs, strict=True))
        self._keep_types(selection.types, logs)
        if 0 < selection.transitions < len(self):
            chosen = np.random.default_rng([seed, 0]).choice(len(self), selection.transitions, replace=False)
            self.starts, self.counts = self.moments(np.sort(chosen)), np.ones(len(chosen), np.int64)
        self.weights = self.counts * self._type_counts().clip(min=1)[self.starts["type"]] ** -selection.balance

    def __len__(self) -> int:
        return int(self.counts.sum())

    def by_type(self) -> dict[str, int]:
        return {name: int(count) for name, count in zip(self.types, self._type_counts(), strict=True) if count}

    def moments(self, numbers: np.ndarray) -> np.ndarray:
        """The MOMENT of each transition, by its number in the corpus."""
        ends = np.cumsum(self.counts)
        runs = np.searchsorted(ends, numbers, side="right")
        return self.moments_in(runs, numbers - ends[runs] + self.counts[runs])

    def moments_in(self, runs: np.ndarray, steps: np.ndarray) -> np.ndarray:
        moments = self.starts[runs]
        moments["frame"] += steps * self._strides[moments["log"]]
        return moments

    def sample(self, count: int, seed: int = 0) -> np.ndarray:
        """Up to `count` different moments, all equally likely."""
        return self.moments(np.random.default_rng([seed, 1]).choice(len(self), min(count, len(self)), replace=False))

    def _type_counts(self) -> np.ndarray:
        return np.bincount(self.starts["type"], self.counts, len(self.types))

    def _keep_types(self, names: Sequence[str], logs: Sequence[Log]) -> None:
        tagging = (log.types[index] for log in logs for index in np.unique(log.tags["type"]))
        if names and (missing := set(names) - (known := {*tagging, UNKNOWN_TYPE, "tagged"})):
            raise unknown("scenario type", min(missing), known)
        keep = np.array([_wanted(name, names) for name in self.types])[self.starts["type"]]
        self.starts, self.counts = self.starts[keep], self.counts[keep]


def _on_maps(entries: list[LogEntry], maps: Sequence[str]) -> list[LogEntry]:
    known = {entry.map_name for entry in entries}
    if missing := set(maps) - known:
        raise IcdpError(f"none of the {len(entries):,} logs is on that map: {unknown('map', min(missing), known)}")
    return [entry for entry in entries if not maps or entry.map_name in maps]


def _wanted(name: str, names: Sequence[str]) -> bool:
    return not names or name in names or ("tagged" in names and name != UNKNOWN_TYPE)


def _runs_of(log: Log, horizon: int, types: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """A frame's type is the last by name of its wanted tags, as in nuPlan's devkit."""
    wanted = np.array([_wanted(name, types) for name in log.types], bool)
    ranks = np.zeros(len(log.states), np.int32)
    _rank_tags(log.tags, log.drivers, np.arange(1, len(wanted) + 1) + wanted * len(wanted), ranks)
    kinds = np.where(ranks > 0, (ranks - 1) % max(len(wanted), 1), -1)
    starts, counts = np.zeros(len(log.states), MOMENT), np.zeros(len(log.states), np.int64)
    found = _find_runs(log.traffic.frames, log.drivers, log.legs, kinds, log.stride, horizon, starts, counts)
    return starts[:found].copy(), counts[:found].copy()


@kernel
def _rank_tags(tags: np.ndarray, drivers: np.ndarray, rank_of_type: np.ndarray, out: np.ndarray) -> None:
    for tag in tags:
        driver = drivers[tag["driver"]]
        for frame in range(max(tag["frames"][0], driver["frames"][0]), min(tag["frames"][1], driver["frames"][1])):
            row = driver["first_state"] + frame - driver["frames"][0]
            out[row] = max(out[row], rank_of_type[tag["type"]])


@kernel
def _find_runs(
    frames: np.ndarray,
    drivers: np.ndarray,
    legs: np.ndarray,
    kinds: np.ndarray,
    stride: int,
    horizon: int,
    starts: np.ndarray,
    counts: np.ndarray,
) -> int:
    """A transition needs a route and a next scene: a log that merely ends is not a failure."""
    found = 0
    for number, driver in enumerate(drivers):
        first, leg, running = driver["frames"][0], driver["legs"][0], False
        for frame in range(first, driver["frames"][1] - horizon * stride, stride):
            while leg + 1 < driver["legs"][1] and legs[leg + 1]["frames"][0] <= frame:
                leg, running = leg + 1, False
            lasts = frames[frame + horizon * stride]["time_us"] - frames[frame]["time_us"]
            if legs[leg]["route"][0] == legs[leg]["route"][1] or abs(lasts - horizon * STEP_US) > CLOCK_TOLERANCE_US:
                running = False
                continue
            kind = kinds[driver["first_state"] + frame - first]
            if not running or kind != starts[found - 1]["type"]:
                start, found, running = starts[found], found + 1, True
                start["driver"], start["leg"], start["frame"], start["type"] = number, leg, frame, kind
            counts[found - 1] += 1
    return found
