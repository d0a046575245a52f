"""A convolution without padding, by lanes: a vector spans rows of X, so no patch is copied and no lane idles.

Values are (height, width, channels) and weights (taps, padded filters), where a tap is a place in the window and a
channel. All three products take one tile times four vectors. `work` holds the sums of each filter's deltas by lane,
and then a block of deltas.
`setting` is a floor for the values, so that relu needs no pass of its own.

In bfloat16, the first half of the channels or filters is paired with the second, and a position with the next.
"""

from typing import Any

import numpy as np

from fastperc.kernels.jit import inlined
from fastperc.kernels.network.layers.rounding import both_ways, pair_columns, pair_rows
from fastperc.kernels.network.layers.table import NOWHERE, Layer, activate, by_lanes, differentiate
from fastperc.kernels.product import add_product
from fastperc.kernels.simd.bfloat16 import paired
from fastperc.kernels.simd.buffers import part
from fastperc.kernels.simd.memory import CACHE_LINE, load, load_column, load_padded, matrix, store, store_padded
from fastperc.kernels.simd.runs import clear
from fastperc.kernels.simd.tile import (
    GROUP,
    N_REGISTERS,
    Tile,
    maximum,
    row_sums,
    tile_like,
    total,
    vector_like,
    width,
)

HEIGHT = GROUP if N_REGISTERS == 32 else 2  # of the tile: four times as many sums stay in registers
BLOCK = 32  # positions whose deltas stay in the first-level cache while all taps go by
Four = tuple[Any, Any, Any, Any]


@inlined
def _add_products(tile: Tile, values: np.ndarray, starts: Four, offset: int, sums: Four, rounded: Any) -> Four:
    like = vector_like(values)
    return (
        add_product(tile, load_padded(values, np.uintp(starts[0] + offset), like), sums[0], rounded),
        add_product(tile, load_padded(values, np.uintp(starts[1] + offset), like), sums[1], rounded),
        add_product(tile, load_padded(values, np.uintp(starts[2] + offset), like), sums[2], rounded),
        add_product(tile, load_padded(values, np.uintp(starts[3] + offset), like), sums[3], rounded),
    )


@inlined
def _pair_halves(flat: np.ndarray, source: int, count: int, size: int, scratch: np.ndarray, target: int) -> None:
    """Of each of `count` runs of `size` numbers."""
    for run in range(count):
        pair_rows(
            matrix(flat, source + run * size, 2, size // 2),
            (0, size // 2),
            matrix(scratch, target + run * size // 2, 1, size // 2),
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


@inlined
def _forward(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, rounded: Any) -> None:
    grid, slots, like = layer.grid, layer.own.stride, tile_like(scratch, HEIGHT, 1)
    n_filters, n_positions, out_width = grid.filters, grid.out_height * grid.out_width, grid.out_width
    (row_step, down, across), n_across, n_down = _steps(layer), grid.window_width * grid.channels, grid.window_height
    (by_tap, biases), source = _parameters(layer, parameters), layer.below.values
    if rounded is not None:
        source = layer.pairs + by_tap.size // 2
        _pair_halves(
            parameters,
            layer.weights,
            n_down * grid.window_width,
            grid.channels * grid.weight_stride,
            scratch,
            layer.pairs,
        )
        _pair_halves(scratch, layer.below.values, grid.height * grid.width, grid.channels * slots, scratch, source)
        by_tap = matrix(scratch, layer.pairs, len(by_tap) // 2, grid.weight_stride)
        row_step, down, across, n_across = row_step // 2, down // 2, across // 2, n_across // 2
    filters, floor, values = by_tap.T, layer.setting, layer.own.values
    for lane in range(0, n_rows, width(like)):
        inputs = scratch[source + lane :]
        for position in range(0, n_positions, 4):
            windows = _four(position, n_positions, out_width, down, across)
            for first in range(0, n_filters, HEIGHT):
                bias = load_column(biases, (first, 0), like)
                sums = bias, bias, bias, bias
                for row in range(n_down):
                    for tap in range(n_across):
                        weights = load_column(filters, (first, np.uintp(row * n_across + tap)), like)
                        sums = _add_products(weights, inputs, windows, row * row_step + tap * slots, sums, rounded)
                for member in range(4):
                    start = values + min(position + member, n_positions - 1) * n_filters * slots
                    store_padded(matrix(scratch, start, n_filters, slots), (first, lane), maximum(sums[member], floor))
    if floor < 0:
        activate(layer, matrix(scratch, values, 1, layer.own.units * slots), layer.own.units * slots)


@inlined
def _gather_deltas(layer: Layer, scratch: Any, index: Any, span: Any, block: Any, offsets: Any, rounded: Any) -> int:
    """Those of some filters and lanes at a `span` of positions, and where their windows start. Returns their count.

    In their own tile they lie so far apart that they would evict each other from the cache.
    """
    grid, like, (_, down, across) = layer.grid, tile_like(scratch, HEIGHT, 1), _steps(layer)
    (position, stop), count, size = span, 0, grid.filters * layer.own.stride
    row, column = divmod(position, grid.out_width)
    while position < stop:
        by_filter, step = matrix(scratch, layer.own.deltas + position * size, grid.filters, layer.own.stride), 1
        deltas = load_padded(by_filter, index, like)
        if rounded is not None:
            step += column + 1 < grid.out_width and position + 1 < stop
            following = matrix(by_filter[0], size, grid.filters, layer.own.stride)
            deltas = paired(deltas, load_padded(following, index, like) if step == 2 else like)
        store_padded(matrix(block, count * HEIGHT * width(like), HEIGHT, width(like)), (0, 0), deltas)
        offsets[count], count, position = row * down + column * across, count + 1, position + step
        row, column = (row, column + step) if column + step < grid.out_width else (row + 1, 0)
    return count


@inlined
def _weight_gradient(layer: Layer, scratch: Any, lane: int, span: Any, gradient: np.ndarray, rounded: Any) -> None:
    """For a `span` of positions."""
    grid, slots, like, row_step = layer.grid, layer.own.stride, tile_like(scratch, HEIGHT, 1), _steps(layer)[0]
    inputs = scratch[(layer.below.values if rounded is None else layer.pairs) + lane :]
    by_tap, block = _parameters(layer, gradient)[0], scratch[layer.work + grid.filters * slots :]
    offsets = part(block, BLOCK * HEIGHT * CACHE_LINE, BLOCK, np.intp)
    for first in range(0, grid.filters, HEIGHT):
        count = _gather_deltas(layer, scratch, (first, lane), span, block, offsets, rounded)
        for tap in range(0, len(by_tap), 4):
            taps = _four(tap, len(by_tap), grid.window_width * grid.channels, row_step, slots)
            sums = like, like, like, like
            for number in range(count):
                deltas = load_padded(matrix(block, number * HEIGHT * width(like), HEIGHT, width(like)), (0, 0), like)
                sums = _add_products(deltas, inputs, taps, offsets[np.uintp(number)], sums, rounded)
            for member in range(4):
                if tap + member < len(by_tap):
                    own, summed = by_tap[tap + member][: grid.filters], row_sums(sums[member])
                    store(own, first, load(own, first, summed) + summed)


@inlined
def _input_deltas(layer: Layer, parameters: np.ndarray, scratch: Any, lane: int, span: Any, rounded: Any) -> None:
    """Add what a `span` of positions sends back through their windows."""
    grid, slots, like, (start, stop) = layer.grid, layer.own.stride, tile_like(scratch, HEIGHT, 1), span
    (row_step, down, across), n_filters, n_across = _steps(layer), grid.filters, grid.window_width * grid.channels
    weights, source = _parameters(layer, parameters)[0], layer.own.deltas + start * n_filters * slots
    if rounded is not None:
        pairs = matrix(scratch, layer.pairs + layer.below.units * slots, len(weights), grid.weight_stride)
        pair_columns(weights[:, :n_filters], pairs)
        target = layer.pairs + layer.below.units * slots + pairs.size
        _pair_halves(scratch, source, stop - start, n_filters * slots, scratch, target)
        weights, source, n_filters = pairs, target, n_filters // 2
    deltas = scratch[source + lane :]
    for position in range(start, stop, 4):
        windows = _four(position, stop, grid.out_width, down, across)
        outputs = _four(position - start, stop - start, 1, n_filters * slots, 0)
        for row in range(grid.window_height):
            of_row = weights[row * n_across : (row + 1) * n_across]
            for tap in range(0, n_across, HEIGHT):
                sums = like, like, like, like
                for unit in range(n_filters):
                    column = load_column(of_row, (tap, np.uintp(unit)), like)
                    sums = _add_products(column, deltas, outputs, unit * slots, sums, rounded)
                for member in range(4):
                    if position + member < stop:
                        window = matrix(scratch, layer.below.deltas + windows[member] + row * row_step, n_across, slots)
                        store_padded(window, (tap, lane), load_padded(window, (tap, lane), like) + sums[member])


@inlined
def _pair_positions(layer: Layer, scratch: np.ndarray) -> None:
    """Each input with the one that the next window has in its place."""
    like, across, inputs = vector_like(scratch), _steps(layer)[2], by_lanes(scratch, layer.below)[0]
    for index in range(0, inputs.size, width(like)):
        high = load_padded(scratch, layer.below.values + index + across, like) if index + across < inputs.size else like
        store_padded(scratch, layer.pairs + index, paired(load_padded(scratch, layer.below.values + index, like), high))


@inlined
def _backward(
    layer: Layer, parameters: Any, scratch: Any, n_rows: int, gradient: Any, first: bool, rounded: Any
) -> None:
    grid, own, like = layer.grid, layer.own, vector_like(scratch)
    n_positions, size = grid.out_height * grid.out_width, grid.filters * own.stride
    values, deltas = matrix(scratch, own.values, n_positions, size), matrix(scratch, own.deltas, n_positions, size)
    lane_sums, passes_on = scratch[layer.work : layer.work + size], layer.below.deltas != NOWHERE
    clear(lane_sums)
    if rounded is not None:
        _pair_positions(layer, scratch)
    if passes_on:
        clear(scratch[layer.below.deltas :][: by_lanes(scratch, layer.below)[1].size])
    for start in range(0, n_positions, BLOCK):
        stop = min(start + BLOCK, n_positions)
        differentiate(layer, values[start:stop], size, deltas[start:stop], lane_sums)
        for lane in range(0, n_rows, width(like)):
            if layer.learns:
                _weight_gradient(layer, scratch, lane, (start, stop), gradient, rounded)
            if passes_on:
                _input_deltas(layer, parameters, scratch, lane, (start, stop), rounded)
    for unit in range(grid.filters):
        for lane in range(0, n_rows, width(like)):
            gradient[layer.biases + unit] += total(load_padded(lane_sums, unit * own.stride + lane, like))


forward, backward, rounded_forward, rounded_backward = both_ways("convolution", _forward, _backward)
