"""The perceptron rule: classify a row by dot product and, if that was wrong, move the weights by the row.

Weights of shape (width,) tell two classes apart; weights of shape (classes, width) are one joint model. They hold
an entry for each column, then any padding, and last the threshold's weight on a constant 1.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types, uintp

from fastperc.kernels.data.sampling import fill_picks
from fastperc.kernels.jit import by_type, inlined, kernel
from fastperc.kernels.rows import (
    Block,
    Csr,
    by_storage,
    entries,
    prefetch_end,
    prefetch_entries,
    row_dot,
    weight_of,
)
from fastperc.kernels.simd.memory import load, load_padded, matrix, prefetch, store, store_padded
from fastperc.kernels.simd.tile import (
    GROUP,
    Tile,
    first_nonzero,
    fma,
    lane,
    lane_numbers,
    largest,
    maximum,
    row_sums,
    tile_like,
    vector_like,
    where_equal,
    where_less,
    widened,
    width,
)

FAR_BYTES = 1 << 21  # of weights so far beyond the fast caches that fetching them a pick ahead pays


class PerceptronLearner(NamedTuple):
    """What the rule changes, and how it reads rows: as `(x - centre) * scale`. All widths are padded.

    The weights are kept in the units of X, so scoring a row needs no scale and an update needs it twice. For CSR, a
    joint model's weights and lag are in Fortran order. The textbook rule has no padding, an empty centre, and None
    for its lag, scale and scratch.
    """

    weights: np.ndarray
    lag: np.ndarray  # float64, the sum of clock * update: the mean of all past weights is weights - lag / clock
    centre: np.ndarray
    scale: np.ndarray
    centred: np.ndarray  # for CSR, the columns whose centre is not 0
    staged: np.ndarray  # (GROUP, width) scratch: the next dense picks of a joint model, centred
    scores: np.ndarray  # scratch for a joint model: (classes, GROUP), or for CSR (1, classes) padded
    positive: int  # the label that a two-class model calls positive


def _dense_score(X: np.ndarray, row: int, learner: PerceptronLearner, weights: np.ndarray, coming: int) -> float:
    return row_dot(X, row, learner.centre, weights, coming)


def _sparse_score(X: Csr, row: int, learner: PerceptronLearner, weights: np.ndarray, coming: int) -> float:
    # Centring apart from the entries loses no more digits than an offset has already cost X.
    product = row_dot(X, row, learner.centre[:0], weights, coming)
    for column in learner.centred:
        product -= learner.centre[uintp(column)] * weights[uintp(column)]
    return product


# The row's dot product with a vector of weights, without the threshold, while the row `coming` is fetched.
score = by_storage(_dense_score, _sparse_score)


def _dense_move(X: Any, row: int, learner: PerceptronLearner, weights: Any, lag: Any, amount: float, when: Any) -> None:
    (clock, coming), like = when, vector_like(weights)
    for column in range(0, X.shape[1], width(like)):
        prefetch(X, (coming, column))
        x = load(X, (row, column), like)
        if lag is None:
            step = x * amount
        else:  # a small amount comes first, so that an outlier cannot overflow
            scale = load_padded(learner.scale, column, like)
            step = (x - load_padded(learner.centre, column, like)) * (scale * amount) * scale
            store_padded(lag, column, fma(widened(step), clock, load_padded(lag, column, widened(like))))
        store(weights, column, load(weights, column, like) + step)
    weights[-1] += amount
    if lag is not None:
        lag[-1] += amount * clock


def _sparse_move(
    X: Csr, row: int, learner: PerceptronLearner, weights: Any, lag: Any, amount: float, when: Any
) -> None:
    clock, _ = when
    for entry in entries(X, row):
        column, step = uintp(X.indices[entry]), amount * X.data[entry]
        if lag is not None:
            step = step * learner.scale[column] * learner.scale[column]
            lag[column] += clock * step
        weights[column] += step
    weights[-1] += amount
    if lag is not None:
        for centred in learner.centred:
            offset = amount * learner.centre[centred] * learner.scale[centred] * learner.scale[centred]
            weights[centred] -= offset
            lag[centred] -= clock * offset
        lag[-1] += amount * clock


# Add `amount` times the row to a vector of weights and its lag. `when` is the clock, and a row to fetch meanwhile.
move = by_storage(_dense_move, _sparse_move)
_picks_ahead = by_storage(lambda X: 2 + min(30, 8192 // (X.shape[1] * X.itemsize)), lambda X: 8)
_prefetch_place = by_storage(lambda X, row: None, lambda X, row: prefetch(X.indptr, row))


# Some classes are an array of their numbers, and all are just their count.
_count = by_type(lambda classes: (lambda classes: classes) if classes == types.intp else lambda classes: classes.size)
_class = by_type(lambda classes, _: (lambda _, n: n) if classes == types.intp else lambda some, n: some[uintp(n)])


@inlined
def _pick(picks: np.ndarray, position: int) -> int:
    return picks[uintp(min(position, picks.size - 1))]


def _learn_binary(block: Block, picks: np.ndarray, learner: PerceptronLearner, clock: int) -> int:
    X, weights, ahead = block.X, learner.weights, _picks_ahead(block.X)
    n_updates = 0
    for position in range(picks.size):
        row, coming = picks[position], _pick(picks, position + ahead)
        prefetch(block.y, coming)
        _prefetch_place(X, _pick(picks, position + 2 * ahead))
        positive = block.y[uintp(row)] == learner.positive
        if (score(X, row, learner, weights, coming) > -weights[-1]) != positive:
            amount = weights.dtype.type(weight_of(block.weight, row))
            amount = amount if positive else -amount
            move(X, row, learner, weights, learner.lag, amount, (clock + position, _pick(picks, position + ahead + 1)))
            n_updates += 1
    return n_updates


@inlined
def _score_classes(X: Csr, row: int, learner: PerceptronLearner, firsts: tuple[int, int], coming: int) -> None:
    """Score two vectors of classes from `firsts` on, while their weights for the row `coming` are fetched, if any.

    Past the last class lies the next column, or padding.
    """
    (one, other), by_column = firsts, learner.weights.T
    for_one = for_other = like = vector_like(by_column)
    ahead, end = (uintp(X.indptr[coming]), uintp(X.indptr[coming + 1])) if coming >= 0 else (uintp(0), uintp(0))
    for entry in entries(X, row):
        if ahead < end:
            prefetch(by_column, (uintp(X.indices[ahead]), one))
            prefetch(by_column, (uintp(X.indices[ahead]), other + width(like) - 1))
            ahead += uintp(1)
        column, x = uintp(X.indices[entry]), X.data[entry]
        for_one = fma(load_padded(by_column, (column, one), like), x, for_one)
        for_other = fma(load_padded(by_column, (column, other), like), x, for_other)
    for centred in learner.centred:
        for_one = fma(load_padded(by_column, (centred, one), like), -learner.centre[centred], for_one)
        for_other = fma(load_padded(by_column, (centred, other), like), -learner.centre[centred], for_other)
    store_padded(learner.scores, (0, one), for_one + load(by_column, (len(by_column) - 1, one), like))
    store_padded(learner.scores, (0, other), for_other + load(by_column, (len(by_column) - 1, other), like))


@inlined
def _first_highest(scores: np.ndarray) -> int:
    highest = like = vector_like(scores) - np.inf
    for first in range(0, scores.size, width(like)):
        some = where_less(lane_numbers(like), scores.size - first, load_padded(scores, first, like), like)
        highest = maximum(highest, some)
    best, winner = largest(highest), 0
    for first in range((scores.size - 1) // width(like) * width(like), -1, -width(like)):
        place = first_nonzero(where_equal(load_padded(scores, first, like), best, 1, 0))
        winner = first + place if place < min(width(like), scores.size - first) else winner
    return winner


@inlined
def score_all_classes(block: Block, picks: np.ndarray, position: int, learner: PerceptronLearner) -> None:
    """For a CSR pick. The classes of a column lie side by side, so one load serves a whole vector of them."""
    X, n_classes, lanes = block.X, len(learner.weights), width(vector_like(learner.weights))
    last = max(n_classes - lanes, 0)  # overlapping the vector before costs less than reading another cache line
    following = _pick(picks, position + 1) if learner.weights.nbytes > FAR_BYTES else -1
    _prefetch_place(X, _pick(picks, position + 8))
    prefetch(block.y, _pick(picks, position + 4))
    prefetch_entries(X, _pick(picks, position + 4))
    for first in range(0, n_classes, 2 * lanes):
        _score_classes(X, picks[position], learner, (min(first, last), min(first + lanes, last)), following)


def _learn_joint_sparse(block: Block, picks: np.ndarray, learner: PerceptronLearner, clock: int) -> int:
    X, weights, n_classes, n_updates = block.X, learner.weights, len(learner.weights), 0
    for position, row in enumerate(picks):
        score_all_classes(block, picks, position, learner)
        winner, moved = _first_highest(learner.scores[0, :n_classes]), np.intp(block.y[uintp(row)])
        n_updates, amount = n_updates + (winner != moved), weight_of(block.weight, row)
        for _ in range(2 * (winner != moved)):
            move(X, row, learner, weights[moved], learner.lag[moved], amount, (clock + position, row))
            moved, amount = winner, -amount
    return n_updates


@inlined
def keep_scores(learner: PerceptronLearner, output: int, products: Tile) -> None:
    store_padded(learner.scores, (output, 0), row_sums(products) + learner.weights[uintp(output), -1])


@inlined
def _score_staged(X: np.ndarray, learner: PerceptronLearner, one: int, other: int, coming: tuple[int, int]) -> None:
    """Score the staged rows for two classes, while the rows `coming` are fetched into cache."""
    like, group = vector_like(learner.weights), tile_like(learner.weights, GROUP, 1)
    staged = matrix(learner.staged[0], 0, GROUP, learner.staged.shape[1])
    for_one = for_other = group
    for column in range(0, X.shape[1], width(like)):
        prefetch(X, (coming[0], column))
        prefetch(X, (coming[1], column))
        rows = load_padded(staged, (0, column), group)
        for_one = fma(rows, load_padded(learner.weights, (one, column), like), for_one)
        for_other = fma(rows, load_padded(learner.weights, (other, column), like), for_other)
    keep_scores(learner, one, for_one)
    keep_scores(learner, other, for_other)


@inlined
def _winners(scores: np.ndarray) -> Tile:
    """The first class of the highest score, for each staged row."""
    winners = like = row_sums(tile_like(scores, GROUP, 1))
    best = load_padded(scores, (0, 0), like)
    for rival in range(1, len(scores)):
        some = load_padded(scores, (rival, 0), like)
        winners, best = where_less(best, some, rival, winners), maximum(best, some)
    return winners


@inlined
def moved_by(learner: PerceptronLearner, at: tuple[int, int], step: Tile, clock: int) -> Tile:
    """Add `step` to a vector of the weights, and return that."""
    moved = load_padded(learner.weights, at, step) + step
    store_padded(learner.weights, at, moved)
    store_padded(learner.lag, at, fma(widened(step), clock, load_padded(learner.lag, at, widened(step))))
    return moved


@inlined
def _correct(
    X: np.ndarray, learner: PerceptronLearner, member: int, classes: tuple[int, int], amount: float, when: Any
) -> None:
    """Move the right class toward a staged row and the wrong one away, and score the staged rows for both again."""
    (right, wrong), (clock, coming), like = classes, when, vector_like(learner.weights)
    for_right = for_wrong = group = tile_like(learner.weights, GROUP, 1)
    staged = matrix(learner.staged[0], 0, GROUP, learner.staged.shape[1])
    for column in range(0, X.shape[1], width(like)):
        prefetch(X, (coming, column))
        rows, scale = load_padded(staged, (0, column), group), load_padded(learner.scale, column, like)
        step = load_padded(staged, (member, column), like) * (scale * amount) * scale
        for_right = fma(rows, moved_by(learner, (right, column), step, clock), for_right)
        for_wrong = fma(rows, moved_by(learner, (wrong, column), 0 - step, clock), for_wrong)
    for output, change in (right, amount), (wrong, -amount):
        learner.weights[uintp(output), -1] += change
        learner.lag[uintp(output), -1] += change * clock
    keep_scores(learner, right, for_right)
    keep_scores(learner, wrong, for_wrong)


@inlined
def score_group(block: Block, picks: np.ndarray, first: int, learner: PerceptronLearner, classes: Any) -> None:
    """Stage the dense picks from `first` on, and score them for the `classes`, which is an array or their count.

    Reading all classes' weights is what costs, so a group of picks shares one reading.
    """
    X, like, n_classes = block.X, vector_like(learner.weights), _count(classes)
    n_pairs, ahead = (n_classes + 1) // 2, max(GROUP, _picks_ahead(X))
    for member in range(GROUP):
        row = _pick(picks, first + member)
        prefetch(block.y, _pick(picks, first + member + ahead))
        prefetch_end(X, _pick(picks, first + member + ahead), like)
        for column in range(0, X.shape[1], width(like)):
            centred = load(X, (row, column), like) - load_padded(learner.centre, column, like)
            store_padded(learner.staged, (member, column), centred)
    for pair in range(n_pairs):
        one, other = first + ahead + min(pair, GROUP - 1), first + ahead + pair + n_pairs
        coming = _pick(picks, one), _pick(picks, other if pair + n_pairs < GROUP else one)
        _score_staged(X, learner, _class(classes, 2 * pair), _class(classes, min(2 * pair + 1, n_classes - 1)), coming)


def _learn_joint_dense(block: Block, picks: np.ndarray, learner: PerceptronLearner, clock: int) -> int:
    X, ahead, n_updates = block.X, max(GROUP, _picks_ahead(block.X)), 0
    for first in range(0, picks.size, GROUP):
        score_group(block, picks, first, learner, len(learner.weights))
        winners = _winners(learner.scores)
        for member in range(min(GROUP, picks.size - first)):
            row, later = picks[first + member], _pick(picks, first + member + ahead + GROUP)
            classes = np.intp(block.y[uintp(row)]), np.intp(lane(winners, member))
            if classes[0] != classes[1]:
                _correct(X, learner, member, classes, weight_of(block.weight, row), (clock + first + member, later))
                n_updates += 1
                if member < GROUP - 1:
                    winners = _winners(learner.scores)
    return n_updates


@by_type
def apply_rule(block: Any, picks: Any, learner: Any, clock: Any) -> Any:
    """`learn`, compiled into its caller."""
    if learner[0].ndim == 1:
        return _learn_binary
    return _learn_joint_dense if isinstance(block[0], types.Array) else _learn_joint_sparse


@kernel
def learn(block: Block, picks: np.ndarray, learner: PerceptronLearner, clock: int) -> int:
    """Apply the rule to the rows `picks` in turn and count the updates. `clock` counts the picks before these."""
    return apply_rule(block, picks, learner, clock)


@kernel
def learn_epochs(
    block: Any, active: np.ndarray, learner: Any, clock: int, order: Any, picks: np.ndarray, updates: np.ndarray
) -> int:
    """Run an epoch for each entry of `updates`, which gets its count; stop after one without updates.

    `block` and `learner` come as plain tuples, which Numba takes half a microsecond faster than named ones.
    `order` is (seed, first epoch, selection). `picks` is scratch, with an entry for each row in play: the rows
    `active`, or all if that is empty. Returns the number of epochs run.
    """
    seed, first_epoch, selection = order
    for epoch in range(updates.size):
        fill_picks(seed, first_epoch + epoch, 0, picks.size, selection, picks)
        for position in range(active.size):
            picks[position] = active[picks[position]]
        updates[epoch] = apply_rule(Block(*block), picks, PerceptronLearner(*learner), clock + epoch * picks.size)
        if updates[epoch] == 0:
            return epoch + 1
    return updates.size
