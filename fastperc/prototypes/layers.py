"""The prototype models' units as layers, by which they are frozen and exported as networks are."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fastperc.kernels.network.layers import one_row
from fastperc.network.layers.base import Exported, Kernels, Layer, Shape, Tile


def _squared_distances(given: Exported) -> Any:
    """By a matrix product, which float64 and a centre among the prototypes make exact enough."""
    centre = given.weights.mean(axis=1)
    values, prototypes = given.inputs - centre, given.weights - centre[:, None]
    own_squares = (values * values) @ np.ones((centre.size, 1))
    return abs(values @ (-2 * prototypes) + np.square(prototypes).sum(axis=0) + own_squares)


@dataclass(frozen=True)
class Distances(Layer):
    """From the inputs to each column of the weights."""

    units: int
    kernels: ClassVar[Kernels] = Kernels(one_row=one_row.distances)

    def to_onnx(self, given: Exported) -> Any:
        return _squared_distances(given).apply("Sqrt")

    def output_shape(self, shape: Shape) -> Shape:
        return (self.units,)

    def weight_shape(self, shape: Shape) -> Shape:
        return shape[0], self.units

    def weight_strides(self, below: Tile, own: Tile) -> Shape:
        return own.stride, 1


@dataclass(frozen=True)
class Bumps(Distances):
    """`exp(-distances**2 / 2)`."""

    kernels: ClassVar[Kernels] = Kernels(one_row=one_row.bumps)

    def to_onnx(self, given: Exported) -> Any:
        return (_squared_distances(given) * -0.5).apply("Exp")
