"""Products whose factors are rounded to bfloat16, which lets one instruction add two.

A layer that can do so is written once, for an argument `rounded` that is None or True. It makes its pairs of factors
in the scratch, from `layer.pairs` on.
"""

from typing import Any

import numpy as np
from numba import types

from fastperc.kernels.jit import by_type, inlined, named_kernel
from fastperc.kernels.network.layers.table import Layer
from fastperc.kernels.product import multiply, multiply_row
from fastperc.kernels.simd.bfloat16 import paired
from fastperc.kernels.simd.memory import load, load_padded, matrix, store_padded
from fastperc.kernels.simd.tile import vector_like, width


@inlined
def pair_rows(source: np.ndarray, columns: tuple[int, int], pairs: np.ndarray) -> None:
    """The first half of the rows with the second."""
    like, half = vector_like(source), len(pairs)
    for row in range(half):
        for column in range(columns[0], columns[1], width(like)):
            high = load_padded(source, (row + half, column), like) if row + half < len(source) else like
            store_padded(pairs, (row, column), paired(load_padded(source, (row, column), like), high))


@inlined
def pair_columns(source: np.ndarray, pairs: np.ndarray) -> None:
    like, half = vector_like(source), (source.shape[1] + 1) // 2
    for row in range(len(source)):
        for column in range(0, half, width(like)):
            low, high = load_padded(source, (row, column), like), load(source, (row, half + column), like)
            store_padded(pairs, (row, column), paired(low, high))


def _exactly(
    rounded: Any, layer: Layer, scratch: Any, A: Any, B: Any, C: Any, columns: Any, bias: Any, add: Any
) -> None:
    multiply(A, B, C, columns, bias, add)


def _in_pairs(
    rounded: Any, layer: Layer, scratch: Any, A: Any, B: Any, C: Any, columns: Any, bias: Any, add: Any
) -> None:
    depth, lanes = (A.shape[1] + 1) // 2, width(vector_like(scratch))
    right = matrix(scratch, layer.pairs, depth, columns[1] + -columns[1] % lanes | lanes)
    pair_rows(B[: A.shape[1]], columns, right)
    if A.strides[1] == A.itemsize:
        left = matrix(scratch, layer.pairs + right.size, len(A), depth + -depth % lanes)
        pair_columns(A, left)
        multiply(left[:, :depth], right, C, columns, bias, add, True)
    else:
        left = matrix(scratch, layer.pairs + right.size, depth, len(A) + -len(A) % lanes | lanes)
        pair_rows(A.T, (0, len(A)), left)
        multiply(left[:, : len(A)].T, right, C, columns, bias, add, True)


def _one_row(way: Any, layer: Layer, scratch: Any, A: Any, B: Any, C: Any, columns: Any, bias: Any, add: Any) -> None:
    multiply_row(A[0], B, C[0], columns, bias, add)


# product(rounded, layer, scratch, *the arguments of `multiply`). The rows or the columns of A are contiguous.
# In place of `rounded`, ONE_ROW asks for the exact product of a single row.
product = by_type(
    lambda way, *_: _exactly if way == types.none else _in_pairs if isinstance(way, types.Boolean) else _one_row
)
ONE_ROW = 1


def both_ways(kind: str, go_forward: Any, go_back: Any) -> list[Any]:
    """A layer's `forward` and `backward`, and the same in bfloat16, from inlined functions that end with `rounded`."""

    def kernels(rounded: Any) -> list[Any]:
        def forward(layer: Layer, parameters: Any, scratch: Any, n_rows: int, key: int) -> None:
            go_forward(layer, parameters, scratch, n_rows, rounded)

        def backward(layer: Layer, parameters: Any, scratch: Any, n_rows: int, gradient: Any, first: bool) -> None:
            go_back(layer, parameters, scratch, n_rows, gradient, first, rounded)

        return [named_kernel(each, kind + "_rounded" * bool(rounded)) for each in (forward, backward)]

    return kernels(None) + kernels(True)
