"""X with a column of ones, as the solvers see it: centred without a copy, and known by its products.

Planes are (outputs, columns + 1) arrays with the intercept last.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastperc.kernels.linear import add_rows
from fastperc.kernels.rows import Block
from fastperc.linear.base import block_scores
from fastperc.runtime.moments import Moments
from fastperc.runtime.rows import Partition, Rows

# (scores, y) -> each row's loss and its derivative, both (rows, outputs) or the first (rows, 1)
Loss = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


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
class Design:
    rows: Rows
    centre: np.ndarray
    squares: np.ndarray  # (columns + 1,) the weighted sum of squares of each centred column

    @classmethod
    def of(cls, rows: Rows, moments: Moments) -> "Design":
        """CSR is centred only in columns without zeros, which are the only ones that can lie far from the origin."""
        mean, variance = moments.mean_and_variance()
        centre = np.where(moments.density < 1, 0, mean) if rows.is_sparse else mean
        return cls(rows, centre, moments.total_weight * np.append(variance + (mean - centre) ** 2, 1))

    def loss_and_gradient(self, planes: np.ndarray, loss: Loss) -> tuple[float, np.ndarray]:
        """Both summed over the weighted rows, in one pass."""
        arguments = self.centre, *split(planes), loss
        return self.rows.sum(_block_loss, *arguments, effort=2 * len(planes), result_size=planes.size)

    def scores(self, plane: np.ndarray) -> np.ndarray:
        """Of every row of a `Partition`, for one plane."""
        assert isinstance(self.rows, Partition)
        return self.rows.stack(block_scores, *split(plane[None]), self.centre)[:, 0]

    def pull(self, amounts: np.ndarray) -> np.ndarray:
        """The sum of the rows of a `Partition`, each times its amount."""
        assert isinstance(self.rows, Partition)
        rows = self.rows.with_targets(amounts[:, None], self.rows.weight)
        return rows.sum(lambda block: _block_pull(block, self.centre, block.y), result_size=self.squares.size)[0]
