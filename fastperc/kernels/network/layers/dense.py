"""`activation(inputs @ weights + biases)`, by rows. Weights are (inputs, stride); `work` holds them transposed."""

import numpy as np

from fastperc.kernels.jit import kernel
from fastperc.kernels.network.layers.one_row import times_transposed
from fastperc.kernels.network.layers.table import NOWHERE, Layer, activate, by_rows, differentiate
from fastperc.kernels.product import multiply
from fastperc.kernels.simd.memory import matrix
from fastperc.kernels.simd.transpose import transpose_padded


@kernel
def forward(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    below, own = layer.below, layer.own
    (inputs, _), (values, _) = by_rows(scratch, below, n_rows), by_rows(scratch, own, n_rows)
    weights = matrix(parameters, layer.weights, below.units, own.stride)
    multiply(inputs[:, : below.units], weights, values, (0, own.units), parameters[layer.biases :], False)
    activate(layer, values, own.units)


@kernel
def backward(
    layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, gradient: np.ndarray, first: bool
) -> None:
    below, own, no_bias = layer.below, layer.own, scratch[:0]
    (inputs, input_deltas), (values, deltas) = by_rows(scratch, below, n_rows), by_rows(scratch, own, n_rows)
    differentiate(layer, values, own.units, deltas, gradient[layer.biases :])
    weight_gradient = matrix(gradient, layer.weights, below.units, own.stride)
    if layer.learns:
        multiply(inputs[:, : below.units].T, deltas, weight_gradient, (0, own.units), no_bias, True)
    weights = matrix(parameters, layer.weights, layer.n_deltas, own.stride)
    if below.deltas != NOWHERE and n_rows == 1:
        times_transposed(deltas[0][: own.units], weights, input_deltas[0][: layer.n_deltas], False)
    elif below.deltas != NOWHERE:
        transposed = matrix(scratch, layer.work, own.units, below.stride)
        if first:
            transpose_padded(weights, transposed)
        multiply(deltas[:, : own.units], transposed, input_deltas, (0, layer.n_deltas), no_bias, False)
