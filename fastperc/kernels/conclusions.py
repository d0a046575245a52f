"""From a tile of scores, (outputs, rows) in either dtype, to float64 scores or probabilities, or to classes.

Each of these forms is a kernel `(outputs, spare, result, winners)` that is called by its address, so only those in use
are compiled. It writes to `result` or `winners`, and the other is empty. `outputs` has rows of whole vectors, and is
spoilt.
"""

from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types, uintp

from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.panel import TILE_ROWS
from fastperc.kernels.simd.functions import wide_exp
from fastperc.kernels.simd.indirect import address_of, caller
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


@kernel
def write_winners(outputs: np.ndarray, spare: np.ndarray, result: np.ndarray, winners: np.ndarray) -> None:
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


@kernel
def write_scores(outputs: np.ndarray, spare: np.ndarray, result: np.ndarray, winners: np.ndarray) -> None:
    for row in range(len(result)):
        spare[row] = 1
    _write_rows(outputs, spare, result)


@kernel
def write_probabilities(outputs: np.ndarray, spare: np.ndarray, result: np.ndarray, winners: np.ndarray) -> None:
    if len(outputs) == 1:
        _write_two_chances(outputs, spare, result)
    else:
        _exponentiate(outputs, spare, result)
        _write_rows(outputs, spare, result)


def _form_types(real: Any) -> tuple:
    return real[:, ::1], types.float64[::1], types.float64[:, ::1], types.intp[::1]


_call_form = caller(lambda arguments: _form_types(arguments[0].dtype))


@cache
def form_address(form: int, dtype: np.dtype) -> int:
    """For a tile of this dtype."""
    return address_of((write_scores, write_probabilities, write_winners)[form], _form_types(numba.from_dtype(dtype)))


@inlined
def conclude(address: int, outputs: np.ndarray, spare: np.ndarray, result: np.ndarray, winners: np.ndarray) -> bool:
    """Returns whether the scores are finite."""
    finite = _are_finite(outputs, max(len(result), winners.size))
    _call_form(address, (outputs, spare, result, winners))
    return finite
