"""What becomes of one column, once an encoder is fitted."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from fastperc.encoding.cells import Label, Unit
from fastperc.encoding.columns import Column, Labels
from fastperc.encoding.min_max import MinMax
from fastperc.encoding.notation import Notation
from fastperc.encoding.places import Numbered, Ranked, Words
from fastperc.encoding.rules import Binary, Binned, Continuous, NumberRule, OneHot, Ordered

Rule = Continuous | Binned | Binary | OneHot | Ordered | Ranked | Numbered | Words


@dataclass(frozen=True)
class ColumnPlan:
    """With neither a rule nor a flag, the column is dropped."""

    rule: Rule | None
    flagged: bool = False  # a last input is on where the value is missing
    note: str = ""  # for people only
    placeholders: list[Label] = field(default_factory=list)  # the values that were listed as missing

    def suffixes(self) -> list[str]:
        return (self.rule.suffixes() if self.rule else []) + ["=missing"] * self.flagged

    @property
    def n_inputs(self) -> int:
        return len(self.suffixes())

    def read(self, column: Column) -> Column:
        column = column.without(self.placeholders)
        if isinstance(self.rule, NumberRule) and isinstance(column, Labels):
            column = column.as_numbers(self.rule.notation).without(self.placeholders)  # now in any spelling
        return column

    def encode(self, column: Column) -> Iterator[np.ndarray]:
        column = self.read(column)
        if self.rule:
            yield self.rule.encode(column)
        if self.flagged:
            yield column.missing()[:, None]


@dataclass(frozen=True)
class LogPlan:
    """A column of `LogScaler`, which leaves missing values as they are."""

    scale: MinMax
    unit: Unit
    notation: Notation

    def suffixes(self) -> list[str]:
        return [""]


Plan = ColumnPlan | LogPlan
