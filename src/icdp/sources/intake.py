"""Bringing logs into a store: what is new is added, what is known is kept, and what has changed waits for consent."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from icdp.progress import progress
from icdp.sources.conversion import LogTask, convert_log, convert_map, stamp_of
from icdp.sources.job import LogJob, MapJob
from icdp.store.index import Entry, LogEntry, MapEntry
from icdp.store.reader import mapped_record, require_intact
from icdp.store.writer import Record, Writer
from icdp.workers import Pool

MapKey = tuple[str, tuple[Path, ...]]


@dataclass(kw_only=True)
class Outcome:
    """Names of logs, by what happened to them. As a path it is the store, so it can be handed to other commands."""

    store: Path
    added: list[str] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)  # the cause, by log, or by path where no log was found

    def __fspath__(self) -> str:
        return str(self.store)


@dataclass(kw_only=True)
class Intake:
    writer: Writer
    pool: Pool
    outcome: Outcome
    roles: Mapping[str, str]  # by drive
    replace: bool
    thin: bool
    # A log names lanes by their rows in its map, so a new map and all its logs must be listed at one moment.
    _waiting: dict[str, list[Entry]] = field(default_factory=dict)

    def run(self, jobs: Sequence[LogJob]) -> None:
        self.writer.expect(job.name for job in jobs)
        maps = self._add_maps(jobs)
        self.writer.commit()
        tasks = []
        for job in jobs:
            if isinstance(map := maps[_key(job.map)], str):
                self.outcome.failed[job.name] = map
            else:
                tasks.append(self._task(job, map))
        self._add_logs(tasks)
        self._swap_maps()

    def _task(self, job: LogJob, map: Entry) -> LogTask:
        role = self.roles[job.drive]
        return LogTask(
            name=job.name,
            files=job.files,
            read=job.read,
            options=job.options,
            role=role,
            store=self.writer.folder.absolute(),
            map=map,
            thin=self.thin and role == "train",
        )

    def _add_maps(self, jobs: Sequence[LogJob]) -> dict[MapKey, Entry | str]:
        """Each map's place in the store, or the reason that it has none."""
        wanted, stored = {_key(job.map): job.map for job in jobs}, self.writer.index.maps
        users, given = self._logs_by_map(), {job.name for job in jobs}
        maps: dict[MapKey, Entry | str] = {}
        settled: dict[str, Entry] = {}
        for key, job in wanted.items():
            reshaped = job.shaped_by_logs and self._may_change(users[job.name], given)
            if job.name in stored and stored[job.name].stamp == stamp_of(job.files) and not reshaped:
                maps[key] = settled[job.name] = stored[job.name]
        unread = [job for key, job in wanted.items() if key not in maps]
        with progress("maps", len(unread), unit="maps") as bar:
            for job, record in zip(unread, self.pool.map(convert_map, unread), strict=True):
                if isinstance(record, str):
                    result: Entry | str = record
                elif job.name in settled:
                    same = settled[job.name].digest == record.entry.digest
                    result = settled[job.name] if same else _namesake(job, "map")
                else:
                    result = self._add_map(job, record, users[job.name], given)
                maps[_key(job)] = result
                if not isinstance(result, str):
                    settled[job.name] = result
                bar.advance()
        return maps

    def _may_change(self, users: set[str], given: set[str]) -> bool:
        """Whether a stored map with these logs on it can give way to another."""
        return not users or (self.replace and users <= given)

    def _add_map(self, job: MapJob, record: Record, users: set[str], given: set[str]) -> Entry | str:
        stored = self.writer.index.maps.get(job.name)
        if stored and stored.digest == record.entry.digest:
            return stored
        if not stored or not users:
            return self.writer.add(record)
        if self._may_change(users, given):
            self._waiting[job.name] = [self.writer.place(record)]
            return self._waiting[job.name][0]
        assert isinstance(record.entry, MapEntry)
        if job.shaped_by_logs and stored.source_digest == record.entry.source_digest:
            return stored  # the same file, as other drives shaped it
        if self.replace:
            return _still_needed(job.name, users - given)
        return f"{job.files[0]} differs from the map {job.name} in the store; add --replace to take it"

    def _add_logs(self, tasks: Sequence[LogTask]) -> None:
        settled: dict[str, Entry] = {}
        unread = []
        for task in tasks:
            stored = self.writer.index.logs.get(task.name)
            same_sources = stored and (stored.stamp, stored.map_name) == (task.stamp, task.map.name)
            if stored and same_sources and task.map.name not in self._waiting:
                settled[stored.name] = stored
            else:
                unread.append(task)
        self.outcome.unchanged += settled
        for map in {task.map.digest: task.map for task in unread}.values():
            require_intact(self.writer.folder, map, mapped_record(self.writer.folder, map))
        originals = {entry.fingerprint: entry for entry in self.writer.index.logs.values()}
        with progress("logs", len(tasks), unit="logs", done=len(tasks) - len(unread)) as bar:
            for task, record in zip(unread, self.pool.map(convert_log, unread), strict=True):
                name = task.name
                if isinstance(record, str):
                    self.outcome.failed[name] = record
                elif leak := _copy_in_another_role(record.entry, originals):
                    self.outcome.failed[name] = leak
                elif name not in settled:
                    settled[name] = record.entry
                    self._add_log(task, record)
                elif settled[name].digest != record.entry.digest:
                    self.outcome.failed[name] = _namesake(task, "log")
                bar.advance()

    def _add_log(self, task: LogTask, record: Record) -> None:
        name, stored = record.entry.name, self.writer.index.logs.get(record.entry.name)
        changed = stored is not None and stored.digest != record.entry.digest
        if stored and changed and not self.replace:
            self.outcome.failed[name] = _difference(task, stored, record.entry)
        elif task.map.name in self._waiting:
            self._waiting[task.map.name].append(self.writer.place(record))
        elif stored and not changed:
            self.outcome.unchanged.append(name)
        else:
            self.writer.add(record)
            (self.outcome.replaced if stored else self.outcome.added).append(name)

    def _swap_maps(self) -> None:
        users, ready = self._logs_by_map(), []
        for map, *logs in self._waiting.values():
            names = [log.name for log in logs]
            if absent := users[map.name].difference(names):
                self.outcome.failed |= dict.fromkeys(names, _still_needed(map.name, absent))
                continue
            ready += [map, *logs]
            for name in names:
                (self.outcome.replaced if name in self.writer.index.logs else self.outcome.added).append(name)
        if ready:
            self.writer.add_together(ready)

    def _logs_by_map(self) -> dict[str, set[str]]:
        users = defaultdict(set)
        for entry in self.writer.index.logs.values():
            users[entry.map_name].add(entry.name)
        return users


def _key(job: MapJob) -> MapKey:
    return job.name, job.files


def _namesake(job: MapJob | LogTask, what: str) -> str:
    return f"{job.files[0]} and another, different {what} are both named {job.name}; rename one, or leave one out"


def _copy_in_another_role(new: Entry, originals: dict[str, LogEntry]) -> str:
    """A role goes by name, so a renamed copy could bring a training drive into the tests. This notes each original."""
    assert isinstance(new, LogEntry)
    first = originals.setdefault(new.fingerprint, new)
    if not new.fingerprint or first.role == new.role:
        return ""
    return (
        f"it is the same recording as {first.name}, which is {first.role}, and would be {new.role}; "
        "leave it out, or take the other out with --remove"
    )


def _still_needed(map_name: str, logs: set[str]) -> str:
    return (
        f"the map {map_name} cannot be replaced, as {len(logs):,} stored logs such as {min(logs)} need the old one; "
        "give readable files for those too, or --remove them"
    )


def _difference(task: LogTask, stored: LogEntry, new: Entry) -> str:
    assert isinstance(new, LogEntry)
    if stored.options != new.options:
        before, now = stored.options or "no option", new.options or "no option"
        return f"it was stored with {before}, and this ingest has {now}; give the same options, or add --replace"
    if stored.map_name != new.map_name:
        return f"it is in the store on the map {stored.map_name}, not {new.map_name}; add --replace to move it"
    return f"{task.files[0]} differs from the log of that name in the store; add --replace to take it"
