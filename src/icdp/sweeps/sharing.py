"""Sharing out jobs among processes. The operating system holds the locks, so a killed process leaves none behind."""

import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from time import sleep

from filelock import FileLock, Timeout

from icdp.errors import IcdpError, Stopped
from icdp.evaluation.result import Result
from icdp.files import make_folder, write_atomically
from icdp.progress import say, warn
from icdp.sweeps.jobs import SCORE, Job
from icdp.sweeps.stages import RUN

DONE, INCOMPLETE, RUNNING, FAILED, WAITING, READY = "done", "incomplete", "running", "failed", "waiting", "ready"
RECORDS = ".jobs"  # a folder of locks, causes of failure and hashes of code
PAUSE_S = 1.0  # between looks at the jobs that others hold


def work_through(wanted: Sequence[Job], do: Callable[[Job], None]) -> None:
    """Return once each job is done, by any process, or has failed here, or needs one that has."""
    failed, announced = set[Job](), False
    while left := _left(wanted, failed):
        # A run is scored before the next is trained, so that a sweep which is cut short has results to show.
        ready = sorted((job for job in left if job.needs not in left), key=lambda job: job.kind == RUN)
        if any(_attempt(job, do, failed) for job in ready):
            announced = False
            continue
        if not announced:
            say(f"waiting for another process, which is at: {'; '.join(job.title for job in ready)}")
        announced = True
        sleep(PAUSE_S)


def state_of(job: Job) -> tuple[str, str]:
    """A word, and the cause if something is amiss."""
    if job.done:
        whole = job.kind != SCORE or Result(job.folder).complete
        return (DONE, "") if whole else (INCOMPLETE, f"scenarios failed or are missing; see {job.folder}")
    if _beside_lock(job, "lock").exists():
        with _holding(job) as held:
            if not held:
                return RUNNING, ""
    if (note := _beside_lock(job, "failed")).exists():
        return FAILED, note.read_text(encoding="utf-8")
    return WAITING if job.needs and not job.needs.done else READY, ""


def note_code(code: Mapping[str, str], out: Path, *, record: bool) -> None:
    """Say why finished work is about to be done again. `code` has a hash for runs and one for scores."""
    for kind, digest in code.items():
        mark = out / RECORDS / f"{kind}-{digest}.code"
        if not mark.exists() and any(mark.parent.glob(f"{kind}-*.code")):
            warn(f"the code that decides a {kind} has changed since {out} was last used, so every {kind} starts afresh")
        if record:
            make_folder(mark.parent)
            mark.touch()


def _left(wanted: Sequence[Job], failed: set[Job]) -> dict[Job, None]:
    """In order, each after what it needs. A stage that no unfinished job needs is not among them."""
    left: dict[Job, None] = {}
    for job in wanted:
        if failed.isdisjoint(chain := list(_unfinished(job))):
            left |= dict.fromkeys(chain)
    return left


def _unfinished(job: Job | None) -> Iterator[Job]:
    if job and not job.done:
        yield from _unfinished(job.needs)
        yield job


def _attempt(job: Job, do: Callable[[Job], None], failed: set[Job]) -> bool:
    """False if another process holds the job."""
    with _holding(job) as held:
        if held and not job.done:
            _beside_lock(job, "failed").unlink(missing_ok=True)
            try:
                do(job)
                if not job.done:
                    raise IcdpError(f"{job.folder} lacks {job.last_file}; move that folder away, and it is made afresh")
            except Stopped:
                raise
            except Exception as error:
                cause = str(error) if isinstance(error, IcdpError | OSError) else traceback.format_exc()
                failed.add(job)
                warn(f"{job.title} failed: {cause}")
                write_atomically(_beside_lock(job, "failed"), cause)
        return held


@contextmanager
def _holding(job: Job) -> Iterator[bool]:
    lock = FileLock(_beside_lock(job, "lock"))
    try:
        lock.acquire(timeout=0)
    except Timeout:
        yield False
        return
    try:
        yield True
    finally:
        lock.release()


def _beside_lock(job: Job, suffix: str) -> Path:
    return job.out / RECORDS / f"{job.key}.{suffix}"
