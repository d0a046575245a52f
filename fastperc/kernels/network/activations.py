"""Hidden units' activations, on (rows, padded units) arrays. Layers call them by address, through `layers/table.py`.

Most slopes follow from the unit's value. The others are kept by the forward pass, `kept` places after the values.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastperc.kernels.jit import inlined, named_kernel
from fastperc.kernels.simd.functions import exp, log, logistic, normal_tail, tanh
from fastperc.kernels.simd.memory import load_padded, matrix, store_padded
from fastperc.kernels.simd.tile import Tile, fma, lane_numbers, maximum, vector_like, where_less, width


class ActivationKernels(NamedTuple):
    activate: Any  # (values, n_units, kept): in place
    differentiate: Any  # (values, n_units, kept, deltas, sums): takes `deltas` back, and adds their rows to `sums`
    keeps_slopes: bool


def _kernels(name: str, forward: Callable[..., Any], backward: Callable[..., Tile] | None = None) -> ActivationKernels:
    """From `forward(x)` and `backward(value, delta)`; or from `forward(x)` alone, if that gives value and slope."""
    keeps_slopes, formula = backward is None, inlined(forward)
    value_and_slope = formula if keeps_slopes else inlined(lambda x: (formula(x), x))
    take_back = inlined(backward or (lambda slope, delta: slope * delta))

    def activate(values: np.ndarray, n_units: int, kept: int) -> None:
        like, slopes = vector_like(values), matrix(values[0], kept, len(values), values.shape[1])
        for column in range(0, n_units, width(like)):
            in_use = where_less(lane_numbers(like), n_units - column, 1, 0)  # padding must stay zero
            for row in range(len(values)):
                value, slope = value_and_slope(load_padded(values, (row, column), like))
                if keeps_slopes:
                    store_padded(slopes, (row, column), slope)
                store_padded(values, (row, column), value * in_use)

    def differentiate(values: np.ndarray, n_units: int, kept: int, deltas: np.ndarray, sums: np.ndarray) -> None:
        like, known = vector_like(values), matrix(values[0], kept, len(values), values.shape[1])
        for column in range(0, n_units, width(like)):
            column_sums = load_padded(sums, column, like)
            for row in range(len(values)):
                delta = take_back(load_padded(known, (row, column), like), load_padded(deltas, (row, column), like))
                store_padded(deltas, (row, column), delta)
                column_sums += delta
            store_padded(sums, column, column_sums)

    return ActivationKernels(named_kernel(activate, name), named_kernel(differentiate, name), keeps_slopes)


def _silu(x: Tile) -> tuple[Tile, Tile]:
    gate = logistic(x)
    return x * gate, fma(x * gate, 1 - gate, gate)


def _gelu(x: Tile) -> tuple[Tile, Tile]:
    bell = exp(x * x * -0.5)
    tail = bell * normal_tail(maximum(x, 0 - x))
    gate = where_less(x, 0, tail, 1 - tail)
    return x * gate, fma(x * bell, 1 / math.sqrt(math.tau), gate)


def _softplus(x: Tile) -> Tile:
    return maximum(x, 0) + log(1 + exp(0 - maximum(x, 0 - x)))


IDENTITY = _kernels("identity", lambda x: x, lambda y, delta: delta)
RELU = _kernels("relu", lambda x: maximum(x, 0), lambda y, delta: where_less(0, y, delta, 0))
TANH = _kernels("tanh", lambda x: tanh(x), lambda y, delta: delta * fma(y, 0 - y, 1))
LOGISTIC = _kernels("logistic", lambda x: logistic(x), lambda y, delta: delta * (y * (1 - y)))
SOFTPLUS = _kernels("softplus", _softplus, lambda y, delta: delta * (1 - exp(0 - y)))
SILU = _kernels("silu", _silu)
GELU = _kernels("gelu", _gelu)
