"""From a tile of scores, (outputs, rows) in either dtype, to float64 scores or probabilities, or to classes."""

import numpy as np
from numba import uintp

from fastperc.kernels.jit import inlined, subroutine
from fastperc.kernels.panel import TILE_ROWS
from fastperc.kernels.simd.functions import wide_exp
from fastperc.kernels.simd.memory import (
    CACHE_LINE,
    first_line,
    load_column,
    load_padded,
    matrix,
    per_line,
    prefetch,
    store,
    store_padded,
)
from fastperc.kernels.simd.tile import (
    height,
    lane_numbers,
    maximum,
    minimum,
    square_like,
    total,
    vector_like,
    where_less,
    widened,
    width,
)
from fastperc.kernels.simd.transpose import transposed

SCORES, PROBABILITIES, WINNERS = range(3)
N_SPARE = 2 * TILE_ROWS  # the float64 scratch that `conclude` needs


def new_tile(n_outputs: int) -> np.ndarray:
    """Scratch for the scores of a tile of rows."""
    return np.empty(2 * (n_outputs + 7) * (TILE_ROWS + 8) + CACHE_LINE)


@inlined
def by_output_and_by_row(tile: np.ndarray, n_outputs: int) -> tuple[np.ndarray, np.ndarray]:
    """The scratch from `new_tile` as (outputs, rows) and (rows, outputs), both padded."""
    room, size, stride = tile[first_line(tile) :], n_outputs + -n_outputs % 8, TILE_ROWS + 8
    return matrix(room, 0, size, stride), matrix(room, size * stride, TILE_ROWS, size)


@inlined
def _are_finite(outputs: np.ndarray, n_rows: int) -> bool:
    probe = like = vector_like(outputs)
    for row in range(0, n_rows, width(like)):
        zeros = like
        for output in range(len(outputs)):
            zeros += load_padded(outputs, (output, row), like) * 0
        probe += where_less(lane_numbers(like), n_rows - row, zeros, 0)
    return total(probe) == 0


@inlined
def _write_winners(outputs: np.ndarray, winners: np.ndarray) -> None:
    like = vector_like(outputs)
    for first in range(0, winners.size, width(like)):
        best = load_padded(outputs, (0, first), like)
        winner = where_less(0, best, 1, 0) if len(outputs) == 1 else like
        for output in range(1, len(outputs)):
            score = load_padded(outputs, (output, first), like)
            winner, best = where_less(best, score, output, winner), maximum(best, score)
        store_padded(outputs, (0, first), winner)
    for row in range(winners.size):
        winners[row] = outputs[0, row]


@inlined
def _write_two_chances(outputs: np.ndarray, spare: np.ndarray, result: np.ndarray) -> None:
    """The one output is the log-odds of the second class."""
    like, chances = vector_like(outputs), matrix(spare, 0, 2, TILE_ROWS)
    for row in range(0, len(result), width(like)):
        score = load_padded(outputs, (0, row), like)
        odds, score_64 = widened(wide_exp(minimum(score, 0 - score))), widened(score)
        greater = 1 / (odds + 1)
        store_padded(chances, (0, row), where_less(0, score_64, odds * greater, greater))
        store_padded(chances, (1, row), where_less(0, score_64, greater, odds * greater))
    for row in range(len(result)):
        result[row, 0], result[row, 1] = chances[0, row], chances[1, row]


@inlined
def _exponentiate(outputs: np.ndarray, shares: np.ndarray, result: np.ndarray) -> None:
    """A softmax, but for each row's factor, which goes to `shares`. That is float64, so that a row then sums to 1."""
    like = vector_like(outputs)
    for row in range(0, len(result), width(like)):
        peak, norm = load_padded(outputs, (0, row), like), widened(like)
        for output in range(1, len(outputs)):
            peak = maximum(peak, load_padded(outputs, (output, row), like))
        for output in range(len(outputs)):
            for ahead in range(0, width(like), per_line(result)):  # fetching the result overlaps this arithmetic
                prefetch(result, (row, output * width(like) + ahead))
            power = wide_exp(load_padded(outputs, (output, row), like) - peak)
            store_padded(outputs, (output, row), power)
            norm += widened(power)
        store_padded(shares, row, 1 / norm)


@inlined
def _write_rows(outputs: np.ndarray, shares: np.ndarray, result: np.ndarray) -> None:
    """`result[:] = outputs.T * shares[:, None]`"""
    square = square_like(outputs)
    n_whole = len(result) - len(result) % height(square) if len(outputs) > 2 else 0
    for row in range(0, n_whole, height(square)):
        rows, factors = matrix(result[row], 0, height(square), len(outputs)), matrix(shares, row, height(square), 1)
        for output in range(0, len(outputs), height(square)):
            for ahead in range(0, height(square) ** 2, per_line(result)):
                prefetch(result, (row + height(square), output * height(square) + ahead))
            turned = widened(transposed(load_padded(outputs, (output, row), square)))
            store(rows, (0, output), turned * load_column(factors, (0, 0), turned))
    for output in range(len(outputs)):
        for row in range(uintp(n_whole), uintp(len(result))):
            result[row, output] = outputs[output, row] * shares[row]


@subroutine
def conclude(form: int, outputs: np.ndarray, spare: np.ndarray, result: np.ndarray, winners: np.ndarray) -> bool:
    """Write what `form` asks to `result` or `winners`, one of which is empty. Returns whether the scores are finite.

    `outputs` has rows of whole vectors, and is spoilt.
    """
    finite = _are_finite(outputs, max(len(result), winners.size))
    if form == WINNERS:
        _write_winners(outputs, winners)
    elif form == PROBABILITIES and len(outputs) == 1:
        _write_two_chances(outputs, spare, result)
    else:
        if form == PROBABILITIES:
            _exponentiate(outputs, spare, result)
        else:
            for row in range(len(result)):
                spare[row] = 1
        _write_rows(outputs, spare, result)
    return finite
