"""One pool of threads for all of fastperc. Kernels are serial and free of the GIL; this is what runs them at once."""

import os
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from threading import Event, Lock, local
from typing import Any, TypeVar

import joblib
import numba
from joblib.parallel import LokyBackend, get_active_backend

Result = TypeVar("Result")
_helping = local()
_submitting = cache(Lock)  # another thread may replace joblib's pool of processes just before this one uses it


class Abandoned(Exception):
    """The call that a helper works for has failed or was interrupted."""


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
    os.register_at_fork(after_in_child=_submitting.cache_clear)


def n_threads(n_jobs: int | None) -> int:
    """scikit-learn's `n_jobs`, capped at the cores this process may use."""
    if n_jobs is None:
        n_jobs = get_active_backend()[1] or 1  # what `joblib.parallel_config` was told
    if n_jobs == 1:
        return 1
    return min(n_jobs, _n_cores()) if n_jobs > 0 else max(1, _n_cores() + 1 + n_jobs)


def run_tasks(task: Callable[[int], Result], n_tasks: int, n_jobs: int | None) -> list[Result]:
    """`[task(0), task(1), ...]`, across threads. Tasks may call this in turn."""
    if n_tasks == 1:
        return [task(0)]
    results: list[Any] = [None] * n_tasks
    waiting, failed, lock = iter(range(n_tasks)), Event(), Lock()

    def work() -> None:
        while not failed.is_set():
            with lock:  # without the GIL, two threads could else draw one number
                number = next(waiting, None)
            if number is None:
                return
            results[number] = task(number)

    def help_out() -> None:
        _helping.failed = failed
        try:
            work()
        except Abandoned:  # whoever set `failed` reports why
            pass
        except BaseException:
            failed.set()
            raise

    helpers = []
    try:
        with suppress(RuntimeError):  # the pool closes when the main thread ends, and other threads go on alone
            for _ in range(min(n_threads(n_jobs), n_tasks) - 1):
                helpers.append(pool().submit(help_out))
        work()
        for helper in helpers:
            # A helper that has not started is stuck behind other work, perhaps our caller's: never wait for it.
            if not helper.cancel():
                helper.result()
    except BaseException:
        failed.set()
        raise
    return results


def stop_if_abandoned() -> None:
    """Long tasks call this now and then. Ctrl-C reaches the main thread only, and this is how helpers learn of it."""
    if hasattr(_helping, "failed") and _helping.failed.is_set():
        raise Abandoned


def interruptibly(function: Callable[..., Result], *args: Any, n_operations: float) -> Result:
    """Call a dense solver. These ignore Ctrl-C, so one that would take over half a second runs in another process."""
    if n_operations < 4e9:
        return function(*args)
    # A backend of our own, since the caller's configuration or a loop around us may have chosen threads.
    backend = LokyBackend(nesting_level=0)
    in_a_process = joblib.Parallel(2, backend, return_as="generator", max_nbytes=None, require=None, verbose=0)
    try:
        with _submitting():
            results = in_a_process([joblib.delayed(function)(*args)])
        (result,) = results
        return result
    except BrokenExecutor as error:  # a RuntimeError, which is also how solvers say that they did not converge
        raise ChildProcessError("The process that ran a dense solver was killed, perhaps for its memory.") from error


def add(left: Any, right: Any) -> Any:
    """The sum of two numbers, two arrays or two tuples of these. An array on the left is reused."""
    if isinstance(left, tuple):
        return tuple(map(add, left, right))
    left += right
    return left


def run_team(work: Callable[[tuple[Any, float]], None], counters: Any, n_members: int, n_jobs: int | None) -> None:
    """Give each member the shared `counters` and its own place in the team: see `kernels/runtime/teamwork.py`."""
    run_tasks(lambda member: work((counters, member / n_members)), n_members, n_jobs)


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
