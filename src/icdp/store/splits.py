"""Choosing the scenarios to score: by role, by a list, or by a devkit filter."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from icdp.errors import IcdpError
from icdp.store.cutting import MAPPED_TYPES
from icdp.store.filters import Filter, TokenSet, apply_filter
from icdp.store.index import LogEntry
from icdp.store.reader import Store
from icdp.store.roles import ROLES, nuplan_drives
from icdp.store.scenarios import Choice, listed_scenarios, scan
from icdp.store.split_files import TOKEN, FilterFile, read_split_file

NAMED_SPLITS = (*ROLES, "all")
OFFICIAL_LISTS = {"e898725176ccc451": "Val14", "7379aed686f3c0b4": "Test14-Hard"}
"""By `_digest` of their tokens, which tuplan_garage and planTF publish."""

TEST14_RANDOM = Filter(
    scenario_types=frozenset(
        {
            "behind_long_vehicle",
            "changing_lane",
            "following_lane_with_lead",
            "high_lateral_acceleration",
            "high_magnitude_speed",
            "low_magnitude_speed",
            "near_multiple_vehicles",
            "starting_left_turn",
            "starting_right_turn",
            "starting_straight_traffic_light_intersection_traversal",
            "stationary_in_traffic",
            "stopping_with_lead",
            "traversing_pickup_dropoff",
            "waiting_for_pedestrian_to_cross",
        }
    ),
    num_scenarios_per_type=20,
    timestamp_threshold_s=15,
    remove_invalid_goals=True,
)


@dataclass(frozen=True, kw_only=True)
class Split:
    choices: list[Choice]
    listed: int | None = None  # how many tokens its file names, if it names tokens
    missing: list[str] = field(default_factory=list)  # the tokens, logs or drives that it needs and the store lacks
    official: str | None = None  # its name, only if it is the whole of an official split
    notes: list[str] = field(default_factory=list)
    benchmark: str | None = None  # its label, if its scenarios and score are not nuPlan's
    name: str | None = None  # which of that benchmark's sets it is


def resolve_split(store: Store, split: str | Path, limit: int | None = None, seed: int = 0) -> Split:
    """`split` is a role, "all" or a file. The same store, limit and seed always give the same scenarios."""
    store.require_finished()
    if split in NAMED_SPLITS:
        found = _by_role(store, str(split))
    elif not Path(split).is_file():
        raise IcdpError(
            f"split is {str(split)!r}, which is neither a file nor one of {', '.join(NAMED_SPLITS)}; "
            "for an official split give its file, as docs/benchmarks.md describes"
        )
    else:
        content = read_split_file(Path(split))
        try:
            found = _by_filter(store, content, seed) if isinstance(content, FilterFile) else _by_names(store, content)
        except IcdpError as error:
            raise IcdpError(f"{split} selects nothing from {store.folder}: {error}") from error
    return sampled(found, limit, seed)


def sampled(found: Split, limit: int | None, seed: int) -> Split:
    if limit is not None and limit < len(found.choices):
        drawn = sorted(found.choices, key=lambda choice: _digest([f"{seed} {choice.token} {choice.log}"]))[:limit]
        note = f"a sample of {limit:,} from {len(found.choices):,} scenarios, drawn with seed {seed}"
        found = replace(found, choices=drawn, official=None, notes=[*found.notes, note])
    return replace(found, choices=sorted(found.choices))


def _digest(texts: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(sorted(texts)).encode()).hexdigest()[:16]


def _listed(store: Store, logs: Iterable[str]) -> list[Choice]:
    return [choice for log in scan(store, logs) for choice in listed_scenarios(log)]


def _by_role(store: Store, role: str) -> Split:
    if names := [entry.name for entry in store.entries(None if role == "all" else role) if entry.scenarios]:
        return Split(choices=_listed(store, names))
    counts = {other: sum(entry.scenarios for entry in store.entries(other)) for other in ROLES}
    if not any(counts.values()):
        raise IcdpError(f"none of the {len(store.logs):,} logs in {store.folder} holds a scenario of at least 6 s")
    raise IcdpError(
        f"{store.folder} has no {role} scenarios ({', '.join(f'{count:,} {name}' for name, count in counts.items())}); "
        "ingest more drives, or pass --split all, which marks any overlap with training"
    )


def _by_names(store: Store, names: Sequence[str]) -> Split:
    logs = {name: log for name in names for log in (Path(name).name.removesuffix(".db"), name) if log in store.logs}
    tokens = frozenset(name for name in names if name not in logs and TOKEN.fullmatch(name))
    holders = locate(store, store.entries(), tokens)
    choices = _named_scenarios(store, holders) + _listed(store, set(logs.values()))
    choices = list({(choice.log, choice.token): choice for choice in choices}.values())
    found = {choice.token for choice in choices} | logs.keys()
    missing = [name for name in names if name not in found]
    if not choices:
        cause = f"no log or scenario there is named {missing[0]!r}" if missing else "its logs hold no scenario"
        raise IcdpError(f"{cause} (the file has {len(names):,} names)")
    listed, notes = len(names) if len(tokens) == len(names) else None, []
    if missing:
        notes.append(f"{len(missing):,} of the {len(names):,} names in the list were not found, such as {missing[0]!r}")
    return Split(choices=choices, listed=listed, missing=missing, official=_official_list(choices), notes=notes)


def _named_scenarios(store: Store, holders: dict[str, str]) -> list[Choice]:
    """A token that ingest chose means that scenario, as in our own results. Any other is cut by the devkit's rule."""
    logs, rule = set(holders.values()), Filter(scenario_tokens=frozenset(holders))
    listed = [choice for choice in _listed(store, logs) if choice.token in holders]
    return apply_filter(store, [name for name in logs if takes_filters(store.logs[name])], rule) + listed


def takes_filters(entry: LogEntry) -> bool:
    return entry.source == "nuplan" and "--thin" not in entry.options


def locate(store: Store, entries: Sequence[LogEntry], tokens: frozenset[str]) -> dict[str, str]:
    """The log that holds each token. Training logs, which are most of a dataset, are searched last."""
    wanted, holders = TokenSet(tokens), dict[str, str]()
    for log in scan(store, (entry.name for entry in sorted(entries, key=lambda entry: -ROLES.index(entry.role)))):
        if len(holders) == len(tokens):
            break
        for own in (log.tokens, log.windows["token"].copy()):
            holders |= {f"{token:016x}": log.name for token in own[wanted.rows_in(own)].tolist()}
    return holders


def _official_list(choices: Sequence[Choice]) -> str | None:
    cut_alike = all(choice.type in MAPPED_TYPES for choice in choices)
    return official_name(choice.token for choice in choices) if cut_alike else None


def official_name(tokens: Iterable[str]) -> str | None:
    """The name of the official list that holds just these tokens."""
    return OFFICIAL_LISTS.get(_digest(tokens))


def _by_filter(store: Store, file: FilterFile, seed: int) -> Split:
    entries = [entry for entry in store.entries() if takes_filters(entry)]
    if not entries:
        raise IcdpError("a devkit filter needs nuPlan logs that were ingested without --thin, and there are none")
    is_random = file == FilterFile(rule=TEST14_RANDOM, official_role=file.official_role and "test")
    role = file.official_role or ("test" if is_random and _of_official_role(entries, "test") else None)
    entries = _of_official_role(entries, role) if role else entries
    entries = [entry for entry in entries if file.logs is None or entry.name in file.logs]
    if not entries:
        raise IcdpError(
            f"log_names asks for {f'the official {role} logs' if role else 'other logs'}, and none is there"
        )
    on_maps = [entry for entry in entries if file.maps is None or entry.map_name in file.maps]
    if not on_maps:
        raise IcdpError(f"map_names leaves out its maps, {', '.join(sorted({entry.map_name for entry in entries}))}")
    if file.rule.scenario_tokens is not None:
        return _by_tokens(store, on_maps, file.rule, file.rule.scenario_tokens, seed)
    missing, notes = _missing_logs(entries, role, file.logs)
    if is_random and (missing or not role):
        notes.append("this is not Test14-Random, which is drawn from all of nuPlan's official test logs and no others")
    choices = _filtered(store, [entry.name for entry in on_maps], file.rule, seed)
    for key, asked, found in (
        ("scenario_types", file.rule.scenario_types, {choice.type for choice in choices}),
        ("map_names", file.maps, {store.logs[choice.log].map_name for choice in choices}),
    ):
        if idle := sorted(set(asked or ()) - found):
            notes.append(f"of its {key}, no scenario was chosen for {', '.join(idle)}")
    official = "Test14-Random" if is_random and role and not missing else None
    return Split(choices=choices, missing=missing, official=official, notes=notes)


def _by_tokens(store: Store, entries: Sequence[LogEntry], rule: Filter, tokens: frozenset[str], seed: int) -> Split:
    holders = locate(store, entries, tokens)
    if not holders:
        raise IcdpError(f"none of its {len(tokens):,} scenario_tokens is in the {len(entries):,} logs that it allows")
    choices = _filtered(store, list(set(holders.values())), rule, seed)
    missing, notes = sorted(tokens - holders.keys()), []
    if missing:
        notes.append(f"{len(missing):,} of the {len(tokens):,} listed scenarios are in logs that were not found")
    if removed := len(holders) - len(choices):
        notes.append(f"the filter's other settings remove {removed:,} of the listed scenarios")
    return Split(choices=choices, listed=len(tokens), missing=missing, official=_official_list(choices), notes=notes)


def _filtered(store: Store, logs: Sequence[str], rule: Filter, seed: int) -> list[Choice]:
    if choices := apply_filter(store, logs, rule, seed):
        return choices
    raise IcdpError(
        f"none of {len(logs):,} logs has a frame that passes scenario_types, scenario_tokens and "
        "remove_invalid_goals, outside its first two and last two scenes"
    )


def _of_official_role(entries: Sequence[LogEntry], role: str) -> list[LogEntry]:
    drives = {name for name, drive in nuplan_drives().items() if drive.role == role}
    return [entry for entry in entries if entry.drive in drives]


def _missing_logs(
    entries: Sequence[LogEntry], role: str | None, named: frozenset[str] | None
) -> tuple[list[str], list[str]]:
    """The named logs that are absent, or the official drives that lack logs; and a note if there are any."""
    if role is None:
        missing, wanted = sorted((named or frozenset()) - {entry.name for entry in entries}), len(named or ())
    else:
        present = Counter(entry.drive for entry in entries)
        drives = {name: drive.logs for name, drive in nuplan_drives().items() if drive.role == role}
        missing, wanted = [name for name, logs in drives.items() if present[name] != logs], sum(drives.values())
    note = f"the store has {len(entries):,} of the {wanted:,} logs that the filter draws from"
    return missing, [note] if missing else []
