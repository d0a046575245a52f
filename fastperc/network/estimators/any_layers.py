"""Networks of any list of layers."""

from dataclasses import dataclass
from typing import Any

from fastperc.network.estimators.batch import BatchNetwork
from fastperc.network.estimators.classifier import ClassNetwork
from fastperc.network.estimators.regressor import LOSS_PARAMETERS, NumberNetwork
from fastperc.network.layers.base import Layer
from fastperc.network.layers.plain import check_layers
from fastperc.runtime.parameters import CLASS_WEIGHT

LAYERED = BatchNetwork._parameter_constraints | {"layers": [list, tuple]}


def _listed(model: "NetworkClassifier | NetworkRegressor") -> tuple[Layer, ...]:
    return check_layers(model.layers)


@dataclass(eq=False, repr=False)
class NetworkClassifier(ClassNetwork, BatchNetwork):
    """A network of `layers` from `fastperc.layers`, and an output layer with cross-entropy loss.

    X is (rows, height, width, channels), (rows, steps, channels), a list of (steps, channels) of different lengths,
    or a table. A missing axis of channels is one channel. The other parameters and the attributes are those of
    `MLPClassifier`. For images and series, `n_features_in_` counts the channels. Unless the first layer is dense,
    the first of `coefs_` applies to `scaler_.transform(X)`.
    """

    layers: Any

    loss = "log_loss"
    _parameter_constraints = LAYERED | {"class_weight": CLASS_WEIGHT}
    _takes_any_shape, _hidden_layers = True, _listed


@dataclass(eq=False, repr=False)
class NetworkRegressor(NumberNetwork, BatchNetwork):
    """`NetworkClassifier` for one or several numeric targets, with the losses of `MLPRegressor`."""

    layers: Any

    _parameter_constraints = LAYERED | LOSS_PARAMETERS
    _takes_any_shape, _hidden_layers = True, _listed
