"""One row through any model. A packed model is a buffer of bytes: a header, a table of layers, and their numbers."""

import math
from typing import Any

import numpy as np
from numba import types, uintp

from fastperc.kernels.arguments import Kind, changed, expecting
from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.network.gradient import add_pieces, forward
from fastperc.kernels.network.layers.table import INPUT_PIECE, LAYER
from fastperc.kernels.simd.buffers import part, this_process
from fastperc.kernels.simd.memory import CACHE_LINE, first_line

# What the outputs of the last layer mean.
LINKS = {"identity": 0, "exp": 1, "logistic": 2, "scores": 3, "softmax": 4, "distances": 5}
IDENTITY, EXP, LOGISTIC, SCORES, SOFTMAX, DISTANCES = LINKS.values()
NOT_FINITE = -1

_SIZES = "size", "n_columns", "n_inputs", "n_pieces", "n_layers", "n_members", "n_parameters", "n_scratch"
_FIRST_BYTES = "layers", "parameters", "columns", "centre", "scale", "pieces", "mean", "spread"
# `stamp` marks a scratch as this model's.
_OTHERS = "process", "stamp", "itemsize", "link", "n_outputs", "n_answers"
_SERIES = "n_channels", "shortest"  # 0 unless rows may differ in their number of steps
_INTEGERS = [(name, np.int64) for name in (*_OTHERS, *_SIZES, *_SERIES, *_FIRST_BYTES)]
# Rescaled inputs are refused from `largest` on.
HEADER = np.dtype([*_INTEGERS, ("largest", np.float64)], align=True)
HEADER_SIZE = HEADER.itemsize
SCRATCH_MARGIN = 2 * CACHE_LINE  # bytes, for starting on a cache line and for the stamp


def _contiguous(dtype: Any) -> Kind:
    def includes(given: Any) -> bool:
        return isinstance(given, types.Array) and (given.ndim, given.layout, given.dtype) == (1, "C", dtype)

    return Kind(f"a contiguous 1-D array of {dtype}", includes)


def _is_row(given: Any) -> bool:
    return isinstance(given, types.Array) and given.ndim == 1 and isinstance(given.dtype, types.Integer | types.Float)


_DOUBLES = changed(_contiguous(types.float64))
_check_types = expecting(
    packed=_contiguous(types.uint8), row=Kind("a 1-D array of real numbers", _is_row), scratch=_DOUBLES, out=_DOUBLES
)


@inlined
def _read(packed: np.ndarray, header: Any, row: np.ndarray, inputs: np.ndarray) -> bool:
    """Rescale in float64, so that an offset costs no precision. Returns whether all is finite."""
    n_inputs, largest, finite = header.n_inputs, header.largest, True
    centre, scale = part(packed, header.centre, n_inputs, np.float64), part(packed, header.scale, n_inputs, np.float64)
    if n_inputs < header.n_columns:
        columns = part(packed, header.columns, n_inputs, np.uintp)
        for index in range(n_inputs):
            inputs[index] = (row[columns[index]] - centre[index]) * scale[index]
        for index in range(row.size):
            finite &= abs(row[index]) < largest
    else:
        for index in range(row.size):
            inputs[index] = value = (row[index] - centre[index]) * scale[index]
            finite &= abs(value) < largest
    add_pieces(part(packed, header.pieces, header.n_pieces, INPUT_PIECE), row, inputs)
    if header.n_channels:
        inputs[n_inputs] = row.size // header.n_channels
    return finite


@inlined
def _fits(header: Any, size: int) -> bool:
    if header.n_channels:
        return header.shortest * header.n_channels <= size <= header.n_columns and size % header.n_channels == 0
    return size == header.n_columns


@inlined
def _run(packed: np.ndarray, header: Any, row: np.ndarray, values: np.ndarray, out: np.ndarray, real: Any) -> bool:
    """Leave the outputs in `out`, in the units of y. Returns whether all is finite."""
    layers = part(packed, header.layers, header.n_layers, LAYER)
    scratch = part(values, 0, header.n_scratch, real)
    if not _read(packed, header, row, scratch):
        return False
    n_outputs, first, finite = header.n_outputs, layers[-1].own.values, True
    for member in range(header.n_members):
        start = header.parameters + member * header.n_parameters * header.itemsize
        forward(layers, part(packed, start, header.n_parameters, real), scratch, 1, 0)
        for output in range(n_outputs):
            out[output] = scratch[uintp(first + output)] + (out[output] if member else 0.0)
    mean, spread = part(packed, header.mean, n_outputs, np.float64), part(packed, header.spread, n_outputs, np.float64)
    for output in range(n_outputs):
        out[output] = out[output] * spread[output] + mean[output]  # the spread is divided among the members
        finite &= abs(out[output]) < np.inf
    return finite


@inlined
def _first_best(values: np.ndarray, sign: float) -> int:
    winner, best = 0, sign * values[0]
    for index in range(values.size):
        if sign * values[index] > best:
            winner, best = index, sign * values[index]
    return winner


@inlined
def _softmax(scores: np.ndarray, largest: float) -> None:
    total = 0.0
    for index in range(scores.size):
        scores[index] = math.exp(scores[index] - largest)
        total += scores[index]
    for index in range(scores.size):
        scores[index] *= 1 / total


@inlined
def _conclude(link: int, out: np.ndarray) -> int:
    if link in (EXP, LOGISTIC):
        for index in range(out.size):
            out[index] = math.exp(out[index]) if link == EXP else 1 / (1 + math.exp(-out[index]))
    if link < SCORES:
        return 0
    winner = _first_best(out, -1.0 if link == DISTANCES else 1.0)
    if link == SOFTMAX:
        _softmax(out, out[winner])
    return winner


@kernel
def predict_row(packed: np.ndarray, row: np.ndarray, scratch: np.ndarray, out: np.ndarray) -> int:
    """Write to `out` what a frozen model's `outputs` gives for `row`. `packed` is that model's attribute.

    Returns the number of the class or of the nearest unit, and 0 for a model that picks neither. If the row or the
    outputs are not finite, it returns -1 and `out` is NaN. `scratch` and `out` are float64, of at least the model's
    `n_scratch` and exactly its `n_outputs`; threads must not share them.
    """
    _check_types(packed, row, scratch, out)
    header = part(packed, 0, 1, HEADER)[0]
    if packed.size < HEADER_SIZE or header.process != this_process() or header.size != packed.size:
        raise ValueError("packed must come from a model that was frozen, or unpickled, in this process")
    if not _fits(header, row.size):
        raise ValueError("row must have an entry for each of the model's columns, or be a series that fits it")
    if out.size != header.n_answers or scratch.size * 8 < header.n_scratch * header.itemsize + SCRATCH_MARGIN:
        raise ValueError("out must have the model's n_outputs entries, and scratch at least its n_scratch")
    stamp = scratch[first_line(scratch) :]
    values = stamp[CACHE_LINE // 8 :]
    if stamp[0] != header.stamp:  # layers count on their padding being zero
        for index in range(values.size):
            values[index] = 0
        stamp[0] = header.stamp
    if header.itemsize == 4:
        finite = _run(packed, header, row, values, out, np.float32)
    else:
        finite = _run(packed, header, row, values, out, np.float64)
    if not finite:
        stamp[0] = 0
        for index in range(out.size):
            out[index] = np.nan
        return NOT_FINITE
    if header.link == SCORES and out.size == 1:
        return 1 if out[0] > 0 else 0
    if header.n_outputs < out.size:  # two classes have one output: the log-odds of the second
        out[0], out[1] = 0, out[0]
    return _conclude(header.link, out)
