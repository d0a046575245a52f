"""A convolution without padding, by lanes: a vector spans rows of X, so no patch is copied and no lane idles.

Values are (height, width, channels) and weights (taps, padded filters), where a tap is a place in the window and a
channel. All three products take one tile times four vectors. `work` holds the sums of each filter's deltas by lane.
`setting` is a floor for the values, so that relu needs no pass of its own.
"""

from typing import Any

import numpy as np

from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.network.layers.table import NOWHERE, Layer, activate, by_lanes, differentiate
from fastperc.kernels.simd.memory import load, load_column, load_padded, matrix, store, store_padded
from fastperc.kernels.simd.runs import clear
from fastperc.kernels.simd.tile import (
    GROUP,
    N_REGISTERS,
    Tile,
    fma,
    maximum,
    row_sums,
    tile_like,
    total,
    vector_like,
    width,
)

HEIGHT = GROUP if N_REGISTERS == 32 else 2  # of the tile: four times as many sums stay in registers
BLOCK = 64  # positions whose deltas stay in the first-level cache while all taps go by
Four = tuple[Any, Any, Any, Any]


@inlined
def _add_products(tile: Tile, values: np.ndarray, starts: Four, offset: int, sums: Four) -> Four:
    like = vector_like(values)
    return (
        fma(tile, load_padded(values, np.uintp(starts[0] + offset), like), sums[0]),
        fma(tile, load_padded(values, np.uintp(starts[1] + offset), like), sums[1]),
        fma(tile, load_padded(values, np.uintp(starts[2] + offset), like), sums[2]),
        fma(tile, load_padded(values, np.uintp(starts[3] + offset), like), sums[3]),
    )


@inlined
def _four(first: int, count: int, across: int, down_step: int, across_step: int) -> Four:
    """The offsets of four items from `first`, of `count` in rows of `across`. The last stands in for those beyond."""
    one, two, three = min(first + 1, count - 1), min(first + 2, count - 1), min(first + 3, count - 1)
    jump = down_step - across * across_step
    return (
        first * across_step + first // across * jump,
        one * across_step + one // across * jump,
        two * across_step + two // across * jump,
        three * across_step + three // across * jump,
    )


@inlined
def _steps(layer: Layer) -> tuple[int, int, int]:
    """In the inputs: from row to row of a window, and from one window to the next, down and across."""
    grid, slots = layer.grid, layer.own.stride
    across = grid.stride * grid.channels * slots
    return grid.tap_step * slots, grid.width * across, across


@inlined
def _parameters(layer: Layer, flat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights (taps, padded filters) and the biases (padded filters, 1)."""
    grid = layer.grid
    n_taps = grid.window_height * grid.window_width * grid.channels
    return matrix(flat, layer.weights, n_taps, grid.weight_stride), matrix(flat, layer.biases, grid.weight_stride, 1)


@kernel
def forward(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    grid, slots, like = layer.grid, layer.own.stride, tile_like(scratch, HEIGHT, 1)
    n_filters, n_positions, out_width = grid.filters, grid.out_height * grid.out_width, grid.out_width
    (row_step, down, across), n_across, n_down = _steps(layer), grid.window_width * grid.channels, grid.window_height
    by_tap, biases = _parameters(layer, parameters)
    filters, floor, values = by_tap.T, layer.setting, layer.own.values
    for lane in range(0, n_rows, width(like)):
        inputs = scratch[layer.below.values + lane :]
        for position in range(0, n_positions, 4):
            windows = _four(position, n_positions, out_width, down, across)
            for first in range(0, n_filters, HEIGHT):
                bias = load_column(biases, (first, 0), like)
                sums = bias, bias, bias, bias
                for row in range(n_down):
                    for tap in range(n_across):
                        weights = load_column(filters, (first, np.uintp(row * n_across + tap)), like)
                        sums = _add_products(weights, inputs, windows, row * row_step + tap * slots, sums)
                for member in range(4):
                    start = values + min(position + member, n_positions - 1) * n_filters * slots
                    store_padded(matrix(scratch, start, n_filters, slots), (first, lane), maximum(sums[member], floor))
    if floor < 0:
        activate(layer, matrix(scratch, values, 1, layer.own.units * slots), layer.own.units * slots)


@inlined
def _weight_gradient(layer: Layer, scratch: np.ndarray, lane: int, start: int, stop: int, gradient: np.ndarray) -> None:
    """For the positions from `start` to `stop`."""
    grid, slots, like = layer.grid, layer.own.stride, tile_like(scratch, HEIGHT, 1)
    (row_step, down, across), n_filters, out_width = _steps(layer), grid.filters, grid.out_width
    inputs, by_tap, deltas = scratch[layer.below.values + lane :], _parameters(layer, gradient)[0], layer.own.deltas
    for first in range(0, n_filters, HEIGHT):
        for tap in range(0, len(by_tap), 4):
            taps = _four(tap, len(by_tap), grid.window_width * grid.channels, row_step, slots)
            sums = like, like, like, like
            for row in range(start // out_width, (stop - 1) // out_width + 1):
                for column in range(max(start - row * out_width, 0), min(stop - row * out_width, out_width)):
                    by_filter = matrix(
                        scratch, deltas + (row * out_width + column) * n_filters * slots, n_filters, slots
                    )
                    sums = _add_products(
                        load_padded(by_filter, (first, lane), like), inputs, taps, row * down + column * across, sums
                    )
            for member in range(4):
                if tap + member < len(by_tap):
                    own, summed = by_tap[tap + member][:n_filters], row_sums(sums[member])
                    store(own, first, load(own, first, summed) + summed)


@inlined
def _input_deltas(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, lane: int, start: int, stop: int) -> None:
    """Add what the positions from `start` to `stop` send back through their windows."""
    grid, slots, like = layer.grid, layer.own.stride, tile_like(scratch, HEIGHT, 1)
    (row_step, down, across), n_filters, n_across = _steps(layer), grid.filters, grid.window_width * grid.channels
    deltas = scratch[layer.own.deltas + lane :]
    weights = _parameters(layer, parameters)[0]
    input_deltas = layer.below.deltas
    for position in range(start, stop, 4):
        windows = _four(position, stop, grid.out_width, down, across)
        outputs = _four(position, stop, 1, n_filters * slots, 0)
        for row in range(grid.window_height):
            of_row = weights[row * n_across : (row + 1) * n_across]
            for tap in range(0, n_across, HEIGHT):
                sums = like, like, like, like
                for unit in range(n_filters):
                    sums = _add_products(
                        load_column(of_row, (tap, np.uintp(unit)), like), deltas, outputs, unit * slots, sums
                    )
                for member in range(4):
                    if position + member < stop:
                        window = matrix(scratch, input_deltas + windows[member] + row * row_step, n_across, slots)
                        store_padded(window, (tap, lane), load_padded(window, (tap, lane), like) + sums[member])


@kernel
def backward(
    layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, gradient: np.ndarray, first: bool
) -> None:
    grid, own, like = layer.grid, layer.own, vector_like(scratch)
    n_positions, size = grid.out_height * grid.out_width, grid.filters * own.stride
    values, deltas = matrix(scratch, own.values, n_positions, size), matrix(scratch, own.deltas, n_positions, size)
    lane_sums, passes_on = scratch[layer.work : layer.work + size], layer.below.deltas != NOWHERE
    clear(lane_sums)
    if passes_on:
        clear(scratch[layer.below.deltas :][: by_lanes(scratch, layer.below)[1].size])
    for start in range(0, n_positions, BLOCK):
        stop = min(start + BLOCK, n_positions)
        differentiate(layer, values[start:stop], size, deltas[start:stop], lane_sums)
        for lane in range(0, n_rows, width(like)):
            if layer.learns:
                _weight_gradient(layer, scratch, lane, start, stop, gradient)
            if passes_on:
                _input_deltas(layer, parameters, scratch, lane, start, stop)
    for unit in range(grid.filters):
        for lane in range(0, n_rows, width(like)):
            gradient[layer.biases + unit] += total(load_padded(lane_sums, unit * own.stride + lane, like))
