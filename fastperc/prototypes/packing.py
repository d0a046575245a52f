"""Keeping a model's fitted arrays packed for the kernels, for as long as nobody edits them."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from fastperc.data.inputs import require_fit
from fastperc.prototypes.units import effort_of


class Packed(dict):
    """By the dtype of the rows, `pack(*attributes, dtype)` for the model's attributes as they were at the start."""

    def __init__(self, model: Any, pack: Callable[..., Any], names: tuple[str, ...]) -> None:
        require_fit(model)
        self.pack, self.snapshots = pack, []
        for name in names:
            given = getattr(model, name)
            array = np.asarray(given, np.float64, "C")
            if not np.isfinite(array).all():
                raise ValueError(f"{name} holds NaN or infinity.")
            self.snapshots.append((name, given, array is given, array.shape, array.tobytes()))
        shape = np.shape(model.prototypes_)
        if shape[1:] != (model.n_features_in_,) or not shape[0]:
            raise ValueError(f"prototypes_ must be (units, {model.n_features_in_}), but its shape is {shape}.")
        self.effort = effort_of(shape[0])

    def __missing__(self, dtype: np.dtype) -> Any:
        arrays = (np.frombuffer(content).reshape(shape) for *_, shape, content in self.snapshots)
        self[dtype] = self.pack(*arrays, dtype)
        return self[dtype]

    def is_true_of(self, model: Any) -> bool:
        attributes = vars(model)
        for name, given, is_plain, shape, content in self.snapshots:
            if attributes.get(name) is not given:
                return False
            if type(given) is not float:  # which cannot be edited
                numbers: Any = given if is_plain else np.array(given, float, order="C")
                if numbers.shape != shape or not content.startswith(numbers):  # `==` would need a copy
                    return False
        return True


_PACKED: WeakKeyDictionary[Any, Packed] = WeakKeyDictionary()  # beside the models, so that no pickle or clone holds it


def packed(model: Any, pack: Callable[..., Any], *names: str) -> Packed:
    """For the model's attributes of these names."""
    known = _PACKED.get(model)
    if known is None or not known.is_true_of(model):
        known = _PACKED[model] = Packed(model, pack, names)
    return known
