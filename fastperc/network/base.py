"""What the two Rprop estimators share, which is all but the meaning of their targets."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning

from fastperc.kernels.activations import ACTIVATIONS
from fastperc.kernels.simd.memory import aligned_zeros
from fastperc.kernels.training import COURSE, Trainer
from fastperc.network.forward import Forward
from fastperc.network.layout import Layout, layout_for
from fastperc.network.passes import passes
from fastperc.network.rprop import VARIANTS, step_rule
from fastperc.network.state import NetworkState, Scaling, layer_sizes
from fastperc.network.validation import split
from fastperc.runtime.fitting import all_or_nothing, draw_seed
from fastperc.runtime.inputs import predict_rows, require_fit, training_rows
from fastperc.runtime.moments import measure
from fastperc.runtime.parameters import COUNT, FRACTION, ITERATIVE, NON_NEGATIVE, POSITIVE, one_of
from fastperc.runtime.progress import Progress
from fastperc.runtime.rows import Rows
from fastperc.runtime.saved import FLOATS, Saved

FOREVER = 2**60  # epochs; sums of a few such counts still fit an int64
GROUPS = "", "training.", "rprop.steps.", "rprop.signs."
HISTORY = np.dtype([("loss", np.float64), ("validation_loss", np.float64)])


class Targets(NamedTuple):
    rows: Rows  # with the targets that kernels take
    encode: Callable[[Rows], Rows]  # does the same to validation rows
    mean: np.ndarray  # `output * spread + mean` is in the units of y
    spread: np.ndarray


class RpropNetwork(BaseEstimator, ABC):
    """A multilayer perceptron trained on all rows at once with Rprop. See `RpropClassifier` for the parameters."""

    _parameter_constraints = {
        **ITERATIVE,
        "hidden_layer_sizes": ["array-like", *COUNT],
        "activation": one_of(*ACTIVATIONS),
        "alpha": [*NON_NEGATIVE, *one_of("auto")],
        "variant": one_of(*VARIANTS),
        "step_init": POSITIVE,
        "early_stopping": ["boolean"],
        "validation_fraction": FRACTION,
        "n_iter_no_change": [*COUNT, None],
        "tol": NON_NEGATIVE,
        "standardize": ["boolean"],
        "warm_start": ["boolean"],
    }
    _state: NetworkState
    coefs_: list[np.ndarray]
    intercepts_: list[np.ndarray]

    def __init__(
        self,
        hidden_layer_sizes: Any = (64,),
        activation: str = "relu",
        *,
        alpha: float | str = "auto",
        variant: str = "rprop+",
        step_init: float = 0.01,
        max_iter: int = 1000,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int | None = 20,
        tol: float = 0.01,
        standardize: bool = True,
        warm_start: bool = False,
        n_jobs: int | None = -1,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.alpha = alpha
        self.variant = variant
        self.step_init = step_init
        self.max_iter = max_iter
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.standardize = standardize
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @abstractmethod
    def _learn_targets(self, rows: Rows, resume: bool) -> Targets: ...

    @abstractmethod
    def _loss(self) -> int: ...

    def _floor(self, rows: Rows) -> float:
        """Progress is a fall of `tol * (loss + floor)`, so that a loss on its way to zero comes to an end too."""
        return 1e-3

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None, X_val: Any = None, y_val: Any = None) -> Self:
        """Train until the loss stalls or `max_iter` is spent. Given `X_val` and `y_val`, their loss is watched."""
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val must be passed together.")
        resume = self.warm_start and hasattr(self, "_state")
        rows, encode, mean, spread = self._learn_targets(
            training_rows(self, X, y, sample_weight, reset=not resume), resume
        )
        state = self._state_for(rows, mean, spread, resume)
        sides = [rows]
        if X_val is not None:
            sides.append(encode(training_rows(self, X_val, y_val, reset=False)))
            measure(sides[-1])  # refuses NaN and infinity
        elif self.early_stopping:
            sides = split(rows, self.validation_fraction, state.seed)

        layout = layout_for(layer_sizes(state.parameters[0]), state.parameters[0][0].dtype)
        network = layout.network(ACTIVATIONS[self.activation], self._loss(), state.scaling.centre, state.scaling.scale)
        trainer = self._trainer(sides, layout, state)
        records: list[np.ndarray] = []
        with Progress(self.verbose, self.max_iter, "loss") as progress:
            for latest in passes(sides, layout, network, trainer, self.n_jobs):
                progress.advance(len(latest) - (not records), latest[-1, len(sides) - 1])
                records.append(latest)
        self._report(trainer, layout, state, np.concatenate(records)[1:].view(HISTORY)[:, 0])
        return self

    def _state_for(self, rows: Rows, mean: np.ndarray, spread: np.ndarray, resume: bool) -> NetworkState:
        hidden = np.atleast_1d(self.hidden_layer_sizes).tolist()
        if not all(isinstance(units, int) and units > 0 for units in hidden):
            raise ValueError(f"hidden_layer_sizes must be positive whole numbers, not {self.hidden_layer_sizes!r}.")
        sizes = rows.n_columns, *hidden, mean.size
        moments = measure(rows)
        if resume:
            if (before := layer_sizes(self.coefs_)) != sizes:
                raise ValueError(f"Training cannot go on with other layer sizes: {before} then, {sizes} now.")
            return self._state
        centre, scale = np.zeros(rows.n_columns), np.ones(rows.n_columns)
        if self.standardize:
            centre, scale = moments.mean_and_variance()[0], moments.unit_scale(rows.dtype)
        scaling = Scaling(centre, scale, mean, spread).in_precision(rows.dtype)
        return NetworkState.start(sizes, rows.dtype, self.step_init, scaling, draw_seed(self.random_state))

    def _decay(self, rows: Rows) -> float:
        if not isinstance(self.alpha, str):
            return self.alpha
        # A decay of 1 would outweigh a handful of rows, or sample weights that are scaled to sum to 1.
        return min(1.0, rows.mean_weight(), rows.total_weight() / 100)

    def _trainer(self, sides: list[Rows], layout: Layout, state: NetworkState) -> Trainer:
        max_iter = min(int(self.max_iter), FOREVER)
        patience = min(int(self.n_iter_no_change or 2 * FOREVER), 2 * FOREVER)
        totals = [float(rows.total_weight()) for rows in sides]
        return Trainer(
            parameters=layout.pack(state.parameters),
            best_parameters=aligned_zeros((layout.n_parameters,), layout.dtype),
            steps=layout.pack(state.steps),
            signs=layout.pack(state.signs, np.dtype(np.int8)),
            rule=step_rule(self.variant),
            retreat_only_if_worse=self.variant == "irprop+",
            alpha=float(self._decay(sides[0])),
            n_weights=layout.n_weights,
            total_weights=(totals[0], sum(totals[1:], 0.0)),
            units=state.scaling.spread**2,
            max_iter=max_iter,
            patience=patience,
            tol=float(self.tol),
            floor=self._floor(sides[0]),
            course=np.array([(0, patience, 0, np.inf, np.inf, state.objective, False)], COURSE),
        )

    def _report(self, trainer: Trainer, layout: Layout, state: NetworkState, history: np.ndarray) -> None:
        course, validated = trainer.course[0], trainer.total_weights[1] > 0
        if not course["best_step"]:
            raise ValueError("The loss overflowed: use standardize=True, or smaller X, y and sample weights.")
        self.coefs_, self.intercepts_ = state.scaling.to_user_units(layout.views(trainer.best_parameters))
        self.history_, self.n_iter_, self.best_iter_ = history, len(history), int(course["best_step"])
        self.loss_ = float(history["loss"][self.best_iter_ - 1])
        stalled = course["n_steps"] >= course["deadline"]
        self.stop_reason_ = "max_iter" if not stalled else "early_stopping" if validated else "converged"
        # Training goes on exactly where it ended, unless validation showed those epochs to be overfitting.
        parameters = trainer.best_parameters if validated and stalled else trainer.parameters
        layers, steps, signs = map(layout.unpack, (parameters, trainer.steps, trainer.signs))
        self._state = NetworkState(layers, steps, signs, float(course["objective"]), state.scaling, state.seed)
        if not stalled and self.n_iter_no_change is not None:
            message = f"The loss was still falling after max_iter={self.max_iter} epochs: raise max_iter to go on."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def _predict(self, X: Any, finish: Callable[..., np.ndarray], *args: Any) -> Any:
        """`finish(outputs, *args)` for the float64 outputs of each block of rows, in the units of the targets."""
        require_fit(self)
        forward = Forward(self.coefs_, self.intercepts_, ACTIVATIONS[self.activation], self._state.scaling)
        effort = layout_for(layer_sizes(self.coefs_), np.dtype(np.float64)).effort / 3
        return predict_rows(self, X, forward, finish, *args, effort=effort)

    def _to_file(self) -> dict[str, Any]:
        state, scaling = self._state, self._state.scaling
        entries = {"loss": self.loss_, "n_iter": self.n_iter_, "best_iter": self.best_iter_, "history": self.history_}
        entries |= {"stop_reason": self.stop_reason_, "seed": state.seed, "rprop.objective": state.objective}
        entries |= {"centre": scaling.centre, "scale": scaling.scale, "mean": scaling.mean, "spread": scaling.spread}
        groups = (self.coefs_, self.intercepts_), state.parameters, state.steps, state.signs
        for prefix, layers in zip(GROUPS, groups, strict=True):
            for layer, pair in enumerate(zip(*layers, strict=True)):
                entries[f"{prefix}layers.{layer}.weights"], entries[f"{prefix}layers.{layer}.biases"] = pair
        return entries

    def _from_file(self, saved: Saved) -> None:
        sizes = [self.n_features_in_]
        while (name := f"layers.{len(sizes) - 1}.biases") in saved:
            sizes.append(saved.array(name, (None,)).size)
        shapes = list(enumerate(pairwise(sizes)))
        fitted, parameters, steps, signs = (
            (
                [saved.array(f"{prefix}layers.{layer}.weights", shape, dtype) for layer, shape in shapes],
                [saved.array(f"{prefix}layers.{layer}.biases", shape[1:], dtype) for layer, shape in shapes],
            )
            for prefix, dtype in zip(GROUPS, (np.float64, FLOATS, FLOATS, np.int8), strict=True)
        )
        lengths = {"centre": sizes[0], "scale": sizes[0], "mean": sizes[-1], "spread": sizes[-1]}
        scaling = Scaling(*(saved.array(name, (length,)) for name, length in lengths.items()))
        objective = saved.value("rprop.objective", float)
        self._state = NetworkState(parameters, steps, signs, objective, scaling, saved.count("seed"))
        self.coefs_, self.intercepts_ = fitted
        self.loss_, self.stop_reason_ = saved.value("loss", float), saved.value("stop_reason", str)
        self.n_iter_, self.best_iter_ = saved.count("n_iter"), saved.count("best_iter")
        self.history_ = saved.array("history", (self.n_iter_,), HISTORY)
