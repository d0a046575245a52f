"""Products of a block of rows with weights, in float64 whatever the dtype of the rows."""

from typing import Any

import numpy as np

from fastperc.kernels.jit import kernel
from fastperc.kernels.product import multiply
from fastperc.kernels.rows import Csr, by_storage, centred_entry, entries, row_add, weight_of
from fastperc.kernels.simd.memory import load, prefetch, store_padded
from fastperc.kernels.simd.tile import vector_like, width

GRAM_STRIP = 8  # rows of a Gram matrix that start at one column; a multiple of every vector width


@kernel
def add_rows(X: Any, centre: np.ndarray, amounts: np.ndarray, sums: np.ndarray) -> None:
    """`sums += amounts.T @ [X - centre, 1]`, for `amounts` (rows, outputs). The 1 goes to the last column of `sums`."""
    for row in range(X.shape[0]):
        for output in range(sums.shape[0]):
            if amounts[row, output] != 0:
                row_add(X, row, centre, amounts[row, output], sums[output])
                sums[output, -1] += amounts[row, output]


def _dense_gram(X: np.ndarray, centre: np.ndarray, weight: np.ndarray, extra: np.ndarray, tile: Any, gram: Any) -> None:
    like, n_columns = vector_like(tile), X.shape[1]
    size = n_columns + extra.shape[1]
    row = 0
    while row < X.shape[0]:
        n_rows = 0
        while row < X.shape[0] and n_rows < tile.shape[0]:
            root = np.sqrt(weight_of(weight, row))
            if root > 0:
                for column in range(0, n_columns, width(like)):
                    prefetch(X, (row + 8, column))
                    store_padded(
                        tile, (n_rows, column), (load(X, (row, column), like) - load(centre, column, like)) * root
                    )
                for column in range(extra.shape[1]):
                    tile[n_rows, n_columns + column] = extra[row, column] * root
                n_rows += 1
            row += 1
        for first in range(0, size if n_rows else 0, GRAM_STRIP):
            last = min(first + GRAM_STRIP, size)
            multiply(tile[:n_rows, first:last].T, tile, gram[first:last], (first, size), centre[:0], True)


def _sparse_gram(X: Csr, centre: np.ndarray, weight: np.ndarray, extra: np.ndarray, tile: Any, gram: Any) -> None:
    n_columns = X.shape[1]
    for row in range(X.shape[0]):
        share = weight_of(weight, row)
        if share == 0:
            continue
        for entry in entries(X, row):
            value, sums = share * centred_entry(X, entry, centre), gram[X.indices[entry]]
            row_add(X, row, centre, value, sums)
            for column in range(extra.shape[1]):
                sums[n_columns + column] += value * extra[row, column]
        for column in range(extra.shape[1]):
            for other in range(column, extra.shape[1]):
                gram[n_columns + column, n_columns + other] += share * extra[row, column] * extra[row, other]


_gram = by_storage(_dense_gram, _sparse_gram)


@kernel
def add_gram(
    X: Any, centre: np.ndarray, weight: np.ndarray, extra: np.ndarray, tile: np.ndarray, gram: np.ndarray
) -> None:
    """`gram += Z.T @ (weight * Z)` for `Z = [X - centre, extra]`, in the upper triangle; the rest is left undefined.

    The rows of `gram` are padded. `tile` is scratch, zeros of some rows as wide as those.
    """
    _gram(X, centre, weight, extra, tile, gram)
