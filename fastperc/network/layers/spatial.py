"""Layers that look along the steps of a series or across an image. Channels come last."""

import math
from dataclasses import dataclass
from types import ModuleType
from typing import Any, ClassVar

from fastperc.kernels.network.layers import average_pool, convolution, max_pool, padding, trim
from fastperc.kernels.network.layers.activations import ACTIVATIONS
from fastperc.kernels.network.layers.one_image import WINDOWS
from fastperc.kernels.simd.memory import padded
from fastperc.network.layers.base import Layer, Shape, Tile, check_activation, check_counts

AXES = {1: "(steps, channels)", 2: "(height, width, channels)"}


def as_image(shape: Shape) -> Shape:
    """A series is an image of height 1."""
    return (1, *shape)[-3:]


@dataclass(frozen=True)
class Spatial(Layer):
    """A layer on tiles by lanes, whose record describes its input and output as images."""

    reads_lanes: ClassVar[bool] = True
    writes_lanes: ClassVar[bool] = True
    is_spatial: ClassVar[bool] = True

    def check_axes(self, shape: Shape, *allowed: int) -> None:
        if len(shape) - 1 not in allowed:
            raise ValueError(
                f"{self} takes {' or '.join(AXES[count] for count in allowed)}, but gets the shape {shape}."
            )

    def check_window(self, shape: Shape, size: int) -> None:
        if min(shape[:-1]) < size:
            raise ValueError(
                f"{self} needs a shape of at least {(size,) * (len(shape) - 1) + shape[-1:]}, but gets {shape}."
            )

    def settings(self, below: Tile, own: Tile) -> dict[str, Any]:
        sizes = *as_image(below.shape), *as_image((1, 1, *own.shape))[:2]
        return dict(zip(("height", "width", "channels", "out_height", "out_width"), sizes, strict=True))


@dataclass(frozen=True)
class Convolution(Spatial):
    filters: int
    size: int
    activation: str = "relu"
    padding: str = "valid"
    stride: int = 1
    kernels: ClassVar[ModuleType] = convolution
    for_one_image: ClassVar[str] = "convolution"
    n_axes: ClassVar[int]

    def __post_init__(self) -> None:
        check_counts(self, "filters", "size", "stride")
        check_activation(self)
        if self.padding not in ("valid", "same"):
            raise ValueError(f'padding must be "valid" or "same" in {self}.')

    def preparation(self, shape: Shape) -> list[Layer]:
        self.check_axes(shape, self.n_axes)
        return [Padding(self.size - 1)] if self.padding == "same" and self.size > 1 else []

    def output_shape(self, shape: Shape) -> Shape:
        self.check_window(shape, self.size)
        return *((length - self.size) // self.stride + 1 for length in shape[:-1]), self.filters

    def length_change(self) -> tuple[int, int]:
        return self.stride - self.size, self.stride

    def weight_shape(self, shape: Shape) -> Shape:
        return *(self.size,) * self.n_axes, shape[-1], self.filters

    def weight_strides(self, below: Tile, own: Tile) -> Shape:
        sizes = *self.weight_shape(below.shape)[1:-1], padded(self.filters, own.dtype), 1
        return tuple(math.prod(sizes[axis:]) for axis in range(len(sizes)))

    def work_size(self, below: Tile, own: Tile) -> int:
        return self.filters * own.stride

    def one_image_work_size(self, below: Tile) -> int:
        return WINDOWS * (padded(self.filters, below.dtype) + math.prod(self.weight_shape(below.shape)[:-1]) + 1)

    def settings(self, below: Tile, own: Tile) -> dict[str, Any]:
        window = {"window_height": self.size ** (self.n_axes - 1), "window_width": self.size, "stride": self.stride}
        filters = {"filters": self.filters, "weight_stride": padded(self.filters, own.dtype)}
        return super().settings(below, own) | window | filters | {"activation": ACTIVATIONS[self.activation]}

    def n_products(self, shape: Shape) -> int:
        return math.prod(self.weight_shape(shape)) * math.prod(self.output_shape(shape)[:-1])


@dataclass(frozen=True)
class Conv1D(Convolution):
    """`filters` that each see `size` steps, moved along by `stride`. "same" adds `size - 1` zeros, half in front."""

    n_axes: ClassVar[int] = 1


@dataclass(frozen=True)
class Conv2D(Convolution):
    """`Conv1D` for images, with square filters."""

    n_axes: ClassVar[int] = 2


@dataclass(frozen=True)
class MaxPool(Spatial):
    """The largest of every `size` steps, or of every square of that side. An incomplete one at the end is left out."""

    size: int
    kernels: ClassVar[ModuleType] = max_pool
    for_one_image: ClassVar[str] = "max_pool"

    def __post_init__(self) -> None:
        check_counts(self, "size")

    def output_shape(self, shape: Shape) -> Shape:
        self.check_axes(shape, 1, 2)
        self.check_window(shape, self.size)
        return *(length // self.size for length in shape[:-1]), shape[-1]

    def length_change(self) -> tuple[int, int]:
        return 0, self.size

    def settings(self, below: Tile, own: Tile) -> dict[str, Any]:
        window = {"window_height": self.size ** (len(below.shape) - 2), "window_width": self.size}
        return super().settings(below, own) | window


@dataclass(frozen=True)
class GlobalAveragePool(Spatial):
    """The mean of each channel over all steps or pixels."""

    kernels: ClassVar[ModuleType] = average_pool
    for_one_image: ClassVar[str] = "average_pool"

    def output_shape(self, shape: Shape) -> Shape:
        self.check_axes(shape, 1, 2)
        return shape[-1:]

    def work_size(self, below: Tile, own: Tile) -> int:
        return own.stride


# A layout adds the remaining kinds by itself.


@dataclass(frozen=True)
class Padding(Spatial):
    added: int  # to each axis
    kernels: ClassVar[ModuleType] = padding
    for_one_image: ClassVar[str] = "padding"

    def output_shape(self, shape: Shape) -> Shape:
        return *(length + self.added for length in shape[:-1]), shape[-1]

    def length_change(self) -> tuple[int, int]:
        return self.added, 1


@dataclass(frozen=True)
class Trim(Spatial):
    kernels: ClassVar[ModuleType] = trim
    for_one_image: ClassVar[str] = "trim"

    def work_size(self, below: Tile, own: Tile) -> int:
        return own.stride
