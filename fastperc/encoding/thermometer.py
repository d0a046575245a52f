"""Ordered categories and binned numbers as thermometer codes."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_array, check_is_fitted

from fastperc.encoding.base import Encoder
from fastperc.encoding.columns import Column, Labels
from fastperc.encoding.files import rule_from_file, rule_to_file
from fastperc.encoding.planning import thermometer_numbers
from fastperc.encoding.plans import ColumnPlan
from fastperc.encoding.reading import Table
from fastperc.encoding.rules import Binned, Ordered
from fastperc.encoding.sources import read_order
from fastperc.runtime.fitting import all_or_nothing
from fastperc.runtime.saved import Saved
from fastperc.runtime.scikit import Interval


@dataclass(eq=False, repr=False)
class ThermometerEncoder(Encoder):
    """Encode k ordered levels in k - 1 float32 inputs, of which level i turns on the first i.

    The order of categories is given or comes from an ordered dtype; it is never guessed. Numbers are cut into bins of
    about equally many rows. A missing value, or a category first seen after fitting, counts as the median level.

    Parameters
    ----------
    categories : dict or list, default=None
        The levels of columns, lowest first: a dict by column name or position, or a list with an entry for each
        column. Columns left out, or given None, must have an ordered dtype or hold numbers.
    n_bins : int, default=10
        The number of bins for numbers. With no more distinct values than this, each value is a level.
    feature_range : (float, float), default=(0, 1)
        The values for off and on.

    Attributes
    ----------
    rules_ : list of Ordered or Binned
        The levels or the bins of each column.
    feature_range_ : (float, float)
    record_encoder_ : callable
        From one dict or 1-D row to its 1-D inputs, in microseconds. Immutable, picklable and safe among threads.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only when X is a frame or holds dicts.
    """

    categories: Mapping | list | None = None
    _: KW_ONLY
    n_bins: int = 10
    feature_range: tuple[float, float] = (0, 1)

    _parameter_constraints = {
        "categories": [Mapping, list, tuple, None],
        "n_bins": [Interval(Integral, 2, None, closed="left")],
        "feature_range": [tuple, list],
    }

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the levels or the bins of each column of X. `y` is ignored."""
        table = self._open(X)
        orders = self._orders(table)
        self.rules_ = [self._fit_column(table.column(i), orders.get(i)) for i in range(self.n_features_in_)]
        self._keep([ColumnPlan(rule) for rule in self.rules_])
        return self

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The level, or the median of the bin, that the number of inputs nearer on than off stands for."""
        check_is_fitted(self)
        lit = check_array(X, ensure_min_features=0) > np.mean(self.feature_range_)
        widths = [len(rule.suffixes()) for rule in self.rules_]
        if lit.shape[1] != sum(widths):
            raise ValueError(f"X has {lit.shape[1]} inputs, but ThermometerEncoder makes {sum(widths)}.")
        blocks = np.split(lit, np.cumsum(widths)[:-1], axis=1)
        return np.column_stack([rule.decode(on.sum(axis=1)) for rule, on in zip(self.rules_, blocks, strict=True)])

    def _orders(self, table: Table) -> dict[int, Any]:
        if isinstance(self.categories, Mapping | None):
            return table.by_position(self.categories, "categories")
        if len(self.categories) != len(table.names):
            raise ValueError(f"`categories` lists {len(self.categories)} orders for {len(table.names)} columns.")
        return dict(enumerate(self.categories))

    def _fit_column(self, column: Column, order: Any) -> Ordered | Binned:
        if order is not None:
            return Ordered.fit(column.as_labels(), read_order(column.name, order))
        if isinstance(column, Labels) and column.order:
            return Ordered.fit(column, column.order)
        if column.missing().all():
            raise ValueError(f"Column {column.name!r} holds only missing values.")
        return Binned.fit(thermometer_numbers(column), self.n_bins)

    def _to_file(self) -> dict[str, Any]:
        return self._file_entries([rule_to_file(rule) for rule in self.rules_])

    def _from_file(self, saved: Saved) -> None:
        rules = [rule_from_file(entry) for entry in self._open_file(saved)]
        self.rules_ = [rule for rule in rules if isinstance(rule, Ordered | Binned)]
        if len(self.rules_) < len(rules):
            raise ValueError("the rules of a thermometer should be ordered or binned")
        self._keep([ColumnPlan(rule) for rule in self.rules_])
