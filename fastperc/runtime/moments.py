"""Weighted column statistics, from one pass that does not copy X."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastperc.kernels.moments import column_moments
from fastperc.kernels.rows import Block, Csr
from fastperc.runtime.inputs import refuse_values
from fastperc.runtime.rows import Partition, Rows


@dataclass(frozen=True)
class Moments:
    """Sums over each column's non-zero entries. They are taken from a real row, so that offsets cost no precision."""

    origin: np.ndarray  # (columns,)
    sums: np.ndarray  # (3, columns + 1), as `column_moments` fills it

    @property
    def total_weight(self) -> float:
        return self.sums[0, -1]

    @property
    def density(self) -> np.ndarray:
        """The share of each column that is not zero."""
        return self.sums[0, :-1] / self.total_weight

    def mean_and_variance(self) -> tuple[np.ndarray, np.ndarray]:
        count, linear, square = self.sums[:, :-1]
        count = np.where(count > 0, count, 1)
        offset = linear / count
        mean, variance = self.origin + offset, np.maximum(square / count - offset**2, 0)
        density = self.density
        return density * mean, density * (variance + (1 - density) * mean**2)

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


def first_row(rows: Rows) -> np.ndarray:
    """The first row of positive weight, in float64."""
    return next(row for row in rows.each(_first_row) if row is not None)


def block_sums(block: Block, origin: np.ndarray) -> np.ndarray:
    # A CSR entry touches one column of the sums, which F order puts in one cache line.
    sums = np.zeros((3, origin.size + 1), order="F" if type(block.X) is Csr else "C")
    if not column_moments(block.X, block.weight, origin, sums):
        refuse_values(block.X)
    return sums


def measure(rows: Rows, earlier: Moments | None = None) -> Moments:
    """The moments of `rows`, together with those of `earlier` rows. Raises where X holds NaN or infinity."""
    origin = earlier.origin if earlier else first_row(rows)
    sums = rows.sum(block_sums, origin, result_size=3 * origin.size)
    return Moments(origin, np.add(sums, earlier.sums, order="C") if earlier else np.ascontiguousarray(sums))
