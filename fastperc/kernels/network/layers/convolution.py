"""A convolution without padding, by lanes: a vector spans rows of X, so no patch is copied and no lane idles.

Values are (height, width, channels) and weights (taps, padded filters), where a tap is a place in the window and a
channel. A product takes one tile times four vectors, and the weights' gradient a taller tile times two.
`work` holds the sums of each filter's deltas by lane, two tables of windows, and a block of deltas.
`setting` is a floor for the values, so that relu needs no pass of its own.

It can do the work of a `MaxPool(2)` after it, whose tile is then `beside`, and else that is its own. Positions then go
pool by pool, `1 << pooling` to each. Its own values say which of them won, and its own deltas hold one block.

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
from fastperc.kernels.simd.memory import load, load_column, load_padded, matrix, store, store_padded
from fastperc.kernels.simd.runs import clear
from fastperc.kernels.simd.tile import (
    GROUP,
    N_REGISTERS,
    VECTOR_BYTES,
    Tile,
    maximum,
    row_sums,
    tile_like,
    total,
    vector_like,
    where_equal,
    where_less,
    width,
)

HEIGHT = GROUP if N_REGISTERS == 32 else 2  # of the tile: four times as many sums stay in registers
TALL = min(2 * HEIGHT, VECTOR_BYTES // 8)  # for the weights' gradient, whose inputs come from a slower cache
BLOCK = 48  # positions whose deltas stay in the first-level cache while all taps go by
Four = tuple[Any, Any, Any, Any]


@inlined
def _add_products(tile: Tile, values: np.ndarray, starts: Four, offset: int, sums: Four, pairs: Any) -> Four:
    like = vector_like(values)
    return (
        add_product(tile, load_padded(values, np.uintp(starts[0] + offset), like), sums[0], pairs),
        add_product(tile, load_padded(values, np.uintp(starts[1] + offset), like), sums[1], pairs),
        add_product(tile, load_padded(values, np.uintp(starts[2] + offset), like), sums[2], pairs),
        add_product(tile, load_padded(values, np.uintp(starts[3] + offset), like), sums[3], pairs),
    )


@inlined
def _pair_halves(source: np.ndarray, count: int, size: int, target: np.ndarray) -> None:
    """Of each of `count` runs of `size` numbers."""
    half = size // 2
    for run in range(count):
        pair_rows(matrix(source, run * size, 2, half), half, matrix(target, run * half, 1, half))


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
def _window(grid: Any, position: int, down: int, across: int) -> int:
    """Where that of a position starts."""
    n_wide, n_high = np.intp(grid.pooling > 0), np.intp(grid.pooling > 1)
    row, column = divmod(np.uint32(position >> grid.pooling), np.uint32(grid.out_width >> n_wide))
    return ((row << n_high) + (position >> 1 & n_high)) * down + ((column << n_wide) + (position & n_wide)) * across


@inlined
def _n_positions(layer: Layer) -> int:
    return layer.beside.units // layer.grid.filters << layer.grid.pooling


@inlined
def _get(layer: Layer, flat: np.ndarray, position: int, index: Any) -> Tile:
    """From deltas, at the `index` of a filter and a lane."""
    shape = layer.grid.filters, layer.own.stride
    return load_padded(matrix(flat, position * shape[0] * shape[1], *shape), index, tile_like(flat, TALL, 1))


@inlined
def _put(layer: Layer, flat: np.ndarray, position: int, index: Any, tile: Tile) -> None:
    shape = layer.grid.filters, layer.own.stride
    store_padded(matrix(flat, position * shape[0] * shape[1], *shape), index, tile)


@inlined
def _store(layer: Layer, scratch: np.ndarray, position: int, last: int, index: Any, sums: Four) -> None:
    """The sums of the positions from this one on. The first of equal ones wins a pool."""
    values, winners, floor = scratch[layer.beside.values :], scratch[layer.own.values :], layer.setting
    if not layer.grid.pooling:
        for member in range(4):
            _put(layer, values, min(position + member, last), index, maximum(sums[member], floor))
        return
    upper, in_upper = maximum(sums[0], sums[1]), where_less(sums[0], sums[1], 1, 0)
    lower, in_lower = maximum(sums[2], sums[3]), where_less(sums[2], sums[3], 1, 0)
    if layer.grid.pooling == 2:
        upper, in_upper = maximum(upper, lower), where_less(upper, lower, in_lower + 2, in_upper)
    elif position + 2 < last:
        _put(layer, values, position // 2 + 1, index, maximum(lower, floor))
        _put(layer, winners, position // 2 + 1, index, in_lower)
    _put(layer, values, position >> layer.grid.pooling, index, maximum(upper, floor))
    _put(layer, winners, position >> layer.grid.pooling, index, in_upper)


@inlined
def _forward(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, pairs: Any) -> None:
    grid, slots, like, last = layer.grid, layer.own.stride, tile_like(scratch, HEIGHT, 1), _n_positions(layer) - 1
    (row_step, down, across), n_across, n_down = _steps(layer), grid.window_width * grid.channels, grid.window_height
    (by_tap, biases), source, n_filters = _parameters(layer, parameters), scratch[layer.below.values :], grid.filters
    if pairs is not None:
        _pair_halves(by_tap[0], n_down * grid.window_width, grid.channels * grid.weight_stride, pairs)
        by_tap = matrix(pairs, 0, len(by_tap) // 2, grid.weight_stride)
        _pair_halves(source, grid.height * grid.width, grid.channels * slots, pairs[by_tap.size :])
        source = pairs[by_tap.size :]
        row_step, down, across, n_across = row_step // 2, down // 2, across // 2, n_across // 2
    filters = by_tap.T
    for lane in range(0, n_rows, width(like)):
        inputs = source[lane:]
        for position in range(0, last + 1, 4):
            windows = (
                _window(grid, position, down, across),
                _window(grid, min(position + 1, last), down, across),
                _window(grid, min(position + 2, last), down, across),
                _window(grid, min(position + 3, last), down, across),
            )
            for first in range(0, n_filters, HEIGHT):
                bias = load_column(biases, (first, 0), like)
                sums = bias, bias, bias, bias
                for row in range(n_down):
                    for tap in range(n_across):
                        weights = load_column(filters, (first, np.uintp(row * n_across + tap)), like)
                        sums = _add_products(weights, inputs, windows, row * row_step + tap * slots, sums, pairs)
                _store(layer, scratch, position, last, (first, lane), sums)
    if layer.setting < 0:
        activate(layer, matrix(scratch, layer.beside.values, 1, layer.beside.units * slots), layer.beside.units * slots)


@inlined
def _gather_deltas(layer: Layer, deltas: Any, windows: Any, index: Any, block: Any, offsets: Any, pairs: Any) -> int:
    """Those of some filters and lanes, and where their windows start. Returns their count.

    In their own tile they lie so far apart that they would evict each other from the cache.
    """
    like, position, count = tile_like(block, TALL, 1), 0, 0
    while position < windows.size:
        some, offsets[count] = _get(layer, deltas, position, index), windows[position]
        position += 1
        if pairs is not None:
            is_next = position < windows.size and windows[position] == offsets[count] + _steps(layer)[2]
            some = paired(some, _get(layer, deltas, position, index) if is_next else like)
            position += is_next
        store_padded(matrix(block, count * TALL * width(like), TALL, width(like)), (0, 0), some)
        count += 1
    return count


@inlined
def _add_sums(tile: Tile, sums: np.ndarray, first: int) -> None:
    by_row = row_sums(tile)
    store(sums, first, by_row + load(sums, first, by_row))


@inlined
def _weight_gradient(layer: Layer, scratch: Any, lane: int, deltas: Any, windows: Any, by_tap: Any, pairs: Any) -> None:
    grid, slots, like, row_step = layer.grid, layer.own.stride, tile_like(scratch, TALL, 1), _steps(layer)[0]
    inputs, n_across = scratch[layer.below.values :] if pairs is None else pairs, grid.window_width * grid.channels
    offsets, block = part(windows, BLOCK * 8, BLOCK, np.intp), scratch[layer.work + (grid.filters + BLOCK) * slots :]
    for first in range(0, grid.filters, TALL):
        count = _gather_deltas(layer, deltas, windows, (first, lane), block, offsets, pairs)
        for tap in range(0, len(by_tap), 2):
            last, jump = min(tap + 1, len(by_tap) - 1), row_step - n_across * slots
            one = inputs[lane + tap * slots + tap // n_across * jump :]
            other = inputs[lane + last * slots + last // n_across * jump :]
            for_one = for_other = like
            for number in range(count):
                some = load_padded(matrix(block, number * TALL * width(like), TALL, width(like)), (0, 0), like)
                offset = np.uintp(offsets[np.uintp(number)])
                for_one = add_product(some, load_padded(one, offset, vector_like(one)), for_one, pairs)
                for_other = add_product(some, load_padded(other, offset, vector_like(one)), for_other, pairs)
            _add_sums(for_one, by_tap[tap][: grid.filters], first)
            if last > tap:
                _add_sums(for_other, by_tap[last][: grid.filters], first)


@inlined
def _input_deltas(layer: Layer, weights: Any, scratch: Any, lane: int, deltas: Any, windows: Any, pairs: Any) -> None:
    """Add what the positions of a block send back through their windows."""
    grid, slots, like, row_step = layer.grid, layer.own.stride, tile_like(scratch, HEIGHT, 1), _steps(layer)[0]
    n_filters, n_across = grid.filters, grid.window_width * grid.channels
    if pairs is not None:
        _pair_halves(deltas, windows.size, n_filters * slots, pairs[layer.below.units * slots + weights.size :])
        deltas, n_filters = pairs[layer.below.units * slots + weights.size :], n_filters // 2
    deltas = deltas[lane:]
    for position in range(0, windows.size, 4):
        start, size, last = position * n_filters * slots, n_filters * slots, (windows.size - 1) * n_filters * slots
        outputs = start, min(start + size, last), min(start + 2 * size, last), min(start + 3 * size, last)
        for row in range(grid.window_height):
            of_row = weights[row * n_across : (row + 1) * n_across]
            for tap in range(0, n_across, HEIGHT):
                sums = like, like, like, like
                for unit in range(n_filters):
                    column = load_column(of_row, (tap, np.uintp(unit)), like)
                    sums = _add_products(column, deltas, outputs, unit * slots, sums, pairs)
                for member in range(4):
                    if position + member < windows.size:
                        corner = layer.below.deltas + windows[np.uintp(position + member)] + row * row_step
                        window = matrix(scratch, corner, n_across, slots)
                        store_padded(window, (tap, lane), load_padded(window, (tap, lane), like) + sums[member])


@inlined
def _unpool(layer: Layer, scratch: np.ndarray, pools: slice) -> None:
    """Give the deltas of these pools to the positions that won them."""
    like, size, n_members = vector_like(scratch), layer.grid.filters * layer.own.stride, 1 << layer.grid.pooling
    for pool in range(pools.start, pools.stop):
        winners, deltas = scratch[layer.own.values + pool * size :], scratch[layer.beside.deltas + pool * size :]
        for member in range(n_members):
            own = scratch[layer.own.deltas + ((pool - pools.start) * n_members + member) * size :]
            for index in range(0, size, width(like)):
                delta = where_equal(load_padded(winners, index, like), member, load_padded(deltas, index, like), 0)
                store_padded(own, index, delta)


@inlined
def _pair_positions(layer: Layer, scratch: np.ndarray) -> None:
    """Each input with the one that the next window has in its place."""
    like, across, inputs = vector_like(scratch), _steps(layer)[2], by_lanes(scratch, layer.below)[0]
    for index in range(0, inputs.size, width(like)):
        high = load_padded(scratch, layer.below.values + index + across, like) if index + across < inputs.size else like
        store_padded(scratch, layer.pairs + index, paired(load_padded(scratch, layer.below.values + index, like), high))


@inlined
def _backward(layer: Layer, parameters: Any, scratch: Any, n_rows: int, gradient: Any, first: bool, pairs: Any) -> None:
    grid, own, like, (_, down, across) = layer.grid, layer.own, vector_like(scratch), _steps(layer)
    n_positions, size, weights = _n_positions(layer), grid.filters * own.stride, _parameters(layer, parameters)[0]
    values = matrix(scratch, layer.beside.values, n_positions, size)
    deltas = matrix(scratch, layer.beside.deltas, n_positions, size)
    lane_sums, passes_on = scratch[layer.work : layer.work + size], layer.below.deltas != NOWHERE
    clear(lane_sums)
    if pairs is not None:
        _pair_positions(layer, scratch)
        in_pairs = matrix(pairs, layer.below.units * own.stride, *weights.shape)
        pair_columns(weights[:, : grid.filters], in_pairs)
        weights = in_pairs
    if passes_on:
        clear(scratch[layer.below.deltas :][: by_lanes(scratch, layer.below)[1].size])
    for start in range(0, n_positions, BLOCK):
        windows = part(scratch[layer.work + size :], 0, min(BLOCK, n_positions - start), np.intp)
        for number in range(windows.size):
            windows[number] = _window(grid, start + number, down, across)
        pools = slice(start >> grid.pooling, start + windows.size >> grid.pooling)
        differentiate(layer, values[pools], size, deltas[pools], lane_sums)
        if grid.pooling:
            _unpool(layer, scratch, pools)
        of_block = scratch[own.deltas + (0 if grid.pooling else start * size) :]
        for lane in range(0, n_rows, width(like)):
            if layer.learns:
                _weight_gradient(layer, scratch, lane, of_block, windows, _parameters(layer, gradient)[0], pairs)
            if passes_on:
                _input_deltas(layer, weights, scratch, lane, of_block, windows, pairs)
    for unit in range(grid.filters):
        for lane in range(0, n_rows, width(like)):
            gradient[layer.biases + unit] += total(load_padded(lane_sums, unit * own.stride + lane, like))


forward, backward, rounded_forward, rounded_backward = both_ways("convolution", _forward, _backward)
