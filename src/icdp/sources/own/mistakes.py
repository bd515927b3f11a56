"""Likely mistakes of unit and frame in a table of tracks. Each is named, since a planner would quietly learn it."""

from typing import NamedTuple

import numpy as np

from icdp.errors import IcdpError
from icdp.scene.geometry import wrap_all
from icdp.scene.map import CENTRE, Map
from icdp.scene.matching import nearby_segments
from icdp.scene.traffic import VEHICLE
from icdp.sources.own.clock import LONGEST_GAP_US, LONGEST_PERIOD_US, TOLERANCE_US
from icdp.sources.own.rows import Rows
from icdp.sources.tracks import HEADING, POSITION, SIZE, VELOCITY

MOST_SAMPLES = 200_000
MOVING_SPEED = 1.0
FASTEST_SPEED = 100.0
LEAST_ON_MAP = 0.1


class Motion(NamedTuple):
    """An even sample of the vehicles' rows while they move."""

    state: np.ndarray  # [M, 7]
    velocity: np.ndarray  # [M, 2] from positions, over about half a second around the row


def checked_motion(rows: Rows) -> Motion:
    span = _check_clock(rows)
    _check_positions(rows)
    _check_sizes(rows)
    motion = _motion(rows, span)
    if len(motion.state) >= 10:
        _check_speeds(motion)
        _check_headings(motion)
        _check_velocities(motion)
    return motion


def check_on_map(rows: Rows, map: Map) -> None:
    chosen = _thinned(np.flatnonzero(_vehicles(rows) if rows.ego is None else rows.track == rows.ego), 2000)
    poses = rows.state[chosen, :3]

    def share_on_map(turn: float) -> float:
        return float((nearby_segments(map, poses + np.array([0, 0, turn]))[0][:, 0] >= 0).mean())

    if not len(poses):
        raise IcdpError("it has no vehicle, and no track named ego")
    if share_on_map(0.0) >= LEAST_ON_MAP:
        return
    if share_on_map(np.pi) >= LEAST_ON_MAP:
        raise IcdpError("the vehicles drive against the lanes; list each lane's points in driving order")
    raise IcdpError(
        f"the tracks miss the map: they span {_extent(poses)} and the lanes {_extent(map.outlines[:, CENTRE, :])}; "
        "give both in metres in one frame, not latitude and longitude"
    )


def looks_like_degrees(points: np.ndarray) -> bool:
    """Whether points [N, 2] fill less than a few metres where latitudes and longitudes would lie."""
    return bool(np.abs(points).max() <= 180 and 0 < np.ptp(points, axis=0).max() < 2)


def _extent(points: np.ndarray) -> str:
    x, y = points[..., 0], points[..., 1]
    return f"x {x.min():.1f} to {x.max():.1f}, y {y.min():.1f} to {y.max():.1f}"


def _thinned(indices: np.ndarray, most: int) -> np.ndarray:
    return indices[:: len(indices) // most + 1]


def _vehicles(rows: Rows) -> np.ndarray:
    return (rows.kinds[rows.track] == VEHICLE) | (rows.track == rows.ego)


def _check_clock(rows: Rows) -> int:
    """Also gives the number of rows in about a quarter of a second."""
    chosen = _vehicles(rows) if rows.ego is None else rows.track == rows.ego
    steps = np.diff(rows.time_us)[(np.diff(rows.track) == 0) & chosen[1:]]
    if not len(steps):
        raise IcdpError("no vehicle has more than one row; each needs one name in the column track throughout")
    step = float(np.median(steps))
    if step > LONGEST_GAP_US + TOLERANCE_US:
        guess = "frame numbers" if step < 5e6 else "milliseconds" if step < 1e9 else "microseconds or nanoseconds"
        raise IcdpError(
            f"time goes up by {step / 1e6:g} from row to row, which looks like {guess}; give seconds or ISO dates, "
            "with a row at least every 0.5 s"
        )
    return max(round(250_000 / step), 1)


def _check_positions(rows: Rows) -> None:
    if (farthest := np.abs(rows.state[:, POSITION]).max()) >= 1e8:
        raise IcdpError(f"an x or y of {farthest:g} is not a place on Earth; give metres")
    if len(rows.names) > 1 and looks_like_degrees(rows.state[:, POSITION]):
        raise IcdpError("x and y look like longitude and latitude; project them to metres, for instance to UTM")


def _check_sizes(rows: Rows) -> None:
    length, width = np.median(rows.state[_thinned(np.flatnonzero(_vehicles(rows)), MOST_SAMPLES), SIZE], axis=0)
    if length > 60 or width > 15:
        raise IcdpError(f"the typical vehicle has length {length:g} and width {width:g}; give metres")
    if width > 1.5 * length > 0:
        raise IcdpError(f"the typical vehicle has length {length:g} and width {width:g}; are they swapped?")


def _motion(rows: Rows, span: int) -> Motion:
    middle = _thinned(np.flatnonzero(_vehicles(rows)[span:-span]), MOST_SAMPLES) + span
    before, after = middle - span, middle + span
    elapsed = rows.time_us[after] - rows.time_us[before]
    whole = (rows.track[before] == rows.track[after]) & (elapsed <= 2 * LONGEST_PERIOD_US)
    velocity = (rows.state[after[whole], POSITION] - rows.state[before[whole], POSITION]) / elapsed[whole, None] * 1e6
    moving = np.hypot(*velocity.T) > MOVING_SPEED
    # Jitter moves a parked box to and fro. A vehicle that drives is also somewhere else two seconds on.
    later = np.minimum(middle[whole] + 8 * span, np.searchsorted(rows.track, rows.track[middle[whole]], "right") - 1)
    moving &= np.hypot(*(rows.state[later, POSITION] - rows.state[before[whole], POSITION]).T) > 2 * MOVING_SPEED
    return Motion(rows.state[middle[whole][moving]], velocity[moving])


def _check_speeds(motion: Motion) -> None:
    if (speed := np.median(np.hypot(*motion.velocity.T))) > FASTEST_SPEED:
        raise IcdpError(f"vehicles typically move {speed:.0f} a second; give x and y in metres and time in seconds")


def _check_headings(motion: Motion) -> None:
    heading, course = motion.state[:, HEADING], np.arctan2(motion.velocity[:, 1], motion.velocity[:, 0])
    readings = {
        "degrees": np.radians(heading),
        "a compass bearing in degrees": np.radians(90 - heading),
        "a compass bearing": np.pi / 2 - heading,
        "a clockwise angle": -heading,
    }
    errors = {name: np.abs(wrap_all(angle - course)).mean() for name, angle in readings.items()}
    best, own = min(errors, key=errors.__getitem__), np.abs(wrap_all(heading - course))
    if own.mean() > 0.03 and errors[best] < own.mean() / 3:
        raise IcdpError(f"heading looks like {best}; give radians, anticlockwise from the x axis")
    if np.median(own) > 0.5:
        raise IcdpError("heading is not the way that vehicles move; give radians, anticlockwise from the x axis")


def _check_velocities(motion: Motion) -> None:
    known = ~np.isnan(motion.state[:, VELOCITY]).any(axis=1)
    given, driven = motion.state[known, VELOCITY], motion.velocity[known]
    if not known.any():
        return
    speed = np.hypot(*driven.T)
    ratio = np.median(np.hypot(*given.T) / speed)
    if not 0.7 < ratio < 1.4:
        guess = next((unit for unit, size in (("km/h", 3.6), ("mph", 2.237)) if abs(ratio / size - 1) < 0.15), None)
        cause = f"look like {guess}" if guess else f"are {ratio:.3g} times the speed at which x and y change"
        raise IcdpError(f"vx and vy {cause}; give m/s, with x and y in metres and time in seconds")
    in_world, in_body = (
        np.mean(np.hypot(*(given - truth).T) / speed) for truth in (driven, np.column_stack([speed, 0 * speed]))
    )
    if in_world > 0.5 or in_world > max(0.05, 3 * in_body):
        raise IcdpError("vx and vy are not the way that vehicles move; give them along the world's x and y")
