"""The dense layer with the factors of its products rounded to bfloat16, which lets one instruction add two.

The first half of a product's depth is paired with the second. `work` holds the weights transposed and paired, then the
pairs of the right factor, and then those of the left one.
"""

import numpy as np

from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.network.layers.table import NOWHERE, Layer, activate, by_rows, differentiate
from fastperc.kernels.product import multiply
from fastperc.kernels.simd.bfloat16 import paired
from fastperc.kernels.simd.memory import load, load_padded, matrix, store_padded
from fastperc.kernels.simd.tile import vector_like, width
from fastperc.kernels.simd.transpose import transpose_padded


@inlined
def _half(count: int) -> int:
    return (count + 1) // 2


@inlined
def _pair_rows(source: np.ndarray, pairs: np.ndarray) -> None:
    like, half = vector_like(source), _half(len(source))
    for row in range(half):
        for column in range(0, source.shape[1], width(like)):
            high = load_padded(source, (row + half, column), like) if row + half < len(source) else like
            store_padded(pairs, (row, column), paired(load_padded(source, (row, column), like), high))


@inlined
def _pair_columns(source: np.ndarray, n_columns: int, pairs: np.ndarray) -> None:
    like, half = vector_like(source), _half(n_columns)
    for row in range(len(source)):
        low, high = source[row], source[row][half:n_columns]
        for column in range(0, half, width(like)):
            store_padded(pairs, (row, column), paired(load_padded(low, column, like), load(high, column, like)))


@kernel
def forward(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    below, own = layer.below, layer.own
    (inputs, _), (values, _) = by_rows(scratch, below, n_rows), by_rows(scratch, own, n_rows)
    start, depth = layer.work + own.units * below.stride, _half(below.units)
    right = matrix(scratch, start, depth, own.stride)
    left = matrix(scratch, start + right.size, n_rows, below.stride)
    _pair_rows(matrix(parameters, layer.weights, below.units, own.stride), right)
    _pair_columns(inputs, below.units, left)
    multiply(left[:, :depth], right, values, (0, own.units), parameters[layer.biases :], False, True)
    activate(layer, values, own.units)


@kernel
def backward(
    layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, gradient: np.ndarray, first: bool
) -> None:
    below, own, no_bias = layer.below, layer.own, scratch[:0]
    (inputs, input_deltas), (values, deltas) = by_rows(scratch, below, n_rows), by_rows(scratch, own, n_rows)
    differentiate(layer, values, own.units, deltas, gradient[layer.biases :])
    start = layer.work + own.units * below.stride
    right = matrix(scratch, start, _half(n_rows), own.stride)
    left = matrix(scratch, start + right.size, _half(n_rows), below.stride)
    _pair_rows(deltas, right)
    _pair_rows(inputs, left)
    weight_gradient = matrix(gradient, layer.weights, below.units, own.stride)
    multiply(left[:, : below.units].T, right, weight_gradient, (0, own.units), no_bias, True, True)
    if below.deltas != NOWHERE:
        transposed = matrix(scratch, layer.work, own.units, below.stride)
        left = matrix(scratch, start, n_rows, own.stride)
        if first:
            transpose_padded(matrix(parameters, layer.weights, below.units, own.stride), transposed)
            _pair_rows(transposed, transposed)
        _pair_columns(deltas, own.units, left)
        multiply(left[:, : _half(own.units)], transposed, input_deltas, (0, below.units), no_bias, False, True)
