"""The map of `LogScaler` and its inverse.

Matrices come flat, so that no lane idles on short rows. `table` is (3, period): the knee, the start and the span of
each column, repeated until the period is a multiple of every vector's width.
"""

import math
import sys

import numpy as np

from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.simd.functions import exp, log
from fastperc.kernels.simd.memory import load, load_padded, store
from fastperc.kernels.simd.tile import Tile, fma, maximum, total, vector_like, where_equal, where_less, width

KNEE, START, SPAN = range(3)
LARGEST, LOG_2 = sys.float_info.max, math.log(2)


@inlined
def _bend(x: Tile) -> Tile:
    """The identity on [-1, 1], and beyond it 1 + log|x| with the sign of x."""
    size = maximum(x, 0 - x)
    half = where_less(size, LARGEST, size, LARGEST) * 0.5  # `log` overflows on the very largest numbers
    bent = log(where_less(size, 2, size, half)) + where_less(size, 2, 1, 1 + LOG_2)
    return where_less(1, x, bent, where_less(x, -1, 0 - bent, x))


@inlined
def _unbend(bent: Tile) -> Tile:
    root = exp((maximum(bent, 0 - bent) - 1) * 0.25)  # `exp` levels off long before the largest number
    size = (root * root) * (root * root)
    return where_less(1, bent, size, where_less(bent, -1, 0 - size, bent))


@kernel
def log_shares(values: np.ndarray, table: np.ndarray, shares: np.ndarray) -> bool:
    """`shares[:] = (bend(values / knee) - start) / span`. Returns whether no value is infinite."""
    infinities = like = vector_like(table)
    for first in range(0, values.size, table.shape[1]):
        for place in range(0, min(table.shape[1], values.size - first), width(like)):
            x = load(values, first + place, like)
            infinities += where_equal(maximum(x, 0 - x), np.inf, 1, 0)
            bent = _bend(x / load_padded(table, (KNEE, place), like)) - load_padded(table, (START, place), like)
            store(shares, first + place, bent / load_padded(table, (SPAN, place), like))
    return total(infinities) == 0


@kernel
def log_values(shares: np.ndarray, table: np.ndarray, values: np.ndarray) -> bool:
    """The inverse of `log_shares`. Returns whether no share is infinite."""
    infinities = like = vector_like(table)
    for first in range(0, shares.size, table.shape[1]):
        for place in range(0, min(table.shape[1], shares.size - first), width(like)):
            x = load(shares, first + place, like)
            infinities += where_equal(maximum(x, 0 - x), np.inf, 1, 0)
            bent = fma(x, load_padded(table, (SPAN, place), like), load_padded(table, (START, place), like))
            store(values, first + place, _unbend(bent) * load_padded(table, (KNEE, place), like))
    return total(infinities) == 0
