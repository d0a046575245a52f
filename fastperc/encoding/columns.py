"""The two forms that every column takes once it is read, whichever library held it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fastperc.encoding.cells import Label, Unit, to_label, to_quantity


@dataclass
class Numbers:
    name: str
    values: np.ndarray  # (rows,) of a real dtype, NaN where missing
    unit: Unit = "numbers"

    def missing(self) -> np.ndarray:
        return np.isnan(self.values)

    def floats(self, unit: Unit | None = None) -> np.ndarray:
        """The values as float64, NaN where missing. `unit` is what the column held at fit time."""
        # A column of nothing but missing values comes in whatever dtype its library guessed.
        if unit not in (None, self.unit) and not self.missing().all():
            raise ValueError(f"Column {self.name!r} holds {self.unit}, but held {unit} at fit time.")
        return self.values.astype(np.float64, copy=False)

    def present(self) -> np.ndarray:
        return self.floats()[~self.missing()]

    def as_numbers(self) -> "Numbers":
        if np.isinf(self.values).any():
            raise ValueError(f"Column {self.name!r} contains infinity. Replace it with a number or a missing value.")
        return self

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

    def counts(self) -> np.ndarray:
        """(levels,) the number of rows of each level."""
        return np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]

    def positions_in(self, known: Sequence[Label]) -> np.ndarray:
        """(levels,) where each level is in `known`, or -1.

        The number 2 and the text "2" match, because a CSV reader gives either, depending on the other rows.
        So do a fraction and its rounding to float32.
        """
        exact = {label: position for position, label in enumerate(known)}
        spelled = {_value(label): position for label, position in exact.items() if isinstance(label, str)}
        rounded = {_as_float32(label): position for label, position in exact.items() if isinstance(label, float)}

        def find(level: Label) -> int:
            if level in exact:
                return exact[level]
            if isinstance(level, str):
                number = _value(level)
                return -1 if number is None else exact.get(number, -1)
            return spelled.get(level, rounded.get(_as_float32(level), -1) if isinstance(level, float) else -1)

        return np.array([find(level) for level in self.levels], dtype=np.intp)

    def as_numbers(self) -> Numbers:
        values, units = [], set()
        for level in self.levels:
            if (quantity := to_quantity(level)) is None:
                raise ValueError(f"Column {self.name!r} must hold numbers or ISO dates, but holds {level!r}.")
            values.append(quantity[0])
            units.add(quantity[1])
        if len(units) > 1:
            raise ValueError(f"Column {self.name!r} mixes {' and '.join(sorted(units))}.")
        return Numbers(self.name, np.array([*values, np.nan])[self.codes], *units).as_numbers()

    def as_labels(self) -> "Labels":
        return self


Column = Numbers | Labels


def _as_float32(number: float) -> float:
    return float(np.float32(number)) if abs(number) < 1e38 else number


def _value(label: Label) -> float | None:
    quantity = to_quantity(label)
    return None if quantity is None else quantity[0]
