"""The perceptron's own steps. Weights end with the threshold's weight on a constant 1. X is an array or CSR."""

from typing import Any

import numpy as np


def _row(X: Any, row: int) -> tuple[Any, np.ndarray]:
    """The columns and values of a row."""
    if isinstance(X, np.ndarray):
        return slice(X.shape[1]), X[row]
    stored = slice(X.indptr[row], X.indptr[row + 1])
    return X.indices[stored], X.data[stored]


def dot(X: Any, row: int, weights: np.ndarray) -> Any:
    """The row's score; or its scores, for weights of shape (classes, columns + 1)."""
    columns, values = _row(X, row)
    return weights[..., columns] @ values + weights[..., -1]


def classify(X: Any, row: int, weights: np.ndarray) -> bool:
    return dot(X, row, weights) > 0


def update(X: Any, row: int, weights: np.ndarray, amount: float) -> None:
    columns, values = _row(X, row)
    weights[columns] += np.multiply(amount, values, dtype=weights.dtype)
    weights[-1] += amount


def learn_picks(X: Any, positive: np.ndarray, picks: np.ndarray, weights: np.ndarray) -> int:
    n_updates = 0
    for row in picks:
        if classify(X, row, weights) != positive[row]:
            update(X, row, weights, 1.0 if positive[row] else -1.0)
            n_updates += 1
    return n_updates
