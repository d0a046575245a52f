"""Where values take two ways, and where these meet again. Both treat a tile as one run of numbers.

A fork's values are those below it, but its deltas are its own. So the layers on a branch need not know of the other
way: the fork adds up the deltas of both.
"""

import numpy as np

from fastperc.kernels.jit import kernel
from fastperc.kernels.network.layers.table import NOWHERE, Layer, used_size
from fastperc.kernels.simd.memory import load_padded, store_padded
from fastperc.kernels.simd.tile import vector_like, width


@kernel
def unchanged(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    """The forward pass of a layer that shares the values below it."""


@kernel
def fork_backward(
    layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, gradient: np.ndarray, first: bool
) -> None:
    """`beside` is the sum that ends the branch."""
    like = vector_like(scratch)
    for index in range(0, 0 if layer.below.deltas == NOWHERE else used_size(layer.own, n_rows), width(like)):
        by_branch = load_padded(scratch, layer.own.deltas + index, like)
        direct = load_padded(scratch, layer.beside.deltas + index, like)
        store_padded(scratch, layer.below.deltas + index, by_branch + direct)


@kernel
def sum_forward(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    """`beside` is the fork."""
    like = vector_like(scratch)
    for index in range(0, used_size(layer.own, n_rows), width(like)):
        by_branch = load_padded(scratch, layer.below.values + index, like)
        direct = load_padded(scratch, layer.beside.values + index, like)
        store_padded(scratch, layer.own.values + index, by_branch + direct)


@kernel
def sum_backward(
    layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, gradient: np.ndarray, first: bool
) -> None:
    """A copy, since the branch changes its deltas in place."""
    like = vector_like(scratch)
    for index in range(0, 0 if layer.below.deltas == NOWHERE else used_size(layer.own, n_rows), width(like)):
        store_padded(scratch, layer.below.deltas + index, load_padded(scratch, layer.own.deltas + index, like))
