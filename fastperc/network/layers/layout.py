"""Where a network's layers lie in the flat, padded parameters and scratch that kernels use."""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from threading import local
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from fastperc.kernels.conclusions import N_SPARE
from fastperc.kernels.losses import LOSSES
from fastperc.kernels.network.layers import one_image
from fastperc.kernels.network.layers.table import (
    GRID,
    LAYER,
    LENGTH_UNIT,
    NOWHERE,
    Network,
    backward_address,
    forward_address,
)
from fastperc.kernels.panel import TILE_ROWS
from fastperc.kernels.simd.memory import aligned_zeros, padded, row_stride
from fastperc.network.layers.base import (
    Dense,
    Layer,
    NarrowDense,
    Output,
    Shape,
    SparseDense,
    Tile,
    ToLanes,
    ToRows,
    slope_at_zero,
)
from fastperc.network.layers.spatial import Padding, Spatial, Trim

Arrays = tuple[list[np.ndarray], list[np.ndarray]]  # the weights and the biases of each layer that has any
SERIES_ROWS = 32  # in a tile of a recurrent network; images and convolved series take a cache line of lanes
CLIPPED = 20.0  # a rescaled pixel or step beyond this is wild
SPARSE_ENTRIES = 20  # what a sparse row is taken to hold, for sharing out work
MOST_NUMBERS = 1 << 28  # in the parameters, and in the scratch


class Placed(NamedTuple):
    """A layer, between the tile that it reads and its own."""

    layer: Layer
    below: Tile
    own: Tile

    @property
    def weight_shape(self) -> Shape:
        return self.layer.weight_shape(self.below.shape)

    @property
    def bias_shape(self) -> Shape:
        return self.layer.bias_shape(self.below.shape)

    @property
    def weight_strides(self) -> Shape:
        return self.layer.weight_strides(self.below, self.own)

    @property
    def weight_size(self) -> int:
        return max(map(math.prod, zip(self.weight_shape, self.weight_strides, strict=True)), default=0)


def _in_context(layers: Sequence[Layer]) -> list[Layer]:
    """Each layer as it works under the next that is more than a filter of single values."""
    following, adapted = layers[-1], []
    for layer in reversed(layers):
        adapted.append(layer.before(following))
        following = following if layer.reads_lanes is None else layer
    return adapted[::-1]


def check_series_length(layers: Sequence[Layer], n_steps: int, n_channels: int) -> None:
    """Raise unless every layer has something to work on in so short a series."""
    shape: Shape = n_steps, n_channels
    for layer in _in_context([*layers, Output(1)]):
        for each in *layer.preparation(shape), layer:
            shape = each.output_shape(shape)


class Layout:
    """Hidden `layers` on rows of `input_shape`, and an output layer.

    If `sparse`, the rows come as CSR. If `ragged`, they are series padded to that shape, followed by their length.
    """

    def __init__(
        self,
        layers: Sequence[Layer],
        input_shape: Shape,
        n_outputs: int,
        dtype: DTypeLike,
        sparse: bool = False,
        ragged: bool = False,
    ) -> None:
        self.layers, self.input_shape, self.n_outputs = tuple(layers), tuple(input_shape), n_outputs
        self.dtype, self.sparse, self.ragged = np.dtype(dtype), sparse, ragged
        self.is_spatial, self.tile_rows = any(layer.is_spatial for layer in layers), TILE_ROWS
        if self.is_spatial:
            self.tile_rows = padded(1, dtype) if any(isinstance(layer, Spatial) for layer in layers) else SERIES_ROWS
        self.placed = self._chain(_in_context([*layers, Output(n_outputs)]))
        self.weighted = [placed for placed in self.placed if placed.weight_shape]
        self._table, self._scratches = np.zeros(len(self.placed), LAYER), local()
        self._place_parameters()
        self._place_scratch()
        # A pass is three products with the weights, and twenty multiply-adds take as long as reading an entry of X.
        work = [3 * (layer.n_products(below.shape) + 8 * own.units) / 20 for layer, below, own in self.placed]
        self.row_entries = SPARSE_ENTRIES if sparse else self.placed[0].below.units
        if sparse:
            work[0] = self.row_entries * self.placed[0].own.units / 4
        self.effort = 1 + sum(work) / self.row_entries

    def __reduce__(self) -> tuple[Any, tuple]:
        return layout_for, (self.layers, self.input_shape, self.n_outputs, self.dtype, self.sparse, self.ragged)

    def _tile(self, shape: Shape, by_lanes: bool, extra: int = 0) -> Tile:
        units = math.prod(shape) + extra
        stride = self.tile_rows if by_lanes else row_stride(units, self.dtype)
        return Tile(shape, by_lanes, stride, stride * (units if by_lanes else self.tile_rows), self.dtype)

    def _chain(self, layers: list[Layer]) -> list[Placed]:
        """With the layers that turn tiles, pad them and trim them between those that were asked for."""
        below, placed = self._tile(self.input_shape, False, self.ragged), []
        if self.sparse:
            if not isinstance(first := layers[0], Dense):
                raise ValueError(f"Sparse rows need a first layer that is Dense, not {first}.")
            layers[:1] = [SparseDense(first.units, first.activation), *[ToLanes()] * first.writes_lanes]
            below = below._replace(stride=0, size=0)
        for layer in layers:
            varies = self.ragged and len(below.shape) > 1
            if varies and isinstance(layer, Dense):
                raise ValueError(
                    f"{layer} needs a fixed shape, but gets series of different lengths, (None, {below.shape[-1]}). "
                    "Put a recurrent layer or GlobalAveragePool before it."
                )
            if not self.is_spatial and type(layer) is Dense and NarrowDense.suits(layer, below):
                layer = NarrowDense(layer.units, layer.activation)
            turns = [ToRows() if below.by_lanes else ToLanes()] * (layer.reads_lanes not in (None, below.by_lanes))
            for each in (
                *turns,
                *[Trim()] * (varies and isinstance(layer, Spatial)),
                *layer.preparation(below.shape),
                layer,
            ):
                own = (
                    below if each.reads_lanes is None else self._tile(each.output_shape(below.shape), each.writes_lanes)
                )
                placed.append(Placed(each, below, own))
                below = own
        return placed

    def described(self) -> list[tuple[str, tuple, int]]:
        """The name, shape and count of parameters of the input, each layer that was asked for, and the output."""

        def shape_of(tile: Tile) -> tuple:
            return (None, *tile.shape[1:]) if self.ragged and len(tile.shape) > 1 else tile.shape

        asked = [placed for placed in self.placed if not isinstance(placed.layer, ToLanes | ToRows | Trim | Padding)]
        return [("input", shape_of(self.placed[0].below), 0)] + [
            (
                name,
                shape_of(placed.own),
                sum(math.prod(shape) for shape in (placed.weight_shape, placed.bias_shape) if shape),
            )
            for name, placed in zip([*map(str, self.layers), "output"], asked, strict=True)
        ]

    def _place(self, column: np.ndarray, start: int, sizes: list[int]) -> int:
        """Lay pieces of these sizes end to end, and write where each starts."""
        if start + sum(sizes) > MOST_NUMBERS:
            raise ValueError(f"The layers {list(self.layers)} are too large: the limit is {MOST_NUMBERS:,} numbers.")
        edges = np.cumsum([start, *(padded(size, self.dtype) for size in sizes)])
        column[:] = edges[:-1]
        return int(edges[-1])

    def _place_parameters(self) -> None:
        """All weights come before all biases, since only they decay."""
        table, shapes = self._table, [placed.bias_shape or (0,) for placed in self.placed]
        bias_strides = [(padded(shape[-1], self.dtype), 1)[-len(shape) :] for shape in shapes]
        self.n_weights = self._place(table["weights"], 0, [placed.weight_size for placed in self.placed])
        sizes = [shape[0] * strides[0] for shape, strides in zip(shapes, bias_strides, strict=True)]
        self.n_parameters = self._place(table["biases"], self.n_weights, sizes)
        self._weights, self._biases = [], []  # each array's start, shape and strides
        for placed, record, strides in zip(
            self.placed, table[["weights", "biases"]].tolist(), bias_strides, strict=True
        ):
            if placed.weight_shape:
                self._weights.append((record[0], placed.weight_shape, placed.weight_strides))
                self._biases.append((record[1], placed.bias_shape, strides))

    def _place_scratch(self) -> None:
        table, own, inputs = self._table, self._table["own"], self.placed[0].below
        sizes = [placed.own.size for placed in self.placed]
        own[["units", "stride", "by_lanes"]] = [(tile.units, tile.stride, tile.by_lanes) for *_, tile in self.placed]
        end = self._place(own["deltas"], self._place(own["values"], inputs.size, sizes), sizes)
        own["deltas"][-1] = own["values"][-1]  # the loss leaves its derivative in place of the outputs
        table["below"][0] = inputs.units + self.ragged, inputs.stride, False, NOWHERE if self.sparse else 0, NOWHERE
        table["below"][1:] = own[:-1]
        first_weighted = self.placed.index(self.weighted[0])
        table["below"]["deltas"][: first_weighted + 1] = NOWHERE  # nothing down there learns
        end = self._place(table["work"], end, [layer.work_size(below, own) for layer, below, own in self.placed])
        self.n_scratch = end + (self.n_outputs + 1) * self.tile_rows  # the targets and weights of the rows
        added, divisor = 0, 1
        for record, placed in zip(table, self.placed, strict=True):
            record["lengths"] = inputs.units if self.ragged else NOWHERE, inputs.stride, added, divisor
            more, factor = placed.layer.length_change()
            added, divisor = added + more * divisor, divisor * factor

    @cached_property
    def table(self) -> np.ndarray:
        """The record of each layer. Asking for it compiles their kernels."""
        table = self._table.copy()
        for record, (layer, below, own) in zip(table, self.placed, strict=True):
            record["forward"] = forward_address(layer.kernels.forward, self.dtype)
            record["backward"] = backward_address(layer.kernels.backward, self.dtype)
            for field, value in layer.settings(below, own).items():
                (record["grid"] if field in (GRID.names or ()) else record)[field] = value
        table.setflags(write=False)
        return table

    @cached_property
    def for_one_image(self) -> tuple[np.ndarray, int]:
        """The table and the size of scratch for a single image or series, which would fill only one lane."""
        table, work_size = self.table.copy(), 0
        for record, (layer, below, own) in zip(table, self.placed, strict=True):
            if layer.for_one_image:
                record["forward"] = forward_address(getattr(one_image, layer.for_one_image), self.dtype)
                record["work"], work_size = self.n_scratch, max(work_size, layer.one_image_work_size(below))
            assert layer.for_one_image or not (below.by_lanes or own.by_lanes) or isinstance(layer, Output)
        table.setflags(write=False)
        return table, self.n_scratch + work_size

    def network(self, loss: str, setting: Any = None, centre: Any = 0, scale: Any = 1) -> Network:
        """For the kernels, in this process. Dense rows are read as `(x - centre) * scale`, by column or channel.

        `setting`, for all outputs or for each, is the quantile (0.5), or for "poisson" the unit of the logarithms (1).
        """
        settings = np.full(self.n_outputs, (1 if loss == "poisson" else 0.5) if setting is None else setting, float)
        n_inputs = 0 if self.sparse else self.placed[0].below.units
        scaling = aligned_zeros((2, padded(n_inputs + self.ragged, self.dtype)), self.dtype)
        if n_inputs:
            for padded_values, values in zip(scaling, (centre, scale), strict=True):
                padded_values[:n_inputs].reshape(self.input_shape)[...] = values
        scaling[1, n_inputs : n_inputs + self.ragged] = 1 / LENGTH_UNIT
        limit, sizes = CLIPPED if self.is_spatial else np.inf, (self.n_parameters, self.n_scratch)
        return Network(self.table, scaling[0], scaling[1], limit, LOSSES[loss], settings, *sizes)

    def zeros(self, dtype: DTypeLike | None = None) -> np.ndarray:
        """An array laid out like the parameters."""
        return aligned_zeros((self.n_parameters,), dtype or self.dtype)

    def views(self, flat: np.ndarray) -> Arrays:
        """The weights and biases within an array that is laid out like the parameters."""
        size = flat.itemsize
        weights, biases = (
            [
                np.ndarray(shape, flat.dtype, flat, start * size, [stride * size for stride in strides])
                for start, shape, strides in part
            ]
            for part in (self._weights, self._biases)
        )
        return weights, biases

    def pack(self, arrays: Arrays, dtype: DTypeLike | None = None) -> np.ndarray:
        flat = self.zeros(dtype)
        for views, given in zip(self.views(flat), arrays, strict=True):
            for view, array in zip(views, given, strict=True):
                view[...] = array
        return flat

    def random_parameters(self, seed: int) -> np.ndarray:
        rng, flat = np.random.default_rng(seed), self.zeros()
        level = 0.0  # about which the values below lie
        for (layer, below, _), weights, biases in zip(self.weighted, *self.views(flat), strict=True):
            weights[...], biases[...] = layer.draw(below.shape, rng)
            if level and biases.ndim == 1:
                biases -= level * weights.reshape(-1, biases.size).sum(axis=0)
            level = 0.5 * (slope_at_zero(layer) < 1)
        return flat

    def scratch(self) -> np.ndarray:
        return aligned_zeros((self.n_scratch,), self.dtype)

    def thread_scratch(self) -> np.ndarray:
        """One that this thread keeps, since making it would take longer than predicting a row."""
        if not hasattr(self._scratches, "array"):
            self._scratches.array = self.scratch()
        return self._scratches.array

    def answer_scratch(self, is_one_image: bool) -> tuple[np.ndarray, np.ndarray]:
        """The same, with the spare room for conclusions."""
        kept: dict[Any, Any] = self._scratches.__dict__
        if is_one_image not in kept:
            scratch = aligned_zeros((self.for_one_image[1],), self.dtype) if is_one_image else self.thread_scratch()
            kept[is_one_image] = scratch, np.empty(N_SPARE)
        return kept[is_one_image]


@lru_cache(maxsize=32)
def layout_for(
    layers: tuple[Layer, ...], input_shape: Shape, n_outputs: int, dtype: np.dtype, sparse: bool, ragged: bool = False
) -> Layout:
    return Layout(layers, input_shape, n_outputs, dtype, sparse, ragged)
