"""Telling codes and spikes from quantities: a curve can follow the target only if neighbouring values behave alike."""

import numpy as np

from fastperc.data.rows import Partition

SIGNIFICANT = 4  # standard errors


def is_rough(codes: np.ndarray, targets: Partition) -> bool:
    """Whether the mean targets of neighbouring `codes` differ by more than chance, by von Neumann's ratio.

    `codes` numbers each row's value in rising order, from 1. Rows of 0, or without weight, are left out.
    """
    is_used = (codes > 0) & (targets.weights() > 0)
    codes, y = codes[is_used].astype(np.intp), targets.y[is_used]
    counts = np.bincount(codes)
    if (n_pairs := np.count_nonzero(counts) - 1) < 1:
        return False
    if y.ndim == 1:  # the commonest classes stand for all
        y = y[:, None] == np.bincount(y).argsort()[-8:]
    else:  # each target counts alike, and far ones do not rule
        y = ((y - y.mean(axis=0)) / (y.std(axis=0) + 1e-300)).clip(-3, 3)
    means = np.array([np.bincount(codes, column)[counts > 0] for column in y.T]) / counts[counts > 0]
    variances = 1 / counts[counts > 0]
    jumps = (np.diff(means) ** 2).sum(axis=0) / (variances[1:] + variances[:-1])
    return bool(jumps.mean() > y.var(axis=0).sum() * (1 + SIGNIFICANT * np.sqrt(3 / n_pairs)))
