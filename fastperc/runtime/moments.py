"""Weighted column statistics, from one pass that does not copy X."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastperc.kernels.moments import column_moments, merge_moments
from fastperc.kernels.rows import Block, Csr
from fastperc.kernels.simd.memory import aligned_zeros
from fastperc.runtime.checks import refuse_values
from fastperc.runtime.rows import Partition, Rows


@dataclass
class Moments:
    """Of each column's non-zero entries: their weight, their mean, and their weighted squares around it."""

    table: np.ndarray  # (3, columns + 1); the last column holds the weight of all rows

    @property
    def n_columns(self) -> int:
        return self.table.shape[1] - 1

    @property
    def total_weight(self) -> float:
        return self.table[0, -1]

    @property
    def density(self) -> np.ndarray:
        """The share of each column that is not zero."""
        return self.table[0, :-1] / self.total_weight

    def mean_and_variance(self) -> tuple[np.ndarray, np.ndarray]:
        """Of whole columns, zeros included."""
        (_, mean, squares), density = self.table[:, :-1], self.density
        return density * mean, squares / self.total_weight + density * (1 - density) * mean * mean

    def unit_scale(self, dtype: np.dtype) -> np.ndarray:
        """Factors that standardise, except that the rare entries of a column of mostly zeros come out near 1.

        A constant column gets 0.
        """
        _, variance = self.mean_and_variance()
        varies = variance > (1e-60 if dtype == np.float32 else 1e-300)
        return varies * np.sqrt(self.density / np.where(varies, variance, 1))


def _first_row(partition: Partition) -> np.ndarray | None:
    row = int(np.argmax(partition.weight > 0)) if partition.weight.size else 0
    if partition.weight.size and not partition.weight[row]:
        return None
    X: Any = partition.X
    if not partition.is_sparse:
        return np.array(X[row], np.float64)
    stored = slice(X.indptr[row], X.indptr[row + 1])
    return np.bincount(X.indices[stored], X.data[stored], partition.n_columns).astype(np.float64)


def _block_sums(block: Block, origin: np.ndarray) -> np.ndarray:
    # A CSR entry touches one column of the sums, which F order puts in one cache line.
    size = origin.size + 1
    sums = aligned_zeros((size, 4), np.float64).T if type(block.X) is Csr else np.zeros((4, size))
    if not column_moments(block.X, block.weight, origin, sums):
        refuse_values(block.X)
    return sums


def measure(rows: Rows, earlier: Moments | None = None) -> Moments:
    """The moments of `rows`, together with those of `earlier` rows. Raises where X holds NaN or infinity."""
    # Sums are taken from a point among the rows, so that offsets cost no precision. For one row, any point will do.
    if earlier and rows.n_rows == 1:
        origin = earlier.table[1, :-1].copy()
    else:
        origin = next(row for row in rows.each(_first_row) if row is not None)
    table = earlier.table.copy() if earlier else np.zeros((3, origin.size + 1))
    merge_moments(origin, rows.sum(_block_sums, origin, result_size=4 * origin.size), table)
    return Moments(table)
