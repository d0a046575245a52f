"""How many rows carry the gradient. With a rare class or a long-tailed target they are few."""

import numpy as np

from fastperc.data.rows import BLOCK_ENTRIES, Partition
from fastperc.kernels.simd.memory import padded
from fastperc.network.model import Model
from fastperc.network.training.task import Task

LEARNABLE = 20  # influential rows; an output with fewer is not worth slowing down for


def _power_sums(partition: Partition, model: Model, biases: np.ndarray, mean_weight: float) -> np.ndarray:
    """(2, outputs): the second and fourth powers of the rows' derivatives, where the outputs are `biases`."""
    dtype = model.layout.dtype
    sums, size = np.zeros((2, biases.size)), 1 + BLOCK_ENTRIES // 16 // biases.size
    for start in range(0, partition.n_rows, size):
        y, weight = partition.y[start : start + size], partition.weight[start : start + size]
        outputs, targets = np.zeros((2, biases.size, padded(len(y), dtype)), dtype)
        outputs += biases[:, None]
        targets[: y[0].size, : len(y)] = y.T
        shares = np.zeros(outputs.shape[1], dtype)
        shares[: len(y)] = weight / mean_weight if weight.size else 1
        model.loss.kernel(outputs, targets, shares, len(y), model.trainable.settings, np.zeros(biases.size))
        squares = np.square(outputs[:, : len(y)], dtype=float)
        sums += squares.sum(axis=1), np.einsum("ij,ij->i", squares, squares)
    return sums


def influential_shares(task: Task) -> tuple[float, float]:
    """The effective share of the rows, by Kish's formula: for all outputs together, and for the one with fewest."""
    rows = task.sides[0]
    if task.model.layout.per_step:  # a batch has thousands of steps
        return 1.0, 1.0
    squares, fourths = np.sum(rows.each(_power_sums, task.model, task.biases, rows.mean_weight()), axis=0)
    if not (fourths > 0).any() or not np.isfinite(fourths).all():
        return 1.0, 1.0
    overall, each = squares.sum() ** 2 / fourths.sum(), squares[fourths > 0] ** 2 / fourths[fourths > 0]
    return float(overall / rows.n_active()), float(max(each.min(), LEARNABLE) / rows.n_active())
