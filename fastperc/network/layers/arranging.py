"""From the layers that a user lists to those that kernels run, each between the tiles that it reads and its own."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fastperc.kernels.network.layers.pieces import STATES
from fastperc.kernels.panel import TILE_ROWS
from fastperc.kernels.simd.memory import padded, row_stride
from fastperc.network.layers.base import Layer, Purpose, Shape, Tile
from fastperc.network.layers.dense import Dense, Output, SparseDense
from fastperc.network.layers.plain import Fork, Sum, ToLanes, ToRows, Unchanged
from fastperc.network.layers.spatial import DenseAtEachStep, Padding, Spatial, Trim

SERIES_ROWS = 32  # in a tile of a recurrent network; images and convolved series take a cache line of lanes


class Reach(NamedTuple):
    """What the layers up to some point do along the steps of a series."""

    added: int = 0  # n steps become (n + added) // divisor
    divisor: int = 1
    front: int = 0  # the zeros in front of the series that a step can see, counted in steps of the input
    margin: int = 0  # how much further than one step of the input it sees
    shortest: int = 1  # of the series that leave each layer something
    n_notes: int = STATES  # of a piece, with the layers' states

    def after(self, layer: Layer, shape: Shape) -> "Reach":
        (more, factor), divisor = layer.length_change(), self.divisor
        added, front = self.added + more * divisor, self.front + layer.n_leading() * divisor
        margin = self.margin + max(factor - more - 1, 0) * divisor
        shortest = max(self.shortest, divisor * factor - added)
        return Reach(added, divisor * factor, front, margin, shortest, self.n_notes + layer.n_state(shape))

    @property
    def lead(self) -> int:
        """The steps at this point that see zeros in front."""
        return -(-self.front // self.divisor)

    def hop(self, width: int) -> int:
        """From one piece of so many steps to the next."""
        return (width - self.margin) // self.divisor * self.divisor

    def width_for(self, hop: int) -> int:
        """Of pieces that hop at least so far, and that are mostly new steps."""
        return self.margin + max(hop + self.divisor - 1, 3 * self.margin, 2 * self.divisor)


class Placed(NamedTuple):
    layer: Layer
    below: Tile
    own: Tile
    origin: int  # the position of the listed layer that it serves
    reach: Reach  # of the layers below it
    beside: int | None = None  # for either end of a branch, the position of the other among the placed layers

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

    @property
    def n_parameters(self) -> int:
        return sum(math.prod(shape) for shape in (self.weight_shape, self.bias_shape) if shape)


def all_parts(layers: Sequence[Layer]) -> list[Layer]:
    return [part for layer in layers for part in layer.parts()]


def is_spatial(layers: Sequence[Layer]) -> bool:
    return any(part.is_spatial for part in all_parts(layers))


def _in_context(layers: Sequence[Layer], per_step: bool = False) -> list[tuple[int, Layer]]:
    """Each part as it works under the next that cares about the shape, with its origin. A branch keeps its steps."""
    following, adapted = layers[-1], []
    for origin, part in reversed([(origin, part) for origin, layer in enumerate(layers) for part in layer.parts()]):
        part = DenseAtEachStep(part.units, 1, part.activation) if per_step and isinstance(part, Dense) else part
        adapted.append((origin, part.before(following)))
        following = Trim() if isinstance(part, Sum) else following if part.is_spatial is None else part
    return adapted[::-1]


def check_series_length(layers: Sequence[Layer], n_steps: int, n_channels: int) -> None:
    """Raise unless every layer has something to work on in so short a series."""
    shape: Shape = n_steps, n_channels
    for _, layer in _in_context([*layers, Output(1)]):
        for each in *layer.preparation(shape), layer:
            shape = each.output_shape(shape)


class Arrangement:
    """`placed` has the parts of `layers`, with the layers that turn tiles, pad them and trim them between those."""

    def __init__(
        self,
        layers: Sequence[Layer],
        shape: Shape,
        dtype: np.dtype,
        sparse: bool,
        ragged: bool,
        purpose: Purpose,
        per_step: bool,
    ) -> None:
        self.layers, self.dtype, self.ragged, self.purpose = layers, dtype, ragged, purpose
        parts = _in_context(layers, per_step)
        self.n_slots = 1 if purpose == "one row" else SERIES_ROWS if is_spatial(layers) else TILE_ROWS
        if self.n_slots > 1 and any(isinstance(part, Spatial) for _, part in parts):
            self.n_slots = padded(1, dtype)
        self.placed: list[Placed] = []
        self._top, self._forks, self.reach = self._tile(shape, False), list[int](), Reach()
        if sparse:
            if not isinstance(first := parts[0][1], Dense):
                raise ValueError(f"Sparse rows need a first layer that is Dense, not {layers[0]}.")
            parts[:1] = [(0, SparseDense(first.units, first.activation)), *[(0, ToLanes())] * first.writes_lanes]
            self._top = self._top if self.n_slots == 1 else self._top._replace(stride=0)
        for origin, layer in parts:
            try:
                self._add(origin, layer)
            except ValueError as error:
                if not (isinstance(layer, Spatial) and len(shape) > 1 and shape[-1] > shape[0]):
                    raise
                hint = "Channels come last: if yours come first, transpose X with np.moveaxis(X, 1, -1)."
                raise ValueError(f"{error} {hint}") from None
            if per_step and (self.reach[:2] != (0, 1) or len(self._top.shape) != 2):
                raise ValueError(
                    f"per_step=True needs layers that keep every step, which {layer} does not. "
                    'A convolution does with padding="causal" or "same", and a stride of 1.'
                )

    def _tile(self, shape: Shape, by_lanes: bool) -> Tile:
        units = math.prod(shape)
        if self.n_slots == 1:  # with a vector to spare for series and images
            return Tile(shape, False, padded(units, self.dtype) + padded(len(shape) > 1, self.dtype), 1, self.dtype)
        stride = self.n_slots if by_lanes else row_stride(units, self.dtype)
        return Tile(shape, by_lanes, stride, self.n_slots, self.dtype)

    def _add(self, origin: int, layer: Layer) -> None:
        shape, fork = self._top.shape, self._forks.pop() if isinstance(layer, Sum) else None
        varies = self.ragged and len(shape) > 1
        if varies and isinstance(layer, Dense):
            raise ValueError(
                f"{layer} needs a fixed shape, but gets series of different lengths, (None, {shape[-1]}). "
                "Put a recurrent layer or GlobalAveragePool before it."
            )
        if fork is not None and shape != self.placed[fork].own.shape:
            raise ValueError(f"{self.layers[origin]} gets the shape {self.placed[fork].own.shape}, but adds {shape}.")
        layer = layer.variant(self.purpose, self._top)
        by_lanes = layer.reads_lanes if fork is None else self.placed[fork].own.by_lanes
        turns = [ToLanes() if by_lanes else ToRows()] * (by_lanes not in (None, self._top.by_lanes))
        first = layer.preparation(shape)
        looks_past_the_end = varies and any(isinstance(each, Padding) and each.back for each in first)
        for each in *turns, *[Trim()] * looks_past_the_end, *first, layer:
            if not (self.n_slots == 1 and isinstance(each, Unchanged)):
                below = self._top
                if each.reads_lanes is not None:
                    self._top = self._tile(each.output_shape(below.shape), each.writes_lanes)
                self.placed.append(Placed(each, below, self._top, origin, self.reach))
                self.reach = self.reach.after(each, below.shape)
        if isinstance(layer, Fork):
            self._forks.append(len(self.placed) - 1)
        elif fork is not None:
            self.placed[fork] = self.placed[fork]._replace(beside=len(self.placed) - 1)
            self.placed[-1] = self.placed[-1]._replace(beside=fork)


@lru_cache(32)
def reach_of(layers: tuple[Layer, ...], n_channels: int, per_step: bool) -> Reach:
    """Of hidden layers on series of any length."""
    shape = 1 << 40, n_channels
    return Arrangement([*layers, Output(1)], shape, np.dtype(float), False, True, "one row", per_step).reach
