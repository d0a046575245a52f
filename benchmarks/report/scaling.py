"""More threads, more rows than memory, more workers."""

import resource
import tempfile
from pathlib import Path

import numpy as np

import fastperc
from benchmarks import fits, workloads
from benchmarks.report.measuring import Table, duration, peak_allocation, race, shape_name, times
from fastperc.runtime.threads import n_threads


def threads():
    counts = [2**power for power in range(n_threads(-1).bit_length())]
    table = Table(
        "Threads",
        "Speed-up of the whole call over one thread. Only shards change the result; their training accuracy follows.",
        ["work", "1 thread", *(f"{count} threads" for count in counts[1:])],
    )

    def add(name, call_for, remark=lambda call: ""):
        calls = [call_for(count) for count in counts]
        one, *more = race(*calls, budget=3)
        cells = [duration(one), *(f"{one / taken:.2f}x" for taken in more)]
        table.add(name, *(cell + remark(call) for cell, call in zip(cells, calls, strict=True)))

    for shape in workloads.NETWORKS:
        problem = *workloads.network_problem(shape), shape[2:-1], 50
        add(f"network, {shape_name(shape)}", lambda count, problem=problem: fits.network(*problem, count))
    X, y = workloads.linear_problem(500_000, 128)
    add(
        "perceptron, a shard a thread, 500,000 x 128",
        lambda count: fits.perceptron(X, y, 20, count, n_shards=count),
        lambda call: f" ({call().score(X, y):.2%})",
    )
    add("least squares, the same", lambda count: lambda: fastperc.LeastSquaresClassifier(n_jobs=count).fit(X, y))
    many = workloads.linear_problem(100_000, 32, 8)
    add("perceptron, 8 classes against the rest", lambda count: fits.perceptron(*many, 20, count, multiclass="ovr"))
    return table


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
        "`RpropClassifier`, 3 epochs, early stopping": fastperc.RpropClassifier(max_iter=3, early_stopping=True),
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
            calls = [lambda model=model, X=X, y=y: model.fit(X, y) for model in models.values()]
            cells = (f"{duration(race(call)[0])}, {peak_allocation(call) / X.nbytes:.1%}" for call in calls)
            table.add(f"{len(X):,}, {dtype}", *cells)
    resource.setrlimit(resource.RLIMIT_DATA, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    return table


def _epoch_time(X, y, hidden, n_epochs):
    """What further epochs add to a fit."""
    short, long = race(fits.network(X, y, hidden, 1), fits.network(X, y, hidden, 1 + n_epochs), budget=1)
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
    local = _epoch_time(*workloads.network_problem(large), large[2:-1], 4)
    one, two = (on_cluster(n_workers, large, 4, 4) for n_workers in (1, 2))
    few, many = (on_cluster(2, (1000, 57, 64, 2), n_partitions, 20) for n_partitions in (2, 100))
    table = Table(
        "A Dask cluster",
        "Worker processes of one thread on loopback. A round is an epoch of a 57-64-2 network on next to no rows. An "
        "epoch of T seconds on one worker takes about T / workers + a round.",
        ["", "time", "speed-up"],
    )
    table.add(f"an epoch of {shape_name(large)}, no cluster, one thread", duration(local), "")
    table.add("on one worker", duration(one), "")
    table.add("on two workers", duration(two), f"{one / two:.2f}x")
    table.add("a round with 2 partitions", duration(few), "")
    table.add("a round with 100 partitions", duration(many), "")
    table.add("two workers pay from an epoch of (derived)", duration(2 * few), "")
    for seconds in 1, 10, 100:
        spread = seconds / 100 + many
        table.add(f"**estimate** for 100 workers, an epoch of {seconds} s", duration(spread), times(seconds / spread))
    return table
