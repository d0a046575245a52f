"""One pool of threads for all of fastperc. Kernels are serial and free of the GIL; this is what runs them at once."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import Lock
from typing import Any, TypeVar

import joblib
import numba

Result = TypeVar("Result")


@cache
def _n_cores() -> int:
    """joblib knows CPU affinity and container quotas. Its worker processes lower `NUMBA_NUM_THREADS`."""
    return min(joblib.cpu_count(), numba.config.NUMBA_NUM_THREADS)


@cache
def pool() -> ThreadPoolExecutor:
    """The helpers of the calling thread, which always works too."""
    return ThreadPoolExecutor(max(1, _n_cores() - 1), thread_name_prefix="fastperc")


if hasattr(os, "register_at_fork"):  # threads do not survive a fork; Windows has none
    os.register_at_fork(after_in_child=pool.cache_clear)


def n_threads(n_jobs: int | None) -> int:
    """scikit-learn's `n_jobs`, capped at the cores this process may use."""
    if n_jobs is None or n_jobs == 1:
        return 1
    return min(n_jobs, _n_cores()) if n_jobs > 0 else max(1, _n_cores() + 1 + n_jobs)


def run_tasks(task: Callable[[int], Result], n_tasks: int, n_jobs: int | None) -> list[Result]:
    """`[task(0), task(1), ...]`, across threads. Tasks may call this in turn."""
    if n_tasks == 1:
        return [task(0)]
    results: list[Any] = [None] * n_tasks
    waiting = iter(range(n_tasks))

    def work() -> None:
        try:
            for number in waiting:
                results[number] = task(number)
        finally:
            for _ in waiting:  # after a failure or Ctrl-C, nobody starts another task
                pass

    helpers = [pool().submit(work) for _ in range(min(n_threads(n_jobs), n_tasks) - 1)]
    work()
    for helper in helpers:
        # A helper that has not started is stuck behind other work, perhaps our caller's: never wait for it.
        if not helper.cancel():
            helper.result()
    return results


def add(left: Any, right: Any) -> Any:
    """The sum of two numbers, two arrays or two tuples of these. An array on the left is reused."""
    if isinstance(left, tuple):
        return tuple(map(add, left, right))
    left += right
    return left


def sum_tasks(task: Callable[[int], Result], n_tasks: int, n_jobs: int | None) -> Result:
    """`task(0) + task(1) + ...`, across threads but in that order, holding few results at a time."""
    finished: dict[int, Result] = {}
    total: Any = None
    n_added, lock = 0, Lock()

    def run_and_add(number: int) -> None:
        nonlocal total, n_added
        finished[number] = task(number)
        with lock:
            while n_added in finished:
                result = finished.pop(n_added)
                total = add(total, result) if n_added else result
                n_added += 1

    run_tasks(run_and_add, n_tasks, n_jobs)
    return total
