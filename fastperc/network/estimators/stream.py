"""`partial_fit`, and the attributes in which scikit-learn's networks report their training."""

from typing import Any, Self

import numpy as np

from fastperc.data.rows import Partition
from fastperc.network.estimators.recipe import Recipe
from fastperc.network.training.checkpoint import Checkpoint, Statistics
from fastperc.network.training.mini_batch import MiniBatch
from fastperc.network.training.optimisers import OPTIMISERS
from fastperc.network.training.stopping import Stopping
from fastperc.network.training.task import Outcome, Task
from fastperc.runtime.progress import Progress
from fastperc.runtime.saved import Saved

OUT_ACTIVATIONS = {"softmax": "softmax", "bernoulli": "logistic", "poisson": "exp"}
STREAM_DECAY = 1.0  # on the loss summed over all rows seen; with no rows to hold out, it is not chosen
FEWEST_ROWS = 1000  # what a younger stream counts as


def takes_batches(estimator: Recipe) -> bool:
    if estimator.solver in ("rprop", "lbfgs"):
        raise AttributeError(f"partial_fit needs a solver that takes batches, which {estimator.solver!r} does not.")
    return True


class BatchNetwork(Recipe):
    """A network with all solvers."""

    _row_weight: float  # the mean of the rows seen
    loss_curve_: list[float]
    validation_scores_: list[float] | None

    def _learn_batch(self, X: Any, y: Any, sample_weight: Any) -> Self:
        if self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True.")
        earlier = self._earlier()
        form, (X,) = self._read(X, reset=not earlier)
        targets = self._learn_targets(form.rows(self, X, y, sample_weight, reset=not earlier), earlier, True)
        rows, moments = form.tame(targets.rows, targets.power, earlier.statistics.inputs if earlier else None)
        start = self._checkpoint_for(form, targets, Statistics(moments, targets.moments), earlier, streaming=True)
        name, n_rows = "sgd" if self.solver == "sgd" else "adam", start.n_rows_seen + rows.n_active()
        size = self._batch_size(max(rows.each(Partition.n_active)))
        if earlier:
            row_weight = (
                self._row_weight * start.n_rows_seen + (targets.as_given or targets.rows).total_weight()
            ) / n_rows
        else:
            row_weight = rows.mean_weight()
        task = self._task(start, [rows], STREAM_DECAY * row_weight * size / max(n_rows, FEWEST_ROWS), row_weight)
        solver = MiniBatch(self._optimiser(name), size, self._steady(name, size), Stopping(1), self.shuffle)
        outcome = solver.train(task, Progress(False, 1, "loss"))._replace(stop_reason="partial_fit")
        self._report(task, start.with_grounds(0), outcome, resumed=bool(earlier))
        return self

    def _report(self, task: Task, start: Checkpoint, outcome: Outcome, resumed: bool) -> None:
        super()._report(task, start, outcome, resumed)
        self.solver_, self.validation_scores_ = outcome.optimiser.name, outcome.scores
        self._row_weight = float(task.row_weight or task.sides[0].mean_weight())
        if outcome.stop_reason != "partial_fit" or not resumed:  # a fit may yet fail, and be undone
            self.loss_curve_ = self.loss_curve_.copy() if resumed else []
        self.loss_curve_ += self.history_["loss"].tolist()  # in place, and last: a stream would else copy it each time

    @property
    def best_loss_(self) -> float | None:
        return None if self.validation_scores_ else min(self.loss_curve_)

    @property
    def best_validation_score_(self) -> float | None:
        return max(self.validation_scores_) if self.validation_scores_ else None

    @property
    def t_(self) -> int:
        return self._checkpoint.n_rows_seen

    @property
    def n_layers_(self) -> int:
        return len(self._model.layout.weighted) + 1

    @property
    def n_outputs_(self) -> int:
        return self._model.layout.n_outputs

    @property
    def out_activation_(self) -> str:
        return OUT_ACTIVATIONS.get(self._model.loss.name, "identity")

    def _to_file(self) -> dict[str, Any]:
        curves = {"loss_curve": np.array(self.loss_curve_), "validation_scores": self.validation_scores_}
        return super()._to_file() | curves | {"solver": self.solver_, "training.row_weight": self._row_weight}

    def _from_file(self, saved: Saved) -> None:
        super()._from_file(saved)
        self.solver_, self.loss_curve_ = saved.choice("solver", OPTIMISERS), saved.array("loss_curve", (None,)).tolist()
        self.validation_scores_ = saved.value("validation_scores", list | None)
        self._row_weight = saved.value("training.row_weight", float)
