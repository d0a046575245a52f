"""Layers that keep the shape of their input."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fastperc.kernels.network.layers import branches, dropout, layer_norm, turn
from fastperc.network.layers.base import Exported, Kernels, Layer, Shape, Tile


@dataclass(frozen=True)
class Unchanged(Layer):
    """A layer that changes no prediction, so that a layout for one row leaves it out."""

    def to_onnx(self, given: Exported) -> Any:
        return given.inputs


@dataclass(frozen=True)
class Dropout(Unchanged, kind="dropout"):
    """In training, each value of the layer below is zeroed with the probability `rate`."""

    rate: float
    kernels: ClassVar[Kernels] = Kernels(dropout.forward, dropout.backward)
    reads_lanes: ClassVar[None] = None
    is_spatial: ClassVar[None] = None

    def __post_init__(self) -> None:
        if not 0 <= self.rate < 1:
            raise ValueError(f"rate must be at least 0 and under 1 in {self}.")

    def work_size(self, below: Tile, own: Tile) -> int:
        return own.size

    def settings(self, below: Tile, own: Tile) -> dict[str, Any]:
        return {"setting": self.rate}


@dataclass(frozen=True)
class LayerNorm(Layer, kind="layer_norm"):
    """Standardises the last axis of each row's values, and then gives each place on it a learned factor and offset."""

    kernels: ClassVar[Kernels] = Kernels(layer_norm.forward, layer_norm.backward, layer_norm.forward)
    is_spatial: ClassVar[None] = None
    decays: ClassVar[bool] = False

    def to_onnx(self, given: Exported) -> Any:
        means = np.full((given.shape[-1], 1), 1 / given.shape[-1])  # as a product, which every opset spells alike
        centred = given.inputs - given.inputs @ means
        variance = (centred * centred) @ means
        return centred / (variance + layer_norm.EPSILON).apply("Sqrt") * given.weights + given.biases

    def weight_shape(self, shape: Shape) -> Shape:
        return shape[-1:]

    def work_size(self, below: Tile, own: Tile) -> int:
        return 2 * own.n_slots * math.prod(own.shape[:-1])

    def settings(self, below: Tile, own: Tile) -> dict[str, Any]:
        return {"width": math.prod(own.shape[:-1]), "channels": own.shape[-1]}

    def draw(self, shape: Shape, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        return np.ones(shape[-1]), np.zeros(shape[-1])


@dataclass(frozen=True)
class Residual(Layer, kind="residual"):
    """Adds its input to what its `layers` make of it, which must have the same shape."""

    layers: Any

    def __post_init__(self) -> None:
        if not (isinstance(self.layers, list | tuple) and self.layers):
            raise TypeError(f"Residual takes a list of one or more layers, not {self.layers!r}.")
        object.__setattr__(self, "layers", check_layers(self.layers))

    def parts(self) -> list[Layer]:
        return [Fork(), *(part for layer in self.layers for part in layer.parts()), Sum()]

    def in_stream(self) -> list[Layer]:
        return [Residual([each for layer in self.layers for each in layer.in_stream()])]


def check_layers(layers: Any) -> tuple[Layer, ...]:
    if strays := [layer for layer in layers if not isinstance(layer, Layer)]:
        raise TypeError(f"layers must come from fastperc.layers, which {strays[0]!r} does not.")
    return tuple(layers)


# A layout adds the remaining kinds by itself.


@dataclass(frozen=True)
class Fork(Layer):
    """The start of a branch. It shares the values below it."""

    kernels: ClassVar[Kernels] = Kernels(branches.unchanged, branches.fork_backward, branches.unchanged)
    reads_lanes: ClassVar[None] = None
    is_spatial: ClassVar[None] = None

    def to_onnx(self, given: Exported) -> Any:
        return given.inputs


@dataclass(frozen=True)
class Sum(Layer):
    """The end of the latest open branch."""

    kernels: ClassVar[Kernels] = Kernels(branches.sum_forward, branches.sum_backward, branches.sum_forward)
    reads_lanes: ClassVar[None] = None

    def to_onnx(self, given: Exported) -> Any:
        return given.inputs + given.beside


@dataclass(frozen=True)
class ToRows(Unchanged):
    kernels: ClassVar[Kernels] = Kernels(turn.forward, turn.backward)
    reads_lanes: ClassVar[bool] = True


@dataclass(frozen=True)
class ToLanes(Unchanged):
    kernels: ClassVar[Kernels] = Kernels(turn.forward, turn.backward)
    writes_lanes: ClassVar[bool] = True
