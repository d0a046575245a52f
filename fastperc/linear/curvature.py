"""Cheap stand-ins for the inverse Hessian of a loss, which the descent starts each step from.

Each output gets a matrix of its own, from the rows that bend its loss most. That undoes the correlation of columns,
and the descent's memory supplies how the outputs interact.
"""

import math
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import numpy as np

from fastperc.data.rows import NO_ROWS, Partition
from fastperc.kernels.linear.importance import pick_by_mass
from fastperc.kernels.losses import SOFTMAX, SQUARED, SQUARED_HINGE
from fastperc.kernels.rows import Block
from fastperc.linear.base import block_probabilities, block_scores
from fastperc.linear.design import Design, inverse_root, rows_of_design
from fastperc.linear.gram import gram_of
from fastperc.runtime.threads import add

Metric = Callable[[np.ndarray], np.ndarray]  # from slopes (count, columns + 1, outputs) to steps of that shape

NARROW = 200  # up to this many columns an output gets a full matrix, and beyond it a few rows beside a diagonal
FEW_ROWS = 128
MOST_ENTRIES = 1 << 24


def _squares(design: Design, alpha: float, with_outliers: bool = True) -> np.ndarray:
    # With more columns than rows, the penalty alone chooses among exact fits. If it is too slight to be felt, steps
    # must treat all columns alike: they then stay among the rows' combinations, where its choice lies.
    squares = design.squares if with_outliers else design.bulk_squares
    columns = design.bulk_squares[:-1]
    if 0 < alpha < 1e-5 * columns.max() and design.rows.n_active() <= np.count_nonzero(columns):
        return np.append(squares[:-1] - columns + columns.mean(), design.total_weight)
    return squares


def diagonal_metric(design: Design, alpha: float, bend: float) -> Metric:
    """From the columns' variances, as if the loss of every row had the second derivative `bend`."""
    inverse = inverse_root(bend * _squares(design, alpha) + _penalty(design, alpha))[:, None] ** 2
    return lambda slopes: slopes * inverse


def _penalty(design: Design, alpha: float) -> np.ndarray:
    return np.append(np.full(design.mean.size, alpha), 0)


def _sample_size(n_columns: int, n_outputs: int) -> int:
    return (400 + 12 * n_columns) * (2 if n_outputs == 1 else 1) if n_columns <= NARROW else FEW_ROWS


def passes_per_metric(design: Design, n_outputs: int) -> float:
    """After how many passes over the rows a new `metric_at` pays for itself; infinity where it is of no use."""
    rows, size = design.rows, design.squares.size
    n_rows, n_sampled = rows.n_active(), _sample_size(rows.n_columns, n_outputs)
    if n_outputs * size * min(size, n_sampled) > MOST_ENTRIES or (rows.is_sparse and rows.n_columns > NARROW):
        return np.inf
    n_sampled = min(n_sampled, n_rows)
    metric = n_outputs * (n_sampled * size * (min(size, n_sampled) + 80) + 200 * n_rows)
    passes = metric / (3e6 + n_rows * (size + 16) * (2 * n_outputs + 6))
    passes *= 1 if rows.n_columns <= NARROW else 3  # a few rows tell less than a full matrix
    return max(3, 0.7 * passes) if n_outputs == 1 else max(5, 1.3 * passes)  # alone, a metric is nearly the Hessian


def _block_bends(block: Block, loss: int, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
    if loss == SQUARED_HINGE:
        return (block_scores(block, coef, intercept) * (2 * block.y[:, None] - 1) < 1) * 1.0
    chances = block_probabilities(block, coef, intercept)[:, -len(coef) :]
    return np.multiply(chances, 1 - chances, out=chances)


def _bent(partition: Partition, bend: Any) -> tuple[Partition, np.ndarray]:
    """Rows, and the weighted second derivatives of their loss (rows, outputs). See `sampled_metric` for `bend`."""
    if np.isscalar(bend):
        return partition, partition.weights()[:, None] * bend
    n_outputs = len(bend[1])
    if partition.n_rows * n_outputs > MOST_ENTRIES and partition.n_active():
        partition = partition.thinned(MOST_ENTRIES / (partition.n_rows * n_outputs))
    bends = partition.stack(_block_bends, *bend, effort=0.5 + n_outputs / 8)
    return partition, bends * partition.weight[:, None] if partition.weight.size else bends


def _drawn(partition: Partition, bends: np.ndarray, design: Design, size: int) -> Iterator[Partition]:
    """For each output, a sample that stands for all rows.

    Rows are drawn by their bend times their squared length, so that those with a rare column are among them.
    """
    lengths = 1 + design.on(partition).lengths(design.total_weight * inverse_root(design.squares[:-1]) ** 2)[0]
    n_outputs = bends.shape[1]
    marks = np.zeros((2, n_outputs))
    picks, counts = np.empty((n_outputs, size + 1), np.intp), np.zeros(n_outputs, np.intp)
    pick_by_mass(np.ascontiguousarray(bends), lengths, marks, picks, counts)
    for output, (stride, count) in enumerate(zip(marks[0], counts, strict=True)):
        some = picks[output, : max(count, 1)] * (count > 0)
        yield partition.subset(some, np.maximum(bends[:, output][some], stride / lengths[some]))


def _grams(partition: Partition, bend: Any, design: Design, share: float) -> tuple[np.ndarray, np.ndarray]:
    """For each output, the Gram matrix of a share of the rows, and a bend for what that may have missed."""
    size = max(math.ceil(partition.n_active() * share), 1)
    partition, bends = _bent(partition, bend)
    samples = (
        _drawn(partition, bends, design, size)
        if share < 1
        else (partition.with_targets(NO_ROWS, column) for column in bends.T.copy())
    )
    grams = [gram_of(rows, design.centre) for rows in samples]
    return np.array(grams), np.einsum("rk->k", bends) * ((share < 1) / size / 10)


def _heaviest_rows(partition: Partition, bend: Any, columns: tuple, share: float) -> tuple[np.ndarray, np.ndarray]:
    """For each output, the rows of Z that bend most, times the root of that; and the total bend of the others."""
    count, samples, others = max(math.ceil(partition.n_active() * share), 1), [], []
    partition, bends = _bent(partition, bend)
    for column in bends.T:
        picks = np.argpartition(column, max(column.size - count, 0))[-count:]
        samples.append(rows_of_design(partition, picks, *columns) * np.sqrt(column[picks, None]))
        others.append(max(column.sum() - column[picks].sum(), 0))
    return np.array(samples), np.array(others)


def _diagonals(design: Design, alpha: float, squares: np.ndarray, bends: np.ndarray, least: float) -> np.ndarray:
    """(outputs, columns + 1): the curvature of uncorrelated rows of these total `bends`, and of the penalty.

    `least` is a bend for every row, which keeps collinear columns solvable.
    """
    diagonals = np.outer(bends / design.total_weight + least, squares) + _penalty(design, alpha)
    return np.where(diagonals > 0, diagonals, 1)


def _by_columns(design: Design, alpha: float, bend: Any, share: float) -> Metric:
    grams, doubts = reduce(add, design.rows.each(_grams, bend, design.on(None), share))
    matrices = np.array([design.products(gram) for gram in grams])
    diagonals = np.einsum("kii->ki", matrices)
    diagonals *= 1 + 1e-14  # over the rounding of a row that is far out in several columns
    diagonals += _diagonals(design, alpha, _squares(design, alpha, with_outliers=False), doubts, 1e-12)
    root = diagonals**-0.5
    unit = root[:, :, None] * root[:, None]
    inverses = np.linalg.inv(matrices * unit) * unit
    return lambda slopes: slopes @ inverses


def _by_rows(design: Design, alpha: float, bend: Any, share: float) -> Metric:
    """By Woodbury's identity."""
    samples, others = zip(*design.rows.each(_heaviest_rows, bend, (design.mean, design.scale), share), strict=True)
    Z = np.concatenate(samples, axis=1)
    diagonals = _diagonals(design, alpha, _squares(design, alpha), np.sum(others, axis=0), 1e-8)
    diagonals[:, -1] += 1e-3 * np.sum(Z[:, :, -1] ** 2, axis=1)  # the intercept has no penalty to keep it regular
    root = diagonals[:, None] ** -0.5
    Z *= root
    inverses = np.linalg.inv(Z @ Z.mT + np.eye(Z.shape[1]))

    def solve(slopes: np.ndarray) -> np.ndarray:
        slopes = slopes * root
        return (slopes - slopes @ Z.mT @ inverses @ Z) * root

    return solve


def sampled_metric(design: Design, alpha: float, bend: Any, n_outputs: int = 0, whole: bool = False) -> Metric:
    """From a sample of the rows. `bend` is the second derivative of every row's loss, or (loss, coef, intercept)."""
    rows = design.rows
    share = 1 if whole else _sample_size(rows.n_columns, n_outputs) / rows.n_active()
    solve = (_by_columns if rows.n_columns <= NARROW else _by_rows)(design, alpha, bend, share)
    return lambda slopes: np.ascontiguousarray(solve(slopes.transpose(2, 0, 1).copy()).transpose(1, 2, 0))


def metric_at(design: Design, planes: np.ndarray, alpha: float, loss: int, whole: bool = False) -> Metric:
    """From a sample of the rows, or the `whole` of them, as they bend the loss at `planes`."""
    bend = 1.0 if loss == SQUARED else (loss, *design.hyperplanes(planes))
    metric = sampled_metric(design, alpha, bend, planes.shape[1], whole)

    def balanced(slopes: np.ndarray) -> np.ndarray:
        """Adding one plane to all outputs changes no softmax, so the least penalty has them sum to zero."""
        steps = metric(slopes)
        return steps - steps.mean(axis=2, keepdims=True)

    return balanced if loss == SOFTMAX else metric
