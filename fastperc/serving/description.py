"""What any fitted model computes, in the one form that freezing and exporting both read."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from fastperc.encoding.base import Encoder
from fastperc.encoding.records import RecordEncoder
from fastperc.linear.base import LinearClassifier
from fastperc.network.estimators.any_layers import LayeredNetwork
from fastperc.network.estimators.base import NetworkEstimator
from fastperc.network.layers.base import Dense, Layer, Output, Shape
from fastperc.network.layers.layout import CLIPPED
from fastperc.network.model import Model
from fastperc.network.rescaling import Rescaling
from fastperc.prototypes.base import Quantizer
from fastperc.prototypes.rbf import RBFNetwork
from fastperc.prototypes.units import Units

SERVED = NetworkEstimator, LinearClassifier, RBFNetwork, Quantizer


@dataclass(frozen=True)
class Distances(Layer):
    """From the inputs to each column of the weights."""


@dataclass(frozen=True)
class Bumps(Distances):
    """`exp(-distances**2 / 2)`."""


class Step(NamedTuple):
    layer: Layer
    shape: Shape  # of its input
    weights: np.ndarray = np.empty(0)
    biases: np.ndarray = np.empty(0)


@dataclass(frozen=True, eq=False)
class Description:
    """A row goes through `encoders`, `rescaling` and `steps`. `link` names what the outputs mean."""

    rescaling: Rescaling
    steps: tuple[Step, ...]
    link: str  # one of `kernels.serving.row.LINKS`
    network: Model | None = None
    classes: np.ndarray | None = None
    encoders: tuple[RecordEncoder, ...] = ()
    # Of the first estimator after the encoders:
    owner: str = ""
    row_shape: Shape = ()
    names: tuple[str, ...] = ()
    flattens: bool = False  # it takes a row of any shape with as many numbers

    @property
    def is_spatial(self) -> bool:
        return self.network is not None and self.network.layout.is_spatial

    @property
    def takes_any_size(self) -> bool:
        """Of image or series: no layer or scaler has a weight for each place."""
        is_flattened = any(isinstance(step.layer, Dense) and len(step.shape) > 1 for step in self.steps)
        return self.is_spatial and not is_flattened and self.rescaling.scale.ndim == 1

    @property
    def limit(self) -> float:
        """Beyond which rescaled inputs are clipped."""
        return CLIPPED if self.is_spatial else np.inf

    def for_rows(self, shape: Shape, ragged: bool) -> "Description":
        """As `Model.for_rows`."""
        assert self.network is not None
        network = self.network.for_rows(shape, ragged)
        return replace(self, network=network, steps=_steps(network), row_shape=shape)

    @property
    def n_answers(self) -> int:
        """Two classes have one output, but two probabilities."""
        return max(self.rescaling.mean.size, 2 if self.link == "softmax" else 1)


def describe(model: Any) -> Description:
    """Of a model, a search, or a pipeline. It shares no array that the model may change."""
    *transformers, last = _estimators_in(model)
    check_is_fitted(last)
    description, first = _describe_estimator(last), last
    while transformers and type(transformers[-1]) is StandardScaler:
        first = transformers.pop()
        description = replace(description, rescaling=_after_scaler(description.rescaling, first))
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
        encoders=tuple(encoder.record_encoder_ for encoder in transformers),
        owner=type(first).__name__,
        row_shape=description.row_shape or (last.n_features_in_,),
        names=tuple(getattr(first, "feature_names_in_", ())),
    )


def _estimators_in(model: Any) -> list[Any]:
    if isinstance(model, Pipeline):
        return [each for _, step in model.steps if step not in (None, "passthrough") for each in _estimators_in(step)]
    return _estimators_in(model.best_estimator_) if hasattr(model, "best_estimator_") else [model]


def _after_scaler(rescaling: Rescaling, scaler: StandardScaler) -> Rescaling:
    check_is_fitted(scaler)
    columns = slice(None) if rescaling.columns is None else rescaling.columns
    mean = scaler.mean_[columns] if scaler.with_mean else 0
    deviation = scaler.scale_[columns] if scaler.with_std else 1
    if rescaling.by_channel:  # the scaler's columns are the steps of one channel
        mean, deviation = np.broadcast_arrays(mean, deviation, np.empty(scaler.n_features_in_))[:2]
        mean, deviation = mean[:, None], deviation[:, None]
    return replace(rescaling, centre=mean + rescaling.centre * deviation, scale=rescaling.scale / deviation)


def _describe_estimator(model: Any) -> Description:
    if isinstance(model, NetworkEstimator):
        return _network(model)
    if isinstance(model, LinearClassifier):
        output, n_columns = _output_step(model, model.n_features_in_), model.n_features_in_
        link = "softmax" if hasattr(model, "predict_proba") else "scores"
        return Description(_rescaling(np.zeros(n_columns), np.ones(n_columns), output.biases.size), (output,), link)
    if isinstance(model, RBFNetwork):
        units = _units(model, model.scale_ / model.width_)
        steps = Step(Bumps(), (units.n_columns,), units.columns), _output_step(model, units.n_units)
        link = "scores" if is_classifier(model) else "identity"
        return Description(_rescaling(units.centre, units.scale, len(model.coef_)), steps, link)
    if isinstance(model, Quantizer):
        units = _units(model, None)
        step = Step(Distances(), (units.n_columns,), units.columns)
        return Description(_rescaling(units.centre, units.scale, units.n_units, units.step), (step,), "distances")
    raise TypeError(f"Only fastperc's linear models, networks and prototype models can be served, not {model!r}.")


def _rescaling(centre: np.ndarray, scale: np.ndarray, n_outputs: int, spread: float = 1) -> Rescaling:
    return Rescaling(centre, scale, np.zeros(n_outputs), np.full(n_outputs, spread, np.float64))


def _output_step(model: Any, n_inputs: int) -> Step:
    weights, biases = np.array(model.coef_, np.float64).T, np.array(model.intercept_, np.float64)
    if biases.ndim != 1 or weights.shape != (n_inputs, biases.size):
        raise ValueError(f"coef_ must be (outputs, {n_inputs}) and intercept_ (outputs,).")
    return Step(Output(biases.size), (n_inputs,), weights, biases)


def _units(model: Any, scale: np.ndarray | None) -> Units:
    prototypes = np.asarray(model.prototypes_, np.float64)
    if prototypes.shape[1:] != (model.n_features_in_,):
        raise ValueError(f"prototypes_ must be (units, {model.n_features_in_}), but its shape is {prototypes.shape}.")
    return Units(prototypes, np.float64, scale)


def _steps(model: Model) -> tuple[Step, ...]:
    arrays = zip(*model.arrays, strict=True)
    return tuple(
        Step(placed.layer, placed.below.shape, *next(arrays) if placed.weight_shape else ())
        for placed in model.layout.placed
    )


def _network(estimator: Any) -> Description:
    model = estimator._fitted_model()
    model = replace(model, parameters=model.parameters.copy())
    if is_classifier(estimator):
        link = "logistic" if estimator._multilabel else "softmax"
    else:
        link = "exp" if model.loss.name == "poisson" else "identity"
    description = Description(model.rescaling, _steps(model), link, model)
    if description.is_spatial:
        return replace(description, row_shape=model.layout.input_shape)
    return replace(description, flattens=isinstance(estimator, LayeredNetwork))
