"""What every kind of layer answers. A layer is a frozen value, and its class holds all its forms."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from fastperc.network.layers.activations import ACTIVATIONS, Activation

Shape = tuple[int, ...]  # of one row's values
# What a layout is for: tiles of rows; the same with products in bfloat16; one row; deltas that reach the inputs of
# a tile, or of one row.
Purpose = Literal["tiles", "bfloat16", "one row", "jacobian", "row jacobian"]
KINDS: dict[str, type["Layer"]] = {}  # by their names in a file


class Tile(NamedTuple):
    """The values of a tile of rows in the scratch. `kernels/network/layers/table.py` shows the two ways to lie."""

    shape: Shape
    by_lanes: bool
    stride: int
    n_slots: int  # for rows
    dtype: np.dtype

    @property
    def units(self) -> int:
        return math.prod(self.shape)

    @property
    def size(self) -> int:
        return self.stride * (self.units if self.by_lanes else self.n_slots)


class Kernels(NamedTuple):
    """A layer's compiled forms, with the arguments that `kernels/network/layers/table.py` describes."""

    forward: Any = None
    backward: Any = None
    one_row: Any = None  # the forward pass for one row, whose values are a plain vector
    one_row_back: Any = None  # its way back, which need only find the deltas

    def for_one_row(self) -> "Kernels":
        """A layer whose forward pass serves one row too goes back as it does in tiles."""
        return Kernels(self.one_row, self.backward if self.one_row is self.forward else self.one_row_back)


class Exported(NamedTuple):
    """What a layer's `to_onnx` gets."""

    inputs: Any  # (rows, *shape), as a `Value` of `serving/onnx/graph.py`
    shape: Shape
    weights: np.ndarray
    biases: np.ndarray
    beside: Any  # the second input, if it has one
    state: Any = None  # in a stream: (rows, its `n_state`). It then gives its values and the next state.


def check_counts(layer: Any, *names: str) -> None:
    for name in names:
        if not (isinstance(value := getattr(layer, name), int | np.integer) and value > 0):
            raise ValueError(f"{name} must be a positive whole number in {layer}.")


def check_activation(layer: Any) -> None:
    if layer.activation not in ACTIVATIONS:
        raise ValueError(f"activation must be one of {list(ACTIVATIONS)} in {layer}.")


@dataclass(frozen=True)
class Layer:
    """The answers here are those of a layer that has no weights and keeps the shape.

    A subclass that is declared as `class Mine(Layer, kind="mine")` can be saved under that name.
    """

    kernels: ClassVar[Kernels] = Kernels()
    rounded_kernels: ClassVar[Kernels] = Kernels()  # for training in bfloat16
    reads_lanes: ClassVar[bool | None] = False  # None takes either kind of tile, and writes the same
    writes_lanes: ClassVar[bool] = False
    is_spatial: ClassVar[bool | None] = False  # whether it looks along steps or across an image; None does not care
    decays: ClassVar[bool] = True  # whether weight decay applies to its weights

    def __init_subclass__(cls, kind: str = "") -> None:
        if kind:
            KINDS[kind] = cls

    def lacks(self, form: str) -> TypeError:
        return TypeError(f"The layer {self} has no {form}.")

    def to_onnx(self, given: Exported) -> Any:
        """Its values, as (rows, *its output shape)."""
        raise self.lacks("ONNX form: it needs the method to_onnx")

    def parts(self) -> list["Layer"]:
        """The layers that it is made of, in order."""
        return [self]

    def before(self, following: "Layer") -> "Layer":
        """Itself, as it works under the next layer that cares about the shape."""
        return self

    def in_stream(self) -> list["Layer"]:
        """Layers that compute the same from the same weights, when they get one step after the other."""
        if self.is_spatial:
            raise ValueError(f"{self} cannot stream: it must give an output at each step, from that and earlier ones.")
        return [self]

    def preparation(self, shape: Shape) -> list["Layer"]:
        """Layers that must come just before it."""
        return []

    def variant(self, purpose: Purpose, below: Tile) -> "Layer":
        """Itself, or a layer that computes the same from the same weights and suits this place better."""
        return self

    def output_shape(self, shape: Shape) -> Shape:
        return shape

    def weight_shape(self, shape: Shape) -> Shape:
        return ()

    def bias_shape(self, shape: Shape) -> Shape:
        return self.weight_shape(shape)[-1:]

    def n_moving(self, shape: Shape) -> int:
        """The first so many of its values need their deltas."""
        return math.prod(self.output_shape(shape))

    def length_change(self) -> tuple[int, int]:
        """A series of n steps leaves it with `(n + added) // divisor`."""
        return 0, 1

    def n_leading(self) -> int:
        """The steps that it puts in front of a series."""
        return 0

    def n_state(self, shape: Shape) -> int:
        """The numbers that it carries from one piece of a series to the next."""
        return 0

    def weight_strides(self, below: Tile, own: Tile) -> Shape:
        """Of the weights among the flat parameters, with any padding that its kernels need."""
        shape = self.weight_shape(below.shape)
        return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))

    def work_size(self, below: Tile, own: Tile) -> int:
        """The scratch that it needs besides its values and deltas."""
        return 0

    def pairs_size(self, below: Tile, own: Tile) -> int:
        """The scratch that its `rounded_kernels` need, or 0 if they would gain nothing here."""
        return 0

    def settings(self, below: Tile, own: Tile) -> dict[str, Any]:
        """Further fields of its record in the table of layers."""
        return {}

    @property
    def nonlinearity(self) -> Activation:
        """What its kernels' `activate` and `differentiate` do."""
        return ACTIVATIONS[getattr(self, "activation", "identity")]

    def n_products(self, shape: Shape) -> int:
        """The multiply-adds of its forward pass for one row."""
        return math.prod(self.weight_shape(shape)) if self.weight_shape(shape) else 0

    def starting_bound(self, shape: Shape) -> float:
        """Glorot's bound for uniform weights, which keeps the variance of values from layer to layer."""
        *inputs, units = self.weight_shape(shape)
        return math.sqrt(6 / (math.prod(inputs) + units)) / self.nonlinearity.slope

    def draw(self, shape: Shape, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Starting weights and biases."""
        *inputs, units = self.weight_shape(shape)
        drawn = (rng.random((math.prod(inputs) + 1, units)) * 2 - 1) * self.starting_bound(shape)
        return drawn[:-1].reshape(*inputs, units), drawn[-1]
