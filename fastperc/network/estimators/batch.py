"""Networks with scikit-learn's training parameters, its `partial_fit`, and the attributes in which it reports."""

from dataclasses import dataclass, replace
from numbers import Real
from operator import is_, itemgetter
from typing import Any, Self

import numpy as np

from fastperc.data.rows import Rows
from fastperc.network.estimators.base import HISTORY, OVERFLOWED, NetworkEstimator, Targets
from fastperc.network.estimators.following import MOST_ENTRIES, Following
from fastperc.network.estimators.solvers import solver_for, steady_solver
from fastperc.network.training.checkpoint import Checkpoint
from fastperc.network.training.optimisers import OPTIMISERS
from fastperc.network.training.steady import Steady
from fastperc.network.training.stopping import Stopping
from fastperc.network.training.task import Outcome, Solver, Task
from fastperc.runtime.fitting import all_or_nothing
from fastperc.runtime.parameters import COUNT, NON_NEGATIVE, POSITIVE, one_of
from fastperc.runtime.progress import Progress
from fastperc.runtime.saved import Saved
from fastperc.runtime.scikit import Interval

AUTO = one_of("auto")
BELOW_ONE = [Interval(Real, 0, 1, closed="left")]


def takes_batches(estimator: Any) -> bool:
    if getattr(estimator, "solver", None) not in ("auto", "adam", "sgd"):
        raise AttributeError('partial_fit needs a network with a solver that takes batches: "adam" or "sgd".')
    return True


@dataclass(eq=False, repr=False, kw_only=True)
class BatchNetwork(NetworkEstimator):
    """A network with all solvers."""

    solver: str = "auto"
    batch_size: int | str = "auto"
    learning_rate: str = "auto"
    learning_rate_init: float | str = "auto"
    power_t: float = 0.5
    max_iter: int | str = "auto"
    shuffle: bool = True
    tol: float | str = "auto"
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    beta_1: float = 0.9
    beta_2: float | str = "auto"
    epsilon: float = 1e-8
    n_iter_no_change: float | str | None = "auto"
    max_fun: int = 15_000

    _parameter_constraints = {
        **NetworkEstimator._parameter_constraints,
        "solver": one_of("auto", "rprop", "adam", "sgd", "lbfgs", "lm"),
        "batch_size": [*COUNT, *AUTO],
        "learning_rate": one_of("auto", "constant", "invscaling", "adaptive"),
        "learning_rate_init": [*POSITIVE, *AUTO],
        "power_t": NON_NEGATIVE,
        "max_iter": [*COUNT, *AUTO],
        "shuffle": ["boolean"],
        "tol": [*NON_NEGATIVE, *AUTO],
        "momentum": [Interval(Real, 0, 1, closed="both")],
        "nesterovs_momentum": ["boolean"],
        "validation_fraction": BELOW_ONE,
        "beta_1": BELOW_ONE,
        "beta_2": [*BELOW_ONE, *AUTO],
        "epsilon": POSITIVE,
        "n_iter_no_change": [*COUNT, Interval(Real, 2**60, np.inf, closed="right"), *AUTO, None],
        "max_fun": COUNT,
    }

    def _solver(self, task: Task, targets: Targets) -> Solver:
        return solver_for(self, task, targets)

    def _task(self, start: Checkpoint, targets: Targets, validation: list[Rows]) -> Task:
        """On a cluster, each partition takes steps of its own, so each needs its share of all targets."""
        return super()._task(start, targets._replace(rows=targets.rows.mixed(max(2, targets.biases.size))), validation)

    def _expects_convergence(self) -> bool:
        """Levenberg-Marquardt goes on gaining on noiseless targets, so its own `max_iter` is a budget."""
        return self.n_iter_no_change not in (None, np.inf) and (self.solver, self.max_iter) != ("lm", "auto")

    def _stops_early(self) -> bool:
        return self.early_stopping and self.solver not in ("lbfgs", "lm")

    def _follows(self, X: Any, y: Any, sample_weight: Any) -> bool:
        """Learn the batch the short way, if that is open."""
        state = self.__dict__
        if "_following" not in state or sample_weight is not None:
            return False
        following, read, settings = state["_following"]
        if not all(map(is_, read(state), settings)) or self._fitted_model() is not following.model:
            return False
        if (report := following.learn(X, y)) is None:
            return False
        before, self.loss_, self.alpha_ = report
        self._set_model(following.model, self._checkpoint)
        self.history_ = np.array([(before, np.nan)], HISTORY)
        self.loss_curve_.append(before)
        if not self.loss_ < np.inf:
            raise ValueError(OVERFLOWED)
        return True

    def _follow(self, task: Task, solver: Steady, is_plain: bool) -> None:
        """Open the short way, after a call that took one step on all of a small table."""
        rows, layout, classes = task.sides[0], task.model.layout, getattr(self, "classes_", None)
        is_small = solver.batch_size == rows.n_rows and rows.n_rows * rows.n_columns <= MOST_ENTRIES
        is_table = not (layout.is_spatial or layout.sparse or hasattr(self, "feature_names_in_"))
        has_plain_targets = task.model.loss.link != "logistic" and getattr(self, "class_weight", None) is None
        if is_plain and is_small and is_table and has_plain_targets and self._row_weight == 1:
            following = Following(self._checkpoint, solver, task.alpha, classes)
            self._set_model(following.model, following.checkpoint())
            read = itemgetter(*self._parameter_constraints.keys() & vars(self).keys())
            self._following = following, read, read(vars(self))

    def _settle(self) -> None:
        """End the short way, if it is open."""
        if following := self.__dict__.pop("_following", None):
            self._checkpoint = following[0].checkpoint()

    @all_or_nothing
    def _learn_batch(self, X: Any, y: Any, sample_weight: Any) -> Self:
        if self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True.")
        earlier = self._earlier()
        form, (X,) = self._read(X, reset=not earlier)
        targets = self._learn_targets(form.rows(self, X, y, sample_weight, reset=not earlier), earlier, True)
        start = self._checkpoint_for(form, targets, earlier, streaming=True)
        task, weight_before = self._task(start, targets, []), self._row_weight * start.n_rows_seen if earlier else 0
        rows = task.sides[0]
        row_weight = (weight_before + rows.total_weight()) / (start.n_rows_seen + rows.n_active())
        task = replace(task, row_weight=row_weight)
        solver = steady_solver(self, task, Stopping(1), n_earlier_rows=start.n_rows_seen)
        outcome = solver.train(task, Progress(False, 1, "loss"))._replace(stop_reason="partial_fit")
        self._report(task, start, outcome, resumed=bool(earlier))
        self._follow(task, solver, type(X) in (np.ndarray, list) and sample_weight is None)
        return self

    def _report(self, task: Task, start: Checkpoint, outcome: Outcome, resumed: bool) -> None:
        super()._report(task, start, outcome, resumed)
        self.solver_, self.validation_scores_ = outcome.optimiser.name, outcome.scores
        self._row_weight: float = float(task.row_weight or task.sides[0].mean_weight())  # the mean of the rows seen
        if outcome.stop_reason != "partial_fit" or not resumed:  # a fit may yet fail, and be undone
            self.loss_curve_: list[float] = self.loss_curve_.copy() if resumed else []
        self.loss_curve_ += self.history_["loss"].tolist()  # in place, and last: a stream would else copy it each time

    @property
    def best_loss_(self) -> float | None:
        return None if self.validation_scores_ else min(self.loss_curve_, default=None)

    @property
    def best_validation_score_(self) -> float | None:
        return max(self.validation_scores_) if self.validation_scores_ else None

    @property
    def t_(self) -> int:
        return self._checkpoint.n_rows_seen + (self._following[0].n_rows if "_following" in vars(self) else 0)

    @property
    def n_layers_(self) -> int:
        return len(self._model.layout.weighted) + 1

    @property
    def n_outputs_(self) -> int:
        return self._model.layout.n_outputs

    @property
    def out_activation_(self) -> str:
        return "logistic" if self._model.loss.link == "softmax" and self.n_outputs_ == 1 else self._model.loss.link

    def _to_file(self) -> dict[str, Any]:
        curves = {"loss_curve": np.array(self.loss_curve_), "validation_scores": self.validation_scores_}
        return super()._to_file() | curves | {"solver": self.solver_, "training.row_weight": self._row_weight}

    def _from_file(self, saved: Saved) -> None:
        super()._from_file(saved)
        self.solver_, self.loss_curve_ = saved.choice("solver", OPTIMISERS), saved.array("loss_curve", (None,)).tolist()
        self.validation_scores_ = saved.value("validation_scores", list | None)
        self._row_weight = saved.value("training.row_weight", float)
