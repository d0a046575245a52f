"""The two forms that every column takes once it is read, whichever library held it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fastperc.encoding.cells import Label, Unit, changed_unit, has_infinity, numbers_among, to_label
from fastperc.encoding.notation import PLAIN, Notation, unreadable
from fastperc.encoding.vocabulary import Vocabulary, fold_label


@dataclass
class Numbers:
    name: str
    values: np.ndarray  # (rows,) of a real dtype, NaN where missing
    unit: Unit = "numbers"
    notation: Notation = PLAIN
    local: Callable[[], np.ndarray] | None = None  # for zoned dates in UTC: the same as their clocks show

    def missing(self) -> np.ndarray:
        return np.isnan(self.values)

    def floats(self, unit: Unit | None = None) -> np.ndarray:
        """The values as float64, NaN where missing. `unit` is what the column held at fit time."""
        # A column of nothing but missing values comes in whatever dtype its library guessed.
        if unit not in (None, self.unit) and not self.missing().all():
            raise changed_unit(self.name, self.unit, unit)
        return self.values.astype(np.float64, copy=False)

    def present(self) -> np.ndarray:
        missing = self.missing()
        return self.floats()[~missing] if missing.any() else self.floats()

    @cached_property
    def ordered(self) -> np.ndarray:
        """The values that are present, sorted."""
        return np.sort(self.present())

    @property
    def precision(self) -> float:
        """The relative rounding error that the values may carry."""
        return float(np.finfo(np.float32 if self.values.dtype == np.float32 else np.float64).eps)

    def without(self, placeholders: Sequence[Label]) -> "Numbers":
        """With these values missing."""
        if not placeholders or not (is_placeholder := np.isin(self.floats(), numbers_among(placeholders))).any():
            return self
        return replace(self, values=np.where(is_placeholder, np.nan, self.values))

    def as_numbers(self, notation: Notation = PLAIN) -> "Numbers":
        if np.isinf(self.values).any():
            raise has_infinity(self.name)
        if notation.local_time and self.local:
            return Numbers(self.name, self.local(), self.unit, notation)
        return self if notation is self.notation else replace(self, notation=notation)

    fit_numbers = as_numbers

    def as_labels(self) -> "Labels":
        distinct, codes = np.unique(self.as_numbers().values, return_inverse=True)
        return Labels.merged(self.name, [to_label(value, self.name) for value in distinct.tolist()], codes)


@dataclass
class Labels:
    name: str
    levels: list[Label]  # the distinct values that occur, sorted
    codes: np.ndarray  # (rows,) index into levels, -1 where missing
    categorical: bool = False  # the dtype says that these are categories, whatever they look like
    order: list[Label] | None = None  # all levels of an ordered dtype, lowest first

    @classmethod
    def merged(cls, name: str, labels: Sequence, codes: np.ndarray) -> "Labels":
        """From codes into labels that may repeat or be None."""
        levels = sorted(set(labels) - {None}, key=lambda level: (isinstance(level, str), level))
        index = {level: code for code, level in enumerate(levels)}
        return cls(name, levels, np.array([*(index.get(label, -1) for label in labels), -1], np.int32)[codes])

    def missing(self) -> np.ndarray:
        return self.codes < 0

    @cached_property
    def counts(self) -> np.ndarray:
        """(levels,) the number of rows of each level."""
        return np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]

    def without(self, placeholders: Sequence[Label]) -> "Labels":
        """With these values missing."""
        if not placeholders:
            return self
        gaps = Vocabulary(placeholders, ignore_case=True)
        labels = [level if gaps.position(level) == gaps.unknown else None for level in self.levels]
        kept = Labels.merged(self.name, labels, self.codes)
        return replace(self, levels=kept.levels, codes=kept.codes)

    @cached_property
    def spellings(self) -> dict[Label, list[int]]:
        """For each folded level, the positions of its spellings, the commonest first."""
        groups: dict[Label, list[int]] = {}
        for position in np.argsort(-self.counts, kind="stable").tolist():
            groups.setdefault(fold_label(self.levels[position]), []).append(position)
        return groups

    def with_one_spelling(self) -> "Labels":
        """Each category in its commonest spelling, and in an order that does not depend on which that is."""
        groups = [self.spellings[key] for key in sorted(self.spellings, key=lambda key: (isinstance(key, str), key))]
        new_codes = {position: code for code, group in enumerate(groups) for position in group}
        codes = np.array([*map(new_codes.get, range(len(self.levels))), -1], np.int32)
        return replace(self, levels=[self.levels[group[0]] for group in groups], codes=codes.take(self.codes))

    def as_numbers(self, notation: Notation = PLAIN) -> Numbers:
        found = {level: quantity for level in self.levels if (quantity := notation.find(level, self.name))}
        units = Counter(unit for _, unit in found.values())
        unit = units.most_common(1)[0][0] if units else "numbers"
        if strays := [level for level in self.levels if level not in found or found[level][1] != unit]:
            expected = f"just one of {' and '.join(sorted(units))}" if len(units) > 1 else notation.expected
            raise unreadable(self.name, strays, expected)
        values = np.array([*(value for value, _ in found.values()), np.nan])
        return Numbers(self.name, values[self.codes], unit).as_numbers(notation)

    def fit_numbers(self, notation: Notation = PLAIN) -> Numbers:
        """`as_numbers` at fit time, when the values settle what `notation` leaves open."""
        return self.as_numbers(notation.settled_by(self.levels, self.name))

    def as_labels(self) -> "Labels":
        return self


Column = Numbers | Labels
