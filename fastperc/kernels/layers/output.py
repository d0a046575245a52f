"""`inputs @ weights + biases`, from a tile by rows to one by lanes, as losses take it. Weights are transposed."""

import numpy as np

from fastperc.kernels.jit import kernel
from fastperc.kernels.layers.table import NOWHERE, Layer, by_lanes, by_rows
from fastperc.kernels.product import multiply
from fastperc.kernels.simd.memory import load_padded, matrix, store_padded
from fastperc.kernels.simd.tile import (
    fma,
    height,
    lane_numbers,
    row_sums,
    square_like,
    total,
    vector_like,
    where_less,
    width,
)


@kernel
def forward(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    below, own = layer.below, layer.own
    weights, (outputs, _) = matrix(parameters, layer.weights, own.units, below.stride), by_lanes(scratch, own)
    like, square, n_inputs = vector_like(scratch), square_like(scratch), below.units
    biases = parameters[layer.biases :]
    for row in range(0, n_rows, height(square)):
        rows = matrix(scratch, below.values + row * below.stride, height(square), below.stride)
        for output in range(len(outputs)):
            sums = square
            for column in range(0, n_inputs, width(like)):
                sums = fma(load_padded(rows, (0, column), square), load_padded(weights, (output, column), like), sums)
            # The rows past the last hold what an earlier call left there, which may be NaN.
            values = where_less(lane_numbers(like), n_rows - row, row_sums(sums) + biases[output], 0)
            store_padded(outputs, (output, row), values)


@kernel
def backward(
    layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, gradient: np.ndarray, first: bool
) -> None:
    below, own, no_bias = layer.below, layer.own, scratch[:0]
    (inputs, input_deltas), (_, deltas) = by_rows(scratch, below, n_rows), by_lanes(scratch, own)
    for output in range(own.units):
        sums = like = vector_like(scratch)
        for row in range(0, n_rows, width(like)):
            sums += load_padded(deltas, (output, row), like)
        gradient[layer.biases + output] += total(sums)
    weight_gradient = matrix(gradient, layer.weights, own.units, below.stride)
    multiply(deltas[:, :n_rows], inputs, weight_gradient, (0, below.units), no_bias, True)
    if below.deltas != NOWHERE:
        weights = matrix(parameters, layer.weights, own.units, below.stride)
        multiply(deltas[:, :n_rows].T, weights, input_deltas, (0, below.units), no_bias, False)
