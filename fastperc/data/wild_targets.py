"""Keeping errors among the targets from ruling a regression.

Wild targets are found as wild cells are. But a rare large target may be what matters most, so one counts as an error
only if it is a placeholder of nines, or absurdly far out, or one of too few to learn anything from. Positive nines may
also be prices, which they are taken for if a column of X tells their rows from all others.
"""

import warnings

import numpy as np

from fastperc.data.moments import Moments, Survey, measure, survey
from fastperc.data.rows import Partition, Rows, SomeRows, for_kernels
from fastperc.data.scaling import Fences, fences_for
from fastperc.kernels.data.moments import WILD

ABSURD = 1e5  # times the spread of the others
FEW_ROWS, FEW_SHARE = 3, 0.01  # too few are at most both
MARKED = 3  # the distance between the means of two sets of rows, over the sum of their spreads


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


def _may_be_prices(partition: Partition, fences: Fences, wanted: bool) -> Partition:
    """The rows whose wild targets are positive nines, or the others."""
    targets = partition.y[:, fences.columns]
    factors = fences.factors(targets)
    may_be = ((factors < 1) & (factors * ABSURD >= 1) & (targets > 0) & _are_nines(targets)).any(axis=1)
    return partition.with_targets(partition.y, partition.weights() * (may_be == wanted))


def _are_prices(rows: Rows, fences: Fences) -> bool:
    doubtful, others = (rows.derive(_may_be_prices, fences, wanted) for wanted in (True, False))
    if (count := doubtful.n_active()) <= FEW_ROWS or not others.n_active():
        return False
    (mean, variance), (other_mean, other_variance) = (measure(some).mean_and_variance() for some in (doubtful, others))
    marks = abs(mean - other_mean) > MARKED * (np.sqrt(variance) + np.sqrt(other_variance)) + 1e-6 * abs(mean)
    if (marks & ~_are_nines(mean)).any():  # a placeholder in X says that the whole row is missing
        return True
    warnings.warn(
        f"y has {count} far values made of nines, such as 999, and no column of X singles out their rows. They are "
        "taken for placeholders and weighted down. If they are real, change them a little, as to 998.",
        stacklevel=6,
    )
    return False


def _damped(partition: Partition, fences: Fences, are_few: bool, are_prices: bool) -> Partition:
    targets = partition.y[:, fences.columns]
    factors, is_placeholder = fences.factors(targets), _are_nines(targets) & ~(are_prices & (targets > 0))
    factors = np.where(are_few | is_placeholder | (factors * ABSURD < 1), factors, 1).min(axis=1)
    return partition.with_targets(partition.y, partition.weights() * np.maximum(factors**2, 1e-308))


def _without_negative_nines(partition: Partition) -> Partition:
    is_kept = ~(_are_nines(partition.y) & (partition.y < 0)).any(axis=1)
    return _as_features(partition.with_targets(partition.y, partition.weights() * is_kept))


def _fences_without_nines(rows: Rows, found: Survey, earlier: Moments | None) -> Fences | None:
    """Negative nines may be too many to stand out, as in a stream's first batch. So the others set the fences."""
    lowest = found.origin - found.reaches[0]
    if lowest.min() > -98 or not _are_nines(lowest).any():
        return None
    others = rows.derive(_without_negative_nines)
    if not (moments := measure(others, earlier) if others.n_active() else earlier):
        return None
    mean, variance = moments.mean_and_variance()
    spread = np.where(variance > 0, np.sqrt(variance), abs(mean) / 10)  # one row has only its size to go by
    fences = Fences(np.arange(mean.size), mean, spread, WILD * spread, np.ones(mean.size, bool))
    is_far = (spread > 0) & (mean - lowest > fences.reach)
    return fences.only(is_far) if is_far.any() else None


def tame_targets(rows: SomeRows, earlier: Moments | None = None) -> tuple[SomeRows, Moments]:
    """The rows, with those of errors weighted down, and the moments of their matrix of targets.

    In a stream, the moments cover the `earlier` targets too.
    """
    targets = rows.derive(_as_features)
    found = survey(targets, earlier)
    if not (fences := fences_for(targets, found, earlier) or _fences_without_nines(rows, found, earlier)):
        return rows, found.moments
    are_few = not earlier and sum(rows.each(_n_wild, fences)) <= min(FEW_ROWS, FEW_SHARE * rows.n_active())
    rows = rows.derive(_damped, fences, are_few, not (earlier or are_few) and _are_prices(rows, fences))
    return rows, measure(rows.derive(_as_features), earlier)
