"""The products of all pairs of columns."""

import numpy as np

from fastperc.data.checks import refuse_values
from fastperc.data.rows import Rows
from fastperc.kernels.linear.sums import add_gram
from fastperc.kernels.rows import Block
from fastperc.kernels.simd.memory import aligned_zeros, row_stride


def targets_of(y: np.ndarray, n_outputs: int) -> np.ndarray:
    """(rows, outputs): numbers as they are, and labels as +1 for an output's class and -1 for the others."""
    if y.ndim == 2:
        return y
    if n_outputs == 1:
        return 2.0 * y[:, None] - 1
    targets = np.full((y.size, n_outputs), -1.0)
    targets[np.arange(y.size), y] = 1
    return targets


def block_gram(block: Block, centre: np.ndarray, n_outputs: int, dtype: type = np.float64) -> np.ndarray:
    """The upper triangle of the weighted Gram matrix of `[X - centre, 1, targets]`. In float32 it may overflow."""
    extra = np.empty((block.X.shape[0], 1 + n_outputs))
    extra[:, 0] = 1
    if n_outputs:
        extra[:, 1:] = targets_of(block.y, n_outputs)
    size = block.X.shape[1] + 1 + n_outputs
    stride = row_stride(size, dtype)
    gram, tile = (aligned_zeros((n_rows, stride), dtype) for n_rows in (size, 64 if size < 200 else 128))
    add_gram(block.X, centre, block.weight, extra, tile, gram)
    if dtype is np.float64 and not np.isfinite(gram.diagonal()).all():
        refuse_values(block.X)
    return gram[:, :size]


def gram_of(
    rows: Rows, centre: np.ndarray, n_outputs: int = 0, share: float = 1, dtype: type = np.float64
) -> np.ndarray:
    size = rows.n_columns + 1 + n_outputs
    effort = share * (0.5 + size / 40)
    return rows.sum(block_gram, centre, n_outputs, dtype, effort=effort, result_size=8 * size * size)


def centred_gram(gram: np.ndarray, one: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's sum and mean, and the centred products of those before the constant one, from `block_gram`."""
    sums = np.concatenate([gram[:one, one], gram[one, one:]])
    means = sums / gram[one, one]
    return sums, means, gram[:one] - np.outer(means[:one], sums)
