"""Keeping one frame in each 0.1 s, which is all that training reads."""

from dataclasses import replace

import numpy as np

from icdp.scene.log import Log
from icdp.scene.traffic import Traffic

NOTE = "frames dropped by --thin, so that no devkit split can be scored on this log"


def thinned(log: Log) -> Log:
    stride, frames = log.stride, log.traffic.frames[:: log.stride].copy()
    boxes, frames["boxes"] = _gathered(log.traffic.boxes, frames["boxes"])
    lights, frames["lights"] = _gathered(log.traffic.lights, frames["lights"])
    states = [log.driver_states(i)[-first % stride :: stride] for i, first in enumerate(log.drivers["frames"][:, 0])]

    drivers, legs, tags, windows = log.drivers.copy(), log.legs.copy(), log.tags.copy(), log.windows.copy()
    for table in (drivers, legs, tags):
        table["frames"] = -(-table["frames"] // stride)
    drivers["first_state"] = np.cumsum([0, *map(len, states)])[:-1]
    legs["anchors"] = False
    for column in ("anchor", "first"):
        windows[column] = -(-windows[column] // stride)
    windows["count"] = np.minimum(windows["count"], drivers["frames"][windows["driver"], 1] - windows["first"])
    return replace(
        log,
        stride=1,
        traffic=Traffic(frames, boxes, lights, log.traffic.kinds),
        drivers=drivers,
        states=np.concatenate([log.states[:0], *states]),
        legs=legs,
        tags=tags[tags["frames"][:, 0] < tags["frames"][:, 1]],
        windows=windows,
        tokens=log.tokens[:0],
        notes=log.notes | {NOTE: len(log.traffic.frames) - len(frames)},
    )


def _gathered(rows: np.ndarray, spans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows in the spans, end to end, and their new spans."""
    counts = spans[:, 1] - spans[:, 0]
    stops = np.cumsum(counts)
    kept = np.arange(stops[-1]) + np.repeat(spans[:, 1] - stops, counts)
    return rows.take(kept), np.column_stack([stops - counts, stops])
