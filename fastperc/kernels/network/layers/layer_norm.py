"""`(x - mean) / sqrt(variance + EPSILON) * weights + biases` over the channels of each step or pixel, by rows.

`work` keeps the mean and the inverse deviation of each, for the backward pass.
"""

import numpy as np

from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.network.layers.table import NOWHERE, Layer, by_rows
from fastperc.kernels.simd.memory import load, load_padded, matrix, store, store_padded
from fastperc.kernels.simd.tile import Tile, fma, lane_numbers, total, vector_like, where_less, width

EPSILON = 1e-5


@inlined
def _centred(x: np.ndarray, index: int, mean: float) -> Tile:
    """A vector of `x - mean`, with zeros past the end."""
    like = vector_like(x)
    return where_less(lane_numbers(like), x.size - index, load_padded(x, index, like) - mean, 0)


@kernel
def forward(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    (inputs, _), (values, _) = by_rows(scratch, layer.below, n_rows), by_rows(scratch, layer.own, n_rows)
    like, size, n_places = vector_like(scratch), layer.grid.channels, layer.grid.width
    for place in range(n_places):
        kept = matrix(scratch, layer.work + 2 * place * n_rows, n_rows, 2)
        span = slice(place * size, (place + 1) * size)
        # A loop over the rows for each stage, so that one row's sum across the lanes does not hold up the next.
        for row in range(n_rows):
            sums = like
            for index in range(0, size, width(like)):
                sums += load(inputs[row][span], index, like)
            kept[row, 0] = total(sums) / size
        for row in range(n_rows):
            squares = like
            for index in range(0, size, width(like)):
                offset = _centred(inputs[row][span], index, kept[row, 0])
                squares = fma(offset, offset, squares)
            kept[row, 1] = 1 / np.sqrt(total(squares) / size + EPSILON)
        for index in range(0, size, width(like)):
            weights = load_padded(parameters, layer.weights + index, like)
            biases = load_padded(parameters, layer.biases + index, like)
            for row in range(n_rows):
                normal = _centred(inputs[row][span], index, kept[row, 0]) * kept[row, 1]
                store(values[row][span], index, fma(normal, weights, biases))


@kernel
def backward(
    layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, gradient: np.ndarray, first: bool
) -> None:
    (inputs, input_deltas), (_, deltas) = by_rows(scratch, layer.below, n_rows), by_rows(scratch, layer.own, n_rows)
    like, size, weights = vector_like(scratch), layer.grid.channels, parameters[layer.weights :]
    for place in range(layer.grid.width):
        kept = matrix(scratch, layer.work + 2 * place * n_rows, n_rows, 2)
        span = slice(place * size, (place + 1) * size)
        for index in range(0, size, width(like)):
            by_weights = load_padded(gradient, layer.weights + index, like)
            by_biases = load_padded(gradient, layer.biases + index, like)
            for row in range(n_rows):
                delta = load(deltas[row][span], index, like)
                by_weights = fma(delta, _centred(inputs[row][span], index, kept[row, 0]) * kept[row, 1], by_weights)
                by_biases += delta
            store_padded(gradient, layer.weights + index, by_weights)
            store_padded(gradient, layer.biases + index, by_biases)
        for row in range(0 if layer.below.deltas == NOWHERE else n_rows):
            x, mean, inverse = inputs[row][span], kept[row, 0], kept[row, 1]
            sums = overlaps = like
            for index in range(0, size, width(like)):
                delta = load(deltas[row][span], index, like) * load_padded(weights, index, like)
                sums, overlaps = sums + delta, fma(delta, _centred(x, index, mean), overlaps)
            shift, tilt = total(sums) / size, total(overlaps) * inverse * inverse / size
            for index in range(0, size, width(like)):
                delta = load(deltas[row][span], index, like) * load_padded(weights, index, like)
                store(input_deltas[row][span], index, (delta - shift - _centred(x, index, mean) * tilt) * inverse)
