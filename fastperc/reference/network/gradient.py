"""Backpropagation through a list of layers, and training a stack of dense ones by Rprop.

A stack is a list of weights (units below, units) and a list of biases, and its last layer has no activation.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from fastperc.reference.losses import loss_and_delta
from fastperc.reference.network.layers import Pass
from fastperc.reference.network.layers.branches import chain
from fastperc.reference.network.layers.dense import dense
from fastperc.reference.network.rprop import RETREAT, rprop_step

Arrays = list[np.ndarray]
Layer = Callable[[Any], Pass]


def network_gradient(
    X: Any, y: np.ndarray, layers: Sequence[Layer], loss: str, sample_weight: Any = None, setting: Any = None
) -> tuple[float, Arrays, Arrays]:
    """The summed loss, and its gradients for the weights and for the biases of the layers that have any."""
    values, backward = chain(X, layers)
    losses, deltas = loss_and_delta(loss, values, y, setting)
    if sample_weight is not None:
        losses, deltas = losses * sample_weight, deltas * sample_weight[:, None]
    _, *gradients = backward(deltas)
    return losses.sum(), gradients[::2], gradients[1::2]


def network_forward(X: Any, layers: Sequence[Layer]) -> np.ndarray:
    return chain(X, layers)[0]


def network_backward(X: Any, layers: Sequence[Layer], derivatives: np.ndarray) -> tuple[Arrays, Arrays]:
    """The gradients for the weights and for the biases, of a loss with these derivatives by the outputs."""
    _, *gradients = chain(X, layers)[1](derivatives)
    return gradients[::2], gradients[1::2]


def stack(weights: Arrays, biases: Arrays, activation: str) -> list[Layer]:
    activations = [activation] * (len(weights) - 1) + ["identity"]
    return [
        partial(dense, weights=matrix, biases=bias, activation=name, first=matrix is weights[0])
        for matrix, bias, name in zip(weights, biases, activations, strict=True)
    ]


def forward(X: Any, weights: Arrays, biases: Arrays, activation: str) -> Arrays:
    """The values of every layer of a stack, from X to the outputs before any softmax."""
    values = [X]
    for layer in stack(weights, biases, activation):
        values.append(layer(values[-1])[0])
    return values


def loss_and_gradient(
    X: Any, y: np.ndarray, weights: Arrays, biases: Arrays, activation: str, loss: str, sample_weight: Any = None
) -> tuple[float, Arrays, Arrays]:
    """`network_gradient` for a stack."""
    return network_gradient(X, y, stack(weights, biases, activation), loss, sample_weight)


def train_network(
    X: np.ndarray, y: np.ndarray, weights: Arrays, biases: Arrays, activation: str, loss: str, n_epochs: int
) -> list[float]:
    """Train in place with rprop+ and no decay. Returns the mean loss before each step."""
    parameters, history = weights + biases, []
    states = [(np.full_like(array, 0.01), np.zeros(array.shape, np.int8)) for array in parameters]
    for _ in range(n_epochs):
        value, weight_gradients, bias_gradients = loss_and_gradient(X, y, weights, biases, activation, loss)
        for array, gradient, (steps, signs) in zip(parameters, weight_gradients + bias_gradients, states, strict=True):
            rprop_step(array, gradient, steps, signs, (1e-6, 50, 1.2, 0.5, RETREAT))
        history.append(value / len(X))
    return history
