"""Deciding what a run trains on and how: from a request for a new run, or from the run that is being resumed."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from icdp.digests import digest, module_digest
from icdp.errors import IcdpError
from icdp.features.arrays import Capacity
from icdp.model.architecture import Architecture
from icdp.model.checkpoint import checkpoints_of, describe
from icdp.scene.vehicle import Vehicle
from icdp.store.reader import LogEntry, Store
from icdp.training.corpus import Corpus, Selection
from icdp.training.reward import Reward
from icdp.training.run import MANIFEST, VERSION, read_run
from icdp.training.settings import DEFAULT_METHOD, METHODS, PRESETS, Execution, Settings, check_method, named

Recipe = dict[str, Any]
"""The content of run.json."""

FREE_ON_RESUMING = {"updates", *Execution._fields}
NETWORK_KEYS = (*Capacity._fields, *Architecture._fields)
TASK_KEYS = (*Reward._fields, *Selection._fields, "warmup_updates")
CHECKPOINT_FACTS = (
    "method",
    "preset",
    "settings",
    "lineage",
    "drives",
    "recordings",
    "sources",
    "vehicle",
    "given_vehicle",
)
REWARD_CODE = ("icdp.training.reward", "icdp.training.reward_inputs")


@dataclass(frozen=True, kw_only=True)
class Request:
    """What the user asked for. None leaves the choice to the run being resumed, or to the defaults."""

    method: str | None
    preset: str | None
    init: Path | None  # a checkpoint
    changes: Mapping[str, Any]
    vehicle: Vehicle | None = None


def new_recipe(request: Request, usual_preset: str) -> Recipe:
    """A run that starts from another has its method, networks and task, and is cloned again only if that is asked."""
    parent = describe(request.init) if request.init else {}
    method = request.method or parent.get("method") or DEFAULT_METHOD
    preset = request.preset or parent.get("preset") or usual_preset
    settings = named("preset", preset, PRESETS)
    inherited = {key: parent["settings"][key] for key in NETWORK_KEYS if parent}
    if parent:
        task = {key: parent["settings"][key] for key in TASK_KEYS}
        settings = settings.changed({"bc_updates": 0} | task | ({} if request.preset else inherited))
    settings = settings.changed({**named("method", method, METHODS), **request.changes})
    check_method(method, settings)
    vehicle = request.vehicle.facts() if request.vehicle else parent.get("given_vehicle")
    flat = settings.flat()
    for key, value in inherited.items():
        if flat[key] != value:
            raise IcdpError(f"{key} is {flat[key]} here and {value} in {request.init}; --init needs the same networks")
    if flat["bc_updates"] + flat["updates"] == 0:
        raise IcdpError("bc_updates and updates are both 0, so there is nothing to train")
    return {
        "format": "icdp-run",
        "version": VERSION,
        "method": method,
        "preset": preset,
        "settings": flat,
        "reward_code": module_digest(REWARD_CODE),
        "init": parent.get("weights_hash"),
        "lineage": digest(recipe_digest(parent), parent["update"]) if parent else None,
        "finished_at": [],  # the updates at which it ended before it was extended
        "drives": parent.get("drives", []),
        "recordings": parent.get("recordings", []),  # fingerprints, which know a log under another name
        "sources": parent.get("sources", []),
        "vehicle": vehicle,
        "given_vehicle": vehicle,  # as against one that the logs happen to share
    }


def resumed_recipe(folder: Path, request: Request) -> Recipe:
    recipe, reward_code = read_run(folder), module_digest(REWARD_CODE)
    saved = [int(path.stem) for path in checkpoints_of(folder)]
    if saved and recipe["reward_code"] != reward_code:
        raise IcdpError(
            f"training/reward.py or reward_inputs.py has changed since {folder} began, and a run never mixes two "
            f"rewards. Give another --out, with --init {folder} to go on from its networks"
        )
    began = {key: recipe[key] for key in ("method", "preset", "init", "vehicle")} | recipe["settings"]
    flat = Settings().changed(recipe["settings"]).changed(request.changes).flat()
    init = describe(request.init)["weights_hash"] if request.init else None
    vehicle = request.vehicle and request.vehicle.facts()
    asked = {"method": request.method, "preset": request.preset, "init": init, "vehicle": vehicle} | flat
    for key, value in asked.items():
        if value is not None and value != began[key] and key not in FREE_ON_RESUMING:
            raise IcdpError(
                f"{folder / MANIFEST}: this run began with {key} = {began[key]}, not {value}. "
                "Leave that out to resume it, or give another --out"
            )
    end = began["bc_updates"] + began["updates"]
    if flat["updates"] > began["updates"] and end in saved:
        recipe["finished_at"].append(end)
    return recipe | {"settings": flat, "reward_code": reward_code}


def recipe_digest(facts: Mapping[str, Any]) -> str:
    """Equal for the seeds of one recipe, and for the checkpoints of one stage. `facts` are a checkpoint's."""
    settings = {key: value for key, value in facts["settings"].items() if key not in ("seed", *Execution._fields)}
    return digest(settings, facts["drives"], facts.get("lineage"), facts["update"] > settings["bc_updates"])


def training_logs(store: Store, recipe: Recipe) -> list[LogEntry]:
    """The store's `train` logs; for a resumed run, the very logs that it began with."""
    if "logs" not in recipe:
        store.require_finished()
        if entries := store.entries("train"):
            return entries
        roles = Counter(entry.role for entry in store.entries())
        held = ", ".join(f"{count} {role}" for role, count in roles.items()) or "none at all"
        raise IcdpError(f"{store.folder} has no train logs (it has {held}); ingest more drives, or give some --roles")
    for name, began in recipe["logs"].items():
        entry = store.logs.get(name)
        if entry is None or entry.digest != began or entry.role != "train":
            raise IcdpError(
                f"this run began with the train log {name}, which {store.folder} lacks or holds in another form; "
                "resume with the first store, or give another --out"
            )
    return [store.logs[name] for name in recipe["logs"]]


def with_data(recipe: Recipe, store: Store, corpus: Corpus) -> Recipe:
    """Add what was chosen from the store."""
    if not len(corpus):
        horizon, types = recipe["settings"]["horizon"], recipe["settings"]["types"]
        raise IcdpError(
            f"the {len(corpus.entries):,} train logs of {store.folder} hold no transition: none has {horizon / 10} s "
            f"of unbroken driving with a route{f' and a type among {types}' * bool(types)}. "
            "`icdp inspect` shows what ingest left out"
        )
    return recipe | {
        "vehicle": corpus.vehicle and corpus.vehicle.facts(),
        "transitions": corpus.by_type(),
        "sources": sorted({*recipe["sources"], *(entry.source for entry in corpus.entries)}),
        "drives": sorted({*recipe["drives"], *(entry.drive for entry in corpus.entries)}),
        "recordings": sorted({*recipe["recordings"], *(entry.fingerprint for entry in corpus.entries)} - {""}),
        "logs": {entry.name: entry.digest for entry in corpus.entries},
    }
