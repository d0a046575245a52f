"""Column statistics in one pass, which also finds NaN and infinity: they end up in the sums."""

from typing import Any

import numpy as np
from numba import uintp

from fastperc.kernels.jit import kernel
from fastperc.kernels.rows import Csr, by_storage, entries, weight_of
from fastperc.kernels.simd.memory import load, prefetch, store
from fastperc.kernels.simd.tile import fma, maximum, vector_like, where_equal, width

ROWS_AT_ONCE = 8
COUNT, LINEAR, SQUARE, BELOW, ABOVE, ORIGIN = range(6)  # the rows of `sums`
NEARLY_FULL = 0.9  # with at least this share of non-zero entries, a column's zeros are values like any other
BULK = 0.85  # the least share of a column that is not wild
FEWEST_CELLS = 7  # that can show where a bulk ends
FAR_OUT = 4.4  # in standard deviations: cells that are up to 5% of a column and make all its variance are farther
LOPSIDED = 4  # the same for up to 15% on one side: how many times farther they are than the other extreme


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
                    below, above = maximum(below, start - x), maximum(above, offset)
            store(sums, (COUNT, column), count)
            store(sums, (LINEAR, column), linear)
            store(sums, (SQUARE, column), square)
            store(sums, (BELOW, column), below)
            store(sums, (ABOVE, column), above)
        for row in range(first, last):
            total_weight += weight_of(weight, row)
    return total_weight


def _sparse_moments(X: Csr, weight: np.ndarray, origin: np.ndarray, sums: np.ndarray) -> float:
    for index in range(origin.size):  # beside its sums, so that an entry costs one cache miss
        sums[ORIGIN, index] = origin[index]
    total_weight = 0.0
    for row in range(X.shape[0]):
        total_weight += weight_of(weight, row)
        for entry in entries(X, row):
            coming = X.indices[min(entry + uintp(32), uintp(X.indices.size - 1))]
            prefetch(sums, (COUNT, coming))
            prefetch(sums, (ORIGIN, coming))
            column = uintp(X.indices[entry])
            share = weight_of(weight, row) if X.data[entry] != 0 else 0.0
            offset = X.data[entry] - sums[ORIGIN, column]
            sums[COUNT, column] += share
            sums[LINEAR, column] += share * offset
            sums[SQUARE, column] += share * offset * offset
            if share:
                below, above = sums[BELOW, column], sums[ABOVE, column]
                sums[BELOW, column] = -offset if -offset > below else below
                sums[ABOVE, column] = offset if offset > above else above
    return total_weight


_moments = by_storage(_dense_moments, _sparse_moments)


@kernel
def column_moments(X: Any, weight: np.ndarray, origin: np.ndarray, sums: np.ndarray) -> bool:
    """Fill `sums`, zeros of shape (6, columns + 1), and return whether they are finite.

    Three rows get the weighted sums of 1, `x - origin` and its square over a column's non-zero entries. The count
    after the last column is the total weight, added in the same order, so a column without zeros equals it exactly.
    Two rows get how far the column, zeros included, reaches below and above the origin. The last row is scratch.
    """
    total_weight = sums[COUNT, origin.size] = _moments(X, weight, origin, sums)
    finite = True
    for column in range(origin.size):
        finite &= sums[SQUARE, column] < np.inf
        if sums[COUNT, column] < total_weight:
            side = BELOW if origin[column] > 0 else ABOVE
            sums[side, column] = max(sums[side, column], abs(origin[column]))
    return finite


@kernel
def merge_moments(origin: np.ndarray, sums: np.ndarray, table: np.ndarray, suspect: np.ndarray) -> int:
    """Take what `column_moments` summed into `table` (3, columns + 1): counts, means, and squares around the means.

    Marks in `suspect` (columns,) where the extremes of these rows leave room for wild cells, and counts the marks.
    """
    n_suspects, total_weight = 0, sums[COUNT, origin.size]
    for column in range(origin.size):
        count = sums[COUNT, column]
        if count > 0:
            offset, before = sums[LINEAR, column] / count, table[0, column]
            mean, squares = origin[column] + offset, max(sums[SQUARE, column] - offset * sums[LINEAR, column], 0.0)
            shift, share = mean - table[1, column], count / (before + count)
            table[0, column] += count
            table[1, column] += shift * share
            table[2, column] += squares + before * share * shift * shift

            below, above = sums[BELOW, column] + offset, sums[ABOVE, column] - offset
            far, near = max(below, above), min(below, above)
            stands_out = far * far * count > FAR_OUT * FAR_OUT * squares or far > LOPSIDED * near
            # Among many zeros, entries are measured from zero, and matter only if they outweigh the usual size.
            suspect[column] = stands_out and (count >= NEARLY_FULL * total_weight or squares > count * mean * mean)
            n_suspects += suspect[column]
    table[0, origin.size] += total_weight
    return n_suspects
