"""The largest value in each window, channel by channel and by lanes. Windows do not overlap, and a rest is left out."""

import numpy as np

from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.network.layers.table import NOWHERE, Layer
from fastperc.kernels.simd.memory import load_padded, store_padded
from fastperc.kernels.simd.tile import maximum, vector_like, where_equal, width


@inlined
def _corner(layer: Layer, position: int) -> int:
    """The first place of a window in the inputs."""
    grid = layer.grid
    return position // grid.out_width * grid.window_height * grid.width + position % grid.out_width * grid.window_width


@kernel
def forward(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    grid, like = layer.grid, vector_like(scratch)
    cell = grid.channels * layer.own.stride
    for position in range(grid.out_height * grid.out_width):
        corner, peaks = _corner(layer, position), scratch[layer.own.values + position * cell :]
        so_far = scratch[layer.below.values + corner * cell :]
        for row in range(grid.window_height):
            for column in range(grid.window_width):
                inputs = scratch[layer.below.values + (corner + row * grid.width + column) * cell :]
                for index in range(0, cell, width(like)):
                    peak = maximum(load_padded(so_far, index, like), load_padded(inputs, index, like))
                    store_padded(peaks, index, peak)
                so_far = peaks


@kernel
def backward(
    layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, gradient: np.ndarray, first: bool
) -> None:
    """The first of equal values gets the delta, which is thereby used up."""
    grid, like = layer.grid, vector_like(scratch)
    cell = grid.channels * layer.own.stride
    for position in range(0 if layer.below.deltas == NOWHERE else grid.out_height * grid.out_width):
        corner = _corner(layer, position)
        peaks, deltas = scratch[layer.own.values + position * cell :], scratch[layer.own.deltas + position * cell :]
        for row in range(grid.window_height):
            for column in range(grid.window_width):
                place = (corner + row * grid.width + column) * cell
                inputs, input_deltas = scratch[layer.below.values + place :], scratch[layer.below.deltas + place :]
                for index in range(0, cell, width(like)):
                    delta = load_padded(deltas, index, like)
                    taken = where_equal(load_padded(inputs, index, like), load_padded(peaks, index, like), delta, 0)
                    store_padded(input_deltas, index, taken)
                    store_padded(deltas, index, delta - taken)
