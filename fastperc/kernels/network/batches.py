"""Mini-batch training: for each batch of picks, its gradient and a step of the optimiser."""

from typing import Any, NamedTuple

import numpy as np
from numba import types

from fastperc.kernels.jit import by_type, inlined, kernel, subroutine
from fastperc.kernels.network.gradient import accumulate
from fastperc.kernels.network.layers.lookup import VECTOR, bag_length, entry_at
from fastperc.kernels.network.layers.table import Network
from fastperc.kernels.network.lookup_steps import Lookups, move_curves, move_vector
from fastperc.kernels.network.optimisers import move, pace_of
from fastperc.kernels.rows import Block, Csr, by_storage, entries
from fastperc.kernels.runtime.teamwork import claim, collect, finish
from fastperc.kernels.simd.memory import load_padded, store_padded
from fastperc.kernels.simd.runs import clear, inner_product
from fastperc.kernels.simd.tile import fma, lanes_like, vector_like, width

LONGEST = 1.0  # a gradient through many steps of a recurrent layer can be any size
AVERAGING = 6  # the steps up to number t weigh t**AVERAGING together, so the average is of about the last sixth
FACTOR_RATE, LEAST_FACTOR = 20, 0.01
# How a group of parameters moves. The last two touch only what the batch has used.
WHOLE, WITH_FACTORS, AS_CURVES, WHERE_USED, AS_VECTORS = range(5)
# One task of a step. `rate` and `decay` multiply the step's own. A group of a first layer serves the inputs from
# `first_input` on: each has `size` weights, or `size` of them name its vectors.
GROUP = np.dtype(
    [(name, np.intp) for name in ("start", "stop", "moves", "first_input", "size")]
    + [("rate", float), ("decay", float)]
)


class TrainingState(NamedTuple):
    """What the steps change, and a place for the result of each chunk of a batch."""

    parameters: np.ndarray
    average: np.ndarray  # of the parameters over the latest steps, or empty
    optimiser: Any
    groups: np.ndarray
    factors: np.ndarray  # (inputs, 3): each input's factor, and the running mean and square of its derivative
    last_steps: np.ndarray  # for CSR and lookups, the step in which each row of the first weights last moved
    gradients: np.ndarray  # (chunks, parameters), zeros between steps
    squares: np.ndarray  # of each group's gradient, if that is clipped to LONGEST; else empty
    penalty: tuple[float, int]  # alpha, and the number of parameters that it applies to
    mean_weight: float
    lookups: Lookups | None = None


class Steps(NamedTuple):
    """Those of one call."""

    picks: np.ndarray
    edges: np.ndarray  # (steps + 1,) of the batches among the picks
    rates: np.ndarray
    decays: np.ndarray  # a step shrinks the weights by its rate times this
    epochs: np.ndarray  # where in `losses` each belongs
    losses: np.ndarray  # (chunks, epochs, outputs)
    n_before: int  # in this run
    n_earlier: int  # that the optimiser took before this run
    seed: int  # for dropout
    pauses: bool = False  # whether a call returns after each chunk, since a step takes too long to wait for


class _Step(NamedTuple):
    number: int  # in this run, from 1
    pace: Any
    rate: float
    decay: float
    alpha: float
    factor: float  # for the summed gradient


@inlined
def _blend(state: TrainingState, start: int, stop: int, since: int, number: int) -> None:
    """Take into the average that these parameters were as they are, after the steps from `since` to `number`."""
    like, share = vector_like(state.parameters), 1 - (since / max(number, 1)) ** AVERAGING
    for index in range(start, stop if state.average.size and since < number else start, width(like)):
        mean = load_padded(state.average, index, like)
        store_padded(state.average, index, fma(load_padded(state.parameters, index, like) - mean, share, mean))


@subroutine
def _move_span(state: TrainingState, start: int, stop: int, step: _Step, rate: float, kept: float) -> None:
    gradient = state.gradients[0][start:stop]
    move(state.optimiser, state.parameters[start:stop], gradient, start, step.pace, rate, kept)
    clear(gradient)
    _blend(state, start, stop, step.number - 1, step.number)


@inlined
def _move_with_factors(state: TrainingState, group: Any, step: _Step) -> None:
    """As if each input were multiplied by a factor that is learned too. It is folded into that input's weights.

    Useless inputs then fade as a whole, and others can grow quickly.
    """
    stride, factors, correction = group.size, state.factors[group.first_input :], step.number / (step.number + 1)
    for row, start in enumerate(range(group.start, group.stop, stride)):
        weights, gradient = state.parameters[start : start + stride], state.gradients[0][start : start + stride]
        old, slope = factors[row, 0], inner_product(weights, gradient) / factors[row, 0]
        mean = factors[row, 1] = 0.9 * factors[row, 1] + 0.1 * slope
        square = factors[row, 2] = 0.95 * factors[row, 2] + 0.05 * slope * slope
        new = old / (1 + step.rate * step.decay) - step.rate * FACTOR_RATE * correction * mean / (square**0.5 + 1e-8)
        new = factors[row, 0] = max(new, LEAST_FACTOR)
        rate = step.rate * group.rate
        kept = new / old / (1 + rate * step.decay)
        move(state.optimiser, weights, gradient, start, step.pace, rate * new, kept)
    clear(state.gradients[0][group.start : group.stop])
    _blend(state, group.start, group.stop, step.number - 1, step.number)


def _move_where_used(X: Csr, batch: np.ndarray, state: TrainingState, group: Any, step: _Step) -> None:
    # Only the weights of inputs that occur in the batch move. They catch up on the steps that they missed.
    stride, rate = group.size, step.rate * group.rate
    for row in batch:
        for entry in entries(X, row):
            column = X.indices[entry]
            start, n_missed = group.start + column * stride, step.number - state.last_steps[column]
            if n_missed:
                _blend(state, start, start + stride, state.last_steps[column], step.number - 1)
                state.last_steps[column] = step.number
                penalty = step.alpha * n_missed, state.penalty[1]
                collect(state.gradients, state.parameters, (start, start + stride), penalty, step.factor)
                _move_span(state, start, start + stride, step, rate, 1 / (1 + rate * step.decay * n_missed))


_move_used = by_storage(lambda X, batch, state, group, step: None, _move_where_used)


def _move_lookups(X: Any, batch: np.ndarray, network: Network, state: Any, group: Any, step: _Step) -> None:
    adam, parameters, rate, number = state.optimiser, state.parameters, step.rate * group.rate, step.number
    if group.moves == AS_CURVES:
        kept = 1 / (1 + step.rate * step.decay * group.decay)
        move_curves(adam, state.lookups, parameters, state.gradients[0], group.start, step.pace, rate, kept)
        _blend(state, group.start, group.stop, number - 1, number)
        return
    first, like, squares, n_moved = group.first_input, lanes_like(parameters, VECTOR), 0.0, 0
    usual, latest = state.lookups.usual[first], 1 - ((number - 1) / number) ** AVERAGING
    for row in batch:
        for slot in range(first, first + bag_length(X[row], first, group.size)):
            entry = entry_at(X[row, slot] - network.centre[slot], state.last_steps.size)
            index, since = group.start + VECTOR * np.intp(entry), state.last_steps[entry]
            if since < number:  # it catches up on the decay and the averaging that it missed
                state.last_steps[entry], mean = number, load_padded(state.average, index, like)
                missed = 1 - (since / max(number - 1, 1)) ** AVERAGING
                mean = fma(load_padded(parameters, index, like) - mean, missed, mean)
                kept = 1 / (1 + rate * group.decay * (number - since))
                squares += move_vector(adam, parameters, state.gradients, index, step.factor, usual, rate, kept)
                store_padded(state.average, index, fma(load_padded(parameters, index, like) - mean, latest, mean))
                n_moved += 1
    state.lookups.usual[first] += (squares / max(n_moved, 1) - usual) * max(1 - adam.beta_2, 1 / number)


# Only table networks compile it.
_move_any_lookups = by_type(
    lambda X, batch, network, state, *_: (lambda *_: None) if state.types[-1] == types.none else _move_lookups, False
)


@inlined
def _shortening(squares: np.ndarray) -> float:
    length = 0.0
    for square in squares:
        length += square
    return min(1.0, LONGEST / np.sqrt(length))


@kernel
def run_batches(block: Block, network: Network, state: TrainingState, steps: Steps, scratch: Any, team: Any) -> bool:
    """Take the steps, together with any other threads that were given the counters in `team`. False is a pause."""
    (counters, place), n_chunks = team, len(state.gradients)
    while True:
        index, phase, task = claim(counters, (n_chunks, state.squares.size, state.groups.size), place)
        if index < 0:
            return True
        batch, number = steps.picks[steps.edges[index] : steps.edges[index + 1]], steps.n_before + index + 1
        count = steps.n_earlier + number
        if phase == 0:
            span = batch.size * task // n_chunks, batch.size * (task + 1) // n_chunks
            sums = steps.losses[task, steps.epochs[index]], state.gradients[task]
            accumulate(block, batch, span, network, state.parameters, scratch, sums, steps.seed + count)
            finish(counters)
            if steps.pauses:
                return False
            continue
        group, alpha, factor = state.groups[task], state.penalty[0], 1 / (max(batch.size, 1) * state.mean_weight)
        if phase == 2 and state.squares.size:  # the sum is there already
            alpha, factor = 0.0, _shortening(state.squares)
        if group.moves < WHERE_USED:
            collect(state.gradients, state.parameters, (group.start, group.stop), (alpha, state.penalty[1]), factor)
        step = _Step(number, pace_of(state.optimiser, count), steps.rates[index], steps.decays[index], alpha, factor)
        if phase == 1:
            gradient = state.gradients[0][group.start : group.stop]
            state.squares[task] = inner_product(gradient, gradient)
        elif group.moves == WHOLE:
            rate = step.rate * group.rate
            _move_span(state, group.start, group.stop, step, rate, 1 / (1 + rate * step.decay * group.decay))
        elif group.moves == WITH_FACTORS:
            _move_with_factors(state, group, step)
        elif group.moves == WHERE_USED:
            _move_used(block.X, batch, state, group, step)
        else:
            _move_any_lookups(block.X, batch, network, state, group, step)
        finish(counters)
