"""The perceptron rule. Weights end with the threshold's weight on a constant 1. X is an array or a SciPy CSR matrix."""

from typing import Any

import numpy as np

from fastperc.reference.data.sampling import RANDOM, pick_rows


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


def rescaled(X: np.ndarray) -> np.ndarray:
    """Standardise columns that are seldom zero; divide the others by the root mean square of their non-zero entries."""
    counts = np.count_nonzero(X, axis=0)
    nearly_full = counts / len(X) >= 0.9
    centred = X - np.where(nearly_full, X.mean(axis=0), 0)
    size = np.sqrt((centred**2).sum(axis=0) / np.where(nearly_full, len(X), np.maximum(counts, 1)))
    return np.divide(centred, size, out=np.zeros_like(X), where=size > 0)


def train_perceptron(
    X: Any, labels: np.ndarray, n_epochs: int, seed: int, selection: int = RANDOM, sample_weight: Any = None
) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """Run the rule from zero weights, on labels numbered from 0. More than two classes get one joint model.

    Returns the last and the averaged weights, both (outputs, columns + 1), and the updates of each epoch. It makes
    the picks of `Perceptron(random_state=seed)`.
    """
    n_rows, n_columns = X.shape
    binary = labels.max() == 1
    weights = np.zeros((1 if binary else labels.max() + 1, n_columns + 1), X.dtype)
    lag = np.zeros(weights.shape)  # an update at time t is missing from the t weights before it
    picks, updates = np.empty(n_rows, np.int64), [0] * n_epochs
    for epoch in range(n_epochs):
        pick_rows(seed, epoch, 0, n_rows, selection, picks)
        for clock, row in enumerate(picks.tolist(), epoch * n_rows):
            label = labels[row]
            guess = int(classify(X, row, weights[0])) if binary else dot(X, row, weights).argmax()
            if guess != label:
                updates[epoch] += 1
                amount = 1.0 if sample_weight is None else sample_weight[row]
                for output, sign in [(0, label - guess)] if binary else [(label, 1), (guess, -1)]:
                    update(X, row, weights[output], sign * amount)
                    update(X, row, lag[output], sign * amount * clock)
    return weights, weights - lag / (n_epochs * n_rows), updates
