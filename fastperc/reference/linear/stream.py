"""Stochastic gradient descent for a stream of rows, whose columns' units are learnt on the way."""

import numpy as np

from fastperc.reference.linear.running import add_row, centre_and_scale, kept_share
from fastperc.reference.linear.sums import label_loss

PRIOR = 16.0
RATES = {"softmax": 2.5, "bernoulli": 1.8, "squared": 0.3}


def learn_row(
    x: np.ndarray,
    label: int,
    share: float,
    settings: tuple,
    table: np.ndarray,
    weights: np.ndarray,
    intercept: np.ndarray,
) -> None:
    """One step, in place, for a row of positive weight. `settings` is (loss name, alpha, rescaled, rounding)."""
    loss_name, alpha, rescaled, rounding = settings
    columns, whole = np.flatnonzero(x), table[-1]
    x, mine = x[columns], table[columns]
    moments, count, gradients = mine.T[:3], mine[:, 0], mine[:, 3]

    def derivatives() -> np.ndarray:
        return label_loss(loss_name, (x @ weights[columns] + intercept)[None], np.array([label]))[1][0]

    def move_to(moved: np.ndarray) -> None:
        intercept[:] -= centre @ (moved - weights[columns])
        weights[columns] = moved

    centre, old_scale = centre_and_scale(moments, whole[0], rounding)
    add_row(moments, x)
    _, scale = centre_and_scale(moments, whole[0] + 1, rounding)
    limit = count * scale * RATES[loss_name] * np.sqrt(whole[0] / max(whole[2], 1))
    limit = (limit * (1 - np.linalg.norm(derivatives()))).clip(abs(weights[columns]).max(axis=1) / 2, limit)
    ratio = np.divide(scale, old_scale, out=np.ones(x.size), where=old_scale > 0)
    move_to(weights[columns] * kept_share(weights[columns].T, limit, ratio)[:, None])

    z, delta = (x - centre) * scale, share * derivatives()
    whole += 1, (share - whole[1]) / (whole[0] + 1), 1 + z @ z, delta @ delta
    gradients += delta @ delta * z**2
    rate, prior = RATES[loss_name] * np.sqrt(whole[0] / whole[2]), PRIOR * whole[1] ** 2
    step = rate / np.sqrt(gradients + prior) * (scale > 0)
    decay = count / (count + step * alpha * (whole[1] if rescaled else scale**2))
    move_to((weights[columns] - np.outer(step * scale * z, delta)) * decay[:, None])
    intercept -= rate / np.sqrt(whole[3] + prior) * delta
    table[columns] = mine


def learn_rows(block: tuple, settings: tuple, table: np.ndarray, weights: np.ndarray, intercept: np.ndarray) -> None:
    """`block` is (dense X, labels, weight)."""
    for x, label, share in zip(*block, strict=True):
        if share:
            learn_row(x, label, share, settings, table, weights, intercept)
