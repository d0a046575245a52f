"""The dense layer, and the variants of it that a layout chooses."""

import math
from dataclasses import dataclass
from itertools import combinations
from typing import Any, ClassVar

from fastperc.kernels.network.layers import dense, narrow, one_row, output, sparse
from fastperc.kernels.simd.memory import padded
from fastperc.network.layers.base import Exported, Kernels, Layer, Purpose, Shape, Tile, check_activation, check_counts

PAIRED_UNITS = 32  # inputs and units of a layer; with fewer, pairing the numbers costs what their products save
FEW_OUTPUTS = 16  # of one row; up to this many, a sum across the lanes for each costs less than a vector across them


def room_for_pairs(*sides: int) -> int:
    """For the factors of any product whose rows, depth and columns are these three."""
    return sum((left + 32) * (right + 32) for left, right in combinations(sides, 2))


@dataclass(frozen=True)
class Dense(Layer, kind="dense"):
    """`units` that each see all values of the layer below, whatever their shape; then `activation`."""

    units: int
    activation: str = "relu"
    kernels: ClassVar[Kernels] = Kernels(dense.forward, dense.backward, one_row.dense, one_row.dense_back)
    rounded_kernels: ClassVar[Kernels] = Kernels(dense.rounded_forward, dense.rounded_backward)

    def __post_init__(self) -> None:
        check_counts(self, "units")
        check_activation(self)

    def to_onnx(self, given: Exported) -> Any:
        rows = given.inputs.apply("Flatten") if len(given.shape) > 1 else given.inputs
        return self.nonlinearity.to_onnx(rows.apply("Gemm", rows.like(given.weights), rows.like(given.biases)))

    def variant(self, purpose: Purpose, below: Tile) -> Layer:
        if type(self) is not Dense or purpose == "one row":
            return self
        # Narrow, if the lanes that it would leave idle cost more than turning the tiles: about three for each input.
        n_lanes = padded(self.units, below.dtype)
        is_narrow = self.units < PAIRED_UNITS and (n_lanes - self.units - 3) * below.units > 32 * n_lanes
        return NarrowDense(self.units, self.activation) if is_narrow and below.n_slots >= 64 else self

    def output_shape(self, shape: Shape) -> Shape:
        return (self.units,)

    def weight_shape(self, shape: Shape) -> Shape:
        return math.prod(shape), self.units

    def weight_strides(self, below: Tile, own: Tile) -> Shape:
        return own.stride, 1

    def work_size(self, below: Tile, own: Tile) -> int:
        return own.units * below.stride * (own.n_slots > 1)

    def pairs_size(self, below: Tile, own: Tile) -> int:
        gains = type(self) is Dense and min(below.units, self.units) >= PAIRED_UNITS
        return gains * room_for_pairs(own.n_slots, below.stride, own.stride)


@dataclass(frozen=True)
class Output(Dense):
    activation: str = "identity"
    kernels: ClassVar[Kernels] = Kernels(output.forward, output.backward, one_row.output, one_row.output_back)
    writes_lanes: ClassVar[bool] = True

    def variant(self, purpose: Purpose, below: Tile) -> Layer:
        return Dense(self.units, self.activation) if purpose == "one row" and self.units > FEW_OUTPUTS else self

    def weight_strides(self, below: Tile, own: Tile) -> Shape:
        return 1, below.stride

    def work_size(self, below: Tile, own: Tile) -> int:
        return below.stride * own.stride * (own.units > output.FEW_UNITS and own.n_slots > 1)


@dataclass(frozen=True)
class NarrowDense(Output):
    """A hidden layer of few units, laid out as the output layer is."""

    kernels: ClassVar[Kernels] = Kernels(narrow.forward, narrow.backward)

    def work_size(self, below: Tile, own: Tile) -> int:
        return max(super().work_size(below, own), own.stride)


@dataclass(frozen=True)
class SparseDense(Dense):
    kernels: ClassVar[Kernels] = Kernels(sparse.forward, sparse.backward, one_row.sparse, one_row.dense_back)
