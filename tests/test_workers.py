import operator
import os
from functools import partial
from itertools import count, islice

import pytest

from icdp import IcdpError
from icdp.workers import JOBS_AHEAD, core_count, worker_pool


@pytest.mark.parametrize("workers", [1, 2])
def test_results_keep_their_order_and_jobs_are_drawn_only_as_needed(workers):
    jobs = count()
    with worker_pool(workers) as pool:
        assert list(islice(pool.map(str, jobs), 20)) == [str(number) for number in range(20)]
    assert next(jobs) <= 20 + JOBS_AHEAD * workers


def test_a_worker_that_dies_is_an_error_and_not_a_hang():
    with pytest.raises(IcdpError, match="a worker process died"), worker_pool(2) as pool:
        list(pool.map(os._exit, [1]))


def test_no_workers_is_refused():
    with pytest.raises(IcdpError, match="give 1 or more"), worker_pool(0):
        pass


@pytest.mark.skipif(core_count() < 2, reason="one core cannot be divided")
def test_workers_divide_the_cores_between_them(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "64")
    with worker_pool(2) as pool:
        share, threads = pool.map(operator.call, [core_count, partial(os.getenv, "OMP_NUM_THREADS")])
    assert share == int(threads) == core_count() // 2
