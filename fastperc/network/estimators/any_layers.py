"""Networks of any list of layers."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np

from fastperc.data.checks import check_order
from fastperc.data.frames import column_names
from fastperc.data.inputs import predict_rows
from fastperc.network.estimators.mlp import BatchClassifier, BatchRegressor
from fastperc.network.estimators.stream import BatchNetwork
from fastperc.network.estimators.summary import LayerSummary, Summary
from fastperc.network.forms import GridForm, TableForm, as_grids, form_of
from fastperc.network.layers.base import Layer
from fastperc.network.layers.layout import check_series_length
from fastperc.runtime.saved import Saved


def _flattened(X: Any) -> Any:
    return X.reshape(X.shape[0], -1) if getattr(X, "ndim", 2) > 2 else X


def _names(X: Any) -> list[str]:
    """Of a frame's steps, or of the channels in a list of frames, which must all have them in one order."""
    if not isinstance(X, list | tuple):
        return list(map(str, column_names(X) or ()))
    first, *others = (list(map(str, names)) for names in dict.fromkeys(tuple(column_names(each) or ()) for each in X))
    for names in others:
        check_order(first, names)
    return first


def _read(layers: tuple[Layer, ...], *given: Any) -> tuple[TableForm, list[Any]]:
    if not any(layer.is_spatial for layer in layers):
        return TableForm(), [_flattened(X) for X in given]
    grids = [as_grids(X, layers) for X in given]
    form = form_of(*grids)
    if form.ragged:
        check_series_length(layers, min(len(each) for X in grids for each in X), form.shape[-1])
    return form, grids


class LayeredNetwork(BatchNetwork):
    layers: Any
    _step_names: list[str]  # the columns of frames of series; later ones may have others, but not these reordered

    def _hidden_layers(self) -> tuple[Layer, ...]:
        if strays := [layer for layer in self.layers if not isinstance(layer, Layer)]:
            raise TypeError(f"layers must come from fastperc.layers, which {strays[0]!r} does not.")
        return tuple(self.layers)

    def _read(self, *given: Any, reset: bool) -> tuple[TableForm, list[Any]]:
        form, grids = _read(self._hidden_layers(), *given)
        if reset:
            self._step_names = _names(given[0]) if isinstance(form, GridForm) else []
        for X in given:
            check_order(self._step_names, _names(X))
        return form, grids

    def _predict(self, X: Any, task: Callable[..., np.ndarray], *args: Any) -> Any:
        model = self._fitted_model()
        form, (grids,) = _read(model.layout.layers, X)
        if not isinstance(form, GridForm):
            return super()._predict(grids, task, *args)
        check_order(self._step_names, _names(X))
        model = model.for_rows(form.shape, form.ragged)
        return predict_rows(
            form.reader(self), form.long_rows(grids), partial(task, model), args, model.layout.effort / 3
        )

    def summary(self) -> Summary:
        """For each layer of the fitted network: the shape of its values, and its count of weights and biases."""
        return Summary(map(LayerSummary._make, self._fitted_model().layout.described()))

    def _to_file(self) -> dict[str, Any]:
        return super()._to_file() | ({"step_names": self._step_names} if self._step_names else {})

    def _from_file(self, saved: Saved) -> None:
        super()._from_file(saved)
        self._step_names = list(map(str, saved.value("step_names", list))) if "step_names" in saved else []


@dataclass(eq=False, repr=False)
class NetworkClassifier(BatchClassifier, LayeredNetwork):
    """A network of `layers` from `fastperc.layers`, and an output layer with cross-entropy loss.

    X is (rows, height, width, channels), (rows, steps, channels), a list of (steps, channels) of different lengths,
    or a table. A missing axis of channels is one channel. The other parameters and the attributes are those of
    `MLPClassifier`. For images and series, `n_features_in_` counts the channels, and the first of `coefs_` applies
    to rescaled inputs.
    """

    layers: Any

    _parameter_constraints = {**BatchClassifier._parameter_constraints, "layers": [list, tuple]}


@dataclass(eq=False, repr=False)
class NetworkRegressor(BatchRegressor, LayeredNetwork):
    """`NetworkClassifier` for one or several numeric targets, with the losses of `MLPRegressor`."""

    layers: Any
    _: KW_ONLY
    loss: str = "squared_error"
    quantile: float = 0.5

    _parameter_constraints = {**BatchRegressor._parameter_constraints, "layers": [list, tuple]}
