"""Perceptrons and small neural networks on compiled CPU kernels, behind scikit-learn's API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

# Names are imported on first use, so that `import fastperc.kernels` does not pay for scikit-learn.
_HOMES = {
    "BoltzmannMachine": "boltzmann.estimator",
    "CompetitiveLearning": "prototypes.competitive",
    "GradientDescentClassifier": "linear.gradient_descent",
    "KohonenMap": "prototypes.kohonen",
    "LeastSquaresClassifier": "linear.least_squares",
    "LogScaler": "encoding.log_scaler",
    "MLPClassifier": "network.estimators.mlp",
    "MLPRegressor": "network.estimators.mlp",
    "MaxMarginClassifier": "linear.margin.estimator",
    "NetworkClassifier": "network.estimators.any_layers",
    "NetworkRegressor": "network.estimators.any_layers",
    "Perceptron": "linear.perceptron.estimator",
    "RBFClassifier": "prototypes.rbf",
    "RBFRegressor": "prototypes.rbf",
    "Rprop": "network.training.rprop",
    "RpropClassifier": "network.estimators.rprop_networks",
    "RpropRegressor": "network.estimators.rprop_networks",
    "Scaler": "data.scaler",
    "TableClassifier": "tables.estimators",
    "TableRegressor": "tables.estimators",
    "TableEncoder": "encoding.table",
    "ThermometerEncoder": "encoding.thermometer",
    "TopologySearch": "topology",
    "check_separability": "linear.separability.solver",
    "freeze": "serving.frozen",
    "load": "persistence",
    "register_onnx_converters": "serving.onnx.converters",
    "save": "persistence",
    "to_c": "serving.c.export",
    "to_onnx": "serving.onnx.export",
    "warm_up": "compilation",
}
_MODULES = ("kernels", "layers", "plots", "reference")

__all__ = [
    "BoltzmannMachine",
    "CompetitiveLearning",
    "GradientDescentClassifier",
    "KohonenMap",
    "LeastSquaresClassifier",
    "LogScaler",
    "MLPClassifier",
    "MLPRegressor",
    "MaxMarginClassifier",
    "NetworkClassifier",
    "NetworkRegressor",
    "Perceptron",
    "RBFClassifier",
    "RBFRegressor",
    "Rprop",
    "RpropClassifier",
    "RpropRegressor",
    "Scaler",
    "TableClassifier",
    "TableEncoder",
    "TableRegressor",
    "ThermometerEncoder",
    "TopologySearch",
    "check_separability",
    "freeze",
    "load",
    "register_onnx_converters",
    "save",
    "to_c",
    "to_onnx",
    "warm_up",
]

if TYPE_CHECKING:  # the same names, for editors and type checkers
    from fastperc import kernels as kernels
    from fastperc import layers as layers
    from fastperc import plots as plots
    from fastperc import reference as reference
    from fastperc.boltzmann.estimator import BoltzmannMachine
    from fastperc.compilation import warm_up
    from fastperc.data.scaler import Scaler
    from fastperc.encoding.log_scaler import LogScaler
    from fastperc.encoding.table import TableEncoder
    from fastperc.encoding.thermometer import ThermometerEncoder
    from fastperc.linear.gradient_descent import GradientDescentClassifier
    from fastperc.linear.least_squares import LeastSquaresClassifier
    from fastperc.linear.margin.estimator import MaxMarginClassifier
    from fastperc.linear.perceptron.estimator import Perceptron
    from fastperc.linear.separability.solver import check_separability
    from fastperc.network.estimators.any_layers import NetworkClassifier, NetworkRegressor
    from fastperc.network.estimators.mlp import MLPClassifier, MLPRegressor
    from fastperc.network.estimators.rprop_networks import RpropClassifier, RpropRegressor
    from fastperc.network.training.rprop import Rprop
    from fastperc.persistence import load, save
    from fastperc.prototypes.competitive import CompetitiveLearning
    from fastperc.prototypes.kohonen import KohonenMap
    from fastperc.prototypes.rbf import RBFClassifier, RBFRegressor
    from fastperc.serving.c.export import to_c
    from fastperc.serving.frozen import freeze
    from fastperc.serving.onnx.converters import register_onnx_converters
    from fastperc.serving.onnx.export import to_onnx
    from fastperc.tables.estimators import TableClassifier, TableRegressor
    from fastperc.topology import TopologySearch
else:

    def __getattr__(name: str) -> Any:
        if name in _MODULES:
            return import_module(f"fastperc.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'fastperc' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"fastperc.{_HOMES[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return [*_HOMES, *_MODULES]
