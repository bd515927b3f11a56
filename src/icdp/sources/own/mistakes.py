"""Likely mistakes of unit and frame in a table of tracks. Each is named, since a planner would quietly learn it."""

from typing import NamedTuple

import numpy as np

from icdp.errors import IcdpError, within
from icdp.scene.geometry import wrap_all
from icdp.scene.map import CENTRE, LEFT, RIGHT, Map
from icdp.scene.matching import nearby_segments
from icdp.scene.traffic import TRAFFIC_CONE, VEHICLE
from icdp.sources.own.clock import LONGEST_GAP_US, LONGEST_PERIOD_US, TOLERANCE_US
from icdp.sources.own.others import check_others_in_range
from icdp.sources.own.rows import Rows, sample
from icdp.sources.tracks import HEADING, POSITION, SIZE, VELOCITY

MOVING_SPEED = 1.0
FASTEST_SPEED = 100.0
LEAST_ON_MAP = 0.1
WIDEST_ROAD_VEHICLE_M = 4.5  # a small car is 5 feet wide
CLEAR_SPEED, CLEAR_SECONDS = 3.0, 10.0  # perception is noisy, so its rows are judged on this much travel or not at all
OTHERS = "in the rows of road users other than the ego"


class Motion(NamedTuple):
    """An even sample of some tracks' rows."""

    row: np.ndarray  # [M]
    state: np.ndarray  # [M, 7]
    velocity: np.ndarray  # [M, 2] from positions, over about half a second around the row
    seconds: np.ndarray  # [M] how much of its track's time the sample stands for
    moving: np.ndarray  # [M]

    def where(self, chosen: np.ndarray) -> "Motion":
        return Motion(*(field[chosen] for field in self))


def checked_motion(rows: Rows) -> Motion:
    """The vehicles while they move. The ego and the others are judged apart, or one would hide the other's fault."""
    drivers = _drivers(rows)
    _check_clock(rows, drivers)
    _check_positions(rows)
    _check_sizes(rows, drivers)
    whole = _motion(rows, drivers)
    motion = whole.where(whole.moving)
    if len(motion.row) >= 10:
        _check_speeds(motion)
        _check_headings(motion)
        _check_velocities(motion)
    if rows.ego is None:
        return motion
    check_others_in_range(rows)
    with within(OTHERS):
        return Motion(*map(np.concatenate, zip(motion, _checked_others(rows, ego=whole), strict=True)))


def _checked_others(rows: Rows, ego: Motion) -> Motion:
    others = rows.track != rows.ego
    _check_sizes(rows, _vehicles(rows) & others)
    motion = _motion(rows, others & (rows.kinds < TRAFFIC_CONE)[rows.track])
    _check_not_relative(rows, motion, ego)
    vehicles = motion.where(rows.kinds[rows.track[motion.row]] == VEHICLE)
    clear = vehicles.where(vehicles.moving & (np.hypot(*vehicles.velocity.T) > CLEAR_SPEED))
    if clear.seconds.sum() >= CLEAR_SECONDS:
        _check_speeds(clear)
        _check_headings(clear, ego_heading=rows.state[rows.ego_rows(clear.row), HEADING])
        _check_velocities(clear, noisy=True)
    elif len(vehicles.row) and _too_many_turns(vehicles, ego):
        raise _wrong_heading("looks like degrees")
    return vehicles.where(vehicles.moving)


def _too_many_turns(parked: Motion, ego: Motion) -> bool:
    """Parked cars show no course to compare with. Their headings could be unwrapped, but then so would the ego's."""
    wrapped = np.abs(ego.state[:, HEADING]).max(initial=0) <= 2 * np.pi
    return bool(wrapped and np.median(np.abs(parked.state[:, HEADING])) > 5 * np.pi)


def check_on_map(rows: Rows, map: Map) -> None:
    poses = rows.state[sample(np.flatnonzero(_drivers(rows)), 2000), :3]

    def segments_under(turn: float) -> np.ndarray:
        segments = nearby_segments(map, poses + np.array([0, 0, turn]))[0][:, 0]
        return segments[segments >= 0]

    if not len(poses):
        raise IcdpError("it has no vehicle, and no track named ego")
    if len(driven := segments_under(0.0)) >= LEAST_ON_MAP * len(poses):
        _check_fit(rows, map.outlines[driven])
    elif len(segments_under(np.pi)) >= LEAST_ON_MAP * len(poses):
        raise IcdpError("the vehicles drive against the lanes; list each lane's points in driving order")
    else:
        raise IcdpError(
            f"the tracks miss the map: they span {_extent(poses)} and the lanes {_extent(map.outlines[:, CENTRE, :])}; "
            "give both in metres in one frame, not latitude and longitude"
        )


def _check_fit(rows: Rows, outlines: np.ndarray) -> None:
    """Sizes in feet could be a mine's trucks in metres, but those have lanes to match."""
    lane = np.median(np.linalg.norm(outlines[:, LEFT] - outlines[:, RIGHT], axis=-1))
    is_ego = rows.track == rows.ego
    for who, chosen in {"the ego": is_ego, "the typical vehicle": _vehicles(rows) & ~is_ego}.items():
        length, width = _typical_size(rows, chosen)
        if width > max(WIDEST_ROAD_VEHICLE_M, lane):
            raise IcdpError(
                f"{who} has length {length:.3g} and width {width:.3g} on lanes {lane:.2g} m wide, which looks like "
                "feet; give metres"
            )


def looks_like_degrees(points: np.ndarray) -> bool:
    """Whether points [N, 2] fill less than a few metres where latitudes and longitudes would lie."""
    return bool(np.abs(points).max() <= 180 and 0 < np.ptp(points, axis=0).max() < 2)


def _extent(points: np.ndarray) -> str:
    x, y = points[..., 0], points[..., 1]
    return f"x {x.min():.1f} to {x.max():.1f}, y {y.min():.1f} to {y.max():.1f}"


def _vehicles(rows: Rows) -> np.ndarray:
    return (rows.kinds[rows.track] == VEHICLE) | (rows.track == rows.ego)


def _drivers(rows: Rows) -> np.ndarray:
    return _vehicles(rows) if rows.ego is None else rows.track == rows.ego


def _check_clock(rows: Rows, chosen: np.ndarray) -> None:
    if not len(steps := rows.steps_us(chosen)):
        raise IcdpError("no vehicle has more than one row; each needs one name in the column track throughout")
    step = float(np.median(steps))
    if step > LONGEST_GAP_US + TOLERANCE_US:
        guess = "frame numbers" if step < 5e6 else "milliseconds" if step < 1e9 else "microseconds or nanoseconds"
        dated = step < 5e6 and rows.time_us.max() > 1e15  # nobody counts a billion frames
        fault = "is too slow a rate" if dated else f"looks like {guess}"
        raise IcdpError(
            f"time goes up by {step / 1e6:g} from row to row, which {fault}; give seconds or ISO dates, "
            "with a row at least every 0.5 s"
        )


def _check_positions(rows: Rows) -> None:
    if (farthest := np.abs(rows.state[:, POSITION]).max()) >= 1e8:
        raise IcdpError(f"an x or y of {farthest:g} is not a place on Earth; give metres")
    if len(rows.names) > 1 and looks_like_degrees(rows.state[:, POSITION]):
        raise IcdpError("x and y look like longitude and latitude; project them to metres, for instance to UTM")


def _typical_size(rows: Rows, chosen: np.ndarray) -> np.ndarray:
    sizes = rows.state[sample(np.flatnonzero(chosen)), SIZE]
    return np.median(sizes, axis=0) if len(sizes) else np.zeros(2)


def _check_sizes(rows: Rows, chosen: np.ndarray) -> None:
    length, width = _typical_size(rows, chosen)
    if length > 60 or width > 15:
        raise IcdpError(f"the typical vehicle has length {length:g} and width {width:g}; give metres")
    if width > 1.5 * length > 0:
        raise IcdpError(f"the typical vehicle has length {length:g} and width {width:g}; are they swapped?")


def _motion(rows: Rows, chosen: np.ndarray) -> Motion:
    steps = rows.steps_us(chosen)
    span = max(round(250_000 / np.median(steps)), 1) if len(steps) else 1
    middle = sample(np.flatnonzero(chosen[span:-span])) + span
    before, after = middle - span, middle + span
    elapsed = rows.time_us[after] - rows.time_us[before]
    whole = (rows.track[before] == rows.track[after]) & (elapsed <= 2.1 * LONGEST_PERIOD_US)
    velocity = (rows.state[after[whole], POSITION] - rows.state[before[whole], POSITION]) / elapsed[whole, None] * 1e6
    moving = np.hypot(*velocity.T) > MOVING_SPEED
    # Jitter moves a parked box to and fro. A vehicle that drives is also somewhere else two seconds on.
    later = np.minimum(middle[whole] + 8 * span, np.searchsorted(rows.track, rows.track[middle[whole]], "right") - 1)
    moving &= np.hypot(*(rows.state[later, POSITION] - rows.state[before[whole], POSITION]).T) > 2 * MOVING_SPEED
    seconds = elapsed[whole] / (2e6 * span) * chosen.sum() / max(len(middle), 1)
    return Motion(middle[whole], rows.state[middle[whole]], velocity, seconds, moving)


def _check_speeds(motion: Motion) -> None:
    if (speed := np.median(np.hypot(*motion.velocity.T))) > FASTEST_SPEED:
        raise IcdpError(f"vehicles typically move {speed:.0f} a second; give x and y in metres and time in seconds")


def _check_headings(motion: Motion, ego_heading: np.ndarray | None = None) -> None:
    """With `ego_heading` [M], the boxes are perceived ones, which are noisy and may be back to front."""
    heading, course = motion.state[:, HEADING], np.arctan2(motion.velocity[:, 1], motion.velocity[:, 0])
    readings = {
        "degrees": np.radians(heading),
        "a compass bearing in degrees": np.radians(90 - heading),
        "a compass bearing": np.pi / 2 - heading,
        "a clockwise angle": -heading,
    }
    folds, least_error = 1, 0.03
    if ego_heading is not None:
        folds, least_error, readings["an angle from the ego's heading"] = 2, 0.25, heading + ego_heading

    def error(angle: np.ndarray) -> np.ndarray:
        return np.abs(wrap_all(folds * (angle - course))) / folds

    best, own = min(readings, key=lambda name: error(readings[name]).mean()), error(heading)
    if own.mean() > max(least_error, 3 * error(readings[best]).mean()):
        raise _wrong_heading(f"looks like {best}")
    if np.median(own) > 0.5:
        raise _wrong_heading("is not the way that vehicles move")


def _wrong_heading(fault: str) -> IcdpError:
    return IcdpError(f"heading {fault}; give radians, anticlockwise from the x axis")


def _check_not_relative(rows: Rows, motion: Motion, ego: Motion) -> None:
    """Parked cars count here too: they would seem to come at the ego."""
    motion = motion.where(~np.isnan(motion.state[:, VELOCITY]).any(axis=1))
    if motion.seconds.sum() < CLEAR_SECONDS or not len(ego.row):
        return
    at = np.searchsorted(rows.time_us[ego.row[:-1]], rows.time_us[motion.row])
    given, driven = motion.state[:, VELOCITY] @ [1, 1j], motion.velocity @ [1, 1j]
    carried, turn = ego.velocity[at] @ [1, 1j], np.exp(1j * ego.state[at, HEADING])
    relative = min(np.abs(reading - driven).mean() for reading in (given + carried, given * turn + carried))
    if np.abs(given - driven).mean() > max(MOVING_SPEED, 2 * relative):
        raise IcdpError(
            "vx and vy look relative to the ego; give velocities over the ground, along the world's x and y"
        )


def _check_velocities(motion: Motion, noisy: bool = False) -> None:
    known = ~np.isnan(motion.state[:, VELOCITY]).any(axis=1)
    given, driven = motion.state[known, VELOCITY], motion.velocity[known]
    if motion.seconds[known].sum() <= (CLEAR_SECONDS if noisy else 0):
        return
    speed = np.hypot(*driven.T)
    ratio = np.median(np.hypot(*given.T) / speed)
    if not (0.5 < ratio < 1.8 if noisy else 0.7 < ratio < 1.4):
        guess = next((unit for unit, size in (("km/h", 3.6), ("mph", 2.237)) if abs(ratio / size - 1) < 0.15), None)
        cause = f"look like {guess}" if guess else f"are {ratio:.3g} times the speed at which x and y change"
        raise IcdpError(f"vx and vy {cause}; give m/s, with x and y in metres and time in seconds")
    in_world, in_body = (
        np.hypot(*(given - truth).T) / speed for truth in (driven, np.column_stack([speed, 0 * speed]))
    )
    astray = np.median(in_world) > 0.7 if noisy else in_world.mean() > 0.5
    if astray or in_world.mean() > max(0.25 if noisy else 0.05, 3 * in_body.mean()):
        raise IcdpError("vx and vy are not the way that vehicles move; give them along the world's x and y")
