"""Road users as simple sources give them, and filling in what a source lacks without looking ahead."""

from dataclasses import dataclass, field, replace

import numpy as np

from icdp.errors import IcdpError
from icdp.scene.geometry import wrap_all
from icdp.scene.traffic import TRAFFIC_CONE

POSITION, HEADING, SIZE, VELOCITY = slice(0, 2), 2, slice(3, 5), slice(5, 7)
"""Columns of `Tracks.state`."""

MASKED, BARRED = 1, 2
"""A masked row bridges a gap for its own vehicle as the ego, and nobody else sees it. A barred one is the reverse."""

WALKING_SPEED = 0.2  # m/s; below it, the direction of a velocity is noise


@dataclass(frozen=True, kw_only=True)
class Tracks:
    """One row for each box, in any order, on a clock of about 10 Hz."""

    time_us: np.ndarray  # [F] int64, increasing
    names: np.ndarray  # [T] text
    kinds: np.ndarray  # [T] as in scene/traffic.py
    frame: np.ndarray  # [N]
    track: np.ndarray  # [N]
    state: np.ndarray  # [N, 7] centre x and y, heading, length, width, world vx and vy; heading and velocity may be NaN
    flags: np.ndarray | None = None  # [N] uint8: MASKED, BARRED, both or neither
    lights: np.ndarray | None = None  # [L, 3] frame, segment, state
    notes: dict[str, int] = field(default_factory=dict)

    def rows(self, chosen: np.ndarray) -> "Tracks":
        flags = None if self.flags is None else self.flags[chosen]
        return replace(self, frame=self.frame[chosen], track=self.track[chosen], state=self.state[chosen], flags=flags)

    def flagged(self, flag: int) -> np.ndarray:
        return np.zeros(len(self.frame), bool) if self.flags is None else self.flags & flag > 0

    def barring(self, rows: np.ndarray) -> "Tracks":
        return replace(self, flags=rows * np.uint8(BARRED) | (0 if self.flags is None else self.flags))

    def run_starts(self) -> np.ndarray:
        """[N] whether a row begins a track or follows a gap. Rows must be in order of track and frame."""
        return (np.diff(self.track, prepend=-1) != 0) | (np.diff(self.frame, prepend=-2) != 1)


def completed(tracks: Tracks) -> Tracks:
    """The rows in order of track and frame, with velocities and headings from present and earlier rows alone."""
    tracks = tracks.rows(np.lexsort((tracks.frame, tracks.track)))
    _check(tracks)
    state = tracks.state
    state[tracks.kinds[tracks.track] >= TRAFFIC_CONE, VELOCITY] = 0
    if (unknown := np.isnan(state[:, VELOCITY]).any(axis=1)).any():
        starts = tracks.run_starts()
        rates = backward_rates(state[:, POSITION], tracks.time_us[tracks.frame], starts, span=2)
        state[unknown, VELOCITY] = rates[unknown]
        # One sighting shows no velocity, and zero would turn a passing car into a standing one.
        tracks = tracks.rows(~(unknown & starts))
    _fill_headings(tracks)
    return tracks


def backward_rates(values: np.ndarray, time_us: np.ndarray, starts: np.ndarray, span: int) -> np.ndarray:
    """The change a second of [N, C] over the last `span` rows, or as many as there are since a start; 0 at one."""
    rows = np.arange(len(values))
    earlier = np.maximum(rows - span, np.maximum.accumulate(np.where(starts, rows, 0)))
    return (values - values[earlier]) / np.maximum((time_us - time_us[earlier]) * 1e-6, 1e-6)[:, None]


def _check(tracks: Tracks) -> None:
    state = tracks.state
    faults = {
        "is in the same frame twice": (np.diff(tracks.track, prepend=-1) == 0)
        & (np.diff(tracks.frame, prepend=-1) == 0),
        "has a position that is missing or not on Earth": ~(np.abs(state[:, POSITION]) < 1e8).all(axis=1),
        "has a length or width outside 0 to 500 m": ~((state[:, SIZE] > 0) & (state[:, SIZE] < 500)).all(axis=1),
        "has an impossible heading": np.abs(state[:, HEADING]) > 1e6,
        "has an impossible velocity": (np.abs(state[:, VELOCITY]) > 1e3).any(axis=1),
    }
    for fault, rows in faults.items():
        if rows.any():
            row = rows.argmax()
            seconds = (tracks.time_us[tracks.frame[row]] - tracks.time_us[0]) * 1e-6
            raise IcdpError(f"track {str(tracks.names[tracks.track[row]])!r} {fault}, {seconds:.1f} s into the log")


def _fill_headings(tracks: Tracks) -> None:
    """Without a heading, a road user faces the way it goes, or the way it last went."""
    heading, velocity = tracks.state[:, HEADING], tracks.state[:, VELOCITY]
    if (unknown := np.isnan(heading)).any():
        heading[unknown] = np.arctan2(velocity[unknown, 1], velocity[unknown, 0])
        telling = ~unknown | (np.hypot(*velocity.T) > WALKING_SPEED) | (np.diff(tracks.track, prepend=-1) != 0)
        heading[:] = heading[np.maximum.accumulate(np.where(telling, np.arange(len(heading)), 0))]
    heading[:] = wrap_all(heading)
