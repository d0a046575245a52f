"""A whole table, as it comes, into the inputs of a network."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastperc.encoding.base import Encoder
from fastperc.encoding.files import plan_from_file, plan_to_file
from fastperc.encoding.planning import Planner
from fastperc.encoding.reading import Table
from fastperc.encoding.summary import Summary, summarize
from fastperc.runtime.fitting import all_or_nothing
from fastperc.runtime.parameters import COUNT, one_of
from fastperc.runtime.saved import Saved
from fastperc.runtime.scikit import Interval, check_feature_names_in


@dataclass(eq=False, repr=False)
class TableEncoder(Encoder):
    """Turn the columns of a table into few float32 inputs of similar range, choosing an encoding for each.

    Numbers and dates are scaled, by their logarithm if they have a heavy tail, with any wide gap shrunk so that an
    outlier cannot squeeze the rest. Dates gain their cycles. Unordered categories are one-hot, ordered ones a
    thermometer, and two values take one input. Missing values are filled and flagged. Constant and identifier columns
    are dropped. `summary()` tells what happened.

    Parameters
    ----------
    overrides : dict, default=None
        From a column's name or position to "linear", "log", "onehot", "thermometer" or "drop", or to the list of its
        levels, lowest first. Or to a dict with any of "encoding" (one of those), "date_order" ("DMY", "MDY" or "YMD"),
        "decimal" ("." or ","), "missing" (a list of values), "case_sensitive" (a bool) and "cycles" (a bool, or a
        list of "year", "week" and "day").
    feature_range : (float, float), default=(0, 1)
        The range of every input on the training data.
    max_inputs : int, default=None
        The most inputs in all. The widest columns merge categories or lose cycles until the total fits.
    min_frequency : int or "auto", default="auto"
        Unordered categories with fewer rows share one input. "auto" is 1% of the rows, and at most 10.
    max_categories : int, default=64
        The most inputs for the categories of a column that is not overridden.
    n_bins : int, default=10
        The number of bins for numbers that are overridden with "thermometer".

    Attributes
    ----------
    plans_ : list of ColumnPlan
        The fitted encoding of each column.
    feature_range_ : (float, float)
    record_encoder_ : callable
        From one dict or 1-D row to its 1-D inputs, in microseconds. Immutable, picklable and safe among threads.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only when X is a frame or holds dicts.
    """

    overrides: Mapping | None = None
    _: KW_ONLY
    feature_range: tuple[float, float] = (0, 1)
    max_inputs: int | None = None
    min_frequency: int | Literal["auto"] = "auto"
    max_categories: int = 64
    n_bins: int = 10

    _parameter_constraints = {
        "overrides": [Mapping, None],
        "feature_range": [tuple, list],
        "max_inputs": [*COUNT, None],
        "min_frequency": [*COUNT, *one_of("auto")],
        "max_categories": COUNT,
        "n_bins": [Interval(Integral, 2, None, closed="left")],
    }

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose and fit an encoding for each column of X. `y` is ignored."""
        self._fit(self._open(X))
        return self

    @all_or_nothing
    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """`fit` and then `transform`, reading each column once."""
        table = replace(self._open(X), kept={})
        self._fit(table)
        return self._encode(table, X)

    def _fit(self, table: Table) -> None:
        planner = Planner(self.min_frequency, self.max_categories, self.n_bins)
        self.plans_ = planner.plan_table(table, table.by_position(self.overrides, "overrides"), self.max_inputs)
        if not any(plan.n_inputs for plan in self.plans_):
            raise ValueError(f"No column of X gives an input (n_samples={table.n_rows}):\n{self.summary()}")
        self._keep(self.plans_)

    def summary(self) -> Summary:
        """For each column: its name, its encoding, how many inputs it costs, and a note."""
        check_is_fitted(self)
        return Summary(map(summarize, check_feature_names_in(self), self.plans_))

    def _to_file(self) -> dict[str, Any]:
        return self._file_entries([plan_to_file(plan) for plan in self.plans_])

    def _from_file(self, saved: Saved) -> None:
        self.plans_ = [plan_from_file(entry) for entry in self._open_file(saved)]
        self._keep(self.plans_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags
