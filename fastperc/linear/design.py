"""X with a column of ones, as the solvers see it: centred without a copy, and known by its products.

Planes are (outputs, columns + 1) arrays with the intercept last.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic

import numpy as np

from fastperc.kernels.linear import add_rows
from fastperc.kernels.rows import Block
from fastperc.linear.base import block_scores
from fastperc.runtime.moments import Moments
from fastperc.runtime.rows import Partition, SomeRows

# (scores, y) -> each row's loss and its derivative, both (rows, outputs) or the first (rows, 1)
Loss = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


def inverse_root(squares: np.ndarray) -> np.ndarray:
    """`1 / sqrt(squares)`, and 0 for 0."""
    return (squares > 0) / np.sqrt(np.where(squares > 0, squares, 1))


def split(planes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.ascontiguousarray(planes[:, :-1]), np.ascontiguousarray(planes[:, -1])


def uncentred(planes: np.ndarray, centre: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`coef_` and `intercept_` for X as it was given."""
    coef, intercept = split(planes)
    return coef, intercept - coef @ centre


def _block_pull(block: Block, centre: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    sums = np.zeros((amounts.shape[1], block.X.shape[1] + 1))
    add_rows(block.X, centre, np.ascontiguousarray(amounts), sums)
    return sums


def _block_loss(block: Block, centre: np.ndarray, coef: np.ndarray, intercept: np.ndarray, loss: Loss) -> Any:
    losses, slopes = loss(block_scores(block, coef, intercept, centre), block.y)
    if block.weight.size:
        losses, slopes = losses * block.weight[:, None], slopes * block.weight[:, None]
    return losses.sum(), _block_pull(block, centre, slopes)


@dataclass(frozen=True)
class Design(Generic[SomeRows]):
    rows: SomeRows
    centre: np.ndarray
    squares: np.ndarray  # (columns + 1,) the weighted sum of squares of each centred column
    shift: np.ndarray | None = None  # see `around_mean`

    @classmethod
    def of(cls, rows: SomeRows, moments: Moments) -> "Design[SomeRows]":
        """CSR is centred only in columns without zeros, since kernels centre only the entries that are stored."""
        mean, variance = moments.mean_and_variance()
        centre = np.where(moments.density < 1, 0, mean) if rows.is_sparse else mean
        return cls(rows, centre, moments.total_weight * np.append(variance + (mean - centre) ** 2, 1))

    @classmethod
    def around_mean(cls, rows: SomeRows, moments: Moments) -> "Design[SomeRows]":
        """Like `of`, but `loss_and_gradient` centres every column, by way of the intercept where kernels cannot.

        The intercept then has no part in the weights, and CSR takes the same steps as dense data.
        """
        (mean, variance), centre = moments.mean_and_variance(), cls.of(rows, moments).centre
        return cls(rows, centre, moments.total_weight * np.append(variance, 1), mean - centre)

    def uncentred(self, planes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return uncentred(planes, self.centre if self.shift is None else self.centre + self.shift)

    def penalty(self, alpha: float) -> np.ndarray:
        """`alpha` for each weight, and 0 for the intercept."""
        return np.append(np.full(self.centre.size, alpha), 0)

    def step_scale(self, alpha: float) -> np.ndarray:
        """Factors that give the columns equal curvature, for iterative solvers."""
        curvature = np.where(self.squares > 0, self.squares + self.penalty(alpha), 0)
        # With more columns than rows, the penalty alone chooses among exact fits. If it is too slight to be felt,
        # steps must treat all columns alike: they then stay among the rows' combinations, where its choice lies.
        if 0 < alpha < 1e-5 * curvature[:-1].max() and self.rows.n_active() <= np.count_nonzero(curvature):
            curvature[:-1] = np.where(curvature[:-1] > 0, curvature[:-1].max(), 0)
        return inverse_root(curvature)

    def loss_and_gradient(self, planes: np.ndarray, loss: Loss) -> tuple[float, np.ndarray]:
        """Both summed over the weighted rows, in one pass."""
        arguments = self.centre, *(split(planes) if self.shift is None else uncentred(planes, self.shift)), loss
        value, gradient = self.rows.sum(_block_loss, *arguments, effort=2 * len(planes), result_size=planes.size)
        if self.shift is not None:
            gradient[:, :-1] -= gradient[:, -1:] * self.shift
        return value, gradient

    def scores(self: "Design[Partition]", plane: np.ndarray) -> np.ndarray:
        """Of every row, for one plane."""
        return self.rows.stack(block_scores, *split(plane[None]), self.centre)[:, 0]

    def pull(self: "Design[Partition]", amounts: np.ndarray) -> np.ndarray:
        """The sum of the rows, each times its amount."""
        rows = self.rows.with_targets(amounts[:, None], self.rows.weight)
        return rows.sum(lambda block: _block_pull(block, self.centre, block.y), result_size=self.squares.size)[0]
