"""Hidden units' activations and their derivatives, on (rows, padded units) arrays."""

import numpy as np

from fastperc.kernels.jit import inlined
from fastperc.kernels.simd.functions import logistic, tanh
from fastperc.kernels.simd.memory import load_padded, store_padded
from fastperc.kernels.simd.tile import fma, lane_numbers, maximum, vector_like, where_less, width

ACTIVATIONS = {"relu": 0, "tanh": 1, "logistic": 2, "identity": 3}
RELU, TANH, LOGISTIC, IDENTITY = ACTIVATIONS.values()


@inlined
def activate(activation: int, values: np.ndarray, n_units: int) -> None:
    like = vector_like(values)
    for column in range(0, 0 if activation == IDENTITY else n_units, width(like)):
        in_use = where_less(lane_numbers(like), n_units - column, 1, 0)  # padding must stay zero
        for row in range(values.shape[0]):
            x = load_padded(values, (row, column), like)
            y = maximum(x, 0) if activation == RELU else tanh(x) if activation == TANH else logistic(x) * in_use
            store_padded(values, (row, column), y)


@inlined
def differentiate(activation: int, values: np.ndarray, n_units: int, deltas: np.ndarray, sums: np.ndarray) -> None:
    """Take `deltas` back through the activation that gave `values`, and add its rows to `sums`."""
    like = vector_like(values)
    for column in range(0, n_units, width(like)):
        column_sums = load_padded(sums, column, like)
        for row in range(values.shape[0]):
            y, delta = load_padded(values, (row, column), like), load_padded(deltas, (row, column), like)
            if activation == RELU:
                delta = where_less(0, y, delta, 0)
            elif activation != IDENTITY:
                delta = delta * (fma(y, 0 - y, 1) if activation == TANH else y * (1 - y))
            store_padded(deltas, (row, column), delta)
            column_sums += delta
        store_padded(sums, column, column_sums)
