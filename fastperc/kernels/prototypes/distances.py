"""Distances from rows to prototypes, and what prediction makes of them.

Prototypes are (columns, units), so that a vector spans units and no distance needs a sum across lanes. Distances are
sums of squared differences: the expansion into dot products loses them wherever rows lie far from the origin.
"""

from typing import NamedTuple

import numpy as np

from fastperc.kernels.jit import inlined, kernel, subroutine
from fastperc.kernels.product import multiply
from fastperc.kernels.simd.functions import exp, sqrt
from fastperc.kernels.simd.memory import (
    CACHE_LINE,
    first_line,
    load,
    load_column,
    load_padded,
    matrix,
    prefetch,
    store,
    store_padded,
)
from fastperc.kernels.simd.tile import (
    N_REGISTERS,
    Tile,
    fma,
    height,
    lane_numbers,
    one_row_like,
    smallest,
    tile_like,
    total,
    vector_like,
    where_equal,
    where_less,
    width,
)

ROWS = 8  # that are in hand at once
PAIR_HEIGHT = ROWS if N_REGISTERS == 32 else ROWS // 2  # of a tile that is two vectors wide


class Codebook(NamedTuple):
    """Prototypes for rows that are read as `(x - centre) * scale`.

    The kernels that may be called for one row also take it `packed` as a plain tuple, which Numba does faster.
    """

    prototypes: np.ndarray  # (columns, units), padded to whole vectors with units at infinity
    centre: np.ndarray
    scale: np.ndarray
    n_units: int


def scratch_size(book: Codebook, n_outputs: int = 1) -> int:
    """For `carve`, with a rest of `ROWS` rows of `n_outputs`."""
    return ROWS * (sum(book.prototypes.shape) + n_outputs) + CACHE_LINE


@inlined
def carve(scratch: np.ndarray, book: Codebook) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Room for the rows in hand (ROWS, columns) and for their squared distances (ROWS, padded units), and the rest."""
    (n_columns, stride), room = book.prototypes.shape, scratch[first_line(scratch) :]
    squares, points = matrix(room, 0, ROWS, stride), matrix(room, ROWS * stride, ROWS, n_columns)
    return points, squares, room[ROWS * (stride + n_columns) :]


@inlined
def read_row(X: np.ndarray, row: int, coming: int, book: Codebook, point: np.ndarray) -> None:
    like = vector_like(point)
    for column in range(0, X.shape[1], width(like)):
        prefetch(X, (coming, column))
        x = load(X, (row, column), like) - load(book.centre, column, like)
        store(point, column, x * load(book.scale, column, like))


@inlined
def sweep(point: np.ndarray, prototypes: np.ndarray, squares: np.ndarray, backwards: int) -> None:
    """The squared distances of one point. Going forwards and `backwards` in turn starts on units still in cache."""
    group = tile_like(prototypes, 1, 4)
    last = (squares.size - 1) // width(group) * width(group)
    for swept in range(0, squares.size, width(group)):
        first, sums = last - swept if backwards else swept, group
        for column in range(point.size):
            difference = load(prototypes, (column, first), group) - point[column]
            sums = fma(difference, difference, sums)
        store(squares, first, sums)


@inlined
def _panel(points: np.ndarray, prototypes: np.ndarray, squares: np.ndarray, first: int, like: Tile) -> None:
    for row in range(0, ROWS, height(like)):
        sums = like
        for column in range(points.shape[1]):
            units = load_padded(prototypes, (column, first), one_row_like(like))
            difference = units - load_column(points, (row, column), like)
            sums = fma(difference, difference, sums)
        store_padded(squares, (row, first), sums)


@inlined
def fill_squares(points: np.ndarray, book: Codebook, squares: np.ndarray) -> None:
    """The squared distances of all `ROWS` points."""
    pair, single = tile_like(squares, PAIR_HEIGHT, 2), tile_like(squares, ROWS, 1)
    for first in range(0, book.n_units, width(pair)):
        if book.n_units - first > width(single):
            _panel(points, book.prototypes, squares, first, pair)
        else:
            _panel(points, book.prototypes, squares, first, single)


@subroutine
def _measure(X: np.ndarray, first: int, book: Codebook, scratch: np.ndarray) -> tuple[np.ndarray, bool]:
    """The squared distances of up to `ROWS` rows from `first` on, and whether those rows are finite."""
    points, squares, _ = carve(scratch, book)
    n_rows, finite = min(ROWS, len(X) - first), True
    if n_rows == 1:
        read_row(X, first, first, book, points[0])
        sweep(points[0], book.prototypes, squares[0], 0)
    else:
        for row in range(ROWS):
            read_row(X, first + min(row, n_rows - 1), first + row + 2 * ROWS, book, points[row])
        fill_squares(points, book, squares)
    for row in range(n_rows):
        finite &= squares[row, 0] < np.inf
    return squares[:n_rows], finite


@inlined
def least_of(squares: np.ndarray, n_units: int) -> int:
    """The first of the least of padded `squares`."""
    like = vector_like(squares)
    least = winners = like + np.inf
    for first in range(0, n_units, width(like)):
        some = load_padded(squares, first, like)
        least = where_less(some, least, some, least)
    lowest = smallest(least)
    for first in range((n_units - 1) // width(like) * width(like), -1, -width(like)):
        winners = where_equal(load_padded(squares, first, like), lowest, lane_numbers(like) + first, winners)
    return int(min(smallest(winners), n_units - 1))


@kernel
def assign(X: np.ndarray, packed: tuple, scratch: np.ndarray, winners: np.ndarray, least: np.ndarray) -> bool:
    """Write each row's nearest unit, and its squared distance unless `least` is empty. Returns whether X is finite."""
    book = Codebook(*packed)
    for first in range(0, len(X), ROWS):
        squares, finite = _measure(X, first, book, scratch)
        if not finite:
            return False
        for row in range(len(squares)):
            winners[first + row] = winner = least_of(squares[row], book.n_units)
            if least.size:
                least[first + row] = squares[row, winner]
    return True


@inlined
def _bump(squares: Tile) -> Tile:
    return exp(squares * -0.5)


@kernel
def respond(X: np.ndarray, packed: tuple, scratch: np.ndarray, step: float, responses: np.ndarray) -> bool:
    """Write (rows, units) distances times `step`, or Gaussian bumps of them if that is 0. Returns as `assign` does."""
    book = Codebook(*packed)
    like = vector_like(responses)
    for first in range(0, len(X), ROWS):
        squares, finite = _measure(X, first, book, scratch)
        if not finite:
            return False
        for row in range(len(squares)):
            for unit in range(0, book.n_units, width(like)):
                some = load_padded(squares, (row, unit), like)
                store(responses, (first + row, unit), sqrt(some) * step if step else _bump(some))
    return True


@kernel
def weigh_bumps(
    X: np.ndarray, packed: tuple, scratch: np.ndarray, planes: np.ndarray, intercept: np.ndarray, scores: np.ndarray
) -> bool:
    """Write the (rows, outputs) sums of the Gaussian bumps times `planes`, plus `intercept`. Returns as `assign` does.

    `planes` is (units, padded outputs), or for one output (1, padded units) with zeros as padding.
    """
    book = Codebook(*packed)
    like, n_outputs = vector_like(planes), scores.shape[1]
    sums = matrix(carve(scratch, book)[2], 0, ROWS, planes.shape[1])
    for first in range(0, len(X), ROWS):
        bumps, finite = _measure(X, first, book, scratch)
        if not finite:
            return False
        for row in range(len(bumps)):
            weighed = like
            for unit in range(0, book.n_units, width(like)):
                some = _bump(load_padded(bumps, (row, unit), like))
                if n_outputs == 1:
                    weighed = fma(some, load_padded(planes, (0, unit), like), weighed)
                else:
                    store_padded(bumps, (row, unit), some)
            scores[first + row, 0] = total(weighed) + intercept[0]
        if n_outputs > 1:
            multiply(bumps[:, : book.n_units], planes, sums[: len(bumps)], (0, n_outputs), scratch[:0], False)
            for row in range(len(bumps)):
                for output in range(n_outputs):
                    scores[first + row, output] = sums[row, output] + intercept[output]
    return True
