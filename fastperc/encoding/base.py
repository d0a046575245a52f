"""What the three encoders share. Fitting gives each column a plan, and all else follows from the plans."""

from collections.abc import Sequence
from typing import Any
from zlib import crc32

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastperc.data.inputs import require_fit
from fastperc.data.origins import empty_from
from fastperc.encoding.inputs import check_range, to_range
from fastperc.encoding.names import name_inputs
from fastperc.encoding.plans import ColumnPlan, Plan
from fastperc.encoding.reading import Table, encode_rows, read_table
from fastperc.encoding.records import RecordEncoder
from fastperc.encoding.rules import CategoryRule
from fastperc.runtime.saved import Saved


def _has_categories(plan: Plan) -> bool:
    return isinstance(plan, ColumnPlan) and isinstance(plan.rule, CategoryRule)


class Encoder(TransformerMixin, BaseEstimator):
    feature_range: tuple[float, float]
    n_features_in_: int
    record_encoder_: RecordEncoder

    def _open(self, X: Any) -> Table:
        """The table to fit on."""
        self.feature_range_ = check_range(self.feature_range)
        return read_table(self, X, reset=True)

    def _keep(self, plans: Sequence[Plan], dtype: Any = np.float32) -> None:
        self.record_encoder_ = RecordEncoder.of(self, plans, self.feature_range_, dtype)
        self._checksum = crc32(ascii([plan.suffixes() for plan in plans if _has_categories(plan)]).encode())

    def transform(self, X: Any) -> np.ndarray:
        """The inputs, as a C-ordered array of (rows, inputs). X may also be one dict, or a list of them."""
        require_fit(self)
        return encode_rows(self, X, lambda table: self._encode(table, X))

    def _encode(self, table: Table, X: Any) -> np.ndarray:
        plans: Sequence[Any] = self.record_encoder_.plans
        widths = [plan.n_inputs for plan in plans]
        inputs, start = empty_from(self._checksum, (table.n_rows, sum(widths))), 0
        for position, plan in enumerate(plans):
            if widths[position]:
                for block in plan.encode(table.column(position)):
                    inputs[:, start : start + block.shape[1]] = block
                    start += block.shape[1]
        return to_range(inputs, self.feature_range_)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Names such as `age`, `age=missing`, `colour=red`, `size>=medium` and `day:sin(year)`."""
        check_is_fitted(self)
        return name_inputs(self, input_features, [plan.suffixes() for plan in self.record_encoder_.plans])

    def _file_entries(self, columns: list[dict[str, Any]]) -> dict[str, Any]:
        return {"columns": columns, "feature_range": self.feature_range_}

    def _open_file(self, saved: Saved) -> list[dict[str, Any]]:
        """The entry of each column."""
        self.feature_range_ = check_range(saved.value("feature_range", tuple))
        columns = saved.value("columns", list)
        if len(columns) != self.n_features_in_:
            raise ValueError(f"columns should have an entry for each of {self.n_features_in_} columns")
        return columns

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
