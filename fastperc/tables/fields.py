"""From the plans of a table's columns to the lookup layer that reads their inputs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastperc.data.scaler import Scaler
from fastperc.encoding.columns import Column, Numbers
from fastperc.encoding.places import Numbered, Ranked, Words
from fastperc.encoding.plans import ColumnPlan
from fastperc.encoding.reading import Table
from fastperc.kernels.network.layers.lookup import CURVES, VECTOR
from fastperc.network.layers.lookup import Lookup

FORMS = "curve", "vectors", "words", "lamps"  # in the order of the layer's inputs
PIECE_ROWS = 1 << 15
MOST_ENTRIES = 1 << 24  # which float32 counts exactly


class Field(NamedTuple):
    """One lookup. Its `entries` are the values at its knots, or the names of its vectors or lamps."""

    column: int
    name: str
    form: str
    entries: Sequence[Any]
    n_inputs: int = 1

    @property
    def n_values(self) -> int:
        return {"curve": CURVES, "lamps": len(self.entries)}.get(self.form, VECTOR)


def _fields_of(column: int, plan: ColumnPlan) -> list[Field]:
    """In the order of the plan's inputs."""
    rule, fields = plan.rule, []
    if isinstance(rule, Ranked):
        fields = [Field(column, curve.suffix, "curve", curve.values) for curve in rule.curves]
        fields += [Field(column, "code", "vectors", [None, *rule.codes])] * bool(rule.codes)
    elif isinstance(rule, Numbered):
        entries = {"curve": range(rule.n_knots), "vectors": [None, *rule.levels], "lamps": rule.levels}[rule.form]
        fields = [Field(column, "", rule.form, entries)]
    elif isinstance(rule, Words):
        fields = [Field(column, "", "words", range(rule.n_buckets), rule.size)]
    elif rule is not None:
        raise ValueError(f"A table network cannot look up {rule}.")
    return fields + [Field(column, "missing", "lamps", [False, True])] * plan.flagged


def _pieces(column: Column) -> list[tuple[slice, Column]]:
    """Numbers are encoded in pieces, whose intermediate arrays stay in cache."""
    if not isinstance(column, Numbers) or column.local or len(column.values) <= PIECE_ROWS:
        return [(slice(None), column)]
    spans = (slice(start, start + PIECE_ROWS) for start in range(0, len(column.values), PIECE_ROWS))
    return [(rows, replace(column, values=column.values[rows])) for rows in spans]


class Fields:
    """All lookups, sorted by their form.

    Attributes
    ----------
    order : the input of the plans that each input of the layer is
    starts : for each field, its first entry in the table that it shares with others
    """

    def __init__(self, plans: Sequence[ColumnPlan]) -> None:
        listed = [field for column, plan in enumerate(plans) for field in _fields_of(column, plan)]
        self.plans, self.all = plans, sorted(listed, key=lambda field: FORMS.index(field.form))
        self.order = np.argsort([FORMS.index(f.form) for f in listed for _ in range(f.n_inputs)], kind="stable")
        self.starts, ends = [], {"curve": 0, "vectors": 0, "lamps": 0}
        for field in self.all:
            table = "vectors" if field.form == "words" else field.form
            self.starts.append(ends[table])
            ends[table] += len(field.entries) * (field.form != "curve")
        if ends["vectors"] > MOST_ENTRIES:
            raise ValueError(f"X has {ends['vectors']:,} categories in all, but the limit is {MOST_ENTRIES:,}.")
        n_curves, n_vectors, n_bags, n_flags = (sum(field.form == form for field in listed) for form in FORMS)
        bag_size = max((field.n_inputs for field in listed if field.form == "words"), default=0)
        self.layer = Lookup(n_curves, n_vectors, n_bags, bag_size, n_flags, ends["lamps"], max(ends["vectors"], 1))

    @property
    def scaler(self) -> Scaler:
        """It turns a place in a field's own entries into one in the shared table."""
        starts = np.repeat(self.starts, [field.n_inputs for field in self.all])
        return Scaler(-starts.astype(float), np.ones(starts.size))

    @cached_property
    def columns(self) -> np.ndarray:
        """The column that each of the layer's values comes from."""
        return np.repeat([field.column for field in self.all], [field.n_values for field in self.all])

    def encode(self, table: Table) -> np.ndarray:
        """(rows, inputs) for the layer, before `scaler`."""
        X, places, start = np.empty((table.n_rows, self.order.size), np.float32), self.order.argsort().tolist(), 0
        for position, plan in enumerate(self.plans):
            if n_inputs := plan.n_inputs:
                for rows, piece in _pieces(table.column(position)):
                    inputs = (each for block in plan.encode(piece) for each in block.T)
                    for place, each in zip(places[start : start + n_inputs], inputs, strict=True):
                        X[rows, place] = each
                start += n_inputs
                table.forget(position)
        return X
