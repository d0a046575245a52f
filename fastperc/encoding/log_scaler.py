"""A log transform that takes zeros and negative numbers."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted

from fastperc.encoding.columns import Numbers
from fastperc.encoding.files import columns_from_file, scale_from_file, scale_to_file
from fastperc.encoding.reading import read_table
from fastperc.encoding.scale import Scale, check_range
from fastperc.runtime.fitting import all_or_nothing
from fastperc.runtime.saved import Saved


class LogScaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Scale each column into `feature_range` by its logarithm, keeping zeros and negative numbers in order.

    The map is linear between zero and a knee, the 5th percentile of the column's non-zero magnitudes, and logarithmic
    beyond, so it does not depend on the unit of measurement. Missing values come out as NaN.

    Parameters
    ----------
    feature_range : (float, float), default=(0, 1)
        Where the least and the greatest training value go. Values beyond those land beyond it.

    Attributes
    ----------
    scales_ : list of Scale
        The bounds and the knee of each column.
    units_ : list of str
        Whether each column held numbers, dates or durations.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only when X is a frame.
    """

    _parameter_constraints = {"feature_range": [tuple, list]}

    def __init__(self, feature_range: tuple[float, float] = (0, 1)) -> None:
        self.feature_range = feature_range

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the bounds and the knee of each column of X. `y` is ignored."""
        check_range(self.feature_range)
        table = read_table(self, X, reset=True)
        columns = [table.column(position).as_numbers() for position in range(self.n_features_in_)]
        self.scales_ = [_fit_scale(column) for column in columns]
        self.units_ = [column.unit for column in columns]
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The scaled values, C-ordered: float32 for a float32 array, and otherwise float64."""
        check_is_fitted(self)
        low, high = check_range(self.feature_range)
        table = read_table(self, X, reset=False)
        is_single = isinstance(X, np.ndarray) and X.dtype == np.float32
        scaled = np.empty((table.n_rows, self.n_features_in_), np.float32 if is_single else np.float64)
        for position, (scale, unit) in enumerate(zip(self.scales_, self.units_, strict=True)):
            scaled[:, position] = low + (high - low) * scale.apply(table.column(position).as_numbers().floats(unit))
        return scaled

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The values that `transform` takes to X, as float64."""
        check_is_fitted(self)
        low, high = check_range(self.feature_range)
        shares = (check_array(X, dtype=np.float64, ensure_all_finite="allow-nan") - low) / (high - low)
        if shares.shape[1] != self.n_features_in_:
            raise ValueError(f"X has {shares.shape[1]} features, but LogScaler is expecting {self.n_features_in_}.")
        return np.column_stack([scale.invert(column) for scale, column in zip(self.scales_, shares.T, strict=True)])

    def _to_file(self) -> dict[str, Any]:
        pairs = zip(self.scales_, self.units_, strict=True)
        return {"columns": [scale_to_file(scale) | {"unit": unit} for scale, unit in pairs]}

    def _from_file(self, saved: Saved) -> None:
        columns = columns_from_file(saved, self.n_features_in_)
        self.scales_, self.units_ = [scale_from_file(entry) for entry in columns], [entry["unit"] for entry in columns]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _fit_scale(column: Numbers) -> Scale:
    if column.missing().all():
        raise ValueError(f"Column {column.name!r} holds only missing values.")
    return Scale.fit(column.present(), log=True)
