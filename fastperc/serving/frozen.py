"""Predictors for one row at a time."""

from functools import cached_property
from threading import local
from typing import Any

import numpy as np

from fastperc.data.checks import refuse_values
from fastperc.kernels.serving.jacobian import jacobian_row
from fastperc.kernels.serving.packed import NOT_FINITE
from fastperc.kernels.serving.row import predict_row
from fastperc.network.layers.base import Shape
from fastperc.network.pieces import HOP_STEPS
from fastperc.serving.description import Description, describe
from fastperc.serving.packing import Packed, has_jacobian, has_wide_form, pack, pack_all_forms
from fastperc.serving.reading import FLOATS, flat_row, grid_row, read_row
from fastperc.serving.stream import Stream

MOST_FORMS = 12  # that are kept, for images of different sizes


def freeze(model: Any) -> "Frozen":
    """An immutable predictor for single rows, from a fitted model or a pipeline of encoders and a model.

    It can be pickled and shared among threads, and nothing that later happens to `model` changes it.
    """
    description = describe(model)
    return (FrozenProbabilities if description.link in ("softmax", "logistic") else Frozen)(description)


class _Form(local):
    """A packed model, with each thread's own arrays for it."""

    def __init__(self, packed: Packed, n_outputs: int) -> None:
        self.arrays = packed.data, np.zeros(packed.n_scratch), np.zeros(n_outputs)


class _Forms(dict):
    """By the rows' dtype, their shape if that is not the model's, and whether for `jacobian_row`. Made on first use."""

    def __init__(self, description: Description) -> None:
        self.description = description

    def __missing__(self, key: tuple[np.dtype, tuple[Shape, bool] | None, bool]) -> _Form:
        (dtype, size, with_jacobian), description = key, self.description
        description = description.for_rows(*size) if size else description
        if len(self) >= MOST_FORMS:
            self.clear()
        packed = pack(description, dtype == np.float64 and has_wide_form(description), with_jacobian)
        return self.setdefault(key, _Form(packed, description.n_answers))


class Frozen:
    """What `freeze` returns. A row is a 1-D array or list, one image or series, or a dict by column name.

    Attributes
    ----------
    classes_ : ndarray or None
    packed : ndarray of uint8
        The model, without any encoders, for `kernels.predict_row` and `kernels.jacobian_row`. It holds in this process
        and its forks.
    n_scratch, n_outputs : int
        The sizes of those kernels' `scratch` and `out`.
    """

    classes_: np.ndarray | None
    n_outputs: int
    _description: Description
    _forms: _Forms
    _ready_shape: tuple[int, ...] | None  # of an array that the kernel reads as it is
    _labels: np.ndarray | None  # for each winner, if the model picks one
    _per_step: bool

    def __init__(self, description: Description) -> None:
        classes, n_outputs = description.classes, description.n_answers
        if classes is not None:
            classes.setflags(write=False)
        labels = np.arange(n_outputs) if description.link == "distances" else classes
        vars(self).update(
            classes_=classes,
            n_outputs=n_outputs,
            _description=description,
            _forms=_Forms(description),
            _ready_shape=None if description.encoders or description.is_spatial else description.row_shape,
            _labels=None if description.link == "logistic" else labels,
            _per_step=description.model.layout.per_step,
        )
        self._forms[description.model.layout.dtype, None, False]  # so that what it lacks shows at once

    def __setattr__(self, name: str, value: Any = None) -> None:
        raise AttributeError("A frozen model cannot be changed.")

    __delattr__ = __setattr__

    def __reduce__(self) -> tuple[Any, tuple]:
        return type(self), (self._description,)

    @cached_property
    def _all_forms(self) -> Packed:
        packed = pack_all_forms(self._description)
        packed.data.setflags(write=False)
        return packed

    @property
    def packed(self) -> np.ndarray:
        return self._all_forms.data

    @property
    def n_scratch(self) -> int:
        return self._all_forms.n_scratch

    @cached_property
    def _new_stream(self) -> Stream:
        return Stream(self._description.for_stream())

    def stream(self) -> Stream:
        """A predictor for a series that arrives a step at a time. Each has a state of its own."""
        return self._new_stream.copy()

    def predict(self, row: Any) -> Any:
        """What the model's `predict` gives for this row: a class, a unit, a number, or a vector of several."""
        winner, out = self._run(row, False)
        if self._labels is not None:
            return self._labels[out.argmax(axis=1) if self._per_step else winner]
        if self.classes_ is not None:
            return (out > 0.5).astype(int)
        return out.copy() if self.n_outputs > 1 else out[:, 0] if self._per_step else out[0]

    def outputs(self, row: Any) -> np.ndarray:
        """A vector from the model's `predict_proba`, else `decision_function`, else `transform`, else `predict`.

        With outputs at each step, it is (steps, outputs).
        """
        return self._run(row, True)[1]

    def jacobian(self, row: Any) -> np.ndarray:
        """(outputs, *the shape of the row): the derivatives of `outputs`, for a network or a linear model."""
        description, size = self._description, None
        if type(row) is not np.ndarray or row.shape != self._ready_shape or row.dtype not in FLOATS:
            row = read_row(row, description)
            ready = grid_row(row, description) if description.is_spatial else flat_row(row, description)
            size = (ready.shape, False) if description.is_spatial else None
        else:
            ready = row
        if not self._has_jacobian:
            raise TypeError("Only a network or a linear model, without encoders or per_step, has a jacobian.")
        slopes, (data, scratch, out) = np.zeros((self.n_outputs, ready.size)), self._forms[row.dtype, size, True].arrays
        if jacobian_row(data, ready.ravel() if size else ready, scratch, out, slopes) == NOT_FINITE:
            refuse_values(ready)
        return slopes if ready is row and not size else slopes.reshape(self.n_outputs, -1, *row.shape[1:])

    @cached_property
    def _has_jacobian(self) -> bool:
        return has_jacobian(self._description) and not self._description.encoders

    def _run(self, row: Any, is_kept: bool) -> tuple[int, np.ndarray]:
        """The winner and the outputs. Unless they are kept, the thread's next call may use their array again."""
        if type(row) is np.ndarray and row.shape == self._ready_shape and row.dtype in FLOATS:
            (data, scratch, out), shape = self._forms[row.dtype, None, False].arrays, None
        else:
            row, description = read_row(row, self._description), self._description
            row = grid_row(row, description) if description.is_spatial else flat_row(row, description)
            size = self._size_for(row.shape) if description.is_spatial else None
            data, scratch, out = self._forms[row.dtype, size, False].arrays
            row, shape = row.ravel(), (len(row), self.n_outputs) if self._per_step else None
        out = np.empty(shape or self.n_outputs) if is_kept or shape else out
        if (winner := predict_row(data, row, scratch, out.ravel() if shape else out)) == NOT_FINITE:
            refuse_values(row)
        return winner, out

    def _size_for(self, shape: Shape) -> tuple[Shape, bool] | None:
        """The shape to lay the network out for, given that of an image or a series, and whether that is in pieces."""
        layout = self._description.model.layout
        if layout.ragged or shape == layout.input_shape:
            return None
        if len(shape) > 2 or not self._description.takes_any_size:
            return shape, False
        return (layout.reach.width_for(HOP_STEPS), shape[1]), True


class FrozenProbabilities(Frozen):
    """A `Frozen` whose model has `predict_proba`."""

    predict_proba = Frozen.outputs
