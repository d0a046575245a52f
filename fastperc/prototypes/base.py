"""Prediction, which is the same for competitive learning and Kohonen maps."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin

from fastperc.prototypes.units import Units
from fastperc.runtime.inputs import predict_rows, require_fit
from fastperc.runtime.saved import Saved


class Quantizer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Describes each row by its nearest unit. `prototypes_` is (units, columns), in float64 and the units of X."""

    prototypes_: np.ndarray
    n_iter_: int

    @property
    def _n_features_out(self) -> int:
        return len(self.prototypes_)

    def _for_rows(self, X: Any, task: Callable[..., np.ndarray]) -> np.ndarray:
        """`task(block, units)` for all rows. Distances are in float64 here, as `prototypes_` is."""
        require_fit(self)
        units = Units(self.prototypes_, np.float64)
        return predict_rows(self, X, task, units, effort=units.effort)

    def predict(self, X: Any) -> np.ndarray:
        """The number of each row's nearest unit."""
        return self._for_rows(X, lambda block, units: units.nearest(block)["unit"].copy())

    def transform(self, X: Any) -> np.ndarray:
        """(rows, units) distances."""
        return self._for_rows(X, lambda block, units: np.sqrt(units.squares(block)))

    def _squares(self, X: Any) -> np.ndarray:
        return self._for_rows(X, lambda block, units: units.nearest(block)["square"])

    def quantization_error(self, X: Any) -> float:
        """The mean distance from a row to its nearest unit."""
        return float(np.sqrt(self._squares(X)).mean())

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the sum of squared distances to the nearest units, as in `KMeans`."""
        return -float(self._squares(X).sum())

    def _to_file(self) -> dict[str, Any]:
        return {"prototypes": self.prototypes_, "n_iter": self.n_iter_}

    def _from_file(self, saved: Saved) -> None:
        self.prototypes_, self.n_iter_ = saved.array("prototypes", (None, self.n_features_in_)), saved.count("n_iter")
        if not self.prototypes_.size:
            raise ValueError("prototypes is empty")
