"""From a tile of scores, (outputs, rows) in float64, to the rows' scores, probabilities or winning classes."""

from typing import Any

import numpy as np
from numba import uintp

from fastperc.kernels.jit import inlined, subroutine
from fastperc.kernels.simd.functions import exp
from fastperc.kernels.simd.memory import load_padded, store_padded
from fastperc.kernels.simd.tile import maximum, total, vector_like, where_less, width
from fastperc.kernels.simd.transpose import transpose

SCORES, PROBABILITIES, WINNERS = range(3)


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
def _softmax(outputs: np.ndarray, n_outputs: int, n_rows: int) -> None:
    """One output is the log-odds of the second class, and becomes two."""
    like, n_classes = vector_like(outputs), max(n_outputs, 2)
    for row in range(0, n_rows, width(like)):
        if n_outputs == 1:
            store_padded(outputs, (1, row), load_padded(outputs, (0, row), like))
            store_padded(outputs, (0, row), like)
        peak, norm = load_padded(outputs, (0, row), like), like
        for output in range(1, n_classes):
            peak = maximum(peak, load_padded(outputs, (output, row), like))
        for output in range(n_classes):
            power = exp(load_padded(outputs, (output, row), like) - peak)
            store_padded(outputs, (output, row), power)
            norm += power
        share = 1 / norm
        for output in range(n_classes):
            store_padded(outputs, (output, row), load_padded(outputs, (output, row), like) * share)


@subroutine
def conclude(form: int, outputs: np.ndarray, n_outputs: int, n_rows: int, result: np.ndarray, winners: Any) -> bool:
    """Write what `form` asks to `result` or `winners`, spoiling `outputs`. Returns whether the scores are finite."""
    probe = like = vector_like(outputs)
    for output in range(n_outputs):
        zeros = like
        for row in range(0, n_rows, width(like)):
            zeros += load_padded(outputs, (output, row), like) * 0
        probe += zeros
    if form == WINNERS:
        _write_winners(outputs, n_outputs, winners)
    else:
        if form == PROBABILITIES:
            _softmax(outputs, n_outputs, n_rows)
        n_whole = n_rows - n_rows % width(like) if result.shape[1] > 2 else 0
        transpose(outputs, result.shape[1], n_whole, result)
        for output in range(result.shape[1]):
            for row in range(n_whole, n_rows):
                result[uintp(row), output] = outputs[output, uintp(row)]
    return total(probe) == 0
