"""What y means to a network for numbers."""

from typing import Any

import numpy as np

from fastperc.data.moments import measure
from fastperc.data.rows import Partition, Rows
from fastperc.data.scoring import RegressorMixin
from fastperc.data.targets import as_matrix, as_predicted, n_target_columns
from fastperc.network.estimators.base import NetworkEstimator, Targets
from fastperc.network.rescaling import Loss
from fastperc.network.training.checkpoint import Checkpoint


def _as_targets(partition: Partition, loss: Loss) -> Partition:
    partition = as_matrix(partition)
    if loss.name == "poisson" and partition.y.min() < 0:
        raise ValueError('y has negative values, which loss="poisson" cannot fit.')
    return partition


class NumberNetwork(RegressorMixin, NetworkEstimator):
    """y has one column or several. Each is standardised inside the model, and `coefs_` give it in its own units."""

    def _loss(self) -> Loss:
        return Loss("squared")

    def _learn_targets(self, rows: Rows, earlier: Checkpoint | None, streaming: bool) -> Targets:
        loss = self._loss()
        rows = rows.derive(_as_targets, loss)
        before = earlier.statistics.targets if earlier else None
        if before and before.n_columns != (n_outputs := n_target_columns(rows)):
            raise ValueError(f"y has {n_outputs} columns, but the network has {before.n_columns} outputs.")
        tamed, moments = rows, measure(rows.derive(lambda part: Partition(part.y, weight=part.weight)))

        def encode(others: Rows) -> Rows:
            return others.derive(_as_targets, loss)

        return Targets(tamed, encode, loss, np.zeros(moments.n_columns), moments, as_given=rows)

    def predict(self, X: Any) -> np.ndarray:
        """The predicted targets: a vector for one output, else (rows, outputs)."""
        return self._predict(X, lambda model, block: as_predicted(model.outputs(block)))
