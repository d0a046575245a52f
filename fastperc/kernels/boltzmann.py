"""A restricted Boltzmann machine: persistent contrastive divergence, and what a trained machine says about rows.

Weights are stored once, as (visible, hidden). The way up multiplies rows by them. The way down multiplies them by the
hidden states turned on their side, with the chains across the lanes. Padding is zero in all that is kept.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import uintp

from fastperc.kernels.jit import inlined, kernel, subroutine
from fastperc.kernels.product import DEPTH, multiply
from fastperc.kernels.rows import Csr, by_storage, entries, row_add, row_dot
from fastperc.kernels.sampling import random_bits
from fastperc.kernels.simd.functions import exp, log, logistic
from fastperc.kernels.simd.memory import load, load_padded, store, store_padded
from fastperc.kernels.simd.random import uniform
from fastperc.kernels.simd.runs import clear
from fastperc.kernels.simd.tile import (
    Tile,
    fma,
    lane_numbers,
    maximum,
    row_sums,
    square_like,
    total,
    vector_like,
    where_less,
    width,
)
from fastperc.kernels.simd.transpose import transpose_padded
from fastperc.kernels.teamwork import claim, finish

TRANSFORM, GIBBS, SCORE = range(3)
N_FLIPS = 16  # the visible units of a row that its pseudo-likelihood is estimated from
CENTRE_SHARE = 0.05  # how far a step moves the hidden units' centre toward their mean in the batch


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


class Learner(NamedTuple):
    """The rows of a step's scratch are the centre of the visible units, then the chains, then the batch."""

    chains: np.ndarray  # (chains, padded hidden): their hidden states, which persist
    hidden_centre: np.ndarray
    next_centre: np.ndarray
    batch_size: int
    skips_zeros: bool
    edges: np.ndarray  # of the slices of visible units, on whole vectors
    overlaps: np.ndarray  # (slices, rows): the product of each row with the centre
    shares: np.ndarray  # (rows,) of each row in the step of the visible biases


@inlined
def _first(count: int, values: Tile) -> Tile:
    return where_less(lane_numbers(values), count, values, 0)


@inlined
def _sample(probabilities: Tile, key: int, counter: int) -> Tile:
    return where_less(uniform(key, counter, probabilities), probabilities, 1, 0)


@inlined
def _scaled_entry(X: Csr, entry: int, machine: Machine) -> float:
    column, number = uintp(X.indices[entry]), machine.low.dtype.type
    return min(max((number(X.data[entry]) - machine.low[column]) / machine.span[column], number(0)), number(1))


@inlined
def _scaled(x: Tile, column: int, machine: Machine) -> Tile:
    share = (x - load(machine.low, column, x)) / load(machine.span, column, x)
    return _first(machine.low.size - column, where_less(share, 1, maximum(share, 0), 1))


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
            visible[uintp(X.indices[entry])] = _scaled_entry(X, entry, machine)
    return 0.0


# Fills `visible[start:stop]` from a row. Returns NaN if a dense row is not finite there.
_read = by_storage(_read_dense, _read_sparse)


@inlined
def _draw_batch(X: Any, batch: np.ndarray, span: tuple[int, int], machine: Machine, key: int, visible: Any) -> None:
    """Binary states for a span of columns. Probabilities would vary less than any chain, and the weights would fade."""
    like = vector_like(visible)
    for row in range(batch.size):
        _read(X, batch[row], span[0], span[1], machine, visible[row])
        for column in range(span[0], span[1], width(like)):
            probabilities = load_padded(visible, (row, column), like)
            store_padded(visible, (row, column), _sample(probabilities, key, row * X.shape[1] + column))


@subroutine
def _sample_visible(
    machine: Machine, hidden: np.ndarray, start: int, stop: int, key: int, turned: np.ndarray, visible: np.ndarray
) -> None:
    """Draw `visible[:, start:stop]`, at most DEPTH units, given `hidden` (hidden, padded chains)."""
    like, n_chains, inputs = vector_like(visible), len(visible), turned[: stop - start]
    multiply(machine.weights[start:stop, : len(hidden)], hidden, inputs, (0, n_chains), machine.low[:0], False)
    for chain in range(0, n_chains, width(like)):
        for unit in range(start, stop):
            probabilities = logistic(load_padded(inputs, (unit - start, chain), like) + machine.visible_bias[unit])
            store_padded(inputs, (unit - start, chain), _sample(probabilities, key, unit * n_chains + chain))
    transpose_padded(inputs, visible[:, start:])


@inlined
def _sample_lone_visible(machine: Machine, hidden: np.ndarray, key: int, visible: np.ndarray) -> None:
    """The same for one chain and all units, which then lie across the lanes."""
    like, square = vector_like(visible), square_like(visible)
    for unit in range(0, machine.visible_bias.size, width(like)):
        sums = square
        for column in range(0, machine.hidden_bias.size, width(like)):
            sums = fma(load_padded(machine.weights, (unit, column), square), load_padded(hidden, column, like), sums)
        probabilities = logistic(row_sums(sums) + load(machine.visible_bias, unit, like))
        store_padded(visible, unit, _sample(probabilities, key, unit))


@subroutine
def _product_of_nonzeros(visible: np.ndarray, weights: np.ndarray, hidden: np.ndarray, upward: bool) -> None:
    """`hidden += visible @ weights` if `upward`, else `weights += visible.T @ hidden`. `visible` is not negative."""
    like, none = vector_like(weights), weights[0][:0]
    for start in range(0, len(weights), width(like)):
        for row in range(len(visible)):
            if total(load_padded(visible, (row, start), like)):
                for unit in range(start, min(start + width(like), len(weights))):
                    if visible[row, unit] and upward:
                        row_add(weights, unit, none, visible[row, unit], hidden[row])
                    elif visible[row, unit]:
                        row_add(hidden, row, none, visible[row, unit], weights[unit])


@subroutine
def _down_and_up(machine: Machine, learner: Learner, scratch: Scratch, n_rows: int, number: int, key: int) -> None:
    """In one slice, draw the chains' visible units, and sum what they and the batch send to the hidden ones."""
    first, last, none = learner.edges[number], learner.edges[number + 1], machine.low[:0]
    inputs, chains = scratch.hidden[number][1:n_rows], scratch.visible[1 : 1 + len(learner.chains)]
    for row in range(len(inputs)):
        clear(inputs[row])
    for start in range(first, last, DEPTH):
        stop = min(start + DEPTH, last)
        _sample_visible(machine, scratch.turned_hidden, start, stop, key, scratch.turned_visible[number], chains)
        visible, weights = scratch.visible[1:n_rows, start:stop], machine.weights[start:stop]
        if learner.skips_zeros:
            _product_of_nonzeros(visible, weights, inputs, True)
        else:
            multiply(visible, weights, inputs, (0, machine.hidden_bias.size), none, True)
    for row in range(n_rows):
        centre = scratch.visible[0][first:last]
        learner.overlaps[number, row] = row_dot(scratch.visible[:, first:last], row, none, centre, row)


@subroutine
def _step_hidden(machine: Machine, learner: Learner, scratch: Scratch, n_rows: int, rate: float, key: int) -> None:
    """Draw the chains' hidden units and move the hidden biases. Leaves each row's factor in the step of the weights.

    The gradient is centred: it is the mean of `outer(v - centre, h - hidden_centre)` in the batch less that in the
    chains, and the biases make up for the centres. The first row carries the visible centre, so zeros stay zeros.
    """
    hidden, like, n_hidden = scratch.hidden[0], vector_like(machine.weights), machine.hidden_bias.size
    n_chains, shares, overlaps = len(learner.chains), learner.shares, learner.overlaps[0]
    n_data = n_rows - 1 - n_chains
    data_share = rate / learner.batch_size  # a short batch takes a short step
    chain_share = -data_share * n_data / n_chains
    for row in range(n_rows):
        for number in range(1, len(learner.overlaps)):
            overlaps[row] += learner.overlaps[number, row]
    for column in range(0, n_hidden, width(like)):
        bias, centre = load(machine.hidden_bias, column, like), load(learner.hidden_centre, column, like)
        sums = moves = drift = like
        for row in range(1, n_rows):
            inputs = bias
            for number in range(len(scratch.hidden)):
                inputs += load_padded(scratch.hidden[number], (row, column), like)
            probabilities = _first(n_hidden - column, logistic(inputs))
            if row <= n_chains:
                states = _sample(probabilities, key, (row - 1) * n_hidden + column)
                store_padded(learner.chains, (row - 1, column), states)
            else:
                drift += probabilities - centre
            factors = (probabilities - centre) * (chain_share if row <= n_chains else data_share)
            store_padded(hidden, (row, column), factors)
            sums += factors
            moves = fma(factors, overlaps[0] - overlaps[row], moves)
        store_padded(hidden, (0, column), 0 - sums)
        store(machine.hidden_bias, column, bias + sums + moves)
        store(learner.next_centre, column, fma(drift, CENTRE_SHARE / learner.batch_size, centre))
    transpose_padded(learner.chains, scratch.turned_hidden)
    for row in range(n_rows):
        share = 0.0 if row == 0 else chain_share if row <= n_chains else data_share
        shares[row] = share - row_dot(hidden[:, :n_hidden], row, machine.low[:0], learner.hidden_centre, row)
    for unit in range(n_hidden):
        learner.hidden_centre[unit] = learner.next_centre[unit]


@subroutine
def _step_visible(machine: Machine, learner: Learner, scratch: Scratch, n_rows: int, number: int) -> None:
    """Move the weights and the visible biases of one slice."""
    first, last, none = learner.edges[number], learner.edges[number + 1], machine.low[:0]
    for start in range(first, last, DEPTH):
        stop = min(start + DEPTH, last)
        visible, weights = scratch.visible[:n_rows, start:stop], machine.weights[start:stop]
        if learner.skips_zeros:
            _product_of_nonzeros(visible, weights, scratch.hidden[0], False)
        else:
            multiply(visible.T, scratch.hidden[0], weights, (0, machine.hidden_bias.size), none, True)
        for row in range(n_rows):
            row_add(visible, row, none, learner.shares[row], machine.visible_bias[start:stop])


@kernel
def run_steps(
    X: Any, picks: np.ndarray, machine: Machine, learner: Learner, plan: Any, scratch: Scratch, counters: np.ndarray
) -> None:
    """Learn from the rows `picks`, together with any other threads that were given these `counters`.

    `plan` is each step's rate, the number of steps before these, and a seed. The scratch comes with the visible
    centre in its first row, and with the chains in `turned_hidden`.
    """
    (rates, n_before, seed), n_slices = plan, len(scratch.hidden)
    while True:
        step, phase, number = claim(counters, (n_slices, 1, n_slices))
        if step < 0:
            return
        batch, count = picks[step * learner.batch_size : (step + 1) * learner.batch_size], n_before + step
        n_rows = 1 + len(learner.chains) + batch.size
        if phase == 0:
            span, visible = (learner.edges[number], learner.edges[number + 1]), scratch.visible[n_rows - batch.size :]
            _draw_batch(X, batch, span, machine, random_bits(seed, 3 * count + 2), visible)
            _down_and_up(machine, learner, scratch, n_rows, number, random_bits(seed, 3 * count))
        elif phase == 1:
            _step_hidden(machine, learner, scratch, n_rows, rates[step], random_bits(seed, 3 * count + 1))
        else:
            _step_visible(machine, learner, scratch, n_rows, number)
        finish(counters)


@inlined
def _copy_bias(machine: Machine, inputs: np.ndarray) -> None:
    like = vector_like(inputs)
    for column in range(0, machine.hidden_bias.size, width(like)):
        store_padded(inputs, column, load(machine.hidden_bias, column, like))


def _dense_inputs(X: np.ndarray, first: int, machine: Machine, visible: np.ndarray, inputs: np.ndarray) -> float:
    zero, n_visible, bias = 0.0, X.shape[1], machine.hidden_bias
    for row in range(len(inputs)):
        zero += _read(X, first + row, 0, n_visible, machine, visible[row])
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
            value = _scaled_entry(X, entry, machine)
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
        values[uintp(X.indices[entry])] = value = _scaled_entry(X, entry, machine)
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
            product = fma(product, _first(n_hidden - column, exp(0 - maximum(x, 0 - x))), product)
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


@subroutine
def _gibbs(machine: Machine, scratch: Scratch, key: int, out: np.ndarray) -> None:
    """From the hidden units' inputs to new rows, in the units of X."""
    like, n_visible, n_hidden = vector_like(out), machine.visible_bias.size, machine.hidden_bias.size
    hidden, visible, turned = scratch.hidden[0][: len(out)], scratch.visible[: len(out)], scratch.turned_hidden
    for row in range(len(out)):
        for column in range(0, n_hidden, width(like)):
            probabilities = logistic(load_padded(hidden, (row, column), like))
            store_padded(hidden, (row, column), _sample(probabilities, random_bits(key, 0), row * n_hidden + column))
    if len(out) == 1:
        _sample_lone_visible(machine, hidden[0], random_bits(key, 1), visible[0])
    else:
        transpose_padded(hidden, turned)
        for start in range(0, n_visible, DEPTH):
            stop = min(start + DEPTH, n_visible)
            _sample_visible(machine, turned, start, stop, random_bits(key, 1), scratch.turned_visible[0], visible)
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
