"""Converting logs into a store."""

import fnmatch
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from icdp.errors import IcdpError, unknown
from icdp.files import read_manifest
from icdp.progress import progress, warn
from icdp.sources.discovery import discover, with_any_vehicle
from icdp.sources.intake import Intake, Outcome
from icdp.sources.job import LogJob
from icdp.sources.own.memory import as_folder, named_as_given
from icdp.sources.role_list import chosen_roles, read_role_list
from icdp.sources.summary import nothing_stored, summarise
from icdp.store.index import Index
from icdp.store.reader import MANIFEST, VERSION
from icdp.store.roles import assign_roles
from icdp.store.writer import writing
from icdp.workers import core_count, worker_pool


def ingest(
    paths: str | Path | Sequence[str | Path] | Mapping[str, Any],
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

    Own logs may be tables in memory: `{"a-drive": {"tracks": table}, "lanes": table}`.
    A log that cannot be read is named in the result's `failed`, and the rest are kept. If none can be, this raises.
    """
    store, patterns = Path(out).expanduser(), [remove] if isinstance(remove, str) else remove
    listed = read_role_list(roles) if roles else []
    with ExitStack() as stack:
        outcome, tables = Outcome(store=store), None
        if isinstance(paths, Mapping):
            paths = tables = stack.enter_context(as_folder(paths, store, outcome.failed))
        with progress("finding logs"):
            jobs, unreadable = discover(_roots(paths, needed=not patterns), _absolute(maps) if maps else None)
        jobs = list(with_any_vehicle(jobs)) if any_vehicle else jobs
        outcome.failed |= {str(item.file): item.cause for item in unreadable}
        if patterns:
            read_manifest(store / MANIFEST, "store", VERSION)
        elif not jobs:
            raise nothing_stored(outcome)

        count = min(core_count() if workers is None else workers, max(len(jobs), 1))
        pool, writer = stack.enter_context(worker_pool(count, scheduler)), stack.enter_context(writing(store))
        assigned = _settle_roles(writer.index, listed, jobs)
        if patterns:
            outcome.removed = _matching(writer.index, patterns)
            writer.remove(outcome.removed)
        Intake(writer=writer, pool=pool, outcome=outcome, roles=assigned, replace=replace, thin=thin).run(jobs)
        if tables:
            outcome.failed = {name: named_as_given(cause, tables) for name, cause in outcome.failed.items()}
        found = {str(path) for job in jobs for path in (*job.files, *job.files[0].parents)}
        writer.skip(outcome.failed, mended=found)
    if outcome.failed and not (outcome.added or outcome.replaced or outcome.unchanged or outcome.removed):
        raise nothing_stored(outcome)
    summarise(writer.index, outcome)
    return outcome


def _settle_roles(index: Index, listed: Sequence[tuple[str, str]], jobs: Sequence[LogJob]) -> dict[str, str]:
    chosen = chosen_roles(listed, jobs, index)
    roles = assign_roles({job.drive: job.role for job in jobs}, chosen, index.roles)
    # Kept from the start, so that a stopped ingest honours them even if it is resumed without the list.
    index.roles |= {drive: role for drive, role in roles.items() if drive in chosen}
    return roles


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
    logs_of = defaultdict(set, {name: {name} for name in index.not_reached()})
    for entry in index.logs.values():
        for name in (entry.name, entry.drive):
            logs_of[name].add(entry.name)
    logs: set[str] = set()
    for pattern in patterns:
        names = [pattern] if pattern in logs_of else fnmatch.filter(logs_of, pattern)
        if not names and index.finished:
            raise unknown("log or drive", pattern, logs_of)
        if not names:  # a removal unlists its logs first, and may be stopped while it frees their space
            warn(f"nothing in the store matches {pattern!r}; the ingest that was stopped may have removed it")
        logs.update(*(logs_of[name] for name in names))
    return sorted(logs)
