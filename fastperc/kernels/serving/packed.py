"""The steps of using a packed model, which is a buffer of bytes: a header, a table of layers, and their numbers."""

import math
from typing import Any

import numpy as np
from numba import types, uintp

from fastperc.kernels.arguments import Kind, changed, expecting
from fastperc.kernels.jit import inlined
from fastperc.kernels.network.gradient import add_pieces, forward
from fastperc.kernels.network.layers.pieces import FRESH, HOP, IN_SCRATCH, LENGTH, SOURCE, notes_at
from fastperc.kernels.network.layers.table import INPUT_PIECE, LAYER
from fastperc.kernels.simd.buffers import part, this_process
from fastperc.kernels.simd.memory import CACHE_LINE, first_line

# What the outputs of the last layer mean.
LINKS = {"identity": 0, "exp": 1, "logistic": 2, "scores": 3, "softmax": 4, "distances": 5}
IDENTITY, EXP, LOGISTIC, SCORES, SOFTMAX, DISTANCES = LINKS.values()
NOT_FINITE = -1

_SIZES = "size", "n_columns", "n_inputs", "n_pieces", "n_layers", "n_members", "n_parameters", "n_scratch"
# `wide` is the same model in float64, or 0 for this one.
_FIRST_BYTES = "layers", "parameters", "columns", "centre", "scale", "pieces", "mean", "spread", "wide"
# `stamp` marks a scratch as this model's. Going back, layers add to `n_unwanted` more numbers, which nothing reads.
_OTHERS = "process", "stamp", "itemsize", "link", "n_outputs", "n_answers", "n_unwanted", "is_stream"
_SERIES = "n_channels", "shortest", "hop", "divisor", "per_step"  # 0 unless rows may differ in their number of steps
_INTEGERS = [(name, np.int64) for name in (*_OTHERS, *_SIZES, *_SERIES, *_FIRST_BYTES)]
# Rescaled inputs are refused from `largest` on.
HEADER = np.dtype([*_INTEGERS, ("largest", np.float64)], align=True)
HEADER_SIZE = HEADER.itemsize
SCRATCH_MARGIN = 2 * CACHE_LINE  # bytes, for starting on a cache line and for the stamp


def contiguous(dtype: Any, ndim: int = 1) -> Kind:
    def includes(given: Any) -> bool:
        return isinstance(given, types.Array) and (given.ndim, given.layout, given.dtype) == (ndim, "C", dtype)

    return Kind(f"a contiguous {ndim}-D array of {dtype}", includes)


def _is_row(given: Any) -> bool:
    return isinstance(given, types.Array) and given.ndim == 1 and isinstance(given.dtype, types.Integer | types.Float)


_DOUBLES = changed(contiguous(types.float64))
_check_types = expecting(
    packed=contiguous(types.uint8), row=Kind("a 1-D array of real numbers", _is_row), scratch=_DOUBLES, out=_DOUBLES
)


@inlined
def _n_steps(header: Any, size: int) -> int:
    """That have outputs, in a row of this size; 0 if it does not fit."""
    if not header.n_channels:
        return int(size == header.n_columns)
    n_steps, rest = divmod(size, header.n_channels)
    return 0 if rest or n_steps < header.shortest else n_steps if header.per_step else 1


@inlined
def form_for(packed: np.ndarray, row: np.ndarray, scratch: np.ndarray, out: np.ndarray, is_stream: bool) -> int:
    """Check the arguments, and return where the model starts that has the precision for this row."""
    _check_types(packed, row, scratch, out)
    header = part(packed, 0, 1, HEADER)[0]
    if packed.size < HEADER_SIZE or header.process != this_process() or header.size != packed.size:
        raise ValueError("packed must come from a model that was frozen, or unpickled, in this process")
    if header.is_stream != is_stream:
        raise ValueError("predict_step takes the packed of a stream, and the other kernels that of a frozen model")
    start = header.wide * (row.itemsize == 8)
    header = part(packed, start, 1, HEADER)[0]
    n_steps, n_bytes = _n_steps(header, row.size), header.n_scratch * header.itemsize
    if not n_steps:
        raise ValueError("row must have an entry for each of the model's columns, or be a series that fits it")
    if out.size != n_steps * header.n_answers or scratch.size * 8 < n_bytes + SCRATCH_MARGIN * (not is_stream):
        raise ValueError("out must have the model's n_outputs entries, and scratch at least its n_scratch")
    return start


@inlined
def claim(header: Any, scratch: np.ndarray) -> int:
    """Where the layers' part of the scratch starts. They count on their padding being zero."""
    stamp = first_line(scratch)
    start = stamp + CACHE_LINE // 8
    if scratch[stamp] != header.stamp:
        for index in range(header.n_scratch * header.itemsize // 8):
            scratch[uintp(start + index)] = 0
        scratch[stamp] = header.stamp
    return start


@inlined
def refuse(scratch: np.ndarray, out: np.ndarray) -> int:
    """Take the stamp off a scratch that may hold NaN, if there is one."""
    if scratch.size:
        scratch[first_line(scratch)] = 0
    for index in range(out.size):
        out[index] = np.nan
    return NOT_FINITE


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
    return finite


@inlined
def _run_piece(packed: Any, header: Any, row: Any, scratch: Any, out: Any, first: int, n_steps: int) -> bool:
    """Write the outputs of so many steps from the `first` on, in the units of y. Returns whether all is finite."""
    layers, real = part(packed, header.layers, header.n_layers, LAYER), scratch.dtype
    if not _read(packed, header, row, scratch):
        return False
    n_outputs, n_answers, finite = header.n_outputs, header.n_answers, True
    values = scratch[layers[-1].own.values + first * n_outputs :]
    mean, spread = part(packed, header.mean, n_outputs, np.float64), part(packed, header.spread, n_outputs, np.float64)
    for member in range(header.n_members):
        start = header.parameters + member * header.n_parameters * header.itemsize
        forward(layers, part(packed, start, header.n_parameters, real), scratch, 1, 0)
        for step in range(n_steps):
            for output in range(n_outputs):
                place, own = uintp(step * n_answers + output), values[uintp(step * n_outputs + output)]
                out[place] = own * spread[output] + (out[place] if member else mean[output])  # members share the spread
                finite &= abs(out[place]) < np.inf
    return finite


@inlined
def run(packed: np.ndarray, header: Any, row: np.ndarray, values: np.ndarray, out: np.ndarray, real: Any) -> bool:
    """Leave the outputs in `out`, before the link. A long series goes in pieces, as `network/pieces.py` cuts them."""
    layers, scratch = part(packed, header.layers, header.n_layers, LAYER), part(values, 0, header.n_scratch, real)
    start, first, n_steps = 0, 0, 1
    while True:
        piece, hop = row[start * header.n_channels :][: header.n_columns], 0
        if header.n_channels:
            notes, length = scratch[notes_at(layers[0], 0) :], piece.size // header.n_channels
            n_left = -((start + length - row.size // header.n_channels) // header.divisor) * header.divisor
            hop = (n_left - 1) % header.hop + 1 if n_left else 0
            notes[LENGTH], notes[SOURCE], notes[HOP] = length, IN_SCRATCH if start else FRESH, hop
            if header.per_step:
                first = layers[-1].pieces.lead * (start > 0)
                n_steps = (layers[-1].pieces.lead + hop if hop else length) - first
        answers = out[(start + first) * header.n_answers * header.per_step :]
        if not _run_piece(packed, header, piece, scratch, answers, first, n_steps):
            return False
        if not hop:
            return True
        start += hop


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
def conclude(header: Any, out: np.ndarray) -> int:
    """Take one set of outputs through the link, and return the winner."""
    link = header.link
    if link == SCORES and out.size == 1:
        return 1 if out[0] > 0 else 0
    if header.n_outputs < out.size:  # two classes have one output: the log-odds of the second
        out[0], out[1] = 0, out[0]
    if link in (EXP, LOGISTIC):
        for index in range(out.size):
            out[index] = math.exp(out[index]) if link == EXP else 1 / (1 + math.exp(-out[index]))
    if link < SCORES:
        return 0
    winner = _first_best(out, -1.0 if link == DISTANCES else 1.0)
    if link == SOFTMAX:
        _softmax(out, out[winner])
    return winner
