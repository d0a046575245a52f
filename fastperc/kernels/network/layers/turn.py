"""The same numbers, from a tile by rows to one by lanes or the other way."""

import numpy as np

from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.network.layers.table import NOWHERE, Layer
from fastperc.kernels.simd.memory import matrix
from fastperc.kernels.simd.transpose import transpose_padded


@inlined
def _both(layer: Layer, scratch: np.ndarray, below: int, own: int, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    n_below, n_own = (n_rows, layer.own.units) if layer.own.by_lanes else (layer.own.units, n_rows)
    return matrix(scratch, below, n_below, layer.below.stride), matrix(scratch, own, n_own, layer.own.stride)


@kernel
def forward(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    inputs, values = _both(layer, scratch, layer.below.values, layer.own.values, n_rows)
    transpose_padded(inputs, values)


@kernel
def backward(
    layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, gradient: np.ndarray, first: bool
) -> None:
    if layer.below.deltas != NOWHERE:
        input_deltas, deltas = _both(layer, scratch, layer.below.deltas, layer.own.deltas, n_rows)
        transpose_padded(deltas, input_deltas)
