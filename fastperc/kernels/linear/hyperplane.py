"""The perceptron's own steps, for users' loops: the textbook rule, with the arguments checked on every call."""

from typing import Any

import numpy as np
from numba import types

from fastperc.kernels.arguments import INTEGER, NUMBER, PICKS, ROWS, VECTOR, array_of, changed, expecting
from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.linear.perceptron import PerceptronLearner, apply_rule, move, score
from fastperc.kernels.rows import Block, check_row, check_rows

_UNWEIGHTED, _NO_COLUMNS = np.empty(0), np.empty(0, np.intp)

_expect_row = expecting(X=ROWS, row=INTEGER, weights=VECTOR)
_expect_update = expecting(X=ROWS, row=INTEGER, weights=changed(VECTOR), amount=NUMBER)
_expect_picks = expecting(X=ROWS, positive=array_of(1, types.boolean), picks=PICKS, weights=changed(VECTOR))


@inlined
def _textbook(X: Any, weights: np.ndarray) -> Any:
    if not 0 <= X.shape[1] == weights.size - 1 or (weights.size > 1 and weights.strides[0] != weights.itemsize):
        raise ValueError("weights must be contiguous, with an entry for each column and one for the threshold")
    unused: Any = None
    return PerceptronLearner(weights, unused, weights[:0], unused, _NO_COLUMNS, unused, unused, 1)


@kernel
def dot(X: Any, row: int, weights: np.ndarray) -> float:
    """`X[row] @ weights[:-1] + weights[-1]`, for a C-ordered array or a `Csr`."""
    _expect_row(X, row, weights)
    check_row(X, row)
    return score(X, row, _textbook(X, weights), weights[:-1], X.shape[0]) + weights[-1]


@kernel
def classify(X: Any, row: int, weights: np.ndarray) -> bool:
    """Whether `weights` (columns + 1,) call the row positive."""
    return dot(X, row, weights) > 0


@kernel
def update(X: Any, row: int, weights: np.ndarray, amount: float) -> None:
    """Add `amount` times the row, followed by its constant 1, to `weights` (columns + 1,) in place."""
    _expect_update(X, row, weights, amount)
    check_row(X, row)
    move(X, row, _textbook(X, weights), weights, None, amount, (0, row))


@kernel
def learn_picks(X: Any, positive: np.ndarray, picks: np.ndarray, weights: np.ndarray) -> int:
    """Classify the rows `picks` in turn, and update `weights` (columns + 1,) by each wrong one. Counts the updates.

    `positive` (rows,) is boolean. Knowing the picks ahead lets it fetch rows early, which single steps cannot.
    """
    _expect_picks(X, positive, picks, weights)
    if positive.size != X.shape[0]:
        raise ValueError("positive must have an entry for each row")
    check_rows(X, picks)
    return apply_rule(Block(X, positive, _UNWEIGHTED), picks, _textbook(X, weights), 0)
