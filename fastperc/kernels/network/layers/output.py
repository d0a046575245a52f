"""`inputs @ weights + biases`, from a tile by rows to one by lanes, as losses take it.

Weights are (units, the stride below); `work` holds the inputs turned.
"""

import numpy as np

from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.network.layers.table import NOWHERE, Layer, by_lanes, by_rows, call_multiply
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
from fastperc.kernels.simd.transpose import transpose_rows

FEW_UNITS = 7  # up to this many, a sum across the lanes for each costs less than turning the inputs


@inlined
def _sum_across_lanes(inputs: np.ndarray, n_inputs: int, weights: np.ndarray, outputs: np.ndarray) -> None:
    like, square = vector_like(outputs), square_like(outputs)
    for row in range(0, len(inputs), height(square)):
        rows = matrix(inputs[row], 0, height(square), inputs.shape[1])
        for output in range(len(outputs)):
            sums = square
            for column in range(0, n_inputs, width(like)):
                sums = fma(load_padded(rows, (0, column), square), load_padded(weights, (output, column), like), sums)
            store_padded(outputs, (output, row), row_sums(sums))


@kernel
def forward(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    below, own, like = layer.below, layer.own, vector_like(scratch)
    (inputs, _), (outputs, _) = by_rows(scratch, below, n_rows), by_lanes(scratch, own)
    weights = matrix(parameters, layer.weights, own.units, below.stride)
    if own.units <= FEW_UNITS:
        _sum_across_lanes(inputs, below.units, weights, outputs)
    else:
        turned = matrix(scratch, layer.work, below.stride, own.stride)
        transpose_rows(inputs, below.units, turned)
        call_multiply(layer.multiply, (weights[:, : below.units], turned, outputs, (0, n_rows), scratch[:0], False))
    for output in range(own.units):
        bias = parameters[layer.biases + output]
        for row in range(0, n_rows, width(like)):
            # The rows past the last hold what an earlier call left there, which may be NaN.
            values = where_less(lane_numbers(like), n_rows - row, load_padded(outputs, (output, row), like) + bias, 0)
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
    if layer.learns:
        call_multiply(layer.multiply, (deltas[:, :n_rows], inputs, weight_gradient, (0, below.units), no_bias, True))
    if below.deltas != NOWHERE:
        weights = matrix(parameters, layer.weights, own.units, below.stride)
        call_multiply(layer.multiply, (deltas[:, :n_rows].T, weights, input_deltas, (0, below.units), no_bias, False))
