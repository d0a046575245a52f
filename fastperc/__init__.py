"""Perceptrons and small Rprop networks on compiled CPU kernels, behind scikit-learn's API."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names are imported on first use, so that `import fastperc.kernels` does not pay for scikit-learn.
_HOMES = {
    "CompetitiveLearning": "prototypes.competitive",
    "GradientDescentClassifier": "linear.gradient_descent",
    "KohonenMap": "prototypes.kohonen",
    "LeastSquaresClassifier": "linear.least_squares",
    "LogScaler": "encoding.log_scaler",
    "MaxMarginClassifier": "linear.max_margin",
    "Perceptron": "linear.perceptron",
    "RBFClassifier": "prototypes.rbf",
    "RBFRegressor": "prototypes.rbf",
    "Rprop": "network.rprop",
    "RpropClassifier": "network.classifier",
    "RpropRegressor": "network.regressor",
    "TableEncoder": "encoding.table",
    "ThermometerEncoder": "encoding.thermometer",
    "TopologySearch": "topology",
    "check_separability": "linear.separability",
    "load": "persistence",
    "save": "persistence",
    "warm_up": "compilation",
}
_MODULES = ("kernels", "plots", "reference")

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"fastperc.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'fastperc' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"fastperc.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*_HOMES, *_MODULES]
