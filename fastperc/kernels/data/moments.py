"""Column statistics in one pass, which also finds NaN and infinity: they end up in the sums."""

from typing import Any

import numpy as np
from numba import uintp

from fastperc.kernels.jit import kernel
from fastperc.kernels.rows import Csr, by_storage, entries, weight_of
from fastperc.kernels.simd.memory import load, load_padded, prefetch, store, store_padded
from fastperc.kernels.simd.tile import (
    VECTOR_BYTES,
    fma,
    lane_numbers,
    maximum,
    tile_like,
    vector_like,
    where_equal,
    where_less,
    width,
)

ROWS_AT_ONCE = 8
COUNT, LINEAR, SQUARE, BELOW, ABOVE, ORIGIN = range(6)  # the rows of `sums`
N_SUMS = 8  # rows, which fill a cache line
VECTORS_OF_SUMS = 8 * N_SUMS // VECTOR_BYTES


def _dense_moments(X: np.ndarray, weight: np.ndarray, origin: np.ndarray, sums: np.ndarray) -> float:
    like = vector_like(sums)
    total_weight = 0.0
    for first in range(0, X.shape[0], ROWS_AT_ONCE):
        last = min(first + ROWS_AT_ONCE, X.shape[0])
        for column in range(0, X.shape[1], width(like)):
            start = load(origin, column, like)
            count, linear = load(sums, (COUNT, column), like), load(sums, (LINEAR, column), like)
            square = load(sums, (SQUARE, column), like)
            below, above = load(sums, (BELOW, column), like), load(sums, (ABOVE, column), like)
            for row in range(first, last):
                prefetch(X, (row + ROWS_AT_ONCE, column))
                x = load(X, (row, column), like)
                share = where_equal(x, 0.0, 0.0, weight_of(weight, row))
                offset = x - start
                count += share
                linear += share * offset
                square = fma(share * offset, offset, square)
                if weight_of(weight, row):
                    below, above = maximum(below, 0 - x), maximum(above, x)
            store(sums, (COUNT, column), count)
            store(sums, (LINEAR, column), linear)
            store(sums, (SQUARE, column), square)
            store(sums, (BELOW, column), below)
            store(sums, (ABOVE, column), above)
        for row in range(first, last):
            total_weight += weight_of(weight, row)
    return total_weight


def _sparse_moments(X: Csr, weight: np.ndarray, origin: np.ndarray, sums: np.ndarray) -> float:
    by_column, like = sums.T, tile_like(sums, 1, VECTORS_OF_SUMS)  # all that an entry needs is one cache line
    which, total_weight = lane_numbers(like), 0.0
    ones = where_equal(which, COUNT, 1, 0)
    signs = where_equal(which, BELOW, -1, 1 - ones)
    for row in range(X.shape[0]):
        share = weight_of(weight, row)
        total_weight += share
        for entry in entries(X, row):
            prefetch(by_column, (uintp(X.indices[min(entry + uintp(48), uintp(X.indices.size - 1))]), 0))
            column = uintp(X.indices[entry])
            offset = X.data[entry] - by_column[column, ORIGIN]
            if X.data[entry] != 0 and (share or offset - offset):  # NaN must reach the sums at any weight
                terms = fma(signs, where_less(which, BELOW, offset, np.float64(X.data[entry])), ones)
                terms = where_equal(which, SQUARE, terms * terms, terms)
                line = load_padded(by_column, (column, 0), like)
                extremes = maximum(line, where_less(ABOVE, which, line, terms))
                store_padded(by_column, (column, 0), where_less(which, BELOW, fma(terms, share, line), extremes))
    return total_weight


_moments = by_storage(_dense_moments, _sparse_moments)


@kernel
def column_moments(X: Any, weight: np.ndarray, origin: np.ndarray, sums: np.ndarray) -> bool:
    """Fill `sums`, zeros of shape (N_SUMS, columns + 1), and return whether they are finite. `origin` is a row.

    Three rows get the weighted sums of 1, `x - origin` and its square over a column's non-zero entries. The count
    after the last column is the total weight, added in the same order, so a column without zeros equals it exactly.
    `BELOW` and `ABOVE` get the greatest `-x` and `x`, zeros included. For CSR, `sums` is in Fortran order.
    """
    for column in range(origin.size):
        if origin[column]:
            sums[ORIGIN, column] = sums[ABOVE, column] = origin[column]
            sums[BELOW, column] = -origin[column]
    total_weight = sums[COUNT, origin.size] = _moments(X, weight, origin, sums)
    finite = True
    for column in range(origin.size):
        finite &= sums[SQUARE, column] < np.inf
        if origin[column] and sums[COUNT, column] < total_weight:
            side = BELOW if origin[column] > 0 else ABOVE
            sums[side, column] = max(sums[side, column], 0)
    return finite


@kernel
def finish_moments(origin: np.ndarray, sums: np.ndarray, table: np.ndarray) -> None:
    """From `column_moments` to counts, means and squares around the means in `table`, zeros (3, columns + 1).

    `BELOW` becomes the least value.
    """
    for column in range(origin.size):
        count = sums[COUNT, column]
        if count > 0:
            offset = sums[LINEAR, column] / count
            table[0, column], table[1, column] = count, origin[column] + offset
            table[2, column] = max(sums[SQUARE, column] - offset * sums[LINEAR, column], 0.0)
            sums[BELOW, column] *= -1
    table[0, origin.size] = sums[COUNT, origin.size]
