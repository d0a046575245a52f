"""A network's epochs: the step after each pass over the rows, and a loop of both that threads share."""

from typing import NamedTuple

import numpy as np

from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.network import Network, add_loss
from fastperc.kernels.rows import Block
from fastperc.kernels.rprop import STAY, StepRule, apply_step
from fastperc.kernels.simd.atomics import atomic_add, atomic_get, atomic_set, give_way
from fastperc.kernels.simd.memory import load_padded, store_padded
from fastperc.kernels.simd.tile import fma, total, vector_like, width

TRAINING, VALIDATION = range(2)

# How a fit is going. The watched loss is the validation loss if there is one, and else the objective.
COURSE = np.dtype(
    [
        ("n_steps", np.int64),
        ("deadline", np.int64),  # the fit stalls at this step unless the watched loss falls below `to_beat`
        ("best_step", np.int64),
        ("best", np.float64),
        ("to_beat", np.float64),
        ("objective", np.float64),  # before the latest step
        ("over", np.int64),
    ]
)


class Trainer(NamedTuple):
    """Rprop on a network's flat parameters, and when to stop it."""

    parameters: np.ndarray
    best_parameters: np.ndarray
    steps: np.ndarray
    signs: np.ndarray
    rule: StepRule
    retreat_only_if_worse: bool
    alpha: float
    n_weights: int  # the parameters that decay; the biases follow them
    total_weights: tuple[float, float]  # of the training and the validation rows
    units: np.ndarray  # (outputs,) turns the loss of each output into the user's units
    max_iter: int
    patience: int
    tol: float
    floor: float  # progress is a fall of tol * (loss + floor)
    course: np.ndarray  # one COURSE


@inlined
def _decay(trainer: Trainer, gradient: np.ndarray) -> float:
    """Add the penalty's gradient, and return the penalty."""
    squares = like = vector_like(gradient)
    for index in range(0, trainer.n_weights, width(like)):
        weights = load_padded(trainer.parameters, index, like)
        squares = fma(weights, weights, squares)
        store_padded(gradient, index, fma(weights, trainer.alpha, load_padded(gradient, index, like)))
    return 0.5 * trainer.alpha * total(squares)


@kernel
def conclude_pass(trainer: Trainer, losses: np.ndarray, gradient: np.ndarray, record: np.ndarray) -> None:
    """Judge the parameters by their summed `losses` (2, outputs), then end the fit or step along `gradient`.

    `record` (2,) gets the mean training and validation loss.
    """
    course, parameters = trainer.course[0], trainer.parameters
    objective = watched = 0.0
    for side in range(2):
        plain = reported = 0.0
        for output in range(losses.shape[1]):
            plain += losses[side, output]
            reported += losses[side, output] * trainer.units[output]
        record[side] = reported / trainer.total_weights[side]
        if side == TRAINING:
            objective = watched = (plain + _decay(trainer, gradient)) / trainer.total_weights[side]
        elif trainer.total_weights[side]:
            watched = plain / trainer.total_weights[side]

    if course.n_steps and watched < course.best:
        course.best, course.best_step = watched, course.n_steps
        for index in range(0, parameters.size, width(vector_like(parameters))):
            store_padded(trainer.best_parameters, index, load_padded(parameters, index, vector_like(parameters)))
        if watched < course.to_beat:
            course.to_beat, course.deadline = (
                watched - trainer.tol * (watched + trainer.floor),
                course.n_steps + trainer.patience,
            )
    course.over = course.n_steps >= min(trainer.max_iter, course.deadline)
    if not course.over:
        step_min, step_max, grow, shrink, on_flip = trainer.rule
        if trainer.retreat_only_if_worse and objective <= course.objective:
            on_flip = STAY
        rule = StepRule(step_min, step_max, grow, shrink, on_flip)
        apply_step(parameters, gradient, trainer.steps, trainer.signs, rule)
        course.objective = objective
        course.n_steps += 1


class Crew(NamedTuple):
    """The chunks of one pass, a place for the result of each, and the counters through which threads claim them."""

    blocks: tuple[Block, Block]  # training and validation rows
    chunks: np.ndarray  # (chunks, 3): side, start, stop; those of TRAINING come first
    losses: np.ndarray  # (chunks, 2, outputs)
    gradients: np.ndarray  # (training chunks, parameters)
    board: np.ndarray  # int64: CLAIMED starts at the number of chunks, the others at 0


CLAIMED, FINISHED, DISMISSED = range(3)


@inlined
def _work(crew: Crew, network: Network, trainer: Trainer, scratch: np.ndarray) -> None:
    """Do chunks until none is unclaimed."""
    while atomic_get(crew.board, CLAIMED) < len(crew.chunks):
        chunk = atomic_add(crew.board, CLAIMED, 1)
        if chunk >= len(crew.chunks):
            return
        side, start, stop = crew.chunks[chunk, 0], crew.chunks[chunk, 1], crew.chunks[chunk, 2]
        X, y, weight = crew.blocks[side]
        wants_gradient = side == TRAINING and trainer.course[0].n_steps < trainer.max_iter
        gradient = crew.gradients[chunk] if wants_gradient else scratch[:0]
        losses = crew.losses[chunk]
        for index in range(0, gradient.size, width(vector_like(gradient))):
            store_padded(gradient, index, vector_like(gradient))
        for output in range(losses.shape[1]):
            losses[0, output] = losses[1, output] = 0
        block = Block(X[start:stop], y[start:stop], weight[start:stop])
        add_loss(block, network, trainer.parameters, scratch, losses[side], gradient)
        atomic_add(crew.board, FINISHED, 1)


@inlined
def _add_up(crew: Crew) -> None:
    """Add all chunks' results to the first, in order."""
    like, gradients = vector_like(crew.gradients), crew.gradients
    for chunk in range(1, len(crew.chunks)):
        side = crew.chunks[chunk, 0]
        for output in range(crew.losses.shape[2]):
            crew.losses[0, side, output] += crew.losses[chunk, side, output]
        for index in range(0, gradients.shape[1] if side == TRAINING else 0, width(like)):
            sums = load_padded(gradients, (0, index), like) + load_padded(gradients, (chunk, index), like)
            store_padded(gradients, (0, index), sums)


@kernel
def run_passes(crew: Crew, network: Network, trainer: Trainer, scratch: np.ndarray, records: np.ndarray) -> int:
    """Lead passes until the fit is over or `records` (passes, 2) is full, and return their number.

    A call with empty `records` helps instead, until the leader is done. The leader needs no helper and never waits
    for one that has not claimed a chunk, so a busy thread pool cannot hold it up.
    """
    leads, board = len(records) > 0, crew.board
    n_passes = 0
    while not atomic_get(board, DISMISSED):
        if leads:
            atomic_set(board, FINISHED, 0)
            atomic_set(board, CLAIMED, 0)
        _work(crew, network, trainer, scratch)
        if not leads:
            give_way()
            continue
        while atomic_get(board, FINISHED) < len(crew.chunks):
            give_way()
        _add_up(crew)
        conclude_pass(trainer, crew.losses[0], crew.gradients[0], records[n_passes])
        n_passes += 1
        if n_passes == len(records) or trainer.course[0].over:
            atomic_set(board, DISMISSED, 1)
    return n_passes
