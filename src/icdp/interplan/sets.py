"""Choosing an evaluation's scenarios, be they nuPlan's, interPlan's or interPlan-style, and loading them."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from icdp.errors import IcdpError
from icdp.interplan.definitions import OFFICIAL_SETS, Definition, ScenarioSet, read_set
from icdp.interplan.families import FAMILIES, MANNERS, PER_FAMILY, SECONDS, SOURCE
from icdp.interplan.official import build
from icdp.interplan.recipes import RECIPES
from icdp.interplan.style import place
from icdp.scene.scenario import Scenario
from icdp.scene.vehicle import Vehicle
from icdp.store.reader import Store
from icdp.store.scenarios import Choice, load_scenario
from icdp.store.splits import Split, locate, resolve_split, sampled, takes_filters

REIMPLEMENTATION, STYLE = "interPlan re-implementation", "interPlan-style"
CAVEATS = {
    REIMPLEMENTATION: "the scenes and rules are interPlan's, but its random traffic is drawn afresh, "
    "so scores will differ from the official code's",
    STYLE: "interPlan's families and score on other roads than its own, so not comparable with published scores",
}
"""What each benchmark other than nuPlan's is called, and what a reader must know of it."""

MOST_PLACED = 10_000
MISSES_PER_BASE, MOST_MISSES = 10, 100
LEAST_ITERATIONS = 61

Loader = Callable[[Store, Choice, Vehicle | None], Scenario]


def choose(
    store: Store, split: str | Path, families: Sequence[str], limit: int | None, seed: int, vehicle: Vehicle | None
) -> Split:
    """Roads that were generated for a family are scored as that family, and never among logged scenarios."""
    if listed := read_set(split):
        if families:
            raise IcdpError(f"{split} defines its own scenarios, so --family cannot go with it")
        return _official(store, Path(split), listed, limit, seed, vehicle)
    found = resolve_split(store, split, seed=seed)
    logged = [choice for choice in found.choices if store.logs[choice.log].source != SOURCE]
    if families or not logged:
        present = [family for family in FAMILIES if any(choice.type == family for choice in found.choices)]
        return _style(store, found, families or present, limit, vehicle)
    if left_out := len(found.choices) - len(logged):
        note = f"{left_out:,} {STYLE} scenarios in the store are left out; --family scores them"
        found = replace(found, choices=logged, notes=[*found.notes, note])
    return sampled(found, limit, seed)


def loader(benchmark: str | None, split: str | Path) -> Loader:
    """What makes a scenario of each of a Split's choices. Other processes can be handed it."""
    if benchmark == REIMPLEMENTATION and (listed := read_set(split)):
        return partial(_load_official, listed.definitions)
    return _load_placed if benchmark == STYLE else load_scenario


def _load_official(
    definitions: dict[str, Definition], store: Store, choice: Choice, vehicle: Vehicle | None
) -> Scenario:
    return build(load_scenario(store, choice, vehicle), definitions[choice.token])


def _load_placed(store: Store, choice: Choice, vehicle: Vehicle | None) -> Scenario:
    if scenario := place(load_scenario(store, choice, vehicle)):
        return scenario
    raise IcdpError(f"another version of icdp placed {choice.token}, and this one cannot; give another --out")


def _official(
    store: Store, path: Path, listed: ScenarioSet, limit: int | None, seed: int, vehicle: Vehicle | None
) -> Split:
    store.require_finished()
    entries = [e for e in store.entries() if takes_filters(e) and (listed.logs is None or e.name in listed.logs)]
    holders = locate(store, entries, frozenset(own.token for own in listed.definitions.values()))
    choices, faults, total = [], [], len(listed.definitions)
    for own in listed.definitions.values():
        try:
            if own.token in holders:
                choice = _thirty_seconds(store, holders[own.token], own)
                _load_official(listed.definitions, store, choice, vehicle)
                choices.append(choice)
        except IcdpError as error:
            faults.append(f"{own.name} could not be built: {error}")
    if not choices:
        cause = (
            f"it starts from frames of nuPlan's test logs, ingested without --thin, and {store.folder} has none of them"
        )
        advice = "--family interplan places the same families on any store's maps"
        raise IcdpError(f"{path} selects nothing: {faults[0] if faults else f'{cause}; {advice}'}")
    absent = total - len(choices) - len(faults)
    notes = [f"{absent:,} of the {total:,} listed scenarios are in logs that were not found"] * bool(absent) + faults
    missing = sorted(listed.definitions.keys() - {choice.token for choice in choices})
    found = sampled(Split(choices=choices, listed=total, missing=missing, notes=notes), limit, seed)
    name = OFFICIAL_SETS.get(listed.digest, f"{path.name}, which is neither of interPlan's official sets")
    return replace(found, name=name if len(found.choices) == total else f"part of {name}", benchmark=REIMPLEMENTATION)


def _thirty_seconds(store: Store, name: str, definition: Definition) -> Choice:
    """From the token's own frame, where nuPlan's benchmarks begin 3 s before it."""
    log, token = store.log(name), np.uint64(int(definition.token, 16))
    first, time_us = int(np.argmax(log.tokens == token)), log.traffic.frames["time_us"]
    stop = int(np.searchsorted(time_us, time_us[first] + SECONDS * 1_000_000, side="right"))
    if (iterations := len(range(first, stop, log.stride))) < LEAST_ITERATIONS:
        raise IcdpError(f"{name} ends within 6 s of its frame")
    return Choice(name, definition.name, definition.type, 0, first, first, iterations)


def _style(store: Store, found: Split, families: Sequence[str], limit: int | None, vehicle: Vehicle | None) -> Split:
    """The draws depend on no seed, so that a store has one set for every planner."""
    if limit is not None and limit > MOST_PLACED:
        raise IcdpError(f"limit is {limit:,}; up to {MOST_PLACED:,} {STYLE} scenarios can be placed")
    bases, choices, missing, notes = _map_by_map(store, found.choices), list[Choice](), [*found.missing], [*found.notes]
    for number, family in enumerate(families):
        made = [base for base in bases if base.type == family and store.logs[base.log].source == SOURCE]
        count = (len(made) or PER_FAMILY) if limit is None else len(range(number, limit, len(families)))
        count = min(count, len(made)) if made else count
        placed = list(islice(_placed(store, made or bases, family, vehicle), count))
        if len(placed) < count:
            some = f"sites for only {len(placed):,} of {count:,} scenarios of" if placed else "no site for"
            notes.append(f"its maps have {some} {family}, which needs {FAMILIES[family].site}")
            missing += [f"{family} {absent + 1}" for absent in range(len(placed), count)]
        choices += placed
    if not choices:
        raise IcdpError(f"{store.folder}: {'; '.join(notes)}. `icdp generate --family` makes roads that fit")
    present, listed = {choice.type for choice in choices}, len(choices) + len(missing) - len(found.missing)
    name = present.pop() if len(present) == 1 else f"{len(present)} families"
    return Split(choices=sorted(choices), listed=listed, missing=missing, notes=notes, name=name, benchmark=STYLE)


def _map_by_map(store: Store, bases: Sequence[Choice]) -> list[Choice]:
    """In a random order, in which the maps take turns."""
    turns, ranked = Counter[str](), []
    for base in sorted(bases, key=lambda base: _digits(base.log, base.token)):
        turns[map_name := store.logs[base.log].map_name] += 1
        ranked.append((turns[map_name], base))
    return [base for _, base in sorted(ranked, key=lambda pair: pair[0])]


def _placed(store: Store, bases: Sequence[Choice], family: str, vehicle: Vehicle | None) -> Iterator[Choice]:
    """Round and round the bases, until too many in a row have no site. In lane changes, the manners take turns."""
    maps = len({store.logs[base.log].map_name for base in bases})
    count, misses, patience = 0, 0, max(min(MISSES_PER_BASE * len(bases), MOST_MISSES), maps)
    for number, base in enumerate(cycle(bases)):
        suffix = "" if family in RECIPES else f"-o{MANNERS[count % len(MANNERS)]}"
        choice = base._replace(
            token=_digits(base.log, base.token, family, 1 + number // len(bases)) + suffix, type=family
        )
        if place(load_scenario(store, choice, vehicle)):
            count, misses = count + 1, 0
            yield choice
        elif (misses := misses + 1) == patience:
            return


def _digits(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
