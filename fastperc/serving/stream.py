"""Predictions for a series whose steps arrive one at a time."""

from typing import Any

import numpy as np

from fastperc.data.checks import refuse_values
from fastperc.kernels.serving.packed import NOT_FINITE
from fastperc.kernels.serving.row import predict_step
from fastperc.kernels.simd.memory import aligned_copy, aligned_zeros
from fastperc.serving.description import Description
from fastperc.serving.packing import Packed, pack
from fastperc.serving.reading import FLOATS, flat_row, read_row


class Stream:
    """What `Frozen.stream` returns: one series so far. It can be pickled, and threads must not share it.

    Attributes
    ----------
    packed, state : ndarray
        For `kernels.predict_step`. `state` is float64, and zeros at the start of a series.
    n_outputs : int
    """

    def __init__(self, description: Description, packed: Packed | None = None) -> None:
        self._description, self._packed = description, packed or pack(description)
        self._shape, self._data, self.packed = description.row_shape, self._packed.data, self._packed.data.view()
        self.packed.setflags(write=False)
        self.state, self.n_outputs = aligned_zeros((self._packed.n_scratch,), np.float64), description.n_answers

    def step(self, sample: Any) -> np.ndarray:
        """What the frozen model's `outputs` gives at this step, for its channels: a vector, a dict, or one number."""
        if type(sample) is not np.ndarray or sample.shape != self._shape or sample.dtype not in FLOATS:
            sample = flat_row(np.atleast_1d(read_row(sample, self._description)), self._description)
        out = np.empty(self.n_outputs)
        if predict_step(self._data, sample, self.state, out) == NOT_FINITE:
            refuse_values(sample)
        return out

    def reset(self) -> None:
        """Start another series."""
        self.state.fill(0)

    def copy(self) -> "Stream":
        """One that goes on from here by itself."""
        other = Stream(self._description, self._packed)
        other.state[:] = self.state
        return other

    __copy__ = copy

    def __reduce__(self) -> tuple[Any, ...]:
        return Stream, (self._description,), self.state

    def __setstate__(self, state: np.ndarray) -> None:
        self.state = aligned_copy(state)
