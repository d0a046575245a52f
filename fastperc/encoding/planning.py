"""Choosing the rule for each column of a table."""

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from fastperc.encoding.cells import Label
from fastperc.encoding.columns import Column, Labels, Numbers
from fastperc.encoding.guessing import FEW_LEVELS, has_heavy_tail, interpret, is_identifier
from fastperc.encoding.reading import Table, read_order
from fastperc.encoding.rules import Binned, OneHot, Ordered, Rule, Scaled, median
from fastperc.encoding.scale import Scale

_CHOICES = ("drop", "linear", "log", "onehot", "thermometer")
_ENOUGH_ROWS = 10


@dataclass(frozen=True)
class ColumnPlan:
    """What becomes of one column. With neither a rule nor a flag, it is dropped."""

    rule: Rule | None
    flagged: bool  # a last input is on where the value is missing
    note: str  # for people only

    def suffixes(self) -> list[str]:
        return (self.rule.suffixes() if self.rule else []) + ["=missing"] * self.flagged

    @property
    def n_inputs(self) -> int:
        return len(self.suffixes())

    def encode(self, column: Column) -> Iterator[np.ndarray]:
        if self.rule:
            yield self.rule.encode(column)
        if self.flagged:
            yield column.missing()[:, None]


@dataclass
class Planner:
    min_frequency: int | Literal["auto"]
    max_categories: int
    n_bins: int

    def plan_table(self, table: Table, choices: dict[int, Any], max_inputs: int | None) -> list[ColumnPlan]:
        plans = [self._plan(table, position, choices.get(position)) for position in range(len(table.names))]
        if max_inputs is not None:
            for position, room in enumerate(_share_budget([plan.n_inputs for plan in plans], max_inputs)):
                if room < plans[position].n_inputs:
                    plan = self._plan(table, position, choices.get(position), room)
                    plans[position] = replace(plan, note=f"{plan.note}; narrowed by max_inputs".removeprefix("; "))
        return plans

    def _plan(self, table: Table, position: int, choice: Any, room: int | None = None) -> ColumnPlan:
        name = table.names[position]
        if isinstance(choice, str) and choice not in _CHOICES:
            raise ValueError(f"The override of column {name!r} must be an order or one of {_CHOICES}, not {choice!r}.")
        if not isinstance(choice, str | None):
            choice = read_order(name, choice)
        if choice == "drop":
            return ColumnPlan(None, False, "as asked")

        column = table.column(position)
        missing = column.missing()
        if missing.all():
            return ColumnPlan(None, False, "always missing")
        # Where only one input is allowed, the values matter more than the flag.
        flagged = bool(missing.any()) and room != 1
        rule, note = self._choose(column, choice, table.n_rows if room is None else room - flagged)
        return ColumnPlan(rule, flagged, note)

    def _choose(self, column: Column, choice: str | list[Label] | None, room: int) -> tuple[Rule | None, str]:
        """A rule of at most `room` inputs, or none, with a note for the summary."""
        if isinstance(choice, list):
            return _ordered(column.as_labels(), choice, room)
        if choice == "onehot":
            return _one_hot(column.as_labels(), 1, room)
        if isinstance(column, Labels) and column.order and choice in (None, "thermometer"):
            return _ordered(column, column.order, room if choice else min(room, self.max_categories))
        if choice == "thermometer":
            rule = Binned.fit(thermometer_numbers(column), min(self.n_bins, room + 1))
            return (rule, f"{len(rule.medians)} bins") if rule.edges else (None, "constant")
        if choice is not None:
            return _scaled(column.as_numbers(), log=choice == "log")

        column = interpret(column)
        if is_identifier(column):
            return None, "identifier"
        if isinstance(column, Numbers):
            return _scaled(column, log=None)
        return _one_hot(column, self._min_count(column), min(room, self.max_categories))

    def _min_count(self, labels: Labels) -> int:
        if self.min_frequency != "auto":
            return self.min_frequency
        # In a short table every category has few rows, so there the bar is lower.
        floor = 2 if len(labels.levels) > FEW_LEVELS else 1
        return max(floor, min(_ENOUGH_ROWS, math.ceil(len(labels.codes) / 100)))


def thermometer_numbers(column: Column) -> Numbers:
    """The numbers to bin in a column that has no order of levels."""
    try:
        return column.as_numbers()
    except ValueError as error:
        if isinstance(column, Numbers):
            raise
        raise ValueError(f"{error} For categories, give their order or an ordered dtype.") from None


def _scaled(numbers: Numbers, *, log: bool | None) -> tuple[Rule | None, str]:
    values = numbers.present()
    if values.min() == values.max():
        return None, "constant"
    if log is None:
        log = numbers.unit in ("numbers", "durations") and has_heavy_tail(values)
    return Scaled(Scale.fit(values, log=log), median(values), numbers.unit), numbers.unit


def _ordered(labels: Labels, order: list[Label], room: int) -> tuple[Rule | None, str]:
    rule = Ordered.fit(labels, order, max_levels=room + 1)
    if not rule.cuts:
        return None, "constant"
    n_levels, n_groups = len(labels.levels), len(rule.cuts) + 1
    return rule, f"{n_levels} levels" + (f", merged into {n_groups}" if n_groups < n_levels else "")


def _one_hot(labels: Labels, min_count: int, room: int) -> tuple[Rule | None, str]:
    levels, counts = labels.levels, labels.counts()
    note = f"{len(levels)} categories"
    if len(levels) == 1:
        return None, "constant"
    if len(levels) == 2:
        return OneHot(levels[1:], other=False), note
    n_kept = int(np.count_nonzero(counts >= min_count))
    if n_kept == 0:
        return None, f"{note}, all rare"
    # A lone rare category has nothing to merge with.
    if n_kept >= len(levels) - 1 and len(levels) <= room:
        return OneHot(levels, other=False), note
    n_kept = min(n_kept, room - 1 if room > 2 else room)
    kept = np.sort(np.argsort(-counts, kind="stable")[:n_kept])
    # Beside a single category, or where there is no room, the rest are told by all inputs being off.
    rule = OneHot([levels[i] for i in kept], other=1 < n_kept < room)
    return rule, f"{note}, the {len(levels) - n_kept} rarest merged"


def _share_budget(widths: list[int], max_inputs: int) -> list[int]:
    """Take inputs from whichever column is widest until the total fits. No column loses its last input."""
    if (n_columns := np.count_nonzero(widths)) > max_inputs:
        raise ValueError(
            f"max_inputs={max_inputs} is too few for {n_columns} useful columns, which need an input each. "
            'Raise it, or choose columns to "drop" in `overrides`.'
        )
    rooms = list(widths)
    widest = [(-width, position) for position, width in enumerate(widths)]
    heapq.heapify(widest)
    for _ in range(sum(widths) - max_inputs):
        position = widest[0][1]
        rooms[position] -= 1
        heapq.heapreplace(widest, (-rooms[position], position))
    return rooms
