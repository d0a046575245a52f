"""Whole-vector loops over padded runs of numbers."""

import numpy as np

from fastperc.kernels.jit import inlined
from fastperc.kernels.simd.memory import load_padded, store_padded
from fastperc.kernels.simd.tile import fma, total, vector_like, width


@inlined
def clear(values: np.ndarray) -> None:
    like = vector_like(values)
    for index in range(0, values.size, width(like)):
        store_padded(values, index, like)


@inlined
def inner_product(left: np.ndarray, right: np.ndarray) -> float:
    sums = like = vector_like(left)
    for index in range(0, left.size, width(like)):
        sums = fma(load_padded(left, index, like), load_padded(right, index, like), sums)
    return total(sums)
