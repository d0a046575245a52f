"""Full-batch training: a pass over all rows, a verdict on its loss, and a step of Rprop."""

from typing import Any, NamedTuple

import numpy as np

from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.network.gradient import accumulate
from fastperc.kernels.network.layers.table import Network
from fastperc.kernels.network.rprop import RpropState, choose_flip, step_span
from fastperc.kernels.network.stopping import judge
from fastperc.kernels.rows import Block
from fastperc.kernels.runtime.teamwork import N_STEPS, SLICE, claim, collect, finish
from fastperc.kernels.simd.atomics import atomic_set
from fastperc.kernels.simd.memory import load_padded, store_padded
from fastperc.kernels.simd.runs import clear, inner_product
from fastperc.kernels.simd.tile import vector_like, width

FITTED, HELD_OUT = range(2)  # the two sides of the rows
STARTED, LOWEST = range(2)


class Descent(NamedTuple):
    """What a pass changes, and how its sums make an objective."""

    parameters: np.ndarray
    best_parameters: np.ndarray
    rprop: RpropState
    stopping: np.ndarray
    flags: np.ndarray  # whether a step was taken (STARTED), and whether the latest loss was the LOWEST
    decay: tuple[float, int]  # alpha, and the number of parameters that it applies to
    total_weights: tuple[float, float]  # by side
    units: np.ndarray  # (outputs,) turns the loss of each output into the user's units


class Chunks(NamedTuple):
    """The pieces of a pass, and a place for the result of each. Those on the side FITTED come first."""

    spans: np.ndarray  # (chunks, 3): side, start, stop
    losses: np.ndarray  # (chunks, outputs), zeros between passes
    gradients: np.ndarray  # (fitted chunks, parameters), likewise


@inlined
def _penalty(descent: Descent) -> float:
    alpha, n_weights = descent.decay
    return 0.5 * alpha * inner_product(descent.parameters[:n_weights], descent.parameters[:n_weights])


@inlined
def _assess(descent: Descent, chunks: Chunks, record: np.ndarray) -> None:
    """Judge the parameters, by the held-out loss if there is one. `record` gets the mean loss of each side."""
    objective = watched = 0.0
    for side in range(2):
        plain = reported = 0.0
        for output in range(descent.units.size):
            loss = 0.0
            for chunk in range(len(chunks.spans)):
                if chunks.spans[chunk, 0] == side:
                    loss += chunks.losses[chunk, output]
                    chunks.losses[chunk, output] = 0
            plain += loss
            reported += loss * descent.units[output]
        record[side] = reported / descent.total_weights[side]
        if side == FITTED:
            objective = watched = (plain + _penalty(descent)) / descent.total_weights[side]
        elif descent.total_weights[side]:
            watched = plain / descent.total_weights[side]
    descent.flags[LOWEST] = descent.flags[STARTED] and judge(descent.stopping, watched)
    descent.flags[STARTED] = True
    if not descent.stopping[0].over:
        choose_flip(descent.rprop, objective)


@inlined
def _step(descent: Descent, gradients: np.ndarray, number: int) -> None:
    parameters, like = descent.parameters, vector_like(gradients)
    start, stop = number * SLICE, min((number + 1) * SLICE, parameters.size)
    for index in range(start, stop if descent.flags[LOWEST] else start, width(like)):
        store_padded(descent.best_parameters, index, load_padded(parameters, index, like))
    if not descent.stopping[0].over:
        collect(gradients, parameters, (start, stop), descent.decay, 1.0)
        step_span(descent.rprop, parameters, gradients[0], start, stop)
        clear(gradients[0][start:stop])


@kernel
def conclude_pass(descent: Descent, chunks: Chunks, record: np.ndarray) -> None:
    """Judge and step, for `chunks` whose results were computed elsewhere."""
    _assess(descent, chunks, record)
    for number in range(-(-descent.parameters.size // SLICE)):
        _step(descent, chunks.gradients, number)


@kernel
def run_passes(
    blocks: tuple[Block, Block],
    chunks: Chunks,
    network: Network,
    descent: Descent,
    scratch: Any,
    team: Any,
    records: Any,
) -> None:
    """Share passes with any other threads that were given the counters in `team`; N_STEPS ends as their number.

    `blocks` holds the rows of each side, and `records` (passes, 2) gets their mean losses.
    """
    counters, place = team
    phases, rule = (len(chunks.spans), 1, -(-descent.parameters.size // SLICE)), descent.stopping[0]
    while True:
        step, phase, number = claim(counters, phases, place)
        if step < 0:
            return
        if phase == 0:
            side, span = chunks.spans[number, 0], (chunks.spans[number, 1], chunks.spans[number, 2])
            will_step = side == FITTED and rule.n_epochs + descent.flags[STARTED] < rule.max_iter
            sums = chunks.losses[number], chunks.gradients[number] if will_step else scratch[:0]
            accumulate(blocks[side], counters[:0], span, network, descent.parameters, scratch, sums, np.int64(0))
        elif phase == 1:
            _assess(descent, chunks, records[step])
            if rule.over:
                atomic_set(counters, N_STEPS, step + 1)
        else:
            _step(descent, chunks.gradients, number)
        finish(counters)
