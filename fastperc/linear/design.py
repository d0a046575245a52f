"""X as the solvers see it: `Z = [(X - mean) * scale, 1]`, never formed, and known by its products.

Planes are (columns + 1, outputs) arrays, or vectors for one output, with the intercept last.
"""

from dataclasses import dataclass, replace
from typing import Any, Generic

import numpy as np

from fastperc.data.moments import Moments
from fastperc.data.rows import Partition, SomeRows
from fastperc.kernels.conclusions import new_tile
from fastperc.kernels.linear.margin import row_lengths
from fastperc.kernels.linear.quasi_newton import inner
from fastperc.kernels.linear.sums import add_loss, add_rows
from fastperc.kernels.panel import TILE_ROWS, panel_size
from fastperc.kernels.rows import Block, Csr
from fastperc.kernels.simd.memory import aligned_zeros, padded, row_stride
from fastperc.linear.base import UNCENTRED, block_scores, kernel_weights

NO_LABELS = np.empty(0, np.int32)


def inverse_root(squares: np.ndarray) -> np.ndarray:
    """`1 / sqrt(squares)`, and 0 for 0."""
    return (squares > 0) / np.sqrt(np.where(squares > 0, squares, 1))


def _block_lengths(block: Block, centre: np.ndarray, metric: np.ndarray) -> np.ndarray:
    lengths = np.empty(block.X.shape[0])
    row_lengths(block.X, centre, metric, lengths)
    return lengths


def _block_pull(block: Block, centre: np.ndarray) -> np.ndarray:
    sums = np.zeros(block.X.shape[1] + 1)
    add_rows(block.X, centre, block.y, sums)
    return sums


def _block_loss(
    block: Block, centre: np.ndarray, coef: np.ndarray, intercept: np.ndarray, loss: int, labelled: bool
) -> Any:
    n_columns, n_outputs, room = block.X.shape[1], len(coef), None
    if n_outputs == 1:
        gradient = sums = np.zeros(n_columns + 1)
    elif type(block.X) is Csr:
        gradient = sums = aligned_zeros((n_columns + 1, padded(n_outputs, np.float64)), np.float64)
    else:
        sums = aligned_zeros((n_outputs, row_stride(n_columns + 1, np.float64)), np.float64)
        gradient, room = sums.T[: n_columns + 1], np.empty(panel_size(n_columns, n_outputs, n_outputs))
    rows = block.X, block.y if labelled else NO_LABELS, block.weight, centre
    tile = new_tile(n_outputs)
    tile.fill(0)  # its padding reaches that of the gradient, which is added up with the rest
    scratch = tile, room, (np.zeros((n_outputs + 1, TILE_ROWS + 8)), np.zeros(n_outputs))
    return add_loss(*rows, kernel_weights(coef), intercept, loss, *scratch, sums), gradient


@dataclass(frozen=True)
class Design(Generic[SomeRows]):
    """Kernels centre only the entries that are stored. So they subtract `centre`, which is the mean in the columns
    that store all, and the intercept takes care of `shift`, the rest of it. CSR then takes the steps of dense data."""

    rows: SomeRows
    mean: np.ndarray
    scale: np.ndarray  # 0 for a constant column
    centre: np.ndarray  # empty for zeros
    shift: np.ndarray  # empty for zeros
    squares: np.ndarray  # (columns + 1,) the weighted sum of squares of each column of Z
    bulk_squares: np.ndarray  # the same without the gaps before outliers

    @classmethod
    def of(
        cls, rows: SomeRows, moments: Moments, scale: np.ndarray | float = 1.0, shrunk: Moments | None = None
    ) -> "Design[SomeRows]":
        """With `shrunk` moments the columns are centred on their bulk, whose digits a far mean would round away."""
        mean, variance = moments.mean_and_variance()
        scale = scale * (variance > 0)
        squares = bulk_squares = moments.total_weight * np.append(variance * scale**2, 1)
        if shrunk and shrunk is not moments:
            mean, variance = shrunk.mean_and_variance()
            bulk_squares = moments.total_weight * np.append(variance * scale**2, 1)
        centre, shift = mean, UNCENTRED
        if rows.is_sparse:
            full = moments.density == 1
            centre, shift = (mean * full, mean * ~full) if full.any() else (UNCENTRED, mean)
        return cls(rows, mean, scale, centre, shift, squares, bulk_squares)

    @property
    def total_weight(self) -> float:
        return self.squares[-1]

    @property
    def mean_length(self) -> float:
        """The mean squared length of a row of Z, without its 1 and the gaps before outliers."""
        return self.bulk_squares[:-1].sum() / self.total_weight

    @property
    def inflation(self) -> float:
        """The most times by which outliers widen a column."""
        if self.bulk_squares is self.squares:
            return 1.0
        return (np.sqrt(self.squares) * inverse_root(self.bulk_squares)).max()

    def on(self, rows: Any) -> "Design":
        """The same columns of other rows. `squares` stays that of these."""
        return replace(self, rows=rows)

    def _unscaled(self, planes: np.ndarray, offset: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        planes = planes.reshape(len(planes), -1)
        weights = planes[:-1] * self.scale[:, None]
        if weights.shape[1] == 1 or not offset.size:
            return weights.T, planes[-1] - inner(offset, weights.ravel())
        return weights.T, planes[-1] - np.einsum("j,jk", offset, weights)

    def hyperplanes(self, planes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`coef_` and `intercept_` for X as it was given."""
        return self._unscaled(planes, self.mean)

    def around_centre(self, planes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same for `X - centre`."""
        return self._unscaled(planes, self.shift)

    def _rescaled(self, sums: np.ndarray) -> np.ndarray:
        """From sums of the rows of `[X - centre, 1]` to those of Z, in place."""
        columns = sums[:-1].T
        if self.shift.size:
            columns -= np.multiply.outer(self.shift, sums[-1]).T
        columns *= self.scale
        return sums

    def products(self, gram: np.ndarray) -> np.ndarray:
        """The whole Gram matrix of Z, from the upper triangle of that of `[X - centre, 1]`."""
        whole = np.where(np.tri(len(gram), dtype=bool), gram.T, gram)
        return self._rescaled(self._rescaled(whole).T)

    def loss_and_gradient(self, planes: np.ndarray, loss: int, labelled: bool = True) -> tuple[float, np.ndarray]:
        """Both summed over the weighted rows, in one pass. Unless `labelled`, the targets are zeros."""
        n_outputs = planes.shape[1]
        effort = 2 + n_outputs / 4 if self.rows.is_sparse else 0.4 + n_outputs * (0.04 + 1 / len(planes))
        arguments = self.centre, *self.around_centre(planes), loss, labelled
        value, sums = self.rows.sum(_block_loss, *arguments, effort=effort, result_size=planes.size)
        return value, self._rescaled(np.ascontiguousarray(sums.reshape(len(planes), -1)[:, :n_outputs]))

    def objective(self, planes: np.ndarray, loss: int, alpha: float) -> tuple[float, np.ndarray]:
        """The summed loss with the penalty, and its slope."""
        value, slope = self.loss_and_gradient(planes, loss)
        slope[:-1] += alpha * planes[:-1]
        return value + alpha / 2 * inner(planes[:-1].ravel(), planes[:-1].ravel()), slope

    def scores(self: "Design[Partition]", plane: np.ndarray) -> np.ndarray:
        """`Z @ plane`, for one output."""
        return self.rows.stack(block_scores, *self.around_centre(plane), self.centre)[:, 0]

    def lengths(self: "Design[Partition]", factors: np.ndarray | float = 1.0) -> tuple[np.ndarray, np.ndarray, float]:
        """The squared length of each row of Z, without its 1 and with each square times its column's factor.

        Also the two terms by which `shift` enters it: its product with each row of `X - centre`, and with itself.
        """
        metric = self.scale**2 * factors
        lengths = self.rows.stack(_block_lengths, self.centre, metric, effort=0.5)
        if not self.shift.size:
            return lengths, np.zeros(lengths.size), 0.0
        pressed = metric * self.shift
        overlaps = self.rows.stack(block_scores, pressed[None], np.zeros(1), self.centre)[:, 0]
        shift_length = inner(pressed, self.shift)
        return np.maximum(lengths - 2 * overlaps + shift_length, 0), overlaps, shift_length

    def pull(self: "Design[Partition]", amounts: np.ndarray) -> np.ndarray:
        """`amounts @ Z`."""
        rows = self.rows.with_targets(amounts, self.rows.weight)
        return self._rescaled(rows.sum(_block_pull, self.centre, result_size=self.squares.size))


def rows_of_design(partition: Partition, picks: Any, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Some rows of Z, dense."""
    taken = partition.take(picks)
    taken = taken.toarray() if partition.is_sparse else taken
    taken -= mean
    Z = np.empty((len(taken), mean.size + 1))
    np.multiply(taken, scale, out=Z[:, :-1])
    Z[:, -1] = 1
    return Z
