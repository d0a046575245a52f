"""The nearest units of many rows at once, by a matrix product that only exact distances may overrule.

`|c|**2 / 2 - x @ c` ranks the units at half the work of their distances, and with a vector spanning rows no lane idles.
Rounding can upset that ranking, so a row whose best two units are too close to call is measured exactly.
"""

from typing import Any, NamedTuple

import numpy as np

from fastperc.kernels.distances import Codebook, carve, least_of, read_row, scratch_size, sweep
from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.product import WIDEST, multiply
from fastperc.kernels.simd.memory import CACHE_LINE, load, load_padded, matrix, prefetch, store_padded
from fastperc.kernels.simd.tile import fma, square_like, tile_like, total, vector_like, where_less, width
from fastperc.kernels.simd.transpose import transpose, transposed

COLUMNS, UNITS = 64, 128  # of the strips that stay in the first-level cache
NORM, BEST, SECOND, WINNER = range(4)


class Screen(NamedTuple):
    """A codebook's units for the product, and room for a tile of rows. All rows are padded."""

    units: np.ndarray  # (units, columns)
    halves: np.ndarray  # (units,) their squared lengths, halved
    columns: np.ndarray  # (COLUMNS, rows): a strip of the tile, transposed
    products: np.ndarray  # (UNITS, rows)
    ranking: np.ndarray  # (4, rows): see `NORM` and the following


def screen_size(book: Codebook) -> int:
    """The scratch of `assign_screened`."""
    n_columns, n_units = (count + 16 for count in book.prototypes.shape)
    return scratch_size(book) + (n_columns + 1) * n_units + (COLUMNS + UNITS + 5) * WIDEST * 16


@inlined
def _set_up(room: np.ndarray, book: Codebook) -> Screen:
    like, n_columns = vector_like(room), len(book.prototypes)
    n_units, stride = book.n_units + -book.n_units % width(like), n_columns + -n_columns % width(like)
    start, n_tile_rows = -np.intp(room.ctypes.data) % CACHE_LINE // room.itemsize, COLUMNS + UNITS + 4
    tile = matrix(room, start, n_tile_rows, WIDEST * width(like))
    rows = matrix(room, start + tile.size, n_units, stride)
    halves = room[start + tile.size + rows.size :]
    transpose(book.prototypes, n_columns, book.n_units, rows)
    for unit in range(book.n_units):
        rows[unit, n_columns:], sums = 0, like
        for column in range(0, stride, width(like)):
            values = load_padded(rows, (unit, column), like)
            sums = fma(values, values, sums)
        halves[unit] = total(sums) / 2
    return Screen(rows, halves, tile[:COLUMNS], tile[COLUMNS:-4], tile[-4:])


@inlined
def _read(X: np.ndarray, row: int, column: int, book: Codebook, like: Any) -> Any:
    one_row = vector_like(book.centre)
    x = load(X, (min(row, len(X) - 1), column), like)
    return (x - load(book.centre, column, one_row)) * load(book.scale, column, one_row)


@inlined
def _multiply_strip(X: np.ndarray, first: int, unit: int, last: int, book: Codebook, screen: Screen) -> None:
    """The norms of the tile from row `first`, and its products with the units from `unit` to `last`."""
    square, like, n_rows = square_like(screen.columns), vector_like(screen.columns), screen.columns.shape[1]
    for start in range(0, X.shape[1], COLUMNS):
        stop = min(start + COLUMNS, X.shape[1])
        coming_row, coming_column = (0, stop) if stop < X.shape[1] else (n_rows, 0)
        for row in range(0, n_rows, width(like)):
            for column in range(start, stop, width(like)):
                for member in range(width(like) if X.shape[1] > COLUMNS else 0):  # the CPU does not foresee strips
                    prefetch(X, (first + row + member + coming_row, coming_column + column - start))
                x = _read(X, first + row, column, book, square)
                store_padded(screen.columns, (column - start, row), transposed(x))
        whole = tile_like(screen.columns, 1, WIDEST)
        norms = load_padded(screen.ranking, (NORM, 0), whole) if start else whole
        for column in range(stop - start):
            values = load_padded(screen.columns, (column, 0), whole)
            norms = fma(values, values, norms)
        store_padded(screen.ranking, (NORM, 0), norms)
        some, products = screen.units[unit:last, start:stop], screen.products[: last - unit]
        multiply(some, screen.columns, products, (0, n_rows), screen.halves[:0], start > 0)


@inlined
def _rank_strip(start: int, stop: int, screen: Screen) -> None:
    """Enter the units from `start` to `stop` in the ranking."""
    ranking, like = screen.ranking, tile_like(screen.ranking, 1, WIDEST)
    best = load_padded(ranking, (BEST, 0), like) if start else like + np.inf
    second = load_padded(ranking, (SECOND, 0), like) if start else like + np.inf
    winner = load_padded(ranking, (WINNER, 0), like)
    for unit in range(start, stop):
        rank = screen.halves[unit] - load_padded(screen.products, (unit - start, 0), like)
        loser = where_less(rank, best, best, rank)
        second = where_less(loser, second, loser, second)
        winner, best = where_less(rank, best, unit, winner), where_less(rank, best, rank, best)
    store_padded(ranking, (BEST, 0), best)
    store_padded(ranking, (SECOND, 0), second)
    store_padded(ranking, (WINNER, 0), winner)


@inlined
def _mark_doubts(ranking: np.ndarray, rounding: float) -> None:
    """Their winner becomes -1. That includes rows that are not finite."""
    like = tile_like(ranking, 1, WIDEST)
    best, second = load_padded(ranking, (BEST, 0), like), load_padded(ranking, (SECOND, 0), like)
    # A unit that contends has |c|**2 <= 2 |x|**2 + 2 distance**2, and distance**2 = |x|**2 + 2 best.
    doubt = (load_padded(ranking, (NORM, 0), like) * 5 + best * 4) * rounding + 1e-30
    sure = where_less(doubt, second - best, load_padded(ranking, (WINNER, 0), like), -1)
    store_padded(ranking, (WINNER, 0), where_less(best - best, 1, sure, -1))


@inlined
def _square_to(X: np.ndarray, row: int, book: Codebook, unit: np.ndarray) -> Any:
    sums = like = vector_like(unit)
    for column in range(0, X.shape[1], width(like)):
        difference = _read(X, row, column, book, like) - load_padded(unit, column, like)
        sums = fma(difference, difference, sums)
    return total(sums)


@kernel
def assign_screened(X: np.ndarray, book: Codebook, scratch: np.ndarray, winners: np.ndarray, least: np.ndarray) -> bool:
    """What `assign` does, with scratch of `screen_size`."""
    points, squares, room = carve(scratch, book)
    screen, rounding = _set_up(room, book), (np.sqrt(X.shape[1]) + 2) * np.finfo(scratch.dtype).eps
    for first in range(0, len(X), screen.columns.shape[1]):
        for unit in range(0, book.n_units, UNITS):
            last = min(unit + UNITS, book.n_units)
            _multiply_strip(X, first, unit, last, book, screen)
            _rank_strip(unit, last, screen)
        _mark_doubts(screen.ranking, rounding)
        found, lowest = winners[first : first + screen.columns.shape[1]], 0
        for place in range(found.size):
            found[place] = screen.ranking[WINNER, place]
            lowest = min(lowest, found[place])
        for row in range(first, first + found.size if lowest < 0 or least.size else 0):
            if winners[row] < 0:
                read_row(X, row, row, book, points[0])
                sweep(points[0], book.prototypes, squares[0], 0)
                if not squares[0, 0] < np.inf:
                    return False
                winners[row] = least_of(squares[0], book.n_units)
            if least.size:
                least[row] = _square_to(X, row, book, screen.units[winners[row]])
    return True
