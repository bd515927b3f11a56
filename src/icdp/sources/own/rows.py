"""The table of tracks, read and checked."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from icdp.errors import IcdpError, unknown
from icdp.scene.traffic import BARRIER, BICYCLE, CZONE_SIGN, GENERIC_OBJECT, PEDESTRIAN, TRAFFIC_CONE, VEHICLE
from icdp.sources.cells import number, seconds, text
from icdp.sources.tables import Table, blaming, read_table
from icdp.sources.tracks import HEADING

EGO = "ego"
_SYNONYMS = {
    VEHICLE: "vehicle car passenger_car truck lorry bus van trailer suv taxi tram train tractor forklift ego",
    PEDESTRIAN: "pedestrian ped person human walker stroller wheelchair animal",
    BICYCLE: "bicycle bike cyclist bicyclist motorcycle motorbike motorcyclist moped scooter",
    TRAFFIC_CONE: "cone traffic_cone",
    BARRIER: "barrier bollard",
    CZONE_SIGN: "sign czone_sign",
    GENERIC_OBJECT: "static static_object obstacle object generic_object debris other unknown",
}
KIND_OF = {word: kind for kind, words in _SYNONYMS.items() for word in words.split()}
_STATE = ("x", "y", "heading", "length", "width", "vx", "vy")


@dataclass(frozen=True, kw_only=True)
class Rows:
    """In order of track and time."""

    names: np.ndarray  # [T]
    kinds: np.ndarray  # [T]
    ego: int | None
    time_us: np.ndarray  # [N] int64
    track: np.ndarray  # [N]
    state: np.ndarray  # [N, 7] as in `Tracks`
    z: np.ndarray | None  # [N]

    def steps_us(self, chosen: np.ndarray) -> np.ndarray:
        """The time since the track's last row, for each of the `chosen` [N] that has one."""
        return np.diff(self.time_us)[(np.diff(self.track) == 0) & chosen[1:]]

    def ego_rows(self, rows: np.ndarray) -> np.ndarray:
        """The ego's next row at the time of each, or else its last."""
        ego = np.flatnonzero(self.track == self.ego)
        return ego[np.searchsorted(self.time_us[ego[:-1]], self.time_us[rows])]


def read_rows(path: Path) -> Rows:
    rows = _sorted_rows(path)
    pa.default_memory_pool().release_unused()  # Arrow would keep the table's memory to itself
    return rows


def _sorted_rows(path: Path) -> Rows:
    required = {"time": seconds, "track": text, "type": text} | dict.fromkeys(("x", "y", "length", "width"), number)
    table = read_table(path, required, dict.fromkeys(("heading", "vx", "vy", "z"), number))
    with blaming(path):
        if not len(table):
            raise IcdpError("it has no rows")
        if "heading" not in table or ("vx" in table) != ("vy" in table):
            raise IcdpError("it needs a column heading, and both or neither of vx and vy")
        (names, track), time_us = table.labels("track"), microseconds(table["time"])
        order = _in_order(table, names, track, time_us)
        track, state = track[order], np.empty((len(order), len(_STATE)))
        for column, name in enumerate(_STATE):
            state[:, column] = table[name][order]
        kinds = _kinds(table, order[np.diff(track, prepend=-1) > 0])
        if (blank := np.isnan(state[:, HEADING]) & (kinds[track] == VEHICLE)).any():
            raise IcdpError(f"heading has no value in data row {order[blank].min() + 1}, which is a vehicle's")
        z = table["z"][order] if "z" in table else None
        return Rows(names=names, kinds=kinds, ego=_ego(names), time_us=time_us[order], track=track, state=state, z=z)


def microseconds(time: np.ndarray) -> np.ndarray:
    if (largest := np.abs(time).max(initial=0)) > 1e11:
        unit = "milliseconds" if largest < 1e14 else "microseconds" if largest < 1e17 else "nanoseconds"
        raise IcdpError(f"a time of {largest:.0f} looks like {unit}; give seconds or ISO dates")
    return np.round(time * 1e6).astype(np.int64)


def sample(indices: np.ndarray, most: int = 200_000) -> np.ndarray:
    return indices[:: len(indices) // most + 1]


def keyword(label: str) -> str:
    return re.sub(r"[\s-]+", "_", label.lower())


def _in_order(table: Table, names: np.ndarray, track: np.ndarray, time_us: np.ndarray) -> np.ndarray:
    """The rows by track and time, without those that repeat another."""
    order = np.lexsort((time_us, track))
    repeats = np.flatnonzero((np.diff(track[order]) == 0) & (np.diff(time_us[order]) == 0))
    for name in ("x", "y") if len(repeats) else ():
        if (differs := table[name][order[repeats]] != table[name][order[repeats + 1]]).any():
            first, second = order[repeats[differs][0] :][:2]
            raise IcdpError(
                f"data rows {first + 1} and {second + 1} put track {str(names[track[first]])!r} in two places at one "
                "time; has time been rounded, or a name been used twice?"
            )
    return np.delete(order, repeats + 1)


def _kinds(table: Table, first_rows: np.ndarray) -> np.ndarray:
    """A track keeps the type of its first row, since a later one is not known before its time."""
    labels, codes = table.labels("type")
    for label in labels.tolist():
        if keyword(label) not in KIND_OF:
            raise unknown("type", label, ["vehicle", "pedestrian", "bicycle", "static"])
    return np.array([KIND_OF[keyword(label)] for label in labels], np.uint8)[codes[first_rows]]


def _ego(names: np.ndarray) -> int | None:
    found = np.flatnonzero(np.char.lower(names) == EGO)
    if len(found) > 1:
        raise IcdpError(f"tracks {' and '.join(names[found])} both name the recording vehicle")
    return int(found[0]) if len(found) else None
