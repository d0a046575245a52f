"""A perceptron's step along a stream: follow the batch with the scaling, check the average, and learn.

For CSR, only the columns that the batch stores and the few centred ones are touched.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types

from fastperc.kernels.arguments import read_only
from fastperc.kernels.data.csr import columns_ascend
from fastperc.kernels.jit import by_type, inlined, kernel
from fastperc.kernels.linear.perceptron import PerceptronLearner, learn_epochs, score
from fastperc.kernels.linear.perceptron_units import Units, rescale
from fastperc.kernels.linear.running import with_entry
from fastperc.kernels.rows import Csr, by_storage, entries, weight_of
from fastperc.kernels.simd.memory import load, store
from fastperc.kernels.simd.tile import fma, total, vector_like, where_equal, width

DOUBT = 16  # the lead in rows of the last weights over the average, at which the average starts afresh
DECLINED = -1  # in place of a count of updates: nothing was changed

CLOCK, EPOCHS, LEAD, SPENT_LABEL, MISTAKES, CYCLING, UPDATES = range(7)  # the columns of `Stream.counts`


class Stream(NamedTuple):
    """What a batch changes beside the `Units`."""

    counts: np.ndarray  # (machines, 7); `MISTAKES` since the clock started and `CYCLING` serve `fit` alone
    centred: np.ndarray  # (columns + 1,) the centred columns in order, and last their count; for dense rows, all
    staged: np.ndarray  # see `PerceptronLearner`; for CSR, (1, width) scratch
    scores: Any  # see `PerceptronLearner`; None unless the model is joint
    standardize: bool
    forgets: bool  # whether the average may start afresh
    seed: int
    selection: int


def _take_dense_row(X: np.ndarray, row: int, moments: np.ndarray, weight: float) -> None:
    like = vector_like(moments)
    for column in range(0, X.shape[1], width(like)):
        x, count = load(X, (row, column), like), load(moments, (0, column), like)
        mean, squares = load(moments, (1, column), like), load(moments, (2, column), like)
        count, mean, squares = with_entry(count, mean, squares, x, where_equal(x, 0.0, 0.0, weight))
        store(moments, (0, column), count)
        store(moments, (1, column), mean)
        store(moments, (2, column), squares)


def _take_sparse_row(X: Csr, row: int, moments: np.ndarray, weight: float) -> None:
    for entry in entries(X, row):
        its, x = moments[:, X.indices[entry]], np.float64(X.data[entry])
        its[0], its[1], its[2] = with_entry(its[0], its[1], its[2], x, weight * (x != 0))


_take_row = by_storage(_take_dense_row, _take_sparse_row)


def _rescale_dense(X: np.ndarray, units: Any, stream: Stream) -> None:
    rescale(units, stream.centred[:-1])


def _rescale_sparse(X: Csr, units: Any, stream: Stream) -> None:
    centre, centred, is_listed = units[2], stream.centred, stream.staged[0]
    stored = X.indices[X.indptr[0] : X.indptr[-1]]
    rescale(units, centred[: centred[-1]])
    rescale(units, stored)
    n_centred = 0
    for column in centred[: centred[-1]]:
        centred[n_centred], is_listed[column] = column, centre[column] != 0
        n_centred += centre[column] != 0
    for new in stored:
        if centre[new] and not is_listed[new]:
            place, n_centred, is_listed[new] = n_centred, n_centred + 1, 1
            while place and centred[place - 1] > new:
                centred[place], place = centred[place - 1], place - 1
            centred[place] = new
    centred[-1] = n_centred


_rescale_touched = by_storage(_rescale_dense, _rescale_sparse)


def _dense_squares(X: np.ndarray, units: Units) -> float:
    sums = like = vector_like(units.moments)
    for row in range(X.shape[0]):
        for column in range(0, X.shape[1], width(like)):
            x = load(X, (row, column), like)
            sums = fma(x, x, sums)
    return total(sums)


def _sparse_squares(X: Csr, units: Units) -> float:
    sums = like = vector_like(units.moments)
    for entry in range(X.indptr[0], X.indptr[-1], width(like)):
        x = load(X.data[: X.indptr[-1]], entry, like)
        sums = fma(x, x, sums)
    return total(sums)


_sum_of_squares = by_storage(_dense_squares, _sparse_squares)


def _binary_guesses(X: Any, row: int, learner: PerceptronLearner, clock: int, label: int) -> tuple[bool, bool]:
    last = score(X, row, learner, learner.weights, row) + learner.weights[-1]
    average = last - (score(X, row, learner, learner.lag, row) + learner.lag[-1]) / clock
    return (last > 0) == (label == learner.positive), (average > 0) == (label == learner.positive)


def _joint_guesses(X: Any, row: int, learner: PerceptronLearner, clock: int, label: int) -> tuple[bool, bool]:
    by_last = by_average = (-np.inf, 0)
    for output in range(len(learner.weights)):
        last = np.float64(score(X, row, learner, learner.weights[output], row) + learner.weights[output, -1])
        average = last - (score(X, row, learner, learner.lag[output], row) + learner.lag[output, -1]) / clock
        by_last = (last, output) if last > by_last[0] else by_last
        by_average = (average, output) if average > by_average[0] else by_average
    return by_last[1] == label, by_average[1] == label


# Whether the last weights are right about a row, and whether the averaged ones are.
_guesses = by_type(lambda X, row, learner, *_: _binary_guesses if learner[0].ndim == 1 else _joint_guesses)


@kernel
def doubt_average(block: Any, active: np.ndarray, learner: Any, counts: np.ndarray) -> bool:
    """Test the last and the averaged weights on some rows not yet learned, and tell whether the average is outdated.

    It is when the last weights' lead, kept in one machine's `counts` and never below 0, reaches `DOUBT`: Page's test.
    A run of one label adds at most 1, since on rows sorted by class the last weights lead without being better.
    """
    X, y, _ = block
    n_rows = active.size or X.shape[0]
    n_tested = min(n_rows, 16 + n_rows // 32) if counts[CLOCK] else 0
    for position in range(n_tested):
        row = position * n_rows // n_tested
        row = active[row] if active.size else row
        last, average = _guesses(X, row, PerceptronLearner(*learner), counts[CLOCK], y[row])
        if counts[SPENT_LABEL] != y[row] + 1:
            counts[LEAD] += last > average
            counts[SPENT_LABEL] = (y[row] + 1) * (last > average)
        counts[LEAD] = max(counts[LEAD] - (average > last), 0)
    return counts[LEAD] >= DOUBT


@inlined
def _forget(lag: np.ndarray) -> None:
    for output in range(lag.shape[0]):
        for column in range(lag.shape[1]):
            if lag[output, column]:  # pages that were never written take no memory
                lag[output, column] = 0


def _one_plane(units: Units, stream: Stream, machine: int) -> Any:
    centred, unused = stream.centred[: stream.centred[-1]], stream.staged
    positive = machine if len(units.weights) > 1 else 1
    return units.weights[machine], units.lag[machine], units.centre, units.scale, centred, unused, unused, positive


def _all_planes(units: Units, stream: Stream, machine: int) -> Any:
    centred = stream.centred[: stream.centred[-1]]
    return units.weights, units.lag, units.centre, units.scale, centred, stream.staged, stream.scores, np.intp(0)


_learner = by_type(lambda units, stream, _: _one_plane if stream[3] == types.none else _all_planes)


@kernel
def learn_batch(X: Any, y: np.ndarray, weight: np.ndarray, active: np.ndarray, held: Any, scratch: Any) -> int:
    """Show each machine each row once, and count the updates. Returns `DECLINED` if X is not finite.

    `held` is the fields of `Units` and `Stream` as two plain tuples. `active` is as for `learn_epochs`. `scratch` is
    an int64 vector with at least an entry for each row.
    """
    units, stream = Units(*held[0]), Stream(*held[1])
    if not _sum_of_squares(X, units) < np.inf:
        return DECLINED
    for row in range(X.shape[0]):
        share = weight_of(weight, row)
        if share:
            _take_row(X, row, units.moments, share)
            units.moments[0, -1] += share
    if stream.standardize:
        _rescale_touched(X, held[0], stream)

    block, picks = (X, y, weight), scratch[: active.size or X.shape[0]]
    n_updates = 0
    for machine in range(len(stream.counts)):
        learner, counts = _learner(units, stream, machine), stream.counts[machine]
        if stream.forgets and doubt_average(block, active, learner, counts):
            _forget(units.lag[machine : machine + len(units.lag) // len(stream.counts)])
            counts[CLOCK] = counts[LEAD] = 0
        order = stream.seed, counts[EPOCHS], stream.selection
        learn_epochs(block, active, learner, counts[CLOCK], order, picks, counts[UPDATES:])
        counts[CLOCK] += picks.size
        counts[EPOCHS] += 1
        n_updates += counts[UPDATES]
    return n_updates


@inlined
def _learn_row(X: Any, label: int, held: Any, scratch: Any) -> int:
    y, picks, no_weight = scratch
    y[0] = label
    return learn_batch(X, y, no_weight, picks[:0], held, picks)


@kernel
def learn_dense_row(X: np.ndarray, label: int, held: Any, scratch: Any) -> int:
    """`learn_batch` for one row as the user gave it: preparing it in Python would take longer than learning it.

    `scratch` is one int32, one int64, and an empty float64 array.
    """
    return _learn_row(read_only(X), label, held, scratch)


@kernel
def learn_sparse_row(data: Any, indices: Any, indptr: Any, label: int, held: Any, scratch: Any) -> int:
    """The same for the unchecked arrays of a CSR row. It declines columns that are out of order or repeated."""
    X = Csr(read_only(data), read_only(indices), read_only(indptr), (1, held[0][0].shape[1] - 1))
    if not columns_ascend(X.indices, X.indptr, X.shape[0], X.shape[1], X.data.size):
        return DECLINED
    return _learn_row(X, label, held, scratch)
