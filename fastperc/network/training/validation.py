"""Validation rows. Both sides of a split keep all of X, and give the other's rows a weight of zero."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastperc.data.moments import Moments
from fastperc.data.rows import Partition, Rows
from fastperc.network.forms import TableForm

IN_A_PIPELINE = "A pipeline transforms X_val only if it has transform_input=['X_val'], under metadata routing."


def _side(partition: Partition, fraction: float, seed: int, held_out: bool) -> Partition:
    y, weight = partition.y, partition.weight if partition.weight.size else np.ones(partition.n_rows, bool)
    chosen = np.zeros(partition.n_rows, bool)
    rng = np.random.default_rng(seed)
    # Labels are split class by class. Rounding down leaves every class some rows to train on.
    for label in range(y.max() + 1) if y.ndim == 1 else [None]:
        members = np.flatnonzero(weight > 0 if label is None else (weight > 0) & (y == label))
        chosen[rng.choice(members, int(fraction * members.size), replace=False)] = True
    return partition.with_targets(y, weight * (chosen == held_out))


def split(rows: Rows, fraction: float, seed: int) -> list[Rows]:
    """The training and the validation rows; or all rows alone, if they are too few to spare two."""
    validation = rows.derive(_side, fraction, seed, True)
    return [rows.derive(_side, fraction, seed, False), validation] if validation.n_active() > 1 else [rows]


def validation_rows(
    estimator: Any, form: TableForm, X: Any, y: Any, encode: Callable[[Rows], Rows], training: Moments
) -> Rows:
    """Refuses rows that are not finite, or that are plainly in other units than those of `training`."""
    try:
        rows = form.rows(estimator, X, y, None, reset=False)
    except ValueError as error:
        raise ValueError(f"In X_val: {error} {IN_A_PIPELINE}") from error
    rows, moments = form.tame(encode(rows), 2)
    (mean, variance), (given_mean, _) = training.mean_and_variance(), moments.mean_and_variance()
    shifts = abs(given_mean - mean)[variance > 0] / np.sqrt(variance[variance > 0])
    # A scaler leaves columns around zero or within [0, 1]. Other rows that lie far off may be later ones of a trend.
    was_scaled = np.median(abs(mean)) < 0.5 or (mean.max() < 1 and variance.max() < 1)
    if was_scaled and shifts.size and np.median(shifts) > 1 and shifts.max() > 10:
        raise ValueError(
            f"X_val is not in the units of X: a mean lies {shifts.max():.0f} standard deviations away. {IN_A_PIPELINE}"
        )
    return rows
