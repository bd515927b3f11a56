"""Whether the other road users reach the ego. They often come from another system, with its own clock and frame.

Without them the road would be empty, and any planner would score well on it.
"""

import numpy as np

from icdp.errors import IcdpError
from icdp.scene.traffic import STEP_US, TRAFFIC_CONE
from icdp.sources.own.clock import LONGEST_PERIOD_US
from icdp.sources.own.rows import Rows, sample
from icdp.sources.tracks import POSITION, VELOCITY, Tracks

FEWEST_ROWS = 20  # fewer may be false detections on an empty road
FEWEST_FRAMES = 100
NEARLY_NONE = 0.02
IN_RANGE_M = 300.0
CLOSE_M = 50.0


def check_others_in_range(rows: Rows) -> None:
    is_ego = rows.track == rows.ego
    ego, others = np.flatnonzero(is_ego), np.flatnonzero(~is_ego)
    if len(others) < FEWEST_ROWS:
        return
    _check_rate(rows, ~is_ego & (rows.kinds < TRAFFIC_CONE)[rows.track])
    others = sample(others)
    beside = rows.ego_rows(others)
    present = np.abs(rows.time_us[others] - rows.time_us[beside]) <= LONGEST_PERIOD_US
    if not present.any():
        raise IcdpError(
            f"time runs from {_period(rows.time_us[ego])} for the ego, and from {_period(rows.time_us[others])} for "
            "the other road users, so none is ever seen; put them on one clock"
        )
    places, beside = rows.state[others[present], POSITION], beside[present]
    distance = np.hypot(*(places - rows.state[beside, POSITION]).T)
    near = distance < IN_RANGE_M
    if near.mean() < 0.5 and (np.hypot(*places.T) > IN_RANGE_M).mean() < NEARLY_NONE:
        raise IcdpError(
            f"x and y of the other road users look relative to the ego: they stay near 0, typically "
            f"{np.median(distance):,.0f} m from it; give them in the world's frame, like the ego's"
        )
    # A table of a whole site has few rows near the ego too, but has some for much of the ego's time.
    accompanied = _seconds_in(rows.time_us[beside[near]]) / _seconds_in(rows.time_us[ego])
    if max(near.mean(), accompanied) < NEARLY_NONE:
        raise IcdpError(
            f"the other road users are typically {np.median(distance):,.0f} m from the ego, and hardly ever near it; "
            "give their x and y in the world's frame, not relative to the ego, and their time on its clock"
        )


def check_others_on_level(tracks: Tracks, z: np.ndarray, away: np.ndarray, ego: int) -> None:
    """`z` and `away` are [N]: each box's height, and whether it is on another level than the ego."""
    is_ego, ego_row = tracks.track == ego, np.full(len(tracks.time_us), -1)
    ego_row[tracks.frame[is_ego]] = np.flatnonzero(is_ego)
    beside = ego_row[tracks.frame]
    distance = np.hypot(*(tracks.state[:, POSITION] - tracks.state[beside, POSITION]).T)
    for reach in (CLOSE_M, IN_RANGE_M):  # far off, a small difference passes for a hill
        near = ~is_ego & (beside >= 0) & (distance < reach)
        lasting = np.count_nonzero(np.bincount(tracks.frame[near])) >= max(FEWEST_FRAMES, is_ego.sum() / 2)
        if lasting and (~away[near]).mean() < NEARLY_NONE:  # a bridge over a car park is soon crossed
            raise IcdpError(
                f"z of the other road users differs from the ego's by {np.nanmedian((z - z[beside])[near]):+.0f} m, so "
                "they would be left out as on another level; measure every z from one datum, or leave the column out"
            )


def _check_rate(rows: Rows, chosen: np.ndarray) -> None:
    steps = rows.steps_us(chosen)
    if len(steps) >= FEWEST_ROWS / 2 and (step := np.median(steps)) > LONGEST_PERIOD_US + STEP_US / 2:
        raise IcdpError(
            f"time goes up by {step / 1e6:.3g} between the rows of other road users, so they would hardly be seen; "
            "give seconds, with a row at least every second"
        )
    unseen = np.isnan(rows.state[chosen, VELOCITY]).any(axis=1)
    if len(steps) < NEARLY_NONE * len(unseen) and unseen.sum() >= FEWEST_FRAMES:
        raise IcdpError(
            "the other road users have one row each and no vx and vy, so none would be seen; "
            "each needs one name in the column track throughout"
        )


def _period(time_us: np.ndarray) -> str:
    return f"{time_us.min() / 1e6:.0f} to {time_us.max() / 1e6:.0f}"


def _seconds_in(time_us: np.ndarray) -> int:
    return len(np.unique(time_us // 1_000_000))
