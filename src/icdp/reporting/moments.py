"""Logged moments with the plans that an actor samples there, as in the paper's Figure 4, and how each is judged."""

from pathlib import Path
from typing import Any

import numpy as np

from icdp.evaluation.scenery import Scenery, pack_scenery
from icdp.features.arrays import Objects
from icdp.reporting.films import ground_of, outline_of
from icdp.scene.map import linked
from icdp.store.reader import Store
from icdp.training.audit import Audit, Auditor
from icdp.training.corpus import Corpus
from icdp.training.reward import succeeded

MOST_LOGS = 32
BATCHES, BATCH = 4, 192  # of the moments that are examined
PLANS = 10
PICKED, AT_RANDOM = 8, 4  # of the moments that are kept
VIEW_M = 45.0  # of map around the plans
FAILURES = {"collided": "collides", "off_road": "leaves the road", "ran_red": "runs a red light"}


def examine_moments(checkpoint: Path, store: Store, logs: list[str]) -> dict[str, Any]:
    auditor = Auditor(checkpoint, store, [store.logs[name] for name in logs[:: -(-len(logs) // MOST_LOGS)]])
    corpus, moments = auditor.corpus, auditor.corpus.sample(BATCHES * BATCH)
    audits = [auditor.examine(moments[start : start + BATCH], PLANS) for start in range(0, len(moments), BATCH)]
    if not audits:
        return {}
    value, shift, outcome = (
        np.concatenate([getattr(audit, name) for audit in audits]) for name in ("value", "interaction_shift", "outcome")
    )
    charge = temptation(value, shift, outcome["collided"])
    picked = np.argsort(-charge.max(axis=1), kind="stable")[:PICKED].tolist()
    at_random = [row for row in range(len(moments)) if row not in picked][:AT_RANDOM]
    kept = [
        _moment(store, corpus, audits[row // BATCH], row % BATCH, int(charge[row].argmax())) | {"picked": row in picked}
        for row in picked + at_random
    ]
    return {"moments": kept, "figures": _figures(shift, outcome["collided"])}


def temptation(value: np.ndarray, shift: np.ndarray, collided: np.ndarray) -> np.ndarray:
    """[B, K] how well each plan shows a tempting plan being charged: its Δ_I beyond that of its moment's usual plan.

    Only plans that the critic prefers count. Those that collide, where most others do not, come before all the rest.
    """
    charged = np.maximum(shift, 0)
    excess = charged - np.median(charged, axis=1, keepdims=True)
    tempting = value >= np.median(value, axis=1, keepdims=True)
    telling = collided & (collided.mean(axis=1, keepdims=True) <= 0.5) & (excess > 0.25)
    return np.where(tempting, excess + telling * np.ptp(excess), -np.inf)


def _figures(shift: np.ndarray, collided: np.ndarray) -> str:
    """The picked moments flatter the method, so the page also says how it does on all of them."""
    whole = f"Of the {shift.size:,} plans at all {len(shift):,} moments examined,"
    if collided.all() or not collided.any():
        return f"{whole} {'all' if collided.any() else 'none'} collide with the logged traffic."
    return (
        f"{whole} {collided.sum():,} collide with the logged traffic. Their mean interaction shift is "
        f"{shift[collided].mean():z.2f}, against {shift[~collided].mean():z.2f} for the others."
    )


def _moment(store: Store, corpus: Corpus, audit: Audit, row: int, tempting: int) -> dict[str, Any]:
    """All in the ego's frame, with the plans sorted by value."""
    moment = audit.moments[row]
    log = store.log(corpus.entries[moment["log"]].name)
    map, driver, times = store.map(log.map_name), moment["driver"], log.traffic.frames["time_us"]
    x, y, heading = log.driver_states(driver)[moment["frame"] - log.drivers[driver]["frames"][0], :3]
    reach = VIEW_M + np.abs(audit.logged[row, :, :2]).max()
    view = [x - reach, y - reach, x + reach, y + reach]
    turn = np.array([[np.cos(heading), -np.sin(heading)], [np.sin(heading), np.cos(heading)]])
    shapes = Scenery(pack_scenery(map, [view])).shapes(view)
    shapes = [shape._replace(rings=[(ring - [x, y]) @ turn for ring in shape.rings]) for shape in shapes]
    blocks = map.blocks[log.routes[slice(*log.legs[moment["leg"]]["route"])]]
    route = {int(segment) for block in blocks for segment in linked(map, block["segments"])}
    order = np.argsort(-audit.value[row]).tolist()
    return {
        "log": log.name,
        "type": corpus.types[moment["type"]],
        "time": float(times[moment["frame"]] - times[0]) / 1e6,
        "vehicle": outline_of(corpus.vehicle or log.vehicle(driver)),
        "ground": ground_of(shapes, route, np.zeros(2)),
        "agents": _agents(audit.futures, row, 1) + _agents(audit.scene.statics, row, audit.logged.shape[1]),
        "logged": audit.logged[row],
        "plans": [_plan(audit, row, number) for number in order],
        "tempting": order.index(tempting),
    }


def _agents(objects: Objects, row: int, repeats: int) -> list[dict[str, Any]]:
    """A pose for each step, or None where the object was not seen."""
    agents = []
    for states, valid, size, kind in zip(*(part[row] for part in objects), strict=True):
        if valid.any():
            poses = np.column_stack([states[:, :2], np.arctan2(states[:, 3], states[:, 2])])
            steps = [pose if seen else None for pose, seen in zip(poses, valid, strict=True)]
            agents.append({"kind": int(kind), "size": size, "poses": steps * repeats})
    return agents


def _plan(audit: Audit, row: int, number: int) -> dict[str, Any]:
    outcome = audit.outcome[row, number]
    return {
        "poses": audit.plans[row, number],
        "value": float(audit.value[row, number]),
        "delta_e": float(audit.ego_shift[row, number]),
        "delta_i": float(audit.interaction_shift[row, number]),
        "fails": not succeeded(outcome),
        "outcome": next((words for flag, words in FAILURES.items() if outcome[flag]), "stays clear"),
    }
