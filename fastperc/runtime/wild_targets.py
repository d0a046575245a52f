"""Keeping a few wild targets from ruling a regression.

They are found as wild cells are. But a rare large target may be what matters most, so they count as errors only if
nothing in X tells their rows from the others.
"""

import numpy as np

from fastperc.runtime.moments import Moments, measure, survey
from fastperc.runtime.rows import Partition, SomeRows, for_kernels
from fastperc.runtime.scaling import Fences, find_fences

MOST_WILD = 0.01  # of the rows; more are a part of the data
FEWEST_TELLING = 4  # rows, from which a pattern could be learned
SIGNIFICANT = 4.0  # standard errors


def as_features(partition: Partition) -> Partition:
    """The matrix of targets in the place of X."""
    return Partition(for_kernels(partition.y), weight=partition.weight)


def _wild_rows(partition: Partition, fences: Fences) -> Partition:
    is_wild = fences.factors(partition.y[:, fences.columns]).min(axis=1) < 1
    return partition.with_targets(partition.y, is_wild & (partition.weights() > 0))


def _damped(partition: Partition, fences: Fences) -> Partition:
    factors = fences.factors(partition.y[:, fences.columns]).min(axis=1)
    return partition.with_targets(partition.y, partition.weights() * np.maximum(factors**2, 1e-308))


def _stand_out(wild: SomeRows, rows: SomeRows) -> bool:
    """Whether, in some column, these rows lie elsewhere than all rows, or closer together, or farther apart."""
    (mean, variance), (usual_mean, usual_variance) = (measure(some).mean_and_variance() for some in (wild, rows))
    count, varies = wild.n_active(), usual_variance > 0
    shifts = abs(mean - usual_mean)[varies] / np.sqrt(usual_variance[varies] / count)
    varies &= variance > 0  # a few rows often agree in a flag
    ratios = variance[varies] / usual_variance[varies]
    stretches = np.maximum(ratios - 1, -np.log(ratios)) * np.sqrt(count - 3) / 2
    return bool((shifts > SIGNIFICANT).any() or (stretches > SIGNIFICANT).any())


def tame_targets(rows: SomeRows) -> tuple[SomeRows, Moments]:
    """The rows, with those of wild targets weighted down, and the moments of their matrix of targets."""
    targets = rows.derive(as_features)
    found = survey(targets)
    if not (fences := find_fences(targets, found)):
        return rows, found.moments
    wild = rows.derive(_wild_rows, fences)
    n_wild = wild.n_active()
    if n_wild >= FEWEST_TELLING and (n_wild > MOST_WILD * rows.n_active() or _stand_out(wild, rows)):
        return rows, found.moments
    rows = rows.derive(_damped, fences)
    return rows, measure(rows.derive(as_features))
