"""Column statistics in one pass, which also finds NaN and infinity: they end up in the sums."""

from typing import Any

import numpy as np
from numba import uintp

from fastperc.kernels.jit import kernel
from fastperc.kernels.memory import load, prefetch, store
from fastperc.kernels.rows import Csr, by_storage, entries, weight_of
from fastperc.kernels.tile import fma, vector_like, where_equal, width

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
    total_weight = 0.0
    for row in range(X.shape[0]):
        total_weight += weight_of(weight, row)
        for entry in entries(X, row):
            coming = X.indices[min(entry + uintp(32), uintp(X.indices.size - 1))]
            prefetch(sums, (1, coming))
            prefetch(origin, coming)
            column = uintp(X.indices[entry])
            share = weight_of(weight, row) if X.data[entry] != 0 else 0.0
            offset = X.data[entry] - origin[column]
            sums[0, column] += share
            sums[1, column] += share * offset
            sums[2, column] += share * offset * offset
    return total_weight


_moments = by_storage(_dense_moments, _sparse_moments)


@kernel
def column_moments(X: Any, weight: np.ndarray, origin: np.ndarray, sums: np.ndarray) -> bool:
    """Fill `sums`, zeros of shape (3, more than columns), and return whether all of it is finite.

    Its rows get the weighted sums of 1, `x - origin` and its square over each column's non-zero entries. The count
    after the last column is the total weight, added in the same order, so a column without zeros equals it exactly.
    """
    sums[0, origin.size] = _moments(X, weight, origin, sums)
    finite = True
    for column in range(origin.size):
        finite &= sums[2, column] < np.inf
    return finite
