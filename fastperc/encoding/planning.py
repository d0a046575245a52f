"""Choosing the rule for each column of a table."""

import heapq
import math
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from fastperc.encoding import scalars
from fastperc.encoding.cells import Label
from fastperc.encoding.columns import Column, Labels, Numbers
from fastperc.encoding.curves import Curve, Map, Pieces
from fastperc.encoding.cycles import Wave, cycles_in
from fastperc.encoding.guessing import FEW_LEVELS, check_separator, interpret, is_identifier
from fastperc.encoding.min_max import MinMax
from fastperc.encoding.notation import PLAIN, Notation
from fastperc.encoding.overrides import Override, read_override
from fastperc.encoding.plans import ColumnPlan, Rule
from fastperc.encoding.reading import Table
from fastperc.encoding.rules import Binary, Binned, Continuous, OneHot, Ordered, median
from fastperc.encoding.scaling import fit_maps
from fastperc.encoding.vocabulary import case_has_meaning

_ENOUGH_ROWS = 10
Choice = tuple[Rule | None, str]  # with a note for the summary


class ColumnPlanner(ABC):
    """Reads a column as it is meant, and drops it if it says nothing. A subclass chooses the rule."""

    def plan(self, table: Table, position: int, override: Override, room: int = sys.maxsize) -> ColumnPlan:
        if override.encoding == "drop":
            return ColumnPlan(None, note="as asked")
        check_separator(table.names)
        column, placeholders = table.column(position).without(override.missing), override.missing
        if not column.missing().all():
            column = self.as_meant(column, override).without(placeholders)
        if (missing := column.missing()).all():
            return ColumnPlan(None, note="always missing")
        if override.encoding is None and not _is_ordered(column) and self.is_identifier(column):
            return ColumnPlan(None, bool(missing.any()), "identifier", placeholders)
        # Where only one input is allowed, the values matter more than the flag.
        flagged = bool(missing.any()) and room != 1
        rule, note = self.choose(column, override, room - flagged)
        return ColumnPlan(rule, flagged, note, placeholders)

    def as_meant(self, column: Column, override: Override) -> Column:
        """As numbers or as categories, by the override, by the dtype, or else by the look of the values."""
        encoding = override.encoding
        if isinstance(encoding, list) or encoding == "onehot":
            return column.as_labels()
        if encoding == "thermometer":
            return column if _is_ordered(column) else thermometer_numbers(column, override.notation)
        if encoding or override.cycles or override.notation != PLAIN:
            return column.fit_numbers(override.notation)
        return column if _is_ordered(column) else interpret(column)

    def is_identifier(self, column: Column) -> bool:
        return is_identifier(column)

    @abstractmethod
    def choose(self, column: Column, override: Override, room: int) -> Choice:
        """A rule of at most `room` inputs, or none."""


@dataclass
class Planner(ColumnPlanner):
    """That of `TableEncoder`."""

    min_frequency: int | Literal["auto"]
    max_categories: int
    n_bins: int

    def plan_table(self, table: Table, choices: dict[int, Any], max_inputs: int | None) -> list[ColumnPlan]:
        overrides = [read_override(name, choices.get(position)) for position, name in enumerate(table.names)]
        plans = [self.plan(table, position, override) for position, override in enumerate(overrides)]
        if max_inputs is not None:
            for position, room in enumerate(_share_budget([plan.n_inputs for plan in plans], max_inputs)):
                if room < plans[position].n_inputs:
                    plan = self.plan(table, position, overrides[position], room)
                    plans[position] = replace(plan, note=f"{plan.note}; narrowed by max_inputs".removeprefix("; "))
        return plans

    def choose(self, column: Column, override: Override, room: int) -> Choice:
        encoding = override.encoding
        if isinstance(column, Numbers) and encoding == "thermometer":
            rule = Binned.fit(column, min(self.n_bins, room + 1))
            return (rule, f"{len(rule.medians)} bins") if rule.edges else (None, "constant")
        if isinstance(column, Numbers):
            return _continuous(column, override, room)
        if encoding is None:
            room = min(room, self.max_categories)
        order = encoding if isinstance(encoding, list) else column.order
        if order and encoding != "onehot":
            return _ordered(column, order, room, override.case_sensitive)
        column, ignore_case = one_spelling(column, override)
        return _one_hot(column, 1 if encoding else self._min_count(column), room, ignore_case=ignore_case)

    def _min_count(self, labels: Labels) -> int:
        if self.min_frequency != "auto":
            return self.min_frequency
        # In a short table every category has few rows, so there the bar is lower.
        floor = 2 if len(labels.levels) > FEW_LEVELS else 1
        return max(floor, min(_ENOUGH_ROWS, math.ceil(len(labels.codes) / 100)))


def _is_ordered(column: Column) -> bool:
    return isinstance(column, Labels) and bool(column.order)


def one_spelling(labels: Labels, override: Override) -> tuple[Labels, bool]:
    """The categories, and whether their case and spacing are ignored."""
    case_sensitive = override.case_sensitive
    if case_sensitive is None:
        case_sensitive = case_has_meaning(labels.levels, labels.counts, labels.spellings)
    return (labels, False) if case_sensitive else (labels.with_one_spelling(), True)


def is_constant(numbers: Numbers, override: Override) -> bool:
    """Sums of shares differ by rounding alone."""
    (low, high), is_guessed = numbers.ordered[[0, -1]].tolist(), override.encoding is None
    return high - low <= 4 * numbers.precision * max(-low, high) * (is_guessed and len(numbers.ordered) >= FEW_LEVELS)


def chosen_cycles(numbers: Numbers, ordered: np.ndarray, override: Override) -> list[str]:
    """Those that were asked for, or else that these sorted values of the column show."""
    if override.cycles and numbers.unit == "numbers":
        raise ValueError(f"Column {numbers.name!r} holds numbers, and only dates and times have cycles.")
    if override.cycles is None and override.encoding is None:
        return cycles_in(ordered, numbers.unit)
    return override.cycles or []


def thermometer_numbers(column: Column, notation: Notation = PLAIN) -> Numbers:
    """The numbers to bin in a column that has no order of levels."""
    try:
        return column.fit_numbers(notation)
    except ValueError as error:
        if isinstance(column, Numbers):
            raise
        raise ValueError(f"{error} For categories, give their order or an ordered dtype.") from None


def _continuous(numbers: Numbers, override: Override, room: int) -> Choice:
    """An encoding that was asked for takes all values as they are."""
    values, unit, is_guessed = numbers.ordered, numbers.unit, override.encoding is None
    if is_constant(numbers, override):
        return None, "constant"
    maps: list[Map]
    if is_guessed:
        maps, central = fit_maps(values, may_log=unit in ("numbers", "durations"))
    else:
        maps, central = [MinMax.fit(values, log=override.encoding == "log")], values
    cycles = chosen_cycles(numbers, central, override)
    cycles, fill = cycles[: (room - 1) // 2], median(values)
    for each in maps:
        fill = each.apply(fill, scalars)
    curves = [Curve("", maps, scalars.clip(fill, 0.0, 1.0))]
    # A missing date lies at the centre of the circle.
    curves += [Curve(f":{wave}({cycle})", [Wave(cycle, wave)], 0.5) for cycle in cycles for wave in ("sin", "cos")]
    notes = [unit] + ["wide gaps shrunk"] * any(isinstance(each, Pieces) for each in maps)
    notes += [f"cycles: {', '.join(cycles)}"] * bool(cycles)
    return Continuous(curves, unit, numbers.notation), "; ".join(notes)


def _ordered(labels: Labels, order: list[Label], room: int, case_sensitive: bool | None) -> Choice:
    rule = Ordered.fit(labels, order, room + 1, case_sensitive)
    if not rule.cuts:
        return None, "constant"
    n_levels, n_groups = len(set(rule.vocabulary.positions(labels.levels))), len(rule.cuts) + 1
    return rule, f"{n_levels} levels" + (f", merged into {n_groups}" if n_groups < n_levels else "")


def _one_hot(labels: Labels, min_count: int, room: int, *, ignore_case: bool) -> Choice:
    levels, counts = labels.levels, labels.counts
    note = f"{len(levels)} categories"
    if len(levels) == 1:
        return None, "constant"
    if len(levels) == 2:
        return Binary(levels, ignore_case=ignore_case), note
    n_kept = int(np.count_nonzero(counts >= min_count))
    if n_kept == 0:
        return None, f"{note}, all rare"
    # A lone rare category has nothing to merge with.
    if n_kept >= len(levels) - 1 and len(levels) <= room:
        return OneHot(levels, other=False, ignore_case=ignore_case), note
    n_kept = min(n_kept, room - 1 if room > 2 else room)
    kept = np.sort(np.argsort(-counts, kind="stable")[:n_kept])
    # Beside a single category, or where there is no room, the rest are told by all inputs being off.
    rule = OneHot([levels[i] for i in kept], other=1 < n_kept < room, ignore_case=ignore_case)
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
