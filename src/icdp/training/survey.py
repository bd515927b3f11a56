"""What a store holds, and how its humans fare under the reward."""

from collections import Counter
from typing import Any

import numpy as np

from icdp.progress import progress
from icdp.store.reader import Store
from icdp.store.roles import ROLES
from icdp.store.scenarios import listed_scenarios
from icdp.training.corpus import Corpus
from icdp.training.reward import TERMS, succeeded
from icdp.training.settings import PRESETS
from icdp.training.transitions import Cutter

SETTINGS = PRESETS["tiny"]  # every preset has the same reward and horizon, and this one has the smallest scenes
HUMAN_SAMPLES = 10_000
USUAL_FAILURES = 0.01  # humans hardly ever crash, so more than this points to the reader or the map


def survey_store(store: Store) -> dict[str, Any]:
    roles, human = {}, None
    types: dict[str, dict[str, Any]] = {}
    scenarios, notes = _read_logs(store)
    for role in ROLES:
        entries = store.entries(role)
        corpus = Corpus(store, entries, SETTINGS.architecture.horizon) if entries else None
        transitions = corpus.by_type() if corpus else {}
        roles[role] = {
            "drives": len({entry.drive for entry in entries}),
            "logs": len(entries),
            "hours": sum(entry.seconds for entry in entries) / 3600,
            "scenarios": scenarios[role].total(),
            "transitions": sum(transitions.values()),
        }
        for name in transitions.keys() | scenarios[role].keys():
            counts = {"scenarios": scenarios[role][name], "transitions": transitions.get(name, 0)}
            types[name] = types.get(name, {}) | {role: counts}
        if corpus and not human:
            human = {"role": role} | human_reward(corpus)
    return {
        "kind": "store",
        **{key: sum(counts[key] for counts in roles.values()) for key in roles["train"]},
        "roles": roles,
        "sources": dict(Counter(entry.source for entry in store.entries())),
        "types": dict(sorted(types.items())),
        "maps": _maps(store),
        "notes": dict(notes.most_common()),
        "skipped": store.skipped,
        "human": human,
    }


def human_reward(corpus: Corpus) -> dict[str, Any]:
    outcome = Cutter(corpus, SETTINGS).cut(corpus.sample(HUMAN_SAMPLES)).outcome
    failed = ~succeeded(outcome)
    terms = outcome["terms"].sum(axis=0, dtype=np.float64) / max(np.count_nonzero(~failed), 1)
    return {
        "chunks": len(outcome),
        "mean_return": float(outcome["reward"].mean()),
        "failed": float(failed.mean()),
        "collided": float(outcome["collided"].mean()),
        "off_road": float(outcome["off_road"].mean()),
        "suspect": bool(failed.mean() > USUAL_FAILURES),
        "terms": dict(zip(TERMS, terms.tolist(), strict=True)),
    }


def _read_logs(store: Store) -> tuple[dict[str, Counter[str]], Counter[str]]:
    scenarios: dict[str, Counter[str]] = {role: Counter() for role in ROLES}
    notes: Counter[str] = Counter()
    with progress("reading logs", len(store.logs), unit="logs") as bar:
        for entry in store.entries():
            log = store.log(entry.name)
            scenarios[entry.role].update(choice.type for choice in listed_scenarios(log))
            notes.update(log.notes)
            bar.advance()
    return scenarios, notes


def _maps(store: Store) -> dict[str, dict[str, Any]]:
    totals = {name: np.zeros(3, np.int64) for name in store.maps}
    for entry in store.entries():
        totals[entry.map_name] += 1, entry.on_road, entry.positions
    return {
        name: {
            "logs": int(logs),
            "on_road": float(on_road / positions) if positions else None,
            "speed_limits": store.maps[name].speed_limits,
            "failed_checks": [check for check, holds in store.maps[name].checks.items() if not holds],
        }
        for name, (logs, on_road, positions) in sorted(totals.items())
    }
