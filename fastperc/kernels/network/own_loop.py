"""The public kernels for a network in a user's own loop. They take the `network` and flat arrays of a `Layout`."""

from typing import Any

import numpy as np

from fastperc.kernels.arguments import FLOATS, PICKS, VECTOR, array_of, changed, expecting
from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.network.gradient import accumulate, backward, forward_rows
from fastperc.kernels.network.layers.table import Network, by_lanes
from fastperc.kernels.rows import Block

_MATRIX = array_of(2, *FLOATS)
_expect_network = expecting(X=_MATRIX, parameters=VECTOR, scratch=changed(VECTOR))
_expect_picks, _expect_outputs = expecting(picks=PICKS), expecting(outputs=changed(_MATRIX))
_expect_derivatives = expecting(derivatives=_MATRIX, gradient=changed(VECTOR))


@inlined
def _check_flat(flat: np.ndarray, size: int, network: Network) -> None:
    if flat.size != size or flat.strides[0] != flat.itemsize:
        raise ValueError("parameters, gradient and scratch must be those of the network's layout")
    if flat.itemsize != network.centre.itemsize:
        raise ValueError("parameters must have the dtype of the network's layout")


@inlined
def _check(X: np.ndarray, network: Network, parameters: np.ndarray, scratch: np.ndarray) -> None:
    _expect_network(X, parameters, scratch)
    first = network.layers[0]
    if X.shape[1] != first.below.units or first.below.values < 0 or (X.shape[1] > 1 and X.strides[1] != X.itemsize):
        raise ValueError("X must be in C order, with a column for each of the network's inputs")
    if first.pieces.stride or network.n_steps or not network.layers[-1].own.by_lanes:
        raise ValueError("the network must have an output layer, for tiles of rows of one size")
    _check_flat(parameters, network.n_parameters, network)
    _check_flat(scratch, network.n_scratch, network)


@kernel
def network_gradient(
    X: np.ndarray, y: np.ndarray, picks: np.ndarray, network: Network, parameters: Any, scratch: Any, sums: Any
) -> None:
    """For the rows `picks` of X, add to `sums`: each output's loss (float64), and the gradient (like `parameters`).

    y is a vector of labels from 0, or (rows, outputs).
    """
    _check(X, network, parameters, scratch)
    _expect_picks(picks)
    (losses, gradient), n_outputs = sums, network.layers[-1].own.units
    if len(y) != len(X) or y.size != len(y) * (1 if y.ndim == 1 else n_outputs) or losses.size != n_outputs:
        raise ValueError("y must have a label or each output's target for each row, and losses an entry an output")
    _check_flat(gradient, network.n_parameters, network)
    if not network.loss:
        raise ValueError("the network has no loss")
    for row in picks:
        if not 0 <= row < len(X):
            raise ValueError("a pick is out of range")
    accumulate(Block(X, y, losses[:0]), picks, (0, picks.size), network, parameters, scratch, sums, np.int64(0))


@kernel
def network_forward(X: np.ndarray, network: Network, parameters: Any, scratch: Any, outputs: np.ndarray) -> None:
    """Write the `outputs` (rows, outputs) for X, before any softmax or other link."""
    _check(X, network, parameters, scratch)
    _expect_outputs(outputs)
    values, _ = by_lanes(scratch, network.layers[-1].own)
    if outputs.shape != (len(X), len(values)):
        raise ValueError("outputs must be (rows, outputs)")
    for start in range(0, len(X), network.n_slots):
        n_rows = min(network.n_slots, len(X) - start)
        forward_rows(X, start, n_rows, network, parameters, scratch)
        for row in range(n_rows):
            for output in range(len(values)):
                outputs[start + row, output] = values[output, row]


@kernel
def network_backward(
    X: np.ndarray, network: Network, parameters: Any, scratch: Any, derivatives: np.ndarray, gradient: Any
) -> None:
    """Add to `gradient` that of any loss whose `derivatives` (rows, outputs) by the outputs for X are given.

    It runs the layers forward again, so other rows may have gone through `network_forward` in between.
    """
    _check(X, network, parameters, scratch)
    _expect_derivatives(derivatives, gradient)
    _check_flat(gradient, network.n_parameters, network)
    _, deltas = by_lanes(scratch, network.layers[-1].own)
    if derivatives.shape != (len(X), len(deltas)):
        raise ValueError("derivatives must be (rows, outputs)")
    for start in range(0, len(X), network.n_slots):
        n_rows = min(network.n_slots, len(X) - start)
        forward_rows(X, start, n_rows, network, parameters, scratch)
        for output in range(len(deltas)):
            for row in range(network.n_slots):
                deltas[output, row] = derivatives[start + row, output] if row < n_rows else 0
        backward(network.layers, parameters, scratch, n_rows, gradient, start == 0)
