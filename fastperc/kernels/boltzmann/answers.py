"""What a trained machine says about rows."""

from typing import Any

import numpy as np
from numba import uintp

from fastperc.kernels.boltzmann.units import (
    Machine,
    Scratch,
    first_lanes,
    read_units,
    sample,
    sample_visible,
    scaled_entry,
)
from fastperc.kernels.data.sampling import random_bits
from fastperc.kernels.jit import inlined, kernel, subroutine
from fastperc.kernels.product import DEPTH, multiply
from fastperc.kernels.rows import Csr, by_storage, entries, row_add
from fastperc.kernels.simd.functions import exp, log, logistic
from fastperc.kernels.simd.memory import load, load_padded, store, store_padded
from fastperc.kernels.simd.tile import fma, maximum, row_sums, square_like, total, vector_like, width
from fastperc.kernels.simd.transpose import transpose_padded

TRANSFORM, GIBBS, SCORE = range(3)
N_FLIPS = 16  # the visible units of a row that its pseudo-likelihood is estimated from


@inlined
def _copy_bias(machine: Machine, inputs: np.ndarray) -> None:
    like = vector_like(inputs)
    for column in range(0, machine.hidden_bias.size, width(like)):
        store_padded(inputs, column, load(machine.hidden_bias, column, like))


def _dense_inputs(X: np.ndarray, first: int, machine: Machine, visible: np.ndarray, inputs: np.ndarray) -> float:
    zero, n_visible, bias = 0.0, X.shape[1], machine.hidden_bias
    for row in range(len(inputs)):
        zero += read_units(X, first + row, 0, n_visible, machine, visible[row])
    if len(inputs) > 1:
        multiply(visible[: len(inputs), :n_visible], machine.weights, inputs, (0, bias.size), bias, False)
        return zero
    _copy_bias(machine, inputs[0])  # a lone row would leave most of the tile idle
    for unit in range(n_visible):
        if visible[0, unit]:
            row_add(machine.weights, unit, bias[:0], visible[0, unit], inputs[0])
    return zero


def _sparse_inputs(X: Csr, first: int, machine: Machine, visible: np.ndarray, inputs: np.ndarray) -> float:
    zero = 0.0
    for row in range(len(inputs)):
        _copy_bias(machine, inputs[row])
        for entry in entries(X, first + row):
            zero += 0 * X.data[entry]
            value = scaled_entry(X, entry, machine)
            row_add(machine.weights, uintp(X.indices[entry]), machine.low[:0], value, inputs[row])
    return zero


# The hidden units' inputs for the rows from `first` on. Returns NaN if those are not finite.
_hidden_inputs = by_storage(_dense_inputs, _sparse_inputs)


@inlined
def _mark(column: int, value: float) -> Any:
    return (column + 1) * np.int32(value * 256)


def _dense_score(X: np.ndarray, row: int, machine: Machine, visible: Any, slot: int, inputs: Any, seed: int) -> float:
    values, fingerprint = visible[slot], 0
    for column in range(X.shape[1]):
        fingerprint += _mark(column, values[uintp(column)])
    return _pseudo_likelihood(machine, values, inputs, random_bits(seed, fingerprint))


def _sparse_score(X: Csr, row: int, machine: Machine, visible: Any, slot: int, inputs: Any, seed: int) -> float:
    values, fingerprint = visible[0], 0
    for entry in entries(X, row):
        values[uintp(X.indices[entry])] = value = scaled_entry(X, entry, machine)
        fingerprint += _mark(X.indices[entry], value)
    score = _pseudo_likelihood(machine, values, inputs, random_bits(seed, fingerprint))
    for entry in entries(X, row):
        values[uintp(X.indices[entry])] = 0
    return score


# A row's own values choose the units to flip, so that its score does not depend on the rows around it.
_score = by_storage(_dense_score, _sparse_score)


@inlined
def _softplus_sum(inputs: np.ndarray, n_hidden: int, weights: np.ndarray, change: float) -> float:
    """The sum of `log(1 + exp(x))` for x in `inputs + change * weights`, with one logarithm for 32 vectors."""
    sums = like = vector_like(inputs)
    for start in range(0, n_hidden, 32 * width(like)):
        product = like + 1
        for column in range(start, min(start + 32 * width(like), n_hidden), width(like)):
            x = fma(load_padded(weights, column, like), change, load_padded(inputs, column, like))
            sums += maximum(x, 0)
            product = fma(product, first_lanes(n_hidden - column, exp(0 - maximum(x, 0 - x))), product)
        sums += log(product)
    return total(sums)


@subroutine
def _pseudo_likelihood(machine: Machine, visible: np.ndarray, inputs: np.ndarray, key: int) -> float:
    """The sum over visible units of log P(unit | the others), from N_FLIPS evenly spaced ones."""
    n_visible, n_hidden = machine.visible_bias.size, machine.hidden_bias.size
    n_flips, shift = min(N_FLIPS, n_visible), (key & (2**62 - 1)) % n_visible
    before, score = _softplus_sum(inputs, n_hidden, inputs, 0.0), 0.0
    for flip in range(n_flips):
        unit = (flip * n_visible + shift) // n_flips
        change = 1.0 - 2.0 * visible[unit]
        after = _softplus_sum(inputs, n_hidden, machine.weights[unit], change)
        log_odds = after - before + change * machine.visible_bias[unit]
        score -= max(log_odds, 0.0) + np.log1p(np.exp(-abs(log_odds)))
    return score * n_visible / n_flips


@inlined
def _sample_lone_visible(machine: Machine, hidden: np.ndarray, key: int, visible: np.ndarray) -> None:
    """`sample_visible` for one chain and all units, which then lie across the lanes."""
    like, square = vector_like(visible), square_like(visible)
    for unit in range(0, machine.visible_bias.size, width(like)):
        sums = square
        for column in range(0, machine.hidden_bias.size, width(like)):
            sums = fma(load_padded(machine.weights, (unit, column), square), load_padded(hidden, column, like), sums)
        probabilities = logistic(row_sums(sums) + load(machine.visible_bias, unit, like))
        store_padded(visible, unit, sample(probabilities, key, unit))


@subroutine
def _gibbs(machine: Machine, scratch: Scratch, key: int, out: np.ndarray) -> None:
    """From the hidden units' inputs to new rows, in the units of X."""
    like, n_visible, n_hidden = vector_like(out), machine.visible_bias.size, machine.hidden_bias.size
    hidden, visible, turned = scratch.hidden[0][: len(out)], scratch.visible[: len(out)], scratch.turned_hidden
    for row in range(len(out)):
        for column in range(0, n_hidden, width(like)):
            probabilities = logistic(load_padded(hidden, (row, column), like))
            store_padded(hidden, (row, column), sample(probabilities, random_bits(key, 0), row * n_hidden + column))
    if len(out) == 1:
        _sample_lone_visible(machine, hidden[0], random_bits(key, 1), visible[0])
    else:
        transpose_padded(hidden, turned)
        for start in range(0, n_visible, DEPTH):
            stop = min(start + DEPTH, n_visible)
            sample_visible(machine, turned, start, stop, random_bits(key, 1), scratch.turned_visible[0], visible)
    for row in range(len(out)):
        for column in range(0, n_visible, width(like)):
            low, span = load(machine.low, column, like), load(machine.span, column, like)
            store(out, (row, column), fma(load_padded(visible, (row, column), like), span, low))


@kernel
def answer(X: Any, machine: Machine, question: int, seed: int, scratch: Scratch, out: np.ndarray) -> bool:
    """Fill `out` (rows, hidden or visible or 1) for TRANSFORM, GIBBS or SCORE. Returns whether X is finite.

    For CSR, `machine.low` is not negative, so that what is not stored is a visible unit that is off.
    """
    zero, like, tile = 0.0, vector_like(out), scratch.hidden.shape[1]
    for first in range(0, len(out), tile):
        inputs = scratch.hidden[0][: min(tile, len(out) - first)]
        zero += _hidden_inputs(X, first, machine, scratch.visible, inputs)
        if zero != 0:
            return False
        if question == GIBBS:
            _gibbs(machine, scratch, random_bits(seed, first), out[first : first + tile])
        elif question == SCORE:
            for row in range(len(inputs)):
                out[first + row, 0] = _score(X, first + row, machine, scratch.visible, row, inputs[row], seed)
        else:
            for row in range(len(inputs)):
                for column in range(0, out.shape[1], width(like)):
                    store(out, (first + row, column), logistic(load_padded(inputs, (row, column), like)))
    return True
