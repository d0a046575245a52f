"""One row through any packed model, or one step of a stream."""

from typing import Any

import numpy as np

from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.serving.packed import HEADER, claim, conclude, form_for, refuse, run
from fastperc.kernels.simd.buffers import part


@inlined
def _run(packed: np.ndarray, header: Any, row: np.ndarray, values: np.ndarray, out: np.ndarray) -> bool:
    if header.itemsize == 4:
        return run(packed, header, row, values, out, np.float32)
    return run(packed, header, row, values, out, np.float64)


@kernel
def predict_row(packed: np.ndarray, row: np.ndarray, scratch: np.ndarray, out: np.ndarray) -> int:
    """Write to `out` what a frozen model's `outputs` gives for `row`. `packed` is that model's attribute.

    Returns the number of the class or of the nearest unit, and 0 for a model that picks neither. If the row or the
    outputs are not finite, it returns -1 and `out` is NaN. `scratch` and `out` are float64, of at least the model's
    `n_scratch` and exactly its `n_outputs`; threads must not share them. With outputs at each step, `out` has so many
    for each step, and the class is that of the last.
    """
    packed = packed[form_for(packed, row, scratch, out, False) :]
    header = part(packed, 0, 1, HEADER)[0]
    if not _run(packed, header, row, scratch[claim(header, scratch) :], out):
        return refuse(scratch, out)
    winner, start = 0, 0
    while start < out.size:
        winner, start = conclude(header, out[start : start + header.n_answers]), start + header.n_answers
    return winner


@kernel
def predict_step(packed: np.ndarray, sample: np.ndarray, state: np.ndarray, out: np.ndarray) -> int:
    """`predict_row` for the next `sample` of a series. `packed` and `state` are attributes of a `frozen.stream()`.

    `state` is all that the stream remembers: zeros start a series, and a copy goes on from the same point. A sample
    that is not finite leaves it as it was.
    """
    header = part(packed, form_for(packed, sample, state, out, True), 1, HEADER)[0]
    return conclude(header, out) if _run(packed, header, sample, state, out) else refuse(state[:0], out)
