"""Choosing the replays to show, and putting them in the form that the page and the GIFs draw."""

from collections.abc import Collection, Iterable, Sequence
from itertools import chain, zip_longest
from statistics import fmean
from typing import Any

import numpy as np

from icdp.evaluation.outcome import Outcome
from icdp.evaluation.replay import Replay
from icdp.evaluation.scenery import Shape
from icdp.reporting.runs import Key, Planner
from icdp.scene.map import CONNECTOR, CROSSWALK, DRIVABLE, LANE, STOP_LINE
from icdp.scene.traffic import UNKNOWN
from icdp.scene.vehicle import Vehicle

Film = dict[str, Any]
"""One scenario in one mode: its `ground`, and the `drives` of the planners. Positions count from the ego's start."""


def playable(planner: Planner, key: Key) -> Outcome | None:
    """The outcome of the planner's worst run, unless that is the devkit's."""
    run, outcome = planner.outcomes.get(key, [(None, None)])[0]
    return outcome if run and run.result else None


def most_telling(planners: Sequence[Planner]) -> list[Key]:
    """Every playable scenario, taking turns among the worst for all, the most disputed and each planner's own worst."""
    keys = list(dict.fromkeys(key for planner in planners for key in planner.scores if playable(planner, key)))
    scores = {key: [planner.scores[key] for planner in planners if key in planner.scores] for key in keys}
    worst = sorted(keys, key=lambda key: (fmean(scores[key]), key))
    gaps = {key: max(scores[key]) - min(scores[key]) for key in worst}
    disputed = sorted(filter(gaps.get, worst), key=lambda key: -gaps[key])
    own = [sorted((key for key in worst if playable(p, key)), key=p.scores.__getitem__) for p in planners]
    return list(dict.fromkeys(filter(None, chain(*zip_longest(worst, disputed, *own)))))


def by_map(planners: Sequence[Planner], keys: Iterable[Key]) -> list[Key]:
    """The order in which replays load fastest."""
    return sorted(keys, key=lambda key: max(o.map_name for p in planners if (o := playable(p, key))))


def film_of(planners: Sequence[Planner], key: Key) -> Film:
    replays = {}
    for number, planner in enumerate(planners):
        run, outcome = planner.outcomes.get(key, [(None, None)])[0]
        if run and run.result and outcome:
            replays[number] = run.result.replay(outcome), outcome
    first, _ = next(iter(replays.values()))
    origin = first.human[0, :2]
    shapes = {shape.id: shape for replay, _ in replays.values() for shape in replay.shapes}
    return {
        "ground": ground_of(shapes.values(), set(first.route.tolist()), origin),
        "drives": [{"planner": number} | _drive(*pair, origin) for number, pair in replays.items()],
    }


def ground_of(shapes: Collection[Shape], route: Collection[int], origin: np.ndarray) -> list[dict[str, Any]]:
    """The map's layers from the bottom up, each with the names of its colours and its shapes as lists of rings."""
    layers = [
        ("road", None, [shape for shape in shapes if shape.kind in (DRIVABLE, LANE, CONNECTOR)]),
        ("route", None, [shape for shape in shapes if shape.segment in route]),
        ("crosswalk", None, [shape for shape in shapes if shape.kind == CROSSWALK]),
        ("stop_line", None, [shape for shape in shapes if shape.kind == STOP_LINE]),
        (None, "lane_edge", [shape for shape in shapes if shape.kind == LANE]),
    ]
    return [
        {"fill": fill, "stroke": stroke, "shapes": [[ring - origin for ring in shape.rings] for shape in own]}
        for fill, stroke, own in layers
    ]


def outline_of(vehicle: Vehicle) -> dict[str, float]:
    return {"length": vehicle.length, "width": vehicle.width, "axle_to_centre": vehicle.axle_to_centre}


def _drive(replay: Replay, outcome: Outcome, origin: np.ndarray) -> dict[str, Any]:
    shift, boxes = np.append(origin, [0, 0, 0]), replay.boxes
    centres = {shape.segment: shape.centre for shape in replay.shapes if shape.centre is not None}
    lights = replay.lights[np.isin(replay.lights[:, 1], list(centres)) & (replay.lights[:, 2] != UNKNOWN)]
    segments, signal = np.unique(lights[:, 1], return_inverse=True)
    hits = [(e.track, e.time_s) for e in outcome.events if e.track is not None and e.time_s is not None]
    return {
        "vehicle": outline_of(replay.vehicle),
        "time": replay.time_s,
        "ego": replay.ego - shift,
        "human": replay.human - shift,
        "plans": replay.plans - origin,
        "ttc": np.where(np.isfinite(replay.ttc), replay.ttc, -1),
        "boxes": np.column_stack([boxes[name] for name in boxes.dtype.names or ()]) - [0, 0, *shift],
        "kinds": replay.track_kinds.tolist(),
        "hit": [[track, int(np.abs(replay.time_s - time_s).argmin())] for track, time_s in hits],
        "signals": [centres[segment] - origin for segment in segments.tolist()],
        "lights": np.column_stack([lights[:, 0], signal, lights[:, 2]])[np.argsort(signal, kind="stable")],
    }
