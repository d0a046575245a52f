"""What y means to a network for numbers."""

from typing import Any

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from fastperc.network.base import NetworkEstimator, Targets
from fastperc.network.checkpoint import Checkpoint
from fastperc.network.rescaling import Loss
from fastperc.runtime.moments import measure
from fastperc.runtime.rows import Partition, Rows, for_kernels
from fastperc.runtime.targets import as_matrix, as_predicted


def _targets_as_features(partition: Partition) -> Partition:
    return Partition(for_kernels(partition.y), weight=partition.weight)


def _as_targets(partition: Partition, loss: Loss) -> Partition:
    partition = as_matrix(partition)
    if loss.name == "poisson" and partition.y.min() < 0:
        raise ValueError('y has negative values, which loss="poisson" cannot fit.')
    return partition


class NumberNetwork(MultiOutputMixin, RegressorMixin, NetworkEstimator):
    """y has one column or several. Each is standardised inside the model, and `coefs_` give it in its own units."""

    def _loss(self) -> Loss:
        return Loss("squared")

    def _learn_targets(self, rows: Rows, earlier: Checkpoint | None, streaming: bool) -> Targets:
        loss = self._loss()
        rows = rows.derive(_as_targets, loss)
        targets, before = rows.derive(_targets_as_features), earlier.statistics.targets if earlier else None
        (n_outputs, *_) = targets.each(lambda partition: partition.n_columns)
        if before and before.n_columns != n_outputs:
            raise ValueError(f"y has {n_outputs} columns, but the network has {before.n_columns} outputs.")
        moments = measure(targets, before if streaming else None)
        return Targets(rows, lambda others: others.derive(_as_targets, loss), loss, np.zeros(n_outputs), moments)

    def predict(self, X: Any) -> np.ndarray:
        """The predicted targets: a vector for one output, else (rows, outputs)."""
        return self._predict(X, lambda block, model: as_predicted(model.outputs(block)))
