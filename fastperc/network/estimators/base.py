"""What all networks share: the course of a fit, the fitted model, and its file."""

import operator
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning

from fastperc.data.inputs import predict_rows, require_fit
from fastperc.data.moments import Moments
from fastperc.data.rows import Rows
from fastperc.network.assigned import with_weights
from fastperc.network.files import network_from_file, network_to_file
from fastperc.network.forms import TableForm
from fastperc.network.layers.base import Dense, Dropout, Layer
from fastperc.network.layers.layout import Arrays
from fastperc.network.model import Model
from fastperc.network.rescaling import NO_SPREAD, Loss, prepared
from fastperc.network.training.checkpoint import Checkpoint, Statistics
from fastperc.network.training.decay import grounds_of_choice, train_with_chosen_decay
from fastperc.network.training.task import Outcome, Solver, Task, mean_loss
from fastperc.network.training.validation import split, validation_rows
from fastperc.runtime.fitting import all_or_nothing, draw_seed
from fastperc.runtime.parameters import FRACTION, ITERATIVE, NON_NEGATIVE, one_of
from fastperc.runtime.progress import Progress
from fastperc.runtime.saved import Saved

HISTORY = np.dtype([("loss", np.float64), ("validation_loss", np.float64)])
STOP_REASONS = "converged", "early_stopping", "max_iter", "partial_fit"


class Targets(NamedTuple):
    """What y means to a network."""

    rows: Rows  # with numbered labels, or a matrix of numbers
    encode: Callable[[Rows], Rows]  # does the same to validation rows
    loss: Loss
    biases: np.ndarray  # (outputs,) the rescaled outputs of a model that has not seen X
    moments: Moments | None = None  # of numbers
    floor: float = 1e-3  # the size of loss that is as good as none
    n_classes: int = 0
    as_given: Rows | None = None  # `rows` before any with wild targets were weighted down

    @property
    def power(self) -> int:
        """How the loss grows with a wild cell."""
        return 2 if self.loss.name in ("squared", "poisson") else 1


def dense_layers(hidden_layer_sizes: Any, activation: str, dropout: float = 0.0) -> tuple[Layer, ...]:
    sizes = np.array(hidden_layer_sizes, ndmin=1).tolist()
    if not all(isinstance(units, int) and units > 0 for units in sizes):
        raise ValueError(f"hidden_layer_sizes must be positive whole numbers, not {hidden_layer_sizes!r}.")
    return _stack(tuple(sizes), activation, dropout)


@lru_cache(32)  # a stream asks with every batch
def _stack(sizes: tuple[int, ...], activation: str, dropout: float) -> tuple[Layer, ...]:
    after_each = [Dropout(dropout)] if dropout else []
    return tuple(layer for units in sizes for layer in (Dense(units, activation), *after_each))


@dataclass(eq=False, repr=False, kw_only=True)
class NetworkEstimator(BaseEstimator, ABC):
    """Subclasses say what the layers are, what y means, and which solver trains."""

    alpha: float | str = "auto"
    early_stopping: bool = False
    validation_fraction: float = 0.1
    standardize: bool = True
    precision: str = "full"
    warm_start: bool = False
    n_jobs: int | None = -1
    random_state: Any = None
    verbose: bool | int = False

    _parameter_constraints = {
        **ITERATIVE,
        "alpha": [*NON_NEGATIVE, *one_of("auto")],
        "early_stopping": ["boolean"],
        "validation_fraction": FRACTION,
        "standardize": ["boolean"],
        "precision": one_of("full", "bfloat16"),
        "warm_start": ["boolean"],
    }

    @abstractmethod
    def _hidden_layers(self) -> tuple[Layer, ...]: ...

    @abstractmethod
    def _learn_targets(self, rows: Rows, earlier: Checkpoint | None, streaming: bool) -> Targets: ...

    @abstractmethod
    def _solver(self, task: Task, targets: Targets) -> Solver: ...

    def _read(self, *given: Any, reset: bool) -> tuple[TableForm, list[Any]]:
        """The form of X and any X_val, and these as that form takes them."""
        return TableForm(), list(given)

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None, X_val: Any = None, y_val: Any = None) -> Self:
        """Train until the loss stalls or the epochs are spent. Given `X_val` and `y_val`, their loss is watched."""
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val must be passed together.")
        earlier = self._earlier() if self.warm_start else None
        form, (X, *validation) = self._read(X, *[X_val] * (X_val is not None), reset=not earlier)
        targets = self._learn_targets(form.rows(self, X, y, sample_weight, reset=not earlier), earlier, False)
        rows, moments = form.tame(targets.rows, targets.power)
        start = self._checkpoint_for(form, targets, Statistics(moments, targets.moments), earlier, streaming=False)
        held_out = [validation_rows(self, form, each, y_val, targets.encode, moments) for each in validation]

        def task_on(rows: Rows) -> Task:
            splits = self.early_stopping and not held_out and vars(self).get("solver") != "lbfgs"
            return self._task(start, split(rows, self.validation_fraction, start.seed) if splits else [rows, *held_out])

        task = task_on(rows)
        solver = self._solver(task, targets)
        chosen_on = grounds_of_choice(task, solver) if self.alpha == "auto" else 0
        start = start.with_grounds(chosen_on)
        if chosen_on and not (earlier and earlier.has_grounds_of(start)):
            alpha, outcome = train_with_chosen_decay(task, solver, targets.biases, targets.n_classes, self._train)
            task = replace(task, alpha=alpha)
        else:
            task = replace(task, alpha=self.alpha_) if chosen_on else task  # chosen on these very rows
            outcome = self._train(task, solver)
        if rows is not (given := targets.as_given or targets.rows):  # whose loss is reported
            task = replace(task, sides=task_on(given).sides)
            outcome = outcome._replace(loss=mean_loss(task.sides[0], task.model.with_parameters(outcome.best)))
        self._report(task, start, outcome, resumed=bool(earlier))
        if outcome.stop_reason == "max_iter" and vars(self)["n_iter_no_change"] not in (None, np.inf):
            message = f"The loss was still falling after max_iter={solver.max_iter} epochs: raise max_iter to go on."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return self

    def _train(self, task: Task, solver: Solver) -> Outcome:
        with Progress(self.verbose, solver.max_iter, "loss") as progress:
            return solver.train(task, progress)

    def _earlier(self) -> Checkpoint | None:
        if "_checkpoint" not in vars(self):
            return None
        model = self._fitted_model()
        return self._checkpoint if model is self._model else replace(self._checkpoint, model=model, optimiser=None)

    def _checkpoint_for(
        self, form: TableForm, targets: Targets, statistics: Statistics, earlier: Checkpoint | None, streaming: bool
    ) -> Checkpoint:
        layers = self._hidden_layers()
        if earlier:
            before = earlier.model.layout.layers, earlier.model.layout.n_outputs, earlier.model.loss
            if before != (now := (layers, targets.biases.size, targets.loss)):
                raise ValueError(
                    f"Training cannot go on with other layer sizes, kinds or loss: {before} then, {now} now."
                )
            if streaming or (earlier.model.rescaling.spread > NO_SPREAD).any():  # constant targets taught nothing
                return earlier.for_form(form).carried_over(statistics, streaming)
        seed, dtype = draw_seed(self.random_state), targets.rows.dtype
        return Checkpoint.start(layers, form, targets.loss, targets.biases, statistics, dtype, self.standardize, seed)

    def _task(
        self, start: Checkpoint, sides: list[Rows], auto_alpha: float = 0.0, row_weight: float | None = None
    ) -> Task:
        model = start.model.in_bfloat16() if self.precision == "bfloat16" else start.model
        alpha = auto_alpha if isinstance(self.alpha, str) else self.alpha
        sides = [rows.derive(prepared, model.rescaling, model.loss) for rows in sides]
        return Task(model, sides, alpha, start.seed, self.n_jobs, start.optimiser, start.n_rows_seen, row_weight)

    def _report(self, task: Task, start: Checkpoint, outcome: Outcome, resumed: bool) -> None:
        model = start.model.with_parameters(outcome.best)
        if not (outcome.best_epoch and np.isfinite(outcome.loss)):
            raise ValueError("The loss overflowed: lower the rate, or rescale X, y or the weights if they are extreme.")
        n_rows_seen = start.n_rows_seen + len(outcome.history) * task.sides[0].n_active()
        last = model if outcome.last is outcome.best else start.model.with_parameters(outcome.last)
        self._set_model(model, replace(start, model=last, optimiser=outcome.optimiser, n_rows_seen=n_rows_seen))
        self.history_ = outcome.history.view(HISTORY)[:, 0]
        self.n_iter_, self.best_iter_, self.stop_reason_ = len(outcome.history), outcome.best_epoch, outcome.stop_reason
        self.loss_, self.alpha_ = outcome.loss, float(task.alpha)

    def _set_model(self, model: Model, checkpoint: Checkpoint) -> None:
        self._model, self._checkpoint = model, checkpoint
        for derived in "coefs_", "intercepts_", "_as_given":
            self.__dict__.pop(derived, None)

    @cached_property
    def _as_given(self) -> Arrays:
        require_fit(self)
        return self._model.as_given(self.n_features_in_)

    @cached_property
    def coefs_(self) -> list[np.ndarray]:
        """By layer, for X and y as given. The arrays are read-only, but the list takes new ones."""
        return list(self._as_given[0])

    @cached_property
    def intercepts_(self) -> list[np.ndarray]:
        return list(self._as_given[1])

    def _fitted_model(self) -> Model:
        """The one that training made, unless other weights were assigned since."""
        require_fit(self)
        if "coefs_" in self.__dict__ or "intercepts_" in self.__dict__:
            shown, own = [*self.coefs_, *self.intercepts_], [*self._as_given[0], *self._as_given[1]]
            if len(shown) != len(own) or not all(map(operator.is_, shown, own)):
                return with_weights(self._model, self.n_features_in_, (self.coefs_, self.intercepts_))
        return self._model

    def __getstate__(self) -> dict[str, Any]:
        """Without the copies of the weights in other units, unless these were replaced."""
        state = super().__getstate__()
        if "_model" in state and self._fitted_model() is self._model:
            return {name: value for name, value in state.items() if name not in ("coefs_", "intercepts_", "_as_given")}
        return state

    def _predict(self, X: Any, task: Callable[..., np.ndarray], *args: Any) -> Any:
        """`task(model, block, *args)` for all rows."""
        model = self._fitted_model()
        return predict_rows(self, X, partial(task, model), args, model.layout.effort / 3)

    def hidden_outputs(self, X: Any) -> np.ndarray:
        """(rows, units): the values of the last hidden layer."""
        if not self._fitted_model().layout.layers:
            raise ValueError("This network has no hidden layer.")
        return self._predict(X, Model.hidden)

    def _to_file(self) -> dict[str, Any]:
        report = {"loss": self.loss_, "alpha": self.alpha_, "history": self.history_, "stop_reason": self.stop_reason_}
        counts = {"n_iter": self.n_iter_, "best_iter": self.best_iter_}
        return report | counts | network_to_file(self._fitted_model(), self._earlier() or self._checkpoint)

    def _from_file(self, saved: Saved) -> None:
        self._set_model(*network_from_file(saved, self.n_features_in_))
        self.loss_, self.alpha_ = saved.value("loss", float), saved.value("alpha", float)
        self.n_iter_, self.best_iter_ = saved.count("n_iter"), saved.count("best_iter")
        self.stop_reason_ = saved.choice("stop_reason", STOP_REASONS)
        self.history_ = saved.array("history", (self.n_iter_,), HISTORY)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
