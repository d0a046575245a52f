"""Weighted column statistics, from one pass that does not copy X."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastperc.data.checks import refuse_values
from fastperc.data.rows import Partition, Rows
from fastperc.kernels.data.moments import ABOVE, BELOW, N_SUMS, column_moments, finish_moments
from fastperc.kernels.rows import Block, Csr
from fastperc.kernels.simd.memory import aligned_zeros

# A column whose standard deviation is under this share of its mean varies by rounding alone; by bytes of a number.
ROUNDING = {4: 2.0**-22, 8: 2.0**-48}


@dataclass
class Moments:
    """Of each column's non-zero entries: their weight, their mean, and their weighted squares around it."""

    table: np.ndarray  # (3, columns + 1); the last column holds the weight of all rows
    rounding: float = ROUNDING[8]
    extremes: np.ndarray | None = None  # (2, columns): the least and the greatest cells, if they are known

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

    def __add__(self, other: "Moments") -> "Moments":
        """Of the rows of both."""
        table, shift = self.table + other.table, other.table[1] - self.table[1]
        share = other.table[0] / np.maximum(table[0], 1e-300)
        table[1] = self.table[1] + shift * share
        table[2] += self.table[0] * share * shift * shift
        extremes = None
        if self.extremes is not None and other.extremes is not None:
            extremes = np.array(
                [np.minimum(self.extremes[0], other.extremes[0]), np.maximum(self.extremes[1], other.extremes[1])]
            )
        return Moments(table, max(self.rounding, other.rounding), extremes)

    def by_channel(self, n_channels: int) -> "Moments":
        """For rows of steps or pixels, with the columns of each channel as one. 0 channels change nothing."""
        if n_channels in (0, self.n_columns):
            return self
        assert self.extremes is not None
        counts, means, squares = self.table[:, :-1].reshape(3, -1, n_channels)
        count, (least, greatest) = counts.sum(axis=0), self.extremes.reshape(2, -1, n_channels)
        mean = (counts * means).sum(axis=0) / np.maximum(count, 1e-300)
        channels = count, mean, (squares + counts * (means - mean) ** 2).sum(axis=0)
        table = np.column_stack([channels, [max(self.total_weight * len(counts), count.max()), 0, 0]])
        return Moments(table, self.rounding, np.array([least.min(axis=0), greatest.max(axis=0)]))

    def with_columns(self, columns: list[int], theirs: "Moments") -> "Moments":
        """With other moments for these columns of the same rows."""
        assert self.extremes is not None
        table, extremes = self.table.copy(), self.extremes.copy()
        table[:, columns], extremes[:, columns] = theirs.table[:, :-1], theirs.extremes
        table[0, columns] = np.minimum(table[0, columns], self.total_weight)  # the sums were taken in another order
        return Moments(table, self.rounding, extremes)

    def mean_and_variance(self) -> tuple[np.ndarray, np.ndarray]:
        """Of whole columns, zeros included. A column that is constant but for rounding has a variance of 0."""
        shares = self.table[:, :-1] / self.table[0, -1]
        density, of_entries = shares[0], self.table[1, :-1]
        mean = density * of_entries
        variance = shares[2] + (1 - density) * mean * of_entries
        return mean, variance * (np.sqrt(variance) > self.rounding * abs(mean))

    def mean_and_scale(self, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
        """The factors standardise, except that the rare entries of a column of mostly zeros come out near 1.

        A constant column gets 0.
        """
        mean, variance = self.mean_and_variance()
        varies = variance > (1e-60 if dtype == np.float32 else 1e-300)
        return mean, varies * np.sqrt(self.density / np.where(varies, variance, 1))

    def unit_scale(self, dtype: np.dtype) -> np.ndarray:
        return self.mean_and_scale(dtype)[1]


@dataclass
class _Sums:
    """What `column_moments` found, in a form that `Rows.sum` can add."""

    table: np.ndarray

    def __iadd__(self, other: "_Sums") -> "_Sums":
        self.table[:BELOW] += other.table[:BELOW]
        extremes = self.table[BELOW : ABOVE + 1]
        np.maximum(extremes, other.table[BELOW : ABOVE + 1], out=extremes)
        return self


def _heaviest_row(partition: Partition) -> np.ndarray | None:
    row = int(partition.weight.argmax()) if partition.weight.size else 0
    if partition.weight.size and not partition.weight[row]:
        return None
    X: Any = partition.X
    if not partition.is_sparse:
        return np.array(X[row], np.float64)
    stored = slice(X.indptr[row], X.indptr[row + 1])
    return np.bincount(X.indices[stored], X.data[stored], partition.n_columns).astype(np.float64)


def _block_sums(block: Block, origin: np.ndarray) -> _Sums:
    # A CSR entry touches one column of the sums, which F order puts in one cache line.
    size = origin.size + 1
    sums = aligned_zeros((size, N_SUMS), np.float64).T if type(block.X) is Csr else np.zeros((N_SUMS, size))
    if not column_moments(block.X, block.weight, origin, sums):
        refuse_values(block.X)
    return _Sums(sums)


def measure(rows: Rows) -> Moments:
    """In one pass, with their extremes. Raises where X holds NaN or infinity, in a row of weight zero too."""
    # Sums are taken from a point among the rows, so that offsets cost no precision.
    origin = next(row for row in rows.each(_heaviest_row) if row is not None)
    sums = rows.sum(_block_sums, origin, result_size=N_SUMS * origin.size).table
    table = np.zeros((3, origin.size + 1))
    finish_moments(origin, sums, table)
    return Moments(table, ROUNDING[rows.dtype.itemsize], sums[BELOW : ABOVE + 1, :-1])
