"""The report of what became of each column."""

from typing import NamedTuple

import numpy as np

from fastperc.encoding.cells import Label
from fastperc.encoding.cycles import DAY
from fastperc.encoding.plans import ColumnPlan
from fastperc.encoding.rules import Binary, Binned, Continuous, NumberRule, OneHot, Ordered


class ColumnSummary(NamedTuple):
    column: str
    encoding: str
    inputs: int
    note: str


class Summary(list[ColumnSummary]):
    """A row for each column. It prints as a table, and `pandas.DataFrame` takes it."""

    def __repr__(self) -> str:
        rows = [ColumnSummary._fields, *self, ("total", "", sum(row.inputs for row in self), "")]
        width = max(len(str(row[0])) for row in rows)
        return "\n".join(f"{row[0]:{width}}  {row[1]:11}  {row[2]:>6}  {row[3]}".rstrip() for row in rows)


def summarize(name: str, plan: ColumnPlan) -> ColumnSummary:
    match plan.rule:
        case Continuous(scale=scale):
            encoding = "linear" if scale.knee is None else "log"
        case Binary():
            encoding = "binary"
        case OneHot(levels=levels):
            encoding = "binary" if len(levels) == 1 else "onehot"
        case Ordered() | Binned():
            encoding = "thermometer"
        case None:
            encoding = "flag" if plan.flagged else "drop"
    notes = [plan.note]
    if isinstance(plan.rule, NumberRule):
        notes += _how_it_is_read(plan.rule)
    if plan.placeholders:
        notes.append(", ".join(_spelled(value, plan) for value in plan.placeholders) + " taken as missing")
    return ColumnSummary(name, encoding, plan.n_inputs, "; ".join(notes + ["missing values flagged"] * plan.flagged))


def _how_it_is_read(rule: NumberRule) -> list[str]:
    said = {"unit": rule.notation.symbol, "order": rule.notation.date_order}
    return [f"{what} {value}" for what, value in said.items() if value]


def _spelled(value: Label, plan: ColumnPlan) -> str:
    if not isinstance(value, float):
        return str(value)
    is_date = isinstance(plan.rule, NumberRule) and plan.rule.unit in ("dates", "zoned dates")
    return str(np.datetime64(int(value // DAY), "D")) if is_date else f"{value:.12g}"
