"""Fitting the maps that take a column of numbers to the range from 0 to 1."""

import numpy as np

from fastperc.data.gaps import WIDEST, Gaps
from fastperc.encoding.curves import Map, Pieces
from fastperc.encoding.min_max import MinMax

# A normal distribution has 3, a Laplace distribution 6, an exponential one 9.
_HEAVY_KURTOSIS = 8


@np.errstate(over="ignore")
def fit_maps(ordered: np.ndarray, *, may_log: bool) -> tuple[list[Map], np.ndarray]:
    """The maps for sorted values that are not all equal, and the values that no wide gap parts from the median.

    Those alone show whether the tail is heavy, so an outlier cannot put an ordinary column on a log scale. Gaps are
    shrunk after the logarithm, which may be all that they need.
    """
    maps: list[Map] = []
    gaps, central = _wide_gaps(ordered), ordered
    if gaps:
        low, high = gaps.centres[:, 0]
        central = ordered[(low <= ordered) & (ordered <= high)]
    if may_log and _has_heavy_tail(central):
        maps.append(MinMax(float(ordered[0]), float(ordered[-1]), MinMax.fit(central, log=True).knee))
        gaps = _wide_gaps(ordered := maps[-1].apply(ordered))
    ends = ordered[[0, -1]]
    if gaps:
        maps.append(Pieces([list(piece[1:]) for piece in gaps.pieces.tolist()]))
        ends = maps[-1].apply(ends)
    if gaps or not maps:
        maps.append(MinMax(*ends.tolist()))
    return maps, central


def distinct_counts(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values among sorted ones, and their counts. `np.unique` would sort them again."""
    edges = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
    return ordered[edges[:-1]], edges[1:] - edges[:-1]


def _wide_gaps(ordered: np.ndarray) -> Gaps | None:
    distinct, counts = distinct_counts(ordered)
    # `Gaps` would sort again. The nearer quartile of these values clears most columns without that.
    below, steps = np.sqrt(counts).cumsum(), distinct[1:] - distinct[:-1]
    lower, median, upper = distinct[below.searchsorted(below[-1] * np.array([0.25, 0.5, 0.75]))]
    wide = np.flatnonzero(steps > WIDEST * max(min(median - lower, upper - median), steps.min(initial=np.inf)))
    if not (steps[wide] > WIDEST * np.maximum(distinct[wide] - median, median - distinct[wide + 1])).any():
        return None
    gaps = Gaps.among(np.zeros(1, np.int64), distinct[None], counts.astype(np.float64))
    return gaps if gaps.gapped else None


def _has_heavy_tail(values: np.ndarray) -> bool:
    """A few far values squeeze the rest together, and a log relieves that. The values are not all equal."""
    kurtosis = _kurtosis(values, log=False)
    # The margin keeps rounding from deciding for two-valued columns, which a log leaves as they are.
    return kurtosis > _HEAVY_KURTOSIS and _kurtosis(values, log=True) < 0.99 * kurtosis


def _kurtosis(values: np.ndarray, *, log: bool) -> float:
    shares = MinMax.fit(values, log=log).apply(values)
    squares = np.square(shares - shares.mean())
    return float(np.square(squares).mean() / squares.mean() ** 2) if squares.any() else np.inf
