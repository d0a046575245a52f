"""The encoders in C. A cell is a number, NaN if it is missing, or for text what `<name>_category` gives."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastperc.encoding.cells import numbers_among
from fastperc.encoding.plans import LogPlan, Plan
from fastperc.encoding.records import RecordEncoder
from fastperc.encoding.rules import CategoryRule, NumberRule
from fastperc.encoding.vocabulary import MISSING
from fastperc.serving.c.program import Program, block, loop, number
from fastperc.serving.columns import used_columns


def _operator(template: str) -> Callable[..., "Value"]:
    return lambda value, *others: value.apply(template, *others)


@dataclass(frozen=True)
class Value:
    """A double in a column's block. Arithmetic adds statements, so the rules' own formulas write the C."""

    program: Program
    lines: list[str]
    name: str

    def apply(self, template: str, *others: Any) -> "Value":
        name, names = f"v{len(self.lines)}", (x.name if isinstance(x, Value) else number(x) for x in (self, *others))
        self.lines.append(f"const double {name} = {template.format(*names)};")
        return Value(self.program, self.lines, name)

    __add__ = __radd__ = _operator("{} + {}")
    __mul__ = __rmul__ = _operator("{} * {}")
    __sub__, __rsub__, __truediv__ = _operator("{} - {}"), _operator("{1} - {0}"), _operator("{} / {}")
    __lt__, __gt__, __ge__ = _operator("{} < {}"), _operator("{} > {}"), _operator("{} >= {}")
    __abs__, __mod__ = _operator("fabs({})"), _operator("{0} - floor({0} / {1}) * {1}")


# The functions of `encoding.scalars`.
isnan, where = _operator("{0} != {0}"), _operator("{} != 0 ? {} : {}")
clip = _operator("{0} < {1} ? {1} : {0} > {2} ? {2} : {0}")
floor, log, sin, cos = (_operator(f"{name}({{}})") for name in ("floor", "log", "sin", "cos"))


def _below(program: Program) -> str:
    search = "const int middle = (low + high) / 2;", "if (values[middle] <= x) low = middle; else high = middle;"
    lines = "int low = 0, high = count;", f"while (high - low > 1) {block(*search)}", "return low;"
    return program.function("below", "int", "double x, const double *values, int count", *lines)


def rank(value: Value, knots: list[float]) -> Value:
    program = value.program
    call = program.function(
        "rank",
        "double",
        "double x, const double *knots, int count",
        f"const int low = {_below(program)}(x, knots, count);",
        "if (!(x > knots[0]) || low == count - 1) return low;",
        "return low + (x / 2 - knots[low] / 2) / (knots[low + 1] / 2 - knots[low] / 2);",
    )
    return value.apply(f"{call}({{}}, {program.array('knots', knots, 'double')}, {len(knots)})")


def _position(cell: Value, rule: CategoryRule, is_text: bool) -> str:
    """Among the levels, or their count. A fraction may have been rounded to float32."""
    program, count = cell.program, len(rule.levels)
    if is_text:
        return f"{cell.name} >= 0 && {cell.name} < {count} ? (int){cell.name} : {count}"
    levels = np.array(rule.levels, np.float64)
    spellings = dict(zip(levels.astype(np.float32).tolist(), range(count), strict=True))
    spellings = {level: at for level, at in spellings.items() if isinstance(rule.levels[at], float)}
    spellings |= zip(levels.tolist(), range(count), strict=True)
    values, positions = zip(*sorted(spellings.items()), strict=True)
    table = program.array("levels", values, "double")
    cell.lines.append(f"const int nearest = {_below(program)}({cell.name}, {table}, {len(values)});")
    return f"{table}[nearest] == {cell.name} ? {program.array('positions', positions, 'int')}[nearest] : {count}"


def _column(cell: Value, plan: Plan, is_text: bool, start: int) -> None:
    """Write its inputs from `start` on."""
    xp, program, lines = sys.modules[__name__], cell.program, cell.lines
    if isinstance(plan, LogPlan):
        lines.append(f"inputs[{start}] = {plan.scale.apply(cell, xp).name};")
        return
    gaps = [] if is_text else dict.fromkeys(numbers_among(plan.placeholders))
    missing = cell.apply(" || ".join(["{0} != {0}", *(f"{{0}} == {number(gap)}" for gap in gaps)]))
    if isinstance(plan.rule, NumberRule):
        inputs = plan.rule.inputs(where(missing, np.nan, cell), xp)
        lines += [f"inputs[{start + place}] = (float){each.name};" for place, each in enumerate(inputs)]
    elif isinstance(rule := plan.rule, CategoryRule):
        table = rule.inputs(np.append(np.arange(len(rule.levels) + 1), MISSING)).astype(np.float32)
        found, size = _position(cell, rule, is_text), table.shape[1]
        lines.append(f"const int position = {missing.name} != 0 ? {len(table) - 1} : {found};")
        is_one_hot = np.array_equal(table, np.eye(*table.shape))  # whose table would grow with the square of the levels
        entry = "position == input" if is_one_hot else f"{program.array('inputs', table)}[position * {size} + input]"
        lines.append(loop("input", size, f"inputs[{start} + input] = {entry};") * (size > 0))
    if plan.flagged:
        lines.append(f"inputs[{start + len(plan.suffixes()) - 1}] = {missing.name};")


def encoding(program: Program, encoder: RecordEncoder, given: str) -> tuple[str, int]:
    """A function `(row, y)` from a row of the C type `given` to doubles, which returns whether a cell is infinite; and
    the count of those."""
    used, lines, start = used_columns(encoder, "C"), ["int infinite = 0;"], 0
    for place, (name, plan) in enumerate(zip(encoder.names, encoder.plans, strict=True)):
        if name in used:
            cell = Value(program, [f"const double cell = row[{place}];"], "cell")
            cell.lines.append("infinite |= fabs(cell) == (double)INFINITY;" * (getattr(plan, "rule", True) is not None))
            _column(cell, plan, used[name].kind == "O", start)
            lines.append(f"/* {program.string(name[:80])} */\n{block(*cell.lines)}")
            start += len(plan.suffixes())
    low, high = encoder.feature_range
    value = f"inputs[input] * {number(high - low)} + {number(low)}"
    value = f"inputs[{program.array('order', encoder.order, 'int')}[input]]" if encoder.order else value
    size = len(encoder.order) or start
    lines += [loop("input", size, f"y[input] = {value};"), "return infinite;"]
    return program.function("encode", "int", f"const {given} *row, double *y", f"double inputs[{start}];", *lines), size
