"""Encoding one record at a time, by the same rules as columns but with no array on the way."""

from bisect import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from datetime import date, timedelta
from functools import lru_cache
from math import isinf, nan
from operator import call
from struct import Struct
from typing import Any

import numpy as np

from fastperc.encoding import scalars
from fastperc.encoding.cells import (
    LARGEST,
    Label,
    Unit,
    changed_unit,
    has_infinity,
    numbers_among,
    to_label,
    to_level,
    to_seconds,
)
from fastperc.encoding.inputs import to_range
from fastperc.encoding.names import cells_named, takes_no_records
from fastperc.encoding.notation import PLAIN, Notation
from fastperc.encoding.places import Ranked, Words
from fastperc.encoding.plans import ColumnPlan, LogPlan, Plan
from fastperc.encoding.rules import CategoryRule, NumberRule
from fastperc.encoding.vocabulary import Vocabulary
from fastperc.runtime.scikit import check_feature_names_in

CellEncoder = Callable[[Any], bytes]  # to the cell's inputs, as they lie in an array
_REMEMBERED_BYTES = 1 << 18  # for each column of categories
_REMEMBERED_TYPES = frozenset([str, int, float, bool, type(None)])  # whose equal values are one category


@dataclass(frozen=True)
class RecordEncoder:
    """Turns one dict, or one 1-D row, into the 1-D inputs that the encoder's `transform` gives for it.

    It can be pickled and shared among threads, and a later fit of the encoder leaves it as it is.
    """

    # These follow from the fields, and are no part of its state.
    __slots__ = ("__dict__", "_encoders", "_order", "unread")

    owner: str  # the encoder's class, for messages
    names: tuple[str, ...]
    by_name: bool  # the names came with the training data
    plans: tuple[Plan, ...]
    feature_range: tuple[float, float]
    dtype: Any = np.float32
    order: tuple[int, ...] = ()  # in which the inputs come out, if not in that of the plans

    def __post_init__(self) -> None:
        self._encoders: list[CellEncoder]
        object.__setattr__(self, "_encoders", list(map(_cell_encoder, self.names, self.plans)))
        self._order: np.ndarray
        object.__setattr__(self, "_order", np.array(self.order, np.intp))
        self.unread: frozenset[str]  # the columns that give no input
        pairs = zip(self.names, self.plans, strict=True)
        unread = frozenset(name for name, plan in pairs if not (isinstance(plan, LogPlan) or plan.n_inputs))
        object.__setattr__(self, "unread", unread)

    @classmethod
    def of(
        cls, estimator: Any, plans: Sequence[Plan], feature_range: tuple, dtype: Any, order: Sequence[int] = ()
    ) -> "RecordEncoder":
        names, by_name = tuple(check_feature_names_in(estimator).tolist()), hasattr(estimator, "feature_names_in_")
        return cls(type(estimator).__name__, names, by_name, tuple(plans), feature_range, dtype, tuple(order))

    def __reduce__(self) -> Any:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    def __call__(self, record: Any) -> np.ndarray:
        packed = bytearray().join(map(call, self._encoders, self.cells(record)))
        inputs = np.frombuffer(packed, self.dtype)
        return inputs.take(self._order) if self.order else to_range(inputs, self.feature_range)

    def cells(self, record: Any) -> Sequence[Any] | np.ndarray:
        """In the order of `names`."""
        if type(record) is dict and self.by_name:
            try:
                return [record[name] for name in self.names]
            except KeyError:
                pass
        if hasattr(record, "keys"):  # a row of a pandas frame is no Mapping
            if not self.by_name:
                raise takes_no_records(self.owner)
            return cells_named(self.names, record, self.unread)
        cells = record.tolist() if isinstance(record, np.ndarray) and record.dtype.kind not in "mM" else record
        if isinstance(cells, str | bytes) or not isinstance(cells, Sequence | np.ndarray):
            raise TypeError(f"A record must be a dict or a 1-D row, not a {type(record).__name__}.")
        if len(cells) != len(self.names):
            raise ValueError(
                f"X has {len(cells)} features, but {self.owner} is expecting {len(self.names)} features as input."
            )
        return cells


def _cell_encoder(name: str, plan: Plan) -> CellEncoder:
    if isinstance(plan, LogPlan):
        read, share, pack = _number_reader(name, plan.unit, plan.notation, []), plan.scale.apply, Struct("d").pack
        return lambda cell: pack(share(read(cell), scalars))
    if not plan.n_inputs:
        return lambda cell: b""
    if not isinstance(plan.rule, NumberRule):
        return _category_encoder(name, plan, plan.rule)
    read = _number_reader(name, plan.rule.unit, plan.rule.notation, plan.placeholders)
    inputs, pack = plan.rule.inputs, Struct(f"{plan.n_inputs}f").pack
    if plan.flagged:
        return _with_shortcut(plan, lambda cell: pack(*inputs(value := read(cell), scalars), value != value))
    return _with_shortcut(plan, lambda cell: pack(*inputs(read(cell), scalars)))


def _with_shortcut(plan: ColumnPlan, encode: CellEncoder) -> CellEncoder:
    """Most cells of a table network are plain numbers between two knots, or codes that come again."""
    rule = plan.rule
    if not isinstance(rule, Ranked) or rule.unit != "numbers" or plan.placeholders:
        return encode
    if rule.codes:
        return _remembering(encode, plan)
    knots, pack = rule.curves[0].values, Struct("f" + "4x" * plan.flagged).pack
    low, high = max(knots[0], -1e300), min(knots[-1], 1e300)

    def encode_quickly(cell: Any) -> bytes:
        if (type(cell) is float or type(cell) is int) and low <= cell < high:
            above = bisect(knots, cell)
            return pack(above - (knots[above] - cell) / (knots[above] - knots[above - 1]))
        return remembered(cell)

    remembered = _remembering(encode, plan)
    return encode_quickly


def _remembering(encode: CellEncoder, plan: ColumnPlan) -> CellEncoder:
    remembered = lru_cache(_REMEMBERED_BYTES // (4 * plan.n_inputs + 200))(encode)
    return lambda cell: remembered(cell) if type(cell) in _REMEMBERED_TYPES else encode(cell)


def _number_reader(name: str, unit: Unit, notation: Notation, placeholders: list[Label]) -> Callable[[Any], float]:
    """From a cell to its number, or NaN if it is missing."""
    gaps, gap_numbers = Vocabulary(placeholders, ignore_case=True), frozenset(numbers_among(placeholders))

    def read_label(label: Label | timedelta | None) -> float:
        if isinstance(label, timedelta):
            value, found = to_seconds(label), "durations"
        elif label is None or (placeholders and gaps.position(label) != gaps.unknown):
            return nan
        else:
            value, found = notation.read(label, name)
        if found != unit and not isinf(value):
            raise changed_unit(name, found, unit)
        return value

    def read(cell: Any) -> float:
        is_plain = type(cell) is float or (type(cell) is int and -LARGEST < cell < LARGEST)
        value = float(cell) if is_plain and unit == "numbers" else read_label(to_label(cell, name))
        if value in gap_numbers:
            return nan
        if isinf(value):
            raise has_infinity(name)
        return value

    return read


def _category_encoder(name: str, plan: ColumnPlan, rule: CategoryRule | Words | None) -> CellEncoder:
    """Without a rule, a column gives just its flag."""
    gaps = Vocabulary(plan.placeholders, ignore_case=True)

    def encode(cell: Any) -> bytes:
        label = to_level(cell, name)
        if label is not None and isinstance(cell, date | np.datetime64):  # a column of dates is one of numbers
            label = PLAIN.read(label, name)[0]
        if gaps.position(label) != gaps.unknown:
            label = None
        if rule and isinstance(label, float) and isinf(label):
            raise has_infinity(name)
        inputs = rule.of_labels([label])[0] if rule else []
        return np.concatenate([inputs, [label is None] * plan.flagged], dtype=np.float32).tobytes()

    return _remembering(encode, plan)
