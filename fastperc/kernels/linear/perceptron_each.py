"""The perceptron rule for each class against the rest. The classes share their picks, and so one reading of X.

The learner is laid out as for a joint model.
"""

from typing import Any

import numpy as np
from numba import uintp

from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.linear.perceptron import (
    PerceptronLearner,
    keep_scores,
    move,
    moved_by,
    score_all_classes,
    score_group,
)
from fastperc.kernels.rows import Block, by_storage, weight_of
from fastperc.kernels.simd.memory import load_padded, matrix
from fastperc.kernels.simd.tile import (
    GROUP,
    Tile,
    first_nonzero,
    fma,
    lane_numbers,
    row_sums,
    tile_like,
    vector_like,
    where_equal,
    where_less,
    width,
)


@inlined
def _correct(n_columns: int, learner: PerceptronLearner, member: int, output: int, amount: float, clock: int) -> None:
    """Move a class by a staged row, and score the staged rows for it again."""
    like, products = vector_like(learner.weights), tile_like(learner.weights, GROUP, 1)
    staged = matrix(learner.staged[0], 0, GROUP, learner.staged.shape[1])
    for column in range(0, n_columns, width(like)):
        scale = load_padded(learner.scale, column, like)
        step = load_padded(staged, (member, column), like) * (scale * amount) * scale
        moved = moved_by(learner, (output, column), step, clock)
        products = fma(load_padded(staged, (0, column), products), moved, products)
    learner.weights[uintp(output), -1] += amount
    learner.lag[uintp(output), -1] += amount * clock
    keep_scores(learner, output, products)


@inlined
def _next_wrong(learner: PerceptronLearner, output: int, labels: Tile, after: int) -> int:
    """The first staged row after that one which a class gets wrong."""
    wrong = where_less(0, load_padded(learner.scores, (output, 0), labels), 1, 0) - where_equal(output, labels, 1, 0)
    return first_nonzero(where_less(after, lane_numbers(labels), wrong, 0))


def _dense(X: Any, block: Block, picks: Any, learner: PerceptronLearner, clock: int, classes: Any, work: Any) -> None:
    # The classes take turns, with one update each: these do not wait for each other, and no branch depends on a score.
    like, (updates, outputs, members) = row_sums(tile_like(learner.scores, GROUP, 1)), (work[0], work[1], work[2])
    for first in range(0, picks.size, GROUP):
        score_group(block, picks, first, learner, classes)
        labels, n_members, n_wrong = like, min(GROUP, picks.size - first), uintp(0)
        for member in range(n_members):
            labels = where_equal(lane_numbers(like), member, block.y[uintp(picks[first + member])], labels)
        for output in classes:
            outputs[n_wrong], members[n_wrong] = output, _next_wrong(learner, output, labels, -1)
            n_wrong += uintp(members[n_wrong] < n_members)
        while n_wrong:
            n_turns, n_wrong = n_wrong, uintp(0)
            for turn in range(n_turns):
                output, member = outputs[turn], members[turn]
                row = picks[uintp(first + member)]
                amount = weight_of(block.weight, row) * (2 * (block.y[uintp(row)] == output) - 1)
                _correct(X.shape[1], learner, member, output, amount, clock + first + member)
                updates[uintp(output)] += 1
                outputs[n_wrong], members[n_wrong] = output, _next_wrong(learner, output, labels, member)
                n_wrong += uintp(members[n_wrong] < n_members)


def _sparse(X: Any, block: Block, picks: Any, learner: PerceptronLearner, clock: int, classes: Any, work: Any) -> None:
    for position, row in enumerate(picks):
        score_all_classes(block, picks, position, learner)
        label = block.y[uintp(row)]
        for output in classes:
            if (learner.scores[0, uintp(output)] > 0) != (label == output):
                amount = weight_of(block.weight, row) * (1 if label == output else -1)
                move(X, row, learner, learner.weights[output], learner.lag[output], amount, (clock + position, row))
                work[0, uintp(output)] += 1


_learn_each = by_storage(_dense, _sparse)


@kernel
def learn_each(
    block: Block, picks: np.ndarray, learner: PerceptronLearner, clock: int, classes: Any, work: Any
) -> None:
    """`learn` for each of the `classes`. `work` is (3, all classes), and its first row counts their updates."""
    _learn_each(block.X, block, picks, learner, clock, classes, work)
