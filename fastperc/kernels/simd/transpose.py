"""Turning rows into columns, so that a vector spans rows."""

from typing import Any

import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic

from fastperc.kernels.jit import inlined, subroutine
from fastperc.kernels.simd.lanes import shuffle
from fastperc.kernels.simd.memory import load, load_padded, matrix, store, store_padded
from fastperc.kernels.simd.tile import height, lane_numbers, square_like, vector_like, where_less, width


@intrinsic
def transposed(typing: Any, square: Any) -> Any:
    """The transpose of a square tile. Each round swaps the off-diagonal blocks of one size."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        size = square.width
        rows = list(cgutils.unpack_tuple(builder, arguments[0], size))
        for span in (1 << power for power in range(size.bit_length() - 1)):
            upper = [lane - span + size if lane & span else lane for lane in range(size)]
            lower = [lane + size if lane & span else lane + span for lane in range(size)]
            for row in (row for row in range(size) if not row & span):
                pair = rows[row], rows[row + span]
                rows[row], rows[row + span] = shuffle(builder, *pair, upper), shuffle(builder, *pair, lower)
        return cgutils.pack_array(builder, rows)

    return square(square), emit


@inlined
def transpose(source: np.ndarray, n_rows: int, n_columns: int, target: np.ndarray) -> None:
    """`target[:n_columns, :n_rows] = source[:n_rows, :n_columns].T`, with both counts rounded up to whole vectors.

    `target` must have that many rows. The last row of `source` stands in for those that it lacks.
    """
    square = square_like(target)
    for row in range(0, n_rows, width(square)):
        for column in range(0, n_columns, width(square)):
            store(target, (column, row), transposed(load(source, (row, column), square)))


@inlined
def transpose_rows(source: np.ndarray, n_columns: int, target: np.ndarray) -> None:
    """`transpose` for all rows, where both arrays have room for whole squares. It spares finding the edges."""
    square = square_like(target)
    for row in range(0, len(source), height(square)):
        rows = matrix(source[row], 0, height(square), source.shape[1])
        for column in range(0, n_columns, height(square)):
            columns = matrix(target[column], 0, height(square), target.shape[1])
            store_padded(columns, (0, row), transposed(load_padded(rows, (0, column), square)))


@subroutine
def transpose_padded(source: np.ndarray, target: np.ndarray) -> None:
    """`target[j, i] = source[i, j]` for the rows of both, and zeros to the end of that vector. Rows are padded."""
    like, square = vector_like(source), square_like(source)
    for row in range(0, len(source), height(square)):
        for column in range(0, len(target), height(square)):
            turned = transposed(load_padded(source, (row, column), square))
            store_padded(target, (column, row), where_less(lane_numbers(like), len(source) - row, turned, 0))
