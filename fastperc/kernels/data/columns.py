"""Rows from a matrix that lies column by column, as in a frame."""

from typing import NamedTuple

import numpy as np

from fastperc.kernels.jit import kernel
from fastperc.kernels.simd.memory import load, prefetch, store
from fastperc.kernels.simd.tile import square_like, width
from fastperc.kernels.simd.transpose import transposed


class ByColumn(NamedTuple):
    """The matrix `columns[:, start : start + shape[0]].T`."""

    columns: np.ndarray
    start: int
    shape: tuple[int, int]


@kernel
def copy_rows(columns: np.ndarray, start: int, n_rows: int, rows: np.ndarray) -> None:
    """`rows[:n_rows] = columns[:, start : start + n_rows].T`. `rows` has `padded(n_rows)` rows, all written."""
    square = square_like(rows)
    for column in range(0, len(columns), width(square)):  # outermost, so that few streams are read at a time
        for row in range(0, n_rows, width(square)):
            for coming in range(column + width(square), column + 2 * width(square)):
                prefetch(columns, (coming, start + row))
            store(rows, (row, column), transposed(load(columns, (column, start + row), square)))
