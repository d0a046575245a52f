"""The kinds of layer. Each is a frozen value that reports its shapes and scratch, and names its kernels."""

import math
from dataclasses import dataclass
from types import ModuleType
from typing import Any, ClassVar, NamedTuple

import numpy as np

from fastperc.kernels.network.layers import dense, dropout, narrow, output, paired_dense, sparse, turn
from fastperc.kernels.network.layers.activations import ACTIVATIONS
from fastperc.kernels.simd.memory import padded

Shape = tuple[int, ...]  # of one row's values


class Tile(NamedTuple):
    """The values of a tile of rows, in the scratch. `kernels/network/layers/table.py` shows the two ways to lie."""

    shape: Shape
    by_lanes: bool
    stride: int
    size: int
    dtype: np.dtype

    @property
    def units(self) -> int:
        return math.prod(self.shape)


def check_counts(layer: Any, *names: str) -> None:
    for name in names:
        if not (isinstance(value := getattr(layer, name), int | np.integer) and value > 0):
            raise ValueError(f"{name} must be a positive whole number in {layer}.")


def check_activation(layer: Any) -> None:
    if layer.activation not in ACTIVATIONS:
        raise ValueError(f"activation must be one of {list(ACTIVATIONS)} in {layer}.")


@dataclass(frozen=True)
class Layer:
    """The answers here are those of a layer that has no weights and keeps the shape."""

    kernels: ClassVar[ModuleType]
    for_one_image: ClassVar[str | None] = None  # the kernel in `one_image` that stands in for one by lanes
    reads_lanes: ClassVar[bool | None] = False  # None takes either kind of tile, and writes the same
    writes_lanes: ClassVar[bool] = False
    is_spatial: ClassVar[bool] = False  # whether it looks along steps or across an image

    def before(self, following: "Layer") -> "Layer":
        """Itself, as it works under the next layer."""
        return self

    def preparation(self, shape: Shape) -> list["Layer"]:
        """Layers that must come just before it."""
        return []

    def output_shape(self, shape: Shape) -> Shape:
        return shape

    def weight_shape(self, shape: Shape) -> Shape:
        return ()

    def bias_shape(self, shape: Shape) -> Shape:
        return self.weight_shape(shape)[-1:]

    def length_change(self) -> tuple[int, int]:
        """A series of n steps leaves it with `(n + added) // divisor`."""
        return 0, 1

    def weight_strides(self, below: Tile, own: Tile) -> Shape:
        """Of the weights among the flat parameters, with the padding that its kernels need."""
        return ()

    def work_size(self, below: Tile, own: Tile) -> int:
        """The scratch that it needs besides its values and deltas."""
        return 0

    def one_image_work_size(self, below: Tile) -> int:
        """The scratch that `for_one_image` needs in place of that."""
        return 0

    def settings(self, below: Tile, own: Tile) -> dict[str, Any]:
        """Further fields of its record in the table of layers."""
        return {}

    def n_products(self, shape: Shape) -> int:
        """The multiply-adds of its forward pass for one row."""
        return math.prod(self.weight_shape(shape)) if self.weight_shape(shape) else 0

    def starting_bound(self, shape: Shape) -> float:
        """Glorot's bound for uniform weights, which keeps the variance of values from layer to layer."""
        *inputs, units = self.weight_shape(shape)
        return math.sqrt(6 / (math.prod(inputs) + units)) / slope_at_zero(self)

    def draw(self, shape: Shape, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Starting weights and biases."""
        *inputs, units = self.weight_shape(shape)
        drawn = (rng.random((math.prod(inputs) + 1, units)) * 2 - 1) * self.starting_bound(shape)
        return drawn[:-1].reshape(*inputs, units), drawn[-1]


@dataclass(frozen=True)
class Dense(Layer):
    """Units that each see all values of the layer below, whatever their shape."""

    units: int
    activation: str = "relu"
    kernels: ClassVar[ModuleType] = dense

    def __post_init__(self) -> None:
        check_counts(self, "units")
        check_activation(self)

    def output_shape(self, shape: Shape) -> Shape:
        return (self.units,)

    def weight_shape(self, shape: Shape) -> Shape:
        return math.prod(shape), self.units

    def weight_strides(self, below: Tile, own: Tile) -> Shape:
        return own.stride, 1

    def work_size(self, below: Tile, own: Tile) -> int:
        return own.units * below.stride

    def settings(self, below: Tile, own: Tile) -> dict[str, Any]:
        return {"activation": ACTIVATIONS[self.activation]}


@dataclass(frozen=True)
class Dropout(Layer):
    """In training, each value of the layer below is zeroed with the probability `rate`."""

    rate: float
    kernels: ClassVar[ModuleType] = dropout
    for_one_image: ClassVar[str] = "unchanged"
    reads_lanes: ClassVar[None] = None

    def __post_init__(self) -> None:
        if not 0 <= self.rate < 1:
            raise ValueError(f"rate must be at least 0 and under 1 in {self}.")

    def work_size(self, below: Tile, own: Tile) -> int:
        return own.size

    def settings(self, below: Tile, own: Tile) -> dict[str, Any]:
        return {"rate": self.rate}


# A layout adds the remaining kinds by itself.


@dataclass(frozen=True)
class Output(Dense):
    activation: str = "identity"
    kernels: ClassVar[ModuleType] = output
    writes_lanes: ClassVar[bool] = True

    def weight_strides(self, below: Tile, own: Tile) -> Shape:
        return 1, below.stride

    def work_size(self, below: Tile, own: Tile) -> int:
        return below.stride * own.stride * (own.units > output.FEW_UNITS)


@dataclass(frozen=True)
class NarrowDense(Output):
    """A hidden layer that is laid out as the output layer is, in the place of a `Dense` of few units."""

    kernels: ClassVar[ModuleType] = narrow

    @staticmethod
    def suits(layer: Dense, below: Tile) -> bool:
        """Whether the lanes that `layer` would leave idle cost more than turning the tiles."""
        n_lanes = padded(layer.units, below.dtype)
        n_spared = n_lanes - layer.units - 3  # for each input; turning it costs about three
        return layer.units < 32 and n_spared * below.units > 32 * n_lanes  # so none is a `PairedDense` too

    def work_size(self, below: Tile, own: Tile) -> int:
        return max(super().work_size(below, own), own.stride)


@dataclass(frozen=True)
class SparseDense(Dense):
    kernels: ClassVar[ModuleType] = sparse


@dataclass(frozen=True)
class PairedDense(Dense):
    """It takes the place of a `Dense` for training in bfloat16, and has the same parameters."""

    kernels: ClassVar[ModuleType] = paired_dense

    def work_size(self, below: Tile, own: Tile) -> int:
        return own.units * below.stride + max(below.units * own.stride, own.size) + below.size


@dataclass(frozen=True)
class ToRows(Layer):
    kernels: ClassVar[ModuleType] = turn
    for_one_image: ClassVar[str] = "unchanged"
    reads_lanes: ClassVar[bool] = True


@dataclass(frozen=True)
class ToLanes(Layer):
    kernels: ClassVar[ModuleType] = turn
    for_one_image: ClassVar[str] = "unchanged"
    writes_lanes: ClassVar[bool] = True


def slope_at_zero(layer: Layer) -> float:
    """How much of a small signal the layer's activation passes on."""
    return 0.25 if getattr(layer, "activation", None) == "logistic" else 1.0
