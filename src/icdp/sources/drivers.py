"""From tracks to a log: which vehicles can be the ego, along which routes, and in which scenarios."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from icdp.scene.log import DRIVER, LEG, TAG, WINDOW, Log
from icdp.scene.map import Map
from icdp.scene.route import AHEAD_M, block_lengths, has_gap
from icdp.scene.traffic import VEHICLE, Traffic, build_traffic
from icdp.scene.vehicle import Vehicle
from icdp.sources.cuts import Cut, end_to_end, one_scenario, starting_at
from icdp.sources.stretches import Stretch, spans, stretches_of
from icdp.sources.tagging import TYPES, frame_types, scenario_type
from icdp.sources.tracks import BARRED, MASKED, POSITION, Tracks, completed

LEG_FRAMES = 200
PARKED_M = 2.0
EXCLUDE = "exclude"
RECORDER_UNFIT = "frames of the recording vehicle left out: off the lanes, excluded, or too few in a row"
SIDEWAYS = "inferred routes that step sideways where the map has no link"


class Tag(NamedTuple):
    """A scenario type for frames [start, stop), or EXCLUDE, which may be for one track alone."""

    start: int
    stop: int
    name: str
    track: int | None = None


class Ego(NamedTuple):
    """A driver that the source chose itself, with the frames at which its scenarios begin."""

    vehicle: Vehicle
    starts: Sequence[int]


def build_log(
    tracks: Tracks,
    map: Map,
    *,
    name: str,
    source: str,
    map_name: str,
    recorder: int | None = None,
    recorder_vehicle: Vehicle | None = None,
    borrow: bool = True,
    tags: Sequence[Tag] = (),
    cast: Mapping[int, Ego] | None = None,
) -> Log:
    """A log, which is also a drive, whose drivers are the `recorder`'s track and, with `borrow`, all other vehicles.

    The recorder's stretches are cut into scenarios end to end. A borrowed vehicle gives at most one. A `cast` names
    the only vehicles to borrow, and their scenarios.
    """
    tracks = completed(tracks)
    traffic, barred = _traffic(tracks), tracks.flagged(BARRED)
    notes: Counter[str] = Counter(tracks.notes)
    stretches: list[Stretch] = []
    cuts: list[Cut] = []
    for track, rows in _candidates(tracks, recorder, borrow, notes, cast):
        frames, vehicle = tracks.frame[rows], recorder_vehicle if track == recorder else None
        ego = cast.get(track) if cast else None
        vehicle = ego.vehicle if ego else vehicle
        unfit = barred[rows] | _excluded(track, frames, tags)
        own = list(stretches_of(map, track, frames, tracks.time_us[frames], tracks.state[rows], unfit, vehicle))
        if ego:
            own_cuts = starting_at(own, ego.starts)
        elif track == recorder:
            own_cuts = end_to_end(own)
            notes[RECORDER_UNFIT] += len(frames) - sum(len(stretch.states) for stretch in own)
        else:
            own_cuts = one_scenario(own, notes)
        cuts += [cut._replace(driver=len(stretches) + cut.driver) for cut in own_cuts]
        stretches += own
    notes[SIDEWAYS] += sum(has_gap(map, stretch.route) for stretch in stretches)

    derived = [frame_types(map, traffic, stretch.first_frame, stretch.states) for stretch in stretches]
    tags = [tag for tag in tags if tag.name != EXCLUDE]
    types = tuple(sorted({*TYPES, *(tag.name for tag in tags)}))
    windows = []
    for driver, start, count in cuts:
        first, track_name = stretches[driver].first_frame + start, tracks.names[stretches[driver].track]
        type_name = _given_type(tags, first, count) or scenario_type(derived[driver][start : start + count])
        token = _token(name, track_name, tracks.time_us[first])
        windows.append((token, driver, first, first, count, types.index(type_name)))
    drivers, legs, routes = _pack_drivers(map, stretches)
    return Log(
        name=name,
        drive=name,
        source=source,
        map_name=map_name,
        stride=1,
        traffic=traffic,
        track_names=np.array([str(text).encode() for text in tracks.names], "S"),
        drivers=drivers,
        states=np.concatenate([np.empty((0, 7)), *(stretch.states for stretch in stretches)]),
        legs=legs,
        routes=routes,
        tags=_pack_tags(stretches, derived, tags, types),
        types=types,
        windows=np.array(windows, WINDOW),
        tokens=np.empty(0, np.uint64),
        notes=dict(+notes),
    )


def _traffic(tracks: Tracks) -> Traffic:
    masked = tracks.flagged(MASKED)
    seen = tracks.rows(~masked) if masked.any() else tracks
    return build_traffic(seen.time_us, seen.kinds, seen.frame, seen.track, seen.state, seen.lights)


def _candidates(
    tracks: Tracks, recorder: int | None, borrow: bool, notes: Counter[str], cast: Mapping[int, Ego] | None
) -> Iterator[tuple[int, slice]]:
    """The tracks that may be the ego, each with its rows."""
    bounds = np.searchsorted(tracks.track, np.arange(len(tracks.kinds) + 1)).tolist()
    for track, (start, stop) in enumerate(pairwise(bounds)):
        borrowed = borrow and tracks.kinds[track] == VEHICLE if cast is None else track in cast
        if start < stop and (track == recorder or borrowed):
            if track == recorder or np.ptp(tracks.state[start:stop, POSITION], axis=0).max() > PARKED_M:
                yield track, slice(start, stop)
            else:
                notes["vehicles not borrowed as the ego: they never move"] += 1


def _excluded(track: int, frames: np.ndarray, tags: Sequence[Tag]) -> np.ndarray:
    excluded = np.zeros(len(frames), bool)
    for tag in tags:
        if tag.name == EXCLUDE and tag.track in (None, track):
            excluded[slice(*np.searchsorted(frames, [tag.start, tag.stop]))] = True
    return excluded


def _given_type(tags: Sequence[Tag], first: int, count: int) -> str | None:
    """The tag that covers most of a scenario, if any touches it."""
    shares = [(min(tag.stop, first + count - 1) - max(tag.start, first), tag.name) for tag in tags]
    frames, name = max(shares, default=(0, ""))
    return name if frames > 0 else None


def _token(log: str, track: str, time_us: int) -> int:
    return int.from_bytes(hashlib.sha256(f"{log}\n{track}\n{time_us}".encode()).digest()[:8], "big")


def _pack_drivers(map: Map, stretches: list[Stretch]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    legs: list[tuple] = []
    routes: list[int] = []
    drivers, first_state = [], 0
    for stretch in stretches:
        first, count, first_leg = stretch.first_frame, len(stretch.states), len(legs)
        reached = np.concatenate([[0], np.cumsum(block_lengths(map, stretch.route))[:-1]])
        for start, stop in pairwise([*range(0, count, LEG_FRAMES), count]):
            # A fixed distance from the leg's start, so that its length says nothing of where the drive ended.
            place = stretch.places[start]
            route = stretch.route[place : np.searchsorted(reached, reached[place] + AHEAD_M)].tolist()
            legs.append((np.nan, (first + start, first + stop), (0, 0), (len(routes), len(routes) + len(route)), True))
            routes += route
        frames = first, first + count
        drivers.append((stretch.vehicle.size, frames, (first_leg, len(legs)), first_state, stretch.track))
        first_state += count
    return np.array(drivers, DRIVER), np.array(legs, LEG), np.array(routes, np.int32)


def _pack_tags(
    stretches: list[Stretch], derived: list[np.ndarray], given: Sequence[Tag], types: tuple[str, ...]
) -> np.ndarray:
    rows = []
    for driver, (stretch, own) in enumerate(zip(stretches, derived, strict=True)):
        first = stretch.first_frame
        found = [Tag(first + a, first + b, TYPES[i]) for i in np.unique(own) for a, b in spans(own == i)]
        for tag in [*found, *given]:
            start, stop = max(tag.start, first), min(tag.stop, first + len(own))
            if start < stop:
                rows.append((driver, (start, stop), types.index(tag.name)))
    return np.array(rows, TAG)
