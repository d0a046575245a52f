"""A recurrent layer, by rows. It gives the output of every step, or only the last of each series.

Inputs are (steps, channels). Weights are (channels + units, gates, padded units): those on x, then those on h.
"""

from typing import Any, NamedTuple

import numpy as np

from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.network.layers.cells import GRU, cell_backward, cell_forward
from fastperc.kernels.network.layers.pieces import goes_on, length_of, new_steps, state_at
from fastperc.kernels.network.layers.rounding import ONE_ROW, as_factor, both_ways, product
from fastperc.kernels.network.layers.table import NOWHERE, Layer, by_rows, differentiate
from fastperc.kernels.simd.memory import load, matrix, store
from fastperc.kernels.simd.runs import clear
from fastperc.kernels.simd.tile import vector_like, where_less, width
from fastperc.kernels.simd.transpose import transpose_padded

FADED = 1e-25  # a delta that has shrunk to this over the steps is dropped, before it turns denormal and slow


class Work(NamedTuple):
    """Where each piece lies in the scratch. A row of each of the first four has `stride` numbers."""

    gates: int  # (steps, slots): four gates, then the state h and c before that step; one more step for the end
    deltas: int  # (slots,) of one step's gates, then those carried back to the state before it
    on_states: int  # (gates x padded units, padded units): the weights on h, transposed
    on_inputs: int  # the same for x, with `input_stride`
    input_deltas: int  # (slots, `input_stride`) of one step
    size: int  # padded units
    stride: int
    input_stride: int


@inlined
def _work(layer: Layer) -> Work:
    grid = layer.grid
    size, stride, n_sums = grid.cell_size, grid.cell_stride, grid.gates * grid.cell_size
    deltas = layer.work + (grid.width + 1) * grid.slots * stride
    on_states = deltas + grid.slots * stride
    on_inputs = on_states + n_sums * size
    input_deltas = on_inputs + n_sums * grid.input_stride
    return Work(layer.work, deltas, on_states, on_inputs, input_deltas, size, stride, grid.input_stride)


@inlined
def _rows(layer: Layer, scratch: np.ndarray, work: Work, step: int, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Those of a step and of the next."""
    size = layer.grid.slots * work.stride
    start = work.gates + step * size
    return matrix(scratch, start, n_rows, work.stride), matrix(scratch, start + size, n_rows, work.stride)


@inlined
def _parts(rows: np.ndarray, row: int, work: Work) -> tuple[np.ndarray, np.ndarray]:
    """A row's gates and state."""
    return matrix(rows[row], 0, 4, work.size), matrix(rows[row], 4 * work.size, 2, work.size)


@inlined
def _copy(source: np.ndarray, target: np.ndarray, adding: bool) -> None:
    """`target = source`, or if `adding`, `target += source`. A shorter source ends in zeros."""
    like = vector_like(target)
    for index in range(0, target.size, width(like)):
        values = load(source, index, like)
        store(target, index, values + load(target, index, like) if adding else values)


@inlined
def _longest(layer: Layer, scratch: np.ndarray, n_rows: int) -> int:
    n_steps = 0
    for row in range(n_rows):
        n_steps = max(n_steps, length_of(layer, scratch, row))
    return n_steps


@inlined
def _take_over(layer: Layer, scratch: np.ndarray, slot: int, before: np.ndarray) -> None:
    """Start from the state that the piece before has left, or from zeros."""
    n_units = layer.grid.filters
    state = scratch[state_at(layer, slot) :][: 2 * n_units * goes_on(layer, scratch, slot)]
    _copy(state[:n_units], before[0], False)
    _copy(state[n_units:], before[1], False)


@inlined
def _hand_over(layer: Layer, scratch: np.ndarray, slot: int, after: np.ndarray) -> None:
    n_units, state = layer.grid.filters, scratch[state_at(layer, slot) :]
    _copy(after[0], state[:n_units], False)
    _copy(after[1], state[n_units : 2 * n_units], False)


@inlined
def _forward(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, pairs: Any) -> None:
    grid, cell, work, no_bias = layer.grid, layer.grid.gates, _work(layer), scratch[:0]
    n_channels, n_units, n_sums = grid.channels, grid.filters, cell * work.size
    (inputs, _), (outputs, _) = by_rows(scratch, layer.below, n_rows), by_rows(scratch, layer.own, n_rows)
    weights = matrix(parameters, layer.weights, n_channels + n_units, grid.weight_stride)
    biases, in_pieces = parameters[layer.biases :], layer.pieces.notes != NOWHERE
    on_x, rest = as_factor(pairs, layer, weights[:n_channels], n_sums)
    on_h, rest = as_factor(rest, layer, weights[n_channels:], n_sums)
    for step in range(_longest(layer, scratch, n_rows)):
        now, following = _rows(layer, scratch, work, step, n_rows)
        for row in range(n_rows if in_pieces and step <= layer.pieces.lead else 0):
            if step == new_steps(layer, scratch, row)[0]:
                _take_over(layer, scratch, row, _parts(now, row, work)[1])
        x, h = inputs[:, step * n_channels : (step + 1) * n_channels], now[:, 4 * work.size : 4 * work.size + n_units]
        product(rest, x, on_x, now, (0, n_sums), biases, False)
        product(rest, h, on_h, now, (0, 2 * work.size if cell == GRU else n_sums), no_bias, True)
        if cell == GRU:  # the reset gate scales the new state's part from h, so that has a place and a bias of its own
            shifted = matrix(now[0], work.size, n_rows, work.stride)
            product(rest, h, on_h, shifted, (2 * work.size, n_sums), biases[work.size :], False)
        for row in range(n_rows):
            (gates, before), (_, after) = _parts(now, row, work), _parts(following, row, work)
            first, handover, length = new_steps(layer, scratch, row)
            if first <= step < length:
                cell_forward(cell, gates, before, after)
            else:
                clear(after[0])
            if grid.out_width or step == length - 1:
                start = step * n_units if grid.out_width else 0
                _copy(after[0], outputs[row][start : start + n_units], False)
            if in_pieces and step == handover - 1:
                _hand_over(layer, scratch, row, after)


@inlined
def _drop_faded(deltas: np.ndarray) -> None:
    like = vector_like(deltas)
    for index in range(0, deltas.size, width(like)):
        delta = load(deltas, index, like)
        store(deltas, index, where_less(delta, FADED, where_less(-FADED, delta, 0, delta), delta))


@inlined
def _backward(layer: Layer, parameters: Any, scratch: Any, n_rows: int, gradient: Any, first: bool, pairs: Any) -> None:
    grid, cell, work, no_bias = layer.grid, layer.grid.gates, _work(layer), scratch[:0]
    n_channels, n_units, n_sums = grid.channels, grid.filters, cell * work.size
    inputs, input_deltas = by_rows(scratch, layer.below, n_rows)
    _, output_deltas = by_rows(scratch, layer.own, n_rows)
    weights = matrix(parameters, layer.weights, n_channels + n_units, grid.weight_stride)
    weight_gradient = matrix(gradient, layer.weights, n_channels + n_units, grid.weight_stride)
    on_states = matrix(scratch, work.on_states, n_sums, work.size)
    on_inputs = matrix(scratch, work.on_inputs, n_sums, work.input_stride)
    deltas = matrix(scratch, work.deltas, n_rows, work.stride)
    carried = matrix(scratch, work.deltas + 4 * work.size, n_rows, work.stride)
    step_deltas = matrix(scratch, work.input_deltas, n_rows, work.input_stride)
    passes_on = layer.below.deltas != NOWHERE
    if first:
        transpose_padded(weights[n_channels:], on_states)
        transpose_padded(weights[:n_channels], on_inputs)
    to_states, room = as_factor(pairs, layer, on_states, n_units)
    to_inputs, room = as_factor(room, layer, on_inputs, n_channels * passes_on)
    for row in range(n_rows):
        clear(deltas[row])
        clear(input_deltas[row] if passes_on else no_bias)

    for step in range(_longest(layer, scratch, n_rows) - 1, -1, -1):
        now, following = _rows(layer, scratch, work, step, n_rows)
        for row in range(n_rows):
            start, _, length = new_steps(layer, scratch, row)
            if step < start:
                clear(deltas[row])
            elif step < length:  # until then, all deltas of this row stay zero
                gates, before = _parts(now, row, work)
                _, after = _parts(following, row, work)
                of_gates, of_state = _parts(deltas, row, work)
                if grid.out_width or step == length - 1:
                    place = step * n_units if grid.out_width else 0
                    _copy(output_deltas[row][place : place + n_units], of_state[0], True)
                if step % 8 == 0:
                    _drop_faded(carried[row][: 2 * work.size])
                cell_backward(cell, gates, (before, after), of_state, of_gates)
        x, h = inputs[:, step * n_channels : (step + 1) * n_channels], now[:, 4 * work.size : 4 * work.size + n_units]
        differentiate(layer, deltas, n_sums + work.size * (cell == GRU), deltas, gradient[layer.biases :])
        factor, rest = as_factor(room, layer, deltas, n_sums)
        if layer.learns:
            product(rest, x.T, factor, weight_gradient[:n_channels], (0, n_sums), no_bias, True)
        if passes_on:
            product(rest, deltas[:, :n_sums], to_inputs, step_deltas, (0, n_channels), no_bias, False)
        for row in range(n_rows):
            if passes_on:
                _copy(step_deltas[row], input_deltas[row][step * n_channels : (step + 1) * n_channels], False)
            if cell == GRU:  # h reaches the new state by way of the fourth place
                _copy(deltas[row][n_sums:], deltas[row][2 * work.size : n_sums], False)
        if cell == GRU:  # its deltas have just changed
            factor, rest = as_factor(room, layer, deltas, n_sums)
        if layer.learns:
            product(rest, h.T, factor, weight_gradient[n_channels:], (0, n_sums), no_bias, True)
        if step:
            product(rest, deltas[:, :n_sums], to_states, carried, (0, n_units), no_bias, True)


forward, backward, rounded_forward, rounded_backward = both_ways("recurrent", _forward, _backward)


@kernel
def one_row(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    _forward(layer, parameters, scratch, 1, ONE_ROW)


@kernel
def one_step(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    """`one_row` for a single step, whose state stays for the next call."""
    one_row(layer, parameters, scratch, n_rows, key)
    work = _work(layer)
    now, following = _rows(layer, scratch, work, 0, 1)
    _copy(following[0][4 * work.size :], now[0][4 * work.size :], False)
