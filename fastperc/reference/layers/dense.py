"""The dense layer, which is also the output layer and the one on sparse rows."""

from typing import Any

import numpy as np

from fastperc.reference.layers import Pass
from fastperc.reference.layers.activations import ACTIVATIONS


def dense(inputs: Any, weights: np.ndarray, biases: np.ndarray, activation: str, first: bool = False) -> Pass:
    """The `first` layer of a network has no use for the deltas of its inputs."""
    function, slope = ACTIVATIONS[activation]
    rows = inputs if inputs.ndim == 2 else inputs.reshape(len(inputs), -1)
    values = function(rows @ weights + biases)

    def backward(deltas: np.ndarray) -> tuple[np.ndarray, ...]:
        deltas = deltas * slope(values)
        return deltas if first else (deltas @ weights.T).reshape(inputs.shape), rows.T @ deltas, deltas.sum(axis=0)

    return values, backward
