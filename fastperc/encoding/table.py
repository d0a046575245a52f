"""A whole table, as it comes, into the inputs of a network."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastperc.encoding.files import columns_from_file, rule_from_file, rule_to_file
from fastperc.encoding.inputs import name_inputs, stack_inputs
from fastperc.encoding.planning import ColumnPlan, Planner
from fastperc.encoding.reading import read_table
from fastperc.encoding.scale import check_range
from fastperc.encoding.summary import Summary, summarize
from fastperc.runtime.fitting import all_or_nothing
from fastperc.runtime.saved import Saved
from fastperc.runtime.scikit import Interval, StrOptions, check_feature_names_in


class TableEncoder(TransformerMixin, BaseEstimator):
    """Turn the columns of a table into few float32 inputs of similar range, choosing an encoding for each.

    Numbers and dates are scaled, by their logarithm if they have a heavy tail. Unordered categories are one-hot,
    ordered ones a thermometer, and two values take one input. Missing values are filled and flagged. Constant and
    identifier columns are dropped. `summary()` tells what happened.

    Parameters
    ----------
    overrides : dict, default=None
        From a column's name or position to "linear", "log", "onehot", "thermometer" or "drop", or to the list of its
        levels, lowest first.
    feature_range : (float, float), default=(0, 1)
        The range of every input on the training data.
    max_inputs : int, default=None
        The most inputs in all. The widest columns merge categories until the total fits.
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
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only when X is a frame.
    """

    _parameter_constraints = {
        "overrides": [Mapping, None],
        "feature_range": [tuple, list],
        "max_inputs": [Interval(Integral, 1, None, closed="left"), None],
        "min_frequency": [Interval(Integral, 1, None, closed="left"), StrOptions({"auto"})],
        "max_categories": [Interval(Integral, 1, None, closed="left")],
        "n_bins": [Interval(Integral, 2, None, closed="left")],
    }

    def __init__(
        self,
        overrides: Mapping | None = None,
        *,
        feature_range: tuple[float, float] = (0, 1),
        max_inputs: int | None = None,
        min_frequency: int | Literal["auto"] = "auto",
        max_categories: int = 64,
        n_bins: int = 10,
    ) -> None:
        self.overrides = overrides
        self.feature_range = feature_range
        self.max_inputs = max_inputs
        self.min_frequency = min_frequency
        self.max_categories = max_categories
        self.n_bins = n_bins

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose and fit an encoding for each column of X. `y` is ignored."""
        check_range(self.feature_range)
        table = read_table(self, X, reset=True)
        planner = Planner(self.min_frequency, self.max_categories, self.n_bins)
        self.plans_ = planner.plan_table(table, table.by_position(self.overrides, "overrides"), self.max_inputs)
        if not any(plan.n_inputs for plan in self.plans_):
            raise ValueError(f"No column of X gives an input (n_samples={table.n_rows}):\n{self.summary()}")
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The inputs, as a C-ordered float32 array of (rows, inputs)."""
        check_is_fitted(self)
        table = read_table(self, X, reset=False)
        widths = [plan.n_inputs for plan in self.plans_]
        blocks = (block for i, plan in enumerate(self.plans_) if widths[i] for block in plan.encode(table.column(i)))
        return stack_inputs(blocks, (table.n_rows, sum(widths)), self.feature_range)

    def summary(self) -> Summary:
        """For each column: its name, its encoding, how many inputs it costs, and a note."""
        check_is_fitted(self)
        return Summary(map(summarize, check_feature_names_in(self), self.plans_))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Names such as `age`, `age=missing`, `colour=red` and `size>=medium`."""
        check_is_fitted(self)
        return name_inputs(self, input_features, [plan.suffixes() for plan in self.plans_])

    def _to_file(self) -> dict[str, Any]:
        return {
            "columns": [
                {"rule": plan.rule and rule_to_file(plan.rule), "flagged": plan.flagged, "note": plan.note}
                for plan in self.plans_
            ]
        }

    def _from_file(self, saved: Saved) -> None:
        columns = columns_from_file(saved, self.n_features_in_)
        self.plans_ = [
            ColumnPlan(entry["rule"] and rule_from_file(entry["rule"]), entry["flagged"], entry["note"])
            for entry in columns
        ]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.categorical = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
