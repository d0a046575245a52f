"""Losses and their derivatives for a tile of rows. Outputs are (outputs, rows), so a vector spans rows, and a loss
over two outputs is as fully vectorised as one over thirty."""

from typing import Any

import numpy as np

from fastperc.kernels.jit import inlined
from fastperc.kernels.simd.functions import exp, log, logistic
from fastperc.kernels.simd.memory import load_padded, store_padded
from fastperc.kernels.simd.tile import Tile, maximum, total, vector_like, where_equal, where_less, width

SOFTMAX, BERNOULLI, SQUARED, SQUARED_HINGE = range(4)  # those of the linear models


@inlined
def softmax_loss(outputs: np.ndarray, labels: np.ndarray, weight: np.ndarray, n_rows: int, losses: np.ndarray) -> None:
    """`log(sum(exp(scores))) - scores[label]`."""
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
def bernoulli(score: Tile, target: Tile) -> tuple[Tile, Tile]:
    """`log(1 + exp(score)) - target * score`, and its derivative."""
    softplus = maximum(score, 0) + log(1 + exp(0 - maximum(score, 0 - score)))
    return softplus - score * target, logistic(score) - target


@inlined
def squared(score: Tile, target: Tile) -> tuple[Tile, Tile]:
    return (score - target) * (score - target) * 0.5, score - target


@inlined
def loss_and_delta(kind: int, outputs: Any, targets: Any, weight: np.ndarray, n_rows: int, sums: np.ndarray) -> None:
    """Add the weighted loss of each output to `sums`, and replace `outputs` with its derivative.

    `targets` is shaped like `outputs`, and +1 or -1 for the hinge. For `SOFTMAX` it is one row of labels, and all loss
    counts for output 0. `weight` is zero from `n_rows` to the end of that vector.
    """
    if kind == SOFTMAX:
        softmax_loss(outputs, targets[0], weight, n_rows, sums)
        return
    for output in range(outputs.shape[0]):
        summed = like = vector_like(outputs)
        for row in range(0, n_rows, width(like)):
            score, target = load_padded(outputs, (output, row), like), load_padded(targets, (output, row), like)
            if kind == SQUARED_HINGE:
                score = where_less(target * score, 1, score, target)
            value, delta = bernoulli(score, target) if kind == BERNOULLI else squared(score, target)
            share = load_padded(weight, row, like)
            summed += share * value
            store_padded(outputs, (output, row), share * delta)
        sums[output] += total(summed)
