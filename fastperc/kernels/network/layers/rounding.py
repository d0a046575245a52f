"""Products whose factors are rounded to bfloat16, which lets one instruction add two.

A layer that can do so is written once, for an argument `pairs`. That is None for exact products, and else the part of
the scratch in which it makes its pairs of factors.
"""

from typing import Any

import numpy as np
from numba import types

from fastperc.kernels.jit import by_type, inlined, named_kernel
from fastperc.kernels.network.layers.table import Layer, call_multiply
from fastperc.kernels.product import multiply, multiply_row
from fastperc.kernels.simd.bfloat16 import paired
from fastperc.kernels.simd.memory import load, load_padded, matrix, store_padded
from fastperc.kernels.simd.tile import vector_like, width


@inlined
def pair_rows(source: np.ndarray, n_columns: int, pairs: np.ndarray) -> None:
    """The first half of the rows with the second."""
    like, half = vector_like(source), len(pairs)
    for row in range(half):
        for column in range(0, n_columns, width(like)):
            high = load_padded(source, (row + half, column), like) if row + half < len(source) else like
            store_padded(pairs, (row, column), paired(load_padded(source, (row, column), like), high))


@inlined
def pair_columns(source: np.ndarray, pairs: np.ndarray) -> None:
    like, half = vector_like(source), (source.shape[1] + 1) // 2
    for row in range(len(source)):
        for column in range(0, half, width(like)):
            low, high = load_padded(source, (row, column), like), load(source, (row, half + column), like)
            store_padded(pairs, (row, column), paired(low, high))


def _paired_factor(pairs: np.ndarray, layer: Any, B: np.ndarray, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    lanes = width(vector_like(pairs))
    factor = matrix(pairs, 0, (len(B) + 1) // 2, n_columns + -n_columns % lanes | lanes)
    pair_rows(B, n_columns, factor)
    return factor, pairs[factor.size :]


@by_type
def as_factor(way: Any, layer: Any, B: Any, n_columns: Any) -> Any:
    """B as `product` takes it, and the way for that: what is left of `pairs`, or the address of the exact product."""
    if isinstance(way, types.Array):
        return _paired_factor
    return (lambda way, layer, B, _: (B, layer.multiply)) if way == types.none else lambda way, _, B, __: (B, way)


def _exactly(address: int, A: Any, B: Any, C: Any, columns: Any, bias: Any, add: Any) -> None:
    call_multiply(address, (A, B, C, columns, bias, add))


def _in_pairs(pairs: np.ndarray, A: Any, B: Any, C: Any, columns: Any, bias: Any, add: Any) -> None:
    lanes = width(vector_like(pairs))
    if A.strides[1] == A.itemsize:
        left = matrix(pairs, 0, len(A), len(B) + -len(B) % lanes)
        pair_columns(A, left)
        multiply(left[:, : len(B)], B, C, columns, bias, add, True)
    else:
        left, _ = as_factor(pairs, None, A.T, len(A))
        multiply(left[:, : len(A)].T, B, C, columns, bias, add, True)


def _one_row(way: bool, A: Any, B: Any, C: Any, columns: Any, bias: Any, add: Any) -> None:
    multiply_row(A[0], B, C[0], columns, bias, add)


# product(way, *the arguments of `multiply`). The rows or the columns of A are contiguous.
# In place of `pairs`, ONE_ROW asks for the exact product of a single row.
product = by_type(lambda way, *_: {types.intp: _exactly, types.boolean: _one_row}.get(way, _in_pairs))
ONE_ROW = True


def both_ways(kind: str, go_forward: Any, go_back: Any) -> list[Any]:
    """A layer's `forward` and `backward`, and the same in bfloat16, from inlined functions that end with `pairs`."""

    def kernels(rounds: bool) -> list[Any]:
        def forward(layer: Layer, parameters: Any, scratch: Any, n_rows: int, key: int) -> None:
            go_forward(layer, parameters, scratch, n_rows, scratch[layer.pairs :] if rounds else None)

        def backward(layer: Layer, parameters: Any, scratch: Any, n_rows: int, gradient: Any, first: bool) -> None:
            go_back(layer, parameters, scratch, n_rows, gradient, first, scratch[layer.pairs :] if rounds else None)

        return [named_kernel(each, kind + "_rounded" * rounds) for each in (forward, backward)]

    return kernels(False) + kernels(True)
