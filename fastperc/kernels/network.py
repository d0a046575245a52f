"""A network's forward and backward pass, fused over tiles of rows that stay in cache.

Hidden layers are row-major, (rows, units), with a vector across units. The output layer is transposed, (outputs,
rows), so that narrow outputs waste no lanes. `multiply` reads its left side by any strides, so it serves both.
"""

from typing import Any, NamedTuple

import numpy as np

from fastperc.kernels.activations import activate, differentiate
from fastperc.kernels.jit import by_type, inlined, kernel
from fastperc.kernels.losses import loss_and_delta
from fastperc.kernels.product import multiply
from fastperc.kernels.rows import Block, weight_of
from fastperc.kernels.simd.memory import load, load_padded, matrix, prefetch, store_padded
from fastperc.kernels.simd.tile import fma, height, row_sums, square_like, total, vector_like, width

TILE_ROWS = 64

# One level of units, from the inputs to the outputs. Starts are positions in the flat parameters or scratch.
LEVEL = np.dtype(
    [
        ("units", np.intp),
        ("stride", np.intp),  # units, padded with zeros
        ("weights", np.intp),  # in the parameters: (units below, stride); for the outputs (units, stride below)
        ("biases", np.intp),  # in the parameters
        ("values", np.intp),  # in the scratch: (TILE_ROWS, stride); for the outputs (units, TILE_ROWS)
        ("deltas", np.intp),  # in the scratch, like values; outputs keep their targets there, inputs the rows' weights
        ("flipped", np.intp),  # in the scratch: the weights as (units, stride below), above the first hidden level
    ]
)


class Network(NamedTuple):
    """Everything about a network but its parameters. It reads rows as `(x - centre) * scale`, both padded."""

    levels: np.ndarray
    activation: int
    loss: int
    centre: np.ndarray
    scale: np.ndarray


@inlined
def _load_row(X: np.ndarray, row: int, network: Network, inputs: np.ndarray, slot: int) -> Any:
    """Returns zeros, or NaN if the row is not finite."""
    check = like = vector_like(inputs)
    for column in range(0, X.shape[1], width(like)):
        prefetch(X, (row + 8, column))
        x = load(X, (row, column), like) - load_padded(network.centre, column, like)
        x = x * load_padded(network.scale, column, like)
        store_padded(inputs, (slot, column), x)
        check = fma(x, 0, check)
    return check


def _load_label(y: np.ndarray, row: int, targets: np.ndarray, slot: int) -> None:
    targets[0, slot] = y[row]


def _load_numbers(y: np.ndarray, row: int, targets: np.ndarray, slot: int) -> None:
    for output in range(targets.shape[0]):
        targets[output, slot] = y[row, output]


_load_target = by_type(lambda y, *_: _load_label if y.ndim == 1 else _load_numbers)


@inlined
def _forward(network: Network, parameters: np.ndarray, scratch: np.ndarray, n_rows: int) -> None:
    levels = network.levels
    for number in range(1, levels.size - 1):
        below, level = levels[number - 1], levels[number]
        inputs = matrix(scratch, below.values, n_rows, below.stride)[:, : below.units]
        weights = matrix(parameters, level.weights, below.units, level.stride)
        values = matrix(scratch, level.values, n_rows, level.stride)
        multiply(inputs, weights, values, (0, level.units), parameters[level.biases :], False)
        activate(network.activation, values, level.units)

    below, level = levels[-2], levels[-1]
    weights = matrix(parameters, level.weights, level.units, below.stride)
    outputs = matrix(scratch, level.values, level.units, TILE_ROWS)
    like, square = vector_like(scratch), square_like(scratch)
    for row in range(0, n_rows, height(square)):
        rows = matrix(scratch, below.values + row * below.stride, height(square), below.stride)
        for output in range(level.units):
            sums = square
            for column in range(0, below.units, width(like)):
                sums = fma(load_padded(rows, (0, column), square), load_padded(weights, (output, column), like), sums)
            store_padded(outputs, (output, row), row_sums(sums) + parameters[level.biases + output])


@inlined
def _backward(network: Network, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, gradient: np.ndarray) -> None:
    """From the derivatives that replaced the outputs down to the inputs, adding to `gradient`."""
    levels, no_bias = network.levels, scratch[:0]
    below, level = levels[-2], levels[-1]
    outputs = matrix(scratch, level.values, level.units, TILE_ROWS)
    for output in range(level.units):
        sums = like = vector_like(scratch)
        for row in range(0, n_rows, width(like)):
            sums += load_padded(outputs, (output, row), like)
        gradient[level.biases + output] += total(sums)
    values = matrix(scratch, below.values, n_rows, below.stride)
    weight_gradient = matrix(gradient, level.weights, level.units, below.stride)
    multiply(outputs[:, :n_rows], values, weight_gradient, (0, below.units), no_bias, True)

    deltas_above, flipped = outputs[:, :n_rows].T, matrix(parameters, level.weights, level.units, below.stride)
    for number in range(levels.size - 2, 0, -1):
        below, level = levels[number - 1], levels[number]
        values = matrix(scratch, level.values, n_rows, level.stride)
        deltas = matrix(scratch, level.deltas, n_rows, level.stride)
        multiply(deltas_above, flipped, deltas, (0, level.units), no_bias, False)
        differentiate(network.activation, values, level.units, deltas, gradient[level.biases :])
        inputs = matrix(scratch, below.values, n_rows, below.stride)[:, : below.units]
        weight_gradient = matrix(gradient, level.weights, below.units, level.stride)
        multiply(inputs.T, deltas, weight_gradient, (0, level.units), no_bias, True)
        deltas_above, flipped = deltas[:, : level.units], matrix(scratch, level.flipped, level.units, below.stride)


@inlined
def _flip_weights(levels: np.ndarray, parameters: np.ndarray, scratch: np.ndarray) -> None:
    for number in range(2, levels.size - 1):
        below, level = levels[number - 1], levels[number]
        weights = matrix(parameters, level.weights, below.units, level.stride)
        flipped = matrix(scratch, level.flipped, level.units, below.stride)
        for first in range(0, below.units, 16):  # in strips, so that both sides stay in cache
            for unit in range(level.units):
                for source in range(first, min(first + 16, below.units)):
                    flipped[unit, source] = weights[source, unit]


@kernel
def add_loss(
    block: Block,
    network: Network,
    parameters: np.ndarray,
    scratch: np.ndarray,
    losses: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """Add the block's weighted loss to `losses` (outputs,), and its gradient to `gradient` unless that is empty.

    Rows of weight zero are skipped, which is how a validation split needs no copy. `scratch` starts as zeros.
    """
    first, last = network.levels[0], network.levels[-1]
    inputs = matrix(scratch, first.values, TILE_ROWS, first.stride)
    weight = scratch[first.deltas :]
    outputs = matrix(scratch, last.values, last.units, TILE_ROWS)
    targets = matrix(scratch, last.deltas, last.units, TILE_ROWS)
    if gradient.size:
        _flip_weights(network.levels, parameters, scratch)
    row = 0
    while row < block.X.shape[0]:
        n_rows = 0
        while row < block.X.shape[0] and n_rows < TILE_ROWS:
            weight[n_rows] = weight_of(block.weight, row)
            if weight[n_rows] > 0:
                _load_row(block.X, row, network, inputs, n_rows)
                _load_target(block.y, row, targets, n_rows)
                n_rows += 1
            row += 1
        for slot in range(n_rows, TILE_ROWS):
            weight[slot] = 0
        _forward(network, parameters, scratch, n_rows)
        loss_and_delta((network.loss, 0.5), outputs, targets, weight, n_rows, losses)
        if gradient.size:
            _backward(network, parameters, scratch, n_rows, gradient)


@kernel
def network_outputs(X: np.ndarray, network: Network, parameters: np.ndarray, scratch: np.ndarray, out: Any) -> bool:
    """Write the outputs, before any softmax, to `out` (rows, outputs). Returns whether the rescaled X is finite."""
    first, last = network.levels[0], network.levels[-1]
    inputs = matrix(scratch, first.values, TILE_ROWS, first.stride)
    outputs = matrix(scratch, last.values, last.units, TILE_ROWS)
    check = vector_like(scratch)
    for start in range(0, X.shape[0], TILE_ROWS):
        n_rows = min(TILE_ROWS, X.shape[0] - start)
        for slot in range(n_rows):
            check += _load_row(X, start + slot, network, inputs, slot)
        _forward(network, parameters, scratch, n_rows)
        for slot in range(n_rows):
            for output in range(last.units):
                out[start + slot, output] = outputs[output, slot]
    return total(check) == 0
