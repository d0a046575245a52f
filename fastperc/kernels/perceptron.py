"""The perceptron rule: classify a row by dot product and, if that was wrong, move the weights by the row.

Weights of shape (width,) tell two classes apart; weights of shape (classes, width) are one joint model. They hold
an entry for each column, then any padding, and last the threshold's weight on a constant 1.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types, uintp

from fastperc.kernels.jit import by_type, inlined, kernel
from fastperc.kernels.rows import Block, Csr, by_storage, entries, prefetch_end, prefetch_entries, row_dot, weight_of
from fastperc.kernels.sampling import fill_picks
from fastperc.kernels.simd.memory import load, load_padded, prefetch, store, store_padded
from fastperc.kernels.simd.tile import GROUP, fma, row_sums, tile_like, vector_like, widened, width

FAR_BYTES = 1 << 22  # of weights so far beyond the fast caches that fetching them a pick ahead pays


class Learner(NamedTuple):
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


def _dense_score(X: np.ndarray, row: int, learner: Learner, weights: np.ndarray, coming: int) -> float:
    return row_dot(X, row, learner.centre, weights, coming)


def _sparse_score(X: Csr, row: int, learner: Learner, weights: np.ndarray, coming: int) -> float:
    # Centring apart from the entries loses no more digits than an offset has already cost X.
    product = row_dot(X, row, learner.centre[:0], weights, coming)
    for column in learner.centred:
        product -= learner.centre[uintp(column)] * weights[uintp(column)]
    return product


# The row's dot product with a vector of weights, without the threshold, while the row `coming` is fetched.
score = by_storage(_dense_score, _sparse_score)


def _dense_move(X: Any, row: int, learner: Learner, weights: Any, lag: Any, amount: float, when: Any) -> None:
    (clock, coming), like = when, vector_like(weights)
    for column in range(0, X.shape[1], width(like)):
        prefetch(X, (coming, column))
        x = load(X, (row, column), like)
        if lag is None:
            step = x * amount
        else:  # a small amount comes first, so that a wild cell cannot overflow
            scale = load_padded(learner.scale, column, like)
            step = (x - load_padded(learner.centre, column, like)) * (scale * amount) * scale
            store_padded(lag, column, fma(widened(step), clock, load_padded(lag, column, widened(like))))
        store(weights, column, load(weights, column, like) + step)
    weights[-1] += amount
    if lag is not None:
        lag[-1] += amount * clock


def _sparse_move(X: Csr, row: int, learner: Learner, weights: Any, lag: Any, amount: float, when: Any) -> None:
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


@inlined
def _pick(picks: np.ndarray, position: int) -> int:
    return picks[uintp(min(position, picks.size - 1))]


def _learn_binary(block: Block, picks: np.ndarray, learner: Learner, clock: int) -> int:
    X, weights, ahead = block.X, learner.weights, _picks_ahead(block.X)
    n_updates = 0
    for position in range(picks.size):
        row, coming = picks[position], _pick(picks, position + ahead)
        prefetch(block.y, coming)
        _prefetch_place(X, _pick(picks, position + 2 * ahead))
        positive = block.y[uintp(row)] == learner.positive
        if (score(X, row, learner, weights, coming) > -weights[-1]) != positive:
            amount = weight_of(block.weight, row) * (2 * positive - 1)
            move(X, row, learner, weights, learner.lag, amount, (clock + position, _pick(picks, position + ahead + 1)))
            n_updates += 1
    return n_updates


@inlined
def _correct(block: Block, row: int, learner: Learner, scores: np.ndarray, clock: int, coming: int) -> int:
    """If the row's class does not score highest, move it toward the row and the winner away.

    `scores` (classes,) lack the thresholds. Returns the winner.
    """
    weights = learner.weights
    winner, best = 0, scores[0] + weights[0, -1]
    for rival in range(1, weights.shape[0]):
        value = scores[rival] + weights[rival, -1]
        winner, best = (rival, value) if value > best else (winner, best)
    moved, amount = block.y[uintp(row)], weight_of(block.weight, row)
    for _ in range(2 * (winner != moved)):
        move(block.X, row, learner, weights[moved], learner.lag[moved], amount, (clock, coming))
        moved, amount = winner, -amount
    return winner


@inlined
def _score_classes(X: Csr, row: int, learner: Learner, one: int, other: int) -> None:
    """Score two vectors of classes, from `one` and `other` on. Past the last class lies the next column, or padding."""
    by_column = learner.weights.T
    for_one = for_other = like = vector_like(by_column)
    for entry in entries(X, row):
        column, x = uintp(X.indices[entry]), X.data[entry]
        for_one = fma(load_padded(by_column, (column, one), like), x, for_one)
        for_other = fma(load_padded(by_column, (column, other), like), x, for_other)
    for centred in learner.centred:
        for_one = fma(load_padded(by_column, (centred, one), like), -learner.centre[centred], for_one)
        for_other = fma(load_padded(by_column, (centred, other), like), -learner.centre[centred], for_other)
    store_padded(learner.scores, (0, one), for_one)
    store_padded(learner.scores, (0, other), for_other)


def _learn_joint_sparse(block: Block, picks: np.ndarray, learner: Learner, clock: int) -> int:
    # The classes of a column lie side by side, so an entry is scored for a whole vector of them by one load.
    X, scores, n_classes = block.X, learner.scores[0], learner.weights.shape[0]
    lanes = width(vector_like(scores))
    last = max(n_classes - lanes, 0)  # overlapping the vector before costs less than reading another cache line
    fetches_weights = last > 0 and learner.weights.nbytes > FAR_BYTES
    n_updates = 0
    for position in range(picks.size):
        row, coming = picks[position], _pick(picks, position + 4)
        _prefetch_place(X, _pick(picks, position + 8))
        prefetch(block.y, coming)
        prefetch_entries(X, coming)
        if fetches_weights:
            for entry in entries(X, _pick(picks, position + 1)):
                prefetch(learner.weights.T, (uintp(X.indices[entry]), 0))
                prefetch(learner.weights.T, (uintp(X.indices[entry]), n_classes - 1))
        for first in range(0, n_classes, 2 * lanes):
            _score_classes(X, row, learner, min(first, last), min(first + lanes, last))
        n_updates += _correct(block, row, learner, scores, clock + position, row) != block.y[row]
    return n_updates


@inlined
def _score_staged(X: np.ndarray, learner: Learner, one: int, other: int, coming: tuple[int, int]) -> None:
    """Score the staged rows for two classes, while the rows `coming` are fetched into cache."""
    like, group = vector_like(learner.weights), tile_like(learner.weights, GROUP, 1)
    for_one = for_other = group
    for column in range(0, X.shape[1], width(like)):
        prefetch(X, (coming[0], column))
        prefetch(X, (coming[1], column))
        rows = load_padded(learner.staged, (0, column), group)
        for_one = fma(rows, load_padded(learner.weights, (one, column), like), for_one)
        for_other = fma(rows, load_padded(learner.weights, (other, column), like), for_other)
    store_padded(learner.scores, (one, 0), row_sums(for_one))
    store_padded(learner.scores, (other, 0), row_sums(for_other))


def _learn_joint_dense(block: Block, picks: np.ndarray, learner: Learner, clock: int) -> int:
    # Reading all classes' weights is what costs, so a group of picks shares one reading. An update outdates the
    # scores of two classes only, and these are done again.
    X, like, n_classes = block.X, vector_like(learner.weights), learner.weights.shape[0]
    n_pairs, ahead = (n_classes + 1) // 2, max(GROUP, _picks_ahead(X))
    n_updates = 0
    for first in range(0, picks.size, GROUP):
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
            _score_staged(X, learner, 2 * pair, min(2 * pair + 1, n_classes - 1), coming)
        for member in range(min(GROUP, picks.size - first)):
            row, later = picks[first + member], _pick(picks, first + member + ahead + GROUP)
            winner = _correct(block, row, learner, learner.scores[:, member], clock + first + member, later)
            if winner != block.y[row]:
                n_updates += 1
                if member < GROUP - 1:
                    _score_staged(X, learner, winner, np.intp(block.y[row]), (row, row))
    return n_updates


@by_type
def apply_rule(block: Any, picks: Any, learner: Any, clock: Any) -> Any:
    """`learn`, compiled into its caller."""
    if learner[0].ndim == 1:
        return _learn_binary
    return _learn_joint_dense if isinstance(block[0], types.Array) else _learn_joint_sparse


@kernel
def learn(block: Block, picks: np.ndarray, learner: Learner, clock: int) -> int:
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
        updates[epoch] = apply_rule(Block(*block), picks, Learner(*learner), clock + epoch * picks.size)
        if updates[epoch] == 0:
            return epoch + 1
    return updates.size
