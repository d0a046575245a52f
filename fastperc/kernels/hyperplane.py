"""The perceptron's steps one at a time, for users' own loops. They check their arguments on every call."""

from typing import Any

import numpy as np

from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.rows import check_row, row_add, row_dot


@inlined
def _check(X: Any, row: int, weights: np.ndarray) -> None:
    check_row(X, row)
    if weights.ndim != 1 or not 0 <= X.shape[1] == weights.size - 1 or weights.strides[0] != weights.itemsize:
        raise ValueError("weights must be contiguous, with an entry for each column and one for the threshold")


@kernel
def dot(X: Any, row: int, weights: np.ndarray) -> float:
    """`X[row] @ weights[:-1] + weights[-1]`, for a C-ordered array or a `Csr`."""
    _check(X, row, weights)
    return row_dot(X, row, weights[:0], weights, X.shape[0]) + weights[-1]


@kernel
def classify(X: Any, row: int, weights: np.ndarray) -> bool:
    """Whether `weights` (columns + 1,) call the row positive."""
    return dot(X, row, weights) > 0


@kernel
def update(X: Any, row: int, weights: np.ndarray, amount: float) -> None:
    """Add `amount` times the row, followed by its constant 1, to `weights` (columns + 1,) in place."""
    _check(X, row, weights)
    row_add(X, row, weights[:0], amount, weights)
    weights[-1] += amount
