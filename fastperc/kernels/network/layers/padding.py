"""A border of zeros around (height, width, channels), by lanes. Nothing ever writes to the border."""

import numpy as np

from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.network.layers.table import NOWHERE, Layer
from fastperc.kernels.simd.memory import load_padded, store_padded
from fastperc.kernels.simd.tile import vector_like, width


@inlined
def _copy(layer: Layer, scratch: np.ndarray, plain: int, framed: int, inward: bool) -> None:
    grid, like = layer.grid, vector_like(scratch)
    cell = grid.channels * layer.own.stride
    top, left, length = grid.top, grid.left, grid.width * cell
    for row in range(grid.height):
        small, large = scratch[plain + row * length :], scratch[framed + ((row + top) * grid.out_width + left) * cell :]
        source, target = (small, large) if inward else (large, small)
        for index in range(0, length, width(like)):
            store_padded(target, index, load_padded(source, index, like))


@kernel
def forward(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    _copy(layer, scratch, layer.below.values, layer.own.values, True)


@kernel
def backward(
    layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, gradient: np.ndarray, first: bool
) -> None:
    if layer.below.deltas != NOWHERE:
        _copy(layer, scratch, layer.below.deltas, layer.own.deltas, False)
