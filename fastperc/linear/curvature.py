"""Cheap stand-ins for the inverse Hessian of a loss, which the descent starts each step from.

Each output gets a matrix of its own, from the rows that bend its loss most. That undoes the correlation of columns,
and the descent's memory supplies how the outputs interact.
"""

from collections.abc import Callable

import numpy as np

from fastperc.kernels.losses import BERNOULLI, SOFTMAX, SQUARED
from fastperc.linear.base import block_probabilities, block_scores
from fastperc.linear.design import Design, inverse_root, rows_of_design
from fastperc.runtime.checks import check_features
from fastperc.runtime.rows import Partition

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


def _sample_size(n_columns: int) -> int:
    return 400 + 12 * n_columns if n_columns <= NARROW else FEW_ROWS


def passes_per_metric(design: Design, n_outputs: int) -> float:
    """About how many passes over the rows cost as much as `sampled_metric`; infinity where that is of no use."""
    rows, size = design.rows, design.squares.size
    n_rows, n_sampled = rows.n_active(), _sample_size(rows.n_columns)
    if n_outputs * size * n_sampled > MOST_ENTRIES or (rows.is_sparse and rows.n_columns > NARROW):
        return np.inf
    n_sampled = min(n_sampled, n_rows)
    metric = n_outputs * (n_sampled * size * (min(size, n_sampled) + 80) + 200 * n_rows)
    return max(5, 1.3 * metric / (3e6 + n_rows * (size + 16) * (2 * n_outputs + 6)))


def _bends(partition: Partition, loss: int, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
    """(rows, outputs): the second derivative of each row's loss."""
    if loss in (SOFTMAX, BERNOULLI):
        chances = partition.stack(block_probabilities, coef, intercept)[:, -len(coef) :]
        return chances * (1 - chances)
    if loss == SQUARED:
        return np.ones((partition.n_rows, 1))
    return 1.0 * (partition.stack(block_scores, coef, intercept) * (2 * partition.y[:, None] - 1) < 1)


def _thinned(weight: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """At most `count` rows, drawn evenly by weight, and new weights that let them stand for all."""
    if np.count_nonzero(weight) <= count:
        picks = np.flatnonzero(weight)
        return picks, weight[picks]
    running = weight.cumsum()
    stride = running[-1] / count
    picks = running.searchsorted((np.arange(count) + 0.5) * stride)
    picks = picks[np.diff(picks, prepend=-1) > 0]
    return picks, np.maximum(weight[picks], stride)


def _heaviest(weight: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    picks = np.argpartition(weight, max(weight.size - count, 0))[-count:]
    return picks, weight[picks]


def _sample(
    partition: Partition, planes: tuple, columns: tuple, loss: int, share: float
) -> list[tuple[np.ndarray, float]]:
    """For each output, rows of Z times the root of their bend, and the total bend of the rows that they leave out."""
    n_rows, narrow = partition.n_active(), partition.n_columns <= NARROW
    count = int(np.ceil(n_rows * share))
    if (stride := n_rows * len(planes[0]) // MOST_ENTRIES + 1) > 1:  # which bounds the memory for the bends
        picks = np.flatnonzero(partition.weights())[::stride]
        partition = Partition(
            check_features(partition.take(picks)), partition.y[picks], partition.weights()[picks] * stride
        )
    samples, weights = [], partition.weights()
    for bends in _bends(partition, loss, *planes).T:
        weight = bends * weights
        picks, taken = (_thinned if narrow else _heaviest)(weight, max(count, 1))
        Z = rows_of_design(partition, picks, *columns)
        Z *= np.sqrt(taken)[:, None]
        is_whole = picks.size >= np.count_nonzero(weight)
        samples.append((Z, 0.0 if is_whole else weight.sum() / count / 10 if narrow else weight.sum() - taken.sum()))
    return samples


def sampled_metric(design: Design, planes: np.ndarray, alpha: float, loss: int) -> Metric:
    """From a sample of the rows, as they bend the loss at `planes`."""
    rows, variance = design.rows, _squares(design, alpha) / design.total_weight
    share = _sample_size(rows.n_columns) / rows.n_active()
    found = rows.each(_sample, design.hyperplanes(planes), (design.mean, design.scale), loss, share)
    samples = [np.concatenate([Z for Z, _ in parts]) for parts in zip(*found, strict=True)]
    rest = np.sum([[bend for _, bend in part] for part in found], axis=0)
    # What the sample leaves out counts as uncorrelated. The least of it keeps collinear columns solvable.
    least = (1e-12 if rows.n_columns <= NARROW else 1e-8) * design.total_weight
    diagonals = np.outer(np.maximum(rest, 0) + least, variance) + _penalty(design, alpha)
    diagonals[diagonals == 0] = 1
    solve = (_by_columns if rows.n_columns <= NARROW else _by_rows)(samples, diagonals)

    def metric(slopes: np.ndarray) -> np.ndarray:
        steps = solve(np.ascontiguousarray(slopes.transpose(2, 0, 1))).transpose(1, 2, 0)
        # Adding one plane to all outputs changes no softmax, so the least penalty has them sum to zero.
        return np.ascontiguousarray(steps - steps.mean(axis=2, keepdims=True) if loss == SOFTMAX else steps)

    return metric


def _by_columns(samples: list[np.ndarray], diagonals: np.ndarray) -> Metric:
    matrices = np.array([Z.T @ Z + np.diag(diagonal) for Z, diagonal in zip(samples, diagonals, strict=True)])
    root = np.einsum("kii->ki", matrices) ** -0.5
    unit = root[:, :, None] * root[:, None]
    inverses = np.linalg.inv(matrices * unit) * unit
    return lambda slopes: slopes @ inverses


def _by_rows(samples: list[np.ndarray], diagonals: np.ndarray) -> Metric:
    """By Woodbury's identity."""
    diagonals[:, -1] += [1e-3 * Z[:, -1] @ Z[:, -1] for Z in samples]
    root = diagonals[:, None] ** -0.5
    Z = np.array(samples)
    Z *= root
    inverses = np.linalg.inv(Z @ Z.mT + np.eye(Z.shape[1]))

    def solve(slopes: np.ndarray) -> np.ndarray:
        slopes = slopes * root
        return (slopes - slopes @ Z.mT @ inverses @ Z) * root

    return solve
