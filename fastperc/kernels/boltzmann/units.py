"""A machine, and filling its visible units from a row or by chance."""

from typing import NamedTuple

import numpy as np
from numba import uintp

from fastperc.kernels.jit import inlined, subroutine
from fastperc.kernels.product import multiply
from fastperc.kernels.rows import Csr, by_storage, entries
from fastperc.kernels.simd.functions import logistic
from fastperc.kernels.simd.memory import load, load_padded, store_padded
from fastperc.kernels.simd.random import uniform
from fastperc.kernels.simd.tile import Tile, fma, lane_numbers, maximum, total, vector_like, where_less, width
from fastperc.kernels.simd.transpose import transpose_padded


class Machine(NamedTuple):
    """A visible unit is `(x - low) / span`, held within [0, 1]. All arrays but the weights are unpadded vectors."""

    weights: np.ndarray  # (visible, padded hidden)
    visible_bias: np.ndarray
    hidden_bias: np.ndarray
    low: np.ndarray
    span: np.ndarray


class Scratch(NamedTuple):
    """Room for the states of some rows, and for as many tasks as there are slices of the visible units."""

    visible: np.ndarray  # (rows, padded visible)
    hidden: np.ndarray  # (slices, rows, padded hidden): each slice's part of the inputs, then in the first their sum
    turned_hidden: np.ndarray  # (hidden, padded chains): the states that the way down starts from
    turned_visible: np.ndarray  # (slices, DEPTH, padded chains)


@inlined
def first_lanes(count: int, values: Tile) -> Tile:
    return where_less(lane_numbers(values), count, values, 0)


@inlined
def sample(probabilities: Tile, key: int, counter: int) -> Tile:
    return where_less(uniform(key, counter, probabilities), probabilities, 1, 0)


@inlined
def scaled_entry(X: Csr, entry: int, machine: Machine) -> float:
    column, number = uintp(X.indices[entry]), machine.low.dtype.type
    return min(max((number(X.data[entry]) - machine.low[column]) / machine.span[column], number(0)), number(1))


@inlined
def _scaled(x: Tile, column: int, machine: Machine) -> Tile:
    share = (x - load(machine.low, column, x)) / load(machine.span, column, x)
    return first_lanes(machine.low.size - column, where_less(share, 1, maximum(share, 0), 1))


def _read_dense(X: np.ndarray, row: int, start: int, stop: int, machine: Machine, visible: np.ndarray) -> float:
    zeros = like = vector_like(visible)
    for column in range(start, stop, width(like)):
        x = load(X, (row, column), like)
        zeros = fma(x, 0, zeros)
        store_padded(visible, column, _scaled(x, column, machine))
    return total(zeros)


def _read_sparse(X: Csr, row: int, start: int, stop: int, machine: Machine, visible: np.ndarray) -> float:
    like = vector_like(visible)
    for column in range(start, stop, width(like)):
        store_padded(visible, column, _scaled(like, column, machine))
    for entry in entries(X, row):
        if start <= X.indices[entry] < stop:
            visible[uintp(X.indices[entry])] = scaled_entry(X, entry, machine)
    return 0.0


# Fills `visible[start:stop]` from a row. Returns NaN if a dense row is not finite there.
read_units = by_storage(_read_dense, _read_sparse)


@subroutine
def sample_visible(
    machine: Machine, hidden: np.ndarray, start: int, stop: int, key: int, turned: np.ndarray, visible: np.ndarray
) -> None:
    """Draw `visible[:, start:stop]`, at most DEPTH units, given `hidden` (hidden, padded chains)."""
    like, n_chains, inputs = vector_like(visible), len(visible), turned[: stop - start]
    multiply(machine.weights[start:stop, : len(hidden)], hidden, inputs, (0, n_chains), machine.low[:0], False)
    for chain in range(0, n_chains, width(like)):
        for unit in range(start, stop):
            probabilities = logistic(load_padded(inputs, (unit - start, chain), like) + machine.visible_bias[unit])
            store_padded(inputs, (unit - start, chain), sample(probabilities, key, unit * n_chains + chain))
    transpose_padded(inputs, visible[:, start:])
