"""What y means to a network for numbers."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from fastperc.data import scoring
from fastperc.data.rows import Partition, Rows, for_kernels, joined
from fastperc.data.scaler import Scaler
from fastperc.data.targets import as_matrix, as_predicted, n_target_columns
from fastperc.data.units import warn_of_far_targets
from fastperc.network.estimators.base import Mixin, Targets
from fastperc.network.estimators.batch import takes_batches
from fastperc.network.losses import ByFunction, Loss, Squared, UnsavedFunction, loss_for
from fastperc.network.training.checkpoint import Checkpoint
from fastperc.runtime.parameters import FRACTION, POSITIVE, one_of
from fastperc.runtime.scikit import Interval

# For each value of `loss`: the name of the loss, and the parameter that holds its setting.
LOSSES = {
    "squared_error": ("squared", None),
    "huber": ("huber", "delta"),
    "absolute_error": ("quantile", None),
    "quantile": ("quantile", "quantile"),
    "poisson": ("poisson", None),
    "tweedie": ("tweedie", "power"),
    "gamma": ("gamma", None),
}
LOSS_PARAMETERS = {
    "loss": [*one_of(*LOSSES), callable],
    "quantile": FRACTION,
    "delta": POSITIVE,
    "power": [Interval(Real, 1, 2, closed="neither")],
}


def _as_targets(partition: Partition, loss: Loss) -> Partition:
    partition = as_matrix(partition)
    loss.check(partition.y)
    return partition


def _as_features(partition: Partition) -> Partition:
    return Partition(for_kernels(partition.y), weight=partition.weight)


@dataclass(eq=False, repr=False, kw_only=True)
class NumberNetwork(MultiOutputMixin, RegressorMixin, Mixin):
    """y has one column or several. Each is standardised inside the model, and `coefs_` give it in its own units."""

    loss: Any = "squared_error"
    quantile: float = 0.5
    delta: float = 1.0
    power: float = 1.5

    score, _score = scoring.RegressorMixin.score, scoring.RegressorMixin._score

    def _loss(self) -> Loss:
        if isinstance(self.loss, UnsavedFunction):
            raise ValueError(f"A file holds no code: to go on training, call set_params(loss={self.loss.name}).")
        name, parameter = LOSSES[self.loss] if isinstance(self.loss, str) else (self.loss, None)
        return loss_for(name, getattr(self, parameter) if parameter else None)

    def _learn_targets(self, rows: Rows, earlier: Checkpoint | None, streaming: bool) -> Targets:
        loss, before = self._loss(), earlier.scalers.targets if earlier else None
        rows = rows.derive(_as_targets, loss)
        if before and before.scale.size != (n_outputs := n_target_columns(rows)):
            raise ValueError(f"y has {n_outputs} columns, but the network has {before.scale.size} outputs.")
        targets = rows.derive(_as_features)
        if before and streaming:
            scaler = before.following(targets)
        else:
            scaler = Scaler.fit(targets, shrink=loss.is_robust, streaming=streaming)
        if isinstance(loss, ByFunction):
            loss = self._sized(loss, targets, scaler, earlier.model.loss if earlier and streaming else None)
        elif earlier and loss == earlier.model.loss:
            loss = earlier.model.loss
        return Targets(rows, lambda others: others.derive(_as_targets, loss), loss, np.zeros(scaler.scale.size), scaler)

    @staticmethod
    def _sized(loss: ByFunction, targets: Rows, scaler: Scaler, earlier: Loss | None) -> Loss:
        if isinstance(earlier, ByFunction) and earlier.setting != 1:
            return replace(loss, setting=earlier.setting)
        some = joined(targets.each(Partition.thinned, 256 / targets.n_active()))
        return loss.sized_for(some.X, *loss.units(*scaler.seen.mean_and_variance(), targets.dtype))

    def _review(self, targets: Targets) -> None:
        if isinstance(targets.loss, Squared) and not self._model.layout.per_step:
            warn_of_far_targets(targets.rows, self._model.outputs)

    @available_if(takes_batches)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from each of these rows once."""
        return self if self._follows(X, y, sample_weight) else self._learn_batch(X, y, sample_weight)

    def predict(self, X: Any) -> np.ndarray:
        """The predicted targets: a vector for one output, else (rows, outputs)."""
        return self._predict(X, lambda model, block: as_predicted(model.outputs(block)))
