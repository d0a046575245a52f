"""A fitted network's outputs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastperc.kernels.network import Network, network_outputs
from fastperc.kernels.rows import Block
from fastperc.network.layout import Layout, layout_for
from fastperc.network.state import Scaling, layer_sizes
from fastperc.runtime.checks import refuse_values


class Forward:
    """Computes outputs from `coefs_`, packed once for the dtype of the rows."""

    def __init__(self, weights: list[np.ndarray], biases: list[np.ndarray], activation: int, scaling: Scaling) -> None:
        self.weights, self.biases, self.activation, self.scaling = weights, biases, activation, scaling
        self.packed: dict[np.dtype, tuple[Layout, Network, np.ndarray]] = {}

    def _pack(self, dtype: np.dtype) -> tuple[Layout, Network, np.ndarray]:
        layout, scaling = layout_for(layer_sizes(self.weights), dtype), self.scaling.in_precision(dtype)
        parameters = layout.pack(scaling.from_user_units((self.weights, self.biases)))
        return layout, layout.network(self.activation, 0, scaling.centre, scaling.scale), parameters

    def __call__(self, block: Block, finish: Callable[..., np.ndarray], *args: Any) -> np.ndarray:
        X = block.X
        if X.dtype not in self.packed:
            self.packed[X.dtype] = self._pack(X.dtype)
        layout, network, parameters = self.packed[X.dtype]
        if X.shape[1] != layout.sizes[0]:
            raise ValueError(f"coefs_ has {layout.sizes[0]} inputs, but X has {X.shape[1]} features.")
        outputs = np.empty((len(X), layout.sizes[-1]))
        if not network_outputs(X, network, parameters, layout.scratch(), outputs):
            refuse_values(X)
        return finish(outputs * self.scaling.spread + self.scaling.mean, *args)
