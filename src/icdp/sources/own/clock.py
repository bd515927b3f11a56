"""Bringing streams of any rate to one 10 Hz clock.

Interpolation would mix a later row into the present, so each tick carries the last row forward instead.
"""

import math

import numpy as np

from icdp.scene.geometry import rotate, wrap
from icdp.scene.kernels import inner, kernel
from icdp.scene.scenario import PAST
from icdp.scene.traffic import STEP_US, TRAFFIC_CONE
from icdp.sources.own.rows import Rows
from icdp.sources.tracks import MASKED, Tracks

TOLERANCE_US = 1_000  # a row this close to a tick is on it
LONGEST_GAP_US = 500_000  # that a vehicle is bridged over, as the ego
LONGEST_PERIOD_US = 1_000_000  # of a stream whose boxes stay in sight between its rows
RATE_SPAN_US = 150_000  # rates are taken over at least this long, which calms the noise of fast streams


def on_clock(rows: Rows) -> tuple[Tracks, np.ndarray]:
    """The tracks, and the row that each of theirs came from. The ticks are in step with the ego's first row."""
    origin = rows.time_us.min() if rows.ego is None else rows.time_us[np.searchsorted(rows.track, rows.ego)]
    time_us = rows.time_us - origin
    first, seen, bridged = _ticks_covered(time_us, rows.track, rows.kinds, rows.state)
    source = np.repeat(np.arange(len(first)), bridged)
    age = np.arange(len(source)) - (np.cumsum(bridged) - bridged)[source]
    tick = first[source] + age
    ticks = _with_lead_in(np.unique(tick))
    tracks = Tracks(
        time_us=origin + ticks * STEP_US,
        names=rows.names,
        kinds=rows.kinds,
        frame=np.searchsorted(ticks, tick),
        track=rows.track[source],
        state=_carried_forward(time_us, rows.track, rows.kinds, rows.state, source, tick),
        flags=(age >= seen[source]).astype(np.uint8) * np.uint8(MASKED),
    )
    return tracks, source


def _with_lead_in(ticks: np.ndarray) -> np.ndarray:
    """Empty frames before the end of each gap, so that no history reaches across one."""
    resumed = ticks[1:][np.diff(ticks) > 1]
    lead_in = (resumed[:, None] - np.arange(1, PAST + 1)).ravel()
    return np.union1d(ticks, lead_in[lead_in > ticks[:1]])


@inner
def _step(time_us: np.ndarray, track: np.ndarray, row: int) -> int:
    """The time since the track's last row; very long if there is none."""
    return time_us[row] - time_us[row - 1] if 0 < row < len(track) and track[row] == track[row - 1] else 1 << 60


@inner
def _tick_from(time_us: int) -> int:
    return -((TOLERANCE_US - time_us) // STEP_US)


@kernel
def _ticks_covered(
    time_us: np.ndarray, track: np.ndarray, kinds: np.ndarray, state: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each row: its first tick, for how many ticks others see it, and for how many it stands in all.

    A box stays in sight until its stream's next row is due, whether or not that row comes.
    """
    first, seen, bridged = (
        np.empty(len(track), np.int64),
        np.zeros(len(track), np.int16),
        np.zeros(len(track), np.int16),
    )
    for row in range(len(track)):
        first[row], step, gap = _tick_from(time_us[row]), _step(time_us, track, row), _step(time_us, track, row + 1)
        fresh = step > LONGEST_PERIOD_US + TOLERANCE_US
        if fresh and kinds[track[row]] < TRAFFIC_CONE and math.isnan(state[row, 5] + state[row, 6]):
            continue  # one sighting shows no velocity
        period = STEP_US if fresh else max(min(step, _step(time_us, track, row - 1)), STEP_US)
        if abs(first[row] * STEP_US - time_us[row]) > TOLERANCE_US:
            period += STEP_US // 2  # or jitter would make a stream that is out of step flicker
        seen[row] = _tick_from(time_us[row] + min(period, gap)) - first[row]
        bridged[row] = (
            _tick_from(time_us[row] + gap) - first[row] if gap <= LONGEST_GAP_US + TOLERANCE_US else seen[row]
        )
    return first, seen, bridged


@kernel
def _carried_forward(
    time_us: np.ndarray, track: np.ndarray, kinds: np.ndarray, state: np.ndarray, source: np.ndarray, tick: np.ndarray
) -> np.ndarray:
    """Each source row moved on to its tick, at a steady speed and rate of turn."""
    result = np.empty((len(source), 7))
    for i in range(len(source)):
        row = source[i]
        vx, vy, yaw_rate = _rates(time_us, track, state, row) if kinds[track[row]] < TRAFFIC_CONE else (0.0, 0.0, 0.0)
        late_us = tick[i] * STEP_US - time_us[row]
        late = late_us * 1e-6 if abs(late_us) > 1 else 0.0  # a microsecond is the rounding of a date in seconds
        cos, sin = math.cos(yaw_rate * late / 2), math.sin(yaw_rate * late / 2)
        vx, vy = rotate(vx, vy, cos, sin)
        result[i, 0], result[i, 1] = state[row, 0] + vx * late, state[row, 1] + vy * late
        result[i, 2], result[i, 3], result[i, 4] = state[row, 2] + yaw_rate * late, state[row, 3], state[row, 4]
        result[i, 5], result[i, 6] = rotate(vx, vy, cos, sin)
    return result


@inner
def _rates(time_us: np.ndarray, track: np.ndarray, state: np.ndarray, row: int) -> tuple[float, float, float]:
    """A row's velocity, as given or else from earlier rows, and its rate of turn."""
    earlier = row
    while (
        time_us[row] - time_us[earlier] < RATE_SPAN_US
        and _step(time_us, track, earlier) <= LONGEST_PERIOD_US + TOLERANCE_US
    ):
        earlier -= 1
    elapsed, turn = max(time_us[row] - time_us[earlier], 1) * 1e-6, wrap(state[row, 2] - state[earlier, 2])
    turn = turn if abs(turn) < 1.0 else 0.0  # a box that flipped, or one with no heading
    vx, vy = state[row, 5], state[row, 6]
    if math.isnan(vx + vy):
        # The chord shows the direction of half the turn ago.
        dx, dy = rotate(
            state[row, 0] - state[earlier, 0], state[row, 1] - state[earlier, 1], math.cos(turn / 2), math.sin(turn / 2)
        )
        vx, vy = dx / elapsed, dy / elapsed
    return vx, vy, turn / elapsed
