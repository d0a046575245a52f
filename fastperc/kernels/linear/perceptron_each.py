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
def _are_wrong(scores: Tile, classes: Any, labels: Any) -> Tile:
    return where_less(0, scores, 1, 0) - where_equal(classes, labels, 1, 0)


@inlined
def _correct(n_columns: int, learner: PerceptronLearner, member: int, output: int, amount: float, clock: int) -> None:
    """Move a class by a staged row, and score the staged rows for it again."""
    like, products = vector_like(learner.weights), tile_like(learner.weights, GROUP, 1)
    staged = matrix(learner.staged[0], 0, GROUP, learner.staged.shape[1])
    for column in range(0, n_columns, width(like)):
        scale = load_padded(learner.scale, column, like)
        step = load_padded(staged, (member, column), like) * (scale * amount) * scale
        products = fma(
            load_padded(staged, (0, column), products), moved_by(learner, (output, column), step, clock), products
        )
    learner.weights[uintp(output), -1] += amount
    learner.lag[uintp(output), -1] += amount * clock
    keep_scores(learner, output, products)


def _dense(
    X: Any, block: Block, picks: Any, learner: PerceptronLearner, clock: int, classes: Any, updates: Any
) -> None:
    like = row_sums(tile_like(learner.scores, GROUP, 1))
    members = lane_numbers(like)
    for first in range(0, picks.size, GROUP):
        score_group(block, picks, first, learner, classes)
        labels, n_members = like, min(GROUP, picks.size - first)
        for member in range(n_members):
            labels = where_equal(members, member, block.y[uintp(picks[first + member])], labels)
        for output in classes:
            member = first_nonzero(_are_wrong(load_padded(learner.scores, (output, 0), like), output, labels))
            while member < n_members:
                row = picks[first + member]
                amount = weight_of(block.weight, row) * (1 if block.y[uintp(row)] == output else -1)
                _correct(X.shape[1], learner, member, output, amount, clock + first + member)
                updates[uintp(output)] += 1
                wrong = _are_wrong(load_padded(learner.scores, (output, 0), like), output, labels)
                member = first_nonzero(where_less(member, members, wrong, 0))


def _sparse(
    X: Any, block: Block, picks: Any, learner: PerceptronLearner, clock: int, classes: Any, updates: Any
) -> None:
    for position, row in enumerate(picks):
        score_all_classes(block, picks, position, learner)
        label = block.y[uintp(row)]
        for output in classes:
            if (learner.scores[0, uintp(output)] > 0) != (label == output):
                amount = weight_of(block.weight, row) * (1 if label == output else -1)
                move(X, row, learner, learner.weights[output], learner.lag[output], amount, (clock + position, row))
                updates[uintp(output)] += 1


_learn_each = by_storage(_dense, _sparse)


@kernel
def learn_each(
    block: Block, picks: np.ndarray, learner: PerceptronLearner, clock: int, classes: Any, updates: Any
) -> None:
    """`learn` for each of the `classes`. Their counts of updates are added to `updates`, by class."""
    _learn_each(block.X, block, picks, learner, clock, classes, updates)
