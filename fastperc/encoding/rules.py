"""The fitted rules that turn one column into inputs.

A rule's `inputs` is its formula, written once for columns, records and exports; the inputs lie between 0 and 1 on the
training data. `encode` applies it to a column, and `suffixes` end the names of the inputs. The fields are plain
values, because they are saved to files.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from fastperc.encoding import arrays
from fastperc.encoding.cells import Label, Unit
from fastperc.encoding.columns import Column, Labels, Numbers
from fastperc.encoding.curves import Curve
from fastperc.encoding.notation import PLAIN, Notation
from fastperc.encoding.vocabulary import Vocabulary, fold_label

_LARGEST_INPUT = 1e18  # float32 still holds its square, so sums over inputs stay finite


class NumberRule(ABC):
    """For numbers, and for dates and durations in seconds."""

    unit: Unit
    notation: Notation

    @abstractmethod
    def inputs(self, values: Any, xp: Any) -> list[Any]:
        """Each input, from `values` that are NaN where missing. `xp` is `arrays`, or a module like it."""

    def encode(self, column: Column) -> np.ndarray:
        values = column.as_numbers(self.notation).floats(self.unit)
        with np.errstate(over="ignore"):
            return np.array(self.inputs(values, arrays), np.float32).reshape(-1, len(values)).T


def by_level(inputs_of: Callable[[list[Label | None]], np.ndarray], column: Column) -> np.ndarray:
    """The inputs of each row, worked out once for each of its distinct values."""
    labels = column.as_labels()
    return inputs_of([*labels.levels, None]).take(labels.codes, axis=0)  # the last serves the code -1


@dataclass(frozen=True)
class CategoryRule(ABC):
    levels: list[Label]
    ignore_case: bool = field(default=False, kw_only=True)
    vocabulary: Vocabulary = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if not self.levels or len(set(self.levels)) < len(self.levels):
            raise ValueError(f"There must be at least one level, and none twice: {self.levels}.")
        object.__setattr__(self, "vocabulary", Vocabulary(self.levels, self.ignore_case))

    @abstractmethod
    def inputs(self, positions: np.ndarray) -> np.ndarray:
        """(positions, inputs) from positions in the levels. Those of unknown and missing values lie at either side."""

    def of_labels(self, labels: list[Label | None]) -> np.ndarray:
        return self.inputs(self.vocabulary.positions(labels))

    def encode(self, column: Column) -> np.ndarray:
        return by_level(self.of_labels, column)


@dataclass(frozen=True)
class Continuous(NumberRule):
    """An input for each curve of a number, a date or a duration."""

    curves: list[Curve]
    unit: Unit
    notation: Notation = PLAIN

    def suffixes(self) -> list[str]:
        return [curve.suffix for curve in self.curves]

    def inputs(self, values: Any, xp: Any) -> list[Any]:
        missing, inputs = xp.isnan(values), []
        for curve in self.curves:
            result = values
            for each in curve.maps:
                result = each.apply(result, xp)
            inputs.append(xp.where(missing, curve.fill, xp.clip(result, -_LARGEST_INPUT, _LARGEST_INPUT)))
        return inputs


@dataclass(frozen=True)
class Binary(CategoryRule):
    """One input: off for the first of two levels, on for the second, and halfway for anything else."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.levels) != 2:
            raise ValueError(f"There must be two levels: {self.levels}.")

    def suffixes(self) -> list[str]:
        return [f"={self.levels[1]}"]

    def inputs(self, positions: np.ndarray) -> np.ndarray:
        return np.array([[0], [1], [0.5]], np.float32)[positions]


@dataclass(frozen=True)
class OneHot(CategoryRule):
    """An input for each of `levels`, and with `other` one more that all other categories share."""

    other: bool

    def suffixes(self) -> list[str]:
        return [f"={level}" for level in self.levels] + ["=other"] * self.other

    def inputs(self, positions: np.ndarray) -> np.ndarray:
        return positions[:, None] == np.arange(len(self.levels) + self.other)


@dataclass(frozen=True)
class Ordered(CategoryRule):
    """A thermometer over `levels`: input i is on from `levels[cuts[i]]` upward."""

    cuts: list[int]
    fill: int  # the position of the level that stands in for missing and unknown values

    def __post_init__(self) -> None:
        super().__post_init__()
        if not increases([0, *self.cuts, len(self.levels)]) or self.fill not in range(len(self.levels)):
            raise ValueError(f"The cuts must increase, and they and the fill must be positions of levels: {self}.")

    @classmethod
    def fit(
        cls, labels: Labels, order: list[Label], max_levels: int | None = None, case_sensitive: bool | None = None
    ) -> "Ordered":
        """With `max_levels`, levels that do not occur get no input, and neighbours merge until the rest fit."""
        ignore_case = not case_sensitive and len(set(map(fold_label, order))) == len(order)
        positions = Vocabulary(order, ignore_case).positions(labels.levels)
        if strays := [level for level, at in zip(labels.levels, positions, strict=True) if at == len(order)]:
            raise ValueError(f"Column {labels.name!r} holds {strays[:10]}, which its order {order} leaves out.")
        counts = np.bincount(positions, weights=labels.counts, minlength=len(order))
        cuts = np.arange(1, len(order))
        if max_levels is not None:
            used = np.flatnonzero(counts)
            cuts = used[_even_cuts(counts[used], max_levels)]
        fill = int(np.searchsorted(counts.cumsum(), counts.sum() / 2))
        return cls(order, cuts.tolist(), fill, ignore_case=ignore_case)

    def suffixes(self) -> list[str]:
        return [f">={self.levels[cut]}" for cut in self.cuts]

    def inputs(self, positions: np.ndarray) -> np.ndarray:
        is_known = (positions >= 0) & (positions < len(self.levels))
        return np.where(is_known, positions, self.fill)[:, None] >= self.cuts

    def decode(self, n_lit: np.ndarray) -> np.ndarray:
        return np.array([self.levels[cut] for cut in [0, *self.cuts]], dtype=object)[n_lit]


@dataclass(frozen=True)
class Binned(NumberRule):
    """A thermometer over numbers: input i is on from `edges[i]` upward."""

    edges: list[float]
    medians: list[float]  # one for each bin
    fill: float
    unit: Unit
    notation: Notation = PLAIN
    _thresholds: list[float] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if len(self.medians) != len(self.edges) + 1 or not increases([-np.inf, *self.edges, np.inf]):
            raise ValueError(f"The edges must be finite, increase, and be one fewer than the medians: {self}.")
        # An edge is a value that occurs, which must stay in its bin if it is a fraction and gets rounded to float32.
        thresholds = [
            edge - min(abs(edge) * 2**-22, (edge - below) / 1000) if edge % 1 else edge
            for edge, below in zip(self.edges, self.medians, strict=False)
        ]
        object.__setattr__(self, "_thresholds", thresholds)

    @classmethod
    def fit(cls, numbers: Numbers, n_bins: int) -> "Binned":
        """Bins of about equally many rows. The column has at least one value."""
        values = numbers.ordered
        distinct, starts, counts = np.unique(values, return_index=True, return_counts=True)
        cuts = _even_cuts(counts, n_bins)
        medians = [median(in_bin) for in_bin in np.split(values, starts[cuts])]
        return cls(distinct[cuts].tolist(), medians, median(values), numbers.unit, numbers.notation)

    def suffixes(self) -> list[str]:
        return [f">={edge:.12g}" for edge in self.edges]

    def inputs(self, values: Any, xp: Any) -> list[Any]:
        values = xp.where(xp.isnan(values), self.fill, values)
        return [values >= threshold for threshold in self._thresholds]

    def decode(self, n_lit: np.ndarray) -> np.ndarray:
        return np.array(self.medians)[n_lit]


def median(ordered: np.ndarray) -> float:
    """The lower median of sorted values: one that occurs, with no sum to overflow."""
    return float(ordered[(len(ordered) - 1) // 2])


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


def increases(values: list) -> bool:
    return all(before < after for before, after in pairwise(values))
