"""A dense layer whose few units would leave most of a vector idle: the output layer, and an activation by lanes."""

import numpy as np

from fastperc.kernels.jit import kernel
from fastperc.kernels.network.layers import output
from fastperc.kernels.network.layers.table import Layer, activate, by_lanes, differentiate


@kernel
def forward(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    output.forward(layer, parameters, scratch, n_rows, key)
    activate(layer, by_lanes(scratch, layer.own)[0], n_rows)


@kernel
def backward(
    layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, gradient: np.ndarray, first: bool
) -> None:
    (values, deltas), unused = by_lanes(scratch, layer.own), scratch[layer.work :]
    differentiate(layer, values, n_rows, deltas, unused)
    output.backward(layer, parameters, scratch, n_rows, gradient, first)
