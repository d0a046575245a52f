"""A network as kernels see it: a table with a record for each layer, over flat parameters and flat scratch.

Layers work on one tile of rows at a time, which stays in cache. A record names the tile that the layer reads, `below`,
any second one, `beside`, and its `own`. A kind of layer is two kernels:

- `forward(layer, parameters, scratch, n_rows, key)` turns the layer's inputs into its values. `key` seeds any
  randomness, and is 0 outside training. It may keep what the backward pass needs in the scratch, from `work` on.
- `backward(layer, parameters, scratch, n_rows, gradient, first)` takes the deltas of its values, adds to `gradient`
  and writes the deltas of its inputs, if those have a place. `first` marks the first tile for these parameters.

A record holds their addresses. So a new architecture compiles nothing, and nor does a kind that is not used.
"""

from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types

from fastperc.kernels.jit import inlined
from fastperc.kernels.product import shared_multiply
from fastperc.kernels.simd.indirect import address_of, caller
from fastperc.kernels.simd.memory import matrix

NOWHERE = -1


def _integers(*names: str) -> np.dtype:
    return np.dtype([(name, np.intp) for name in names], align=True)


# A tile in the scratch. By rows it is (rows, stride), with a vector across the units and zeros to pad them. By lanes
# it is (units, stride), with a vector across the rows, so that few units waste nothing.
TILE = _integers("units", "stride", "by_lanes", "values", "deltas")
# Of a layer on images. A series is an image of height 1.
GRID = _integers(
    *("height", "width", "channels", "out_height", "out_width", "filters"),
    *("window_height", "window_width", "stride", "weight_stride"),
    *("tap_step", "span"),  # a window's rows lie so many inputs apart, and it covers so many steps
    *("top", "left"),  # of a border
    "pooling",  # see `convolution.py`
    *("slots", "cell_size", "cell_stride", "input_stride", "gates"),  # of a recurrent layer
)
# Of a layer on pieces of series: see `pieces.py`. Their notes are (slots, stride) in the scratch. A piece of n steps
# reaches the layer with (n + added) // divisor. Its state lies at `state` among the notes.
PIECES = _integers("notes", "stride", "added", "divisor", "lead", "state")
LOOKUPS = _integers(  # see `lookup.py`
    "n_curves", "n_vectors", "n_bags", "bag_size", "n_flags", "n_lamps", "n_entries", "curve_stride"
)
LAYER = np.dtype(
    [
        ("forward", np.intp),
        ("backward", np.intp),
        ("multiply", np.intp),  # the address of `shared_multiply`
        ("below", TILE),
        ("beside", TILE),
        ("own", TILE),
        ("weights", np.intp),  # in the parameters
        ("biases", np.intp),
        ("work", np.intp),  # in the scratch: what else the layer needs
        ("pairs", np.intp),  # see `rounding.py`
        ("learns", np.intp),  # 0 where only the deltas of the inputs are wanted, and the gradient may be left out
        ("n_deltas", np.intp),  # the first so many inputs need theirs
        ("activation", _integers("activate", "differentiate", "kept")),  # see `activations.py`
        ("setting", np.float64),
        ("grid", GRID),
        ("pieces", PIECES),
        ("lookups", LOOKUPS),
    ],
    align=True,
)
Layer = Any  # one record of LAYER


# For each x in `row[start:stop:step]`, it adds `(clip(x, low, high) - anchor) * slope` to the input `shift` places on.
INPUT_PIECE = np.dtype(
    [(name, np.intp) for name in ("start", "stop", "step", "shift")]
    + [(name, np.float64) for name in ("low", "high", "anchor", "slope")]
)


class Network(NamedTuple):
    """Everything about a network but its parameters."""

    layers: np.ndarray
    centre: np.ndarray  # it reads rows as `(x - centre) * scale`, both padded, and adds the pieces
    scale: np.ndarray
    pieces: np.ndarray
    loss: int  # the address of one in `losses.py`
    settings: np.ndarray
    n_steps: int  # that each have outputs; 0 where a row has one set of them
    n_slots: int  # the rows of a tile
    n_parameters: int
    n_scratch: int


def _forward_types(real: Any) -> tuple:
    return numba.from_dtype(LAYER), real[::1], real[::1], types.intp, types.int64


def _backward_types(real: Any) -> tuple:
    return numba.from_dtype(LAYER), real[::1], real[::1], types.intp, real[::1], types.boolean


def _activate_types(real: Any) -> tuple:
    return real[:, ::1], types.intp, types.intp


def _differentiate_types(real: Any) -> tuple:
    return *_activate_types(real), real[:, ::1], real[::1]


def _multiply_types(real: Any) -> tuple:
    return real[:, :], real[:, ::1], real[:, ::1], types.UniTuple(types.intp, 2), real[::1], types.boolean


# Each takes an address, and a tuple of the arguments.
call_forward = caller(lambda arguments: _forward_types(arguments[1].dtype))
call_backward = caller(lambda arguments: _backward_types(arguments[1].dtype))
call_multiply = caller(lambda arguments: _multiply_types(arguments[2].dtype))
_call_activate = caller(lambda arguments: _activate_types(arguments[0].dtype))
_call_differentiate = caller(lambda arguments: _differentiate_types(arguments[0].dtype))


@cache
def forward_address(forward: Any, dtype: np.dtype) -> int:
    """Of a kernel, which is compiled if need be. It holds in this process only."""
    return address_of(forward, _forward_types(numba.from_dtype(dtype)))


@cache
def backward_address(backward: Any, dtype: np.dtype) -> int:
    return address_of(backward, _backward_types(numba.from_dtype(dtype)))


@cache
def activate_address(activate: Any, dtype: np.dtype) -> int:
    return address_of(activate, _activate_types(numba.from_dtype(dtype)))


@cache
def differentiate_address(differentiate: Any, dtype: np.dtype) -> int:
    return address_of(differentiate, _differentiate_types(numba.from_dtype(dtype)))


@cache
def multiply_address(dtype: np.dtype) -> int:
    return address_of(shared_multiply, _multiply_types(numba.from_dtype(dtype)))


@inlined
def activate(layer: Layer, values: np.ndarray, n_units: int) -> None:
    """The layer's activation, on some of its values."""
    if layer.activation.activate:
        _call_activate(layer.activation.activate, (values, np.intp(n_units), layer.activation.kept))


@inlined
def differentiate(layer: Layer, values: np.ndarray, n_units: int, deltas: np.ndarray, sums: np.ndarray) -> None:
    """Take `deltas` back through the activation that gave `values`, and add its rows to `sums`."""
    _call_differentiate(layer.activation.differentiate, (values, np.intp(n_units), layer.activation.kept, deltas, sums))


@inlined
def used_size(tile: Any, n_rows: int) -> int:
    """Of a tile as one run of numbers."""
    return (tile.units if tile.by_lanes else n_rows) * tile.stride


@inlined
def by_rows(scratch: np.ndarray, tile: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """A tile's values and deltas, each (rows, stride)."""
    return matrix(scratch, tile.values, n_rows, tile.stride), matrix(scratch, tile.deltas, n_rows, tile.stride)


@inlined
def by_lanes(scratch: np.ndarray, tile: Any) -> tuple[np.ndarray, np.ndarray]:
    """A tile's values and deltas, each (units, stride)."""
    return matrix(scratch, tile.values, tile.units, tile.stride), matrix(scratch, tile.deltas, tile.units, tile.stride)
