"""The order in which an epoch shows rows to a network."""

import numpy as np

from fastperc.data.rows import Partition
from fastperc.kernels.data.sampling import SHUFFLE, pick_rows
from fastperc.runtime.pieces import each_piece
from fastperc.runtime.threads import run_tasks

# Data that may not fit in memory is read in long runs, and shuffled within windows of many runs from all over it.
SHUFFLED_WHOLE = 1 << 26  # entries
RUN_ENTRIES, WINDOW_RUNS = 1 << 15, 512


def _permutation(size: int, seed: int, number: int, n_jobs: int | None = 1) -> np.ndarray:
    def fill(piece: np.ndarray, places: range) -> None:
        pick_rows(seed, number, places.start, size, SHUFFLE, piece)

    order = np.empty(size, np.intp)
    each_piece(fill, (order, range(size)), n_jobs)
    return order


def _by_windows(partition: Partition, n_rows: int, seed: int, epoch: int) -> np.ndarray:
    length = 1 + RUN_ENTRIES * partition.n_rows // partition.n_entries
    starts = _permutation(-(-n_rows // length), seed, epoch) * length
    windows = np.array_split(starts, 1 + starts.size // WINDOW_RUNS)
    edges = np.cumsum([0, *(np.minimum(n_rows - window, length).sum() for window in windows)])
    order = np.empty(n_rows, np.intp)

    def shuffle(number: int) -> None:
        rows = (windows[number][:, None] + np.arange(length)).ravel()
        rows = rows[rows < n_rows]
        order[edges[number] : edges[number + 1]] = rows[_permutation(rows.size, seed + number + 1, epoch)]

    run_tasks(shuffle, len(windows), partition.n_jobs)
    return order


def epoch_order(partition: Partition, seed: int, epoch: int, shuffle: bool) -> np.ndarray:
    """Each row of positive weight once."""
    active = partition.active()
    n_rows = active.size or partition.n_active()
    if not shuffle:
        order = np.arange(n_rows)
    elif partition.n_entries <= SHUFFLED_WHOLE:
        order = _permutation(n_rows, seed, epoch, partition.n_jobs)
    else:
        order = _by_windows(partition, n_rows, seed, epoch)
    return active[order] if active.size else order
