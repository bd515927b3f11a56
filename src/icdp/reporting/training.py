"""`training.json` in a result folder: what the report shows of how a planner was trained.

It is written once, by `icdp eval`, so that a report needs neither the run nor the store nor torch.
"""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from icdp.evaluation.result import Result
from icdp.files import read_manifest, write_atomically
from icdp.store.reader import Store
from icdp.training.run import MANIFEST, read_curves, read_run

VERSION = 1
FILE = "training.json"
CURVE_POINTS = 300


def read_training(result: Result) -> dict[str, Any]:
    """Empty unless the file is there and is about the weights that were scored."""
    path = result.folder / FILE
    content = read_manifest(path, "training-view", VERSION) if path.exists() else {}
    return content if content.get("weights_hash") == result.summary["planner"]["weights_hash"] else {}


def save_training(result: Result, store: Store) -> None:
    """Does nothing for a planner that is not a checkpoint of ours, or if the file is there already."""
    planner = result.summary["planner"]
    if "checkpoint" not in planner or read_training(result):
        return
    from icdp.model.checkpoint import describe
    from icdp.reporting.moments import examine_moments
    from icdp.training.recipe import recipe_digest
    from icdp.training.settings import Objective

    checkpoint = Path(planner["checkpoint"])
    facts, run = describe(checkpoint), checkpoint.parent.parent
    in_run = checkpoint.parent.name == "checkpoints" and (run / MANIFEST).is_file()
    content = {
        "format": "icdp-training-view",
        "version": VERSION,
        "weights_hash": facts["weights_hash"],
        "recipe": recipe_digest(facts),
        "curves": _curves(run, facts["update"]) if in_run else {},
        "mix": sorted(read_run(run)["transitions"].items(), key=lambda item: -item[1]) if in_run else [],
        "moments": [],
        "figures": "",
    }
    # A run may have inherited a critic that its own method never consults.
    if facts["critic_updates"] and Objective(*(facts["settings"][key] for key in Objective._fields)).needs_critic:
        content |= examine_moments(checkpoint, store, sorted({outcome.log for outcome in result.outcomes}))
    write_atomically(
        result.folder / FILE, json.dumps(content, default=_rounded, allow_nan=False, separators=(",", ":"))
    )


def _rounded(array: np.ndarray) -> list[Any]:
    return array.astype(float).round(2).tolist()


def _curves(run: Path, last_update: int) -> dict[str, list[list[float]]]:
    """Each figure's [update, value] up to the checkpoint, averaged down to a few hundred points."""
    curves = defaultdict(list)
    for row in read_curves(run):
        for name, value in row.items():
            if name != "update" and row["update"] <= last_update and np.isfinite(value):
                curves[name].append((row["update"], value))
    return {
        name: [part.mean(axis=0).round(5).tolist() for part in np.array_split(own, min(len(own), CURVE_POINTS))]
        for name, own in curves.items()
    }
