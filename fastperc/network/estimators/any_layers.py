"""Networks of any list of layers."""

import warnings
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fastperc.data.checks import check_weight
from fastperc.data.targets import check_classes
from fastperc.network.assigned import unscaled_model
from fastperc.network.estimators.base import HISTORY, Targets
from fastperc.network.estimators.batch import BatchNetwork
from fastperc.network.estimators.classifier import CLASSES, TWO_CLASSES, ClassNetwork
from fastperc.network.estimators.regressor import LOSS_PARAMETERS, NumberNetwork
from fastperc.network.layers.arranging import all_parts
from fastperc.network.layers.base import Layer
from fastperc.network.layers.layout import Arrays
from fastperc.network.layers.plain import check_layers
from fastperc.network.layers.recurrent import Recurrent
from fastperc.network.losses import Loss
from fastperc.network.series import Series, warn_of_zero_padding
from fastperc.network.training.checkpoint import Checkpoint, Scalers
from fastperc.runtime.fitting import draw_seed
from fastperc.runtime.parameters import CLASS_WEIGHT
from fastperc.runtime.scikit import check_parameters

UNSCALED: dict[str, Any] = {"standardize": False}


class LayeredNetwork(BatchNetwork):
    """What the two share."""

    layers: Any
    per_step: bool
    _parameter_constraints = BatchNetwork._parameter_constraints | {"layers": [list, tuple], "per_step": ["boolean"]}
    _takes_any_shape = True

    if TYPE_CHECKING:

        def predict(self, X: Any) -> Any: ...
        def _score(self, y: Any, predicted: np.ndarray, sample_weight: Any) -> float: ...

    @property
    def _has_steps(self) -> bool:  # type: ignore[override]
        return bool(self.per_step)

    def _hidden_layers(self) -> tuple[Layer, ...]:
        return check_layers(self.layers)

    def _review_rows(self, X: Any, targets: Targets) -> None:
        if not (isinstance(X, np.ndarray) and X.ndim == 3):
            return
        if any(isinstance(layer, Recurrent) for layer in all_parts(self.layers)):
            warn_of_zero_padding(X)
        if targets.loss.link == "logistic" and targets.biases.size == X.shape[1]:
            message = f"y has a column for each step, and is read as {X.shape[1]} labels of the whole series."
            warnings.warn(f"{message} For a class at each step, pass per_step=True.", stacklevel=4)

    def _scored(self, X: Any, y: Any, sample_weight: Any) -> float:
        predicted = self.predict(X)
        if not self._model.layout.per_step:
            return self._score(y, np.asarray(predicted), sample_weight)
        steps = Series([each.reshape(len(each), -1) for each in predicted])
        weight, predicted = check_weight(steps.weights(sample_weight), steps.shape[0]), np.concatenate(predicted)
        kept: Any = weight > 0 if weight.size else slice(None)
        return self._score(steps.joined(y, "y")[kept], predicted[kept], weight[kept] if weight.size else None)

    def _take_weights(self, input_shape: Any, arrays: Arrays, loss: Loss) -> Self:
        check_parameters(self)
        input_shape = input_shape if np.iterable(input_shape) else (input_shape,)
        model = unscaled_model(self._hidden_layers(), input_shape, arrays, loss, self._has_steps)
        scalers = Scalers(model.rescaling.scaler, None, False)
        self._set_model(model, Checkpoint(model, scalers, draw_seed(self.random_state)))
        self.n_features_in_, self._step_names = model.layout.input_shape[-1], []
        self._row_shape = () if model.layout.is_spatial or len(input_shape) == 1 else tuple(map(int, input_shape))
        self.history_, self.loss_curve_, self.validation_scores_ = np.empty(0, HISTORY), [], None
        self.n_iter_, self.best_iter_, self.loss_, self.alpha_, self._row_weight = 0, 0, np.nan, 0.0, 1.0
        self.solver_, self.stop_reason_ = "adam", "from_weights"
        return self


@dataclass(eq=False, repr=False)
class NetworkClassifier(ClassNetwork, LayeredNetwork):
    """A network of any layers, and an output layer with cross-entropy loss.

    X is (rows, height, width, channels), (rows, steps, channels), a list of (steps, channels) of different lengths,
    or a table. A missing axis of channels is one channel. For images and series, `n_features_in_` counts the channels.
    Unless the first layer is dense, the first of `coefs_` applies to `scaler_.transform(X)`. The attributes and the
    other parameters are those of `MLPClassifier`.

    Parameters
    ----------
    layers : list
        The hidden ones, from `fastperc.layers`.
    per_step : bool
        Give an answer at each step of a series. y and the answers are then (rows, steps, ...), or a list if X is one.
        So may `sample_weight` be, where 0 leaves a step out of the loss.
    """

    layers: Any
    _: KW_ONLY
    per_step: bool = False

    loss = "log_loss"
    _parameter_constraints = LayeredNetwork._parameter_constraints | {"class_weight": CLASS_WEIGHT}

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:  # type: ignore[override]
        """The share of the rows or steps, or of their weight, whose class is predicted."""
        return self._scored(X, y, sample_weight)

    @classmethod
    def from_weights(
        cls, layers: Any, input_shape: Any, coefs: Any, intercepts: Any, classes: Any = None, **parameters: Any
    ) -> Self:
        """As `NetworkRegressor.from_weights`. The outputs are a score for each of the `classes`, which count from 0
        unless they are given, or the log-odds of the second of two."""
        coefs, intercepts = [np.asarray(each) for each in coefs], [np.asarray(each) for each in intercepts]
        n_outputs = intercepts[-1].size if intercepts else 0
        given = np.arange(max(n_outputs, 2)) if classes is None else np.asarray(classes)
        model = cls(layers, **UNSCALED | parameters)
        if not given.size == len(set(given.ravel().tolist())) == max(n_outputs, 2):
            raise ValueError(f"classes must name {max(n_outputs, 2)} different classes, not {given.tolist()}.")
        model.classes_ = check_classes(given)
        for part in coefs, intercepts:  # into the order of `classes_`; two share one output
            if part and part[-1].shape[-1:] == (n_outputs,):
                scores = np.concatenate([0 * part[-1]] * (n_outputs == 1) + part[-1:], axis=-1)[..., given.argsort()]
                part[-1] = np.diff(scores) if given.size == 2 else scores
        return model._take_weights(input_shape, (coefs, intercepts), TWO_CLASSES if given.size == 2 else CLASSES)


@dataclass(eq=False, repr=False)
class NetworkRegressor(NumberNetwork, LayeredNetwork):
    """`NetworkClassifier`, with its parameters, for one or several numeric targets and the losses of `MLPRegressor`."""

    layers: Any
    _: KW_ONLY
    per_step: bool = False

    _parameter_constraints = LayeredNetwork._parameter_constraints | LOSS_PARAMETERS

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:  # type: ignore[override]
        """R² over all rows or steps, as a mean over the outputs."""
        return self._scored(X, y, sample_weight)

    @classmethod
    def from_weights(cls, layers: Any, input_shape: Any, coefs: Any, intercepts: Any, **parameters: Any) -> Self:
        """A fitted network that computes with these arrays as they are, without any scaling.

        `input_shape` is that of one row, or `(None, channels)` for series of any length. `coefs` and `intercepts` have
        an array for each of the `layers` that has weights, and last for the output layer: docs/layers.md gives their
        shapes. `parameters` are any others of the class.
        """
        model = cls(layers, **UNSCALED | parameters)
        return model._take_weights(input_shape, (list(coefs), list(intercepts)), model._loss())
