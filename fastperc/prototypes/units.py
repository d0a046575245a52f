"""A set of prototypes as the kernels hold them, and what can be asked of it about rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastperc.kernels.prototypes import Codebook, assign
from fastperc.kernels.rows import Block
from fastperc.kernels.simd.memory import aligned_zeros, padded, row_stride
from fastperc.runtime.checks import refuse_values
from fastperc.runtime.rows import Partition

NEAREST = np.dtype([("unit", np.intp), ("square", np.float64)])
PIECE_ENTRIES = 1 << 19  # the most distances that are held at once


class Units:
    """`prototypes` (units, columns) in the units of X, held around their mean so that offsets cost no precision.

    Distances are measured after multiplying the columns by `scale`.
    """

    def __init__(self, prototypes: np.ndarray, dtype: Any, scale: np.ndarray | float = 1.0) -> None:
        self.n_units, self.n_columns = prototypes.shape
        self.centre = prototypes.mean(axis=0).astype(dtype)
        self.scale = np.full(self.n_columns, scale, dtype)
        # The nearest-unit kernel takes four vectors at a time; whole ones are faster than masked ones.
        self.columns = aligned_zeros(
            (self.n_columns, row_stride(4 * padded(-(-self.n_units // 4), dtype), dtype)), dtype
        )
        self.place(slice(self.n_units), prototypes)
        self.effort = 1 + self.n_units / 4

    def place(self, units: Any, points: np.ndarray) -> None:
        self.columns[:, units] = ((points - self.centre) * self.scale).T

    def prototypes(self) -> np.ndarray:
        held = self.columns[:, : self.n_units].T.astype(np.float64, order="C")
        return held / np.where(self.scale > 0, self.scale, 1) + self.centre

    def codebook(self) -> Codebook:
        """With scratch of its own, for one thread."""
        scratch = np.empty(self.n_columns, self.columns.dtype), np.empty(self.n_units, self.columns.dtype)
        return Codebook(self.columns, self.centre, self.scale, *scratch)

    def _assign(self, X: np.ndarray, n_distances: int) -> tuple[np.ndarray, np.ndarray]:
        if X.shape[1] != self.n_columns:
            raise ValueError(f"prototypes_ has {self.n_columns} columns, but X has {X.shape[1]} features.")
        nearest, squares = np.empty(len(X), NEAREST), np.empty((len(X), n_distances))
        assign(X, self.codebook(), nearest["unit"], nearest["square"], squares)
        if not np.isfinite(nearest["square"]).all():
            refuse_values(X)
        return nearest, squares

    def nearest(self, block: Block) -> np.ndarray:
        """Each row's nearest `unit`, and the `square` of its distance."""
        return self._assign(block.X, 0)[0]

    def squares(self, block: Block) -> np.ndarray:
        """(rows, units) squared distances."""
        return self._assign(block.X, self.n_units)[1]

    def nearest_to(self, rows: Partition) -> np.ndarray:
        return rows.stack(self.nearest, effort=self.effort)

    def pieces(self, block: Block) -> Iterator[Block]:
        """The block in pieces whose `squares` are small."""
        size = 1 + PIECE_ENTRIES // self.n_units
        for first in range(0, len(block.X), size):
            yield Block(*(part[first : first + size] for part in block))
