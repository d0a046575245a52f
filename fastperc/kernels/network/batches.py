"""Mini-batch training: for each batch of picks, its gradient and a step of the optimiser."""

from typing import Any, NamedTuple

import numpy as np

from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.network.gradient import accumulate
from fastperc.kernels.network.layers.table import Network
from fastperc.kernels.network.optimisers import move, pace_of
from fastperc.kernels.rows import Block, Csr, by_storage, entries
from fastperc.kernels.runtime.teamwork import SLICE, claim, collect, finish
from fastperc.kernels.simd.runs import clear, sum_of_squares

LONGEST = 1.0  # a gradient through many steps of a recurrent layer can be any size


class Learner(NamedTuple):
    """What the steps change, and a place for the result of each chunk of a batch."""

    parameters: np.ndarray
    optimiser: Any
    decay: tuple[float, int]  # alpha, and the number of parameters that it applies to
    batch_size: int
    mean_weight: float
    losses: np.ndarray  # (chunks, outputs), summed over all batches
    gradients: np.ndarray  # (chunks, parameters), zeros between steps
    last_steps: np.ndarray  # for CSR, the step in which each input's weights last moved
    squares: np.ndarray  # of each slice of the gradient, if that is clipped to LONGEST; else empty


@inlined
def _collect(learner: Learner, start: int, stop: int, alpha: float, factor: float) -> None:
    collect(learner.gradients, learner.parameters, (start, stop), (alpha, learner.decay[1]), factor)


@inlined
def _step_span(learner: Learner, start: int, stop: int, pace: Any) -> None:
    gradient = learner.gradients[0][start:stop]
    move(learner.optimiser, learner.parameters[start:stop], gradient, start, pace)
    clear(gradient)


@inlined
def _shortening(squares: np.ndarray) -> float:
    length = 0.0
    for square in squares:
        length += square
    return min(1.0, LONGEST / np.sqrt(length))


def _step_inputs(
    X: Csr, batch: np.ndarray, stride: int, learner: Learner, count: int, factor: float, pace: Any
) -> None:
    # Only the weights of inputs that occur in the batch move. They catch up on the decay of the steps that they missed.
    for row in batch:
        for entry in entries(X, row):
            column = X.indices[entry]
            n_missed = count - learner.last_steps[column]
            if n_missed:
                learner.last_steps[column] = count
                _collect(learner, column * stride, (column + 1) * stride, learner.decay[0] * n_missed, factor)
                _step_span(learner, column * stride, (column + 1) * stride, pace)


_step_sparse_layer = by_storage(lambda X, batch, stride, learner, count, factor, pace: None, _step_inputs)


@kernel
def run_batches(
    block: Block, picks: np.ndarray, network: Network, learner: Learner, plan: Any, scratch: Any, team: Any
) -> None:
    """Learn from the rows `picks`, together with any other threads that were given the counters in `team`.

    `plan` is each step's rate, the number of steps before these, and a seed for dropout.
    """
    (rates, n_before, seed), stride, size = plan, network.layers[0].own.stride, learner.parameters.size
    n_sparse, n_chunks = learner.last_steps.size * stride, len(learner.gradients)
    counters, place = team
    phases = n_chunks, learner.squares.size, -(-(size - n_sparse) // SLICE)
    while True:
        step, phase, number = claim(counters, phases, place)
        if step < 0:
            return
        first, count = step * learner.batch_size, n_before + step + 1
        n_rows = min(learner.batch_size, picks.size - first)
        if phase == 0:
            span = n_rows * number // n_chunks, n_rows * (number + 1) // n_chunks
            sums = learner.losses[number], learner.gradients[number]
            accumulate(block, picks[first:], span, network, learner.parameters, scratch, sums, seed + count)
            finish(counters)
            continue
        start, factor, alpha = n_sparse + number * SLICE, 1 / (n_rows * learner.mean_weight), learner.decay[0]
        stop = min(start + SLICE, size)
        if phase == 2 and learner.squares.size:  # the sum is there already
            alpha, factor = 0.0, _shortening(learner.squares)
        _collect(learner, start, stop, alpha, factor)
        if phase == 1:
            learner.squares[number] = sum_of_squares(learner.gradients[0][start:stop])
        else:
            pace = pace_of(learner.optimiser, rates[step], count)
            _step_span(learner, start, stop, pace)
            if number == 0:
                _step_sparse_layer(block.X, picks[first : first + n_rows], stride, learner, count, factor, pace)
        finish(counters)
