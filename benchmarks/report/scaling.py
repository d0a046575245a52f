"""A new process, more threads, more rows than memory, more workers."""

import math
import resource
import sys
import tempfile
import tracemalloc
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import joblib
import numpy as np

import fastperc
from benchmarks import workloads
from benchmarks.measuring import timed, warm_race
from benchmarks.report.network import fixed_epochs
from benchmarks.report.tables import Table, duration, times
from benchmarks.scoreboard.rows import THREADED
from benchmarks.startup import ESTIMATORS, train_in_new_process
from fastperc.runtime.threads import run_tasks

UNPATCHED = "fastperc.runtime.threads", "n_threads"  # so that tasks stay on one thread while their time is taken


def startup():
    table = Table(
        "Start-up",
        "A whole new process that trains on wine and predicts it. Here a ratio is how many times *longer* it takes "
        "than one with scikit-learn's `Perceptron`. A cold cache compiles, once for each installation. "
        "Each is the best of three turns.",
        ["estimator", "cold", "ratio", "warm", "ratio"],
    )

    def cold(name):
        with tempfile.TemporaryDirectory() as empty:
            train_in_new_process("fastperc", name, empty)

    def add(name, cache):
        calls = (
            lambda: train_in_new_process("sklearn.linear_model", "Perceptron", cache),
            lambda: cold(name),
            lambda: train_in_new_process("fastperc", name, cache),
        )
        peer, *ours = np.min([[timed(call)[0] for call in calls] for _ in range(3)], axis=0)
        table.add(f"`{name}`", *(cell for taken in ours for cell in (duration(taken), f"{taken / peer:.2f}")))

    for name in ESTIMATORS:
        with tempfile.TemporaryDirectory() as cache:
            add(name, cache)
    return table


def _share_left(call, n_cores):
    """The share of a call on one thread that would be left if its tasks were spread, at no cost, over these cores.

    Also the share that lies outside any shared tasks.
    """
    saved, shared, cores = [0.0], [0.0], [n_cores]  # a stack, since tasks have tasks of their own

    def watched(task, n_tasks, n_jobs):
        if n_tasks == 1:
            return [task(0)]
        saved.append(0.0)
        cores.append(max(1, cores[-1] // n_tasks))
        seconds, results = timed(lambda: run_tasks(task, n_tasks, 1))
        left = seconds - saved.pop()
        cores.pop()
        saved[-1] += seconds - left * math.ceil(n_tasks / cores[-1]) / n_tasks
        shared[0] += seconds * (len(cores) == 1)
        return results

    with ExitStack() as patches:
        for name, module in list(sys.modules.items()):
            for function, stand_in in ("run_tasks", watched), ("n_threads", lambda _: n_cores):
                if name.startswith("fastperc.") and function in vars(module) and (name, function) != UNPATCHED:
                    patches.enter_context(patch.object(module, function, stand_in))
        seconds, _ = timed(call)
    return 1 - saved[0] / seconds, 1 - shared[0] / seconds


def _read(X, n_threads):
    parts = np.array_split(X, n_threads)
    return lambda: run_tasks(lambda number: np.dot(parts[number], X[0]), n_threads, n_threads)


def threads():
    counts = [2**power for power in range(joblib.cpu_count().bit_length())]
    table = Table(
        "Threads",
        "Speed-up of the whole call over one thread. The result is the same to the last bit. The serial share is the "
        "time outside the shared tasks, over that on one thread: no count of cores gains more than its inverse. The "
        "bound is not measured on 16 cores. It spreads the measured tasks over them, and ignores memory and Python's "
        "lock. The first row shows what this machine's memory allows a fit that mostly reads.",
        ["call: data", "1 thread", *(f"{count} threads" for count in counts[1:]), "serial share", "bound for 16 cores"],
    )

    def cells(name, calls):
        one, *more = warm_race(*calls, budget=0.7)
        left, serial = min(_share_left(calls[0], 16) for _ in range(3))
        return [name, duration(one), *(f"{one / taken:.2f}x" for taken in more), f"{serial:.0%}", times(1 / left)]

    X, _ = workloads.linear_problem(500_000, 128)
    table.add(*cells("`X @ w`: 500,000 x 128 float32", [_read(X, count) for count in counts])[:-2], "", "")
    for row in THREADED:
        table.add(*cells(row.name, [row.prepare(n_jobs=count) for count in counts]))
    return table


def _traced_fit(model, X, y):
    """The time and the peak allocation. Kernels allocate nothing, so Python's tracing sees it all."""
    model.fit(X[:20_000], y[:20_000])
    tracemalloc.start()
    seconds, _ = timed(lambda: model.fit(X, y))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{duration(seconds)}, {peak / X.nbytes:.1%}"


def _mapped(folder, n_millions, dtype):
    X, y = workloads.linear_problem(1_000_000, 128)
    mapped = np.lib.format.open_memmap(Path(folder, "X.npy"), "w+", dtype, (n_millions * len(X), 128))
    for part in np.split(mapped, n_millions):
        part[:] = X if dtype == "float32" else X * 20 + 128
    mapped.flush()
    return np.load(mapped.filename, mmap_mode="r"), np.tile(y, n_millions)


def memory_maps():
    models = {
        "`Perceptron`, 5 epochs": fastperc.Perceptron(max_iter=5),
        "the same, cyclic": fastperc.Perceptron(max_iter=5, selection="cyclic"),
        "`RpropClassifier`, 3 epochs, early stopping": fastperc.RpropClassifier(
            alpha=1.0, max_iter=3, early_stopping=True
        ),
        "`LeastSquaresClassifier`": fastperc.LeastSquaresClassifier(),
    }
    table = Table(
        "Memory maps",
        "128 columns, all cores, the file in the page cache. Shares are the fit's peak allocation over the file's "
        "size. The largest runs with all memory of the process capped at a quarter of the file (`RLIMIT_DATA`).",
        ["rows", *models],
    )
    for n_millions, dtype in (1, "uint8"), (1, "float32"), (10, "float32"):
        with tempfile.TemporaryDirectory() as folder:
            X, y = _mapped(folder, n_millions, dtype)
            if n_millions == 10:
                resource.setrlimit(resource.RLIMIT_DATA, (X.nbytes // 4, resource.RLIM_INFINITY))
            table.add(f"{len(X):,}, {dtype}", *(_traced_fit(model, X, y) for model in models.values()))
    resource.setrlimit(resource.RLIMIT_DATA, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    return table


def _epoch_time(X, y, hidden, n_epochs):
    """What further epochs add to a fit."""
    short, long = warm_race(fixed_epochs(X, y, hidden, 1), fixed_epochs(X, y, hidden, 1 + n_epochs))
    return (long - short) / n_epochs


def cluster():
    import dask.array as da
    from distributed import Client

    def on_cluster(n_workers, shape, n_partitions, n_epochs):
        X, y = workloads.network_problem(shape)
        with Client(n_workers=n_workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
            lazy = da.from_array(X, (len(X) // n_partitions, -1)).persist()
            return _epoch_time(lazy, y, shape[2:-1], n_epochs)

    large = 160_000, 64, 512, 256, 10
    local = _epoch_time(*workloads.network_problem(large), large[2:-1], 2)
    one, two = (on_cluster(n_workers, large, 4, 2) for n_workers in (1, 2))
    few, many = (on_cluster(2, (1000, 57, 64, 2), n_partitions, n) for n_partitions, n in [(2, 20), (100, 5)])
    table = Table(
        "A Dask cluster",
        "Worker processes of one thread on loopback. A round is an epoch of a 57-64-2 network on next to no rows. An "
        "epoch of T seconds on one worker takes about T / workers + a round.",
        ["", "time", "speed-up"],
    )
    table.add("an epoch of 160,000 x 64-512-256-10, no cluster, one thread", duration(local), "")
    table.add("on one worker", duration(one), "")
    table.add("on two workers", duration(two), f"{one / two:.2f}x")
    table.add("a round with 2 partitions", duration(few), "")
    table.add("a round with 100 partitions", duration(many), "")
    table.add("two workers pay from an epoch of (derived)", duration(2 * few), "")
    for seconds in 1, 10, 100:
        spread = seconds / 100 + many
        table.add(f"**estimate** for 100 workers, an epoch of {seconds} s", duration(spread), times(seconds / spread))
    return table
