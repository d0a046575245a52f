"""One row of X, dense or CSR: its dot product with weights, and adding it to them.

Weights hold one entry for each column; what follows these is left alone. Rows are read as `x - centre`, and an empty
`centre` means zeros. Of a CSR row only the stored entries are centred: any others are left to the caller.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types, uintp

from fastperc.kernels.jit import by_type, inlined, kernel
from fastperc.kernels.simd.memory import CACHE_LINE, load, prefetch, store
from fastperc.kernels.simd.tile import GROUP, fma, height, lane, row_sums, tile_like, total, vector_like, width


class Csr(NamedTuple):
    """A SciPy CSR matrix as compiled code takes it: `Csr(X.data, X.indices, X.indptr, X.shape)`."""

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray
    shape: tuple[int, int]


class Block(NamedTuple):
    """Rows that kernels can read, with their targets. `weight` is empty where every row weighs 1."""

    X: Any
    y: np.ndarray
    weight: np.ndarray


def by_storage(dense: Any, sparse: Any) -> Any:
    """One name for two inlined functions, chosen by their first argument."""
    return by_type(lambda X, *_: dense if isinstance(X, types.Array) else sparse)


@inlined
def weight_of(weight: np.ndarray, row: int) -> float:
    return weight[uintp(row)] if weight.size else 1.0


@inlined
def entries(X: Csr, row: int) -> range:
    # Unsigned indices spare Numba's test for negative ones.
    return range(uintp(X.indptr[uintp(row)]), uintp(X.indptr[uintp(row + 1)]))


@inlined
def centred_entry(X: Csr, entry: int, centre: np.ndarray) -> float:
    return X.data[entry] - centre[uintp(X.indices[entry])] if centre.size else X.data[entry]


def _dense_dot(X: np.ndarray, row: int, centre: np.ndarray, weights: np.ndarray, coming: int) -> float:
    sums = like = vector_like(weights)
    for column in range(0, X.shape[1], width(like)):
        prefetch(X, (coming, column))  # spread through the loop, so that fetching overlaps arithmetic
        sums = fma(load(X, (row, column), like) - load(centre, column, like), load(weights, column, like), sums)
    prefetch(X, (coming, X.shape[1] - 1))
    return total(sums)


@inlined
def prefetch_entries(X: Csr, row: int) -> None:
    step = CACHE_LINE // max(X.data.itemsize, X.indices.itemsize)
    ahead, stop = np.intp(X.indptr[uintp(row)]), X.indptr[uintp(row + 1)] + step - 1
    while ahead < stop:  # a `range` would divide by the step
        prefetch(X.data, ahead)
        prefetch(X.indices, ahead)
        ahead += step


def _sparse_dot(X: Csr, row: int, centre: np.ndarray, weights: np.ndarray, coming: int) -> float:
    if coming < X.shape[0]:
        prefetch_entries(X, coming)
    score = weights.dtype.type(0)
    for entry in entries(X, row):
        score += centred_entry(X, entry, centre) * weights[uintp(X.indices[entry])]
    return score


# (x - centre) @ weights, while the row `coming` is fetched into cache. That may lie past the last row.
row_dot = by_storage(_dense_dot, _sparse_dot)


def _dense_add(X: np.ndarray, row: int, centre: np.ndarray, amount: float, weights: np.ndarray) -> None:
    like = vector_like(weights)
    for column in range(0, X.shape[1], width(like)):
        x = load(X, (row, column), like) - load(centre, column, like)
        store(weights, column, fma(x, amount, load(weights, column, like)))


def _sparse_add(X: Csr, row: int, centre: np.ndarray, amount: float, weights: np.ndarray) -> None:
    for entry in entries(X, row):
        weights[uintp(X.indices[entry])] += amount * centred_entry(X, entry, centre)


row_add = by_storage(_dense_add, _sparse_add)  # weights += amount * (x - centre)


def _dense_dots(X: np.ndarray, row: int, centre: np.ndarray, weights: np.ndarray, scores: np.ndarray) -> None:
    like, group = vector_like(weights), tile_like(weights, GROUP, 1)
    for first in range(0, weights.shape[0], height(group)):
        sums = group
        for column in range(0, X.shape[1], width(like)):
            x = load(X, (row, column), like) - load(centre, column, like)
            sums = fma(x, load(weights, (first, column), group), sums)
        dots = row_sums(sums)
        for member in range(min(height(group), weights.shape[0] - first)):
            scores[first + member] = lane(dots, member)


def _sparse_dots(X: Csr, row: int, centre: np.ndarray, weights: np.ndarray, scores: np.ndarray) -> None:
    for output in range(weights.shape[0]):
        scores[output] = row_dot(X, row, centre, weights[output], X.shape[0])


# scores[k] = (x - centre) @ weights[k] for every k.
row_dots = by_storage(_dense_dots, _sparse_dots)


def _dense_check(X: np.ndarray, row: int) -> None:
    if not 0 <= row < X.shape[0]:
        raise ValueError("row is out of range")
    if X.shape[1] > 1 and X.strides[1] != X.itemsize:
        raise ValueError("X must be in C order")


@inlined
def _check_columns(X: Csr, start: int, stop: int) -> None:
    highest = uintp(0)
    for entry in range(uintp(start), uintp(stop)):
        highest = max(highest, uintp(np.intp(X.indices[entry])))
    if stop > start and highest >= uintp(X.shape[1]):
        raise ValueError("the CSR matrix has a column index out of range")


def _sparse_check(X: Csr, row: int) -> None:
    if not 0 <= row < min(X.shape[0], X.indptr.size - 1):
        raise ValueError("row is out of range")
    if not 0 <= X.indptr[row] <= X.indptr[row + 1] <= min(X.data.size, X.indices.size):
        raise ValueError("the CSR matrix has an indptr out of range")
    _check_columns(X, X.indptr[row], X.indptr[row + 1])


check_row = by_storage(_dense_check, _sparse_check)


@inlined
def check_rows(X: Any, picks: np.ndarray) -> None:
    for row in picks:
        if not 0 <= row < X.shape[0]:
            raise ValueError("picks has a row out of range")
    # Rows in order are read several times faster than at random.
    for position in range(min(picks.size, X.shape[0])):
        check_row(X, picks[position] if picks.size < X.shape[0] else position)


@kernel
def has_duplicates(X: Csr, last_row: np.ndarray) -> bool:
    """Whether a row stores a column twice; raises for an index out of range. `last_row` is zeros (columns,)."""
    if X.indptr.size != X.shape[0] + 1 or X.indptr[0] != 0 or X.indptr[-1] > min(X.data.size, X.indices.size):
        raise ValueError("the CSR matrix has an indptr out of range")
    # Loops that ignore the rows vectorise. Columns ascend in every row if they only ever fall between rows.
    highest, n_falls = uintp(0), 0
    for entry in range(X.indptr[-1]):
        highest = max(highest, uintp(np.intp(X.indices[entry])))
    for entry in range(X.indptr[-1] - 1):
        n_falls += X.indices[entry + 1] <= X.indices[entry]
    if X.indptr[-1] and highest >= uintp(X.shape[1]):
        raise ValueError("the CSR matrix has a column index out of range")
    for row in range(X.shape[0]):
        start, stop = X.indptr[row], X.indptr[row + 1]
        if not start <= stop <= X.indptr[-1]:
            raise ValueError("the CSR matrix has an indptr out of range")
        n_falls -= 0 < start < stop and X.indices[start] <= X.indices[start - 1]
    for row in range(X.shape[0] if n_falls else 0):
        for entry in entries(X, row):
            if last_row[uintp(X.indices[entry])] == row + 1:
                return True
            last_row[uintp(X.indices[entry])] = row + 1
    return False
