"""What each fitted estimator must hold, so that a loaded one never hands a kernel shapes that do not agree."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from fastperc.encoding.planning import ColumnPlan
from fastperc.encoding.rules import Binned, Ordered
from fastperc.encoding.scale import Scale
from fastperc.linear.perceptron_state import padded_width
from fastperc.runtime.targets import n_outputs_for


def _require(holds: Any, complaint: str) -> None:
    if not holds:
        raise ValueError(complaint)


def _array(name: str, array: Any, shape: tuple[int, ...], dtype: Any = np.float64) -> None:
    found = f"{array.dtype} of shape {array.shape}" if isinstance(array, np.ndarray) else type(array).__name__
    _require(
        found == f"{np.dtype(dtype)} of shape {shape}",
        f"{name} should be {np.dtype(dtype)} of shape {shape}, not {found}",
    )
    _require(np.isfinite(array).all() and array.size, f"{name} is empty or not finite")


def _counts(name: str, values: Any, length: int) -> None:
    whole = all(type(value) is int and 0 <= value < 2**62 for value in values)
    _require(type(values) is list and len(values) == length and whole, f"{name} should be {length} whole numbers")


def _n_outputs(model: Any) -> int:
    classes = model.classes_
    _require(
        classes.ndim == 1 and len(set(classes.tolist())) == len(classes) > 1, "classes_ should be two or more classes"
    )
    return n_outputs_for(classes)


def _planes(model: Any, n_outputs: int, n_inputs: int) -> None:
    _array("coef_", model.coef_, (n_outputs, n_inputs))
    _array("intercept_", model.intercept_, (n_outputs,))


def _linear(model: Any) -> None:
    _planes(model, _n_outputs(model), model.n_features_in_)


def _perceptron(model: Any) -> None:
    _linear(model)
    state, (n_outputs, n_columns) = model._state, model.coef_.shape
    dtype = np.float32 if state.weights.dtype == np.float32 else np.float64
    width = padded_width(n_columns, dtype)
    _array("weights", state.weights, (n_outputs, width), dtype)
    _array("lag", state.lag, (n_outputs, width))
    _array("centre", state.centre, (width,), dtype)
    _array("scale", state.scale, (width,), dtype)
    _array("moments", state.moments.table, (3, n_columns + 1))
    n_machines = 1 if len(state.n_picks) == 1 else n_outputs
    _counts("n_picks", state.n_picks, n_machines)
    _counts("n_epochs", state.n_epochs, n_machines)
    _counts("seed and n_updates_", [state.seed, model.n_updates_], 2)


def _network(model: Any, n_outputs: int) -> None:
    state = model._state
    sizes = [model.n_features_in_, *(len(biases) for biases in model.intercepts_[:-1]), n_outputs]
    dtype = np.float32 if state.parameters[0][0].dtype == np.float32 else np.float64
    for name, (weights, biases), kind in [
        ("coefs_ and intercepts_", (model.coefs_, model.intercepts_), np.float64),
        ("parameters", state.parameters, dtype),
        ("steps", state.steps, dtype),
        ("signs", state.signs, np.int8),
    ]:
        _require(len(weights) == len(biases) == len(sizes) - 1, f"{name} should have {len(sizes) - 1} layers")
        for layer, shape in enumerate(pairwise(sizes)):
            _array(f"layer {layer} of {name}", weights[layer], shape, kind)
            _array(f"layer {layer} of {name}", biases[layer], shape[1:], kind)
    for name, size in {"centre": sizes[0], "scale": sizes[0], "mean": n_outputs, "spread": n_outputs}.items():
        _array(name, getattr(state.scaling, name), (size,))
    _counts("seed", [state.seed], 1)


def _prototypes(model: Any) -> int:
    _array("prototypes_", model.prototypes_, (len(model.prototypes_), model.n_features_in_))
    return len(model.prototypes_)


def _competitive(model: Any) -> None:
    for name in "_wins", "_idle":
        _array(name, getattr(model, name), (_prototypes(model),), np.int64)
    _counts("_seed and n_iter_", [model._seed, model.n_iter_], 2)


def _kohonen(model: Any) -> None:
    _array("positions_", model.positions_, (_prototypes(model), 2))
    _require(np.prod(model.shape) == len(model.positions_), "shape does not fit prototypes_")


def _rbf(model: Any, n_outputs: int) -> None:
    _planes(model, n_outputs, _prototypes(model))
    _array("scale_", model.scale_, (model.n_features_in_,))
    _require(0 < model.width_ < np.inf, "width_ should be positive")


def _by_column(model: Any, name: str, kind: Any) -> None:
    entries = getattr(model, name)
    fits = len(entries) == model.n_features_in_ and all(isinstance(entry, kind) for entry in entries)
    _require(fits, f"{name} should have a fitting entry for each of {model.n_features_in_} columns")


def _log_scaler(model: Any) -> None:
    _by_column(model, "scales_", Scale)
    _by_column(model, "units_", str)


def _search(model: Any) -> None:
    _require(isinstance(model.best_estimator_, BaseEstimator), "best_estimator_ should be an estimator")
    _require(model.cv_results_["params"][model.best_index_] == model.best_params_, "best_params_ is not in cv_results_")


CHECKS: dict[str, Callable[[Any], Any]] = {
    "CompetitiveLearning": _competitive,
    "GradientDescentClassifier": _linear,
    "KohonenMap": _kohonen,
    "LeastSquaresClassifier": _linear,
    "LogScaler": _log_scaler,
    "MaxMarginClassifier": _linear,
    "Perceptron": _perceptron,
    "RBFClassifier": lambda model: _rbf(model, _n_outputs(model)),
    "RBFRegressor": lambda model: _rbf(model, len(model.coef_)),
    "RpropClassifier": lambda model: _network(model, len(model.classes_) if model._multilabel else _n_outputs(model)),
    "RpropRegressor": lambda model: _network(model, len(model.intercepts_[-1])),
    "TableEncoder": lambda model: _by_column(model, "plans_", ColumnPlan),
    "ThermometerEncoder": lambda model: _by_column(model, "rules_", Ordered | Binned),
    "TopologySearch": _search,
}


def check_fitted(model: Any) -> None:
    """Raise unless the model holds either nothing of a fit or all of one."""
    if isinstance(model, Pipeline):
        model._validate_steps()
    elif vars(model).keys() - model.get_params(deep=False).keys() - {"_sklearn_output_config"}:
        _counts("n_features_in_", [model.n_features_in_], 1)
        names = getattr(model, "feature_names_in_", range(model.n_features_in_))
        _require(len(names) == model.n_features_in_, "feature_names_in_ does not fit n_features_in_")
        CHECKS[type(model).__name__](model)
