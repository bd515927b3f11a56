"""Converting logs into a store."""

import difflib
import fnmatch
import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from icdp.errors import IcdpError, unknown
from icdp.files import read_manifest
from icdp.progress import progress, say, warn
from icdp.scene.kernels import core_count
from icdp.sources.discovery import discover
from icdp.sources.intake import Intake, Outcome
from icdp.sources.job import LogJob
from icdp.sources.role_list import chosen_roles
from icdp.store.index import Index
from icdp.store.reader import MANIFEST, VERSION
from icdp.store.roles import ROLES, assign_roles
from icdp.store.writer import writing
from icdp.workers import worker_pool

LEAST_ON_ROAD = 0.9
MOST_LINES = 12  # of one kind in the summary


def ingest(
    paths: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    maps: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    roles: str | Path | Mapping[str, str] | None = None,
    thin: bool = False,
    any_vehicle: bool = False,
    replace: bool = False,
    remove: str | Sequence[str] = (),
) -> Outcome:
    """Add the logs under `paths`, by default NUPLAN_DATA_ROOT, to the store `out`. The options are `icdp ingest`'s.

    A log that cannot be read is named in the result's `failed`, and the rest are kept. If none can be, this raises.
    """
    store, outcome = Path(out).expanduser(), Outcome()
    patterns = [remove] if isinstance(remove, str) else remove
    with progress("finding logs"):
        jobs, unreadable = discover(_roots(paths, needed=not patterns), _absolute(maps) if maps else None)
    outcome.failed = {str(item.file): item.cause for item in unreadable}
    if patterns:
        read_manifest(store / MANIFEST, "store", VERSION)
    elif not jobs:
        raise _nothing_ingested(outcome)
    chosen = chosen_roles(roles, jobs) if roles else {}

    count = min(core_count() if workers is None else workers, max(len(jobs), 1))
    with worker_pool(count, scheduler) as pool, writing(store) as writer:
        assigned = assign_roles({job.drive: job.role for job in jobs}, chosen, writer.index.roles)
        if patterns:
            outcome.removed = _matching(writer.index, patterns)
            writer.remove(outcome.removed)
        options = {"replace": replace, "thin": thin, "any_vehicle": any_vehicle}
        Intake(writer=writer, pool=pool, outcome=outcome, roles=assigned, **options).run(jobs)  # type: ignore[arg-type]
        _record_skipped(writer.index, outcome, jobs)
    if not (outcome.added or outcome.replaced or outcome.unchanged or outcome.removed):
        raise _nothing_ingested(outcome)
    _summarise(store, writer.index, outcome)
    return outcome


def _absolute(path: str | Path) -> Path:
    # Not resolved: a link's own name and folder are the ones that the user chose.
    return Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100


def _roots(paths: str | Path | Sequence[str | Path], needed: bool) -> list[Path]:
    roots = [paths] if isinstance(paths, str | Path) else list(paths)
    if needed and not roots:
        if not os.environ.get("NUPLAN_DATA_ROOT"):
            raise IcdpError("give the files or folders to ingest, or set NUPLAN_DATA_ROOT")
        roots = [os.environ["NUPLAN_DATA_ROOT"]]
    return [_absolute(root) for root in roots]


def _matching(index: Index, patterns: Sequence[str]) -> list[str]:
    logs_of = defaultdict(set)
    for entry in index.logs.values():
        for name in (entry.name, entry.drive):
            logs_of[name].add(entry.name)
    logs = set()
    for pattern in patterns:
        names = [pattern] if pattern in logs_of else fnmatch.filter(logs_of, pattern)
        if not names:
            raise unknown("log or drive", pattern, difflib.get_close_matches(pattern, logs_of, cutoff=0))
        logs.update(*(logs_of[name] for name in names))
    return sorted(logs)


def _record_skipped(index: Index, outcome: Outcome, jobs: Sequence[LogJob]) -> None:
    found = {str(path) for job in jobs for file in job.files for path in (file, file.parent)}
    causes = {name: cause for name, cause in index.skipped.items() if name not in found} | outcome.failed
    index.skipped = {name: cause for name, cause in causes.items() if name not in index.logs}


def _failures(outcome: Outcome) -> list[str]:
    """A line for each cause, so that a missing map takes one and not a thousand."""
    names_of = defaultdict(list)
    for name, cause in outcome.failed.items():
        names_of[cause].append(name)
    lines = []
    for cause, (name, *others) in names_of.items():
        subject = f"{name} and {len(others):,} more" if others else name
        lines.append(cause if subject in cause else f"{subject}: {cause}")
    return lines


def _nothing_ingested(outcome: Outcome) -> IcdpError:
    lines = _failures(outcome)
    return IcdpError("\n".join(["nothing was ingested:"] * (len(lines) > 1) + lines))


def _summarise(store: Path, index: Index, outcome: Outcome) -> None:
    for line in _failures(outcome):
        warn(f"left out {line}")
    counts = {what: len(names) for what, names in vars(outcome).items() if names}
    say(f"{store}: " + ", ".join(f"{count:,} {what}" for what, count in counts.items()))
    _describe_roles(index)
    _describe_maps(index)


def _describe_roles(index: Index) -> None:
    empty = []
    for role in ROLES:
        logs = [entry for entry in index.logs.values() if entry.role == role]
        hours, scenarios = sum(log.seconds for log in logs) / 3600, sum(log.scenarios for log in logs)
        say(f"  {role:<5} {len(logs):>7,} logs {hours:>9,.2f} hours {scenarios:>9,} scenarios")
        empty += [role] * (not logs)
    if empty:
        warn(
            f"the store has no {' or '.join(empty)} drive. Ingest more drives, or choose their roles with --roles in a "
            "new store (official roles cannot be changed). `icdp eval --split all` scores whatever there is."
        )


def _describe_maps(index: Index) -> None:
    positions, on_road = Counter[str](), Counter[str]()
    for log in index.logs.values():
        positions[log.map_name] += log.positions
        on_road[log.map_name] += log.on_road
    shares = sorted((on_road[name] / count, name) for name, count in positions.items() if count)
    for share, name in shares[:MOST_LINES]:
        map = index.maps[name]
        checks = f", {sum(map.checks.values())} of {len(map.checks)} format checks passed" if map.checks else ""
        say(f"  {name}: {share:.1%} of ego positions on the road, {map.speed_limits:.0%} of lanes with a limit{checks}")
    if len(shares) > MOST_LINES:
        say(f"  and {len(shares) - MOST_LINES:,} more maps, with at least {shares[MOST_LINES][0]:.1%} on the road")
    if poor := [name for share, name in shares if share < LEAST_ON_ROAD]:
        maps = ", ".join(poor[:3]) + f" and {len(poor) - 3:,} more" * (len(poor) > 3)
        warn(f"the ego is often off the road on {maps}; check that the maps belong to these logs")
    for map in index.maps.values():
        for check in (check for check, holds in map.checks.items() if not holds):
            warn(f"{map.name} fails the check that {check}, so scores on it may differ from the devkit's")
