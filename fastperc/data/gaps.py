"""Empty gaps in a column, such as the one before a placeholder of -9999, and the map that shrinks them.

A gap between two neighbouring values is wide if it is over `WIDEST` times its distance from the column's median, and
over as many quartile deviations. The values between wide gaps form runs. The run around the median stays as it is. Each
gap shrinks to that limit, and the run beyond it to that distance (less so behind a gap that is only just wide). So
values keep their order and stay distinct, and a column without wide gaps is unchanged.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

WIDEST = 3
# A column's value becomes the sum over its pieces of `(clip(value, low, high) - anchor) * slope`.
PIECE = np.dtype([("column", np.int64), *((name, np.float64) for name in ("low", "high", "anchor", "slope"))])
RUN = np.dtype([("place", np.int64), ("low", np.float64), ("high", np.float64)])  # the place is one in `Gaps.columns`
NO_PIECES = np.empty(0, PIECE)


def mapped(values: Any, pieces: list[tuple[int, float, float, float, float]], xp: Any = np) -> Any:
    """Values of one column under its pieces. `xp` is NumPy, or whatever else has a `clip` for them."""
    return sum((xp.clip(values, low, high) - anchor) * slope for _, low, high, anchor, slope in pieces)


def slope_at(values: np.ndarray, pieces: list[tuple[int, float, float, float, float]]) -> np.ndarray:
    """The derivative of `mapped`. Where two pieces meet, as at the end of a run, it is that of the steeper."""
    return np.max([((low <= values) & (values <= high)) * slope for _, low, high, _, slope in pieces], axis=0)


def by_column(pieces: np.ndarray) -> dict[int, list[Any]]:
    columns: dict[int, list[Any]] = {}
    for piece in pieces.tolist():
        columns.setdefault(piece[0], []).append(piece)
    return columns


def _quantiles(ordered: np.ndarray, weight: np.ndarray, *shares: float) -> list[np.ndarray]:
    """Of each sorted row."""
    below, rows = weight.cumsum(axis=1), np.arange(len(ordered))
    return [ordered[rows, (below >= below[:, -1:] * share).argmax(axis=1)] for share in shares]


def _sorted(values: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row, with its weights. Sorting values alone is several times as quick."""
    if weight.min() == weight.max():
        return np.sort(values, axis=1), np.ones(values.shape)
    order = values.argsort(axis=1)
    return np.take_along_axis(values, order, axis=1), weight[order]


def _roots_of_repeats(ordered: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Weights under which equal values together count as the square root of theirs.

    A placeholder can then fill most of a column without becoming its median.
    """
    is_new, roots = np.ones(ordered.shape, bool), np.zeros(ordered.size)
    is_new[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.flatnonzero(is_new)
    roots[starts] = np.sqrt(np.add.reduceat(weight.ravel(), starts))
    return roots.reshape(ordered.shape)


def as_runs(places: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    runs = np.empty(places.size, RUN)
    runs["place"], runs["low"], runs["high"] = places, lows, highs
    return runs


@dataclass(frozen=True, eq=False)
class Gaps:
    """Where some `columns` have values. More values can close a gap or open one, but leave the medians as they are."""

    columns: np.ndarray
    median: np.ndarray
    deviation: np.ndarray  # from the median to the nearer quartile of the values that differ from it
    runs: np.ndarray  # of RUN, in order

    @classmethod
    @np.errstate(over="ignore")
    def among(cls, columns: np.ndarray, cells: np.ndarray, weight: np.ndarray) -> "Gaps":
        """From finite float64 `cells` (columns, rows) and the rows' positive weights. Constant columns are left out."""
        varies = cells.min(axis=1) < cells.max(axis=1)
        cells = cells[varies]
        ordered, weight = _sorted(cells, weight)
        weight = _roots_of_repeats(ordered, weight)
        (median,) = _quantiles(ordered, weight, 0.5)
        lower, upper = _quantiles(ordered, weight * (ordered != median[:, None]), 0.25, 0.75)
        gaps = cls(columns[varies], median, np.minimum(abs(median - lower), abs(upper - median)), np.empty(0, RUN))
        ends = np.ones((len(cells), cells.shape[1] + 1), bool)  # of the intervals that no wide gap can lie in
        ends[:, 1:-1] = ordered[:, 1:] - ordered[:, :-1] > WIDEST * gaps.deviation[:, None]
        places, starts = ends[:, :-1].nonzero()
        return replace(gaps, runs=gaps._joined(places, ordered[places, starts], ordered[ends[:, 1:]]))

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @np.errstate(over="ignore")
    def _joined(self, places: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
        """The runs that intervals form. Within a place, both their `lows` and their `highs` are sorted."""
        median, starts = self.median[places[1:]], np.ones(places.size + 1, bool)
        reach = np.maximum(np.maximum(highs[:-1] - median, median - lows[1:]), self.deviation[places[1:]])
        starts[1:-1] = (lows[1:] - highs[:-1] > WIDEST * reach) | (places[1:] != places[:-1])
        return as_runs(places[starts[:-1]], lows[starts[:-1]], highs[starts[1:]])

    def runs_of(self, place: int, values: np.ndarray) -> np.ndarray:
        """Those that values of one column form among themselves, outside its central run."""
        low, high = self.centres[:, place]
        outside = np.unique(values[(values < low) | (values > high)]).astype(np.float64)
        return self._joined(np.full(outside.size, place), outside, outside)

    def with_runs(self, more: list[np.ndarray]) -> "Gaps":
        runs = np.concatenate([self.runs, *more])
        lows, highs = (runs[end][np.lexsort([runs[end], runs["place"]])] for end in ("low", "high"))
        return replace(self, runs=self._joined(np.sort(runs["place"]), lows, highs))

    def widened(self, variances: np.ndarray) -> "Gaps":
        """For a stream that has outgrown its first rows. Shrunk far values alone give no such `variances`."""
        least = np.sqrt(variances[self.columns]) / WIDEST**2
        if not (least > self.deviation).any():
            return self
        return replace(self, deviation=np.maximum(self.deviation, least)).with_runs([])

    @cached_property
    def centres(self) -> np.ndarray:
        """(2, columns): the ends of the run around each median."""
        median = self.median[self.runs["place"]]
        central = self.runs[(self.runs["low"] <= median) & (median <= self.runs["high"])]
        return np.array([central["low"], central["high"]])

    @property
    def gapped(self) -> list[int]:
        """The places of the columns that have a wide gap."""
        return np.flatnonzero(np.bincount(self.runs["place"]) > 1).tolist()

    @cached_property
    def pieces(self) -> np.ndarray:
        """Of PIECE, for the columns that have a wide gap."""
        return np.array([piece for place in self.gapped for piece in self._pieces_of(place)], PIECE)

    def _pieces_of(self, place: int) -> list[tuple]:
        column, median, deviation = int(self.columns[place]), float(self.median[place]), float(self.deviation[place])
        runs, (low, high) = self.runs[self.runs["place"] == place].tolist(), self.centres[:, place].tolist()
        above = _outward(high, max(high - median, deviation), [(near, far) for _, near, far in runs if near > high])
        below = _outward(
            -low, max(median - low, deviation), [(-near, -far) for _, far, near in reversed(runs) if near < low]
        )
        return [
            (column, low if below else -np.inf, high if above else np.inf, 0, 1),
            *((column, start, stop, start, slope) for start, stop, slope in above),
            *((column, -stop, -start, -start, slope) for start, stop, slope in below),
        ]


def _outward(edge: float, reach: float, runs: list[tuple[float, float]]) -> list[tuple[float, float, float]]:
    """The start, stop and slope of each gap and run above `edge`, which lies `reach` from the median."""
    spans = []
    for near, far in runs:
        slope = min(1.0, WIDEST / 2 * reach / (near / 2 - edge / 2))  # halves, since a whole gap can overflow
        run_slope = min(1.0, max(slope**2, reach / (far - near))) if far > near else 0.0
        spans += [(edge, near, slope), (near, far, run_slope)][: 1 + (far > near)]
        edge, reach = far, reach + WIDEST * reach + run_slope * (far - near)
    return [*spans, (edge, np.inf, slope)] if runs else []
