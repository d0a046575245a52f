"""What any fitted model computes, in the one form that freezing and exporting both read."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from fastperc.data.scaler import Scaler
from fastperc.encoding.base import Encoder
from fastperc.encoding.records import RecordEncoder
from fastperc.linear.base import LinearClassifier
from fastperc.network.assigned import unscaled_model
from fastperc.network.estimators.base import NetworkEstimator
from fastperc.network.layers.base import Layer, Shape
from fastperc.network.layers.dense import Dense
from fastperc.network.layers.layout import Arrays, Layout
from fastperc.network.losses import Squared
from fastperc.network.model import Model
from fastperc.network.rescaling import Rescaling
from fastperc.prototypes.base import Quantizer
from fastperc.prototypes.layers import Bumps, Distances
from fastperc.prototypes.rbf import RBFNetwork
from fastperc.prototypes.units import Units
from fastperc.tables.base import TableNetwork

SERVED = NetworkEstimator, LinearClassifier, RBFNetwork, Quantizer


@dataclass(frozen=True, eq=False)
class Description:
    """A row goes through `encoders` and `model`, which is laid out for one row. `link` names what the outputs mean."""

    model: Model
    link: str  # one of `kernels.serving.packed.LINKS`
    classes: np.ndarray | None = None
    encoders: tuple[RecordEncoder, ...] = ()
    is_exact: bool = True  # whether an export needs float64 throughout
    # Of the first estimator after the encoders:
    owner: str = ""
    names: tuple[str, ...] = ()
    flattens: Shape | None = None  # it takes a row of any shape with as many numbers, and was fitted on this
    channel_names: tuple[str, ...] = ()
    is_stream: bool = False

    @property
    def is_spatial(self) -> bool:
        return self.model.layout.is_spatial

    @property
    def row_shape(self) -> Shape:
        return self.model.layout.input_shape if self.is_spatial else self.model.rescaling.scaler.scale.shape

    @property
    def takes_any_size(self) -> bool:
        """Of image or series: no layer or scaler has a weight for each place."""
        layout = self.model.layout
        return layout.takes_any_size and self.model.rescaling.scale.size == layout.input_shape[-1]

    @property
    def offset(self) -> float:
        """How many spreads from zero the inputs lie, at most. Rounding them to float32 loses as much precision."""
        rescaling, pieces = self.model.rescaling, self.model.rescaling.for_kernels(1)[2]
        if self.model.layout.dtype == np.float32 or self.encoders:
            return 0
        # Without a scaler, the first biases make up for them. Large weights have large biases anyway.
        (weights, *_), (biases, *_) = self.model.arrays
        made_up = biases.ravel() / max(np.linalg.norm(weights) / biases.size**0.5, 1)
        offsets = rescaling.centre * rescaling.scale, pieces["anchor"] * pieces["slope"], made_up
        return float(abs(np.concatenate(offsets)).max())

    def for_rows(self, shape: Shape, ragged: bool) -> "Description":
        return replace(self, model=self.model.for_rows(shape, ragged))

    def for_stream(self) -> "Description":
        """The same for one step of a series after the other. Its layers keep a state."""
        layout = self.model.layout
        if len(layout.input_shape) != 2:
            raise ValueError("Only a network on series of (steps, channels) can stream.")
        layers = [each for layer in layout.layers for each in layer.in_stream()]
        if not self.takes_any_size:
            raise ValueError("This model cannot stream: a Dense layer, its output layer or a scaler reads all steps.")
        stepwise = Layout(layers, layout.input_shape[1:], layout.n_outputs, layout.dtype, purpose="one row")
        weights, biases = self.model.arrays
        weights = [array.reshape(each.shape) for array, each in zip(weights, stepwise.weights, strict=True)]
        model = Model.of(stepwise, self.model.rescaling, self.model.loss, [(weights, biases)])
        return replace(self, model=model, encoders=(), names=self.channel_names, is_stream=True)

    @property
    def n_answers(self) -> int:
        """Two classes have one output, but two probabilities."""
        return max(self.model.rescaling.mean.size, 2 if self.link == "softmax" else 1)


def describe(model: Any) -> Description:
    """Of a model, a search, or a pipeline. It shares no array that the model may change."""
    *transformers, last = _estimators_in(model)
    check_is_fitted(last)
    description, first = _describe_estimator(last), last
    while transformers and not description.encoders and type(transformers[-1]) is StandardScaler:
        first = transformers.pop()
        description = replace(description, model=_after_scaler(description.model, first))
    for transformer in transformers:
        if not isinstance(transformer, Encoder):
            raise TypeError(
                f"The pipeline has a {type(transformer).__name__} where it cannot be served: "
                "only fastperc's encoders, and then StandardScaler, may come before the model."
            )
        check_is_fitted(transformer)
    return replace(
        description,
        classes=last.classes_.copy() if is_classifier(last) else None,
        encoders=(*(encoder.record_encoder_ for encoder in transformers), *description.encoders),
        owner=type(first).__name__,
        names=tuple(getattr(first, "feature_names_in_", ())),
    )


def _estimators_in(model: Any) -> list[Any]:
    if isinstance(model, Pipeline):
        return [each for _, step in model.steps if step not in (None, "passthrough") for each in _estimators_in(step)]
    return _estimators_in(model.best_estimator_) if hasattr(model, "best_estimator_") else [model]


def _after_scaler(model: Model, scaler: StandardScaler) -> Model:
    """The same model on the rows that go into `scaler`. Before a series of one channel, its columns are the steps."""
    check_is_fitted(scaler)
    n_columns, own = scaler.n_features_in_, model.rescaling.scaler
    mean = scaler.mean_ if scaler.with_mean else np.zeros(n_columns)
    deviation = scaler.scale_ if scaler.with_std else np.ones(n_columns)
    return replace(model, rescaling=replace(model.rescaling, scaler=own.after(mean, deviation)))


def _describe_estimator(model: Any) -> Description:
    if isinstance(model, NetworkEstimator):
        network = model._fitted_model().relaid(purpose="one row")
        flattens = model._row_shape if model._takes_any_shape and not network.layout.is_spatial else None
        names = model._step_names if len(model._step_names) == model.n_features_in_ else ()
        layout, standardize = network.layout, model._checkpoint.scalers.standardize
        is_exact = not standardize and layout.dtype == np.float64 and not layout.is_spatial
        plain = replace(network, loss=Squared())
        return Description(plain, network.loss.link, is_exact=is_exact, flattens=flattens, channel_names=tuple(names))
    if isinstance(model, MLPClassifier | MLPRegressor):
        if is_classifier(model) and len(model.classes_) < 2:
            raise ValueError(f"{model!r} was fitted on one class, so there is nothing to serve.")
        layers = tuple(Dense(biases.size, model.activation) for biases in model.intercepts_[:-1])
        network = unscaled_model(layers, model.coefs_[0].shape[:1], (model.coefs_, model.intercepts_), Squared())
        link = "softmax" if is_classifier(model) and model.n_outputs_ == 1 else model.out_activation_
        return Description(network.relaid(purpose="one row"), link, is_exact=network.layout.dtype == np.float64)
    if isinstance(model, TableNetwork):
        network, encoders = model._model.relaid(purpose="one row"), (model.record_encoder_,)
        return Description(replace(network, loss=Squared()), network.loss.link, encoders=encoders, is_exact=False)
    if isinstance(model, LinearClassifier):
        unscaled = Scaler(np.zeros(model.n_features_in_), np.ones(model.n_features_in_))
        link = "softmax" if hasattr(model, "predict_proba") else "scores"
        return Description(_as_network(unscaled, [], _output_arrays(model, model.n_features_in_)), link)
    if isinstance(model, RBFNetwork):
        units = _units(model, model.scale_ / model.width_)
        weights, biases = _output_arrays(model, units.n_units)
        arrays = [units.columns, *weights], [np.zeros(units.n_units), *biases]
        network = _as_network(Scaler(units.centre, units.scale, model.scaler_.pieces), [Bumps(units.n_units)], arrays)
        return Description(network, "scores" if is_classifier(model) else "identity")
    if isinstance(model, Quantizer):
        units = _units(model, None)
        scaler, arrays = Scaler(units.centre, units.scale), ([units.columns], [np.zeros(units.n_units)])
        return Description(_as_network(scaler, [Distances(units.n_units)], arrays, units.step), "distances")
    raise TypeError(
        f"Only fastperc's linear models, networks and prototype models, and scikit-learn's MLPs, can be served, "
        f"not {model!r}."
    )


def _as_network(scaler: Scaler, layers: list[Layer], arrays: Arrays, spread: float = 1) -> Model:
    """With an output layer if `arrays` go on after those of the `layers`."""
    n_outputs, has_output = arrays[1][-1].size, len(arrays[1]) > len(layers)
    layout = Layout(layers, scaler.scale.shape, n_outputs * has_output, np.float64, purpose="one row")
    rescaling = Rescaling(scaler, np.zeros(n_outputs), np.full(n_outputs, float(spread)))
    return Model.of(layout, rescaling, Squared(), [arrays])


def _output_arrays(model: Any, n_inputs: int) -> Arrays:
    weights, biases = np.array(model.coef_, np.float64).T, np.array(model.intercept_, np.float64)
    if biases.ndim != 1 or weights.shape != (n_inputs, biases.size):
        raise ValueError(f"coef_ must be (outputs, {n_inputs}) and intercept_ (outputs,).")
    return [weights], [biases]


def _units(model: Any, scale: np.ndarray | None) -> Units:
    prototypes = np.asarray(model.prototypes_, np.float64)
    if prototypes.shape[1:] != (model.n_features_in_,):
        raise ValueError(f"prototypes_ must be (units, {model.n_features_in_}), but its shape is {prototypes.shape}.")
    return Units(prototypes, np.float64, scale)
