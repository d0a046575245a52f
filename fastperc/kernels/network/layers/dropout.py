"""In training, each value becomes 0 with the probability `setting`, and the others grow to keep the mean.

It treats a tile as one run of numbers, and `work` keeps the factor of each.
"""

import numpy as np

from fastperc.kernels.jit import kernel
from fastperc.kernels.network.layers.table import NOWHERE, Layer, used_size
from fastperc.kernels.simd.memory import load_padded, store_padded
from fastperc.kernels.simd.random import uniform
from fastperc.kernels.simd.tile import vector_like, where_less, width


@kernel
def forward(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    like, rate = vector_like(scratch), layer.setting if key else 0.0
    inputs, values, factors = scratch[layer.below.values :], scratch[layer.own.values :], scratch[layer.work :]
    for index in range(0, used_size(layer.own, n_rows), width(like)):
        factor = where_less(uniform(key + layer.work, index, like), rate, 0, 1 / (1 - rate))
        store_padded(factors, index, factor)
        store_padded(values, index, load_padded(inputs, index, like) * factor)


@kernel
def backward(
    layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, gradient: np.ndarray, first: bool
) -> None:
    if layer.below.deltas == NOWHERE:
        return
    like = vector_like(scratch)
    input_deltas, deltas, factors = scratch[layer.below.deltas :], scratch[layer.own.deltas :], scratch[layer.work :]
    for index in range(0, used_size(layer.own, n_rows), width(like)):
        store_padded(input_deltas, index, load_padded(deltas, index, like) * load_padded(factors, index, like))
