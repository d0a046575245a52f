"""A first dense layer on CSR rows, at a cost that follows their entries. Weights are (inputs, stride).

Its inputs are never laid out in a tile: `gather` comes before `forward` for each row, and `scatter` after `backward`.
"""

import numpy as np
from numba import uintp

from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.network.layers.table import Layer, activate, by_rows, differentiate
from fastperc.kernels.rows import Csr, entries
from fastperc.kernels.simd.memory import load_padded, matrix, store_padded
from fastperc.kernels.simd.tile import fma, vector_like, width


@inlined
def gather(X: Csr, row: int, layer: Layer, parameters: np.ndarray, scratch: np.ndarray, slot: int) -> None:
    own, like = layer.own, vector_like(scratch)
    weights = matrix(parameters, layer.weights, layer.below.units, own.stride)
    for column in range(0, own.units, width(like)):
        sums = load_padded(parameters, layer.biases + column, like)
        for entry in entries(X, row):
            sums = fma(load_padded(weights, (uintp(X.indices[entry]), column), like), X.data[entry], sums)
        store_padded(scratch, own.values + slot * own.stride + column, sums)


@kernel
def forward(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    activate(layer, by_rows(scratch, layer.own, n_rows)[0], layer.own.units)


@kernel
def backward(
    layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, gradient: np.ndarray, first: bool
) -> None:
    values, deltas = by_rows(scratch, layer.own, n_rows)
    differentiate(layer, values, layer.own.units, deltas, gradient[layer.biases :])


@inlined
def scatter(X: Csr, row: int, layer: Layer, gradient: np.ndarray, scratch: np.ndarray, slot: int) -> None:
    own, like = layer.own, vector_like(scratch)
    weight_gradient = matrix(gradient, layer.weights, layer.below.units, own.stride)
    for column in range(0, own.units, width(like)):
        delta = load_padded(scratch, own.deltas + slot * own.stride + column, like)
        for entry in entries(X, row):
            place = uintp(X.indices[entry]), column
            store_padded(weight_gradient, place, fma(delta, X.data[entry], load_padded(weight_gradient, place, like)))
