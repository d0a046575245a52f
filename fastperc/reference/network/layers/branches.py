"""Layers in a row, and a residual connection around some."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastperc.reference.network.layers import Pass


def chain(inputs: Any, layers: Sequence[Callable[[Any], Pass]]) -> Pass:
    """Its gradients are those of its layers, in order."""
    values, backward_passes = inputs, []
    for layer in layers:
        values, layer_backward = layer(values)
        backward_passes.append(layer_backward)

    def backward(deltas: np.ndarray) -> tuple[np.ndarray, ...]:
        gradients: list[np.ndarray] = []
        for layer_backward in reversed(backward_passes):
            deltas, *own = layer_backward(deltas)
            gradients[:0] = own
        return deltas, *gradients

    return values, backward


def residual(inputs: np.ndarray, layers: Sequence[Callable[[Any], Pass]]) -> Pass:
    values, branch_backward = chain(inputs, layers)

    def backward(deltas: np.ndarray) -> tuple[np.ndarray, ...]:
        by_branch, *gradients = branch_backward(deltas)
        return deltas + by_branch, *gradients

    return inputs + values, backward
