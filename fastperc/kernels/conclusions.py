"""From a tile of scores, (outputs, rows) in float64, to the rows' scores, probabilities or winning classes."""

import numpy as np
from numba import uintp

from fastperc.kernels.jit import inlined, subroutine
from fastperc.kernels.panel import TILE_ROWS
from fastperc.kernels.simd.functions import exp, rough_exp
from fastperc.kernels.simd.memory import (
    CACHE_LINE,
    first_line,
    load_padded,
    matrix,
    per_line,
    prefetch,
    store,
    store_padded,
)
from fastperc.kernels.simd.tile import (
    height,
    maximum,
    minimum,
    square_like,
    tile_like,
    total,
    vector_like,
    where_less,
    width,
)
from fastperc.kernels.simd.transpose import transposed

SCORES, PROBABILITIES, WINNERS = range(3)


def new_tile(n_outputs: int) -> np.ndarray:
    """Scratch for the scores of a tile of rows."""
    return np.empty(2 * (n_outputs + 7) * (TILE_ROWS + 8) + CACHE_LINE)


@inlined
def by_output_and_by_row(tile: np.ndarray, n_outputs: int) -> tuple[np.ndarray, np.ndarray]:
    """The scratch from `new_tile` as (outputs, rows) and (rows, outputs), both padded."""
    room, size, stride = tile[first_line(tile) :], n_outputs + -n_outputs % 8, TILE_ROWS + 8
    return matrix(room, 0, size, stride), matrix(room, size * stride, TILE_ROWS, size)


@inlined
def _write_winners(outputs: np.ndarray, n_outputs: int, winners: np.ndarray) -> None:
    like = vector_like(outputs)
    for first in range(0, winners.size, width(like)):
        best = load_padded(outputs, (0, first), like)
        winner = where_less(0, best, 1, 0) if n_outputs == 1 else like
        for output in range(1, n_outputs):
            score = load_padded(outputs, (output, first), like)
            winner, best = where_less(best, score, output, winner), maximum(best, score)
        store_padded(outputs, (0, first), winner)
    for row in range(winners.size):
        winners[row] = outputs[0, row]


@inlined
def _two_chances(outputs: np.ndarray, n_rows: int) -> None:
    """One output is the log-odds of the second class, and becomes two."""
    like = vector_like(outputs)
    for row in range(0, n_rows, width(like)):
        score = load_padded(outputs, (0, row), like)
        odds = exp(minimum(score, 0 - score))
        greater = 1 / (odds + 1)
        store_padded(outputs, (0, row), where_less(0, score, odds * greater, greater))
        store_padded(outputs, (1, row), where_less(0, score, greater, odds * greater))


@inlined
def _softmax(outputs: np.ndarray, n_outputs: int, n_rows: int, rough: bool, result: np.ndarray) -> None:
    like = tile_like(outputs, 1, 2)
    for row in range(0, n_rows, width(like)):
        peak, norm = load_padded(outputs, (0, row), like), like
        for output in range(1, n_outputs):
            peak = maximum(peak, load_padded(outputs, (output, row), like))
        for output in range(n_outputs):
            for ahead in range(0, width(like), per_line(result)):  # fetching the result overlaps this arithmetic
                prefetch(result, (row, output * width(like) + ahead))
            score = load_padded(outputs, (output, row), like) - peak
            power = rough_exp(score) if rough else exp(score)
            store_padded(outputs, (output, row), power)
            norm += power
        share = 1 / norm
        for output in range(n_outputs):
            store_padded(outputs, (output, row), load_padded(outputs, (output, row), like) * share)


@inlined
def _write_rows(outputs: np.ndarray, n_rows: int, result: np.ndarray) -> None:
    square, n_outputs = square_like(outputs), result.shape[1]
    n_whole = n_rows - n_rows % height(square) if n_outputs > 2 else 0
    for row in range(0, n_whole, height(square)):
        rows = matrix(result[row], 0, height(square), n_outputs)
        for output in range(0, n_outputs, height(square)):
            some = matrix(outputs[output], 0, height(square), outputs.shape[1])
            store(rows, (0, output), transposed(load_padded(some, (0, row), square)))
    for output in range(n_outputs):
        for row in range(n_whole, n_rows):
            result[uintp(row), output] = outputs[output, uintp(row)]


@subroutine
def conclude(form: int, scores: tuple[np.ndarray, int, int, bool], result: np.ndarray, winners: np.ndarray) -> bool:
    """Write what `form` asks to `result` or `winners`, and return whether the scores are finite.

    `scores` is the tile, which is spoilt, its counts of outputs and rows, and whether it was computed in float32.
    """
    outputs, n_outputs, n_rows, rough = scores
    probe = like = vector_like(outputs)
    for output in range(n_outputs):
        zeros = like
        for row in range(0, n_rows, width(like)):
            zeros += load_padded(outputs, (output, row), like) * 0
        probe += zeros
    if form == WINNERS:
        _write_winners(outputs, n_outputs, winners)
    else:
        if form == PROBABILITIES and n_outputs == 1:
            _two_chances(outputs, n_rows)
        elif form == PROBABILITIES:
            _softmax(outputs, n_outputs, n_rows, rough, result)
        _write_rows(outputs, n_rows, result)
    return total(probe) == 0
