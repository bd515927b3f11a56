"""Running jobs in this process, in several, or on a Dask cluster, with the same results in the same order."""

import atexit
import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.context import SpawnContext, SpawnProcess
from types import ModuleType
from typing import TypeVar

from icdp.errors import IcdpError, missing_extra

T = TypeVar("T")
R = TypeVar("R")

JOBS_AHEAD = 3  # for each worker: enough to stay busy behind a slow job, while few results wait in memory
CONNECT_TIMEOUT_S = 10

_sharers = 1  # the processes among which the cores are divided


def core_count() -> int:
    """The cores that this process may use, which under SLURM is fewer than the machine has. A worker has its share."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(allowed // _sharers, 1)


def collect_less_garbage() -> None:
    """For a process of our own. Searching PyTorch's and Numba's objects for cycles takes seconds, most at the exit."""
    gc.set_threshold(gc.get_threshold()[0], 10, 100)
    atexit.register(gc.freeze)


@dataclass(frozen=True)
class Pool:
    executor: Executor | None  # None for this process alone
    size: Callable[[], int]  # a cluster may grow and shrink

    def map(self, function: Callable[[T], R], jobs: Iterable[T]) -> Iterator[R]:
        """The results in the jobs' order. Jobs are drawn only as results are taken, so memory is bounded.

        The function must be importable, and the jobs must pickle. An exception in a job is raised here.
        """
        if self.executor is None:
            yield from map(function, jobs)
            return
        waiting: deque[Future[R]] = deque()
        try:
            for job in jobs:
                waiting.append(self.executor.submit(function, job))
                while len(waiting) >= JOBS_AHEAD * self.size():
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        except BrokenProcessPool as error:
            raise IcdpError(
                "a worker process died. If it lacked memory, run the command again with fewer --workers; "
                "if native code crashed, PYTHONFAULTHANDLER=1 shows where"
            ) from error


@contextmanager
def worker_pool(workers: int, scheduler: str | None = None) -> Iterator[Pool]:
    """The Dask cluster at the address `scheduler`, else `workers` processes. One worker is this process."""
    if workers < 1:
        raise IcdpError(f"workers is {workers}; give 1 or more")
    if scheduler is not None:
        with _cluster(scheduler) as pool:
            yield pool
    elif workers == 1:
        yield Pool(None, lambda: 1)
    else:
        try:
            executor = ProcessPoolExecutor(workers, _Context(), _start_worker, (workers,))
        except OSError as error:
            raise IcdpError(f"cannot start worker processes ({error.strerror}); try --workers 1") from error
        try:
            yield Pool(executor, lambda: workers)
        finally:
            executor.shutdown(cancel_futures=True)


@contextmanager
def _cluster(address: str) -> Iterator[Pool]:
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise missing_extra("--scheduler", "dask", "distributed") from error
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise IcdpError(f"no Dask scheduler answers at {address}: {error}") from error
    with client:
        try:
            yield Pool(client.get_executor(pure=False), lambda: max(sum(client.nthreads().values()), 1))
        except KilledWorker as error:
            raise IcdpError("one job ended several Dask workers in turn; give each more memory") from error


class _Process(SpawnProcess):
    def start(self) -> None:
        # A spawned process runs its parent's main script again, unless it finds none.
        main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            super().start()
        finally:
            sys.modules["__main__"] = main


class _Context(SpawnContext):
    Process = _Process


def _start_worker(workers: int) -> None:
    """Keep to a share of the cores, leave Ctrl-C to the parent, and end when it does, even if it is killed."""
    global _sharers

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    _sharers = workers
    given = os.environ.get("OMP_NUM_THREADS", "")  # which PyTorch and NumPy read as they load
    os.environ["OMP_NUM_THREADS"] = str(min(int(given), core_count()) if given.isdecimal() else core_count())
    collect_less_garbage()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
