"""Backpropagation through a list of layers, and the two ways to train a stack of dense ones.

A stack is a list of weights (units below, units) and a list of biases, and its last layer has no activation.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from fastperc.reference.losses import loss_and_delta
from fastperc.reference.network.layers import Pass
from fastperc.reference.network.layers.dense import dense
from fastperc.reference.network.rprop import RETREAT, rprop_step

Arrays = list[np.ndarray]
Layer = Callable[[Any], Pass]


def network_gradient(
    X: Any, y: np.ndarray, layers: Sequence[Layer], loss: str, sample_weight: Any = None, setting: Any = None
) -> tuple[float, Arrays, Arrays]:
    """The summed loss, and its gradients for the weights and for the biases of the layers that have any."""
    values, backward_passes = X, []
    for layer in layers:
        values, backward = layer(values)
        backward_passes.append(backward)
    losses, deltas = loss_and_delta(loss, values, y, setting)
    if sample_weight is not None:
        losses, deltas = losses * sample_weight, deltas * sample_weight[:, None]
    gradients = []
    for backward in reversed(backward_passes):
        deltas, *own = backward(deltas)
        gradients += [own] if own else []
    return losses.sum(), [weights for weights, _ in gradients[::-1]], [biases for _, biases in gradients[::-1]]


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


def train_batches(
    X: np.ndarray, y: np.ndarray, network: tuple[Arrays, Arrays, str, str], batches: Any, alpha: float, step: Any
) -> list[float]:
    """Train `network`, which is (weights, biases, activation, loss), in place. Returns each batch's summed loss.

    `step(number of the array, array, gradient, number of the batch from 1)` is the optimiser.
    """
    (weights, biases, *_), history = network, []
    for count, batch in enumerate(batches, 1):
        value, weight_gradients, bias_gradients = loss_and_gradient(X[batch], y[batch], *network)
        decayed = [gradient + alpha * matrix for gradient, matrix in zip(weight_gradients, weights, strict=True)]
        for number, (array, gradient) in enumerate(zip(weights + biases, decayed + bias_gradients, strict=True)):
            step(number, array, gradient / len(batch), count)
        history.append(value)
    return history
