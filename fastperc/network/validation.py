"""Validation rows. Both sides of a split keep all of X, and give the other's rows a weight of zero."""

import numpy as np

from fastperc.runtime.moments import Moments
from fastperc.runtime.rows import Partition, Rows
from fastperc.runtime.scaling import tame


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
    """The training and the validation rows; or all rows alone, if they are too few to spare one."""
    validation = rows.derive(_side, fraction, seed, True)
    return [rows.derive(_side, fraction, seed, False), validation] if validation.n_active() else [rows]


def check_like_training(rows: Rows, training: Moments) -> Rows:
    """Refuse validation rows that are not finite, or that are plainly in other units than the training rows."""
    rows, moments = tame(rows, 2)
    (mean, variance), (given_mean, _) = training.mean_and_variance(), moments.mean_and_variance()
    shifts = abs(given_mean - mean)[variance > 0] / np.sqrt(variance[variance > 0])
    if shifts.size and np.median(shifts) > 1 and shifts.max() > 10:
        raise ValueError(
            f"X_val is not in the units of X: a column's mean is {shifts.max():.0f} standard deviations away. A "
            "pipeline transforms X_val only if it is built with transform_input=['X_val'], under metadata routing."
        )
    return rows
