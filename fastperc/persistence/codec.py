"""Between values and JSON. Anything but a plain scalar or list is `{tag: content}`; arrays are kept apart."""

import inspect
import math
from collections import Counter
from collections.abc import Mapping
from datetime import date, datetime, timedelta
from typing import Any

import numpy as np
from numba.core.dispatcher import Dispatcher
from sklearn import model_selection

from fastperc.network.files import layer_from_file, layer_to_file
from fastperc.network.layers.base import Layer
from fastperc.network.losses import UnsavedFunction
from fastperc.persistence.estimators import ESTIMATORS, Description, build, describe

SPLITTERS = {
    name: getattr(model_selection, name)
    for names in (
        ("KFold", "StratifiedKFold", "GroupKFold", "StratifiedGroupKFold", "RepeatedKFold", "RepeatedStratifiedKFold"),
        ("ShuffleSplit", "StratifiedShuffleSplit", "GroupShuffleSplit", "TimeSeriesSplit", "LeaveOneGroupOut"),
    )
    for name in names
}
NUMBER_TYPES = {np.dtype(code).name: np.dtype(code).type for code in "?bhilBHILefd"}
COMPACT_FROM = 1024  # entries


class Encoder:
    """Gathers the `arrays` of all that it encodes, under names such as `Perceptron.coef`."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self._n_named: Counter[str] = Counter()

    def encode(self, value: Any, name: str) -> Any:
        kind = type(value)
        if isinstance(value, np.generic):
            return {"scalar": self.encode(np.asarray(value), name)}
        if value is None or kind in (bool, int, str):
            return value
        if kind is float:
            return value if math.isfinite(value) else {"float": repr(value)}
        if kind is list:
            return [self.encode(item, f"{name}.{position}") for position, item in enumerate(value)]
        if kind in (tuple, range):
            return {"tuple": self.encode(list(value), name)}
        if kind in (set, frozenset):
            return {"set": self.encode(sorted(value), name)}
        if isinstance(value, Mapping):
            return {"dict": self.encode([list(pair) for pair in value.items()], name)}
        if isinstance(value, np.ndarray):
            return self._array(value, name)
        if isinstance(value, date):
            return {"datetime" if isinstance(value, datetime) else "date": value.isoformat()}
        if isinstance(value, timedelta):
            return {"duration": value // timedelta(microseconds=1)}
        if isinstance(value, np.dtype) or (kind is type and value in (bool, int, float, *NUMBER_TYPES.values())):
            return {"dtype": np.dtype(value).name}
        if kind is np.random.RandomState:
            return {"random_state": self.encode(value.get_state(), name)}
        if isinstance(value, UnsavedFunction | Dispatcher):
            return {"function": value.name if isinstance(value, UnsavedFunction) else value.__name__}
        if isinstance(value, Layer):
            return {"layer": self._named(layer_to_file(value), name)}
        if SPLITTERS.get(kind.__name__) is kind:
            settings = vars(value) | getattr(value, "cvargs", {})
            parameters = {key: settings[key] for key in inspect.signature(kind).parameters}
            return {"splitter": [kind.__name__, self._named(parameters, name)]}
        if ESTIMATORS.get(kind.__name__) is kind:
            prefix, parts = self._unique(kind.__name__), describe(value)._asdict()
            return {"estimator": [kind.__name__, {part: self._named(named, prefix) for part, named in parts.items()}]}
        raise TypeError(
            f"A {kind.__name__} cannot be saved: a file holds fastperc's estimators, scikit-learn's StandardScaler and "
            "text vectorisers, pipelines of these, and plain parameters. Use pickle or skops for other steps, and of "
            "a search save its best_estimator_."
        )

    def _named(self, values: Mapping[str, Any], prefix: str) -> dict[str, Any]:
        return {name: self.encode(value, f"{prefix}.{name}") for name, value in values.items()}

    def _unique(self, name: str) -> str:
        self._n_named[name] += 1
        return name if self._n_named[name] == 1 else f"{name}#{self._n_named[name]}"

    def _array(self, array: np.ndarray, name: str) -> Any:
        if array.dtype.hasobject and array.ndim == 1:
            return {"objects": self.encode(array.tolist(), name)}
        if array.dtype.kind in "fi" and array.size >= COMPACT_FROM:
            sample = np.sort(array.flat[np.random.default_rng(0).integers(array.size, size=101)])
            usual = sample[50]  # what fills most of an array is its median
            positions = np.flatnonzero(array != usual).astype(np.min_scalar_type(array.size))
            if positions.size <= array.size // 4:
                parts = {"positions": positions, "values": array.flat[positions]}
                stored = {part: self._member(values, f"{name}.{part}") for part, values in parts.items()}
                return {"compact": {"shape": list(array.shape), "fill": self.encode(usual.item(), name), **stored}}
        return self._member(array, name)

    def _member(self, array: np.ndarray, name: str) -> Any:
        self.arrays[key := self._unique(name)] = array
        return {"array": key}


class Decoder:
    """Undoes `Encoder`."""

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.arrays = arrays

    def build(self, name: str, description: Description) -> Any:
        return build(name, description)

    def named(self, nodes: dict[str, Any]) -> dict[str, Any]:
        return {name: self.decode(node) for name, node in nodes.items()}

    def decode(self, node: Any) -> Any:
        match node:
            case None | bool() | int() | float() | str():
                return node
            case list():
                return [self.decode(item) for item in node]
            case {"float": str(text)}:
                return float(text)
            case {"tuple": list(items)}:
                return tuple(self.decode(items))
            case {"set": list(items)}:
                return frozenset(self.decode(items))
            case {"dict": list(pairs)}:
                return dict(self.decode(pairs))
            case {"array": str(key)}:
                return self.arrays[key].astype(self.arrays[key].dtype.newbyteorder("="), order="C", copy=False)
            case {"compact": dict(parts)}:
                return _spread_out(**self.named(parts))
            case {"scalar": array}:
                return self.decode(array)[()]
            case {"objects": list(items)}:
                return np.fromiter(self.decode(items), object)
            case {"date": str(text)}:
                return date.fromisoformat(text)
            case {"datetime": str(text)}:
                return datetime.fromisoformat(text)
            case {"duration": int(count)}:
                return timedelta(microseconds=count)
            case {"dtype": str(name)} if name in NUMBER_TYPES:
                return NUMBER_TYPES[name]
            case {"random_state": state}:
                return _random_state(self.decode(state))
            case {"function": str(name)}:
                return UnsavedFunction(name)
            case {"layer": dict(settings)}:
                return layer_from_file(self.named(settings))
            case {"splitter": [str(name), dict(parameters)]} if name in SPLITTERS:
                return SPLITTERS[name](**self.named(parameters))
            case {"estimator": [str(name), dict(parts)]} if name in ESTIMATORS:
                return self.build(name, Description(**{part: self.named(nodes) for part, nodes in parts.items()}))
        raise ValueError(f"unknown or incomplete entry {str(node)[:80]}")


def _spread_out(shape: list[int], fill: float, positions: np.ndarray, values: np.ndarray) -> np.ndarray:
    if positions.shape != values.shape:
        raise ValueError("a compact array should have a position for each value")
    array = np.full(shape, fill, values.dtype) if fill else np.zeros(shape, values.dtype)  # zeros take no memory yet
    array.reshape(-1)[positions] = values
    return array


def _random_state(state: tuple) -> np.random.RandomState:
    if not 0 <= state[2] <= len(state[1]):  # NumPy trusts this position
        raise ValueError("a random state's position is out of range")
    generator = np.random.RandomState()
    generator.set_state(state)
    return generator
