"""The fitted rules that turn one column into inputs.

A rule's `encode` gives (rows, inputs) between 0 and 1, and its `suffixes` end the names of those inputs. The fields
are plain values, because they are saved to files.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fastperc.encoding.cells import Label, Unit
from fastperc.encoding.columns import Column, Labels, Numbers
from fastperc.encoding.scale import Scale, signed_log


@dataclass(frozen=True)
class Scaled:
    """One input for a number, a date or a duration."""

    scale: Scale
    fill: float
    unit: Unit

    def __post_init__(self) -> None:
        if not self.scale.low <= self.fill <= self.scale.high:
            raise ValueError(f"The fill value must lie within the scale: {self}.")

    def suffixes(self) -> list[str]:
        return [""]

    def encode(self, column: Column) -> np.ndarray:
        shares = self.scale.apply(_filled(column, self.unit, self.fill))
        # Beyond the fitted range only the logarithm grows, so one wild value cannot drown the other inputs.
        beyond = (shares < 0) | (shares > 1)
        shares[beyond] = signed_log(2 * (shares[beyond] - 0.5).clip(-1e300, 1e300)) / 2 + 0.5
        return shares[:, None]


@dataclass(frozen=True)
class OneHot:
    """An input for each of `levels`, and with `other` one more that all other categories share."""

    levels: list[Label]
    other: bool

    def __post_init__(self) -> None:
        _check_levels(self.levels)

    def suffixes(self) -> list[str]:
        return [f"={level}" for level in self.levels] + ["=other"] * self.other

    def encode(self, column: Column) -> np.ndarray:
        labels = column.as_labels()
        positions = labels.positions_in(self.levels)
        # The entry after the last level serves the code -1: a missing value lights nothing.
        lit = np.append(np.where(positions < 0, len(self.levels), positions), -1)
        return (lit[:, None] == np.arange(len(self.levels) + self.other)).take(labels.codes, axis=0)


@dataclass(frozen=True)
class Ordered:
    """A thermometer over `levels`: input i is on from `levels[cuts[i]]` upward."""

    levels: list[Label]
    cuts: list[int]
    fill: int  # the position of the level that stands in for missing and unknown values

    def __post_init__(self) -> None:
        _check_levels(self.levels)
        if not _increases([0, *self.cuts, len(self.levels)]) or self.fill not in range(len(self.levels)):
            raise ValueError(f"The cuts must increase, and they and the fill must be positions of levels: {self}.")

    @classmethod
    def fit(cls, labels: Labels, order: list[Label], max_levels: int | None = None) -> "Ordered":
        """With `max_levels`, levels that do not occur get no input, and neighbours merge until the rest fit."""
        positions = labels.positions_in(order)
        if strays := [level for level, position in zip(labels.levels, positions, strict=True) if position < 0]:
            raise ValueError(f"Column {labels.name!r} holds {strays[:10]}, which its order {order} leaves out.")
        counts = np.bincount(positions, weights=labels.counts(), minlength=len(order))
        cuts = np.arange(1, len(order))
        if max_levels is not None:
            used = np.flatnonzero(counts)
            cuts = used[_even_cuts(counts[used], max_levels)]
        return cls(order, cuts.tolist(), int(np.searchsorted(counts.cumsum(), counts.sum() / 2)))

    def suffixes(self) -> list[str]:
        return [f">={self.levels[cut]}" for cut in self.cuts]

    def encode(self, column: Column) -> np.ndarray:
        labels = column.as_labels()
        positions = np.append(labels.positions_in(self.levels), -1)
        return (np.where(positions < 0, self.fill, positions)[:, None] >= self.cuts).take(labels.codes, axis=0)

    def decode(self, n_lit: np.ndarray) -> np.ndarray:
        return np.array([self.levels[cut] for cut in [0, *self.cuts]], dtype=object)[n_lit]


@dataclass(frozen=True)
class Binned:
    """A thermometer over numbers: input i is on from `edges[i]` upward."""

    edges: list[float]
    medians: list[float]  # one for each bin
    fill: float
    unit: Unit

    def __post_init__(self) -> None:
        if len(self.medians) != len(self.edges) + 1 or not _increases([-np.inf, *self.edges, np.inf]):
            raise ValueError(f"The edges must be finite, increase, and be one fewer than the medians: {self}.")

    @classmethod
    def fit(cls, numbers: Numbers, n_bins: int) -> "Binned":
        """Bins of about equally many rows. The column has at least one value."""
        values = np.sort(numbers.present())
        distinct, starts, counts = np.unique(values, return_index=True, return_counts=True)
        cuts = _even_cuts(counts, n_bins)
        medians = [median(in_bin) for in_bin in np.split(values, starts[cuts])]
        return cls(distinct[cuts].tolist(), medians, median(values), numbers.unit)

    def suffixes(self) -> list[str]:
        return [f">={edge:.12g}" for edge in self.edges]

    def encode(self, column: Column) -> np.ndarray:
        return _filled(column, self.unit, self.fill)[:, None] >= self.edges

    def decode(self, n_lit: np.ndarray) -> np.ndarray:
        return np.array(self.medians)[n_lit]


Rule = Scaled | OneHot | Ordered | Binned


def median(values: np.ndarray) -> float:
    """The lower median: a value that occurs, with no sum to overflow."""
    return float(np.quantile(values, 0.5, method="lower"))


def _even_cuts(counts: np.ndarray, n_groups: int) -> np.ndarray:
    """Where to split levels with these row counts into `n_groups` runs of similar weight, or one run for each."""
    if len(counts) <= n_groups:
        return np.arange(1, len(counts))
    rows_through = counts.cumsum()
    cuts, rows_done = [0], 0
    # Each run takes its share of the rows that are left, so a value that fills half the column wastes no runs.
    for groups_left in range(n_groups, 1, -1):
        target = rows_done + (rows_through[-1] - rows_done) / groups_left
        cut = int(np.searchsorted(rows_through, target, side="right"))
        cuts.append(min(max(cut, cuts[-1] + 1), len(counts) - groups_left + 1))
        rows_done = rows_through[cuts[-1] - 1]
    return np.array(cuts[1:], dtype=np.intp)


def _filled(column: Column, unit: Unit, fill: float) -> np.ndarray:
    values = column.as_numbers().floats(unit)
    return np.where(np.isnan(values), fill, values)


def _increases(values: list) -> bool:
    return all(before < after for before, after in pairwise(values))


def _check_levels(levels: list[Label]) -> None:
    if not levels or len(set(levels)) < len(levels):
        raise ValueError(f"There must be at least one level, and none twice: {levels}.")
