"""Layers that look along the steps of a series or across an image. Channels come last."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fastperc.kernels.network.layers import average_pool, convolution, max_pool, one_image, padding, trim
from fastperc.kernels.simd.memory import padded
from fastperc.network.layers.base import Exported, Kernels, Layer, Shape, Tile, check_activation, check_counts
from fastperc.network.layers.dense import Dense

PAIRED_CHANNELS = 8  # with fewer, pairing the numbers for bfloat16 costs what their products save
AXES = {1: "(steps, channels)", 2: "(height, width, channels)"}


def as_image(shape: Shape) -> Shape:
    """A series is an image of height 1."""
    return (1, *shape)[-3:]


def _channels_first(given: Exported) -> Any:
    """As ONNX wants them. Runtimes cancel this against a `_channels_last` before it."""
    return given.inputs.transpose(0, len(given.shape), *range(1, len(given.shape)))


def _channels_last(values: Any, given: Exported) -> Any:
    return values.transpose(0, *range(2, len(given.shape) + 1), 1)


@dataclass(frozen=True)
class Spatial(Layer):
    """A layer on tiles by lanes, whose record describes its input and output as images."""

    reads_lanes: ClassVar[bool] = True
    writes_lanes: ClassVar[bool] = True
    is_spatial: ClassVar[bool] = True

    def check_axes(self, shape: Shape, *allowed: int) -> None:
        if len(shape) - 1 not in allowed:
            wanted = " or ".join(AXES[count] for count in allowed)
            raise ValueError(f"{self} takes {wanted}, but gets the shape {shape}.")

    def check_window(self, shape: Shape, size: int) -> None:
        if min(shape[:-1]) < size:
            least = (size,) * (len(shape) - 1) + shape[-1:]
            raise ValueError(f"{self} needs a shape of at least {least}, but gets {shape}.")

    def settings(self, below: Tile, own: Tile) -> dict[str, Any]:
        sizes = *as_image(below.shape), *as_image((1, 1, *own.shape))[:2]
        return dict(zip(("height", "width", "channels", "out_height", "out_width"), sizes, strict=True))


def _window(shape: Shape, size: int, stride: int, dilation: int = 1) -> dict[str, int]:
    """The settings for windows on inputs of this shape. To the kernels, each step of a dilated one is a row."""
    height, width, tap_step = (size, 1, dilation) if dilation > 1 else (size ** (len(shape) - 2), size, shape[-2])
    sizes = {"window_height": height, "window_width": width, "span": (size - 1) * dilation + 1}
    return sizes | {"tap_step": tap_step * shape[-1], "stride": stride}


@dataclass(frozen=True)
class Convolution(Spatial):
    filters: int
    size: int
    activation: str = "relu"
    padding: str = "valid"
    stride: int = 1
    kernels: ClassVar[Kernels] = Kernels(
        convolution.forward, convolution.backward, one_image.convolution, one_image.convolution_back
    )
    rounded_kernels: ClassVar[Kernels] = Kernels(convolution.rounded_forward, convolution.rounded_backward)
    n_axes: ClassVar[int]
    paddings: ClassVar[tuple[str, ...]] = "valid", "same"

    def __post_init__(self) -> None:
        check_counts(self, "filters", "size", "stride")
        check_activation(self)
        if self.padding not in self.paddings:
            raise ValueError(f"padding must be one of {list(self.paddings)} in {self}.")

    @property
    def spacing(self) -> int:
        return getattr(self, "dilation", 1)

    @property
    def span(self) -> int:
        """From the first step of a window to its last."""
        return (self.size - 1) * self.spacing + 1

    def preparation(self, shape: Shape) -> list[Layer]:
        self.check_axes(shape, self.n_axes)
        front = self.span - 1 if self.padding == "causal" else (self.span - 1) // 2
        return [Padding(front, self.span - 1 - front)] if self.padding != "valid" and self.size > 1 else []

    def output_shape(self, shape: Shape) -> Shape:
        self.check_window(shape, self.span)
        return *((length - self.span) // self.stride + 1 for length in shape[:-1]), self.filters

    def length_change(self) -> tuple[int, int]:
        return self.stride - self.span, self.stride

    def weight_shape(self, shape: Shape) -> Shape:
        return *(self.size,) * self.n_axes, shape[-1], self.filters

    def weight_strides(self, below: Tile, own: Tile) -> Shape:
        sizes = *self.weight_shape(below.shape)[1:-1], padded(self.filters, own.dtype), 1
        return tuple(math.prod(sizes[axis:]) for axis in range(len(sizes)))

    def work_size(self, below: Tile, own: Tile) -> int:
        return (self.filters + convolution.BLOCK * (convolution.TALL + 1)) * own.stride * (own.n_slots > 1)

    def pairs_size(self, below: Tile, own: Tile) -> int:
        gains = all(count % 2 == 0 and count >= PAIRED_CHANNELS for count in (below.shape[-1], self.filters))
        n_weights = math.prod(self.weight_shape(below.shape)[:-1]) * padded(self.filters, own.dtype)
        return gains * (below.size + n_weights + convolution.BLOCK * self.filters * own.stride)

    def to_onnx(self, given: Exported) -> Any:
        images = _channels_first(given)
        filters, biases = images.like(np.moveaxis(given.weights, [-1, -2], [0, 1])), images.like(given.biases)
        steps = {"strides": [self.stride] * self.n_axes, "dilations": [self.spacing] * self.n_axes}
        sums = images.apply("Conv", filters, biases, **steps)
        return _channels_last(self.nonlinearity.to_onnx(sums), given)

    def settings(self, below: Tile, own: Tile) -> dict[str, Any]:
        window = _window(below.shape, self.size, self.stride, self.spacing)
        filters = {"filters": self.filters, "weight_stride": padded(self.filters, own.dtype)}
        floor = {"setting": 0 if self.activation == "relu" else -np.inf}
        return super().settings(below, own) | window | filters | floor

    def takes_in(self, following: Layer) -> bool:
        """Whether its kernels for tiles can do that layer's work. They pool first, which a rising activation allows."""
        return following == MaxPool(2) and not self.nonlinearity.kernels.keeps_slopes

    def n_products(self, shape: Shape) -> int:
        return math.prod(self.weight_shape(shape)) * math.prod(self.output_shape(shape)[:-1])


@dataclass(frozen=True)
class Conv1D(Convolution, kind="conv1d"):
    """`filters` that each see `size` steps, `dilation` apart, and move along by `stride`; then `activation`.

    `padding="valid"` adds nothing. "same" keeps the length with zeros at both ends, and "causal" with zeros in front,
    so that no step sees a later one.
    """

    dilation: int = 1
    n_axes: ClassVar[int] = 1
    paddings: ClassVar[tuple[str, ...]] = "valid", "same", "causal"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_counts(self, "dilation")

    def in_stream(self) -> list[Layer]:
        if self.stride > 1 or (self.size > 1 and self.padding != "causal"):
            return super().in_stream()
        return [*[History(self.size, self.dilation)] * (self.size > 1), Dense(self.filters, self.activation)]


@dataclass(frozen=True)
class Conv2D(Convolution, kind="conv2d"):
    """`Conv1D` for images, with square filters, and padding that is "valid" or "same"."""

    n_axes: ClassVar[int] = 2


@dataclass(frozen=True)
class MaxPool(Spatial, kind="max_pool"):
    """The largest of every `size` steps, or of every square of that side. An incomplete one at the end is left out."""

    size: int
    kernels: ClassVar[Kernels] = Kernels(
        max_pool.forward, max_pool.backward, one_image.max_pool, one_image.max_pool_back
    )

    def __post_init__(self) -> None:
        check_counts(self, "size")

    def output_shape(self, shape: Shape) -> Shape:
        self.check_axes(shape, 1, 2)
        self.check_window(shape, self.size)
        return *(length // self.size for length in shape[:-1]), shape[-1]

    def length_change(self) -> tuple[int, int]:
        return 0, self.size

    def settings(self, below: Tile, own: Tile) -> dict[str, Any]:
        return super().settings(below, own) | _window(below.shape, self.size, self.size)

    def to_onnx(self, given: Exported) -> Any:
        window = [self.size] * (len(given.shape) - 1)
        return _channels_last(_channels_first(given).apply("MaxPool", kernel_shape=window, strides=window), given)


@dataclass(frozen=True)
class GlobalAveragePool(Spatial, kind="global_average_pool"):
    """The mean of each channel over all steps or pixels."""

    kernels: ClassVar[Kernels] = Kernels(
        average_pool.forward, average_pool.backward, one_image.average_pool, one_image.average_pool_back
    )

    def output_shape(self, shape: Shape) -> Shape:
        self.check_axes(shape, 1, 2)
        return shape[-1:]

    def n_state(self, shape: Shape) -> int:
        return shape[-1] + 1

    def work_size(self, below: Tile, own: Tile) -> int:
        return 3 * own.stride

    def to_onnx(self, given: Exported) -> Any:
        return _channels_first(given).apply("GlobalAveragePool").apply("Flatten")


# A layout adds the remaining kinds by itself.


@dataclass(frozen=True)
class DenseAtEachStep(Conv1D):
    """A convolution of size 1, with the weights of a dense layer."""

    def weight_shape(self, shape: Shape) -> Shape:
        return shape[-1], self.filters

    def to_onnx(self, given: Exported) -> Any:
        return self.nonlinearity.to_onnx(given.inputs @ given.weights + given.biases)


@dataclass(frozen=True)
class Padding(Spatial):
    front: int  # on each axis
    back: int
    kernels: ClassVar[Kernels] = Kernels(padding.forward, padding.backward, one_image.padding, one_image.padding_back)

    def output_shape(self, shape: Shape) -> Shape:
        return *(self.front + length + self.back for length in shape[:-1]), shape[-1]

    def length_change(self) -> tuple[int, int]:
        return self.front + self.back, 1

    def n_leading(self) -> int:
        return self.front

    def settings(self, below: Tile, own: Tile) -> dict[str, Any]:
        return super().settings(below, own) | {"top": self.front * (len(below.shape) > 2), "left": self.front}

    def to_onnx(self, given: Exported) -> Any:
        front, back = ([0, *[count] * (len(given.shape) - 1), 0] for count in (self.front, self.back))
        return given.inputs.apply("Pad", np.array(front + back, np.int64))


@dataclass(frozen=True)
class History(Layer):
    """In a stream: the `size` steps, `dilation` apart, that end with this one."""

    size: int
    dilation: int
    kernels: ClassVar[Kernels] = Kernels(one_row=one_image.history)

    def output_shape(self, shape: Shape) -> Shape:
        return (self.size * shape[0],)

    def n_state(self, shape: Shape) -> int:
        return (self.size - 1) * self.dilation * shape[0]

    def work_size(self, below: Tile, own: Tile) -> int:
        return 1 + self.n_state(below.shape) + below.units

    def settings(self, below: Tile, own: Tile) -> dict[str, Any]:
        return {"window_width": self.size, "stride": self.dilation, "span": (self.size - 1) * self.dilation + 1}

    def to_onnx(self, given: Exported) -> Any:
        (n_channels,), steps = given.shape, given.state.apply("Concat", given.inputs, axis=1)
        taps = np.arange(self.size)[:, None] * self.dilation * n_channels + np.arange(n_channels)
        return steps.take(taps.ravel(), axis=1), steps.columns(n_channels, taps.max() + 1)


@dataclass(frozen=True)
class Trim(Spatial):
    kernels: ClassVar[Kernels] = Kernels(trim.forward, trim.backward, one_image.trim, one_image.trim_back)

    def work_size(self, below: Tile, own: Tile) -> int:
        return own.stride

    def to_onnx(self, given: Exported) -> Any:
        return given.inputs  # the series of one call are equally long
