"""A set of prototypes as the kernels hold them, and what can be asked of it about rows."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastperc.data.checks import refuse_values
from fastperc.data.rows import Partition, new_results
from fastperc.kernels.prototypes.distances import Codebook, assign, respond, scratch_size
from fastperc.kernels.prototypes.learning import add_by_unit
from fastperc.kernels.prototypes.screening import assign_screened, screen_size
from fastperc.kernels.rows import Block
from fastperc.kernels.simd.memory import aligned_zeros, padded, row_stride

NEAREST = np.dtype([("unit", np.intp), ("square", np.float64)])
PIECE_ENTRIES = 1 << 19  # the most distances that are held at once
MANY_ROWS = 48  # that pay for setting up a matrix product
MUCH_WORK = 1 << 19  # that pays for compiling it; a row costs the entries of the units and about 256 more
_UNWANTED = np.empty(0)


def effort_of(n_units: int) -> float:
    """The work of finding the nearest unit, for each entry of X."""
    return 1 + n_units / 64


class Units:
    """`prototypes` (units, columns) in the units of X, held so that neither offsets nor units cost precision.

    Distances are measured after multiplying the columns by `scale`, or else in the units of X.
    """

    def __init__(self, prototypes: np.ndarray, dtype: Any, scale: np.ndarray | None = None) -> None:
        self.n_units, self.n_columns = prototypes.shape
        self.dtype, self.effort = dtype, effort_of(self.n_units)
        # A column is centred only if its units lie within a factor of two, where subtracting rounds nothing.
        low, high = prototypes.min(axis=0), prototypes.max(axis=0)
        self.centre = ((low + high) / 2 * (3 * (high - low) <= abs(low + high))).astype(dtype)
        self.step = 1.0  # the distance that kernels call 1: a power of two, by which no square leaves the dtype's range
        if scale is None:
            self.step = math.ldexp(1, math.frexp((high - low).max() or abs(high).max())[1])
        self.scale = np.full(self.n_columns, 1 / self.step if scale is None else scale, dtype)
        # One row sweeps four vectors at a time; whole ones are faster than masked ones.
        columns = aligned_zeros((self.n_columns, row_stride(4 * padded(-(-self.n_units // 4), dtype), dtype)), dtype)
        columns[0, self.n_units :] = np.inf
        self.columns = columns[:, : self.n_units]
        self.book = Codebook(columns, self.centre, self.scale, self.n_units)
        self.packed, self._scratch_size = tuple(self.book), scratch_size(self.book)
        self.place(slice(None), prototypes)

    def place(self, units: Any, points: np.ndarray) -> None:
        self.columns[:, units] = ((points - self.centre) * self.scale).T

    def prototypes(self) -> np.ndarray:
        return self.columns.T.astype(np.float64, order="C") / np.where(self.scale > 0, self.scale, 1) + self.centre

    def scratch(self) -> np.ndarray:
        return np.empty(self._scratch_size, self.dtype)

    def winners(self, block: Block, least: np.ndarray = _UNWANTED) -> np.ndarray:
        """Each row's nearest unit. `least` gets the squares of their distances, in steps."""
        X, winners = block.X, np.empty(len(block.X), np.intp)
        if len(X) < MANY_ROWS or len(X) * (self.columns.size + 256) < MUCH_WORK:
            finite = assign(X, self.packed, self.scratch(), winners, least)
        else:
            finite = assign_screened(X, self.packed, np.empty(screen_size(self.book), self.dtype), winners, least)
        if not finite:
            refuse_values(X)
        return winners

    def nearest(self, block: Block) -> np.ndarray:
        """Each row's nearest `unit`, and the `square` of its distance in steps."""
        nearest, least = np.empty(len(block.X), NEAREST), np.empty(len(block.X))
        nearest["unit"], nearest["square"] = self.winners(block, least), least
        return nearest

    def _respond(self, block: Block, step: float) -> np.ndarray:
        X, responses = block.X, new_results(block, self.n_units, self.dtype)
        if not respond(X, self.packed, self.scratch(), step, responses):
            refuse_values(X)
        return responses

    def distances(self, block: Block) -> np.ndarray:
        """(rows, units)"""
        return self._respond(block, self.step)

    def bumps(self, block: Block) -> np.ndarray:
        """`exp(-distances**2 / 2)`, for units that were given a scale."""
        return self._respond(block, 0.0)

    def _block_sums(self, block: Block) -> np.ndarray:
        sums = np.zeros((self.n_units, self.n_columns + 1))
        add_by_unit(block.X, block.weight, self.winners(block), self.centre, sums)
        return sums

    def sums_won(self, rows: Partition) -> np.ndarray:
        """(units, columns + 1): the weighted sum of the rows that each unit wins, around `centre`, and their weight."""
        return rows.sum(self._block_sums, effort=1 + self.effort, result_size=self.columns.size)

    def place_at_means(self, units: Any, sums: np.ndarray) -> None:
        """For rows of `sums_won`, or blends of them."""
        self.place(units, sums[:, :-1] / sums[:, -1:] + self.centre)

    def nearest_to(self, rows: Partition) -> np.ndarray:
        return rows.stack(self.nearest, effort=self.effort)

    def pieces(self, block: Block) -> Iterator[Block]:
        """The block in pieces whose `distances` are small."""
        size = 1 + PIECE_ENTRIES // self.n_units
        for first in range(0, len(block.X), size):
            yield Block(*(part[first : first + size] for part in block))
