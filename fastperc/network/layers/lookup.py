"""The first layer of a table network."""

from dataclasses import astuple, dataclass
from functools import reduce
from operator import add
from typing import Any, ClassVar

import numpy as np

from fastperc.kernels.network.layers import lookup
from fastperc.kernels.network.layers.lookup import CURVES, KNOTS, LANES, VECTOR
from fastperc.kernels.simd.memory import padded
from fastperc.network.layers.base import Exported, Kernels, Layer, Shape, Tile


@dataclass(frozen=True)
class Lookup(Layer, kind="lookup"):
    """Its inputs are places in its tables: see `kernels/network/layers/lookup.py`."""

    n_curves: int
    n_vectors: int
    n_bags: int
    bag_size: int
    n_flags: int
    n_lamps: int
    n_entries: int
    kernels: ClassVar[Kernels] = Kernels(lookup.forward, lookup.backward, lookup.forward)
    decays: ClassVar[bool] = False

    @property
    def n_inputs(self) -> int:
        return self.n_curves + self.n_vectors + self.n_bags * self.bag_size + self.n_flags

    def output_shape(self, shape: Shape) -> Shape:
        if shape != (self.n_inputs,) or min(astuple(self)) < 0 or not self.n_entries or self.n_flags > self.n_lamps:
            raise ValueError(f"{self} does not fit the shape {shape}.")
        return (self.n_moving(shape) + self.n_lamps,)

    def n_moving(self, shape: Shape) -> int:
        return CURVES * self.n_curves + VECTOR * (self.n_vectors + self.n_bags)

    def weight_shape(self, shape: Shape) -> Shape:
        return self.n_entries, VECTOR

    def bias_shape(self, shape: Shape) -> Shape:
        return KNOTS, LANES * max(self.n_curves, 1)

    def n_products(self, shape: Shape) -> int:
        return 32 * self.n_inputs  # a lookup takes as long as these

    def settings(self, below: Tile, own: Tile) -> dict[str, Any]:
        return {"lookups": (*astuple(self), padded(self.bias_shape(below.shape)[1], own.dtype))}

    def draw(self, shape: Shape, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros(self.weight_shape(shape)), np.zeros(self.bias_shape(shape))

    def to_onnx(self, given: Exported) -> Any:
        places, constant, parts = given.inputs, given.inputs.graph.constant, []
        edges = np.cumsum([0, self.n_curves, self.n_vectors, self.n_bags * self.bag_size, self.n_flags])
        on_curves, on_vectors, _, flags = (places.take(range(*edges[n : n + 2]), axis=1) for n in range(4))
        if self.n_curves:
            table = constant(given.biases.reshape(-1, LANES)[:, :CURVES])
            knots = on_curves.apply("Floor").apply("Min", np.float32(KNOTS - 2))
            rows = knots.astype(np.int64) * self.n_curves + np.arange(self.n_curves)
            left, right = table.take(rows, axis=0), table.take(rows + self.n_curves, axis=0)
            parts.append(left + (right - left) * (on_curves - knots).reshape(0, 0, 1))
        vectors = constant(np.vstack([given.weights, np.zeros(VECTOR, given.weights.dtype)]))
        if self.n_vectors:
            parts.append(vectors.take(on_vectors.astype(np.int64), axis=0))
        if self.n_bags:
            raise self.lacks("ONNX form for free text")
        if self.n_flags:
            lamps = (flags.take([n], axis=1).equals(np.arange(self.n_lamps)) for n in range(self.n_flags))
            parts.append(reduce(add, (lit.astype(places.dtype) for lit in lamps)))
        first, *others = (part.apply("Flatten") for part in parts)
        return first.apply("Concat", *others, axis=1)
