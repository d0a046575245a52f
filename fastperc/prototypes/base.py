"""Prediction, which is the same for competitive learning and Kohonen maps."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin

from fastperc.data.checks import check_weight
from fastperc.data.inputs import predict_rows, training_partition
from fastperc.data.moments import measure
from fastperc.data.rows import NO_ROWS, Partition
from fastperc.kernels.rows import Block
from fastperc.prototypes.packing import Packed, packed
from fastperc.prototypes.units import Units
from fastperc.runtime.pieces import weighted_sum
from fastperc.runtime.saved import Saved


def _ask(block: Block, packs: Packed, question: Callable[[Units, Block], np.ndarray]) -> np.ndarray:
    return question(packs[block.X.dtype], block)


def _least_distances(units: Units, block: Block) -> np.ndarray:
    least = np.empty(len(block.X))
    units.winners(block, least)
    return np.sqrt(least) * units.step


def in_weight_unit(rows: Partition, unit: float) -> Partition:
    """Training counts a weight of `unit` as one row."""
    return rows if unit == 1 else rows.with_targets(rows.y, rows.weights() / unit)


class Quantizer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Describes each row by its nearest unit. `prototypes_` is (units, columns), in float64 and the units of X."""

    prototypes_: np.ndarray
    n_iter_: int

    @property
    def _n_features_out(self) -> int:
        return len(self.prototypes_)

    def _rows(self, X: Any, sample_weight: Any, reset: bool = True) -> Partition:
        rows = training_partition(self, X, NO_ROWS, sample_weight, reset)
        measure(rows)  # refuses NaN and infinity
        return rows

    def _for_rows(self, X: Any, question: Callable[[Units, Block], np.ndarray]) -> np.ndarray:
        packs = packed(self, Units, "prototypes_")
        return predict_rows(self, X, _ask, (packs, question), packs.effort)

    def predict(self, X: Any) -> np.ndarray:
        """The number of each row's nearest unit."""
        return self._for_rows(X, Units.winners)

    def transform(self, X: Any) -> np.ndarray:
        """(rows, units) distances, in float32 if X is."""
        return self._for_rows(X, Units.distances)

    def quantization_error(self, X: Any) -> float:
        """The mean distance from a row to its nearest unit."""
        return float(self._for_rows(X, _least_distances).mean())

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the weighted sum of squared distances to the nearest units, as in `KMeans`."""
        squares = np.asarray(self._for_rows(X, _least_distances)) ** 2
        return -float(weighted_sum(squares, check_weight(sample_weight, squares.size)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _to_file(self) -> dict[str, Any]:
        return {"prototypes": self.prototypes_, "n_iter": self.n_iter_}

    def _from_file(self, saved: Saved) -> None:
        self.prototypes_, self.n_iter_ = saved.array("prototypes", (None, self.n_features_in_)), saved.count("n_iter")
        if not self.prototypes_.size:
            raise ValueError("prototypes is empty")
