"""Keeping errors among the targets from ruling a regression.

Wild targets are found as wild cells are. But a rare large target may be what matters most, so one counts as an error
only if it is a placeholder of nines, or absurdly far out, or one of too few to learn anything from.
"""

import numpy as np

from fastperc.runtime.moments import Moments, measure, survey
from fastperc.runtime.rows import Partition, SomeRows, for_kernels
from fastperc.runtime.scaling import Fences, fences_for

ABSURD = 1e5  # times the spread of the others
FEW_ROWS, FEW_SHARE = 3, 0.01  # too few are at most both


def _as_features(partition: Partition) -> Partition:
    return Partition(for_kernels(partition.y), weight=partition.weight)


def _are_nines(values: np.ndarray) -> np.ndarray:
    """Such as 99, -9999 and 999.9."""
    sizes = np.maximum(abs(values), 1, dtype=float)
    power = 10 ** np.log10(sizes).round()
    nines = power[..., None] - [1, 0.1, 0.01, 0.001]
    return (power >= 100) & (sizes < power) & np.isclose(sizes[..., None], nines, rtol=1e-7).any(axis=-1)


def _n_wild(partition: Partition, fences: Fences) -> int:
    is_wild = (fences.factors(partition.y[:, fences.columns]) < 1).any(axis=1)
    return int(np.count_nonzero(is_wild & (partition.weights() > 0)))


def _damped(partition: Partition, fences: Fences, are_few: bool) -> Partition:
    targets = partition.y[:, fences.columns]
    factors = fences.factors(targets)
    factors = np.where(are_few | _are_nines(targets) | (factors * ABSURD < 1), factors, 1).min(axis=1)
    return partition.with_targets(partition.y, partition.weights() * np.maximum(factors**2, 1e-308))


def tame_targets(rows: SomeRows, earlier: Moments | None = None) -> tuple[SomeRows, Moments]:
    """The rows, with those of errors weighted down, and the moments of their matrix of targets.

    In a stream, the moments cover the `earlier` targets too.
    """
    targets = rows.derive(_as_features)
    found = survey(targets, earlier)
    if not (fences := fences_for(targets, found, earlier)):
        return rows, found.moments
    are_few = not earlier and sum(rows.each(_n_wild, fences)) <= min(FEW_ROWS, FEW_SHARE * rows.n_active())
    rows = rows.derive(_damped, fences, are_few)
    return rows, measure(rows.derive(_as_features), earlier)
