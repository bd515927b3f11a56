"""`icdp inspect`."""

from pathlib import Path
from typing import Any

from icdp.errors import IcdpError
from icdp.files import what_is
from icdp.model.checkpoint import checkpoints_of, describe, find_checkpoint
from icdp.progress import progress
from icdp.store.reader import MANIFEST as STORE_MANIFEST
from icdp.store.reader import Store, StorePath
from icdp.training.run import LATEST_ROWS, read_curves, read_run
from icdp.training.run import MANIFEST as RUN_MANIFEST

AUDITED_MOMENTS = 16_384


def inspect(path: StorePath, *, store: StorePath | None = None, verify: bool = False) -> dict[str, Any]:
    """What a store or a run holds, as JSON-ready data.

    With a `store`, a run's candidates are also replayed against its `val` drives, to see whether Δ_I finds crashes.
    `verify` first checks all of a store against its hashes.
    """
    folder = Path(path).expanduser()
    if (folder / RUN_MANIFEST).is_file():
        if verify:
            raise IcdpError(f"--verify goes with a store, and {folder} is a run")
        return _run(folder) | ({"audit": _audit(folder, Store(store))} if store else {})
    if not (folder / STORE_MANIFEST).is_file():
        raise IcdpError(f"{folder} is neither a store nor a run: {what_is(folder)}")
    if store:
        raise IcdpError(f"--store goes with a run, and {folder} is not one")
    from icdp.training.survey import survey_store

    logs = Store(folder)
    if verify:
        logs.verify()
    with progress("surveying the store"):
        return survey_store(logs)


def _run(folder: Path) -> dict[str, Any]:
    recipe, rows = read_run(folder), read_curves(folder)[-LATEST_ROWS:]
    saved = [int(path.stem) for path in checkpoints_of(folder)]
    columns = {name: [row[name] for row in rows if name in row] for name in (rows[-1] if rows else ())}
    return {
        "kind": "run",
        **{key: recipe[key] for key in ("method", "preset", "init", "vehicle", "transitions", "settings")},
        "update": saved[-1] if saved else 0,
        "total_updates": recipe["settings"]["bc_updates"] + recipe["settings"]["updates"],
        "checkpoints": saved,
        "logs": len(recipe["logs"]),
        "drives": len(recipe["drives"]),
        "latest": {name: sum(values) / len(values) for name, values in columns.items() if name != "update"},
    }


def _audit(run: Path, store: Store) -> dict[str, Any]:
    with progress("replaying candidates"):
        from icdp.training.audit import Auditor

        facts = describe(checkpoint := find_checkpoint(run))
        seen = frozenset(facts["drives"]), frozenset(facts.get("recordings", []))
        entries = [entry for entry in store.entries("val") if not entry.is_among(*seen)]
        if not facts["critic_updates"]:
            raise IcdpError(f"{run} has trained no critic or classifiers, which --store checks; leave that out")
        if not (entries and (auditor := Auditor(checkpoint, store, entries)).corpus):
            raise IcdpError(f"{store.folder} has no val transitions that {run} was not trained on")
        return auditor.crash_figures(AUDITED_MOMENTS)
