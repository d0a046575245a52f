"""The nearest units of many rows at once, by a matrix product that only exact distances may overrule.

`|c|**2 / 2 - x @ c` ranks the units at half the work of their distances, and with a vector spanning rows no lane idles.
Rounding can upset that ranking, so a row whose best two units are too close to call is measured exactly.
"""

from typing import Any

import numpy as np

from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.panel import TILE_ROWS, TILE_STRIDE, Panel, Span, lay_out, panel_size, project, read_rows
from fastperc.kernels.prototypes.distances import Codebook, carve, least_of, read_row, scratch_size, sweep
from fastperc.kernels.simd.memory import first_line, load, load_padded, matrix, store_padded
from fastperc.kernels.simd.tile import (
    fma,
    maximum,
    minimum,
    tile_like,
    total,
    vector_like,
    where_less,
    width,
)

UNITS = 96  # whose products with a tile stay in the first-level cache
BEST, SECOND, WINNER = range(3)  # the rows of a ranking


def screen_size(book: Codebook) -> int:
    """The scratch of `assign_screened`."""
    return scratch_size(book) + 4 * TILE_STRIDE + book.n_units + panel_size(len(book.prototypes), book.n_units, UNITS)


@inlined
def _halve_lengths(panel: Panel, n_columns: int, halves: np.ndarray) -> None:
    """Write half of each unit's squared length."""
    like = vector_like(panel.planes)
    for unit in range(len(panel.planes)):
        sums, plane = like, panel.planes[unit, :n_columns]
        for column in range(0, n_columns, width(like)):
            sums = fma(load(plane, column, like), load(plane, column, like), sums)
        halves[unit] = total(sums) / 2


@inlined
def _rank(start: int, stop: int, panel: Panel, halves: np.ndarray, ranking: np.ndarray) -> None:
    """Enter the units from `start` to `stop`."""
    like = tile_like(ranking, 1, 2)
    for place in range(0, TILE_ROWS, width(like)):
        best = load_padded(ranking, (BEST, place), like) if start else like + np.inf
        second = load_padded(ranking, (SECOND, place), like) if start else like + np.inf
        winner = load_padded(ranking, (WINNER, place), like)
        for unit in range(start, stop):
            rank = halves[unit] - load_padded(panel.sums, (unit - start, place), like)
            second = minimum(second, maximum(rank, best))
            winner, best = where_less(rank, best, unit, winner), minimum(best, rank)
        store_padded(ranking, (BEST, place), best)
        store_padded(ranking, (SECOND, place), second)
        store_padded(ranking, (WINNER, place), winner)


@inlined
def _mark_doubts(ranking: np.ndarray, lengths: np.ndarray, rounding: float) -> None:
    """Their winner becomes -1. That includes rows that are not finite."""
    like = vector_like(ranking)
    for place in range(0, TILE_ROWS, width(like)):
        best, second = load_padded(ranking, (BEST, place), like), load_padded(ranking, (SECOND, place), like)
        # A unit that contends has |c|**2 <= 2 |x|**2 + 2 distance**2, and distance**2 = |x|**2 + 2 best.
        doubt = (load_padded(lengths, place, like) * 5 + best * 4) * rounding + 1e-30
        sure = where_less(doubt, second - best, load_padded(ranking, (WINNER, place), like), -1)
        store_padded(ranking, (WINNER, place), where_less(best - best, 1, sure, -1))


@inlined
def _square_to(X: np.ndarray, row: int, panel: Panel, winner: int) -> Any:
    unit, like = panel.planes[winner, : X.shape[1]], vector_like(panel.planes)
    sums = like
    for column in range(0, X.shape[1], width(like)):
        difference = read_rows(X, (row, column), panel, like) - load(unit, column, like)
        sums = fma(difference, difference, sums)
    return total(sums)


@kernel
def assign_screened(X: np.ndarray, packed: tuple, scratch: np.ndarray, winners: np.ndarray, least: np.ndarray) -> bool:
    """What `assign` does, with scratch of `screen_size`."""
    book, n_columns = Codebook(*packed), X.shape[1]
    points, squares, room = carve(scratch, book)
    ranking = matrix(room, first_line(room), 3, TILE_STRIDE)
    halves = room[4 * TILE_STRIDE :]
    panel = lay_out(halves[book.n_units :], book.prototypes, (book.n_units, UNITS), book.centre)
    for column in range(n_columns):
        panel.scale[column] = book.scale[column]
    _halve_lengths(panel, n_columns, halves)
    for first in range(0, len(X), TILE_ROWS):
        last = min(first + TILE_ROWS, len(X))
        for unit in range(0, book.n_units, UNITS):
            some = panel.planes[unit : unit + UNITS]
            project(X, Span(first, last, last - first), some, panel, True)
            _rank(unit, unit + len(some), panel, halves, ranking)
        _mark_doubts(ranking, panel.lengths, (np.sqrt(n_columns) + 2) * np.finfo(scratch.dtype).eps)
        found, lowest = winners[first:last], 0
        for place in range(found.size):
            found[place] = ranking[WINNER, place]
            lowest = min(lowest, found[place])
        for row in range(first, last if lowest < 0 or least.size else 0):
            if winners[row] < 0:
                read_row(X, row, row, book, points[0])
                sweep(points[0], book.prototypes, squares[0], 0)
                if not squares[0, 0] < np.inf:
                    return False
                winners[row] = least_of(squares[0], book.n_units)
            if least.size:
                least[row] = _square_to(X, row, panel, winners[row])
    return True
