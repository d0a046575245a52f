"""Where a network's weights lie in the one flat, padded array that kernels use."""

from functools import lru_cache
from itertools import pairwise

import numpy as np

from fastperc.kernels.network import LEVEL, TILE_ROWS, Network
from fastperc.kernels.simd.memory import aligned_zeros, padded, row_stride

Layers = tuple[list[np.ndarray], list[np.ndarray]]  # weights (units below, units) and biases, by layer


class Layout:
    """For `sizes`, the units at each level from the inputs to the outputs."""

    def __init__(self, sizes: tuple[int, ...], dtype: np.dtype) -> None:
        self.sizes, self.dtype = sizes, dtype
        strides = [row_stride(units, dtype) for units in sizes]
        hidden = range(1, len(sizes) - 1)
        weights = [0, *(sizes[level - 1] * strides[level] for level in hidden), sizes[-1] * strides[-2]]
        values = [*(TILE_ROWS * stride for stride in strides[:-1]), TILE_ROWS * sizes[-1]]
        flipped = [sizes[level] * strides[level - 1] * (level in hidden[1:]) for level in range(len(sizes))]

        self.levels = np.zeros(len(sizes), LEVEL)
        self.levels["units"], self.levels["stride"] = sizes, strides
        self.n_weights = self._place("weights", 0, weights)
        self.n_parameters = self._place("biases", self.n_weights, [0, *strides[1:]])
        end_of_values = self._place("values", 0, values)
        end_of_deltas = self._place("deltas", end_of_values, [TILE_ROWS, *values[1:]])
        self.n_scratch = self._place("flipped", end_of_deltas, flipped)
        steps = [*((strides[level], 1) for level in hidden), (1, strides[-2])]
        self._matrices = list(zip(self.levels["weights"][1:].tolist(), pairwise(sizes), steps, strict=True))
        self._biases = [slice(start, start + units) for start, units in self.levels[["biases", "units"]][1:].tolist()]
        # A pass is three products with the weights, and twenty multiply-adds take as long as reading an entry of X.
        self.effort = 1 + 3 * sum(below * units + 8 * units for below, units in pairwise(sizes)) / (20 * sizes[0])

    def _place(self, part: str, start: int, lengths: list[int]) -> int:
        edges = np.cumsum([start, *lengths])
        self.levels[part] = edges[:-1]
        return int(edges[-1])

    def views(self, flat: np.ndarray) -> Layers:
        """The layers within an array laid out like the parameters."""
        size = flat.itemsize
        weights = [
            np.ndarray(shape, flat.dtype, flat, start * size, (down * size, across * size))
            for start, shape, (down, across) in self._matrices
        ]
        return weights, [flat[span] for span in self._biases]

    def pack(self, layers: Layers, dtype: np.dtype | None = None) -> np.ndarray:
        flat = aligned_zeros((self.n_parameters,), dtype or self.dtype)
        for views, arrays in zip(self.views(flat), layers, strict=True):
            for view, array in zip(views, arrays, strict=True):
                view[...] = array
        return flat

    def unpack(self, flat: np.ndarray) -> Layers:
        weights, biases = self.views(flat)
        return [view.copy() for view in weights], [view.copy() for view in biases]

    def network(self, activation: int, loss: int, centre: np.ndarray, scale: np.ndarray) -> Network:
        scaling = aligned_zeros((2, padded(centre.size, self.dtype)), self.dtype)
        scaling[:, : centre.size] = centre, scale
        return Network(self.levels, activation, loss, scaling[0], scaling[1])

    def scratch(self) -> np.ndarray:
        return aligned_zeros((self.n_scratch,), self.dtype)


layout_for = lru_cache(maxsize=64)(Layout)
