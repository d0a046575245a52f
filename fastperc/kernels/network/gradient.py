"""A network's forward and backward pass over rows, a tile at a time."""

from typing import Any

import numpy as np
from numba import uintp

from fastperc.kernels.data.sampling import random_row
from fastperc.kernels.jit import by_type, inlined, kernel, subroutine
from fastperc.kernels.network.layers import sparse
from fastperc.kernels.network.layers.pieces import IN_SCRATCH, SOURCE, STATES, notes_at
from fastperc.kernels.network.layers.table import Network, by_lanes, call_backward, call_forward
from fastperc.kernels.network.losses import call_loss
from fastperc.kernels.rows import Block, Csr, by_storage, prefetch_end, weight_of
from fastperc.kernels.simd.memory import load, load_padded, matrix, prefetch, store_padded
from fastperc.kernels.simd.tile import fma, total, vector_like, width

AHEAD_ENTRIES = 4096


@inlined
def _input_tile(network: Network, scratch: np.ndarray) -> tuple[np.ndarray, int]:
    """The tile, and by how many rows fetching runs ahead: a whole tile of short ones, whose products then hide it."""
    tile, n_slots = network.layers[0].below, network.n_slots
    return matrix(scratch, tile.values, n_slots, tile.stride), min(n_slots, 8 + AHEAD_ENTRIES // (tile.stride + 1))


@inlined
def add_pieces(pieces: np.ndarray, row: np.ndarray, inputs: np.ndarray) -> None:
    """The inputs of the columns whose gaps are shrunk. Their scale is 0, so they start as zeros."""
    for piece in pieces:
        for index in range(piece.start, min(piece.stop, row.size), piece.step):
            inputs[index + piece.shift] += (min(max(row[index], piece.low), piece.high) - piece.anchor) * piece.slope


def _read_dense(X: np.ndarray, rows: Any, network: Network, parameters: Any, scratch: Any, place: Any) -> Any:
    (row, coming), (inputs, slot), n_inputs = rows, place, network.layers[0].below.units
    check = like = vector_like(scratch)
    if X.shape[1] > n_inputs:
        notes = scratch[notes_at(network.layers[0], slot) :]
        for note in range(STATES if X[row, n_inputs + SOURCE] == IN_SCRATCH else X.shape[1] - n_inputs):
            notes[note] = X[row, n_inputs + note]
    for column in range(0, n_inputs, width(like)):
        prefetch(X, (coming, column))
        x = load(X, (row, column), like) - load_padded(network.centre, column, like)
        x = x * load_padded(network.scale, column, like)
        store_padded(inputs, (slot, column), x)
        check = fma(x, 0, check)
    add_pieces(network.pieces, X[row], inputs[slot])
    prefetch_end(X, coming, like)
    return check


def _read_sparse(X: Csr, rows: Any, network: Network, parameters: Any, scratch: Any, place: Any) -> Any:
    sparse.gather(X, rows[0], network.layers[0], parameters, scratch, place[1])
    return vector_like(scratch)


# Put a row in a slot of the first tile. Returns zeros, or NaN if a dense row is not finite. CSR rows come rescaled.
read_row = by_storage(_read_dense, _read_sparse)


def _read_label(y: np.ndarray, row: int, coming: int, targets: np.ndarray, slot: int) -> None:
    prefetch(y, coming)
    targets[0, uintp(slot)] = y[uintp(row)]


def _read_numbers(y: np.ndarray, row: int, coming: int, targets: np.ndarray, slot: int) -> None:
    prefetch(y, (coming, 0))
    for output in range(y.shape[1]):
        targets[output, uintp(slot)] = y[uintp(row), output]


_read_target = by_type(lambda y, *_: _read_label if y.ndim == 1 else _read_numbers)


@inlined
def row_at(picks: np.ndarray, position: int) -> int:
    """Empty `picks` are all rows in order."""
    return picks[uintp(min(position, picks.size - 1))] if picks.size else position


def _scatter(X: Csr, weight: Any, picks: Any, span: Any, network: Network, scratch: Any, gradient: Any) -> None:
    slot = 0
    for position in range(*span):
        if weight_of(weight, row_at(picks, position)) > 0:
            sparse.scatter(X, row_at(picks, position), network.layers[0], gradient, scratch, slot)
            slot += 1


_finish_backward = by_storage(lambda X, weight, picks, span, network, scratch, gradient: None, _scatter)


@inlined
def forward(layers: np.ndarray, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    for number in range(layers.size):
        call_forward(layers[number].forward, (layers[number], parameters, scratch, n_rows, key))


@inlined
def backward(layers: np.ndarray, parameters: Any, scratch: Any, n_rows: int, gradient: Any, is_first: bool) -> None:
    for number in range(layers.size - 1, -1, -1):
        call_backward(layers[number].backward, (layers[number], parameters, scratch, n_rows, gradient, is_first))


@inlined
def _loss_at_each_step(network: Network, outputs: Any, targets: Any, weight: Any, n_rows: int, losses: Any) -> None:
    """A row of y has each step's share of the row's weight, and then the targets of each step."""
    like, n_steps = vector_like(outputs), network.n_steps
    n_outputs, n_targets = len(outputs) // n_steps, len(targets) // n_steps - 1
    for step in range(n_steps):
        for lane in range(0, network.n_slots, width(like)):
            store_padded(targets, (step, lane), load_padded(targets, (step, lane), like) * load(weight, lane, like))
        given, wanted = outputs[step * n_outputs :][:n_outputs], targets[n_steps + step * n_targets :][:n_targets]
        call_loss(network.loss, (given, wanted, targets[step], n_rows, network.settings, losses))


@subroutine
def accumulate(
    block: Block, picks: np.ndarray, span: Any, network: Network, parameters: Any, scratch: Any, sums: Any, seed: int
) -> None:
    """For the rows at the positions `span` of `picks`, add to `sums`: (each output's weighted loss, its gradient).

    An empty gradient is not computed. Rows of weight zero are skipped, which is how a validation split needs no copy.
    A `seed` of 0 turns dropout off. `scratch` starts as zeros.
    """
    (losses, gradient), layers, last = sums, network.layers, network.layers[-1].own
    # The loss leaves its derivative in place of the outputs. Targets and the rows' weights come last in the scratch.
    outputs, _ = by_lanes(scratch, last)
    n_slots, n_targets = network.n_slots, block.y.shape[-1] if block.y.ndim > 1 else last.units
    targets = matrix(scratch, network.n_scratch - (n_targets + 1) * n_slots, n_targets, n_slots)
    weight = scratch[network.n_scratch - n_slots :]
    (position, stop), (inputs, ahead) = span, _input_tile(network, scratch)
    while position < stop:
        start, n_rows = position, 0
        while position < stop and n_rows < n_slots:
            row, coming = row_at(picks, position), row_at(picks, position + ahead)
            weight[uintp(n_rows)] = share = weight_of(block.weight, row)
            if share > 0:
                read_row(block.X, (row, coming), network, parameters, scratch, (inputs, n_rows))
                _read_target(block.y, row, coming, targets, n_rows)
                n_rows += 1
            position += 1
        for slot in range(n_rows, n_slots):
            weight[slot] = 0
        forward(layers, parameters, scratch, n_rows, random_row(seed, start, 1 << 53) if seed else 0)
        if network.n_steps:
            _loss_at_each_step(network, outputs, targets, weight, n_rows, losses)
        else:
            call_loss(network.loss, (outputs, targets, weight, n_rows, network.settings, losses))
        if gradient.size and n_rows:
            backward(layers, parameters, scratch, n_rows, gradient, start == span[0])
            _finish_backward(block.X, block.weight, picks, (start, position), network, scratch, gradient)


@kernel
def add_loss(block: Block, picks: np.ndarray, network: Network, parameters: Any, scratch: Any, sums: Any) -> None:
    """`accumulate` for all of `picks`, without dropout."""
    accumulate(block, picks, (0, picks.size or block.X.shape[0]), network, parameters, scratch, sums, np.int64(0))


@inlined
def forward_rows(X: Any, start: int, n_rows: int, network: Network, parameters: Any, scratch: Any) -> bool:
    """Run a tile of rows from `start`. Returns whether they are finite once rescaled."""
    check, (inputs, ahead) = vector_like(scratch), _input_tile(network, scratch)
    for slot in range(n_rows):
        check += read_row(X, (start + slot, start + slot + ahead), network, parameters, scratch, (inputs, slot))
    forward(network.layers, parameters, scratch, n_rows, 0)
    return total(check) == 0
