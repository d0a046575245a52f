"""Stochastic gradient descent for a stream of rows, whose columns' units are learnt on the way.

The weights stay in the units of X, so new statistics change the steps but not the model. A step is AdaGrad's on
rescaled columns, and touches only the columns where the row is not zero. Those that have never been zero are centred.
"""

from typing import Any

import numpy as np
from numba import uintp

from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.linear import label_loss
from fastperc.kernels.losses import SQUARED
from fastperc.kernels.rows import Csr, by_storage, entries, weight_of
from fastperc.kernels.simd.memory import matrix

# Of a column's non-zero entries: their count, recent mean and variance, and squared gradients. The last row of that
# table is the intercept's, and has the count of rows, their mean weight, and the `SQUARES` of their rescaled entries.
COUNT, MEAN, VARIANCE, GRADIENTS = range(4)
SQUARES = VARIANCE
FORGETTING = 8  # the statistics follow the latest eighth of the entries, so a wild first row does not last
LOGISTIC_RATE, SQUARED_RATE = 2.5, 0.3
PRIOR = 16.0  # squared gradients that every column starts with
FEWEST = 4  # entries that give a first idea of a variance
SETTLED = 32  # entries after which the units are taken as known
FAR = 8.0  # in spreads

_places = by_storage(lambda X, row: range(uintp(X.shape[1])), lambda X, row: entries(X, row))


def _dense_entry(X: np.ndarray, row: int, place: int) -> tuple[int, float]:
    return place, X[uintp(row), place]


def _sparse_entry(X: Csr, row: int, place: int) -> tuple[int, float]:
    return uintp(X.indices[place]), X.data[place]


_entry = by_storage(_dense_entry, _sparse_entry)


@inlined
def _units(table: np.ndarray, column: int, full: bool, rounding: float) -> tuple[float, float]:
    """A column's centre, and its variance around that; 0 while there is none to speak of."""
    count, mean, variance = table[column, COUNT], table[column, MEAN], table[column, VARIANCE]
    if not full:
        return 0.0, variance + mean * mean
    return mean, variance if count >= FEWEST and variance > (rounding * mean) ** 2 else 0.0


@inlined
def _note(table: np.ndarray, column: int, x: float, rounding: float, weights: np.ndarray, intercept: Any) -> tuple:
    """Take an entry into its column's statistics, and return the new units."""
    count = table[column, COUNT] = table[column, COUNT] + 1
    full = count == table[-1, COUNT]
    centre, before = _units(table, column, full, rounding)
    if count > FEWEST and 0 < FAR * FAR * before < (x - centre) ** 2:
        x = centre + np.copysign(FAR * np.sqrt(before), x - centre)
    offset, share = x - table[column, MEAN], 1 / count if count <= FEWEST else FORGETTING / (count + SETTLED)
    table[column, MEAN] += share * offset
    table[column, VARIANCE] = (1 - share) * (table[column, VARIANCE] + share * offset * offset)
    centre, variance = _units(table, column, full, rounding)
    if count <= SETTLED and table[column, GRADIENTS] > 0 and variance > 2 * before:
        for output in range(intercept.size):  # the steps so far were too long for this column
            surplus = weights[column, output] * (1 - np.sqrt(before / variance))
            weights[column, output] -= surplus
            intercept[output] += surplus * centre
    return centre, variance


@kernel
def learn_rows(
    X: Any,
    labels: np.ndarray,
    weight: np.ndarray,
    kind: int,
    alpha: float,
    rescaled: bool,
    rounding: float,
    table: np.ndarray,
    weights: np.ndarray,
    intercept: np.ndarray,
    work: np.ndarray,
    units: np.ndarray,
) -> bool:
    """Take a step for each row in turn; or change nothing and return False, if X is not finite.

    `weights` is (columns, outputs) and `table` (columns + 1, 4). If `rescaled`, `alpha` weighs the weights of rescaled
    columns, in rows of mean weight. `work` is zeros (3 * outputs + 1, 8), and `units` scratch (entries of
    the longest row, 2).
    """
    if len(weights) != X.shape[1] or weights.shape[1] != intercept.size or len(work) != 3 * intercept.size + 1:
        raise ValueError("coef_ and intercept_ do not fit each other and X")
    for row in range(X.shape[0]):
        for place in _places(X, row):
            if not abs(_entry(X, row, place)[1]) < 1e150:
                return False
    n_outputs, whole = intercept.size, table[-1]
    scores, loss_work = work[:n_outputs], (work[n_outputs:], matrix(work[2 * n_outputs + 1], 0, 1, n_outputs)[0])
    for row in range(X.shape[0]):
        share = weight_of(weight, row)
        if share == 0:
            continue
        whole[COUNT] += 1
        whole[MEAN] += (share - whole[MEAN]) / whole[COUNT]
        squares, largest = 1.0, FAR * FAR
        for number, place in enumerate(_places(X, row)):
            column, x = _entry(X, row, place)
            centre, variance = _note(table, column, x * 1.0, rounding, weights, intercept) if x != 0 else (0.0, 0.0)
            precision = 1 / variance if variance > 1e-300 else 0.0
            units[number, 0], units[number, 1] = centre, precision
            square = (x - centre) ** 2 * precision
            squares, largest = squares + square, max(largest, square)
        damping = FAR * FAR / largest
        whole[SQUARES] += squares * damping

        for output in range(n_outputs):
            score = intercept[output]
            for place in _places(X, row):
                column, x = _entry(X, row, place)
                score += x * weights[column, output]
            scores[output, 0] = score
        label_loss(kind, scores, labels[row : row + 1], weight[:0], 1, loss_work)
        size = 0.0
        for output in range(n_outputs):
            scores[output, 0] *= share * damping
            size += scores[output, 0] ** 2
        if size == 0:
            continue

        rate = (SQUARED_RATE if kind == SQUARED else LOGISTIC_RATE) * np.sqrt(whole[COUNT] / whole[SQUARES])
        whole[GRADIENTS] += size
        for output in range(n_outputs):
            intercept[output] -= rate / np.sqrt(whole[GRADIENTS] + PRIOR * whole[MEAN] ** 2) * scores[output, 0]
        for number, place in enumerate(_places(X, row)):
            column, x = _entry(X, row, place)
            centre, precision = units[number, 0], units[number, 1]
            if precision > 0:
                table[column, GRADIENTS] += size * (x - centre) ** 2 * precision
                step = rate / np.sqrt(table[column, GRADIENTS] + PRIOR * whole[MEAN] ** 2)
                # The column's entries share the penalty. It is taken at the step's end, so it never overshoots.
                decay = step * alpha * (whole[MEAN] if rescaled else precision)
                kept = table[column, COUNT] / (table[column, COUNT] + decay)
                for output in range(n_outputs):
                    before = weights[column, output]
                    weights[column, output] = (before - step * precision * (x - centre) * scores[output, 0]) * kept
                    intercept[output] -= (weights[column, output] - before) * centre
    return True
