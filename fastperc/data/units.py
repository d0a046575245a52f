"""Noticing rows that do not suit a model, and saying so. None of this changes a number."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from fastperc.data.frames import column_names
from fastperc.data.rows import Partition, Rows, joined
from fastperc.data.scaler import Scaler
from fastperc.kernels.rows import Block

HANDFUL, NEARLY_ALL = 50, 0.9  # rows, and at most 1% of them; a share of the squared error
MANY_ROWS, NEXT_TO_NONE = 32, 0.02  # a share of the spread in training


def _farthest(partition: Partition, mean: np.ndarray, count: int) -> tuple[Partition, np.ndarray]:
    """For each output, the rows whose targets lie farthest from the `mean`; and the weighted squares of all."""
    squares = np.square(partition.y - mean) * partition.weights()[:, None]
    picks = np.argpartition(squares, max(len(squares) - count, 0), axis=0)[-count:]
    return partition.only(np.unique(picks)), squares.sum(axis=0)


def warn_of_far_targets(rows: Rows, predict: Callable[[Block], np.ndarray]) -> None:
    """Warn if a handful of rows hold nearly all the squared error of a constant, and the model misses them too."""
    count = min(HANDFUL, math.ceil(rows.n_active() / 100))
    mean = sum(rows.each(lambda part: np.einsum("i,ij", part.weights(), part.y))) / rows.total_weight()
    parts, totals = zip(*rows.each(_farthest, mean, count), strict=True)
    far, total = joined(parts), np.sum(totals, axis=0)
    squares = np.sort(np.square(far.y - mean) * far.weights()[:, None], axis=0)[: -count - 1 : -1].cumsum(axis=0)
    if (are_held := squares[-1] > NEARLY_ALL * total).any():
        missed = far.weights() @ np.square(far.y - predict(far.block(0, far.n_rows)))
        for output in np.flatnonzero(are_held & (missed > total / 2))[:1]:
            n_far = 1 + np.argmax(squares[:, output] > 0.99 * squares[-1, output])
            farthest = abs(far.y - mean)[:, output].argmax()
            warnings.warn(
                f"{n_far} of the {rows.n_active()} rows, with targets such as {far.y[farthest, output]:g}, hold nearly "
                "all the squared error, so they rule the fit. If they are errors, drop them, or take a network with "
                'loss="huber" or "absolute_error". For skewed amounts there are "gamma" and "tweedie".',
                stacklevel=5,
            )


def warn_of_lost_spread(X: Any, trained: Scaler) -> None:
    """Warn if many dense rows have next to none of the training rows' spread, as pixels of 0 to 1 after 0 to 255."""
    n_rows, n_columns = len(X) if type(X) is np.ndarray or column_names(X) else 0, trained.scale.size
    if n_rows < MANY_ROWS or not trained.moments:
        return
    is_plain = type(X) is np.ndarray and X.dtype.kind in "fiub"  # then two cells nearly always settle it
    variance = trained.seen.table.item(2, 0) / trained.seen.table.item(0, -1)
    if is_plain and abs(X.item(0) - X.item(X.size - n_columns)) > 8 * NEXT_TO_NONE * math.sqrt(variance) > 0:
        return
    with np.errstate(all="ignore"):
        some = np.asarray(X[:: n_rows // MANY_ROWS], float).reshape(-1, n_columns)
        spread, usual = some.std(axis=0), np.sqrt(trained.seen.mean_and_variance()[1])
        share = (spread / usual)[usual > 0].max(initial=0)
    if 0 < share < NEXT_TO_NONE:
        message = (
            f"X has at most {share:.2g} times the spread of the training rows. Is it on another scale than they were?"
        )
        warnings.warn(message, stacklevel=4)


def check_validation_units(trained: Scaler, given: Scaler) -> None:
    """Refuse rows that plainly did not go through the scaler that the training rows went through."""
    (mean, variance), (given_mean, _) = trained.seen.mean_and_variance(), given.seen.mean_and_variance()
    shifts = abs(given_mean - mean)[variance > 0] / np.sqrt(variance[variance > 0])
    # A scaler leaves columns around zero or within [0, 1]. Other rows that lie far off may be later ones of a trend.
    was_scaled = np.median(abs(mean)) < 0.5 or (mean.max() < 1 and variance.max() < 1)
    if was_scaled and shifts.size and np.median(shifts) > 1 and shifts.max() > 10:
        raise ValueError(f"it is not in the units of X, as a mean lies {shifts.max():.0f} standard deviations away.")
