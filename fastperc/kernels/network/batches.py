"""Mini-batch training: for each batch of picks, its gradient and a step of the optimiser."""

from typing import Any, NamedTuple

import numpy as np

from fastperc.kernels.jit import inlined, kernel, subroutine
from fastperc.kernels.network.gradient import accumulate
from fastperc.kernels.network.layers.table import Network
from fastperc.kernels.network.optimisers import move, pace_of
from fastperc.kernels.rows import Block, Csr, by_storage, entries
from fastperc.kernels.runtime.teamwork import claim, collect, finish
from fastperc.kernels.simd.memory import load_padded, store_padded
from fastperc.kernels.simd.runs import clear, inner_product
from fastperc.kernels.simd.tile import fma, vector_like, width

LONGEST = 1.0  # a gradient through many steps of a recurrent layer can be any size
AVERAGING = 6  # the steps up to number t weigh t**AVERAGING together, so the average is of about the last sixth
FACTOR_RATE, LEAST_FACTOR = 20, 0.01
# How a group of parameters moves. All but the first are rows of a first layer's weights, one for each input.
WHOLE, WITH_FACTORS, WHERE_USED = range(3)
# One task of a step. `rate` and `decay` multiply the step's own.
GROUP = np.dtype(
    [*((name, np.intp) for name in ("start", "stop", "moves", "first_input")), ("rate", float), ("decay", float)]
)


class TrainingState(NamedTuple):
    """What the steps change, and a place for the result of each chunk of a batch."""

    parameters: np.ndarray
    average: np.ndarray  # of the parameters over the latest steps, or empty
    optimiser: Any
    groups: np.ndarray
    factors: np.ndarray  # (inputs, 3): each input's factor, and the running mean and square of its derivative
    last_steps: np.ndarray  # for CSR, the step in which each input's weights last moved
    gradients: np.ndarray  # (chunks, parameters), zeros between steps
    squares: np.ndarray  # of each group's gradient, if that is clipped to LONGEST; else empty
    penalty: tuple[float, int]  # alpha, and the number of parameters that it applies to
    mean_weight: float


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
def _move_with_factors(state: TrainingState, group: Any, stride: int, step: _Step) -> None:
    """As if each input were multiplied by a factor that is learned too. It is folded into that input's weights.

    Useless inputs then fade as a whole, and others can grow quickly.
    """
    factors, correction = state.factors[group.first_input :], step.number / (step.number + 1)
    for row, start in enumerate(range(group.start, group.stop, stride)):
        weights, gradient = state.parameters[start : start + stride], state.gradients[0][start : start + stride]
        old, slope = factors[row, 0], inner_product(weights, gradient) / factors[row, 0]
        mean = factors[row, 1] = 0.9 * factors[row, 1] + 0.1 * slope
        square = factors[row, 2] = 0.95 * factors[row, 2] + 0.05 * slope * slope
        new = old / (1 + step.rate * step.decay) - step.rate * FACTOR_RATE * correction * mean / (square**0.5 + 1e-8)
        new = factors[row, 0] = max(new, LEAST_FACTOR)
        rate = step.rate * group.rate
        _move_span(state, start, start + stride, step, rate * new, new / old / (1 + rate * step.decay))


def _move_where_used(X: Csr, batch: np.ndarray, state: TrainingState, group: Any, stride: int, step: _Step) -> None:
    # Only the weights of inputs that occur in the batch move. They catch up on the steps that they missed.
    rate = step.rate * group.rate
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


_move_used = by_storage(lambda X, batch, state, group, stride, step: None, _move_where_used)


@inlined
def _shortening(squares: np.ndarray) -> float:
    length = 0.0
    for square in squares:
        length += square
    return min(1.0, LONGEST / np.sqrt(length))


@kernel
def run_batches(block: Block, network: Network, state: TrainingState, steps: Steps, scratch: Any, team: Any) -> None:
    """Take the steps, together with any other threads that were given the counters in `team`."""
    (counters, place), stride, n_chunks = team, network.layers[0].own.stride, len(state.gradients)
    while True:
        index, phase, task = claim(counters, (n_chunks, state.squares.size, state.groups.size), place)
        if index < 0:
            return
        batch, number = steps.picks[steps.edges[index] : steps.edges[index + 1]], steps.n_before + index + 1
        count = steps.n_earlier + number
        if phase == 0:
            span = batch.size * task // n_chunks, batch.size * (task + 1) // n_chunks
            sums = steps.losses[task, steps.epochs[index]], state.gradients[task]
            accumulate(block, batch, span, network, state.parameters, scratch, sums, steps.seed + count)
            finish(counters)
            continue
        group, alpha, factor = state.groups[task], state.penalty[0], 1 / (max(batch.size, 1) * state.mean_weight)
        if phase == 2 and state.squares.size:  # the sum is there already
            alpha, factor = 0.0, _shortening(state.squares)
        if group.moves != WHERE_USED:
            collect(state.gradients, state.parameters, (group.start, group.stop), (alpha, state.penalty[1]), factor)
        step = _Step(number, pace_of(state.optimiser, count), steps.rates[index], steps.decays[index], alpha, factor)
        if phase == 1:
            gradient = state.gradients[0][group.start : group.stop]
            state.squares[task] = inner_product(gradient, gradient)
        elif group.moves == WHOLE:
            rate = step.rate * group.rate
            _move_span(state, group.start, group.stop, step, rate, 1 / (1 + rate * step.decay * group.decay))
        elif group.moves == WITH_FACTORS:
            _move_with_factors(state, group, stride, step)
        else:
            _move_used(block.X, batch, state, group, stride, step)
        finish(counters)
