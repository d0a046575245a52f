"""Predictors for one row at a time."""

from collections.abc import Callable
from functools import lru_cache
from threading import local
from typing import Any

import numpy as np
from scipy import sparse

from fastperc.data.checks import refuse_values
from fastperc.data.rows import working_dtype
from fastperc.encoding.cells import to_label
from fastperc.encoding.names import cells_named, takes_no_records
from fastperc.kernels.serving.row import NOT_FINITE, predict_row
from fastperc.network.layers.arranging import check_series_length
from fastperc.network.layers.base import Shape
from fastperc.serving.description import Description, describe
from fastperc.serving.packing import pack

MOST_LAYOUTS = 8  # that are kept, for images and series of different sizes
_FLOATS = frozenset([np.dtype(np.float32), np.dtype(np.float64)])


def freeze(model: Any) -> "Frozen":
    """An immutable predictor for single rows, from a fitted model or a pipeline of encoders and a model.

    It can be pickled and shared among threads, and nothing that later happens to `model` changes it.
    """
    description = describe(model)
    return (FrozenProbabilities if description.link in ("softmax", "logistic") else Frozen)(description)


class _ThreadArrays(local):
    def __init__(self, n_scratch: int, n_outputs: int) -> None:
        self.scratch, self.out = np.zeros(n_scratch), np.zeros(n_outputs)


class Frozen:
    """What `freeze` returns. A row is a 1-D array or list, one image or series, or a dict by column name.

    Attributes
    ----------
    classes_ : ndarray or None
    packed : ndarray of uint8
        The model, without any encoders, for `kernels.predict_row`. It holds in this process and its forks.
    n_scratch, n_outputs : int
        The sizes of that kernel's `scratch` and `out`.
    """

    classes_: np.ndarray | None
    packed: np.ndarray
    n_scratch: int
    n_outputs: int
    _description: Description
    _writable: np.ndarray  # the same bytes, which Numba takes sooner
    _arrays: _ThreadArrays
    _ready_shape: tuple[int, ...] | None  # of an array that the kernel reads as it is
    _for_shape: Callable[[Shape], "Frozen"]  # the same network, laid out for such an image or series
    _labels: list[Any] | None  # for each winner, if the model picks one

    def __init__(self, description: Description) -> None:
        (writable, n_scratch), classes, n_outputs = pack(description), description.classes, description.n_answers
        packed = writable.view()
        for public in packed, classes:
            if public is not None:
                public.setflags(write=False)
        labels = np.arange(n_outputs) if description.link == "distances" else classes
        room_for = lru_cache(1024)(lambda shape: _room_for(shape, description))
        resized = lru_cache(MOST_LAYOUTS)(lambda room: Frozen(description.for_rows(*room)))
        attributes = {
            "_for_shape": lambda shape: resized(room_for(shape)),
            "classes_": classes,
            "packed": packed,
            "n_scratch": n_scratch,
            "n_outputs": n_outputs,
            "_description": description,
            "_writable": writable,
            "_arrays": _ThreadArrays(n_scratch, n_outputs),
            "_ready_shape": None if description.encoders or description.is_spatial else description.row_shape,
            "_labels": None if labels is None or description.link == "logistic" else list(labels),
        }
        for name, value in attributes.items():
            object.__setattr__(self, name, value)

    def __setattr__(self, name: str, value: Any = None) -> None:
        raise AttributeError("A frozen model cannot be changed.")

    __delattr__ = __setattr__

    def __reduce__(self) -> tuple[Any, tuple]:
        return type(self), (self._description,)

    def predict(self, row: Any) -> Any:
        """What the model's `predict` gives for this row: a class, a unit, a number, or a vector of several."""
        out = self._arrays.out
        winner = self._run(row, out)
        if self._labels is not None:
            return self._labels[winner]
        if self.classes_ is not None:
            return (out > 0.5).astype(int)
        return out[0] if self.n_outputs == 1 else out.copy()

    def outputs(self, row: Any) -> np.ndarray:
        """A vector from the model's `predict_proba`, else `decision_function`, else `transform`, else `predict`."""
        out = np.empty(self.n_outputs)
        self._run(row, out)
        return out

    def _run(self, row: Any, out: np.ndarray) -> int:
        if type(row) is not np.ndarray or row.shape != self._ready_shape or row.dtype not in _FLOATS:
            row = _read(row, self._description)
            if self._description.is_spatial:
                return self._for_shape(row.shape)._run_flat(row.ravel(), out)
            row = _flat(row, self._description)
        return self._run_flat(row, out)

    def _run_flat(self, row: np.ndarray, out: np.ndarray) -> int:
        winner = predict_row(self._writable, row, self._arrays.scratch, out)
        if winner == NOT_FINITE:
            refuse_values(row)
        return winner


class FrozenProbabilities(Frozen):
    """A `Frozen` whose model has `predict_proba`."""

    predict_proba = Frozen.outputs


def _read(row: Any, description: Description) -> np.ndarray:
    """The row as an array of floats."""
    if type(row) is not dict and hasattr(type(row), "columns") and not description.is_spatial:
        raise TypeError("A frozen model takes one row, not a frame: pass a dict, or ask the model itself.")
    for encoder in description.encoders:
        row = encoder(row)
    if type(row) is not np.ndarray:
        row = _as_array(row, description)
    if row.dtype not in _FLOATS:
        if row.dtype.kind in "cmM":
            raise ValueError(f"{description.owner} takes real numbers, not {row.dtype}.")
        if row.dtype == object:  # so that a missing value is refused as NaN is
            row = np.array([to_label(cell, "X") for cell in row.flat]).reshape(row.shape)
        row = row.astype(working_dtype(row.dtype))
    return row


def _flat(row: np.ndarray, description: Description) -> np.ndarray:
    """For a model of columns."""
    (n_columns,) = description.row_shape
    if row.ndim != 1 and not description.flattens:
        raise ValueError(f"A frozen model takes one row, of the shape ({n_columns},), but gets the shape {row.shape}.")
    if row.size != n_columns:
        raise ValueError(
            f"X has {row.size} features, but {description.owner} is expecting {n_columns} features as input."
        )
    return row.ravel()


def _room_for(shape: Shape, description: Description) -> tuple[Shape, bool]:
    """The shape to lay the network out for, given that of an image or a series, and whether it takes shorter ones."""
    layout = description.model.layout
    shape = (*shape, 1) if len(shape) == len(layout.input_shape) - 1 else shape
    if len(shape) != len(layout.input_shape) or shape[-1] != layout.input_shape[-1]:
        raise ValueError(
            f"A frozen model takes one row, with the axes and channels of {layout.input_shape}, not {shape}."
        )
    if len(shape) > 2 or not description.takes_any_size or (shape == layout.input_shape and not layout.ragged):
        return shape, False
    check_series_length(layout.layers, *shape)
    n_steps = layout.input_shape[0]
    while n_steps < shape[0]:
        n_steps *= 2
    return (n_steps, shape[1]), True


def _as_array(row: Any, description: Description) -> np.ndarray:
    if sparse.issparse(row):
        return row.toarray()[0] if row.shape[:-1] == (1,) else row.toarray()
    if np.ma.is_masked(row):
        raise ValueError("X has masked values: fill them in or drop their rows.")
    if hasattr(row, "keys") and description.names:
        return np.array(cells_named(description.names, row))
    if isinstance(row, dict):
        raise takes_no_records(description.owner)
    return np.asarray(row)
