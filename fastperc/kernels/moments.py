"""Column statistics in one pass, which also finds NaN and infinity: they end up in the sums."""

from typing import Any

import numpy as np
from numba import uintp

from fastperc.kernels.jit import kernel
from fastperc.kernels.rows import Csr, by_storage, entries, weight_of
from fastperc.kernels.simd.memory import load, prefetch, store
from fastperc.kernels.simd.tile import fma, vector_like, where_equal, width

ROWS_AT_ONCE = 8


def _dense_moments(X: np.ndarray, weight: np.ndarray, origin: np.ndarray, sums: np.ndarray) -> float:
    like = vector_like(sums)
    total_weight = 0.0
    for first in range(0, X.shape[0], ROWS_AT_ONCE):
        last = min(first + ROWS_AT_ONCE, X.shape[0])
        for column in range(0, X.shape[1], width(like)):
            start = load(origin, column, like)
            count, linear = load(sums, (0, column), like), load(sums, (1, column), like)
            square = load(sums, (2, column), like)
            for row in range(first, last):
                prefetch(X, (row + ROWS_AT_ONCE, column))
                x = load(X, (row, column), like)
                share = where_equal(x, 0.0, 0.0, weight_of(weight, row))
                count += share
                linear += share * (x - start)
                square = fma(share * (x - start), x - start, square)
            store(sums, (0, column), count)
            store(sums, (1, column), linear)
            store(sums, (2, column), square)
        for row in range(first, last):
            total_weight += weight_of(weight, row)
    return total_weight


def _sparse_moments(X: Csr, weight: np.ndarray, origin: np.ndarray, sums: np.ndarray) -> float:
    for index in range(origin.size):  # beside its sums, so that an entry costs one cache miss
        sums[3, index] = origin[index]
    total_weight = 0.0
    for row in range(X.shape[0]):
        total_weight += weight_of(weight, row)
        for entry in entries(X, row):
            coming = X.indices[min(entry + uintp(32), uintp(X.indices.size - 1))]
            prefetch(sums, (0, coming))
            column = uintp(X.indices[entry])
            share = weight_of(weight, row) if X.data[entry] != 0 else 0.0
            offset = X.data[entry] - sums[3, column]
            sums[0, column] += share
            sums[1, column] += share * offset
            sums[2, column] += share * offset * offset
    return total_weight


_moments = by_storage(_dense_moments, _sparse_moments)


@kernel
def column_moments(X: Any, weight: np.ndarray, origin: np.ndarray, sums: np.ndarray) -> bool:
    """Fill `sums`, zeros of shape (4, columns + 1), and return whether they are finite.

    Three rows get the weighted sums of 1, `x - origin` and its square over a column's non-zero entries. The count
    after the last column is the total weight, added in the same order, so a column without zeros equals it exactly.
    The last row is scratch.
    """
    sums[0, origin.size] = _moments(X, weight, origin, sums)
    finite = True
    for column in range(origin.size):
        finite &= sums[2, column] < np.inf
    return finite


@kernel
def merge_moments(origin: np.ndarray, sums: np.ndarray, table: np.ndarray) -> None:
    """Take what `column_moments` summed into `table` (3, columns + 1): counts, means, and squares around the means."""
    for column in range(origin.size):
        count, before = sums[0, column], table[0, column]
        if count > 0:
            offset = sums[1, column] / count
            shift, share = origin[column] + offset - table[1, column], count / (before + count)
            table[0, column] += count
            table[1, column] += shift * share
            table[2, column] += max(sums[2, column] - offset * sums[1, column], 0) + before * share * shift * shift
    table[0, origin.size] += sums[0, origin.size]
