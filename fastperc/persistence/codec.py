"""Between objects and JSON. Anything but a plain scalar or list is `{tag: content}`; arrays are kept apart."""

import dataclasses
import inspect
import math
from collections.abc import Mapping
from datetime import date, datetime
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.pipeline import Pipeline

import fastperc
from fastperc.encoding.planning import ColumnPlan
from fastperc.encoding.rules import Binned, OneHot, Ordered, Scaled
from fastperc.encoding.scale import Scale
from fastperc.linear.perceptron_state import PerceptronState
from fastperc.network.state import NetworkState, Scaling
from fastperc.persistence.consistency import CHECKS, check_fitted
from fastperc.runtime.moments import Moments

# These names are part of the file format.
ESTIMATORS = {name: getattr(fastperc, name) for name in CHECKS} | {"Pipeline": Pipeline}
RECORDS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (Binned, ColumnPlan, Moments, NetworkState, OneHot, Ordered, PerceptronState, Scale, Scaled, Scaling)
}
SPLITTERS = {
    name: getattr(model_selection, name)
    for names in (
        ("KFold", "StratifiedKFold", "GroupKFold", "StratifiedGroupKFold", "RepeatedKFold", "RepeatedStratifiedKFold"),
        ("ShuffleSplit", "StratifiedShuffleSplit", "GroupShuffleSplit", "TimeSeriesSplit", "LeaveOneGroupOut"),
    )
    for name in names
}
PRIVATE_STATE = {"_state", "_multilabel", "_wins", "_idle", "_seed", "_sklearn_output_config"}


def _is_state(name: str) -> bool:
    return name in PRIVATE_STATE or (name.endswith("_") and not name.startswith("_"))


def encode(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """JSON for `value`, whose arrays are added to `arrays`."""

    def named(values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: encode(item, arrays) for name, item in values.items()}

    kind, name = type(value), type(value).__name__
    if isinstance(value, np.generic):
        return {"scalar": encode(np.asarray(value), arrays)}
    if value is None or kind in (bool, int, str):
        return value
    if kind is float:
        return value if math.isfinite(value) else {"float": repr(value)}
    if kind is list:
        return [encode(item, arrays) for item in value]
    if kind in (tuple, range):
        return {"tuple": encode(list(value), arrays)}
    if isinstance(value, Mapping):
        return {"dict": [[encode(key, arrays), encode(item, arrays)] for key, item in value.items()]}
    if isinstance(value, np.ndarray):
        if value.dtype.hasobject and value.ndim == 1:
            return {"objects": encode(value.tolist(), arrays)}
        arrays[key := f"array{len(arrays)}"] = value
        return {"array": key}
    if isinstance(value, date):
        return {"datetime" if isinstance(value, datetime) else "date": value.isoformat()}
    if kind is np.random.RandomState:
        return {"random_state": encode(value.get_state(), arrays)}
    if RECORDS.get(name) is kind:
        return {
            "record": [name, named({field.name: getattr(value, field.name) for field in dataclasses.fields(value)})]
        }
    if SPLITTERS.get(name) is kind:
        settings = vars(value) | getattr(value, "cvargs", {})
        return {"splitter": [name, named({key: settings[key] for key in inspect.signature(kind).parameters})]}
    if ESTIMATORS.get(name) is kind:
        state = {key: item for key, item in vars(value).items() if _is_state(key)}
        return {"estimator": [name, named(value.get_params(deep=False)), named(state)]}
    raise TypeError(
        f"A {name} cannot be saved: a file holds fastperc's estimators, pipelines of them, and plain parameters. "
        "Of a search, save best_estimator_."
    )


def decode(node: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """Undo `encode`, and check each estimator."""

    def named(nodes: dict[str, Any]) -> dict[str, Any]:
        return {name: decode(item, arrays) for name, item in nodes.items()}

    match node:
        case None | bool() | int() | float() | str():
            return node
        case list():
            return [decode(item, arrays) for item in node]
        case {"float": str(text)}:
            return float(text)
        case {"tuple": list(items)}:
            return tuple(decode(items, arrays))
        case {"dict": list(pairs)}:
            return dict(decode(pairs, arrays))
        case {"array": str(key)} if key in arrays:
            return arrays[key].astype(arrays[key].dtype.newbyteorder("="), order="C", copy=False)
        case {"scalar": array}:
            return decode(array, arrays)[()]
        case {"objects": list(items)}:
            return np.fromiter(decode(items, arrays), object)
        case {"date": str(text)}:
            return date.fromisoformat(text)
        case {"datetime": str(text)}:
            return datetime.fromisoformat(text)
        case {"random_state": state}:
            return _random_state(decode(state, arrays))
        case {"record": [str(name), dict(fields)]} if name in RECORDS:
            return RECORDS[name](**named(fields))
        case {"splitter": [str(name), dict(parameters)]} if name in SPLITTERS:
            return SPLITTERS[name](**named(parameters))
        case {"estimator": [str(name), dict(parameters), dict(state)]} if name in ESTIMATORS:
            return _estimator(ESTIMATORS[name](**named(parameters)), named(state))
    raise ValueError(f"unknown or incomplete entry {str(node)[:80]}")


def _random_state(state: tuple) -> np.random.RandomState:
    if not 0 <= state[2] <= len(state[1]):  # NumPy trusts this position
        raise ValueError("a random state's position is out of range")
    generator = np.random.RandomState()
    generator.set_state(state)
    return generator


def _estimator(model: Any, state: dict[str, Any]) -> Any:
    if unknown := [name for name in state if not _is_state(name)]:
        raise ValueError(f"{type(model).__name__} has no attributes {unknown}")
    vars(model).update(state)
    if isinstance(model, Pipeline) and model.memory is not None:
        raise ValueError("a Pipeline must have memory=None, since its cache holds pickles")
    model._validate_params()
    check_fitted(model)
    return model
