"""Losses and their derivatives for a tile of rows. Outputs are (outputs, rows), so a vector spans rows, and a loss
over two outputs is as fully vectorised as one over thirty."""

import numpy as np

from fastperc.kernels.functions import exp, log, logistic
from fastperc.kernels.jit import inlined
from fastperc.kernels.memory import load_padded, store_padded
from fastperc.kernels.tile import maximum, total, vector_like, where_equal, width

SOFTMAX, LOGISTIC, SQUARED = range(3)


@inlined
def _softmax(outputs: np.ndarray, labels: np.ndarray, weight: np.ndarray, n_rows: int, losses: np.ndarray) -> None:
    loss = like = vector_like(outputs)
    for row in range(0, n_rows, width(like)):
        label, share = load_padded(labels, row, like), load_padded(weight, row, like)
        peak = load_padded(outputs, (0, row), like)
        for output in range(1, outputs.shape[0]):
            peak = maximum(peak, load_padded(outputs, (output, row), like))
        norm = right = like
        for output in range(outputs.shape[0]):
            score = load_padded(outputs, (output, row), like) - peak
            right = where_equal(label, output, score, right)
            power = exp(score)
            norm += power
            store_padded(outputs, (output, row), power)
        loss += share * (log(norm) - right)
        factor = share / norm
        for output in range(outputs.shape[0]):
            delta = load_padded(outputs, (output, row), like) * factor - where_equal(label, output, share, 0)
            store_padded(outputs, (output, row), delta)
    losses[0] += total(loss)


@inlined
def loss_and_delta(
    kind: int, outputs: np.ndarray, targets: np.ndarray, weight: np.ndarray, n_rows: int, losses: np.ndarray
) -> None:
    """Add the weighted loss of each output to `losses`, and replace `outputs` with its derivative.

    `targets` is shaped like `outputs`; for `SOFTMAX` it is one row of labels, and all loss counts for output 0.
    `weight` is zero from `n_rows` to the end of that vector.
    """
    if kind == SOFTMAX:
        _softmax(outputs, targets[0], weight, n_rows, losses)
        return
    for output in range(outputs.shape[0]):
        loss = like = vector_like(outputs)
        for row in range(0, n_rows, width(like)):
            score, target = load_padded(outputs, (output, row), like), load_padded(targets, (output, row), like)
            share = load_padded(weight, row, like)
            if kind == LOGISTIC:
                delta = logistic(score) - target
                loss += share * (maximum(score, 0) - score * target + log(1 + exp(0 - maximum(score, 0 - score))))
            else:
                delta = score - target
                loss += share * delta * delta * 0.5
            store_padded(outputs, (output, row), share * delta)
        losses[output] += total(loss)
