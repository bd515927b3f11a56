"""The scenario filters of nuPlan's devkit, which choose the same scenarios here as there."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from icdp.errors import IcdpError
from icdp.scene.log import HEADING, VX, VY, Log
from icdp.scene.map import Map
from icdp.store.cutting import devkit_window
from icdp.store.reader import Store
from icdp.store.scenarios import UNKNOWN_TYPE, Choice, scan

ROW_S = 0.05

ANCHOR = np.dtype([("token", "u8"), ("time_us", "i8"), ("log", "i4"), ("frame", "i4")])
Groups = dict[str, np.ndarray]
"""The ANCHOR rows of each scenario type."""


@dataclass(frozen=True, kw_only=True)
class Filter:
    """The devkit's settings under its names, less those that choose logs. None switches one off."""

    scenario_types: frozenset[str] | None = None
    scenario_tokens: frozenset[str] | None = None
    remove_invalid_goals: bool = False
    shuffle: bool = False
    num_scenarios_per_type: int | None = None
    limit_total_scenarios: int | float | None = None
    timestamp_threshold_s: float | None = None
    ego_displacement_minimum_m: float | None = None
    ego_start_speed_threshold: float | None = None
    ego_stop_speed_threshold: float | None = None
    speed_noise_tolerance: float | None = None
    token_set: frozenset[str] | None = None  # what the file at `token_set_path` lists
    fraction_in_token_set_threshold: float | None = None
    ego_route_radius: float | None = None


def apply_filter(store: Store, logs: Sequence[str], rule: Filter, seed: int = 0) -> list[Choice]:
    """The scenarios that the rule picks from some nuPlan logs. `seed` matters only if it shuffles."""
    logs = sorted(logs, key=lambda name: f"{name}.db")
    groups = _anchors(store, logs, rule)
    if not groups:
        return []
    thin = partial(_thin, generator=np.random.default_rng(seed) if rule.shuffle else None)
    if rule.num_scenarios_per_type is not None:
        groups = {name: group[thin(len(group), rule.num_scenarios_per_type)] for name, group in groups.items()}
    if rule.limit_total_scenarios is not None:
        groups = _limited(groups, rule.limit_total_scenarios, thin)
    if rule.timestamp_threshold_s is not None:
        groups = {name: _spaced(group, rule.timestamp_threshold_s) for name, group in groups.items()}
    choices = list(_choices(store, logs, groups))
    for setting, passes in _tests(rule):
        choices = [c for log, own in _by_log(store, choices) for c in own if passes(log, store.map(log.map_name), c)]
        if not choices:
            raise IcdpError(f"{setting} removes the last of the scenarios")
    return choices


class TokenSet:
    """Finds a few tokens among the millions of a dataset: a table on their low bits rules out nearly all at once."""

    def __init__(self, tokens: frozenset[str]) -> None:
        self._sorted = np.sort(np.array([int(token, 16) for token in tokens], np.uint64))
        self._table = np.zeros(1 << 20, bool)
        self._table[self._sorted & 0xFFFFF] = True

    def rows_in(self, tokens: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(self._table.take(tokens.view(np.int64) & 0xFFFFF))
        return rows[self._sorted.take(np.searchsorted(self._sorted, tokens[rows]), mode="clip") == tokens[rows]]


def _anchors(store: Store, logs: Sequence[str], rule: Filter) -> Groups:
    wanted = None if rule.scenario_tokens is None else TokenSet(rule.scenario_tokens)
    parts = defaultdict(list)
    for number, log in enumerate(scan(store, logs)):
        types = _frame_types(log, rule.scenario_types)
        frames = np.arange(len(types)) if wanted is None else wanted.rows_in(log.tokens)
        frames = frames[types[frames] >= 0] if rule.scenario_types is not None else frames
        legs = log.legs["anchors"] & ~(rule.remove_invalid_goals & np.isnan(log.legs["goal"][:, 0]))
        frames = frames[legs[np.searchsorted(log.legs["frames"][:, 0], frames, side="right") - 1]]
        anchors = np.empty(len(frames), ANCHOR)
        anchors["token"], anchors["time_us"] = log.tokens[frames], log.traffic.frames["time_us"][frames]
        anchors["log"], anchors["frame"], types = number, frames, types[frames]
        for code in np.unique(types).tolist():
            parts[(*log.types, UNKNOWN_TYPE)[code]].append(anchors.compress(types == code))
    return {name: np.concatenate(parts.pop(name), dtype=ANCHOR) for name in sorted(parts)}


def _frame_types(log: Log, allowed: frozenset[str] | None) -> np.ndarray:
    """For each frame, the alphabetically last of its tags that is allowed; −1 if it has none."""
    tags = log.tags
    if allowed is not None:
        tags = tags.compress(np.array([name in allowed for name in log.types], bool)[tags["type"]])
    starts, stops = tags["frames"].T
    sizes, types = stops - starts, np.full(len(log.tokens), -1, np.int32)
    frames = np.arange(sizes.sum()) + np.repeat(stops - np.cumsum(sizes), sizes)
    np.maximum.at(types, frames, np.repeat(tags["type"], sizes))
    return types


def _thin(size: int, count: int, generator: np.random.Generator | None) -> np.ndarray:
    if generator is not None:
        return np.sort(generator.choice(size, min(count, size), replace=False))
    return np.arange(0, size, max(size // count, 1))[:count]


def _limited(groups: Groups, limit: int | float, thin: Callable[[int, int], np.ndarray]) -> Groups:
    """Untagged scenarios go first."""
    total = sum(len(group) for group in groups.values())
    target = limit if isinstance(limit, int) else math.ceil(limit * total)
    tagged = {name: group for name, group in groups.items() if name != UNKNOWN_TYPE}
    room = target - sum(len(group) for group in tagged.values())
    if target >= total:
        return groups
    if room > 0:
        return tagged | {UNKNOWN_TYPE: groups[UNKNOWN_TYPE][thin(len(groups[UNKNOWN_TYPE]), room)]}
    tokens = np.concatenate([group["token"] for group in tagged.values()])
    kept = np.zeros(len(tokens), bool)
    kept[np.argsort(tokens, kind="stable")[thin(len(tokens), target)]] = True
    masks = np.split(kept, np.cumsum([len(group) for group in tagged.values()])[:-1])
    return {name: group[mask] for (name, group), mask in zip(tagged.items(), masks, strict=True)}


def _spaced(group: np.ndarray, threshold_s: float) -> np.ndarray:
    """Across logs, and in the devkit's own floating-point seconds."""
    group = group[np.argsort(group["time_us"], kind="stable")]
    seconds, kept, row = group["time_us"] * 1e-6, [], 0
    while row < len(group):
        kept.append(row)
        row = max(int(seconds.searchsorted(seconds[row] + threshold_s)), row + 1)
    return group[kept]


def _choices(store: Store, logs: Sequence[str], groups: Groups) -> Iterator[Choice]:
    frames = defaultdict(list)
    for name, group in groups.items():
        for token, _, number, frame in group.tolist():
            frames[logs[number]].append((f"{token:016x}", name, frame))
    for log in scan(store, sorted(frames)):
        time_us = log.traffic.frames["time_us"].copy()
        for token, name, frame in frames[log.name]:
            yield Choice(log.name, token, name, 0, frame, *devkit_window(time_us, log.stride, frame, name))


def _by_log(store: Store, choices: Sequence[Choice]) -> Iterator[tuple[Log, list[Choice]]]:
    own = defaultdict(list)
    for choice in choices:
        own[choice.log].append(choice)
    return ((log, own[log.name]) for log in scan(store, own))


def _tests(rule: Filter) -> Iterator[tuple[str, Callable[[Log, Map, Choice], bool]]]:
    """The filters that look at one scenario at a time."""
    noise = 0.1 if rule.speed_noise_tolerance is None else rule.speed_noise_tolerance
    if (least := rule.ego_displacement_minimum_m) is not None:
        yield "ego_displacement_minimum_m", lambda log, _, choice: _displacement(log, choice) >= least
    if (start := rule.ego_start_speed_threshold) is not None:
        yield "ego_start_speed_threshold", lambda log, _, choice: "rise" in _crossings(log, choice, start, noise)
    if (stop := rule.ego_stop_speed_threshold) is not None:
        yield "ego_stop_speed_threshold", lambda log, _, choice: "fall" in _crossings(log, choice, stop, noise)
    if rule.token_set is not None and (share := rule.fraction_in_token_set_threshold) is not None:
        yield "token_set_path", partial(_in_token_set, rule.token_set, share)
    if rule.ego_route_radius is not None:
        yield "ego_route_radius", partial(_route_is_near, rule.ego_route_radius)


def _future(log: Log, choice: Choice) -> np.ndarray:
    """The ego states that the devkit samples over a scenario's duration, by its rounding."""
    first, last = log.traffic.frames["time_us"][[choice.first, choice.first + (choice.iterations - 1) * log.stride]]
    duration = int((last * 1e-6 - first * 1e-6) * 1_000_000) / 1e6
    count = max(int(duration / (ROW_S * log.stride)), 1)
    step = (int(duration / ROW_S) + 1) // count
    return log.states[choice.first + step :: step][:count]


def _displacement(log: Log, choice: Choice) -> float:
    states = _future(log, choice)
    ahead = np.column_stack([np.cos(states[:, HEADING]), np.sin(states[:, HEADING])])
    return np.linalg.norm(np.diff(states[:, :2] + log.vehicle(0).axle_to_centre * ahead, axis=0), axis=1).sum()


def _crossings(log: Log, choice: Choice, threshold: float, noise: float) -> Iterator[str]:
    """Each time that the speed rises past the threshold or falls to it."""
    future = _future(log, choice)
    low = high = math.hypot(*log.states[choice.first, [VX, VY]])
    for speed in np.hypot(future[:, VX], future[:, VY]).tolist():
        if speed > high or speed < low:
            way, low, high = ("rise", low, speed) if speed > high else ("fall", speed, high)
            if high > threshold >= low and high - low > noise:
                low = high = speed
                yield way


def _in_token_set(tokens: frozenset[str], share: float, log: Log, map: Map, choice: Choice) -> bool:
    own = {f"{token:016x}" for token in log.tokens[choice.first :: log.stride][: choice.iterations].tolist()}
    return own == tokens if share == 1 else len(own & tokens) / len(own) > share


def _route_is_near(radius: float, log: Log, map: Map, choice: Choice) -> bool:
    """The devkit takes a centre line to be near if its vertices within the radius span three or more."""
    for block in log.routes[slice(*log.leg_at(0, choice.anchor)["logged_route"])]:
        for segment in map.links[slice(*map.blocks["segments"][block])]:
            offsets = map.lines[slice(*map.segments["line"][segment]), :2] - log.states[choice.first, :2]
            near = np.flatnonzero(np.square(offsets).sum(axis=1) <= radius**2)
            if len(near) and near[-1] - near[0] >= 2:
                return True
    return False
