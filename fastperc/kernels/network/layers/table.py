"""A network as kernels see it: a table with a record for each layer, over flat parameters and flat scratch.

Layers work on one tile of rows at a time, which stays in cache. A kind of layer is a module of two kernels:

- `forward(layer, parameters, scratch, n_rows, key)` turns the layer's inputs into its values. `key` seeds any
  randomness, and is 0 outside training.
- `backward(layer, parameters, scratch, n_rows, gradient, first)` takes the deltas of its values, adds to `gradient`
  and writes the deltas of its inputs, if those have a place. `first` marks the first tile for these parameters.

A record holds their addresses. So a new architecture compiles nothing, and nor does a kind that is not used.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types

from fastperc.kernels.jit import inlined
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
    *("slots", "cell_size", "cell_stride", "input_stride"),  # of a recurrent layer's scratch
)
# Where series differ in length, the rows of the first tile end with theirs. A layer sees (that + added) // divisor.
LENGTHS = _integers("start", "stride", "added", "divisor")
LENGTH_UNIT = 2**20  # which rescales them, so that they are never clipped
LAYER = np.dtype(
    [
        ("forward", np.intp),
        ("backward", np.intp),
        ("below", TILE),
        ("own", TILE),
        ("weights", np.intp),  # in the parameters
        ("biases", np.intp),
        ("work", np.intp),  # in the scratch: what else the layer needs
        ("activation", np.intp),
        ("rate", np.float64),
        ("grid", GRID),
        ("lengths", LENGTHS),
    ],
    align=True,
)
Layer = Any  # one record of LAYER


class Network(NamedTuple):
    """Everything about a network but its parameters. It reads rows as `(x - centre) * scale`, both padded."""

    layers: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    limit: float  # beyond which rescaled values are clipped
    loss: int
    settings: np.ndarray  # of the loss, for each output
    n_parameters: int
    n_scratch: int


def _forward_types(real: Any) -> tuple:
    return numba.from_dtype(LAYER), real[::1], real[::1], types.intp, types.int64


def _backward_types(real: Any) -> tuple:
    return numba.from_dtype(LAYER), real[::1], real[::1], types.intp, real[::1], types.boolean


# Each takes an address, and a tuple of the arguments.
call_forward = caller(lambda arguments: _forward_types(arguments[1].dtype))
call_backward = caller(lambda arguments: _backward_types(arguments[1].dtype))


def forward_address(forward: Any, dtype: np.dtype) -> int:
    """Of a kernel, which is compiled if need be. It holds in this process only."""
    return address_of(forward, _forward_types(numba.from_dtype(dtype)))


def backward_address(backward: Any, dtype: np.dtype) -> int:
    return address_of(backward, _backward_types(numba.from_dtype(dtype)))


@inlined
def by_rows(scratch: np.ndarray, tile: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """A tile's values and deltas, each (rows, stride)."""
    return matrix(scratch, tile.values, n_rows, tile.stride), matrix(scratch, tile.deltas, n_rows, tile.stride)


@inlined
def by_lanes(scratch: np.ndarray, tile: Any) -> tuple[np.ndarray, np.ndarray]:
    """A tile's values and deltas, each (units, stride)."""
    return matrix(scratch, tile.values, tile.units, tile.stride), matrix(scratch, tile.deltas, tile.units, tile.stride)


@inlined
def length_of(layer: Layer, scratch: np.ndarray, slot: int) -> int:
    """The steps of a row, as they reach the layer."""
    lengths = layer.lengths
    if lengths.start == NOWHERE:
        return layer.grid.width
    length = (int(scratch[lengths.start + slot * lengths.stride] * LENGTH_UNIT) + lengths.added) // lengths.divisor
    return min(max(length, 1), layer.grid.width)
