"""Layers for a single image or series, which would fill one lane of a tile. Going back, they find only deltas.

Values are one run, channels last, with room after it for vectors that hang over. Their twins are those of the layers.
"""

from typing import Any

import numpy as np
from numba import uintp

from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.network.layers.average_pool import counted, join_earlier
from fastperc.kernels.network.layers.one_row import times_transposed
from fastperc.kernels.network.layers.pieces import length_of
from fastperc.kernels.network.layers.table import Layer, activate, by_rows, differentiate
from fastperc.kernels.simd.memory import load_padded, matrix, store, store_padded
from fastperc.kernels.simd.runs import clear
from fastperc.kernels.simd.tile import fma, maximum, tile_like, vector_like, width


@inlined
def _copy(scratch: np.ndarray, source: int, target: int, size: int) -> None:
    like, run = vector_like(scratch), scratch[target : target + size]
    for index in range(0, size, width(like)):
        store(run, index, load_padded(scratch, source + index, like))


@inlined
def _going_back(layer: Layer, scratch: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values and their deltas, each (1, stride), and those of the inputs, which start as zeros."""
    (values, deltas), input_deltas = by_rows(scratch, layer.own, 1), by_rows(scratch, layer.below, 1)[1][0]
    clear(input_deltas)
    return values, deltas, input_deltas


@inlined
def _trim(layer: Layer, scratch: np.ndarray, source: int, target: int) -> None:
    n_kept = length_of(layer, scratch, 0) * layer.grid.channels
    _copy(scratch, source, target, n_kept)
    for index in range(n_kept, layer.own.units):
        scratch[uintp(target + index)] = 0


@kernel
def trim(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    _trim(layer, scratch, layer.below.values, layer.own.values)


@kernel
def trim_back(layer: Layer, parameters: Any, scratch: Any, n_rows: int, gradient: Any, first: bool) -> None:
    _trim(layer, scratch, layer.own.deltas, layer.below.deltas)


@inlined
def _framed_row(layer: Layer, row: int) -> int:
    return ((row + layer.grid.top) * layer.grid.out_width + layer.grid.left) * layer.grid.channels


@kernel
def padding(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    size = layer.grid.width * layer.grid.channels
    for row in range(layer.grid.height):
        _copy(scratch, layer.below.values + row * size, layer.own.values + _framed_row(layer, row), size)


@kernel
def padding_back(layer: Layer, parameters: Any, scratch: Any, n_rows: int, gradient: Any, first: bool) -> None:
    size = layer.grid.width * layer.grid.channels
    for row in range(layer.grid.height):
        _copy(scratch, layer.own.deltas + _framed_row(layer, row), layer.below.deltas + row * size, size)


@kernel
def history(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    """The window of a stream that ends with this step. `work` holds a place in a ring of steps, and then that ring."""
    grid, size, ring = layer.grid, layer.below.units, layer.work + 1
    now = int(scratch[layer.work]) if 0 <= scratch[layer.work] < grid.span else 0
    _copy(scratch, layer.below.values, ring + now * size, size)
    for tap in range(grid.window_width):
        place = now + 1 + tap * grid.stride
        _copy(scratch, ring + (place - grid.span * (place >= grid.span)) * size, layer.own.values + tap * size, size)
    scratch[layer.work] = now + 1


@inlined
def _n_windows(layer: Layer, scratch: np.ndarray) -> int:
    """Those within the row's own length."""
    return layer.grid.out_height * ((length_of(layer, scratch, 0) - layer.grid.span) // layer.grid.stride + 1)


@inlined
def _corner(layer: Layer, position: int) -> int:
    """The first input of a window."""
    down, across = divmod(np.uint32(position), np.uint32(layer.grid.out_width))
    return (down * layer.grid.width + across) * layer.grid.channels * layer.grid.stride


@inlined
def _convolve(
    layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_positions: int, first: int, like: Any
) -> None:
    """For a tile of filters from the `first` on, and four windows at a time. The last stands in for those beyond."""
    grid, n_across, last = layer.grid, layer.grid.window_width * layer.grid.channels, n_positions - 1
    weights = matrix(parameters, layer.weights, grid.window_height * n_across, grid.weight_stride)
    values, inputs = matrix(scratch, layer.own.values, n_positions, grid.filters), scratch[layer.below.values :]
    for start in range(0, n_positions, 4):
        one, two, three = min(start + 1, last), min(start + 2, last), min(start + 3, last)
        x_0, x_1 = inputs[_corner(layer, start) :], inputs[_corner(layer, one) :]
        x_2, x_3 = inputs[_corner(layer, two) :], inputs[_corner(layer, three) :]
        sums_0 = sums_1 = sums_2 = sums_3 = load_padded(parameters, layer.biases + first, like)
        for row in range(grid.window_height):
            for tap in range(n_across):
                some = load_padded(weights, (row * n_across + tap, first), like)
                place = uintp(row * grid.tap_step + tap)
                sums_0, sums_1 = fma(some, x_0[place], sums_0), fma(some, x_1[place], sums_1)
                sums_2, sums_3 = fma(some, x_2[place], sums_2), fma(some, x_3[place], sums_3)
        for position, sums in (start, sums_0), (one, sums_1), (two, sums_2), (three, sums_3):
            store(values, (position, first), maximum(sums, layer.setting))


@kernel
def convolution(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    n_positions, n_filters, pair = _n_windows(layer, scratch), layer.grid.filters, tile_like(scratch, 1, 2)
    for first in range(0, n_filters, width(pair)):
        if n_filters - first > width(pair) // 2:
            _convolve(layer, parameters, scratch, n_positions, first, pair)
        else:
            _convolve(layer, parameters, scratch, n_positions, first, vector_like(scratch))
    if layer.setting < 0:
        activate(layer, by_rows(scratch, layer.own, 1)[0], n_positions * n_filters)


@kernel
def convolution_back(layer: Layer, parameters: Any, scratch: Any, n_rows: int, gradient: Any, first: bool) -> None:
    grid, (values, deltas, input_deltas) = layer.grid, _going_back(layer, scratch)
    n_across, n_positions = grid.window_width * grid.channels, _n_windows(layer, scratch)
    differentiate(layer, values, n_positions * grid.filters, deltas, gradient)
    for position in range(n_positions):
        for row in range(grid.window_height):
            start = layer.weights + row * n_across * grid.weight_stride
            weights = matrix(parameters, start, n_across, grid.weight_stride)
            window = input_deltas[_corner(layer, position) + row * grid.tap_step :][:n_across]
            times_transposed(deltas[0][position * grid.filters :][: grid.filters], weights, window, True)


@kernel
def max_pool(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    grid, like, n_channels = layer.grid, vector_like(scratch), layer.grid.channels
    for position in range(_n_windows(layer, scratch)):
        for channel in range(0, n_channels, width(like)):
            corner = layer.below.values + _corner(layer, position) + channel
            largest = load_padded(scratch, corner, like)
            for row in range(grid.window_height):
                for column in range(grid.window_width):
                    place = corner + row * grid.tap_step + column * n_channels
                    largest = maximum(largest, load_padded(scratch, place, like))
            store_padded(scratch, layer.own.values + position * n_channels + channel, largest)


@kernel
def max_pool_back(layer: Layer, parameters: Any, scratch: Any, n_rows: int, gradient: Any, first: bool) -> None:
    """The first of equal values gets the delta."""
    grid, (peaks, deltas, input_deltas) = layer.grid, _going_back(layer, scratch)
    for unit in range(_n_windows(layer, scratch) * grid.channels):
        corner = _corner(layer, unit // grid.channels) + unit % grid.channels
        for tap in range(grid.window_height * grid.window_width):
            place = corner + tap // grid.window_width * grid.tap_step + tap % grid.window_width * grid.channels
            if scratch[layer.below.values + place] == peaks[0, unit]:
                input_deltas[place] = deltas[0, unit]
                break


@kernel
def average_pool(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    n_channels, like, (first, stop, share) = layer.own.units, vector_like(scratch), counted(layer, scratch, 0)
    for channel in range(0, n_channels, width(like)):
        sums = like
        for position in range(first, stop):
            sums += load_padded(scratch, layer.below.values + position * n_channels + channel, like)
        store(scratch[layer.own.values :][:n_channels], channel, sums * share)
    join_earlier(layer, scratch, 0, 1)


@kernel
def average_pool_back(layer: Layer, parameters: Any, scratch: Any, n_rows: int, gradient: Any, first: bool) -> None:
    (_, deltas, input_deltas), (_, stop, share) = _going_back(layer, scratch), counted(layer, scratch, 0)
    for unit in range(stop * layer.own.units):
        input_deltas[unit] = deltas[0, unit % layer.own.units] * share
