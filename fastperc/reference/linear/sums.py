"""Sums over rows for the linear solvers. X is dense."""

import numpy as np

from fastperc.reference.losses import loss_and_delta


def add_rows(X: np.ndarray, centre: np.ndarray, amounts: np.ndarray, sums: np.ndarray) -> None:
    sums += amounts @ np.column_stack([X - centre, np.ones(len(X))])


def add_gram(X: np.ndarray, centre: np.ndarray, weight: np.ndarray, extra: np.ndarray, gram: np.ndarray) -> None:
    Z = np.column_stack([X - centre, extra])
    gram += Z.T * weight @ Z


def label_loss(loss_name: str, scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`loss_and_delta` for class numbers: the squared losses aim at +1 for an output's class and -1 for the others."""
    if loss_name in ("softmax", "bernoulli"):
        return loss_and_delta(loss_name, scores, labels)
    classes = np.arange(scores.shape[1]) if scores.shape[1] > 1 else 1
    return loss_and_delta(loss_name, scores, np.where(labels[:, None] == classes, 1, -1))


def add_loss(
    X: np.ndarray,
    labels: np.ndarray,
    weight: np.ndarray,
    centre: np.ndarray,
    planes: np.ndarray,
    loss_name: str,
    gradient: np.ndarray,
) -> float:
    """The weighted loss, whose gradient is added to `gradient`. Like `planes`, that is (columns + 1, outputs)."""
    Z = np.column_stack([X - centre, np.ones(len(X))])
    losses, deltas = label_loss(loss_name, Z @ planes, labels)
    gradient += Z.T * weight @ deltas
    return weight @ losses
