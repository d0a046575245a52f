"""Layers that carry a state from step to step. Their equations are PyTorch's.

Each gives the output of every step if a layer that looks along steps follows it, and else that of the last step.
"""

import math
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from fastperc.kernels.network.layers import cells, recurrent
from fastperc.kernels.simd.memory import padded, row_stride
from fastperc.network.layers.base import Exported, Kernels, Layer, Shape, Tile, check_counts
from fastperc.network.layers.dense import PAIRED_UNITS, room_for_pairs


@dataclass(frozen=True)
class Recurrent(Layer):
    """The rows of an image are its steps."""

    units: int
    every_step: bool = field(default=False, init=False, repr=False)  # a layout sets this
    kernels: ClassVar[Kernels] = Kernels(recurrent.forward, recurrent.backward, recurrent.one_row, recurrent.backward)
    rounded_kernels: ClassVar[Kernels] = Kernels(recurrent.rounded_forward, recurrent.rounded_backward)
    is_spatial: ClassVar[bool] = True
    n_gates: ClassVar[int]
    in_onnx: ClassVar[tuple[str, list[int], dict[str, Any]]]  # its operator, our gates in its order, and attributes

    def __post_init__(self) -> None:
        check_counts(self, "units")

    def before(self, following: Layer) -> Layer:
        layer = type(self)(self.units)
        object.__setattr__(layer, "every_step", bool(following.is_spatial))
        return layer

    def in_stream(self) -> list[Layer]:
        return [Cell(self)]

    def n_state(self, shape: Shape) -> int:
        return 2 * self.units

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

    def settings(self, below: Tile, own: Tile) -> dict[str, Any]:
        size, n_channels = padded(self.units, own.dtype), math.prod(below.shape[1:])
        return {
            "gates": self.n_gates,
            "width": below.shape[0],
            "channels": n_channels,
            "out_width": below.shape[0] * self.every_step,
            "filters": self.units,
            "weight_stride": self.weight_strides(below, own)[0],
            "slots": own.n_slots,
            "cell_size": size,
            "cell_stride": row_stride(6 * size, own.dtype),
            "input_stride": padded(n_channels, own.dtype),
        }

    def work_size(self, below: Tile, own: Tile) -> int:
        """The pieces of `kernels.network.layers.recurrent.Work`."""
        grid = self.settings(below, own)
        transposed = self.n_gates * grid["cell_size"] * (grid["cell_size"] + grid["input_stride"])
        return grid["slots"] * ((grid["width"] + 2) * grid["cell_stride"] + grid["input_stride"]) + transposed

    def pairs_size(self, below: Tile, own: Tile) -> int:
        n_inputs, n_sums = self.weight_shape(below.shape)[0], self.weight_strides(below, own)[0]
        return (self.units >= PAIRED_UNITS) * room_for_pairs(own.n_slots, n_inputs, n_sums)

    def to_onnx(self, given: Exported) -> Any:
        (operator, order, attributes), n_inputs = self.in_onnx, len(given.weights)
        weights = given.weights[:, order].reshape(n_inputs, -1).T[None]  # (1, gates * units, channels + units)
        biases = np.zeros((2, self.n_gates, self.units))  # with the sums from x, and with those from h
        biases[0], biases[1, -1] = given.biases[order], given.biases[self.n_gates :].sum(axis=0)
        arrays = map(given.inputs.like, (*np.split(weights, [-self.units], axis=2), biases.reshape(1, -1)))
        series = given.inputs.reshape(0, 0, n_inputs - self.units).transpose(1, 0, 2)
        states = series.apply(operator, *arrays, hidden_size=self.units, **attributes).take(0, axis=1)
        return states.transpose(1, 0, 2) if self.every_step else states.take(-1, axis=0)

    def n_products(self, shape: Shape) -> int:
        return shape[0] * math.prod(self.weight_shape(shape))

    def draw(self, shape: Shape, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Orthogonal weights on the state, and a second gate that starts open, so that early steps are remembered."""
        n_channels = math.prod(shape[1:])
        bound = math.sqrt(6 / (n_channels + self.units))
        on_inputs = rng.uniform(-1, 1, (n_channels, self.n_gates, self.units)) * bound
        on_state = np.linalg.qr(rng.normal(size=(self.n_gates, self.units, self.units)))[0].transpose(1, 0, 2)
        biases = np.zeros(self.bias_shape(shape))
        biases[1:2] = 1
        return np.concatenate([on_inputs, on_state]), biases


@dataclass(frozen=True)
class RNN(Recurrent, kind="rnn"):
    """`h = tanh(x @ W + h @ U + b)`, with so many `units` in h."""

    n_gates: ClassVar[int] = cells.RNN
    in_onnx: ClassVar[Any] = "RNN", [0], {}


@dataclass(frozen=True)
class GRU(Recurrent, kind="gru"):
    """Gated recurrent units. The gates are reset, update and new; the last has a second bias, inside the reset."""

    n_gates: ClassVar[int] = cells.GRU
    in_onnx: ClassVar[Any] = "GRU", [1, 0, 2], {"linear_before_reset": 1}


@dataclass(frozen=True)
class LSTM(Recurrent, kind="lstm"):
    """Long short-term memory of so many `units`. The gates are input, forget, new and output."""

    n_gates: ClassVar[int] = cells.LSTM
    in_onnx: ClassVar[Any] = "LSTM", [0, 3, 1, 2], {}


@dataclass(frozen=True)
class Cell(Layer):
    """In a stream: one step of a recurrent layer. Its state is h, and for an LSTM then c."""

    whole: Recurrent
    kernels: ClassVar[Kernels] = Kernels(one_row=recurrent.one_step)

    def output_shape(self, shape: Shape) -> Shape:
        return (self.whole.units,)

    def weight_shape(self, shape: Shape) -> Shape:
        return self.whole.weight_shape((1, *shape))

    def bias_shape(self, shape: Shape) -> Shape:
        return self.whole.bias_shape(shape)

    def n_state(self, shape: Shape) -> int:
        return self.whole.units * (1 + (self.whole.n_gates == cells.LSTM))

    def weight_strides(self, below: Tile, own: Tile) -> Shape:
        return self.whole.weight_strides(below, own)

    def work_size(self, below: Tile, own: Tile) -> int:
        return 2 * self.settings(below, own)["cell_stride"]

    def settings(self, below: Tile, own: Tile) -> dict[str, Any]:
        return self.whole.settings(below._replace(shape=(1, *below.shape)), own)

    def to_onnx(self, given: Exported) -> Any:
        units, n_gates = self.whole.units, self.whole.n_gates
        h, (on_x, on_h) = given.state.columns(0, units), np.split(given.weights.reshape(-1, n_gates * units), [-units])
        from_x, from_h = given.inputs @ on_x + given.biases[:n_gates].ravel(), h @ on_h
        sums = from_x + from_h
        if n_gates == cells.RNN:
            return (h := sums.apply("Tanh")), h
        first, second = (sums.columns(gate * units, (gate + 1) * units).apply("Sigmoid") for gate in (0, 1))
        third = 2 * units, 3 * units
        if n_gates == cells.GRU:
            new = (from_x.columns(*third) + first * (from_h.columns(*third) + given.biases[3])).apply("Tanh")
            return (h := new + second * (h - new)), h
        memory = second * given.state.columns(units, 2 * units) + first * sums.columns(*third).apply("Tanh")
        h = sums.columns(3 * units, 4 * units).apply("Sigmoid") * memory.apply("Tanh")
        return h, h.apply("Concat", memory, axis=1)
