"""Backpropagation and Rprop. A network is a list of weights (units below, units) and a list of biases."""

from typing import Any

import numpy as np

RETREAT, STAY, ADVANCE = range(3)
Arrays = list[np.ndarray]


def _logistic(x: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(x / 2)) / 2


ACTIVATIONS: dict[str, Any] = {"relu": lambda x: np.maximum(x, 0), "tanh": np.tanh, "logistic": _logistic}
SLOPES: dict[str, Any] = {"relu": lambda y: y > 0, "tanh": lambda y: 1 - y * y, "logistic": lambda y: y * (1 - y)}


def forward(X: np.ndarray, weights: Arrays, biases: Arrays, activation: str) -> Arrays:
    """The values of every level, from X to the outputs before any softmax."""
    values = [X]
    for layer, (matrix, bias) in enumerate(zip(weights, biases, strict=True), 1):
        sums = values[-1] @ matrix + bias
        values.append(ACTIVATIONS[activation](sums) if layer < len(weights) else sums)
    return values


def _losses(outputs: np.ndarray, y: np.ndarray, loss: str) -> tuple[np.ndarray, np.ndarray]:
    """Each row's loss, and its derivative."""
    if loss == "softmax":
        shifted = outputs - outputs.max(axis=1, keepdims=True)
        powers = np.exp(shifted)
        norms, right = powers.sum(axis=1), (np.arange(len(y)), y)
        delta = powers / norms[:, None]
        delta[right] -= 1
        return np.log(norms) - shifted[right], delta
    targets = y.reshape(outputs.shape).astype(outputs.dtype)
    if loss == "logistic":
        return (np.logaddexp(0, outputs) - targets * outputs).sum(axis=1), _logistic(outputs) - targets
    return ((outputs - targets) ** 2).sum(axis=1) / 2, outputs - targets


def loss_and_gradient(
    X: np.ndarray, y: np.ndarray, weights: Arrays, biases: Arrays, activation: str, loss: str, sample_weight: Any = None
) -> tuple[float, Arrays, Arrays]:
    """The summed "softmax", "logistic" or "squared" loss, and its gradients for the weights and the biases."""
    values = forward(X, weights, biases, activation)
    losses, delta = _losses(values[-1], y, loss)
    if sample_weight is not None:
        losses, delta = losses * sample_weight, delta * sample_weight[:, None]
    weight_gradients: Arrays = []
    bias_gradients: Arrays = []
    for layer in reversed(range(len(weights))):
        weight_gradients.insert(0, values[layer].T @ delta)
        bias_gradients.insert(0, delta.sum(axis=0))
        if layer:
            delta = delta @ weights[layer].T * SLOPES[activation](values[layer])
    return losses.sum(), weight_gradients, bias_gradients


def rprop_step(weights: np.ndarray, gradient: np.ndarray, steps: np.ndarray, signs: np.ndarray, rule: tuple) -> None:
    """One step, in place. `rule` is (step_min, step_max, grow, shrink, on_flip)."""
    step_min, step_max, grow, shrink, on_flip = rule
    sign = np.sign(gradient)
    kept, flipped = sign * signs > 0, sign * signs < 0
    last_move = -signs * steps
    steps[:] = np.clip(np.where(kept, steps * grow, np.where(flipped, steps * shrink, steps)), step_min, step_max)
    if on_flip != ADVANCE:
        sign = np.where(flipped, 0, sign)
    weights -= sign * steps
    if on_flip == RETREAT:
        weights -= flipped * last_move
    signs[:] = sign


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
