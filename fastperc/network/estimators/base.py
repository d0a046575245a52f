"""What all networks share: the course of a fit, the fitted model, and its file."""

import math
import operator
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning

from fastperc.data.inputs import require_fit
from fastperc.data.rows import NO_ROWS, NO_WEIGHT, Rows, read_only
from fastperc.data.scaler import Scaler
from fastperc.data.units import check_validation_units, warn_of_lost_spread
from fastperc.kernels.rows import Block
from fastperc.network.assigned import with_weights
from fastperc.network.estimators.summary import Summary, summarize
from fastperc.network.files import network_from_file, network_to_file
from fastperc.network.forms import Cuts, GridForm, TableForm, is_one_like_training, read_forms, step_names
from fastperc.network.jacobian import block_jacobian
from fastperc.network.layers.base import Layer
from fastperc.network.layers.dense import Dense
from fastperc.network.layers.layout import Arrays
from fastperc.network.layers.plain import Dropout
from fastperc.network.losses import NO_SPREAD, Loss
from fastperc.network.model import Model
from fastperc.network.series import as_nested
from fastperc.network.training.checkpoint import Checkpoint, Scalers
from fastperc.network.training.splitting import Grouping, check_groups, folds_for, split
from fastperc.network.training.task import Outcome, Solver, Task
from fastperc.runtime.fitting import all_or_nothing, draw_seed
from fastperc.runtime.parameters import FRACTION, ITERATIVE, NON_NEGATIVE, one_of
from fastperc.runtime.progress import Progress
from fastperc.runtime.saved import Saved
from fastperc.runtime.scikit import HasMethods, Interval

HISTORY = np.dtype([("loss", np.float64), ("validation_loss", np.float64)])
STOP_REASONS = "converged", "early_stopping", "max_iter", "partial_fit", "from_weights"
OVERFLOWED = "The loss overflowed: lower the rate, or rescale X, y or the weights if they are extreme."
AS_TABLE = TableForm()
IN_A_PIPELINE = "A pipeline transforms X_val only if it has transform_input=['X_val'], under metadata routing."


class Targets(NamedTuple):
    """What y means to a network."""

    rows: Rows  # with numbered labels, or a matrix of numbers
    encode: Callable[[Rows], Rows]  # does the same to validation rows
    loss: Loss
    biases: np.ndarray  # (outputs,) the rescaled outputs of a model that has not seen X
    scaler: Scaler | None = None  # of numbers
    floor: float = 1e-3  # the size of loss that is as good as none

    def tolerances(self, share: float) -> tuple[float, float]:
        """The relative and absolute fall that counts as progress. A robust loss may be mostly that of far targets."""
        return (0.0, share * 20 * self.floor) if self.loss.is_robust else (share, share * self.floor)


def check_validation_pair(X_val: Any, y_val: Any) -> None:
    if (X_val is None) != (y_val is None):
        raise ValueError("X_val and y_val must be passed together.")


def _values_of_steps(model: Model, block: Block, origin: int) -> np.ndarray:
    if model.layout.ragged:
        raise ValueError(f"{model.layout.layers[origin]} has values for each step: pass series of one length.")
    return model.values(block, origin)


def dense_layers(hidden_layer_sizes: Any, activation: str, dropout: float = 0.0) -> tuple[Layer, ...]:
    sizes = np.array(hidden_layer_sizes, ndmin=1).tolist()
    if not all(isinstance(units, int) and units > 0 for units in sizes):
        raise ValueError(f"hidden_layer_sizes must be positive whole numbers, not {hidden_layer_sizes!r}.")
    return _stack(tuple(sizes), activation, dropout)


@lru_cache(32)  # a stream asks with every batch
def _stack(sizes: tuple[int, ...], activation: str, dropout: float) -> tuple[Layer, ...]:
    after_each = [Dropout(dropout)] if dropout else []
    return tuple(layer for units in sizes for layer in (Dense(units, activation), *after_each))


if TYPE_CHECKING:

    class Mixin:
        """What the mixins that say what y means expect of an estimator."""

        _model: Model
        _predict: Callable[..., Any]
        _learn_batch: Callable[..., Any]
        _follows: Callable[..., bool]

        def _to_file(self) -> dict[str, Any]: ...
        def _from_file(self, saved: Saved) -> None: ...
else:
    Mixin = object


@dataclass(eq=False, repr=False, kw_only=True)
class NetworkEstimator(BaseEstimator, ABC):
    """Subclasses say what the layers are, what y means, and which solver trains."""

    alpha: float | str = "auto"
    cv: Any = None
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
        "cv": [
            None,
            Interval(Integral, 2, None, closed="left"),
            HasMethods(["split", "get_n_splits"]),
            list,
            tuple,
            Iterator,
        ],
        "early_stopping": ["boolean"],
        "validation_fraction": FRACTION,
        "standardize": ["boolean"],
        "precision": one_of("full", "bfloat16"),
        "warm_start": ["boolean"],
    }
    __metadata_request__fit = {"groups": True}  # as scikit-learn's splitters by group do
    _takes_any_shape = False  # of rows, and not just a table's
    _has_steps = False  # whether y has targets for each step of a series

    @abstractmethod
    def _hidden_layers(self) -> tuple[Layer, ...]: ...

    @abstractmethod
    def _learn_targets(self, rows: Rows, earlier: Checkpoint | None, streaming: bool) -> Targets: ...

    @abstractmethod
    def _solver(self, task: Task, targets: Targets) -> Solver: ...

    @abstractmethod
    def _expects_convergence(self) -> bool:
        """Whether running out of epochs deserves a warning."""

    def _stops_early(self) -> bool:
        return self.early_stopping

    @abstractmethod
    def _review(self, targets: Targets) -> None:
        """After a fit: warn of anything in y that may have spoilt it."""

    def _review_rows(self, X: Any, targets: Targets) -> None:
        """Before a fit: warn of anything in X that may spoil it."""

    @all_or_nothing
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, X_val: Any = None, y_val: Any = None, groups: Any = None
    ) -> Self:
        """Train the network. Given `X_val` and `y_val`, their loss is watched. Rows of one of the `groups`, such as a
        customer's, are held out together."""
        check_validation_pair(X_val, y_val)
        self._settle()
        earlier = self._earlier() if self.warm_start else None
        form, (X, *validation) = self._read(X, *[X_val] * (X_val is not None), reset=not earlier)
        targets = self._learn_targets(form.rows(self, X, y, sample_weight, reset=not earlier), earlier, False)
        self._review_rows(X, targets)
        start = self._checkpoint_for(form, targets, earlier, streaming=False)
        validation = [self._validation_rows(form, each, y_val, targets, start) for each in validation]
        task = self._with_splits(self._task(start, targets, validation), groups)
        solver = self._solver(task, targets)
        with Progress(self.verbose, solver.max_iter, "loss") as progress:
            outcome = solver.train(task, progress)
        self._report(task, start, outcome, resumed=bool(earlier))
        self._review(targets)
        if outcome.stop_reason == "max_iter" and self._expects_convergence():
            message = f"The loss was still falling after max_iter={solver.max_iter} epochs: raise max_iter to go on."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return self

    def _read(self, *given: Any, reset: bool) -> tuple[TableForm, list[Any]]:
        """The form of X and any X_val, and these as that form takes them."""
        if reset:
            self._step_names: list[str] = []  # the columns of frames of series, which later ones must not reorder
            self._row_shape: tuple[int, ...] = ()  # that dense layers flatten
        if not self._takes_any_shape:
            return AS_TABLE, list(given)
        form, arrays = read_forms(self._hidden_layers(), given, self._step_names, self._has_steps, "to learn")
        if reset and isinstance(form, GridForm):
            self._step_names = step_names(given[0])
        elif reset and getattr(given[0], "ndim", 2) > 2:
            self._row_shape = given[0].shape[1:]
        return form, arrays

    def _settle(self) -> None:
        """Bring the checkpoint up to date."""

    def _earlier(self) -> Checkpoint | None:
        self._settle()
        if "_checkpoint" not in vars(self):
            return None
        model = self._fitted_model()
        return self._checkpoint if model is self._model else replace(self._checkpoint, model=model, optimiser=None)

    def _checkpoint_for(
        self, form: TableForm, targets: Targets, earlier: Checkpoint | None, streaming: bool
    ) -> Checkpoint:
        layers, rows = self._hidden_layers(), targets.rows
        standardize = earlier.scalers.standardize if earlier else bool(self.standardize)
        inputs = form.scaler(rows, earlier.scalers.inputs if earlier and streaming else None, standardize, streaming)
        scalers = Scalers(inputs, targets.scaler, standardize)
        if earlier:
            model = earlier.model
            before = model.layout.layers, model.layout.n_outputs, model.loss, model.layout.per_step
            now = layers, targets.biases.size, targets.loss, form.per_step
            if before != now:
                raise ValueError(
                    f"Training cannot go on with other layer sizes, kinds or loss: {before} then, {now} now."
                )
            if streaming or (model.rescaling.spread > NO_SPREAD).any():  # constant targets taught nothing
                model = model.for_rows(form.shape, form.ragged) if form.shape else model
                model = model if model.loss is targets.loss else replace(model, loss=targets.loss)
                return replace(earlier, model=model).carried_over(rows, scalers, streaming)
        seed = draw_seed(self.random_state)
        return Checkpoint.start(layers, form, targets.loss, targets.biases, scalers, rows.dtype, seed)

    def _validation_rows(self, form: TableForm, X: Any, y: Any, targets: Targets, start: Checkpoint) -> Rows:
        try:
            rows = form.rows(self, X, y, None, reset=False)
            check_validation_units(start.scalers.inputs, form.scaler(rows, None, start.scalers.standardize, False))
        except ValueError as error:
            raise ValueError(f"In X_val: {error} {IN_A_PIPELINE}") from error
        return targets.encode(rows)

    def _task(self, start: Checkpoint, targets: Targets, validation: list[Rows]) -> Task:
        model = start.model.in_bfloat16() if self.precision == "bfloat16" else start.model
        alpha = None if isinstance(self.alpha, str) else self.alpha
        sides = [rows.derive(model.prepared) for rows in (targets.rows, *validation)]
        earlier = start.optimiser, start.n_rows_seen, start.is_drawn
        return Task(model, sides, alpha, start.seed, self.n_jobs, targets.biases, *earlier)

    def _with_splits(self, task: Task, groups: Any) -> Task:
        """With the validation rows of `early_stopping`, and with folds for the solver to ask for."""
        rows, sides = task.sides[0], task.sides
        groups = None if groups is None else check_groups(groups, rows)
        grouping = Grouping(groups, task.model.rescaling.scale, task.seed)
        if self._stops_early() and len(sides) == 1 and self.validation_fraction:
            if self.cv is None:
                splits = split(rows, self.validation_fraction, 1, grouping)
            else:
                splits = folds_for(rows, self.cv, grouping)
            sides = splits[-1] if splits else sides
        return replace(task, sides=sides, folds=partial(folds_for, sides[0], self.cv, grouping))

    def _report(self, task: Task, start: Checkpoint, outcome: Outcome, resumed: bool) -> None:
        model = replace(start.model, members=outcome.best[None])  # without the scratch of training
        if not (outcome.best_epoch and np.isfinite(outcome.loss)):
            raise ValueError(OVERFLOWED)
        n_rows_seen = start.n_rows_seen + len(outcome.history) * task.sides[0].n_active()
        last = model if outcome.last is outcome.best else replace(model, members=outcome.last[None])
        self._set_model(model, Checkpoint(last, start.scalers, start.seed, outcome.optimiser, n_rows_seen))
        self.history_ = outcome.history.view(HISTORY)[:, 0]
        self.n_iter_, self.best_iter_, self.stop_reason_ = len(outcome.history), outcome.best_epoch, outcome.stop_reason
        self.loss_, self.alpha_ = outcome.loss, float(outcome.alpha)

    def _set_model(self, model: Model, checkpoint: Checkpoint) -> None:
        self._model, self._checkpoint = model, checkpoint
        for derived in "coefs_", "intercepts_", "_as_given":
            self.__dict__.pop(derived, None)

    @property
    def scaler_(self) -> Scaler:
        """What happens to X before the first layer. `coefs_` apply to `scaler_.shrink(X)` if that is dense, and else
        to `scaler_.transform(X)`."""
        return self._fitted_model().rescaling.scaler

    @cached_property
    def _as_given(self) -> Arrays:
        require_fit(self)
        return self._model.as_given()

    @cached_property
    def coefs_(self) -> list[np.ndarray]:
        """By layer, for X and y in their own units. The arrays are read-only, but the list takes new ones."""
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
                return with_weights(self._model, (self.coefs_, self.intercepts_))
        return self._model

    def __getstate__(self) -> dict[str, Any]:
        """Without the copies of the weights in other units, unless these were replaced."""
        self._settle()
        state = super().__getstate__()
        if "_model" in state and self._fitted_model() is self._model:
            return {name: value for name, value in state.items() if name not in ("coefs_", "intercepts_", "_as_given")}
        return state

    def _predict(self, X: Any, task: Callable[..., np.ndarray], *args: Any, cuts: Cuts = "to answer") -> Any:
        """`task(model, block, *args)` for all rows."""
        model, form, rows = self._fitted_model(), AS_TABLE, X
        layout = model.layout
        if is_one_like_training(X, layout) and "feature_names_in_" not in self.__dict__:
            return task(model, Block(read_only(X if X.ndim == 2 else X.reshape(1, -1)), NO_ROWS, NO_WEIGHT), *args)
        if self._takes_any_shape:
            cuts = cuts if layout.takes_any_size else "never"
            form, (rows,) = read_forms(layout.layers, [X], self._step_names, layout.per_step, cuts)
        results = form.answers(self, model, rows, (lambda *given: task(*given, *args)) if args else task)
        warn_of_lost_spread(rows, self._checkpoint.scalers.inputs)
        return results

    def hidden_outputs(self, X: Any, layer: int = -1) -> Any:
        """(rows, units): the values of the hidden layer at this position, flattened; with `per_step`, for each step.

        The position counts among `layers`, or `hidden_layer_sizes`.
        """
        layout = self._fitted_model().layout
        origins = [n for n, each in enumerate(layout.layers) if self._takes_any_shape or not isinstance(each, Dropout)]
        if not (isinstance(layer, Integral) and -len(origins) <= layer < len(origins)):
            raise ValueError(f"This network has {len(origins) or 'no'} hidden layers, so layer cannot be {layer!r}.")
        shape = [placed.own.shape for placed in layout.placed if placed.origin == origins[layer]][-1]
        if len(shape) == 1 or layout.per_step:
            return self._predict(X, Model.values, origins[layer])
        return self._predict(X, _values_of_steps, origins[layer], cuts="never")

    def jacobian(self, X: Any) -> np.ndarray:
        """(rows, outputs, *the shape of a row): the derivatives of `predict_proba`, or else of `predict`, by X.

        Series of different lengths are followed by zeros up to the longest.
        """
        if self._fitted_model().layout.per_step:
            raise ValueError("A network with per_step=True has no jacobian: it would be steps x steps for each series.")
        X = as_nested(X)
        slopes = self._predict(X, block_jacobian, cuts="never")
        shape = max(map(np.shape, X)) if isinstance(X, list | tuple) or X.ndim == 1 else X.shape[1:]
        if lacking := math.prod(shape) - slopes.shape[2]:
            slopes = np.pad(slopes, [(0, 0), (0, 0), (0, lacking)])
        return slopes.reshape(*slopes.shape[:2], *shape)

    def summary(self) -> Summary:
        """For each layer of the fitted network: the shape of its values, and its count of weights and biases."""
        return summarize(self._fitted_model().layout)

    def _to_file(self) -> dict[str, Any]:
        report = {"loss": self.loss_, "alpha": self.alpha_, "history": self.history_, "stop_reason": self.stop_reason_}
        others = {"n_iter": self.n_iter_, "best_iter": self.best_iter_, "step_names": self._step_names}
        others["row_shape"] = list(self._row_shape)
        return report | others | network_to_file(self._fitted_model(), self._earlier() or self._checkpoint)

    def _from_file(self, saved: Saved) -> None:
        self._set_model(*network_from_file(saved, self.n_features_in_))
        self.loss_, self.alpha_ = saved.value("loss", float), saved.value("alpha", float)
        self.n_iter_, self.best_iter_ = saved.count("n_iter"), saved.count("best_iter")
        self.stop_reason_ = saved.choice("stop_reason", STOP_REASONS)
        self.history_ = saved.array("history", (self.n_iter_,), HISTORY)
        self._step_names = list(map(str, saved.value("step_names", list)))
        self._row_shape = tuple(map(int, saved.value("row_shape", list)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
