"""One row through any model. A layer is a function of a vector, such as those here with their weights bound."""

from collections.abc import Callable, Sequence

import numpy as np

from fastperc.reference.network.activations import ACTIVATIONS
from fastperc.reference.network.layers import Pass
from fastperc.reference.network.layers.branches import chain


def dense(inputs: np.ndarray, weights: np.ndarray, biases: np.ndarray, activation: str) -> np.ndarray:
    return ACTIVATIONS[activation][0](inputs @ weights + biases)


def distances(inputs: np.ndarray, prototypes: np.ndarray) -> np.ndarray:
    """`prototypes` is (inputs, units)."""
    return np.linalg.norm(prototypes - inputs[:, None], axis=0)


def bumps(inputs: np.ndarray, prototypes: np.ndarray) -> np.ndarray:
    return np.exp(-(distances(inputs, prototypes) ** 2) / 2)


def predict_row(
    row: np.ndarray,
    rescaling: Sequence[np.ndarray],
    layers: Sequence[Callable[..., np.ndarray]],
    link: str,
) -> tuple[int, np.ndarray]:
    """The winner and `out`. `rescaling` is the centre and scale of the row, and the mean and spread of the outputs."""
    centre, scale, mean, spread = rescaling
    values = (row - centre) * scale
    for layer in layers:
        values = layer(values)
    out = values * spread + mean
    if link in ("identity", "exp", "logistic"):
        return 0, np.exp(out) if link == "exp" else ACTIVATIONS[link][0](out)
    if link == "distances":
        return int(out.argmin()), out
    scores = np.append(0, out) if out.size == 1 else out
    odds = np.exp(scores - scores.max())
    return int(scores.argmax()), odds / odds.sum() if link == "softmax" else out


def predict_step(series: np.ndarray, layers: Sequence[Callable[..., Pass]]) -> np.ndarray:
    """The outputs of a network's layers after the `series` so far, which is replayed whole."""
    return chain(series[None], layers)[0][0]


def jacobian_row(row: np.ndarray, layers: Sequence[Callable[..., Pass]]) -> tuple[np.ndarray, np.ndarray]:
    """The outputs of a network's layers, and their derivatives (outputs, the numbers of the row)."""
    (outputs,), backward = chain(row[None], layers)
    return outputs, np.array([backward(seed[None])[0].ravel() for seed in np.eye(outputs.size)])
