"""The report of what became of each column."""

from typing import NamedTuple

from fastperc.encoding.curves import Curve
from fastperc.encoding.min_max import MinMax
from fastperc.encoding.places import Numbered, Ranked, Words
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
        case Continuous([Curve(maps=[MinMax(knee=float()), *_]), *_]):
            encoding = "log"
        case Continuous():
            encoding = "linear"
        case Binary():
            encoding = "binary"
        case OneHot(levels=levels):
            encoding = "binary" if len(levels) == 1 else "onehot"
        case Ordered() | Binned():
            encoding = "thermometer"
        case Ranked():
            encoding = "curves"
        case Numbered(form=form):
            encoding = {"lamps": "onehot", "curve": "curves"}.get(form, form)
        case Words():
            encoding = "words"
        case None:
            encoding = "flag" if plan.flagged else "drop"
    notes = [plan.note]
    if isinstance(plan.rule, NumberRule):
        spelling = {"unit": plan.rule.notation.symbol, "order": plan.rule.notation.date_order}
        notes += [f"{what} {value}" for what, value in spelling.items() if value]
    if plan.placeholders:
        notes.append(", ".join(map(str, plan.placeholders)) + " taken as missing")
    return ColumnSummary(name, encoding, plan.n_inputs, "; ".join(notes + ["missing values flagged"] * plan.flagged))
