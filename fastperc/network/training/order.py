"""The order in which an epoch shows rows to a network."""

import numpy as np

from fastperc.data.rows import Partition
from fastperc.kernels.data.sampling import shuffle_epochs
from fastperc.runtime.pieces import each_piece
from fastperc.runtime.threads import run_tasks

# Data that may not fit in memory is read in long runs, and shuffled within windows of many runs from all over it.
SHUFFLED_WHOLE = 1 << 26  # entries
RUN_ENTRIES, WINDOW_RUNS = 1 << 15, 512


def _permutations(size: int, seed: int, epochs: tuple[int, int], count: int = 1, n_jobs: int | None = 1) -> np.ndarray:
    """(count, size). `epochs` is the number of the first, and their spacing."""
    orders = np.empty((count, size), np.intp)
    if count > 1:
        shuffle_epochs(seed, epochs, 0, size, orders)
    else:
        each_piece(
            lambda piece, places: shuffle_epochs(seed, epochs, places.start, size, piece[None]),
            (orders[0], range(size)),
            n_jobs,
        )
    return orders


def _by_windows(partition: Partition, n_rows: int, seed: int, epoch: int) -> np.ndarray:
    length = 1 + RUN_ENTRIES * partition.n_rows // partition.n_entries
    starts = _permutations(-(-n_rows // length), seed, (epoch, 0))[0] * length
    windows = np.array_split(starts, 1 + starts.size // WINDOW_RUNS)
    edges = np.cumsum([0, *(np.minimum(n_rows - window, length).sum() for window in windows)])
    order = np.empty(n_rows, np.intp)

    def shuffle(number: int) -> None:
        rows = (windows[number][:, None] + np.arange(length)).ravel()
        rows = rows[rows < n_rows]
        order[edges[number] : edges[number + 1]] = rows[_permutations(rows.size, seed + number + 1, (epoch, 0))[0]]

    run_tasks(shuffle, len(windows), partition.n_jobs)
    return order


def epoch_orders(partition: Partition, seed: int, epochs: tuple[int, int], count: int, shuffle: bool) -> np.ndarray:
    """(epochs, rows): each row of positive weight once, for one to `count` epochs."""
    active = partition.active()
    n_rows = active.size or partition.n_active()
    if not shuffle:
        orders = np.tile(np.arange(n_rows), (count, 1))
    elif partition.n_entries <= SHUFFLED_WHOLE:
        orders = _permutations(n_rows, seed, epochs, count, partition.n_jobs)
    else:
        orders = _by_windows(partition, n_rows, seed, epochs[0])[None]
    return active.take(orders, out=orders, mode="clip") if active.size else orders
