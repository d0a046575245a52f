"""The dense layer, which is also the output layer and the one on sparse rows."""

from operator import matmul
from typing import Any

import numpy as np

from fastperc.reference.network.activations import ACTIVATIONS
from fastperc.reference.network.layers import Pass


def bfloat16_product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Each factor is rounded to the upper half of a float32."""
    left, right = (
        ((factor.astype(np.float32).view(np.uint32) + 0x8000) & 0xFFFF0000).view(np.float32) for factor in (left, right)
    )
    return left @ right


def dense(
    inputs: Any, weights: np.ndarray, biases: np.ndarray, activation: str, first: bool = False, times: Any = matmul
) -> Pass:
    """The `first` layer of a network has no use for the deltas of its inputs."""
    function, slope = ACTIVATIONS[activation]
    rows = inputs if inputs.ndim == 2 else inputs.reshape(len(inputs), -1)
    values = function(sums := times(rows, weights) + biases)

    def backward(deltas: np.ndarray) -> tuple[np.ndarray, ...]:
        deltas = deltas * slope(sums, values)
        passed_on = deltas if first else times(deltas, weights.T).reshape(inputs.shape)
        return passed_on, times(rows.T, deltas), deltas.sum(axis=0)

    return values, backward
