"""Cheap stand-ins for the inverse Hessian of a loss, which the descent starts each step from.

Each output gets a matrix of its own, from the rows that bend its loss most. That undoes the correlation of columns,
and the descent's memory supplies how the outputs interact.
"""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import numpy as np

from fastperc.kernels.losses import SOFTMAX, SQUARED, SQUARED_HINGE
from fastperc.linear.base import block_probabilities, block_scores
from fastperc.linear.design import Design, inverse_root, rows_of_design
from fastperc.linear.normal_equations import gram_of
from fastperc.runtime.checks import check_features
from fastperc.runtime.rows import Partition
from fastperc.runtime.threads import add

Metric = Callable[[np.ndarray], np.ndarray]  # from slopes (count, columns + 1, outputs) to steps of that shape

NARROW = 200  # up to this many columns an output gets a full matrix, and beyond it a few rows beside a diagonal
FEW_ROWS = 128
MOST_ENTRIES = 1 << 24


def _squares(design: Design, alpha: float) -> np.ndarray:
    # With more columns than rows, the penalty alone chooses among exact fits. If it is too slight to be felt, steps
    # must treat all columns alike: they then stay among the rows' combinations, where its choice lies.
    columns = design.squares[:-1]
    if 0 < alpha < 1e-5 * columns.max() and design.rows.n_active() <= np.count_nonzero(columns):
        return np.append(np.full(columns.size, columns.mean()), design.total_weight)
    return design.squares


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
    return max(3, 0.7 * passes) if n_outputs == 1 else max(5, 1.3 * passes)  # alone, a metric is nearly the Hessian


def _bent(partition: Partition, bend: Any) -> Iterator[Partition]:
    """For each output, the rows weighted by the second derivative of their loss. See `sampled_metric` for `bend`."""
    if np.isscalar(bend):
        yield partition.with_targets(partition.y, partition.weights() * bend)
        return
    loss, coef, intercept = bend
    if (stride := partition.n_rows * len(coef) // MOST_ENTRIES + 1) > 1:  # which bounds the memory for the scores
        picks = np.flatnonzero(partition.weights())[::stride]
        weight = partition.weights()[picks] * stride
        partition = (
            Partition(check_features(partition.take(picks)), partition.y[picks], weight) if picks.size else partition
        )
    if loss == SQUARED_HINGE:
        bends = partition.stack(block_scores, coef, intercept) * (2 * partition.y[:, None] - 1) < 1
    else:
        chances = partition.stack(block_probabilities, coef, intercept)[:, -len(coef) :]
        bends = chances * (1 - chances)
    weights = partition.weights()
    for column in bends.T:
        yield partition.with_targets(partition.y, column * weights)


def _grams(partition: Partition, bend: Any, design: Design, share: float) -> tuple[np.ndarray, np.ndarray]:
    """For each output, the Gram matrix of a sample that stands for all rows, and a bend for what it may have missed.

    Rows are drawn by their bend times their squared length, so that those with a rare column are among them.
    """
    count, grams, doubts = max(int(np.ceil(partition.n_active() * share)), 1), [], []
    standardising = design.total_weight * inverse_root(design.squares[:-1]) ** 2
    lengths = None
    for rows in _bent(partition, bend):
        doubt = 0.0
        if share < 1 and rows.weight.any():
            lengths = 1 + design.on(rows).lengths(standardising)[0] if lengths is None else lengths
            running = np.cumsum(rows.weight * lengths)
            stride, doubt = running[-1] / count, rows.weight.sum() / count / 10
            picks = running.searchsorted((np.arange(count) + 0.5) * stride)
            picks = picks[np.append(True, picks[1:] > picks[:-1])]
            rows = rows.subset(picks, np.maximum(rows.weight[picks], stride / lengths[picks]))
        grams.append(gram_of(rows, design.centre))
        doubts.append(doubt)
    return np.array(grams), np.array(doubts)


def _heaviest_rows(partition: Partition, bend: Any, columns: tuple, share: float) -> tuple[np.ndarray, np.ndarray]:
    """For each output, the rows of Z that bend most, times the root of that; and the total bend of the others."""
    count, samples, others = max(int(np.ceil(partition.n_active() * share)), 1), [], []
    for rows in _bent(partition, bend):
        picks = np.argpartition(rows.weight, max(rows.n_rows - count, 0))[-count:]
        samples.append(rows_of_design(rows, picks, *columns) * np.sqrt(rows.weight[picks, None]))
        others.append(max(rows.weight.sum() - rows.weight[picks].sum(), 0))
    return np.array(samples), np.array(others)


def _diagonals(design: Design, alpha: float, bends: np.ndarray, least: float) -> np.ndarray:
    """(outputs, columns + 1): the curvature of uncorrelated rows of these total `bends`, and of the penalty.

    `least` is a bend for every row, which keeps collinear columns solvable.
    """
    diagonals = np.outer(bends / design.total_weight + least, _squares(design, alpha)) + _penalty(design, alpha)
    return np.where(diagonals > 0, diagonals, 1)


def _by_columns(design: Design, alpha: float, bend: Any, share: float) -> Metric:
    grams, doubts = reduce(add, design.rows.each(_grams, bend, design.on(None), share))
    matrices = np.array([design.products(gram) for gram in grams])
    diagonals = np.einsum("kii->ki", matrices)
    diagonals += _diagonals(design, alpha, doubts, 1e-12)
    root = diagonals**-0.5
    unit = root[:, :, None] * root[:, None]
    inverses = np.linalg.inv(matrices * unit) * unit
    return lambda slopes: slopes @ inverses


def _by_rows(design: Design, alpha: float, bend: Any, share: float) -> Metric:
    """By Woodbury's identity."""
    samples, others = zip(*design.rows.each(_heaviest_rows, bend, (design.mean, design.scale), share), strict=True)
    Z, diagonals = np.concatenate(samples, axis=1), _diagonals(design, alpha, np.sum(others, axis=0), 1e-8)
    diagonals[:, -1] += 1e-3 * np.sum(Z[:, :, -1] ** 2, axis=1)  # the intercept has no penalty to keep it regular
    root = diagonals[:, None] ** -0.5
    Z *= root
    inverses = np.linalg.inv(Z @ Z.mT + np.eye(Z.shape[1]))

    def solve(slopes: np.ndarray) -> np.ndarray:
        slopes = slopes * root
        return (slopes - slopes @ Z.mT @ inverses @ Z) * root

    return solve


def sampled_metric(design: Design, alpha: float, bend: Any, n_outputs: int = 0) -> Metric:
    """From a sample of the rows. `bend` is the second derivative of every row's loss, or (loss, coef, intercept)."""
    rows = design.rows
    share = _sample_size(rows.n_columns, n_outputs) / rows.n_active()
    solve = (_by_columns if rows.n_columns <= NARROW else _by_rows)(design, alpha, bend, share)
    return lambda slopes: np.ascontiguousarray(solve(slopes.transpose(2, 0, 1).copy()).transpose(1, 2, 0))


def metric_at(design: Design, planes: np.ndarray, alpha: float, loss: int) -> Metric:
    """From a sample of the rows, as they bend the loss at `planes`."""
    metric = sampled_metric(
        design, alpha, 1.0 if loss == SQUARED else (loss, *design.hyperplanes(planes)), planes.shape[1]
    )

    def balanced(slopes: np.ndarray) -> np.ndarray:
        """Adding one plane to all outputs changes no softmax, so the least penalty has them sum to zero."""
        steps = metric(slopes)
        return steps - steps.mean(axis=2, keepdims=True)

    return balanced if loss == SOFTMAX else metric
