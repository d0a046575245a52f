"""`activation(inputs @ weights + biases)`, by rows. Weights are (inputs, stride); `work` holds them transposed."""

from typing import Any

import numpy as np

from fastperc.kernels.jit import inlined
from fastperc.kernels.network.layers.one_row import times_transposed
from fastperc.kernels.network.layers.rounding import as_factor, both_ways, product
from fastperc.kernels.network.layers.table import NOWHERE, Layer, activate, by_rows, differentiate
from fastperc.kernels.simd.memory import matrix
from fastperc.kernels.simd.transpose import transpose_padded


@inlined
def _forward(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, pairs: Any) -> None:
    below, own = layer.below, layer.own
    (inputs, _), (values, _) = by_rows(scratch, below, n_rows), by_rows(scratch, own, n_rows)
    weights, rest = as_factor(pairs, layer, matrix(parameters, layer.weights, below.units, own.stride), own.units)
    product(rest, inputs[:, : below.units], weights, values, (0, own.units), parameters[layer.biases :], False)
    activate(layer, values, own.units)


@inlined
def _backward(layer: Layer, parameters: Any, scratch: Any, n_rows: int, gradient: Any, first: bool, pairs: Any) -> None:
    below, own, no_bias = layer.below, layer.own, scratch[:0]
    (inputs, input_deltas), (values, deltas) = by_rows(scratch, below, n_rows), by_rows(scratch, own, n_rows)
    differentiate(layer, values, own.units, deltas, gradient[layer.biases :])
    weight_gradient = matrix(gradient, layer.weights, below.units, own.stride)
    if layer.learns:
        factor, rest = as_factor(pairs, layer, deltas, own.units)
        product(rest, inputs[:, : below.units].T, factor, weight_gradient, (0, own.units), no_bias, True)
    weights = matrix(parameters, layer.weights, layer.n_deltas, own.stride)
    if below.deltas != NOWHERE and n_rows == 1 and pairs is None:
        times_transposed(deltas[0][: own.units], weights, input_deltas[0][: layer.n_deltas], False)
    elif below.deltas != NOWHERE:
        transposed = matrix(scratch, layer.work, own.units, below.stride)
        if first:
            transpose_padded(weights, transposed)
        factor, rest = as_factor(pairs, layer, transposed, layer.n_deltas)
        product(rest, deltas[:, : own.units], factor, input_deltas, (0, layer.n_deltas), no_bias, False)


forward, backward, rounded_forward, rounded_backward = both_ways("dense", _forward, _backward)
