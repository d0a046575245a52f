"""Where a network's layers lie in the flat, padded parameters and scratch that kernels use."""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from threading import local
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from fastperc.kernels.layers.table import LAYER, NOWHERE, Network, addresses
from fastperc.kernels.losses import LOSSES
from fastperc.kernels.simd.memory import aligned_zeros, padded, row_stride
from fastperc.network.layers import Dense, Layer, Output, Shape, SparseDense, Tile, ToLanes, draw_weights, slope_at_zero

Arrays = tuple[list[np.ndarray], list[np.ndarray]]  # the weights and the biases of each layer that has any
TILE_ROWS = 64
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
    def weight_strides(self) -> Shape:
        return self.layer.weight_strides(self.below, self.own)

    @property
    def weight_size(self) -> int:
        return max(map(math.prod, zip(self.weight_shape, self.weight_strides, strict=True)), default=0)


class Layout:
    """Hidden `layers` on rows of `input_shape`, and an output layer. If `sparse`, the rows come as CSR."""

    def __init__(
        self, layers: Sequence[Layer], input_shape: Shape, n_outputs: int, dtype: DTypeLike, sparse: bool = False
    ) -> None:
        self.layers, self.input_shape, self.n_outputs = tuple(layers), tuple(input_shape), n_outputs
        self.dtype, self.sparse = np.dtype(dtype), sparse
        self.placed = self._chain([*layers, Output(n_outputs)])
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
        return layout_for, (self.layers, self.input_shape, self.n_outputs, self.dtype, self.sparse)

    def _tile(self, shape: Shape, by_lanes: bool) -> Tile:
        units = math.prod(shape)
        stride = TILE_ROWS if by_lanes else row_stride(units, self.dtype)
        return Tile(shape, by_lanes, stride, stride * (units if by_lanes else TILE_ROWS))

    def _chain(self, layers: list[Layer]) -> list[Placed]:
        below, placed = self._tile(self.input_shape, False), []
        if self.sparse:
            if not isinstance(first := layers[0], Dense):
                raise ValueError(f"Sparse rows need a first layer that is Dense, not {first}.")
            layers[:1] = [SparseDense(first.units, first.activation), *[ToLanes()] * first.writes_lanes]
            below = below._replace(stride=0, size=0)
        for layer in layers:
            placed.append(Placed(layer, below, self._tile(layer.output_shape(below.shape), layer.writes_lanes)))
            below = placed[-1].own
        return placed

    def _place(self, column: np.ndarray, start: int, sizes: list[int]) -> int:
        """Lay pieces of these sizes end to end, and write where each starts."""
        if start + sum(sizes) > MOST_NUMBERS:
            raise ValueError(f"The layers {list(self.layers)} are too large: the limit is {MOST_NUMBERS:,} numbers.")
        edges = np.cumsum([start, *(padded(size, self.dtype) for size in sizes)])
        column[:] = edges[:-1]
        return int(edges[-1])

    def _place_parameters(self) -> None:
        """All weights come before all biases, since only they decay."""
        table, n_biases = self._table, [sum(placed.weight_shape[-1:]) for placed in self.placed]
        self.n_weights = self._place(table["weights"], 0, [placed.weight_size for placed in self.placed])
        self.n_parameters = self._place(table["biases"], self.n_weights, n_biases)
        self._weights, self._biases = [], []
        for placed, (start, first_bias) in zip(self.placed, table[["weights", "biases"]].tolist(), strict=True):
            if placed.weight_shape:
                self._weights.append((start, placed.weight_shape, placed.weight_strides))
                self._biases.append(slice(first_bias, first_bias + placed.weight_shape[-1]))

    def _place_scratch(self) -> None:
        table, own, inputs = self._table, self._table["own"], self.placed[0].below
        sizes = [placed.own.size for placed in self.placed]
        own["units"], own["stride"] = zip(
            *((placed.own.units, placed.own.stride) for placed in self.placed), strict=True
        )
        end = self._place(own["deltas"], self._place(own["values"], inputs.size, sizes), sizes)
        own["deltas"][-1] = own["values"][-1]  # the loss leaves its derivative in place of the outputs
        table["below"][0] = inputs.units, inputs.stride, NOWHERE if self.sparse else 0, NOWHERE
        table["below"][1:] = own[:-1]
        first_weighted = self.placed.index(self.weighted[0])
        table["below"]["deltas"][: first_weighted + 1] = NOWHERE  # nothing down there learns
        end = self._place(table["work"], end, [layer.work_size(below, own) for layer, below, own in self.placed])
        self.n_scratch = end + (self.n_outputs + 1) * TILE_ROWS  # the targets and weights of the rows

    @cached_property
    def table(self) -> np.ndarray:
        """The record of each layer. Asking for it compiles their kernels."""
        table = self._table.copy()
        for record, (layer, below, _) in zip(table, self.placed, strict=True):
            record["forward"], record["backward"] = addresses(layer.kernels, self.dtype)
            for field, value in layer.settings(below.shape).items():
                record[field] = value
        table.setflags(write=False)
        return table

    def network(self, loss: str, quantile: float = 0.5, centre: Any = 0, scale: Any = 1) -> Network:
        """For the kernels, in this process. Dense rows are read as `(x - centre) * scale`."""
        n_inputs = 0 if self.sparse else self.placed[0].below.units
        scaling = aligned_zeros((2, padded(n_inputs, self.dtype)), self.dtype)
        if n_inputs:
            scaling[0, :n_inputs], scaling[1, :n_inputs] = centre, scale
        return Network(
            self.table, scaling[0], scaling[1], LOSSES[loss], float(quantile), self.n_parameters, self.n_scratch
        )

    def zeros(self, dtype: DTypeLike | None = None) -> np.ndarray:
        """An array laid out like the parameters."""
        return aligned_zeros((self.n_parameters,), dtype or self.dtype)

    def views(self, flat: np.ndarray) -> Arrays:
        """The weights and biases within an array that is laid out like the parameters."""
        size = flat.itemsize
        weights = [
            np.ndarray(shape, flat.dtype, flat, start * size, [stride * size for stride in strides])
            for start, shape, strides in self._weights
        ]
        return weights, [flat[span] for span in self._biases]

    def pack(self, arrays: Arrays, dtype: DTypeLike | None = None) -> np.ndarray:
        flat = self.zeros(dtype)
        for views, given in zip(self.views(flat), arrays, strict=True):
            for view, array in zip(views, given, strict=True):
                view[...] = array
        return flat

    def random_parameters(self, seed: int) -> np.ndarray:
        rng, weights, biases = np.random.default_rng(seed), [], []
        level = 0.0  # about which the values below lie
        for layer, below, _ in self.weighted:
            matrix, bias = draw_weights(layer, below.shape, rng)
            weights.append(matrix)
            biases.append(bias - level * matrix.sum(axis=0) if level else bias)
            level = 0.5 * (slope_at_zero(layer) < 1)
        return self.pack((weights, biases))

    def scratch(self) -> np.ndarray:
        return aligned_zeros((self.n_scratch,), self.dtype)

    def thread_scratch(self) -> np.ndarray:
        """One that this thread keeps, since making it would take longer than predicting a row."""
        if not hasattr(self._scratches, "array"):
            self._scratches.array = self.scratch()
        return self._scratches.array


@lru_cache(maxsize=32)
def layout_for(layers: tuple[Layer, ...], input_shape: Shape, n_outputs: int, dtype: np.dtype, sparse: bool) -> Layout:
    return Layout(layers, input_shape, n_outputs, dtype, sparse)
