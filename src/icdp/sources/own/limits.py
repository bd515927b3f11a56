"""Speed limits for the lanes that have none, from the speeds driven on them.

A planner sees the limit, so it must say what is usual on a road and not what one human did next. It is therefore
near the top of all vehicles' speeds on a whole lane, coarsely rounded, and no lower than that of the road nearby.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from icdp.errors import IcdpError
from icdp.progress import say
from icdp.scene.map import Map
from icdp.scene.matching import nearby_segments
from icdp.sources.own.mistakes import checked_motion
from icdp.sources.own.rows import read_rows

KMH = 1 / 3.6
STEP = 10 * KMH
STEPS = 25
SHARE_WITHIN = 0.98
NEARBY_BLOCKS = 2
AMBIGUOUS_LIMITS = (30.0, 40.0)  # plausible in both m/s and km/h


def settle_limits(map: Map, path: Path, track_files: Sequence[Path]) -> None:
    """Fill in the map's missing limits, and say so. Also catch limits in km/h that could pass for m/s."""
    limits = map.segments["speed_limit"]
    missing, ambiguous = np.isnan(limits), np.isin(limits, AMBIGUOUS_LIMITS)
    if not missing.any() and not ambiguous.all():
        return
    ids, lane = np.unique(map.segments["id"], return_inverse=True)
    driven = _speeds_driven(map, lane, track_files)[lane]
    if ambiguous.all() and 0 < (driven / limits).max() < 1.5 * KMH:
        raise IcdpError(
            f"speed_limit is {limits.max():g} where nobody drives over {driven.max():.0f} m/s, so it looks like km/h; "
            f"give m/s, or {limits.max() - 0.1:g} if that is meant"
        )
    if missing.any() and driven.any():
        limits[missing] = _spread(map, driven)[missing]
        low, high = (round(float(limit) / KMH) for limit in (limits[missing].min(), limits[missing].max()))
        say(
            f"{path}: {len(np.unique(lane[missing])):,} of {len(ids):,} lanes have no speed limit, and take one from "
            f"the speeds driven: {low}{f' to {high}' * (high > low)} km/h"
        )


def _speeds_driven(map: Map, lane: np.ndarray, track_files: Sequence[Path]) -> np.ndarray:
    """For each lane, the first step of speed that nearly all keep within; 0 where nobody drove."""
    counts = np.zeros((lane.max() + 1, STEPS + 1), np.int64)
    for file in track_files:
        try:
            motion = checked_motion(read_rows(file))
        except IcdpError:
            continue  # the drive's own job reports it
        segment = nearby_segments(map, np.ascontiguousarray(motion.state[:, :3]))[0][:, 0]
        step = np.ceil(np.hypot(*motion.velocity.T) / STEP - 0.05).astype(np.int64)
        usable = (segment >= 0) & (step <= STEPS)
        np.add.at(counts, (lane[segment[usable]], step[usable]), 1)
    within = np.cumsum(counts, axis=1)
    return np.argmax(within >= SHARE_WITHIN * within[:, -1:], axis=1) * STEP


def _spread(map: Map, driven: np.ndarray) -> np.ndarray:
    """Each segment's highest speed nearby. Roads that nobody drove take that of the nearest, else the usual one."""
    speeds = np.zeros(len(map.blocks))
    np.maximum.at(speeds, map.segments["block"], driven)
    neighbours = [
        [*map.links[slice(*block["successors"])], *map.links[slice(*block["predecessors"])]] for block in map.blocks
    ]
    for _ in range(NEARBY_BLOCKS):
        speeds = np.array([speeds[[block, *others]].max() for block, others in enumerate(neighbours)])
    waiting = np.flatnonzero(speeds).tolist()
    for block in waiting:
        for other in neighbours[block]:
            if not speeds[other]:
                speeds[other] = speeds[block]
                waiting.append(other)
    usual = np.quantile(driven[driven > 0], 0.5, method="higher")
    return np.where(speeds > 0, speeds, usual)[map.segments["block"]]
