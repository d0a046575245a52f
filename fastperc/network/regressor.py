"""The Rprop network for numbers."""

from typing import Any

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from fastperc.kernels.losses import SQUARED
from fastperc.network.base import RpropNetwork, Targets
from fastperc.runtime.moments import measure
from fastperc.runtime.rows import Partition, Rows, for_kernels
from fastperc.runtime.targets import as_matrix, as_predicted


def _targets_as_features(partition: Partition) -> Partition:
    return Partition(for_kernels(partition.y), weight=partition.weight)


def _standardized(partition: Partition, mean: np.ndarray, spread: np.ndarray) -> Partition:
    if partition.y.shape[1] != mean.size:
        raise ValueError(f"y has {partition.y.shape[1]} columns, but the network has {mean.size} outputs.")
    return partition.with_targets((partition.y - mean) / spread, partition.weight)


class RpropRegressor(MultiOutputMixin, RegressorMixin, RpropNetwork):
    """A multilayer perceptron with squared error, trained on all rows at once with Rprop.

    y has one column or several. Each is standardised inside the model, and `coefs_` give it in its own units.
    Parameters and attributes are those of `RpropClassifier`, less the classes. `loss_` and `history_` hold half the
    squared error in the units of y, summed over its columns and averaged over the rows.
    """

    def _learn_targets(self, rows: Rows, resume: bool) -> Targets:
        rows = rows.derive(as_matrix)
        if resume:
            mean, spread = self._state.scaling.mean, self._state.scaling.spread
        else:
            mean, variance = measure(rows.derive(_targets_as_features)).mean_and_variance()
            # A constant target gets a spread that no prediction will show.
            spread = np.sqrt(np.where(variance > 0, variance, np.finfo(np.float32).tiny))

        def encode(others: Rows) -> Rows:
            return others.derive(as_matrix).derive(_standardized, mean, spread)

        return Targets(rows.derive(_standardized, mean, spread), encode, mean, spread)

    def _loss(self) -> int:
        return SQUARED

    def predict(self, X: Any) -> np.ndarray:
        """The predicted targets: a vector for one output, else (rows, outputs)."""
        return self._predict(X, as_predicted)
