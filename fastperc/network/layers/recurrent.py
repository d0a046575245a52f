"""Layers that carry a state from step to step. Their equations are PyTorch's.

Each gives the output of every step if a layer that looks along steps follows it, and else that of the last step.
"""

import math
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, ClassVar

import numpy as np

from fastperc.kernels.network.layers import cells, recurrent
from fastperc.kernels.simd.memory import padded, row_stride
from fastperc.network.layers.base import Layer, Shape, Tile, check_counts


@dataclass(frozen=True)
class Recurrent(Layer):
    """The rows of an image are its steps."""

    units: int
    every_step: bool = field(default=False, init=False, repr=False)  # a layout sets this
    kernels: ClassVar[ModuleType] = recurrent
    is_spatial: ClassVar[bool] = True
    n_gates: ClassVar[int]

    def __post_init__(self) -> None:
        check_counts(self, "units")

    def before(self, following: Layer) -> Layer:
        layer = type(self)(self.units)
        object.__setattr__(layer, "every_step", following.is_spatial)
        return layer

    def output_shape(self, shape: Shape) -> Shape:
        if len(shape) < 2:
            raise ValueError(f"{self} takes (steps, channels), but gets the shape {shape}.")
        return (shape[0], self.units) if self.every_step else (self.units,)

    def weight_shape(self, shape: Shape) -> Shape:
        return math.prod(shape[1:]) + self.units, self.n_gates, self.units

    def bias_shape(self, shape: Shape) -> Shape:
        return self.n_gates + (self.n_gates == cells.GRU), self.units

    def weight_strides(self, below: Tile, own: Tile) -> Shape:
        size = padded(self.units, own.dtype)
        return row_stride(self.n_gates * size, own.dtype), size, 1

    def _grid(self, below: Tile, own: Tile) -> dict[str, int]:
        size, n_channels = padded(self.units, own.dtype), math.prod(below.shape[1:])
        return {
            "width": below.shape[0],
            "channels": n_channels,
            "out_width": below.shape[0] * self.every_step,
            "filters": self.units,
            "weight_stride": self.weight_strides(below, own)[0],
            "slots": own.size // own.stride,
            "cell_size": size,
            "cell_stride": row_stride(6 * size, own.dtype),
            "input_stride": padded(n_channels, own.dtype),
        }

    def work_size(self, below: Tile, own: Tile) -> int:
        """The pieces of `kernels.network.layers.recurrent.Work`."""
        grid = self._grid(below, own)
        transposed = self.n_gates * grid["cell_size"] * (grid["cell_size"] + grid["input_stride"])
        return grid["slots"] * ((grid["width"] + 2) * grid["cell_stride"] + grid["input_stride"]) + transposed

    def settings(self, below: Tile, own: Tile) -> dict[str, Any]:
        return {"activation": self.n_gates, **self._grid(below, own)}

    def n_products(self, shape: Shape) -> int:
        return shape[0] * math.prod(self.weight_shape(shape))

    def draw(self, shape: Shape, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Orthogonal weights on the state, and a second gate that starts open, so that early steps are remembered."""
        n_channels = math.prod(shape[1:])
        on_inputs = rng.uniform(-1, 1, (n_channels, self.n_gates, self.units)) * math.sqrt(
            6 / (n_channels + self.units)
        )
        on_state = np.linalg.qr(rng.normal(size=(self.n_gates, self.units, self.units)))[0].transpose(1, 0, 2)
        biases = np.zeros(self.bias_shape(shape))
        biases[1:2] = 1
        return np.concatenate([on_inputs, on_state]), biases


@dataclass(frozen=True)
class RNN(Recurrent):
    """`h = tanh(x @ W + h @ U + b)`."""

    n_gates: ClassVar[int] = cells.RNN


@dataclass(frozen=True)
class GRU(Recurrent):
    """Gated recurrent units. The gates are reset, update and new; the last has a second bias, inside the reset."""

    n_gates: ClassVar[int] = cells.GRU


@dataclass(frozen=True)
class LSTM(Recurrent):
    """Long short-term memory. The gates are input, forget, new and output."""

    n_gates: ClassVar[int] = cells.LSTM
