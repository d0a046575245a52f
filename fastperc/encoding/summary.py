"""The report of what became of each column."""

from typing import NamedTuple

from fastperc.encoding.planning import ColumnPlan
from fastperc.encoding.rules import Binned, OneHot, Ordered, Scaled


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
        case Scaled(scale=scale):
            encoding = "linear" if scale.knee is None else "log"
        case OneHot(levels=levels):
            encoding = "binary" if len(levels) == 1 else "onehot"
        case Ordered() | Binned():
            encoding = "thermometer"
        case None:
            encoding = "flag" if plan.flagged else "drop"
    return ColumnSummary(name, encoding, plan.n_inputs, plan.note + "; missing values flagged" * plan.flagged)
