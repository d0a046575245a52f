"""One row of X, dense or CSR: its dot product with weights, and adding it to them.

Weights hold one entry for each column; what follows these is left alone. Rows are read as `x - centre`, and an empty
`centre` means zeros. Of a CSR row only the stored entries are centred: any others are left to the caller.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types, uintp

from fastperc.kernels.jit import by_type, inlined
from fastperc.kernels.simd.memory import load, per_line, prefetch, store
from fastperc.kernels.simd.tile import fma, total, vector_like, width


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


@inlined
def prefetch_end(X: np.ndarray, row: int, like: Any) -> None:
    """A row's last load waits for every cache line that it overlaps, even where its lanes are masked."""
    prefetch(X, (row, (X.shape[1] - 1) | (width(like) - 1)))


def _dense_dot(X: np.ndarray, row: int, centre: np.ndarray, weights: np.ndarray, coming: int) -> float:
    sums = like = vector_like(weights)
    for column in range(0, X.shape[1], width(like)):
        prefetch(X, (coming, column))  # spread through the loop, so that fetching overlaps arithmetic
        sums = fma(load(X, (row, column), like) - load(centre, column, like), load(weights, column, like), sums)
    prefetch_end(X, coming, like)
    return total(sums)


@inlined
def prefetch_entries(X: Csr, row: int) -> None:
    """Four cache lines at a time: a loop whose length varies from row to row is mispredicted."""
    step = min(per_line(X.data), per_line(X.indices))
    ahead, last = np.intp(X.indptr[uintp(row)]), np.intp(X.indptr[uintp(row + 1)]) - 1
    while ahead <= last:
        for line in range(4):
            prefetch(X.data, min(ahead + line * step, last))
            prefetch(X.indices, min(ahead + line * step, last))
        ahead += 4 * step
    prefetch(X.data, last)
    prefetch(X.indices, last)


@inlined
def _term(X: Csr, entry: int, centre: np.ndarray, weights: np.ndarray) -> float:
    return centred_entry(X, uintp(entry), centre) * weights[uintp(X.indices[uintp(entry)])]


def _sparse_dot(X: Csr, row: int, centre: np.ndarray, weights: np.ndarray, coming: int) -> float:
    if coming < X.shape[0]:
        prefetch_entries(X, coming)
    entry, stop = np.intp(X.indptr[uintp(row)]), np.intp(X.indptr[uintp(row + 1)])
    score = weights.dtype.type(0)
    while entry + 4 <= stop:  # summed in fours, so that few additions wait for each other
        first = _term(X, entry, centre, weights) + _term(X, entry + 1, centre, weights)
        score += first + (_term(X, entry + 2, centre, weights) + _term(X, entry + 3, centre, weights))
        entry += 4
    for extra in range(3 if stop > X.indptr[uintp(row)] else 0):
        score += _term(X, min(entry + extra, stop - 1), centre, weights) * (entry + extra < stop)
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
