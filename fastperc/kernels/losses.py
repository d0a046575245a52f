"""Losses and their derivatives for a tile of rows. Outputs are (outputs, rows), so a vector spans rows, and a loss
over two outputs is as fully vectorised as one over thirty."""

import numpy as np

from fastperc.kernels.jit import inlined
from fastperc.kernels.simd.functions import exp, log, logistic
from fastperc.kernels.simd.memory import load_padded, store_padded
from fastperc.kernels.simd.tile import Tile, maximum, total, vector_like, where_equal, where_less, width

# Of a score s, a target t and a setting q:
LOSSES = {
    "softmax": 0,  # log(sum(exp(s))) - s[t]
    "bernoulli": 1,  # log(1 + exp(s)) - t * s
    "squared": 2,  # (s - t)**2 / 2
    "poisson": 3,  # (exp(q * s) - t - t * (q * s - log(t))) / q**2: half the deviance, like "squared" for small q
    "quantile": 4,  # max(q * (t - s), (1 - q) * (s - t))
    "squared_hinge": 5,  # max(0, 1 - t * s)**2 / 2, for t of +1 or -1
}
SOFTMAX, BERNOULLI, SQUARED, POISSON, QUANTILE, SQUARED_HINGE = LOSSES.values()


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
def _pointwise(kind: int, setting: float, score: Tile, target: Tile) -> tuple[Tile, Tile]:
    """The loss and its derivative."""
    if kind == BERNOULLI:
        softplus = maximum(score, 0) + log(1 + exp(0 - maximum(score, 0 - score)))
        return softplus - score * target, logistic(score) - target
    if kind == POISSON:
        surplus = exp(score * setting) - target
        deviance = surplus - target * (score * setting - log(maximum(target, 1e-30)))
        return maximum(deviance, 0) * setting**-2, surplus * (1 / setting)
    residual = score - target
    if kind == SQUARED_HINGE:
        residual = where_less(target * score, 1, residual, 0)
    if kind == QUANTILE:
        slope = where_less(residual, 0, -setting, 1 - setting)
        return slope * residual, slope
    return residual * residual * 0.5, residual


@inlined
def loss_and_delta(
    loss: tuple, outputs: np.ndarray, targets: np.ndarray, weight: np.ndarray, n_rows: int, sums: np.ndarray
) -> None:
    """Add the weighted loss of each output to `sums`, and replace `outputs` with its derivative.

    `loss` is the kind, and each output's q, if any. `targets` is shaped like `outputs`; for `SOFTMAX` it is one row of
    labels, and all loss counts for output 0. `weight` is zero from `n_rows` to the end of that vector.
    """
    kind, settings = loss
    if kind == SOFTMAX:
        _softmax(outputs, targets[0], weight, n_rows, sums)
        return
    for output in range(outputs.shape[0]):
        summed = like = vector_like(outputs)
        setting = settings[output] if settings.size else 1.0
        for row in range(0, n_rows, width(like)):
            score, target = load_padded(outputs, (output, row), like), load_padded(targets, (output, row), like)
            value, delta = _pointwise(kind, setting, score, target)
            share = load_padded(weight, row, like)
            summed += share * value
            store_padded(outputs, (output, row), share * delta)
        sums[output] += total(summed)
