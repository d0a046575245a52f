"""Layers for a single row, which would leave most of a tile idle. They are called as `table.py` describes.

Going back, they find only deltas. Values are vectors in the scratch, padded to whole cache lines.
"""

from typing import Any

import numpy as np
from numba import uintp

from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.network.layers.table import Layer, activate, by_rows, differentiate
from fastperc.kernels.product import multiply_row
from fastperc.kernels.prototypes.distances import sweep
from fastperc.kernels.simd.functions import exp, sqrt
from fastperc.kernels.simd.memory import load, load_padded, matrix, store, store_padded
from fastperc.kernels.simd.tile import fma, height, row_sums, square_like, total, vector_like, width


@kernel
def dense(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    """Weights are (inputs, stride)."""
    below, own = layer.below, layer.own
    inputs, weights = scratch[below.values :][: below.units], matrix(parameters, layer.weights, below.units, own.stride)
    multiply_row(inputs, weights, scratch[own.values :], (0, own.units), parameters[layer.biases :], False)
    activate(layer, by_rows(scratch, own, 1)[0], own.units)


@inlined
def times_transposed(vector: np.ndarray, weights: np.ndarray, result: np.ndarray, adding: bool) -> None:
    """`weights @ vector`, for weights with padded rows. For one vector, that costs less than transposing them."""
    like, square = vector_like(result), square_like(result)
    for row in range(0, result.size, height(square)):
        sums = square
        for column in range(0, vector.size, width(like)):
            sums = fma(load_padded(weights, (row, column), square), load(vector, column, like), sums)
        store(result, row, row_sums(sums) + load(result, row, like) if adding else row_sums(sums))


@kernel
def dense_back(layer: Layer, parameters: Any, scratch: Any, n_rows: int, gradient: Any, first: bool) -> None:
    below, own, (values, deltas) = layer.below, layer.own, by_rows(scratch, layer.own, 1)
    differentiate(layer, values, own.units, deltas, gradient)
    weights = matrix(parameters, layer.weights, below.units, own.stride)
    times_transposed(deltas[0][: own.units], weights, scratch[below.deltas : below.deltas + below.units], False)


@kernel
def sparse(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    """`dense` for inputs that are mostly zero, whose weights are then never fetched."""
    below, own, like = layer.below, layer.own, vector_like(scratch)
    inputs, values = scratch[below.values :], scratch[own.values :]
    weights = matrix(parameters, layer.weights, below.units, own.stride)
    for unit in range(0, own.units, width(like)):
        store_padded(values, unit, load_padded(parameters, layer.biases + unit, like))
    for index in range(below.units):
        if inputs[index]:
            for unit in range(0, own.units, width(like)):
                sums = fma(load_padded(weights, (index, unit), like), inputs[index], load_padded(values, unit, like))
                store_padded(values, unit, sums)
    activate(layer, by_rows(scratch, own, 1)[0], own.units)


@kernel
def output(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    """For few units and no activation. Weights are (units, the stride below)."""
    below, own, like = layer.below, layer.own, vector_like(scratch)
    inputs = scratch[below.values : below.values + below.units]
    weights = matrix(parameters, layer.weights, own.units, below.stride)
    for unit in range(own.units):
        sums = like
        for index in range(0, below.units, width(like)):
            sums = fma(load(inputs, index, like), load_padded(weights, (unit, index), like), sums)
        scratch[uintp(own.values + unit)] = total(sums) + parameters[uintp(layer.biases + unit)]


@kernel
def output_back(layer: Layer, parameters: Any, scratch: Any, n_rows: int, gradient: Any, first: bool) -> None:
    below, own, like = layer.below, layer.own, vector_like(scratch)
    weights = matrix(parameters, layer.weights, own.units, below.stride)
    for index in range(0, below.units, width(like)):
        sums = like
        for unit in range(own.units):
            sums = fma(load_padded(weights, (unit, index), like), scratch[uintp(own.deltas + unit)], sums)
        store_padded(scratch, below.deltas + index, sums)


@inlined
def _fill_squares(layer: Layer, parameters: np.ndarray, scratch: np.ndarray) -> None:
    below, own = layer.below, layer.own
    point, squares = scratch[below.values : below.values + below.units], scratch[own.values : own.values + own.stride]
    sweep(point, matrix(parameters, layer.weights, below.units, own.stride), squares[: own.units], 0)


@kernel
def distances(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    """To the prototypes, which are the weights (inputs, stride)."""
    _fill_squares(layer, parameters, scratch)
    values, like = scratch[layer.own.values :], vector_like(scratch)
    for unit in range(0, layer.own.units, width(like)):
        store_padded(values, unit, sqrt(load_padded(values, unit, like)))


@kernel
def bumps(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    """`exp(-distances**2 / 2)`."""
    _fill_squares(layer, parameters, scratch)
    values, like = scratch[layer.own.values :], vector_like(scratch)
    for unit in range(0, layer.own.units, width(like)):
        store_padded(values, unit, exp(load_padded(values, unit, like) * -0.5))
