"""Forward passes for a single image or series, which would fill one lane of a tile by lanes.

Values are one run, channels last, with room after it for vectors that hang over. Their twins are those of the layers.
"""

import numpy as np
from numba import uintp

from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.network.layers.table import Layer, activate, length_of
from fastperc.kernels.product import multiply
from fastperc.kernels.simd.memory import load_padded, matrix, store, store_padded
from fastperc.kernels.simd.tile import maximum, vector_like, width

WINDOWS = 32  # that a convolution lays out as the rows of one product


@inlined
def _copy(scratch: np.ndarray, source: int, target: int, size: int) -> None:
    like, run = vector_like(scratch), scratch[target : target + size]
    for index in range(0, size, width(like)):
        store(run, index, load_padded(scratch, source + index, like))


@inlined
def _copy_vectors(scratch: np.ndarray, source: int, target: int, size: int) -> None:
    """Up to the end of a vector, for runs that are written from the first to the last."""
    like = vector_like(scratch)
    for index in range(0, size, width(like)):
        store_padded(scratch, target + index, load_padded(scratch, source + index, like))


@kernel
def trim(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    n_kept = length_of(layer, scratch, 0) * layer.grid.channels
    _copy(scratch, layer.below.values, layer.own.values, n_kept)
    for index in range(n_kept, layer.own.units):
        scratch[uintp(layer.own.values + index)] = 0


@kernel
def padding(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    grid = layer.grid
    top = (grid.out_height - grid.height) // 2
    left = (grid.out_width - grid.width) // 2
    size = grid.width * grid.channels
    for row in range(grid.height):
        target = layer.own.values + ((row + top) * grid.out_width + left) * grid.channels
        _copy(scratch, layer.below.values + row * size, target, size)


@kernel
def convolution(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    """`work` holds the sums (WINDOWS, padded filters), and then the windows (WINDOWS, taps) and a spare vector."""
    grid, n_positions = layer.grid, layer.grid.out_height * layer.grid.out_width
    n_across, n_down, row_step = grid.window_width * grid.channels, grid.window_height, grid.width * grid.channels
    n_filters, padded_filters, n_taps = grid.filters, grid.weight_stride, n_down * n_across
    weights, biases = matrix(parameters, layer.weights, n_taps, padded_filters), parameters[layer.biases :]
    windows = layer.work + WINDOWS * padded_filters
    for first in range(0, n_positions, WINDOWS):
        count = min(WINDOWS, n_positions - first)
        for number in range(count):
            down, across = divmod(first + number, grid.out_width)
            corner = layer.below.values + (down * row_step + across * grid.channels) * grid.stride
            for row in range(n_down):
                _copy_vectors(scratch, corner + row * row_step, windows + number * n_taps + row * n_across, n_across)
        sums = matrix(scratch, layer.work, count, padded_filters)
        multiply(matrix(scratch, windows, count, n_taps), weights, sums, (0, n_filters), biases, False)
        activate(layer, sums, n_filters)
        for number in range(count):
            target = layer.own.values + (first + number) * n_filters
            _copy_vectors(scratch, layer.work + number * padded_filters, target, n_filters)


@kernel
def max_pool(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    grid, like = layer.grid, vector_like(scratch)
    n_channels = grid.channels
    n_down = grid.window_height
    n_across = grid.window_width
    row_step = grid.width * grid.channels
    for position in range(grid.out_height * grid.out_width):
        down, across = divmod(position, grid.out_width)
        for channel in range(0, n_channels, width(like)):
            corner = layer.below.values + down * n_down * row_step + across * n_across * n_channels + channel
            largest = load_padded(scratch, corner, like)
            for row in range(n_down):
                for column in range(n_across):
                    largest = maximum(
                        largest, load_padded(scratch, corner + row * row_step + column * n_channels, like)
                    )
            store_padded(scratch, layer.own.values + position * n_channels + channel, largest)


@kernel
def average_pool(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    n_channels, like = layer.own.units, vector_like(scratch)
    n_positions = layer.grid.height * length_of(layer, scratch, 0)
    for channel in range(0, n_channels, width(like)):
        sums = like
        for position in range(n_positions):
            sums += load_padded(scratch, layer.below.values + position * n_channels + channel, like)
        store_padded(scratch, layer.own.values + channel, sums / n_positions)
