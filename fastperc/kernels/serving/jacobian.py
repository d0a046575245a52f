"""The derivatives of a packed network's answers by one row."""

from typing import Any

import numpy as np
from numba import types, uintp

from fastperc.kernels.arguments import changed, expecting
from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.network.gradient import backward
from fastperc.kernels.network.layers.table import INPUT_PIECE, LAYER
from fastperc.kernels.serving import packed as steps
from fastperc.kernels.simd.buffers import part

_expect_jacobian = expecting(jacobian=changed(steps.contiguous(types.float64, 2)))


@inlined
def _by_columns(packed: Any, header: Any, row: Any, deltas: Any, slopes: np.ndarray) -> None:
    """From the `deltas` of the rescaled inputs."""
    scale = part(packed, header.scale, header.n_inputs, np.float64)
    if header.n_inputs < header.n_columns:
        for index in range(row.size):
            slopes[index] = 0
        for index, column in enumerate(part(packed, header.columns, header.n_inputs, np.uintp)):
            slopes[column] = deltas[index] * scale[index]
    else:
        for index in range(row.size):
            slopes[index] = deltas[index] * scale[index]
    for piece in part(packed, header.pieces, header.n_pieces, INPUT_PIECE):
        for index in range(piece.start, min(piece.stop, row.size), piece.step):
            slope = deltas[index + piece.shift] * piece.slope * (piece.low <= row[index] <= piece.high)
            slopes[index] = slope if abs(slope) > abs(slopes[index]) else slopes[index]  # the steeper, where two meet


@inlined
def _run(packed: Any, header: Any, row: Any, values: Any, out: Any, slopes: np.ndarray, real: Any) -> bool:
    """Before the link."""
    if not steps.run(packed, header, row, values, out, real):
        return False
    layers, scratch = part(packed, header.layers, header.n_layers, LAYER), part(values, 0, header.n_scratch, real)
    parameters = part(packed, header.parameters, header.n_parameters, real)
    unwanted = part(values, header.n_scratch * header.itemsize, header.n_unwanted, real)
    spread = part(packed, header.spread, header.n_outputs, np.float64)
    for output in range(header.n_outputs):
        for other in range(header.n_outputs):
            scratch[uintp(layers[-1].own.deltas + other)] = spread[output] * (other == output)
        backward(layers, parameters, scratch, 1, unwanted, output == 0)
        _by_columns(packed, header, row, scratch[layers[0].below.deltas :], slopes[output])
    return True


@inlined
def _through_link(header: Any, out: np.ndarray, slopes: np.ndarray) -> None:
    """`out` has been through it."""
    for column in range(0 if header.link in (steps.IDENTITY, steps.SCORES) else slopes.shape[1]):
        if header.n_outputs < out.size:  # the one output is the second class's
            slopes[0, column], slopes[1, column] = 0, slopes[0, column]
        mean = 0.0
        for output in range(out.size if header.link == steps.SOFTMAX else 0):
            mean += out[output] * slopes[output, column]
        for output in range(out.size):
            rest = 1 - out[output] if header.link == steps.LOGISTIC else 1.0
            slopes[output, column] = (slopes[output, column] - mean) * out[output] * rest


@kernel
def jacobian_row(packed: np.ndarray, row: np.ndarray, scratch: np.ndarray, out: np.ndarray, jacobian: Any) -> int:
    """`predict_row`, which also writes the derivatives of `out` by `row` to the float64 `jacobian`."""
    _expect_jacobian(jacobian)
    packed = packed[steps.form_for(packed, row, scratch, out, False) :]
    header = part(packed, 0, 1, steps.HEADER)[0]
    if not header.n_unwanted:
        raise ValueError("only networks and linear models with one answer for a row have a jacobian")
    if jacobian.shape != (out.size, row.size) or row.size > header.n_columns:
        raise ValueError("jacobian must be (n_outputs, row.size), and a series no longer than the model's pieces")
    if scratch.size * 8 < (header.n_scratch + header.n_unwanted) * header.itemsize + steps.SCRATCH_MARGIN:
        raise ValueError("scratch must have at least the model's n_scratch entries")
    values = scratch[steps.claim(header, scratch) :]
    if header.itemsize == 4:
        finite = _run(packed, header, row, values, out, jacobian, np.float32)
    else:
        finite = _run(packed, header, row, values, out, jacobian, np.float64)
    if not finite:
        steps.refuse(scratch, part(jacobian, 0, jacobian.size, np.float64))
        return steps.refuse(scratch, out)
    winner = steps.conclude(header, out)
    _through_link(header, out, jacobian)
    return winner
