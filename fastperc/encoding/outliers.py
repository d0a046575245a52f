"""Values that lie far from the rest of their column, with nothing between. A heavy tail has no such gap."""

import math
import re

import numpy as np

from fastperc.encoding.cells import Unit

FEWEST_VALUES = 10  # that can show where the bulk of a column ends
_FEWEST_DISTINCT = 5  # with fewer, a far value is just one of the column's steps, unless it is nines
_GAP = 10  # times the span of the bulk
_GAP_BEFORE_NINES = 3
_BULK_SHARE = 0.85  # of the rows
_DISTINCT_SHARE = 0.6
_NINES = re.compile(r"-?9{2,}[789]?(\.9+)?")


def is_constant(low: float, high: float, precision: float) -> bool:
    """Equal but for rounding, as sums of shares are."""
    return float(high) - float(low) <= 4 * precision * max(abs(low), abs(high))


def find_placeholders(ordered: np.ndarray, unit: Unit, precision: float) -> list[float]:
    """Far values that repeat, such as -999 or 9999-12-31, among the sorted values of a column."""
    starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    if len(ordered) < FEWEST_VALUES or not 2 < len(starts) < len(ordered):
        return []
    # Each value counts once, so a placeholder stands out however many rows it fills.
    distinct, counts = ordered[starts], np.diff(starts, append=len(ordered))
    low, high = _bulk(distinct, _DISTINCT_SHARE, _GAP_BEFORE_NINES, precision)
    if (low, high) == (distinct[0], distinct[-1]):
        return []
    repeats = distinct[((distinct < low) | (distinct > high)) & (counts > 1)]
    nines = [value for value in repeats.tolist() if _NINES.fullmatch(f"{value:.7g}" if value % 1 else f"{value:.0f}")]

    low, high = _bulk(distinct, _DISTINCT_SHARE, _GAP, precision)
    lone = [
        float(distinct[side][counts[side].argmax()])
        for side in (distinct < low, distinct > high)
        if side.any() and max(1, counts[side].sum() / 2) < counts[side].max() < len(ordered) / 2
    ]
    # One far number loses nothing by becoming a flag. One on each side might be real, and would be confused.
    is_telling = len(distinct) >= _FEWEST_DISTINCT and (len(lone) == 1 or unit != "numbers")
    return sorted({*nines, *(lone if is_telling else [])})


def without_wild(ordered: np.ndarray, precision: float, bent: np.ndarray | None = None) -> np.ndarray:
    """The sorted values of a column but for a few far ones, judged by `bent` if they are to be on a log scale."""
    judged = ordered if bent is None else bent
    if len(ordered) < FEWEST_VALUES:
        return ordered
    low, high = _bulk(judged, _BULK_SHARE, _GAP, precision)
    n_usual = math.ceil(_BULK_SHARE * len(judged))
    if (judged[n_usual - 1 :] == judged[: len(judged) - n_usual + 1]).any():  # mostly one value, such as zero
        low, high = _bulk(np.unique(judged), _BULK_SHARE, _GAP, precision)
    start, stop = np.searchsorted(judged, low), np.searchsorted(judged, high, side="right")
    return ordered[start:stop] if stop - start >= n_usual else ordered


@np.errstate(over="ignore")
def _bulk(ordered: np.ndarray, share: float, gap: float, precision: float) -> tuple[float, float]:
    """The ends of the narrowest run that holds `share` of the values, once it has grown up to a gap on each side."""
    size = min(max(2, math.ceil(share * len(ordered))), len(ordered))
    first = int((ordered[size - 1 :] - ordered[: len(ordered) - size + 1]).argmin())
    last = first + size - 1
    if is_constant(ordered[first], ordered[last], precision):
        return ordered[0], ordered[-1]
    while True:
        above, below = ordered[last:], ordered[first::-1]
        n_up = _before_first(above[1:] - above[:-1] > gap * (above[:-1] - ordered[first]))
        n_down = _before_first(below[:-1] - below[1:] > gap * (ordered[last] - below[:-1]))
        if not n_up + n_down:
            return ordered[first], ordered[last]
        first, last = first - n_down, last + n_up


def _before_first(flags: np.ndarray) -> int:
    return int(flags.argmax()) if flags.any() else len(flags)
