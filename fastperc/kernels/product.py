"""The matrix product under the networks and least squares: one register tile, and loops that lay it over the result."""

from typing import Any

import numpy as np
from numba import types, uintp

from fastperc.kernels.jit import by_type, inlined, kernel, subroutine
from fastperc.kernels.simd.bfloat16 import add_pair_products
from fastperc.kernels.simd.memory import load, load_column, load_padded, store_padded
from fastperc.kernels.simd.tile import (
    N_REGISTERS,
    Tile,
    fma,
    height,
    one_row_like,
    tile_like,
    vector_like,
    width,
)

WIDEST = 4 if N_REGISTERS == 32 else 3  # vectors across a tile: its sums, a row of B and a number of A fill the CPU
NARROW_HEIGHT = 8 if N_REGISTERS == 32 else 6  # narrow tiles are taller, to have enough sums in flight
LONGEST = N_REGISTERS // 2  # vectors across the tile of a single row; whole rows of B are fetched twice as fast
DEPTH = 128  # rows of B whose panel stays in the first-level cache


add_product = by_type(
    lambda *kinds: (
        (lambda left, right, sums, _: fma(left, right, sums))
        if kinds[-1] == types.none
        else (lambda left, right, sums, _: add_pair_products(left, right, sums))
    )
)


@inlined
def _panel(
    A: np.ndarray, B: np.ndarray, C: np.ndarray, bias: np.ndarray, add: bool, column: int, like: Tile, in_pairs: Any
) -> None:
    row_like = one_row_like(like)
    start = like + load(bias, column, row_like)
    for first in range(0, A.shape[1], DEPTH):
        for row in range(0, A.shape[0], height(like)):
            sums = load_padded(C, (row, column), like) if add or first else start
            for inner in range(first, min(first + DEPTH, A.shape[1])):
                left, right = load_column(A, (row, inner), like), load_padded(B, (inner, column), row_like)
                sums = add_product(left, right, sums, in_pairs)
            store_padded(C, (row, column), sums)


@subroutine
def multiply(
    A: np.ndarray,
    B: np.ndarray,
    C: np.ndarray,
    columns: tuple[int, int],
    bias: np.ndarray,
    add: bool,
    in_pairs: Any = None,
) -> None:
    """`C += A @ B` if `add`, else `C = A @ B + bias`, in the range `columns`. An empty `bias` is zeros.

    A is (rows, depth) with any strides, and C has exactly its rows. B has at least `depth` rows. The rows of B and C
    are contiguous and padded: the range starts on a whole vector and is rounded up to one.
    With `in_pairs=True`, A and B hold pairs of bfloat16.
    """
    lanes = width(vector_like(C))
    column, stop = columns
    while column < stop:
        left = (stop - column + lanes - 1) // lanes
        vectors = min(left, WIDEST - (left == WIDEST + 1))  # leaves no lone vector: 3 + 2 is faster than 4 + 1
        if vectors == 1:
            _panel(A, B, C, bias, add, column, tile_like(C, NARROW_HEIGHT, 1), in_pairs)
        elif vectors == 2:
            _panel(A, B, C, bias, add, column, tile_like(C, NARROW_HEIGHT, 2), in_pairs)
        elif vectors == 3:
            _panel(A, B, C, bias, add, column, tile_like(C, 4, 3), in_pairs)
        elif len(A) == 1:
            _panel(A, B, C, bias, add, column, tile_like(C, 1, WIDEST), in_pairs)
        elif N_REGISTERS == 32 and len(A) < 16 and -len(A) % 5 < -len(A) % 4:  # as for ten classes: fewer rows idle
            _panel(A, B, C, bias, add, column, tile_like(C, 5, WIDEST), in_pairs)
        else:
            _panel(A, B, C, bias, add, column, tile_like(C, 4, WIDEST), in_pairs)
        column += vectors * lanes


@kernel
def shared_multiply(A: Any, B: Any, C: Any, columns: tuple[int, int], bias: np.ndarray, add: bool) -> None:
    """For layers to call by its address. A copy of `multiply` in each of them would take long to compile."""
    multiply(A, B, C, columns, bias, add)


@inlined
def _row_panel(x: Any, B: Any, y: Any, bias: Any, add: bool, column: int, stop: int, like: Tile) -> int:
    """As many tiles like this one as fit before `stop`. Returns the column after them."""
    n_paired = x.size - x.size % 2 if width(like) <= 4 * width(vector_like(y)) else 0  # few sums wait for each other
    while column + width(like) <= stop:
        sums, others = load_padded(y, column, like) if add else load(bias, column, like), like
        for index in range(0, n_paired, 2):
            sums = fma(load_padded(B, (index, column), like), x[uintp(index)], sums)
            others = fma(load_padded(B, (index + 1, column), like), x[uintp(index + 1)], others)
        for index in range(n_paired, x.size):
            sums = fma(load_padded(B, (index, column), like), x[uintp(index)], sums)
        store_padded(y, column, sums + others)
        column += width(like)
    return column


@inlined
def multiply_row(x: Any, B: Any, y: Any, columns: tuple[int, int], bias: Any, add: bool) -> None:
    """`multiply` for a single row, which would leave most of its tile idle."""
    stop = columns[1] + -columns[1] % width(vector_like(y))
    column = _row_panel(x, B, y, bias, add, columns[0], stop, tile_like(y, 1, LONGEST))
    column = _row_panel(x, B, y, bias, add, column, stop, tile_like(y, 1, 8))
    column = _row_panel(x, B, y, bias, add, column, stop, tile_like(y, 1, 4))
    column = _row_panel(x, B, y, bias, add, column, stop, tile_like(y, 1, 2))
    _row_panel(x, B, y, bias, add, column, stop, vector_like(y))
