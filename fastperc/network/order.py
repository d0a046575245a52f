"""The order in which an epoch shows rows to a network."""

import numpy as np

from fastperc.kernels.sampling import SHUFFLE, pick_rows
from fastperc.runtime.rows import Partition

# Data that may not fit in memory is read in long runs, and shuffled within windows of many runs from all over it.
SHUFFLED_WHOLE = 1 << 26  # entries
RUN_ENTRIES, WINDOW_RUNS = 1 << 15, 512


def _permutation(size: int, seed: int, number: int) -> np.ndarray:
    order = np.empty(size, np.intp)
    pick_rows(seed, number, 0, size, SHUFFLE, order)
    return order


def epoch_order(partition: Partition, seed: int, epoch: int, shuffle: bool) -> np.ndarray:
    """Each row of positive weight once."""
    active = partition.active()
    n_rows = active.size or partition.n_active()
    if not shuffle:
        order = np.arange(n_rows)
    elif partition.n_entries <= SHUFFLED_WHOLE:
        order = _permutation(n_rows, seed, epoch)
    else:
        length = 1 + RUN_ENTRIES * partition.n_rows // partition.n_entries
        order = (_permutation(-(-n_rows // length), seed, epoch)[:, None] * length + np.arange(length)).ravel()
        order = order[order < n_rows]
        for number, window in enumerate(np.array_split(order, 1 + n_rows // (length * WINDOW_RUNS)), 1):
            window[:] = window[_permutation(window.size, seed + number, epoch)]
    return active[order] if active.size else order
