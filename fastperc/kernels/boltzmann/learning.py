"""Persistent contrastive divergence."""

from typing import Any, NamedTuple

import numpy as np

from fastperc.kernels.boltzmann.units import Machine, Scratch, first_lanes, read_units, sample, sample_visible
from fastperc.kernels.data.sampling import random_bits
from fastperc.kernels.jit import inlined, kernel, subroutine
from fastperc.kernels.product import DEPTH, multiply
from fastperc.kernels.rows import row_add, row_dot
from fastperc.kernels.runtime.teamwork import claim, finish
from fastperc.kernels.simd.functions import logistic
from fastperc.kernels.simd.memory import load, load_padded, store, store_padded
from fastperc.kernels.simd.runs import clear
from fastperc.kernels.simd.tile import fma, total, vector_like, width
from fastperc.kernels.simd.transpose import transpose_padded

CENTRE_SHARE = 0.05  # how far a step moves the hidden units' centre toward their mean in the batch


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
def _draw_batch(X: Any, batch: np.ndarray, span: tuple[int, int], machine: Machine, key: int, visible: Any) -> None:
    """Binary states for a span of columns. Probabilities would vary less than any chain, and the weights would fade."""
    like = vector_like(visible)
    for row in range(batch.size):
        read_units(X, batch[row], span[0], span[1], machine, visible[row])
        for column in range(span[0], span[1], width(like)):
            probabilities = load_padded(visible, (row, column), like)
            store_padded(visible, (row, column), sample(probabilities, key, row * X.shape[1] + column))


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
        sample_visible(machine, scratch.turned_hidden, start, stop, key, scratch.turned_visible[number], chains)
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
            probabilities = first_lanes(n_hidden - column, logistic(inputs))
            if row <= n_chains:
                states = sample(probabilities, key, (row - 1) * n_hidden + column)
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
    X: Any, picks: np.ndarray, machine: Machine, learner: Learner, plan: Any, scratch: Scratch, team: Any
) -> None:
    """Learn from the rows `picks`, together with any other threads that were given the counters in `team`.

    `plan` is each step's rate, the number of steps before these, and a seed. The scratch comes with the visible
    centre in its first row, and with the chains in `turned_hidden`.
    """
    (rates, n_before, seed), (counters, place), n_slices = plan, team, len(scratch.hidden)
    while True:
        step, phase, number = claim(counters, (n_slices, 1, n_slices), place)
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
