"""The perceptron rule. Weights end with the threshold's weight on a constant 1."""

from typing import Any, NamedTuple

import numpy as np

from fastperc.reference.data.sampling import RANDOM, pick_rows
from fastperc.reference.linear.hyperplane import classify, dot, update


class Learner(NamedTuple):
    """It learns from `(x - centre) * scale`, but keeps its weights for `x - centre`."""

    weights: np.ndarray  # (outputs, columns + 1); one output tells two classes apart
    lag: np.ndarray  # the sum of clock * update
    centre: np.ndarray
    scale: np.ndarray


def winner(scores: np.ndarray) -> int:
    return int(scores[0] > 0 if scores.size == 1 else scores.argmax())


def learn(block: tuple, picks: np.ndarray, learner: Learner, clock: int) -> int:
    """Apply the rule to the rows `picks` of `block`, which is (dense X, labels, weight), and count the updates."""
    (X, labels, weight), (weights, lag, centre, scale), n_updates = block, learner, 0
    for time, row in enumerate(picks.tolist(), clock):
        x, label = X[row] - centre, labels[row]
        guess = winner(weights[:, :-1] @ x + weights[:, -1])
        if guess != label:
            step = weight[row] * np.append(x * scale**2, 1)
            for output, sign in [(0, label - guess)] if len(weights) == 1 else [(label, 1), (guess, -1)]:
                weights[output] += sign * step
                lag[output] += sign * step * time
            n_updates += 1
    return n_updates


def learn_each(block: tuple, picks: np.ndarray, learner: Learner, clock: int, classes: np.ndarray) -> list[int]:
    """`learn` for each of the `classes` against the rest."""
    (X, labels, weight), (weights, lag, *scaling) = block, learner
    machines = (Learner(weights[own : own + 1], lag[own : own + 1], *scaling) for own in classes)
    return [
        learn((X, 1 * (labels == own), weight), picks, each, clock) for own, each in zip(classes, machines, strict=True)
    ]


def learn_epochs(block: tuple, active: np.ndarray, learner: Learner, clock: int, order: tuple, most: int) -> list[int]:
    """Each epoch's updates on the rows `active`, up to one that has none. `order` is (seed, first epoch, selection)."""
    (seed, first_epoch, selection), picks, updates = order, np.empty(active.size, np.int64), []
    for epoch in range(most):
        pick_rows(seed, first_epoch + epoch, 0, picks.size, selection, picks)
        updates.append(learn(block, active[picks], learner, clock + epoch * picks.size))
        if not updates[-1]:
            break
    return updates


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
    the picks of `Perceptron(random_state=seed)`. X is an array or a SciPy CSR matrix.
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
